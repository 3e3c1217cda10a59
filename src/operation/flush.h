/* What a flush waits for. It marks the present, so that later traffic cannot keep it waiting. */
#pragma once
#include "base/cause.h"
#include "wire/packet.h"
#include <btl/types.h>

struct channel;
struct started_flush;
struct worker;

struct flush {
    uint64_t serial;               /* the latest flush waits for the operations up to this one */
    uint64_t marks[LANES];         /* and for the packets before these */
    struct pending_error error;    /* for the next flush to return */
    struct started_flush *started; /* those of btl_flush_start, oldest first */
};

/* Walks the channels to `endpoint`, or with NULL the unflushed ones. The body may mark the one in hand as flushed. */
#define FLUSHED_CHANNELS_FOREACH(worker, endpoint, channel)                                                        \
    for (struct channel * (channel) = (endpoint) ? channels_to(worker, endpoint) : (worker)->lists.unflushed,      \
                          *following;                                                                              \
         (channel) && (following = (endpoint) ? (channel)->lists.sibling : (channel)->lists.next_unflushed, true); \
         (channel) = following)

/* Whether the peer has yet to acknowledge some message or operation. */
bool channel_is_unconfirmed(const struct channel *channel);

/* Each takes an endpoint, or NULL for everyone. */
void worker_begin_flush(struct worker *worker, const struct btl_endpoint *endpoint);
bool worker_is_flushed(struct worker *worker, const struct btl_endpoint *endpoint);
/* Begins a flush that ends in a completion. After an error, some channels may count on that already. */
int worker_start_flush(struct worker *worker, const struct btl_endpoint *endpoint, struct btl_completion *completion);
/* Ends the started flushes that have nothing left to wait for. */
void channel_end_flushes(struct channel *channel);
/* Ends them all, once a failed channel's other operations have ended. Each says what btl_flush would. */
void channel_fail_flushes(struct channel *channel);
/* For an operation that was still queued when a flush began: has that flush wait for the lane's latest packet. */
void channel_extend_flushes(struct channel *channel, uint64_t serial, enum lane lane);
/* Whether a flush, or with a completion a wait, can end only after a handler has run here or at a peer. */
bool worker_needs_handlers(const struct worker *worker, const struct btl_endpoint *endpoint,
                           const struct btl_completion *completion);

/* Whether all that was posted has left this process. */
bool worker_is_drained(const struct worker *worker);
