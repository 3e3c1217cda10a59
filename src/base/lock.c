#include "base/lock.h"
#include "base/clock.h"
#include "base/times.h"
#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool membarrier(int command)
{
    return syscall(SYS_membarrier, command, 0, 0) == 0;
}

static bool has_membarrier(void)
{
    long commands = syscall(SYS_membarrier, MEMBARRIER_CMD_QUERY, 0, 0);
    return commands > 0 && (commands & MEMBARRIER_CMD_PRIVATE_EXPEDITED);
}

void locks_prepare_visits(void)
{
    membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
}

void lock_init(struct lock *lock, bool needed)
{
    *lock = (struct lock){.needed = needed, .claimed = true, .mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};
}

void lock_destroy(struct lock *lock)
{
    pthread_mutex_destroy(&lock->mutex);
}

void lock_adopt(struct lock *lock)
{
    /* If the kernel has no membarrier, the lock gets no owner, and every thread takes the mutex. */
    if (lock->needed && has_membarrier())
        store_relaxed(&lock->owner, this_thread());
}

void lock_abandon(struct lock *lock)
{
    if (load_relaxed(&lock->owner) != this_thread())
        return;
    pthread_mutex_lock(&lock->mutex);
    atomic_store(&lock->claimed, true);
    store_relaxed(&lock->owner, NULL);
    pthread_mutex_unlock(&lock->mutex);
}

void lock_follow_user(struct lock *lock, bool follows)
{
    pthread_mutex_lock(&lock->mutex);
    atomic_store(&lock->claimed, true);
    store_relaxed(&lock->owner, NULL);
    lock->follows_user = follows;
    pthread_mutex_unlock(&lock->mutex);
}

void lock_set_contended(struct lock *lock, bool contended)
{
    store_relaxed(&lock->contended, contended);
}

/* Each claim costs a membarrier. When other threads keep using the lock, its owner takes the mutex too for a while.
 * Forgets old claims, and returns whether that is so. */
static bool weigh_claims(struct lock *lock)
{
    enum { MANY_CLAIMS = 32 };
    if (lock->claims && clock_coarse() - lock->first_claim_at > CHECK_PERIOD)
        lock->claims = 0;
    return lock->claims >= MANY_CLAIMS;
}

static bool take_mutex(struct lock *lock, bool wait)
{
    if (!wait)
        return !load_relaxed(&lock->wanted) && pthread_mutex_trylock(&lock->mutex) == 0;
    if (pthread_mutex_trylock(&lock->mutex) != 0) {
        atomic_fetch_add(&lock->wanted, 1);
        pthread_mutex_lock(&lock->mutex);
        atomic_fetch_sub(&lock->wanted, 1);
    }
    return true;
}

static enum hold enter(struct lock *lock, bool wait)
{
    if (!take_mutex(lock, wait))
        return HOLD_NONE;
    if (lock->follows_user && wait && lock->visits == 0 && load_relaxed(&lock->owner) != this_thread())
        lock_adopt(lock);
    if (load_relaxed(&lock->owner) == this_thread() && !load_relaxed(&lock->contended) && lock->visits == 0 &&
        !weigh_claims(lock)) {
        store_relaxed(&lock->inside, 1);
        store_relaxed(&lock->claimed, false);
        pthread_mutex_unlock(&lock->mutex);
        return HOLD_OWNER;
    }
    if (!load_relaxed(&lock->claimed)) {
        if (!wait && load_relaxed(&lock->inside)) {
            pthread_mutex_unlock(&lock->mutex);
            return HOLD_NONE;
        }
        atomic_store(&lock->claimed, true);
        if (!membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)) {
            locks_prepare_visits();
            membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
        }
        if (wait && lock->claims++ == 0)
            lock->first_claim_at = clock_coarse();
    }
    /* The owner may have entered before our claim, so wait until it has left. */
    while (lock->visits == 0 && load_acquire(&lock->inside)) {
        if (!wait) {
            pthread_mutex_unlock(&lock->mutex);
            return HOLD_NONE;
        }
        sched_yield();
    }
    lock->visits++;
    return HOLD_MUTEX;
}

enum hold lock_visit(struct lock *lock, bool wait)
{
    enum hold hold = enter(lock, wait);
    void (*tripwire)(struct lock * lock) = hold == HOLD_NONE ? NULL : lock->tripwire;
    if (tripwire) {
        lock->tripwire = NULL;
        tripwire(lock);
    }
    return hold;
}

void lock_end_visit(struct lock *lock)
{
    lock->visits--;
    pthread_mutex_unlock(&lock->mutex);
}
