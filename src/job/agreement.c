/* The agreement on who is gone. tests/model/shrink.pml has a model of it.
 *
 * The coordinator is the lowest member that is not gone. Every notice follows all the failures that its sender knows
 * of, so the reader has given up the same ranks, and it ignores those from then on.
 *
 * 1. Each member reports that it has come. The coordinator waits for all that are not gone.
 * 2. If they are a majority, it proposes the members that it knows to be gone. But if it has had a proposal from an
 *    earlier coordinator, it repeats that one, which may have been decided.
 * 3. Each member accepts. A loss meanwhile begins a new round, so all have given up every silent rank before they
 *    accept; deaths.c says why that matters.
 * 4. The coordinator decides if those that have accepted are still a majority. Without one it refuses.
 *
 * A coordinator may be lost when only some have the outcome, and those have returned from btl_team_shrink by the time
 * that the next one asks. So a member keeps the outcome, and repeats it from progress. */
#include "job/agreement.h"
#include <stdlib.h>

enum { NOBODY = -1 };

static void mark(uint8_t *bitmap, int member)
{
    bitmap[member / 8] |= (uint8_t)(1 << member % 8);
}

static struct agreement *find_or_make(struct btl_job *job, uint64_t id, int size)
{
    struct agreement *agreement;
    LL_SEARCH_SCALAR(job->failures.agreements, agreement, id, id);
    if (agreement || !(agreement = calloc(1, sizeof *agreement + sizeof(struct ballot) + 3 * bitmap_size(size))))
        return agreement;
    *agreement = (struct agreement){.id = id,
                                    .size = size,
                                    .coordinator = NOBODY,

                                    .needs_majority = !job->params.shrink_minority,
                                    .refuse_at = NEVER,
                                    .outcast_until = NEVER};
    agreement->body = (char *)agreement->storage;
    agreement->gone = (uint8_t *)agreement->body + sizeof(struct ballot);
    agreement->asked = agreement->gone + bitmap_size(size);
    agreement->answered = agreement->asked + bitmap_size(size);
    LL_PREPEND(job->failures.agreements, agreement);
    return agreement;
}

static int send_state(struct btl_job *job, struct agreement *agreement, int rank, enum notice_kind kind)
{
    struct notice_head head = {agreement->id, (uint64_t)agreement->size, agreement->own_rank, 0};
    struct ballot ballot = {agreement->round, !job->params.shrink_minority, agreement->census};
    memcpy(agreement->body, &ballot, sizeof ballot);
    return notice_send(job, rank, kind, &head, agreement->body, agreement_body_size(agreement->size));
}

static void send_outcome(struct btl_job *job, struct agreement *agreement, int rank)
{
    send_state(job, agreement, rank, agreement->outcome == OUTCOME_DECIDED ? NOTICE_DECISION : NOTICE_REFUSAL);
}

static const struct standing *standing_of(const struct btl_team *team, int member)
{
    return &team->home->job->failures.ranks[team_home_rank(team, member)];
}

static bool is_gone(const struct standing *standing)
{
    return standing->lost || standing->is_dead;
}

static int coordinator_of(const struct btl_team *team)
{
    int member = 0;
    while (is_gone(standing_of(team, member)))
        member++;
    return member;
}

static struct census take_census(const struct btl_team *team)
{
    struct census census = {.tie_breaker = INT32_MAX};
    for (int member = 0; member < team->size; member++) {
        const struct standing *standing = standing_of(team, member);
        ++*(standing->is_dead ? &census.dead : standing->lost ? &census.silent : &census.present);
        if (!standing->is_dead && team_home_rank(team, member) < census.tie_breaker)
            census.tie_breaker = team_home_rank(team, member);
    }
    return census;
}

static bool is_majority(const struct btl_job *job, struct census census)
{
    return census.present > census.silent ||
           (census.present == census.silent && !job->failures.ranks[census.tie_breaker].lost);
}

static void finish(struct btl_job *job, struct agreement *agreement, enum outcome outcome)
{
    const struct btl_team *team = agreement->team;
    agreement->outcome = outcome;
    for (int member = 0; team && agreement->coordinator == team->rank && member < team->size; member++)
        if (member != team->rank && !is_gone(standing_of(team, member)))
            send_outcome(job, agreement, team_home_rank(team, member));
    context_rouse(job->context, true);
}

/* Ends this rank's call for the stated cause. The others go on once they find the rank gone. */
static void drop_out(struct agreement *agreement, int status)
{
    error_save(agreement->error, status);
    context_rouse(agreement->team->home->job->context, true);
}

