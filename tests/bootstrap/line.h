/* Plain sockets on loopback, with which a test plays one end of a handshake. Waits make progress on me.context. */
#pragma once
#include "bootstrap/caller.h"
#include "support/harness.h"

/** Connects, as soon as something listens at the port. */
int dial(int port);

/** Returns a listening socket. The kernel takes its connections. */
int listen_plainly(int *port);

void say(int line, const void *bytes, size_t size);
bool is_readable(int line);
/** Reads until `size` bytes have come or the other end hangs up, and returns how many came. */
size_t hear(int line, void *bytes, size_t size);

/** Sends the opening on a new line, and leaves the rest to caller_advance or finish_call. */
void begin_call(struct caller *caller, const struct protocol *protocol, const char *key, int port, const void *request,
                size_t size);
/** Returns the last result of caller_advance, and closes the line. */
int finish_call(struct caller *caller);
/** Goes as far as to have both proofs, and sends no request. Returns the line. */
int prove_only(const struct protocol *protocol, const char *key, int port);
