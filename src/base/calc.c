#include "base/calc.h"

/* The tail of an array is computed with the same formulas, on vectors of one element, so it gets the same bits. */
#define SELECT(mask, a, b) ((__typeof__(a))(((mask) & (__typeof__(mask))(a)) | (~(mask) & (__typeof__(mask))(b))))
#define FORMULA_ADD(a, b) ((a) + (b))
#define FORMULA_PRODUCT(a, b) ((a) * (b))
#define FORMULA_AND(a, b) ((a) & (b))
#define FORMULA_OR(a, b) ((a) | (b))
#define FORMULA_XOR(a, b) ((a) ^ (b))
#define FORMULA_MIN(a, b) SELECT((b) < (a), b, a)
#define FORMULA_MAX(a, b) SELECT((b) > (a), b, a)

#define LOOP(op, element, bytes)                                      \
    for (; at + (bytes) <= size; at += (bytes)) {                     \
        __typeof__(element) __attribute__((vector_size(bytes))) a, b; \
        memcpy(&a, (const char *)left + at, bytes);                   \
        memcpy(&b, (const char *)right + at, bytes);                  \
        a = FORMULA_##op(a, b);                                       \
        memcpy((char *)result + at, &a, bytes);                       \
    }

#define KERNEL(width, op, element)                                                                         \
    TARGET_##width static void op##_##element##_##width(void *result, const void *left, const void *right, \
                                                        size_t count, void *data)                          \
    {                                                                                                      \
        (void)data;                                                                                        \
        size_t at = 0, size = count * sizeof(element);                                                     \
        LOOP(op, element, BYTES_##width)                                                                   \
        LOOP(op, element, sizeof(element))                                                                 \
    }

/* Signed integers use the unsigned kernels except for min and max: the bits are the same, and overflow is defined. */
// clang-format off
#define EACH_INTEGER_OP(X, width, bits) \
    X(width, ADD, uint##bits##_t) X(width, PRODUCT, uint##bits##_t) X(width, AND, uint##bits##_t) \
    X(width, OR, uint##bits##_t) X(width, XOR, uint##bits##_t) X(width, MIN, uint##bits##_t) \
    X(width, MAX, uint##bits##_t) X(width, MIN, int##bits##_t) X(width, MAX, int##bits##_t)
#define EACH_REAL_OP(X, width, real) X(width, ADD, real) X(width, PRODUCT, real) X(width, MIN, real) X(width, MAX, real)
#define KERNELS(width) \
    EACH_INTEGER_OP(KERNEL, width, 8) EACH_INTEGER_OP(KERNEL, width, 16) EACH_INTEGER_OP(KERNEL, width, 32) \
    EACH_INTEGER_OP(KERNEL, width, 64) EACH_REAL_OP(KERNEL, width, float) EACH_REAL_OP(KERNEL, width, double)

#define ENTRY(width, op, element) [BTL_##op] = op##_##element##_##width,
#define INTEGER_ROW(width, plain, ordered) \
    {ENTRY(width, ADD, plain) ENTRY(width, PRODUCT, plain) ENTRY(width, AND, plain) ENTRY(width, OR, plain) \
     ENTRY(width, XOR, plain) ENTRY(width, MIN, ordered) ENTRY(width, MAX, ordered)}
#define INTEGER_ROWS(width, bits) \
    [BTL_INT##bits] = INTEGER_ROW(width, uint##bits##_t, int##bits##_t), \
    [BTL_UINT##bits] = INTEGER_ROW(width, uint##bits##_t, uint##bits##_t),
#define TABLE(width) [CALC_##width] = { \
    INTEGER_ROWS(width, 8) INTEGER_ROWS(width, 16) INTEGER_ROWS(width, 32) INTEGER_ROWS(width, 64) \
    [BTL_FLOAT] = {EACH_REAL_OP(ENTRY, width, float)}, [BTL_DOUBLE] = {EACH_REAL_OP(ENTRY, width, double)}},

#define TARGET_BASELINE
#define BYTES_BASELINE 16
#define TARGET_AVX2 __attribute__((target("avx2")))
#define BYTES_AVX2 32
#define TARGET_AVX512 __attribute__((target("avx512f,avx512bw,avx512dq")))
#define BYTES_AVX512 64

#ifdef __x86_64__
#define EACH_WIDTH(X) X(BASELINE) X(AVX2) X(AVX512)
#else
#define EACH_WIDTH(X) X(BASELINE)
#endif

EACH_WIDTH(KERNELS)

const calc_kernel calc_kernels[CALC_WIDTHS][BTL_DOUBLE + 1][BTL_PRODUCT + 1] = {EACH_WIDTH(TABLE)};
// clang-format on

enum calc_width calc_widest(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq"))
        return CALC_AVX512;
    if (__builtin_cpu_supports("avx2"))
        return CALC_AVX2;
#endif
    return CALC_BASELINE;
}

/* Its address is the `data` of our own reductions. */
static char built_in;

bool calc_is_built_in(const void *data)
{
    return data == &built_in;
}

struct btl_reduction calc_reduction(enum btl_op op, enum btl_type type)
{
    calc_kernel kernel = calc_find(calc_widest(), op, type);
    return (struct btl_reduction){kernel ? type_size(type) : 1, kernel, &built_in};
}
