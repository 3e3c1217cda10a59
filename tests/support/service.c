#include "service.h"

const char *loopback_at(int port)
{
    static char text[32];
    snprintf(text, sizeof text, "127.0.0.1:%d", port);
    return text;
}

btl_listener *listen_here(const char *key, btl_accept_handler handler, void *data)
{
    btl_listener *listener;
    struct btl_listen_options options = {sizeof options, key, handler, data};
    MUST(btl_listen(me.context, loopback_at(0), &options, &listener));
    return listener;
}

int listen_at_rank_0(const char *key, btl_accept_handler handler, void *data)
{
    int port = me.rank == 0 ? btl_listener_port(listen_here(key, handler, data)) : 0;
    broadcast(0, &port, sizeof port);
    return port;
}

static int keep_client(struct btl_client *client, void *data)
{
    (void)data;
    me.peers[btl_endpoint_proc(client->endpoint)] = client->endpoint;
    return btl_endpoint_keep(client->endpoint);
}

void connect_to_rank_0(void)
{
    struct btl_connection server = {.size = sizeof server};
    int port = listen_at_rank_0(NULL, keep_client, NULL);
    if (me.rank != 0) {
        MUST(btl_connect(me.context, loopback_at(port), &server, -1, NULL));
        me.peers[0] = server.endpoint;
    }
    barrier();
}