static void watch(const struct btl_team *team, int member, bool owes)
{
    struct btl_endpoint *endpoint;
    struct channel *channel;
    if (job_endpoint(team->home->job, team_home_rank(team, member), &endpoint) == 0 &&
        channel_to_receiver(&team->home->job->context->worker, endpoint, 0, &channel) == 0)
        keepalive_watch(channel, owes);
}

/* Sends a member our notice for this round, unless it has had it. One that cannot be sent is tried at the next tick. */
static void ask(struct agreement *agreement, int member, enum notice_kind kind)
{
    const struct btl_team *team = agreement->team;
    if (!bitmap_has(agreement->asked, member) &&
        send_state(team->home->job, agreement, team_home_rank(team, member), kind) == 0)
        mark(agreement->asked, member);
    watch(team, member, true);
}

static void begin_round(struct agreement *agreement, uint32_t round)
{
    agreement->round = round;
    memset(agreement->asked, 0, bitmap_size(agreement->size));
    if (round)
        memset(agreement->answered, 0, bitmap_size(agreement->size));
}

static bool may_accept(struct agreement *agreement)
{
    int status = ledgers_write(agreement->team->home->job);
    if (status < 0)
        drop_out(agreement, status);
    return status == 0;
}

/* Returns whether every member that is not gone has answered in this round. Only with `asks` does it ask the rest. */
static bool collect_answers(struct agreement *agreement, bool asks)
{
    const struct btl_team *team = agreement->team;
    bool is_complete = true;
    for (int member = 0; member < team->size && (is_complete || asks); member++) {
        if (member == team->rank || bitmap_has(agreement->answered, member) || is_gone(standing_of(team, member)))
            continue;
        is_complete = false;
        if (asks)
            ask(agreement, member, agreement->round ? NOTICE_PROPOSAL : NOTICE_REPORT);
    }
    return is_complete;
}

static void refuse_in_time(struct agreement *agreement, struct census census)
{
    /* A coordinator with no majority waits for news that silent ranks are dead. A process that is killed may lose its
     * connections well before it has exited, and the witness may be a rank outside the team. */
    agreement->refuse_at = min_u64(agreement->refuse_at, clock_now() + VERDICT_TIME);
    if (clock_now() < agreement->refuse_at)
        return;
    agreement->census = census;
    finish(agreement->team->home->job, agreement, OUTCOME_REFUSED);
}

static uint32_t round_for_losses(const struct btl_team *team)
{
    uint32_t round = 1;
    for (int member = 0; member < team->size; member++)
        round += standing_of(team, member)->lost != NULL;
    return round;
}

static void lead(struct agreement *agreement, bool asks)
{
    const struct btl_team *team = agreement->team;
    for (; collect_answers(agreement, asks); asks = true) {
        struct census census = take_census(team);
        uint32_t round = round_for_losses(team);
        if (agreement->needs_majority && !is_majority(team->home->job, census)) {
            refuse_in_time(agreement, census);
            return;
        }
        if (agreement->round == round) {
            finish(team->home->job, agreement, OUTCOME_DECIDED);
            return;
        }
        if (!may_accept(agreement))
            return;
        for (int member = 0; member < team->size && !agreement->has_proposal; member++)
            if (is_gone(standing_of(team, member)))
                mark(agreement->gone, member);
        agreement->has_proposal = true;
        begin_round(agreement, round);
    }
}

/* A split may hide many coordinators in a row, and each takes a time-out to give up. So a member also watches as many
 * of the next ones as are silent already, which doubles their number with each time-out. */
static void watch_next_coordinators(const struct agreement *agreement)
{
    const struct btl_team *team = agreement->team;
    int count = take_census(team).silent;
    for (int member = agreement->coordinator + 1; member < team->rank && count > 0; member++) {
        if (is_gone(standing_of(team, member)))
            continue;
        watch(team, member, false);
        count--;
    }
}

static void follow(struct agreement *agreement)
{
    bool accepts = agreement->round && !bitmap_has(agreement->asked, agreement->coordinator);
    if (accepts && !may_accept(agreement))
        return;
    ask(agreement, agreement->coordinator, agreement->round ? NOTICE_ACCEPTANCE : NOTICE_REPORT);
    watch_next_coordinators(agreement);
}

/* A rank that another has given up is usually out, and its notices would only turn healthy ranks against each other.
 * But the other may have been cut off itself, and have told nobody. So an outcast asks every member, and takes part
 * again if a majority has not turned it away. Returns whether it may. */
