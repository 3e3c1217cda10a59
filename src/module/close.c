/* Closing in good order: first have all that was accepted confirmed, then say goodbye. */
#include "module/module.h"
#include <inttypes.h>
#include <sched.h>

/* How long a peer gets to return a goodbye. Closing a socket that has unread input can undo our last packets. */
#define LINGER (100 * MILLISECOND)
#define SPIN (200 * MICROSECOND)

#define EACH_HUB(hub, pool) \
    for (unsigned i_ = 0; i_ < load_relaxed(&(pool)->count) && ((hub) = &(pool)->contexts[i_]->hub); i_++)

/* One turn of every context, private ones too. It rests once nothing has moved for a while. */
static void turn_all(struct pool *pool, uint64_t *active_at)
{
    struct hub *hub;
    unsigned moved = 0;
    EACH_HUB(hub, pool)
    {
        struct btl_context *context = context_of(hub);
        enum hold hold = lock_take(&context->lock);
        context_expect_anything(context);
        context_turn(context, TURN_HANDLERS, &moved);
        lock_leave(&context->lock, hold);
    }
    uint64_t now = clock_now();
    if (moved) {
        *active_at = now;
    } else if (now - *active_at < SPIN) {
        sched_yield();
    } else {
        struct timespec nap = timespec_of(min_u64((now - *active_at) / 8, MILLISECOND));
        nanosleep(&nap, NULL);
    }
}

static bool has_work(const struct channel *channel)
{
    return !channel->status &&
           (channel->operations || channel_is_unconfirmed(channel) || channel->outlets[LANE_RESULT].waiting ||
            (channel->is_holding && channel->inlets[LANE_REQUEST].turn != channel->inlets[LANE_REQUEST].expected));
}

static bool ask_for_confirmation(struct hub *hub)
{
    bool working = false;
    hub_begin_flush(hub, NULL);
    for (const struct channel *channel = hub->unsettled; channel && !working; channel = channel->next)
        working = has_work(channel);
    return working || (hub->holding && hub->stirred) || hub->finished.first || hub->finished_inner.first;
}

static void confirm(struct pool *pool, uint64_t deadline)
{
    uint64_t active_at = clock_now();
    struct hub *hub;
    for (bool working = true; working;) {
        turn_all(pool, &active_at);
        working = false;
        EACH_HUB(hub, pool)
        working |= ask_for_confirmation(hub);
        working &= clock_now() < deadline;
    }
}

static void say_goodbye(struct channel *channel)
{
    channel->said_goodbye = true;
    channel->debts |= OWES_GOODBYE;
    channel_pay_debts(channel);
    channel_mark_busy(channel);
}

/* A goodbye must not overtake a result, so that is confirmed first, if the peer is quick about it. */
static void begin_parting(struct channel *channel, uint64_t now)
{
    channel->parting_since = now;
    channel_ask(channel, LANE_RESULT);
}

static void give_up(struct channel *channel)
{
    const struct params *params = &channel->hub->node->params;
    if (has_work(channel))
        channel_fail(channel, fail(-ETIMEDOUT, "it did not answer within close_timeout, %" PRIu64 " ms",
                                   params->close_timeout / MILLISECOND));
    else
        channel_fail(channel, fail(-ESHUTDOWN, "our own module has closed"));
}

static void go_on_parting(struct channel *channel, uint64_t now, bool last_chance)
{
    bool late = last_chance || now - channel->parting_since >= LINGER;
    bool ready = !has_work(channel) && channel_acknowledged(channel, LANE_RESULT) == channel->outlets[LANE_RESULT].made;
    if (channel->open && !channel->said_goodbye && (ready || late))
        say_goodbye(channel);
    if (late)
        give_up(channel);
}

/* Returns how many channels are left. */
static size_t part(struct pool *pool, bool last_chance)
{
    struct hub *hub;
    size_t parting = 0, left = 0;
    uint64_t now = clock_now();
    EACH_HUB(hub, pool)
    {
        for (uint32_t slot = 0; slot < hub->slot_count; slot++) {
            struct channel *channel = hub->slots[slot].channel;
            if (!channel || channel->status || channel->refusal)
                continue;
            if (channel->endpoint == hub->node->peers.self) {
                give_up(channel);
                continue;
            }
            if (!channel->parting_since && (parting < hub->node->params.close_parallel || last_chance))
                begin_parting(channel, now);
            if (channel->parting_since) {
                go_on_parting(channel, now, last_chance);
                parting++;
            }
            left += !channel->status;
        }
    }
    return left;
}

int module_close(btl_module *module)
{
    struct pool *pool = &module->pool;
    struct hub *hub;
    uint64_t timeout = module->node.params.close_timeout, active_at = clock_now(), deadline = active_at + timeout;
    background_stop(pool);
    pool_stop_lending(pool);
    /* A silent peer must leave the others time for their goodbyes. */
    confirm(pool, deadline - min_u64(LINGER, timeout / 4));
    EACH_HUB(hub, pool)
    hub->closing = true;
    while (part(pool, clock_now() >= deadline))
        turn_all(pool, &active_at);
    /* For the messages that were acknowledged but still wait for their handlers. */
    turn_all(pool, &active_at);
    return module_destroy(module);
}

int btl_close(btl_module *module)
{
    REQUIRE_GIVEN(module);
    REQUIRE(!module->node.job, "the module belongs to a job; call btl_job_leave");
    if (pool_is_calling_back(&module->pool))
        return blame(fail(-EDEADLK, "a handler or callback cannot close its module"));
    return blame(module_close(module));
}
