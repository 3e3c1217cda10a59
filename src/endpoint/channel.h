/* A channel: the traffic between one context of ours and one of a peer's, with its order and credits. */
#pragma once
#include "endpoint/hub.h"

struct operation_queue {
    struct operation *first, *last;
};

/* The sending side of a lane. */
struct outlet {
    uintptr_t cursor, end;                    /* the room in the last packet; both 0 when it takes no more */
    struct fragment *first, *last;            /* packets that have yet to leave */
    unsigned waiting;                         /* how many */
    uint64_t made, sent;                      /* packets so far, which number them */
    uint64_t round;                           /* the hub's, when a record last left at once */
    uint64_t flush_mark;                      /* the latest flush waits for the packets before this */
    uint64_t asked;                           /* an acknowledgement is on its way for the packets before this */
    struct operation_queue watchers, leavers; /* complete when their packet is acknowledged, or has left */
    uint64_t stalled_at, stalled_since;       /* see watch.c */
    unsigned stalled_answers;
    bool bursts; /* the latest lone record had followers, whose packet asked for both */
};

/* The receiving side. */
struct inlet {
    uint16_t turn;      /* the packet to read next */
    uint16_t expected;  /* the first that has not arrived */
    uint16_t overtaken; /* how many packets still to come were asked about */
    struct parcel *held;
};

/* No acknowledgement may pass a fault, so ours stand still until the peer has had that. */
struct freeze {
    uint64_t until; /* the results that it must have had; 0 if there is no freeze */
    uint16_t received[LANE_RESULT];
};

/* Packets that are not on a lane, and that the channel has yet to send. */
enum debt {
    OWES_HELLO = 1 << 0,
    OWES_WELCOME = 1 << 1,
    OWES_STATUS = 1 << 2,
    OWES_QUESTION = 1 << 3,
    OWES_ANSWER = 1 << 4,
    OWES_GOODBYE = 1 << 5,
    OWED_BY_ANY_PACKET = OWES_STATUS | OWES_ANSWER,
};

enum { HEARD = 0x80 };

/* Something of a higher floor's that refers to a channel, and keeps it from being freed. */
struct tenant {
    void (*evict)(struct tenant *tenant); /* at close */
    struct tenant *prev, *next;
};

struct channel {
    struct btl_endpoint *endpoint;
    struct outlet outlets[LANES];
    struct hub *hub;
    struct link_route *route;
    char *heap;       /* the route's */
    size_t heap_size; /* 0 while loads and stores need a further check */
    bool unmappable;
    size_t max_inject, gather;
    size_t packed_rdma; /* puts and gets up to this size go by record even where the link could do them */
    size_t lone_room;   /* for channel_send_alone; 0 unless the channel is open and nothing is amiss */

    struct packet_header header; /* as the next packet will have it; its flow is what we have received and allow */
    union flow theirs;
    union flow expected;  /* their `received`, once they have had all that we sent */
    unsigned waiting;     /* packets on all lanes */
    uint16_t told[LANES]; /* the limits that the peer last heard */
    struct inlet inlets[LANES];
    uint16_t window;
    uint16_t borrowed; /* of the window, from the strangers' pool */
    uint8_t debts;
    bool open;     /* the peer's id for the channel is known */
    uint8_t heard; /* since the last visit: HEARD, and the forms of the packets */
    bool owed;     /* at the last visit, an answer */
    bool stalled;  /* the link refused the latest thing that we tried */
    bool is_busy, is_holding, is_unsettled;
    bool yielded; /* the head of the queue could go on, but has had its share of this progress call */
    bool said_goodbye;
    int status;  /* not 0 once it has failed */
    int refusal; /* not 0 if it exists only to say this */
    bool cleaned;
    uint8_t lost_hellos;
    unsigned doom; /* visits since the peer was seen to be gone */

    /* The first is in force. Later faults gather in the second, or a stream of them would never let it end. */
    struct freeze freezes[2];

    struct operation *operations; /* oldest first */
    unsigned operation_count;
    unsigned announced; /* of those, large sends: no limit may keep back the one that the receiver is waiting for */
    struct operation_queue queue; /* wait for their turn to start */
    unsigned flying;              /* transfers and atomics that the link has */
    unsigned posted;              /* all requests that the link has */
    uint64_t fence_mark;          /* what could overtake a record waits for the packets before this */
    uint64_t flush_serial;
    struct setback *error; /* for the next flush */
    int error_status;
    unsigned expecting;

