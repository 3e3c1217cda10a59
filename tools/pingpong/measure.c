/* Timing. A step can be quicker than the clock, so the median is taken over batches, and only the tail from single
 * steps. */
#include "pingpong/pingpong.h"
#include <btl/collective.h>
#include <stdlib.h>
#include <time.h>

#define SECONDS 0.5
#define WARM_UP 0.02
#define BATCH_SECONDS 0.001

enum { KEPT = 1 << 15, SINGLES = 16 };

/* Measured times, of which the latest KEPT are kept. */
struct samples {
    size_t count;
    double values[KEPT];
};

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void keep(struct samples *samples, double value)
{
    samples->values[samples->count++ % KEPT] = value;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double percentile(struct samples *samples, size_t percent)
{
    size_t count = samples->count < KEPT ? samples->count : KEPT;
    qsort(samples->values, count, sizeof *samples->values, ascending);
    return samples->values[count * percent / 100];
}

static double time_single(struct lane *lane, const struct exercise *exercise)
{
    bool checks = lane->bench->plan.check;
    lane->round++;
    if (checks && exercise->prepare)
        exercise->prepare(lane);
    double start = now();
    exercise->step(lane);
    double seconds = now() - start;
    if (checks && exercise->verify)
        exercise->verify(lane);
    return seconds;
}

static double time_batch(struct lane *lane, const struct exercise *exercise, uint64_t steps)
{
    double start = now();
    for (uint64_t i = 0; i < steps; i++)
        exercise->step(lane);
    return (now() - start) / (double)steps;
}

/* Returns the driver's value. In a collective all ranks must take the same number of steps, so they follow the
 * driver. */
static uint64_t agreed(const struct bench *bench, uint64_t value)
{
    if (is_collective(&bench->plan))
        tool_check(btl_broadcast(bench->info.team, &value, sizeof value, bench->driver, NULL));
    return value;
}

/* Returns how many steps fill a batch. */
static uint64_t warm_up(struct lane *lane, const struct exercise *exercise)
{
    double end = now() + WARM_UP, fastest = time_single(lane, exercise);
    for (uint64_t steps = 1; agreed(lane->bench, now() < end || steps == 1); steps++) {
        double seconds = time_single(lane, exercise);
        fastest = seconds < fastest ? seconds : fastest;
    }
    return agreed(lane->bench, (uint64_t)(BATCH_SECONDS / (fastest + 1e-9)) + 1);
}

struct timing measure(struct lane *lane, const struct exercise *exercise)
{
    const struct plan *plan = &lane->bench->plan;
    struct samples *singles = calloc(2, sizeof *singles), *batches = singles + 1;
    if (!singles)
        tool_fail("out of memory");
    uint64_t batch = warm_up(lane, exercise), left = plan->iterations ? plan->iterations : UINT64_MAX;
    double end = now() + SECONDS;
    do {
        for (uint64_t i = 0; i < SINGLES && i < batch && left; i++, left--)
            keep(singles, time_single(lane, exercise));
        uint64_t steps = plan->check || batch <= SINGLES ? 0 : batch < left ? batch : left;
        if (steps)
            keep(batches, time_batch(lane, exercise, steps));
        left -= steps;
    } while (plan->iterations ? left : agreed(lane->bench, now() < end));

    struct timing timing = {percentile(batches->count ? batches : singles, 50), percentile(singles, 99)};
    if (timing.p99 < timing.median)
        timing.p99 = timing.median;
    free(singles);
    return timing;
}
