/* Giving the caller its buffers back before the peer has answered: after btl_cancel, and when a channel fails.
 *
 * What the library carries out itself just stops using the buffer. What the provider has begun can be stopped only by
 * cutting its connection, which tcp and net allow. */
#include "channel/operation.h"

/* How long a failed channel waits for the provider to give its requests back, before it reports them as stuck. */
#define LETTING_GO_TIME (200 * MILLISECOND)

static bool lends_buffer(const struct operation *operation)
{
    return operation->state == OPERATION_POSTED ? operation->borrows
                                                : operation->kind->revoke && !operation->is_discarded;
}

/* Returns false if the link cannot cut a connection. */
static bool cut_connections(struct channel *channel)
{
    if (channel->route->link->connects)
        connection_cut(channel);
    return channel->route->link->connects;
}

/* The peer may connect again while we wait for the provider, and must then find no memory open. */
static void revoke_all(struct channel *channel)
{
    struct operation *operation;
    DL_FOREACH(channel->operations.all, operation) {
        if (!operation->kind->revoke)
            continue;
        operation_fail(operation, endpoint_explain(channel->endpoint));
        operation->kind->revoke(operation);
    }
}

bool channel_is_letting_go(struct channel *channel)
{
    struct connection *connection = &channel->connection;
    if (connection->state == CONNECTION_FAILED && !connection->let_go_by) {
        /* Packets that a frozen peer leaves with the provider would keep the channel for good. */
        bool holds = channel->transmit.posted && load_acquire(&channel->endpoint->status) != -ESHUTDOWN;
        for (const struct operation *each = channel->operations.all; each && !holds; each = each->next)
            holds = lends_buffer(each);
        bool is_cut = holds && cut_connections(channel);
        connection->let_go_by = clock_now() + (is_cut ? LETTING_GO_TIME : 0);
        if (is_cut)
            revoke_all(channel);
    }
    return connection->state == CONNECTION_FAILED && channel->transmit.posted && clock_now() < connection->let_go_by;
}

/* Fails a completion's operations, and lists them with the newest first. Each gets one more in its count of children,
 * so that none can end while another is dealt with. */
static struct operation *seize(struct channel *channel, const struct btl_completion *completion, bool *lends)
{
    struct operation *seized = NULL, *operation;
    DL_FOREACH(channel->operations.all, operation) {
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
    struct operation_queue *queue = &channel->operations.queue, kept = {0};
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

void worker_cancel(struct worker *worker, struct btl_completion *completion)
{
    for (struct cancellable *each = completion_cancellables(completion), *following; each; each = following) {
        following = each->next;
        each->cancel(each);
    }
    FLUSHED_CHANNELS_FOREACH(worker, (struct btl_endpoint *)NULL, channel) {
        bool lends = false;
        struct operation *seized = channel_has_failed(channel) ? NULL : seize(channel, completion, &lends);
        if (!seized)
            continue;
        dequeue(channel, completion);
        bool lets_go = !lends || cut_connections(channel);
        for (struct operation *operation; (operation = seized);) {
            seized = operation->next_seized;
            if (!lets_go && operation->state == OPERATION_POSTED && operation->borrows)
                completion_mark_stuck(worker, completion, fail(-ECANCELED, "the operation was cancelled"));
            end_seized(operation);
        }
    }
}
