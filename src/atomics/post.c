/* Sending an atomic on its way, and applying one that comes as a record. */
#include "atomics/atomics.h"

/* A record's tag holds the operation, the type, and whether it fetches. */
enum { TAG_OP = 0x07, TAG_TYPE_SHIFT = 3, TAG_TYPE = 0x0f, TAG_FETCHES = 0x80 };

struct queued_atomic {
    struct operation operation;
    struct atomic atomic;
    struct key key;
    unsigned flags;
};

_Static_assert(sizeof(struct queued_atomic) <= OPERATION_SIZE, "it must fit the free list");

static size_t operands_size(unsigned op)
{
    return (op == ATOMIC_COMPARE_SWAP ? 2U : 1U) * sizeof(uint64_t);
}

static int start_mapped(struct channel *channel, const struct atomic *atomic, const struct key *key,
                        struct report_to report)
{
    char *place;
    int status = mapped_place(channel, key, atomic->address, &place);
    if (status < 0)
        return status;
    uint64_t before = atomic_apply(place, atomic->op, atomic->type, atomic->operand, atomic->expected);
    if (atomic->result)
        memcpy(atomic->result, &before, atomic_size(atomic->type));
    if (WEAK_ORDER)
        channel->hub->unfenced = true;
    completion_pass(channel->hub, report.completion);
    return 0;
}

static int start_record(struct channel *channel, const struct atomic *atomic, const struct key *key, unsigned flags,
                        struct report_to report)
{
    struct operation *operation;
    int status = record_operation_for(channel, report, atomic->result, &operation);
    if (status < 0)
        return status;
    if (atomic->result)
        operation_await(operation, atomic->result, atomic_size(atomic->type));
    struct record_target target = {key->grant.id, atomic->address};
    uint64_t operands[] = {atomic->operand, atomic->expected};
    struct record record = {
        .kind = RECORD_ATOMIC,
        .tag = (uint8_t)(atomic->op | atomic->type << TAG_TYPE_SHIFT | (atomic->result ? TAG_FETCHES : 0)),
        .head = sizeof target,
        .body = (uint16_t)operands_size(atomic->op)};
    status = channel_post_for(channel, LANE_OPERATION, record, &target, operands, flags | SEND_ASKING, operation);
    return status < 0 && operation ? operation_cancel(operation, status) : status;
}

static int start_native(struct channel *channel, const struct atomic *atomic, const struct key *key, unsigned flags,
                        struct report_to report)
{
    struct link_route *route;
    struct native *native;
    if (!(channel->hub->node->links[LINK_FABRIC]->atomics & atomic_right(atomic->type)))
        return fail(-ENOTSUP,
                    "the region's atomics are the provider's, which ours lacks; set atomics=cpu at its owner");
    if (channel->flying >= MOST_FLYING)
        return -EAGAIN;
    int status = channel_fabric_route(channel, &route);
    if (status < 0 || (status = native_create(channel, report, &native)) < 0)
        return status;
    if (!(native->bounce = fragment_take(&channel->hub->fragments)))
        return operation_cancel(&native->operation, -ENOMEM);

    struct link_operands *values = (void *)native->bounce->packet;
    *values = (struct link_operands){.operand = atomic->operand, .expected = atomic->expected};
    native->landed = atomic->result ? &values->result : NULL;
    native->operation.result = atomic->result;
    native->operation.result_size = atomic_size(atomic->type);
    bool compares = atomic->op == ATOMIC_COMPARE_SWAP;
    struct link_atomic what = {compares ? BTL_SWAP : (enum btl_op)atomic->op, atomic->type, compares};
    struct link_transfer where = {values, sizeof *values, native->bounce->memory, atomic->address, &key->grant};
    status = native_posted(native, route->ops->atomic(route, &what, &where, &native->request));
    if (status == 0 && !atomic->result && (flags & BTL_LOCAL))
        operation_detach(&native->operation);
    return status;
}

static int start(struct channel *channel, const struct atomic *atomic, const struct key *key, unsigned flags,
                 struct report_to report)
{
    if (key->ways & WAY_FABRIC_ATOMICS)
        return channel->open && method_may_start(channel, METHOD_NATIVE)
                   ? start_native(channel, atomic, key, flags, report)
                   : -EAGAIN;
    if (!can_map(channel, key))
        return start_record(channel, atomic, key, flags, report);
    return method_may_start(channel, METHOD_MAPPED) ? start_mapped(channel, atomic, key, report) : -EAGAIN;
}

static int start_queued(struct operation *operation)
{
    const struct queued_atomic *queued = (struct queued_atomic *)operation;
    int status = start(operation->channel, &queued->atomic, &queued->key, queued->flags | SEND_QUIETLY | SEND_LATER,
                       (struct report_to){.parent = operation});
    if (status == -EAGAIN)
        return status;
    operation_dequeue(operation);
    operation_finish(operation, status);
    return 0;
}

static const struct operation_kind queued_operation = {.name = "atomic", .start = start_queued};

int atomic_post(struct channel *channel, const struct atomic *atomic, const struct key *key, unsigned flags,
                struct btl_completion *completion)
{
    struct hub *hub = channel->hub;
    struct report_to report = {.completion = completion};
    struct operation *operation;
    uint64_t refusals = hub->refusals;
    int status = channel->queue.first ? -EAGAIN : start(channel, atomic, key, flags, report);
    if (status != -EAGAIN || hub->refusals != refusals)
        return status;
    if (flags & BTL_NOW)
        return hub_refuse(hub, &hub->counters.refused_link, refuse("the link cannot take it now"));
    if ((status = operation_create_for(channel, &queued_operation, report, &operation)) < 0)
        return status;
    struct queued_atomic *queued = (struct queued_atomic *)operation;
    queued->atomic = *atomic;
    queued->key = *key;
    queued->flags = flags;
    operation_enqueue(operation);
    return 0;
}

static const char *read_atomic(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    struct registry *registry = &channel->hub->node->registry;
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
    memcpy(&target, record_head(at), sizeof target);
    copy_bytes(operands, record_body(at, record), operands_size(op));

    size_t size = atomic_size(type);
    registry_begin_reading(registry);
    int status = target.address % size
                     ? -EINVAL
                     : registry_admit(registry, target.region, atomic_right(type), target.address, size);
    if (likely(status == 0))
        before = atomic_apply((void *)(uintptr_t)target.address, op, type, operands[0], operands[1]);
    registry_end(registry);

    if (!(record.tag & TAG_FETCHES) && status < 0)
        channel_fault(channel, lane, record.operation, status);
    else if (status < 0)
        channel_decline(channel, record.operation, status);
    else if (record.tag & TAG_FETCHES)
        channel_answer(channel, record.operation, &before, size);
    channel->hub->events++;
    return next;
}

void atomics_register(struct node *node)
{
    node->readers[LANE_OPERATION][RECORD_ATOMIC] = read_atomic;
}
