/* What the tests of a program that makes no call share. */
#pragma once
#include "support/harness.h"
#include <sched.h>

/** Keeps the core busy, with no call of the library and no system call, until the condition holds. */
#define COMPUTE_UNTIL(condition)          \
    for (note_place(HERE); !(condition);) \
    continue

/** Compares memory that the background thread may be writing. Only such a race can show progress with no call. */
__attribute__((no_sanitize("thread"), noinline, unused)) static bool has_become(const void *memory,
                                                                                const void *expected, size_t size)
{
    while (size && ((const volatile char *)memory)[size - 1] == ((const char *)expected)[size - 1])
        size--;
    return size == 0;
}

/** Binds the calling thread, and those that it starts, to the core on which rank 0 runs. All ranks call it together. */
static inline void share_one_core(void)
{
    cpu_set_t one;
    int core = sched_getcpu();
    broadcast(0, &core, sizeof core);
    CPU_ZERO(&one);
    CPU_SET(core, &one);
    CHECK_EQ(sched_setaffinity(0, sizeof one, &one), 0);
}
