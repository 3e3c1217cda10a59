/* The public structs that begin with their size, and gain fields from release to release. */
#pragma once
#include "base/util.h"

/* These copy our version of a struct to the caller's, and the reverse. */
int sized_write(void *theirs, const void *ours, size_t our_size);
int sized_read(void *ours, size_t our_size, const void *theirs);
