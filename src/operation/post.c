/* Tying an operation to the packet that its record is in. */
#include "operation/operation.h"

static void await_packet(struct operation *operation, enum lane lane, enum operation_state state,
                         struct operation_queue *queues)
{
    operation->state = (uint8_t)state;
    operation->sequence = operation->channel->transmit.lanes[lane].made - 1;
    operation->lane = (uint8_t)lane;
    queue_push(&queues[lane], operation);
}

void operation_await_leaving(struct operation *operation, enum lane lane)
{
    const struct channel *channel = operation->channel;
    if (route_is_local(channel->route) && !channel->transmit.lanes[lane].first)
        operation_finish(operation, 0);
    else
        await_packet(operation, lane, OPERATION_AWAITING_LEAVING, operations_of(channel)->await_leaving);
}

int operation_post(struct channel *channel, enum lane lane, const struct record_parts *given, unsigned flags,
                   struct operation *operation)
{
    if (!operation)
        return channel_post(channel, lane, given, flags);
    struct channel_operations *operations = operations_of(channel);
    struct record_parts parts = *given;
    bool has_result = operation->state == OPERATION_AWAITING_RESULT, leaves = !has_result && (flags & BTL_LOCAL);
    /* A flush that began while the operation was still queued has yet to count its packet. */
    bool is_flushed = leaves && operation->serial <= operations->flush.serial;
    /* An operation that ends as its packet leaves is gone before any answer could name it, so it sends no id. */
    parts.record.operation = leaves ? 0 : operation->id;
    /* A result carries the acknowledgement, so asking costs nothing there, and spares a flush its own question. */
    flags |= (leaves ? POST_TRACKED : 0U) | (is_flushed || !leaves ? POST_AWAITED : 0U);
    int status = channel_post(channel, lane, &parts, flags);
    if (unlikely(status < 0))
        return operation_cancel(operation, status);
    if (unlikely(is_flushed))
        channel_extend_flushes(channel, operation->serial, lane);
    if (leaves)
        operation_await_leaving(operation, lane);
    else if (!has_result)
        await_packet(operation, lane, OPERATION_AWAITING_ACK, operations->await_ack);
    return 0;
}

int operation_post_fragment(struct channel *channel, struct record record, struct fragment *fragment, unsigned flags)
{
    struct operation *release;
    int status = operation_create(channel, &record_operation, (struct report_to){0}, &release);
    if (status < 0)
        return status;
    if ((status = channel_post_fragment(channel, record, fragment, flags | POST_TRACKED)) < 0)
        return operation_cancel(release, status);
    operation_await_leaving(release, LANE_REQUEST);
    return 0;
}

void operations_take_flow(struct channel *channel)
{
    struct channel_operations *operations = operations_of(channel);
    for (enum lane lane = 0; lane < LANES; lane++) {
        struct operation_queue *waiting = &operations->await_ack[lane];
        while (waiting->first && waiting->first->sequence < channel_acknowledged(channel, lane))
            operation_finish(queue_pop(waiting), 0);
    }
    if (operations->queue.first || operations->flush.started || channel_has_transfers(channel))
        channel_mark_busy(channel);
}

/* The provider may give packets back in any order, so this ends only the operations of the one packet. */
void operations_take_leaving(struct channel *channel, enum lane lane, uint64_t sequence)
{
    struct operation_queue *waiting = &operations_of(channel)->await_leaving[lane];
    struct operation **place = &waiting->first, *before = NULL;
    while (*place && (*place)->sequence <= sequence) {
        struct operation *operation = *place;
        if (operation->sequence < sequence) {
            before = operation;
            place = &operation->behind;
            continue;
        }
        *place = operation->behind;
        if (waiting->last == operation)
            waiting->last = before;
        operation_finish(operation, 0);
    }
}
