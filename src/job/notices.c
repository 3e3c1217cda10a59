/* Spreading a failure. Each rank that learns of one sends it to its neighbours, so it reaches all in a few steps, and
 * gets round ranks that are dead or busy. */
#include "job/job.h"

bool rank_is_gone(const struct btl_job *job, int rank)
{
    const struct btl_endpoint *endpoint = load_acquire(&job->endpoints[rank]);
    return job->failures.ranks[rank].lost || (endpoint && load_acquire(&endpoint->status));
}

int job_neighbour(const struct btl_job *job, unsigned index, bool skips_gone)
{
    const struct btl_team *all = &job->everyone;
    int steps = team_neighbour_steps(all, index);
    if (!steps)
        return -1;
    int rank = rank_after(all, all->rank, steps);
    while (skips_gone && rank != all->rank && rank_is_gone(job, rank))
        rank = rank_after(all, rank, steps < 0 ? -1 : 1);
    return rank;
}

/* Notices take the result lane, because no flush waits for that. */
static int post(struct btl_job *job, int rank, enum notice_kind kind, const struct notice_head *head, const void *body,
                size_t size)
{
    struct record record = {.kind = RECORD_NOTICE, .tag = kind, .head = sizeof *head, .body = (uint16_t)size};
    struct btl_endpoint *endpoint;
    struct channel *channel;
    int status = job_endpoint(job, rank, &endpoint);
    if (status < 0 || (status = channel_to_receiver(&job->context->worker, endpoint, 0, &channel)) < 0 ||
        (status = channel_post(channel, LANE_RESULT, RECORD_PARTS(record, head, body), POST_FORCED | POST_ASKING)) < 0)
        return status;
    channel_transmit(channel, LANE_RESULT);
    return 0;
}

/* Sends a rank our list of failures in its order, as far as `last`, which may be NULL. */
static int catch_up(struct btl_job *job, int rank, const struct failure *last)
{
    const struct failure **told = &job->failures.ranks[rank].told;
    while (last && (!*told || (*told)->place < last->place)) {
        const struct failure *next = *told ? (*told)->next : job->failures.first;
        int status = post(job, rank, next->kind, &next->head, next->cause.text, strlen(next->cause.text));
        if (status < 0)
            return status;
        *told = next;
    }
    return 0;
}

/* An outcast keeps its latest losses to itself, because the ranks that it has lost are healthy. */
int notice_send(struct btl_job *job, int rank, enum notice_kind kind, const struct notice_head *head, const void *body,
                size_t size)
{
    int status = catch_up(job, rank, job_is_outcast(job) ? job->failures.vouched : job->failures.last);
    return status < 0 ? status : post(job, rank, kind, head, body, size);
}

/* When a neighbour is gone the next rank takes its place, and is then sent all that we know. */
void notices_spread(struct btl_job *job)
{
    if (job_is_outcast(job) || job->failures.is_over)
        return;
    for (int rank, i = 0; (rank = job_neighbour(job, (unsigned)i, true)) >= 0; i++)
        if (rank != job->everyone.rank)
            catch_up(job, rank, job->failures.last);
}

void notices_take_leave(struct btl_job *job)
{
    for (int rank = 0; job->failures.vouched && rank < job->everyone.size; rank++) {
        struct btl_endpoint *endpoint = peers_find(&job->module->shared.peers, (uint64_t)rank);
        if (!endpoint)
            continue;
        if (rank != job->everyone.rank && load_relaxed(&endpoint->has_channel))
            catch_up(job, rank, job->failures.vouched);
        endpoint_release(endpoint);
    }
}
