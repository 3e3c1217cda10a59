/* What the tests of the local link share. They choose their links themselves, so their suites are named unit_*. */
#pragma once
#include "harness.h"

#define LOCAL "local=on"

#define CHECK_LINK(rank, name) check_link(HERE, rank, name)
void check_link(const char *place, int rank, const char *name);

/** With every other rank: small and large messages, puts, gets and atomics on both kinds of memory, all checked. */
void exchange_everything(void);

/** Has the kernel answer these system calls with `action`, a SECCOMP_RET_* value. That holds in every thread, except
 * that a trap is for the caller alone, since the library's threads block the signal. */
void filter_calls(const int *calls, size_t count, unsigned action);

/** Likewise for one call, and only where the low half of its argument at `index` has this value. */
void filter_call_with(int call, unsigned index, unsigned value, unsigned action);

/** Gives up all capabilities, so that root too is held to the kernel's checks between processes. */
void drop_capabilities(void);
