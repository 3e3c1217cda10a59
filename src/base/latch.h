/* A latch: a spin lock for a few instructions' work, which processes may share. It outlives a holder that dies. */
#pragma once
#include "base/util.h"
#include <sys/types.h>

struct latch {
    _Atomic pid_t holder; /* or 0 */
};

void latch_take_slowly(struct latch *latch, pid_t self);

static ALWAYS_INLINE void latch_take(struct latch *latch, pid_t self)
{
    if (unlikely(!atomic_compare_exchange_weak_explicit(&latch->holder, &(pid_t){0}, self, memory_order_acquire,
                                                        memory_order_relaxed)))
        latch_take_slowly(latch, self);
}

static ALWAYS_INLINE void latch_leave(struct latch *latch)
{
    store_release(&latch->holder, 0);
}
