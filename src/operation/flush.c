#include "operation/operation.h"

/* Results are left out, here and below, because only the peer waits for those. */
bool channel_is_unconfirmed(const struct channel *channel)
{
    for (enum lane lane = 0; lane < LANE_RESULT; lane++)
        if (channel_acknowledged(channel, lane) < channel->transmit.lanes[lane].made)
            return true;
    return false;
}

/* A flush that ends in a completion. It has marks of its own, so that later ones cannot keep it waiting. */
struct started_flush {
    struct operation operation;
    uint64_t marks[LANES];
    struct started_flush *prev, *next;
};

static void release_flush(struct operation *operation)
{
    struct started_flush *flush = (struct started_flush *)operation;
    DL_DELETE(operations_of(operation->channel)->flush.started, flush);
}

const struct operation_kind flush_operation = {"flush", .release = release_flush, .escapes_flush = true,
                                               .unlimited = true};

static void mark_present(struct channel *channel)
{
    operations_of(channel)->flush.serial = operation_pool_of(channel->worker)->serial;
    for (enum lane lane = 0; lane < LANE_RESULT; lane++) {
        operations_of(channel)->flush.marks[lane] = channel->transmit.lanes[lane].made;
        channel_ask(channel, lane);
    }
}

void worker_begin_flush(struct worker *worker, const struct btl_endpoint *endpoint)
{
    FLUSHED_CHANNELS_FOREACH(worker, endpoint, channel)
        if (channel->lists.is_unflushed && !channel_has_failed(channel))
            mark_present(channel);
}

static bool has_confirmed(const struct channel *channel, const uint64_t *marks)
{
    for (enum lane lane = 0; lane < LANE_RESULT; lane++)
        if (channel_acknowledged(channel, lane) < marks[lane])
            return false;
    return true;
}

static bool has_reached(const struct channel *channel, uint64_t serial, const uint64_t *marks)
{
    const struct operation *operation;
    if (!has_confirmed(channel, marks))
        return false;
    /* The whole list is searched, because a child has its parent's serial but stands later. */
    DL_FOREACH(operations_of(channel)->all, operation)
        if (operation->serial <= serial && !operation->kind->escapes_flush)
            return false;
    return true;
}

static bool is_idle(const struct channel *channel)
{
    return !channel->waiters && !operations_of(channel)->flush.error.status && !channel_is_unconfirmed(channel);
}

static void mark_flushed_if_idle(struct channel *channel)
{
    if (is_idle(channel))
        channel_mark_flushed(channel);
}

int worker_start_flush(struct worker *worker, const struct btl_endpoint *endpoint, struct btl_completion *completion)
{
    FLUSHED_CHANNELS_FOREACH(worker, endpoint, channel) {
        struct operation *operation;
        /* A channel that has failed is waited for until it is closed, since only then have its operations ended. */
        if (!channel->lists.is_unflushed || channel->state == CHANNEL_CLOSED ||
            (channel_has_failed(channel) && is_idle(channel)))
            continue;
        int status = operation_create(channel, &flush_operation, (struct report_to){completion, NULL}, &operation);
        if (status < 0)
            return refusal_is_final(status);
        struct started_flush *flush = (struct started_flush *)operation;
        mark_present(channel);
        memcpy(flush->marks, operations_of(channel)->flush.marks, sizeof flush->marks);
        DL_APPEND(operations_of(channel)->flush.started, flush);
        channel_mark_busy(channel);
    }
    return 0;
}

void channel_end_flushes(struct channel *channel)
{
    struct flush *all = &operations_of(channel)->flush;
    while (all->started && has_reached(channel, all->started->operation.serial, all->started->marks))
        operation_finish(&all->started->operation, pending_error_take(&all->error));
    mark_flushed_if_idle(channel);
}

void channel_fail_flushes(struct channel *channel)
{
    for (struct started_flush *flush; (flush = operations_of(channel)->flush.started);) {
        int status = worker_take_flush_error(channel->worker, channel->endpoint);
        if (status == 0 && !has_confirmed(channel, flush->marks))
            status = endpoint_explain(channel->endpoint);
        operation_finish(&flush->operation, status);
    }
}

void channel_extend_flushes(struct channel *channel, uint64_t serial, enum lane lane)
{
    struct flush *all = &operations_of(channel)->flush;
    struct started_flush *flush;
    all->marks[lane] = channel->transmit.lanes[lane].made;
    DL_FOREACH(all->started, flush)
        if (serial <= flush->operation.serial)
            flush->marks[lane] = all->marks[lane];
}

bool worker_is_flushed(struct worker *worker, const struct btl_endpoint *endpoint)
{
    FLUSHED_CHANNELS_FOREACH(worker, endpoint, channel) {
        if (!channel->lists.is_unflushed)
            continue;
        const struct flush *flush = &operations_of(channel)->flush;
        if (channel_has_failed(channel) || !has_reached(channel, flush->serial, flush->marks))
            return false;
        mark_flushed_if_idle(channel);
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
