/* Sending messages and replies. */
#include "channel/inline_send.h"
#include "message/message.h"

static int check_sizes(const struct worker *worker, unsigned tag, const void *header, size_t header_size, size_t size)
{
    if (unlikely(tag >= BTL_TAGS))
        return fail(-EINVAL, "the tag is %u, but must be below %d", tag, BTL_TAGS);
    if (unlikely(header_size > BTL_MAX_HEADER))
        return fail(-EMSGSIZE, "a header of %zu bytes exceeds max_header, %d", header_size, BTL_MAX_HEADER);
    if (unlikely(!header && header_size))
        return fail(-EINVAL, "header is NULL");
    if (unlikely(size > worker->shared->max_eager))
        return fail(-EMSGSIZE, "a payload of %zu bytes exceeds max_eager, %zu; use btl_send_any", size,
                    worker->shared->max_eager);
    return 0;
}

static struct record message_record(unsigned tag, size_t header_size, size_t size)
{
    return (struct record){
        .kind = RECORD_MESSAGE, .tag = (uint8_t)tag, .head = (uint16_t)header_size, .body = (uint16_t)size};
}

inline int message_post(struct channel *channel, const struct record_parts *parts, unsigned flags,
                        struct btl_completion *completion)
{
    struct operation *operation;
    int status = operation_for_record(channel, (struct report_to){.completion = completion}, &operation);
    if (completion)
        flags |= worker_nonblocking_flags(channel->worker);
    return unlikely(status < 0) ? status : operation_post(channel, LANE_REQUEST, parts, flags, operation);
}

/* Sends a copy of a header and of `size` bytes in `count` pieces. */
static ALWAYS_INLINE int send_copy(struct btl_context *context, struct btl_endpoint *endpoint, unsigned tag,
                                   const void *header, size_t header_size, const struct iovec *pieces, size_t count,
                                   size_t size, unsigned flags, struct btl_completion *completion)
{
    struct channel *channel;
    int status = check_data_call(context, endpoint, flags);
    if (unlikely(status < 0 || (status = check_sizes(&context->worker, tag, header, header_size, size)) < 0))
        return status;
    if (unlikely(size && count == 1 && !pieces->iov_base))
        return fail(-EINVAL, "data is NULL");
    struct record_parts parts = {message_record(tag, header_size, size), header, pieces, .count = count};
    enum hold hold = context_begin_call(context, flags);
    if (likely((status = channel_home(&context->worker, endpoint, &channel)) == 0) &&
        (status = message_post(channel, &parts, flags, completion)) == 0)
        worker_count_sent(&context->worker, header_size + size);
    return context_end_call(context, hold, flags, status);
}

static NOINLINE int send_slowly(btl_context *context, btl_endpoint *endpoint, unsigned tag, const void *data,
                                size_t size, unsigned flags)
{
    return set_error_in("btl_send", send_copy(context, endpoint, tag, NULL, 0, &(struct iovec){(void *)data, size}, 1,
                                              size, flags, NULL));
}

static ALWAYS_INLINE int send_inline(btl_context *context, btl_endpoint *endpoint, unsigned tag, const void *data,
                                     size_t size, unsigned flags)
{
    if (likely(lock_take_quickly(&context->lock))) {
        struct channel *channel = channel_peek(&context->worker, endpoint);
        bool sent =
            channel->endpoint == endpoint && !load_relaxed(&endpoint->status) &&
            channel_send_inline(channel, LANE_REQUEST, RECORD_PARTS(message_record(tag, 0, size), NULL, data), flags);
        if (sent)
            worker_count_sent(&context->worker, size);
        lock_leave_quickly(&context->lock);
        if (sent)
            return 0;
    }
    return send_slowly(context, endpoint, tag, data, size, flags);
}

/* The second hot path: the first small record of a burst, or one that comes alone. */
static NOINLINE int send_first(btl_context *context, btl_endpoint *endpoint, unsigned tag, const void *data,
                               size_t size)
{
    return send_inline(context, endpoint, tag, data, size, 0);
}

static NOINLINE int send_flagged(btl_context *context, btl_endpoint *endpoint, unsigned tag, const void *data,
                                 size_t size, unsigned flags)
{
    return flags == BTL_NOW && is_small(size) ? send_inline(context, endpoint, tag, data, size, BTL_NOW)
                                              : send_slowly(context, endpoint, tag, data, size, flags);
}

