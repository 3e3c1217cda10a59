/* The atomics, and the signal calls that are atomics. */
#include "atomics.h"

/* A float is only read or replaced, so its bits can travel as an integer. */
void atomic_far(const char *call, shmem_ctx_t ctx, const void *address, int pe, const struct atomic *atomic)
{
    struct place place = place_of(call, address, atomic->size, pe, atomic->op == OP_READ ? READS : WRITES);
    struct btl_completion *completion = atomic->waits ? BTL_BLOCKING : NULL;
    enum btl_type type = atomic->size == sizeof(uint64_t) ? BTL_UINT64 : BTL_UINT32;
    btl_context *context = context_of(ctx);
    if ((uintptr_t)address % atomic->size)
        die("%p, for PE %d, is not aligned to its %zu bytes", address, pe, atomic->size);
    if (!place.window && atomic->result)
        memcpy(atomic->result, address, atomic->size);
    else if (atomic->op == OP_READ)
        must(btl_window_atomic_read(context, place.window, pe, place.offset, type, atomic->result, completion));
    else if (atomic->op == OP_COMPARE_SWAP)
        must(btl_window_compare_swap(context, place.window, pe, place.offset, type, atomic->expected, atomic->operand,
                                     atomic->result, completion));
    else
        must(btl_window_atomic(context, place.window, pe, place.offset, (enum btl_op)atomic->op, type, atomic->operand,
                               atomic->result, completion));
}

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in parentheses
/* The bodies of the three forms: with no result, with one that is returned, and with one that `fetch` gets later. */
#define UPDATE(T, op, address, operand) \
    do_atomic(CALL, ctx, address, pe, (struct atomic){op, sizeof(T), operand, NULL, NULL, false})
#define FETCH(T, op, address, operand, expected) \
    T before; \
    do_atomic(CALL, ctx, address, pe, (struct atomic){op, sizeof(T), operand, expected, &before, true}); \
    return before
#define FETCH_LATER(T, op, address, operand, expected) \
    do_atomic(CALL, ctx, address, pe, (struct atomic){op, sizeof(T), operand, expected, fetch, false})

#define DEFINE_UPDATE(name, T, suffix, op) \
    DEFINE_BOTH(void, name##_atomic##suffix, (T *dest, T value, int pe), UPDATE(T, op, dest, &value)) \
    DEFINE_BOTH(T, name##_atomic_fetch##suffix, (T *dest, T value, int pe), FETCH(T, op, dest, &value, NULL)) \
    DEFINE_BOTH(void, name##_atomic_fetch##suffix##_nbi, (T *fetch, T *dest, T value, int pe), \
                FETCH_LATER(T, op, dest, &value, NULL))

#define DEFINE_AMO(name, T, a) \
    DEFINE_UPDATE(name, T, _add, BTL_ADD) \
    DEFINE_BOTH(void, name##_atomic_inc, (T *dest, int pe), UPDATE(T, BTL_ADD, dest, &(T){1})) \
    DEFINE_BOTH(T, name##_atomic_fetch_inc, (T *dest, int pe), FETCH(T, BTL_ADD, dest, &(T){1}, NULL)) \
    DEFINE_BOTH(void, name##_atomic_fetch_inc_nbi, (T *fetch, T *dest, int pe), \
                FETCH_LATER(T, BTL_ADD, dest, &(T){1}, NULL)) \
    DEFINE_BOTH(T, name##_atomic_compare_swap, (T *dest, T cond, T value, int pe), \
                FETCH(T, OP_COMPARE_SWAP, dest, &value, &cond)) \
    DEFINE_BOTH(void, name##_atomic_compare_swap_nbi, (T *fetch, T *dest, T cond, T value, int pe), \
                FETCH_LATER(T, OP_COMPARE_SWAP, dest, &value, &cond))

#define DEFINE_EXTENDED(name, T, a) \
    DEFINE_BOTH(T, name##_atomic_fetch, (const T *source, int pe), FETCH(T, OP_READ, source, NULL, NULL)) \
    DEFINE_BOTH(void, name##_atomic_fetch_nbi, (T *fetch, const T *source, int pe), \
                FETCH_LATER(T, OP_READ, source, NULL, NULL)) \
    DEFINE_BOTH(void, name##_atomic_set, (T *dest, T value, int pe), UPDATE(T, BTL_SWAP, dest, &value)) \
    DEFINE_BOTH(T, name##_atomic_swap, (T *dest, T value, int pe), FETCH(T, BTL_SWAP, dest, &value, NULL)) \
    DEFINE_BOTH(void, name##_atomic_swap_nbi, (T *fetch, T *dest, T value, int pe), \
                FETCH_LATER(T, BTL_SWAP, dest, &value, NULL))

#define DEFINE_BITWISE(name, T, a) \
    DEFINE_UPDATE(name, T, _and, BTL_AND) DEFINE_UPDATE(name, T, _or, BTL_OR) DEFINE_UPDATE(name, T, _xor, BTL_XOR)

BTLSHMEM_AMO(DEFINE_AMO, _)
BTLSHMEM_EXTENDED(DEFINE_EXTENDED, _)
BTLSHMEM_BITWISE(DEFINE_BITWISE, _)

DEFINE_BOTH(void, signal_add, (uint64_t *sig_addr, uint64_t signal, int pe),
            do_signal(CALL, ctx, sig_addr, BTL_ADD, signal, pe))
DEFINE_BOTH(void, signal_set, (uint64_t *sig_addr, uint64_t signal, int pe),
            do_signal(CALL, ctx, sig_addr, BTL_SWAP, signal, pe))
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on
