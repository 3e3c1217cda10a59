/* Reversed gets, for a provider whose writes are safe and whose reads are not.
 *
 *   origin                                          target
 *   opens its buffer, and sends a request      ->   checks the region
 *   the write's signal ends the get            <-   writes the bytes, by the path that the request names
 *   or it does the get by record               <-   or declines
 *
 * The origin chooses paths and keeps the windows, as for a read. The target never queues a request: its own queue may
 * be waiting for a reversed get in the other direction. */
#include "rdma/rdma.h"

struct reversed_get {
    struct operation operation;
    struct link_memory *memory; /* NULL once the target may write no more */
    uint64_t signal;            /* the operation's id, and above it bits of the key, which only the target has */
    struct stripe stripe;
    bool is_in_window;
    struct redo redo;
};

struct reversed_write {
    struct operation operation;
    struct link_request request;
    uint64_t signal;
    unsigned path;
};

_Static_assert(sizeof(struct reversed_get) <= OPERATION_SIZE && sizeof(struct reversed_write) <= OPERATION_SIZE,
               "they must fit the pool");

static void close_buffer(struct operation *operation)
{
    struct reversed_get *get = (struct reversed_get *)operation;
    if (get->memory)
        operation->channel->route->ops->deregister_memory(get->memory);
    get->memory = NULL;
}

static void leave_window(struct reversed_get *get, bool succeeded)
{
    if (get->is_in_window)
        stripe_end(get->operation.channel, &get->stripe, succeeded);
    get->is_in_window = false;
    close_buffer(&get->operation);
}

static void release_get(struct operation *operation)
{
    leave_window((struct reversed_get *)operation, false);
    rma_of(operation->channel)->flying--;
}

static int redo_get(struct operation *operation)
{
    return redo_by_record(operation, &((struct reversed_get *)operation)->redo);
}

static const struct operation_kind get_operation = {"reversed get", .start = redo_get, .release = release_get,
                                                    .revoke = close_buffer};

/* The buffer does not go through the cache. A key that another transfer shared would outlive a cancel, and let the
 * target write into memory that the program has got back. */
static int open_buffer(struct reversed_get *get, const struct piece *piece, struct link_grant *grant)
{
    struct worker *worker = get->operation.channel->worker;
    struct link *fabric = worker->shared->links[LINK_FABRIC];
    int status = fabric->ops->register_memory(fabric, worker->ports.of[LINK_FABRIC], piece->local, piece->size,
                                              LINK_REMOTE_WRITE, &get->memory);
    if (status < 0)
        return status;
    fabric->ops->grant(get->memory, grant);
    get->signal = grant->fabric_key << 16 | get->operation.id;
    return 0;
}

int reverse_start(struct channel *channel, const struct piece *piece)
{
    struct operation *operation;
    unsigned path = (unsigned)stripe_choose(channel, piece->key);
    if (!stripe_has_room(channel, path, piece->size))
        return START_BLOCKED;
    int status = operation_admit(channel, &get_operation, piece->report, &operation);
    if (status < 0)
        return status;
    struct reversed_get *get = (struct reversed_get *)operation;
    struct record_target target = {piece->key->grant.id, piece->address};
    struct reversal reversal = {.place = (uintptr_t)piece->local, .size = piece->size};
    get->memory = NULL;
    get->stripe = stripe_begin(channel, path, piece->size);
    get->is_in_window = true;
    get->redo = redo_of(piece);
    rma_of(channel)->flying++;
    if (open_buffer(get, piece, &reversal.grant) < 0)
        return operation_cancel(operation, -ENOBUFS);
    reversal.signal = get->signal;
    reversal.way = channel->paths.all[path].way;
    operation_await_result(operation, NULL, 0);
    struct record record = {.kind = RECORD_REVERSED_GET, .head = sizeof target, .body = sizeof reversal};
    status = channel_post(channel, LANE_OPERATION, RECORD_PARTS(record, &target, &reversal), piece->flags, operation);
    if (status < 0)
        return status;
    /* The request leaves now, as a read would, so that the bytes come while the program computes. */
    channel_transmit(channel, LANE_OPERATION);
    worker_count(channel->worker, COUNT_native_operations, 1);
    return 0;
}

/* Returns NULL if the get is over: a target that misses its write's completion declines what has arrived. */
static struct reversed_get *awaiting(struct worker *worker, uint64_t signal)
{
    struct operation *operation = worker_operation(worker, (uint16_t)signal);
    bool awaits = operation && operation->kind == &get_operation && operation->state == OPERATION_AWAITING_RESULT &&
                  ((struct reversed_get *)operation)->signal == signal && !channel_has_failed(operation->channel);
    return awaits ? (struct reversed_get *)operation : NULL;
}

static void take_signal(void *worker, uint64_t signal)
{
    struct reversed_get *get = awaiting(worker, signal);
    if (!get)
        return;
    leave_window(get, true);
    keepalive_note_transfer(&get->operation.channel->keepalive);
    operation_finish(&get->operation, 0);
}

