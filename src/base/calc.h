/* Combining two arrays, with the widest vectors that the processor has. */
#pragma once
#include "base/util.h"
#include <btl/collective.h>

enum calc_width { CALC_BASELINE, CALC_AVX2, CALC_AVX512, CALC_WIDTHS };

typedef btl_combine_function calc_kernel;

enum calc_width calc_widest(void);

extern const calc_kernel calc_kernels[CALC_WIDTHS][BTL_DOUBLE + 1][BTL_PRODUCT + 1];

/* Returns NULL if the type has no such operation. `width` must not exceed calc_widest(). */
static inline calc_kernel calc_find(enum calc_width width, enum btl_op op, enum btl_type type)
{
    return (unsigned)op <= BTL_PRODUCT && (unsigned)type <= BTL_DOUBLE ? calc_kernels[width][type][op] : NULL;
}

/* The widest kernel. Its `combine` is NULL if the type has no such operation. */
struct btl_reduction calc_reduction(enum btl_op op, enum btl_type type);

/* The size of one element. The caller has checked `type`. */
static inline size_t type_size(enum btl_type type)
{
    static const uint8_t sizes[] = {
        [BTL_INT8] = 1,   [BTL_UINT8] = 1, [BTL_INT16] = 2,  [BTL_UINT16] = 2, [BTL_INT32] = 4,
        [BTL_UINT32] = 4, [BTL_INT64] = 8, [BTL_UINT64] = 8, [BTL_FLOAT] = 4,  [BTL_DOUBLE] = 8};
    return sizes[type];
}

/* Whether a reduction with this `data` has come from calc_reduction. */
bool calc_is_built_in(const void *data);
