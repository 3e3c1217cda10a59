/* A window: each rank's segments, and the keys to them. */
#pragma once
#include "base/extents.h"
#include "job/job.h"
#include <btl/window.h>

enum { MOST_SEGMENTS = 16 };

#define SYMMETRIC BTL_AT(0)

struct btl_window {
    unsigned ranks, count;
    struct key *keys;                        /* `count` for each rank */
    struct btl_endpoint *_Atomic *endpoints; /* each set once its rank's keys have been checked */
    const struct key *own_keys;
    struct btl_team *team;
    const struct failure *_Atomic told_failure;

    struct guard guard; /* protects each segment's `objects` */
    struct {
        struct btl_region *region;
        struct extents objects; /* btl_window_alloc's; of size 0 if the memory is the caller's */
    } segments[MOST_SEGMENTS];
};

/* The peer, key and remote address to which an access goes. */
struct spot {
    struct btl_endpoint *endpoint;
    const struct key *key;
    uint64_t address;
};

/* The fast path of window_locate. Returns false for a bad rank or range, and for a rank that has not been used yet. */
static ALWAYS_INLINE bool window_locate_known(const struct btl_window *window, int rank, uint64_t place, size_t size,
                                              struct spot *spot)
{
    if (unlikely((unsigned)rank >= window->ranks) ||
        unlikely(!(spot->endpoint = load_acquire(&window->endpoints[rank]))))
        return false;
    const struct key *key = &window->keys[(size_t)rank * window->count], *last = key + window->count - 1;
    if (place & SYMMETRIC) {
        const struct key *own = window->own_keys;
        for (; key != last && (place ^ SYMMETRIC) - own->base >= own->size; own++)
            key++;
        place = (place ^ SYMMETRIC) - own->base;
        if (unlikely(place > own->size))
            return false;
    } else {
        for (; unlikely(place >= key->size) && key != last; key++)
            place -= key->size;
    }
    spot->key = key;
    spot->address = key->base + place;
    return within(place, size, 0, key->size);
}

int window_locate(struct btl_context *context, struct btl_window *window, int rank, uint64_t place, size_t size,
                  struct spot *spot);
int window_endpoint(struct btl_window *window, int rank, struct btl_endpoint **endpoint);
