/* Writing and checking control packets. connection.c decides what a greeting or a goodbye means. */
#include "channel/channel.h"
#include <stdlib.h>

static size_t write_greeting(struct channel *channel, const struct path *path, char *body, bool hello)
{
    const struct address *address = channel->worker->shared->peers.address;
    struct port_names names = worker_names(channel->worker);
    struct greeting greeting = connection_greeting(channel, path, hello);
    char *end = body + sizeof greeting;
    if (hello) {
        greeting.address_size = address->size;
        end = record_fill(end, address, address->size);
        address_show(address, load_acquire(&channel->endpoint->ticket), (void *)(body + sizeof greeting));
        for (size_t kind = 0; kind < LINK_KINDS; kind++)
            end = record_fill(end, names.bytes[kind], greeting.name_sizes[kind] = names.sizes[kind]);
    }
    memcpy(body, &greeting, sizeof greeting);
    return (size_t)(end - body);
}

static size_t write_status(const struct channel *channel, char *body)
{
    struct status status;
    memcpy(status.sent, channel->transmit.sent.received, sizeof status.sent);
    memcpy(body, &status, sizeof status);
    return sizeof status;
}

/* Sends a packet if it is pending. Returns false when the link will not take it now. One that meets a broken connection
 * is dropped, and the keepalive sends another in good time. */
static bool send_if_pending(struct channel *channel, unsigned path, uint8_t *pending, unsigned which, unsigned form)
{
    if (!(*pending & which))
        return true;
    struct fragment *fragment = fragment_take(&channel->worker->transmit.fragments);
    if (!fragment)
        return false;
    char *body = fragment_records(fragment);
    size_t size = which & (SEND_HELLO | SEND_WELCOME)
                      ? write_greeting(channel, &channel->paths.all[path], body, which == SEND_HELLO)
                      : write_status(channel, body);
    /* It is cleared first, because a break that this very packet meets may make it pending again. */
    *pending &= (uint8_t)~which;
    if (transmit_unqueued(channel, path, fragment, form, 0, sizeof(struct packet_header) + size) != -EAGAIN)
        return true;
    *pending |= (uint8_t)which;
    return false;
}

/* The link refuses a greeting until it has a connection, so a path is tried at each turn while something waits for it
 * or its greeting is fresh. After that only the keepalive's checks try it. */
static void send_greetings(struct channel *channel)
{
    bool again = false;
    channel->transmit.pending &= (uint8_t)~SEND_GREETINGS;
    for (unsigned i = 0; i < channel->paths.count && !channel_has_failed(channel); i++) {
        struct path *path = &channel->paths.all[i];
        bool sent = send_if_pending(channel, i, &path->pending, SEND_WELCOME, PACKET_WELCOME) &&
                    send_if_pending(channel, i, &path->pending, SEND_HELLO, PACKET_HELLO);
        again |= !sent && (i == channel->paths.primary || path->greeted_at == channel->worker->clock.now);
    }
    if (again)
        channel->transmit.pending |= SEND_GREETINGS;
}

void channel_send_pending(struct channel *channel)
{
    uint8_t *pending = &channel->transmit.pending;
    unsigned primary = channel->paths.primary;
    if (*pending & SEND_GREETINGS)
        send_greetings(channel);
    if (channel_is_open(channel) && send_if_pending(channel, primary, pending, SEND_GOODBYE, PACKET_GOODBYE) &&
        send_if_pending(channel, primary, pending, SEND_QUESTION, PACKET_STATUS | PACKET_ASKS))
        send_if_pending(channel, primary, pending, SEND_STATUS, PACKET_STATUS);
}

void channel_send_now(struct channel *channel, unsigned packets)
{
    channel->transmit.pending |= (uint8_t)packets;
    channel_send_pending(channel);
    if (channel->transmit.pending)
        channel_mark_busy(channel);
}

void channel_wake_peer(struct channel *channel)
{
    if (!channel_is_open(channel))
        path_greet(channel, channel->paths.primary, SEND_HELLO);
    channel_send_now(channel, SEND_STATUS);
}

static bool is_a_way(struct link_way way)
{
    return (way.ours < LINK_MAX_RAILS && way.theirs < LINK_MAX_RAILS) ||
           (way.ours == LINK_NO_RAIL && way.theirs == LINK_NO_RAIL);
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
    bool is_for_us = greeting->token == worker->token || greeting->owner == worker->shared->peers.self->owner;
    return at == size && is_for_us && greeting->context < LINK_MAX_PORTS && greeting->channel != NO_CHANNEL &&
           is_a_way(greeting->way) &&
           address_parse(worker->shared->peers.address, hello->address, greeting->address_size, &head) == 0;
}

/* A hello that names a channel is a probe. Unlike a status, it can be answered even if we no longer have
 * the channel. */
static bool take_hello(struct worker *worker, struct channel *channel, const struct packet_header *header,
                       const char *body, size_t size)
{
    struct hello hello;
    char *copy = size >= sizeof hello.greeting ? malloc(size) : NULL;
    bool sound = copy && parse_hello(worker, memcpy(copy, body, size), size, &hello);
    if (sound && channel)
        sound = channel_admits(channel, hello.greeting.token) && connection_take_probe(channel, header, &hello);
    else if (sound)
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
    struct status status;
    if (size != sizeof status || !channel_take_flow(channel, header))
        return false;
    if (!(header->form & PACKET_ASKS))
        return true;
    memcpy(&status, body, sizeof status);
    for (enum lane lane = 0; lane < LANES; lane++) {
        struct rx_queue *queue = &channel->receive.lanes[lane];
        if (sequence_before(queue->next_to_arrive, status.sent[lane]))
            queue->overtaken = (uint16_t)(status.sent[lane] - queue->next_to_arrive);
    }
    channel_send_soon(channel, SEND_STATUS);
    return true;
}

void control_arrived(struct worker *worker, struct channel *channel, const struct packet_header *header,
                     const char *body, size_t size)
{
    unsigned type = header->form & PACKET_TYPE;
    bool taken = false;
    if (type == PACKET_HELLO)
        taken = take_hello(worker, channel, header, body, size);
    else if (channel && type == PACKET_WELCOME)
        taken = take_welcome(channel, header, body, size);
    else if (channel && type == PACKET_STATUS)
        taken = take_status(channel, header, body, size);
    else if (type == PACKET_GOODBYE) /* it may be a repeat */
        taken = !channel || connection_take_goodbye(channel, header);
    if (!taken)
        worker_count(worker, COUNT_packets_dropped, 1);
}
