/* Packing records into packets, and sending those as credits allow. */
#include "endpoint/lone.h"
#include "endpoint/operation.h"

static bool has_credit(const struct channel *channel, enum lane lane)
{
    return channel->theirs.limit[lane] != (uint16_t)channel->outlets[lane].sent && channel->open;
}

static ALWAYS_INLINE void stamp(const struct channel *channel, struct packet_header *header, unsigned form,
                                uint64_t sequence)
{
    packet_stamp(header, &channel->header, (uint16_t)sequence,
                 channel->debts & OWES_ANSWER ? form | PACKET_ANSWERS : form);
    if (unlikely(channel->freezes->until))
        memcpy(header->flow.received, channel->freezes->received, sizeof channel->freezes->received);
}

static void finish_leavers(struct outlet *outlet, uint64_t sequence)
{
    struct operation **place = &outlet->leavers.first, *before = NULL;
    while (*place && (*place)->sequence <= sequence) {
        struct operation *operation = *place;
        if (operation->sequence < sequence) {
            before = operation;
            place = &operation->behind;
            continue;
        }
        *place = operation->behind;
        if (outlet->leavers.last == operation)
            outlet->leavers.last = before;
        operation_finish(operation, 0);
    }
}

static void packet_left(struct link_request *request, int status)
{
    struct fragment *fragment = CONTAINER_OF(request, struct fragment, request);
    struct channel *channel = fragment->sender;
    channel->posted--;
    if (unlikely(status))
        channel_lose_packet(channel, fragment_header(fragment), status);
    else if (fragment->watched && (fragment->form & PACKET_TYPE) < LANES)
        finish_leavers(&channel->outlets[fragment->form & PACKET_TYPE], fragment->sequence);
    if (unlikely(channel->status))
        channel_mark_busy(channel);
    fragment_release(fragment);
}

/* Returns LINK_DONE when the link is done with the fragment already. */
static ALWAYS_INLINE int transmit(struct channel *channel, struct fragment *fragment, unsigned stream, size_t size)
{
    struct link_route *route = channel->route;
    int status;
    /* An inject may sit in a provider's queue with no word of it, so what is watched gets a real send. */
    if (size <= channel->max_inject && (!fragment->watched || route_is_local(route))) {
        status = route->ops->inject(route, stream, fragment->packet, size);
        if (likely(status == 0))
            status = LINK_DONE;
    } else {
        fragment->sender = channel;
        fragment->request.done = packet_left;
        status = route->ops->send(route, fragment->packet, size, fragment->memory, &fragment->request);
        channel->posted += status == 0;
    }
    channel->stalled = status == -EAGAIN;
    if (unlikely(status < 0)) {
        if (status != -EAGAIN)
            channel_fail_link(channel, status);
        return status;
    }
    channel_note_packet(channel);
    return status;
}

int channel_send_control(struct channel *channel, struct fragment *fragment, unsigned form, size_t size)
{
    /* The failure of an inject names no peer, so a probe needs a real send to bring evidence from an RDMA NIC. */
    fragment->watched = form == PACKET_HELLO && !channel->route->port->link->target_polls;
    fragment->form = (uint8_t)form;
    stamp(channel, fragment_header(fragment), form, 0);
    int status = transmit(channel, fragment, 1, size);
    if (status != 0)
        fragment_release(fragment);
    return status < 0 ? status : 0;
}

static size_t size_of(const struct outlet *outlet, const struct fragment *fragment)
{
    return fragment == outlet->last && outlet->cursor ? outlet->cursor - (uintptr_t)fragment->packet : fragment->size;
}