/* The hot path: one more small record in a packet that is open already. */
static ALWAYS_INLINE bool pack(struct worker *worker, const struct btl_endpoint *endpoint, unsigned tag,
                               const void *data, size_t size)
{
    struct channel *channel = channel_peek(worker, endpoint);
    size_t span = record_span(0, size);
    char *at = likely(channel->endpoint == endpoint) ? channel_claim_open(channel, LANE_REQUEST, span) : NULL;
    if (unlikely(!at))
        return false;
    uint64_t record = RECORD_MESSAGE | tag << 8 | (uint64_t)size << 48;
    memcpy(at, &record, sizeof record);
    if (!__builtin_constant_p(size) || size % 8)
        memset(at + span - 8, 0, 8);
    copy_small(at + sizeof record, data, size);
    worker_count_sent(worker, size);
    return true;
}

static ALWAYS_INLINE int send_small(btl_context *context, btl_endpoint *endpoint, unsigned tag, const void *data,
                                    size_t size)
{
    bool packed = false;
    if (likely(lock_enter_as_owner(&context->lock))) {
        packed = pack(&context->worker, endpoint, tag, data, size);
        lock_leave_as_owner(&context->lock);
    } else if (!context->lock.needed) {
        packed = pack(&context->worker, endpoint, tag, data, size);
    }
    return likely(packed) ? 0 : send_first(context, endpoint, tag, data, size);
}

int btl_send(btl_context *context, btl_endpoint *endpoint, unsigned tag, const void *data, size_t size, unsigned flags)
{
    if (unlikely(!context || !endpoint || !data || tag >= BTL_TAGS))
        return send_slowly(context, endpoint, tag, data, size, flags);
    if (unlikely(flags > BTL_LOCAL))
        return send_flagged(context, endpoint, tag, data, size, flags);
    /* One word is the commonest size, and as a constant it needs no arithmetic. */
    if (likely(size == sizeof(uint64_t)))
        return send_small(context, endpoint, tag, data, sizeof(uint64_t));
    return is_small(size) ? send_small(context, endpoint, tag, data, size)
                          : send_slowly(context, endpoint, tag, data, size, flags);
}

int btl_sendv(btl_context *context, btl_endpoint *endpoint, unsigned tag, const void *header, size_t header_size,
              const struct iovec *pieces, size_t count, unsigned flags, struct btl_completion *completion)
{
    size_t size;
    int status = gather_size(pieces, count, &size);
    if (status == 0)
        status = send_copy(context, endpoint, tag, header, header_size, pieces, count, size, flags, completion);
    return set_error(status);
}

int btl_send_any(btl_context *context, btl_endpoint *endpoint, unsigned tag, const void *header, size_t header_size,
                 const void *data, size_t size, unsigned flags, struct btl_completion *completion)
{
    struct channel *channel;
    REQUIRE_GIVEN(context);
    if (size <= context->worker.shared->max_eager)
        return set_error(send_copy(context, endpoint, tag, header, header_size, &(struct iovec){(void *)data, size}, 1,
                                   size, flags, completion));
    REQUIRE_GIVEN(data);
    REQUIRE(size <= PTRDIFF_MAX - (uintptr_t)data, "size runs past the end of memory");
    int status = check_data_call(context, endpoint, flags);
    if (status < 0 || (status = check_sizes(&context->worker, tag, header, header_size, 0)) < 0)
        return set_error(status);
    struct envelope envelope = {LANE_REQUEST, (uint8_t)tag, header, header_size};
    enum hold hold = context_begin_call(context, flags);
    if ((status = channel_home(&context->worker, endpoint, &channel)) == 0 &&
        (status = operation_check_limits(channel)) == 0 &&
        (status = transfer_send(channel, &envelope, &(struct buffer){(void *)data, .size = size}, flags, completion,
                                &(uint64_t){0})) == 0)
        worker_count_sent(&context->worker, header_size + size);
    return set_error(context_end_call(context, hold, flags, status));
}

/* The handler's thread holds the context already. */
int btl_reply(const struct btl_message *request, unsigned tag, const void *header, size_t header_size, const void *data,
              size_t size, unsigned flags)
{
    REQUIRE_GIVEN(request);
    REQUIRE(data || !size, "data is NULL");
    if (unlikely(!request->can_reply))
        return set_error(fail(-EPERM, "a request has one reply, and a reply has none; use btl_send for more"));
    struct delivery *delivery = (struct delivery *)request;
    struct channel *channel = delivery->channel;
    int status = check_data_call(request->context, request->source, flags);
    if (unlikely(status < 0 || (status = check_sizes(channel->worker, tag, header, header_size, size)) < 0))
        return set_error(status);
    struct record record = message_record(tag, header_size, size);
    if (!channel_send_inline(channel, LANE_REPLY, RECORD_PARTS(record, header, data), flags) &&
        (status = channel_post(channel, LANE_REPLY, RECORD_PARTS(record, header, data), flags | POST_FORCED)) < 0)
        return set_error(status);
    delivery->message.can_reply = false;
    worker_count_sent(channel->worker, header_size + size);
    return 0;
}
