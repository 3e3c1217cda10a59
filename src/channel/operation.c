#include "channel/operation.h"
#include <stdlib.h>

enum { SLAB_OPERATIONS = 64 };

const struct operation_kind record_operation = {.name = "record"};

static struct operation *operation_at(struct operation *slab, size_t index)
{
    return (struct operation *)(void *)((char *)slab + index * OPERATION_SIZE);
}

int operations_grow(struct worker *worker)
{
    struct operation_pool *pool = &worker->operations;
    unsigned number = pool->slab_count;
    if (number == OPERATION_SLABS)
        return worker_refuse(worker, COUNT_refused_operations, refuse("the context has no operation left"));
    struct operation *slab = calloc(SLAB_OPERATIONS, OPERATION_SIZE);
    if (!slab)
        return fail_memory();
    pool->slabs[pool->slab_count++] = slab;
    /* The pool's first operation is left out, because on the wire an id of 0 means none. */
    for (unsigned i = SLAB_OPERATIONS; i-- > (number == 0);) {
        struct operation *operation = operation_at(slab, i);
        operation->id = (uint16_t)(number * SLAB_OPERATIONS + i);
        operation->behind = pool->free;
        pool->free = operation;
    }
    return 0;
}

void operations_free(struct operation_pool *pool)
{
    while (pool->slab_count)
        free(pool->slabs[--pool->slab_count]);
}

struct operation *worker_operation(struct worker *worker, uint16_t id)
{
    const struct operation_pool *pool = &worker->operations;
    if (id / SLAB_OPERATIONS >= pool->slab_count)
        return NULL;
    struct operation *operation = operation_at(pool->slabs[id / SLAB_OPERATIONS], id % SLAB_OPERATIONS);
    return operation->state != OPERATION_FREE ? operation : NULL;
}

struct operation *operation_by_id(struct channel *channel, uint16_t id)
{
    struct operation *operation = worker_operation(channel->worker, id);
    return operation && operation->channel == channel ? operation : NULL;
}

static void recycle(struct operation *operation)
{
    struct channel *channel = operation->channel;
    struct operation_pool *pool = &channel->worker->operations;
    if (operation->kind->release)
        operation->kind->release(operation);
    DL_DELETE(channel->operations.all, operation);
    channel->operations.count--;
    channel->operations.unlimited -= operation->kind->unlimited;
    operation->state = OPERATION_FREE;
    operation->behind = pool->free;
    pool->free = operation;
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
    operation->status = status;
    operation->cause = worker_save_cause(operation->channel->worker, status);
}

static void report(struct operation *operation)
{
    struct worker *worker = operation->channel->worker;
    struct operation *parent = operation->parent;
    struct btl_completion *completion = operation->completion;
    int status = unlikely(operation->status) ? worker_restate(worker, operation->cause, operation->status) : 0;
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
    channel->worker->turn.held_may_move = true;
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
    if (unlikely(channel->operations.queue.first))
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
    if (!channel->operations.all)
        return;
    worker_add_events(channel->worker, 1);
    /* A goodbye can overtake the provider's word that a packet has left, but shows that it has. */
    for (enum lane lane = 0; lane < LANES; lane++) {
        struct operation_queue *leaving = &channel->transmit.lanes[lane].await_leaving;
        while (leaving->first && leaving->first->sequence < channel_acknowledged(channel, lane))
            operation_finish(queue_pop(leaving), 0);
    }
    channel->operations.queue.first = NULL;
    for (enum lane lane = 0; lane < LANES; lane++)
        channel->transmit.lanes[lane].await_ack.first = channel->transmit.lanes[lane].await_leaving.first = NULL;
    /* The walk below goes from the newest back, and no child may end a parent that it has yet to reach. */
    DL_FOREACH(channel->operations.all, operation)
        if (operation->state != OPERATION_POSTED)
            operation->state = OPERATION_NEW;

    for (operation = channel->operations.all ? channel->operations.all->prev : NULL; operation; operation = earlier) {
        int status = endpoint_explain(channel->endpoint);
        earlier = operation == channel->operations.all ? NULL : operation->prev;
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
    DL_FOREACH(channel->operations.all, operation)
        if (operation->kind->stuck)
            operation->kind->stuck(operation);
}

void operations_start(struct channel *channel)
{
    struct operation_queue *queue = &channel->operations.queue;
    while (queue->first && !channel_has_failed(channel)) {
        int status = queue->first->kind->start(queue->first);
        channel->operations.yielded |= status == START_YIELDS;
        if (status == -EAGAIN || status == START_BLOCKED || status == START_YIELDS)
            return;
        operation_finish(queue_pop(queue), status);
    }
}

void operation_enqueue_later(struct operation *operation)
{
    operation->state = OPERATION_QUEUED;
    queue_push(&operation->channel->operations.queue, operation);
    channel_mark_busy(operation->channel);
}

void operation_requeue_first(struct operation *operation)
{
    struct operation_queue *queue = &operation->channel->operations.queue;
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
    if (channel->operations.queue.first == operation)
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
