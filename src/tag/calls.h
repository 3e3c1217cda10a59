/* What the program's calls for tagged messages share. */
#pragma once
#include "tag/peer.h"

static ALWAYS_INLINE int check_call(const struct btl_context *context, unsigned flags, unsigned allowed,
                                    const struct btl_completion *completion)
{
    if (unlikely(!context || !matcher_of(&context->worker)))
        return fail(-EINVAL, "%s",
                    context ? "the context is not from btl_tag_context or btl_tag_context_at" : "context is NULL");
    if (unlikely(flags & ~allowed))
        return fail(-EINVAL, "flags has bits that this call does not take");
    if (unlikely(!completion) && pool_is_calling_back(context->pool))
        return fail(-EDEADLK, "inside a handler or callback this call needs a completion");
    return 0;
}

/* Ends a call that blocks. `result` is that of posting it, so it needs no progress if it was over at once. */
int tag_block(struct btl_context *context, struct btl_completion *own, int result);
