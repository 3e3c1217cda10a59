/* Running the handler of a large message: after its payload has been got, or at once with a handle for the payload. */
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
static void deliver_buffer(struct rendezvous_buffer *buffer, const char *at, struct record record)
{
    struct channel *channel = buffer->channel;
    struct delivery delivery = delivery_on(channel);
    int status = buffer->completion.status;
    delivery.message.data = buffer->bytes;
    if (status == 0 && !channel->worker->shared->handlers[record.tag].function)
        status = -ENOMSG;
    if (status == 0)
        handle(&delivery, at, record, buffer->size);
    else if (!channel_has_failed(channel))
        message_turn_away(channel, record.tag, fail(status, "its payload could not be fetched"));
    rendezvous_buffer_free(buffer);
}

static struct rendezvous_buffer *first_buffer_for(struct channel *channel, const struct rendezvous_request *request)
{
    struct rendezvous_buffer *buffer = rendezvous_of(channel)->buffers;
    return buffer && buffer->region == request->key.grant.id ? buffer : NULL;
}

/* For an ordinary handler this reads the request twice. The first time it starts the get and returns `at`, so the
 * channel holds the packet. Once the get has ended, worker_read_held brings it here again, and the handler runs. */
const char *read_large(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    const struct shared_state *shared = channel->worker->shared;
    struct record record;
    struct rendezvous_request request;
    const char *next = rendezvous_read(channel, at, end, &record, &request);
    if (!next)
        return NULL;
    struct rendezvous_buffer *buffer = first_buffer_for(channel, &request);
    if (channel_is_congested(channel, lane) || (buffer && buffer->completion.pending))
        return at;
    if (buffer) {
        deliver_buffer(buffer, at, record);
        return next;
    }
    if (channel_has_failed(channel))
        return next;

    struct delivery delivery = delivery_on(channel);
    int status = -ENOMSG;
    if (shared->handlers[record.tag].function)
        status = !load_relaxed(&shared->takes_whole[record.tag])
                     ? rendezvous_announce(channel, &request, &delivery.message.payload)
                     : rendezvous_buffer_start(channel, &request, false);
    if (status < 0) {
        channel_decline(channel, record.operation, status);
        message_turn_away(channel, record.tag, status);
        return next;
    }
    if (!delivery.message.payload)
        return at;
    handle(&delivery, at, record, request.key.size);
    return next;
}

/* Starts the gets of the requests that wait, behind a large one or for a turn of the program's. It stops wherever the
 * reader might drop the rest of the packet, so that each buffer finds its request again. */
const char *preview_requests(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    const struct shared_state *shared = channel->worker->shared;
    struct rendezvous_request request;
    struct record record;
    for (const char *next; at < end && (next = record_take(at, end, &record)); at = next) {
        if (record.kind == RECORD_MESSAGE)
            continue;
        if (record.kind != RECORD_RENDEZVOUS || !rendezvous_read(channel, at, end, &record, &request) ||
            channel_is_congested(channel, lane))
            break;
        bool is_wanted = load_acquire(&shared->takes_whole[record.tag]);
        if (is_wanted && !first_buffer_for(channel, &request) &&
            rendezvous_buffer_start(channel, &request, rendezvous_of(channel)->buffers) == -EAGAIN)
            break;
    }
    return at;
}
