/* Locks, as queues in which each PE waits on its own word and is let in by the one before it. */
#include "atomics.h"
#include "waits.h"

/* A lock's long. Both halves name a PE by its number plus one, so that a lock begins as 0. */
struct lock {
    uint32_t last;          /* only at the lock's home: the PE at the queue's end */
    _Atomic uint32_t state; /* the PE behind us in the queue, and these bits */
};

enum {
    FOLLOWER = (1 << 29) - 1,
    IS_GRANTED = 1 << 29,
    IS_WANTED = 1 << 30, /* a thread of this PE holds the lock or is in its queue */
};

_Static_assert(sizeof(struct lock) <= sizeof(long), "a lock must fit a long");

/* Locks are spread over the PEs by their offsets, which are the same on all. */
static int home_of(const char *call, const struct lock *lock)
{
    return (int)(place_of(call, lock, sizeof *lock, 0, WRITES).offset / sizeof *lock % runtime.pes);
}

static uint32_t replace_last(const char *call, struct lock *lock, const uint32_t *expected, uint32_t desired)
{
    uint32_t before;
    do_atomic(call, SHMEM_CTX_DEFAULT, &lock->last, home_of(call, lock),
              (struct atomic){expected ? OP_COMPARE_SWAP : BTL_SWAP, sizeof before, &desired, expected, &before, true});
    return before;
}

static void tell(const char *call, struct lock *lock, uint32_t whom, uint32_t bits)
{
    do_atomic(call, SHMEM_CTX_DEFAULT, (const void *)&lock->state, (int)whom - 1,
              (struct atomic){BTL_OR, sizeof bits, &bits, NULL, NULL, false});
    if (!runtime.all_are_near)
        btl_push(runtime.info.context);
}

static uint32_t own_name(void)
{
    return (uint32_t)runtime.info.rank + 1;
}

static int claim_for_thread(void *lock)
{
    return atomic_compare_exchange_strong(&((struct lock *)lock)->state, &(uint32_t){0}, IS_WANTED);
}

static int is_granted(void *lock)
{
    return (atomic_load(&((struct lock *)lock)->state) & IS_GRANTED) != 0;
}

static int has_follower(void *lock)
{
    return (atomic_load(&((struct lock *)lock)->state) & FOLLOWER) != 0;
}

DEFINE(void, set_lock, (long *lock))
{
    struct lock *halves = (struct lock *)lock;
    home_of(CALL, halves);
    wait_for(CALL, claim_for_thread, halves);
    uint32_t before = replace_last(CALL, halves, NULL, own_name());
    if (!before)
        return;
    tell(CALL, halves, before, own_name());
    wait_for(CALL, is_granted, halves);
}

DEFINE(int, test_lock, (long *lock))
{
    struct lock *halves = (struct lock *)lock;
    home_of(CALL, halves);
    if (claim_for_thread(halves)) {
        if (replace_last(CALL, halves, &(uint32_t){0}, own_name()) == 0)
            return 0;
        atomic_store(&halves->state, 0);
    }
    give_way(CALL);
    return 1;
}

DEFINE(void, clear_lock, (long *lock))
{
    struct lock *halves = (struct lock *)lock;
    uint32_t name = own_name();
    home_of(CALL, halves);
    if (!(atomic_load(&halves->state) & IS_WANTED))
        die("the lock at %p is not held", (void *)lock);
    quiet(CALL, SHMEM_CTX_DEFAULT);
    if (has_follower(halves) || replace_last(CALL, halves, &name, 0) != name) {
        wait_for(CALL, has_follower, halves);
        tell(CALL, halves, atomic_load(&halves->state) & FOLLOWER, IS_GRANTED);
    }
    atomic_store(&halves->state, 0);
}
