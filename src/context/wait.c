/* Waiting: make progress, spin for a while, and then sleep. */
#include "context/context.h"
#include <sched.h>

enum { CLOCK_SPINS = 16 };

/* What a wait carries from one turn to the next. */
struct pace {
    enum hold hold;
    unsigned moved;
    bool has_slept;
    bool is_shadowed; /* another thread has polled since our last turn */
};

/* One thread's polling serves all, so a wait that has had its spin leaves it to another that is at it. */
static bool should_follow(const struct btl_context *context, const struct wait *wait, const struct pace *pace,
                          uint64_t now)
{
    return context->worker.turn.depth == 0 && (pace->is_shadowed || load_relaxed(&context->sleeper.asleep)) &&
           (now - wait->began_at >= context->worker.shared->params.spin || wait->idle >= context_spin_time(context));
}

/* The lock is let go meanwhile, since the report visits every context and another thread's may be doing the same. */
static COLD void report_stall(struct btl_context *context, struct wait *wait, struct pace *pace, uint64_t now)
{
    struct shared_state *shared = context->worker.shared;
    wait->was_reported = true;
    lock_leave(&context->lock, pace->hold);
    shared->upcalls.report_stall(shared, now - wait->began_at);
    pace->hold = lock_take(&context->lock);
}

/* Yields or sleeps, according to how long the context has been idle. Returns whether there is time left. */
static NOINLINE bool rest(struct btl_context *context, struct wait *wait, struct pace *pace)
{
    uint64_t now = clock_now(), idle = wait->idle = context_idle_time(context, now, pace->moved);
    if (now >= wait->deadline)
        return false;
    wait->began_at = wait->began_at ? wait->began_at : now;
    if (unlikely(now >= wait_stalls_at(context, wait))) {
        report_stall(context, wait, pace, now);
        return true;
    }
    bool follows = should_follow(context, wait, pace, now), was_drowsy = wait->is_drowsy;
    pace->has_slept = wait->is_drowsy = follows || (idle >= context_spin_time(context) && !pace->moved);
    pace->moved = 0;
    if (wait->is_drowsy && !was_drowsy)
        return true;
    if (follows) {
        context_follow(context, &pace->hold, now, wait);
    } else if (pace->has_slept) {
        context_sleep(context, &pace->hold, min_u64(wait->deadline - now, wait_longest_sleep(wait, idle)), wait);
    } else if (pace->hold == HOLD_MUTEX || context_should_yield(context, now, idle)) {
        context_pause(context, &pace->hold, wait);
        context_note_yield(context, now);
    }
    pace->is_shadowed = context->sleeper.poller && context->sleeper.poller != this_thread();
    return true;
}

int context_wait(struct btl_context *context, struct wait *wait)
{
    unsigned turn = wait->turn ? wait->turn : TURN_USUAL;
    int result, cancellation = cancellation_hold();
    struct pace pace = {.hold = lock_take(&context->lock), .has_slept = wait->deadline != NEVER};
    /* Inside a handler the thread holds more than this wait could let go of. */
    wait->cancellable &= cancellation == PTHREAD_CANCEL_ENABLE && context->worker.turn.depth == 0;
    for (unsigned spins = 1;; spins++) {
        wait->events += context_turn(context, turn, &pace.moved);
        if ((result = wait->check(context, wait)))
            break;
        if ((spins % CLOCK_SPINS == 0 || pace.has_slept || context->idling.eager_yields) &&
            !rest(context, wait, &pace)) {
            /* A wait with no time is a test, and a loop of those is a loop of polls. */
            if (spins == 1 && !pace.moved)
                context_idle_in_poll(context, &pace.hold);
            result = fail(-ETIME, "the time ran out");
            break;
        }
        /* Gives a thread that has claimed the context its chance. */
        if (unlikely(load_relaxed(&context->lock.claimed)) && pace.hold == HOLD_OWNER) {
            lock_leave(&context->lock, pace.hold);
            pace.hold = lock_take(&context->lock);
            pace.is_shadowed |= context->sleeper.poller && context->sleeper.poller != this_thread();
        }
    }
    if (unlikely(load_relaxed(&context->sleeper.followers)))
        context_stop_waiting(context);
    lock_leave(&context->lock, pace.hold);
    cancellation_resume(cancellation);
    return result < 0 ? result : 0;
}

bool context_wait_briefly(struct btl_context *context, bool (*holds)(void *data), void *data)
{
    enum { BRIEF_SPINS = 256, BRIEF_YIELDS = 8 };
    enum hold hold = lock_take(&context->lock);
    bool may = !context->worker.lists.busy && context_may_skip_wait(context), yields = context->idling.eager_yields;
    worker_next_round(&context->worker);
    context->idling.brief_waits++;
    lock_leave(&context->lock, hold);
    for (int tries = !may ? 0 : yields ? BRIEF_YIELDS : BRIEF_SPINS; tries > 0; tries--) {
        if (holds(data))
            return true;
        if (yields)
            sched_yield();
    }
    return false;
}

