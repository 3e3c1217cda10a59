/* Progress: one turn of a context. */
#include "base/unwind.h"
#include "context/context.h"
#include <poll.h>

enum { DEEPEST_CALLBACK = 16, CLOCK_SKIPS = 31, NEIGHBOUR_TURNS = 16, QUIET_SHARE = 64 };

bool context_can_call_back(const struct btl_context *context)
{
    return context->worker.turn.depth < DEEPEST_CALLBACK;
}

bool pool_is_calling_back(const struct pool *pool)
{
    bool inside = false;
    for (unsigned i = 0; i < load_acquire(&pool->count) && !inside; i++)
        inside = load_relaxed(&pool->contexts[i]->turning) == this_thread();
    return inside;
}

/* The one rule for when to poll. A poll of the fabric may take as long as several local round trips. So a quiet port
 * gives way to a busy one, for a small share of the time that it has been quiet. */
static bool gives_way(const struct btl_context *context, const struct link_port *port, uint64_t now)
{
    bool has_peers = context->worker.ports.fabric_routes;
    bool another_is_busy = context->heard_at > port->active_at && now - context->heard_at < SWITCH_COST;
    uint64_t longest = has_peers ? SWITCH_COST : ROUND_TRIP_TIME;
    return (another_is_busy || !has_peers) &&
           now - port->polled_at < min_u64((now - port->active_at) / QUIET_SHARE, longest);
}

static unsigned poll_fabric(struct btl_context *context, uint64_t now, bool polls_all)
{
    unsigned count = 0;
    for (struct link_port *port = context->worker.ports.of[LINK_FABRIC]; port; port = port->next_rail) {
        port_note_time(port, now);
        if (!polls_all && gives_way(context, port, now))
            continue;
        int events = port_poll(port, now);
        context->heard_at = events ? now : context->heard_at;
        count += (unsigned)events;
    }
    return count;
}

static NOINLINE unsigned do_chores(struct btl_context *context, unsigned turn)
{
    struct worker *worker = &context->worker;
    uint64_t now = context->chores_at = context->now;
    int cancellation = cancellation_hold();
    unsigned moved = context_serve_watches(context);
    if (now - context->checked_at >= worker_keepalive_period(worker)) {
        uint64_t elapsed = now - context->checked_at;
        context->checked_at = now;
        worker_keepalive(worker, elapsed);
    }
    cancellation_resume(cancellation);
    if (turn & TURN_OWN) {
        store_relaxed(&context->attended_at, now);
        context->turns |= NEIGHBOUR_TURNS - 1;
    }
    return moved;
}

/* Whether each fabric port has no peer, or has long been quiet beside a busy local link. */
static bool fabric_can_wait(const struct btl_context *context, uint64_t now)
{
    const struct link_port *port = context->worker.ports.of[LINK_FABRIC];
    if (!context->worker.ports.fabric_routes)
        return true;
    while (port && !port->has_sent && now - port->active_at >= QUIET_SHARE * SWITCH_COST)
        port = port->next_rail;
    return !port && context->has_heard;
}

/* Reads the clock, and does what goes by it. While the fabric can wait most turns skip this, but only if they come in
 * quick succession: a program that works between its polls has the clock read in each. */
static NOINLINE unsigned keep_time(struct btl_context *context, unsigned turn)
{
    uint64_t now = clock_now();
    bool is_quick = now - context->now < SWITCH_COST, has_chores = now - context->chores_at >= CHORE_PERIOD;
    context->clock_skips = is_quick && fabric_can_wait(context, now) ? CLOCK_SKIPS : 0;
    context->now = now;
    if (is_quick && context->worker.ports.of[LINK_LOCAL])
        port_show_presence(context->worker.ports.of[LINK_LOCAL], now);
    context->heard_at = context->has_heard ? now : context->heard_at;
    context->has_heard = false;
    if (turn & TURN_POLLS) /* a program that polls does not wait for the background thread */
        context->watchdog.awaited_at = 0;
    if (!(turn & TURN_BACKGROUND))
        watchdog_note_turn(context, now);
    unsigned moved = poll_fabric(context, now, has_chores);
    return unlikely(has_chores) ? moved + do_chores(context, turn) : moved;
}

