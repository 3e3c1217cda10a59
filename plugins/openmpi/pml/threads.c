/* Which of the threads that wait under MPI_THREAD_MULTIPLE makes progress.
 *
 * Open MPI has its oldest waiter poll and the others sleep. Beside one thread that is blocked for long, every message
 * of another would then cost a wake-up, and the two would compete for a core. So the newest waiter polls for itself at
 * first, and Open MPI's poller naps while other threads are at work in MPI. */
#include "parts.h"

#include <sched.h>
#include <time.h>
#include <utlist.h>

enum {
    OWN_POLLING_NS = 20000000, /* it outlasts a time slice for which the peer has lost its core */
    NAP_SHARE = 16,            /* a nap adds at most one part in so many to a wait */
    SHORTEST_NAP_NS = 50000,   /* the kernel's timers are no finer */
    LONGEST_NAP_NS = 8000000,
    SECOND_NS = 1000000000,
};

atomic_uint requests_begun;
static struct waiter *_Atomic newest;

/* The threads in Open MPI's own waits, with the newest first. */
static struct waiter *sleepers;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t nap_is_over = PTHREAD_COND_INITIALIZER;

static _Thread_local struct waiter *own_sleeper;
static _Thread_local bool has_woken_sleeper;

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND_NS + now.tv_nsec;
}

bool waiter_advance(struct waiter *waiter)
{
    if (waiter->state == WAITER_NEW) {
        waiter->began_at = now_ns();
        waiter->state = WAITER_POLLING;
        STORE(newest, waiter);
    } else if (waiter->state == WAITER_POLLING &&
               (LOAD(newest) != waiter || now_ns() - waiter->began_at > OWN_POLLING_NS)) {
        waiter->state = WAITER_RESTING;
    }
    return waiter->state == WAITER_POLLING;
}

/* Whether, since this waiter last asked, a request has begun or there has been a progress call besides its own one. */
static bool take_others_activity(struct waiter *waiter)
{
    unsigned round = LOAD(plugin.round), begun = LOAD(requests_begun);
    bool are_busy = round - waiter->round > 1 || begun != waiter->requests_begun;
    waiter->round = round;
    waiter->requests_begun = begun;
    return are_busy;
}

/* Returns when a nap that begins now must end, for the sake of a thread that has waited since `began_at`. Where that is
 * too soon for a nap, it returns false. */
static bool plan_nap(int64_t began_at, struct timespec *end)
{
    int64_t now = now_ns(), length = (now - began_at) / NAP_SHARE;
    int64_t moment = now + (length < LONGEST_NAP_NS ? length : LONGEST_NAP_NS);
    *end = (struct timespec){moment / SECOND_NS, moment % SECOND_NS};
    return length >= SHORTEST_NAP_NS;
}

void waiter_nap(struct waiter *waiter)
{
    struct timespec end;
    if (!take_others_activity(waiter))
        return;
    if (plan_nap(waiter->began_at, &end))
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL);
    else
        sched_yield();
}

/* Open MPI's poller serves all sleepers, so the newest of them limits its nap. */
void sleepers_give_way(void)
{
    struct timespec end;
    /* The woken thread may share our core, and would wait for the rest of our time slice. */
    if (has_woken_sleeper)
        sched_yield();
    has_woken_sleeper = false;
    if (!own_sleeper || !take_others_activity(own_sleeper))
        return;
    pthread_mutex_lock(&mutex);
    bool naps = plan_nap(sleepers->began_at, &end);
    if (naps)
        pthread_cond_clockwait(&nap_is_over, &mutex, CLOCK_MONOTONIC, &end);
    pthread_mutex_unlock(&mutex);
    if (!naps)
        sched_yield();
}

void sleepers_wake(void)
{
    has_woken_sleeper = true;
    pthread_cond_broadcast(&nap_is_over);
}

void waiter_sleep(struct waiter *waiter)
{
    waiter->state = WAITER_ASLEEP;
    waiter->outer = own_sleeper;
    own_sleeper = waiter;
    pthread_mutex_lock(&mutex);
    DL_PREPEND(sleepers, waiter);
    pthread_mutex_unlock(&mutex);
    pthread_cond_broadcast(&nap_is_over);
}

void waiter_wake(struct waiter *waiter)
{
    own_sleeper = waiter->outer;
    pthread_mutex_lock(&mutex);
    DL_DELETE(sleepers, waiter);
    pthread_mutex_unlock(&mutex);
}
