/* A route's connection: making it, adopting the peer's, and ending it. */
#include "base/clock.h"
#include "base/table.h"
#include "link/fabric/connected.h"
#include "link/fabric/sockets.h"
#include <rdma/fi_cm.h>
#include <stdlib.h>

enum {
    /* By socket_failed_tries. On a short wire the peer counts as out of reach after 0.6 s, and its connection is
     * replaced after 3 s: a firewall may have forgotten this one flow. */
    UNREACHABLE_TRIES = 2,
    STUCK_TRIES = 4,
    /* A peer with no background thread greets only in its next call, so this many guests may outstay GUEST_TIME. */
    PATIENT_GUESTS = 64,
};

static struct fabric_connection **list_of(const struct fabric_connection *connection)
{
    return connection->route ? &connection->port->connections.owned : &connection->port->connections.guests;
}

int connection_make(struct fabric_port *port, struct fi_info *info, const struct connection_request *request,
                    struct fabric_connection **made)
{
    struct fabric_connection *connection = malloc(sizeof *connection);
    if (!connection)
        return fail_memory();
    *connection = (struct fabric_connection){.port = port, .request = *request, .began_at = clock_now(), .socket = -1};
    struct fid_ep *endpoint = NULL;
    int status = fabric_check("fi_endpoint", fi_endpoint(port->vector->domain, info, &endpoint, connection));
    if (status == 0)
        status = fabric_check("fi_ep_bind", fi_ep_bind(endpoint, &port->connections.events->fid, 0));
    if (status == 0)
        status = fabric_check("fi_ep_bind", fi_ep_bind(endpoint, &port->rx->fid, 0));
    if (status == 0)
        status = fabric_bind_and_enable(endpoint, port->cq, FI_TRANSMIT | FI_RECV);
    if (status < 0) {
        FABRIC_CLOSE(endpoint);
        free(connection);
        return status;
    }
    connection->endpoint = endpoint;
    DL_APPEND(port->connections.guests, connection);
    *made = connection;
    return 0;
}

void connection_claim_socket(struct fabric_connection *connection, const union ip *far)
{
    union ip near = {.v6 = {0}};
    if (port_has_sockets(connection->port) &&
        fi_getname(&connection->endpoint->fid, &near, &(size_t){sizeof near}) == 0)
        connection->socket = socket_claim(&near, far);
}

/* Before libfabric 1.18, closing an endpoint frees a half-answered read twice. The provider's own way of finding a
 * connection dead does not, so we let it do that first. */
static void let_provider_notice(struct fabric_port *port)
{
    enum { ROUNDS = 4 };
    for (int round = 0; round < ROUNDS; round++)
        (void)PROGRESSING(port, fi_cq_read(port->cq, NULL, 0));
}

static void close_socket(struct fabric_connection *connection, bool resets)
{
    bool may_tear = connection->route && connection->route->reads_may_tear;
    if (resets || may_tear)
        socket_reset(connection->socket);
    if (may_tear)
        let_provider_notice(connection->port);
    socket_disclaim(connection->socket);
    FABRIC_CLOSE(connection->endpoint);
    free(connection);
}

/* Closing a queue pair strikes its entries from the completion queue, and the shared receives that it has filled would
 * be lost. So we only stop it, and close it once that queue has been read. */
static void stop_queue_pair(struct fabric_connection *connection)
{
    fi_shutdown(connection->endpoint, 0);
    connection->has_ended = true;
    DL_APPEND(connection->port->connections.closing, connection);
}

void connections_close_ended(struct fabric_port *port)
{
    int cancellation = cancellation_hold();
    for (struct fabric_connection *connection; (connection = port->connections.closing);) {
        DL_DELETE(port->connections.closing, connection);
        FABRIC_CLOSE(connection->endpoint);
        free(connection);
    }
    cancellation_resume(cancellation);
    port->port.has_sent = true;
}

void connection_end(struct fabric_connection *connection, bool resets)
{
    struct fabric_route *route = connection->route;
    int cancellation = cancellation_hold();
    DL_DELETE(*list_of(connection), connection);
    connection->port->port.has_sent = true;
    if (port_has_sockets(connection->port))
        close_socket(connection, resets);
    else
        stop_queue_pair(connection);
    cancellation_resume(cancellation);
    if (route) {
        route->connection = NULL;
        route->tx = NULL;
        route->reads_may_tear = false;
    }
}

