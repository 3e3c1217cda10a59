/* Native operations: the puts, gets and atomics that the link carries out by itself. */
#include "rdma/rdma.h"

enum {
    /* Up to this size a copy is cheaper than a registration, and leaves the caller's buffer free. */
    BOUNCE_ALWAYS = 1024,
    /* How many native operations one channel gives the provider at once. */
    MOST_FLYING = 64,
};

struct native {
    struct operation operation;
    struct link_request request;
    struct link_route *route;
    struct link_transfer transfer;
    struct fragment *bounce;   /* stands in for the caller's buffer */
    struct cache_entry *entry; /* or registers that buffer */
    const void *landed;        /* if not NULL, `size` bytes in `bounce` that go to `result` at the end */
    void *result;
    size_t size;
};

_Static_assert(sizeof(struct native) <= OPERATION_SIZE, "it must fit the pool");

static void release(struct operation *operation)
{
    struct native *native = (struct native *)operation;
    if (native->bounce)
        fragment_release(native->bounce);
    if (native->entry)
        cache_release(&operation->channel->worker->shared->registry.cache, native->entry);
}

static const struct operation_kind native_operation = {.name = "native transfer", .release = release};

/* Only these errors are known to leave the connection whole. */
static bool spares_channel(int status)
{
    return status == -EACCES || status == -EFAULT;
}

static void done(struct link_request *request, int status)
{
    struct native *native = CONTAINER_OF(request, struct native, request);
    struct operation *operation = &native->operation;
    struct channel *channel = operation->channel;
    rma_of(channel)->flying--;
    if (unlikely(status) && !spares_channel(status)) {
        channel_fail_link(channel, status);
        status = endpoint_explain(channel->endpoint);
    }
    if (status == 0 && operation->status == 0 && native->landed)
        copy_bytes(native->result, native->landed, native->size);
    if (status == 0)
        keepalive_hear(&channel->keepalive, 0);
    channel_request_ended(channel);
    operation_finish(operation, status);
}

static int create(struct channel *channel, const struct piece *piece, bool by_fabric, struct native **created)
{
    struct link_route *route = channel->route;
    struct operation *operation;
    if (by_fabric && rma_of(channel)->flying >= MOST_FLYING)
        return START_BLOCKED;
    int status = by_fabric ? channel_rma_route(channel, &route) : 0;
    if (status < 0 || (status = operation_admit(channel, &native_operation, piece->report, &operation)) < 0)
        return status;
    struct native *native = *created = (struct native *)operation;
    native->route = route;
    native->transfer = (struct link_transfer){piece->local, piece->size, NULL, piece->address, &piece->key->grant};
    native->bounce = NULL;
    native->entry = NULL;
    native->landed = NULL;
    return 0;
}

/* Takes the link's answer to a post, and cancels the operation unless that is success. With `is_over` the caller has
 * nothing more to wait for. */
static int posted(struct native *native, int result, bool is_over)
{
    struct operation *operation = &native->operation;
    struct channel *channel = operation->channel;
    channel_request_posted(channel, result);
    if (result == -EAGAIN)
        return operation_cancel(operation, START_BLOCKED);
    if (result < 0 && result != -ENOMEM && !spares_channel(result)) {
        channel_fail_link(channel, result);
        result = endpoint_explain(channel->endpoint);
    }
    if (result < 0)
        return operation_cancel(operation, result);
    worker_count(channel->worker, COUNT_native_operations, 1);
    if (result == LINK_DONE) {
        operation_finish(operation, 0);
        return 0;
    }
    rma_of(channel)->flying++;
    operation_await_link(operation, !native->bounce);
    if (is_over)
        operation_detach(operation);
    return 0;
}

static int take_bounce(struct native *native, size_t size)
{
    if (!(native->bounce = fragment_take(&native->operation.channel->worker->transmit.fragments)))
        return -ENOMEM;
    native->transfer = (struct link_transfer){native->bounce->packet, size, native->bounce->memory,
                                              native->transfer.address, native->transfer.grant};
    return 0;
}

static void land_in(struct native *native, void *result, const void *landed, size_t size)
{
    native->landed = landed;
    native->result = result;
    native->size = size;
}

/* Gives the provider a buffer that it can use: the caller's own, registered if need be, or a fragment in its place. */
static int choose_buffer(struct native *native, const struct piece *piece)
{
    struct shared_state *shared = native->operation.channel->worker->shared;
    const struct link *fabric = shared->links[LINK_FABRIC];
    if (piece->size <= (fabric->needs_descriptors ? shared->max_eager : min_u64(BOUNCE_ALWAYS, shared->max_eager))) {
        if (take_bounce(native, piece->size) < 0)
            return -ENOMEM;
        if (piece->writes)
            memcpy(native->transfer.local, piece->local, piece->size);
        else
            land_in(native, piece->local, native->bounce->packet, piece->size);
        return 0;
    }
    if (!fabric->needs_descriptors)
        return 0;
    if (cache_acquire(&shared->registry.cache, piece->local, piece->size, piece->writes ? LINK_SOURCE : LINK_SINK, true,
                      &native->entry) < 0) {
        native->entry = NULL;
        return -ENOBUFS;
    }
    native->transfer =
        (struct link_transfer){piece->local, piece->size, native->entry->memory, piece->address, &piece->key->grant};
    return 0;
}

int native_start(struct channel *channel, const struct piece *piece)
{
    struct native *native;
    bool by_fabric = !route_is_local(channel->route);
    int status = create(channel, piece, by_fabric, &native);
    if (status < 0)
        return status;
    if (by_fabric && (status = choose_buffer(native, piece)) < 0)
        return operation_cancel(&native->operation, status);
    const struct link_ops *ops = native->route->ops;
    status = (piece->writes ? ops->write : ops->read)(native->route, &native->transfer,
                                                      request_calling(&native->request, done));
    return posted(native, status, piece->writes && native->bounce && (piece->flags & BTL_LOCAL));
}

int native_atomic(struct channel *channel, const struct link_atomic *atomic, struct link_operands operands,
                  void *result, size_t size, const struct piece *where)
{
    struct native *native;
    int status = create(channel, where, true, &native);
    if (status < 0)
        return status;
    if (take_bounce(native, sizeof operands) < 0)
        return operation_cancel(&native->operation, -ENOMEM);
    const struct link_operands *values = memcpy(native->transfer.local, &operands, sizeof operands);
    if (result)
        land_in(native, result, &values->result, size);
    status =
        native->route->ops->atomic(native->route, atomic, &native->transfer, request_calling(&native->request, done));
    return posted(native, status, !result && (where->flags & BTL_LOCAL));
}
