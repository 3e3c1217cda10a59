/* Time, in nanoseconds. */
#pragma once
#include "base/util.h"
#include <stdint.h>
#include <time.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)
#define NEVER UINT64_MAX

static inline uint64_t clock_read(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

/* How far the library's clock runs ahead of the kernel's. Tests add to it, to let time pass without waiting. */
extern __attribute__((visibility("hidden"))) _Atomic uint64_t clock_lead;

static inline uint64_t clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC) + load_relaxed(&clock_lead);
}

/* Runs up to a few milliseconds behind clock_now, but is cheap enough for a polling loop. */
static inline uint64_t clock_coarse(void)
{
    return clock_read(CLOCK_MONOTONIC_COARSE) + load_relaxed(&clock_lead);
}

static inline uint64_t deadline_after_ms(int timeout_ms)
{
    return timeout_ms < 0 ? NEVER : clock_now() + (uint64_t)timeout_ms * MILLISECOND;
}

static inline struct timespec timespec_of(uint64_t nanoseconds)
{
    return (struct timespec){.tv_sec = (time_t)(nanoseconds / SECOND), .tv_nsec = (long)(nanoseconds % SECOND)};
}

/* A moment as the kernel's monotonic clock has it. */
static inline struct timespec timespec_at(uint64_t moment)
{
    return timespec_of(moment - min_u64(load_relaxed(&clock_lead), moment - 1));
}
