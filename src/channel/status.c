#include "channel/channel.h"

/* Returns false when the link will not take the packet now. One that meets a broken connection is dropped, and the
 * keepalive sends another in good time. */
static bool send_if_pending(struct channel *channel, unsigned which, unsigned form)
{
    if (!(channel->transmit.pending & which))
        return true;
    struct fragment *fragment = fragment_take(&channel->worker->transmit.fragments);
    if (!fragment)
        return false;
    memcpy(fragment_records(fragment), channel->transmit.sent.received, sizeof(struct status));
    if (transmit_unqueued(channel, channel->route, fragment, form, 0,
                          sizeof(struct packet_header) + sizeof(struct status)) == -EAGAIN)
        return false;
    channel_withdraw_pending(channel, which);
    return true;
}

void channel_send_statuses(struct channel *channel)
{
    if (channel_is_open(channel) && send_if_pending(channel, SEND_GOODBYE, PACKET_GOODBYE) &&
        send_if_pending(channel, SEND_QUESTION, PACKET_STATUS | PACKET_ASKS))
        send_if_pending(channel, SEND_STATUS, PACKET_STATUS);
}

void channel_send_now(struct channel *channel, unsigned packets)
{
    channel->transmit.pending |= (uint8_t)packets;
    channel_send_statuses(channel);
    if (channel->transmit.pending)
        channel_mark_busy(channel);
}

void channel_ask(struct channel *channel, enum lane lane)
{
    struct tx_queue *queue = &channel->transmit.lanes[lane];
    if (queue->first) {
        queue->last->sending.form |= PACKET_ASKS;
    } else if (queue->asked < queue->made && channel_acknowledged(channel, lane) < queue->made) {
        queue->asked = queue->made;
        queue->bursts = false;
        channel_send_soon(channel, SEND_QUESTION);
        if (unlikely(channel->round_trip.is_due) && channel_is_open(channel))
            round_trip_begin(channel, lane);
    }
}

void channel_time_round_trip(struct channel *channel)
{
    channel_transmit(channel, LANE_RESULT);
    channel_ask(channel, LANE_RESULT);
}

/* A question may overtake the packets that it asks about. Each of those then counts as asking too. */
bool channel_take_status(struct channel *channel, const struct packet_header *header, const char *body, size_t size)
{
    struct status status;
    if (size != sizeof status || !channel_take_flow(channel, header))
        return false;
    if (!(header->form & PACKET_ASKS))
        return true;
    memcpy(&status, body, sizeof status);
    for (enum lane lane = 0; lane < LANES; lane++) {
        struct rx_queue *queue = &channel->receive.lanes[lane];
        if (sequence_before(queue->next_to_arrive, status.sent[lane]))
            queue->overtaken = (uint16_t)(status.sent[lane] - queue->next_to_arrive);
    }
    channel_send_soon(channel, SEND_STATUS);
    return true;
}
