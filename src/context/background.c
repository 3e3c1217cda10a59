/* The background thread. It keeps the deadlines of pack_delay. With progress_thread it also serves each context that
 * has gone a whole tick without progress of its own. */
#include "base/host.h"
#include "base/topology.h"
#include "context/context.h"
#include <sched.h>

/* After IDLE_TICKS with no work the thread looks IDLE_SLOWDOWN times less often, so that it costs next to nothing. */
enum { IDLE_TICKS = 100, IDLE_SLOWDOWN = 4 };

/* A program that makes progress keeps a deadline itself, more cheaply than a visit would. It gets this long
 * for that. */
#define GRACE_TIME (50 * MICROSECOND)

struct ticker {
    uint64_t active_at, ticked_at, started_at;
};

static bool visit(struct btl_context *context, unsigned turn)
{
    struct worker *worker = &context->worker;
    unsigned moved = 0;
    enum hold hold = context_visit(context);
    if (hold == HOLD_NONE)
        return false;
    context_expect_anything(context);
    context_turn(context, turn, &moved);
    if (worker->delay.length)
        delay_retry(worker, moved ? 0 : worker->shared->params.progress_tick);
    lock_leave(&context->lock, hold);
    return moved;
}

static bool serve(struct btl_context *context, unsigned turn, bool new_tick)
{
    uint64_t beats = load_relaxed(&context->beats);
    if (beats != context->beats_seen) {
        if (new_tick)
            context->beats_seen = beats;
        context->neglected = false;
        return false;
    }
    context->neglected |= new_tick;
    return context->neglected && !context_has_sleeper(context) && visit(context, turn);
}

/* Returns when it should be called again. */
static uint64_t serve_neglected(struct pool *pool, struct ticker *ticker, uint64_t now)
{
    const struct params *params = &pool->shared->params;
    bool new_tick = now - ticker->ticked_at >= params->progress_tick;
    if (new_tick)
        ticker->ticked_at = now;
    for (unsigned i = 0; i < load_acquire(&pool->count); i++)
        if (serve(pool->contexts[i], params->progress_handlers ? TURN_HANDLERS : 0, new_tick))
            ticker->active_at = now;
    bool idle = (now - max_u64(ticker->active_at, ticker->started_at)) / IDLE_TICKS > params->progress_tick;
    return now - ticker->active_at < params->spin ? now : now + params->progress_tick * (idle ? IDLE_SLOWDOWN : 1);
}

/* It reads `due` first, because a worker sets the retry before it clears that. */
static uint64_t deadline_of(const struct btl_context *context)
{
    uint64_t due = atomic_load(&context->worker.delay.due);
    return load_relaxed(&context->use) == CONTEXT_PRIVATE ? NEVER
                                                          : min_u64(due, atomic_load(&context->worker.delay.retry_at));
}

/* Returns when it should be called again, or NEVER. */
static uint64_t keep_deadlines(struct pool *pool, uint64_t now)
{
    uint64_t next = NEVER;
    for (unsigned i = 0; i < load_acquire(&pool->count); i++) {
        uint64_t due = deadline_of(pool->contexts[i]);
        if (due != NEVER && now >= due + GRACE_TIME) {
            visit(pool->contexts[i], 0);
            due = deadline_of(pool->contexts[i]);
        }
        /* A context that we could not enter, as during a long handler, is tried ever less often. */
        if (due < now)
            due = now + min_u64(now - due, pool->shared->params.progress_tick);
        const struct delay *delay = &pool->contexts[i]->worker.delay;
        if (now < load_relaxed(&delay->busy_until))
            due = min_u64(due, now + load_relaxed(&delay->period));
        if (due != NEVER)
            next = min_u64(next, due + GRACE_TIME);
    }
    return next;
}

static void *run(void *argument)
{
    struct pool *pool = argument;
    struct alarm *alarm = &pool->shared->alarm;
    struct ticker ticker = {.started_at = clock_now()};
    for (;;) {
        unsigned bell = atomic_load(&alarm->bell);
        if (atomic_load(&pool->background_stop))
            return NULL;
        uint64_t now = clock_now();
        uint64_t next = pool->shared->params.progress_thread ? serve_neglected(pool, &ticker, now) : NEVER;
        alarm_set(alarm, NEVER);
        next = min_u64(next, keep_deadlines(pool, now));
        alarm_set(alarm, next == NEVER ? NEVER : next - GRACE_TIME);
        if (next <= now)
            sched_yield();
        else
            futex_wait(&alarm->bell, bell, min_u64(next - now, 3600 * SECOND));
    }
}

bool background_is_wanted(const struct params *params)
{
    return params->progress_thread || params->pack_delay;
}

int background_start(struct pool *pool)
{
    const struct params *params = &pool->shared->params;
    if (pool->has_background)
        return 0;
    int status = thread_start(&pool->background, "btl-progress", run, pool);
    pool->has_background = status == 0;
    if (status == 0 && params->progress_core != PARAM_UNSET)
        status = topology_bind(pool->background, (unsigned)params->progress_core);
    return status;
}

void background_stop(struct pool *pool)
{
    atomic_store(&pool->background_stop, true);
    if (!pool->has_background)
        return;
    futex_wake(&pool->shared->alarm.bell);
    pthread_join(pool->background, NULL);
    pool->has_background = false;
}

int btl_set_pack_delay(btl_context *context, uint64_t nanoseconds)
{
    REQUIRE_GIVEN(context);
    REQUIRE(nanoseconds <= LONGEST_PACK_DELAY, "the delay is longer than a minute");
    struct pool *pool = context->pool;
    int status = 0;
    guard_take(&pool->guard);
    if (nanoseconds && pool->shared->threads && load_relaxed(&context->use) != CONTEXT_PRIVATE &&
        !atomic_load(&pool->background_stop))
        status = background_start(pool);
    guard_leave(&pool->guard);
    if (status < 0)
        return set_error(status);
    enum hold hold = lock_take(&context->lock);
    worker_set_delay(&context->worker, nanoseconds);
    worker_serve_between_turns(&context->worker);
    if (nanoseconds && !worker_is_drained(&context->worker))
        delay_start(&context->worker);
    lock_leave(&context->lock, hold);
    return 0;
}
