/* Sending tagged messages. */
#include "tag/peer.h"
#include <stdlib.h>

/* Up to this size a message of the program's goes at once, in parts: a rendezvous would cost more than the copies. */
enum { LARGEST_SPLIT = 96 << 10, MOST_SPLIT_PIECES = 8 };

static int create_operation(struct channel *channel, struct btl_completion *completion, struct operation **operation)
{
    return refusal_is_final(
        operation_create(channel, &record_operation, (struct report_to){.completion = completion}, operation));
}

static ALWAYS_INLINE struct record_parts whole_parts(enum tag_space space, const struct tag_send *send)
{
    return (struct record_parts){tagged_record(space, TAGGED_WHOLE, send->size), &send->tag, send->pieces, send->count};
}

/* Budgets bound what is queued, so no other limit refuses these. With a NULL `completion` there is no operation. */
static int post_whole(struct channel *channel, enum tag_space space, const struct tag_send *send, unsigned flags,
                      struct btl_completion *completion)
{
    struct record_parts parts = whole_parts(space, send);
    struct operation *operation = NULL;
    int status = completion ? create_operation(channel, completion, &operation) : 0;
    return status < 0 ? status
                      : operation_post(channel, LANE_OPERATION, &parts,
                                       POST_FORCED | (flags & (BTL_LOCAL | POST_LATER)), operation);
}

/* The sender may go on to compute, so the packet is not left open, and the completion waits until it has left. A packet
 * that is injected has left on return, and needs no operation. */
static int send_for_job(struct channel *channel, const struct tag_send *send, struct btl_completion *completion)
{
    struct record_parts parts = whole_parts(SPACE_JOB, send);
    const struct tx_queue *queue = &channel->transmit.lanes[LANE_OPERATION];
    struct operation *operation = NULL;
    size_t size = sizeof(struct packet_header) + record_span(parts.record.head, parts.record.body);
    bool injects = !queue->first && size <= channel->transmit.max_inject;
    int status = injects || !completion ? 0 : create_operation(channel, completion, &operation);
    if (status < 0 ||
        (status = operation_post(channel, LANE_OPERATION, &parts, POST_FORCED | BTL_LOCAL, operation)) < 0)
        return status;
    if (queue->first)
        channel_transmit(channel, LANE_OPERATION);
    if (!operation && completion && queue->first && !channel_has_failed(channel) &&
        create_operation(channel, completion, &operation) == 0) {
        channel_track_last_packet(channel, LANE_OPERATION);
        operation_await_leaving(operation, LANE_OPERATION);
    }
    return operation ? TAG_COPIED : TAG_GONE;
}

/* Several pieces are joined in the caller's staging, or else in memory that goes with the operation. */
static int send_by_rendezvous(struct channel *channel, enum tag_space space, const struct tag_send *send,
                              struct btl_completion *completion, uint16_t *operation)
{
    struct {
        uint64_t tag;
        char carried[LARGEST_CARRIED];
    } header = {.tag = send->tag};
    size_t carried = is_carried(space, send->size) ? send->size : 0;
    if (carried)
        gather(header.carried, send->pieces, send->count);
    struct envelope envelope = {LANE_OPERATION, tagged_record(space, TAGGED_RENDEZVOUS, 0).tag, &header,
                                sizeof header.tag + carried,
                                .owns_data = send->count > 1 && send->size && !send->staging};
    void *data = send->count == 1 ? send->pieces[0].iov_base : envelope.owns_data ? malloc(send->size) : send->staging;
    if (envelope.owns_data && !data)
        return fail_memory();
    if (send->count > 1 && send->size)
        gather(data, send->pieces, send->count);
    int status = rendezvous_send(channel, &envelope, data, send->size, POST_FORCED, completion, operation);
    if (status == 0)
        channel_transmit(channel, LANE_OPERATION);
    return refusal_is_final(status);
}

int tag_send(struct matcher *matcher, const struct tag_send *send, struct btl_completion *completion,
             uint16_t *operation)
{
    struct tag_peer *peer;
    int status = tag_peer_reach(matcher, send->endpoint, &peer);
    if (unlikely(status < 0))
        return status;
    struct channel *channel = peer->channel;
    if (send->size > channel->worker->shared->max_eager || !fits_budget(peer, SPACE_JOB, send->size + TAG_OVERHEAD))
        return (status = send_by_rendezvous(channel, SPACE_JOB, send, completion, operation)) < 0 ? status : TAG_LENT;
    /* A packet that leaves before the welcome is lost if its sender dies, so this one waits to be acknowledged. */
    if (unlikely(send->outlives_sender && !channel_knows_peer(channel)) && channel->transmit.in_place)
        status = (status = post_whole(channel, SPACE_JOB, send, 0, completion)) < 0 ? status : TAG_COPIED;
    else
        status = send_for_job(channel, send, completion);
    if (status >= 0)
        budget_of(peer, SPACE_JOB)->spent += send->size + TAG_OVERHEAD;
    return status;
}

