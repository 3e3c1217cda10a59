#include "channel/answers.h"
#include <stdlib.h>

/* The unread records of a packet, copied so that the link has its buffer back. Credits bound the number of these. */
struct held_packet {
    struct held_packet *next;
    uint16_t sequence;
    uint32_t start, size;
    uint32_t previewed; /* see preview */
    _Alignas(8) char records[];
};

typedef int16_t flow_steps __attribute__((vector_size(16)));
typedef uint64_t flow_words __attribute__((vector_size(16)));

void receive_widen(struct channel *channel)
{
    struct receive_side *receive = &channel->receive;
    struct peers *peers = &channel->worker->shared->peers;
    unsigned missing = (unsigned)peers->params->credits - receive->window;
    if (load_relaxed(&channel->endpoint->kept)) {
        if (receive->borrowed)
            peers_return_credits(peers, receive->borrowed);
        receive->borrowed = 0;
    } else if (missing) {
        missing = peers_lend_credits(peers, missing);
        receive->borrowed = (uint16_t)(receive->borrowed + missing);
    }
    receive->window = (uint16_t)(receive->window + missing);
    for (enum lane lane = 0; lane < LANES; lane++)
        channel->transmit.header.flow.limit[lane] = (uint16_t)(receive->lanes[lane].next_to_read + receive->window);
}

void receive_init(struct channel *channel)
{
    channel->receive.window = 1;
    receive_widen(channel);
}

/* Does what new acknowledgements and credits allow. */
static NOINLINE void act_on_flow(struct channel *channel)
{
    struct ack_hold *holds = channel->receive.ack_holds;
    if (channel->transmit.kept)
        resend_release(channel, false);
    if (channel->waiters)
        channel->worker->shared->upcalls.flow_moved(channel);
    if (unlikely(channel->round_trip.began_at))
        lease_note_acknowledgement(channel);
    if (channel->transmit.queued)
        channel_mark_busy(channel);
    while (unlikely(channel_holds_acks(channel)) && channel_acknowledged(channel, LANE_RESULT) >= holds->until) {
        holds[0] = holds[1];
        holds[1].until = 0;
        transmit_update_inline_limit(channel);
        channel_send_soon(channel, SEND_STATUS);
    }
}

/* Headers may overtake each other, so each count only ever moves forward. */
static ALWAYS_INLINE bool take_flow(struct channel *channel, const struct packet_header *header)
{
    struct transmit *transmit = &channel->transmit;
    flow_steps steps = (flow_steps)(header->flow.all + channel->lease.held.all - transmit->theirs.all);
    flow_vector theirs = transmit->theirs.all + (flow_vector)(steps & (steps > 0));
    if (unlikely(((flow_words)(transmit->sent.all - theirs))[0] & 0x8000800080008000))
        return false;
    transmit->theirs.all = theirs;
    channel->signs.heard = true;
    if ((channel->waiters | transmit->queued | transmit->kept) | channel->receive.ack_holds->until |
        channel->round_trip.began_at)
        act_on_flow(channel);
    return true;
}

bool channel_take_flow(struct channel *channel, const struct packet_header *header)
{
    return take_flow(channel, header);
}

static COLD void drop(struct worker *worker)
{
    worker_count(worker, COUNT_packets_dropped, 1);
}

/* Returns where the readers stopped, which is `end` unless one of them has asked to wait. */
static ALWAYS_INLINE const char *read_records(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    const record_reader *readers = channel->worker->shared->upcalls.readers[lane];
    while (at < end) {
        uint8_t kind = *(const volatile uint8_t *)at;
        const char *next = likely(kind < RECORD_KINDS && readers[kind]) ? readers[kind](channel, lane, at, end) : NULL;
        if (unlikely(next == at))
            return at;
        if (unlikely(!next)) {
            drop(channel->worker);
            channel_fault(channel, lane, 0, -EPROTO);
            break;
        }
        at = next;
    }
    return end;
}

/* Returns the credit of a packet that has been read to its end. */
static ALWAYS_INLINE void consume(struct channel *channel, enum lane lane, bool asked)
{
    union flow *flow = &channel->transmit.header.flow;
    uint16_t read = ++channel->receive.lanes[lane].next_to_read, window = channel->receive.window;
    flow->limit[lane] = (uint16_t)(read + window);
    if (!lane_has_handlers(lane))
        flow->received[lane] = read;
    if (asked || 2 * (uint16_t)(flow->limit[lane] - channel->transmit.told[lane]) >= window)
        channel_send_soon(channel, SEND_STATUS);
}

/* Returns false for a packet that is held already, or cannot be. */
static NOINLINE bool hold(struct channel *channel, enum lane lane, uint16_t sequence, const char *at, const char *end)
{
    struct held_packet **place = &channel->receive.lanes[lane].held;
    while (*place && sequence_before((*place)->sequence, sequence))
        place = &(*place)->next;
    if (*place && (*place)->sequence == sequence)
        return false;
    struct held_packet *packet = malloc(sizeof *packet + (size_t)(end - at));
    if (!packet) {
        channel_fail(channel, fail(-ENOMEM, "there was no memory to hold its packet"));
        return false;
    }
    *packet = (struct held_packet){.next = *place, .sequence = sequence, .size = (uint32_t)(end - at)};
    memcpy(packet->records, at, packet->size);
    *place = packet;
    if (!channel->lists.is_holding) {
        channel->lists.is_holding = true;
        LL_PREPEND2(channel->worker->lists.holding, channel, lists.next_holding);
    }
    return true;
}

