/* A connected port's listener, and the events of its connections. */
#include "base/clock.h"
#include "link/fabric/connected.h"
#include "link/fabric/sockets.h"
#include <poll.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <stdlib.h>

/* The most that a provider hands over with an event. */
enum { EVENT_DATA_SIZE = 256 };

int listener_open_queues(struct fabric_link *fabric, struct fabric_port *port)
{
    struct fi_eq_attr attr = {.wait_obj = port->vector->waker ? FI_WAIT_NONE : FI_WAIT_FD};
    int status = fabric_check("fi_eq_open", fi_eq_open(port->vector->fabric, &attr, &port->connections.events, NULL));
    if (status == 0)
        status = fabric_check("fi_srx_context",
                              fi_srx_context(port->vector->domain, fabric->info->rx_attr, &port->rx, NULL));
    /* The receives of verbs complete where their queue pair's do. */
    if (status < 0 || !port_has_sockets(port))
        return status;
    return fabric_check("fi_ep_bind", fi_ep_bind(port->rx, &port->cq->fid, FI_RECV));
}

int listener_open(struct fabric_link *fabric, struct fabric_port *port)
{
    struct connections *connections = &port->connections;
    struct fid_pep *listener = NULL;
    union ip name = {.v6 = {0}};
    int status = fabric_check("fi_passive_ep", fi_passive_ep(port->vector->fabric, fabric->info, &listener, NULL));
    if (status == 0)
        status = fabric_check("fi_pep_bind", fi_pep_bind(listener, &connections->events->fid, 0));
    if (status == 0)
        status = fabric_check("fi_listen", fi_listen(listener));
    if (status == 0)
        status = fabric_check("fi_getname", fi_getname(&listener->fid, &name, &(size_t){sizeof name}));
    if (status < 0) {
        FABRIC_CLOSE(listener);
        return status;
    }
    connections->listener = listener;
    connections->socket = port_has_sockets(port) ? socket_claim(&name, NULL) : -1;
    socket_listen_unpaced(connections->socket);
    return 0;
}

/* The provider leaves a connection waiting in silence when it has no descriptor for it. So we give up a spare one, and
 * reject each request until we have that back. Returns whether we have it. */
static bool tend_spare_descriptor(struct fabric_link *fabric, bool gives_it_up)
{
    guard_take(&fabric->guard);
    if (gives_it_up)
        close_descriptor(&fabric->spare);
    else if (fabric->spare < 0)
        fabric->spare = spare_descriptor();
    bool has = fabric->spare >= 0;
    guard_leave(&fabric->guard);
    return has;
}

static uint8_t rejection_of(struct fabric_port *port, const struct connection_request *request)
{
    struct fabric_link *fabric = fabric_link_of(port->port.link);
    if (port->connections.is_closing)
        return REJECTED_CLOSING;
    if (request->life != fabric->life)
        return REJECTED_OTHER_LIFE;
    return !port_has_sockets(port) || tend_spare_descriptor(fabric, false) ? 0 : REJECTED_NO_DESCRIPTORS;
}

static bool lacks_socket(const struct fabric_connection *connection)
{
    return connection->socket < 0 && port_has_sockets(connection->port);
}

static void take_request(struct fabric_port *port, const struct fi_eq_cm_entry *entry, size_t size)
{
    struct connection_request request = {0};
    struct fabric_connection *guest;
    /* InfiniBand pads the data. */
    if (size >= sizeof *entry + sizeof request)
        memcpy(&request, entry->data, sizeof request);
    uint8_t rejection = rejection_of(port, &request);
    union ip far = ip_from(entry->info->dest_addr, entry->info->dest_addrlen);
    if (rejection || connection_make(port, entry->info, &request, &guest) < 0) {
        fi_reject(port->connections.listener, entry->info->handle, &rejection, sizeof rejection);
    } else {
        connection_claim_socket(guest, &far);
        if (lacks_socket(guest) || fi_accept(guest->endpoint, NULL, 0) != 0) {
            /* A queue pair has taken the request over, and rejects it as it closes. */
            if (port_has_sockets(port))
                fi_reject(port->connections.listener, entry->info->handle, NULL, 0);
            connection_end(guest, true);
        }
    }
    fi_freeinfo(entry->info);
}