static const char *read_decline(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    struct record record;
    uint64_t signal;
    const char *next = record_take(at, end, &record);
    (void)lane;
    if (!next || record.head != sizeof signal)
        return NULL;
    memcpy(&signal, record_head(at), sizeof signal);
    struct reversed_get *get = awaiting(channel->worker, signal);
    if (get && get->operation.channel == channel) {
        leave_window(get, false);
        operation_requeue_first(&get->operation);
    }
    return next;
}

static void decline(struct channel *channel, uint64_t signal)
{
    channel_post_result(channel, (struct record){.kind = RECORD_REVERSED_GET, .head = sizeof signal}, &signal);
}

/* The origin uses its buffer again after a decline, so the broken connection must be past writing to it. */
static int decline_once_fenced(struct operation *operation)
{
    if (!paths_are_fenced(operation->channel))
        return START_BLOCKED;
    decline(operation->channel, ((struct reversed_write *)operation)->signal);
    return 0;
}

static const struct operation_kind write_operation = {"write for a get",   .start = decline_once_fenced,
                                                      .serves_peer = true, .escapes_flush = true,
                                                      .unlimited = true,   .silent = true};

static void write_done(struct link_request *request, int status)
{
    struct reversed_write *write = CONTAINER_OF(request, struct reversed_write, request);
    struct channel *channel = write->operation.channel;
    struct link_route *route = channel->paths.all[write->path].route;
    /* The provider goes on after unmapped memory, and the origin would take all that follows for the missing bytes. */
    if (status == -EFAULT)
        route->ops->cut(route);
    if (status)
        connection_break(channel, write->path, status);
    else
        keepalive_note_transfer(&channel->keepalive);
    channel_request_ended(channel);
    if (status && !channel_has_failed(channel))
        operation_requeue_first(&write->operation);
    else
        operation_finish(&write->operation, 0);
}

/* A large send must outlast the writes of its payload, even if its receiver gives up on it meanwhile. */
static struct operation *lender_of(struct channel *channel, const struct btl_region *region)
{
    struct operation *lender = operation_by_id(channel, region->lender);
    return lender && lender->state == OPERATION_AWAITING_RESULT ? lender : NULL;
}

void reverse_free_lender(struct operation *lender, const char *result)
{
    (void)result;
    for (struct operation *each = lender->next; each && lender->children; each = each->next)
        if (each->parent == lender && each->kind == &write_operation)
            operation_detach(each);
}

/* Returns whether the link has taken the write. */
static bool start_write(struct channel *channel, const struct btl_region *region, uint64_t address,
                        const struct reversal *reversal)
{
    const struct path *path = path_of_their_way(channel, reversal->way);
    struct report_to report = {.parent = lender_of(channel, region)};
    struct operation *operation;
    if (!(region->key.ways & WAY_FABRIC))
        return false;
    if (!path || path->state != PATH_UP || !path->route->link->reverses_reads || !operation_pool_has_room(channel) ||
        operation_create(channel, &write_operation, report, &operation) < 0)
        return false;
    struct reversed_write *write = (struct reversed_write *)operation;
    struct link_transfer transfer = {.local = (void *)(uintptr_t)address,
                                     .size = reversal->size,
                                     .address = reversal->place,
                                     .grant = &reversal->grant,
                                     .signal = reversal->signal};
    write->signal = reversal->signal;
    write->path = (unsigned)(path - channel->paths.all);
    int result = path->route->ops->write(path->route, &transfer, request_calling(&write->request, write_done));
    channel_request_posted(channel, result);
    if (result < 0)
        operation_cancel(operation, result);
    else
        operation_await_link(operation, false);
    return result == 0;
}

/* A bad key or range is declined too. The get by record then has the error. */
static const char *read_request(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    struct registry *registry = &channel->worker->shared->registry;
    struct record record;
    struct record_target target;
    struct reversal reversal;
    const char *next = record_take(at, end, &record);
    if (unlikely(!next || record.head != sizeof target || record.body != sizeof reversal))
        return NULL;
    memcpy(&target, record_head(at), sizeof target);
    memcpy(&reversal, record_body(at, record), sizeof reversal);
    if (unlikely(!reversal.signal))
        return NULL;
    if (channel_is_congested(channel, lane))
        return at;

    registry_begin_reading(registry);
    bool started = registry_admit(registry, target.region, BTL_READ, target.address, reversal.size) == 0 &&
                   start_write(channel, registry_find(registry, target.region), target.address, &reversal);
    registry_end(registry);
    if (unlikely(!started))
        decline(channel, reversal.signal);
    else /* a write acknowledges nothing, and the origin's flush must not need us again */
        channel_send_soon(channel, SEND_STATUS);
    worker_add_events(channel->worker, 1);
    return next;
}

void reverse_register(struct shared_state *shared)
{
    shared_set_reader(shared, LANE_OPERATION, RECORD_REVERSED_GET, read_request);
    shared_set_reader(shared, LANE_RESULT, RECORD_REVERSED_GET, read_decline);
    shared_set_signal_taker(shared, take_signal);
}