/* Keeps a packet that cannot be read now: it is early, or others wait before it, or this turn may run no handlers.
 * Its sequence number must stand before `limit`. */
static COLD void set_aside(struct channel *channel, enum lane lane, uint16_t sequence, uint16_t limit, const char *at,
                           const char *end)
{
    struct rx_queue *queue = &channel->receive.lanes[lane];
    union flow *flow = &channel->transmit.header.flow;
    uint16_t before = queue->next_to_arrive;
    if (sequence_before(sequence, before) || !sequence_before(sequence, limit) ||
        !hold(channel, lane, sequence, at, end)) {
        drop(channel->worker);
        return;
    }
    for (const struct held_packet *packet = queue->held; packet; packet = packet->next)
        queue->next_to_arrive = (uint16_t)(queue->next_to_arrive + (packet->sequence == queue->next_to_arrive));
    if (lane_has_handlers(lane))
        flow->received[lane] = queue->next_to_arrive;
    /* This packet has filled a gap. One behind it may have asked, and its answer could not acknowledge it yet. */
    if ((uint16_t)(queue->next_to_arrive - before) > 1)
        channel_send_soon(channel, SEND_STATUS);
    channel->worker->turn.held_may_move = true;
}

static ALWAYS_INLINE void take_records(struct channel *channel, enum lane lane, const struct packet_header *header,
                                       const char *at, const char *end)
{
    struct rx_queue *queue = &channel->receive.lanes[lane];
    bool asks = header->form & PACKET_ASKS, handlers = lane_has_handlers(lane);
    channel->receive.bytes += (size_t)(end - at);
    if (unlikely(queue->overtaken)) {
        queue->overtaken--;
        asks = true;
    }
    if (asks)
        channel_send_soon(channel, SEND_STATUS);
    if (unlikely(header->sequence != queue->next_to_read || queue->held ||
                 (handlers && !channel->worker->turn.may_handle))) {
        set_aside(channel, lane, header->sequence,
                  (uint16_t)(channel->transmit.header.flow.limit[lane] + channel->lease.lent), at, end);
        return;
    }
    queue->next_to_arrive++;
    /* Messages are acknowledged before their handlers run, so that a reply carries the acknowledgement. */
    if (handlers)
        channel->transmit.header.flow.received[lane] = queue->next_to_arrive;
    at = read_records(channel, lane, at, end);
    if (likely(at == end))
        consume(channel, lane, asks && !handlers);
    else
        hold(channel, lane, queue->next_to_read, at, end);
}

static NOINLINE void take_control(struct worker *worker, struct channel *channel, const void *packet, size_t size)
{
    struct packet_header header;
    memcpy(&header, packet, sizeof header);
    worker->shared->upcalls.control_arrived(worker, channel && !channel_has_failed(channel) ? channel : NULL, &header,
                                            (const char *)packet + sizeof header, size - sizeof header);
}

static COLD void take_early(struct worker *worker, const void *packet, size_t size)
{
    struct packet_header header;
    struct early_sender sender;
    memcpy(&header, packet, sizeof header);
    memcpy(&sender, &header.flow, sizeof sender);
    struct btl_endpoint *endpoint =
        header.channel == NO_CHANNEL ? peers_find(&worker->shared->peers, sender.proc) : NULL;
    struct channel *channel =
        endpoint && (uint32_t)endpoint->owner == sender.owner ? channels_to(worker, endpoint) : NULL;
    LL_SEARCH_SCALAR2(channel, channel, far_context, sender.context, lists.sibling);
    if (endpoint)
        endpoint_release(endpoint);
    if (!channel || !channel_takes_records(channel) || (header.form & PACKET_TYPE) >= LANES) {
        drop(worker);
        return;
    }
    channel_send_soon(channel, SEND_STATUS);
    channel->receive.bytes += size - sizeof header;
    set_aside(channel, header.form & PACKET_TYPE, header.sequence, EARLY_PACKETS, (const char *)packet + sizeof header,
              (const char *)packet + size);
}

