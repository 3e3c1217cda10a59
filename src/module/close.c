/* Closing in good order: first have all that was accepted confirmed, then say goodbye. */
#include "module/module.h"
#include <sched.h>

#define WORKERS_FOREACH(worker, pool) \
    for (unsigned i_ = 0; i_ < load_relaxed(&(pool)->count) && ((worker) = &(pool)->contexts[i_]->worker); i_++)

/* One turn of every context, private ones too. It rests once nothing has moved for a while. */
static void turn_all(struct pool *pool, uint64_t *active_at)
{
    struct worker *worker;
    unsigned moved = 0;
    WORKERS_FOREACH(worker, pool) {
        struct btl_context *context = context_of(worker);
        enum hold hold = lock_take(&context->lock);
        context_expect_anything(context);
        context_turn(context, TURN_HANDLERS, &moved);
        lock_leave(&context->lock, hold);
    }
    uint64_t now = clock_now();
    if (moved) {
        *active_at = now;
    } else if (now - *active_at < EXCHANGE_TIME) {
        sched_yield();
    } else {
        struct timespec nap = timespec_of(min_u64((now - *active_at) / 8, MILLISECOND));
        nanosleep(&nap, NULL);
    }
}

/* Returns whether the worker has anything left to do or to wait for. */
static bool ask_for_confirmation(struct worker *worker)
{
    bool working = false;
    worker_begin_flush(worker, NULL);
    for (const struct channel *channel = worker->lists.unflushed; channel && !working;
         channel = channel->lists.next_unflushed)
        working = connection_has_work(channel);
    return working || (worker->lists.holding && worker->turn.held_may_move) || finished_of(worker)->programs.first ||
           finished_of(worker)->inner.first;
}

static void confirm(struct pool *pool, uint64_t deadline)
{
    uint64_t active_at = clock_now();
    struct worker *worker;
    for (bool working = true; working;) {
        turn_all(pool, &active_at);
        working = false;
        WORKERS_FOREACH(worker, pool)
            working |= ask_for_confirmation(worker);
        working &= clock_now() < deadline;
    }
}

/* Takes a step of closing on up to close_parallel channels. Returns how many channels are left. */
static size_t say_goodbyes(struct pool *pool, bool last_chance)
{
    struct worker *worker;
    struct channel *channel;
    size_t closing = 0, left = 0;
    uint64_t now = clock_now();
    WORKERS_FOREACH(worker, pool) {
        IDS_FOREACH(&worker->channels.by_index, channel) {
            if (channel->state >= CHANNEL_REFUSING)
                continue;
            if (closing++ < worker->shared->params.close_parallel || last_chance)
                connection_close(channel, now, last_chance);
            left += !channel_has_failed(channel);
        }
    }
    return left;
}

int module_close(btl_module *module)
{
    struct pool *pool = &module->pool;
    struct worker *worker;
    uint64_t timeout = module->shared.params.close_timeout, active_at = clock_now(), deadline = active_at + timeout;
    background_stop(pool);
    pool_stop_binding(pool);
    /* A silent peer must leave the others time for their goodbyes. */
    confirm(pool, deadline - min_u64(CHECK_PERIOD, timeout / 4));
    WORKERS_FOREACH(worker, pool)
        worker_begin_closing(worker);
    while (say_goodbyes(pool, clock_now() >= deadline))
        turn_all(pool, &active_at);
    /* One more turn delivers the messages that were acknowledged but still wait for their handlers. */
    turn_all(pool, &active_at);
    return module_destroy(module);
}

int btl_close(btl_module *module)
{
    REQUIRE_GIVEN(module);
    REQUIRE(!module->shared.peers.members, "the module belongs to a job; call btl_job_leave");
    if (pool_is_calling_back(&module->pool))
        return set_error(fail(-EDEADLK, "a handler or callback cannot close its module"));
    return set_error(module_close(module));
}
