/* The life of a send that waits for its receiver. */
#include "transfer/transfers.h"

struct outgoing_operation {
    struct operation operation;
    struct outgoing *outgoing;
};

int outgoing_create(struct channel *channel, const struct buffer *source, struct outgoing **created)
{
    struct transfers *transfers = transfers_of(channel);
    struct outgoing *outgoing = block_take(channel->worker, sizeof *outgoing);
    if (!outgoing)
        return fail_memory();
    *outgoing = (struct outgoing){channel, .source = *source, .id = ++transfers->serial, .wanted = source->size};
    if (buffer_keep(channel->worker, &outgoing->source) < 0) {
        free(outgoing);
        return -ENOMEM;
    }
    index_append(&indexes_of(channel)->outgoing, &outgoing->entry, index_key((uintptr_t)channel, outgoing->id));
    DL_APPEND2(transfers->outgoing, outgoing, earlier, later);
    transfers->outgoing_count++;
    channel_add_waiters(channel, 1);
    channel_mark_unflushed(channel);
    *created = outgoing;
    return 0;
}

struct outgoing *outgoing_find(const struct channel *channel, uint64_t id)
{
    INDEX_FOREACH(&indexes_of(channel)->outgoing, index_key((uintptr_t)channel, id), entry)
        if (CONTAINER_OF(entry, struct outgoing, entry)->channel == channel)
            return CONTAINER_OF(entry, struct outgoing, entry);
    return NULL;
}

void outgoing_enlist(struct outgoing *outgoing, struct outgoing **list)
{
    struct transfers *transfers = transfers_of(outgoing->channel);
    if (outgoing->list)
        DL_DELETE(*outgoing->list, outgoing);
    if (outgoing->list == &transfers->unpaid[SPACE_PROGRAM])
        transfers->copyable -= outgoing->may_be_copied;
    if (list == &transfers->unpaid[SPACE_PROGRAM]) {
        transfers->copyable += outgoing->may_be_copied;
        transfers->paid_at = *list ? transfers->paid_at : clock_now();
    }
    if ((outgoing->list = list)) {
        DL_APPEND(*list, outgoing);
        channel_mark_busy(outgoing->channel);
    }
}

static void report(struct outgoing *outgoing, int status)
{
    if (!outgoing->completion)
        return;
    completion_remove(outgoing->completion, &outgoing->cancellable);
    completion_end(outgoing->channel->worker, outgoing->completion, status);
    outgoing->completion = NULL;
}

/* After a failure the peer may yet come for the bytes, when the buffer holds something else. */
static void let_go_of_source(struct outgoing *outgoing, bool has_failed)
{
    if (outgoing->region)
        (has_failed ? region_revoke : region_release)(outgoing->region);
    if (outgoing->owns_bytes)
        block_put(outgoing->channel->worker, outgoing->source.bytes, outgoing->source.size);
    buffer_release(outgoing->channel->worker, &outgoing->source);
    outgoing->region = NULL;
    outgoing->owns_bytes = false;
    outgoing->source = (struct buffer){.size = outgoing->source.size};
}

static void destroy(struct outgoing *outgoing, bool has_failed)
{
    struct channel *channel = outgoing->channel;
    outgoing_enlist(outgoing, NULL);
    let_go_of_source(outgoing, has_failed);
    index_remove(&indexes_of(channel)->outgoing, &outgoing->entry);
    DL_DELETE2(transfers_of(channel)->outgoing, outgoing, earlier, later);
    transfers_of(channel)->outgoing_count--;
    channel_add_waiters(channel, outgoing->is_cancelled ? 0 : -1);
    block_put(channel->worker, outgoing, sizeof *outgoing);
}

void outgoing_finish(struct outgoing *outgoing, int status)
{
    if (outgoing->operation) {
        operation_finish(outgoing->operation, status);
        return;
    }
    report(outgoing, status);
    destroy(outgoing, status);
}

static void retract(struct outgoing *outgoing, int status)
{
    outgoing->retraction = status;
    outgoing_enlist(outgoing, NULL);
    step_post(outgoing->channel, STEP_ABORT, (struct step){outgoing->id, .status = status}, NULL);
}

void transfer_retract(struct channel *channel, uint64_t id, int status)
{
    struct outgoing *outgoing = outgoing_find(channel, id);
    if (outgoing && !outgoing->retraction)
        retract(outgoing, status);
}