/* A local peer could change the packet while we read it, so each field is read once. */
void worker_deliver_admitted(void *owner, const void *packet, size_t size)
{
    struct worker *worker = owner;
    const volatile struct packet_header *theirs = packet;
    if (unlikely(size - sizeof *theirs > worker->ports.longest_packet - sizeof *theirs || size % 8 ||
                 theirs->version != WIRE_VERSION)) {
        drop(worker);
        return;
    }
    struct packet_header header = {.sequence = theirs->sequence, .form = theirs->form, .flow.all = theirs->flow.all};
    struct channel *channel = channel_by_id(worker, theirs->channel);
    const char *at = (const char *)packet + sizeof header, *end = (const char *)packet + size;
    unsigned type = header.form & PACKET_TYPE;
    if (channel && type < LANES && size <= CACHE_LINE)
        prefetch_for_writing(channel->route->next_place[!lane_has_handlers(type)]);
    worker_count(worker, COUNT_packets_received, 1);
    if (unlikely(type >= LANES))
        take_control(worker, channel, packet, size);
    else if (unlikely(!channel))
        take_early(worker, packet, size);
    else if (unlikely(!channel_takes_records(channel) || !take_flow(channel, &header)))
        drop(worker);
    /* Each lane gets its own copy of take_records, which is much shorter when the lane is a constant. */
    else if (type == LANE_REQUEST)
        take_records(channel, LANE_REQUEST, &header, at, end);
    else if (type == LANE_REPLY)
        take_records(channel, LANE_REPLY, &header, at, end);
    else if (type == LANE_OPERATION)
        take_records(channel, LANE_OPERATION, &header, at, end);
    else
        take_records(channel, LANE_RESULT, &header, at, end);
}

/* A client's ticket is good on its own channels alone. That of a hello is checked once its sender is known. */
static bool has_good_ticket(const struct worker *worker, const struct packet_header *header)
{
    const struct channel *channel = channel_by_id(worker, header->channel);
    return channel ? channel_admits(channel, header->token) : (header->form & PACKET_TYPE) == PACKET_HELLO;
}

void worker_deliver(void *owner, const void *packet, size_t size)
{
    struct worker *worker = owner;
    const struct packet_header *header = packet;
    if (likely(size >= sizeof *header && (header->token == worker->token || has_good_ticket(worker, header))))
        worker_deliver_admitted(owner, packet, size);
    else
        drop(worker);
}

/* A packet is off its list while it is read, because a nested turn may add to that list or clean up the channel. */
static void read_held(struct channel *channel, enum lane lane)
{
    struct rx_queue *queue = &channel->receive.lanes[lane];
    while (queue->held && queue->held->sequence == queue->next_to_read) {
        struct held_packet *packet = queue->held;
        const char *end = packet->records + packet->size;
        queue->held = packet->next;
        const char *at = read_records(channel, lane, packet->records + packet->start, end);
        if (at != end) {
            packet->start = (uint32_t)(at - packet->records);
            LL_PREPEND(queue->held, packet);
            return;
        }
        free(packet);
        consume(channel, lane, !lane_has_handlers(lane));
    }
}

/* Shows the floor above each request that waits, behind another or for the program, once and in order, until it wants
 * to see no more. */
static void preview(struct channel *channel)
{
    const struct rx_queue *queue = &channel->receive.lanes[LANE_REQUEST];
    for (struct held_packet *packet = queue->held; packet && sequence_before(packet->sequence, queue->next_to_arrive);
         packet = packet->next) {
        const char *end = packet->records + packet->size;
        const char *at = packet->records + max_u64(packet->start, packet->previewed);
        if (at != end)
            at = channel->worker->shared->upcalls.preview(channel, LANE_REQUEST, at, end);
        packet->previewed = (uint32_t)(at - packet->records);
        if (at != end)
            return;
    }
}

static bool holds_packets(const struct channel *channel)
{
    const struct rx_queue *lanes = channel->receive.lanes;
    return lanes[0].held || lanes[1].held || lanes[2].held || lanes[3].held;
}

void worker_read_held(struct worker *worker)
{
    if (worker->turn.may_handle)
        worker->turn.held_may_move = false;
    if (unlikely(!worker->transmit.reserve))
        worker_refill_reserve(worker);
    for (struct channel *channel = worker->lists.holding; channel; channel = channel->lists.next_holding) {
        for (enum lane lane = 0; lane < LANES; lane++)
            if (lane_has_handlers(lane) ? worker->turn.may_handle : !channel_has_failed(channel))
                read_held(channel, lane);
        if ((worker->turn.may_handle || worker->turn.in_background) && !channel_has_failed(channel))
            preview(channel);
    }
    /* A nested turn walks the same list, so only the outermost takes channels off it. */
    for (struct channel **place = &worker->lists.holding; worker->turn.depth == 1 && *place;) {
        struct channel *channel = *place;
        if (holds_packets(channel)) {
            place = &channel->lists.next_holding;
            continue;
        }
        *place = channel->lists.next_holding;
        channel->lists.is_holding = false;
        if (channel_has_failed(channel))
            channel_mark_busy(channel);
    }
}

void worker_abandon_packets(struct worker *worker)
{
    for (; worker->lists.holding; worker->lists.holding = worker->lists.holding->lists.next_holding)
        receive_drop_packets(worker->lists.holding, true);
}

void receive_drop_packets(struct channel *channel, bool all)
{
    for (enum lane lane = 0; lane < LANES; lane++) {
        struct rx_queue *queue = &channel->receive.lanes[lane];
        struct held_packet **place = &queue->held;
        while (*place && !all && lane_has_handlers(lane) && sequence_before((*place)->sequence, queue->next_to_arrive))
            place = &(*place)->next;
        while (*place) {
            struct held_packet *packet = *place;
            *place = packet->next;
            free(packet);
        }
    }
    channel->worker->turn.held_may_move = true;
}