    struct link_route *target_route; /* for the provider's RMA and atomics, where `route` will not do */
    struct tenant *tenants;
    struct tenant *landing; /* the large message that the requests wait for */
    uint32_t offers;        /* announced payloads that the program has yet to fetch */

    uint32_t id;
    uint16_t far_context;
    uint64_t quiet_since, probed_at, probe_gap, parting_since;
    struct channel *sibling, *next_busy, *next_holding, *prev, *next; /* the last two in `unsettled` */
};

/* Matches no endpoint and has no room, so that the fast paths need no test for NULL. */
extern struct channel no_channel;

/* channel.c */
COLD int channel_open_home(struct hub *hub, struct btl_endpoint *endpoint, struct channel **channel);
/* Takes over the caller's hold on the endpoint, whatever the result. */
int channel_create(struct hub *hub, struct btl_endpoint *endpoint, unsigned far_context, const struct port_names *names,
                   struct channel **created);
void channel_destroy(struct channel *channel);
int channel_fabric_route(struct channel *channel, struct link_route **route);
void channel_widen(struct channel *channel);

enum { SLOT_BITS = 20, SLOT_MASK = (1 << SLOT_BITS) - 1 };

static inline struct channel *channel_by_id(const struct hub *hub, uint32_t id)
{
    uint32_t slot = id & SLOT_MASK;
    return likely(slot < hub->slot_count && hub->slots[slot].id == id) ? hub->slots[slot].channel : NULL;
}

static ALWAYS_INLINE struct channel *channel_peek(const struct hub *hub, const struct btl_endpoint *endpoint)
{
    return likely(endpoint->index < hub->endpoints) ? hub->by_endpoint[endpoint->index].home : &no_channel;
}

/* The channel that this context's requests to a living endpoint take. */
static ALWAYS_INLINE int channel_home(struct hub *hub, struct btl_endpoint *endpoint, struct channel **channel)
{
    *channel = channel_peek(hub, endpoint);
    if (unlikely((*channel)->endpoint != endpoint))
        return channel_open_home(hub, endpoint, channel);
    return endpoint_check(endpoint);
}

static inline struct channel *channels_to(const struct hub *hub, const struct btl_endpoint *endpoint)
{
    return endpoint->index < hub->endpoints ? hub->by_endpoint[endpoint->index].first : NULL;
}

static inline void channel_mark_busy(struct channel *channel)
{
    struct hub *hub = channel->hub;
    if (channel->is_busy)
        return;
    channel->is_busy = true;
    channel->next_busy = NULL;
    *(hub->busy ? &hub->last_busy->next_busy : &hub->busy) = channel;
    hub->last_busy = channel;
}

static inline void channel_owe(struct channel *channel, unsigned debts)
{
    channel->debts |= (uint8_t)debts;
    channel_mark_busy(channel);
}

static inline void channel_mark_unsettled(struct channel *channel)
{
    if (unlikely(!channel->is_unsettled)) {
        channel->is_unsettled = true;
        DL_APPEND(channel->hub->unsettled, channel);
    }
}

static inline uint64_t channel_acknowledged(const struct channel *channel, enum lane lane)
{
    uint64_t sent = channel->outlets[lane].sent;
    return sent - (uint16_t)((uint16_t)sent - channel->theirs.received[lane]);
}

/* Whether the answers to an asking lane have backed up, so that it must wait. */
static inline bool channel_is_congested(const struct channel *channel, enum lane asking)
{
    return channel->outlets[asking + 1].waiting >= channel->hub->answer_room;
}

/* send.c. A record is claimed, written, and committed, with no other call on the channel in between. */
enum {
    SEND_FORCED = 1 << 8,   /* an answer, which no limit refuses */
    SEND_LATER = 1 << 9,    /* pack it even if it is the first */
    SEND_ASKING = 1 << 10,  /* have it acknowledged at once, since a flush is sure to follow */
    SEND_QUIETLY = 1 << 11, /* a refusal is not the program's, and is not counted */
};

