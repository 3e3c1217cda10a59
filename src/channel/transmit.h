/* The sending side of a channel: records are packed into packets, which leave as credits allow. */
#pragma once
#include "channel/resend.h"

struct channel;
struct worker;

/* One lane's outgoing packets. */
struct tx_queue {
    uintptr_t cursor, end;         /* the room that is left in the last packet; both are 0 when it takes no more */
    struct fragment *first, *last; /* packets that have yet to leave */
    unsigned queued;               /* how many those are */
    bool bursts; /* records followed the last inline one, so the next asks for no ack: the packet behind it will */
    uint64_t made, sent; /* how many packets have been begun, and how many have left; these counts number them */
    uint64_t round;      /* the worker's round when a record last left at once */
    uint64_t asked;      /* the peer has been asked to acknowledge the packets before this */
};

struct transmit {
    struct tx_queue lanes[LANES];
    struct packet_header header; /* as the next packet will have it; its flow is what we have received and allow */
    union flow theirs;           /* the newest counts from the peer's headers */
    union flow sent;             /* what `theirs.received` will be once the peer has had all that we sent */
    uint16_t told[LANES];        /* the limits that we last sent */
    link_injector inject;        /* for inline sends: the link's own, or resend_inject */
    void *injector;              /* its first argument */
    size_t max_inject;
    size_t gather;       /* the size up to which a packet takes more records */
    size_t long_gather;  /* and if those are of LONG_RECORD bytes or more */
    size_t packed_rdma;  /* puts and gets up to this size go by record even where the link could do them */
    size_t inline_limit; /* the largest packet that may be sent inline now */
    uint64_t bytes;      /* of all packets that have left */
    unsigned queued;     /* packets on all lanes that have yet to leave */
    unsigned kept;       /* packets that have left, and are kept for resending */
    unsigned posted;     /* requests of any kind that the link has yet to give back */
    bool stalled;        /* the link refused the latest thing that we tried */
    uint8_t pending;     /* enum pending_control */
    bool in_place;       /* inline packets are built in the peer's ring */
    bool keeps;          /* the link can lose packets */
};

/* A worker's fragments. */
struct transmit_pool {
    unsigned answer_room;   /* requests and operations wait while this many packets of answers do; 0 with no reserve */
    unsigned spare_credits; /* what is left of `credit_pool` */
    struct fragment_pool fragments;
    struct stock kept;
    struct fragment *reserve; /* for an answer when memory has run out */
};

/* From this size a few records would fill a usual packet. */
enum { LONG_RECORD = 4 << 10 };

/* Flags for sending, beside enum btl_flags. */
enum {
    POST_FORCED = 1 << 16,  /* the record is an answer, which no limit refuses */
    POST_LATER = 1 << 17,   /* pack the record even if it is a lone one */
    POST_ASKING = 1 << 18,  /* have the record acknowledged at once, since a flush is sure to follow */
    POST_QUIETLY = 1 << 19, /* a refusal is not the program's, and is not counted */
    POST_AWAITED = 1 << 20, /* an operation waits for the record's acknowledgement */
    POST_TRACKED = 1 << 21, /* an operation waits for its packet to leave; see upcalls.packet_left */
};

void transmit_init(struct channel *channel);
void worker_refill_reserve(struct worker *worker);

/* Sends a record, or packs it. */
int channel_post(struct channel *channel, enum lane lane, const struct record_parts *parts, unsigned flags);
/* Does channel_post for a request whose body stands in the program's fragment, which becomes the packet. */
int channel_post_fragment(struct channel *channel, struct record record, struct fragment *fragment, unsigned flags);
/* Returns whether a part of `span` bytes fits the lane's open packet, or would begin one that can leave at once. It may
 * send what is queued. */
bool channel_make_room(struct channel *channel, enum lane lane, size_t span);
void channel_track_last_packet(struct channel *channel, enum lane lane);
/* Sends what is queued on a lane, as far as credits and the link allow. Returns how many packets left. */
unsigned channel_transmit(struct channel *channel, enum lane lane);
/* Sends a control packet, or a copy of one that was lost, and releases the fragment. */
int transmit_unqueued(struct channel *channel, struct link_route *route, struct fragment *fragment, unsigned form,
                      uint16_t sequence, size_t size);

/* Call it after each change to the connection's state or to a hold on our acknowledgements. */
void transmit_update_inline_limit(struct channel *channel);
/* Lets the open packets take no more records, which sends the fast paths to the checks of the slow ones. */
void transmit_close_packets(struct channel *channel);
void transmit_drop_packets(struct channel *channel);

/* Takes `span` bytes of a lane's open packet, or returns NULL. */
static ALWAYS_INLINE char *tx_claim(struct tx_queue *queue, size_t span)
{
    uintptr_t at = queue->cursor;
    if (unlikely(at + span > queue->end))
        return NULL;
    queue->cursor = at + span;
    return never_null((char *)at);
}

/* POST_ASKING, for the record that was claimed last. */
static ALWAYS_INLINE void tx_ask_ahead(struct tx_queue *queue, uint64_t round)
{
    queue->last->sending.form |= PACKET_ASKS;
    queue->bursts = queue->round == round;
}
