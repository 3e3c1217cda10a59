/* Puts and gets that are longer, or have more pieces, than the library has under way at once. */
#include "support/harness.h"
#include <stdlib.h>
#include <string.h>

/* Rank 0 puts the blocks, and gets them back into other memory. */
static void move_there_and_back(void)
{
    const struct btl_stride *stride = me.plan->data;
    size_t span = stride->count * stride->local_stride;
    struct exposed exposed = expose(span, BTL_READ | BTL_WRITE, HEAP_MEMORY);
    const struct remote *far = exposed.next;
    if (me.rank == 0) {
        unsigned char *source = new_zeroed(span);
        for (size_t i = 0; i < stride->count; i++)
            fill_pattern(source + i * stride->local_stride, stride->block, i);
        RETRY(btl_put_strided(me.context, me.next, source, stride, far->address, far->key, 0, NULL));
        MUST(btl_flush(me.context, NULL));
        RETRY(btl_get_strided(me.context, me.next, exposed.memory, stride, far->address, far->key, 0, NULL));
        MUST(btl_flush(me.context, NULL));
        free(source);
    }
    barrier();
    for (size_t i = 0; i < stride->count; i++) {
        const unsigned char *block = exposed.memory + i * stride->local_stride;
        CHECK_PATTERN(block, stride->block, i);
        CHECK(all_zero(block + stride->block, stride->local_stride - stride->block));
    }
    withdraw(&exposed);
}

#define BLOCKS_TEST(name, count, size)                                                                     \
    Test(long_transfers, name)                                                                             \
    {                                                                                                      \
        RUN_RANKS(move_there_and_back, .data = &(struct btl_stride){size, count, (size) + 8, (size) + 8}); \
    }

BLOCKS_TEST(are_one_byte_more_than_a_link_moves_at_once, 1, 16 * MIB + 1)
BLOCKS_TEST(have_one_more_block_than_may_be_in_flight, 257, 33 * KIB)
