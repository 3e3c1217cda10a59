/* The program's calls that send. */
#include "channel/inline_send.h"
#include "tag/calls.h"

/* What the program has asked to send. */
struct request {
    struct btl_endpoint *endpoint;
    uint64_t tag;
    struct buffer source;
};

static ALWAYS_INLINE int post_send(struct btl_context *context, const struct request *send, unsigned flags,
                                   struct btl_completion *completion)
{
    struct worker *worker = &context->worker;
    struct tag_peer *peer;
    enum hold hold = lock_take(&context->lock);
    int result = tag_peer_reach(matcher_of(worker), send->endpoint, &peer);
    if (likely(result == 0) &&
        (result = tag_send_in(peer, SPACE_PROGRAM, send->tag, &send->source, flags, completion, &(uint64_t){0})) >= 0)
        worker_count_sent(worker, send->source.size);
    /* Another thread may be asleep on this context, with the packet or the completion still to see to. */
    if (unlikely(load_relaxed(&context->sleeper.armed)))
        context_rouse(context, false);
    lock_leave(&context->lock, hold);
    return result;
}

static NOINLINE int send_blocking(struct btl_context *context, const struct request *send, unsigned flags)
{
    struct btl_completion own = {0};
    int result;
    while ((result = post_send(context, send, flags | BTL_TAG_BLOCKING, &own)) == -EAGAIN &&
           (result = context_wait_for_room(context)) == 0)
        continue;
    return result == 1 ? 1 : tag_block(context, &own, result);
}

static int send_message(struct btl_context *context, const struct request *send, unsigned flags,
                        struct btl_completion *completion)
{
    int status = check_call(
        context, flags, BTL_LOCAL | BTL_TAG_SYNC | BTL_TAG_AT_ONCE | BTL_TAG_BLOCKING | BTL_TAG_UNBOUNDED, completion);
    if (unlikely(status < 0 || !send->endpoint))
        return status < 0 ? status : fail(-EINVAL, "endpoint is NULL");
    if (unlikely(send->source.size > PTRDIFF_MAX))
        return fail(-EINVAL, "size runs past the end of memory");
    return completion ? post_send(context, send, flags, completion) : send_blocking(context, send, flags);
}

static NOINLINE int send_slowly(btl_context *context, btl_endpoint *endpoint, uint64_t tag, const void *data,
                                size_t size, unsigned flags, struct btl_completion *completion)
{
    struct request send = {endpoint, tag, {(void *)data, .size = size}};
    return set_error_in("btl_tag_send", !data && size ? fail(-EINVAL, "data is NULL")
                                                      : send_message(context, &send, flags, completion));
}

/* The hot paths: one more record in an open packet, or the first of its round. The context is locked. */
static ALWAYS_INLINE bool send_quickly(struct btl_context *context, const struct btl_endpoint *endpoint, uint64_t tag,
                                       const void *data, size_t size, unsigned flags)
{
    struct tag_peer *peer = tag_peer_peek(&context->worker, endpoint);
    const struct record_parts *parts = RECORD_PARTS(whole_record(SPACE_PROGRAM, size), &tag, data);
    if (!peer || load_relaxed(&context->sleeper.armed) ||
        !budget_allows(peer->channel, SPACE_PROGRAM, size + MESSAGE_COST))
        return false;
    struct channel *channel = peer->channel;
    char *at = channel_claim_open(channel, LANE_OPERATION, record_span(sizeof tag, size));
    if (at)
        record_write(at, parts);
    else if (!channel_send_inline(channel, LANE_OPERATION, parts, tag_pace(&context->worker, flags)))
        return false;
    budget_spend(channel, SPACE_PROGRAM, size + MESSAGE_COST);
    worker_count_sent(&context->worker, size);
    return true;
}

int btl_tag_send(btl_context *context, btl_endpoint *endpoint, uint64_t tag, const void *data, size_t size,
                 unsigned flags, struct btl_completion *completion)
{
    if (likely((flags & ~(unsigned)(BTL_LOCAL | BTL_TAG_BLOCKING | BTL_TAG_UNBOUNDED)) == BTL_TAG_AT_ONCE &&
               size <= CACHE_LINE && context && endpoint && (data || !size) && completion &&
               lock_take_quickly(&context->lock))) {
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
    struct request send = {endpoint, .tag = tag};
    struct list_packer list;
    int status = buffer_of_list(&send.source, &list, pieces, count);
    return set_error(status < 0 ? status : send_message(context, &send, flags, completion));
}

int btl_tag_send_packed(btl_context *context, btl_endpoint *endpoint, uint64_t tag, struct btl_packer *packer,
                        unsigned flags, struct btl_completion *completion)
{
    REQUIRE(packer && packer->pack, "packer, or its pack function, is NULL");
    return set_error(send_message(context, &(struct request){endpoint, tag, {.size = packer->length, .packer = packer}},
                                  flags, completion));
}

int btl_tag_recall(btl_context *context, struct btl_completion *completion)
{
    REQUIRE_GIVEN(completion);
    int count = check_call(context, 0, 0, completion);
    if (count < 0)
        return set_error(count);
    enum hold hold = lock_take(&context->lock);
    count = completion->pending ? transfers_recall(&context->worker, completion) : 0;
    context_rouse(context, false);
    lock_leave(&context->lock, hold);
    return count;
}
