/* Connected endpoints, on which we make, accept, cut and replace each connection ourselves.
 *
 * A route has at most one connection, and makes it when it first has something to send. Anybody may connect to a port,
 * so what a port accepts is only a guest. A greeting has the token, and names the connection that it came by. That
 * makes the guest its route's connection, and cuts the earlier one before the greeting is answered.
 *
 *   route A                                  port and route B
 *   connects                           ->    accepts a guest
 *   a hello that names the connection  ->    adopts the guest, and cuts its earlier connection
 *   goes on, and redoes what was lost  <-    a welcome
 *
 * If both sides connect at once, each keeps the connection with the later request. */
#pragma once
#include "link/fabric/fabric.h"

/* What a connecting side says. It fits the 55 bytes that verbs carries. */
struct connection_request {
    uint64_t life;                     /* of the module that it means to reach */
    struct link_connection connection; /* with an epoch one higher than the route's */
    struct link_way way;
    uint8_t padding[6];
};

/* The one byte that a rejection carries. */
enum rejection { REJECTED_OTHER_LIFE = 1, REJECTED_NO_DESCRIPTORS, REJECTED_CLOSING };

struct fabric_connection {
    struct fid_ep *endpoint;
    struct fabric_port *port;
    struct fabric_route *route;   /* whose connection it is, or NULL for a guest */
    struct fabric_route *voucher; /* of a guest: the route whose channel has had a greeting by it, or NULL */
    struct connection_request request;
    uint64_t began_at;
    int socket; /* or -1, as for a queue pair */
    bool is_up, has_ended;
    bool is_vouched;                       /* a greeting has come by it */
    struct fabric_connection *prev, *next; /* in its port's `guests`, `owned` or `closing` */
};

static inline bool port_has_sockets(const struct fabric_port *port)
{
    return fabric_link_of(port->port.link)->quirks->over_sockets;
}

/* connection.c. `info` is that of a request, or names the peer. */
int connection_make(struct fabric_port *port, struct fi_info *info, const struct connection_request *request,
                    struct fabric_connection **made);
void connection_claim_socket(struct fabric_connection *connection, const union ip *far);
/* Its requests end with an error in the next poll, and their memory is left alone from now on. With `resets`, what it
 * has yet to send is dropped too. */
void connection_end(struct fabric_connection *connection, bool resets);
void connection_come_up(struct fabric_connection *connection);
/* Ends a connection, or a try at one, and tells its route. `error` is an errno, and `rejection` may be 0. */
void connection_lose(struct fabric_connection *connection, int error, unsigned rejection);
/* Ends the connections that have stopped moving, the tries that get no answer, and the guests that never greet. */
void connections_tidy(struct fabric_port *port);
/* Ends a route's connection, and the guests that it has vouched for. */
void route_end_connections(struct fabric_route *route, bool resets);
enum link_evidence route_probe(struct fabric_route *route);
