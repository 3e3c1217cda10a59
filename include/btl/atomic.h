/* Atomics on a peer's 32- and 64-bit integers, floats and doubles.
 *
 * All atomics on one location are atomic with each other, whichever link each came by. The owner takes part by naming
 * btl_self. The region needs the BTL_ATOMIC right for the type.
 *
 * Operands and the key are free on return. When `completion` finishes, or with NULL after a flush, the change is
 * visible at the peer and `result` holds the earlier value. `result` must stay valid until then.
 *
 * Errors: those of btl_put; -EINVAL for an address that is not aligned to the type; -ENOTSUP for an operation that the
 * type does not have. An atomic that the provider is carrying out when its connection breaks ends with -ECONNRESET, and
 * may or may not have been applied. With `atomics=cpu` each is applied once. */
#ifndef BTL_ATOMIC_H
#define BTL_ATOMIC_H

#include <btl/types.h>

/** Combines an operand into one element of a peer's memory, atomically.
 *
 * The element at `address`, in the region that `key` names, becomes `element op *operand`, or with BTL_SWAP `*operand`.
 * `operand` and `result` each point to one element of `type`. With a NULL `result` the call does not fetch.
 *
 * Integers take BTL_ADD, BTL_AND, BTL_OR, BTL_XOR, BTL_MIN, BTL_MAX and BTL_SWAP. Floats and doubles take all but the
 * bitwise ones.
 *
 * Example:
 *     uint64_t one = 1, ticket;
 *     struct btl_completion done = {0};
 *     status = btl_atomic(context, endpoint, BTL_ADD, BTL_UINT64, &one,
 *                         &ticket, address, key, 0, &done);
 *     if (status == 0)
 *         status = btl_wait(context, &done, -1);
 */
BTL_API int btl_atomic(btl_context *context, btl_endpoint *endpoint, enum btl_op op, enum btl_type type,
                       const void *operand, void *result, uint64_t address, const void *key, unsigned flags,
                       struct btl_completion *completion);

/** Replaces an integer in a peer's memory if it has an expected value, atomically.
 *
 * The integer at `address`, in the region that `key` names, becomes `*desired` if it equals `*expected`. `expected`,
 * `desired` and `result` each point to one integer of `type`. The swap happened if `*result` equals `*expected`; a
 * mismatch is no error. `result` may be NULL.
 *
 * Example:
 *     uint64_t unlocked = 0, locked = 1, before;
 *     status = btl_compare_swap(context, endpoint, BTL_UINT64, &unlocked,
 *                               &locked, &before, address, key, 0, NULL);
 *     if (status == 0 && btl_flush(context, endpoint) == 0)
 *         puts(before == unlocked ? "ours" : "taken");
 */
BTL_API int btl_compare_swap(btl_context *context, btl_endpoint *endpoint, enum btl_type type, const void *expected,
                             const void *desired, void *result, uint64_t address, const void *key, unsigned flags,
                             struct btl_completion *completion);

#endif
