/* The public calls for put, get and fence. */
#include "rdma/rdma.h"

/* The fast path for one more small put, in a packet that is open already. The context is locked. */
static ALWAYS_INLINE bool pack_put(struct worker *worker, const struct btl_endpoint *endpoint, const void *source,
                                   size_t size, uint64_t address, const struct key *key, unsigned flags)
{
    struct record_target target = {key->grant.id, address};
    struct record record = {.kind = RECORD_PUT, .head = sizeof target, .body = (uint16_t)size};
    char *at =
        is_small(size) ? rma_claim_at_once(worker, endpoint, key, record_span(sizeof target, size), size, flags) : NULL;
    if (at)
        record_write(at, RECORD_PARTS(record, &target, source));
    return at;
}

static ALWAYS_INLINE bool is_unwatched(unsigned flags, const struct btl_completion *completion)
{
    return !(flags & BTL_NOW) && (!completion || (flags & BTL_COPIED));
}

int rdma_move_slowly(struct btl_context *context, struct btl_endpoint *endpoint, const struct piece *piece)
{
    struct channel *channel;
    enum hold hold = context_begin_call(context, piece->flags);
    int status = 0;
    if ((piece->writes && is_unwatched(piece->flags, piece->report.completion) &&
         pack_put(&context->worker, endpoint, piece->local, piece->size, piece->address, piece->key, piece->flags)) ||
        ((status = channel_home(&context->worker, endpoint, &channel)) == 0 &&
         (status = rdma_move(channel, piece)) == 0))
        count_transfer(&context->worker, piece->writes, piece->size);
    return context_end_call(context, hold, piece->flags, status);
}

static NOINLINE int check_and_move(struct btl_context *context, struct btl_endpoint *endpoint, bool writes, void *local,
                                   size_t size, uint64_t address, const void *bytes, unsigned flags,
                                   struct btl_completion *completion)
{
    const struct key *key = bytes;
    int status = check_data_call(context, endpoint, writes ? flags & ~(unsigned)WRITE_FLAGS : flags);
    if (unlikely(status == 0 && (!bytes || (!local && size))))
        status = fail(-EINVAL, "%s is NULL", !bytes ? "key" : writes ? "source" : "target");
    if (likely(status == 0))
        status = key_check(key, endpoint->owner, writes ? BTL_WRITE : BTL_READ, address, size);
    if (likely(status == 0))
        status = rdma_move_slowly(
            context, endpoint,
            &(struct piece){writes, flags_widen_copied(flags), local, size, address, key, {completion, NULL}});
    return set_error_in(writes ? "btl_put" : "btl_get", status);
}

/* One word is the commonest put, and with its size a constant it needs no call. */
static NOINLINE int put_word(struct btl_context *context, struct btl_endpoint *endpoint, const void *source,
                             uint64_t address, const struct key *key, unsigned flags, struct btl_completion *completion)
{
    if (likely(key_allows(key, endpoint->owner, BTL_WRITE, address, sizeof(uint64_t)) &&
               lock_take_quickly(&context->lock))) {
        bool is_packed = pack_put(&context->worker, endpoint, source, sizeof(uint64_t), address, key, flags);
        if (is_packed)
            count_transfer(&context->worker, true, sizeof(uint64_t));
        lock_leave_quickly(&context->lock);
        if (is_packed)
            return 0;
    }
    return check_and_move(context, endpoint, true, (void *)source, sizeof(uint64_t), address, key, flags, completion);
}

static ALWAYS_INLINE int move(struct btl_context *context, struct btl_endpoint *endpoint, bool writes, void *local,
                              size_t size, uint64_t address, const void *bytes, unsigned flags,
                              struct btl_completion *completion)
{
    if (likely(context && endpoint && local && bytes && flags <= DATA_FLAGS)) {
        const struct key *key = bytes;
        if (key->heap_offset && key_allows(key, endpoint->owner, writes ? BTL_WRITE : BTL_READ, address, size) &&
            rdma_move_at_once(context, endpoint, writes, local, size, address, key, completion, false))
            return 0;
    }
    if (writes && size == sizeof(uint64_t) && flags_are_plain(flags, completion) && context && endpoint && local &&
        bytes)
        return put_word(context, endpoint, local, address, bytes, flags, completion);
    return check_and_move(context, endpoint, writes, local, size, address, bytes, flags, completion);
}

int btl_put(btl_context *context, btl_endpoint *endpoint, const void *source, size_t size, uint64_t address,
            const void *key, unsigned flags, struct btl_completion *completion)
{
    return move(context, endpoint, true, (void *)source, size, address, key, flags, completion);
}

