/* A port's housekeeping: a provider's event queue, and the TCP providers' sockets, for which sockets.h says why. */
#include "base/clock.h"
#include "base/log.h"
#include "base/table.h"
#include "link/fabric/fabric.h"
#include "link/fabric/sockets.h"
#include <stdlib.h>

/* A search goes through all descriptors, so searches take at most this share of the time, once a port has more than a
 * few routes. */
enum { SEARCH_SHARE = 50, FEW_ROUTES = 4 };

static union ip listening_address(const struct fabric_port *port)
{
    return ip_from(port->own_name + FABRIC_NAME_PREFIX, port->own_name_size - (size_t)FABRIC_NAME_PREFIX);
}

/* Returns whether the connection is one that the port has made. */
static bool note_source(const struct fabric_port *port, const union ip *near, const union ip *far)
{
    struct fabric_route *route = port->routes;
    while (route && !(ip_same_port(far, &route->peer) && ip_same_host(far, &route->peer)))
        route = route->next;
    if (route)
        route->route.source = ip_port(near);
    return route;
}

static bool is_the_ports(void *data, int socket, const union ip *near, const union ip *far)
{
    struct fabric_port *port = data;
    union ip name = listening_address(port);
    int listens = 0;
    bool is_at_our_port = ip_same_port(near, &name);
    if (!is_at_our_port && !(far && note_source(port, near, far)))
        return false;
    if (is_at_our_port && getsockopt(socket, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens}) == 0 &&
        listens)
        port->listener = socket;
    if (fabric_link_of(port->port.link)->quirks->peeks)
        socket_widen(socket);
    return true;
}

void fabric_adopt_sockets(struct fabric_port *port)
{
    uint64_t start = clock_now();
    port->sockets_are_new = fabric_link_of(port->port.link)->quirks->tcp_listener;
    if (!port->sockets_are_new || start < port->next_adoption)
        return;
    sockets_adopt_new(is_the_ports, port);
    port->sockets_are_new = false;
    port->next_adoption = start + SEARCH_SHARE * (clock_now() - start);
}

void fabric_answered(struct link_route *base)
{
    struct fabric_route *route = fabric_route_of(base);
    struct fabric_port *port = fabric_port_of(base->port);
    int count = 0;
    ways_note_answer(route->fabric, &route->peer);
    /* Until the peer knows our source port, its cut of any connection from this host takes ours too. So we look for our
     * socket at once, unless there are many routes. */
    for (const struct fabric_route *each = port->routes; each && count <= FEW_ROUTES; each = each->next)
        count++;
    if (count <= FEW_ROUTES)
        port->next_adoption = 0;
    fabric_adopt_sockets(port);
}

static bool is_a_neighbours(const struct fabric_route *route, const union ip *far)
{
    const struct fabric_route *other = fabric_port_of(route->route.port)->routes;
    while (other && !(other->route.their_source == ip_port(far) && ip_same_host(far, &other->peer)))
        other = other->next;
    return other && route->route.their_source != ip_port(far);
}

/* A connection that the peer made comes from a port that it may not have told us yet. So all from its host are taken,
 * except those that other peers have claimed. One that is taken by mistake is made again. */
static bool is_the_routes(void *data, int socket, const union ip *near, const union ip *far)
{
    const struct fabric_route *route = data;
    union ip name = listening_address(fabric_port_of(route->route.port));
    (void)socket;
    return far && ip_same_host(near, &name) && ip_same_host(far, &route->peer) &&
           (ip_same_port(near, &name) ? !is_a_neighbours(route, far) : ip_same_port(far, &route->peer));
}

/* An RDMA NIC needs no help: it ends a connection that stays silent, and with it every request. */
void fabric_cut(struct link_route *base)
{
    struct fabric_route *route = fabric_route_of(base);
    if (route->fabric->quirks->tcp_listener) {
        sockets_reset(is_the_routes, route);
        fabric_drive(fabric_port_of(base->port));
    }
    base->port->has_sent = true;
}

/* These errors name no peer and no request. Whatever they have lost, a channel will miss. */
static void drain_events(const struct fabric_link *fabric)
{
    for (struct fi_eq_err_entry entry = {0}; fi_eq_readerr(fabric->events, &entry, 0) > 0;
         entry = (struct fi_eq_err_entry){0})
        log_print(LOG_WARN, "%s reports an error of its own: %s (%d)", provider_of(fabric->info),
                  fi_strerror(abs(entry.err)), entry.prov_errno);
}

int fabric_tidy(struct link_port *base)
{
    struct fabric_port *port = fabric_port_of(base);
    struct fabric_link *fabric = fabric_link_of(base->link);
    if (fabric->events)
        drain_events(fabric);
    if (port->sockets_are_new)
        fabric_adopt_sockets(port);
    if (port->listener < 0)
        return 0;
    guard_take(&fabric->guard);
    bool refused = listener_refuse_if_exhausted(port->listener, &fabric->spare);
    guard_leave(&fabric->guard);
    return refused ? fail(-EMFILE, "peers cannot connect, because we have run out of descriptors; raise ulimit -n") : 0;
}
