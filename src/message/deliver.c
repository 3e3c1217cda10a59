/* Running the handlers of messages that came whole. */
#include "base/log.h"
#include "message/message.h"
#include <inttypes.h>

void message_turn_away(struct channel *channel, unsigned tag, int status)
{
    uint64_t proc = channel->endpoint->address.proc;
    if (status == -ENOMSG)
        error_format("proc %" PRIu64 " sent a message with tag %u, which has no handler", proc, tag);
    else
        error_format("a message from proc %" PRIu64 " with tag %u was turned away: %s", proc, tag, error_cause());
    log_print(LOG_ERROR, "%s", error_cause());
    worker_report(channel->worker, channel->endpoint, status, false);
}

/* A request waits until there is room for its reply, so that btl_reply is never refused. */
static ALWAYS_INLINE bool may_deliver(const struct channel *channel, enum lane lane)
{
    return lane == LANE_REPLY || likely(!channel_is_congested(channel, lane));
}

static COLD void lack_handler(struct channel *channel, enum lane lane, struct record record)
{
    channel_fault(channel, lane, record.operation, -ENOMSG);
    message_turn_away(channel, record.tag, -ENOMSG);
}

/* Delivers the messages from `at` on that have the same tag and sizes as the one before. Most of a burst do, and for
 * those only the pointers change. */
static NOINLINE const char *deliver_repeats(struct delivery *delivery, enum lane lane, struct record record,
                                            const char *at, const char *end)
{
    const struct channel *channel = delivery->channel;
    const struct handler *handler = &channel->worker->shared->handlers[record.tag];
    struct btl_message *message = &delivery->message;
    size_t span = record_span(record.head, record.body);
    const char *first = at, *last = end - span;
    for (; at <= last && record_is_at(at, record) && handler->function && may_deliver(channel, lane); at += span) {
        message->header = record_head(at);
        message->data = (const char *)message->data + span;
        message->can_reply = lane == LANE_REQUEST;
        handler->function(message, handler->data);
    }
    unsigned count = (unsigned)(at - first) / (unsigned)span;
    count_received(channel->worker, count, count * (message->header_size + message->size));
    return at;
}

static ALWAYS_INLINE const char *read_messages(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    struct worker *worker = channel->worker;
    struct delivery delivery = delivery_on(channel);
    struct btl_message *message = &delivery.message;
    while (may_deliver(channel, lane)) {
        struct record record;
        const char *next = record_take(at, end, &record);
        const struct handler *handler = &worker->shared->handlers[record.tag];
        if (unlikely(!next || !handler->function)) {
            if (next)
                lack_handler(channel, lane, record);
            return next;
        }
        message->header = record_head(at);
        message->header_size = record.head;
        message->data = record_body(at, record);
        message->size = record.body;
        message->tag = record.tag;
        message->can_reply = lane == LANE_REQUEST;
        count_received(worker, 1, message->header_size + message->size);
        handler->function(message, handler->data);
        at = next != end && record_is_at(next, record) ? deliver_repeats(&delivery, lane, record, next, end) : next;
        if (at == end || *at != RECORD_MESSAGE)
            break;
    }
    return at;
}

static const char *read_requests(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    (void)lane;
    return read_messages(channel, LANE_REQUEST, at, end);
}

static const char *read_replies(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    (void)lane;
    return read_messages(channel, LANE_REPLY, at, end);
}

void messages_register(struct shared_state *shared)
{
    shared_set_reader(shared, LANE_REQUEST, RECORD_MESSAGE, read_requests);
    shared_set_reader(shared, LANE_REQUEST, RECORD_OFFER, read_large);
    shared_set_reader(shared, LANE_REPLY, RECORD_MESSAGE, read_replies);
    shared->upcalls.preview = preview_requests;
}
