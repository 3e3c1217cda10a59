/* Choosing the method for one piece of a transfer, and starting it. */
#include "rdma/rdma.h"

bool can_map(struct channel *channel, const struct key *key)
{
    struct link_route *route = channel->route;
    struct rma_state *rma = rma_of(channel);
    if (!(key->means & MEANS_MAPPED) || !route->ops->map)
        return false;
    size_t end = key->heap_offset + key->size;
    if (end > rma->heap_size && !rma->unmappable)
        rma->unmappable = route->ops->map(route, end, false, &rma->heap, &rma->heap_size) == -ENOMEM;
    return heap_holds(rma->heap_size, key);
}

enum method method_for(struct channel *channel, const struct key *key, bool writes, size_t size)
{
    const struct link_route *route = channel->route;
    if (can_map(channel, key))
        return METHOD_MAPPED;
    if (!route->transfers || !(key->means & (route_is_local(route) ? MEANS_CROSS_MEMORY : MEANS_FABRIC)) ||
        stripe_choose(channel, key) == NO_PATH || (!route_is_local(route) && !channel_may_lend(channel)))
        return METHOD_RECORD;
    bool is_unsafe = writes ? route->link->unsafe_writes : route->link->unsafe_reads;
    return size <= channel->transmit.packed_rdma || is_unsafe ? METHOD_RECORD : METHOD_NATIVE;
}

size_t method_limit(struct channel *channel, enum method method, const struct key *key, unsigned flags)
{
    if (method == METHOD_MAPPED)
        return SIZE_MAX;
    if (method == METHOD_RECORD)
        return channel->worker->shared->max_eager;
    return flags & BTL_NOW ? channel->route->link->max_transfer : stripe_piece_size(channel, key);
}

/* Records need not wait for a fence, because they keep their order. The provider's RMA also needs an open channel,
 * and a path that is up, since nothing would fence it on another. */
bool method_may_start(struct channel *channel, enum method method)
{
    struct rma_state *rma = rma_of(channel);
    if (method == METHOD_RECORD)
        return true;
    rma->fenced = channel_acknowledged(channel, LANE_OPERATION) < rma->fence_mark;
    if (unlikely(rma->fenced) && channel->transmit.lanes[LANE_OPERATION].asked < rma->fence_mark)
        channel_ask(channel, LANE_OPERATION);
    return !rma->fenced && (method == METHOD_MAPPED || (channel_is_open(channel) && paths_of(channel)->active) ||
                            route_is_local(channel->route));
}

int mapped_place(struct channel *channel, const struct key *key, uint64_t address, char **place)
{
    char *base = rma_of(channel)->heap + key->heap_offset;
    if (!generation_matches(base, key))
        return fail(-EACCES, "the region has been released");
    *place = base + (address - key->base);
    return 0;
}

static int start_mapped(struct channel *channel, const struct piece *piece)
{
    char *place;
    int status = mapped_place(channel, piece->key, piece->address, &place);
    if (status < 0)
        return status;
    mapped_copy(channel->worker, piece->writes, place, piece->local, piece->size);
    if (piece->writes)
        mapped_wake(channel, piece->key);
    completion_pass(channel->worker, piece->report.completion);
    return 0;
}

int rma_post_record(struct channel *channel, const struct record_parts *parts, unsigned flags, struct report_to report,
                    void *result, size_t size)
{
    struct operation *operation;
    int status = result ? operation_admit(channel, &record_operation, report, &operation)
                        : operation_for_record(channel, report, &operation);
    if (unlikely(status < 0))
        return status;
    if (result)
        operation_await_result(operation, result, size);
    return operation_post(channel, LANE_OPERATION, parts, flags, operation);
}

static int start_record(struct channel *channel, const struct piece *piece)
{
    struct record_target target = {piece->key->grant.id, piece->address};
    uint64_t size = piece->size;
    if (!piece->writes) {
        struct record get = {.kind = RECORD_GET, .head = sizeof target, .body = sizeof size};
        return rma_post_record(channel, RECORD_PARTS(get, &target, &size), piece->flags, piece->report, piece->local,
                               size);
    }
    struct record put = {.kind = RECORD_PUT, .head = sizeof target, .body = (uint16_t)size};
    return rma_post_record(channel, RECORD_PARTS(put, &target, piece->local), flags_for_writing(piece->flags),
                           piece->flags & BTL_COPIED ? (struct report_to){0} : piece->report, NULL, 0);
}

int redo_by_record(struct operation *operation, struct redo *redo)
{
    enum { MOST_CHILDREN = 64 };
    struct key key = {.grant.id = redo->region};
    while (redo->done < redo->size && !operation->status) {
        struct piece piece = {.writes = redo->writes,
                              .flags = POST_QUIETLY | POST_LATER,
                              .local = redo->local + redo->done,
                              .size = min_u64(redo->size - redo->done, operation->channel->worker->shared->max_eager),
                              .address = redo->address + redo->done,
                              .key = &key,
                              .report.parent = operation};
        int status = operation->children < MOST_CHILDREN ? start_record(operation->channel, &piece) : START_BLOCKED;
        if (status < 0)
            return status;
        redo->done += piece.size;
    }
    return 0;
}

int piece_start(struct channel *channel, enum method method, const struct piece *piece)
{
    if (method == METHOD_RECORD)
        return start_record(channel, piece);
    if (method == METHOD_MAPPED)
        return start_mapped(channel, piece);
    return native_start(channel, piece);
}
