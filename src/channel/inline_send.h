/* The inline send: a record that leaves at once needs no fragment. This path sets the latency. On the local link the
 * packet is built in the peer's ring, and elsewhere on the stack. */
#pragma once
#include "channel/channel.h"
#include "link/local/write.h"

/* From this size, packing a record would cost more in copying than the packet of its own does. */
enum { UNPACKED_SIZE = 1024 };

/* Books a packet of any kind that the link has taken. */
static ALWAYS_INLINE void transmit_note_packet(struct channel *channel, size_t size)
{
    struct transmit *transmit = &channel->transmit;
    transmit->stalled = false;
    channel->signs.spoke = true;
    transmit->bytes += size;
    transmit->pending &= (uint8_t)~SEND_STATUS;
    memcpy(transmit->told, transmit->header.flow.limit, sizeof transmit->told);
    worker_count(channel->worker, COUNT_packets_sent, 1);
}

/* Books a packet of records that the link has taken. */
static ALWAYS_INLINE void transmit_note_records(struct channel *channel, enum lane lane, size_t size, bool asked)
{
    struct tx_queue *queue = &channel->transmit.lanes[lane];
    channel->transmit.sent.received[lane] = (uint16_t)++queue->sent;
    if (asked) {
        queue->asked = queue->sent;
        if (unlikely(channel->round_trip.is_due))
            round_trip_begin(channel, lane);
    }
    transmit_note_packet(channel, size);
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
    _Alignas(8) char copy[INLINE_PACKET];
    size_t size = sizeof(struct packet_header) + record_span(parts->record.head, parts->record.body);
    bool packs = (flags & POST_LATER) || (queue->round == channel->worker->turn.round && !(flags & BTL_NOW));
    if (size > transmit->inline_limit || queue->first || !transmit_has_credit(transmit, lane) ||
        (packs && size < UNPACKED_SIZE))
        return false;

    bool asks = (flags & POST_AWAITED) || ((flags & POST_ASKING) && !queue->bursts), in_place = transmit->in_place;
    unsigned stream = !lane_has_handlers(lane);
    char *packet = in_place ? local_claim(channel->route, stream, size) : copy;
    if (unlikely(!packet))
        return false;
    struct packet_header *header = (struct packet_header *)(void *)packet;
    record_write(packet + sizeof *header, parts);
    packet_stamp(header, &transmit->header, transmit->sent.received[lane], lane | (asks ? PACKET_ASKS : 0U));
    if (in_place) {
        local_publish(channel->route, stream, size);
    } else {
        header->token = transmit->header.token;
        if (unlikely(transmit->inject(transmit->injector, stream, packet, size) != 0))
            return false;
    }
    queue->made++;
    queue->round = channel->worker->turn.round;
    transmit_note_records(channel, lane, size, asks);
    channel_mark_unflushed(channel);
    return true;
}
