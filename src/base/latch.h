/* A latch: a spin lock for a few instructions' work, which processes may share. It outlives a holder that dies. */
#pragma once
#include "base/util.h"
#include <sys/types.h>

struct btl_latch {
    _Atomic pid_t holder; /* or 0 */
};

/* Our pid, cached because getpid would cost more than the latched work. */
extern __attribute__((visibility("hidden"))) _Atomic pid_t latch_self;

/* Call it before a process takes its first latch. That may be a child of one that has called it. */
void latches_prepare(void);
void latch_take_slowly(struct btl_latch *latch);

static ALWAYS_INLINE void latch_take(struct btl_latch *latch)
{
    if (unlikely(!atomic_compare_exchange_weak_explicit(&latch->holder, &(pid_t){0}, load_relaxed(&latch_self),
                                                        memory_order_acquire, memory_order_relaxed)))
        latch_take_slowly(latch);
}

static ALWAYS_INLINE void latch_leave(struct btl_latch *latch)
{
    store_release(&latch->holder, 0);
}
