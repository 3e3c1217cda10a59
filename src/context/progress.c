/* Progress: one turn of a context. */
#include "context/context.h"
#include <poll.h>

/* A context whose users have made no progress for this long is served by the others. */
#define UNATTENDED (10 * MILLISECOND)
#define FABRIC_AFTERGLOW SECOND

enum { DEEPEST_CALLBACK = 16, CLOCK_SKIPS = 31, NEIGHBOUR_TURNS = 16 };

bool context_can_call_back(const struct btl_context *context)
{
    return context->hub.depth <= DEEPEST_CALLBACK;
}

bool pool_is_calling_back(const struct pool *pool)
{
    bool inside = false;
    for (unsigned i = 0; i < load_acquire(&pool->count) && !inside; i++)
        inside = load_relaxed(&pool->contexts[i]->turning) == this_thread();
    return inside;
}

/* Only those that are queued now, since a callback may queue another each time. */
void context_finish(struct btl_context *context, struct completion_queue *queue)
{
    struct hub *hub = &context->hub;
    size_t count = 0;
    for (const struct btl_completion *completion = queue->first; completion; completion = completion->private_next)
        count++;
    hub_fence_stores(hub);
    for (; count && queue->first; count--) {
        struct btl_completion *completion = queue->first;
        void (*callback)(struct btl_completion *) = completion->callback;
        uint32_t pending = completion->pending - 1;
        queue->first = completion->private_next;
        hub->events += queue == &hub->finished;
        if (pending == 0)
            completion->private_flags &= ~(uint64_t)COMPLETION_STUCK;
        /* From here on the record may be gone. */
        __atomic_store_n(&completion->pending, pending, __ATOMIC_RELEASE);
        if (pending == 0 && callback)
            callback(completion);
    }
}

static COLD void report_lost(struct hub *hub)
{
    for (struct btl_endpoint *endpoint; (endpoint = peers_next_lost(&hub->node->peers)); endpoint_release(endpoint)) {
        int status = endpoint_explain(endpoint);
        if (!hub->closing || status != -ESHUTDOWN)
            hub_report(hub, endpoint, status, true);
    }
}

static int poll_port(struct link_port *port)
{
    return port ? port->ops->poll(port) : 0;
}

static int poll_fabric(struct btl_context *context)
{
    int count = poll_port(context->hub.ports[LINK_FABRIC]);
    if (count)
        context->fabric_heard_at = context->now;
    return count;
}

/* Does the chores each time that the coarse clock has moved. Polling the fabric costs a system call, so a context whose
 * peers are all on the local link does it only here. */
static NOINLINE unsigned keep_time(struct btl_context *context, unsigned turn)
{
    struct hub *hub = &context->hub;
    uint64_t now = clock_coarse();
    if ((turn & TURN_OWN) && load_relaxed(&context->attended_at) != now)
        store_relaxed(&context->attended_at, now);
    /* A caller that comes by seldom finds it moved each time, and so skips nothing. */
    context->clock_skips = now == context->now ? CLOCK_SKIPS : 0;
    if (now == context->now)
        return 0;
    context->now = now;
    unsigned moved = (unsigned)poll_fabric(context);
    context->fabric_is_live = !hub->ports[LINK_LOCAL] || now - context->fabric_heard_at < FABRIC_AFTERGLOW;
    if (now - context->watched_at >= hub_watch_period(hub)) {
        hub_watch(hub, now - context->watched_at);
        context->watched_at = now;
    }
    if (turn & TURN_OWN)
        context->turns |= NEIGHBOUR_TURNS - 1;
    return moved;
}

static ALWAYS_INLINE unsigned take_in(struct btl_context *context, unsigned turn, unsigned moved)
{
    struct hub *hub = &context->hub;
    moved += (unsigned)poll_port(hub->ports[LINK_LOCAL]);
    if (hub->fabric_routes || context->fabric_is_live)
        moved += (unsigned)poll_fabric(context);
    if (unlikely(context->clock_skips-- == 0))
        moved += keep_time(context, turn);
    if (unlikely(load_relaxed(&hub->node->peers.failures) != hub->failures_seen))
        hub_notice_failures(hub);
    return moved;
}