/* The open packet stays open until it really leaves, so records that wait for credit pack too. */
unsigned channel_pump(struct channel *channel, enum lane lane)
{
    struct outlet *outlet = &channel->outlets[lane];
    unsigned count = 0;
    for (; outlet->first && has_credit(channel, lane); count++) {
        struct fragment *fragment = outlet->first, *next = fragment->next;
        stamp(channel, fragment_header(fragment), fragment->form, outlet->sent);
        int status = transmit(channel, fragment, !lane_has_handlers(lane), size_of(outlet, fragment));
        if (unlikely(status < 0))
            break;
        channel->expected.received[lane] = (uint16_t)++outlet->sent;
        outlet->waiting--;
        channel->waiting--;
        if (fragment->form & PACKET_ASKS)
            outlet->asked = outlet->sent;
        if (!(outlet->first = next))
            outlet->cursor = outlet->end = 0;
        if (status == LINK_DONE) {
            if (fragment->watched)
                finish_leavers(outlet, fragment->sequence);
            fragment_release(fragment);
        }
    }
    return count;
}

static COLD int refuse_packet(struct channel *channel, enum lane lane, unsigned flags)
{
    struct hub *hub = channel->hub;
    if (flags & SEND_QUIETLY)
        return -EAGAIN;
    if (!(flags & BTL_NOW) && channel->outlets[lane].waiting < hub->node->params.backlog)
        return hub_refuse(hub, &hub->counters.refused_fragments, refuse("the context's fragments are all in use"));
    if (channel->stalled && (flags & BTL_NOW))
        return hub_refuse(hub, &hub->counters.refused_link, refuse("the link cannot take it now"));
    return hub_refuse(hub, &hub->counters.refused_credits, refuse("the peer has not kept up"));
}

/* Whether a lane may begin another packet, after sending what it can. */
static ALWAYS_INLINE int make_way(struct channel *channel, enum lane lane, unsigned flags)
{
    struct outlet *outlet = &channel->outlets[lane];
    struct hub *hub = channel->hub;
    if (outlet->first)
        channel_pump(channel, lane);
    if (unlikely(channel->status))
        return endpoint_explain(channel->endpoint);
    if (unlikely(flags & BTL_NOW))
        return outlet->first || !has_credit(channel, lane) ? refuse_packet(channel, lane, flags) : 0;
    if (likely(!outlet->first) || (flags & SEND_FORCED))
        return 0;
    if (outlet->waiting >= hub->node->params.backlog || fragment_pool_is_spent(&hub->fragments))
        return refuse_packet(channel, lane, flags);
    return 0;
}

/* Appends a packet whose first record takes `span` bytes, and which may grow to `most`. */
static ALWAYS_INLINE void append(struct channel *channel, enum lane lane, struct fragment *fragment, size_t span,
                                 size_t most)
{
    struct outlet *outlet = &channel->outlets[lane];
    if (outlet->first) {
        outlet->last->size = (uint32_t)size_of(outlet, outlet->last);
        outlet->last->next = fragment;
    } else {
        outlet->first = fragment;
    }
    outlet->last = fragment;
    outlet->waiting++;
    channel->waiting++;
    outlet->cursor = (uintptr_t)fragment_records(fragment) + span;
    outlet->end = max_u64(outlet->cursor, (uintptr_t)fragment->packet + most);
    fragment->next = NULL;
    fragment->sequence = outlet->made++;
    fragment->watched = false;
    fragment->form = (uint8_t)lane;
    channel_mark_unsettled(channel);
}

static COLD struct fragment *take_reserve(struct hub *hub)
{
    struct fragment *fragment = hub->reserve;
    hub->reserve = NULL;
    hub->answer_room = 0;
    return fragment;
}

int channel_claim(struct channel *channel, enum lane lane, size_t span, unsigned flags, char **at)
{
    if (likely(!(flags & BTL_NOW)) && (*at = outlet_claim(&channel->outlets[lane], span)))
        return 0;
    int status = make_way(channel, lane, flags);
    if (unlikely(status < 0))
        return status;
    struct hub *hub = channel->hub;
    bool crowded = fragment_pool_is_spent(&hub->fragments);
    struct fragment *fragment = fragment_take(&hub->fragments);
    if (unlikely(!fragment) && !((flags & SEND_FORCED) && (fragment = take_reserve(hub))))
        return -ENOMEM;
    /* That caps the open packets: beyond the pool's limit, one that could leave gathers nothing. */
    append(channel, lane, fragment, span, unlikely(crowded) && has_credit(channel, lane) ? 0 : channel->gather);
    *at = fragment_records(fragment);
    return 0;
}

