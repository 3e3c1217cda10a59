/* The receiver's side of a rendezvous. */
#include "rendezvous/rendezvous.h"

/* From this size, on one host, the receiver asks the sender to copy one half while it copies the other. */
enum { SHARED_COPY = 128 << 10 };

/* One side's copy, whose end the peer awaits. */
struct copy {
    struct operation operation;
    uint16_t awaited_by;
};

static void answer(struct operation *operation)
{
    struct channel *channel = operation->channel;
    uint16_t awaited_by = ((struct copy *)operation)->awaited_by;
    if (channel_has_failed(channel) || !awaited_by)
        return;
    if (operation->status)
        channel_decline(channel, awaited_by, operation->status);
    else
        channel_answer(channel, awaited_by, NULL, 0);
    /* On the local link we may go on to another long copy, and the peer should not wait for that. */
    if (route_is_local(channel->route))
        channel_transmit(channel, LANE_RESULT);
}

static const struct operation_kind copy_operation = {"large receive", .release = answer};
static const struct operation_kind share_operation = {"shared copy", .release = rendezvous_release_exposure,
                                                      .revoke = rendezvous_release_exposure};

int rendezvous_create_copy(struct channel *channel, uint16_t awaited_by, struct report_to report,
                           struct operation **operation)
{
    int status = operation_create(channel, &copy_operation, report, operation);
    if (status == 0)
        ((struct copy *)*operation)->awaited_by = awaited_by;
    return refusal_is_final(status);
}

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

/* Asks the sender to put the second half, where that pays. Returns how many bytes at the start are left for us. */
static size_t ask_for_half(struct operation *parent, const struct rendezvous_request *request, char *buffer,
                           size_t size)
{
    struct channel *channel = parent->channel;
    const struct link_route *route = channel->route;
    struct operation *operation;
    if (size < SHARED_COPY || !channel_may_lend(channel) || !route_is_local(route) || !route->transfers ||
        !(request->key.ways & WAY_CROSS_MEMORY) ||
        channel->endpoint->address.pid == channel->endpoint->peers->self->address.pid)
        return size;
    struct share_request share = {round_up(size / 2, CACHE_LINE), request->operation};
    if (operation_create(channel, &share_operation, (struct report_to){.parent = parent}, &operation) < 0 ||
        rendezvous_expose(operation, buffer + share.offset, size - share.offset, BTL_WRITE) < 0)
        return size;
    const struct key *key = &((struct exposure *)operation)->region->key;
    struct record record = {.kind = RECORD_SHARE, .head = sizeof *key, .body = sizeof share};
    int status = channel_post(channel, LANE_OPERATION, RECORD_PARTS(record, key, &share), POST_FORCED, operation);
    return status < 0 ? size : share.offset;
}

int rendezvous_get(struct channel *channel, const struct rendezvous_request *request, void *buffer, size_t size,
                   struct btl_completion *completion)
{
    struct operation *copy;
    if (channel_has_failed(channel))
        return endpoint_explain(channel->endpoint);
    int status = rendezvous_create_copy(channel, request->operation, (struct report_to){completion, NULL}, &copy);
    if (status < 0)
        return status;
    struct piece piece = {.flags = POST_QUIETLY | GET_MAY_SPOIL,
                          .local = buffer,
                          .size = ask_for_half(copy, request, buffer, size),
                          .address = request->key.base,
                          .key = &request->key,
                          .report.parent = copy};
    /* Our half starts only after the request for the other has left, so that both sides copy at once. */
    struct shape half = {
        .count = 1, .first = {buffer, piece.address, piece.size}, .later = true, .flags = GET_MAY_SPOIL};
    status = piece.size < size ? rdma_move_shape(channel, false, &half, piece.key, NULL, piece.report)
                               : rdma_move(channel, &piece);
    operation_finish(copy, refusal_is_final(status));
    return 0;
}

int rendezvous_get_list(struct channel *channel, const struct rendezvous_request *request, struct btl_piece *pieces,
                        size_t count, struct btl_completion *completion)
{
    const struct key *key = &request->key;
    struct shape shape = {.pieces = pieces, .flags = GET_MAY_SPOIL};
    struct operation *copy;
    if (channel_has_failed(channel))
        return endpoint_explain(channel->endpoint);
    int status = rendezvous_create_copy(channel, request->operation, (struct report_to){completion, NULL}, &copy);
    if (status < 0)
        return status;
    for (struct btl_piece *piece = pieces; shape.count < count && piece->address < key->size; piece++, shape.count++)
        *piece = (struct btl_piece){piece->local, key->base + piece->address,
                                    min_u64(piece->size, key->size - piece->address)};
    status = rdma_move_shape(channel, false, &shape, key, NULL, (struct report_to){.parent = copy});
    operation_finish(copy, refusal_is_final(status));
    return 0;
}
