/* Native operations: the puts, gets and atomics that the link carries out by itself. */
#include "rdma/rdma.h"
#include <inttypes.h>

enum {
    /* Up to this size a copy is cheaper than a registration, and leaves the caller's buffer free. */
    BOUNCE_ALWAYS = 1024,
    /* A target that naps hears of us after this many bytes, counting each operation as at least a sixteenth of them. */
    NUDGE_BYTES = 256 << 10,
};

struct native {
    struct operation operation;
    struct link_request request;
    struct link_route *route;
    struct link_transfer transfer;
    struct fragment *bounce;   /* stands in for the caller's buffer */
    struct cache_entry *entry; /* or registers that buffer */
    const void *fetched;       /* if not NULL, `size` bytes in `bounce` that go to `result` at the end */
    void *result;
    size_t size;
    bool is_flying; /* a fence must wait for it */
    struct stripe stripe;
    struct redo redo;
};

_Static_assert(sizeof(struct native) <= OPERATION_SIZE, "it must fit the pool");

static void release(struct operation *operation)
{
    struct native *native = (struct native *)operation;
    rma_of(operation->channel)->flying -= native->is_flying;
    if (native->bounce)
        fragment_release(native->bounce);
    if (native->entry)
        cache_release(&operation->channel->worker->shared->registry.cache, native->entry);
}

/* Does a put or get again after its connection broke, once that can write no more. It goes by record, so that it takes
 * whichever path works and is applied once. And a dead key, for which a provider may have dropped the connection, then
 * gets an error from the target and not another drop. */
static int redo_once_fenced(struct operation *operation)
{
    return paths_are_fenced(operation->channel) ? redo_by_record(operation, &((struct native *)operation)->redo)
                                                : START_BLOCKED;
}

static const struct operation_kind native_operation = {"native transfer", .start = redo_once_fenced,
                                                       .release = release};
static const struct operation_kind atomic_operation = {"native atomic", .release = release, .may_vanish = true};

/* These errors are the operation's own. If the provider drops the connection for one too, the packets will
 * show that. */
static bool is_own_error(int status)
{
    return status == -EACCES || status == -EFAULT;
}

/* Returns the operation's error, or 0 if it will be done again. */
static COLD int recover(struct native *native, int status)
{
    struct channel *channel = native->operation.channel;
    /* The provider's key may have died before its region, so only the target can say that a put or get is refused. */
    bool asks_target = status == -EACCES && native->operation.kind == &native_operation;
    if (is_own_error(status) && !asks_target)
        return fail(status, "proc %" PRIu64 ": %s", channel->endpoint->address.proc, error_cause());
    if (!asks_target)
        connection_break(channel, native->stripe.path, status);
    if (channel_has_failed(channel))
        return endpoint_explain(channel->endpoint);
    if (native->operation.status)
        return native->operation.status;
    if (native->operation.kind == &atomic_operation)
        return fail(-ECONNRESET,
                    "the connection to proc %" PRIu64 " broke under an atomic of the provider's, which may or "
                    "may not have been applied; with atomics=cpu they survive that",
                    channel->endpoint->address.proc);
    operation_requeue_first(&native->operation);
    return 0;
}

static void done(struct link_request *request, int status)
{
    struct native *native = CONTAINER_OF(request, struct native, request);
    struct operation *operation = &native->operation;
    struct channel *channel = operation->channel;
    stripe_end(channel, &native->stripe, status == 0);
    if (likely(status == 0)) {
        if (operation->status == 0 && native->fetched)
            copy_bytes(native->result, native->fetched, native->size);
        channel_note_transfer(channel);
    }
    bool again = unlikely(status) && (status = recover(native, status)) == 0;
    channel_request_ended(channel);
    if (!again)
        operation_finish(operation, status);
}

static int create(struct channel *channel, const struct operation_kind *kind, const struct piece *piece, bool by_fabric,
                  struct native **created)
{
    struct link_route *route = channel->route;
    struct operation *operation;
    int path = stripe_choose(channel, piece->key);
    if (path == NO_PATH)
        return fail(-ENOTSUP, "the region is not registered on the rail that reaches it; set atomics=cpu at its owner");
    if (by_fabric && !stripe_has_room(channel, (unsigned)path, piece->size))
        return START_BLOCKED;
    int status = by_fabric ? channel_rma_route(channel, (unsigned)path, &route) : 0;
    if (status < 0 || (status = operation_admit(channel, kind, piece->report, &operation)) < 0)
        return status;
    struct native *native = *created = (struct native *)operation;
    native->route = route;
    native->stripe.path = (unsigned)path;
    native->transfer = (struct link_transfer){piece->local, piece->size, NULL, piece->address, &piece->key->grant};
    native->bounce = NULL;
    native->entry = NULL;
    native->fetched = NULL;
    native->is_flying = false;
    native->redo = redo_of(piece);
    return 0;
}

