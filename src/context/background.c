/* The background thread. It serves each context that the program has left alone for progress_tick, so that what was
 * accepted moves on while the program computes or sleeps.
 *
 * A program that polls keeps putting off the context's watchdog, so the thread never wakes. Once the watchdog rings,
 * the thread takes over: it makes a turn, arms the links, and sleeps on them. It leaves a tripwire in the context's
 * lock, so that the program's next call of any kind sets the watchdog again.
 *
 * A program that spins on its own memory between calls would lose a tick for each put that it awaits. It shows by
 * posting little, and by coming back just after the thread has delivered something. The watchdog then rings sooner,
 * and backs off to a whole tick as time passes with no such sign. */
#include "base/topology.h"
#include "context/context.h"
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum { FEW_POSTS = 8, PATIENCE_SHARE = 16 };

/* Where processes take turns on the cores, one that has made no turn for a tick is mostly just waiting for its own. */
enum { CROWDED_TICKS = 8 };

/* The thread's view of one context. In its list of descriptors, the watchdog stands in the place of the signal. */
struct ward {
    struct btl_context *context;
    struct pollfd *files;
    bool stands_by; /* the program sleeps on btl_descriptor, and gets a tick to answer an arrival itself */
};

static _Thread_local bool is_background;

int watchdog_open(struct watchdog *watchdog, const struct params *params)
{
    watchdog->timer = params->progress_thread ? timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK) : -1;
    watchdog->rings_at = NEVER;
    return params->progress_thread && watchdog->timer < 0 ? fail_errno("making a timer") : 0;
}

static void ring_at(struct watchdog *watchdog, uint64_t moment)
{
    store_relaxed(&watchdog->rings_at, moment);
    if (watchdog->timer >= 0)
        timer_set(watchdog->timer, moment);
}

void watchdog_feed(struct btl_context *context, uint64_t now, uint64_t extra)
{
    struct watchdog *watchdog = &context->watchdog;
    uint64_t backoff =
        watchdog->awaited_at ? max_u64((now - watchdog->awaited_at) / PATIENCE_SHARE, SWITCH_COST + SLEEP_COST) : NEVER;
    const struct worker *worker = &context->worker;
    uint64_t tick = worker->shared->params.progress_tick * (worker_is_crowded(worker) ? CROWDED_TICKS : 1);
    uint64_t patience = min_u64(backoff, tick);
    store_relaxed(&watchdog->patience, patience);
    store_relaxed(&watchdog->has_taken_over, false);
    lock_set_tripwire(&context->lock, NULL);
    ring_at(watchdog, now + patience + extra);
}

static void trip(struct lock *lock)
{
    struct btl_context *context = CONTAINER_OF(lock, struct btl_context, lock);
    struct watchdog *watchdog = &context->watchdog;
    if (is_background)
        return;
    uint64_t now = clock_now(), posts = worker_posts(&context->worker);
    /* A program that is back so soon after a delivery is taken to have waited for it. */
    if (now - watchdog->delivered_at < ROUND_TRIP_TIME && posts - watchdog->posts <= FEW_POSTS)
        watchdog->awaited_at = now;
    watchdog->posts = posts;
    watchdog_feed(context, now, 0);
}

void watchdog_stop(struct btl_context *context)
{
    if (load_relaxed(&context->watchdog.rings_at) != NEVER)
        ring_at(&context->watchdog, NEVER);
    lock_set_tripwire(&context->lock, trip);
}

/* The thread may run nothing of the program's, so it wakes whichever of the program's threads are asleep in a wait. */
static void send_for_program(struct btl_context *context)
{
    const struct pool *pool = context->pool;
    bool is_new = !atomic_exchange(&context->watchdog.needs_program, true);
    context_send_for_waiter(context);
    for (unsigned i = 0; is_new && i < load_acquire(&pool->count); i++)
        if (pool->contexts[i] != context && load_relaxed(&context->use) != CONTEXT_PRIVATE)
            context_send_for_waiter(pool->contexts[i]);
}

/* Returns how long the context can then be left, which is 0 while there is more to do. */
static uint64_t serve(struct btl_context *context, bool handles)
{
    struct worker *worker = &context->worker;
    uint64_t received = worker_counted(worker, COUNT_packets_received);
    unsigned moved = 0;
    context_expect_anything(context);
    worker_set_in_background(worker, !handles);
    context_turn(context, TURN_BACKGROUND | (handles ? TURN_HANDLERS : 0), &moved);
    worker_set_in_background(worker, false);
    uint64_t longest = moved ? 0 : context_arm(context, context_idle_time(context, clock_now(), 0), handles);
    if (!handles && worker_needs_program(worker))
        send_for_program(context);
    else if (received != worker_counted(worker, COUNT_packets_received))
        context->watchdog.delivered_at = clock_now();
    return longest;
}

static void watch_only_watchdog(const struct ward *ward)
{
    for (size_t i = 0; i < SLEEP_FILES; i++)
        ward->files[i] = (struct pollfd){.fd = i ? -1 : ward->context->watchdog.timer, .events = POLLIN};
}

