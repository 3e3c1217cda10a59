/* Put and get, and promise 3: what has completed is visible, and a fence keeps order. */
#include "support/harness.h"
#include <stdlib.h>
#include <string.h>

enum { GUARD = 64, LARGEST = 3 << 20 };

/* Rank 0 puts. The last rank looks as soon as it hears, out of band, of the completion. Rank 0 gets the bytes back. */
static void move_once(const struct exposed *exposed, size_t size, size_t turn)
{
    size_t offset = GUARD + turn % 17, skew = turn % 5;
    int target = me.ranks - 1;
    const struct remote *remote = &exposed->remotes[target];
    struct btl_completion completion = {0}, *done = turn % 2 ? &completion : NULL;
    char *buffer = new_zeroed(size + skew + 1), *local = buffer + skew;
    if (me.rank == 0) {
        fill_pattern(local, size, turn);
        RETRY(btl_put(me.context, me.next, local, size, remote->address + offset, remote->key, 0, done));
        MUST(done ? btl_wait(me.context, done, -1) : btl_flush(me.context, turn % 4 ? me.next : NULL));
    }
    barrier();
    if (me.rank == target) {
        CHECK_PATTERN(exposed->memory + offset, size, turn);
        CHECK(all_zero(exposed->memory, offset) && all_zero(exposed->memory + offset + size, GUARD));
    }
    if (me.rank == 0) {
        memset(local, 0, size);
        RETRY(btl_get(me.context, me.next, local, size, remote->address + offset, remote->key, 0, done));
        MUST(done ? btl_wait(me.context, done, -1) : btl_flush(me.context, me.next));
        CHECK_PATTERN(local, size, turn);
        CHECK(all_zero(buffer, skew) && !local[size]);
    }
    barrier();
    memset(exposed->memory + offset, 0, size);
    barrier();
    free(buffer);
}

static void move_every_size(void)
{
    size_t turn = 0;
    for (enum memory kind = HEAP_MEMORY; kind <= ALLOCATED_MEMORY; kind++) {
        struct exposed exposed = expose(LARGEST + 3 * GUARD, BTL_READ | BTL_WRITE | *(unsigned *)me.plan->data, kind);
        for (size_t threshold = 1; threshold <= 256 * KIB; threshold *= 4)
            for (size_t size = threshold - 1; size <= threshold + 1; size++)
                move_once(&exposed, size, turn++);
        move_once(&exposed, me.attributes.max_eager, turn++);
        move_once(&exposed, me.attributes.max_eager + 1, turn++);
        move_once(&exposed, LARGEST, turn++);
        withdraw(&exposed);
    }
}

static const unsigned plain = 0, revocable = BTL_REVOCABLE;

Test(rdma, any_size_and_alignment_is_visible_on_completion)
{
    RUN_RANKS(move_every_size, .data = &plain);
}

Test(rdma, any_size_with_nothing_packed_or_trusted)
{
    RUN_RANKS(move_every_size, .data = &plain, .params = "packed_rdma_limit=0 delivery=read cache=on shared_heap=0");
}

Test(rdma, any_size_with_the_smallest_pools)
{
    RUN_RANKS(move_every_size, .data = &plain, .params = SMALLEST_POOLS " packed_rdma_limit=60k cross_memory=off");
}

Test(rdma, any_size_to_oneself)
{
    RUN_RANKS(move_every_size, .data = &plain, .ranks = 1);
}

Test(rdma, any_size_in_a_revocable_region)
{
    RUN_RANKS(move_every_size, .data = &revocable);
}

RANKS_TEST(rdma, a_flush_covers_more_puts_than_the_pools_hold, .ranks = 3)
{
    enum { CELLS = 1100, SPAN = CELLS * 8 };
    struct exposed exposed = expose(3 * SPAN, BTL_READ | BTL_WRITE, HEAP_MEMORY);
    uint64_t *cells = new_pattern(SPAN, me.rank), *back = new_zeroed(SPAN);
    for (int cell = 0; cell < CELLS; cell++)
        for (int rank = 0; rank < me.ranks; rank++) {
            const struct remote *remote = &exposed.remotes[rank];
            uint64_t address = remote->address + me.rank * SPAN + cell * 8;
            RETRY(btl_put(me.context, me.peers[rank], &cells[cell], 8, address, remote->key, 0, NULL));
        }
    MUST(btl_flush(me.context, NULL));
    barrier();
    for (int rank = 0; rank < me.ranks; rank++)
        CHECK_PATTERN(exposed.memory + rank * SPAN, SPAN, rank);
    for (int cell = 0; cell < CELLS; cell++)
        RETRY(
            btl_get(me.context, me.next, &back[cell], 8, exposed.next->address + cell * 8, exposed.next->key, 0, NULL));
    MUST(btl_flush(me.context, me.next));
    CHECK_PATTERN(back, SPAN, 0);
    withdraw(&exposed);
    free(cells);
    free(back);
}

