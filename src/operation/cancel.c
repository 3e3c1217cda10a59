/* Ending operations before the peer has answered. The connection floor decides whether the link can be made to let go
 * of their buffers. */
#include "operation/operation.h"

static bool lends_buffer(const struct operation *operation)
{
    return operation->state == OPERATION_POSTED ? operation->borrows
                                                : operation->kind->revoke && !operation->is_discarded;
}

void operations_revoke(struct channel *channel)
{
    struct operation *operation;
    DL_FOREACH(operations_of(channel)->all, operation) {
        if (!operation->kind->revoke)
            continue;
        operation_fail(operation, endpoint_explain(channel->endpoint));
        operation->kind->revoke(operation);
    }
}

/* Fails a completion's operations, and lists them with the newest first. Each gets one more in its count of children,
 * so that none can end while another is dealt with. */
static struct operation *seize(struct channel *channel, const struct btl_completion *completion, bool *lends)
{
    struct operation *seized = NULL, *operation;
    DL_FOREACH(operations_of(channel)->all, operation) {
        if (operation_root(operation)->completion != completion)
            continue;
        operation_fail(operation, fail(-ECANCELED, "the operation was cancelled"));
        *lends |= lends_buffer(operation);
        operation->children++;
        operation->next_seized = seized;
        seized = operation;
    }
    return seized;
}

static void dequeue(struct channel *channel, const struct btl_completion *completion)
{
    struct operation_queue *queue = &operations_of(channel)->queue, kept = {0};
    while (queue->first) {
        struct operation *operation = queue_pop(queue);
        if (operation_root(operation)->completion == completion)
            operation->state = OPERATION_NEW;
        else
            queue_push(&kept, operation);
    }
    *queue = kept;
    channel_mark_busy(channel);
}

/* An operation whose record has been sent goes on, so that the peer's answer finds it, but reports now. */
static void end_seized(struct operation *operation)
{
    operation->children--;
    if (operation->state == OPERATION_NEW || operation->state == OPERATION_AWAITING_CHILDREN) {
        operation_finish(operation, 0);
    } else if (operation->state != OPERATION_POSTED || !operation->borrows) {
        if (operation->kind->revoke)
            operation->kind->revoke(operation);
        operation->is_discarded = true;
        operation_detach(operation);
        operation->reported = true;
    }
}

bool operations_lend(const struct channel *channel)
{
    const struct operation *operation = operations_of(channel)->all;
    while (operation && !lends_buffer(operation))
        operation = operation->next;
    return operation;
}

void operations_cancel(struct channel *channel, struct btl_completion *completion, bool (*cut)(struct channel *channel))
{
    bool lends = false;
    struct operation *seized = seize(channel, completion, &lends);
    if (!seized)
        return;
    dequeue(channel, completion);
    bool lets_go = !lends || cut(channel);
    for (struct operation *operation; (operation = seized);) {
        seized = operation->next_seized;
        if (!lets_go && operation->state == OPERATION_POSTED && operation->borrows)
            completion_mark_stuck(channel->worker, completion, fail(-ECANCELED, "the operation was cancelled"));
        end_seized(operation);
    }
}
