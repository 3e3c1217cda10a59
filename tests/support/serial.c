#include "serial.h"
#include "fixtures.h"
#include <string.h>

size_t element_size(enum btl_type type)
{
    return type == BTL_FLOAT ? 4 : type == BTL_DOUBLE ? 8 : (size_t)1 << type / 2;
}

bool has_calc(enum btl_op op, enum btl_type type)
{
    return op != BTL_SWAP && (type < BTL_FLOAT || (op != BTL_AND && op != BTL_OR && op != BTL_XOR));
}

static uint64_t combine_bits(enum btl_op op, uint64_t a, uint64_t b)
{
    return op == BTL_ADD ? a + b : op == BTL_PRODUCT ? a * b : op == BTL_AND ? a & b : op == BTL_OR ? a | b : a ^ b;
}

#define INTEGERS(op, a, b) combine_bits(op, a, b)
#define REALS(op, a, b) ((op) == BTL_ADD ? (a) + (b) : (a) * (b))

#define LOOP(type, element, arithmetic)                           \
    case type:                                                    \
        for (size_t at = 0; at < size; at += sizeof(element)) {   \
            element a, b;                                         \
            memcpy(&a, (const char *)calc->left + at, sizeof a);  \
            memcpy(&b, (const char *)calc->right + at, sizeof b); \
            if (calc->op != BTL_MIN && calc->op != BTL_MAX)       \
                a = (element)arithmetic(calc->op, a, b);          \
            else if (calc->op == BTL_MIN ? b < a : b > a)         \
                a = b;                                            \
            memcpy((char *)calc->result + at, &a, sizeof a);      \
        }                                                         \
        break;

void calc_serially(const struct btl_calc *calc)
{
    size_t size = calc->count * element_size(calc->type);
    switch (calc->type) {
        LOOP(BTL_INT8, int8_t, INTEGERS)
        LOOP(BTL_UINT8, uint8_t, INTEGERS)
        LOOP(BTL_INT16, int16_t, INTEGERS)
        LOOP(BTL_UINT16, uint16_t, INTEGERS)
        LOOP(BTL_INT32, int32_t, INTEGERS)
        LOOP(BTL_UINT32, uint32_t, INTEGERS)
        LOOP(BTL_INT64, int64_t, INTEGERS)
        LOOP(BTL_UINT64, uint64_t, INTEGERS)
        LOOP(BTL_FLOAT, float, REALS)
        LOOP(BTL_DOUBLE, double, REALS)
    }
}

void fill_elements(void *data, size_t count, enum btl_type type, uint64_t seed)
{
    size_t size = element_size(type);
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = splitmix64(&seed);
        double twice = (double[]){-4, -2, -1, 1, 2, 8}[bits % 6];
        float single = (float)twice;
        memcpy((char *)data + i * size,
               type == BTL_DOUBLE  ? &twice
               : type == BTL_FLOAT ? &single
                                   : (void *)&bits,
               size);
    }
}
