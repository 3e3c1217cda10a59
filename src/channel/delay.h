/* pack_delay: packets stay open across btl_progress, until a wait, a flush or the worker's deadline.
 *
 * It adds no test to a send. A round lasts for the delay and not for one turn, so fewer records leave at once. And
 * serving a channel passes over its open packets while the worker `holds`. */
#pragma once
#include "base/clock.h"
#include "base/util.h"

struct channel;
struct worker;

struct delay {
    uint64_t length;             /* 0 turns all of this off */
    _Atomic uint64_t due;        /* when the open packets must leave, or NEVER; the background thread reads it */
    _Atomic uint64_t retry_at;   /* when that thread should see to what was let go but may not have left, or NEVER */
    _Atomic uint64_t busy_until; /* while deadlines keep coming, the thread wakes by itself and needs no system call */
    _Atomic uint64_t period;     /* `length`, for that thread */
    uint64_t round_began;
    uint64_t round_step; /* by how much a turn advances the round: 0 in btl_progress with a delay, and otherwise 1 */
    bool holds;
};

/* How a worker tells the background thread of a deadline. */
struct alarm {
    atomic_uint bell; /* a futex */
    _Atomic uint64_t
        rings_at; /* the thread will wake by itself for deadlines from this on; NEVER while it is working that out */
};

static inline void alarm_set(struct alarm *alarm, uint64_t moment)
{
    atomic_store(&alarm->rings_at, moment);
}

void worker_set_delay(struct worker *worker, uint64_t length);

/* The rest is called only while there is a delay. */

/* Begins a new round if the last has run its time, so that a record after a quiet spell leaves at once. */
void delay_note_record(struct worker *worker);
/* Makes sure that there is a deadline, for a packet that stays open. */
void delay_start(struct worker *worker);
/* Takes the deadline back, after all open packets have been let go. */
void delay_end(struct worker *worker);
/* The part of delay_begin_turn that reads the clock. */
void delay_check_deadlines(struct worker *worker, bool polls);
/* Sets a retry, at least `pause` from now, if something has yet to leave; and otherwise none. */
void delay_retry(struct worker *worker, uint64_t pause);
/* Whether a lane's packet stays open, though it could leave. */
bool delay_holds_lane(struct channel *channel, unsigned lane);
