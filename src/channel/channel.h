/* A channel: the traffic between one context of ours and one of a peer's, in order and under credits. */
#pragma once
#include "channel/lease.h"
#include "channel/receive.h"
#include "channel/status.h"
#include "channel/worker.h"

/* Something of a higher floor's that refers to a channel, and keeps it from being freed. */
struct channel_ref {
    void (*drop)(struct channel_ref *ref); /* at close; it must call channel_remove_ref */
    struct channel_ref *prev, *next;
};

/* The channel's places on its worker's lists. */
struct channel_lists {
    bool is_busy, is_holding, is_unflushed;
    struct channel *next_busy, *next_holding, *prev_unflushed, *next_unflushed;
    struct channel *sibling; /* the next channel to the same endpoint */
    struct channel_ref *refs;
};

/* The order matters: channel.h tells groups of states apart by comparison. */
enum channel_state {
    CHANNEL_OPENING,   /* we have said hello, and records wait for the peer's id for the channel */
    CHANNEL_REOPENING, /* the link has failed us; records wait for the welcome to a new hello */
    CHANNEL_OPEN,      /* records flow both ways */
    CHANNEL_CLOSING,   /* we have said goodbye, and take no more records */
    CHANNEL_REFUSING,  /* the channel exists only to tell a peer why its hello is refused */
    CHANNEL_FAILED,    /* the peer is lost or has closed; the next worker_serve cleans up */
    CHANNEL_CLOSED,    /* cleaned up; the channel is freed once nothing refers to it */
};

/* What traffic has shown of the peer since the keepalive last looked. */
struct signs {
    bool heard;         /* a packet has come from it, or a native operation has ended */
    bool transferred;   /* a native operation has ended */
    bool spoke;         /* a packet of ours has left */
    unsigned expecting; /* waits for a message from it, while which it owes an answer; see btl_expect */
};

struct channel {
    struct btl_endpoint *endpoint;
    struct worker *worker;
    struct link_route *route; /* the one that packets take now */
    uint32_t id;
    enum channel_state state;
    uint16_t far_context;
    unsigned waiters; /* things of higher floors that acknowledgements or credits may move on */
    struct signs signs;
    struct transmit transmit;
    struct resend resend;
    struct receive_side receive;
    struct round_trip round_trip;
    struct lease lease;
    struct channel_lists lists;
    FLOOR_STATE(30) operations; /* see operation/operation.h */
    FLOOR_STATE(5) rma;         /* see rdma/rdma.h */
    FLOOR_STATE(13) transfers;  /* see transfer/transfers.h */
    FLOOR_STATE(3) payloads;    /* see message/message.h */
    FLOOR_STATE(1) tag;         /* see tag/peer.h */
};

/* channel.c. A zeroed channel is first told whom it joins. Once it has a route it is started, in CHANNEL_OPENING. */
void channel_init(struct channel *channel, struct worker *worker, struct btl_endpoint *endpoint, unsigned far_context);
int channel_start(struct channel *channel);
/* For a channel that has sent nothing yet, and has been given another route. */
void channel_restart(struct channel *channel, unsigned far_context);
void channel_set_state(struct channel *channel, enum channel_state state);
/* Fails a channel and its endpoint, for the stated cause. It only marks them, so it is safe at any depth. */
COLD void channel_fail(struct channel *channel, int status);
/* Drops the packets of a channel that has failed, but for messages that we have acknowledged. */
void channel_drop_packets(struct channel *channel);
/* Undoes channel_start, and releases the endpoint. */
void channel_end(struct channel *channel);

static inline void channel_set_route(struct channel *channel, struct link_route *route)
{
    channel->route = route;
}

static inline void channel_set_far_id(struct channel *channel, uint32_t id)
{
    channel->transmit.header.channel = id;
}

static inline void channel_set_stalled(struct channel *channel, bool stalled)
{
    channel->transmit.stalled = stalled;
}

static ALWAYS_INLINE void channel_add_waiters(struct channel *channel, int change)
{
    channel->waiters += (unsigned)change;
}

/* Bytes have moved by RDMA, which is as good a sign of life as a packet. */
static inline void channel_note_transfer(struct channel *channel)
{
    channel->signs.heard = channel->signs.transferred = true;
}

static inline void channel_forget_signs(struct channel *channel)
{
    channel->signs = (struct signs){.expecting = channel->signs.expecting};
}

/* Begins or ends a wait for a message. An end with no wait begun does nothing. */
static ALWAYS_INLINE void channel_expect(struct channel *channel, bool expecting)
{
    if (expecting)
        channel->signs.expecting++;
    else if (channel->signs.expecting)
        channel->signs.expecting--;
}

/* Whether we know the peer's id for the channel. */
static inline bool channel_knows_peer(const struct channel *channel)
{
    return channel->transmit.header.channel != NO_CHANNEL;
}

static inline bool channel_admits(const struct channel *channel, uint64_t token)
{
    return token == channel->worker->token || (token && token == load_relaxed(&channel->endpoint->ticket));
}

/* Whether the next packet must be kept for resending. An early one is lost if the peer cannot take our hello. */
static inline bool channel_keeps_packets(const struct channel *channel)
{
    return channel->transmit.keeps || !channel_knows_peer(channel);
}

