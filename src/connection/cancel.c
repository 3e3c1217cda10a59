/* Giving the caller its buffers back before the peer has answered: after btl_cancel, and when a channel fails.
 *
 * What the library carries out itself just stops using the buffer. What the provider has begun can be stopped only by
 * cutting its connection, which tcp, net and verbs allow. */
#include "connection/connection.h"

/* Returns false if the link cannot cut a connection. */
static bool cut_connections(struct channel *channel)
{
    if (channel->route->link->connects)
        connection_cut(channel);
    return channel->route->link->connects;
}

bool connection_reclaim_buffers(struct channel *channel)
{
    struct connection *connection = connection_of(channel);
    if (channel->state == CHANNEL_FAILED && !connection->let_go_by) {
        /* Packets that a frozen peer leaves with the provider would keep the channel for good. */
        bool has_packets = channel->transmit.posted && load_acquire(&channel->endpoint->status) != -ESHUTDOWN;
        bool is_cut = (has_packets || operations_lend(channel)) && cut_connections(channel);
        connection->let_go_by = clock_now() + (is_cut ? GRACE_TIME : 0);
        /* The peer may connect again while we wait for the provider, and must then find no memory open. */
        if (is_cut)
            operations_revoke(channel);
    }
    return channel->state == CHANNEL_FAILED && channel->transmit.posted && clock_now() < connection->let_go_by;
}

void channel_cancel(struct channel *channel, struct btl_completion *completion)
{
    if (!channel_has_failed(channel))
        operations_cancel(channel, completion, cut_connections);
}

void worker_cancel(struct worker *worker, struct btl_completion *completion)
{
    for (struct cancellable *each = completion_cancellables(completion), *following; each; each = following) {
        following = each->next;
        each->cancel(each);
    }
    FLUSHED_CHANNELS_FOREACH(worker, (struct btl_endpoint *)NULL, channel)
        channel_cancel(channel, completion);
}
