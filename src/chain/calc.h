/* Combining two arrays, with the widest vectors that the processor has. */
#pragma once
#include "base/util.h"
#include <btl/chain.h>

enum calc_width { CALC_BASELINE, CALC_AVX2, CALC_AVX512, CALC_WIDTHS };

typedef void (*calc_kernel)(void *result, const void *left, const void *right, size_t count);

enum calc_width calc_widest(void);

/* NULL when the type has no such operation. `width` is at most calc_widest. */
calc_kernel calc_find(enum calc_width width, enum btl_op op, enum btl_type type);

/* `type` is in range. */
size_t type_size(enum btl_type type);
