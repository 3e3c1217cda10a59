/* Sending by copy, and replies. */
#include "endpoint/lone.h"
#include "message/message.h"

static int check_sizes(const struct hub *hub, unsigned tag, const void *header, size_t header_size, size_t size)
{
    if (unlikely(tag >= BTL_TAGS))
        return fail(-EINVAL, "the tag is %u, but must be below %d", tag, BTL_TAGS);
    if (unlikely(header_size > BTL_MAX_HEADER))
        return fail(-EMSGSIZE, "a header of %zu bytes exceeds max_header, %d", header_size, BTL_MAX_HEADER);
    if (unlikely(!header && header_size))
        return fail(-EINVAL, "header is NULL");
    if (unlikely(size > hub->node->max_eager))
        return fail(-EMSGSIZE, "a payload of %zu bytes exceeds max_eager, %zu; use btl_send_any", size,
                    hub->node->max_eager);
    return 0;
}

static struct record message_record(unsigned tag, size_t header_size, size_t size)
{
    return (struct record){
        .kind = RECORD_MESSAGE, .tag = (uint8_t)tag, .head = (uint16_t)header_size, .body = (uint16_t)size};
}

static ALWAYS_INLINE int send_copy(struct btl_context *context, struct btl_endpoint *endpoint, unsigned tag,
                                   const void *header, size_t header_size, const void *data, size_t size,
                                   unsigned flags, struct btl_completion *completion)
{
    struct channel *channel;
    int status = check_data_call(context, endpoint, flags);
    if (unlikely(status < 0 || (status = check_sizes(&context->hub, tag, header, header_size, size)) < 0))
        return status;
    if (unlikely(!data && size))
        return fail(-EINVAL, "data is NULL");
    enum hold hold = lock_take(&context->lock);
    if (likely((status = channel_home(&context->hub, endpoint, &channel)) == 0) &&
        (status = channel_post(channel, LANE_REQUEST, message_record(tag, header_size, size), header, data, flags,
                               completion)) == 0)
        count_sent(&context->hub, header_size + size);
    lock_leave(&context->lock, hold);
    return status;
}

static NOINLINE int send_slowly(btl_context *context, btl_endpoint *endpoint, unsigned tag, const void *data,
                                size_t size, unsigned flags)
{
    return blame_call("btl_send", send_copy(context, endpoint, tag, NULL, 0, data, size, flags, NULL));
}

