/* btl_dump: what a worker is waiting for, in words. */
#include "connection/connection.h"
#include <inttypes.h>

static void dump_lane(const struct channel *channel, enum lane lane, FILE *stream)
{
    static const char *const names[] = {"request", "reply", "operation", "result"};
    const struct tx_queue *tx = &channel->transmit.lanes[lane];
    const struct rx_queue *rx = &channel->receive.lanes[lane];
    uint16_t unread = (uint16_t)(rx->next_to_arrive - rx->next_to_read);
    if (!tx->made && !rx->next_to_arrive && lane != LANE_REQUEST)
        return;
    fprintf(stream, "    %-9s credits %u, queued %u, sent %" PRIu64 ", unconfirmed %" PRIu64 ", arrivals unread %u%s\n",
            names[lane], (uint16_t)(channel->transmit.theirs.limit[lane] - (uint16_t)tx->sent), tx->queued, tx->sent,
            tx->sent - channel_acknowledged(channel, lane), unread,
            rx->held && !unread ? ", and later ones that came early" : "");
}

static void dump_path(const struct path *path, FILE *stream)
{
    static const char *const states[] = {"untried", "being tried", "up", "broken", "being given up", "down"};
    struct route_text text = route_describe(path->route);
    fprintf(stream, "    on %s from %s to %s: %s\n", text.nic, text.ours, text.theirs,
            path->is_active ? "active" : states[path->state]);
}

static const char *state_of(const struct channel *channel)
{
    if (channel_has_failed(channel))
        return strerror(-load_acquire(&channel->endpoint->status));
    return channel_is_open(channel) ? "open" : channel_knows_peer(channel) ? "reconnecting" : "connecting";
}

static void dump_channel(const struct channel *channel, FILE *stream)
{
    static const char *const states[] = {
        [OPERATION_NEW] = "is new",
        [OPERATION_QUEUED] = "is queued",
        [OPERATION_AWAITING_ACK] = "awaits its acknowledgement",
        [OPERATION_AWAITING_LEAVING] = "has yet to leave",
        [OPERATION_AWAITING_RESULT] = "awaits the peer's answer",
        [OPERATION_POSTED] = "is with the link",
        [OPERATION_AWAITING_CHILDREN] = "awaits its pieces",
    };
    fprintf(stream, "  proc %" PRIu64 " context %u, %s link: %s%s, silent for %" PRIu64 " ms\n",
            channel->endpoint->address.proc, channel->far_context, channel->route->link->name, state_of(channel),
            channel->transmit.stalled ? ", the link refuses" : "",
            (liveness_of(channel->worker)->now - keepalive_of(channel)->quiet_since) / MILLISECOND);
    for (unsigned i = 0; i < paths_of(channel)->count && paths_of(channel)->count > 1; i++)
        dump_path(&paths_of(channel)->all[i], stream);
    for (enum lane lane = 0; lane < LANES; lane++)
        dump_lane(channel, lane, stream);
    const struct operation *oldest = operations_of(channel)->all;
    if (oldest)
        fprintf(stream, "    %u operations pending; the oldest, a %s, %s\n", operations_of(channel)->count,
                oldest->kind->name, states[oldest->state]);
}

void worker_dump(struct worker *worker, FILE *stream)
{
    const struct channel *channel;
    fprintf(stream, "context %u: %u channels, %zu fragments and %u operations in use\n", worker->index,
            ids_count(&worker->channels.by_index),
            worker->transmit.fragments.in_use - (worker->transmit.reserve != NULL), operation_pool_of(worker)->in_use);
    IDS_FOREACH(&worker->channels.by_index, channel)
        dump_channel(channel, stream);
}
