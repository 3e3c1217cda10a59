/* Windows that grow with the round trip. A sender that runs out of credits on a long wire leases more from its peer,
 * and returns them when it falls idle. Each side takes them from its context's `credit_pool`, since the sender keeps
 * those packets and the receiver may have to hold them. */
#pragma once
#include "wire/packet.h"

struct channel;

/* One packet at a time is timed, from its leaving to its acknowledgement. */
struct round_trip {
    uint64_t least, latest; /* 0 until one has been measured */
    uint64_t began_at;      /* 0 while no packet is being timed */
    uint64_t sequence;
    uint8_t lane;
    bool is_due;          /* the next packet that asks for an acknowledgement will be timed */
    bool had_last_credit; /* so the timed packet has met all the queueing that a full window causes */
};

/* See budget.h. */
struct budget {
    size_t spent;     /* of what the peer allows us */
    size_t owed;      /* what the peer has spent, as far as we have not told it of a refund */
    size_t to_refund; /* the part of that which has been received */
};

struct lease {
    struct budget budgets[SPACES];
    union flow held; /* what we may add to the peer's limits; its `received` stays 0 */
    uint16_t asked;  /* while the peer has yet to answer: the further credits that we have set aside */
    uint16_t lent;   /* how far the peer may exceed our limits */
    bool was_needed; /* since the last keepalive check */
};

/* Times the latest packet of a lane, whose acknowledgement has been asked for. */
void round_trip_begin(struct channel *channel, enum lane lane);
void round_trip_note(struct round_trip *round_trip, uint64_t time);

/* Call it before a packet that takes a lane's last credit, or that a larger budget would have served better. Returns
 * whether that packet must ask for an acknowledgement. */
bool lease_note_shortage(struct channel *channel);
/* Call it when acknowledgements have come while a packet is being timed. */
void lease_note_acknowledgement(struct channel *channel);
/* The keepalive's check. */
void lease_check(struct channel *channel);
void lease_end(struct channel *channel);

const char *lease_read(struct channel *channel, enum lane lane, const char *at, const char *end);
