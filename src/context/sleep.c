/* Sleeping, inside a wait or on the program's own epoll.
 *
 * One thread at a time arms the links and sleeps on their descriptors. Any further threads sleep on a futex that it
 * rings. Where a link cannot wake us, sleeps are short, and grow with the time that has passed idle. */
#include "base/host.h"
#include "context/context.h"
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define SHORTEST_NAP (20 * MICROSECOND)
#define LONGEST_NAP (4 * MILLISECOND)
#define FIRST_CONTACT_NAP (20 * MILLISECOND)

enum { SLEEP_FILES = 2 + LINK_KINDS, SLEEPER_TICKS = 4 };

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
    if (news && load_relaxed(&sleeper->waiting))
        futex_wake(&sleeper->bell);
}

static bool others_need_service(const struct btl_context *context)
{
    const struct pool *pool = context->pool;
    for (unsigned i = 0; i < load_acquire(&pool->count); i++) {
        const struct btl_context *other = pool->contexts[i];
        if (other != context && load_relaxed(&other->use) != CONTEXT_PRIVATE && !load_relaxed(&other->sleeper.armed))
            return true;
    }
    return false;
}

/* Arms the links. Returns how long it is safe to sleep, or 0 when there is work now. */
static uint64_t arm(struct btl_context *context, uint64_t idle_for)
{
    struct worker *worker = &context->worker;
    eventfd_t drained;
    eventfd_read(context->sleeper.signal, &drained);
    bool moved = worker_serve_between_turns(worker);
    if (moved || worker->finished.inner.first || worker->finished.programs.first || worker->turn.events)
        return 0;
    if (worker->turn.depth == 0 &&
        ((worker->lists.holding && worker->turn.held_may_move) || load_relaxed(&worker->shared->peers.lost)))
        return 0;

    uint64_t nap = min_u64(max_u64(idle_for / 8, SHORTEST_NAP), LONGEST_NAP);
    uint64_t longest = ids_count(&worker->channels.by_index) ? worker_keepalive_period(worker) : SECOND;
    if (worker->lists.busy || !worker->transmit.reserve || others_need_service(context))
        longest = nap;
    /* The progress thread leaves this context to us, and another thread may leave a packet open in it. */
    if (worker->shared->params.progress_thread && ids_count(&worker->channels.by_index))
        longest = min_u64(longest, SLEEPER_TICKS * worker->shared->params.progress_tick);
    if (context->watches.all && context->watches.due != NEVER) {
        uint64_t now = clock_now();
        longest = min_u64(longest, context->watches.due > now ? context->watches.due - now : nap);
    }
    context_expect_anything(context);
    for (size_t kind = 0; kind < LINK_KINDS && worker->ports.of[kind]; kind++) {
        struct link_port *port = worker->ports.of[kind];
        if (port->ops->arm(port) < 0)
            return 0;
        if (port->descriptor < 0)
            longest =
                min_u64(longest, worker->ports.fabric_routes || context->fabric_is_live ? nap : FIRST_CONTACT_NAP);
    }
    store_release(&context->sleeper.armed, true);
    return longest;
}

/* Without `handles` the sleeper could not serve the watches, and would only be woken again and again. */
static void list_files(const struct btl_context *context, bool handles, struct pollfd files[SLEEP_FILES])
{
    files[0] = (struct pollfd){.fd = context->sleeper.signal, .events = POLLIN};
    for (size_t kind = 0; kind < LINK_KINDS; kind++) {
        const struct link_port *port = context->worker.ports.of[kind];
        files[1 + kind] = (struct pollfd){.fd = port ? port->descriptor : -1, .events = POLLIN};
    }
    files[1 + LINK_KINDS] = (struct pollfd){.fd = handles ? context->watches.epoll : -1, .events = POLLIN};
}

/* A thread that has let go of its context's lock in a wait, and what it must undo when it comes back. */
struct absence {
    struct btl_context *context;
    enum hold *hold;
    enum { ONLY_PAUSES, SLEEPS_ON_LINKS, SLEEPS_ON_BELL } how;
    bool was_asleep; /* an outer wait, or another thread's, was sleeping on the links already */
};

static void come_back(const struct absence *absence)
{
    struct sleeper *sleeper = &absence->context->sleeper;
    *absence->hold = lock_take(&absence->context->lock);
    if (absence->how == SLEEPS_ON_BELL) {
        atomic_fetch_sub(&sleeper->waiting, 1);
    } else if (absence->how == SLEEPS_ON_LINKS) {
        store_relaxed(&sleeper->asleep, absence->was_asleep);
        store_relaxed(&sleeper->armed, absence->was_asleep);
    }
}

