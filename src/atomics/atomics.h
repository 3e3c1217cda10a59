/* Atomics. A region's key says whose they are, the provider's or the CPU's, and every peer obeys it. */
#pragma once
#include "rdma/rdma.h"

/* An atomic's operation is an enum btl_op or this. No atomic multiplies, so that number is free. */
enum { ATOMIC_COMPARE_SWAP = BTL_PRODUCT };

/* The operands are bit patterns, which a 32-bit type keeps in their low halves. */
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
void atomics_register(struct shared_state *shared);

static inline uint64_t atomic_operand(const void *operand, enum btl_type type)
{
    uint64_t wide;
    uint32_t narrow;
    if (type_is_wide(type))
        return *(uint64_t *)memcpy(&wide, operand, sizeof wide);
    return *(uint32_t *)memcpy(&narrow, operand, sizeof narrow);
}

static inline bool atomic_is_wide_addition(enum btl_op op, enum btl_type type)
{
    return op == BTL_ADD && (type == BTL_INT64 || type == BTL_UINT64);
}

/* The commonest atomic, when it is one instruction on mapped memory. Its key has been checked. */
static ALWAYS_INLINE bool atomic_add_at_once(struct btl_context *context, const struct btl_endpoint *endpoint,
                                             const void *operand, void *result, uint64_t address, const struct key *key,
                                             struct btl_completion *completion, bool waits)
{
    if (!key->heap_offset || (key->access & BTL_ACCUMULATE) || address % sizeof(uint64_t) ||
        unlikely(!lock_take_quickly(&context->lock)))
        return false;
    struct worker *worker = &context->worker;
    void *place =
        !waits || context_may_skip_wait(context) ? mapped_at_once(worker, endpoint, key, address, true) : NULL;
    if (likely(place)) {
        uint64_t before = atomic_fetch_add((_Atomic uint64_t *)place, atomic_operand(operand, BTL_UINT64));
        if (result)
            memcpy(result, &before, sizeof before);
        worker_count(worker, COUNT_atomics, 1);
        completion_pass(worker, completion);
    }
    lock_leave_quickly(&context->lock);
    return place;
}
