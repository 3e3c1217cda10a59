/* Accumulates and calls: updates that the CPU applies under the latch of the memory's owner. The origin applies those
 * on mapped memory, and the owner all others.
 *
 * An accumulate's record has the region's id as its head. Its body is a list of entries: a word with an offset into the
 * region and a size, and then that many bytes of operands, padded to 8. One that only reads has no operands. */
#pragma once
#include "base/calc.h"
#include "rdma/rdma.h"
#include <btl/accumulate.h>

/* The tag byte of an accumulate's record: a type and an operation, or CODE_READ. */
enum { CODE_TYPE_SHIFT = 3, CODE_OP = 7, CODE_READ = 0xff };

enum {
    WORD = sizeof(uint64_t),
    ENTRY_SIZE_BITS = 16,
    GRAIN = 32, /* an array is cut only at multiples of this, so that no element of any size is torn */
};

static ALWAYS_INLINE uint64_t entry_word(uint64_t offset, size_t size)
{
    return offset << ENTRY_SIZE_BITS | size;
}

/* What is done to each element. */
struct action {
    calc_kernel kernel; /* NULL for a swap or a read */
    unsigned shift;     /* the logarithm of an element's size */
    bool writes;
};

/* Returns false for a code that stands for nothing. */
static ALWAYS_INLINE bool action_find(const struct registry *registry, unsigned code, struct action *action)
{
    enum btl_op op = code & CODE_OP;
    enum btl_type type = code >> CODE_TYPE_SHIFT;
    *action = (struct action){0};
    if (type > BTL_DOUBLE)
        return code == CODE_READ;
    *action = (struct action){calc_find(registry->width, op, type), (unsigned)__builtin_ctzll(type_size(type)), true};
    return action->kernel || op == BTL_SWAP;
}

/* The caller holds the latch. `result` may be NULL. */
static ALWAYS_INLINE void action_apply(struct action action, void *place, const void *source, void *result, size_t size)
{
    if (result && !copy_word(result, place, size))
        memmove(result, place, size);
    if (likely(action.kernel))
        action.kernel(place, place, source, size >> action.shift, NULL);
    else if (action.writes && source && !copy_word(place, source, size))
        memmove(place, source, size);
}

/* A list of updates whose ranges have been checked. */
struct accumulation {
    const struct btl_update *updates;
    size_t count;
    uint8_t code;
    bool fetches;
    struct action action;
};

/* accumulate.c */
int accumulate_post(struct channel *channel, const struct accumulation *accumulation, const struct key *key,
                    unsigned flags, struct btl_completion *completion);

/* accumulate_target.c */
const char *accumulate_read(struct channel *channel, enum lane lane, const char *at, const char *end);

/* routines.c */
const char *routine_read(struct channel *channel, enum lane lane, const char *at, const char *end);

/* The latch of a peer whose heap is mapped. */
static ALWAYS_INLINE struct btl_latch *mapped_latch(struct channel *channel)
{
    return (struct btl_latch *)(void *)rma_of(channel)->heap;
}