static ALWAYS_INLINE char *outlet_claim(struct outlet *outlet, size_t span)
{
    uintptr_t at = outlet->cursor;
    if (unlikely(at + span > outlet->end))
        return NULL;
    outlet->cursor = at + span;
    if (!at)
        __builtin_unreachable();
    return (char *)at;
}

/* SEND_ASKING, for the record that was claimed last. */
static ALWAYS_INLINE void outlet_ask_ahead(struct outlet *outlet, uint64_t round)
{
    outlet->last->form |= PACKET_ASKS;
    outlet->bursts = outlet->round == round;
}

int channel_claim(struct channel *channel, enum lane lane, size_t span, unsigned flags, char **at);
/* Like channel_claim, for a packet whose one record is in the program's fragment already. */
int channel_adopt(struct channel *channel, enum lane lane, struct fragment *fragment, size_t span, unsigned flags);
/* `operation`, unless NULL, finishes as `flags` say. Only BTL_NOW can fail, which takes the record back. */
int channel_commit(struct channel *channel, enum lane lane, unsigned flags, struct operation *operation);

/* Has an operation finish once the latest packet of a lane, which has yet to leave, has left. */
void channel_watch_leaving(struct channel *channel, struct fragment *fragment, struct operation *operation);

/* Books a packet that the link has taken. */
static ALWAYS_INLINE void channel_note_packet(struct channel *channel)
{
    channel->debts &= (uint8_t)~OWED_BY_ANY_PACKET;
    memcpy(channel->told, channel->header.flow.limit, sizeof channel->told);
    tally(&channel->hub->counters.packets_sent, 1);
}

/* All three steps. With a completion it makes the operation that reports to it. */
int channel_post(struct channel *channel, enum lane lane, struct record record, const void *head, const void *body,
                 unsigned flags, struct btl_completion *completion);
/* Likewise for an operation that exists. It stays the caller's after an error. */
int channel_post_for(struct channel *channel, enum lane lane, struct record record, const void *head, const void *body,
                     unsigned flags, struct operation *operation);

/* Sends what waits on a lane, as far as credits and the link allow. Returns how many packets left. */
unsigned channel_pump(struct channel *channel, enum lane lane);
/* Sends a packet that is on no lane, and releases the fragment. */
int channel_send_control(struct channel *channel, struct fragment *fragment, unsigned form, size_t size);

/* control.c */
void channel_pay_debts(struct channel *channel);
void control_arrived(struct hub *hub, struct channel *channel, const struct packet_header *header, const char *body,
                     size_t size);

/* receive.c */
bool channel_take_flow(struct channel *channel, const struct packet_header *header);
void channel_drop_parcels(struct channel *channel, bool all);

/* results.c */
void results_register(struct node *node);
/* Answers a record that awaits it. */
void channel_answer(struct channel *channel, uint16_t operation, const void *result, size_t size);
/* Tells the sender that a record in the packet being read could not be carried out. */
COLD void channel_fault(struct channel *channel, enum lane lane, uint16_t operation, int status);
/* Tells it that an operation which awaits an answer has failed. */
COLD void channel_decline(struct channel *channel, uint16_t operation, int status);

/* failure.c. Failing only marks the channel, so it is safe anywhere; hub_serve cleans up. */
COLD void channel_fail(struct channel *channel, int status);
/* Fails it for an error of the link's, whose cause this thread has just stated. */
COLD void channel_fail_link(struct channel *channel, int status);
COLD void channel_lose_packet(struct channel *channel, const struct packet_header *header, int status);
void channel_clean(struct channel *channel);
/* Keeps a failure for the next flush. */
COLD void channel_keep_error(struct channel *channel, int status);

/* settle.c. A flush marks what it waits for, and then asks until that has been confirmed. */
void channel_ask(struct channel *channel, enum lane lane);
void hub_begin_flush(struct hub *hub, const struct btl_endpoint *endpoint);
bool hub_is_flushed(struct hub *hub, const struct btl_endpoint *endpoint);
int hub_take_error(struct hub *hub, const struct btl_endpoint *endpoint);
bool channel_is_unconfirmed(const struct channel *channel);
/* Whether a flush, or with a completion a wait, depends on a handler running somewhere. */
bool hub_needs_handlers(const struct hub *hub, const struct btl_endpoint *endpoint,
                        const struct btl_completion *completion);
/* Whether all that was posted has left this process. */
bool hub_is_drained(const struct hub *hub);