int channel_adopt(struct channel *channel, enum lane lane, struct fragment *fragment, size_t span, unsigned flags)
{
    int status = make_way(channel, lane, flags);
    if (status < 0)
        return status;
    fragment->users++;
    append(channel, lane, fragment, span, 0);
    return 0;
}

/* With BTL_NOW the record is alone on its lane. */
static COLD int take_back(struct channel *channel, enum lane lane, const struct operation *operation)
{
    struct outlet *outlet = &channel->outlets[lane];
    fragment_release(outlet->first);
    outlet->first = NULL;
    outlet->cursor = outlet->end = outlet->waiting = 0;
    outlet->made--;
    channel->waiting--;
    if (operation && operation->state != OPERATION_AWAITING) {
        struct operation_queue *queue = operation->state == OPERATION_LEAVING ? &outlet->leavers : &outlet->watchers;
        struct operation_queue kept = {0};
        while (queue->first != operation)
            queue_push(&kept, queue_pop(queue));
        *queue = kept;
    }
    return channel->status ? endpoint_explain(channel->endpoint) : refuse_packet(channel, lane, BTL_NOW);
}

void channel_watch_leaving(struct channel *channel, struct fragment *fragment, struct operation *operation)
{
    operation->state = OPERATION_LEAVING;
    operation->sequence = fragment->sequence;
    operation->lane = fragment->form & PACKET_TYPE;
    fragment->watched = true;
    queue_push(&channel->outlets[operation->lane].leavers, operation);
}

static void attach(struct outlet *outlet, enum lane lane, unsigned flags, struct operation *operation)
{
    operation->sequence = outlet->last->sequence;
    operation->lane = (uint8_t)lane;
    if (operation->state == OPERATION_AWAITING)
        return;
    if (flags & BTL_LOCAL) {
        channel_watch_leaving(operation->channel, outlet->last, operation);
        /* It was still queued when a flush began, so that has yet to count its packet. */
        if (unlikely(operation->serial <= operation->channel->flush_serial)) {
            outlet->flush_mark = outlet->made;
            outlet->last->form |= PACKET_ASKS;
        }
    } else {
        operation->state = OPERATION_WATCHING;
        outlet->last->form |= PACKET_ASKS;
        queue_push(&outlet->watchers, operation);
    }
}

int channel_commit(struct channel *channel, enum lane lane, unsigned flags, struct operation *operation)
{
    struct outlet *outlet = &channel->outlets[lane];
    uint64_t round = channel->hub->round;
    if (operation)
        attach(outlet, lane, flags, operation);
    if (flags & SEND_ASKING)
        outlet_ask_ahead(outlet, round);
    if ((outlet->round != round && !(flags & SEND_LATER)) || (flags & BTL_NOW) || outlet->cursor == outlet->end) {
        outlet->round = round;
        channel_pump(channel, lane);
        if (likely(!outlet->first))
            return 0;
        if (flags & BTL_NOW)
            return take_back(channel, lane, operation);
    }
    channel_mark_busy(channel);
    return 0;
}

int channel_post_for(struct channel *channel, enum lane lane, struct record record, const void *head, const void *body,
                     unsigned flags, struct operation *operation)
{
    char *at;
    record.operation = operation ? operation_wire_id(operation, flags) : record.operation;
    if (!(flags & SEND_LATER) && (!operation || operation->state == OPERATION_AWAITING) &&
        channel_send_alone(channel, lane, record, head, body, flags))
        return 0;
    int status = channel_claim(channel, lane, record_span(record.head, record.body), flags, &at);
    if (unlikely(status < 0))
        return status;
    record_write(at, record, head, body);
    return channel_commit(channel, lane, flags, operation);
}

int channel_post(struct channel *channel, enum lane lane, struct record record, const void *head, const void *body,
                 unsigned flags, struct btl_completion *completion)
{
    struct operation *operation;
    int status = operation_for(channel, completion, &operation);
    if (unlikely(status < 0))
        return status;
    status = channel_post_for(channel, lane, record, head, body, flags, operation);
    return unlikely(status < 0) && operation ? operation_cancel(operation, status) : status;
}
