/* A port's housekeeping, which only the TCP providers need; sockets.h says why. */
#include "base/clock.h"
#include "link/fabric/fabric.h"
#include "link/fabric/sockets.h"

/* A search goes through all descriptors, so searches take at most this share of the time. */
enum { SEARCH_SHARE = 50 };

static bool is_the_ports(void *data, int socket, const struct sockaddr *near, const struct sockaddr *far)
{
    struct fabric_port *port = data;
    struct sockaddr_storage name = {0};
    int listens = 0;
    memcpy(&name, port->port.name + FABRIC_NAME_PREFIX,
           min_u64(port->port.name_size - FABRIC_NAME_PREFIX, sizeof name));
    if (!sockaddr_equal(near, (struct sockaddr *)&name))
        return far && fabric_knows_address(port, far);
    if (getsockopt(socket, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens}) == 0 && listens)
        port->listener = socket;
    return true;
}

static void adopt_sockets(struct fabric_port *port)
{
    uint64_t start = clock_now();
    if (start < port->next_adoption)
        return;
    int state = cancellation_hold();
    sockets_adopt_new(is_the_ports, port);
    cancellation_resume(state);
    port->sockets_are_new = false;
    port->next_adoption = start + SEARCH_SHARE * (clock_now() - start);
}

void fabric_greeted(struct link_port *base)
{
    struct fabric_port *port = fabric_port_of(base);
    if ((port->sockets_are_new = fabric_link_of(base->link)->quirks->tcp_listener))
        adopt_sockets(port);
}

int fabric_tidy(struct link_port *base)
{
    struct fabric_port *port = fabric_port_of(base);
    struct fabric_link *fabric = fabric_link_of(base->link);
    if (port->sockets_are_new)
        adopt_sockets(port);
    if (port->listener < 0)
        return 0;
    guard_take(&fabric->guard);
    bool refused = listener_refuse_if_exhausted(port->listener, &fabric->spare);
    guard_leave(&fabric->guard);
    return refused ? fail(-EMFILE, "peers cannot connect, because we have run out of descriptors; raise ulimit -n") : 0;
}
