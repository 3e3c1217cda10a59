/* Choosing how a payload travels, and sending its offer and the bytes that go ahead. */
#include "transfer/transfers.h"

enum {
    /* Where a NIC can get a payload, it costs less than this many packets do. */
    MOST_PARTS_ON_NIC = 4,
    /* Under BTL_TAG_UNBOUNDED, messages up to these sizes may end from a copy. Open MPI's own do. */
    LARGEST_COPIED = 4 << 10,
    LARGEST_COPIED_BLOCKING = 64 << 10,
};

int parts_post(struct channel *channel, uint64_t id, enum space space, const struct buffer *source, size_t size,
               unsigned flags, struct operation *operation)
{
    size_t most = channel->worker->shared->max_eager;
    int status = 0;
    budget_spend(channel, space, size + MESSAGE_COST);
    for (struct part_head head = {id, 0, size + MESSAGE_COST}; (head.cost || head.offset < size) && status == 0;
         head.cost = 0) {
        struct record record = {RECORD_PART, space, 0, sizeof head, (uint16_t)min_u64(size - head.offset, most)};
        bool is_last = head.offset + record.body == size;
        status = buffer_post(channel, record, &head, source, head.offset,
                             POST_FORCED | POST_LATER | (flags & BTL_LOCAL), is_last ? operation : NULL);
        head.offset += record.body;
        if (status < 0 && !is_last && operation)
            operation_cancel(operation, status);
    }
    /* The offer has gone, so the receiver counts on the parts. */
    if (status < 0)
        channel_fail(channel, status);
    return status;
}

/* Up to this size a whole payload goes unasked. A lease raises it, since on a long wire copies cost less
 * than asking. */
static size_t most_ahead(const struct channel *channel)
{
    if (is_crowded_local(channel))
        return channel->worker->shared->max_eager;
    size_t most = (channel->round_trip.least >= LONG_WIRE ? budget_limit(channel) : BUDGET) / 4;
    return channel->route->link->target_polls
               ? most
               : min_u64(most, MOST_PARTS_ON_NIC * channel->worker->shared->max_eager - 1);
}

static int post_offer(struct channel *channel, const struct envelope *envelope, struct offer offer,
                      const struct key *key, unsigned flags)
{
    struct {
        struct offer offer;
        struct key key;
    } head = {.offer = offer};
    struct record record = {RECORD_OFFER, envelope->tag, 0, sizeof offer + (key ? sizeof *key : 0),
                            (uint16_t)envelope->header_size};
    if (key)
        head.key = *key;
    return channel_post(channel, envelope->lane, RECORD_PARTS(record, &head, envelope->header), flags);
}

int transfer_send_failure(struct channel *channel, const struct envelope *envelope, int status)
{
    struct offer offer = {.id = ++transfers_of(channel)->serial, .error = (uint16_t)-status};
    return post_offer(channel, envelope, offer, NULL, POST_FORCED);
}

/* The flags for a tagged message's records. Over TCP the sends of one exchange gain by sharing a packet. Elsewhere the
 * receiver can begin at once, whatever the sender does next. */
static unsigned pace_of(struct channel *channel, const struct offer *offer, unsigned flags)
{
    bool is_short = offer->ahead < offer->size && channel->transmit.keeps && lease_note_shortage(channel);
    bool packs = channel->route->link->is_over_tcp && !(flags & BTL_TAG_BLOCKING);
    return POST_FORCED | (is_short ? POST_AWAITED : 0U) | (packs ? worker_nonblocking_flags(channel->worker) : 0U);
}

/* Sends an offer and the bytes that go ahead, of which there may be none. */
static int post_tagged(struct channel *channel, const struct envelope *envelope, struct offer offer,
                       const struct key *key, const struct buffer *source, unsigned flags, struct operation *operation)
{
    unsigned pace = pace_of(channel, &offer, flags);
    budget_refund_early(channel, envelope->tag);
    /* In a ring the offer leaves first, so that the parts need no copy. Elsewhere it shares the first one's packet. */
    int status = post_offer(channel, envelope, offer, key, pace | (channel->transmit.in_place ? 0U : POST_LATER));
    if (status < 0)
        return operation ? operation_cancel(operation, status) : status;
    if (channel->transmit.in_place)
        channel_transmit(channel, LANE_OPERATION);
    if (offer.ahead)
        status = parts_post(channel, offer.id, envelope->tag, source, offer.ahead, flags, operation);
    if (!(pace & POST_LATER))
        channel_transmit(channel, LANE_OPERATION);
    return status;
}

/* A message that goes whole and unasked leaves nothing behind at its sender. */
static int send_ahead(struct channel *channel, const struct envelope *envelope, const struct buffer *source,
                      unsigned flags, struct btl_completion *completion)
{
    struct offer offer = {++transfers_of(channel)->serial, source->size, .ahead = (uint32_t)source->size};
    struct operation *last = NULL;
    int status = flags & BTL_TAG_AT_ONCE ? 0
                                         : operation_create(channel, &record_operation,
                                                            (struct report_to){.completion = completion}, &last);
    if (status == 0)
        status = post_tagged(channel, envelope, offer, NULL, source, flags, last);
    return status < 0 ? status : !last;
}

