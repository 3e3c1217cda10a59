/* Chains and non-blocking collectives run while the program makes no call. */
#include "support/chains.h"
#include "unattended.h"
#include <unistd.h>

enum { RANKS = 3, FEW = 4, MANY = 100000 };

static uint64_t *new_multiples(size_t count, uint64_t factor)
{
    uint64_t *numbers = new_zeroed(count * sizeof *numbers);
    for (size_t i = 0; i < count; i++)
        numbers[i] = (i + 1) * factor;
    return numbers;
}

/* Ends an operation whose result every rank has waited for with no call. */
static void await_result(const void *result, const void *expected, size_t size, struct btl_completion *done)
{
    QUIETLY_UNTIL(has_become(result, expected, size));
    quiet_barrier();
    MUST(FINISH(done));
}

/* A sum goes round the circle, and each rank adds to it. */
JOB_TEST(threads_unattended_jobs, a_chain_runs, .ranks = RANKS)
{
    struct btl_completion done = {0};
    uint64_t mine = 1, got = 0, sum = 0, expected = me.rank ? me.rank : RANKS;
    btl_chain *chain = new_chain(1);
    if (me.rank == 0)
        MUST(btl_chain_send(chain, 1, ONE_PIECE(&mine, sizeof mine)));
    MUST(btl_chain_wait(chain, rank_ahead(-1), ONE_PIECE(&got, sizeof got)));
    if (me.rank != 0)
        MUST(btl_chain_calc_send(chain, &(struct btl_calc){BTL_ADD, BTL_UINT64, 1, &sum, &got, &mine}, rank_ahead(1)));
    MUST(btl_chain_start(chain, &done));
    await_result(&got, &expected, sizeof got, &done);
    MUST(btl_chain_destroy(chain));
}

JOB_TEST(threads_unattended_jobs, built_in_reductions_run, .ranks = RANKS)
{
    for (size_t count = FEW; count <= MANY; count += MANY - FEW) {
        struct btl_completion done = {0};
        uint64_t *mine = new_multiples(count, 1), *sums = new_multiples(count, 0);
        uint64_t *expected = new_multiples(count, RANKS);
        MUST(btl_allreduce(us.team, mine, sums, count, BTL_UINT64, BTL_ADD, &done));
        await_result(sums, expected, count * sizeof *sums, &done);
        free(mine);
        free(sums);
        free(expected);
    }
}

JOB_TEST(threads_unattended_jobs, a_broadcast_runs, .ranks = 5)
{
    struct btl_completion done = {0};
    uint64_t *buffer = new_multiples(MANY, me.rank == 0), *expected = new_multiples(MANY, 1);
    MUST(btl_broadcast(us.team, buffer, MANY * sizeof *buffer, 0, &done));
    await_result(buffer, expected, MANY * sizeof *buffer, &done);
    free(buffer);
    free(expected);
}

JOB_TEST(threads_unattended_jobs, a_barrier_needs_only_to_be_entered, .ranks = 5)
{
    struct btl_completion done = {0};
    if (me.rank != 0)
        MUST(btl_barrier(us.team, &done));
    quiet_barrier();
    if (me.rank == 0) {
        MUST(btl_barrier(us.team, &done));
        MUST(FINISH(&done));
    }
    quiet_barrier();
    MUST(FINISH(&done));
}

static atomic_int calls_on_other_threads;

static void add(void *result, const void *left, const void *right, size_t count, void *data)
{
    (void)data;
    calls_on_other_threads += gettid() != getpid();
    for (size_t i = 0; i < count; i++)
        ((uint64_t *)result)[i] = ((const uint64_t *)left)[i] + ((const uint64_t *)right)[i];
}

static const struct btl_reduction by_adding = {sizeof(uint64_t), add, NULL};

JOB_TEST(threads_unattended_jobs, the_programs_reduction_waits_for_the_program, .ranks = RANKS)
{
    struct btl_completion done = {0};
    uint64_t mine = 1, sum = 0;
    MUST(btl_allreduce_by(us.team, &mine, &sum, 1, &by_adding, &done));
    quiet_barrier();
    step_for(NULL, 200);
    MUST(FINISH(&done));
    CHECK_EQ(sum, RANKS);
    CHECK_EQ(calls_on_other_threads, 0);
}

JOB_TEST(threads_unattended_jobs, the_programs_reduction_runs_when_asked, .ranks = RANKS,
         .params = "progress_handlers=on")
{
    struct btl_completion done = {0};
    uint64_t mine = 1, sum = 0;
    MUST(btl_allreduce_by(us.team, &mine, &sum, 1, &by_adding, &done));
    await_result(&sum, &(uint64_t){RANKS}, sizeof sum, &done);
}
