/* Transfers. One that cannot start whole and at once waits in its channel's queue, and starts piece by piece as room
 * allows. */
#include "rdma/rdma.h"
#include <stdlib.h>

enum {
    MOST_CHILDREN = 256,
    /* The gets that a local target can answer with no copy of its own: as many as it has credits and chunks for. */
    MOST_STREAMED_GETS = 12,
    LEAST_NATIVE_BLOCK = 2 << 10,
    LEAST_NATIVE_LIST = 256 << 10,
    LARGEST_BATCH = 1 << 20,
    LARGEST_STREAMED = 64 << 10,
    COPY_SHARE = 16 << 20, /* the bytes that one transfer may start in a turn, so that others get theirs */
};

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

_Static_assert(sizeof(struct transfer) <= OPERATION_SIZE, "it must fit the pool");

/* Records take the primary path alone, and are copied twice. So a long list is striped, or on the local link goes in
 * batches, even where its blocks are small enough to pack. */
static bool list_goes_natively(const struct transfer *transfer, size_t block)
{
    const struct channel *channel = transfer->operation.channel;
    return (paths_of(channel)->active > 1 || channel->route->ops->move_list) && block >= LEAST_NATIVE_BLOCK &&
           transfer->shape.count >= LEAST_NATIVE_LIST / block;
}

/* Two copies through shared memory, one on each core, beat the kernel's one while that has many pages to look up for
 * its bytes: in a list, or a short piece. They need a target that polls. Should it leave meanwhile, its background
 * thread takes what is under way. */
static bool target_takes_records(const struct channel *channel, bool is_list, size_t size)
{
    return (is_list || size <= LARGEST_STREAMED) && channel->endpoint->address.has_thread && channel_is_open(channel) &&
           route_is_attended(channel->route) && channel->endpoint != channel->worker->shared->peers.self;
}

static bool has_room_for(const struct transfer *transfer, size_t size)
{
    struct channel *channel = transfer->operation.channel;
    return transfer->writes ? rma_has_room_to_write(channel, size)
                            : !rma_streams(channel, size) || transfer->operation.children < MOST_STREAMED_GETS;
}

/* Moves the next blocks with one call of the local link's, and returns their size. */
static int64_t move_batch(struct transfer *transfer)
{
    struct channel *channel = transfer->operation.channel;
    struct iovec here[LINK_MAX_LIST], there[LINK_MAX_LIST];
    size_t count = 0, total = 0;
    for (; count < LINK_MAX_LIST && transfer->index + count < transfer->shape.count; count++) {
        struct btl_piece block = shape_block(&transfer->shape, transfer->index + count);
        if (total + block.size > LARGEST_BATCH)
            break;
        total += block.size;
        here[count] = (struct iovec){block.local, block.size};
        there[count] = (struct iovec){(void *)(uintptr_t)block.address, block.size};
    }
    int status = native_move_list(channel, transfer->writes, here, there, count, &transfer->key);
    transfer->index += status < 0 ? 0 : count;
    return status < 0 ? status : (int64_t)total;
}

/* Returns the size that it started, or an error. */
static int64_t start_next(struct transfer *transfer, struct btl_piece block)
{
    struct channel *channel = transfer->operation.channel;
    enum method method = method_for(channel, &transfer->key, transfer->writes,
                                    list_goes_natively(transfer, block.size) ? SIZE_MAX : block.size);
    if (method == METHOD_NATIVE && target_takes_records(channel, transfer->shape.count > 1, block.size))
        method = METHOD_RECORD;
    if (!method_may_start(channel, method) || transfer->operation.children >= MOST_CHILDREN)
        return START_BLOCKED;
    if (method == METHOD_NATIVE && channel->route->ops->move_list && transfer->shape.count > 1 && !transfer->offset &&
        block.size <= LARGEST_BATCH)
        return move_batch(transfer);
    size_t limit =
        min_u64(method_limit(channel, transfer->bounces ? METHOD_RECORD : method, &transfer->key, 0), COPY_SHARE);
    struct piece piece = {.writes = transfer->writes,
                          .flags = POST_QUIETLY | POST_LATER | (transfer->notifies ? 0 : transfer->shape.flags),
                          .local = (char *)block.local + transfer->offset,
                          .size = min_u64(block.size - transfer->offset, limit),
                          .address = block.address + transfer->offset,
                          .key = &transfer->key,
                          .report.parent = &transfer->operation};
    size_t run = method == METHOD_RECORD && piece.size == block.size
                     ? run_length(channel, &transfer->shape, transfer->index)
                     : 1;
    if (method == METHOD_RECORD && !has_room_for(transfer, run * piece.size))
        return START_BLOCKED;
    int status = run > 1 ? run_start(channel, &piece, &transfer->shape, transfer->index, run)
                         : piece_start(channel, method, &piece);
    if (status == 0) /* the run's last block then stands for this one, which is as large */
        transfer->index += run - 1;
    transfer->offset += status == 0 ? piece.size : 0;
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
        struct btl_piece block = shape_block(&transfer->shape, transfer->index);
        if (transfer->offset == block.size) {
            transfer->index++;
            transfer->offset = 0;
            continue;
        }
        if (share >= COPY_SHARE)
            return START_YIELDS;
        int64_t started = start_next(transfer, block);
        if (started < 0)
            return (int)started;
        share += (size_t)started;
    }
    return 0;
}

