/* Watching ranks that we have never talked to, during a wait that any rank could end. */
#include "base/host.h"
#include "job/job.h"
#include <stdlib.h>
#include <unistd.h>

enum { LOOKS = 16, WATCHES = 4 };

static int list_local_ranks(struct btl_job *job, bool *is_local)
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

int job_find_local_ranks(struct btl_job *job)
{
    bool *is_local = calloc((size_t)job->launcher.ranks, sizeof *is_local);
    int status = is_local ? list_local_ranks(job, is_local) : fail_memory();
    free(is_local);
    job->next_look = clock_now() + CHECK_PERIOD;
    return status;
}

/* It makes no endpoint, because most ranks of this host are never talked to. */
bool job_local_has_exited(struct btl_job *job, size_t index)
{
    struct address head;
    guard_take(&job->guard);
    pid_t *pid = &job->local_pids[index];
    if (!*pid && job_read_address(job, job->local_ranks[index], &head, NULL) == 0)
        *pid = head.host == job->module->shared.peers.self->address.host ? head.pid : getpid();
    bool exited = *pid && process_has_exited(*pid);
    guard_leave(&job->guard);
    return exited;
}

/* Looks at the next rank of this host, and returns its rank if its process is gone, or else -1. */
static int next_dead_local(struct btl_job *job)
{
    guard_take(&job->guard);
    size_t index = job->next_local++ % job->local_count;
    guard_leave(&job->guard);
    return job_local_has_exited(job, index) ? job->local_ranks[index] : -1;
}

/* The keepalive checks only peers that have a channel. */
static void watch(struct btl_job *job, struct btl_context *context, int rank)
{
    struct btl_endpoint *endpoint;
    struct channel *channel;
    if (rank != job->everyone.rank && !rank_is_gone(job, rank) && job_endpoint(job, rank, &endpoint) == 0 &&
        channel_to_receiver(&context->worker, endpoint, 0, &channel) == 0)
        keepalive_watch(channel, false);
}

/* On this host a pid tells, so only the dead get a channel. Beyond it each rank watches its neighbours. A wait
 * that has lasted does that on one host too, because only over a channel does it hear that a rank is parked. */
static COLD void look_around(struct btl_job *job, struct btl_context *context, bool has_lasted)
{
    store_relaxed(&job->next_look, context->now + CHECK_PERIOD);
    for (size_t i = 0; i < min_u64(job->local_count, LOOKS); i++) {
        int rank = next_dead_local(job);
        if (rank >= 0)
            watch(job, context, rank);
    }
    for (int i = 0; i < WATCHES && (has_lasted || job->local_count < (size_t)job->everyone.size); i++) {
        int rank = job_neighbour(job, atomic_fetch_add(&job->next_watched, 1), false);
        if (rank >= 0)
            watch(job, context, rank);
        else
            store_relaxed(&job->next_watched, 0);
    }
}

/* The job's context is only tried, since the waiter may hold another. */
static bool is_deserted(const struct btl_team *team)
{
    struct btl_context *context = team->home->job->context;
    enum hold hold = pool_has_one_user(&team->home->job->module->pool) ? context_visit(context) : HOLD_NONE;
    bool deserted = hold != HOLD_NONE && team_is_deserted(team);
    lock_leave(&context->lock, hold);
    return deserted;
}

int job_check_any_rank(struct btl_context *context, const struct wait *wait, struct any_rank_wait *any)
{
    struct btl_job *job = any->team->home->job;
    if (unlikely(context->now >= load_relaxed(&job->next_look))) {
        look_around(job, context, any->looks++ > 0);
        if (wait->deadline != NEVER || !is_deserted(any->team))
            any->deserted_since = 0;
        else if (!any->deserted_since)
            any->deserted_since = context->now;
        /* Handlers of a rank that is parked may still answer what we sent, so a deserted wait goes on for a while. */
        else if (context->now - any->deserted_since >= RETRY_TIME)
            return fail(-ESHUTDOWN, "every other rank is leaving, or destroying a window, so none will end this wait");
    }
    const struct failure *failure = load_acquire(&job->failures.latest);
    if (likely(!failure) || !failure_breaks(failure, any->team))
        failure = team_failure_in_job(any->team);
    if (failure && failure->kind == NOTICE_REVOKED && !any->fails_with_team)
        return 0;
    if (likely(!failure) || (failure->kind != NOTICE_ABORTED && atomic_exchange(any->told, failure) == failure))
        return 0;
    return failure_explain(failure);
}
