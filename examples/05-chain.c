/* A collective of your own, built as a chain: a prefix sum like btl_scan's, which leaves each rank the sum of its own
 * values and those of all the ranks before it. Run it alone, or as `mpirun -n 4 ./05-chain`. */
#include <btl/collective.h>
#include <stdlib.h>

enum { COUNT = 256, RUNS = 100, TAG = 1 };

static void must(int status)
{
    if (status < 0) {
        fprintf(stderr, "%s\n", btl_last_error());
        exit(1);
    }
}

/* After the step at distance d, `sums` covers this rank and the 2d - 1 before it. */
static btl_chain *build_prefix_sum(btl_team *team, int64_t sums[COUNT])
{
    int rank = btl_team_rank(team), ranks = btl_team_size(team);
    struct iovec ours = {sums, COUNT * sizeof *sums}, theirs = ours;
    btl_chain *chain;
    must(btl_chain_create(team, TAG, &chain));
    must(btl_chain_buffer(chain, theirs.iov_len, &theirs.iov_base));
    for (int distance = 1; distance < ranks; distance *= 2) {
        if (rank + distance < ranks)
            must(btl_chain_send(chain, rank + distance, &ours, 1));
        if (rank >= distance) {
            must(btl_chain_wait(chain, rank - distance, &theirs, 1));
            /* This calc overwrites `sums`, which the send above reads. The chain sees that, and delays the calc until
             * the send has finished with the buffer. */
            must(btl_chain_calc(chain, &(struct btl_calc){BTL_ADD, BTL_INT64, COUNT, sums, sums, theirs.iov_base}));
        }
    }
    return chain;
}

int main(void)
{
    btl_job *handle;
    struct btl_job_info job = {.size = sizeof job};
    int64_t sums[COUNT], expected[COUNT];
    int wrong = 0;
    must(btl_job_join(NULL, &handle));
    must(btl_job_describe(handle, &job));

    /* The chain is built once and run many times. Rank 0 waits for nobody and runs ahead; the other ranks keep what it
     * sends for their later runs. */
    btl_chain *chain = build_prefix_sum(job.team, sums);
    for (int64_t run = 0, ours = job.rank + 1; run < RUNS; run++) {
        struct btl_completion done = {0};
        for (int i = 0; i < COUNT; i++)
            sums[i] = ours * (run + i);
        must(btl_chain_start(chain, &done));
        /* The chain goes on in the background while we compute. */
        for (int i = 0; i < COUNT; i++)
            expected[i] = ours * (ours + 1) / 2 * (run + i);
        must(btl_wait(job.context, &done, -1));
        for (int i = 0; i < COUNT; i++)
            wrong += sums[i] != expected[i];
    }
    must(btl_chain_destroy(chain));

    must(btl_allreduce(job.team, &wrong, &wrong, 1, BTL_INT32, BTL_ADD, NULL));
    if (job.rank == 0)
        printf("%d ranks, %d runs, %d wrong sums\n", job.ranks, RUNS, wrong);
    must(btl_job_leave(handle));
    return wrong != 0;
}
