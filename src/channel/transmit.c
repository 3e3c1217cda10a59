#include "channel/inline_send.h"

void transmit_init(struct channel *channel)
{
    const struct link *link = channel->route->link;
    const struct shared_state *shared = channel->worker->shared;
    struct transmit *transmit = &channel->transmit;
    transmit->keeps = link->loses_packets;
    transmit->inject = transmit->keeps ? resend_inject : link->ops->inject;
    transmit->injector = transmit->keeps ? (void *)channel : channel->route;
    transmit->in_place = link->has_rings;
    transmit->max_inject = link->max_inject;
    transmit->gather = shared->params.packing ? link->gather : 0;
    transmit->long_gather = link->long_packet > link->max_packet
                                ? min_u64(link->long_packet, channel->worker->transmit.fragments.packet_size)
                                : transmit->gather;
    if (link->target_polls && shared->params.packing)
        transmit->packed_rdma = min_u64(shared->params.packed_rdma_limit, shared->max_eager);
    transmit->header = (struct packet_header){
        .token = channel->endpoint->address.token, .channel = NO_CHANNEL, .version = WIRE_VERSION};
}

/* An inline send copies the header as it stands, so it must not run while our acknowledgements are held. */
void transmit_update_inline_limit(struct channel *channel)
{
    struct transmit *transmit = &channel->transmit;
    size_t most = transmit->in_place ? transmit->max_inject : min_u64(transmit->max_inject, INLINE_PACKET);
    transmit->inline_limit = channel_is_open(channel) && !channel_holds_acks(channel) ? most : 0;
}

void worker_refill_reserve(struct worker *worker)
{
    struct transmit_pool *pool = &worker->transmit;
    if ((pool->reserve = fragment_take(&pool->fragments)))
        pool->answer_room = (unsigned)worker->shared->params.backlog + 1;
}

/* An early packet names its sender by proc, which does not tell one session from another. */
static COLD bool may_send_early(const struct channel *channel, enum lane lane)
{
    return channel->transmit.in_place && channel->state == CHANNEL_OPENING && !channel->endpoint->name.session &&
           !(channel->transmit.pending & SEND_GREETINGS) &&
           channel->transmit.lanes[lane].sent < min_u64(channel->worker->shared->params.credits, EARLY_PACKETS);
}

static bool may_send(const struct channel *channel, enum lane lane)
{
    return likely(channel_is_open(channel)) ? transmit_has_credit(&channel->transmit, lane)
                                            : may_send_early(channel, lane);
}

static bool is_control(const struct fragment *fragment)
{
    return (fragment->sending.form & PACKET_TYPE) >= LANES;
}

static ALWAYS_INLINE void stamp(const struct channel *channel, struct fragment *fragment)
{
    struct packet_header *header = fragment_header(fragment);
    const struct ack_hold *hold = channel->receive.ack_holds;
    header->token = channel->transmit.header.token;
    packet_stamp(header, &channel->transmit.header, (uint16_t)fragment->sending.sequence, fragment->sending.form);
    if (unlikely(channel_holds_acks(channel)))
        memcpy(header->flow.received, hold->received, sizeof hold->received);
    if (unlikely(!channel_knows_peer(channel)) && !is_control(fragment)) {
        const struct btl_endpoint *self = channel->worker->shared->peers.self;
        memcpy(&header->flow, &(struct early_sender){self->address.proc, channel->worker->index, (uint32_t)self->owner},
               sizeof header->flow);
    }
}

static void tell_of_leaving(struct channel *channel, const struct sending *sending)
{
    if (sending->awaited)
        channel->worker->shared->upcalls.packet_left(channel, sending->form & PACKET_TYPE, sending->sequence);
}

/* A packet that the link failed to send counts as having left too, because it is kept and will be sent again. */
static void packet_left(struct link_request *request, int status)
{
    struct fragment *fragment = CONTAINER_OF(request, struct fragment, request);
    struct channel *channel = fragment->sending.channel;
    struct link_route *route = fragment->sending.route;
    /* A link that connects tells of a lost connection itself. A first hello may fail later, with a connection that has
     * given way to the peer's, and must not break the one that the route has now. */
    if (unlikely(status) && !(is_control(fragment) && route->link->connects))
        channel->worker->shared->upcalls.route_failed(route, status);
    if (is_control(fragment))
        route_set_posted_controls(route, route->posted_controls - (route->posted_controls > 0));
    else if (status == 0 || !channel_has_failed(channel))
        tell_of_leaving(channel, &fragment->sending);
    channel_request_ended(channel);
    fragment_release(fragment);
}

