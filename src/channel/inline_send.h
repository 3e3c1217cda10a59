/* The inline send: a small record that leaves at once needs no fragment. This path sets the latency. */
#pragma once
#include "channel/channel.h"

/* Books a packet of any kind that the link has taken. */
static ALWAYS_INLINE void transmit_note_packet(struct channel *channel)
{
    struct transmit *transmit = &channel->transmit;
    transmit->stalled = false;
    transmit->spoke = true;
    transmit->pending &= (uint8_t)~SEND_STATUS;
    memcpy(transmit->told, transmit->header.flow.limit, sizeof transmit->told);
    worker_count(channel->worker, COUNT_packets_sent, 1);
}

/* Books a packet of records that the link has taken. */
static ALWAYS_INLINE void transmit_note_records(struct channel *channel, enum lane lane, bool asked)
{
    struct tx_queue *queue = &channel->transmit.lanes[lane];
    channel->transmit.sent.received[lane] = (uint16_t)++queue->sent;
    if (asked)
        queue->asked = queue->sent;
    transmit_note_packet(channel);
}

static ALWAYS_INLINE bool transmit_has_credit(const struct transmit *transmit, enum lane lane)
{
    return transmit->theirs.limit[lane] != transmit->sent.received[lane];
}

/* Returns false if the record must be packed instead, or if the link took nothing. channel_post then finds out why. */
static ALWAYS_INLINE bool channel_send_inline(struct channel *channel, enum lane lane, const struct record_parts *parts,
                                              unsigned flags)
{
    struct transmit *transmit = &channel->transmit;
    struct tx_queue *queue = &transmit->lanes[lane];
    struct {
        struct packet_header header;
        char records[INLINE_PACKET - sizeof(struct packet_header)];
    } packet;
    size_t size = sizeof packet.header + record_span(parts->record.head, parts->record.body);
    if (size > transmit->inline_limit || queue->first || !transmit_has_credit(transmit, lane) ||
        (queue->round == channel->worker->turn.round && !(flags & BTL_NOW)))
        return false;

    bool asks = (flags & POST_ASKING) && !queue->bursts;
    record_write(packet.records, parts);
    packet_stamp(&packet.header, &transmit->header, transmit->sent.received[lane], lane | (asks ? PACKET_ASKS : 0U));
    if (unlikely(transmit->inject(transmit->injector, !lane_has_handlers(lane), &packet, size) != 0))
        return false;
    queue->made++;
    queue->round = channel->worker->turn.round;
    transmit_note_records(channel, lane, asks);
    channel_mark_unflushed(channel);
    return true;
}
