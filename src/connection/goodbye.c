/* The orderly end of a connection: first all its traffic is confirmed, and then the two sides say goodbye. */
#include "base/clock.h"
#include "connection/connection.h"
#include <inttypes.h>

bool connection_take_goodbye(struct channel *channel, const struct packet_header *header)
{
    if (!channel_take_flow(channel, header))
        return false;
    if (channel->state == CHANNEL_OPEN)
        channel_send_now(channel, SEND_GOODBYE);
    endpoint_note_goodbye(channel->endpoint);
    channel_fail(channel,
                 fail(-ESHUTDOWN, "%s",
                      connection_of(channel)->leave_by ? "we have disconnected" : "it has closed, or disconnected"));
    return true;
}

bool connection_has_work(const struct channel *channel)
{
    const struct rx_queue *requests = &channel->receive.lanes[LANE_REQUEST];
    return !channel_has_failed(channel) &&
           (channel_has_own_operations(channel) || channel_has_transfers(channel) || channel_is_unconfirmed(channel) ||
            channel->transmit.lanes[LANE_RESULT].queued ||
            (channel->lists.is_holding && requests->next_to_read != requests->next_to_arrive));
}

void connection_close(struct channel *channel, uint64_t now, bool last_chance)
{
    struct connection *connection = connection_of(channel);
    const struct shared_state *shared = channel->worker->shared;
    bool is_self = channel->endpoint == shared->peers.self;
    /* A goodbye must not overtake a result, so results are confirmed first, if the peer is quick about it. */
    if (connection->close_deadline == NEVER && !is_self) {
        /* The peer gets a moment to return our goodbye: closing a socket with unread input can undo our
         * last packets. */
        connection->close_deadline = now + CHECK_PERIOD;
        channel_ask(channel, LANE_RESULT);
    }
    bool is_broken = channel->state == CHANNEL_REOPENING ||
                     (channel->transmit.keeps && channel->transmit.stalled && channel_knows_peer(channel));
    if (is_broken && !is_self && !connection->close_is_extended) {
        connection->close_is_extended = true;
        connection->close_deadline += GREETING_TIME;
    }
    bool late = last_chance || now >= connection->close_deadline;
    /* A goodbye that a reset swallows would make our close look like a death. So it is repeated, and a connection that
     * is being made anew gets more time. */
    bool repeats = channel->state == CHANNEL_CLOSING && channel->transmit.keeps &&
                   now - connection->goodbye_at >= CHECK_PERIOD / 4;
    bool ready = !connection_has_work(channel) &&
                 channel_acknowledged(channel, LANE_RESULT) == channel->transmit.lanes[LANE_RESULT].made;
    if (repeats || (channel->state == CHANNEL_OPEN && (ready || late) && !is_self)) {
        connection->goodbye_at = now;
        channel_set_state(channel, CHANNEL_CLOSING);
        channel_send_now(channel, SEND_GOODBYE);
    }
    /* A member that is slow to end the job's last exchange would take a reset for our death. While its connection
     * stands it has not closed, and so will answer. */
    bool lingers = channel->state == CHANNEL_CLOSING && channel->route->link->connects && !is_broken && !last_chance &&
                   load_relaxed(&shared->peers.members_part) && endpoint_is_member(channel->endpoint) &&
                   now < connection->close_deadline + VERDICT_TIME;
    if ((!late || lingers) && !is_self)
        return;
    if (connection_has_work(channel))
        channel_fail(channel, fail(-ETIMEDOUT, "it did not answer within close_timeout, %" PRIu64 " ms",
                                   shared->params.close_timeout / MILLISECOND));
    else
        channel_fail(channel, fail(-ESHUTDOWN, "%s",
                                   connection->leave_by ? "we have disconnected" : "our own module has closed"));
}

void connection_begin_leaving(struct channel *channel)
{
    if (connection_of(channel)->leave_by || channel_has_failed(channel))
        return;
    connection_of(channel)->leave_by = clock_now() + channel->worker->shared->params.close_timeout;
    channel_mark_busy(channel);
}

void connection_mark_drained(struct channel *channel)
{
    if (!connection_of(channel)->is_drained)
        endpoint_note_drained(channel->endpoint);
    connection_of(channel)->is_drained = true;
}

/* The first goodbye fails the endpoint on both sides, so it waits until the channels of all contexts are drained. */
bool connection_leave(struct channel *channel)
{
    struct connection *connection = connection_of(channel);
    uint64_t now = clock_now(), timeout = channel->worker->shared->params.close_timeout;
    bool is_late = now >= connection->leave_by;
    for (enum lane lane = 0; lane < LANE_RESULT && channel->state == CHANNEL_OPEN; lane++)
        channel_ask(channel, lane);
    if (channel_is_open(channel) && !connection_has_work(channel))
        connection_mark_drained(channel);
    if (is_late || !atomic_load(&channel->endpoint->undrained))
        connection_close(channel, now, is_late && channel_is_waiting(channel));
    return now - (connection->leave_by - timeout) < UNATTENDED || connection->goodbye_at + UNATTENDED > now;
}
