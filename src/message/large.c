/* Running the handler of a large message: after its payload has come, or at once with a handle for the payload. */
#include "message/message.h"

static void handle(struct delivery *delivery, const char *at, struct record record, size_t size)
{
    struct worker *worker = delivery->channel->worker;
    const struct handler *handler = &worker->shared->handlers[record.tag];
    struct btl_message *message = &delivery->message;
    message->header = record_body(at, record);
    message->header_size = record.body;
    message->size = size;
    message->tag = record.tag;
    message->can_reply = true;
    count_received(worker, 1, record.body + size);
    handler->function(message, handler->data);
}

/* The sender has been answered by now, so a failure here is reported on this side alone. */
static void deliver_landing(struct landing *landing, const char *at, struct record record)
{
    struct channel *channel = landing->channel;
    struct delivery delivery = delivery_on(channel);
    int status = landing->completion.status;
    delivery.message.data = landing->bytes;
    if (status == 0 && !channel->worker->shared->handlers[record.tag].function)
        status = -ENOMSG;
    if (status == 0)
        handle(&delivery, at, record, landing->size);
    else if (!channel_has_failed(channel))
        message_turn_away(channel, record.tag, fail(status, "its payload could not be fetched"));
    landing_free(landing);
}

/* Nothing of an active message goes ahead. */
static const char *read_offer(struct channel *channel, const char *at, const char *end, struct record *record,
                              struct offered *offered)
{
    const char *next = offer_read(channel, at, end, record, offered);
    return next && offered->offer.size && !offered->offer.ahead && !offered->offer.error ? next : NULL;
}

static struct landing *first_landing_for(struct channel *channel, const struct offered *offered)
{
    struct landing *landing = payloads_of(channel)->landings;
    return landing && landing->id == offered->offer.id ? landing : NULL;
}

/* For an ordinary handler this reads the offer twice. The first time it starts the transfer and returns `at`, so the
 * channel holds the packet. Once the transfer has ended, worker_read_held brings it here again, and the
 * handler runs. */
const char *read_large(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    const struct shared_state *shared = channel->worker->shared;
    struct record record;
    struct offered offered;
    const char *next = read_offer(channel, at, end, &record, &offered);
    if (!next)
        return NULL;
    struct landing *landing = first_landing_for(channel, &offered);
    if (channel_is_congested(channel, lane) || (landing && landing->completion.pending))
        return at;
    if (landing) {
        deliver_landing(landing, at, record);
        return next;
    }
    if (channel_has_failed(channel))
        return next;

    struct delivery delivery = delivery_on(channel);
    int status = -ENOMSG;
    if (shared->handlers[record.tag].function)
        status = !load_relaxed(&shared->takes_whole[record.tag])
                     ? payload_announce(channel, &offered, &delivery.message.payload)
                     : landing_start(channel, &offered, false);
    if (status < 0) {
        offer_decline(channel, &offered, status);
        message_turn_away(channel, record.tag, status);
        return next;
    }
    if (!delivery.message.payload)
        return at;
    handle(&delivery, at, record, offered.offer.size);
    return next;
}

/* Starts the transfers of the requests that wait, behind a large one or for a turn of the program's. It stops wherever
 * the reader might drop the rest of the packet, so that each landing finds its offer again. */
const char *preview_requests(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    const struct shared_state *shared = channel->worker->shared;
    struct offered offered;
    struct record record;
    for (const char *next; at < end && (next = record_take(at, end, &record)); at = next) {
        if (record.kind == RECORD_MESSAGE)
            continue;
        if (record.kind != RECORD_OFFER || !read_offer(channel, at, end, &record, &offered) ||
            channel_is_congested(channel, lane))
            break;
        bool is_wanted = load_acquire(&shared->takes_whole[record.tag]);
        if (is_wanted && !first_landing_for(channel, &offered) &&
            landing_start(channel, &offered, payloads_of(channel)->landings) == -EAGAIN)
            break;
    }
    return at;
}
