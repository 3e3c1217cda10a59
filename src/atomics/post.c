/* Sending an atomic on its way, and applying one that comes as a record. */
#include "atomics/accumulate.h"
#include "atomics/atomics.h"

/* A record's tag holds the operation, the type, and whether it fetches. */
enum { TAG_OP = 0x07, TAG_TYPE_SHIFT = 3, TAG_TYPE = 0x0f, TAG_FETCHES = 0x80 };

struct queued_atomic {
    struct operation operation;
    struct atomic atomic;
    struct key key;
    unsigned flags;
};

_Static_assert(sizeof(struct queued_atomic) <= OPERATION_SIZE, "it must fit the pool");

static size_t operands_size(unsigned op)
{
    return (op == ATOMIC_COMPARE_SWAP ? 2U : 1U) * sizeof(uint64_t);
}

/* In a region that takes accumulates, an atomic holds their latch, so that it cannot race with a vector loop. */
static ALWAYS_INLINE uint64_t apply(const struct key *key, struct btl_latch *latch, void *place,
                                    const struct atomic *atomic)
{
    bool is_latched = key->access & BTL_ACCUMULATE;
    if (unlikely(is_latched))
        latch_take(latch);
    uint64_t before = atomic_apply(place, atomic->op, atomic->type, atomic->operand, atomic->expected);
    if (unlikely(is_latched))
        latch_leave(latch);
    return before;
}

static int start_mapped(struct channel *channel, const struct atomic *atomic, const struct key *key,
                        struct report_to report)
{
    char *place;
    int status = mapped_place(channel, key, atomic->address, &place);
    if (status < 0)
        return status;
    uint64_t before = apply(key, mapped_latch(channel), place, atomic);
    if (atomic->result)
        memcpy(atomic->result, &before, atomic_size(atomic->type));
    mapped_wake(channel, key);
    completion_pass(channel->worker, report.completion);
    return 0;
}

static int start_record(struct channel *channel, const struct atomic *atomic, const struct key *key, unsigned flags,
                        struct report_to report)
{
    struct record_target target = {key->grant.id, atomic->address};
    uint64_t operands[] = {atomic->operand, atomic->expected};
    struct record record = {
        .kind = RECORD_ATOMIC,
        .tag = (uint8_t)(atomic->op | atomic->type << TAG_TYPE_SHIFT | (atomic->result ? TAG_FETCHES : 0)),
        .head = sizeof target,
        .body = (uint16_t)operands_size(atomic->op)};
    const struct record_parts *parts = RECORD_PARTS(record, &target, operands);
    /* One that nobody waits for is only a few stores into an open packet. */
    bool is_plain = !flags && !atomic->result && !report.completion && !report.parent;
    char *at = is_plain ? channel_claim_open(channel, LANE_OPERATION, record_span(record.head, record.body)) : NULL;
    if (!at)
        return rma_post_record(channel, parts, flags | POST_ASKING, report, atomic->result, atomic_size(atomic->type));
    record_write(at, parts);
    tx_ask_ahead(&channel->transmit.lanes[LANE_OPERATION], channel->worker->turn.round);
    return 0;
}

static int start_native(struct channel *channel, const struct atomic *atomic, const struct key *key, unsigned flags,
                        struct report_to report)
{
    if (!(channel->worker->shared->links[LINK_FABRIC]->atomics & atomic_right(atomic->type)))
        return fail(-ENOTSUP,
                    "the region's atomics are the provider's, which ours lacks; set atomics=cpu at its owner");
    bool compares = atomic->op == ATOMIC_COMPARE_SWAP;
    struct link_atomic what = {compares ? BTL_SWAP : (enum btl_op)atomic->op, atomic->type, compares};
    return native_atomic(channel, &what,
                         (struct link_operands){.operand = atomic->operand, .expected = atomic->expected},
                         atomic->result, atomic_size(atomic->type),
                         &(struct piece){.flags = flags, .address = atomic->address, .key = key, .report = report});
}

