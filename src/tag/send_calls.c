/* The program's calls that send. */
#include "channel/inline_send.h"
#include "tag/calls.h"

static ALWAYS_INLINE void count_tagged(struct worker *worker, size_t size)
{
    worker_count(worker, COUNT_messages_sent, 1);
    worker_count(worker, COUNT_bytes_sent, size);
}

static ALWAYS_INLINE int post_send(struct btl_context *context, const struct tag_send *send, unsigned flags,
                                   struct btl_completion *completion)
{
    struct worker *worker = &context->worker;
    struct tag_peer *peer;
    enum hold hold = lock_take(&context->lock);
    int result = tag_peer_reach(matcher_of(worker), send->endpoint, &peer);
    if (likely(result == 0) && (result = tag_send_for_program(peer, send, flags, completion)) >= 0)
        count_tagged(worker, send->size);
    /* Another thread may be asleep on this context, with the packet or the completion still to see to. */
    if (unlikely(load_relaxed(&context->sleeper.armed)))
        context_rouse(context, false);
    lock_leave(&context->lock, hold);
    return result;
}

static NOINLINE int send_blocking(struct btl_context *context, const struct tag_send *send, unsigned flags)
{
    struct btl_completion own = {0};
    int result;
    while ((result = post_send(context, send, flags | BTL_TAG_BLOCKING, &own)) == -EAGAIN &&
           (result = context_wait_for_room(context)) == 0)
        continue;
    return result == 1 ? 1 : tag_block(context, &own, result);
}

static ALWAYS_INLINE int send_message(struct btl_context *context, const struct tag_send *send, unsigned flags,
                                      struct btl_completion *completion)
{
    int status = check_call(context, flags, BTL_LOCAL | BTL_TAG_SYNC | BTL_TAG_AT_ONCE | BTL_TAG_BLOCKING, completion);
    if (unlikely(status < 0 || !send->endpoint))
        return status < 0 ? status : fail(-EINVAL, "endpoint is NULL");
    return completion ? post_send(context, send, flags, completion) : send_blocking(context, send, flags);
}

static NOINLINE int send_slowly(btl_context *context, btl_endpoint *endpoint, uint64_t tag, const void *data,
                                size_t size, unsigned flags, struct btl_completion *completion)
{
    struct tag_send send = {endpoint, tag, &(struct iovec){(void *)data, size}, 1, .size = size};
    int status = !data && size        ? fail(-EINVAL, "data is NULL")
                 : size > PTRDIFF_MAX ? fail(-EINVAL, "size runs past the end of memory")
                                      : send_message(context, &send, flags, completion);
    return set_error_in("btl_tag_send", status);
}

/* The hot paths: one more record in an open packet, or the first of its round. The context is locked. */
static ALWAYS_INLINE bool send_quickly(struct btl_context *context, const struct btl_endpoint *endpoint, uint64_t tag,
                                       const void *data, size_t size, unsigned flags)
{
    struct tag_peer *peer = tag_peer_peek(&context->worker, endpoint);
    const struct record_parts *parts = RECORD_PARTS(tagged_record(SPACE_PROGRAM, TAGGED_WHOLE, size), &tag, data);
    if (!peer || load_relaxed(&context->sleeper.armed) || !fits_budget(peer, SPACE_PROGRAM, size + TAG_OVERHEAD))
        return false;
    struct channel *channel = peer->channel;
    char *at = channel_claim_open(channel, LANE_OPERATION, record_span(sizeof tag, size));
    if (at)
        record_write(at, parts);
    else if (!channel_send_inline(channel, LANE_OPERATION, parts, tag_pace(&context->worker, flags)))
        return false;
    budget_of(peer, SPACE_PROGRAM)->spent += size + TAG_OVERHEAD;
    count_tagged(&context->worker, size);
    return true;
}

int btl_tag_send(btl_context *context, btl_endpoint *endpoint, uint64_t tag, const void *data, size_t size,
                 unsigned flags, struct btl_completion *completion)
{
    if (likely((flags & ~(unsigned)(BTL_LOCAL | BTL_TAG_BLOCKING)) == BTL_TAG_AT_ONCE && size <= CACHE_LINE &&
               context && endpoint && (data || !size) && completion && lock_take_quickly(&context->lock))) {
        bool is_sent = size == sizeof(uint64_t) ? send_quickly(context, endpoint, tag, data, sizeof(uint64_t), flags)
                                                : send_quickly(context, endpoint, tag, data, size, flags);
        lock_leave_quickly(&context->lock);
        if (likely(is_sent))
            return 1;
    }
    return send_slowly(context, endpoint, tag, data, size, flags, completion);
}

int btl_tag_sendv(btl_context *context, btl_endpoint *endpoint, uint64_t tag, const struct iovec *pieces, size_t count,
                  unsigned flags, struct btl_completion *completion)
{
    struct tag_send send = {endpoint, tag, pieces, count, .size = 0};
    int status = gather_size(pieces, count, &send.size);
    return set_error(status < 0 ? status : send_message(context, &send, flags, completion));
}
