/* Runs: blocks of one size that follow each other in a list share one record and one operation.
 *
 * A put's body holds each block's address and then its bytes, padded to 8. A get's holds the addresses, and its result
 * the blocks' bytes with no padding. */
#include "rdma/rdma.h"

enum { ADDRESS = sizeof(uint64_t) };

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
    size_t most = channel->worker->shared->max_eager / entry_size(size);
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

/* A run's body, which is written straight into its packet. */
struct run_packer {
    struct btl_packer packer;
    const struct shape *shape;
    size_t first, stride;
};

static void pack_run(struct btl_packer *packer, size_t offset, void *to, size_t size)
{
    const struct run_packer run = *(struct run_packer *)packer;
    (void)offset;
    for (size_t i = 0; i < size / run.stride; i++) {
        struct btl_piece block = shape_block(run.shape, run.first + i);
        char *entry = memcpy((char *)to + i * run.stride, &block.address, ADDRESS);
        if (run.stride > ADDRESS)
            record_fill(entry + ADDRESS, block.local, block.size);
    }
}

int run_start(struct channel *channel, const struct piece *piece, const struct shape *shape, size_t first, size_t count)
{
    struct run_head head = {piece->key->grant.id, piece->size};
    struct run_packer body = {{.pack = pack_run}, shape, first, piece->writes ? entry_size(piece->size) : ADDRESS};
    struct record_parts parts = {{.kind = piece->writes ? RECORD_PUT_RUN : RECORD_GET_RUN,
                                  .head = sizeof head,
                                  .body = (uint16_t)(count * body.stride)},
                                 &head,
                                 .packer = &body.packer};
    if (piece->writes)
        return rma_post_record(channel, &parts, piece->flags | POST_ASKING, piece->report, NULL, 0);
    struct operation *operation;
    int status = operation_admit(channel, &get_run_operation, piece->report, &operation);
    if (status < 0)
        return status;
    struct get_run *run = (struct get_run *)operation;
    run->shape = shape;
    run->first = first;
    run->count = count;
    operation_await_result(operation, NULL, count * piece->size);
    return operation_post(channel, LANE_OPERATION, &parts, piece->flags, operation);
}

/* A run as its target reads it. A local peer could change the addresses meanwhile, so each is read and
 * admitted once. */
struct target_run {
    struct btl_packer packer;
    const struct registry *registry;
    struct run_head head;
    const char *entries;
    size_t count;
    int status;
};

static ALWAYS_INLINE uint64_t admit(struct target_run *run, const char *entry, unsigned access)
{
    uint64_t address = *(const volatile uint64_t *)(const void *)entry;
    if (likely(run->status == 0))
        run->status = registry_admit(run->registry, run->head.region, access, address, run->head.block);
    return address;
}

static void apply_puts(struct target_run *run)
{
    if (WEAK_ORDER) /* a fence may stand between this run and the last put */
        atomic_thread_fence(memory_order_release);
    for (size_t i = 0; i < run->count; i++) {
        const char *entry = run->entries + i * entry_size(run->head.block);
        uint64_t address = admit(run, entry, BTL_WRITE);
        if (likely(run->status == 0))
            put_bytes(address, entry + ADDRESS, run->head.block);
    }
}

static void pack_answer(struct btl_packer *packer, size_t offset, void *to, size_t size)
{
    struct target_run *run = (struct target_run *)packer;
    size_t block = run->head.block;
    (void)offset;
    for (size_t i = 0; i < run->count; i++) {
        uint64_t address = admit(run, run->entries + i * ADDRESS, BTL_READ);
        if (likely(run->status == 0))
            copy_bytes((char *)to + i * block, (const void *)(uintptr_t)address, block);
    }
    if (unlikely(run->status))
        memset(to, 0, size);
}

/* An answer cannot be taken back once it is begun, so the blocks are admitted ahead too. */
static void answer_gets(struct channel *channel, uint16_t operation, struct target_run *run)
{
    for (size_t i = 0; i < run->count; i++)
        admit(run, run->entries + i * ADDRESS, BTL_READ);
    run->packer = (struct btl_packer){run->count * run->head.block, .pack = pack_answer};
    if (run->status == 0)
        channel_answer_packed(channel, operation, &run->packer);
    else
        channel_decline(channel, operation, run->status);
}

const char *run_read(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    struct shared_state *shared = channel->worker->shared;
    struct record record;
    const char *next = record_take(at, end, &record);
    struct target_run run = {.registry = &shared->registry};
    if (unlikely(!next || record.head != sizeof run.head))
        return NULL;
    memcpy(&run.head, record_head(at), sizeof run.head);
    bool writes = record.kind == RECORD_PUT_RUN;
    if (unlikely(run.head.block > shared->max_eager))
        return NULL;
    size_t stride = writes ? entry_size(run.head.block) : ADDRESS;
    run.entries = record_body(at, record);
    run.count = record.body / stride;
    if (unlikely(record.body % stride || run.count * run.head.block > shared->max_eager))
        return NULL;
    if (channel_is_congested(channel, lane))
        return at;
    registry_begin_reading(&shared->registry);
    if (writes)
        apply_puts(&run);
    else
        answer_gets(channel, record.operation, &run);
    registry_end(&shared->registry);
    if (unlikely(run.status < 0) && writes)
        channel_fault(channel, lane, record.operation, run.status);
    worker_add_events(channel->worker, (unsigned)run.count);
    return next;
}