static int send_active(struct outgoing *outgoing, const struct envelope *envelope, unsigned flags,
                       struct btl_completion *completion)
{
    struct offer offer = {outgoing->id, outgoing->source.size, .flags = OFFER_CONFIRMED};
    outgoing->awaits_done = true;
    int status = outgoing_add_operation(outgoing, true, completion);
    if (status < 0)
        outgoing_finish(outgoing, 0);
    else if ((status = post_offer(outgoing->channel, envelope, offer, outgoing_expose(outgoing),
                                  flags & ~(unsigned)BTL_LOCAL)) < 0)
        operation_cancel(outgoing->operation, status);
    return status;
}

static int send_tagged(struct outgoing *outgoing, const struct envelope *envelope, unsigned flags,
                       struct btl_completion *completion)
{
    struct channel *channel = outgoing->channel;
    size_t size = outgoing->source.size, most = most_ahead(channel);
    size_t copied = !(flags & BTL_TAG_UNBOUNDED) ? 0
                    : flags & BTL_TAG_BLOCKING   ? LARGEST_COPIED_BLOCKING
                                                 : LARGEST_COPIED;
    bool is_sync = flags & BTL_TAG_SYNC, is_small = size <= max_u64(channel->worker->shared->max_eager, copied);
    struct offer offer = {outgoing->id, size,
                          .ahead = (uint32_t)min_u64(size, size <= most || is_small ? size : BUDGET / 4)};
    bool fits = budget_allows(channel, envelope->tag, offer.ahead + MESSAGE_COST);
    /* An RDMA NIC gets a list fastest once that has been joined. */
    bool joins = !is_small && !channel->route->link->target_polls && buffer_list(&outgoing->source);
    bool is_pulled = !is_small && !(size <= most && fits) && (!joins || outgoing_copy(outgoing) == 0) &&
                     provider_pulls(channel) && !outgoing->source.packer;
    if (!fits || is_pulled || (!is_small && is_crowded_local(channel)) ||
        (channel_is_to_self(channel) && (is_sync || size > most)))
        offer.ahead = 0;
    outgoing->space = envelope->tag;
    outgoing->is_listed = outgoing->space == SPACE_PROGRAM;
    memcpy(&outgoing->tag, envelope->header, sizeof outgoing->tag);
    outgoing->sent = offer.ahead;
    /* Without BTL_TAG_AT_ONCE a send must not end while its parts still need the sender's progress. */
    outgoing->awaits_done = is_sync || is_pulled || offer.ahead == size || !(flags & BTL_LOCAL) ||
                            !((flags & BTL_TAG_AT_ONCE) || (channel->transmit.in_place && !is_small));
    offer.flags = (outgoing->awaits_done ? OFFER_CONFIRMED : 0) | (is_sync ? OFFER_SYNC : 0);
    if (!is_pulled || !outgoing_may_be_pulled(outgoing) || outgoing_add_operation(outgoing, false, completion) < 0)
        outgoing_count_on(outgoing, completion);
    const struct key *key = offer.ahead < size && !is_small ? outgoing_expose(outgoing) : NULL;
    int status = post_tagged(channel, envelope, offer, key, &outgoing->source, flags, NULL);
    if (status < 0) {
        channel_fail(channel, status);
    } else if (is_small && !is_sync && !offer.ahead) {
        /* Only the background thread can send the copy once the program has gone on to compute. */
        outgoing->may_be_copied =
            (flags & BTL_TAG_UNBOUNDED) && size <= copied && channel->worker->shared->params.progress_thread;
        outgoing_enlist(outgoing, &transfers_of(channel)->unpaid[envelope->tag]);
    }
    return 0;
}

int transfer_send(struct channel *channel, const struct envelope *envelope, const struct buffer *source, unsigned flags,
                  struct btl_completion *completion, uint64_t *id)
{
    bool is_tagged = envelope->lane == LANE_OPERATION;
    struct outgoing *outgoing;
    *id = 0;
    if (is_tagged && source->size - 1 < most_ahead(channel) && !(flags & BTL_TAG_SYNC) &&
        budget_allows(channel, envelope->tag, source->size + MESSAGE_COST) &&
        ((flags & BTL_TAG_AT_ONCE) || operation_pool_has_room(channel)))
        return send_ahead(channel, envelope, source, flags, completion);
    if (is_tagged && !(flags & BTL_TAG_UNBOUNDED) && transfers_of(channel)->outgoing_count >= BTL_TAG_MOST_WAITING)
        return worker_refuse(channel->worker, COUNT_refused_credits, refuse("too many sends wait for their receives"));
    int status = outgoing_create(channel, source, &outgoing);
    if (status < 0)
        return status;
    *id = outgoing->id;
    return (is_tagged ? send_tagged : send_active)(outgoing, envelope, flags, completion);
}

void transfers_list_sends(const struct channel *channel, btl_pending_visitor visit, void *data)
{
    for (const struct outgoing *outgoing = transfers_of(channel)->outgoing; outgoing; outgoing = outgoing->later)
        if (outgoing->is_listed && !outgoing->is_cancelled)
            visit(&(struct btl_pending){BTL_PENDING_SEND, channel->endpoint, outgoing->tag, UINT64_MAX,
                                        .size = outgoing->source.size},
                  data);
}
