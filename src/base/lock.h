/* A recursive lock that costs its owner no atomic instruction.
 *
 * The owner marks itself inside and then looks for a claim; any other thread takes the mutex, claims, and then looks
 * whether the owner is inside. The visitor's membarrier stands in for the fence that the owner leaves out. A claim
 * stays until the owner next comes by, so a run of visits pays for one barrier. */
#pragma once
#include "base/util.h"
#include <pthread.h>

struct lock {
    bool needed;
    atomic_bool claimed;
    atomic_uint inside; /* how deep the owner is */
    void *_Atomic owner;
    atomic_bool contended; /* several threads use it all the time, so the claim stays */
    unsigned visits;       /* how deep the mutex is held */
    pthread_mutex_t mutex;
};

/* How a lock was taken, which is how it must be left. */
enum hold { HOLD_NONE, HOLD_FREE, HOLD_OWNER, HOLD_MUTEX };

void lock_init(struct lock *lock, bool needed);
void lock_destroy(struct lock *lock);

/* Makes the calling thread the owner. There must be no owner yet. */
void lock_adopt(struct lock *lock);
/* Called by each user that leaves; the lock has no owner afterwards if this was it. */
void lock_abandon(struct lock *lock);
void lock_set_contended(struct lock *lock, bool contended);

enum hold lock_visit(struct lock *lock, bool wait);
void lock_end_visit(struct lock *lock);

/* No other thread may be using the lock. */
static inline void lock_set_needed(struct lock *lock, bool needed)
{
    lock->needed = needed;
}

static inline void *this_thread(void)
{
    return __builtin_thread_pointer();
}

static ALWAYS_INLINE bool lock_enter_as_owner(struct lock *lock)
{
    if (unlikely(load_relaxed(&lock->owner) != this_thread()))
        return false;
    unsigned depth = load_relaxed(&lock->inside);
    store_relaxed(&lock->inside, depth + 1);
    atomic_signal_fence(memory_order_seq_cst);
    if (likely(!load_acquire(&lock->claimed)) || depth)
        return true;
    store_release(&lock->inside, 0);
    return false;
}

static ALWAYS_INLINE void lock_leave_as_owner(struct lock *lock)
{
    store_release(&lock->inside, load_relaxed(&lock->inside) - 1);
}

static ALWAYS_INLINE enum hold lock_take(struct lock *lock)
{
    if (!lock->needed)
        return HOLD_FREE;
    return lock_enter_as_owner(lock) ? HOLD_OWNER : lock_visit(lock, true);
}

/* For a hot path that has a slower one to fall back on: these two make no call. */
static ALWAYS_INLINE bool lock_take_quickly(struct lock *lock)
{
    return !lock->needed || lock_enter_as_owner(lock);
}

static ALWAYS_INLINE void lock_leave_quickly(struct lock *lock)
{
    if (lock->needed)
        lock_leave_as_owner(lock);
}

/* HOLD_NONE when another thread has it. It does not look at `needed`, which is the users' to change. */
static inline enum hold lock_try(struct lock *lock)
{
    return lock_enter_as_owner(lock) ? HOLD_OWNER : lock_visit(lock, false);
}

static ALWAYS_INLINE void lock_leave(struct lock *lock, enum hold hold)
{
    if (hold == HOLD_OWNER)
        lock_leave_as_owner(lock);
    else if (unlikely(hold == HOLD_MUTEX))
        lock_end_visit(lock);
}

/* A plain mutex that a module opened for one thread leaves alone. */
struct guard {
    bool needed;
    pthread_mutex_t mutex;
};

static inline void guard_init(struct guard *guard, bool needed)
{
    *guard = (struct guard){.needed = needed, .mutex = PTHREAD_MUTEX_INITIALIZER};
}

static inline void guard_take(struct guard *guard)
{
    if (guard->needed)
        pthread_mutex_lock(&guard->mutex);
}

static inline void guard_leave(struct guard *guard)
{
    if (guard->needed)
        pthread_mutex_unlock(&guard->mutex);
}
