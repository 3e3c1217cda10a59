/* Sleeping, inside a wait or on the program's own epoll.
 *
 * One thread at a time arms the links and sleeps on their descriptors. Any further threads follow: they sleep on a
 * futex until what they wait for may have happened. Where a link cannot wake us, we nap. */
#include "base/host.h"
#include "context/context.h"
#include <limits.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* A follower that has waited this many ticks can wait one more, for the watchdog to make it the poller. */
enum { PATIENT_TICKS = 8 };

uint64_t nap_after(uint64_t idle)
{
    return min_u64(max_u64(idle / 8, SWITCH_COST), 3 * CHORE_PERIOD / 2);
}

int sleeper_open(struct sleeper *sleeper)
{
    sleeper->epoll = sleeper->timer = -1;
    sleeper->signal = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return sleeper->signal < 0 ? fail_errno("making an eventfd") : 0;
}

void sleeper_close(struct sleeper *sleeper)
{
    close_descriptor(&sleeper->epoll);
    close_descriptor(&sleeper->timer);
    close_descriptor(&sleeper->signal);
}

/* Unlike eventfd_write, the bare system call is no cancellation point. */
static void signal_sleeper(const struct sleeper *sleeper)
{
    syscall(SYS_write, sleeper->signal, &(eventfd_t){1}, sizeof(eventfd_t));
}

/* Any turn undoes the links' arming, so whoever sleeps on them must come and arm again. */
void context_rouse(struct btl_context *context, bool news)
{
    struct sleeper *sleeper = &context->sleeper;
    if (load_relaxed(&sleeper->armed)) {
        store_relaxed(&sleeper->armed, false);
        signal_sleeper(sleeper);
    }
    uint32_t bits = worker_take_wakes(&context->worker) | (news && sleeper->followers_of_news ? ANY_NEWS : 0U);
    if (bits && load_relaxed(&sleeper->followers))
        futex_wake(&sleeper->bell, bits, INT_MAX);
}

void context_send_for_waiter(struct btl_context *context)
{
    struct sleeper *sleeper = &context->sleeper;
    if (atomic_load(&sleeper->armed))
        signal_sleeper(sleeper);
    else if (atomic_load(&sleeper->followers))
        futex_wake(&sleeper->bell, UINT32_MAX, 1);
}

/* The background thread looks after the other contexts, and sends for us when one needs the program. */
static bool others_need_service(const struct btl_context *context)
{
    const struct pool *pool = context->pool;
    for (unsigned i = 0; i < load_acquire(&pool->count); i++) {
        const struct btl_context *other = pool->contexts[i];
        if (other != context && load_relaxed(&other->use) != CONTEXT_PRIVATE && !load_relaxed(&other->sleeper.armed) &&
            (!pool_has_background(pool) || atomic_load(&other->watchdog.needs_program)))
            return true;
    }
    return false;
}

uint64_t context_arm(struct btl_context *context, uint64_t idle, bool handles)
{
    struct worker *worker = &context->worker;
    if (worker_serve_between_turns(worker) || finished_of(worker)->inner.first ||
        (handles && worker_needs_program(worker)))
        return 0;
    uint64_t nap = nap_after(idle), longest = worker_keepalive_pause(worker);
    if (worker->lists.busy || !worker->transmit.reserve)
        longest = nap;
    for (size_t kind = 0; kind <= handles; kind++) {
        uint64_t due = context->watches[kind].all ? context->watches[kind].due : NEVER;
        if (due != NEVER)
            longest = min_u64(longest, due > context->now ? due - context->now : nap);
    }
    context_expect_anything(context);
    for (size_t kind = 0; kind < LINK_KINDS; kind++) {
        struct link_port *port = worker->ports.of[kind];
        if (port && port->ops->arm(port) < 0)
            return 0;
        if (port && port->descriptor < 0)
            longest = min_u64(longest, nap);
    }
    return longest;
}

/* For a thread of the program's. */
static uint64_t arm(struct btl_context *context, uint64_t idle, bool handles)
{
    struct worker *worker = &context->worker;
    eventfd_read(context->sleeper.signal, &(eventfd_t){0});
    uint64_t longest = context_arm(context, idle, handles);
    if (!longest || worker->turn.events || (finished_of(worker)->programs.first && context_can_call_back(context)))
        return 0;
    atomic_store(&context->sleeper.armed, true);
    return others_need_service(context) ? min_u64(longest, nap_after(idle)) : longest;
}

/* Without `handles` the sleeper could not serve some watches, and would only be woken again and again. */
void context_list_files(const struct btl_context *context, bool handles, struct pollfd files[SLEEP_FILES])
{
    struct link_port *const *ports = context->worker.ports.of;
    int descriptors[SLEEP_FILES] = {context->sleeper.signal, ports[LINK_FABRIC] ? ports[LINK_FABRIC]->descriptor : -1,
                                    ports[LINK_LOCAL] ? ports[LINK_LOCAL]->descriptor : -1,
                                    context->watches[false].epoll, handles ? context->watches[true].epoll : -1};
    for (size_t i = 0; i < SLEEP_FILES; i++)
        files[i] = (struct pollfd){.fd = descriptors[i], .events = POLLIN};
}

