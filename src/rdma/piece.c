/* Starting one piece of a transfer, by the method that suits it. */
#include "rdma/rdma.h"

/* Up to this size a copy is cheaper than a registration, and leaves the caller's buffer free. */
enum { BOUNCE_ALWAYS = 1024 };

bool can_map(struct channel *channel, const struct key *key)
{
    struct link_route *route = channel->route;
    if (!(key->ways & WAY_MAPPED) || !route->ops->map || channel->unmappable)
        return false;
    channel->unmappable = !route->heap && route->ops->map(route, false) < 0;
    return !channel->unmappable && heap_holds(route->heap_size, key);
}

enum method method_for(struct channel *channel, const struct key *key, bool writes, size_t size)
{
    const struct link_route *route = channel->route;
    if (can_map(channel, key))
        return METHOD_MAPPED;
    if (!route->transfers || !(key->ways & (route_is_local(route) ? WAY_CROSS_MEMORY : WAY_FABRIC)))
        return METHOD_RECORD;
    return size <= channel->packed_rdma || (!writes && route->port->link->unsafe_reads) ? METHOD_RECORD : METHOD_NATIVE;
}

size_t method_limit(const struct channel *channel, enum method method)
{
    if (method == METHOD_MAPPED)
        return SIZE_MAX;
    return method == METHOD_RECORD ? channel->hub->node->max_eager : channel->route->port->link->max_transfer;
}

/* Records keep their order among themselves. The provider needs the peer to have heard of us. */
bool method_may_start(const struct channel *channel, enum method method)
{
    if (method == METHOD_RECORD)
        return true;
    return channel_acknowledged(channel, LANE_OPERATION) >= channel->fence_mark &&
           (method == METHOD_MAPPED || channel->open || route_is_local(channel->route));
}

int mapped_place(struct channel *channel, const struct key *key, uint64_t address, char **place)
{
    char *base = channel->route->heap + key->heap_offset;
    if (!witness_holds(base, key))
        return fail(-EACCES, "the key's region has been released");
    *place = base + (address - key->base);
    if (!channel->queue.first) {
        channel->heap = channel->route->heap;
        channel->heap_size = channel->route->heap_size;
    }
    return 0;
}

static int start_mapped(struct channel *channel, const struct piece *piece)
{
    char *place;
    int status = mapped_place(channel, piece->key, piece->address, &place);
    if (status < 0)
        return status;
    mapped_copy(channel->hub, piece->writes, place, piece->local, piece->size);
    completion_pass(channel->hub, piece->report.completion);
    return 0;
}

int record_operation_for(struct channel *channel, struct report_to report, bool awaits, struct operation **operation)
{
    *operation = NULL;
    return awaits || report.completion || report.parent
               ? operation_create_for(channel, &record_operation, report, operation)
               : 0;
}

static int start_record(struct channel *channel, const struct piece *piece)
{
    struct operation *operation;
    bool copied = piece->writes && (piece->flags & PUT_WHEN_COPIED);
    int status =
        record_operation_for(channel, copied ? (struct report_to){0} : piece->report, !piece->writes, &operation);
    if (unlikely(status < 0))
        return status;
    struct record_target target = {piece->key->grant.id, piece->address};
    if (piece->writes) {
        struct record record = {.kind = RECORD_PUT, .head = sizeof target, .body = (uint16_t)piece->size};
        status = channel_post_for(channel, LANE_OPERATION, record, &target, piece->local, piece->flags | SEND_ASKING,
                                  operation);
    } else {
        uint64_t size = piece->size;
        struct record record = {.kind = RECORD_GET, .head = sizeof target, .body = sizeof size};
        operation_await(operation, piece->local, piece->size);
        status = channel_post_for(channel, LANE_OPERATION, record, &target, &size, piece->flags, operation);
    }
    return unlikely(status < 0) && operation ? operation_cancel(operation, status) : status;
}

static void release_native(struct operation *operation)
{
    struct native *native = (struct native *)operation;
    if (native->bounce)
        fragment_release(native->bounce);
    if (native->entry)
        cache_release(&operation->channel->hub->node->registry.cache, native->entry);
}

static const struct operation_kind native_operation = {.name = "native transfer", .release = release_native};

/* Only these are known to leave the connection whole. */
static bool spares_channel(int status)
{
    return status == -EACCES || status == -EFAULT;
}

