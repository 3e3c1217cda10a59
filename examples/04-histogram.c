/* A histogram whose bins are spread over the ranks and filled by atomics. The ranks share the work out by an atomic
 * too, so a fast one does more. Run it alone, or as `mpirun -n 4 ./04-histogram`. */
#include <btl/collective.h>
#include <btl/window.h>
#include <stdlib.h>

enum { BINS_PER_RANK = 100, BATCH = 500, SAMPLES = 200 * BATCH };

/* Static data can be a window's segment. */
static struct {
    uint64_t bins[BINS_PER_RANK];
    uint64_t next_sample; /* only rank 0's copy is used */
} shared;

static void must(int status)
{
    if (status < 0) {
        fprintf(stderr, "%s\n", btl_last_error());
        exit(1);
    }
}

/* Returns the bin of a sample. A real program would take a measurement here. */
static int bin_of(uint64_t sample, int ranks)
{
    return (int)((sample * sample * UINT64_C(0x9e3779b97f4a7c15) >> 32) % (uint64_t)(ranks * BINS_PER_RANK));
}

/* Claims the next batch of samples with a fetching atomic, and blocks until its result arrives. */
static uint64_t claim_batch(btl_context *context, btl_window *window)
{
    uint64_t batch = BATCH, first;
    must(btl_window_atomic(context, window, 0, BTL_AT(&shared.next_sample), BTL_ADD, BTL_UINT64, &batch, &first,
                           BTL_BLOCKING));
    return first;
}

static void fill_bins(const struct btl_job_info *job, btl_window *window)
{
    const uint64_t one = 1;
    for (uint64_t first; (first = claim_batch(job->context, window)) < SAMPLES;) {
        /* These atomics ask for no result and no completion, so they do not wait, and many travel in one packet. */
        for (uint64_t sample = first; sample < first + BATCH; sample++) {
            int bin = bin_of(sample, job->ranks);
            must(btl_window_atomic(job->context, window, bin / BINS_PER_RANK, BTL_AT(&shared.bins[bin % BINS_PER_RANK]),
                                   BTL_ADD, BTL_UINT64, &one, NULL, NULL));
        }
    }
    /* After btl_window_quiet our own additions have been applied, and after the barrier everyone's have. */
    must(btl_window_quiet(job->context, window, BTL_ANY_RANK));
    must(btl_barrier(job->team, NULL));
}

/* Recomputes this rank's bins without the library, and returns how many differ. */
static int count_wrong(const struct btl_job_info *job)
{
    uint64_t expected[BINS_PER_RANK] = {0};
    int wrong = 0;
    for (uint64_t sample = 0; sample < SAMPLES; sample++) {
        int bin = bin_of(sample, job->ranks);
        expected[bin % BINS_PER_RANK] += bin / BINS_PER_RANK == job->rank;
    }
    for (int bin = 0; bin < BINS_PER_RANK; bin++)
        wrong += shared.bins[bin] != expected[bin];
    return wrong;
}

int main(void)
{
    btl_job *handle;
    btl_window *window;
    struct btl_job_info job = {.size = sizeof job};
    must(btl_job_join(NULL, &handle));
    must(btl_job_describe(handle, &job));
    must(btl_window_create(job.team, &(struct btl_segment){&shared, sizeof shared}, 1, &window));

    fill_bins(&job, window);

    int wrong = count_wrong(&job);
    must(btl_allreduce(job.team, &wrong, &wrong, 1, BTL_INT32, BTL_ADD, NULL));
    if (job.rank == 0)
        printf("%d ranks, %d samples, %d wrong bins\n", job.ranks, SAMPLES, wrong);
    must(btl_window_destroy(window));
    must(btl_job_leave(handle));
    return wrong != 0;
}
