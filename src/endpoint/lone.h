/* The short way for a small record that leaves at once, which sets the latency. */
#pragma once
#include "endpoint/channel.h"

/* Up to this size a lone packet is built on the stack. */
enum { LONE_PACKET = 128 };

struct lone_packet {
    struct packet_header header;
    char records[LONE_PACKET - sizeof(struct packet_header)];
};

/* Whether a record of `span` bytes can take the short way: it is small and is to leave at once, so it needs no
 * fragment. */
static ALWAYS_INLINE bool channel_may_send_alone(const struct channel *channel, enum lane lane, size_t span,
                                                 unsigned flags)
{
    const struct outlet *outlet = &channel->outlets[lane];
    return sizeof(struct packet_header) + span <= channel->lone_room && !outlet->first &&
           channel->theirs.limit[lane] != channel->expected.received[lane] &&
           (outlet->round != channel->hub->round || (flags & BTL_NOW));
}

/* False if the link took nothing, and then the long way finds out why. */
static ALWAYS_INLINE bool channel_inject_alone(struct channel *channel, enum lane lane, struct lone_packet *packet,
                                               size_t span, unsigned flags)
{
    struct outlet *outlet = &channel->outlets[lane];
    bool asks = (flags & SEND_ASKING) && !outlet->bursts;
    unsigned form = lane | (asks ? PACKET_ASKS : 0U) | (channel->debts & OWES_ANSWER ? PACKET_ANSWERS : 0U);
    packet_stamp(&packet->header, &channel->header, channel->expected.received[lane], form);
    if (unlikely(channel->route->ops->inject(channel->route, !lane_has_handlers(lane), packet,
                                             sizeof packet->header + span) != 0))
        return false;
    channel->expected.received[lane] = (uint16_t)(outlet->sent = ++outlet->made);
    if (asks)
        outlet->asked = outlet->sent;
    outlet->round = channel->hub->round;
    channel->stalled = false;
    channel_note_packet(channel);
    channel_mark_unsettled(channel);
    return true;
}

static ALWAYS_INLINE bool channel_send_alone(struct channel *channel, enum lane lane, struct record record,
                                             const void *head, const void *body, unsigned flags)
{
    struct lone_packet packet;
    size_t span = record_span(record.head, record.body);
    if (!channel_may_send_alone(channel, lane, span, flags))
        return false;
    record_write(packet.records, record, head, body);
    return channel_inject_alone(channel, lane, &packet, span, flags);
}

static inline void channel_allow_lone(struct channel *channel)
{
    channel->lone_room = channel->open && !channel->freezes->until ? min_u64(channel->max_inject, LONE_PACKET) : 0;
}
