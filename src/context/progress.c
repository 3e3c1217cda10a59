/* Progress: one turn of a context.
 *
 * The Makefile builds this file without unwind tables. So a C++ exception that leaves a handler or callback ends in
 * std::terminate, and does not leave a turn half done. */
#include "context/context.h"
#include <poll.h>

/* A context whose users have made no progress for this long is served by the others. */
#define UNATTENDED (10 * MILLISECOND)
#define FABRIC_AFTERGLOW SECOND

enum { DEEPEST_CALLBACK = 16, CLOCK_SKIPS = 31, NEIGHBOUR_TURNS = 16, FABRIC_SKIPS = 128, FABRIC_TURNS = 256 };

bool context_can_call_back(const struct btl_context *context)
{
    return context->worker.turn.depth <= DEEPEST_CALLBACK;
}

bool pool_is_calling_back(const struct pool *pool)
{
    bool inside = false;
    for (unsigned i = 0; i < load_acquire(&pool->count) && !inside; i++)
        inside = load_relaxed(&pool->contexts[i]->turning) == this_thread();
    return inside;
}

static int poll_port(struct link_port *port)
{
    return port ? port->ops->poll(port) : 0;
}

static int poll_fabric(struct btl_context *context)
{
    int count = poll_port(context->worker.ports.of[LINK_FABRIC]);
    if (count) {
        context->fabric_heard_at = context->now ? context->now : clock_coarse();
        context->fabric_skips = 0;
    }
    return count;
}

/* Does the chores each time that the coarse clock has moved. Polling the fabric costs a system call, so a context whose
 * peers are all on the local link does it only here. */
static NOINLINE unsigned keep_time(struct btl_context *context, unsigned turn)
{
    struct worker *worker = &context->worker;
    uint64_t now = clock_coarse();
    if ((turn & TURN_OWN) && load_relaxed(&context->attended_at) != now)
        store_relaxed(&context->attended_at, now);
    /* Turns skip the clock only while it stands still, so a caller that comes seldom reads it every time. */
    context->clock_skips = now == context->now ? CLOCK_SKIPS : 0;
    if (now == context->now)
        return 0;
    context->now = now;
    int cancellation = cancellation_hold();
    unsigned moved = (unsigned)poll_fabric(context);
    if (unlikely(context->watches.all) && worker->turn.may_handle)
        moved += context_serve_watches(context);
    context->fabric_is_live = !worker->ports.of[LINK_LOCAL] || now - context->fabric_heard_at < FABRIC_AFTERGLOW;
    if (now - context->checked_at >= worker_keepalive_period(worker)) {
        worker_keepalive(worker, now - context->checked_at);
        context->checked_at = now;
    }
    cancellation_resume(cancellation);
    if (turn & TURN_OWN)
        context->turns |= NEIGHBOUR_TURNS - 1;
    return moved;
}

/* A poll of the fabric may take as long as several local round trips. So while the fabric is quiet, the turns that
 * follow a local arrival leave it out, except for one now and then. */
static ALWAYS_INLINE bool may_skip_fabric(struct btl_context *context, unsigned local_arrivals)
{
    if (local_arrivals && context->fabric_heard_at != context->now)
        context->fabric_skips = FABRIC_SKIPS;
    if (!context->fabric_skips)
        return false;
    /* The skips are counted in turns, which a program may make seconds apart. */
    context->fabric_skips = clock_coarse() == context->now ? context->fabric_skips - 1 : 0;
    return context->fabric_skips && context->turns % FABRIC_TURNS != 0;
}

static ALWAYS_INLINE unsigned take_in(struct btl_context *context, unsigned turn, unsigned moved)
{
    struct worker *worker = &context->worker;
    unsigned local = (unsigned)poll_port(worker->ports.of[LINK_LOCAL]);
    moved += local;
    if ((worker->ports.fabric_routes | context->fabric_is_live) && !may_skip_fabric(context, local))
        moved += (unsigned)poll_fabric(context);
    if (unlikely(context->clock_skips-- == 0))
        moved += keep_time(context, turn);
    if (unlikely(load_relaxed(&worker->shared->peers.failures) != worker->errors.failures_seen))
        worker_notice_failures(worker);
    return moved;
}

/* Does the work that arrivals have caused. It takes two passes, because sending can end operations and their callbacks
 * can send. */
static NOINLINE unsigned follow_up(struct btl_context *context, unsigned turn)
{
    struct worker *worker = &context->worker;
    bool calls_back = (turn & TURN_HANDLERS) && context_can_call_back(context);
    unsigned moved = 0;
    for (int pass = 0; pass < 2; pass++) {
        if (worker->finished.inner.first) {
            completions_finish(worker, &worker->finished.inner);
            moved++;
        }
        if (worker->lists.holding)
            worker_read_held(worker);
        if (worker->finished.programs.first && calls_back)
            completions_finish(worker, &worker->finished.programs);
        if (worker->lists.busy)
            moved += worker_serve(worker);
        if (!worker->finished.inner.first && !(worker->finished.programs.first && calls_back))
            break;
    }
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
    if (unlikely(worker->delay.length))
        delay_begin_turn(worker, turn & TURN_POLLS);
    bool outer_may_handle = worker_begin_turn(worker, turn & TURN_HANDLERS);
    store_relaxed(&context->turning, this_thread());
    if (turn & TURN_OWN)
        tally(&context->beats, 1);

    unsigned moved = take_in(context, turn, worker->lists.busy && worker_serve(worker));
    if ((uintptr_t)worker->lists.busy | (uintptr_t)worker->finished.programs.first |
        (uintptr_t)worker->finished.inner.first | (uintptr_t)worker->lists.holding)
        moved += follow_up(context, turn);
    if (unlikely(load_relaxed(&worker->shared->peers.lost)) && worker->turn.may_handle) {
        follow_up(context, turn); /* a lost peer's last messages are delivered before its loss is reported */
        worker_report_lost_peers(worker);
        follow_up(context, turn);
    }

    if (worker->turn.events)
        add_news(&context->news, worker_take_events(worker));
    /* The difference includes the events that a nested turn has taken from the worker. */
    unsigned events = (unsigned)(context->news.count - told);
    if (unlikely(load_relaxed(&context->sleeper.armed) | load_relaxed(&context->sleeper.waiting)))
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
    if (other->worker.shared->threads && load_relaxed(&other->lock.owner) != this_thread()) {
        if (load_relaxed(&other->attended_at) + UNATTENDED > now)
            return false;
        /* Taking the lock from its owner costs a membarrier, so that is done at most once in a tick of the clock. */
        if (!load_relaxed(&other->lock.claimed) && load_relaxed(&other->visited_at) == now)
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
        if (other->worker.errors.unreported.status)
            worker_keep_unreported(&context->worker, error_take(&other->worker.errors.unreported));
        lock_leave(&other->lock, hold);
    }
    if (context->worker.lists.busy)
        worker_serve(&context->worker);
    return events;
}

int btl_progress(btl_context *context)
{
    REQUIRE_GIVEN(context);
    unsigned moved = 0;
    enum hold hold = lock_take(&context->lock);
    int result = take_turn(context, TURN_USUAL | TURN_POLLS, &moved);
    if (unlikely(context->worker.errors.unreported.status) && context->worker.turn.depth == 0)
        result = set_error(error_take(&context->worker.errors.unreported));
    bool is_due = (uint8_t)context->turns == 0;
    lock_leave(&context->lock, hold);
    return unlikely(is_due) ? context_allow_cancellation(context, result) : result;
}
