/* The life of a payload at its receiver, from its offer until it lies in its buffer. */
#include "transfer/transfers.h"
#include <inttypes.h>

void offer_decline(struct channel *channel, const struct offered *offered, int status)
{
    step_post(channel, STEP_DONE, (struct step){offered->offer.id, .status = status}, NULL);
}

int incoming_open(struct channel *channel, const struct offered *offered, struct incoming **opened)
{
    const struct offer *offer = &offered->offer;
    struct incoming *incoming = block_take(channel->worker, sizeof *incoming);
    if (!incoming)
        return fail_memory();
    *incoming = (struct incoming){channel->worker,
                                  channel->endpoint,
                                  channel,
                                  *offered,
                                  .status = offer->error ? status_from_wire(-offer->error) : 0,
                                  .owes_done = (offer->flags & OFFER_CONFIRMED) || offer->ahead < offer->size,
                                  .wanted = offer->size};
    index_append(&indexes_of(channel)->incoming, &incoming->entry, index_key((uintptr_t)channel, offer->id));
    DL_APPEND2(transfers_of(channel)->incoming, incoming, earlier, later);
    *opened = incoming;
    return 0;
}

struct incoming *incoming_find(const struct channel *channel, uint64_t id)
{
    INDEX_FOREACH(&indexes_of(channel)->incoming, index_key((uintptr_t)channel, id), entry)
        if (CONTAINER_OF(entry, struct incoming, entry)->channel == channel)
            return CONTAINER_OF(entry, struct incoming, entry);
    return NULL;
}

struct marker {
    struct operation operation;
    struct incoming *incoming;
};

static void forget_marker(struct operation *operation)
{
    if (((struct marker *)operation)->incoming)
        ((struct marker *)operation)->incoming->marker = NULL;
}

int incoming_hold_flush(struct incoming *incoming)
{
    static const struct operation_kind kind = {"fetch", .release = forget_marker, .silent = true};
    int status = operation_create(incoming->channel, &kind, (struct report_to){0}, &incoming->marker);
    if (status == 0)
        ((struct marker *)incoming->marker)->incoming = incoming;
    return status;
}

static void end_marker(struct incoming *incoming)
{
    struct operation *marker = incoming->marker;
    ((struct marker *)marker)->incoming = NULL;
    incoming->marker = NULL;
    /* A channel that has failed may be going through its operations, and ends them all. */
    if (!channel_has_failed(marker->channel))
        operation_finish(marker, 0);
}

void incoming_set_unmatched(struct incoming *incoming, struct btl_tag_message *message)
{
    incoming->unmatched = message;
}

bool incoming_has_failed(const struct incoming *incoming)
{
    return incoming->status;
}

size_t incoming_kept_bytes(const struct incoming *incoming)
{
    return incoming->kept ? (size_t)1 << block_order(incoming->offered.offer.ahead) : 0;
}

void incoming_enlist(struct incoming *incoming, struct incoming **list)
{
    struct transfers *transfers = transfers_of(incoming->channel);
    if (incoming->list)
        DL_DELETE(*incoming->list, incoming);
    transfers->moving_count -= incoming->list == &transfers->moving;
    transfers->moving_count += list == &transfers->moving;
    if ((incoming->list = list))
        DL_APPEND(*list, incoming);
    if (transfers->waiting || transfers->moving)
        channel_mark_busy(incoming->channel);
}

static void tell_sender(struct incoming *incoming, int status)
{
    if (incoming->channel && incoming->owes_done)
        offer_decline(incoming->channel, &incoming->offered, status);
    incoming->owes_done = false;
}

static void release_kept(struct incoming *incoming)
{
    if (incoming->kept)
        block_put(incoming->worker, incoming->kept, incoming->offered.offer.ahead);
    if (incoming->cost && incoming->channel)
        budget_refund(incoming->channel, incoming->space, incoming->cost);
    incoming->kept = NULL;
    incoming->cost = 0;
}

static void leave_channel(struct incoming *incoming)
{
    if (!incoming->channel)
        return;
    incoming_enlist(incoming, NULL);
    index_remove(&indexes_of(incoming->channel)->incoming, &incoming->entry);
    DL_DELETE2(transfers_of(incoming->channel)->incoming, incoming, earlier, later);
    incoming->channel = NULL;
}

/* The stated cause is left as it is. */
void incoming_drop(struct incoming *incoming, int status)
{
    struct saved_error error;
    if (unlikely(status))
        error_save(&error, status);
    /* A sender that is streaming must stop. */
    incoming->owes_done |= status && incoming->list;
    tell_sender(incoming, status);
    release_kept(incoming);
    leave_channel(incoming);
    if (incoming->marker)
        end_marker(incoming);
    block_put(incoming->worker, incoming, sizeof *incoming);
    if (unlikely(status))
        error_restate(&error);
}

void incoming_abandon(struct incoming *incoming)
{
    free(incoming->kept);
    free(incoming);
}

