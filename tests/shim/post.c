/* The shim's data calls: the rules that they enforce, when they return -FI_EAGAIN, and the faults that they inject. */
#include "connected/connected.h"

enum { LEAST_HARMED = 1024 };

/* Checks what every transmit has in common. Returns the path to the peer, or NULL to refuse the call for now. */
static struct path *admit(struct endpoint *endpoint, fi_addr_t address, size_t size)
{
    DEMAND(endpoint->enabled, "a data call before fi_enable");
    DEMAND(size <= settings.profile->max_msg_size, "%zu bytes exceed max_msg_size", size);
    DEMAND(size <= LARGEST_FRAME, "%zu bytes are more than the shim can carry", size);
    if (endpoint->connection)
        return traffic_admit(endpoint->connection);
    struct path *path = wire_path(endpoint, vector_name(endpoint->vector, address));
    size_t depth = settings.profile->tx_depth;
    size_t used = settings.profile->queue_for_each_peer ? path->operations : endpoint->transmits;
    return path->frames >= depth || used >= depth || by_chance(16) ? NULL : path;
}

static void transmit(struct endpoint *endpoint, struct path *path, struct frame *frame, uint64_t due)
{
    if (endpoint->connection)
        traffic_send(endpoint->connection, frame, due);
    else
        wire_send(endpoint, path, frame, due);
}

static void demand_injectable(const struct endpoint *endpoint, size_t size)
{
    DEMAND(size <= endpoint->inject_size, "%zu bytes exceed inject_size", size);
    if (size > counts[SHIM_LARGEST_INJECT])
        counts[SHIM_LARGEST_INJECT] = size;
}

static struct frame *flipped(struct frame *frame, uint64_t *count)
{
    if (frame->header.size >= LEAST_HARMED && count_down(count))
        frame->payload[frame->header.size / 2] ^= 0x10;
    return frame;
}

static void send_message(struct endpoint *endpoint, struct path *path, const void *buffer, size_t size, uint64_t id)
{
    if (size >= LEAST_HARMED && count_down(&settings.lose)) {
        if (endpoint->connection) /* whose completions keep their order */
            transmit(endpoint, path, frame_new(&(struct header){.kind = PROBE, .id = id}, NULL, 0), 0);
        else
            operation_finish(endpoint, id, 0, NULL);
        return;
    }
    struct frame *frame = frame_new(&(struct header){.kind = SEND, .id = id, .size = size}, buffer, size);
    transmit(endpoint, path, flipped(frame, &settings.flip_message), random_due());
}

static ssize_t post_inject(struct fid_ep *fid, const void *buffer, size_t size, fi_addr_t address)
{
    struct endpoint *endpoint = (struct endpoint *)fid;
    LOCKED;
    demand_injectable(endpoint, size);
    struct path *path = admit(endpoint, address, size);
    if (!path)
        return -FI_EAGAIN;
    struct operation inject = {.kind = SEND, .is_silent = true, .path = path};
    send_message(endpoint, path, buffer, size, endpoint->connection ? operation_start(endpoint, &inject)->id : 0);
    return 0;
}

static ssize_t post_send(struct fid_ep *fid, const void *buffer, size_t size, void *descriptor, fi_addr_t address,
                         void *context)
{
    struct endpoint *endpoint = (struct endpoint *)fid;
    LOCKED;
    DEMAND(!settings.profile->max_send || size <= settings.profile->max_send, "%zu bytes exceed the MTU", size);
    struct operation send = {.kind = SEND, .context = context, .source = buffer, .size = size};
    send.regions[0] = region_for_buffer(endpoint, buffer, size, descriptor, FI_SEND);
    send.path = admit(endpoint, address, size);
    if (!send.path)
        return -FI_EAGAIN;
    send_message(endpoint, send.path, buffer, size, operation_start(endpoint, &send)->id);
    return 0;
}

