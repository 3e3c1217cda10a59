/* The sender's side of a rendezvous. */
#include "rendezvous/rendezvous.h"
#include <stdlib.h>

void rendezvous_release_exposure(struct operation *operation)
{
    struct btl_region *region = ((struct exposure *)operation)->region;
    /* After a failure the peer may yet come for the bytes, when the buffer holds something else. So its key must
     * die now, and not stay in the cache. */
    if (region && region->entry && operation->status)
        cache_forget(&region->registry->cache, region->entry);
    if (region)
        region_release(region);
    free(((struct exposure *)operation)->owned);
    ((struct exposure *)operation)->region = ((struct exposure *)operation)->owned = NULL;
}

static const struct operation_kind message_send = {"large send",
                                                   .release = rendezvous_release_exposure,
                                                   .revoke = rendezvous_release_exposure,
                                                   .take_result = reverse_free_lender,
                                                   .unlimited = true,
                                                   .needs_handler = true};
static const struct operation_kind tagged_send = {"large send",
                                                  .release = rendezvous_release_exposure,
                                                  .revoke = rendezvous_release_exposure,
                                                  .take_result = reverse_free_lender,
                                                  .unlimited = true,
                                                  .escapes_flush = true};

int rendezvous_expose(struct operation *operation, const void *data, size_t size, unsigned access)
{
    struct exposure *exposure = (struct exposure *)operation;
    struct channel *channel = operation->channel;
    exposure->region = exposure->owned = NULL;
    int status = region_expose(
        &channel->worker->shared->registry, data, size, access,
        route_is_local(channel->route) || !channel_may_lend(channel) ? NULL : channel->worker->ports.of[LINK_FABRIC],
        operation->id, &exposure->region);
    if (status < 0)
        return operation_cancel(operation, status);
    operation_await_result(operation, NULL, 0);
    return 0;
}

int rendezvous_send(struct channel *channel, const struct envelope *envelope, const void *data, size_t size,
                    unsigned flags, struct btl_completion *completion, uint16_t *id)
{
    struct operation *operation;
    int status = operation_create(channel, lane_has_handlers(envelope->lane) ? &message_send : &tagged_send,
                                  (struct report_to){.completion = completion}, &operation);
    if (status < 0 || (status = rendezvous_expose(operation, data, size, BTL_READ)) < 0) {
        free(envelope->owns_data ? (void *)data : NULL);
        return status;
    }
    ((struct exposure *)operation)->owned = envelope->owns_data ? (void *)data : NULL;
    if (id)
        *id = operation->id;
    const struct key *key = &((struct exposure *)operation)->region->key;
    struct record record = {
        .kind = RECORD_RENDEZVOUS, .tag = envelope->tag, .head = sizeof *key, .body = (uint16_t)envelope->header_size};
    return channel_post(channel, envelope->lane, RECORD_PARTS(record, key, envelope->header), flags, operation);
}

/* The receiver asks us to put one part of a payload while it gets the other. */
static const char *read_share(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    struct record record;
    struct key target;
    struct share_request share;
    struct operation *copy;
    const char *next = record_take(at, end, &record);
    if (!next || record.head != sizeof target || record.body != sizeof share)
        return NULL;
    if (channel_is_congested(channel, lane))
        return at;
    memcpy(&target, record_head(at), sizeof target);
    memcpy(&share, record_body(at, record), sizeof share);
    struct operation *send = operation_by_id(channel, (uint16_t)share.operation);
    if (!send || (send->kind != &message_send && send->kind != &tagged_send) || send->children ||
        send->state != OPERATION_AWAITING_RESULT)
        return NULL;
    if (send->is_discarded) {
        channel_decline(channel, record.operation, -ECANCELED);
        return next;
    }
    const struct key *source = &((struct exposure *)send)->region->key;
    if (!within(share.offset, target.size, 0, source->size) ||
        !key_allows(&target, channel->endpoint->owner, BTL_WRITE, target.base, target.size))
        return NULL;

    /* The copy is the send's child, so that the payload stays ours until the copy is over. */
    int status = rendezvous_create_copy(channel, record.operation, (struct report_to){.parent = send}, &copy);
    if (status < 0) {
        channel_decline(channel, record.operation, status);
        return next;
    }
    struct piece piece = {.writes = true,
                          .flags = POST_QUIETLY,
                          .local = (char *)(uintptr_t)source->base + share.offset,
                          .size = target.size,
                          .address = target.base,
                          .key = &target,
                          .report.parent = copy};
    operation_finish(copy, refusal_is_final(rdma_move(channel, &piece)));
    return next;
}

void rendezvous_register(struct shared_state *shared)
{
    shared_set_reader(shared, LANE_OPERATION, RECORD_SHARE, read_share);
    shared_set_tidy(shared, rendezvous_free_spares);
}