/* The context is locked. Returns whether to come back at once. */
static bool take_over(struct ward *ward, uint64_t now)
{
    struct btl_context *context = ward->context;
    struct worker *worker = &context->worker;
    bool handles = worker->shared->params.progress_handlers && load_relaxed(&context->use) != CONTEXT_PRIVATE;
    if (load_relaxed(&context->sleeper.asleep)) {
        context_rouse(context, false);
        watchdog_stop(context);
        return false;
    }
    ward->stands_by = context_has_sleeper(context) && !worker->lists.busy;
    uint64_t longest = ward->stands_by ? 2 * worker_keepalive_pause(worker) : serve(context, handles);
    if (longest) {
        context_list_files(context, handles, ward->files);
        ward->files[0].fd = context->watchdog.timer;
        ring_at(&context->watchdog, now + longest);
    }
    store_relaxed(&context->watchdog.has_taken_over, true);
    lock_set_tripwire(&context->lock, trip);
    return longest == 0;
}

/* Looks at a context whose watchdog has rung, or whose links have something. Returns whether to come back at once. */
static bool attend(struct ward *ward)
{
    struct btl_context *context = ward->context;
    struct watchdog *watchdog = &context->watchdog;
    uint64_t now = clock_now(), patience = load_relaxed(&watchdog->patience), rings;
    bool has_rung = ward->files[0].revents && read(watchdog->timer, &rings, sizeof rings) > 0;
    bool is_ours = load_relaxed(&watchdog->has_taken_over), stood_by = ward->stands_by;
    uint64_t due = load_relaxed(&watchdog->turned_at) + patience;
    ward->stands_by = false;
    watch_only_watchdog(ward);
    if (!is_ours && !has_rung)
        return false;
    bool may_enter = is_ours ? has_rung || !stood_by : now >= due && !load_relaxed(&context->sleeper.paused);
    enum hold hold = may_enter ? lock_try(&context->lock) : HOLD_NONE;
    if (hold == HOLD_NONE) {
        ring_at(watchdog, now < due ? due : now + patience);
        return false;
    }
    bool again = take_over(ward, now);
    lock_leave(&context->lock, hold);
    return again;
}

/* Since Linux 6.12 a thread with a short slice takes the core at once when it wakes. That matters where the thread
 * shares its one core with the program. Older kernels ignore the request. */
static void ask_for_short_slices(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) == 0 && attributes.policy == SCHED_OTHER) {
        attributes.runtime = 100 * MICROSECOND;
        syscall(SYS_sched_setattr, 0, &attributes, 0);
    }
}

static void *run(void *argument)
{
    struct pool *pool = argument;
    struct pollfd files[1 + LINK_MAX_PORTS * SLEEP_FILES] = {{.fd = pool->background_bell, .events = POLLIN}};
    struct ward wards[LINK_MAX_PORTS];
    bool is_busy[LINK_MAX_PORTS] = {false}, any_is_busy = false;
    is_background = true;
    ask_for_short_slices();
    locks_prepare_visits();
    for (unsigned count = 0; !atomic_load(&pool->background_stop) && !process_is_ending();) {
        for (; count < load_acquire(&pool->count); count++) {
            wards[count] = (struct ward){pool->contexts[count], &files[1 + count * SLEEP_FILES], false};
            watch_only_watchdog(&wards[count]);
        }
        poll(files, 1 + count * SLEEP_FILES, any_is_busy ? 0 : -1);
        if (files[0].revents)
            eventfd_read(pool->background_bell, &(eventfd_t){0});
        any_is_busy = false;
        gate_enter();
        for (unsigned i = 0; i < count && !process_is_ending(); i++) {
            for (size_t file = 0; file < SLEEP_FILES; file++)
                is_busy[i] |= wards[i].files[file].revents != 0;
            any_is_busy |= is_busy[i] = is_busy[i] && attend(&wards[i]);
        }
        gate_leave();
    }
    return NULL;
}

static int start(struct pool *pool)
{
    const struct params *params = &pool->shared->params;
    if ((pool->background_bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return fail_errno("making an eventfd");
    int status = thread_start(&pool->background, "btl-progress", run, pool);
    if (status < 0) {
        close_descriptor(&pool->background_bell);
        return status;
    }
    store_release(&pool->has_background, true);
    for (unsigned i = 0; i < load_acquire(&pool->count); i++)
        ring_at(&pool->contexts[i]->watchdog, clock_now() + params->progress_tick);
    return params->progress_core == PARAM_UNSET ? 0 : topology_bind(pool->background, (unsigned)params->progress_core);
}

int background_start(struct pool *pool)
{
    if (!pool->shared->params.progress_thread || load_acquire(&pool->has_background))
        return 0;
    guard_take(&pool->guard);
    int status = load_relaxed(&pool->has_background) || atomic_load(&pool->background_stop) ? 0 : start(pool);
    guard_leave(&pool->guard);
    return status;
}

/* Unlike eventfd_write, the bare system call is no cancellation point. */
void background_look_again(const struct pool *pool)
{
    if (load_acquire(&pool->has_background))
        syscall(SYS_write, pool->background_bell, &(eventfd_t){1}, sizeof(eventfd_t));
}

void background_stop(struct pool *pool)
{
    atomic_store(&pool->background_stop, true);
    if (!load_acquire(&pool->has_background))
        return;
    background_look_again(pool);
    pthread_join(pool->background, NULL);
    store_release(&pool->has_background, false);
    close_descriptor(&pool->background_bell);
}
