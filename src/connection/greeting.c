/* Writing and checking hellos and welcomes. connection.c decides what each means. */
#include "connection/connection.h"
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

/* Returns false when the link will not take the greeting now. One that meets a broken connection is dropped, and the
 * keepalive sends another in good time. */
static bool send_if_pending(struct channel *channel, struct path *path, unsigned which)
{
    if (!(path->pending & which))
        return true;
    struct fragment *fragment = fragment_take(&channel->worker->transmit.fragments);
    if (!fragment)
        return false;
    size_t size = write_greeting(channel, path, fragment_records(fragment), which == SEND_HELLO);
    /* The bit is cleared first, because a break that this very packet meets may set it again. */
    path->pending &= (uint8_t)~which;
    if (transmit_unqueued(channel, path->route, fragment, which == SEND_HELLO ? PACKET_HELLO : PACKET_WELCOME, 0,
                          sizeof(struct packet_header) + size) != -EAGAIN)
        return true;
    path->pending |= (uint8_t)which;
    return false;
}

/* The link refuses a greeting until it has a connection, so a path is tried at each turn while something waits for it
 * or its greeting is fresh. After that only the keepalive's checks try it. */
void greetings_send(struct channel *channel)
{
    bool again = false;
    channel_withdraw_pending(channel, SEND_GREETINGS);
    for (unsigned i = 0; i < paths_of(channel)->count && !channel_has_failed(channel); i++) {
        struct path *path = &paths_of(channel)->all[i];
        bool sent = send_if_pending(channel, path, SEND_WELCOME) && send_if_pending(channel, path, SEND_HELLO);
        again |= !sent && (i == paths_of(channel)->primary || path->greeted_at == liveness_of(channel->worker)->now);
    }
    if (again)
        channel_send_soon(channel, SEND_GREETINGS);
}

void channel_wake_peer(struct channel *channel)
{
    if (!channel_is_open(channel) && !channel_is_waiting(channel)) {
        path_greet(channel, paths_of(channel)->primary, SEND_HELLO);
        greetings_send(channel);
    }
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
        taken = channel_take_status(channel, header, body, size);
    else if (type == PACKET_GOODBYE) /* it may be a repeat */
        taken = !channel || connection_take_goodbye(channel, header);
    if (!taken)
        worker_count(worker, COUNT_packets_dropped, 1);
}
