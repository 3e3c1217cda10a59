/* Arriving packets: checking them, putting them in order, and handing their records upward. */
#include "endpoint/lone.h"
#include "endpoint/operation.h"
#include <stdlib.h>

/* The unread records of a packet, copied out so that the link has its buffer back. Credits bound their number. */
struct parcel {
    struct parcel *next;
    uint16_t sequence;
    uint32_t start, size;
    _Alignas(8) char records[];
};

typedef int16_t flow_steps __attribute__((vector_size(16)));
typedef uint64_t flow_words __attribute__((vector_size(16)));

/* What new acknowledgements and credits set off. */
static NOINLINE void act_on_flow(struct channel *channel)
{
    for (enum lane lane = 0; lane < LANES; lane++) {
        struct outlet *outlet = &channel->outlets[lane];
        while (outlet->watchers.first && outlet->watchers.first->sequence < channel_acknowledged(channel, lane))
            operation_finish(queue_pop(&outlet->watchers), 0);
    }
    if (channel->waiting || channel->queue.first)
        channel_mark_busy(channel);
    while (unlikely(channel->freezes->until) && channel_acknowledged(channel, LANE_RESULT) >= channel->freezes->until) {
        channel->freezes[0] = channel->freezes[1];
        channel->freezes[1].until = 0;
        channel_allow_lone(channel);
        channel_owe(channel, OWES_STATUS);
    }
}

/* Headers may overtake each other, so each count only ever moves forward. False if it acknowledges the unsent. */
static ALWAYS_INLINE bool take_flow(struct channel *channel, const struct packet_header *header)
{
    flow_steps steps = (flow_steps)(header->flow.all - channel->theirs.all);
    flow_vector theirs = channel->theirs.all + (flow_vector)(steps & (steps > 0));
    if (unlikely(((flow_words)(channel->expected.all - theirs))[0] & 0x8000800080008000))
        return false;
    channel->theirs.all = theirs;
    channel->heard |= header->form | HEARD;
    if ((uintptr_t)channel->operations | channel->waiting | channel->freezes->until)
        act_on_flow(channel);
    return true;
}

bool channel_take_flow(struct channel *channel, const struct packet_header *header)
{
    return take_flow(channel, header);
}

static COLD void drop(struct hub *hub)
{
    tally(&hub->counters.packets_dropped, 1);
}

/* Returns where it stopped, which is `end` unless a reader has asked to wait. */
static ALWAYS_INLINE const char *read_records(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    const record_reader *readers = channel->hub->node->readers[lane];
    while (at < end) {
        uint8_t kind = *(const volatile uint8_t *)at;
        const char *next = likely(kind < RECORD_KINDS && readers[kind]) ? readers[kind](channel, lane, at, end) : NULL;
        if (unlikely(next == at))
            return at;
        if (unlikely(!next)) {
            drop(channel->hub);
            channel_fault(channel, lane, 0, -EPROTO);
            break;
        }
        at = next;
    }
    return end;
}

/* A packet has been read to its end, which returns its credit. */
static ALWAYS_INLINE void consume(struct channel *channel, enum lane lane, bool asked)
{
    union flow *flow = &channel->header.flow;
    uint16_t turn = ++channel->inlets[lane].turn;
    flow->limit[lane] = (uint16_t)(turn + channel->window);
    if (!lane_has_handlers(lane))
        flow->received[lane] = turn;
    if (asked || 2 * (uint16_t)(flow->limit[lane] - channel->told[lane]) >= channel->window)
        channel_owe(channel, OWES_STATUS);
}

static void mark_holding(struct channel *channel)
{
    if (!channel->is_holding) {
        channel->is_holding = true;
        LL_PREPEND2(channel->hub->holding, channel, next_holding);
    }
}

static NOINLINE bool hold(struct channel *channel, enum lane lane, uint16_t sequence, const char *at, const char *end)
{
    struct inlet *inlet = &channel->inlets[lane];
    struct parcel **place = &inlet->held;
    while (*place && (int16_t)((*place)->sequence - sequence) < 0)
        place = &(*place)->next;
    if (*place && (*place)->sequence == sequence)
        return false;
    struct parcel *parcel = malloc(sizeof *parcel + (size_t)(end - at));
    if (!parcel) {
        channel_fail(channel, fail(-ENOMEM, "there was no memory to hold its packet"));
        return false;
    }
    *parcel = (struct parcel){.next = *place, .sequence = sequence, .size = (uint32_t)(end - at)};
    memcpy(parcel->records, at, parcel->size);
    *place = parcel;
    mark_holding(channel);
    return true;
}

/* A packet that cannot be read now: it is early, or others wait before it, or this is no time for handlers. */
static COLD void set_aside(struct channel *channel, enum lane lane, uint16_t sequence, const char *at, const char *end)
{
    struct inlet *inlet = &channel->inlets[lane];
    if ((uint16_t)(sequence - inlet->expected) >= (uint16_t)(channel->header.flow.limit[lane] - inlet->expected) ||
        !hold(channel, lane, sequence, at, end)) {
        drop(channel->hub);
        return;
    }
    uint16_t before = inlet->expected;
    for (const struct parcel *parcel = inlet->held; parcel; parcel = parcel->next)
        inlet->expected = (uint16_t)(inlet->expected + (parcel->sequence == inlet->expected));
    if (lane_has_handlers(lane))
        channel->header.flow.received[lane] = inlet->expected;
    /* A packet that this one lets through may have asked, and been answered too early. */
    if ((uint16_t)(inlet->expected - before) > 1)
        channel_owe(channel, OWES_STATUS);
    channel->hub->stirred = true;
}

