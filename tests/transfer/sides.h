/* Sends and receives of every shape, whose packers check what the library asks of them. */
#pragma once
#include "tag/fixture.h"

enum layout { PLAIN, LIST, PACKED, SHAPES };

/* One side of a message. It stays in place for as long as the library might wrongly call its packer. */
struct side {
    struct btl_packer packer;
    struct transfer transfer;
    enum layout shape;
    atomic_size_t seen; /* the bytes that have passed through the packer */
    atomic_bool is_in_use, has_ended;
    /* Unless it is 0, the packer stops in the library's midst at each multiple of this offset, at most
     * `stops` times. */
    size_t stop_every;
    unsigned stops;
};

/* What the ranks share about the stops. A packer goes on once `opened` has caught up with its own count of stops. */
struct gate {
    atomic_uint reached, opened;
};

#define GATE ((struct gate *)me.scratch)

/* The caller has set the side's shape and stops, and zeroed the rest. The bytes are the pattern of `tag`. */
void side_send(struct side *side, btl_endpoint *to, uint64_t tag, size_t size, unsigned flags);
void side_receive(struct side *side, btl_endpoint *from, uint64_t tag, size_t room);
/* Waits for the message, and claims it before it receives it. */
void side_claim(struct side *side, btl_endpoint *from, uint64_t tag, size_t room);

/* Waits, overwrites and frees the buffer, and returns the status. The packer must not run afterwards. */
int side_end(struct side *side);
/* As side_end, for a receive that must have as much of its message as fits. */
void side_end_receive(struct side *side, uint64_t tag, size_t size);

/* Both of two ranks call it. Afterwards their link is connected, and neither is inside the library. */
void exchange_greetings(void);