static int start(struct channel *channel, const struct atomic *atomic, const struct key *key, unsigned flags,
                 struct report_to report)
{
    if (key->means & MEANS_FABRIC_ATOMICS)
        return channel_is_open(channel) && method_may_start(channel, METHOD_NATIVE)
                   ? start_native(channel, atomic, key, flags, report)
                   : START_BLOCKED;
    if (!can_map(channel, key))
        return start_record(channel, atomic, key, flags, report);
    return method_may_start(channel, METHOD_MAPPED) ? start_mapped(channel, atomic, key, report) : START_BLOCKED;
}

static int start_queued(struct operation *operation)
{
    const struct queued_atomic *queued = (struct queued_atomic *)operation;
    return start(operation->channel, &queued->atomic, &queued->key, queued->flags | POST_QUIETLY | POST_LATER,
                 (struct report_to){.parent = operation});
}

static const struct operation_kind queued_operation = {.name = "atomic", .start = start_queued};

int atomic_post(struct channel *channel, const struct atomic *atomic, const struct key *key, unsigned flags,
                struct btl_completion *completion)
{
    struct report_to report = {.completion = completion};
    struct operation *deferred;
    int status = operations_of(channel)->queue.first ? START_BLOCKED : start(channel, atomic, key, flags, report);
    if (likely(status == 0))
        return 0;
    status = operation_defer(channel, status, &queued_operation, flags, report, &deferred);
    if (deferred) {
        struct queued_atomic *queued = (struct queued_atomic *)deferred;
        queued->atomic = *atomic;
        queued->key = *key;
        queued->flags = flags;
        operation_enqueue(deferred);
    }
    return status;
}

/* Atomics come in runs and go to scattered words, and each would wait for its cache miss alone. If the records ahead
 * are of another kind, this fetches some useless address, which does no harm. */
static void prefetch_ahead(const char *at, const char *end)
{
    enum { AHEAD = 8 * (sizeof(struct record) + sizeof(struct record_target) + sizeof(uint64_t)) };
    struct record_target target;
    if ((size_t)(end - at) < AHEAD + sizeof(struct record) + sizeof target)
        return;
    memcpy(&target, record_head(at + AHEAD), sizeof target);
    __builtin_prefetch((const void *)(uintptr_t)target.address);
}

static const char *read_atomic(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    struct registry *registry = &channel->worker->shared->registry;
    struct record record;
    struct record_target target;
    uint64_t operands[2] = {0}, before = 0;
    const char *next = record_take(at, end, &record);
    unsigned op = record.tag & TAG_OP;
    enum btl_type type = record.tag >> TAG_TYPE_SHIFT & TAG_TYPE;
    if (unlikely(!next || !atomic_exists(op, type) || record.head != sizeof target || record.body != operands_size(op)))
        return NULL;
    if (channel_is_congested(channel, lane))
        return at;
    prefetch_ahead(at, end);
    memcpy(&target, record_head(at), sizeof target);
    copy_bytes(operands, record_body(at, record), operands_size(op));

    size_t size = atomic_size(type);
    registry_begin_reading(registry);
    int status = target.address % size
                     ? -EINVAL
                     : registry_admit(registry, target.region, atomic_right(type), target.address, size);
    if (likely(status == 0))
        before = apply(&registry_find(registry, target.region)->key, registry->latch, (void *)(uintptr_t)target.address,
                       &(struct atomic){op, type, operands[0], operands[1], NULL, 0});
    registry_end(registry);

    if (!(record.tag & TAG_FETCHES) && status < 0)
        channel_fault(channel, lane, record.operation, status);
    else if (status < 0)
        channel_decline(channel, record.operation, status);
    else if (record.tag & TAG_FETCHES)
        channel_answer(channel, record.operation, &before, size);
    worker_add_events(channel->worker, 1);
    return next;
}

void atomics_register(struct shared_state *shared)
{
    shared_set_reader(shared, LANE_OPERATION, RECORD_ATOMIC, read_atomic);
    shared_set_reader(shared, LANE_OPERATION, RECORD_ACCUMULATE, accumulate_read);
    shared_set_reader(shared, LANE_OPERATION, RECORD_FETCH, accumulate_read);
    shared_set_reader(shared, LANE_OPERATION, RECORD_CALL, routine_read);
}
