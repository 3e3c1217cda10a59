/* Looking a name up without waiting for it. The resolver can be neither polled nor stopped, so it gets a thread. */
#pragma once
#include "bootstrap/host_port.h"

struct lookup;

/* Returns a descriptor that becomes readable when the answer is there, or an error. It belongs to the lookup. */
int lookup_begin(const struct host_port *name, struct lookup **begun);
/* Once the descriptor is readable: gives what host_port_resolve did. */
int lookup_take(struct lookup *lookup, struct addrinfo **places);
/* Gives a lookup up, at any time. */
void lookup_end(struct lookup *lookup);
