#include "arrays.h"
#include <inttypes.h>
#include <string.h>

struct exposed expose_arrays(size_t size, enum region_kind kind)
{
    return expose(size, ALL_ACCESS | BTL_ACCUMULATE | (kind == REVOCABLE ? BTL_REVOCABLE : 0),
                  kind == REGISTERED ? HEAP_MEMORY : ALLOCATED_MEMORY);
}

bool next_is_mapped(const struct exposed *exposed)
{
    return btl_direct_pointer(me.context, me.next, exposed->next->address, exposed->next->key);
}

int try_update(const struct exposed *exposed, enum btl_op op, enum btl_type type, struct btl_update update,
               unsigned flags, struct btl_completion *completion)
{
    update.address += exposed->next->address;
    return btl_accumulate(me.context, me.next, op, type, &update, exposed->next->key, flags, completion);
}

int try_call(const struct exposed *exposed, unsigned routine, struct btl_call call, unsigned flags,
             struct btl_completion *completion)
{
    call.address += exposed->next->address;
    return btl_invoke(me.context, me.next, routine, &call, exposed->next->key, flags, completion);
}

uint64_t *new_words(size_t count, uint64_t value)
{
    uint64_t *words = new_zeroed(count * sizeof *words);
    for (size_t i = 0; i < count; i++)
        words[i] = value;
    return words;
}

void check_words(const char *place, const void *words, size_t count, uint64_t value)
{
    const uint64_t *all = words;
    for (size_t i = 0; i < count; i++)
        if (all[i] != value)
            fail_at(place, "word %zu of %zu is %" PRIu64 ", not %" PRIu64, i, count, all[i], value);
}

int increment_words(void *place, const struct btl_call *call, void *data)
{
    uint64_t *words = place;
    (void)data;
    if (call->answer_size)
        memcpy(call->answer, words, sizeof *words);
    for (size_t i = 0; i < call->size / sizeof *words; i++)
        words[i]++;
    return 0;
}
