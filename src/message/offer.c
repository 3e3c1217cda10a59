/* Large payloads stay where they are until the receiver takes them, by get. */
#include "message/message.h"

/* From this size, on one host, the receiver asks the sender to copy one half while it copies the other. */
enum { SHARED_COPY = 64 << 10 };

struct offering {
    struct operation operation;
    struct btl_region *region;
};

/* One end of a copy that the peer awaits: it answers as it finishes. */
struct errand {
    struct operation operation;
    uint16_t awaited_by;
};

/* The body of a RECORD_SHARE, whose head is the key to where that half goes. */
struct share {
    uint64_t offset;
    uint64_t offer;
};

static void release_region(struct operation *operation)
{
    struct btl_region *region = ((struct offering *)operation)->region;
    /* A peer that was given up may yet come for it, when the buffer holds something else. */
    if (region && region->entry && operation->channel->status)
        cache_forget(&region->registry->cache, region->entry);
    if (region)
        region_release(region);
}

static void release_offer(struct operation *operation)
{
    operation->channel->announced--;
    release_region(operation);
}

static void answer(struct operation *operation)
{
    struct channel *channel = operation->channel;
    uint16_t awaited_by = ((struct errand *)operation)->awaited_by;
    if (channel->status || !awaited_by)
        return;
    if (operation->status)
        channel_decline(channel, awaited_by, operation->status);
    else
        channel_answer(channel, awaited_by, NULL, 0);
    /* The peer may be waiting for this while we go on to a long copy. */
    if (route_is_local(channel->route))
        channel_pump(channel, LANE_RESULT);
}

static const struct operation_kind message_offer = {"large send", .release = release_offer, .needs_handler = true};
static const struct operation_kind inner_offer = {"large send", .release = release_offer, .escapes_flush = true};
static const struct operation_kind share_request = {"shared copy", .release = release_region};
static const struct operation_kind errand_operation = {"large receive", .release = answer};

static int expose(struct operation *operation, const void *data, size_t size, unsigned access, const struct key **key)
{
    struct offering *offering = (struct offering *)operation;
    struct channel *channel = operation->channel;
    offering->region = NULL;
    int status = region_expose(&channel->hub->node->registry, data, size, access, !route_is_local(channel->route),
                               &offering->region);
    if (status < 0)
        return operation_cancel(operation, status);
    operation_await(operation, NULL, 0);
    *key = &offering->region->key;
    return 0;
}

int offer_make(struct channel *channel, const void *data, size_t size, struct btl_completion *completion,
               bool needs_handler, struct operation **operation, const struct key **key)
{
    int status = operation_create(channel, needs_handler ? &message_offer : &inner_offer, completion, NULL, operation);
    if (status < 0)
        return status;
    channel->announced++;
    return expose(*operation, data, size, BTL_READ, key);
}

bool offer_read(const struct channel *channel, struct record record, const void *key, struct offer *offer)
{
    memcpy(&offer->key, key, sizeof offer->key);
    offer->operation = record.operation;
    return record.operation &&
           key_allows(&offer->key, channel->endpoint->owner, BTL_READ, offer->key.base, offer->key.size);
}

static int errand_create(struct channel *channel, uint16_t awaited_by, struct report_to report,
                         struct operation **operation)
{
    int status = operation_create(channel, &errand_operation, report.completion, report.parent, operation);
    if (status == 0)
        ((struct errand *)*operation)->awaited_by = awaited_by;
    return status == -EAGAIN ? fail(-ENOMEM, "the context has no operation left") : status;
}

/* Returns how many bytes at the start are left to the caller. */
static size_t ask_for_half(struct operation *parent, const struct offer *offer, char *buffer, size_t size)
{
    struct channel *channel = parent->channel;
    const struct link_route *route = channel->route;
    struct operation *operation;
    const struct key *key = NULL;
    if (size < SHARED_COPY || !route_is_local(route) || !route->transfers || !(offer->key.ways & WAY_CROSS_MEMORY) ||
        channel->endpoint->address.pid == channel->endpoint->peers->self->address.pid)
        return size;
    struct share share = {round_up(size / 2, CACHE_LINE), offer->operation};
    if (operation_create(channel, &share_request, NULL, parent, &operation) < 0 ||
        expose(operation, buffer + share.offset, size - share.offset, BTL_WRITE, &key) < 0)
        return size;
    struct record record = {.kind = RECORD_SHARE, .head = sizeof *key, .body = sizeof share};
    if (channel_post_for(channel, LANE_OPERATION, record, key, &share, SEND_FORCED, operation) < 0) {
        operation_cancel(operation, 0);
        return size;
    }

    return share.offset;
}

int offer_take(struct channel *channel, const struct offer *offer, void *buffer, size_t size,
               struct btl_completion *completion)
{
    struct operation *operation;
    if (channel->status)
        return endpoint_explain(channel->endpoint);
    int status = errand_create(channel, offer->operation, (struct report_to){completion, NULL}, &operation);
    if (status < 0)
        return status;
    struct piece piece = {
        false,       SEND_QUIETLY,         buffer, ask_for_half(operation, offer, buffer, size), offer->key.base,
        &offer->key, {.parent = operation}};
    /* Our half waits until the requests for the others have left, so that both sides copy at once. */
    struct shape half = {.count = 1, .first = {buffer, piece.address, piece.size}, .later = true};
    status = piece.size < size ? rdma_move_shape(channel, false, &half, piece.key, NULL, piece.report)
                               : rdma_move(channel, &piece);
    operation_finish(operation, status == -EAGAIN ? fail(-ENOMEM, "the context has no operation left") : status);
    return 0;
}

static const char *read_share(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    struct record record;
    struct key target;
    struct share share;
    struct operation *errand;
    const char *next = record_take(at, end, &record);
    if (!next || record.head != sizeof target || record.body != sizeof share)
        return NULL;
    if (channel_is_congested(channel, lane))
        return at;
    memcpy(&target, record_head(at), sizeof target);
    memcpy(&share, record_body(at, record), sizeof share);
    struct operation *offer = operation_by_id(channel, (uint16_t)share.offer);
    if (!offer || (offer->kind != &message_offer && offer->kind != &inner_offer) || offer->children ||
        offer->state != OPERATION_AWAITING)
        return NULL;
    const struct key *source = &((struct offering *)offer)->region->key;
    if (!within(share.offset, target.size, 0, source->size) ||
        !key_allows(&target, channel->endpoint->owner, BTL_WRITE, target.base, target.size))
        return NULL;

    /* As the offer's child, so that the payload stays ours until the copy is over. */
    int status = errand_create(channel, record.operation, (struct report_to){.parent = offer}, &errand);
    if (status < 0) {
        channel_decline(channel, record.operation, status);
        return next;
    }
    struct piece piece = {
        true,    SEND_QUIETLY,      (char *)(uintptr_t)source->base + share.offset, target.size, target.base,
        &target, {.parent = errand}};
    status = rdma_move(channel, &piece);
    operation_finish(errand, status == -EAGAIN ? -ENOMEM : status);
    return next;
}

void offers_register(struct node *node)
{
    node->readers[LANE_OPERATION][RECORD_SHARE] = read_share;
}
