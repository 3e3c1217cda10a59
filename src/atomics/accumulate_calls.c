/* The public calls for accumulates. */
#include "atomics/accumulate.h"

static ALWAYS_INLINE int check_update(const struct accumulation *accumulation, const struct btl_update *update,
                                      const struct key *key, uint64_t owner)
{
    if (unlikely(!update->source == accumulation->action.writes || !update->result == accumulation->fetches))
        return fail(-EINVAL, "some updates have a source or a result, and others have none");
    if (unlikely(update->size & ((1U << accumulation->action.shift) - 1)))
        return fail(-EINVAL, "%zu bytes are not a whole number of elements", update->size);
    return key_check(key, owner, BTL_ACCUMULATE, update->address, update->size);
}

static ALWAYS_INLINE int describe(const struct btl_context *context, enum btl_op op, enum btl_type type,
                                  struct accumulation *accumulation)
{
    const struct btl_update *first = accumulation->updates;
    if (unlikely((unsigned)op > BTL_PRODUCT || (unsigned)type > BTL_DOUBLE))
        return fail(-EINVAL, "op is not in enum btl_op, or type is not in enum btl_type");
    if (unlikely(!first->source && !first->result))
        return fail(-EINVAL, "source and result are both NULL");
    accumulation->fetches = first->result;
    accumulation->code = first->source ? (uint8_t)(op | type << CODE_TYPE_SHIFT) : CODE_READ;
    if (unlikely(!action_find(&context->worker.shared->registry, accumulation->code, &accumulation->action)))
        return fail(-ENOTSUP, "floats and doubles have no bitwise operation");
    return 0;
}

static ALWAYS_INLINE int accumulate(struct btl_context *context, struct btl_endpoint *endpoint, enum btl_op op,
                                    enum btl_type type, const struct btl_update *updates, size_t count,
                                    const struct key *key, unsigned flags, struct btl_completion *completion)
{
    struct accumulation accumulation = {.updates = updates, .count = count};
    struct channel *channel;
    int status = check_data_call(context, endpoint, flags & ~(unsigned)WRITE_FLAGS);
    if (unlikely(status == 0 && !key))
        status = fail(-EINVAL, "key is NULL");
    if (likely(status == 0) && count)
        status = describe(context, op, type, &accumulation);
    size_t total = 0;
    for (size_t i = 0; i < count && likely(status == 0); total += updates[i++].size)
        status = check_update(&accumulation, &updates[i], key, endpoint->owner);
    if (unlikely(status < 0))
        return status;
    enum hold hold = context_begin_call(context, flags);
    if (unlikely(total == 0))
        completion_pass(&context->worker, completion);
    else if (likely((status = channel_home(&context->worker, endpoint, &channel)) == 0))
        status = accumulate_post(channel, &accumulation, key, flags_widen_copied(flags), completion);
    worker_count(&context->worker, COUNT_atomics, status == 0);
    return context_end_call(context, hold, flags, status);
}

static NOINLINE int accumulate_one(btl_context *context, btl_endpoint *endpoint, enum btl_op op, enum btl_type type,
                                   const struct btl_update *update, const void *key, unsigned flags,
                                   struct btl_completion *completion)
{
    int status = update ? accumulate(context, endpoint, op, type, update, 1, key, flags, completion)
                        : fail(-EINVAL, "update is NULL");
    return set_error_in("btl_accumulate", status);
}

/* The fast path for one more word, in a packet that is open already. Returns false if anything needs a closer look. */
static ALWAYS_INLINE bool pack_word(struct btl_context *context, const struct btl_endpoint *endpoint, unsigned code,
                                    const struct btl_update *update, const struct key *key, unsigned flags)
{
    struct worker *worker = &context->worker;
    struct record record = {.kind = RECORD_ACCUMULATE, .tag = (uint8_t)code, .head = WORD, .body = 2 * WORD};
    struct action action;
    if (!action_find(&worker->shared->registry, code, &action) ||
        !key_allows(key, endpoint->owner, BTL_ACCUMULATE, update->address, WORD) ||
        unlikely(!lock_take_quickly(&context->lock)))
        return false;
    char *at = rma_claim_at_once(worker, endpoint, key, record_span(record.head, record.body), 0, flags);
    if (likely(at)) {
        uint64_t words[] = {record_word(record), key->grant.id, entry_word(update->address - key->base, WORD)};
        memcpy(at, words, sizeof words);
        memcpy(at + sizeof words, update->source, WORD);
        worker_count(worker, COUNT_atomics, 1);
    }
    lock_leave_quickly(&context->lock);
    return at;
}

int btl_accumulate(btl_context *context, btl_endpoint *endpoint, enum btl_op op, enum btl_type type,
                   const struct btl_update *update, const void *key, unsigned flags, struct btl_completion *completion)
{
    if (key && context && endpoint && update && update->size == WORD && update->source && !update->result &&
        (unsigned)op <= BTL_PRODUCT && (unsigned)type <= BTL_DOUBLE && flags_are_plain(flags, completion) &&
        pack_word(context, endpoint, op | type << CODE_TYPE_SHIFT, update, key, flags))
        return 0;
    return accumulate_one(context, endpoint, op, type, update, key, flags, completion);
}

int btl_accumulatev(btl_context *context, btl_endpoint *endpoint, enum btl_op op, enum btl_type type,
                    const struct btl_update *updates, size_t count, const void *key, unsigned flags,
                    struct btl_completion *completion)
{
    REQUIRE(updates || !count, "updates is NULL");
    return set_error(accumulate(context, endpoint, op, type, updates, count, key, flags, completion));
}