/* The notice is forced, or it would hold up the puts behind it for as long as the peer's handlers are slow. */
static int send_notice(struct transfer *transfer)
{
    struct channel *channel = transfer->operation.channel;
    struct record record = {.kind = RECORD_MESSAGE, .tag = transfer->notice.tag, .body = sizeof transfer->notice.value};
    struct operation *child;
    if (!method_may_start(channel, METHOD_MAPPED))
        return START_BLOCKED;
    int status = operation_for_record(channel, (struct report_to){.parent = &transfer->operation}, &child);
    if (status < 0)
        return status;
    worker_fence_stores(channel->worker);
    return operation_post(channel, LANE_REQUEST, RECORD_PARTS(record, NULL, &transfer->notice.value),
                          POST_FORCED | transfer->shape.flags, child);
}

static int start_transfer(struct operation *operation)
{
    struct transfer *transfer = (struct transfer *)operation;
    int status = start_pieces(transfer);
    if (status == 0 && transfer->notifies && operation->status == 0 && !operation_requeue_after_children(operation))
        return send_notice(transfer);
    return status;
}

static void release_transfer(struct operation *operation)
{
    free((void *)((struct transfer *)operation)->shape.pieces);
}

static const struct operation_kind put_operation = {"put", .start = start_transfer, .release = release_transfer};
static const struct operation_kind get_operation = {"get", .start = start_transfer, .release = release_transfer};

/* Fills in a new operation and enqueues it. After an error it is cancelled. */
static int enqueue(struct operation *operation, bool writes, const struct shape *shape, const struct key *key,
                   const struct notice *notice)
{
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
    operation_enqueue(operation);
    return 0;
}

/* The fast path for a list on mapped memory, which needs no operation and no copy of the list. */
static bool copy_at_once(struct channel *channel, bool writes, const struct shape *shape, const struct key *key)
{
    if (shape->total - 1 >= COPY_SHARE || operations_of(channel)->queue.first || !can_map(channel, key) ||
        !method_may_start(channel, METHOD_MAPPED))
        return false;
    char *base = rma_of(channel)->heap + key->heap_offset;
    if (!generation_matches(base, key))
        return false;
    const struct shape blocks = *shape; /* the copies below could otherwise change it, for all the compiler knows */
    uint64_t origin = key->base;
    for (size_t i = 0; i < blocks.count; i++) {
        struct btl_piece block = shape_block(&blocks, i);
        mapped_copy(channel->worker, writes, base + (block.address - origin), block.local, block.size);
    }
    if (writes)
        mapped_wake(channel, key);
    return true;
}

int rdma_move_shape(struct channel *channel, bool writes, const struct shape *shape, const struct key *key,
                    const struct notice *notice, struct report_to report)
{
    struct operation *operation;
    if (!notice && copy_at_once(channel, writes, shape, key)) {
        completion_pass(channel->worker, report.completion);
        return 0;
    }
    int status = operation_admit(channel, writes ? &put_operation : &get_operation, report, &operation);
    return status < 0 ? status : enqueue(operation, writes, shape, key, notice);
}

int rdma_move(struct channel *channel, const struct piece *piece)
{
    struct operation *deferred;
    if (unlikely(piece->size == 0)) {
        completion_pass(channel->worker, piece->report.completion);
        return 0;
    }
    enum method method = method_for(channel, piece->key, piece->writes, piece->size);
    if (method == METHOD_NATIVE && !(piece->flags & BTL_NOW) && target_takes_records(channel, false, piece->size))
        method = METHOD_RECORD;
    bool whole = piece->size <= method_limit(channel, method, piece->key, piece->flags);
    int status = likely(whole && !operations_of(channel)->queue.first && method_may_start(channel, method))
                     ? piece_start(channel, method, piece)
                     : START_BLOCKED;
    if (likely(status == 0))
        return 0;
    if ((!whole || status == -ENOBUFS) && (piece->flags & BTL_NOW))
        return fail(-EMSGSIZE, "the link cannot take %zu bytes in one piece; leave out BTL_NOW", piece->size);
    status = operation_defer(channel, status == -ENOBUFS ? START_BLOCKED : status,
                             piece->writes ? &put_operation : &get_operation, piece->flags, piece->report, &deferred);
    struct shape shape = {
        .count = 1, .first = {piece->local, piece->address, piece->size}, .flags = piece->flags & BTL_LOCAL};
    return deferred ? enqueue(deferred, piece->writes, &shape, piece->key, NULL) : status;
}
