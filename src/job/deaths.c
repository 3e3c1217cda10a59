/* Which ranks are known to be dead: those that said goodbye, have a successor, or were seen to end on their host.
 * Silence and a refusing port prove nothing, since a firewall causes both.
 *
 * A known death lowers the majority that a shrink needs. That would be unsafe if the dead rank had helped another part
 * to a majority. So news of a death never reaches a rank that the dead one had given up when it accepted a team:
 * whoever witnesses the death gives those ranks up first, from the dead one's notices or from the ledger. */
#include "job/job.h"

/* An end that is seen on this host comes with no notices, so the ledger says whom the rank had given up. */
static void witness(struct btl_job *job, int rank)
{
    const struct standing *standing = &job->failures.ranks[rank];
    if (ledger_read(job, rank) < 0 || standing->went_without_us)
        return;
    error_format("rank %d was seen to end on its host", rank);
    failures_add_death(job, rank);
}

static const struct btl_endpoint *closed_endpoint(const struct btl_job *job, int rank)
{
    const struct btl_endpoint *endpoint = load_acquire(&job->endpoints[rank]);
    return endpoint && load_acquire(&endpoint->status) == -ESHUTDOWN ? endpoint : NULL;
}

static void look_for_goodbye(struct btl_job *job, int rank)
{
    const struct standing *standing = &job->failures.ranks[rank];
    const struct btl_endpoint *closed = closed_endpoint(job, rank);
    if (standing->is_dead || standing->went_without_us)
        return;
    if (standing->has_ended || (closed && closed->has_ended) || (standing->parked.how & PARKED_LEAVING)) {
        error_format("rank %d has said goodbye, or has a successor", rank);
        failures_add_death(job, rank);
    } else if (closed && endpoint_shares_host(closed)) {
        witness(job, rank);
    }
}

void deaths_look_at_lost(struct btl_job *job)
{
    const struct failure *failure;
    if (!job->failures.first)
        return;
    LL_FOREACH(job->failures.first, failure)
        if (failure->kind == NOTICE_LOST)
            look_for_goodbye(job, failure->head.rank);
    for (size_t index = 0; index < job->local_count; index++) {
        const struct standing *standing = &job->failures.ranks[job->local_ranks[index]];
        if (standing_is_silent(standing) && !standing->went_without_us && job_local_has_exited(job, index))
            witness(job, job->local_ranks[index]);
    }
}

/* Goodbyes are recorded only here and for lost ranks, or else each rank's orderly end would be flooded to the job. */
void deaths_look_at_team(const struct btl_team *team)
{
    struct btl_job *job = team->home->job;
    const struct failure *before = job->failures.last;
    for (int member = 0; member < team->size; member++) {
        int rank = team_home_rank(team, member);
        if (member == team->rank)
            continue;
        look_for_goodbye(job, rank);
        const struct btl_endpoint *closed = job->failures.ranks[rank].is_dead ? NULL : closed_endpoint(job, rank);
        /* A module that is closing turns every hello away, even that of a rank which it has given up. */
        if (closed)
            failures_add_loss(job, rank, endpoint_explain(closed));
    }
    if (job->failures.last != before)
        failures_act(job);
}
