/* Sending tagged messages. */
#include "tag/peer.h"
#include <stdlib.h>

static struct tag_peer *peer_of(struct matcher *matcher, int rank)
{
    if (unlikely(!matcher->peers[rank]))
        matcher->peers[rank] = calloc(1, sizeof(struct tag_peer));
    return matcher->peers[rank];
}

int matcher_rank_on(const struct channel *channel)
{
    uint64_t proc = channel->endpoint->address.proc;
    bool ours = channel->worker->index == 0 && channel->connection.far_context == 0;
    return ours && proc < (uint64_t)matcher_of(channel)->ranks ? (int)proc : -1;
}

struct tag_peer *tag_peer_on(struct channel *channel)
{
    int rank = matcher_rank_on(channel);
    return rank < 0 ? NULL : peer_of(matcher_of(channel), rank);
}

int tag_peer_reach(struct matcher *matcher, int rank, struct tag_peer **peer, struct channel **channel)
{
    struct btl_endpoint *endpoint;
    if (unlikely(!(*peer = peer_of(matcher, rank))))
        return fail_memory();
    int status = matcher->find_endpoint(matcher, rank, &endpoint);
    return status < 0 ? status : channel_to_first(&matcher->context->worker, endpoint, channel);
}

static struct record tagged_record(enum tagged_form form, size_t size)
{
    return (struct record){.kind = RECORD_TAGGED, .tag = form, .head = sizeof(uint64_t), .body = (uint16_t)size};
}

static int create_operation(struct channel *channel, struct btl_completion *completion, struct operation **operation)
{
    return refusal_is_final(
        operation_create(channel, &record_operation, (struct report_to){.completion = completion}, operation));
}

/* The sender may go on to compute, so the packet is not left open, and the completion waits until it has left. A packet
 * that is injected has left on return, and needs no operation. */
static int send_whole(struct channel *channel, const struct tag_send *send, struct btl_completion *completion)
{
    struct record_parts parts = {tagged_record(TAGGED_WHOLE, send->size), &send->tag, send->pieces, send->count};
    const struct tx_queue *queue = &channel->transmit.lanes[LANE_OPERATION];
    struct operation *operation = NULL;
    size_t size = sizeof(struct packet_header) + record_span(parts.record.head, parts.record.body);
    bool injects = !queue->first && size <= channel->transmit.max_inject;
    int status = injects || !completion ? 0 : create_operation(channel, completion, &operation);
    if (status < 0 || (status = channel_post(channel, LANE_OPERATION, &parts, POST_FORCED | BTL_LOCAL, operation)) < 0)
        return status;
    if (queue->first)
        channel_transmit(channel, LANE_OPERATION);
    if (!operation && completion && queue->first && !channel_has_failed(channel) &&
        create_operation(channel, completion, &operation) == 0)
        channel_await_leaving(channel, LANE_OPERATION, operation);
    return operation ? TAG_COPIED : TAG_GONE;
}

static int send_by_rendezvous(struct channel *channel, const struct tag_send *send, struct btl_completion *completion,
                              uint16_t *operation)
{
    struct envelope envelope = {.lane = LANE_OPERATION, .header = &send->tag, .header_size = sizeof send->tag};
    const void *data = send->count == 1 ? send->pieces[0].iov_base : send->staging;
    if (send->count > 1 && send->size)
        gather(send->staging, send->pieces, send->count);
    int status = rendezvous_send(channel, &envelope, data, send->size, POST_FORCED, completion, operation);
    if (status < 0)
        return refusal_is_final(status);
    channel_transmit(channel, LANE_OPERATION);
    return TAG_LENT;
}

int tag_send(struct matcher *matcher, const struct tag_send *send, struct btl_completion *completion,
             uint16_t *operation)
{
    struct tag_peer *peer;
    struct channel *channel;
    int status = tag_peer_reach(matcher, send->rank, &peer, &channel);
    if (unlikely(status < 0))
        return status;
    if (send->size > channel->worker->shared->max_eager || peer->spent + send->size + TAG_OVERHEAD > TAG_BUDGET)
        return send_by_rendezvous(channel, send, completion, operation);
    if ((status = send_whole(channel, send, completion)) >= 0)
        peer->spent += send->size + TAG_OVERHEAD;
    return status;
}

/* If the status cannot be sent, the two ranks no longer agree on what is to come, and the channel cannot go on. */
static void send_status(struct channel *channel, enum tagged_form form, uint64_t head, int64_t sent)
{
    struct record record = tagged_record(form, sizeof sent);
    int status = channel_post(channel, LANE_OPERATION, RECORD_PARTS(record, &head, &sent), POST_FORCED, NULL);
    if (status < 0)
        channel_fail(channel, status);
    channel_transmit(channel, LANE_OPERATION);
}

void tag_send_failure(struct matcher *matcher, int rank, uint64_t tag, int status)
{
    struct tag_peer *peer;
    struct channel *channel;
    if (tag_peer_reach(matcher, rank, &peer, &channel) == 0)
        send_status(channel, TAGGED_FAILURE, tag, status);
}

void tag_retract(struct matcher *matcher, int rank, uint16_t id, const struct btl_completion *completion, int status)
{
    struct tag_peer *peer;
    struct channel *channel;
    /* If the send has just ended, its id may be another operation's by now. */
    const struct operation *operation =
        tag_peer_reach(matcher, rank, &peer, &channel) == 0 ? operation_by_id(channel, id) : NULL;
    if (operation && operation->completion == completion)
        send_status(channel, TAGGED_RETRACTION, id, status);
}

const char *read_tag_credit(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    struct record record;
    struct tag_peer *peer = tag_peer_on(channel);
    const char *next = record_take(at, end, &record);
    uint64_t returned;
    (void)lane;
    if (!next || !peer || record.head != sizeof returned)
        return NULL;
    memcpy(&returned, record_head(at), sizeof returned);
    if (returned > peer->spent)
        return NULL;
    peer->spent -= returned;
    return next;
}