/* What arrivals have set off. Sending can finish operations and a callback can send, hence the second pass. */
static NOINLINE unsigned follow_up(struct btl_context *context, unsigned turn)
{
    struct hub *hub = &context->hub;
    bool calls_back = (turn & TURN_HANDLERS) && context_can_call_back(context);
    unsigned moved = 0;
    for (int pass = 0; pass < 2; pass++) {
        if (hub->finished_inner.first) {
            context_finish(context, &hub->finished_inner);
            moved++;
        }
        if (hub->holding)
            hub_resume(hub);
        if (hub->finished.first && calls_back)
            context_finish(context, &hub->finished);
        if (hub->busy)
            moved += hub_serve(hub);
        if (!hub->finished_inner.first && !(hub->finished.first && calls_back))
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
    struct hub *hub = &context->hub;
    bool outer_may_handle = hub->may_handle;
    uint64_t told = context->news.count;
    hub->may_handle = hub->depth++ == 0 && (turn & TURN_HANDLERS);
    hub->round++;
    store_relaxed(&context->turning, this_thread());
    if (turn & TURN_OWN)
        tally(&context->beats, 1);

    unsigned moved = take_in(context, turn, hub->busy && hub_serve(hub));
    if (hub->busy || hub->finished.first || hub->finished_inner.first || hub->holding)
        moved += follow_up(context, turn);
    if (unlikely(load_relaxed(&hub->node->peers.lost)) && hub->may_handle) {
        follow_up(context, turn); /* cleaning their channels may have let their last messages through */
        report_lost(hub);
        follow_up(context, turn);
    }

    if (hub->events) {
        add_news(&context->news, hub->events);
        hub->events = 0;
    }
    /* With those that a handler's own progress has counted, its own arrival among them. */
    unsigned events = (unsigned)(context->news.count - told);
    if (unlikely(load_relaxed(&context->sleeper.armed) | load_relaxed(&context->sleeper.waiting)))
        context_rouse(context, moved || events);
    hub->may_handle = false;
    /* With our own lock held and our depth raised, so that their handlers can use this context safely. */
    if (unlikely(++context->turns % NEIGHBOUR_TURNS == 0) && load_relaxed(&context->pool->count) > 1 &&
        (turn & TURN_OWN))
        events += (unsigned)serve_others(context, hub->depth == 1 ? turn : 0, &moved);
    hub->round++;
    if (--hub->depth == 0)
        store_relaxed(&context->turning, NULL);
    hub->may_handle = outer_may_handle;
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
    return load_acquire(&sleeper->armed) && poll(&(struct pollfd){.fd = sleeper->epoll, .events = POLLIN}, 1, 0) == 0;
}

static bool wants_service(struct btl_context *other, uint64_t now)
{
    if (load_relaxed(&other->turning) == this_thread()) /* we are in its handler, so no one else can */
        return true;
    if (other->hub.node->threads && load_relaxed(&other->lock.owner) != this_thread()) {
        if (load_relaxed(&other->attended_at) + UNATTENDED > now)
            return false;
        /* Its owner has been back since the last visit, and each eviction costs a barrier. */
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
        events += context_turn(other, other->hub.depth ? 0 : turn & TURN_HANDLERS, moved);
        if (other->hub.unheard.status)
            hub_keep_unheard(&context->hub, setback_take(&other->hub.unheard));
        lock_leave(&other->lock, hold);
    }
    if (context->hub.busy)
        hub_serve(&context->hub);
    return events;
}

int btl_progress(btl_context *context)
{
    REQUIRE_GIVEN(context);
    unsigned moved = 0;
    enum hold hold = lock_take(&context->lock);
    int result = take_turn(context, TURN_USUAL, &moved);
    if (unlikely(context->hub.unheard.status) && context->hub.depth == 0)
        result = blame(setback_take(&context->hub.unheard));
    lock_leave(&context->lock, hold);
    return result;
}
