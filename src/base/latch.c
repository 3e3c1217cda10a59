#include "base/latch.h"
#include "base/host.h"
#include <sched.h>

/* A holder that is slow to leave has lost its core, or has died. */
void latch_take_slowly(struct latch *latch, pid_t self)
{
    enum { SPINS = 256, YIELDS_PER_CHECK = 256 };
    for (uint64_t tries = 1;; tries++) {
        pid_t holder = load_relaxed(&latch->holder);
        bool is_free = !holder || (tries % (SPINS + YIELDS_PER_CHECK) == 0 && process_has_exited(holder));
        if (is_free && atomic_compare_exchange_strong(&latch->holder, &holder, self))
            return;
        if (tries > SPINS)
            sched_yield();
    }
}
