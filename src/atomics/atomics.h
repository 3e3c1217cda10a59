/* Atomics. A region's key says whose they are, the provider's or the CPU's, and every peer obeys it. */
#pragma once
#include "rdma/rdma.h"

/* Beside enum btl_op, whose BTL_PRODUCT no atomic has. */
enum { ATOMIC_COMPARE_SWAP = BTL_PRODUCT };

/* Values are bit patterns, in the low bytes. */
struct atomic {
    unsigned op;
    enum btl_type type;
    uint64_t operand, expected;
    void *result;
    uint64_t address;
};

static inline bool type_is_wide(enum btl_type type)
{
    return type == BTL_INT64 || type == BTL_UINT64 || type == BTL_DOUBLE;
}

static inline size_t atomic_size(enum btl_type type)
{
    return type_is_wide(type) ? sizeof(uint64_t) : sizeof(uint32_t);
}

static inline unsigned atomic_right(enum btl_type type)
{
    if (type >= BTL_FLOAT)
        return type == BTL_FLOAT ? BTL_ATOMIC_FLOAT : BTL_ATOMIC_DOUBLE;
    return type_is_wide(type) ? BTL_ATOMIC_64 : BTL_ATOMIC_32;
}

static inline bool atomic_exists(unsigned op, enum btl_type type)
{
    if (type < BTL_INT32 || type > BTL_DOUBLE || op > ATOMIC_COMPARE_SWAP)
        return false;
    return type < BTL_FLOAT || op == BTL_ADD || op == BTL_MIN || op == BTL_MAX || op == BTL_SWAP;
}

/* apply.c: returns the earlier value. */
uint64_t atomic_apply(void *place, unsigned op, enum btl_type type, uint64_t operand, uint64_t expected);

/* post.c. `flags` and the key have been checked. */
int atomic_post(struct channel *channel, const struct atomic *atomic, const struct key *key, unsigned flags,
                struct btl_completion *completion);
void atomics_register(struct node *node);