/* The target's library sees nothing of the provider's RMA. Where no descriptor wakes it either, it would take the
 * transfer for silence and serve one piece for each nap. A packet among the pieces keeps it polling. */
static void nudge_target(struct channel *channel, const struct link_route *route, size_t size)
{
    struct rma_state *rma = rma_of(channel);
    if (!route->link->target_polls || route->port->descriptor >= 0)
        return;
    rma->unannounced += (unsigned)min_u64(max_u64(size, NUDGE_BYTES / 16), NUDGE_BYTES);
    if (rma->unannounced < NUDGE_BYTES)
        return;
    rma->unannounced = 0;
    channel_send_now(channel, SEND_STATUS);
}

static COLD int take_refusal(struct channel *channel, unsigned path, int status)
{
    if (status == -ENOMEM || is_own_error(status))
        return status;
    if (status != -EAGAIN)
        connection_break(channel, path, status);
    return channel_has_failed(channel) ? endpoint_explain(channel->endpoint) : START_BLOCKED;
}

/* Takes the link's answer to a post, and cancels the operation unless that is success. With `is_over` the caller has
 * nothing more to wait for. */
static int posted(struct native *native, int result, bool is_over)
{
    struct operation *operation = &native->operation;
    struct channel *channel = operation->channel;
    channel_request_posted(channel, result);
    if (result < 0)
        return operation_cancel(operation, take_refusal(channel, native->stripe.path, result));
    worker_count(channel->worker, COUNT_native_operations, 1);
    if (result == LINK_DONE) {
        operation_finish(operation, 0);
        return 0;
    }
    rma_of(channel)->flying++;
    native->is_flying = true;
    native->stripe = stripe_begin(channel, native->stripe.path, native->transfer.size);
    operation_await_link(operation, !native->bounce);
    nudge_target(channel, native->route, native->transfer.size);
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

static void copy_out_at_end(struct native *native, void *result, const void *fetched, size_t size)
{
    native->fetched = fetched;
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
            native->redo.local = memcpy(native->transfer.local, piece->local, piece->size);
        else
            copy_out_at_end(native, piece->local, native->bounce->packet, piece->size);
        return 0;
    }
    if (!fabric->needs_descriptors)
        return 0;
    if (cache_acquire(&shared->registry.cache, NULL, piece->local, piece->size, piece->writes ? LINK_SOURCE : LINK_SINK,
                      true, &native->entry) < 0) {
        native->entry = NULL;
        return -ENOBUFS;
    }
    struct link_transfer transfer = native->transfer;
    transfer.memory = native->entry->memory;
    native->transfer = transfer;
    return 0;
}

int native_start(struct channel *channel, const struct piece *piece)
{
    struct native *native;
    bool by_fabric = !route_is_local(channel->route);
    int status = create(channel, &native_operation, piece, by_fabric, &native);
    if (status < 0)
        return status;
    if (by_fabric && (status = choose_buffer(native, piece)) < 0)
        return operation_cancel(&native->operation, status);
    const struct link_ops *ops = native->route->ops;
    status = (piece->writes ? ops->write : ops->read)(native->route, &native->transfer,
                                                      request_calling(&native->request, done));
    return posted(native, status, piece->writes && native->bounce && (piece->flags & BTL_LOCAL));
}

int native_move_list(struct channel *channel, bool writes, const struct iovec *here, const struct iovec *there,
                     size_t count, const struct key *key)
{
    int result = channel->route->ops->move_list(channel->route, writes, here, there, count, &key->grant);
    channel_request_posted(channel, result);
    worker_count(channel->worker, COUNT_native_operations, result < 0 ? 0 : count);
    return result < 0 ? take_refusal(channel, 0, result) : 0;
}

int native_atomic(struct channel *channel, const struct link_atomic *atomic, struct link_operands operands,
                  void *result, size_t size, const struct piece *where)
{
    struct native *native;
    int status = create(channel, &atomic_operation, where, true, &native);
    if (status < 0)
        return status;
    if (take_bounce(native, sizeof operands) < 0)
        return operation_cancel(&native->operation, -ENOMEM);
    const struct link_operands *values = memcpy(native->transfer.local, &operands, sizeof operands);
    if (result)
        copy_out_at_end(native, result, &values->result, size);
    status =
        native->route->ops->atomic(native->route, atomic, &native->transfer, request_calling(&native->request, done));
    return posted(native, status, !result && (where->flags & BTL_LOCAL));
}
