/* Payloads that wait at their sender until the program says where they go. */
#include "rendezvous/rendezvous.h"
#include <stdlib.h>

/* An honest sender has no more operations than this. */
enum { MOST_PAYLOADS = 1 << 16 };

struct btl_payload {
    struct channel_ref ref;
    struct channel *channel;
    struct rendezvous_request request;
};

static void drop(struct channel_ref *ref)
{
    struct btl_payload *payload = CONTAINER_OF(ref, struct btl_payload, ref);
    channel_remove_ref(payload->channel, ref);
    rendezvous_of(payload->channel)->payloads--;
    free(payload);
}

int rendezvous_announce(struct channel *channel, const struct rendezvous_request *request, btl_payload **announced)
{
    struct btl_payload *payload = rendezvous_of(channel)->payloads < MOST_PAYLOADS ? malloc(sizeof *payload) : NULL;
    if (!payload)
        return fail_memory();
    *payload = (struct btl_payload){.channel = channel, .request = *request};
    channel_add_ref(channel, &payload->ref, drop);
    rendezvous_of(channel)->payloads++;
    *announced = payload;
    return 0;
}

int btl_fetch(btl_payload *payload, void *buffer, size_t size, struct btl_completion *completion)
{
    REQUIRE_GIVEN(payload);
    REQUIRE(buffer || !size, "buffer is NULL");
    REQUIRE(size <= payload->request.key.size, "size exceeds the payload");
    struct btl_context *context = context_of(payload->channel->worker);
    enum hold hold = lock_take(&context->lock);
    int status = rendezvous_get(payload->channel, &payload->request, buffer, size, completion);
    /* -ENOMEM promises the caller that the handle lives on, so a sender that failed with it is reported as -EIO. */
    if (status == -ENOMEM && channel_has_failed(payload->channel))
        status = -EIO;
    if (status != -ENOMEM)
        drop(&payload->ref);
    context_rouse(context, false);
    lock_leave(&context->lock, hold);
    return set_error(status);
}
