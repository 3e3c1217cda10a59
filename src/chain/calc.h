/* Combining two arrays, with the widest vectors that the processor has. */
#pragma once
#include "base/util.h"
#include <btl/collective.h>

enum calc_width { CALC_BASELINE, CALC_AVX2, CALC_AVX512, CALC_WIDTHS };

typedef btl_combine_function calc_kernel;

enum calc_width calc_widest(void);

/* Returns NULL if the type has no such operation. `width` must not exceed calc_widest(). */
calc_kernel calc_find(enum calc_width width, enum btl_op op, enum btl_type type);

/* The widest kernel. Its `combine` is NULL if the type has no such operation. */
struct btl_reduction calc_reduction(enum btl_op op, enum btl_type type);

/* The size of one element. The caller has checked `type`. */
size_t type_size(enum btl_type type);
/* Whether a reduction with this `data` has come from calc_reduction. */
bool calc_is_built_in(const void *data);
