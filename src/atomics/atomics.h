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
    if (!key->heap_offset || address % sizeof(uint64_t) || unlikely(!lock_take_quickly(&context->lock)))
        return false;
    struct hub *hub = &context->hub;
    void *place = !waits || context_may_skip_wait(context) ? mapped_at_once(hub, endpoint, key, address) : NULL;
    if (likely(place)) {
        uint64_t before = atomic_fetch_add((_Atomic uint64_t *)place, atomic_operand(operand, BTL_UINT64));
        if (result)
            memcpy(result, &before, sizeof before);
        if (WEAK_ORDER)
            hub->unfenced = true;
        tally(&hub->counters.atomics, 1);
        completion_pass(hub, completion);
    }
    lock_leave_quickly(&context->lock);
    return place;
}