/* A local arrival is often the end of a wait, so its turn leaves the clock and the fabric to the next. */
static ALWAYS_INLINE unsigned take_in(struct btl_context *context, unsigned turn, unsigned moved)
{
    struct worker *worker = &context->worker;
    struct link_port *local = worker->ports.of[LINK_LOCAL];
    unsigned arrivals = local ? (unsigned)local->ops->poll(local) : 0;
    bool hurries = arrivals && !context->has_heard && context->chores_at;
    context->has_heard |= arrivals != 0;
    moved += arrivals;
    if (context->clock_skips)
        context->clock_skips--;
    else if (!hurries)
        moved += keep_time(context, turn);
    if (unlikely(load_relaxed(&worker->shared->peers.changes) != liveness_of(worker)->changes_seen))
        worker_notice_changes(worker);
    return moved;
}

/* Does the work that arrivals have caused. It takes two passes, because sending can end operations and their callbacks
 * can send. */
static NOINLINE unsigned follow_up(struct btl_context *context, unsigned turn)
{
    struct worker *worker = &context->worker;
    bool calls_back = (turn & TURN_HANDLERS) && worker->turn.depth <= DEEPEST_CALLBACK;
    unsigned moved = 0;
    worker_set_polled(worker, true);
    for (int pass = 0; pass < 2; pass++) {
        if (finished_of(worker)->inner.first) {
            completions_finish(worker, &finished_of(worker)->inner);
            moved++;
        }
        if (worker->lists.holding)
            worker_read_held(worker);
        if (finished_of(worker)->programs.first && calls_back)
            completions_finish(worker, &finished_of(worker)->programs);
        if (worker->lists.busy)
            moved += worker_serve(worker);
        if (!finished_of(worker)->inner.first && !(finished_of(worker)->programs.first && calls_back))
            break;
    }
    worker_set_polled(worker, false);
    return moved;
}

/* Serves the other contexts that nobody attends, by a turn of each. */
static int serve_others(struct btl_context *context, unsigned turn, unsigned *moved);

static void add_news(struct news *news, unsigned events)
{
    if (unlikely(news->teller != this_thread())) {
        news->teller = this_thread();
        news->before_teller = news->count;
    }
    news->count += events;
}

static ALWAYS_INLINE int take_turn(struct btl_context *context, unsigned turn, unsigned *any_moved)
{
    struct worker *worker = &context->worker;
    uint64_t told = context->news.count;
    refuse_exceptions(); /* one that left a handler would leave the turn half done */
    store_relaxed(&context->idling.rest, 0);
    if (unlikely(worker->packing.delay))
        packing_begin_turn(worker, turn & TURN_POLLS);
    bool outer_may_handle = worker_begin_turn(worker, turn & TURN_HANDLERS);
    store_relaxed(&context->turning, this_thread());
    context->sleeper.poller = turn & TURN_BACKGROUND ? NULL : this_thread();
    if (unlikely(load_relaxed(&context->watchdog.needs_program)) && worker->turn.may_handle)
        store_relaxed(&context->watchdog.needs_program, false);

    unsigned moved = take_in(context, turn, worker->lists.busy && worker_serve(worker));
    if ((uintptr_t)worker->lists.busy | (uintptr_t)finished_of(worker)->programs.first |
        (uintptr_t)finished_of(worker)->inner.first | (uintptr_t)worker->lists.holding)
        moved += follow_up(context, turn);
    if (unlikely(load_relaxed(&worker->shared->peers.lost)) && worker->turn.may_handle) {
        refuse_exceptions();
        follow_up(context, turn); /* a lost peer's last messages are delivered before its loss is reported */
        worker_report_lost_peers(worker);
        follow_up(context, turn);
    }

    /* What the background thread has done stays untold until the program's next turn, which may be waiting for it. */
    if (worker->turn.events && likely(!worker->turn.in_background))
        add_news(&context->news, worker_take_events(worker));
    /* The difference includes the events that a nested turn has taken from the worker. */
    unsigned events = (unsigned)(context->news.count - told);
    if (unlikely(load_relaxed(&context->sleeper.armed) | load_relaxed(&context->sleeper.followers)))
        context_rouse(context, moved || events);
    worker_stop_handling(worker);
    /* Other contexts are served inside our own turn, so that their handlers can use this context safely. */
    if (unlikely(++context->turns % NEIGHBOUR_TURNS == 0) && load_relaxed(&context->pool->count) > 1 &&
        (turn & TURN_OWN))
        events += (unsigned)serve_others(context, worker->turn.depth == 1 ? turn : 0, &moved);
    if (worker_end_turn(worker, outer_may_handle))
        store_relaxed(&context->turning, NULL);
    *any_moved += moved + events;
    return (int)events;
}