/* Whether the provider or the peer may be left to move the caller's bytes; see the parameter `abortable`. */
static inline bool channel_may_lend(const struct channel *channel)
{
    return !channel->worker->shared->params.abortable || channel->route->link->connects;
}

/* Whether records may be sent now. */
static inline bool channel_is_open(const struct channel *channel)
{
    return channel->state == CHANNEL_OPEN || channel->state == CHANNEL_CLOSING;
}

/* Records may overtake the welcome, so a channel takes them before it is open. */
static inline bool channel_takes_records(const struct channel *channel)
{
    return channel->state < CHANNEL_CLOSING;
}

/* If so, the endpoint has the status and the cause. */
static inline bool channel_has_failed(const struct channel *channel)
{
    return channel->state >= CHANNEL_FAILED;
}

static inline bool channel_has_tag_state(const struct channel *channel)
{
    return channel->tag.opaque[0];
}

static inline bool channel_holds_acks(const struct channel *channel)
{
    return channel->receive.ack_holds[0].until != 0;
}

static inline struct channel *channel_by_id(const struct worker *worker, uint32_t id)
{
    struct channel *channel = ids_find(&worker->channels.by_index, id & CHANNEL_INDEX_MASK);
    return likely(channel && channel->id == id) ? channel : NULL;
}

/* The home channel of an endpoint if there is one. The caller checks that the result's endpoint is that one. */
static ALWAYS_INLINE struct channel *channel_peek(const struct worker *worker, const struct btl_endpoint *endpoint)
{
    const struct channel_table *table = &worker->channels;
    return likely(endpoint->index < table->endpoints) ? table->by_endpoint[endpoint->index].home : &no_channel;
}

/* The first of a worker's channels to an endpoint. */
static inline struct channel *channels_to(const struct worker *worker, const struct btl_endpoint *endpoint)
{
    const struct channel_table *table = &worker->channels;
    return endpoint->index < table->endpoints ? table->by_endpoint[endpoint->index].first : NULL;
}

/* Has the next worker_serve attend to the channel. */
static inline void channel_mark_busy(struct channel *channel)
{
    struct work_lists *lists = &channel->worker->lists;
    if (channel->lists.is_busy)
        return;
    channel->lists.is_busy = true;
    channel->lists.next_busy = NULL;
    *(lists->busy ? &lists->last_busy->lists.next_busy : &lists->busy) = channel;
    lists->last_busy = channel;
}

/* Adds to the pending control packets, which the next worker_serve sends. */
static inline void channel_send_soon(struct channel *channel, unsigned packets)
{
    channel->transmit.pending |= (uint8_t)packets;
    channel_mark_busy(channel);
}

static inline void channel_withdraw_pending(struct channel *channel, unsigned packets)
{
    channel->transmit.pending &= (uint8_t)~packets;
}

/* Takes the channel that worker_take_busy has led to off the list, and with `again` puts it on the new one. */
static inline void channel_end_serving(struct channel *channel, bool again)
{
    channel->lists.is_busy = false;
    if (again)
        channel_mark_busy(channel);
}

static inline void channel_mark_unflushed(struct channel *channel)
{
    if (unlikely(!channel->lists.is_unflushed)) {
        channel->lists.is_unflushed = true;
        DL_APPEND2(channel->worker->lists.unflushed, channel, lists.prev_unflushed, lists.next_unflushed);
    }
}

static inline void channel_mark_flushed(struct channel *channel)
{
    if (channel->lists.is_unflushed)
        DL_DELETE2(channel->worker->lists.unflushed, channel, lists.prev_unflushed, lists.next_unflushed);
    channel->lists.is_unflushed = false;
}

/* How many packets of a lane the peer has acknowledged. */
static inline uint64_t channel_acknowledged(const struct channel *channel, enum lane lane)
{
    uint64_t sent = channel->transmit.lanes[lane].sent;
    return sent - (uint16_t)((uint16_t)sent - channel->transmit.theirs.received[lane]);
}

/* Whether our answers to a lane of requests or operations have backed up, so that its next record must wait. */
static inline bool channel_is_congested(const struct channel *channel, enum lane asking)
{
    return channel->transmit.lanes[asking + 1].queued >= channel->worker->transmit.answer_room;
}

/* Takes `span` bytes of a lane's open packet for a record that needs no operation, or returns NULL. */
static ALWAYS_INLINE char *channel_claim_open(struct channel *channel, enum lane lane, size_t span)
{
    return tx_claim(&channel->transmit.lanes[lane], span);
}

/* Books the link's answer to a send, transfer or atomic. With 0 the link has the request until it calls `done`. */
static inline void channel_request_posted(struct channel *channel, int result)
{
    channel->transmit.stalled = result == -EAGAIN;
    channel->transmit.posted += result == 0;
}

static inline void channel_request_ended(struct channel *channel)
{
    channel->transmit.posted--;
    if (unlikely(channel_has_failed(channel)))
        channel_mark_busy(channel);
}

static inline void channel_add_ref(struct channel *channel, struct channel_ref *ref,
                                   void (*drop)(struct channel_ref *ref))
{
    ref->drop = drop;
    DL_APPEND(channel->lists.refs, ref);
}

static inline void channel_remove_ref(struct channel *channel, struct channel_ref *ref)
{
    DL_DELETE(channel->lists.refs, ref);
    if (channel_has_failed(channel))
        channel_mark_busy(channel);
}
