/* One atomic, on the bits of a 32- or 64-bit word. */
#pragma once
#include "contexts.h"
#include "memory.h"

/* These go beside BTL_ADD, BTL_AND, BTL_OR, BTL_XOR and BTL_SWAP. */
enum { OP_READ = BTL_PRODUCT + 1, OP_COMPARE_SWAP };

struct atomic {
    unsigned op;
    size_t size;
    const void *operand, *expected; /* NULL where the operation has none */
    void *result;                   /* or NULL */
    bool waits;                     /* for the result */
};

/* `pe` counts in the world. */
void atomic_far(const char *call, shmem_ctx_t ctx, const void *address, int pe, const struct atomic *atomic);

#define DEFINE_APPLY(bits)                                                                     \
    static ALWAYS_INLINE void apply_##bits(_Atomic uint##bits##_t *word, struct atomic atomic) \
    {                                                                                          \
        uint##bits##_t operand = 0, before = 0;                                                \
        if (atomic.operand)                                                                    \
            memcpy(&operand, atomic.operand, sizeof operand);                                  \
        if (atomic.op == OP_COMPARE_SWAP) {                                                    \
            memcpy(&before, atomic.expected, sizeof before);                                   \
            atomic_compare_exchange_strong(word, &before, operand);                            \
        } else {                                                                               \
            before = atomic.op == OP_READ   ? atomic_load(word)                                \
                     : atomic.op == BTL_ADD ? atomic_fetch_add(word, operand)                  \
                     : atomic.op == BTL_AND ? atomic_fetch_and(word, operand)                  \
                     : atomic.op == BTL_OR  ? atomic_fetch_or(word, operand)                   \
                     : atomic.op == BTL_XOR ? atomic_fetch_xor(word, operand)                  \
                                            : atomic_exchange(word, operand);                  \
        }                                                                                      \
        if (atomic.result)                                                                     \
            memcpy(atomic.result, &before, sizeof before);                                     \
    }

DEFINE_APPLY(32)
DEFINE_APPLY(64)

/* `pe` counts in the context's team. */
static ALWAYS_INLINE void do_atomic(const char *call, shmem_ctx_t ctx, const void *address, int pe,
                                    struct atomic atomic)
{
    pe = world_pe(call, ctx, pe);
    void *near = near_address(address, atomic.size, pe);
    if (!near || unlikely((uintptr_t)address % atomic.size)) {
        /* The copy is made here, so that the near path keeps the fields in registers. */
        struct atomic copy = atomic;
        atomic_far(call, ctx, address, pe, &copy);
        return;
    }
    if (atomic.size == sizeof(uint64_t))
        apply_64(near, atomic);
    else
        apply_32(near, atomic);
    if (atomic.op != OP_READ)
        wake_if_asleep(call, pe);
}

static ALWAYS_INLINE void do_signal(const char *call, shmem_ctx_t ctx, uint64_t *address, enum btl_op op,
                                    uint64_t value, int pe)
{
    do_atomic(call, ctx, address, pe, (struct atomic){op, sizeof value, &value, NULL, NULL, false});
}
