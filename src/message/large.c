/* Receiving a large message: into memory of ours before its handler runs, or wherever the program says. */
#include "message/message.h"
#include <inttypes.h>
#include <stdlib.h>

/* An honest sender has no more operations than this. */
enum { MOST_OFFERS = 1 << 16 };

struct btl_payload {
    struct tenant tenant;
    struct channel *channel;
    struct offer offer;
};

/* The requests behind it wait, which keeps their order and bounds this memory to one message for each channel. */
struct landing {
    struct tenant tenant;
    struct channel *channel;
    struct btl_completion completion;
    size_t size;
    _Alignas(16) char bytes[];
};

static void move_out(struct channel *channel, struct tenant *tenant)
{
    DL_DELETE(channel->tenants, tenant);
    if (channel->status)
        channel_mark_busy(channel);
}

static void free_payload(struct tenant *tenant)
{
    struct btl_payload *payload = (struct btl_payload *)tenant;
    move_out(payload->channel, tenant);
    payload->channel->offers--;
    free(payload);
}

static void free_landing(struct tenant *tenant)
{
    struct landing *landing = (struct landing *)tenant;
    move_out(landing->channel, tenant);
    landing->channel->landing = NULL;
    free(landing);
}

static int announce(struct channel *channel, const struct offer *offer, btl_payload **announced)
{
    struct btl_payload *payload = channel->offers < MOST_OFFERS ? malloc(sizeof *payload) : NULL;
    if (!payload)
        return fail_memory();
    *payload = (struct btl_payload){.tenant.evict = free_payload, .channel = channel, .offer = *offer};
    DL_APPEND(channel->tenants, &payload->tenant);
    channel->offers++;
    *announced = payload;
    return 0;
}

static int begin_landing(struct channel *channel, const struct offer *offer)
{
    uint64_t size = offer->key.size, most = channel->hub->node->params.max_message;
    if (size > most)
        return fail(-EMSGSIZE, "its %" PRIu64 " bytes exceed max_message, %" PRIu64, size, most);
    struct landing *landing = malloc(sizeof *landing + size);
    if (!landing)
        return fail_memory();
    *landing = (struct landing){
        .tenant.evict = free_landing, .channel = channel, .size = size, .completion.private_flags = COMPLETION_INNER};
    DL_APPEND(channel->tenants, &landing->tenant);
    channel->landing = &landing->tenant;
    int status = offer_take(channel, offer, landing->bytes, size, &landing->completion);
    if (status < 0)
        free_landing(&landing->tenant);
    return status;
}

static void handle(struct delivery *delivery, const char *at, struct record record, size_t size)
{
    struct hub *hub = delivery->channel->hub;
    const struct handler *handler = &hub->node->handlers[record.tag];
    struct btl_message *message = &delivery->message;
    message->header = record_body(at, record);
    message->header_size = record.body;
    message->size = size;
    message->tag = record.tag;
    message->can_reply = true;
    count_received(hub, 1, record.body + size);
    handler->function(message, handler->data);
}

/* The sender has had its answer by now. */
static void end_landing(struct channel *channel, const char *at, struct record record, size_t size)
{
    struct landing *landing = (struct landing *)channel->landing;
    struct delivery delivery = delivery_on(channel);
    int status = landing->completion.status;
    delivery.message.data = landing->bytes;
    if (status == 0 && !channel->hub->node->handlers[record.tag].function)
        status = -ENOMSG;
    if (status == 0)
        handle(&delivery, at, record, size);
    else if (!channel->status)
        message_turn_away(channel, record.tag, fail(status, "its payload could not be fetched"));
    free_landing(&landing->tenant);
}

const char *read_large(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    const struct node *node = channel->hub->node;
    const struct landing *landing = (struct landing *)channel->landing;
    struct record record;
    struct offer offer;
    const char *next = record_take(at, end, &record);
    if (!next || record.head != sizeof offer.key || !offer_read(channel, record, record_head(at), &offer))
        return NULL;
    if (channel_is_congested(channel, lane) || (landing && landing->completion.pending))
        return at;
    if (landing) {
        end_landing(channel, at, record, landing->size);
        return next;
    }
    if (channel->status)
        return next;

    struct delivery delivery = delivery_on(channel);
    int status = -ENOMSG;
    if (node->handlers[record.tag].function)
        status = node->announces[record.tag] ? announce(channel, &offer, &delivery.message.payload)
                                             : begin_landing(channel, &offer);
    if (status < 0) {
        channel_decline(channel, record.operation, status);
        message_turn_away(channel, record.tag, status);
        return next;
    }
    if (!delivery.message.payload)
        return at;
    handle(&delivery, at, record, offer.key.size);
    return next;
}

int btl_fetch(btl_payload *payload, void *buffer, size_t size, struct btl_completion *completion)
{
    REQUIRE_GIVEN(payload);
    REQUIRE(buffer || !size, "buffer is NULL");
    REQUIRE(size <= payload->offer.key.size, "size exceeds the payload");
    struct btl_context *context = context_of(payload->channel->hub);
    enum hold hold = lock_take(&context->lock);
    int status = offer_take(payload->channel, &payload->offer, buffer, size, completion);
    /* That one promises that the handle lives on, so it cannot stand for the sender's status. */
    if (status == -ENOMEM && payload->channel->status)
        status = -EIO;
    if (status != -ENOMEM)
        free_payload(&payload->tenant);
    context_rouse(context, false);
    lock_leave(&context->lock, hold);
    return blame(status);
}
