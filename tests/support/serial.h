/* The plain loop that calc and the reductions are compared with. */
#pragma once
#include <btl/chain.h>
#include <stdbool.h>

size_t element_size(enum btl_type type);
bool has_calc(enum btl_op op, enum btl_type type);

/** Does a calc one element at a time. */
void calc_serially(const struct btl_calc *calc);

/** Fills elements with arbitrary integers, or with small whole reals that 16 ranks can add or multiply exactly in any
 * order. */
void fill_elements(void *data, size_t count, enum btl_type type, uint64_t seed);
