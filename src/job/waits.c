/* Ending the waits for ranks that will not come.
 *
 * A rank that destroys a window or leaves waits for the others. If they are waiting for it in some other call, as they
 * are when it has given up early, nobody would ever move. So after a moment it tells its peers that it is parked, and
 * each of them works out whether one of its own waits has become endless. */
#include "job/job.h"

void job_begin_wait(struct btl_job *job, struct rank_wait *wait, struct rank_wait terms)
{
    home_begin_wait(&job->home, wait, terms);
    int status = terms.team ? 0 : job_check_abort(job);
    if (unlikely(status))
        wait->interrupt(wait, status);
}

void job_park(struct btl_job *job, const struct btl_team *team, unsigned how)
{
    struct failures *failures = &job->failures;
    enum hold hold = lock_take(&job->context->lock);
    if (how && pool_has_one_user(&job->module->pool))
        how |= PARKED_ALONE;
    failures->parked = (struct parked){how, team->id, team->counts[TEAM_EXCHANGES] + 1};
    failures->parkings++;
    failures->parked_at = clock_coarse();
    if (how & PARKED_LEAVING)
        notices_take_leave(job);
    lock_leave(&job->context->lock, hold);
}

static const struct btl_team *team_by_id(const struct btl_job *job, uint64_t id)
{
    const struct btl_team *team;
    DL_SEARCH_SCALAR(job->home.teams, team, id, id);
    return team;
}

/* Whoever waits for us has a channel to us, so no others need hear. A chain that is still running may yet send, so we
 * say nothing while there is any wait beside the exchange's own. */
static void say_parked(struct btl_job *job)
{
    struct failures *failures = &job->failures;
    const struct parked *parked = &failures->parked;
    struct notice_head head = {.id = parked->team, .number = parked->exchange, .status = (int32_t)parked->how};
    struct channel *channel;
    /* The other ranks usually come before the delay is over, and then nothing is sent. */
    if (!parked->how || clock_coarse() - failures->parked_at < CHECK_PERIOD / 2 ||
        (job->home.waits && job->home.waits->next))
        return;
    IDS_FOREACH(&job->context->worker.channels.by_index, channel) {
        int rank = channel_is_open(channel) ? job_rank_on(channel) : -1;
        if (rank < 0 || rank == job->everyone.rank || failures->ranks[rank].told_parking == failures->parkings)
            continue;
        /* The notice must not overtake our tagged messages. */
        if (channel_acknowledged(channel, LANE_OPERATION) < channel->transmit.lanes[LANE_OPERATION].made)
            channel_ask(channel, LANE_OPERATION);
        else if (notice_send(job, rank, NOTICE_PARKED, &head, NULL, 0) == 0)
            failures->ranks[rank].told_parking = failures->parkings;
    }
}

/* The team in whose exchange a rank waits for us, or NULL. */
static const struct btl_team *awaits_us_in(const struct btl_job *job, int rank)
{
    const struct parked *parked = &job->failures.ranks[rank].parked;
    const struct btl_team *team = parked->how & PARKED_DESTROYING ? team_by_id(job, parked->team) : NULL;
    return team && team->counts[TEAM_EXCHANGES] < parked->exchange && !load_relaxed(&team->failure) ? team : NULL;
}

/* Returns the error for a wait that can never end, with its cause stated; or 0. */
static int check_endless(struct btl_job *job, const struct rank_wait *wait, int rank, bool blocks)
{
    unsigned how = job->failures.ranks[rank].parked.how;
    if ((how & PARKED_LEAVING) && (blocks || wait->team))
        return fail(-ESHUTDOWN, "rank %d is leaving the job, and will not take part", rank);
    const struct btl_team *team = blocks ? awaits_us_in(job, rank) : NULL;
    if (team &&
        ((team == wait->team && wait->is_ordered) || ((how & PARKED_ALONE) && pool_has_one_user(&job->module->pool))))
        return fail(-ESHUTDOWN, "rank %d is waiting for us to destroy a window, and will not take part", rank);
    return 0;
}

void waits_tick(struct btl_job *job)
{
    struct rank_wait *wait;
    say_parked(job);
    DL_FOREACH(job->home.waits, wait) {
        bool blocks = false;
        int rank = wait->is_interrupted || !wait->awaited ? ANY_RANK : wait->awaited(wait, &blocks);
        int status = rank == ANY_RANK ? 0 : check_endless(job, wait, rank, blocks);
        if (status == 0)
            continue;
        if (wait->team)
            team_revoke(wait->team, rank, status);
        else
            rank_wait_interrupt(wait, status);
        return; /* the list may have changed; the next tick sees to the rest */
    }
}

bool team_is_deserted(const struct btl_team *team)
{
    const struct btl_job *job = team->home->job;
    for (int member = 0; member < team->size; member++) {
        int rank = team_home_rank(team, member);
        unsigned how = job->failures.ranks[rank].parked.how;
        if (member != team->rank && !rank_is_gone(job, rank) && !(how & PARKED_LEAVING) &&
            !((how & PARKED_ALONE) && awaits_us_in(job, rank)))
            return false;
    }
    return team->size > 1;
}