int wait_refuse_deadlock(void)
{
    return fail(-EDEADLK,
                "this wait inside a handler or callback needs a handler to run; wait outside, or use a callback");
}

bool wait_is_nested(const struct btl_context *context, const struct wait *wait)
{
    /* Other contexts are asked whether we are in their handlers only after a while, since that reads their
     * cache lines. */
    return unlikely(context->worker.turn.depth) || (wait->idle >= SWITCH_COST && pool_is_calling_back(context->pool));
}

static int check_completion(struct btl_context *context, struct wait *wait)
{
    const struct btl_completion *completion = wait->completion;
    const struct worker *worker = &context->worker;
    context->awaited = completion->pending && wait->deadline == NEVER ? completion : NULL;
    if (completion->pending == 0 || unlikely(completion_is_stuck(completion)))
        return unlikely(completion->status < 0) ? completion_explain(worker, completion) : 1;
    if (wait_is_nested(context, wait) &&
        (!context_can_call_back(context) || worker_needs_handlers(worker, NULL, completion)))
        return wait_refuse_deadlock();
    return 0;
}

int context_wait_for(struct btl_context *context, struct btl_completion *completion, uint64_t deadline)
{
    return context_wait(context,
                        &(struct wait){.check = check_completion, .deadline = deadline, .completion = completion});
}

int context_finish_blocking(struct btl_context *context, struct btl_completion *completion, int status)
{
    if (status == 0 && btl_done(completion) && completion->status == 0)
        return 0;
    if (status == 0)
        status = context_wait_for(context, completion, NEVER);
    enum hold hold = lock_take(&context->lock);
    if (completion->pending)
        completion_disown(&context->worker, completion);
    lock_leave(&context->lock, hold);
    return status;
}

/* A number that changes whenever a packet moves or an operation ends. */
static uint64_t traffic(const struct worker *worker)
{
    return worker_counted(worker, COUNT_packets_sent) + worker_counted(worker, COUNT_packets_received) -
           operation_pool_of(worker)->in_use;
}

static int check_any_event(struct btl_context *context, struct wait *wait)
{
    struct worker *worker = &context->worker;
    bool woken = load_relaxed(&context->sleeper.woken) && atomic_exchange(&context->sleeper.woken, false);
    if (unlikely(errors_of(worker)->unreported.status))
        return worker_take_unreported(worker);
    return context_take_foreign_news(context) || woken || wait->events;
}

static int check_room(struct btl_context *context, struct wait *wait)
{
    return traffic(&context->worker) != *(const uint64_t *)wait->data || wait->events;
}

static int check_event_or_room(struct btl_context *context, struct wait *wait)
{
    int result = check_any_event(context, wait);
    return result ? result : check_room(context, wait);
}

/* After a refusal any traffic may have made room. The provider may make room with no sign, so the wait is short. */
static int wait_for_room(struct btl_context *context, struct wait *wait)
{
    enum hold hold = lock_take(&context->lock);
    uint64_t before = traffic(&context->worker), deadline = wait->deadline;
    worker_forget_refusals(&context->worker);
    lock_leave(&context->lock, hold);
    wait->data = &before;
    wait->deadline = min_u64(deadline, clock_now() + CHORE_PERIOD);
    int status = context_wait(context, wait);
    wait->data = NULL;
    return status == -ETIME && wait->deadline != deadline ? 0 : status;
}

int context_wait_for_room(struct btl_context *context)
{
    return wait_for_room(context, &(struct wait){.check = check_room, .deadline = NEVER});
}

static int wait_for_event(struct btl_context *context, uint64_t deadline)
{
    enum hold hold = lock_take(&context->lock);
    bool nested = context->worker.turn.depth, refused = context->worker.turn.refused;
    lock_leave(&context->lock, hold);
    if (nested)
        return wait_refuse_deadlock();
    struct wait wait = {.check = refused ? check_event_or_room : check_any_event,
                        .deadline = deadline,
                        .wakeable = true,
                        .cancellable = true};
    int status = refused ? wait_for_room(context, &wait) : context_wait(context, &wait);
    return status < 0 ? status : wait.events;
}

int context_allow_cancellation(const struct btl_context *context, int result)
{
    if (!__libc_single_threaded && !pool_is_calling_back(context->pool))
        pthread_testcancel();
    return result;
}

int btl_wait(btl_context *context, struct btl_completion *completion, int timeout_ms)
{
    REQUIRE_GIVEN(context);
    uint64_t deadline = deadline_after_ms(timeout_ms);
    if (!completion)
        context_allow_cancellation(context, 0); /* a loop of waits that each find an event never rests */
    struct wait wait = {.check = check_completion, .deadline = deadline, .cancellable = true, .completion = completion};
    return set_error(completion ? context_wait(context, &wait) : wait_for_event(context, deadline));
}
