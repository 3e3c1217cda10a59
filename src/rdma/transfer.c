/* Transfers that cannot start whole and at once. They wait in their channel's queue, as fences do, and start piece by
 * piece as room allows. */
#include "rdma/rdma.h"
#include <stdlib.h>

enum { MOST_CHILDREN = 256, COPY_SHARE = 16 << 20 };

struct transfer {
    struct operation operation;
    struct key key;
    struct shape shape;
    size_t index, offset; /* the next byte to start */
    bool writes;
    bool bounces; /* the buffer cannot be registered, so it goes in pieces that fit a fragment */
    bool notifies;
    struct notice notice;
};

_Static_assert(sizeof(struct transfer) <= OPERATION_SIZE, "it must fit the free list");

static struct btl_piece block_at(const struct shape *shape, size_t index)
{
    if (shape->pieces)
        return shape->pieces[index];
    return (struct btl_piece){(char *)shape->first.local + index * shape->local_stride,
                              shape->first.address + index * shape->remote_stride, shape->first.size};
}

/* Returns the size that it started, or an error. */
static int64_t start_next(struct transfer *transfer, struct btl_piece block)
{
    struct channel *channel = transfer->operation.channel;
    enum method method = method_for(channel, &transfer->key, transfer->writes, block.size);
    if (!method_may_start(channel, method) || transfer->operation.children >= MOST_CHILDREN)
        return -EAGAIN;
    size_t limit = min_u64(method_limit(channel, transfer->bounces ? METHOD_RECORD : method), COPY_SHARE);
    struct piece piece = {.writes = transfer->writes,
                          .flags = SEND_QUIETLY | SEND_LATER | (transfer->notifies ? 0 : transfer->shape.flags),
                          .local = (char *)block.local + transfer->offset,
                          .size = min_u64(block.size - transfer->offset, limit),
                          .address = block.address + transfer->offset,
                          .key = &transfer->key,
                          .report.parent = &transfer->operation};
    int status = piece_start(channel, method, &piece);
    if (status == -ENOBUFS && !transfer->bounces) {
        transfer->bounces = true;
        return 0;
    }
    return status < 0 ? status : (int64_t)piece.size;
}

static int start_pieces(struct transfer *transfer)
{
    size_t share = 0;
    while (transfer->index < transfer->shape.count && transfer->operation.status == 0) {
        struct btl_piece block = block_at(&transfer->shape, transfer->index);
        if (transfer->offset == block.size) {
            transfer->index++;
            transfer->offset = 0;
            continue;
        }
        if (share >= COPY_SHARE) {
            transfer->operation.channel->yielded = true;
            return -EAGAIN;
        }
        int64_t started = start_next(transfer, block);
        if (started < 0)
            return (int)started;
        transfer->offset += (size_t)started;
        share += (size_t)started;
    }
    return 0;
}

/* Forced, or it would hold up the puts behind it for as long as the peer's handlers are slow. */
static int send_notice(struct transfer *transfer)
{
    struct channel *channel = transfer->operation.channel;
    struct record record = {.kind = RECORD_MESSAGE, .tag = transfer->notice.tag, .body = sizeof transfer->notice.value};
    struct operation *child;
    if (!method_may_start(channel, METHOD_MAPPED))
        return -EAGAIN;
    int status = record_operation_for(channel, (struct report_to){.parent = &transfer->operation}, false, &child);
    if (status < 0)
        return status;
    hub_fence_stores(channel->hub);
    status = channel_post_for(channel, LANE_REQUEST, record, NULL, &transfer->notice.value,
                              SEND_FORCED | transfer->shape.flags, child);
    return status < 0 ? operation_cancel(child, status) : 0;
}

static int start_transfer(struct operation *operation)
{
    struct transfer *transfer = (struct transfer *)operation;
    int status = start_pieces(transfer);
    if (status == 0 && transfer->notifies && operation->status == 0) {
        operation->requeues = operation->children > 0;
        if (!operation->requeues)
            status = send_notice(transfer);
    }
    if (status == -EAGAIN)
        return status;
    operation_dequeue(operation);
    operation_finish(operation, status);
    return 0;
}

