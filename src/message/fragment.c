/* Fragments that the program fills in place. */
#include "message/message.h"

/* Up to this size, a copy that packs beats a packet of its own. */
enum { COPY_LIMIT = 1024 };

static struct fragment *fragment_of(struct btl_fragment *lent)
{
    return CONTAINER_OF(lent, struct fragment, lent);
}

int btl_fragment_alloc(btl_context *context, struct btl_fragment **lent)
{
    REQUIRE_GIVEN(context);
    REQUIRE(lent, "fragment is NULL");
    struct worker *worker = &context->worker;
    struct fragment *fragment;
    int status = 0;
    enum hold hold = lock_take(&context->lock);
    if (unlikely(fragment_pool_is_spent(&worker->transmit.fragments))) {
        status = worker_refuse(worker, COUNT_refused_fragments, refuse("the context's fragments are all in use"));
    } else if (likely(fragment = fragment_take(&worker->transmit.fragments))) {
        *lent = fragment_lend(fragment);
    } else {
        status = -ENOMEM;
    }
    lock_leave(&context->lock, hold);
    return set_error(status);
}

int btl_fragment_send(btl_context *context, btl_endpoint *endpoint, unsigned tag, struct btl_fragment *lent,
                      size_t size, unsigned flags, struct btl_completion *completion)
{
    struct channel *channel;
    REQUIRE(lent, "fragment is NULL");
    REQUIRE(tag < BTL_TAGS, "tag is not below 256");
    int status = check_data_call(context, endpoint, flags);
    if (status < 0)
        return set_error(status);
    struct worker *worker = &context->worker;
    struct fragment *fragment = fragment_of(lent);
    size_t most = min_u64(worker->shared->max_eager, fragment->pool->packet_size - PACKET_OVERHEAD);
    if (size > most)
        return set_error(fail(-EMSGSIZE, "%zu bytes exceed max_eager, %zu; use btl_send_any", size, most));

    struct record record = {.kind = RECORD_MESSAGE, .tag = (uint8_t)tag, .body = (uint16_t)size};
    enum hold hold = context_begin_call(context, flags);
    if ((status = channel_home(worker, endpoint, &channel)) == 0) {
        /* A fragment is sent in place only by its own context, and only once at a time, since it has one header. A
         * completion may be cancelled, and must then free the bytes though the packet has yet to leave. */
        if (size > COPY_LIMIT && !completion && fragment->pool == &worker->transmit.fragments && fragment->users == 1)
            status = operation_post_fragment(channel, record, fragment, flags);
        else
            status = message_post(channel, RECORD_PARTS(record, NULL, record_head(fragment_records(fragment))), flags,
                                  completion);
    }
    if (status == 0)
        worker_count_sent(worker, size);
    return set_error(context_end_call(context, hold, flags, status));
}

int btl_fragment_free(struct btl_fragment *lent)
{
    REQUIRE(lent, "fragment is NULL");
    struct fragment *fragment = fragment_of(lent);
    struct btl_context *context = context_of(CONTAINER_OF(fragment->pool, struct worker, transmit.fragments));
    if (!context->worker.shared->threads) {
        fragment_release(fragment);
    } else if (lock_enter_as_owner(&context->lock)) {
        fragment_release(fragment);
        lock_leave_as_owner(&context->lock);
    } else {
        fragment_return(fragment);
    }
    return 0;
}