/* The library uses this form only for an inject that completes. */
static ssize_t post_message(struct fid_ep *fid, const struct fi_msg *message, uint64_t flags)
{
    struct endpoint *endpoint = (struct endpoint *)fid;
    LOCKED;
    DEMAND(flags == (FI_INJECT | FI_COMPLETION) && message->iov_count == 1, "an unexpected form of fi_sendmsg");
    DEMAND(!message->desc || *message->desc, "verbs follows each descriptor of an array, even for an inject");
    size_t size = message->msg_iov->iov_len;
    demand_injectable(endpoint, size);
    struct operation send = {.kind = SEND, .context = message->context, .path = admit(endpoint, message->addr, size)};
    if (!send.path)
        return -FI_EAGAIN;
    send_message(endpoint, send.path, message->msg_iov->iov_base, size, operation_start(endpoint, &send)->id);
    return 0;
}

static ssize_t post_receive(struct fid_ep *fid, void *buffer, size_t size, void *descriptor, fi_addr_t address,
                            void *context)
{
    (void)address;
    struct endpoint *endpoint = (struct endpoint *)fid;
    LOCKED;
    DEMAND(endpoint->enabled, "a data call before fi_enable");
    DEMAND(!endpoint->connection, "a receive was posted on an endpoint, and not on its shared context");
    struct operation receive = {.kind = RECEIVE, .context = context, .target = buffer, .size = size};
    receive.regions[0] = region_for_buffer(endpoint, buffer, size, descriptor, FI_RECV);
    if (endpoint->receive_count >= endpoint->rx_depth || by_chance(16))
        return -FI_EAGAIN;
    operation_start(endpoint, &receive);
    receives_match(endpoint);
    return 0;
}

static ssize_t post_write(struct fid_ep *fid, const struct fi_msg_rma *message, uint64_t flags)
{
    struct endpoint *endpoint = (struct endpoint *)fid;
    LOCKED;
    DEMAND(message->iov_count == 1 && message->rma_iov_count == 1, "a write exceeds iov_limit");
    DEMAND(!(flags & (FI_FENCE | FI_REMOTE_CQ_DATA)), "a write has a flag that was not offered");
    const void *buffer = message->msg_iov->iov_base;
    size_t size = message->msg_iov->iov_len;
    DEMAND(size == message->rma_iov->len, "a write's two lengths differ");
    struct operation write = {.kind = WRITE, .context = message->context, .size = size};
    if (flags & FI_INJECT) {
        demand_injectable(endpoint, size);
    } else {
        write.source = buffer;
        write.regions[0] = region_for_buffer(endpoint, buffer, size, message->desc ? *message->desc : NULL, FI_WRITE);
    }
    write.path = admit(endpoint, message->addr, size);
    if (!write.path)
        return -FI_EAGAIN;

    struct header header = {
        .kind = WRITE, .address = message->rma_iov->addr, .key = message->rma_iov->key, .size = size};
    uint64_t id = operation_start(endpoint, &write)->id, due = random_due();
    counts[SHIM_WRITES]++;
    if (settings.profile->landing == AFTER_ARRIVAL) {
        header.id = id;
        due = 0; /* no read may overtake it */
    } else if (settings.profile->landing == AFTER_LEAVING || !(flags & FI_DELIVERY_COMPLETE)) {
        operation_finish(endpoint, id, 0, NULL);
        due = now() + random_below(2 * MILLISECOND);
    } else {
        header.id = id;
    }
    transmit(endpoint, write.path, flipped(frame_new(&header, buffer, size), &settings.flip_write), due);
    return 0;
}

static bool overlap(const struct header *a, const struct header *b)
{
    return a->key == b->key && a->address < b->address + b->size && b->address < a->address + a->size;
}

