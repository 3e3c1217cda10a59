#include "operation/operation.h"

/* Results are left out, here and below, because only the peer waits for those. */
bool channel_is_unconfirmed(const struct channel *channel)
{
    for (enum lane lane = 0; lane < LANE_RESULT; lane++)
        if (channel_acknowledged(channel, lane) < channel->transmit.lanes[lane].made)
            return true;
    return false;
}

void worker_begin_flush(struct worker *worker, const struct btl_endpoint *endpoint)
{
    FLUSHED_CHANNELS_FOREACH(worker, endpoint, channel) {
        if (!channel->lists.is_unflushed || channel_has_failed(channel))
            continue;
        operations_of(channel)->flush.serial = operation_pool_of(worker)->serial;
        for (enum lane lane = 0; lane < LANE_RESULT; lane++) {
            operations_of(channel)->flush.marks[lane] = channel->transmit.lanes[lane].made;
            channel_ask(channel, lane);
        }
    }
}

static bool has_reached_marks(const struct channel *channel)
{
    const struct operation *operation;
    /* The whole list is searched, because a child has its parent's serial but stands later. */
    DL_FOREACH(operations_of(channel)->all, operation)
        if (operation->serial <= operations_of(channel)->flush.serial && !operation->kind->escapes_flush)
            return false;
    for (enum lane lane = 0; lane < LANE_RESULT; lane++)
        if (channel_acknowledged(channel, lane) < operations_of(channel)->flush.marks[lane])
            return false;
    return true;
}

bool worker_is_flushed(struct worker *worker, const struct btl_endpoint *endpoint)
{
    FLUSHED_CHANNELS_FOREACH(worker, endpoint, channel) {
        if (!channel->lists.is_unflushed)
            continue;
        if (channel_has_failed(channel) || !has_reached_marks(channel))
            return false;
        if (!channel->waiters && !operations_of(channel)->flush.error.status && !channel_is_unconfirmed(channel))
            channel_mark_flushed(channel);
    }
    return true;
}

/* The first packet of a lane that can leave only after a handler at the peer has returned a credit, or UINT64_MAX. */
static uint64_t first_blocked(const struct channel *channel, enum lane lane)
{
    const struct transmit *transmit = &channel->transmit;
    uint64_t sent = transmit->lanes[lane].sent;
    if (!lane_has_handlers(lane))
        return UINT64_MAX;
    /* A local ring stays full while a handler is reading from it. */
    if (transmit->stalled && route_is_local(channel->route))
        return sent;
    return channel_knows_peer(channel) ? sent + (uint16_t)(transmit->theirs.limit[lane] - (uint16_t)sent) : UINT64_MAX;
}

static bool needs_handler(const struct operation *operation)
{
    bool packed = operation->state == OPERATION_AWAITING_ACK || operation->state == OPERATION_AWAITING_LEAVING;
    return operation->kind->needs_handler ||
           (packed && operation->sequence >= first_blocked(operation->channel, operation->lane));
}

bool worker_needs_handlers(const struct worker *worker, const struct btl_endpoint *endpoint,
                           const struct btl_completion *completion)
{
    struct operation *operation;
    FLUSHED_CHANNELS_FOREACH(worker, endpoint, channel) {
        DL_FOREACH(operations_of(channel)->all, operation)
            if ((!completion || operation_root(operation)->completion == completion) && needs_handler(operation))
                return true;
        for (enum lane lane = 0; lane < LANES && !completion; lane++)
            if (channel->transmit.lanes[lane].made > first_blocked(channel, lane))
                return true;
    }
    return false;
}

bool worker_is_drained(const struct worker *worker)
{
    const struct channel *channel;
    DL_FOREACH2(worker->lists.unflushed, channel, lists.next_unflushed)
        if (operations_of(channel)->queue.first || channel->transmit.posted || channel->transmit.queued)
            return false;
    return true;
}