static void end_cancelled_wait(void *data)
{
    const struct absence *absence = data;
    come_back(absence);
    absence->context->awaited = NULL;
    context_stop_waiting(absence->context);
    lock_leave(&absence->context->lock, *absence->hold);
}

/* Polls, and lets pthread_cancel act meanwhile. With no files it only looks for a cancellation. */
static void poll_cancellably(struct absence *absence, struct pollfd *files, const struct timespec *timeout)
{
    int state;
    pthread_cleanup_push(end_cancelled_wait, absence);
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, &state);
    if (files)
        ppoll(files, SLEEP_FILES, timeout, NULL);
    else
        pthread_testcancel();
    pthread_setcancelstate(state, &state);
    pthread_cleanup_pop(0);
}

static bool may_be_cancelled(const struct btl_context *context, const struct wait *wait)
{
    return wait->cancellable && !pool_is_calling_back(context->pool);
}

void context_pause(struct btl_context *context, enum hold *hold, const struct wait *wait)
{
    struct absence absence = {context, hold, ONLY_PAUSES, false};
    lock_leave(&context->lock, *hold);
    sched_yield();
    if (may_be_cancelled(context, wait))
        poll_cancellably(&absence, NULL, NULL);
    come_back(&absence);
}

static void sleep_behind_another(struct btl_context *context, enum hold *hold, uint64_t longest,
                                 const struct wait *wait)
{
    struct sleeper *sleeper = &context->sleeper;
    struct absence absence = {context, hold, SLEEPS_ON_BELL, true};
    atomic_fetch_add(&sleeper->waiting, 1);
    unsigned bell = atomic_load(&sleeper->bell);
    /* We need not arm the links: our turns have woken the thread that sleeps on them, and it arms them again. */
    lock_leave(&context->lock, *hold);
    if (!wait->wakeable || !atomic_load(&sleeper->woken))
        futex_wait(&sleeper->bell, bell, min_u64(longest, SECOND));
    if (may_be_cancelled(context, wait))
        poll_cancellably(&absence, NULL, NULL);
    come_back(&absence);
}

void context_sleep(struct btl_context *context, enum hold *hold, uint64_t longest, const struct wait *wait)
{
    struct sleeper *sleeper = &context->sleeper;
    struct absence absence = {context, hold, SLEEPS_ON_LINKS, load_relaxed(&sleeper->asleep)};
    struct pollfd files[SLEEP_FILES];
    /* Inside a handler the lock stays held, so no other thread could do the waking. */
    if (absence.was_asleep && context->worker.turn.depth == 0) {
        sleep_behind_another(context, hold, longest, wait);
        return;
    }
    struct timespec timeout = timespec_of(min_u64(longest, arm(context, wait->idle)));
    if (!load_relaxed(&sleeper->armed))
        return;
    list_files(context, context->worker.turn.depth == 0 && (!wait->turn || (wait->turn & TURN_HANDLERS)), files);
    store_relaxed(&sleeper->asleep, true);
    lock_leave(&context->lock, *hold);
    if (wait->wakeable && atomic_load(&sleeper->woken))
        timeout = timespec_of(0);
    if (may_be_cancelled(context, wait))
        poll_cancellably(&absence, files, &timeout);
    else
        ppoll(files, SLEEP_FILES, &timeout, NULL);
    come_back(&absence);
    /* The provider may be at work on a peer's put or get, of which no counter tells. */
    if (files[1 + LINK_FABRIC].revents)
        sleeper->active_at = clock_now();
}

void context_stop_waiting(struct btl_context *context)
{
    if (load_relaxed(&context->sleeper.waiting) && !load_relaxed(&context->sleeper.asleep))
        futex_wake(&context->sleeper.bell);
}

int btl_wake(btl_context *context)
{
    REQUIRE_GIVEN(context);
    struct sleeper *sleeper = &context->sleeper;
    atomic_store(&sleeper->woken, true);
    signal_sleeper(sleeper);
    if (atomic_load(&sleeper->waiting))
        futex_wake(&sleeper->bell);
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
    list_files(context, true, files);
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
    uint64_t longest = arm(context, context_idle_time(context, clock_now(), 0));
    bool news = context_take_foreign_news(context);
    if (atomic_exchange(&sleeper->woken, false) || news || longest == 0 || context->worker.errors.unreported.status)
        return refuse("there is work to do");
    /* Setting the timer also clears an earlier expiry. */
    timerfd_settime(sleeper->timer, 0, &(struct itimerspec){.it_value = timespec_of(longest)}, NULL);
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
