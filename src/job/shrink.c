/* The survivors' agreement on who is gone.
 *
 * The coordinator is the lowest member that is not gone. Each member reports to it whom it knows to be gone, and once
 * all the others have reported or are gone, the coordinator decides on the union and answers them.
 *
 * A coordinator may die when only some have its answer, and those have returned from btl_team_shrink by the time that
 * the next one asks. So a member keeps the decision, and repeats it from progress to whoever reports. The next
 * coordinator must adopt it, which makes all survivors end with the same. */
#include "job/job.h"
#include <stdlib.h>

enum { UNDECIDED = -1 };

/* The bitmaps are by rank in the team. In a notice, `rank` is the sender's in the team, `number` is the team's size,
 * and `status` is the coordinator that made the decision. */
struct agreement {
    struct agreement *next;
    uint64_t id;
    int size;
    const struct btl_team *team; /* set while this rank is in btl_team_shrink */
    int own_rank;
    int reported_to; /* the coordinator when we last sent our report, or -1 */
    int maker;       /* the coordinator whose decision is in `gone`, or UNDECIDED */
    bool is_final;
    uint8_t *gone;     /* the union of the reports, or the latest coordinator's decision */
    uint8_t *reported; /* who has reported to us, or repeated a decision */
    uint8_t bitmaps[];
};

static size_t bitmap_size(int members)
{
    return ((size_t)members + 7) / 8;
}

static bool has(const uint8_t *bitmap, int member)
{
    return bitmap[member / 8] >> member % 8 & 1;
}

static void mark(uint8_t *bitmap, int member)
{
    bitmap[member / 8] |= (uint8_t)(1 << member % 8);
}

static struct agreement *find_or_make(struct btl_job *job, uint64_t id, int size)
{
    struct agreement *agreement;
    LL_SEARCH_SCALAR(job->failures.agreements, agreement, id, id);
    if (agreement || !(agreement = calloc(1, sizeof *agreement + 2 * bitmap_size(size))))
        return agreement;
    *agreement = (struct agreement){.id = id, .size = size, .reported_to = -1, .maker = UNDECIDED};
    agreement->gone = agreement->bitmaps;
    agreement->reported = agreement->bitmaps + bitmap_size(size);
    LL_PREPEND(job->failures.agreements, agreement);
    return agreement;
}

static int send_state(struct btl_job *job, const struct agreement *agreement, int rank)
{
    struct notice_head head = {agreement->id, (uint64_t)agreement->size, agreement->own_rank, agreement->maker};
    return notice_send(job, rank, agreement->is_final ? NOTICE_DECISION : NOTICE_REPORT, &head, agreement->gone,
                       bitmap_size(agreement->size));
}

static bool is_gone(const struct btl_team *team, int member)
{
    int rank = team_job_rank(team, member);
    return member != team->rank &&
           (rank_is_gone(team->job, rank) || (team->job->failures.ranks[rank].parked.how & PARKED_LEAVING));
}

static int coordinator_of(const struct btl_team *team)
{
    int member = 0;
    while (is_gone(team, member))
        member++;
    return member;
}

static void finish(struct agreement *agreement)
{
    const struct btl_team *team = agreement->team;
    agreement->is_final = true;
    for (int member = 0; member < team->size; member++)
        if (has(agreement->reported, member) && !is_gone(team, member))
            send_state(team->job, agreement, team_job_rank(team, member));
    context_rouse(team->job->context, true);
}

static void await(const struct btl_team *team, int member)
{
    struct btl_endpoint *endpoint;
    struct channel *channel;
    if (job_endpoint(team->job, team_job_rank(team, member), &endpoint) == 0 &&
        channel_to_first(&team->job->context->worker, endpoint, &channel) == 0)
        keepalive_watch(channel, true);
}