static void give_up(struct outgoing *outgoing)
{
    if (outgoing->is_cancelled)
        return;
    let_go_of_source(outgoing, true);
    outgoing->is_cancelled = true;
    channel_add_waiters(outgoing->channel, -1);
    retract(outgoing, -ECANCELED);
}

static void cancel(struct cancellable *cancellable)
{
    struct outgoing *outgoing = CONTAINER_OF(cancellable, struct outgoing, cancellable);
    give_up(outgoing);
    report(outgoing, fail(-ECANCELED, "the send was cancelled"));
}

/* A recalled send no longer goes unasked, so it ends only as the receiver says. */
static int recall(struct outgoing *outgoing)
{
    if (outgoing->list == &transfers_of(outgoing->channel)->unpaid[outgoing->space])
        outgoing_enlist(outgoing, NULL);
    step_post(outgoing->channel, STEP_RECALL, (struct step){.id = outgoing->id}, NULL);
    return 1;
}

int transfers_recall(struct worker *worker, const struct btl_completion *completion)
{
    int count = 0;
    for (struct cancellable *each = completion_cancellables(completion); each; each = each->next)
        count += each->cancel == cancel ? recall(CONTAINER_OF(each, struct outgoing, cancellable)) : 0;
    FLUSHED_CHANNELS_FOREACH(worker, (struct btl_endpoint *)NULL, channel)
        for (struct outgoing *each = transfers_of(channel)->outgoing; each && each->operation; each = each->later)
            count += each->operation->completion == completion ? recall(each) : 0;
    return count;
}

void outgoing_count_on(struct outgoing *outgoing, struct btl_completion *completion)
{
    outgoing->completion = completion;
    completion_add(completion, 1);
    completion_enter(completion, &outgoing->cancellable, cancel);
}

static void release_operation(struct operation *operation)
{
    destroy(((struct outgoing_operation *)operation)->outgoing, operation->status);
}

static void revoke_operation(struct operation *operation)
{
    give_up(((struct outgoing_operation *)operation)->outgoing);
}

static const struct operation_kind active_send = {"large send", .release = release_operation,
                                                  .revoke = revoke_operation, .unlimited = true, .needs_handler = true};
static const struct operation_kind tagged_send = {"large send", .release = release_operation,
                                                  .revoke = revoke_operation, .unlimited = true, .escapes_flush = true};

int outgoing_add_operation(struct outgoing *outgoing, bool is_active, struct btl_completion *completion)
{
    int status = operation_create(outgoing->channel, is_active ? &active_send : &tagged_send,
                                  (struct report_to){.completion = completion}, &outgoing->operation);
    if (status < 0)
        return status;
    ((struct outgoing_operation *)outgoing->operation)->outgoing = outgoing;
    operation_await_result(outgoing->operation, NULL, 0);
    DL_DELETE2(transfers_of(outgoing->channel)->outgoing, outgoing, earlier, later);
    DL_PREPEND2(transfers_of(outgoing->channel)->outgoing, outgoing, earlier, later);
    report(outgoing, 0);
    return 0;
}

bool outgoing_may_be_pulled(const struct outgoing *outgoing)
{
    const struct channel *channel = outgoing->channel;
    return operation_pool_has_room(channel) &&
           operations_of(channel)->unlimited < channel->worker->shared->params.operations;
}

const struct key *outgoing_expose(struct outgoing *outgoing)
{
    const struct channel *channel = outgoing->channel;
    struct worker *worker = channel->worker;
    bool is_local = route_is_local(channel->route);
    if (outgoing->source.packer ||
        !(is_local ? worker->shared->params.cross_memory : outgoing->operation && provider_pulls(channel)) ||
        region_expose(&worker->shared->registry, outgoing->source.bytes, outgoing->source.size,
                      is_local ? NULL : worker->ports.of[LINK_FABRIC], &outgoing->region) < 0)
        return NULL;
    return &outgoing->region->key;
}

int outgoing_copy(struct outgoing *outgoing)
{
    char *copy = block_take(outgoing->channel->worker, outgoing->source.size);
    if (!copy)
        return fail_memory();
    buffer_read(&outgoing->source, 0, copy, outgoing->source.size);
    let_go_of_source(outgoing, false);
    outgoing->source.bytes = copy;
    outgoing->owns_bytes = true;
    return 0;
}

