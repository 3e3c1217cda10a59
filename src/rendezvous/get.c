/* The receiver's side of a rendezvous. */
#include "rendezvous/rendezvous.h"

/* The getting of a payload, whose end the sender awaits. */
struct copy {
    struct operation operation;
    uint16_t awaited_by;
    uint64_t region, address; /* the payload's */
};

static void answer(struct operation *operation)
{
    struct channel *channel = operation->channel;
    uint16_t awaited_by = ((struct copy *)operation)->awaited_by;
    if (channel_has_failed(channel))
        return;
    if (operation->status)
        channel_decline(channel, awaited_by, operation->status);
    else
        channel_answer(channel, awaited_by, NULL, 0);
    /* On the local link we may go on to another long copy, and the peer should not wait for that. */
    if (route_is_local(channel->route))
        channel_transmit(channel, LANE_RESULT);
}

/* An empty get by record, which fails if the sender has given the payload up. */
static int confirm(struct operation *operation)
{
    const struct copy *copy = (struct copy *)operation;
    struct piece nothing = {.flags = POST_QUIETLY,
                            .local = operation,
                            .address = copy->address,
                            .key = &(struct key){.grant.id = copy->region},
                            .report.parent = operation};
    return piece_start(operation->channel, METHOD_RECORD, &nothing);
}

static const struct operation_kind copy_operation = {"large receive", .start = confirm, .release = answer};

const char *rendezvous_read(const struct channel *channel, const char *at, const char *end, struct record *record,
                            struct rendezvous_request *request)
{
    const struct key *key = &request->key;
    const char *next = record_take(at, end, record);
    if (!next || record->head != sizeof *key || !record->operation)
        return NULL;
    memcpy(&request->key, record_head(at), sizeof *key);
    request->operation = record->operation;
    return key_allows(key, channel->endpoint->owner, BTL_READ, key->base, key->size) ? next : NULL;
}

static int begin_copy(struct channel *channel, const struct rendezvous_request *request,
                      struct btl_completion *completion, struct operation **operation)
{
    if (channel_has_failed(channel))
        return endpoint_explain(channel->endpoint);
    int status = operation_create(channel, &copy_operation, (struct report_to){.completion = completion}, operation);
    if (status == 0) {
        struct copy *copy = (struct copy *)*operation;
        copy->awaited_by = request->operation;
        copy->region = request->key.grant.id;
        copy->address = request->key.base;
    }
    return refusal_is_final(status);
}

/* Where the provider's key outlives the region, the bytes may be from after a cancel. So they count only if the region
 * still lives once they have all come. */
static int await_bytes(struct operation *copy, const struct key *key, int status)
{
    if ((key->ways & WAY_FABRIC_LINGERS) && !route_is_local(copy->channel->route))
        operation_requeue_after_children(copy);
    operation_finish(copy, refusal_is_final(status));
    return 0;
}

int rendezvous_get(struct channel *channel, const struct rendezvous_request *request, void *buffer, size_t size,
                   struct btl_completion *completion)
{
    struct operation *copy = NULL;
    int status = begin_copy(channel, request, completion, &copy);
    if (!copy)
        return status;
    struct piece piece = {.flags = POST_QUIETLY,
                          .local = buffer,
                          .size = size,
                          .address = request->key.base,
                          .key = &request->key,
                          .report.parent = copy};
    return await_bytes(copy, piece.key, rdma_move(channel, &piece));
}

int rendezvous_get_list(struct channel *channel, const struct rendezvous_request *request, struct btl_piece *pieces,
                        size_t count, struct btl_completion *completion)
{
    const struct key *key = &request->key;
    struct shape shape = {.pieces = pieces};
    struct operation *copy = NULL;
    int status = begin_copy(channel, request, completion, &copy);
    if (!copy)
        return status;
    for (struct btl_piece *piece = pieces; shape.count < count && piece->address < key->size; piece++, shape.count++)
        *piece = (struct btl_piece){piece->local, key->base + piece->address,
                                    min_u64(piece->size, key->size - piece->address)};
    return await_bytes(copy, key,
                       rdma_move_shape(channel, false, &shape, key, NULL, (struct report_to){.parent = copy}));
}
