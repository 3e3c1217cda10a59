/* What the tests of btl/tag.h share. */
#pragma once
#include "support/harness.h"
#include <stdlib.h>
#include <string.h>

#define TAGGED btl_tag_context(me.module)
#define EXACT BTL_TAG_EXACT

/* The ways in which a message travels. */
enum form { EMPTY, TINY, WHOLE, IN_PARTS, LARGE, SYNC, SYNC_FULL, FORMS };

size_t size_of(enum form form);
/* The flags that a send needs to take that form. */
unsigned flags_of(enum form form);
/* Whether the send ends with no receive. */
bool is_eager(enum form form);

/* A send or a receive with a buffer of its own, which stays in place until it has ended. */
struct transfer {
    struct btl_completion done;
    struct btl_tag_info info;
    char *data;
    size_t size;
};

/* The bytes are the pattern of `seed`. */
void start_send(struct transfer *send, btl_endpoint *to, uint64_t tag, size_t size, unsigned flags, uint64_t seed);
/* The form is the seed. */
void start_form(struct transfer *send, btl_endpoint *to, uint64_t tag, enum form form);
/* Zeroed bytes follow the room, so that an overrun shows. */
void make_room(struct transfer *receive, size_t size);
void start_receive(struct transfer *receive, btl_endpoint *from, uint64_t tag, uint64_t mask, size_t size);

/* Waits, frees the buffer, and returns the status. */
int end_transfer(struct transfer *transfer);
/* As end_transfer, for a receive that must have as much of a message of `size` bytes as fits. */
void end_receive(struct transfer *receive, size_t size, uint64_t seed);

/* Makes progress until a message with this tag waits. All that its sender sent before has then come too. */
struct btl_tag_info await_unexpected(btl_endpoint *from, uint64_t tag);

#define END(transfer) (note_place(HERE), end_transfer(transfer))
#define END_RECEIVE(receive, size, seed) (note_place(HERE), end_receive(receive, size, seed))
