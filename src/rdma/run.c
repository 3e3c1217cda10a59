/* Runs: small blocks of one size that follow each other in a list share one record and one operation.
 *
 * A put's body holds each block's address and then its bytes, padded to 8. A get's holds the addresses, and its result
 * the blocks' bytes with no padding. */
#include "rdma/rdma.h"

enum { LARGEST_BLOCK = 256, LARGEST_RUN = 4 << 10, ADDRESS = sizeof(uint64_t) };

struct get_run {
    struct operation operation;
    const struct shape *shape; /* its parent's */
    size_t first, count;
};

_Static_assert(sizeof(struct get_run) <= OPERATION_SIZE, "it must fit the pool");

static size_t entry_size(size_t block)
{
    return ADDRESS + round_up(block, ADDRESS);
}

size_t run_length(const struct channel *channel, const struct shape *shape, size_t first)
{
    size_t size = shape_block(shape, first).size, count = 1;
    if (size > LARGEST_BLOCK)
        return 1;
    size_t most = min_u64(LARGEST_RUN, channel->worker->shared->max_eager) / entry_size(size);
    while (count < most && first + count < shape->count && shape_block(shape, first + count).size == size)
        count++;
    return count;
}

static void scatter(struct operation *operation, const char *bytes)
{
    const struct get_run *run = (const struct get_run *)operation;
    for (size_t i = 0; i < run->count; i++) {
        struct btl_piece block = shape_block(run->shape, run->first + i);
        copy_bytes(block.local, bytes + i * block.size, block.size);
    }
}

static const struct operation_kind get_run_operation = {"run of gets", .take_result = scatter};

int run_start(struct channel *channel, const struct piece *piece, const struct shape *shape, size_t first, size_t count)
{
    uint64_t body[LARGEST_RUN / ADDRESS], *at = body;
    struct run_head head = {piece->key->grant.id, piece->size};
    size_t words = piece->writes ? entry_size(piece->size) / ADDRESS : 1;
    for (size_t i = first; i < first + count; i++, at += words) {
        struct btl_piece block = shape_block(shape, i);
        at[words - 1] = 0;
        at[0] = block.address;
        if (piece->writes)
            copy_bytes(at + 1, block.local, block.size);
    }
    struct record record = {.kind = piece->writes ? RECORD_PUT_RUN : RECORD_GET_RUN,
                            .head = sizeof head,
                            .body = (uint16_t)(count * words * ADDRESS)};
    if (piece->writes)
        return rma_post_record(channel, RECORD_PARTS(record, &head, body), piece->flags | POST_ASKING, piece->report,
                               NULL, 0);
    struct operation *operation;
    int status = operation_admit(channel, &get_run_operation, piece->report, &operation);
    if (status < 0)
        return status;
    struct get_run *run = (struct get_run *)operation;
    run->shape = shape;
    run->first = first;
    run->count = count;
    operation_await_result(operation, NULL, count * piece->size);
    return operation_post(channel, LANE_OPERATION, RECORD_PARTS(record, &head, body), piece->flags, operation);
}

/* Copies each block in or out, until one is not admitted. */
static int apply(struct registry *registry, struct run_head head, const char *entry, size_t count, char *result)
{
    int status = 0;
    registry_begin_reading(registry);
    if (WEAK_ORDER) /* a fence may stand between this run and the last put */
        atomic_thread_fence(memory_order_release);
    for (size_t i = 0; i < count; i++, entry += result ? ADDRESS : entry_size(head.block)) {
        uint64_t address;
        memcpy(&address, entry, ADDRESS);
        if (unlikely(status =
                         registry_admit(registry, head.region, result ? BTL_READ : BTL_WRITE, address, head.block)))
            break;
        if (result)
            copy_bytes(result + i * head.block, (const void *)(uintptr_t)address, head.block);
        else
            put_bytes(address, entry + ADDRESS, head.block);
    }
    registry_end(registry);
    return status;
}

const char *run_read(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    struct shared_state *shared = channel->worker->shared;
    char result[LARGEST_RUN];
    struct record record;
    struct run_head head;
    const char *next = record_take(at, end, &record);
    if (unlikely(!next || record.head != sizeof head))
        return NULL;
    memcpy(&head, record_head(at), sizeof head);
    bool writes = record.kind == RECORD_PUT_RUN;
    if (unlikely(head.block > LARGEST_BLOCK))
        return NULL;
    size_t stride = writes ? entry_size(head.block) : ADDRESS, count = record.body / stride;
    if (unlikely(record.body % stride || count * head.block > min_u64(LARGEST_RUN, shared->max_eager)))
        return NULL;
    if (channel_is_congested(channel, lane))
        return at;

    int status = apply(&shared->registry, head, record_body(at, record), count, writes ? NULL : result);
    if (unlikely(status < 0) && writes)
        channel_fault(channel, lane, record.operation, status);
    else if (unlikely(status < 0))
        channel_decline(channel, record.operation, status);
    else if (!writes)
        channel_answer(channel, record.operation, result, count * head.block);
    worker_add_events(channel->worker, (unsigned)count);
    return next;
}
