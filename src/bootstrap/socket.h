/* The TCP sockets of the root and of services. None of them blocks. */
#pragma once
#include "bootstrap/host_port.h"

/* Listens at a fixed name's own address, and for any other name on every interface. Returns the socket, or an error
 * whose cause names `who`. */
int socket_listen(const struct host_port *name, const char *who);
int socket_port(int socket);
/* True if our end is on loopback, so that the other end can only be on this host. */
bool socket_is_on_loopback(int socket);
/* Writes the IP address of a socket's peer, and returns `text`. */
const char *socket_peer_host(int socket, char text[NI_MAXHOST]);

/* These state no cause if they fail. The first returns a socket, for which the second gives the outcome once it is
 * writable. The third does both, and waits in between. */
int socket_begin_connecting(const struct addrinfo *place);
int socket_check_connected(int socket, const struct addrinfo *place);
int socket_connect(const struct addrinfo *place, uint64_t deadline);
