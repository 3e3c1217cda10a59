/* Lets time pass for this rank's library without waiting for it. Other ranks, the kernel and now() keep real time, so
 * a peer may seem to take any time over an answer. */
#pragma once
#include "base/times.h"

/** Moves the library's clock on in steps, with a round of checks on me.context after each, as in a process that makes
 * progress all the while. Progress must not fail, so a test that expects a loss calls record_errors first. */
void let_time_pass(uint64_t nanoseconds);

/** Moves it on at once and with no progress, as in a process that was suspended. */
void jump_clock(uint64_t nanoseconds);

/** The keepalive's clock of me.context, by which peers are judged. A stall of this rank adds half a second at most, so
 * a test may set an upper bound on it. */
uint64_t watched_time(void);
