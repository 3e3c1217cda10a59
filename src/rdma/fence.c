/* Fences. A fence waits in the channel's queue for the native operations before it, which holds back all that follows.
 * Records before it need no waiting there: it only marks them, and other methods wait for their acknowledgement. */
#include "rdma/rdma.h"

static void mark_records(struct channel *channel)
{
    rma_of(channel)->fence_mark = channel->transmit.lanes[LANE_OPERATION].made;
    rma_of(channel)->fenced = channel_acknowledged(channel, LANE_OPERATION) < rma_of(channel)->fence_mark;
    worker_fence_stores(channel->worker);
}

static int start_fence(struct operation *operation)
{
    if (rma_of(operation->channel)->flying)
        return START_BLOCKED;
    mark_records(operation->channel);
    return 0;
}

static const struct operation_kind fence_operation = {.name = "fence", .start = start_fence, .silent = true};

int rdma_fence(struct channel *channel)
{
    const struct operation_queue *queue = &operations_of(channel)->queue;
    struct operation *operation;
    if (!queue->first && !rma_of(channel)->flying) {
        mark_records(channel);
        return 0;
    }
    if (queue->first && queue->last->kind == &fence_operation)
        return 0;
    int status = operation_create(channel, &fence_operation, (struct report_to){0}, &operation);
    if (status == 0)
        operation_enqueue(operation);
    return status;
}
