/* What a matcher keeps for each rank. */
#pragma once
#include "tag/tag.h"

/* The tag byte of a RECORD_TAGGED, whose head is the message's tag, or for a retraction the sender's operation.
 * A rendezvous request is a RECORD_RENDEZVOUS on the operation lane, with the message's tag as its header, so the last
 * form never stands on the wire. */
enum tagged_form { TAGGED_WHOLE, TAGGED_FAILURE, TAGGED_RETRACTION, TAGGED_RENDEZVOUS };

/* Each whole message costs its size and TAG_OVERHEAD, out of TAG_BUDGET. */
enum { TAG_BUDGET = 128 << 10, TAG_OVERHEAD = 128 };

struct tag_peer {
    size_t spent;             /* of our budget with that rank */
    size_t unread, to_return; /* of its budget with us */
    size_t unexpected_count;
    struct channel *channel; /* NULL unless it lives; unexpected rendezvous requests refer to it */
    struct unexpected *unexpected;
    struct tag_receive *posted, *getting;
};

static inline struct matcher *matcher_of(const struct channel *channel)
{
    return channel->worker->shared->upcalls.matcher;
}

/* Gives a rank's state and the channel to it. */
int tag_peer_reach(struct matcher *matcher, int rank, struct tag_peer **peer, struct channel **channel);
/* Returns NULL where matcher_rank_on gives no rank. */
struct tag_peer *tag_peer_on(struct channel *channel);

const char *read_tag_credit(struct channel *channel, enum lane lane, const char *at, const char *end);
