#include "operation/operation.h"
#include <stdlib.h>

const struct operation_kind record_operation = {.name = "record"};

int operations_grow(struct worker *worker)
{
    struct operation_pool *pool = operation_pool_of(worker);
    uint32_t index;
    if (pool->all.end == UINT16_MAX)
        return worker_refuse(worker, COUNT_refused_operations, refuse("the context has no operation left"));
    struct operation *operation = calloc(1, OPERATION_SIZE);
    if (!operation || ids_add(&pool->all, operation, UINT16_MAX, &index) < 0) {
        free(operation);
        return fail_memory();
    }
    operation->id = (uint16_t)(index + 1); /* on the wire an id of 0 means none */
    stock_put(&pool->free, operation);
    return 0;
}

void operations_close(struct worker *worker)
{
    struct operation *operation;
    IDS_FOREACH(&operation_pool_of(worker)->all, operation)
        free(operation);
    ids_destroy(&operation_pool_of(worker)->all);
    worker_forget_errors(worker);
}

struct operation *operation_by_id(struct channel *channel, uint16_t id)
{
    struct operation *operation = ids_find(&operation_pool_of(channel->worker)->all, id - 1U);
    return operation && operation->state != OPERATION_FREE && operation->channel == channel ? operation : NULL;
}

static void recycle(struct operation *operation)
{
    struct channel *channel = operation->channel;
    struct operation_pool *pool = operation_pool_of(channel->worker);
    if (operation->kind->release)
        operation->kind->release(operation);
    DL_DELETE(operations_of(channel)->all, operation);
    operations_of(channel)->count--;
    operations_of(channel)->unlimited -= operation->kind->unlimited;
    operation->state = OPERATION_FREE;
    channel_add_waiters(channel, -1);
    if (unlikely(operation->status))
        cause_release(operation->cause);
    stock_put(&pool->free, operation);
    pool->in_use--;
}

int operation_cancel(struct operation *operation, int status)
{
    if (operation->parent)
        operation->parent->children--;
    else if (operation->completion && operation->joined) /* the others may have ended during this very call */
        completion_end(operation->channel->worker, operation->completion, 0);
    else if (operation->completion)
        completion_add(operation->completion, -1);
    recycle(operation);
    return status;
}

void operation_fail(struct operation *operation, int status)
{
    if (operation->status)
        return;
    if (status == -EACCES && operation->kind->denial)
        error_state(operation->kind->denial);
    operation->status = status;
    operation->cause =
        cause_retain(worker_cause(operation->channel->worker, worker_save_cause(operation->channel->worker)));
}

static void report(struct operation *operation)
{
    struct worker *worker = operation->channel->worker;
    struct operation *parent = operation->parent;
    struct btl_completion *completion = operation->completion;
    int status = unlikely(operation->status) ? cause_restate(operation->cause, operation->status) : 0;
    operation->parent = NULL;
    operation->completion = NULL;
    if (parent) {
        if (unlikely(status))
            operation_fail(parent, status);
        if (--parent->children == 0 && parent->state == OPERATION_AWAITING_CHILDREN)
            operation_finish(parent, 0);
    } else if (completion) {
        completion_end(worker, completion, status);
    } else if (unlikely(status) && !operation->reported) {
        channel_keep_error(operation->channel, status);
    }
}

void operation_detach(struct operation *operation)
{
    report(operation);
}

void operation_finish(struct operation *operation, int status)
{
    struct channel *channel = operation->channel;
    worker_note_movement(channel->worker);
    if (unlikely(status))
        operation_fail(operation, status);
    if (operation->children) {
        operation->state = OPERATION_AWAITING_CHILDREN;
        return;
    }
    if (unlikely(operation->requeues) && !operation->status) {
        operation->requeues = false;
        operation_enqueue_later(operation);
        return;
    }
    report(operation);
    recycle(operation);
    if (unlikely((uintptr_t)operations_of(channel)->queue.first | (uintptr_t)operations_of(channel)->flush.started))
        channel_mark_busy(channel);
}

