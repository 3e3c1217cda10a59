/* Waiting: make progress, spin for a while, and then sleep. */
#include "context/context.h"
#include <sched.h>
#include <sys/resource.h>

/* After this long with nothing to do, let others that share the core run. */
#define YIELD_AFTER (20 * MICROSECOND)
/* A yield to somebody who computes costs a time slice, so beside one a wait first outlasts a network's round trip. */
#define YIELD_TO_BUSY_AFTER (150 * MICROSECOND)
#define ROOM_WAIT MILLISECOND
/* A yield that switches for less than this has let other waiters run, and they may be whom we wait for. A longer one
 * has gone to somebody who computes, and who keeps the core for a whole time slice. */
#define LONGEST_SWITCH (500 * MICROSECOND)

enum { CLOCK_SPINS = 16, EAGER_YIELDS = 8 };

/* Idle time counts from the context's last activity and not from the call, so a loop of short waits sleeps too. */
uint64_t context_idle_time(struct btl_context *context, uint64_t now, unsigned moved)
{
    struct sleeper *sleeper = &context->sleeper;
    const struct worker *worker = &context->worker;
    uint64_t activity = worker_counted(worker, COUNT_packets_sent) + worker_counted(worker, COUNT_packets_received) +
                        worker_counted(worker, COUNT_puts) + worker->operations.serial + sleeper->brief_waits;
    if (moved || activity != sleeper->activity)
        sleeper->active_at = now;
    sleeper->activity = activity;
    return now > sleeper->active_at ? now - sleeper->active_at : 0;
}

static void note_yield(struct sleeper *sleeper, uint64_t took)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    bool has_switched = usage.ru_nivcsw != sleeper->switches;
    sleeper->switches = usage.ru_nivcsw;
    if (has_switched) {
        sleeper->neighbour_computes = took >= LONGEST_SWITCH;
        sleeper->eager_yields = sleeper->neighbour_computes ? 0 : EAGER_YIELDS;
    } else if (sleeper->eager_yields) {
        sleeper->eager_yields--;
    }
}

static bool should_yield(const struct sleeper *sleeper, uint64_t idle)
{
    return sleeper->eager_yields || idle >= (sleeper->neighbour_computes ? YIELD_TO_BUSY_AFTER : YIELD_AFTER);
}

/* Yields or sleeps, according to how long the context has been idle. Returns whether there is time left. */
static NOINLINE bool rest(struct btl_context *context, struct wait *wait, enum hold *hold, unsigned moved, bool *slept)
{
    uint64_t now = clock_now(), idle = wait->idle = context_idle_time(context, now, moved);
    if (now >= wait->deadline)
        return false;
    *slept = idle >= context->worker.shared->params.spin && !moved;
    if (*slept) {
        uint64_t longest = wait->deadline - now;
        if (wait->longest_sleep)
            longest = min_u64(longest, min_u64(wait->longest_sleep, idle / 8 + MICROSECOND));
        context_sleep(context, hold, longest, wait);
    } else if (*hold == HOLD_MUTEX || should_yield(&context->sleeper, idle)) {
        context_pause(context, hold, wait);
        note_yield(&context->sleeper, clock_now() - now);
    }
    return true;
}

int context_wait(struct btl_context *context, struct wait *wait)
{
    unsigned turn = wait->turn ? wait->turn : TURN_USUAL, moved = 0;
    bool slept = wait->deadline != NEVER;
    int result, cancellation = cancellation_hold();
    enum hold hold = lock_take(&context->lock);
    /* Inside a handler the thread holds more than this wait could let go of. */
    wait->cancellable &= cancellation == PTHREAD_CANCEL_ENABLE && context->worker.turn.depth == 0;
    for (unsigned spins = 1;; spins++) {
        wait->events += context_turn(context, turn, &moved);
        if ((result = wait->check(context, wait)))
            break;
        if (spins % CLOCK_SPINS == 0 || slept || context->sleeper.eager_yields) {
            if (!rest(context, wait, &hold, moved, &slept)) {
                result = fail(-ETIME, "the time ran out");
                break;
            }
            moved = 0;
        }
        /* Gives a thread that has claimed the context its chance. */
        if (unlikely(load_relaxed(&context->lock.claimed)) && hold == HOLD_OWNER) {
            lock_leave(&context->lock, hold);
            hold = lock_take(&context->lock);
        }
    }
    if (unlikely(load_relaxed(&context->sleeper.waiting)))
        context_stop_waiting(context);
    lock_leave(&context->lock, hold);
    cancellation_resume(cancellation);
    return result < 0 ? result : 0;
}

bool context_wait_briefly(struct btl_context *context, bool (*holds)(void *data), void *data)
{
    enum { BRIEF_SPINS = 256, BRIEF_YIELDS = 8 };
    enum hold hold = lock_take(&context->lock);
    bool may = !context->worker.lists.busy && context_may_skip_wait(context), yields = context->sleeper.eager_yields;
    worker_next_round(&context->worker);
    context->sleeper.brief_waits++;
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

/* Other contexts are asked only once the wait is idle, because that reads their cache lines. */
bool wait_is_nested(const struct btl_context *context, const struct wait *wait)
{
    return unlikely(context->worker.turn.depth) || (wait->idle >= YIELD_AFTER && pool_is_calling_back(context->pool));
}

static int check_completion(struct btl_context *context, struct wait *wait)
{
    const struct btl_completion *completion = wait->data;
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
    return context_wait(context, &(struct wait){.check = check_completion, .deadline = deadline, .data = completion});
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

bool context_take_foreign_news(struct btl_context *context)
{
    struct news *news = &context->news;
    uint64_t foreign = news->teller == this_thread() ? news->before_teller : news->count;
    size_t i = 0;
    if (foreign == 0)
        return false;
    while (i < COUNT_OF(news->seen) && news->seen[i].thread != this_thread())
        i++;
    if (i == COUNT_OF(news->seen)) {
        i = news->next_seen++ % COUNT_OF(news->seen);
        news->seen[i].thread = this_thread();
        news->seen[i].count = 0;
    }
    bool fresh = news->seen[i].count < foreign;
    news->seen[i].count = news->count;
    return fresh;
}

/* A number that changes whenever a packet moves or an operation ends. */
static uint64_t traffic(const struct worker *worker)
{
    return worker_counted(worker, COUNT_packets_sent) + worker_counted(worker, COUNT_packets_received) -
           worker->operations.in_use;
}

static int check_any_event(struct btl_context *context, struct wait *wait)
{
    struct worker *worker = &context->worker;
    bool woken = load_relaxed(&context->sleeper.woken) && atomic_exchange(&context->sleeper.woken, false);
    if (unlikely(worker->errors.unreported.status))
        return error_take(&worker->errors.unreported);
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
    wait->deadline = min_u64(deadline, clock_now() + ROOM_WAIT);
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
    struct wait wait = {.check = check_completion, .deadline = deadline, .cancellable = true, .data = completion};
    return set_error(completion ? context_wait(context, &wait) : wait_for_event(context, deadline));
}
