/* A barrier and an 8-byte allreduce among 8 ranks that share 2 cores. */
#include "ranks.h"

enum { RANKS = 8, CORES = 2, STEPS = 3000 };

static struct btl_job_info job;

static void barrier(void)
{
    check(btl_barrier(job.team, NULL));
}

static void allreduce(void)
{
    static double one = 1, sum;
    check(btl_allreduce(job.team, &one, &sum, 1, BTL_DOUBLE, BTL_ADD, NULL));
    require(sum == RANKS, "the sum");
}

int main(void)
{
    use_cores(0, CORES);
    ranks_fork(RANKS);
    btl_job *joined = join(NULL, &job);
    report("barrier", median_step(barrier, STEPS) * 1e6, "us");
    report("allreduce_8B", median_step(allreduce, STEPS) * 1e6, "us");
    check(btl_job_leave(joined));
    return ranks_end();
}
