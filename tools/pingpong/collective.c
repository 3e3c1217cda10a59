/* Barriers and sums among all ranks. */
#include "pingpong/pingpong.h"
#include <btl/collective.h>

static void barrier_step(struct lane *lane)
{
    tool_check(btl_barrier(lane->bench->info.team, NULL));
}

/* Small whole numbers, so that their sum is exact in any order. */
static double term(const struct lane *lane, size_t index)
{
    return (double)((lane->round + index) % 1000);
}

static void allreduce_prepare(struct lane *lane)
{
    double *source = (void *)lane->source;
    for (size_t i = 0; i < lane->size / sizeof *source; i++)
        source[i] = term(lane, i) + lane->bench->info.rank;
}

static void allreduce_step(struct lane *lane)
{
    tool_check(btl_allreduce(lane->bench->info.team, lane->source, lane->destination, lane->size / sizeof(double),
                             BTL_DOUBLE, BTL_ADD, NULL));
}

static void allreduce_verify(struct lane *lane)
{
    const double *sums = (const void *)lane->destination, ranks = lane->bench->info.ranks;
    for (size_t i = 0; i < lane->size / sizeof *sums; i++) {
        double expected = ranks * term(lane, i) + ranks * (ranks - 1) / 2;
        if (sums[i] != expected)
            tool_fail("check failed: sum %zu is %g, not %g", i, sums[i], expected);
    }
}

const struct exercise barrier_exercise = {NULL, barrier_step, NULL};
const struct exercise allreduce_exercise = {allreduce_prepare, allreduce_step, allreduce_verify};