static ALWAYS_INLINE int send_alone(btl_context *context, btl_endpoint *endpoint, unsigned tag, const void *data,
                                    size_t size, unsigned flags)
{
    if (likely(lock_take_quickly(&context->lock))) {
        struct channel *channel = channel_peek(&context->hub, endpoint);
        bool sent = channel->endpoint == endpoint && !load_relaxed(&endpoint->status) &&
                    channel_send_alone(channel, LANE_REQUEST, message_record(tag, 0, size), NULL, data, flags);
        if (sent)
            count_sent(&context->hub, size);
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
    return send_alone(context, endpoint, tag, data, size, 0);
}

static NOINLINE int send_flagged(btl_context *context, btl_endpoint *endpoint, unsigned tag, const void *data,
                                 size_t size, unsigned flags)
{
    return flags == BTL_NOW && is_small(size) ? send_alone(context, endpoint, tag, data, size, BTL_NOW)
                                              : send_slowly(context, endpoint, tag, data, size, flags);
}

/* The hot path: one more small record in a packet that is open already. */
static ALWAYS_INLINE bool pack(struct hub *hub, const struct btl_endpoint *endpoint, unsigned tag, const void *data,
                               size_t size)
{
    struct channel *channel = channel_peek(hub, endpoint);
    size_t span = record_span(0, size);
    char *at = likely(channel->endpoint == endpoint) ? outlet_claim(&channel->outlets[LANE_REQUEST], span) : NULL;
    if (unlikely(!at))
        return false;
    uint64_t record = RECORD_MESSAGE | tag << 8 | (uint64_t)size << 48;
    memcpy(at, &record, sizeof record);
    memset(at + span - 8, 0, 8);
    copy_small(at + sizeof record, data, size);
    count_sent(hub, size);
    return true;
}

static ALWAYS_INLINE int send_small(btl_context *context, btl_endpoint *endpoint, unsigned tag, const void *data,
                                    size_t size)
{
    bool packed = false;
    if (!context->lock.needed) {
        packed = pack(&context->hub, endpoint, tag, data, size);
    } else if (likely(lock_enter_as_owner(&context->lock))) {
        packed = pack(&context->hub, endpoint, tag, data, size);
        lock_leave_as_owner(&context->lock);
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

inline int gather_size(const struct iovec *pieces, size_t count, size_t *size)
{
    *size = 0;
    if (!pieces && count)
        return fail(-EINVAL, "pieces is NULL");
    for (size_t i = 0; i < count; i++) {
        if (!pieces[i].iov_base && pieces[i].iov_len)
            return fail(-EINVAL, "piece %zu is NULL", i);
        if (__builtin_add_overflow(*size, pieces[i].iov_len, size))
            return fail(-EMSGSIZE, "the pieces add up to more than memory holds");
    }
    return 0;
}

inline void gather(char *to, const struct iovec *pieces, size_t count)
{
    for (size_t i = 0; i < count; to += pieces[i++].iov_len)
        copy_bytes(to, pieces[i].iov_base, pieces[i].iov_len);
}

static ALWAYS_INLINE void write_gathered(char *at, struct record record, const void *head, const struct iovec *pieces,
                                         size_t count)
{
    memset(at + record_span(record.head, record.body) - 8, 0, 8);
    memcpy(at, &record, sizeof record);
    gather(record_fill(at + sizeof record, head, record.head), pieces, count);
}

static ALWAYS_INLINE bool gather_alone(struct channel *channel, enum lane lane, struct record record, const void *head,
                                       const struct iovec *pieces, size_t count, unsigned flags)
{
    struct lone_packet packet;
    size_t span = record_span(record.head, record.body);
    if (!channel_may_send_alone(channel, lane, span, flags))
        return false;
    write_gathered(packet.records, record, head, pieces, count);
    return channel_inject_alone(channel, lane, &packet, span, flags);
}

int post_gathered(struct channel *channel, enum lane lane, struct record record, const void *head,
                  const struct iovec *pieces, size_t count, unsigned flags, struct operation *operation)
{
    char *at;
    if (!operation && gather_alone(channel, lane, record, head, pieces, count, flags))
        return 0;
    int status = channel_claim(channel, lane, record_span(record.head, record.body), flags, &at);
    if (status < 0)
        return status;
    record.operation = operation_wire_id(operation, flags);
    write_gathered(at, record, head, pieces, count);
    return channel_commit(channel, lane, flags, operation);
}

int btl_sendv(btl_context *context, btl_endpoint *endpoint, unsigned tag, const void *header, size_t header_size,
              const struct iovec *pieces, size_t count, unsigned flags, struct btl_completion *completion)
{
    struct channel *channel;
    struct operation *operation;
    size_t size;
    int status = check_data_call(context, endpoint, flags);
    if (status < 0 || (status = gather_size(pieces, count, &size)) < 0 ||
        (status = check_sizes(&context->hub, tag, header, header_size, size)) < 0)
        return blame(status);
    enum hold hold = lock_take(&context->lock);
    if ((status = channel_home(&context->hub, endpoint, &channel)) == 0 &&
        (status = operation_for(channel, completion, &operation)) == 0) {
        status = post_gathered(channel, LANE_REQUEST, message_record(tag, header_size, size), header, pieces, count,
                               flags, operation);
        if (status == 0)
            count_sent(&context->hub, header_size + size);
        else if (operation)
            operation_cancel(operation, status);
    }
    lock_leave(&context->lock, hold);
    return blame(status);
}

static int send_offer(struct channel *channel, unsigned tag, const void *header, size_t header_size, const void *data,
                      size_t size, unsigned flags, struct btl_completion *completion)
{
    struct operation *operation;
    const struct key *key;
    int status = operation_admit(channel);
    if (status < 0 || (status = offer_make(channel, data, size, completion, true, &operation, &key)) < 0)
        return status;
    struct record record = {
        .kind = RECORD_LARGE, .tag = (uint8_t)tag, .head = sizeof *key, .body = (uint16_t)header_size};
    if ((status = channel_post_for(channel, LANE_REQUEST, record, key, header, flags, operation)) < 0)
        return operation_cancel(operation, status);
    count_sent(channel->hub, header_size + size);
    return 0;
}

int btl_send_any(btl_context *context, btl_endpoint *endpoint, unsigned tag, const void *header, size_t header_size,
                 const void *data, size_t size, unsigned flags, struct btl_completion *completion)
{
    struct channel *channel;
    REQUIRE_GIVEN(context);
    if (size <= context->hub.node->max_eager)
        return blame(send_copy(context, endpoint, tag, header, header_size, data, size, flags, completion));
    REQUIRE_GIVEN(data);
    REQUIRE(size <= PTRDIFF_MAX - (uintptr_t)data, "size runs past the end of memory");
    int status = check_data_call(context, endpoint, flags);
    if (status < 0 || (status = check_sizes(&context->hub, tag, header, header_size, 0)) < 0)
        return blame(status);
    enum hold hold = lock_take(&context->lock);
    if ((status = channel_home(&context->hub, endpoint, &channel)) == 0)
        status = send_offer(channel, tag, header, header_size, data, size, flags, completion);
    lock_leave(&context->lock, hold);
    return blame(status);
}

/* The handler's thread holds the context already. */
int btl_reply(const struct btl_message *request, unsigned tag, const void *header, size_t header_size, const void *data,
              size_t size, unsigned flags)
{
    REQUIRE_GIVEN(request);
    REQUIRE(data || !size, "data is NULL");
    if (unlikely(!request->can_reply))
        return blame(fail(-EPERM, "a request has one reply, and a reply has none; use btl_send for more"));
    struct delivery *delivery = (struct delivery *)request;
    struct channel *channel = delivery->channel;
    int status = check_data_call(request->context, request->source, flags);
    if (unlikely(status < 0 || (status = check_sizes(channel->hub, tag, header, header_size, size)) < 0))
        return blame(status);
    struct record record = message_record(tag, header_size, size);
    if (!channel_send_alone(channel, LANE_REPLY, record, header, data, flags) &&
        (status = channel_post_for(channel, LANE_REPLY, record, header, data, flags | SEND_FORCED, NULL)) < 0)
        return blame(status);
    delivery->message.can_reply = false;
    count_sent(channel->hub, header_size + size);
    return 0;
}