static void native_done(struct link_request *request, int status)
{
    struct native *native = CONTAINER_OF(request, struct native, request);
    struct operation *operation = &native->operation;
    struct channel *channel = operation->channel;
    channel->posted--;
    channel->flying--;
    if (unlikely(status) && !spares_channel(status)) {
        channel_fail_link(channel, status);
        status = endpoint_explain(channel->endpoint);
    }
    if (status == 0 && operation->status == 0 && native->landed)
        copy_bytes(operation->result, native->landed, operation->result_size);
    if (status == 0)
        channel->heard |= HEARD;
    if (unlikely(channel->status))
        channel_mark_busy(channel);
    operation_finish(operation, status);
}

int native_create(struct channel *channel, struct report_to report, struct native **created)
{
    _Static_assert(sizeof(struct native) <= OPERATION_SIZE, "it must fit the free list");
    struct operation *operation;
    int status = operation_create_for(channel, &native_operation, report, &operation);
    if (status < 0)
        return status;
    struct native *native = *created = (struct native *)operation;
    native->request.done = native_done;
    native->bounce = NULL;
    native->entry = NULL;
    native->landed = NULL;
    return 0;
}

int native_posted(struct native *native, int result)
{
    struct operation *operation = &native->operation;
    struct channel *channel = operation->channel;
    channel->stalled = result == -EAGAIN;
    if (result < 0 && result != -EAGAIN && result != -ENOMEM && !spares_channel(result)) {
        channel_fail_link(channel, result);
        result = endpoint_explain(channel->endpoint);
    }
    if (result < 0)
        return operation_cancel(operation, result);
    tally(&channel->hub->counters.native_operations, 1);
    if (result == LINK_DONE) {
        operation_finish(operation, 0);
    } else {
        operation->state = OPERATION_POSTED;
        channel->posted++;
        channel->flying++;
    }
    return 0;
}

/* Gives the provider a buffer that it can use: the caller's own, registered if need be, or a fragment in its place. */
static int choose_buffer(struct native *native, const struct piece *piece, struct link_transfer *transfer)
{
    struct hub *hub = native->operation.channel->hub;
    const struct link *fabric = hub->node->links[LINK_FABRIC];
    size_t bounce_limit =
        fabric->needs_descriptors ? hub->node->max_eager : min_u64(BOUNCE_ALWAYS, hub->node->max_eager);
    if (piece->size <= bounce_limit) {
        if (!(native->bounce = fragment_take(&hub->fragments)))
            return -ENOMEM;
        transfer->local = native->bounce->packet;
        transfer->memory = native->bounce->memory;
        if (piece->writes)
            memcpy(transfer->local, piece->local, piece->size);
        else
            native->landed = transfer->local;
        native->operation.result = piece->local;
        native->operation.result_size = piece->size;
        return 0;
    }
    native->operation.borrows = true;
    if (!fabric->needs_descriptors)
        return 0;
    if (cache_acquire(&hub->node->registry.cache, piece->local, piece->size, piece->writes ? LINK_SOURCE : LINK_SINK,
                      true, &native->entry) < 0) {
        native->entry = NULL;
        return -ENOBUFS;
    }
    transfer->memory = native->entry->memory;
    return 0;
}

static int start_native(struct channel *channel, const struct piece *piece)
{
    struct link_route *route = channel->route;
    struct link_transfer transfer = {piece->local, piece->size, NULL, piece->address, &piece->key->grant};
    struct native *native;
    bool by_fabric = !route_is_local(route);
    if (by_fabric && channel->flying >= MOST_FLYING)
        return -EAGAIN;
    int status = by_fabric ? channel_fabric_route(channel, &route) : 0;
    if (status < 0 || (status = native_create(channel, piece->report, &native)) < 0)
        return status;
    if (by_fabric && (status = choose_buffer(native, piece, &transfer)) < 0)
        return operation_cancel(&native->operation, status);
    bool source_is_free = piece->writes && native->bounce;
    status = native_posted(native,
                           (piece->writes ? route->ops->write : route->ops->read)(route, &transfer, &native->request));
    if (status == 0 && source_is_free && (piece->flags & BTL_LOCAL))
        operation_detach(&native->operation);
    return status;
}

int piece_start(struct channel *channel, enum method method, const struct piece *piece)
{
    if (method == METHOD_RECORD)
        return start_record(channel, piece);
    return method == METHOD_MAPPED ? start_mapped(channel, piece) : start_native(channel, piece);
}
