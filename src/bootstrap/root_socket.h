/* Opens the root's sockets. Each call returns a descriptor that does not block, or a negative errno. */
#pragma once
#include "bootstrap/root_name.h"

/* Listens at a fixed name's own address, and for any other name on every interface. */
int root_listen(const struct root_name *name);

/* Makes one attempt to connect, and states no cause if it fails. */
int root_connect(const struct addrinfo *place, uint64_t deadline);