/* Gives a packet to the link. Returns LINK_DONE when the link is already done with the fragment. */
static ALWAYS_INLINE int hand_to_link(struct channel *channel, struct link_route *route, struct fragment *fragment,
                                      unsigned stream, size_t size)
{
    int status;
    stamp(channel, fragment);
    /* A provider may queue an inject and never say when it left, so a packet that is awaited gets a real send. */
    if (size <= channel->transmit.max_inject && (!fragment->sending.awaited || route_is_local(route))) {
        /* Early packets share a stream with the first hello, which they must not overtake. */
        status = route->ops->inject(route, channel_knows_peer(channel) ? stream : 1, fragment->packet, size);
        if (likely(status == 0))
            return LINK_DONE;
    } else {
        fragment->sending.channel = channel;
        fragment->sending.route = route;
        status = route->ops->send(route, fragment->packet, size, fragment->memory,
                                  request_calling(&fragment->request, packet_left));
    }
    if (unlikely(status < 0) && status != -EAGAIN)
        channel->worker->shared->upcalls.route_failed(route, status);
    channel_request_posted(channel, status);
    if (status == 0 && is_control(fragment))
        route_set_posted_controls(route, route->posted_controls + 1);
    return status;
}

int transmit_unqueued(struct channel *channel, struct link_route *route, struct fragment *fragment, unsigned form,
                      uint16_t sequence, size_t size)
{
    /* The failure of an inject names no peer, so on an RDMA NIC only a real send lets a probe bring evidence. */
    bool awaited = form == PACKET_HELLO && !route->link->target_polls;
    fragment_begin_sending(fragment, (struct sending){.sequence = sequence, .form = (uint8_t)form, .awaited = awaited});
    bool was_stalled = channel->transmit.stalled;
    int status = hand_to_link(channel, route, fragment, 1, size);
    if (status != 0)
        fragment_release(fragment);
    /* What happens on another route says nothing of the channel's own, and may never reach the peer. */
    if (route != channel->route)
        channel->transmit.stalled = was_stalled;
    else if (status >= 0)
        transmit_note_packet(channel, size);
    return status < 0 ? status : 0;
}

static size_t size_of(const struct tx_queue *queue, const struct fragment *fragment)
{
    return fragment == queue->last && queue->cursor ? queue->cursor - (uintptr_t)fragment->packet
                                                    : fragment->sending.size;
}

/* The last packet stays open until it really leaves, so records that wait for credit pack too. */
unsigned channel_transmit(struct channel *channel, enum lane lane)
{
    struct tx_queue *queue = &channel->transmit.lanes[lane];
    unsigned count = 0;
    for (; queue->first && may_send(channel, lane); count++) {
        struct fragment *fragment = queue->first;
        size_t size = size_of(queue, fragment);
        bool keeps = channel_keeps_packets(channel);
        if (keeps && unlikely(!resend_prepare(&channel->worker->transmit.kept))) {
            channel->transmit.stalled = true;
            break;
        }
        bool is_last = channel->transmit.theirs.limit[lane] == (uint16_t)(queue->sent + 1);
        if (channel->transmit.keeps && is_last && lease_note_shortage(channel))
            fragment->sending.form |= PACKET_ASKS;
        int status = hand_to_link(channel, channel->route, fragment, !lane_has_handlers(lane), size);
        if (unlikely(status < 0))
            break;
        if (keeps)
            resend_keep(channel, fragment->packet, size, fragment);
        transmit_note_records(channel, lane, size, fragment->sending.form & PACKET_ASKS);
        if (unlikely(!channel_knows_peer(channel))) /* an early packet brings its own credit */
            channel->transmit.theirs.limit[lane] = (uint16_t)queue->sent;
        queue->queued--;
        channel->transmit.queued--;
        if (!(queue->first = fragment->sending.next))
            queue->cursor = queue->end = 0;
        if (status == LINK_DONE) {
            tell_of_leaving(channel, &fragment->sending);
            fragment_release(fragment);
        }
    }
    return count;
}

static COLD int refuse_packet(struct channel *channel, enum lane lane, unsigned flags)
{
    struct worker *worker = channel->worker;
    if (flags & POST_QUIETLY)
        return -EAGAIN;
    if (!(flags & BTL_NOW) && channel->transmit.lanes[lane].queued < worker->shared->params.backlog)
        return worker_refuse(worker, COUNT_refused_fragments, refuse("the context's fragments are all in use"));
    if (channel->transmit.stalled && (flags & BTL_NOW))
        return worker_refuse(worker, COUNT_refused_link, refuse("the link cannot take it now"));
    return worker_refuse(worker, COUNT_refused_credits, refuse("the peer has not kept up"));
}

