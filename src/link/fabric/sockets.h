/* The care of a TCP provider's sockets, on which libfabric gives no handle.
 *
 * The provider leaves them open across fork and exec, so a child would keep a dead parent's port alive. It cannot reset
 * one, and does not say whether its bytes are getting through. */
#pragma once
#include "link/fabric/ip.h"

/* Finds the socket with these two addresses, or with a NULL `far` the one that listens at `near`. From then on a child
 * process closes it. Returns -1 if there is none. */
int socket_claim(const union ip *near, const union ip *far);
/* Call it before the provider closes a socket that was claimed. It takes -1 too. */
void socket_disclaim(int socket);

/* Closes the sockets that a listener has accepted and that the provider is about to forget. Their
 * callers would take them for a sign of life. */
void sockets_close_orphans(const union ip *listener);

/* Drops what a connection has yet to send or to deliver, and makes the provider notice. */
void socket_reset(int socket);

/* How many times in a row the kernel has tried in vain to get an answer from the other end, or SOCKET_IS_DEAD. The
 * timer between tries starts at 0.2 s or the round trip, and doubles. A reader that has shut its window does answer. */
unsigned socket_failed_tries(int socket);
enum { SOCKET_IS_DEAD = 256 };
bool socket_is_connected(int socket);

/* Where the system's congestion control is BBR, these keep it from the sockets that a listener accepts, and from the
 * one that is bound to `near` and has yet to connect. The last gives it back to a connected socket on a long wire. */
void socket_listen_unpaced(int socket);
void socket_connect_unpaced(const union ip *near);
void socket_pace_if_far(int socket);