static void give_to(struct fabric_route *route, struct fabric_connection *connection)
{
    DL_DELETE(*list_of(connection), connection);
    connection->route = route;
    DL_APPEND(*list_of(connection), connection);
    route->connection = connection;
    route->route.connection.id = connection->request.connection.id;
}

void connection_come_up(struct fabric_connection *connection)
{
    struct fabric_route *route = connection->route;
    connection->is_up = true;
    socket_pace_if_far(connection->socket);
    if (!route)
        return;
    route->tx = connection->endpoint;
    route->route.connection.epoch = max_u64(route->route.connection.epoch, connection->request.connection.epoch);
    route->probe.error = 0;
}

static void note_failure(struct fabric_route *route, int error, unsigned rejection)
{
    route->probe.error = rejection == REJECTED_NO_DESCRIPTORS ? EUSERS
                         : rejection == REJECTED_OTHER_LIFE   ? ESRCH
                                                              : error;
    route->probe.began_at = clock_now();
}

void connection_lose(struct fabric_connection *connection, int error, unsigned rejection)
{
    struct fabric_route *route = connection->route;
    bool was_up = connection->is_up;
    connection_end(connection, true);
    if (route && !was_up)
        note_failure(route, error, rejection);
    if (route && was_up) {
        route->probe.error = error;
        route->route.lose(&route->route, fail(-ECONNRESET, "its connection %s",
                                              error == ETIMEDOUT ? "has stopped moving" : "was reset"));
    }
}

void connection_lose_marked(struct fabric_port *port, uintptr_t mark)
{
    struct fabric_connection *connection = port->connections.owned;
    while (connection && connection_mark(connection->route) != mark)
        connection = connection->next;
    if (connection)
        connection_lose(connection, ECONNRESET, 0);
}

static int begin_connecting(struct fabric_route *route)
{
    union ip source = route->fabric->ip;
    struct fi_info info = *route->fabric->info;
    const struct link_connection *latest = &route->route.connection;
    struct connection_request request = {
        route->route.life, {random_draw(), latest->route, latest->epoch + 1}, route->way, {0}};
    struct fabric_connection *connection;
    ip_set_port(&source, 0);
    info.src_addr = &source;
    info.dest_addr = &route->peer;
    info.dest_addrlen = ip_size(&route->peer);
    int status = connection_make(fabric_port_of(route->route.port), &info, &request, &connection);
    if (status < 0)
        return error_check_descriptors(status);
    if (port_has_sockets(connection->port) &&
        fi_getname(&connection->endpoint->fid, &source, &(size_t){sizeof source}) == 0)
        socket_connect_unpaced(&source);
    if ((status = fi_connect(connection->endpoint, &route->peer, &request, sizeof request)) < 0) {
        connection_end(connection, false);
        return status;
    }
    connection_claim_socket(connection, &route->peer);
    give_to(route, connection);
    return 0;
}

int route_connect(struct fabric_route *route)
{
    /* The answer is an event, so the next poll looks for one. */
    if (route->connection)
        fabric_port_of(route->route.port)->connections.read_at = 0;
    if (route->connection || clock_now() - route->probe.began_at < CHECK_PERIOD)
        return -EAGAIN;
    int cancellation = cancellation_hold();
    int status = begin_connecting(route);
    cancellation_resume(cancellation);
    if (status < 0)
        note_failure(route, -status, 0);
    return -EAGAIN;
}

void route_end_connections(struct fabric_route *route, bool resets)
{
    struct fabric_connection *guest, *following;
    if (route->connection)
        connection_end(route->connection, resets);
    DL_FOREACH_SAFE(fabric_port_of(route->route.port)->connections.guests, guest, following)
        if (guest->voucher == route)
            connection_end(guest, resets);
}

void fabric_cut(struct link_route *base)
{
    route_end_connections(fabric_route_of(base), true);
}

/* A route to our own port has both ends of one connection, and keeps the end that it made. */
static bool should_replace(const struct fabric_route *route, const struct fabric_connection *guest)
{
    const struct link_connection *theirs = &guest->request.connection;
    if (guest->request.way.ours != route->way.theirs || theirs->route == route->route.connection.route)
        return false;
    if (!route->tx)
        return true;
    const struct link_connection *ours = &route->connection->request.connection;
    return theirs->epoch != ours->epoch ? theirs->epoch > ours->epoch : theirs->route > ours->route;
}