int btl_get(btl_context *context, btl_endpoint *endpoint, void *target, size_t size, uint64_t address, const void *key,
            unsigned flags, struct btl_completion *completion)
{
    return move(context, endpoint, false, target, size, address, key, flags, completion);
}

static int check_strides(const struct shape *shape, size_t *extent, size_t *total)
{
    size_t local_extent;
    *extent = *total = 0;
    if (shape->count == 0 || shape->first.size == 0)
        return 0;
    if (!shape->first.local)
        return fail(-EINVAL, "the local buffer is NULL");
    if (__builtin_mul_overflow(shape->count - 1, shape->remote_stride, extent) ||
        __builtin_add_overflow(*extent, shape->first.size, extent) ||
        __builtin_mul_overflow(shape->count - 1, shape->local_stride, &local_extent) ||
        __builtin_mul_overflow(shape->count, shape->first.size, total))
        return fail(-ERANGE, "the strides run past the end of memory");
    return 0;
}

static int check_shape(const struct shape *shape, const struct key *key, uint64_t owner, bool writes, size_t *total)
{
    unsigned access = writes ? BTL_WRITE : BTL_READ;
    size_t extent;
    if (!shape->pieces) {
        int status = check_strides(shape, &extent, total);
        return status < 0 ? status : key_check(key, owner, access, shape->first.address, extent);
    }
    size_t sum = 0;
    for (size_t i = 0; i < shape->count; i++) {
        const struct btl_piece *piece = &shape->pieces[i];
        sum += piece->size;
        /* The key itself is checked with the first piece. */
        if (likely(i > 0 && piece->local && within(piece->address, piece->size, key->base, key->size)))
            continue;
        int status = !piece->local && piece->size ? fail(-EINVAL, "its local buffer is NULL")
                                                  : key_check(key, owner, access, piece->address, piece->size);
        if (status < 0)
            return fail(status, "piece %zu: %s", i, error_cause());
    }
    *total = sum;
    return 0;
}

static int move_shape(struct btl_context *context, struct btl_endpoint *endpoint, bool writes, struct shape shape,
                      const void *bytes, const struct notice *notice, unsigned flags, struct btl_completion *completion)
{
    struct key key = {0};
    struct channel *channel;
    size_t total = 0;
    int status = check_data_call(context, endpoint, flags);
    if (status < 0)
        return status;
    if (flags & BTL_NOW)
        return fail(-EINVAL, "this call does not take BTL_NOW");
    if (!bytes && (shape.count || !notice))
        return fail(-EINVAL, "key is NULL");
    if (bytes && (status = check_shape(&shape, memcpy(&key, bytes, sizeof key), endpoint->owner, writes, &total)) < 0)
        return status;
    if (total == 0)
        shape = (struct shape){0};
    shape.flags = flags & BTL_LOCAL;
    shape.total = total;

    struct worker *worker = &context->worker;
    enum hold hold = context_begin_call(context, flags);
    if ((status = channel_home(worker, endpoint, &channel)) == 0 &&
        (status = rdma_move_shape(channel, writes, &shape, &key, notice, (struct report_to){completion, NULL})) == 0) {
        count_transfer(worker, writes, total);
        worker_count(worker, COUNT_messages_sent, notice != NULL);
        worker_count(worker, COUNT_bytes_sent, notice ? sizeof notice->value : 0);
    }
    return context_end_call(context, hold, flags, status);
}

static struct shape list_shape(const struct btl_piece *pieces, size_t count)
{
    static const struct btl_piece none;
    return (struct shape){.pieces = count ? pieces : &none, .count = count};
}

static struct shape stride_shape(const void *local, const struct btl_stride *stride, uint64_t address)
{
    return (struct shape){.count = stride->count,
                          .first = {(void *)local, address, stride->block},
                          .local_stride = stride->local_stride,
                          .remote_stride = stride->remote_stride};
}

int btl_putv(btl_context *context, btl_endpoint *endpoint, const struct btl_piece *pieces, size_t count,
             const void *key, unsigned flags, struct btl_completion *completion)
{
    REQUIRE(pieces || !count, "pieces is NULL");
    return set_error(move_shape(context, endpoint, true, list_shape(pieces, count), key, NULL, flags, completion));
}

int btl_getv(btl_context *context, btl_endpoint *endpoint, const struct btl_piece *pieces, size_t count,
             const void *key, unsigned flags, struct btl_completion *completion)
{
    REQUIRE(pieces || !count, "pieces is NULL");
    return set_error(move_shape(context, endpoint, false, list_shape(pieces, count), key, NULL, flags, completion));
}