static bool outlast_rejection(struct agreement *agreement)
{
    const struct btl_team *team = agreement->team;
    if (!is_majority(team->home->job, take_census(team))) {
        drop_out(agreement, fail(-ECONNRESET, "other ranks have given this one up, and may go on without it"));
        return false;
    }
    /* An outcast waits for the other members to turn it away too. */
    agreement->outcast_until = min_u64(agreement->outcast_until, clock_now() + VERDICT_TIME);
    for (int member = 0; member < team->size; member++)
        if (member != team->rank && !is_gone(standing_of(team, member)))
            watch(team, member, true);
    if (clock_now() < agreement->outcast_until)
        return false;
    agreement->outcast_until = NEVER;
    peers_forget_rejection(&team->home->job->module->shared.peers);
    return true;
}

static void advance(struct agreement *agreement, bool is_tick)
{
    const struct btl_team *team = agreement->team;
    if (!team || agreement->outcome != OUTCOME_OPEN || agreement->error->status)
        return;
    if (is_tick)
        deaths_look_at_team(team);
    if (job_is_outcast(team->home->job) && !(is_tick && outlast_rejection(agreement)))
        return;
    int coordinator = coordinator_of(team);
    bool is_new = coordinator != agreement->coordinator;
    agreement->coordinator = coordinator;
    if (is_new)
        begin_round(agreement, 0);
    if (coordinator == team->rank)
        lead(agreement, is_tick || is_new);
    else
        follow(agreement);
}

static void take_ballot(struct btl_job *job, struct agreement *agreement, enum notice_kind kind,
                        const struct notice_head *head, const char *body)
{
    struct ballot ballot;
    memcpy(&ballot, body, sizeof ballot);
    if (kind == NOTICE_PROPOSAL || kind == NOTICE_DECISION) {
        memcpy(agreement->gone, body + sizeof ballot, bitmap_size(agreement->size));
        agreement->has_proposal = true;
    }
    if (kind == NOTICE_REPORT) {
        agreement->needs_majority |= ballot.needs_majority != 0;
        /* A report may be the first that we hear of being the coordinator, so `round` may still be another's. */
        if (agreement->round == 0 || agreement->coordinator != agreement->own_rank)
            mark(agreement->answered, head->rank);
    } else if (kind == NOTICE_PROPOSAL) {
        agreement->coordinator = head->rank;
        begin_round(agreement, ballot.round);
    } else if (kind == NOTICE_ACCEPTANCE) {
        if (ballot.round == agreement->round)
            mark(agreement->answered, head->rank);
    } else {
        agreement->census = ballot.census;
        finish(job, agreement, kind == NOTICE_DECISION ? OUTCOME_DECIDED : OUTCOME_REFUSED);
    }
    advance(agreement, false);
}

bool agreement_take(struct btl_job *job, int sender, enum notice_kind kind, const struct notice_head *head,
                    const void *body, size_t size)
{
    if (head->number > (uint64_t)job->everyone.size || (uint64_t)head->rank >= head->number ||
        size != agreement_body_size((int)head->number))
        return false;
    struct agreement *agreement = find_or_make(job, head->id, (int)head->number);
    if (!agreement || agreement->size != (int)head->number)
        return false;
    if (is_gone(&job->failures.ranks[sender]))
        return true;
    if (agreement->outcome == OUTCOME_OPEN)
        take_ballot(job, agreement, kind, head, body);
    else if (kind == NOTICE_REPORT || kind == NOTICE_PROPOSAL)
        send_outcome(job, agreement, sender);
    return true;
}

struct agreement *agreement_enter(struct btl_team *team, struct saved_error *error)
{
    struct agreement *agreement =
        find_or_make(team->home->job, team_tag(team, FOR_SHRINK, team->counts[TEAM_SHRINKS]), team->size);
    if (!agreement)
        return NULL;
    team_count(team, TEAM_SHRINKS);
    agreement->team = team;
    agreement->own_rank = team->rank;
    agreement->error = error;
    advance(agreement, true);
    return agreement;
}

void agreement_leave(struct agreement *agreement)
{
    agreement->team = NULL;
    agreement->error = NULL;
}

void agreements_tick(struct btl_job *job)
{
    struct agreement *agreement;
    LL_FOREACH(job->failures.agreements, agreement)
        advance(agreement, true);
}

void agreements_free(struct btl_job *job)
{
    struct agreement *agreement, *following;
    LL_FOREACH_SAFE(job->failures.agreements, agreement, following)
        free(agreement);
}
