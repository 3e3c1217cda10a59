/* A fair lock for readers and writers, as its owner or a peer that maps it changes it. */
#include "parts.h"

static uint32_t count_ahead(uint32_t ticket, uint32_t entered)
{
    return (int32_t)(ticket - entered) > 0 ? ticket - entered : 0;
}

/* `inside` alone keeps writers apart from all others, and the tickets only decide who comes first. */
void lock_take_step(struct lock *lock, struct lock_step *step)
{
    if (!step->has_ticket) {
        memcpy(step->ticket, lock->asked, sizeof step->ticket);
        lock->asked[step->mode]++;
    }
    step->has_ticket = true;
    step->ahead = 0;
    for (unsigned mode = step->mode == MODE_SHARED ? MODE_EXCLUSIVE : MODE_SHARED; mode < MODES; mode++)
        step->ahead +=
            lock->inside[mode] + (step->is_impatient ? 0 : count_ahead(step->ticket[mode], lock->entered[mode]));
    lock->entered[step->mode] += !step->ahead;
    lock->inside[step->mode] += !step->ahead;
}