/* Returns the named connection if it is a guest. Those that its sender has had before must write no more. */
static struct fabric_connection *sift_guests(struct link_port *first, const struct link_connection *named)
{
    struct fabric_connection *found = NULL, *guest, *following;
    for (struct link_port *port = first; port; port = port->next_rail) {
        DL_FOREACH_SAFE(fabric_port_of(port)->connections.guests, guest, following) {
            const struct link_connection *its = &guest->request.connection;
            if (its->id == named->id)
                found = guest;
            else if (its->route == named->route && its->epoch <= named->epoch)
                connection_end(guest, true);
        }
    }
    return found;
}

void fabric_adopt(struct link_port *first, struct link_route *base, const struct link_connection *named,
                  bool is_opening)
{
    struct fabric_connection *guest = sift_guests(first, named);
    if (!guest)
        return;
    struct fabric_route *route = base && base->port == &guest->port->port ? fabric_route_of(base) : NULL;
    guest->is_vouched = true;
    guest->voucher = route;
    if (!route || !should_replace(route, guest))
        return;
    if (route->connection && is_opening)
        connection_end(route->connection, true);
    else if (route->connection)
        connection_lose(route->connection, ECONNRESET, 0);
    give_to(route, guest);
    /* A queue pair can receive before its event has been read, but must not send. */
    if (guest->is_up || port_has_sockets(guest->port))
        connection_come_up(guest);
}

void connections_tidy(struct fabric_port *port)
{
    struct fabric_connection *connection, *following;
    uint64_t now = clock_now();
    int guests;
    DL_COUNT(port->connections.guests, connection, guests);
    DL_FOREACH_SAFE(port->connections.guests, connection, following) {
        bool is_late = !connection->is_vouched && now - connection->began_at >= GUEST_TIME;
        if ((is_late && guests-- > PATIENT_GUESTS) || socket_failed_tries(connection->socket) >= STUCK_TRIES)
            connection_end(connection, true);
    }
    /* A NIC reports a queue pair that has stopped moving, and its connection manager a try that gets no answer. */
    if (!port_has_sockets(port))
        return;
    DL_FOREACH_SAFE(port->connections.owned, connection, following) {
        unsigned tries = socket_failed_tries(connection->socket);
        bool is_unanswered = !connection->is_up && now - connection->began_at >= CONNECT_TIME &&
                             !socket_is_connected(connection->socket);
        if (tries >= STUCK_TRIES || is_unanswered)
            connection_lose(connection, tries == SOCKET_IS_DEAD ? ECONNRESET : ETIMEDOUT, 0);
    }
}

static enum link_evidence evidence_of(int error)
{
    switch (error) {
    case EUSERS:
        error_state("it has run out of descriptors; raise its ulimit -n");
        return LINK_NO_DESCRIPTORS;
    case EMFILE:
    case ENFILE:
        error_state("we have no descriptor left to connect to it; raise our ulimit -n");
        return LINK_NO_DESCRIPTORS;
    case ESRCH:
        error_state("another module listens at its port");
        return LINK_REFUSED;
    case ECONNREFUSED:
    case EHOSTUNREACH:
    case ENETUNREACH:
    case ENETDOWN:
    case EADDRNOTAVAIL:
    case ETIMEDOUT:
    case EPERM:
    case EACCES:
        error_format("%s", strerror(error));
        return error == ECONNREFUSED ? LINK_REFUSED : LINK_UNREACHABLE;
    default:
        return LINK_UNKNOWN;
    }
}

/* The peer's kernel answers for it, also while it is stopped. While a new try is under way, the last result stands. */
enum link_evidence route_probe(struct fabric_route *route)
{
    route_connect(route);
    const struct fabric_connection *connection = route->connection;
    if (!connection || !socket_is_connected(connection->socket))
        return evidence_of(route->probe.error);
    /* A port that has rejected us takes the next connection too, before it rejects that. */
    if (route->probe.error == EUSERS || route->probe.error == ESRCH)
        return evidence_of(route->probe.error);
    unsigned tries = socket_failed_tries(connection->socket);
    return tries == 0 ? LINK_ALIVE : evidence_of(tries < UNREACHABLE_TRIES ? 0 : ETIMEDOUT);
}
