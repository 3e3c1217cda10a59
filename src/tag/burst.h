/* When the program's tagged messages leave. A burst is those to one peer in one round, and the last burst is our guess
 * at the next. */
#pragma once
#include "channel/channel.h"

enum {
    SHORT_BURST = 4, /* in a ring, this many single packets cost less than one that waits for a deadline */
    RING_BATCH = 64, /* a ring gets a long burst in packets of this many, so that its receiver works meanwhile */
};

struct burst {
    uint64_t round;
    unsigned length, length_before;
};

/* Under pack_delay, decides whether a message that finds no open packet leaves at once. In a ring a short burst does
 * not pack. On the fabric a packet costs far more, so there a burst's first message waits for the followers that we
 * expect. delay_note_record still lets it go after a quiet spell. */
static ALWAYS_INLINE void burst_pace(struct burst *burst, struct channel *channel)
{
    const struct worker *worker = channel->worker;
    if (!worker->delay.length)
        return;
    if (burst->round != worker->turn.round)
        *burst = (struct burst){worker->turn.round, .length_before = burst->length};
    if (channel->transmit.in_place && burst->length < SHORT_BURST && burst->length_before <= SHORT_BURST)
        tx_set_round(&channel->transmit.lanes[LANE_OPERATION], burst->round - 1);
    else if (!channel->transmit.in_place && burst->length_before > 1)
        tx_set_round(&channel->transmit.lanes[LANE_OPERATION], burst->round);
}

/* Counts a message that has been sent or packed. */
static ALWAYS_INLINE void burst_count(struct burst *burst, struct channel *channel)
{
    if (unlikely(++burst->length % RING_BATCH == 0) && channel->transmit.in_place)
        channel_transmit(channel, LANE_OPERATION);
}