void incoming_stop_counting(struct incoming *incoming, int status)
{
    channel_add_waiters(incoming->channel, -1);
    completion_remove(incoming->completion, &incoming->cancellable);
    completion_end(incoming->worker, incoming->completion, status);
}

void incoming_finish(struct incoming *incoming, int status)
{
    incoming_stop_counting(incoming, status);
    incoming_drop(incoming, status);
}

static void cancel(struct cancellable *cancellable)
{
    incoming_finish(CONTAINER_OF(cancellable, struct incoming, cancellable),
                    fail(-ECANCELED, "the receive was cancelled"));
}

static int explain(const struct incoming *incoming)
{
    uint64_t proc = incoming->endpoint->address.proc;
    return fail(incoming->status, "%s %" PRIu64 " has passed on a failure: %s",
                proc < incoming->endpoint->peers->members ? "rank" : "proc", proc, strerror(-incoming->status));
}

/* A payload that we have sent to ourselves goes straight from its source. */
static void take_own(struct incoming *incoming)
{
    struct outgoing *outgoing = outgoing_find(incoming->channel, incoming->offered.offer.id);
    char staging[4096];
    if (!outgoing || outgoing->retraction || outgoing->sent != incoming->arrived)
        return;
    for (size_t size; incoming->arrived < incoming->wanted; incoming->arrived += size) {
        size = incoming->wanted - incoming->arrived;
        if (incoming->sink.packer) {
            buffer_read(&outgoing->source, incoming->arrived, staging, size = min_u64(size, sizeof staging));
            buffer_write(&incoming->sink, incoming->arrived, staging, size);
        } else {
            buffer_read(&outgoing->source, incoming->arrived, incoming->sink.bytes + incoming->arrived, size);
        }
    }
    incoming->owes_done = false;
    outgoing_finish(outgoing, 0);
}

int incoming_accept(struct incoming *incoming, const struct buffer *sink, struct btl_completion *completion)
{
    struct channel *channel = incoming->channel;
    bool is_lost = !channel || channel_has_failed(channel);
    incoming->sink = *sink;
    incoming->wanted = min_u64(incoming->wanted, sink->size);
    int status = unlikely(incoming->status)                        ? explain(incoming)
                 : is_lost && incoming->arrived < incoming->wanted ? endpoint_explain(incoming->endpoint)
                                                                   : 0;
    if (status == 0)
        buffer_write(sink, 0, incoming->kept, incoming->arrived);
    if (status == 0 && !is_lost && unlikely(channel_is_to_self(channel)))
        take_own(incoming);
    if (status < 0 || incoming->arrived >= incoming->wanted) {
        incoming_drop(incoming, status);
        return status < 0 ? status : 1;
    }
    release_kept(incoming);
    incoming->state = INCOMING_ACCEPTED;
    incoming->completion = completion;
    completion_add(completion, 1);
    completion_enter(completion, &incoming->cancellable, cancel);
    channel_add_waiters(channel, 1);
    channel_mark_unflushed(channel);
    if (incoming->offered.offer.ahead < incoming->wanted) {
        incoming_enlist(incoming, &transfers_of(channel)->waiting);
        incomings_start(channel);
    }
    return 0;
}

void incoming_take(struct incoming *incoming, size_t offset, const char *bytes, size_t size)
{
    const struct offer *offer = &incoming->offered.offer;
    /* We may have read some of these bytes from the sender's memory meanwhile. */
    size_t known = min_u64(incoming->arrived - offset, size);
    if (incoming->state == INCOMING_ACCEPTED) {
        buffer_write(&incoming->sink, incoming->arrived, bytes + known, size - known);
        if ((incoming->arrived += size - known) >= incoming->wanted)
            incoming_finish(incoming, 0);
        return;
    }
    if (size && !incoming->kept && !(incoming->kept = block_take(incoming->worker, offer->ahead))) {
        channel_fail(incoming->channel, fail(-ENOMEM, "there was no memory to keep its message"));
        return;
    }
    if (size)
        memcpy(incoming->kept + offset, bytes, size);
    if ((incoming->arrived = offset + size) == offer->size && !(offer->flags & OFFER_SYNC))
        tell_sender(incoming, 0);
}

void incoming_take_abort(struct incoming *incoming, int status)
{
    if (incoming->state == INCOMING_PULLED || incoming->status)
        return;
    incoming->status = status;
    incoming->owes_done = true;
    if (incoming->state == INCOMING_ACCEPTED) {
        incoming_finish(incoming, explain(incoming));
        return;
    }
    tell_sender(incoming, status);
    release_kept(incoming);
}

/* A payload that has come whole can still be accepted. One that the provider is getting ends with its operation. */
void incomings_fail(struct channel *channel)
{
    struct incoming *incoming, *following;
    DL_FOREACH_SAFE2(transfers_of(channel)->incoming, incoming, following, later) {
        if (incoming->state == INCOMING_ACCEPTED)
            incoming_finish(incoming, endpoint_explain(channel->endpoint));
        else
            leave_channel(incoming);
    }
}
