/* Compares each calc kernel of each instruction set with a plain loop. */
#include "base/calc.h"
#include "support/harness.h"
#include "support/serial.h"
#include <math.h>

enum { WIDEST = 64, MOST_BYTES = 3 * WIDEST, ROOM = MOST_BYTES + 2 * WIDEST };

/* Fills an operand. Reals are fractions that need rounding, and the left operand also gets special values, such as NaN,
 * that comparisons easily get wrong. */
static void fill_operand(char *data, enum btl_type type, bool is_left)
{
    static const double odd_ones[] = {NAN, INFINITY, -0.0, 1e-40, -INFINITY, 3e38};
    uint64_t seed = is_left;
    size_t size = element_size(type);
    fill_elements(data, MOST_BYTES / size, type, seed);
    for (size_t i = 0; type >= BTL_FLOAT && i < MOST_BYTES / size; i++) {
        double twice = (double)(splitmix64(&seed) % 2001) / 7 - 143;
        if (i % 3 == 2)
            twice = is_left ? odd_ones[i / 3 % COUNT_OF(odd_ones)] : i == 8 ? 0 : twice;
        float single = (float)twice;
        memcpy(data + i * size, type == BTL_FLOAT ? (void *)&single : &twice, size);
    }
}

static void check_kernel(calc_kernel kernel, enum btl_op op, enum btl_type type)
{
    _Alignas(WIDEST) char left[ROOM], right[ROOM], result[ROOM], wanted[ROOM];
    char a[MOST_BYTES], b[MOST_BYTES], serial[MOST_BYTES];
    size_t size = element_size(type);
    fill_operand(a, type, true);
    fill_operand(b, type, false);
    calc_serially(&(struct btl_calc){op, type, MOST_BYTES / size, serial, a, b});
    for (size_t shift = 0; shift < WIDEST; shift++) {
        /* The odd factors take the result and both operands through every alignment, each in a different order. */
        char *x = memcpy(left + shift * 5 % WIDEST, a, sizeof a), *y = memcpy(right + shift * 27 % WIDEST, b, sizeof b);
        for (size_t bytes = 0; bytes < MOST_BYTES; bytes += size) {
            size_t in_place = (shift + bytes / size) % 3;
            memset(result, 0x5a, ROOM);
            memset(wanted, 0x5a, ROOM);
            memcpy(wanted + shift, serial, bytes);
            if (in_place)
                memcpy(result + shift, in_place == 1 ? a : b, bytes);
            kernel(result + shift, in_place == 1 ? result + shift : x, in_place == 2 ? result + shift : y, bytes / size,
                   NULL);
            CHECK_THAT(memcmp(result, wanted, ROOM) == 0, "op %d on type %d is wrong for %zu bytes at alignment %zu",
                       op, type, bytes, shift);
        }
    }
}

static void check_width(enum calc_width width)
{
    if (width > calc_widest())
        SKIP("this processor lacks that instruction set");
    for (enum btl_type type = BTL_INT8; type <= BTL_DOUBLE; type++) {
        for (enum btl_op op = BTL_ADD; op <= BTL_PRODUCT; op++) {
            calc_kernel kernel = calc_find(width, op, type);
            CHECK_EQ(kernel != NULL, has_calc(op, type));
            if (kernel)
                check_kernel(kernel, op, type);
        }
    }
}

RANKS_TEST(unit_calc, baseline, BARE_PROCESS)
{
    check_width(CALC_BASELINE);
}

RANKS_TEST(unit_calc, avx2, BARE_PROCESS)
{
    check_width(CALC_AVX2);
}

RANKS_TEST(unit_calc, avx512, BARE_PROCESS)
{
    check_width(CALC_AVX512);
}
