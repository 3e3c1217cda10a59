/* uthash and utlist, set so that a failed allocation is an error and not an exit. */
#pragma once
#define HASH_NONFATAL_OOM 1
#ifndef NDEBUG
#define NDEBUG /* utlist would assert */
#endif
#include <uthash.h>
#include <utlist.h>

/* Whether the HASH_ADD just made took the element. */
#define HASH_TOOK(element) ((element)->hh.tbl != NULL)
