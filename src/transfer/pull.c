/* Having the rest of a payload come: by a get of the provider's, by asking for parts, or out of an absent sender's
 * memory. */
#include "transfer/transfers.h"

enum {
    /* How many payloads we ask one peer for at once. */
    MOST_MOVING = 256,
    /* After so much of a sender's memory we look whether it is back. */
    SLICE = 256 << 10,
};

struct pull {
    struct operation operation;
    struct incoming *incoming;
};

static void end_pull(struct operation *operation)
{
    int status = operation->status ? cause_restate(operation->cause, operation->status) : 0;
    incoming_drop(((struct pull *)operation)->incoming, status);
}

/* An empty get by record, which fails if the sender has given the payload up. */
static int confirm(struct operation *operation)
{
    const struct key *key = &((struct pull *)operation)->incoming->offered.key;
    struct piece nothing = {
        .flags = POST_QUIETLY, .local = operation, .address = key->base, .key = key, .report.parent = operation};
    return piece_start(operation->channel, METHOD_RECORD, &nothing);
}

static const struct operation_kind pull_operation = {"large receive", .start = confirm, .release = end_pull,
                                                     .denial = "the sender has taken the message back"};

static int get_list(const struct incoming *incoming, const struct list_packer *list, struct operation *parent)
{
    const struct key *key = &incoming->offered.key;
    struct btl_piece *pieces = reallocarray(NULL, list->count, sizeof *pieces);
    struct shape shape = {.pieces = pieces};
    if (!pieces)
        return fail_memory();
    for (size_t offset = 0; offset < incoming->wanted; offset += pieces[shape.count++].size)
        pieces[shape.count] = (struct btl_piece){list->pieces[shape.count].iov_base, key->base + offset,
                                                 min_u64(list->pieces[shape.count].iov_len, incoming->wanted - offset)};
    int status = rdma_move_shape(parent->channel, false, &shape, key, NULL, (struct report_to){.parent = parent});
    free(pieces);
    return status;
}

/* Returns false if the provider cannot do it. */
static bool pull(struct incoming *incoming)
{
    struct channel *channel = incoming->channel;
    const struct key *key = &incoming->offered.key;
    const struct list_packer *list = buffer_list(&incoming->sink);
    struct operation *operation;
    if (!incoming->offered.has_key || route_is_local(channel->route) || incoming->offered.offer.ahead ||
        (incoming->sink.packer && !list) || method_for(channel, key, false, SIZE_MAX) != METHOD_NATIVE ||
        operation_create(channel, &pull_operation, (struct report_to){.completion = incoming->completion}, &operation) <
            0)
        return false;
    ((struct pull *)operation)->incoming = incoming;
    incoming_stop_counting(incoming, 0);
    incoming->state = INCOMING_PULLED;
    incoming->owes_done = true;
    struct piece piece = {.flags = POST_QUIETLY,
                          .local = incoming->sink.bytes,
                          .size = incoming->wanted,
                          .address = key->base,
                          .key = key,
                          .report.parent = operation};
    int status = list ? get_list(incoming, list, operation) : rdma_move(channel, &piece);
    /* Where the provider's key outlives the region, the bytes may be from after a cancel. So they count only if the
     * region still lives once they have all come. */
    if (key->means & MEANS_FABRIC_LINGERS)
        operation_requeue_after_children(operation);
    operation_finish(operation, refusal_is_final(status));
    return true;
}

static void clear(struct incoming *incoming)
{
    incoming->has_asked = true;
    step_post(incoming->channel, STEP_CLEAR,
              (struct step){incoming->offered.offer.id, incoming->arrived, .to = incoming->wanted}, NULL);
}

static bool may_read_memory(const struct incoming *incoming)
{
    const struct link_route *route = incoming->channel->route;
    return incoming->offered.has_key && (incoming->offered.key.means & MEANS_CROSS_MEMORY) && route_is_local(route) &&
           route->transfers;
}

static bool reads_unasked(const struct incoming *incoming)
{
    return may_read_memory(incoming) && !incoming->offered.offer.ahead && is_crowded_local(incoming->channel);
}

void incoming_ask(struct incoming *incoming)
{
    if (pull(incoming))
        return;
    incoming->owes_done = incoming->offered.offer.flags & OFFER_CONFIRMED;
    if (!reads_unasked(incoming))
        clear(incoming);
}

void incomings_start(struct channel *channel)
{
    struct transfers *transfers = transfers_of(channel);
    for (struct incoming *incoming; (incoming = transfers->waiting) && transfers->moving_count < MOST_MOVING &&
                                    (operation_pool_has_room(channel) || !transfers->moving);) {
        transfers->quiet_since = transfers->moving ? transfers->quiet_since : 0;
        incoming_enlist(incoming, &transfers->moving);
        incoming_ask(incoming);
    }
}

/* After an error the parts will come or the channel will fail: the sender may just have sent the last of them, and
 * taken its buffer back. */
static void read_memory(struct incoming *incoming)
{
    struct worker *worker = incoming->worker;
    struct link_route *route = incoming->channel->route;
    const struct key *key = &incoming->offered.key;
    size_t offset = incoming->arrived, size = min_u64(incoming->wanted - offset, SLICE);
    char *staging = incoming->sink.packer ? block_take(worker, SLICE) : NULL;
    struct iovec here = {incoming->sink.packer ? staging : incoming->sink.bytes + offset, size};
    struct iovec there = {(void *)(uintptr_t)(key->base + offset), size};
    incoming->offered.has_key =
        here.iov_base && route->ops->move_list(route, false, &here, &there, 1, &key->grant) >= 0;
    if (staging && incoming->offered.has_key)
        buffer_write(&incoming->sink, offset, staging, size);
    if (staging)
        block_put(worker, staging, SLICE);
    if (!incoming->offered.has_key && !incoming->has_asked)
        clear(incoming);
    if (!incoming->offered.has_key)
        return;
    worker_count(worker, COUNT_native_operations, 1);
    incoming->owes_done = true;
    if ((incoming->arrived += size) == incoming->wanted)
        incoming_finish(incoming, 0);
    else if (incoming->has_asked)
        clear(incoming);
}

/* A receiver never waits for a sender that computes. */
bool incomings_serve(struct channel *channel)
{
    struct transfers *transfers = transfers_of(channel);
    incomings_start(channel);
    struct incoming *incoming = route_is_local(channel->route) ? transfers->moving : NULL;
    while (incoming && !may_read_memory(incoming))
        incoming = incoming->next;
    if (incoming && channel->worker->turn.has_polled) {
        uint64_t now = clock_now();
        transfers->quiet_since = transfers->quiet_since ? transfers->quiet_since : now;
        if (!incoming->has_asked)
            worker_add_events(channel->worker, 1); /* so that no caller yields between the slices */
        if (!incoming->has_asked || now - transfers->quiet_since >= SWITCH_COST)
            read_memory(incoming);
    }
    return incoming;
}