/* A send that had no operation to spare for its offer may have one now. */
static bool answer_with_key(struct outgoing *outgoing)
{
    struct channel *channel = outgoing->channel;
    bool is_worthwhile = provider_pulls(channel) && outgoing->awaits_done && !outgoing->source.packer &&
                         !outgoing->sent && outgoing->wanted > channel->worker->shared->max_eager;
    if (!is_worthwhile || !outgoing->completion || !operation_pool_has_room(channel) ||
        outgoing_add_operation(outgoing, false, outgoing->completion) < 0 || !outgoing_expose(outgoing))
        return false;
    step_post(channel, STEP_KEY, (struct step){.id = outgoing->id}, &outgoing->region->key);
    return true;
}

void outgoing_take_clearance(struct outgoing *outgoing, struct step step)
{
    struct transfers *transfers = transfers_of(outgoing->channel);
    /* The offer of an active message takes another lane than the abort, which the receiver may so have passed over. */
    if (outgoing->retraction) {
        if (outgoing->wanted)
            retract(outgoing, outgoing->retraction);
        outgoing->wanted = 0;
        return;
    }
    outgoing->wanted = min_u64(step.to, outgoing->wanted);
    if (!outgoing->source.packer)
        outgoing->sent = max_u64(outgoing->sent, step.from);
    if (outgoing->list != &transfers->streaming)
        outgoing_enlist(outgoing, answer_with_key(outgoing) ? NULL : &transfers->streaming);
}

static void note_all_sent(struct outgoing *outgoing)
{
    outgoing_enlist(outgoing, NULL);
    if (!outgoing->awaits_done)
        outgoing_finish(outgoing, 0);
}

/* Parts are made only as they can leave, so they pass through the same few packets' memory. */
static void stream(struct channel *channel)
{
    for (struct outgoing *outgoing; (outgoing = transfers_of(channel)->streaming);) {
        if (outgoing->sent >= outgoing->wanted) {
            if (channel->transmit.in_place)
                channel_transmit(channel, LANE_OPERATION);
            note_all_sent(outgoing);
            continue;
        }
        struct part_head head = {outgoing->id, outgoing->sent, 0};
        size_t size = min_u64(outgoing->wanted - head.offset, channel->worker->shared->max_eager);
        struct record record = {RECORD_PART, .head = sizeof head, .body = (uint16_t)size};
        if (!channel_make_room(channel, LANE_OPERATION, record_span(sizeof head, size)))
            return;
        int status =
            buffer_post(channel, record, &head, &outgoing->source, head.offset, POST_FORCED | POST_LATER, NULL);
        if (status < 0) {
            channel_fail(channel, status);
            return;
        }
        outgoing->sent += size;
    }
}

/* The receiver may want a later message first, so a small one does not wait to be asked for. */
static void pay(struct channel *channel, enum space space)
{
    struct transfers *transfers = transfers_of(channel);
    for (struct outgoing *outgoing; (outgoing = transfers->unpaid[space]) && !channel_has_failed(channel) &&
                                    budget_allows(channel, outgoing->space, outgoing->source.size + MESSAGE_COST);) {
        outgoing->sent = outgoing->source.size;
        if (space == SPACE_PROGRAM)
            transfers->paid_at = 0;
        if (parts_post(channel, outgoing->id, outgoing->space, &outgoing->source, outgoing->sent, 0, NULL) == 0)
            note_all_sent(outgoing);
    }
    if (transfers->unpaid[space] && !transfers->paid_at)
        transfers->paid_at = clock_now();
}

/* The receiver may be waiting for one of these sends to end, as when both sides send before they receive. The newest
 * are the ones that have not been copied. */
static void end_from_copies(struct transfers *transfers)
{
    for (struct outgoing *outgoing = transfers->unpaid[SPACE_PROGRAM]->prev; transfers->copyable;
         outgoing = outgoing->prev) {
        if (!outgoing->may_be_copied)
            continue;
        outgoing->may_be_copied = false;
        transfers->copyable--;
        if (!outgoing->source.size || outgoing_copy(outgoing) == 0)
            report(outgoing, 0);
    }
}

bool outgoings_serve(struct channel *channel)
{
    struct transfers *transfers = transfers_of(channel);
    pay(channel, SPACE_JOB);
    pay(channel, SPACE_PROGRAM);
    stream(channel);
    if (transfers->copyable && channel->worker->turn.has_polled && clock_now() - transfers->paid_at >= CHORE_PERIOD)
        end_from_copies(transfers);
    return transfers->copyable;
}

void outgoings_fail(struct channel *channel)
{
    struct outgoing *outgoing, *following;
    DL_FOREACH_SAFE2(transfers_of(channel)->outgoing, outgoing, following, later)
        outgoing_finish(outgoing, endpoint_explain(channel->endpoint));
}
