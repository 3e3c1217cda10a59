/* Payloads that wait at their sender until the program says where they go. */
#include "message/message.h"

/* An honest sender has no more operations than this. */
enum { MOST_PAYLOADS = 1 << 16 };

struct btl_payload {
    struct channel_ref ref;
    struct channel *channel;
    struct incoming *incoming; /* NULL once it has been fetched */
    size_t size;
    /* A fetch with no completion counts on this one, and has an operation for a flush to wait for. */
    struct btl_completion completion;
    struct operation *operation;
};

struct fetch {
    struct operation operation;
    struct btl_payload *payload;
};

static void drop(struct channel_ref *ref)
{
    struct btl_payload *payload = CONTAINER_OF(ref, struct btl_payload, ref);
    if (payload->incoming)
        incoming_drop(payload->incoming, 0);
    channel_remove_ref(payload->channel, ref);
    payloads_of(payload->channel)->announced--;
    free(payload);
}

int payload_announce(struct channel *channel, const struct offered *offered, btl_payload **announced)
{
    struct btl_payload *payload = payloads_of(channel)->announced < MOST_PAYLOADS ? calloc(1, sizeof *payload) : NULL;
    if (!payload || incoming_open(channel, offered, &payload->incoming) < 0) {
        free(payload);
        return fail_memory();
    }
    payload->channel = channel;
    payload->size = offered->offer.size;
    channel_add_ref(channel, &payload->ref, drop);
    payloads_of(channel)->announced++;
    *announced = payload;
    return 0;
}

static void forget_operation(struct operation *operation)
{
    ((struct fetch *)operation)->payload->operation = NULL;
}

static const struct operation_kind fetch_operation = {"fetch", .release = forget_operation};

static void end_fetch(struct btl_completion *completion)
{
    struct btl_payload *payload = CONTAINER_OF(completion, struct btl_payload, completion);
    if (payload->operation)
        operation_finish(payload->operation,
                         completion->status ? completion_explain(payload->channel->worker, completion) : 0);
    drop(&payload->ref);
}

static int fetch(struct btl_payload *payload, const struct buffer *sink, struct btl_completion *completion)
{
    struct channel *channel = payload->channel;
    /* -ENOMEM promises the caller that the handle lives on, so a sender that failed with it is reported as -EIO. */
    if (channel_has_failed(channel)) {
        int status = endpoint_explain(channel->endpoint);
        drop(&payload->ref);
        return status == -ENOMEM ? -EIO : status;
    }
    if (!completion) {
        int status = operation_create(channel, &fetch_operation, (struct report_to){0}, &payload->operation);
        if (status < 0)
            return refusal_is_final(status);
        ((struct fetch *)payload->operation)->payload = payload;
        payload->completion = completion_inner(end_fetch);
    }
    struct btl_completion *counting = completion ? completion : &payload->completion;
    int result = completion ? incoming_hold_flush(payload->incoming) : 0;
    if (result < 0)
        return refusal_is_final(result);
    /* The completion must not end before it has been given the error. */
    completion_add(counting, 1);
    result = incoming_accept(payload->incoming, sink, counting);
    payload->incoming = NULL;
    completion_end(channel->worker, counting, result < 0 ? result : 0);
    if (completion)
        drop(&payload->ref);
    return 0;
}

int btl_fetch(btl_payload *payload, void *buffer, size_t size, struct btl_completion *completion)
{
    REQUIRE_GIVEN(payload);
    REQUIRE(buffer || !size, "buffer is NULL");
    REQUIRE(size <= payload->size, "size exceeds the payload");
    struct btl_context *context = context_of(payload->channel->worker);
    enum hold hold = lock_take(&context->lock);
    int status = fetch(payload, &(struct buffer){buffer, .size = size}, completion);
    context_rouse(context, false);
    lock_leave(&context->lock, hold);
    return set_error(status);
}
