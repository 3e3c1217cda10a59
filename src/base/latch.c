#include "base/latch.h"
#include "base/host.h"
#include <btl/accumulate.h>
#include <sched.h>
#include <unistd.h>

_Atomic pid_t latch_self;

void latches_prepare(void)
{
    store_relaxed(&latch_self, getpid());
}

/* A holder that is slow to leave has lost its core, or has died. */
void latch_take_slowly(struct btl_latch *latch)
{
    enum { SPINS = 256, YIELDS_PER_CHECK = 256 };
    for (uint64_t tries = 1;; tries++) {
        pid_t holder = load_relaxed(&latch->holder);
        bool is_free = !holder || (tries % (SPINS + YIELDS_PER_CHECK) == 0 && process_has_exited(holder));
        if (is_free && atomic_compare_exchange_strong(&latch->holder, &holder, load_relaxed(&latch_self)))
            return;
        if (tries > SPINS)
            sched_yield();
    }
}

void btl_latch_take(btl_latch *latch)
{
    if (latch)
        latch_take(latch);
}

void btl_latch_leave(btl_latch *latch)
{
    if (latch)
        latch_leave(latch);
}
