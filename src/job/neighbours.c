/* The ranks on this host: which they are, and whether one has died without ever being talked to. */
#include "base/host.h"
#include "job/job.h"
#include <stdlib.h>
#include <unistd.h>

#define LOOK_PERIOD (100 * MILLISECOND)

enum { LOOKS = 16 };

static int list_neighbours(struct btl_job *job, bool *is_local)
{
    struct launcher *launcher = &job->launcher;
    bool known = launcher->ops->find_neighbours && launcher->ops->find_neighbours(launcher, is_local);
    size_t count = 0;
    for (int rank = 0; rank < launcher->ranks; rank++) {
        struct address head;
        int status = known ? 0 : job_read_address(job, rank, &head, NULL);
        if (status < 0)
            return status;
        if (!known)
            is_local[rank] = head.host == job->module->shared.peers.self->address.host;
        count += is_local[rank];
    }
    if (!(job->local_ranks = calloc(max_u64(count, 1), sizeof *job->local_ranks)) ||
        !(job->local_pids = calloc(max_u64(count, 1), sizeof *job->local_pids)))
        return fail_memory();
    for (int rank = 0; rank < launcher->ranks; rank++)
        if (is_local[rank])
            job->local_ranks[job->local_count++] = rank;
    return 0;
}

int job_find_neighbours(struct btl_job *job)
{
    bool *is_local = calloc((size_t)job->launcher.ranks, sizeof *is_local);
    int status = is_local ? list_neighbours(job, is_local) : fail_memory();
    free(is_local);
    job->next_look = clock_coarse() + LOOK_PERIOD;
    return status;
}

/* Looks at the next neighbour in turn, and returns its rank if its process is gone, or else -1. It makes no endpoint,
 * because most neighbours are never talked to. */
static int next_dead_neighbour(struct btl_job *job)
{
    struct address head;
    guard_take(&job->guard);
    size_t index = job->next_neighbour++ % job->local_count;
    pid_t *pid = &job->local_pids[index];
    if (!*pid && job_read_address(job, job->local_ranks[index], &head, NULL) == 0)
        *pid = head.host == job->module->shared.peers.self->address.host ? head.pid : getpid();
    bool dead = *pid && process_has_exited(*pid);
    guard_leave(&job->guard);
    return dead ? job->local_ranks[index] : -1;
}

/* The keepalive checks only peers that have a channel, so each dead neighbour is given one. */
static COLD void look_at_neighbours(struct btl_job *job, struct btl_context *context)
{
    struct btl_endpoint *endpoint;
    struct channel *channel;
    store_relaxed(&job->next_look, context->now + LOOK_PERIOD);
    for (size_t i = 0; i < min_u64(job->local_count, LOOKS); i++) {
        int rank = next_dead_neighbour(job);
        if (rank >= 0 && job_endpoint(job, rank, &endpoint) == 0)
            channel_home(&context->worker, endpoint, &channel);
    }
}

int job_take_failure(struct btl_job *job, struct btl_context *context, const struct btl_endpoint **told)
{
    if (unlikely(context->now >= load_relaxed(&job->next_look)))
        look_at_neighbours(job, context);
    const struct btl_endpoint *failed = load_acquire(&job->module->shared.peers.failed_member);
    if (likely(!failed) || __atomic_exchange_n(told, failed, __ATOMIC_RELAXED) == failed)
        return 0;
    return endpoint_explain(failed);
}