static ALWAYS_INLINE void take_records(struct channel *channel, enum lane lane, const struct packet_header *header,
                                       const char *at, const char *end)
{
    struct inlet *inlet = &channel->inlets[lane];
    bool asks = header->form & PACKET_ASKS, handlers = lane_has_handlers(lane);
    if (unlikely(inlet->overtaken)) {
        inlet->overtaken--;
        asks = true;
    }
    if (asks)
        channel_owe(channel, OWES_ANSWER);
    if (unlikely(header->sequence != inlet->turn || inlet->held || (handlers && !channel->hub->may_handle))) {
        set_aside(channel, lane, header->sequence, at, end);
        return;
    }
    inlet->expected++;
    /* Before the handlers run, so that a reply carries the acknowledgement. */
    if (handlers)
        channel->header.flow.received[lane] = inlet->expected;
    at = read_records(channel, lane, at, end);
    if (likely(at == end))
        consume(channel, lane, asks && !handlers);
    else
        hold(channel, lane, inlet->turn, at, end);
}

static NOINLINE void take_control(struct hub *hub, struct channel *channel, const void *packet, size_t size)
{
    struct packet_header header;
    memcpy(&header, packet, sizeof header);
    control_arrived(hub, channel && !channel->status ? channel : NULL, &header, (const char *)packet + sizeof header,
                    size - sizeof header);
}

/* A local peer could change the packet while we read it, so each field is read once. */
void hub_deliver_admitted(void *owner, const void *packet, size_t size)
{
    struct hub *hub = owner;
    const volatile struct packet_header *theirs = packet;
    if (unlikely(size - sizeof *theirs > hub->fragments.packet_size - sizeof *theirs || size % 8 ||
                 theirs->version != WIRE_VERSION)) {
        drop(hub);
        return;
    }
    struct packet_header header = {.sequence = theirs->sequence, .form = theirs->form, .flow.all = theirs->flow.all};
    struct channel *channel = channel_by_id(hub, theirs->channel);
    const char *at = (const char *)packet + sizeof header, *end = (const char *)packet + size;
    unsigned type = header.form & PACKET_TYPE;
    if (channel && type < LANES && size <= CACHE_LINE)
        prefetch_for_writing(channel->route->next_place[!lane_has_handlers(type)]);
    tally(&hub->counters.packets_received, 1);
    if (unlikely(type >= LANES))
        take_control(hub, channel, packet, size);
    else if (unlikely(!channel || channel->status || channel->said_goodbye || !take_flow(channel, &header)))
        drop(hub);
    /* With the lane a constant, each copy is much shorter. */
    else if (type == LANE_REQUEST)
        take_records(channel, LANE_REQUEST, &header, at, end);
    else if (type == LANE_REPLY)
        take_records(channel, LANE_REPLY, &header, at, end);
    else if (type == LANE_OPERATION)
        take_records(channel, LANE_OPERATION, &header, at, end);
    else
        take_records(channel, LANE_RESULT, &header, at, end);
}

void hub_deliver(void *owner, const void *packet, size_t size)
{
    struct hub *hub = owner;
    if (likely(size >= sizeof(struct packet_header) && ((const struct packet_header *)packet)->token == hub->token))
        hub_deliver_admitted(owner, packet, size);
    else
        drop(hub);
}

static bool is_ready(const struct inlet *inlet)
{
    return inlet->held && inlet->held->sequence == inlet->turn;
}

/* The parcel is off the list while it is read, since a nested progress call may add to that or clean the channel. */
static void resume_lane(struct channel *channel, enum lane lane)
{
    struct inlet *inlet = &channel->inlets[lane];
    while (is_ready(inlet)) {
        struct parcel *parcel = inlet->held;
        const char *end = parcel->records + parcel->size;
        inlet->held = parcel->next;
        const char *at = read_records(channel, lane, parcel->records + parcel->start, end);
        if (at != end) {
            parcel->start = (uint32_t)(at - parcel->records);
            LL_PREPEND(inlet->held, parcel);
            return;
        }
        free(parcel);
        consume(channel, lane, !lane_has_handlers(lane));
    }
}

static bool holds_parcels(const struct channel *channel)
{
    const struct inlet *inlets = channel->inlets;
    return inlets[0].held || inlets[1].held || inlets[2].held || inlets[3].held;
}

/* A nested call walks the same list, so only the outermost takes channels off it. */
void hub_resume(struct hub *hub)
{
    if (hub->may_handle)
        hub->stirred = false;
    if (unlikely(!hub->reserve))
        hub_refill_reserve(hub);
    for (struct channel *channel = hub->holding; channel; channel = channel->next_holding)
        for (enum lane lane = 0; lane < LANES; lane++)
            if (lane_has_handlers(lane) ? hub->may_handle : !channel->status)
                resume_lane(channel, lane);
    for (struct channel **place = &hub->holding; hub->depth == 1 && *place;) {
        struct channel *channel = *place;
        if (holds_parcels(channel)) {
            place = &channel->next_holding;
            continue;
        }
        *place = channel->next_holding;
        channel->is_holding = false;
        if (channel->status)
            channel_mark_busy(channel);
    }
}

/* Unless `all`, it spares the messages that were acknowledged, since the peer takes those to be delivered. */
void channel_drop_parcels(struct channel *channel, bool all)
{
    for (enum lane lane = 0; lane < LANES; lane++) {
        struct inlet *inlet = &channel->inlets[lane];
        struct parcel **place = &inlet->held;
        while (*place && !all && lane_has_handlers(lane) && (int16_t)((*place)->sequence - inlet->expected) < 0)
            place = &(*place)->next;
        while (*place) {
            struct parcel *parcel = *place;
            *place = parcel->next;
            free(parcel);
        }
    }
    channel->hub->stirred = true;
}
