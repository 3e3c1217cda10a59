/* A listener in rank 0, and its clients in the other ranks. */
#pragma once
#include "harness.h"

/** Gives "127.0.0.1:PORT", which lasts until the next call. */
const char *loopback_at(int port);

/** Listens on me.context, at a free port on loopback. `key` and `handler` may be NULL. */
btl_listener *listen_here(const char *key, btl_accept_handler handler, void *data);

/** All ranks call this together. Rank 0 listens as above, and every rank gets the port. */
int listen_at_rank_0(const char *key, btl_accept_handler handler, void *data);

/** All ranks call this together, after START_OPEN. Each other rank connects to rank 0 and is kept there, and me.peers
 * is filled in at both ends. */
void connect_to_rank_0(void);
