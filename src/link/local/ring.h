/* A ring of packets with one writer and one reader, in memory that both map. tests/model/local.pml models it.
 *
 * An entry is a packet, padded to whole cache lines, with a stamp in place of its first word. The stamp holds the
 * entry's position and size, and is stored last, so a writer that dies at any point has published either all of an
 * entry or none. The reader writes nothing into the ring, so the line that it polls stays in its cache until the writer
 * takes it. */
#pragma once
#include "base/util.h"

/* In place of a size: the next entry stands at the start of the ring. */
#define RING_WRAP UINT32_MAX

/* One side's private view. Positions count bytes, and wrap at 2^32. */
struct ring {
    char *bytes;
    uint32_t size; /* a power of two, at least twice the largest entry */
    uint32_t position;
    uint32_t freed;            /* the writer's latest sight of `shared_freed` */
    uint32_t reading;          /* how many packets the reader has lent out */
    atomic_uint *shared_freed; /* the reader is done with all before this position */
};

static inline _Atomic uint64_t *ring_stamp(const struct ring *ring, uint32_t position)
{
    return (_Atomic uint64_t *)(void *)(ring->bytes + (position & (ring->size - 1)));
}

/* Never 0, which is what a fresh ring holds. */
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

/* Publishes `span` bytes. The line after them may hold an old packet's bytes, which must not pass for a stamp. */
static ALWAYS_INLINE void ring_publish(struct ring *ring, uint32_t size, uint32_t span)
{
    uint32_t next = ring->position + span;
    if (unlikely(load_relaxed(ring_stamp(ring, next)) >> 32 == ring_mark(next)))
        store_relaxed(ring_stamp(ring, next), 0);
    store_release(ring_stamp(ring, ring->position), (uint64_t)ring_mark(ring->position) << 32 | size);
    ring->position = next;
    __builtin_prefetch(ring_stamp(ring, next + CACHE_LINE)); /* for the look above, next time */
}

/* One line always stays free, for ring_publish to look at. */
static ALWAYS_INLINE bool ring_has_room(struct ring *ring, uint32_t span)
{
    if (likely(ring->position + span - ring->freed < ring->size))
        return true;
    ring->freed = load_acquire(ring->shared_freed);
    return ring->position + span - ring->freed < ring->size;
}

/* The short way for a packet, of whole words, that fits one line. False if it must take the long one. */
static ALWAYS_INLINE bool ring_write_line(struct ring *ring, const void *packet, size_t size)
{
    enum { WORD = sizeof(uint64_t), HEAD = 5 * WORD };
    if (size - HEAD > CACHE_LINE - HEAD || ring->position + CACHE_LINE - ring->freed >= ring->size)
        return false;
    /* Word by word, as they were stored just now: a wider load would wait for those stores to finish. */
    const volatile uint64_t *from = packet;
    uint64_t *to = (uint64_t *)ring_stamp(ring, ring->position);
    to[1] = from[1], to[2] = from[2], to[3] = from[3], to[4] = from[4];
    for (size_t i = HEAD / WORD; i < size / WORD; i++)
        to[i] = from[i];
    ring_publish(ring, (uint32_t)size, CACHE_LINE);
    return true;
}

static ALWAYS_INLINE bool ring_write(struct ring *ring, const void *packet, size_t size)
{
    uint32_t span = ring_entry_size(size), to_end = ring_to_end(ring);
    if (unlikely(span > to_end)) {
        if (!ring_has_room(ring, to_end + span))
            return false;
        ring_publish(ring, RING_WRAP, to_end);
    } else if (!ring_has_room(ring, span)) {
        return false;
    }
    memcpy((uint64_t *)ring_stamp(ring, ring->position) + 1, (const uint64_t *)packet + 1, size - sizeof(uint64_t));
    ring_publish(ring, (uint32_t)size, span);
    return true;
}

/* Whether an entry stands at the reader's position. Its size is the writer's word, and has yet to be checked. */
static ALWAYS_INLINE bool ring_peek(const struct ring *ring, uint32_t *size)
{
    uint64_t stamp = load_acquire(ring_stamp(ring, ring->position));
    *size = (uint32_t)stamp;
    return stamp >> 32 == ring_mark(ring->position);
}