/* With io_uring the socket of a try has no peer's address yet when we first look for it. */
static void take_answer(struct fabric_connection *connection)
{
    if (connection->socket < 0 && connection->route)
        connection_claim_socket(connection, &connection->route->peer);
    if (lacks_socket(connection))
        connection_lose(connection, ECONNRESET, 0);
    else
        connection_come_up(connection);
}

static bool is_live(const struct fid *endpoint)
{
    return endpoint->fclass == FI_CLASS_EP && !((struct fabric_connection *)endpoint->context)->has_ended;
}

/* verbs gives ECONNREFUSED for each of InfiniBand's reasons for a rejection, and most say nothing of the peer. */
static int errno_of(const struct fabric_port *port, const struct fi_eq_err_entry *entry)
{
    enum { NO_LISTENER = -8, CONSUMER_REJECT = -28 };
    bool is_other = entry->prov_errno < 0 && entry->prov_errno != NO_LISTENER && entry->prov_errno != CONSUMER_REJECT;
    return entry->err == ECONNREFUSED && is_other && !port_has_sockets(port) ? ECONNRESET : abs(entry->err);
}

static bool take_error(struct fabric_port *port)
{
    uint8_t data[EVENT_DATA_SIZE] = {0};
    struct fi_eq_err_entry entry = {.err_data = data, .err_data_size = sizeof data};
    if (fi_eq_readerr(port->connections.events, &entry, 0) <= 0)
        return false;
    if (is_live(entry.fid))
        connection_lose(entry.fid->context, errno_of(port, &entry), data[0]);
    return true;
}

static bool take_event(struct fabric_port *port)
{
    _Alignas(struct fi_eq_cm_entry) char room[sizeof(struct fi_eq_cm_entry) + EVENT_DATA_SIZE];
    const struct fi_eq_cm_entry *entry = (void *)room;
    uint32_t event = 0;
    errno = 0; /* see read_batch in poll.c */
    ssize_t size = PROGRESSING(port, fi_eq_read(port->connections.events, &event, room, sizeof room, 0));
    if (size < 0)
        return size == -FI_EAVAIL && take_error(port);
    if (event == FI_CONNREQ)
        take_request(port, entry, (size_t)size);
    else if (event == FI_CONNECTED && is_live(entry->fid))
        take_answer(entry->fid->context);
    else if (event == FI_SHUTDOWN && is_live(entry->fid))
        connection_lose(entry->fid->context, ECONNRESET, 0);
    return true;
}

int listener_take_events(struct fabric_port *port)
{
    int count = 0, cancellation = cancellation_hold();
    port->connections.read_at = port->port.polled_at;
    port->connections.polls = 0;
    while (count < FABRIC_BATCH && take_event(port))
        count++;
    cancellation_resume(cancellation);
    return count;
}

int listener_tidy(struct fabric_port *port)
{
    struct pollfd file = {.fd = port->connections.socket, .events = POLLIN};
    bool is_exhausted = poll(&file, 1, 0) == 1 && descriptors_have_run_out();
    if (port_has_sockets(port))
        tend_spare_descriptor(fabric_link_of(port->port.link), is_exhausted);
    listener_take_events(port);
    connections_tidy(port);
    return is_exhausted ? fail(-EMFILE, "peers cannot connect, because we have run out of descriptors; raise ulimit -n")
                        : 0;
}

void listener_close(struct fabric_port *port)
{
    struct connections *connections = &port->connections;
    connections->is_closing = true;
    while (connections->owned)
        connection_end(connections->owned, false);
    while (connections->guests)
        connection_end(connections->guests, false);
    connections_close_ended(port);
    if (!connections->listener)
        return;
    listener_take_events(port);
    union ip name = ip_from(port->own_name + FABRIC_NAME_PREFIX, port->own_name_size - (size_t)FABRIC_NAME_PREFIX);
    if (connections->socket >= 0)
        sockets_close_orphans(&name);
    socket_disclaim(connections->socket);
    FABRIC_CLOSE(connections->listener);
}