static ssize_t post_read(struct fid_ep *fid, void *buffer, size_t size, void *descriptor, fi_addr_t address,
                         uint64_t remote, uint64_t key, void *context)
{
    struct endpoint *endpoint = (struct endpoint *)fid;
    LOCKED;
    struct operation read = {.kind = READ, .context = context, .target = buffer, .size = size};
    read.regions[0] = region_for_buffer(endpoint, buffer, size, descriptor, FI_READ);
    read.path = admit(endpoint, address, size);
    if (!read.path)
        return -FI_EAGAIN;
    struct header header = {
        .kind = READ, .id = operation_start(endpoint, &read)->id, .address = remote, .key = key, .size = size};

    counts[SHIM_READS]++;
    counts[SHIM_READS_BEHIND_WRITES] += endpoint->writes > 0;
    struct frame *frame;
    DL_FOREACH(endpoint->held, frame)
        if (frame->path == read.path && frame->header.kind == WRITE && !frame->header.id &&
            frame->header.size <= settings.profile->ordered_size && overlap(&frame->header, &header))
            frame->due = 0;
    transmit(endpoint, read.path, frame_new(&header, NULL, 0), random_due());
    return 0;
}

static ssize_t post_compare(struct fid_ep *fid, const struct fi_msg_atomic *message, const struct fi_ioc *compare,
                            void **compare_descriptor, size_t compare_count, struct fi_ioc *result,
                            void **result_descriptor, size_t result_count, uint64_t flags)
{
    struct endpoint *endpoint = (struct endpoint *)fid;
    const struct fi_rma_ioc *remote = message->rma_iov;
    enum fi_datatype type = message->datatype;
    enum fi_op op = message->op;
    LOCKED;
    DEMAND(atomic_supported(type, op) && message->iov_count == 1 && message->msg_iov->count == 1 && result_count == 1 &&
               compare_count == (op == FI_CSWAP),
           "an atomic that fi_query_atomic refuses");
    DEMAND(flags & FI_COMPLETION, "an atomic asks for no completion");
    size_t size = atomic_size(type);
    DEMAND(remote->addr % size == 0, "an atomic is not aligned");
    struct header header = {
        .kind = ATOMIC, .op = op, .type = type, .address = remote->addr, .key = remote->key, .size = size};
    struct operation atomic = {.kind = ATOMIC, .context = message->context, .target = result->addr, .size = size};
    atomic.regions[0] = region_for_buffer(endpoint, result->addr, size, *result_descriptor, FI_READ);
    if (op != FI_ATOMIC_READ) {
        atomic.source = message->msg_iov->addr;
        atomic.regions[1] = region_for_buffer(endpoint, atomic.source, size, *message->desc, FI_WRITE);
        memcpy(&header.operand, atomic.source, size);
    }
    if (compare) {
        atomic.regions[2] = region_for_buffer(endpoint, compare->addr, size, *compare_descriptor, FI_WRITE);
        memcpy(&header.compare, compare->addr, size);
    }
    atomic.path = admit(endpoint, message->addr, size);
    if (!atomic.path)
        return -FI_EAGAIN;
    header.id = operation_start(endpoint, &atomic)->id;
    transmit(endpoint, atomic.path, frame_new(&header, NULL, 0), random_due());
    return 0;
}

static ssize_t post_fetch(struct fid_ep *fid, const struct fi_msg_atomic *message, struct fi_ioc *result,
                          void **result_descriptor, size_t result_count, uint64_t flags)
{
    return post_compare(fid, message, NULL, NULL, 0, result, result_descriptor, result_count, flags);
}

struct fi_ops_msg message_ops = {.size = sizeof message_ops,
                                 .recv = post_receive,
                                 .send = post_send,
                                 .sendmsg = post_message,
                                 .inject = post_inject};
struct fi_ops_rma rma_ops = {.size = sizeof rma_ops, .read = post_read, .writemsg = post_write};
struct fi_ops_atomic atomic_ops = {.size = sizeof atomic_ops, .readwritemsg = post_fetch, .compwritemsg = post_compare};