/* Sends what a lane can, and then says whether it may begin another packet. */
static ALWAYS_INLINE int make_way(struct channel *channel, enum lane lane, unsigned flags)
{
    struct tx_queue *queue = &channel->transmit.lanes[lane];
    struct worker *worker = channel->worker;
    if (queue->first)
        channel_transmit(channel, lane);
    if (unlikely(channel_has_failed(channel)))
        return endpoint_explain(channel->endpoint);
    if (unlikely(flags & BTL_NOW))
        return queue->first || !may_send(channel, lane) ? refuse_packet(channel, lane, flags) : 0;
    if (likely(!queue->first) || (flags & POST_FORCED))
        return 0;
    if (queue->queued >= worker->shared->params.backlog + worker->turn.slack ||
        (!worker->turn.slack && fragment_pool_is_spent(&worker->transmit.fragments)))
        return refuse_packet(channel, lane, flags);
    return 0;
}

/* Appends a packet whose first record takes `span` bytes, and which may grow to `most`. */
static ALWAYS_INLINE void append(struct channel *channel, enum lane lane, struct fragment *fragment, size_t span,
                                 size_t most)
{
    struct tx_queue *queue = &channel->transmit.lanes[lane];
    if (queue->first) {
        queue->last->sending.size = (uint32_t)size_of(queue, queue->last);
        queue->last->sending.next = fragment;
    } else {
        queue->first = fragment;
    }
    queue->last = fragment;
    queue->queued++;
    channel->transmit.queued++;
    queue->cursor = (uintptr_t)fragment_records(fragment) + span;
    queue->end = max_u64(queue->cursor, (uintptr_t)fragment->packet + most);
    fragment_begin_sending(fragment, (struct sending){.sequence = queue->made++, .form = (uint8_t)lane});
    channel_mark_unflushed(channel);
}

static COLD struct fragment *take_reserve(struct transmit_pool *pool)
{
    struct fragment *fragment = pool->reserve;
    pool->reserve = NULL;
    pool->answer_room = 0;
    return fragment;
}

/* Lets a lane's open packet become a long one, and returns whether it then has room for `span` bytes. */
static bool lengthen(struct channel *channel, enum lane lane, size_t span)
{
    struct tx_queue *queue = &channel->transmit.lanes[lane];
    if (!queue->cursor)
        return false;
    queue->end = max_u64(queue->end, (uintptr_t)queue->last->packet + channel->transmit.long_gather);
    return queue->cursor + span <= queue->end;
}

/* Finds room for a record: in the open packet, or else in a new one. */
static int claim(struct channel *channel, enum lane lane, struct record record, unsigned flags, char **at)
{
    /* Active messages have no budget, so only the count of packets bounds them. */
    size_t span = record_span(record.head, record.body);
    bool is_long = span >= LONG_RECORD && record.kind != RECORD_MESSAGE;
    if (unlikely(is_long))
        lengthen(channel, lane, span);
    if (likely(!(flags & BTL_NOW)) && (*at = tx_claim(&channel->transmit.lanes[lane], span)))
        return 0;
    int status = make_way(channel, lane, flags);
    if (unlikely(status < 0))
        return status;
    struct transmit_pool *pool = &channel->worker->transmit;
    bool crowded = fragment_pool_is_spent(&pool->fragments);
    struct fragment *fragment = fragment_take(&pool->fragments);
    if (unlikely(!fragment) && !((flags & POST_FORCED) && (fragment = take_reserve(pool))))
        return -ENOMEM;
    /* Beyond the pool's limit, a packet that could leave gathers nothing. That caps the number of open packets. */
    size_t most = is_long ? channel->transmit.long_gather : channel->transmit.gather;
    append(channel, lane, fragment, span, unlikely(crowded) && may_send(channel, lane) ? 0 : most);
    *at = fragment_records(fragment);
    return 0;
}

/* Undoes a record that BTL_NOW could not send. With that flag it is the only one on its lane. */
static COLD int take_back(struct channel *channel, enum lane lane)
{
    struct tx_queue *queue = &channel->transmit.lanes[lane];
    fragment_release(queue->first);
    queue->first = NULL;
    queue->cursor = queue->end = queue->queued = 0;
    queue->made--;
    channel->transmit.queued--;
    return channel_has_failed(channel) ? endpoint_explain(channel->endpoint) : refuse_packet(channel, lane, BTL_NOW);
}

