/* Lists of small blocks, which share their records. */
#include "support/harness.h"
#include <stdlib.h>
#include <string.h>

enum { PIECES = 4000, SPAN = 2 * MIB };

/* Runs of random lengths and block sizes, on both sides of the largest size that may share a record. */
static void cut_runs(struct btl_piece *pieces, unsigned char *local, uint64_t address)
{
    static const size_t sizes[] = {0, 1, 7, 8, 9, 64, 255, 256, 257};
    uint64_t seed = 5;
    for (size_t i = 0, at = 0, size = 8, left = 700; i < PIECES; i++, at += size + 1) {
        pieces[i] = (struct btl_piece){local + at, address + at, size};
        if (--left)
            continue;
        at += size;
        size = sizes[splitmix64(&seed) % COUNT_OF(sizes)];
        left = 1 + splitmix64(&seed) % 90;
    }
}

static void move_runs(void)
{
    static struct btl_piece pieces[PIECES];
    unsigned char *source = new_pattern(SPAN, 1), *expected = new_zeroed(SPAN);
    cut_runs(pieces, source, 0);
    for (size_t i = 0; i < PIECES; i++)
        memcpy(expected + pieces[i].address, pieces[i].local, pieces[i].size);

    for (enum memory kind = HEAP_MEMORY; kind <= ALLOCATED_MEMORY; kind++) {
        struct exposed exposed = expose(SPAN, BTL_READ | BTL_WRITE, kind);
        struct btl_completion done = {0};
        unsigned char *back = new_zeroed(SPAN);
        cut_runs(pieces, source, exposed.next->address);
        RETRY(btl_putv(me.context, me.next, pieces, PIECES, exposed.next->key, 0, &done));
        MUST(btl_wait(me.context, &done, -1));
        barrier();
        CHECK_EQ(memcmp(exposed.memory, expected, SPAN), 0);
        fill_pattern(exposed.memory, SPAN, 1);
        barrier();
        cut_runs(pieces, back, exposed.next->address);
        RETRY(btl_getv(me.context, me.next, pieces, PIECES, exposed.next->key, 0, &done));
        MUST(btl_wait(me.context, &done, -1));
        CHECK_EQ(memcmp(back, expected, SPAN), 0);
        withdraw(&exposed);
        free(back);
    }
    free(source);
    free(expected);
}

Test(runs, land_and_leave_the_gaps)
{
    RUN_RANKS(move_runs, .ranks = 2);
}

Test(runs, fit_the_smallest_pools)
{
    RUN_RANKS(move_runs, .params = SMALLEST_POOLS " cross_memory=off");
}

RANKS_TEST(runs, fail_under_a_released_key, .ranks = 2)
{
    struct exposed exposed = expose(KIB, BTL_READ | BTL_WRITE | BTL_REVOCABLE, HEAP_MEMORY);
    struct btl_stride stride = {.block = 8, .count = 32, .local_stride = 8, .remote_stride = 16};
    unsigned char *local = new_pattern(KIB, 1), *zeroes = new_zeroed(KIB);
    MUST(btl_deregister(exposed.region));
    barrier();
    for (int writes = 0; writes < 2; writes++) {
        struct btl_completion done = {0};
        const struct remote *far = exposed.next;
        RETRY(writes ? btl_put_strided(me.context, me.next, local, &stride, far->address, far->key, 0, &done)
                     : btl_get_strided(me.context, me.next, local, &stride, far->address, far->key, 0, &done));
        REFUSED(btl_wait(me.context, &done, -1), -EACCES, "released");
    }
    barrier();
    CHECK_PATTERN(local, KIB, 1);
    CHECK_EQ(memcmp(exposed.memory, zeroes, KIB), 0);
    free(exposed.memory);
    free(exposed.remotes);
    free(local);
    free(zeroes);
}
