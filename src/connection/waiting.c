/* A channel to a server whose address btl_connect has yet to learn. It stands on a link that takes nothing, so its
 * records queue as they do before any welcome, and it gets its real paths once the address is there. */
#include "connection/connection.h"
#include <stdlib.h>

static int take_nothing(void *route, unsigned stream, const void *packet, size_t size)
{
    (void)route, (void)stream, (void)packet, (void)size;
    return -EAGAIN;
}

static void free_route(struct link_route *route)
{
    free(route);
}

static const struct link_ops ops = {.disconnect = free_route, .inject = take_nothing};

/* What is decided for its records must hold on any link: packets are short, and no provider moves a payload. */
int paths_open_waiting(struct channel *channel)
{
    size_t packet = channel->worker->shared->links[LINK_FABRIC]->max_packet;
    struct {
        struct link_route route;
        struct link link;
    } *waiting = calloc(1, sizeof *waiting);
    if (!waiting)
        return fail_memory();
    waiting->link = (struct link){.ops = &ops,
                                  .name = "none yet",
                                  .max_packet = packet,
                                  .long_packet = packet,
                                  .gather = packet,
                                  .target_polls = true,
                                  .unsafe_reads = true,
                                  .unsafe_writes = true};
    waiting->route = (struct link_route){.ops = &ops, .link = &waiting->link, .owner = channel};
    return paths_begin_with(channel, &waiting->route);
}

bool channel_is_waiting(const struct channel *channel)
{
    return channel->route->ops == &ops;
}

/* Tagged messages must go to the receiver of their own context's index. */
void connection_end_waiting(struct channel *channel)
{
    struct btl_endpoint *endpoint = channel->endpoint;
    struct paths waiting = *paths_of(channel);
    bool stays = channel_has_tag_state(channel) && channel->far_context < endpoint->address.receivers;
    unsigned receiver = stays ? channel->far_context : endpoint_receiver_for(endpoint, channel->worker->index);
    struct port_names names = address_names(&endpoint->address, receiver);
    *paths_of(channel) = (struct paths){0};
    int status = paths_open(channel, &names, NULL);
    if (status < 0) {
        paths_close(channel);
        *paths_of(channel) = waiting;
        channel_fail(channel, status);
        return;
    }
    struct paths opened = *paths_of(channel);
    *paths_of(channel) = waiting;
    paths_close(channel);
    *paths_of(channel) = opened;
    channel_restart(channel, receiver);
    keepalive_init(channel);
    path_greet(channel, 0, SEND_HELLO);
}