/* Decides whether the record that was just written leaves now. Only BTL_NOW can fail, which takes the record back. */
static int commit(struct channel *channel, enum lane lane, unsigned flags)
{
    struct tx_queue *queue = &channel->transmit.lanes[lane];
    uint64_t round = channel->worker->turn.round;
    if (flags & POST_TRACKED)
        queue->last->sending.awaited = true;
    if (flags & POST_AWAITED)
        queue->last->sending.form |= PACKET_ASKS;
    if (flags & POST_ASKING)
        tx_ask_ahead(queue, round);
    if ((queue->round != round && !(flags & POST_LATER)) || (flags & BTL_NOW) || queue->cursor == queue->end) {
        queue->round = round;
        channel_transmit(channel, lane);
        if (likely(!queue->first))
            return 0;
        if (flags & BTL_NOW)
            return take_back(channel, lane);
    }
    channel_mark_busy(channel);
    return 0;
}

int channel_post(struct channel *channel, enum lane lane, const struct record_parts *parts, unsigned flags)
{
    char *at;
    const struct tx_queue *queue = &channel->transmit.lanes[lane];
    if (queue->round == channel->worker->turn.round && !queue->first && !(flags & POST_LATER))
        packing_note_record(channel->worker);
    /* A provider may queue an inject, so only on the local link does an inline send show that a record has left. It may
     * also refuse one after the record was written, and a packer must see each byte once. */
    if ((channel->transmit.in_place || !((flags & POST_TRACKED) || parts->packer)) &&
        channel_send_inline(channel, lane, parts, flags))
        return 0;
    int status = claim(channel, lane, parts->record, flags, &at);
    if (unlikely(status < 0))
        return status;
    record_write(at, parts);
    return commit(channel, lane, flags);
}

int channel_post_fragment(struct channel *channel, struct record record, struct fragment *fragment, unsigned flags)
{
    int status = make_way(channel, LANE_REQUEST, flags);
    if (status < 0)
        return status;
    memcpy(fragment_records(fragment), &record, sizeof record);
    append(channel, LANE_REQUEST, fragment_hold(fragment), record_span(0, record.body), 0);
    return commit(channel, LANE_REQUEST, flags);
}

/* A packet is kept until it is acknowledged, and credits are counted for short ones. So a stream has a
 * narrower window. */
static bool window_is_full(struct channel *channel, enum lane lane)
{
    enum { STREAM_WINDOW = 16, LEASED_PER_PACKET = 2 * LONG_PACKET_FACTOR };
    const struct tx_queue *queue = &channel->transmit.lanes[lane];
    uint64_t acknowledged = channel_acknowledged(channel, lane), kept = queue->sent - acknowledged;
    uint64_t most = STREAM_WINDOW + channel->lease.held.limit[lane] / LEASED_PER_PACKET;
    if (channel->worker->shared->params.credits + channel->lease.held.limit[lane] <= most)
        return false;
    if (kept >= most)
        lease_note_shortage(channel);
    if (kept > most / 2 && queue->asked <= acknowledged)
        channel_ask(channel, lane);
    return kept >= most;
}

bool channel_make_room(struct channel *channel, enum lane lane, size_t span)
{
    struct transmit *transmit = &channel->transmit;
    if (!transmit->in_place && span >= LONG_RECORD && lengthen(channel, lane, span))
        return true;
    channel_transmit(channel, lane);
    if (transmit->lanes[lane].first || !channel_is_open(channel) || !transmit_has_credit(transmit, lane))
        return false;
    if (transmit->keeps && transmit->long_gather > transmit->gather && window_is_full(channel, lane))
        return false;
    if (transmit->in_place &&
        !local_claim(channel->route, !lane_has_handlers(lane), sizeof(struct packet_header) + span))
        transmit->stalled = true;
    return !transmit->stalled;
}

void channel_track_last_packet(struct channel *channel, enum lane lane)
{
    channel->transmit.lanes[lane].last->sending.awaited = true;
}

void transmit_close_packets(struct channel *channel)
{
    for (enum lane lane = 0; lane < LANES; lane++)
        channel->transmit.lanes[lane].cursor = channel->transmit.lanes[lane].end = 0;
}

void transmit_drop_packets(struct channel *channel)
{
    for (enum lane lane = 0; lane < LANES; lane++) {
        struct tx_queue *queue = &channel->transmit.lanes[lane];
        for (; queue->first; queue->queued--) {
            struct fragment *fragment = queue->first;
            queue->first = fragment->sending.next;
            fragment_release(fragment);
        }
    }
    channel->transmit.queued = channel->transmit.pending = 0;
    resend_release(channel, true);
}
