/* A worker's memory for messages. Blocks are used again, because malloc would give their pages back, and each message
 * would then fault them in anew. Up to `prefetch` bytes are kept until the next keepalive check. */
#pragma once
#include "channel/channel.h"

/* So much is kept for good. It holds a whole budget of unexpected messages. */
enum { LEAST_SPARE = 1 << 20 };

struct blocks {
    size_t spare_bytes;
    struct stock orders[64]; /* by the logarithm of their size */
};

static ALWAYS_INLINE struct blocks *blocks_of(const struct worker *worker)
{
    return FLOOR_OF(struct blocks, worker->blocks);
}

static ALWAYS_INLINE unsigned block_order(size_t size)
{
    return 64 - (unsigned)__builtin_clzll((size - 1) | (CACHE_LINE - 1));
}

/* Returns NULL if no block of that size is spare. */
static ALWAYS_INLINE void *block_reuse(struct worker *worker, size_t size)
{
    void *block = stock_pop(&blocks_of(worker)->orders[block_order(size)]);
    if (likely(block))
        blocks_of(worker)->spare_bytes -= (size_t)1 << block_order(size);
    return block;
}

/* `size` is from 1 to PTRDIFF_MAX. Returns NULL when memory has run out. A block may also be given to free. */
static ALWAYS_INLINE void *block_take(struct worker *worker, size_t size)
{
    void *block = block_reuse(worker, size);
    return likely(block) ? block : aligned_alloc(CACHE_LINE, (size_t)1 << block_order(size));
}

static ALWAYS_INLINE void block_put(struct worker *worker, void *block, size_t size)
{
    unsigned order = block_order(size);
    size_t spare_bytes = blocks_of(worker)->spare_bytes + ((size_t)1 << order);
    if (unlikely(spare_bytes > LEAST_SPARE && spare_bytes > worker->shared->params.prefetch)) {
        free(block);
        return;
    }
    blocks_of(worker)->spare_bytes = spare_bytes;
    stock_put(&blocks_of(worker)->orders[order], block);
}

static inline void blocks_free_spares(struct worker *worker)
{
    struct blocks *blocks = blocks_of(worker);
    if (blocks->spare_bytes <= LEAST_SPARE && !worker->closing)
        return;
    for (size_t order = 0; order < COUNT_OF(blocks->orders); order++)
        stock_free(&blocks->orders[order]);
    blocks->spare_bytes = 0;
}
