/* A stock: blocks of one size that have been used, and are kept for the next user. All zeros is an empty one. */
#pragma once
#include "base/util.h"
#include <stdlib.h>

/* A spare block's first word leads to the next. The rest of it keeps its contents. */
struct __attribute__((may_alias)) spare_block {
    struct spare_block *next;
};

struct stock {
    struct spare_block *first;
};

/* Returns NULL if the stock is empty. */
static ALWAYS_INLINE void *stock_pop(struct stock *stock)
{
    struct spare_block *block = stock->first;
    if (likely(block))
        stock->first = block->next;
    return block;
}

/* Returns NULL when memory has run out. */
static ALWAYS_INLINE void *stock_take(struct stock *stock, size_t size)
{
    return likely(stock->first) ? stock_pop(stock) : malloc(size);
}

static ALWAYS_INLINE void stock_put(struct stock *stock, void *block)
{
    ((struct spare_block *)block)->next = stock->first;
    stock->first = block;
}

/* Puts new blocks into a stock that has run out, several at once so that its user soon stops allocating. Returns
 * whether it has any. */
static inline bool stock_refill(struct stock *stock, size_t size)
{
    enum { BATCH = 32 };
    void *block;
    for (int count = likely(stock->first) ? 0 : BATCH; count && (block = malloc(size)); count--)
        stock_put(stock, block);
    return stock->first;
}

/* For blocks that came from malloc. */
static inline void stock_free(struct stock *stock)
{
    while (stock->first)
        free(stock_pop(stock));
}
