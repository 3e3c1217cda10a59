/* Writing and checking control packets. connection.c decides what a greeting or a goodbye means. */
#include "channel/channel.h"
#include <stdlib.h>

static size_t write_greeting(struct channel *channel, char *body, bool hello)
{
    const struct address *address = &channel->worker->shared->peers.self->address;
    struct port_names names = worker_names(channel->worker);
    struct greeting greeting = connection_greeting(channel, hello);
    char *end = body + sizeof greeting;
    if (hello) {
        greeting.address_size = address->size;
        end = record_fill(end, address, address->size);
        for (size_t kind = 0; kind < LINK_KINDS; kind++)
            end = record_fill(end, names.bytes[kind], greeting.name_sizes[kind] = names.sizes[kind]);
    }
    memcpy(body, &greeting, sizeof greeting);
    return (size_t)(end - body);
}

/* A status says how many packets were sent before it on each lane; see take_status. */
static size_t write_status(const struct channel *channel, char *body)
{
    memcpy(body, channel->transmit.sent.received, sizeof channel->transmit.sent.received);
    return sizeof channel->transmit.sent.received;
}

/* Returns false when the link will not take the packet now. */
static bool send_one(struct channel *channel, enum pending_control which, unsigned form)
{
    struct fragment *fragment = fragment_take(&channel->worker->transmit.fragments);
    if (!fragment)
        return false;
    char *body = fragment_records(fragment);
    size_t size =
        which & SEND_GREETINGS ? write_greeting(channel, body, which == SEND_HELLO) : write_status(channel, body);
    /* A packet that meets a broken connection is dropped. The keepalive sends another in good time. */
    if (transmit_unqueued(channel, fragment, form, 0, sizeof(struct packet_header) + size) == -EAGAIN)
        return false;
    channel->transmit.pending &= (uint8_t)~which;
    return true;
}

void channel_send_pending(struct channel *channel)
{
    const uint8_t *pending = &channel->transmit.pending;
    if ((*pending & SEND_WELCOME) && !send_one(channel, SEND_WELCOME, PACKET_WELCOME))
        return;
    if (((*pending & SEND_HELLO) && !send_one(channel, SEND_HELLO, PACKET_HELLO)) || !channel_is_open(channel))
        return;
    if (*pending & SEND_GOODBYE)
        send_one(channel, SEND_GOODBYE, PACKET_GOODBYE);
    else if (*pending & ~SEND_GREETINGS) /* a status, which may be a question too */
        send_one(channel, SEND_QUESTION, *pending & SEND_QUESTION ? PACKET_STATUS | PACKET_ASKS : PACKET_STATUS);
}

void channel_send_now(struct channel *channel, unsigned packets)
{
    channel->transmit.pending |= (uint8_t)packets;
    channel_send_pending(channel);
    if (channel->transmit.pending)
        channel_mark_busy(channel);
}

/* `body` is our own copy, which a local peer can no longer change. */
static bool parse_hello(const struct worker *worker, const char *body, size_t size, struct hello *hello)
{
    struct greeting *greeting = &hello->greeting;
    struct address head;
    memcpy(greeting, body, sizeof *greeting);
    size_t at = sizeof *greeting + round_up(greeting->address_size, 8);
    for (size_t kind = 0; kind < LINK_KINDS; kind++) {
        hello->names.bytes[kind] = (const uint8_t *)body + min_u64(at, size);
        hello->names.sizes[kind] = greeting->name_sizes[kind];
        at += round_up(greeting->name_sizes[kind], 8);
    }
    hello->address = (const void *)(body + sizeof *greeting);
    return at == size && greeting->token == worker->token && greeting->context < LINK_MAX_PORTS &&
           greeting->channel != NO_CHANNEL &&
           address_parse(&worker->shared->peers.self->address, hello->address, greeting->address_size, &head) == 0;
}

/* A hello that names a channel is a probe. Unlike a status, it can be answered even if we no longer have the channel.
 */
static bool take_hello(struct worker *worker, struct channel *channel, const struct packet_header *header,
                       const char *body, size_t size)
{
    struct hello hello;
    if (channel)
        return size >= sizeof hello.greeting &&
               connection_take_probe(channel, header, memcpy(&hello.greeting, body, sizeof hello.greeting));
    char *copy = size >= sizeof hello.greeting ? malloc(size) : NULL;
    bool sound = copy && parse_hello(worker, memcpy(copy, body, size), size, &hello);
    if (sound)
        connection_take_hello(worker, header, &hello);
    free(copy);
    return sound;
}

static bool take_welcome(struct channel *channel, const struct packet_header *header, const char *body, size_t size)
{
    struct greeting greeting;
    return size == sizeof greeting && connection_take_welcome(channel, header, memcpy(&greeting, body, size));
}

/* A question may overtake the packets that it asks about. Each of those then counts as asking too. */
static bool take_status(struct channel *channel, const struct packet_header *header, const char *body, size_t size)
{
    uint16_t sent[LANES];
    if (size != sizeof sent || !channel_take_flow(channel, header))
        return false;
    if (!(header->form & PACKET_ASKS))
        return true;
    memcpy(sent, body, sizeof sent);
    for (enum lane lane = 0; lane < LANES; lane++) {
        struct rx_queue *queue = &channel->receive.lanes[lane];
        if (sequence_before(queue->next_to_arrive, sent[lane]))
            queue->overtaken = (uint16_t)(sent[lane] - queue->next_to_arrive);
    }
    channel_send_soon(channel, SEND_STATUS);
    return true;
}

void control_arrived(struct worker *worker, struct channel *channel, const struct packet_header *header,
                     const char *body, size_t size)
{
    unsigned type = header->form & PACKET_TYPE;
    bool taken = false;
    struct link_port *fabric = worker->ports.of[LINK_FABRIC];
    if (type == PACKET_HELLO)
        taken = take_hello(worker, channel, header, body, size);
    else if (channel && type == PACKET_WELCOME)
        taken = take_welcome(channel, header, body, size);
    else if (channel && type == PACKET_STATUS)
        taken = take_status(channel, header, body, size);
    else if (channel && type == PACKET_GOODBYE)
        taken = connection_take_goodbye(channel, header);
    if (!taken)
        worker_count(worker, COUNT_packets_dropped, 1);
    else if ((type == PACKET_HELLO || type == PACKET_WELCOME) && worker->ports.fabric_routes && fabric->ops->greeted)
        fabric->ops->greeted(fabric);
}
