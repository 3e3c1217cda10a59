/* The progress thread. It serves a context once that has gone a whole tick without progress of its own. */
#include "base/host.h"
#include "base/topology.h"
#include "context/context.h"
#include <sched.h>

/* After IDLE_TICKS with no work the thread looks IDLE_SLOWDOWN times less often, so that it costs next to nothing. */
enum { IDLE_TICKS = 100, IDLE_SLOWDOWN = 4 };

static bool serve(struct btl_context *context, unsigned turn, bool new_tick)
{
    uint64_t beats = load_relaxed(&context->beats);
    unsigned moved = 0;
    if (beats != context->beats_seen) {
        if (new_tick)
            context->beats_seen = beats;
        context->neglected = false;
        return false;
    }
    context->neglected |= new_tick;
    enum hold hold = context->neglected && !context_has_sleeper(context) ? context_visit(context) : HOLD_NONE;
    if (hold == HOLD_NONE)
        return false;
    context_expect_anything(context);
    context_turn(context, turn, &moved);
    lock_leave(&context->lock, hold);
    return moved;
}

static void *run(void *argument)
{
    struct pool *pool = argument;
    const struct params *params = &pool->shared->params;
    unsigned turn = params->progress_handlers ? TURN_HANDLERS : 0;
    uint64_t active_at = 0, ticked_at = 0, started_at = clock_now();
    while (!atomic_load(&pool->background_stop)) {
        uint64_t now = clock_now();
        bool new_tick = now - ticked_at >= params->progress_tick;
        if (new_tick)
            ticked_at = now;
        for (unsigned i = 0; i < load_acquire(&pool->count); i++)
            if (serve(pool->contexts[i], turn, new_tick))
                active_at = now;
        bool idle = (now - max_u64(active_at, started_at)) / IDLE_TICKS > params->progress_tick;
        if (now - active_at < params->spin)
            sched_yield();
        else
            futex_wait(&pool->background_stop, 0, params->progress_tick * (idle ? IDLE_SLOWDOWN : 1));
    }
    return NULL;
}

int background_start(struct pool *pool)
{
    const struct params *params = &pool->shared->params;
    int status = thread_start(&pool->background, "btl-progress", run, pool);
    pool->has_background = status == 0;
    if (status == 0 && params->progress_core != PARAM_UNSET)
        status = topology_bind(pool->background, (unsigned)params->progress_core);
    return status;
}

void background_stop(struct pool *pool)
{
    if (!pool->has_background)
        return;
    futex_wake(&pool->background_stop);
    pthread_join(pool->background, NULL);
    pool->has_background = false;
}
