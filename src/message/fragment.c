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
    struct hub *hub = &context->hub;
    struct fragment *fragment;
    int status = 0;
    enum hold hold = lock_take(&context->lock);
    if (unlikely(fragment_pool_is_spent(&hub->fragments))) {
        status = hub_refuse(hub, &hub->counters.refused_fragments, refuse("the context's fragments are all in use"));
    } else if (likely(fragment = fragment_take(&hub->fragments))) {
        fragment->lent = (struct btl_fragment){(char *)record_head(fragment_records(fragment)), fragment->room};
        *lent = &fragment->lent;
    } else {
        status = -ENOMEM;
    }
    lock_leave(&context->lock, hold);
    return blame(status);
}

static int post_in_place(struct channel *channel, struct record record, struct fragment *fragment, unsigned flags,
                         struct operation *operation)
{
    int status = channel_adopt(channel, LANE_REQUEST, fragment, record_span(0, record.body), flags);
    if (status < 0)
        return status;
    record.operation = operation_wire_id(operation, flags);
    memcpy(fragment_records(fragment), &record, sizeof record);
    return channel_commit(channel, LANE_REQUEST, flags, operation);
}

/* The peer's acknowledgement may come before the provider lets go of the bytes, so a second operation waits for that.
 */
static int send_in_place(struct channel *channel, struct record record, struct fragment *fragment, unsigned flags,
                         struct btl_completion *completion)
{
    struct operation *operation, *leaver;
    int status = operation_for(channel, completion, &operation);
    if (status < 0)
        return status;
    if ((status = operation_create(channel, &record_operation, NULL, operation, &leaver)) == 0) {
        status = post_in_place(channel, record, fragment, flags, operation);
        if (status == 0 && fragment->users > 1)
            channel_watch_leaving(channel, fragment, leaver);
        else if (status == 0)
            operation_finish(leaver, 0);
        else
            operation_cancel(leaver, 0);
    }
    return status < 0 && operation ? operation_cancel(operation, status) : status;
}

int btl_fragment_send(btl_context *context, btl_endpoint *endpoint, unsigned tag, struct btl_fragment *lent,
                      size_t size, unsigned flags, struct btl_completion *completion)
{
    struct channel *channel;
    REQUIRE(lent, "fragment is NULL");
    REQUIRE(tag < BTL_TAGS, "tag is not below 256");
    int status = check_data_call(context, endpoint, flags);
    if (status < 0)
        return blame(status);
    struct hub *hub = &context->hub;
    struct fragment *fragment = fragment_of(lent);
    size_t most = min_u64(hub->node->max_eager, fragment->pool->packet_size - PACKET_OVERHEAD);
    if (size > most)
        return blame(fail(-EMSGSIZE, "%zu bytes exceed max_eager, %zu; use btl_send_any", size, most));

    struct record record = {.kind = RECORD_MESSAGE, .tag = (uint8_t)tag, .body = (uint16_t)size};
    enum hold hold = lock_take(&context->lock);
    if ((status = channel_home(hub, endpoint, &channel)) == 0) {
        /* Its header can serve one send at a time, and only its own context may count its users. */
        if (size > COPY_LIMIT && fragment->pool == &hub->fragments && fragment->users == 1)
            status = send_in_place(channel, record, fragment, flags, completion);
        else
            status = channel_post(channel, LANE_REQUEST, record, NULL, record_head(fragment_records(fragment)), flags,
                                  completion);
    }
    if (status == 0)
        count_sent(hub, size);
    lock_leave(&context->lock, hold);
    return blame(status);
}

int btl_fragment_free(struct btl_fragment *lent)
{
    REQUIRE(lent, "fragment is NULL");
    struct fragment *fragment = fragment_of(lent);
    struct btl_context *context = context_of(CONTAINER_OF(fragment->pool, struct hub, fragments));
    if (!context->hub.node->threads) {
        fragment_release(fragment);
    } else if (lock_enter_as_owner(&context->lock)) {
        fragment_release(fragment);
        lock_leave_as_owner(&context->lock);
    } else {
        fragment_return(fragment);
    }
    return 0;
}
