/* Looking after the sockets of the TCP providers, which libfabric gives no handle on.
 *
 * They leave their sockets open across fork and exec, so a child would keep a dead parent's port alive. They do not
 * notice a connection that was reset at the other end alone, and refuse a new one meanwhile. And when descriptors run
 * out, they leave connections waiting in silence. */
#pragma once
#include "link/fabric/ip.h"

/* What a port that cannot accept a connection says on it before it hangs up. */
#define NO_DESCRIPTORS_MARK "BTLF"

/* Says whether a socket is the provider's. `far` is NULL for a socket that is not connected. */
typedef bool (*socket_filter)(void *data, int socket, const union ip *near, const union ip *far);

/* Finds the sockets that have not been seen before. Those that the filter accepts are closed in a child process from
 * now on, and get the kernel's keepalive. */
void sockets_adopt_new(socket_filter is_ours, void *data);

/* Resets each connected socket that the filter accepts, which drops what it has yet to send or to deliver. */
void sockets_reset(socket_filter is_chosen, void *data);

/* Has the kernel probe a silent connection after `idle` seconds, and reset it after `tries` seconds more. */
void socket_keep_alive(int socket, int idle, int tries);

/* Gives a socket megabytes of room for arrivals. */
void socket_widen(int socket);

/* If connections wait at the listener while the process has no descriptor left, refuses them with NO_DESCRIPTORS_MARK
 * and returns true. `*spare` is a descriptor that it closes to make room, and opens again. */
bool listener_refuse_if_exhausted(int listener, int *spare);
