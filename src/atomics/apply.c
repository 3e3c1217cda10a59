/* The CPU's atomics. */
#include "atomics/atomics.h"

union value {
    uint64_t bits;
    int64_t int64;
    uint32_t uint32;
    int32_t int32;
    float single;
    double real;
};

static bool is_less(enum btl_type type, union value a, union value b)
{
    switch (type) {
    case BTL_INT32:
        return a.int32 < b.int32;
    case BTL_UINT32:
        return a.uint32 < b.uint32;
    case BTL_INT64:
        return a.int64 < b.int64;
    case BTL_FLOAT:
        return a.single < b.single;
    case BTL_DOUBLE:
        return a.real < b.real;
    default:
        return a.bits < b.bits;
    }
}

/* Computes the operations that have no atomic instruction, for a loop of compare-and-swap. */
static uint64_t combine(unsigned op, enum btl_type type, union value current, union value operand)
{
    if (op == BTL_MIN)
        return is_less(type, operand, current) ? operand.bits : current.bits;
    if (op == BTL_MAX)
        return is_less(type, current, operand) ? operand.bits : current.bits;
    if (type == BTL_FLOAT)
        current.single += operand.single;
    else
        current.real += operand.real;
    return current.bits;
}

#define DEFINE_APPLY(name, word)                                                                             \
    static word name(_Atomic(word) *place, unsigned op, enum btl_type type, word operand, word expected)     \
    {                                                                                                        \
        if (op == BTL_ADD && type < BTL_FLOAT)                                                               \
            return atomic_fetch_add(place, operand);                                                         \
        switch (op) {                                                                                        \
        case BTL_AND:                                                                                        \
            return atomic_fetch_and(place, operand);                                                         \
        case BTL_OR:                                                                                         \
            return atomic_fetch_or(place, operand);                                                          \
        case BTL_XOR:                                                                                        \
            return atomic_fetch_xor(place, operand);                                                         \
        case BTL_SWAP:                                                                                       \
            return atomic_exchange(place, operand);                                                          \
        case ATOMIC_COMPARE_SWAP:                                                                            \
            atomic_compare_exchange_strong(place, &expected, operand);                                       \
            return expected;                                                                                 \
        default:                                                                                             \
            expected = load_relaxed(place);                                                                  \
            while (!atomic_compare_exchange_weak(                                                            \
                place, &expected, (word)combine(op, type, (union value){expected}, (union value){operand}))) \
                continue;                                                                                    \
            return expected;                                                                                 \
        }                                                                                                    \
    }

DEFINE_APPLY(apply_32, uint32_t)
DEFINE_APPLY(apply_64, uint64_t)

uint64_t atomic_apply(void *place, unsigned op, enum btl_type type, uint64_t operand, uint64_t expected)
{
    if (type_is_wide(type))
        return apply_64(place, op, type, operand, expected);
    return apply_32(place, op, type, (uint32_t)operand, (uint32_t)expected);
}
