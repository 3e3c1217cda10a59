/* Sending tagged messages. */
#include "tag/peer.h"

/* The budget bounds what is queued, so no other limit refuses a whole message. */
static int send_whole(struct channel *channel, enum space space, uint64_t tag, const struct buffer *source,
                      unsigned flags, struct btl_completion *completion)
{
    struct operation *operation = NULL;
    int status = flags & BTL_TAG_AT_ONCE ? 0
                                         : operation_create(channel, &record_operation,
                                                            (struct report_to){.completion = completion}, &operation);
    if (status == 0)
        status = buffer_post(channel, whole_record(space, source->size), &tag, source, 0,
                             POST_FORCED | (flags & BTL_LOCAL) | tag_pace(channel->worker, flags), operation);
    if (status < 0)
        return status;
    budget_spend(channel, space, source->size + MESSAGE_COST);
    return !operation;
}

int tag_send_in(struct tag_peer *peer, enum space space, uint64_t tag, const struct buffer *source, unsigned flags,
                struct btl_completion *completion, uint64_t *lent)
{
    struct channel *channel = peer->channel;
    *lent = 0;
    if (source->size <= channel->worker->shared->max_eager && !(flags & BTL_TAG_SYNC) &&
        budget_allows(channel, space, source->size + MESSAGE_COST) &&
        ((flags & BTL_TAG_AT_ONCE) || operation_pool_has_room(channel)))
        return send_whole(channel, space, tag, source, flags, completion);
    return transfer_send(channel, &(struct envelope){LANE_OPERATION, space, &tag, sizeof tag}, source, flags,
                         completion, lent);
}

/* A rank may go on to compute, so no packet is left open, and the completion waits until the last has left. One that
 * is injected has left on return, and needs no operation. */
int tag_send(struct matcher *matcher, const struct tag_send *send, struct btl_completion *completion, uint64_t *lent)
{
    struct tag_peer *peer;
    struct buffer source;
    struct list_packer list;
    struct operation *operation;
    int result = tag_peer_reach(matcher, send->endpoint, &peer);
    if (unlikely(result < 0 || (result = buffer_of_list(&source, &list, send->pieces, send->count)) < 0))
        return result;
    struct channel *channel = peer->channel;
    const struct tx_queue *queue = &channel->transmit.lanes[LANE_OPERATION];
    /* A packet that leaves before the welcome is lost if its sender dies, so this one waits to be acknowledged. */
    bool awaits_ack = send->outlives_sender && !channel_knows_peer(channel) && channel->transmit.in_place;
    bool injects =
        !awaits_ack && !queue->first && budget_allows(channel, SPACE_JOB, source.size + MESSAGE_COST) &&
        sizeof(struct packet_header) + record_span(sizeof send->tag, source.size) <= channel->transmit.max_inject;
    unsigned flags = BTL_TAG_BLOCKING | (awaits_ack ? 0U : BTL_LOCAL) | (injects ? BTL_TAG_AT_ONCE : 0U);
    if ((result = tag_send_in(peer, SPACE_JOB, send->tag, &source, flags, completion, lent)) < 0)
        return refusal_is_final(result);
    if (queue->first)
        channel_transmit(channel, LANE_OPERATION);
    if (result == 0)
        return *lent ? TAG_LENT : TAG_COPIED;
    if (!queue->first || channel_has_failed(channel) ||
        operation_create(channel, &record_operation, (struct report_to){.completion = completion}, &operation) < 0)
        return TAG_GONE;
    channel_track_last_packet(channel, LANE_OPERATION);
    operation_await_leaving(operation, LANE_OPERATION);
    return TAG_COPIED;
}

/* If the failure cannot be sent, the two sides no longer agree on what is to come. */
void tag_send_failure(struct matcher *matcher, struct btl_endpoint *endpoint, uint64_t tag, int status)
{
    struct tag_peer *peer;
    if (tag_peer_reach(matcher, endpoint, &peer) < 0)
        return;
    int result =
        transfer_send_failure(peer->channel, &(struct envelope){LANE_OPERATION, SPACE_JOB, &tag, sizeof tag}, status);
    if (result < 0)
        channel_fail(peer->channel, result);
    channel_transmit(peer->channel, LANE_OPERATION);
}

void tag_retract(struct matcher *matcher, struct btl_endpoint *endpoint, uint64_t lent, int status)
{
    struct tag_peer *peer;
    if (tag_peer_reach(matcher, endpoint, &peer) == 0)
        transfer_retract(peer->channel, lent, status);
}