static void release_transfer(struct operation *operation)
{
    free((void *)((struct transfer *)operation)->shape.pieces);
}

static const struct operation_kind put_operation = {"put", .start = start_transfer, .release = release_transfer};
static const struct operation_kind get_operation = {"get", .start = start_transfer, .release = release_transfer};

int rdma_move_shape(struct channel *channel, bool writes, const struct shape *shape, const struct key *key,
                    const struct notice *notice, struct report_to report)
{
    struct operation *operation;
    int status = operation_create_for(channel, writes ? &put_operation : &get_operation, report, &operation);
    if (status < 0)
        return status;
    struct transfer *transfer = (struct transfer *)operation;
    transfer->key = *key;
    transfer->shape = *shape;
    transfer->index = transfer->offset = 0;
    transfer->writes = writes;
    transfer->bounces = false;
    transfer->notifies = notice;
    if (notice)
        transfer->notice = *notice;

    /* The list is the caller's only until we return. */
    struct btl_piece *copy = NULL;
    if (shape->pieces && shape->count == 1)
        transfer->shape.first = shape->pieces[0];
    else if (shape->pieces && shape->count && (copy = reallocarray(NULL, shape->count, sizeof *copy)))
        memcpy(copy, shape->pieces, shape->count * sizeof *copy);
    transfer->shape.pieces = copy;
    if (shape->pieces && shape->count > 1 && !copy)
        return operation_cancel(operation, fail_memory());
    if (shape->later)
        operation_enqueue_later(operation);
    else
        operation_enqueue(operation);
    return 0;
}

int rdma_move(struct channel *channel, const struct piece *piece)
{
    struct hub *hub = channel->hub;
    if (unlikely(piece->size == 0)) {
        completion_pass(hub, piece->report.completion);
        return 0;
    }
    enum method method = method_for(channel, piece->key, piece->writes, piece->size);
    bool whole = piece->size <= method_limit(channel, method);
    if (likely(whole && !channel->queue.first && method_may_start(channel, method))) {
        uint64_t refusals = hub->refusals;
        int status = piece_start(channel, method, piece);
        /* A refusal for lack of room is the caller's to handle; a busy provider is ours. */
        if (status != -ENOBUFS && (status != -EAGAIN || (hub->refusals != refusals && !piece->report.parent)))
            return status;
        whole = status == -EAGAIN;
    }
    if ((piece->flags & BTL_NOW) && !whole)
        return fail(-EMSGSIZE, "the link cannot take %zu bytes in one piece; leave out BTL_NOW", piece->size);
    if (piece->flags & BTL_NOW)
        return hub_refuse(hub, &hub->counters.refused_link, refuse("the link cannot take it now"));
    struct shape shape = {
        .count = 1, .first = {piece->local, piece->address, piece->size}, .flags = piece->flags & BTL_LOCAL};
    return rdma_move_shape(channel, piece->writes, &shape, piece->key, NULL, piece->report);
}

/* From here on, only records may start before the earlier records have been acknowledged. */
static void raise_fence(struct channel *channel)
{
    channel->fence_mark = channel->outlets[LANE_OPERATION].made;
    if (!method_may_start(channel, METHOD_MAPPED)) {
        channel->heap_size = 0;
        channel_ask(channel, LANE_OPERATION);
    }
    hub_fence_stores(channel->hub);
}

static int start_fence(struct operation *operation)
{
    if (operation->channel->flying)
        return -EAGAIN;
    raise_fence(operation->channel);
    operation_dequeue(operation);
    operation_finish(operation, 0);
    return 0;
}

static const struct operation_kind fence_operation = {.name = "fence", .start = start_fence};

int rdma_fence(struct channel *channel)
{
    struct operation *operation;
    if (!channel->queue.first && !channel->flying) {
        raise_fence(channel);
        return 0;
    }
    if (channel->queue.first && channel->queue.last->kind == &fence_operation)
        return 0;
    int status = operation_create(channel, &fence_operation, NULL, NULL, &operation);
    if (status == 0) {
        operation->reported = true; /* it has nothing of its own to lose */
        operation_enqueue(operation);
    }
    return status;
}
