/* The registration cache as a user sees it: by its counters. */
#pragma once
#include "support/harness.h"
#include "support/shell.h"
#include <sys/mman.h>
#include <unistd.h>

#define PAGE ((size_t)getpagesize())

/** A test in one rank with the cache on, skipped where the kernel does not let a process monitor its memory. */
#define CACHE_TEST(suite, name, settings)                                                    \
    static void suite##_##name##_cached(void);                                               \
    RANKS_TEST(suite, name, .ranks = 1, .params = "cache=on " settings, .with_fabric = true) \
    {                                                                                        \
        need_userfaultfd();                                                                  \
        suite##_##name##_cached();                                                           \
    }                                                                                        \
    static void suite##_##name##_cached(void)

void need_userfaultfd(void);

/** Fresh private pages, at `address` unless that is NULL. */
char *map_at(void *address, size_t size);

/** Registers and releases a range, and returns whether the cache had it. */
bool hits_with(void *address, size_t size, unsigned access);
bool hits(void *address, size_t size);

/** Checks that the cache does not have the range yet, and then gets it cached. That may take several tries, since the
 * cache takes nothing in while its monitor is busy. */
#define CACHE(address, size) cache_at(HERE, address, size)
void cache_at(const char *place, void *address, size_t size);
