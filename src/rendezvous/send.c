/* The sender's side of a rendezvous. */
#include "rendezvous/rendezvous.h"
#include <stdlib.h>

/* A send, which opens its payload to the peer until that answers. */
struct exposure {
    struct operation operation;
    struct btl_region *region;
    void *owned; /* or NULL */
};

static void release_exposure(struct operation *operation)
{
    struct exposure *exposure = (struct exposure *)operation;
    /* After a failure the peer may yet come for the bytes, when the buffer holds something else. */
    if (exposure->region && operation->status)
        region_revoke(exposure->region);
    else if (exposure->region)
        region_release(exposure->region);
    free(exposure->owned);
    exposure->region = exposure->owned = NULL;
}

static const struct operation_kind message_send = {
    "large send", .release = release_exposure, .revoke = release_exposure, .unlimited = true, .needs_handler = true};
static const struct operation_kind tagged_send = {"large send", .release = release_exposure, .revoke = release_exposure,
                                                  .unlimited = true, .escapes_flush = true};

int rendezvous_send(struct channel *channel, const struct envelope *envelope, const void *data, size_t size,
                    unsigned flags, struct btl_completion *completion, uint16_t *id)
{
    struct operation *operation;
    void *owned = envelope->owns_data ? (void *)data : NULL;
    int status = operation_create(channel, lane_has_handlers(envelope->lane) ? &message_send : &tagged_send,
                                  (struct report_to){.completion = completion}, &operation);
    if (status < 0) {
        free(owned);
        return status;
    }
    struct exposure *exposure = (struct exposure *)operation;
    struct worker *worker = channel->worker;
    bool by_fabric = !route_is_local(channel->route) && channel_may_lend(channel);
    exposure->region = NULL;
    exposure->owned = owned;
    if ((status = region_expose(&worker->shared->registry, data, size, by_fabric ? worker->ports.of[LINK_FABRIC] : NULL,
                                operation->id, &exposure->region)) < 0)
        return operation_cancel(operation, status);
    operation_await_result(operation, NULL, 0);
    if (id)
        *id = operation->id;
    const struct key *key = &exposure->region->key;
    struct record record = {
        .kind = RECORD_RENDEZVOUS, .tag = envelope->tag, .head = sizeof *key, .body = (uint16_t)envelope->header_size};
    return operation_post(channel, envelope->lane, RECORD_PARTS(record, key, envelope->header), flags, operation);
}

void rendezvous_register(struct shared_state *shared)
{
    shared->upcalls.tidy = rendezvous_free_spares;
}
