/* Atomics on a peer's 32- and 64-bit integers, floats and doubles.
 *
 * All atomics on one location are atomic with each other, whichever link each came by. The owner takes part by
 * naming btl_self. Operands and the key are free on return. `result` receives the earlier value by the time that
 * `completion`, or with NULL a flush, says so.
 *
 * Errors are those of btl_put; -EINVAL for an address that is not aligned to the type; and -ENOTSUP for an operation
 * that the type does not have. */
#ifndef BTL_ATOMIC_H
#define BTL_ATOMIC_H

#include <btl/types.h>

/** Combines `*operand` into the element at `address`. With a NULL `result` it does not fetch. */
BTL_API int btl_atomic(btl_context *context, btl_endpoint *endpoint, enum btl_op op, enum btl_type type,
                       const void *operand, void *result, uint64_t address, const void *key, unsigned flags,
                       struct btl_completion *completion);

/** Stores `*desired` in the integer at `address` if that equals `*expected`. `result` may be NULL. */
BTL_API int btl_compare_swap(btl_context *context, btl_endpoint *endpoint, enum btl_type type, const void *expected,
                             const void *desired, void *result, uint64_t address, const void *key, unsigned flags,
                             struct btl_completion *completion);

#endif
