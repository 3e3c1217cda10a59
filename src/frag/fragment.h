/* Fragments: registered buffers that hold one packet each, and a context's free list of them. */
#pragma once
#include "frag/packet.h"
#include "link/link.h"
#include <btl/message.h>

struct fragment {
    struct fragment *next;
    struct fragment_pool *pool;
    struct link_memory *memory;
    unsigned users; /* the program, and the lane or link that is sending it */

    /* Set by whoever sends it. */
    void *sender;
    uint64_t sequence;
    uint32_t size;
    uint8_t form;
    bool watched; /* some operation waits for it to leave */

    struct link_request request;
    struct fragment *next_returned;
    struct btl_fragment lent;
    _Alignas(16) char room[BTL_FRAGMENT_ROOM];
    _Alignas(CACHE_LINE) char packet[];
};

struct fragment_pool {
    struct fragment *free;
    size_t in_use, limit;
    struct fragment *_Atomic returned; /* by other threads */
    struct link *fabric;
    size_t packet_size;
    struct slab *slabs;
};

void fragment_pool_init(struct fragment_pool *pool, struct link *fabric, size_t limit);
void fragment_pool_destroy(struct fragment_pool *pool);

/* Takes back what other threads have returned. */
void fragment_pool_collect(struct fragment_pool *pool);
COLD int fragment_pool_grow(struct fragment_pool *pool);

/* Like fragment_release, from a thread that does not hold the pool's context. */
void fragment_return(struct fragment *fragment);

/* The limit is the caller's to honour, since some packets must go out regardless. */
static inline bool fragment_pool_is_spent(struct fragment_pool *pool)
{
    if (likely(pool->in_use < pool->limit))
        return false;
    fragment_pool_collect(pool);
    return pool->in_use >= pool->limit;
}

/* NULL, with the cause stated, when memory has run out. */
static inline struct fragment *fragment_take(struct fragment_pool *pool)
{
    if (unlikely(!pool->free) && fragment_pool_grow(pool) < 0)
        return NULL;
    struct fragment *fragment = pool->free;
    pool->free = fragment->next;
    pool->in_use++;
    fragment->users = 1;
    return fragment;
}

static inline void fragment_release(struct fragment *fragment)
{
    struct fragment_pool *pool = fragment->pool;
    if (--fragment->users)
        return;
    fragment->next = pool->free;
    pool->free = fragment;
    pool->in_use--;
}

static inline struct packet_header *fragment_header(struct fragment *fragment)
{
    return (struct packet_header *)(void *)fragment->packet;
}

static inline char *fragment_records(struct fragment *fragment)
{
    return fragment->packet + sizeof(struct packet_header);
}
