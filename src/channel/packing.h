/* When a packet leaves. This is the only rule, and the floors above keep none of their own.
 *
 * A lone record leaves at once: the first on its lane in a round. Those that follow it, and messages whose sender does
 * not wait for them, gather in a packet. That leaves when it is full, pushed, waited for, tested or due.
 *
 * Each turn ends a round and sends the packets, except that under pack_delay a turn that only polls holds them for as
 * long as the program keeps sending. A program that makes no turn is served by the background thread. So the rule adds
 * no test to a send. */
#pragma once
#include "base/clock.h"
#include "base/util.h"

struct channel;
struct worker;

struct packing {
    uint64_t delay; /* pack_delay */
    uint64_t due;   /* when the packets that polls are holding must leave, or NEVER */
    uint64_t round_began;
    uint64_t round_step; /* by how much a turn advances the round: 0 while it holds, and otherwise 1 */
    uint64_t posts;      /* worker_posts, as of the latest poll */
    unsigned idle_polls; /* how many polls in a row have found that unchanged */
    bool holds;
};

/* After this many polls with nothing posted between them, a program is taken to be waiting. */
enum { IDLE_POLLS = 8 };

void worker_set_delay(struct worker *worker, uint64_t delay);

/* Call it before a record opens a packet. It ends a round that has lasted long, so that a record after a quiet spell is
 * a lone one. */
void packing_note_record(struct worker *worker);
/* Under pack_delay: decides whether the turn that begins holds the open packets. Only one that `polls` may. */
void packing_begin_turn(struct worker *worker, bool polls);
/* In a turn that holds: whether a lane's packet, for which no operation and no flush waits, stays open. */
bool packing_holds_lane(struct channel *channel, unsigned lane);
