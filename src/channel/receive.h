/* The receiving side of a channel: packets are checked, put in order, and their records handed upward. */
#pragma once
#include "wire/packet.h"

struct channel;
struct worker;

/* One lane's incoming packets. */
struct rx_queue {
    uint16_t next_to_read;
    uint16_t next_to_arrive;
    uint16_t overtaken;       /* how many of the packets still to come a question has already asked about */
    struct held_packet *held; /* in the order of their sequence numbers */
};

/* After a record fails, we stop advancing our acknowledgements until the peer confirms the fault report. Otherwise its
 * flush could succeed before it hears of the failure. */
struct ack_hold {
    uint64_t until;                 /* the peer must confirm this many result packets; 0 if there is no hold */
    uint16_t received[LANE_RESULT]; /* what we acknowledge meanwhile */
};

struct receive_side {
    struct rx_queue lanes[LANES];
    uint64_t bytes;    /* of all records that have arrived */
    uint16_t window;   /* the credits of each lane */
    uint16_t borrowed; /* how many of those come from the strangers' pool */
    /* The first hold is in force. Later faults gather in the second, or a stream of them would never let it end. */
    struct ack_hold ack_holds[2];
};

void receive_init(struct channel *channel);
/* Raises the window toward `credits`, as far as a stranger's share allows. */
void receive_widen(struct channel *channel);

/* A link_receiver. */
void worker_deliver(void *owner, const void *packet, size_t size);
/* A link_receiver for a link that admits only our own user, and so carries no token. */
void worker_deliver_admitted(void *owner, const void *packet, size_t size);
/* Reads the held packets whose turn has come. */
void worker_read_held(struct worker *worker);

/* Takes the acknowledgements and credits of a header. Returns false if it acknowledges what was never sent. */
bool channel_take_flow(struct channel *channel, const struct packet_header *header);

/* Unless `all`, it spares the messages that we have acknowledged, since the peer takes those to be delivered. */
void receive_drop_packets(struct channel *channel, bool all);
/* At close: drops every held packet. */
void worker_abandon_packets(struct worker *worker);
