/* Waiting for a member at a board, and waking those that sleep there. */
#include "collective/board.h"

struct visit {
    struct board *board;
    int seat;
    uint64_t round;
    struct rank_wait wait;
    uint64_t watched_at;
};

static bool is_over(void *data)
{
    const struct visit *visit = data;
    return board_has(visit->board, visit->seat, visit->round);
}

/* A member that publishes just now may miss us, while its own store has yet to leave its core. A fence there would
 * cost a quarter of every small collective, so we look for that store for far longer than it can take. Were it later
 * still, the keepalive's next check would wake us. */
static void fall_asleep(struct visit *visit)
{
    const struct board *board = visit->board;
    if (atomic_exchange(&board->seats[board->seat].sleeps_for, visit->seat + 1) != 0)
        return;
    atomic_fetch_add(&board->seats->sleepers, 1);
    for (uint64_t end = clock_now() + SPINNING_GAP; !is_over(visit) && clock_now() < end;)
        continue;
}

/* Returns whether a seat was asleep for the `awaited` one. */
static bool end_sleep(const struct board *board, int seat, int awaited)
{
    atomic_int *flag = &board->seats[seat].sleeps_for;
    bool slept = atomic_load(flag) == awaited + 1 && atomic_compare_exchange_strong(flag, &(int){awaited + 1}, 0);
    if (slept)
        atomic_fetch_sub(&board->seats->sleepers, 1);
    return slept;
}

static int reach(const struct board *board, int seat, struct channel **channel)
{
    struct btl_endpoint *endpoint;
    int status = team_reach(board->team, board->members[seat], &endpoint);
    return status < 0 ? status : channel_to_receiver(&board->team->home->context->worker, endpoint, 0, channel);
}

void board_wake_sleepers(const struct board *board)
{
    struct btl_context *context = board->team->home->context;
    struct channel *channel;
    enum hold hold = lock_take(&context->lock);
    for (int seat = 0; seat < board->size; seat++)
        if (end_sleep(board, seat, board->seat) && reach(board, seat, &channel) == 0)
            channel_wake_peer(channel);
    lock_leave(&context->lock, hold);
}

static int lacking(const struct visit *visit)
{
    return team_home_rank(visit->board->team, visit->board->members[visit->seat]);
}

/* Has the keepalive watch the member that we lack. One that has gone may have published just before. */
static COLD int watch(struct visit *visit)
{
    struct channel *channel;
    int status = reach(visit->board, visit->seat, &channel);
    if (status == 0)
        keepalive_watch(channel, true);
    if (status == 0 || is_over(visit))
        return 0;
    team_note_failure(visit->board->team, lacking(visit), status);
    return status;
}

static int check_visit(struct btl_context *context, struct wait *wait)
{
    struct visit *visit = wait->data;
    const struct team_failure *failure = load_acquire(&visit->board->team->failure);
    if (unlikely(wait->is_drowsy))
        fall_asleep(visit);
    if (is_over(visit))
        return 1;
    if (unlikely(failure))
        return team_failure_explain(failure);
    visit->watched_at = visit->watched_at ? visit->watched_at : context->now;
    if (likely(context->now < visit->watched_at + CHECK_PERIOD))
        return 0;
    visit->watched_at = context->now;
    return watch(visit);
}

static void interrupt(struct rank_wait *wait, int status)
{
    (void)status;
    context_rouse(wait->team->home->context, true);
}

static int awaited(const struct rank_wait *wait, bool *blocks)
{
    struct visit *visit = CONTAINER_OF(wait, struct visit, wait);
    *blocks = true;
    return is_over(visit) ? ANY_RANK : lacking(visit);
}

/* The caller's own progress never sleeps, so only now and then is there more to check than the seat. */
static int wait_by_callers_progress(struct visit *visit, struct wait *wait)
{
    enum { TURNS_BETWEEN_CHECKS = 256 };
    const struct btl_team *team = visit->board->team;
    struct btl_context *context = team->home->context;
    int status = btl_push(context);
    for (unsigned turn = 1; status == 0 && !is_over(visit); turn++) {
        team->progress(team->progress_data);
        if (turn % TURNS_BETWEEN_CHECKS)
            continue;
        enum hold hold = lock_take(&context->lock);
        status = check_visit(context, wait);
        lock_leave(&context->lock, hold);
    }
    return status < 0 ? status : 0;
}

int board_await(struct board *board, int seat, uint64_t round)
{
    struct team_home *home = board->team->home;
    struct visit visit = {board, seat, .round = round};
    struct wait wait = {.check = check_visit, .deadline = NEVER, .data = &visit};
    if (context_wait_briefly(home->context, is_over, &visit))
        return 0;
    board_settle(board, 0);
    enum hold hold = lock_take(&home->context->lock);
    context_note_neighbours(home->context, (unsigned)board->size - 1);
    home_begin_wait(home, &visit.wait,
                    (struct rank_wait){board->team, .is_ordered = true, .interrupt = interrupt, .awaited = awaited,
                                       .name = board->team->blocking_call});
    lock_leave(&home->context->lock, hold);
    int status = board->team->progress ? wait_by_callers_progress(&visit, &wait) : context_wait(home->context, &wait);
    hold = lock_take(&home->context->lock);
    home_end_wait(home, &visit.wait);
    lock_leave(&home->context->lock, hold);
    end_sleep(board, board->seat, seat);
    return status;
}