int btl_put_strided(btl_context *context, btl_endpoint *endpoint, const void *source, const struct btl_stride *stride,
                    uint64_t address, const void *key, unsigned flags, struct btl_completion *completion)
{
    REQUIRE_GIVEN(stride);
    return set_error(
        move_shape(context, endpoint, true, stride_shape(source, stride, address), key, NULL, flags, completion));
}

int btl_get_strided(btl_context *context, btl_endpoint *endpoint, void *target, const struct btl_stride *stride,
                    uint64_t address, const void *key, unsigned flags, struct btl_completion *completion)
{
    REQUIRE_GIVEN(stride);
    return set_error(
        move_shape(context, endpoint, false, stride_shape(target, stride, address), key, NULL, flags, completion));
}

static int move_and_notify(btl_context *context, btl_endpoint *endpoint, bool writes, const struct btl_piece *pieces,
                           size_t count, const void *key, unsigned tag, uint64_t value, unsigned flags,
                           struct btl_completion *completion)
{
    if ((!pieces && count) || tag >= BTL_TAGS)
        return fail(-EINVAL, "%s", tag >= BTL_TAGS ? "tag is not below 256" : "pieces is NULL");
    struct notice notice = {(uint8_t)tag, value};
    return move_shape(context, endpoint, writes, list_shape(pieces, count), key, &notice, flags, completion);
}

int btl_put_notify(btl_context *context, btl_endpoint *endpoint, const struct btl_piece *pieces, size_t count,
                   const void *key, unsigned tag, uint64_t value, unsigned flags, struct btl_completion *completion)
{
    return set_error(move_and_notify(context, endpoint, true, pieces, count, key, tag, value, flags, completion));
}

int btl_get_notify(btl_context *context, btl_endpoint *endpoint, const struct btl_piece *pieces, size_t count,
                   const void *key, unsigned tag, uint64_t value, unsigned flags, struct btl_completion *completion)
{
    return set_error(move_and_notify(context, endpoint, false, pieces, count, key, tag, value, flags, completion));
}

int btl_fence(btl_context *context, btl_endpoint *endpoint)
{
    REQUIRE_GIVEN(context);
    REQUIRE_GIVEN(endpoint);
    struct channel *channel;
    enum hold hold = lock_take(&context->lock);
    int status = channel_home(&context->worker, endpoint, &channel);
    if (status == 0)
        status = rdma_fence(channel);
    lock_leave(&context->lock, hold);
    return set_error(status);
}

static int find_pointer(struct channel *channel, const struct key *key, uint64_t address, char **place)
{
    struct link_route *route = channel->route;
    char *heap;
    size_t size;
    rma_of(channel)->unmappable = false; /* try again, since a direct pointer cannot do without the mapping */
    if (!can_map(channel, key) || route->ops->map(route, key->heap_offset + key->size, true, &heap, &size) < 0)
        return fail(-ENOTSUP, "that memory is not mapped here: it must come from btl_allocate, on the local link");
    int status = mapped_place(channel, key, address, place);
    if (status == 0) /* the channel may have a larger mapping, which is not the same for all contexts */
        *place = heap + (*place - rma_of(channel)->heap);
    return status;
}

static void *direct_pointer(const char *call, btl_context *context, btl_endpoint *endpoint, uint64_t address,
                            const void *key, unsigned access)
{
    struct channel *channel;
    char *place = NULL;
    int status = key ? check_data_call(context, endpoint, 0) : fail(-EINVAL, "key is NULL");
    if (status == 0)
        status = key_check(key, endpoint->owner, access, address, 1);
    if (status == 0) {
        enum hold hold = lock_take(&context->lock);
        if ((status = channel_home(&context->worker, endpoint, &channel)) == 0)
            status = find_pointer(channel, key, address, &place);
        lock_leave(&context->lock, hold);
    }
    return set_error_in(call, status) < 0 ? NULL : place;
}

void *btl_direct_pointer(btl_context *context, btl_endpoint *endpoint, uint64_t address, const void *key)
{
    return direct_pointer(__func__, context, endpoint, address, key,
                          BTL_READ | BTL_WRITE | BTL_ATOMIC | BTL_ACCUMULATE);
}

/* The latch is the first word of the peer's heap. */
btl_latch *btl_direct_latch(btl_context *context, btl_endpoint *endpoint, const void *key)
{
    const struct key *own = key;
    char *base = direct_pointer(__func__, context, endpoint, own ? own->base : 0, key, BTL_ACCUMULATE);
    return base && own ? (btl_latch *)(void *)(base - own->heap_offset) : NULL;
}
