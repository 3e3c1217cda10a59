/* The profiling interface: each call of shmem.h under a second name, with a p before it. */
#ifndef BTLSHMEM_PSHMEM_H
#define BTLSHMEM_PSHMEM_H

#include "shmem.h"

#define BTLSHMEM_NAME(name) p##name
#include "shmem_calls.h"
#undef BTLSHMEM_NAME

#endif