/* A thread that has let go of its context's lock in a wait, and what it must undo when it comes back. */
struct absence {
    struct btl_context *context;
    enum hold *hold;
    enum { PAUSES, SLEEPS_ON_LINKS, FOLLOWS } how;
    bool was_asleep; /* an outer wait was sleeping on the links already */
    uint32_t bits;   /* that a follower waits for */
};

static void come_back(const struct absence *absence)
{
    struct sleeper *sleeper = &absence->context->sleeper;
    *absence->hold = lock_take(&absence->context->lock);
    if (absence->how == FOLLOWS) {
        atomic_fetch_sub(&sleeper->followers, 1);
        sleeper->followers_of_news -= absence->bits == ANY_NEWS;
    } else if (absence->how == SLEEPS_ON_LINKS) {
        store_relaxed(&sleeper->asleep, absence->was_asleep);
        store_relaxed(&sleeper->armed, absence->was_asleep);
    } else {
        store_relaxed(&sleeper->paused, load_relaxed(&sleeper->paused) - 1);
    }
}

static void end_cancelled_wait(void *data)
{
    const struct absence *absence = data;
    struct btl_context *context = absence->context;
    come_back(absence);
    context->awaited = NULL;
    watchdog_note_turn(context, clock_now());
    context_stop_waiting(context);
    lock_leave(&context->lock, *absence->hold);
}

/* What a thread does while it is absent. */
struct rest {
    struct pollfd *files; /* with SLEEPS_ON_LINKS */
    struct timespec time; /* for how long then, and with FOLLOWS until when */
    unsigned bell;
};

/* A sanitizer does not recover from a cancellation inside its ppoll, or below a frame that has objects of its own. */
static void be_absent(const struct absence *absence, struct rest *rest)
{
    if (absence->how == SLEEPS_ON_LINKS)
        syscall(SYS_ppoll, rest->files, SLEEP_FILES, &rest->time, NULL, 0);
    else if (absence->how == FOLLOWS)
        futex_wait(&absence->context->sleeper.bell, rest->bell, absence->bits, &rest->time);
    else
        sched_yield();
}

/* A bare system call is no cancellation point. Nothing is held during it, so a cancellation may strike at any time. */
static void be_absent_cancellably(struct absence *absence, struct rest *rest)
{
    int state, type;
    pthread_cleanup_push(end_cancelled_wait, absence);
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, &state);
    pthread_setcanceltype(absence->how == PAUSES ? PTHREAD_CANCEL_DEFERRED : PTHREAD_CANCEL_ASYNCHRONOUS, &type);
    be_absent(absence, rest);
    pthread_setcanceltype(type, &type);
    pthread_testcancel();
    pthread_setcancelstate(state, &state);
    pthread_cleanup_pop(0);
}

static void go_away(struct absence *absence, struct rest rest, const struct wait *wait)
{
    struct btl_context *context = absence->context;
    lock_leave(&context->lock, *absence->hold);
    if (wait && wait->wakeable && atomic_load(&context->sleeper.woken))
        rest.time = timespec_of(0);
    if (wait && wait->cancellable && !pool_is_calling_back(context->pool))
        be_absent_cancellably(absence, &rest);
    else
        be_absent(absence, &rest);
    come_back(absence);
}

void context_pause(struct btl_context *context, enum hold *hold, const struct wait *wait)
{
    store_relaxed(&context->sleeper.paused, load_relaxed(&context->sleeper.paused) + 1);
    go_away(&(struct absence){context, hold, PAUSES, false, 0}, (struct rest){0}, wait);
}

/* A wait for anything but a completion has to look for itself whether news concerns it. So that many of those do not
 * slow a busy thread down, one that was roused in vain naps before it listens again. We need not arm the links: our
 * turns have woken any thread that sleeps on them, and it arms them again. */
void context_follow(struct btl_context *context, enum hold *hold, uint64_t now, struct wait *wait)
{
    struct sleeper *sleeper = &context->sleeper;
    struct absence absence = {context, hold, FOLLOWS, false, ANY_NEWS};
    uint64_t age = now - wait->began_at, until = min_u64(wait->deadline, wait_stalls_at(context, wait));
    bool is_covered = pool_has_background(context->pool) || load_relaxed(&sleeper->asleep);
    if (wait->completion) {
        completion_mark_awaited(wait->completion);
        absence.bits = completion_bit(wait->completion);
    } else if (!wait->wakeable) {
        absence.bits = wait->was_roused ? (uint32_t)ANY_NEWS << 1 : ANY_NEWS;
        until =
            min_u64(until, now + (wait->was_roused ? nap_after(age) : min_u64(wait_longest_sleep(wait, age), SECOND)));
    }
    if (!is_covered)
        until = min_u64(until, now + nap_after(age));
    sleeper->poller = NULL;
    sleeper->youngest_follower = max_u64(sleeper->youngest_follower, wait->began_at);
    sleeper->followers_of_news += absence.bits == ANY_NEWS;
    atomic_fetch_add(&sleeper->followers, 1);
    unsigned bell = atomic_load(&sleeper->bell);
    go_away(&absence, (struct rest){.time = timespec_at(until), .bell = bell}, wait);
    wait->was_roused = absence.bits == ANY_NEWS && atomic_load(&sleeper->bell) != bell;
    /* The background thread sends for a follower only when no other thread polls. */
    if (load_relaxed(&context->watchdog.has_taken_over) || load_relaxed(&context->watchdog.needs_program))
        sleeper->poller = NULL;
}

