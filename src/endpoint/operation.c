#include "endpoint/operation.h"
#include <stdlib.h>

enum { SLAB_OPERATIONS = 64 };

const struct operation_kind record_operation = {.name = "record"};

static struct operation *operation_at(struct operation *slab, size_t index)
{
    return (struct operation *)(void *)((char *)slab + index * OPERATION_SIZE);
}

int operations_grow(struct hub *hub)
{
    unsigned number = hub->operation_slab_count;
    if (number == OPERATION_SLABS)
        return hub_refuse(hub, &hub->counters.refused_operations, refuse("the context has no operation left"));
    struct operation *slab = calloc(SLAB_OPERATIONS, OPERATION_SIZE);
    if (!slab)
        return fail_memory();
    hub->operation_slabs[hub->operation_slab_count++] = slab;
    /* On the wire, id 0 means none. */
    for (unsigned i = SLAB_OPERATIONS; i-- > (number == 0);) {
        struct operation *operation = operation_at(slab, i);
        operation->id = (uint16_t)(number * SLAB_OPERATIONS + i);
        operation->behind = hub->free_operations;
        hub->free_operations = operation;
    }
    return 0;
}

void operations_free(struct hub *hub)
{
    while (hub->operation_slab_count)
        free(hub->operation_slabs[--hub->operation_slab_count]);
}

struct operation *operation_by_id(struct channel *channel, uint16_t id)
{
    if (id / SLAB_OPERATIONS >= channel->hub->operation_slab_count)
        return NULL;
    struct operation *operation =
        operation_at(channel->hub->operation_slabs[id / SLAB_OPERATIONS], id % SLAB_OPERATIONS);
    return operation->state != OPERATION_FREE && operation->channel == channel ? operation : NULL;
}

static void recycle(struct operation *operation)
{
    struct channel *channel = operation->channel;
    struct hub *hub = channel->hub;
    if (operation->kind->release)
        operation->kind->release(operation);
    DL_DELETE(channel->operations, operation);
    channel->operation_count--;
    operation->state = OPERATION_FREE;
    operation->behind = hub->free_operations;
    hub->free_operations = operation;
    hub->operations--;
}

int operation_cancel(struct operation *operation, int status)
{
    if (operation->parent)
        operation->parent->children--;
    else if (operation->completion && operation->joined) /* the others may have ended during this very call */
        completion_end(operation->channel->hub, operation->completion, 0);
    else if (operation->completion)
        completion_add(operation->completion, -1);
    recycle(operation);
    return status;
}

static void push(struct operation *operation)
{
    operation->state = OPERATION_QUEUED;
    queue_push(&operation->channel->queue, operation);
}

static void child_done(struct operation *parent, int status)
{
    if (status && !parent->status)
        parent->status = status;
    if (--parent->children == 0 && parent->state == OPERATION_PARENT)
        operation_finish(parent, 0);
}

static void report(struct operation *operation)
{
    struct operation *parent = operation->parent;
    struct btl_completion *completion = operation->completion;
    operation->parent = NULL;
    operation->completion = NULL;
    if (parent)
        child_done(parent, operation->status);
    else if (completion)
        completion_end(operation->channel->hub, completion, operation->status);
    else if (unlikely(operation->status) && !operation->reported)
        channel_keep_error(operation->channel, operation->status);
}

void operation_detach(struct operation *operation)
{
    report(operation);
}

void operation_finish(struct operation *operation, int status)
{
    struct channel *channel = operation->channel;
    channel->hub->stirred = true;
    if (unlikely(status) && !operation->status) {
        operation->status = status;
        setback_keep(&channel->hub->latest, status, 0);
    }
    if (operation->children) {
        operation->state = OPERATION_PARENT;
        return;
    }
    if (unlikely(operation->requeues) && !operation->status) {
        operation->requeues = false;
        push(operation);
    } else {
        if (unlikely(operation->status) && operation->status == channel->hub->latest.status)
            hub_explain(channel->hub, operation->status);
        report(operation);
        recycle(operation);
    }
    if (unlikely(channel->queue.first))
        channel_mark_busy(channel);
}

/* Whoever waits hears at once, but the count stays up while the provider can still touch the caller's buffer. */
static void mark_stuck(struct operation *operation, int status)
{
    while (operation->parent)
        operation = operation->parent;
    if (!operation->completion) {
        channel_keep_error(operation->channel, status);
        operation->reported = true;
        return;
    }
    if (!operation->completion->status)
        operation->completion->status = status;
    operation->completion->private_flags |= COMPLETION_STUCK;
}

void operations_fail(struct channel *channel)
{
    int status = endpoint_explain(channel->endpoint);
    struct operation *operation, *earlier;
    if (!channel->operations)
        return;
    setback_keep(&channel->hub->latest, status, 0);
    channel->hub->events++;
    channel->queue.first = NULL;
    for (enum lane lane = 0; lane < LANES; lane++)
        channel->outlets[lane].watchers.first = channel->outlets[lane].leavers.first = NULL;
    /* So that no child finishes its parent, which the walk below has yet to reach. */
    DL_FOREACH(channel->operations, operation)
        if (operation->state != OPERATION_POSTED)
            operation->state = OPERATION_NEW;

    for (operation = channel->operations->prev; operation; operation = earlier) {
        earlier = operation == channel->operations ? NULL : operation->prev;
        if (operation->state != OPERATION_POSTED) {
            operation_finish(operation, status);
            continue;
        }
        operation->status = status;
        if (operation->borrows) {
            mark_stuck(operation, status);
        } else {
            report(operation);
            operation->reported = true;
        }
    }
    DL_FOREACH(channel->operations, operation)
        if (operation->kind->stick)
            operation->kind->stick(operation);
}

void operations_start(struct channel *channel)
{
    while (channel->queue.first && !channel->status &&
           channel->queue.first->kind->start(channel->queue.first) != -EAGAIN)
        continue;
}

void operation_enqueue_later(struct operation *operation)
{
    push(operation);
    operation->channel->heap_size = 0;
    channel_mark_busy(operation->channel);
}

void operation_enqueue(struct operation *operation)
{
    struct channel *channel = operation->channel;
    operation_enqueue_later(operation);
    if (channel->queue.first == operation)
        operations_start(channel);
}

void completion_disown(struct hub *hub, struct btl_completion *completion)
{
    for (uint32_t i = 0; i < hub->slot_count; i++) {
        struct operation *operation = hub->slots[i].channel ? hub->slots[i].channel->operations : NULL;
        for (; operation; operation = operation->next) {
            if (operation->completion == completion) {
                operation->completion = NULL;
                operation->reported = completion->status;
            }
        }
    }
    struct completion_queue *queue = completion_queue_of(hub, completion);
    struct btl_completion **place = &queue->first;
    for (queue->last = NULL; *place;) {
        if (*place == completion) {
            *place = completion->private_next;
        } else {
            queue->last = *place;
            place = &queue->last->private_next;
        }
    }
}
