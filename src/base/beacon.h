/* A beacon shows the processes of one host_circle that a module is still open, with no contact and no help from it.
 * It is an abstract Unix socket that listens and never accepts. */
#pragma once
#include "base/util.h"

/* Returns the beacon's descriptor, or -1. */
int beacon_light(uint64_t id);

/* Takes -1 too. A forked child's copy goes out with it. */
void beacon_put_out(int *beacon);

/* True only on certain evidence. */
bool beacon_is_out(uint64_t id);