RANKS_TEST(rdma, a_flush_of_one_peer_does_not_wait_for_another, .ranks = 3, .silent = RANK_BIT(2))
{
    struct exposed exposed = expose(8, BTL_WRITE | BTL_REVOCABLE, HEAP_MEMORY);
    quiet_barrier();
    if (me.rank == 0) {
        for (int rank = 2; rank > 0; rank--)
            RETRY(btl_put(me.context, me.peers[rank], "x", 1, exposed.remotes[rank].address, exposed.remotes[rank].key,
                          0, NULL));
        MUST(btl_flush(me.context, me.peers[1]));
    }
    (me.rank == 2 ? quiet_barrier : barrier)();
    CHECK_EQ(exposed.memory[0], me.rank == 1 ? 'x' : 0);
    withdraw(&exposed);
}

RANKS_TEST(rdma, the_source_is_free_after_a_local_completion, .ranks = 2)
{
    struct exposed exposed = expose(2 * MIB, BTL_WRITE, HEAP_MEMORY);
    char *source = new_zeroed(MIB);
    for (size_t size = 1; size <= MIB; size *= 4) {
        struct btl_completion done = {0};
        fill_pattern(source, size, size);
        RETRY(btl_put(me.context, me.next, source, size, exposed.next->address + size, exposed.next->key, BTL_LOCAL,
                      &done));
        MUST(btl_wait(me.context, &done, -1));
        memset(source, 0, size);
    }
    MUST(btl_flush(me.context, me.next));
    barrier();
    for (size_t size = 1; size <= MIB; size *= 4)
        CHECK_PATTERN(exposed.memory + size, size, size);
    withdraw(&exposed);
    free(source);
}

RANKS_TEST(rdma, btl_now_moves_small_pieces, .ranks = 2)
{
    enum { CELLS = 50 };
    struct exposed exposed = expose(CELLS * 8, BTL_READ | BTL_WRITE, HEAP_MEMORY);
    const struct remote *remote = exposed.next;
    uint64_t cells[CELLS], back[CELLS];
    fill_pattern(cells, sizeof cells, 1);
    for (int i = 0; i < CELLS; i++)
        RETRY(btl_put(me.context, me.next, &cells[i], 8, remote->address + 8 * i, remote->key, BTL_NOW, NULL));
    MUST(btl_fence(me.context, me.next));
    for (int i = 0; i < CELLS; i++)
        RETRY(btl_get(me.context, me.next, &back[i], 8, remote->address + 8 * i, remote->key, BTL_NOW, NULL));
    withdraw(&exposed);
    CHECK_PATTERN(back, sizeof back, 1);
}

/* Sizes alternate, so that neighbours take different paths: records, the provider's RMA, or plain stores. */
RANKS_TEST(rdma, a_fence_orders_puts_atomics_and_gets, .ranks = 2)
{
    enum { ROUNDS = 12, BLOCK = 200 * 1024 };
    char *first = new_pattern(BLOCK, 1), *back = new_zeroed(BLOCK);
    for (int round = 0; round < ROUNDS; round++) {
        struct exposed exposed = expose(BLOCK, ALL_ACCESS, round % 2 ? ALLOCATED_MEMORY : HEAP_MEMORY);
        uint64_t at = exposed.next->address, small = round, five = 5, before = 0, last = at + BLOCK - 8;
        const void *key = exposed.next->key;
        RETRY(btl_put(me.context, me.next, &small, 8, at, key, 0, NULL));
        MUST(btl_fence(me.context, me.next));
        RETRY(btl_put(me.context, me.next, first, BLOCK, at, key, 0, NULL));
        MUST(btl_fence(me.context, me.next));
        RETRY(btl_put(me.context, me.next, &small, 8, last, key, 0, NULL));
        MUST(btl_fence(me.context, me.next));
        RETRY(btl_atomic(me.context, me.next, BTL_ADD, BTL_UINT64, &five, &before, last, key, 0, NULL));
        MUST(btl_fence(me.context, me.next));
        MUST(btl_fence(me.context, me.next));
        RETRY(btl_get(me.context, me.next, back, BLOCK, at, key, 0, NULL));
        withdraw(&exposed);
        CHECK_EQ(before, round);
        CHECK_PATTERN(back, BLOCK - 8, 1);
        CHECK_EQ(*(uint64_t *)(back + BLOCK - 8), round + 5);
    }
    free(first);
    free(back);
}

RANKS_TEST(rdma, a_fence_orders_across_regions, .ranks = 2)
{
    enum { ROUNDS = 10 };
    struct exposed data = expose(ROUNDS * MIB, BTL_WRITE, HEAP_MEMORY);
    struct exposed flag = expose(8, BTL_ATOMIC_64, ALLOCATED_MEMORY);
    char *source = new_pattern(MIB, 1);
    for (uint64_t round = 0, one = 1; round < ROUNDS; round++) {
        if (me.rank == 1) {
            UNTIL(*(_Atomic uint64_t *)flag.memory > round);
            CHECK_PATTERN(data.memory + round * MIB, MIB, 1);
            continue;
        }
        RETRY(btl_put(me.context, me.next, source, MIB, data.next->address + round * MIB, data.next->key, 0, NULL));
        MUST(btl_fence(me.context, me.next));
        RETRY(btl_atomic(me.context, me.next, BTL_ADD, BTL_UINT64, &one, NULL, flag.next->address, flag.next->key, 0,
                         NULL));
    }
    withdraw(&flag);
    withdraw(&data);
    free(source);
}
