/* The specification requires this header. There are no extensions. */
#include "shmem.h"
