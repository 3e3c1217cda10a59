/* Running the handlers of messages that came whole. */
#include "message/message.h"
#include <inttypes.h>

void message_turn_away(struct channel *channel, unsigned tag, int status)
{
    uint64_t proc = channel->endpoint->address.proc;
    if (status == -ENOMSG)
        error_format("proc %" PRIu64 " sent a message with tag %u, which has no handler", proc, tag);
    else
        error_format("a message from proc %" PRIu64 " with tag %u was turned away: %s", proc, tag, error_cause());
    hub_report(channel->hub, channel->endpoint, status, false);
}

static ALWAYS_INLINE const char *read_messages(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    struct hub *hub = channel->hub;
    const struct handler *handlers = hub->node->handlers;
    struct delivery delivery = delivery_on(channel);
    struct btl_message *message = &delivery.message;
    unsigned count = 0;
    size_t bytes = 0;
    /* Room for the reply is what a request waits for. */
    while (lane == LANE_REPLY || likely(!channel_is_congested(channel, lane))) {
        struct record record;
        const char *next = record_take(at, end, &record);
        if (unlikely(!next)) {
            at = NULL;
            break;
        }
        const struct handler *handler = &handlers[record.tag];
        if (likely(handler->function)) {
            message->header = record_head(at);
            message->header_size = record.head;
            message->data = record_body(at, record);
            message->size = record.body;
            message->tag = record.tag;
            message->can_reply = lane == LANE_REQUEST;
            count++;
            bytes += (size_t)record.head + record.body;
            handler->function(message, handler->data);
        } else {
            channel_fault(channel, lane, record.operation, -ENOMSG);
            message_turn_away(channel, record.tag, -ENOMSG);
        }
        at = next;
        if (at == end || *at != RECORD_MESSAGE)
            break;
    }
    count_received(hub, count, bytes);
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

void messages_register(struct node *node)
{
    node->readers[LANE_REQUEST][RECORD_MESSAGE] = read_requests;
    node->readers[LANE_REQUEST][RECORD_LARGE] = read_large;
    node->readers[LANE_REPLY][RECORD_MESSAGE] = read_replies;
    offers_register(node);
}
