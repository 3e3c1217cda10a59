/* Fragments: registered buffers that hold one packet each, and a context's free list of them. */
#pragma once
#include "base/stock.h"
#include "link/link.h"
#include "wire/packet.h"
#include <btl/message.h>

/* What the channel that sends a fragment keeps in it. */
struct sending {
    struct fragment *next;
    struct channel *channel;
    struct link_route *route; /* on which the link has it */
    uint64_t sequence;
    uint32_t size;
    uint8_t form;
    bool awaited; /* some operation waits for the packet to leave */
};

struct fragment {
    struct spare_block spare;
    struct fragment_pool *pool;
    struct link_memory *memory;
    unsigned users; /* the program, and the lane or link that is sending it */
    struct sending sending;
    struct link_request request;
    struct fragment *next_returned;
    struct btl_fragment lent;
    _Alignas(16) char room[BTL_FRAGMENT_ROOM];
    _Alignas(CACHE_LINE) char packet[];
};

struct fragment_pool {
    struct stock free;
    size_t in_use, limit;
    size_t kept; /* of those in use, how many are kept for resending; credits bound these, and the limit does not */
    struct fragment *_Atomic returned; /* given back by other threads */
    struct link *fabric;
    size_t packet_size;
    struct slab *slabs;
};

void fragment_pool_init(struct fragment_pool *pool, struct link *fabric, size_t limit);
/* For a fabric that has opened after the pool. Fragments keep their size, which may be less than its long_packet. */
int fragment_pool_set_fabric(struct fragment_pool *pool, struct link *fabric);
void fragment_pool_destroy(struct fragment_pool *pool);

/* Takes back what other threads have returned. */
void fragment_pool_collect(struct fragment_pool *pool);
COLD int fragment_pool_grow(struct fragment_pool *pool);

/* Like fragment_release, from a thread that does not hold the pool's context. */
void fragment_return(struct fragment *fragment);

/* Whether the pool's limit is reached, even with what other threads have returned. fragment_take does not look at it,
 * because some packets must go out regardless. */
static inline bool fragment_pool_is_spent(struct fragment_pool *pool)
{
    if (likely(pool->in_use - pool->kept < pool->limit))
        return false;
    fragment_pool_collect(pool);
    return pool->in_use - pool->kept >= pool->limit;
}

/* Returns NULL, with the cause stated, when memory has run out. */
static inline struct fragment *fragment_take(struct fragment_pool *pool)
{
    if (unlikely(!pool->free.first) && fragment_pool_grow(pool) < 0)
        return NULL;
    struct fragment *fragment = stock_pop(&pool->free);
    pool->in_use++;
    fragment->users = 1;
    return fragment;
}

static inline void fragment_begin_sending(struct fragment *fragment, struct sending sending)
{
    fragment->sending = sending;
}

static inline struct fragment *fragment_hold(struct fragment *fragment)
{
    fragment->users++;
    return fragment;
}

static inline void fragment_release(struct fragment *fragment)
{
    struct fragment_pool *pool = fragment->pool;
    if (--fragment->users)
        return;
    stock_put(&pool->free, fragment);
    pool->in_use--;
}

static inline struct fragment *fragment_keep(struct fragment *fragment)
{
    fragment->pool->kept++;
    return fragment_hold(fragment);
}

static inline void fragment_release_kept(struct fragment *fragment)
{
    fragment->pool->kept--;
    fragment_release(fragment);
}

static inline struct packet_header *fragment_header(struct fragment *fragment)
{
    return (struct packet_header *)(void *)fragment->packet;
}

static inline char *fragment_records(struct fragment *fragment)
{
    return fragment->packet + sizeof(struct packet_header);
}

/* The program's view of a fragment: the body of the packet's one record. */
static inline struct btl_fragment *fragment_lend(struct fragment *fragment)
{
    fragment->lent = (struct btl_fragment){(char *)record_head(fragment_records(fragment)), fragment->room};
    return &fragment->lent;
}