/* If the record cannot be sent, the two sides no longer agree on what is to come. */
void tag_tell(struct channel *channel, enum tag_space space, enum tagged_form form, uint64_t head, int64_t status)
{
    struct record record = tagged_record(space, form, sizeof status);
    int result = channel_post(channel, LANE_OPERATION, RECORD_PARTS(record, &head, &status), POST_FORCED);
    if (result < 0)
        channel_fail(channel, result);
    channel_transmit(channel, LANE_OPERATION);
}

void tag_send_failure(struct matcher *matcher, struct btl_endpoint *endpoint, uint64_t tag, int status)
{
    struct tag_peer *peer;
    if (tag_peer_reach(matcher, endpoint, &peer) == 0)
        tag_tell(peer->channel, SPACE_JOB, TAGGED_FAILURE, tag, status);
}

void tag_retract(struct matcher *matcher, struct btl_endpoint *endpoint, uint16_t id,
                 const struct btl_completion *completion, int status)
{
    struct tag_peer *peer;
    /* If the send has just ended, its id may be another operation's by now. */
    const struct operation *operation =
        tag_peer_reach(matcher, endpoint, &peer) == 0 ? operation_by_id(peer->channel, id) : NULL;
    if (operation && operation->completion == completion)
        tag_tell(peer->channel, SPACE_JOB, TAGGED_RETRACTION, id, status);
}

int tag_send_body(struct channel *channel, enum tag_space space, const struct tag_send *send, unsigned flags,
                  struct btl_completion *completion)
{
    return send->size <= channel->worker->shared->max_eager
               ? post_whole(channel, space, send, flags, completion)
               : send_by_rendezvous(channel, space, send, completion, NULL);
}

/* Lists the bytes of a message from `offset` on, up to the size of `part`. */
static void cut_part(const struct tag_send *send, size_t offset, struct tag_send *part, struct iovec *pieces)
{
    size_t start = 0;
    for (size_t i = 0; i < send->count; start += send->pieces[i++].iov_len) {
        size_t from = max_u64(start, offset), to = min_u64(start + send->pieces[i].iov_len, offset + part->size);
        if (from < to)
            pieces[part->count++] = (struct iovec){(char *)send->pieces[i].iov_base + (from - start), to - from};
    }
}

/* Once the envelope has gone, the receiver counts on the parts, so an error then fails the channel. */
static int send_split(struct tag_peer *peer, const struct tag_send *send, size_t parts, unsigned flags,
                      struct btl_completion *completion)
{
    struct channel *channel = peer->channel;
    struct tag_envelope envelope = {MOST_DEFERRED + peer->splits++, send->size};
    struct record record = tagged_record(SPACE_PROGRAM, TAGGED_SPLIT, sizeof envelope);
    size_t each = (send->size + parts - 1) / parts;
    /* On the fabric the envelope shares the first part's packet. In a ring it goes first, so that part needs
     * no copy. */
    unsigned how = channel->transmit.in_place ? POST_FORCED : POST_FORCED | POST_LATER;
    int status = channel_post(channel, LANE_OPERATION, RECORD_PARTS(record, &send->tag, &envelope), how);
    if (status < 0)
        return status;
    for (size_t offset = 0; offset < send->size && status == 0; offset += each) {
        struct iovec pieces[MOST_SPLIT_PIECES];
        struct tag_send part = {.tag = envelope.id, .pieces = pieces, .size = min_u64(each, send->size - offset)};
        cut_part(send, offset, &part, pieces);
        if (channel->transmit.in_place)
            channel_transmit(channel, LANE_OPERATION);
        status = post_whole(channel, SPACE_PARTS, &part, flags, offset + each < send->size ? NULL : completion);
    }
    if (status < 0)
        channel_fail(channel, status);
    channel_transmit(channel, LANE_OPERATION);
    return status;
}

int tag_send_for_program(struct tag_peer *peer, const struct tag_send *send, unsigned flags,
                         struct btl_completion *completion)
{
    struct channel *channel = peer->channel;
    const struct shared_state *shared = channel->worker->shared;
    size_t parts = send->size ? (send->size - 1) / shared->max_eager + 1 : 1;
    size_t cost = send->size + (parts + (parts > 1)) * TAG_OVERHEAD;
    bool is_eager =
        parts == 1 || (parts <= MOST_PARTS && send->size <= LARGEST_SPLIT && send->count <= MOST_SPLIT_PIECES);
    bool at_once = flags & BTL_TAG_AT_ONCE, has_operation = operation_pool_has_room(channel);
    if (is_eager && !(flags & BTL_TAG_SYNC) && fits_budget(peer, SPACE_PROGRAM, cost) && (at_once || has_operation)) {
        int status = parts > 1 ? send_split(peer, send, parts, flags, at_once ? NULL : completion)
                               : post_whole(channel, SPACE_PROGRAM, send, flags | tag_pace(channel->worker, flags),
                                            at_once ? NULL : completion);
        budget_of(peer, SPACE_PROGRAM)->spent += status < 0 ? 0 : cost;
        return status < 0 ? status : at_once;
    }
    if (parts > 1 && has_operation && operations_of(channel)->unlimited < shared->params.operations)
        return send_by_rendezvous(channel, SPACE_PROGRAM, send, completion, NULL);
    return tag_defer(peer, send, flags, completion);
}