int context_turn(struct btl_context *context, unsigned turn, unsigned *moved)
{
    return take_turn(context, turn, moved);
}

bool context_has_sleeper(const struct btl_context *context)
{
    const struct sleeper *sleeper = &context->sleeper;
    if (load_relaxed(&sleeper->asleep))
        return true;
    /* A program that armed the descriptor may have woken since, for something else. */
    if (!load_acquire(&sleeper->armed))
        return false;
    int cancellation = cancellation_hold();
    bool quiet = poll(&(struct pollfd){.fd = sleeper->epoll, .events = POLLIN}, 1, 0) == 0;
    cancellation_resume(cancellation);
    return quiet;
}

static bool wants_service(struct btl_context *other, uint64_t now)
{
    if (load_relaxed(&other->turning) == this_thread()) /* we are in its handler, so no other thread can serve it */
        return true;
    bool needs_program = load_relaxed(&other->watchdog.needs_program);
    if (load_relaxed(&other->watchdog.has_taken_over) && !needs_program && pool_has_background(other->pool))
        return false;
    if (other->worker.shared->threads && load_relaxed(&other->lock.owner) != this_thread()) {
        if (load_relaxed(&other->attended_at) + UNATTENDED > now)
            return false;
        /* Taking the lock from its owner costs a membarrier, so that is done at most once in each round of chores. */
        if (!load_relaxed(&other->lock.claimed) && load_relaxed(&other->visited_at) + CHORE_PERIOD > now)
            return false;
    }
    return load_relaxed(&other->use) != CONTEXT_PRIVATE && !context_has_sleeper(other);
}

static int serve_others(struct btl_context *context, unsigned turn, unsigned *moved)
{
    struct pool *pool = context->pool;
    int events = 0;
    for (unsigned i = 0; i < load_acquire(&pool->count); i++) {
        struct btl_context *other = pool->contexts[i];
        if (other == context || !wants_service(other, context->now))
            continue;
        store_relaxed(&other->visited_at, context->now);
        enum hold hold = context_visit(other);
        if (hold == HOLD_NONE)
            continue;
        events += context_turn(other, other->worker.turn.depth ? 0 : turn & TURN_HANDLERS, moved);
        if (errors_of(&other->worker)->unreported.status)
            worker_keep_unreported(&context->worker, worker_take_unreported(&other->worker));
        lock_leave(&other->lock, hold);
    }
    if (context->worker.lists.busy)
        worker_serve(&context->worker);
    return events;
}

static NOINLINE int progress(btl_context *context)
{
    unsigned moved = 0;
    enum hold hold = lock_take(&context->lock);
    int result = take_turn(context, TURN_USUAL | TURN_POLLS, &moved);
    if (unlikely(errors_of(&context->worker)->unreported.status) && context->worker.turn.depth == 0)
        result = set_error(worker_take_unreported(&context->worker));
    bool is_due = (uint8_t)context->turns == 0;
    if (moved)
        context_end_rest(context);
    else
        context_idle_in_poll(context, &hold);
    lock_leave(&context->lock, hold);
    return unlikely(is_due) ? context_allow_cancellation(context, result) : result;
}

int btl_progress(btl_context *context)
{
    REQUIRE_GIVEN(context);
    if (load_relaxed(&context->idling.rest) && lock_enter_as_owner(&context->lock)) {
        const struct worker *worker = &context->worker;
        unsigned rest =
            worker->lists.busy || finished_of(worker)->programs.first ? 0 : load_relaxed(&context->idling.rest);
        store_relaxed(&context->idling.rest, rest - (rest > 0));
        lock_leave_as_owner(&context->lock);
        if (rest)
            return 0;
    }
    return progress(context);
}
