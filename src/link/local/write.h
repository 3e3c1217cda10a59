/* Building a packet in a peer's ring. These are inline, because they are most of the cost of an inline send. */
#pragma once
#include "link/local/local.h"

COLD void local_alert(struct local_route *route);
char *local_claim_large(struct local_route *route, struct ring *ring, size_t size);

/* Gives the place of a stream's next packet, or NULL while the ring is full. The first word there is the ring's own. */
static ALWAYS_INLINE char *local_claim(struct link_route *base, unsigned stream, size_t size)
{
    struct ring *ring = &local_route_of(base)->rings[stream];
    return size <= LOCAL_GATHER ? ring_claim(ring, size) : local_claim_large(local_route_of(base), ring, size);
}

/* Publishes that packet, and makes sure that the reader notices. The reader changes `polled` or `sleeping` and then
 * checks the rings. We write the ring and then check those flags, so at least one side sees the other's store. */
static ALWAYS_INLINE void local_publish(struct link_route *base, unsigned stream, size_t size)
{
    struct local_route *route = local_route_of(base);
    struct ring *ring = &route->rings[stream];
    if (size > LOCAL_GATHER && route->chunk) {
        ring_publish(ring, route->chunk << CHUNK_SHIFT | (uint32_t)size, CACHE_LINE);
        route->chunk = 0;
    } else {
        ring_publish(ring, (uint32_t)size, ring_entry_size(size));
    }
    base->next_place[stream] = ring->at;
    full_fence();
    if (unlikely(!load_relaxed(&route->slot->polled) || load_relaxed(&route->inbox->sleeping)))
        local_alert(route);
}
