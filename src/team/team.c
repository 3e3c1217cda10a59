/* What all teams share: their end, their failure, and the waits that a failure ends. */
#include "team/team.h"
#include <stdlib.h>

static int member_for(const struct btl_team *team, int home_rank)
{
    int member = team->size - 1;
    while (member >= 0 && team_home_rank(team, member) != home_rank)
        member--;
    return member;
}

/* Only a job's waits may have no team, and a job's first team has all of its ranks. */
static void list_waits(const struct pending_source *source, btl_pending_visitor visit, void *data)
{
    const struct team_home *home = CONTAINER_OF(source, struct team_home, pending);
    for (const struct rank_wait *wait = home->waits; wait; wait = wait->next) {
        const struct btl_team *team = wait->team ? wait->team : home->teams;
        struct btl_pending pending = {
            .kind = BTL_PENDING_COLLECTIVE,
            .tag = team->id,
            .size = (size_t)team->size,
            .team = team,
            .name = wait->name,
            .rank = member_for(team, wait->awaited ? wait->awaited(wait, &(bool){false}) : ANY_RANK)};
        if (pending.rank >= 0 && team_reach(team, pending.rank, &pending.peer) < 0)
            pending.peer = NULL;
        visit(&pending, data);
    }
}

void team_enter(struct btl_team *team)
{
    if (!team->home->pending.list)
        module_add_pending_source(team->home->context, &team->home->pending, list_waits);
    DL_APPEND(team->home->teams, team);
}

void team_take_failure(struct btl_team *team, const struct team_failure *failure)
{
    if (!load_relaxed(&team->failure))
        store_release(&team->failure, failure);
}

void team_note_failure(struct btl_team *team, int rank, int status)
{
    struct saved_error cause;
    struct btl_endpoint *endpoint;
    if (status != -ESHUTDOWN)
        return;
    error_save(&cause, status);
    bool has_closed = team->home->ops->reach(team, rank, &endpoint) == 0 && load_acquire(&endpoint->status) == status;
    error_restate(&cause);
    if (has_closed)
        team->home->ops->revoke(team, rank, status);
}

void team_give_up(struct btl_team *team, int status)
{
    enum hold hold = lock_take(&team->home->context->lock);
    team->home->ops->revoke(team, team_home_rank(team, team->rank), status);
    lock_leave(&team->home->context->lock, hold);
}

void home_begin_wait(struct team_home *home, struct rank_wait *wait, struct rank_wait terms)
{
    *wait = terms;
    DL_APPEND(home->waits, wait);
    int status = wait->team ? team_check_failure(wait->team) : 0;
    if (unlikely(status))
        wait->interrupt(wait, status);
}

void home_end_wait(struct team_home *home, struct rank_wait *wait)
{
    DL_DELETE(home->waits, wait);
}

void rank_wait_interrupt(struct rank_wait *wait, int status)
{
    wait->is_interrupted = true;
    wait->interrupt(wait, status);
}

/* An interrupt may end other waits than its own, so the walk begins anew after each. */
void home_interrupt_waits(struct team_home *home, const struct team_failure *otherwise)
{
    for (struct rank_wait *wait = home->waits; wait;) {
        const struct team_failure *failure = wait->team ? load_relaxed(&wait->team->failure) : otherwise;
        if (!failure || wait->is_interrupted) {
            wait = wait->next;
            continue;
        }
        rank_wait_interrupt(wait, team_failure_explain(failure));
        wait = home->waits;
    }
}

void team_drop_cache(struct btl_team *team)
{
    if (team->cache)
        team->cache->drop(team->cache);
}

int btl_team_destroy(btl_team *team)
{
    REQUIRE_GIVEN(team);
    REQUIRE(!team->is_permanent, "the job's own team goes with the job");
    if (team->cache)
        team->cache->trim(team->cache);
    if (atomic_load(&team->users))
        return set_error(fail(-EBUSY, "a window or chain still uses the team"));
    team_drop_cache(team);
    enum hold hold = lock_take(&team->home->context->lock);
    DL_DELETE(team->home->teams, team);
    lock_leave(&team->home->context->lock, hold);
    team->home->ops->forget(team);
    free(team);
    return 0;
}

int btl_team_set_progress(btl_team *team, void (*progress)(void *data), void *data)
{
    REQUIRE_GIVEN(team);
    team->progress = progress;
    team->progress_data = data;
    return 0;
}

int btl_team_rank(const btl_team *team)
{
    REQUIRE_GIVEN(team);
    return team->rank;
}

int btl_team_size(const btl_team *team)
{
    REQUIRE_GIVEN(team);
    return team->size;
}

int btl_team_member(const btl_team *team, int rank)
{
    REQUIRE_GIVEN(team);
    int status = team_check_rank(team, rank);
    return status < 0 ? set_error(status) : team_home_rank(team, rank);
}