void context_sleep(struct btl_context *context, enum hold *hold, uint64_t longest, const struct wait *wait)
{
    struct sleeper *sleeper = &context->sleeper;
    struct absence absence = {context, hold, SLEEPS_ON_LINKS, load_relaxed(&sleeper->asleep), 0};
    struct pollfd files[SLEEP_FILES];
    bool handles = context->worker.turn.depth == 0 && (!wait->turn || (wait->turn & TURN_HANDLERS));
    uint64_t safe = arm(context, wait->idle, handles);
    if (!safe)
        return;
    context_list_files(context, handles, files);
    store_relaxed(&sleeper->asleep, true);
    watchdog_stop(context);
    go_away(&absence, (struct rest){files, timespec_of(min_u64(longest, safe)), 0}, wait);
    /* The provider may be at work on a peer's put or get, of which no counter tells. */
    uint64_t now = clock_now();
    context_idle_time(context, now, 0);
    context->idling.brief_waits += files[1 + LINK_FABRIC].revents != 0;
    context_expect_anything(context);
}

void context_stop_waiting(struct btl_context *context)
{
    struct sleeper *sleeper = &context->sleeper;
    uint64_t patience = PATIENT_TICKS * context->worker.shared->params.progress_tick;
    if (load_relaxed(&sleeper->asleep) ||
        (pool_has_background(context->pool) && context->now >= sleeper->youngest_follower + patience))
        return;
    sleeper->poller = NULL;
    futex_wake(&sleeper->bell, UINT32_MAX, 1);
}

int btl_wake(btl_context *context)
{
    REQUIRE_GIVEN(context);
    struct sleeper *sleeper = &context->sleeper;
    atomic_store(&sleeper->woken, true);
    signal_sleeper(sleeper);
    if (atomic_load(&sleeper->followers))
        futex_wake(&sleeper->bell, ANY_NEWS, INT_MAX);
    return 0;
}

int context_extend_descriptor(struct btl_context *context, int descriptor)
{
    int epoll = context->sleeper.epoll;
    return epoll < 0 ? 0 : epoll_ctl(epoll, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){.events = EPOLLIN});
}

static int make_descriptor(struct btl_context *context)
{
    struct sleeper *sleeper = &context->sleeper;
    struct pollfd files[SLEEP_FILES + 1];
    if (sleeper->epoll >= 0)
        return sleeper->epoll;
    int epoll = epoll_create1(EPOLL_CLOEXEC);
    sleeper->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    context_list_files(context, true, files);
    files[SLEEP_FILES].fd = sleeper->timer;
    bool made = epoll >= 0 && sleeper->timer >= 0;
    for (size_t i = 0; i < COUNT_OF(files) && made; i++)
        made = files[i].fd < 0 ||
               epoll_ctl(epoll, EPOLL_CTL_ADD, files[i].fd, &(struct epoll_event){.events = EPOLLIN}) == 0;
    if (made)
        return sleeper->epoll = epoll;
    int status = fail_errno("making the descriptor");
    close_descriptor(&epoll);
    close_descriptor(&sleeper->timer);
    return status;
}

int btl_descriptor(btl_context *context)
{
    REQUIRE_GIVEN(context);
    enum hold hold = lock_take(&context->lock);
    int descriptor = make_descriptor(context);
    lock_leave(&context->lock, hold);
    return set_error(descriptor);
}

static int arm_descriptor(struct btl_context *context)
{
    struct sleeper *sleeper = &context->sleeper;
    if (context->worker.turn.depth)
        return fail(-EDEADLK, "a handler or callback must not sleep on the descriptor");
    int status = make_descriptor(context);
    if (status < 0)
        return status;
    uint64_t now = clock_now(), longest = arm(context, context_idle_time(context, now, 0), true);
    bool news = context_take_foreign_news(context);
    if (atomic_exchange(&sleeper->woken, false) || news || longest == 0 ||
        errors_of(&context->worker)->unreported.status)
        return refuse("there is work to do");
    timer_set(sleeper->timer, now + longest);
    /* The program may wake for something else and compute, so the watchdog runs on. Half a tick more keeps it from
     * ringing between the requests of a server that gets one in each. */
    watchdog_feed(context, now, context->worker.shared->params.progress_tick / 2);
    return 0;
}

int btl_arm(btl_context *context)
{
    REQUIRE_GIVEN(context);
    int cancellation = cancellation_hold();
    enum hold hold = lock_take(&context->lock);
    int status = arm_descriptor(context);
    lock_leave(&context->lock, hold);
    cancellation_resume(cancellation);
    return set_error(status);
}
