/* Inspects and damages the shared memory through which this rank sends to a peer. The channel must exist. */
#pragma once
#include <btl/btl.h>
#include <stdbool.h>

/** Whether the peer is polling our rings, and whether it has said that it sleeps. */
bool is_polled_by(btl_endpoint *peer);
bool is_asleep(btl_endpoint *peer);

/** How many slots of the peer's inbox are taken. */
int slots_taken_at(btl_endpoint *peer);

/** How much of our ring for messages takes memory. */
size_t resident_ring_bytes(btl_endpoint *peer);

enum damage {
    DAMAGE_SIZES,    /* well-stamped entries with noise inside, the last up to or past the end of the ring */
    DAMAGE_RECORDS,  /* packets with a sound header and noise for records */
    DAMAGE_SLOT,     /* noise over all of our slot */
    DAMAGE_CONTROLS, /* noise over the words of the inbox that senders write */
    DAMAGES,
};

void scribble(btl_endpoint *peer, enum damage damage, uint64_t seed);
