/* A recursive lock that is biased toward one thread, its owner, which takes it with no atomic instruction.
 *
 * The owner sets `inside` and then reads `claimed`. Any other thread, a visitor, takes the mutex, sets `claimed`, and
 * then reads `inside`. Each side needs a fence between its store and its load, and the visitor's membarrier supplies
 * both. `claimed` stays set until the owner next takes the lock, so a run of visits pays for one barrier. */
#pragma once
#include "base/util.h"
#include <pthread.h>

struct lock {
    bool needed;
    atomic_bool claimed;
    atomic_uint inside; /* how many times the owner holds the lock */
    void *_Atomic owner;
    atomic_bool contended; /* threads share the lock, so the owner too takes the mutex */
    unsigned visits;       /* how many times the mutex is held */
    pthread_mutex_t mutex;
    atomic_uint wanted;                  /* threads that are waiting for the mutex, to whom lock_try gives way */
    void (*tripwire)(struct lock *lock); /* see lock_set_tripwire */
    bool follows_user;                   /* one thread at a time takes it, and whichever does becomes the owner */
    unsigned claims;                     /* by threads that waited for it, since `first_claim_at` */
    uint64_t first_claim_at;
};

/* How a lock was taken, which is how it must be left. */
enum hold {
    HOLD_NONE,  /* not taken: another thread has it */
    HOLD_FREE,  /* no locking is needed */
    HOLD_OWNER, /* by the owner, without the mutex */
    HOLD_MUTEX, /* by a visitor */
};

void lock_init(struct lock *lock, bool needed);
void lock_destroy(struct lock *lock);

/* Registers the process for membarrier, which takes some 10 ms. The first visitor does so if nobody has. */
void locks_prepare_visits(void);

/* Makes the calling thread the owner. There must be no owner yet. */
void lock_adopt(struct lock *lock);
/* Each thread calls this when it stops using the lock. If that thread was the owner, the lock then has none. */
void lock_abandon(struct lock *lock);
void lock_set_contended(struct lock *lock, bool contended);

/* Has `tripwire` called once, under the lock, by the next thread that takes it through the mutex. That is every thread
 * if the caller is a visitor, and otherwise every thread but the owner. So the owner's fast path needs no test. */
static inline void lock_set_tripwire(struct lock *lock, void (*tripwire)(struct lock *lock))
{
    lock->tripwire = tripwire;
}

/* Says whether one thread at a time waits for the lock, so that whichever does can become its owner. No thread may be
 * holding it as the owner. */
void lock_follow_user(struct lock *lock, bool follows);

enum hold lock_visit(struct lock *lock, bool wait);
void lock_end_visit(struct lock *lock);

/* Turns locking on or off. No other thread may be using the lock meanwhile. */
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

/* This pair makes no function call. If taking the lock fails, the hot path must fall back on one that uses
 * lock_take. */
static ALWAYS_INLINE bool lock_take_quickly(struct lock *lock)
{
    return !lock->needed || lock_enter_as_owner(lock);
}

static ALWAYS_INLINE void lock_leave_quickly(struct lock *lock)
{
    if (lock->needed)
        lock_leave_as_owner(lock);
}

/* Returns HOLD_NONE if another thread holds the lock. It ignores `needed`, which the lock's users may be changing. */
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

/* A plain mutex, which is skipped in a module that was opened for one thread. */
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
