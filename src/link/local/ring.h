/* A ring of packets with one writer and one reader, in memory that both map. tests/model/local.pml models it.
 *
 * An entry is a packet, padded to whole cache lines, with a stamp in place of its first word. The stamp holds the
 * entry's position and size, and is stored last, so a writer that dies at any point has published either all of an
 * entry or none. The reader writes nothing into the ring, so the line that it polls stays in its cache until the writer
 * takes it. */
#pragma once
#include "base/util.h"

/* A stamp with this size says that the next entry stands at the start of the ring. */
#define RING_WRAP UINT32_MAX

/* While the reader keeps up, the writer wraps after this much, so that the rest of the ring takes no memory. */
enum { RING_USUAL_SIZE = 16 << 10, RING_USUAL_LAG = 1 << 10 };

/* One side's private view. Positions count bytes, and wrap at 2^32. */
struct ring {
    char *bytes;
    _Atomic uint64_t *at; /* the stamp at `position` */
    uint32_t size;        /* a power of two, at least twice the largest entry */
    uint32_t position;
    uint32_t freed;            /* the writer's last reading of `shared_freed` */
    uint32_t limit;            /* the writer may put entries up to this position with no further check */
    uint32_t reach;            /* how far into the ring the writer has come since it last gave pages back */
    uint32_t reading;          /* packets being delivered now; their space must not be freed */
    atomic_uint *shared_freed; /* the reader is done with everything before this position */
};

static inline _Atomic uint64_t *ring_stamp(const struct ring *ring, uint32_t position)
{
    return (_Atomic uint64_t *)(void *)(ring->bytes + (position & (ring->size - 1)));
}

static ALWAYS_INLINE void ring_advance(struct ring *ring, uint32_t span)
{
    ring->position += span;
    ring->at = ring_stamp(ring, ring->position);
}

/* A position as a stamp holds it. It is never 0, so the zeros of a fresh ring do not pass for a stamp. */
static inline uint32_t ring_mark(uint32_t position)
{
    return position | 1;
}

static inline uint32_t ring_entry_size(size_t packet_size)
{
    return (uint32_t)round_up(packet_size, CACHE_LINE);
}

static inline uint32_t ring_to_end(const struct ring *ring)
{
    return ring->size - (ring->position & (ring->size - 1));
}

/* Publishes an entry of `span` bytes. The line after it may hold an old packet's bytes, which are cleared first if they
 * would pass for the next stamp. */
static ALWAYS_INLINE void ring_publish(struct ring *ring, uint32_t size, uint32_t span)
{
    _Atomic uint64_t *stamp = ring->at;
    uint64_t word = (uint64_t)ring_mark(ring->position) << 32 | size;
    ring_advance(ring, span);
    _Atomic uint64_t *next = ring->at;
    uint32_t mark = ring_mark(ring->position);
    if (unlikely(load_relaxed(next) >> 32 == mark))
        store_relaxed(next, 0);
    store_release(stamp, word);
    __builtin_prefetch((const char *)next + CACHE_LINE); /* the next call checks this line */
}

/* One cache line always stays free, because ring_publish checks the line after each entry. */
static ALWAYS_INLINE bool ring_has_room(struct ring *ring, uint32_t span)
{
    if (likely(ring->position + span - ring->freed < ring->size))
        return true;
    ring->freed = load_acquire(ring->shared_freed);
    return ring->position + span - ring->freed < ring->size;
}

/* Reading the reader's position costs a cache miss, so it is done only when an entry would cross a multiple of
 * RING_USUAL_SIZE. */
static ALWAYS_INLINE bool ring_should_wrap_early(struct ring *ring, uint32_t span)
{
    uint32_t offset = ring->position & (ring->size - 1);
    if (offset <= span || (offset - 1) / RING_USUAL_SIZE == (offset + span - 1) / RING_USUAL_SIZE)
        return false;
    ring->freed = load_acquire(ring->shared_freed);
    return ring->position - ring->freed <= span + RING_USUAL_LAG && ring_has_room(ring, ring_to_end(ring) + span);
}

static NOINLINE __attribute__((unused)) bool ring_make_room(struct ring *ring, uint32_t span)
{
    uint32_t to_end = ring_to_end(ring);
    if (span > to_end || ring_should_wrap_early(ring, span)) {
        if (!ring_has_room(ring, to_end + span))
            return false;
        ring_publish(ring, RING_WRAP, to_end);
    } else if (!ring_has_room(ring, span)) {
        return false;
    }
    uint32_t end = ring->position + span, room = ring->freed + ring->size - CACHE_LINE - end;
    ring->limit = end + (uint32_t)min_u64(room, -end % RING_USUAL_SIZE);
    ring->reach = (uint32_t)max_u64(ring->reach, ring->size - ring_to_end(ring) + span);
    return true;
}

/* Gives the place of the next entry, which the writer fills in after its first word and then publishes; or NULL. */
static ALWAYS_INLINE char *ring_claim(struct ring *ring, size_t size)
{
    uint32_t span = ring_entry_size(size);
    if (unlikely(ring->limit - ring->position < span) && !ring_make_room(ring, span))
        return NULL;
    return never_null((char *)ring->at);
}

/* Whether an entry stands at the reader's position. `size` comes from the peer, so the caller must check it. */
static ALWAYS_INLINE bool ring_peek(const struct ring *ring, uint32_t *size)
{
    uint64_t stamp = load_acquire(ring->at);
    *size = (uint32_t)stamp;
    return stamp >> 32 == ring_mark(ring->position);
}