/* Whoever waits hears at once, but the count stays up while the provider can still touch the caller's buffer. */
static void report_stuck(struct operation *operation, int status)
{
    struct operation *root = operation_root(operation);
    if (root->completion) {
        completion_mark_stuck(root->channel->worker, root->completion, status);
    } else {
        channel_keep_error(root->channel, status);
        root->reported = true;
    }
}

void operations_fail(struct channel *channel)
{
    struct operation *operation, *earlier;
    if (!operations_of(channel)->all)
        return;
    worker_add_events(channel->worker, 1);
    /* A goodbye can overtake the provider's word that a packet has left, but shows that it has. */
    for (enum lane lane = 0; lane < LANES; lane++) {
        struct operation_queue *leaving = &operations_of(channel)->await_leaving[lane];
        while (leaving->first && leaving->first->sequence < channel_acknowledged(channel, lane))
            operation_finish(queue_pop(leaving), 0);
    }
    operations_of(channel)->queue.first = NULL;
    for (enum lane lane = 0; lane < LANES; lane++)
        operations_of(channel)->await_ack[lane].first = operations_of(channel)->await_leaving[lane].first = NULL;
    /* The walk below goes from the newest back, and no child may end a parent that it has yet to reach. */
    DL_FOREACH(operations_of(channel)->all, operation)
        if (operation->state != OPERATION_POSTED)
            operation->state = OPERATION_NEW;

    for (operation = operations_of(channel)->all ? operations_of(channel)->all->prev : NULL; operation;
         operation = earlier) {
        int status = endpoint_explain(channel->endpoint);
        earlier = operation == operations_of(channel)->all ? NULL : operation->prev;
        if (operation->kind == &flush_operation)
            continue;
        if (operation->state != OPERATION_POSTED) {
            operation_finish(operation, status);
            continue;
        }
        operation_fail(operation, status);
        if (operation->borrows) {
            report_stuck(operation, status);
        } else {
            report(operation);
            operation->reported = true;
        }
    }
    channel_fail_flushes(channel);
    DL_FOREACH(operations_of(channel)->all, operation)
        if (operation->kind->stuck)
            operation->kind->stuck(operation);
}

bool operations_start(struct channel *channel)
{
    struct operation_queue *queue = &operations_of(channel)->queue;
    while (queue->first && !channel_has_failed(channel)) {
        int status = queue->first->kind->start(queue->first);
        if (status == -EAGAIN || status == START_BLOCKED || status == START_YIELDS)
            return status == START_YIELDS || (status == -EAGAIN && !operation_pool_of(channel->worker)->free.first);
        operation_finish(queue_pop(queue), status);
    }
    return false;
}

void operation_enqueue_later(struct operation *operation)
{
    operation->state = OPERATION_QUEUED;
    queue_push(&operations_of(operation->channel)->queue, operation);
    channel_mark_busy(operation->channel);
}

void operation_requeue_first(struct operation *operation)
{
    struct operation_queue *queue = &operations_of(operation->channel)->queue;
    operation->state = OPERATION_QUEUED;
    operation->borrows = false;
    operation->behind = queue->first;
    queue->last = queue->first ? queue->last : operation;
    queue->first = operation;
    channel_mark_busy(operation->channel);
}

void operation_enqueue(struct operation *operation)
{
    struct channel *channel = operation->channel;
    operation_enqueue_later(operation);
    if (operations_of(channel)->queue.first == operation)
        operations_start(channel);
}

int operation_defer(struct channel *channel, int tried, const struct operation_kind *kind, unsigned flags,
                    struct report_to report, struct operation **deferred)
{
    *deferred = NULL;
    /* A refusal goes back to the program, but a child has no caller that could try again. */
    if (tried != START_BLOCKED && (tried != -EAGAIN || !report.parent))
        return tried;
    if (flags & BTL_NOW)
        return worker_refuse(channel->worker, COUNT_refused_link, refuse("the link cannot take it now"));
    return operation_admit(channel, kind, report, deferred);
}
