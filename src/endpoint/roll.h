/* The peer table's own steps, for this folder alone. The caller of each holds the table's guard. */
#pragma once
#include "endpoint/peers.h"

/* Makes an endpoint with `room` bytes for its address, which starts as `head->size` bytes from `bytes`. It is listed
 * under `name` unless that is NULL. It has no user yet: the caller adds one before it lets go of the guard. */
int roll_create(struct peers *peers, const struct address *head, const void *bytes, size_t room,
                const struct peer_name *name, struct btl_endpoint **created);
struct btl_endpoint *roll_find(const struct peers *peers, struct peer_name name);
void roll_unlist(struct btl_endpoint *endpoint);
void roll_set_stranger(struct btl_endpoint *endpoint, bool stranger);
void roll_keep(struct btl_endpoint *endpoint);
/* Does endpoint_fail. */
void roll_fail(struct btl_endpoint *endpoint, int status);
void roll_note_end(struct btl_endpoint *endpoint);
