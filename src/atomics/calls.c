/* The public calls for atomics. */
#include "atomics/atomics.h"
#include <btl/atomic.h>
#include <inttypes.h>

static int check(const struct btl_endpoint *endpoint, unsigned op, enum btl_type type, uint64_t address,
                 const struct key *key)
{
    if (unlikely(!key))
        return fail(-EINVAL, "key is NULL");
    if (unlikely((unsigned)type > BTL_DOUBLE))
        return fail(-EINVAL, "type is not in enum btl_type");
    if (unlikely(!atomic_exists(op, type)))
        return fail(-ENOTSUP, "there is no such atomic: they take types of 32 and 64 bits, and only add, min, max and "
                              "swap take floats");
    if (unlikely(address % atomic_size(type)))
        return fail(-EINVAL, "the address %#" PRIx64 " is misaligned: it must be a multiple of %zu", address,
                    atomic_size(type));
    return key_check(key, endpoint->owner, atomic_right(type), address, atomic_size(type));
}

static NOINLINE int check_and_post(struct btl_context *context, struct btl_endpoint *endpoint, unsigned op,
                                   enum btl_type type, const void *operand, const void *expected, void *result,
                                   uint64_t address, const struct key *key, unsigned flags,
                                   struct btl_completion *completion)
{
    struct channel *channel;
    int status = check_data_call(context, endpoint, flags);
    if (status < 0 || (status = check(endpoint, op, type, address, key)) < 0)
        return status;
    struct atomic atomic = {
        op, type, atomic_operand(operand, type), expected ? atomic_operand(expected, type) : 0, result, address};
    enum hold hold = context_begin_call(context, flags);
    if ((status = channel_home(&context->worker, endpoint, &channel)) == 0 &&
        (status = atomic_post(channel, &atomic, key, flags, completion)) == 0)
        worker_count(&context->worker, COUNT_atomics, 1);
    return context_end_call(context, hold, flags, status);
}

int btl_atomic(btl_context *context, btl_endpoint *endpoint, enum btl_op op, enum btl_type type, const void *operand,
               void *result, uint64_t address, const void *key, unsigned flags, struct btl_completion *completion)
{
    REQUIRE_GIVEN(operand);
    if (atomic_is_wide_addition(op, type) && context && endpoint && key && flags <= DATA_FLAGS &&
        key_allows(key, endpoint->owner, BTL_ATOMIC_64, address, sizeof(uint64_t)) &&
        atomic_add_at_once(context, endpoint, operand, result, address, key, completion, false))
        return 0;
    REQUIRE((unsigned)op <= BTL_PRODUCT, "op is not in enum btl_op");
    if (op == BTL_PRODUCT)
        return set_error(fail(-ENOTSUP, "there is no atomic product"));
    return set_error(
        check_and_post(context, endpoint, op, type, operand, NULL, result, address, key, flags, completion));
}

int btl_compare_swap(btl_context *context, btl_endpoint *endpoint, enum btl_type type, const void *expected,
                     const void *desired, void *result, uint64_t address, const void *key, unsigned flags,
                     struct btl_completion *completion)
{
    REQUIRE_GIVEN(expected);
    REQUIRE_GIVEN(desired);
    return set_error(check_and_post(context, endpoint, ATOMIC_COMPARE_SWAP, type, desired, expected, result, address,
                                    key, flags, completion));
}