/* A new coordinator reports to everyone, which asks those who have a decision to repeat it. */
static void advance(struct agreement *agreement, bool is_tick)
{
    const struct btl_team *team = agreement->team;
    if (!team || agreement->is_final)
        return;
    int coordinator = coordinator_of(team);
    bool reports = agreement->reported_to != coordinator, complete = coordinator == team->rank;
    agreement->reported_to = coordinator;
    for (int member = 0; member < team->size && agreement->maker == UNDECIDED && (reports || is_tick); member++)
        if (is_gone(team, member))
            mark(agreement->gone, member);
    for (int member = 0; member < team->size; member++) {
        if (coordinator == team->rank
                ? member == team->rank || is_gone(team, member) || has(agreement->reported, member)
                : member != coordinator)
            continue;
        complete = false;
        if (!reports && !is_tick)
            break;
        if (reports && send_state(team->job, agreement, team_job_rank(team, member)) < 0)
            agreement->reported_to = -1;
        await(team, member);
    }
    if (!complete)
        return;
    for (int member = 0; member < team->size && agreement->maker == UNDECIDED; member++)
        if (is_gone(team, member))
            mark(agreement->gone, member);
    agreement->maker = team->rank;
    finish(agreement);
}

bool agreement_take(struct btl_job *job, int sender, enum notice_kind kind, const struct notice_head *head,
                    const void *bitmap, size_t size)
{
    if (head->number > (uint64_t)job->everyone.size || (uint64_t)head->rank >= head->number ||
        size != bitmap_size((int)head->number))
        return false;
    struct agreement *agreement = find_or_make(job, head->id, (int)head->number);
    if (!agreement || agreement->size != (int)head->number)
        return false;
    if (agreement->is_final) {
        if (kind == NOTICE_REPORT)
            send_state(job, agreement, sender);
        return true;
    }
    mark(agreement->reported, head->rank);
    bool from_coordinator = kind == NOTICE_DECISION && agreement->team && head->rank == coordinator_of(agreement->team);
    if (from_coordinator || head->status > agreement->maker) {
        memcpy(agreement->gone, bitmap, size);
        agreement->maker = head->status;
    }
    for (size_t i = 0; i < size && agreement->maker == UNDECIDED; i++)
        agreement->gone[i] |= ((const uint8_t *)bitmap)[i];
    if (from_coordinator)
        finish(agreement);
    else
        advance(agreement, false);
    return true;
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

static int check_decided(struct btl_context *context, struct wait *wait)
{
    const struct agreement *agreement = wait->data;
    const struct failure *abort = load_relaxed(&agreement->team->job->failures.abort);
    (void)context;
    if (abort)
        return failure_explain(abort);
    if (load_acquire(&agreement->team->job->module->shared.peers.is_outcast) ||
        (agreement->is_final && has(agreement->gone, agreement->own_rank)))
        return fail(-ECONNRESET, "the other ranks have given this one up, and go on without it");
    return agreement->is_final;
}

static int agree(struct btl_team *team, struct agreement **agreed)
{
    struct btl_job *job = team->job;
    enum hold hold = lock_take(&job->context->lock);
    struct agreement *agreement = *agreed = find_or_make(job, team_tag(team, FOR_SHRINK, team->shrinks), team->size);
    if (agreement) {
        team->shrinks++;
        agreement->team = team;
        agreement->own_rank = team->rank;
        advance(agreement, true);
    }
    lock_leave(&job->context->lock, hold);
    if (!agreement)
        return fail_memory();
    int status =
        context_wait(job->context, &(struct wait){.check = check_decided, .deadline = NEVER, .data = agreement});
    hold = lock_take(&job->context->lock);
    agreement->team = NULL;
    lock_leave(&job->context->lock, hold);
    return status;
}

int btl_team_shrink(btl_team *team, btl_team **survivors)
{
    REQUIRE_GIVEN(team);
    REQUIRE_GIVEN(survivors);
    struct agreement *agreement;
    if (sizeof(struct notice_head) + bitmap_size(team->size) > team->job->module->shared.max_eager)
        return set_error(fail(-EMSGSIZE, "a bit for each of %d ranks does not fit max_eager; raise that", team->size));
    /* The team is allocated first, so that no rank drops out for lack of memory after the others have counted it in. */
    struct btl_team *made = NULL;
    int status = job_may_block(team->job);
    if (status == 0 && !(made = team_allocate(team->job, (size_t)team->size)))
        status = fail_memory();
    if (status != 0 || (status = agree(team, &agreement)) != 0) {
        free(made);
        return set_error(status);
    }
    for (int member = 0; member < team->size; member++) {
        if (member == team->rank)
            made->rank = made->size;
        if (!has(agreement->gone, member))
            made->ranks[made->size++] = team_job_rank(team, member);
    }
    made->id = agreement->id;
    team_enter(made);
    *survivors = made;
    return 0;
}
