/* The beginning and the end of a channel. The connection floor decides when each comes. */
#include "channel/channel.h"

void channel_init(struct channel *channel, struct worker *worker, struct btl_endpoint *endpoint, unsigned far_context)
{
    channel->endpoint = endpoint;
    channel->worker = worker;
    channel->far_context = (uint16_t)far_context;
    channel->round_trip.is_due = true;
}

int channel_start(struct channel *channel)
{
    int status = table_add(&channel->worker->channels, channel);
    if (status < 0)
        return status;
    endpoint_note_channel(channel->endpoint);
    transmit_init(channel);
    receive_init(channel);
    return 0;
}

void channel_restart(struct channel *channel, unsigned far_context)
{
    channel->far_context = (uint16_t)far_context;
    transmit_init(channel);
    receive_widen(channel);
}

void channel_set_state(struct channel *channel, enum channel_state state)
{
    channel->state = state;
    transmit_update_inline_limit(channel);
}

void channel_fail(struct channel *channel, int status)
{
    if (channel_has_failed(channel))
        return;
    endpoint_fail(channel->endpoint, status);
    channel_set_state(channel, CHANNEL_FAILED);
    transmit_close_packets(channel);
    channel_mark_busy(channel);
}

void channel_drop_packets(struct channel *channel)
{
    transmit_drop_packets(channel);
    lease_end(channel);
    receive_drop_packets(channel, false);
    channel_mark_flushed(channel);
}

void channel_end(struct channel *channel)
{
    while (channel->lists.refs)
        channel->lists.refs->drop(channel->lists.refs);
    table_remove(&channel->worker->channels, channel);
    peers_return_credits(&channel->worker->shared->peers, channel->receive.borrowed);
    endpoint_release(channel->endpoint);
}
