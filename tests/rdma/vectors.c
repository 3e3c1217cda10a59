/* Vectored and strided transfers, and put with notification. */
#include "support/harness.h"
#include <stdlib.h>
#include <string.h>

enum { TAG = 1, SPAN = 4 << 20, PIECES = 150 };

/* Pieces of many sizes with gaps between, at the same offsets here and there, listed from the last to the first. */
static void cut_pieces(struct btl_piece *pieces, unsigned char *local, uint64_t address)
{
    uint64_t random = 3;
    size_t at = 0;
    for (int i = PIECES - 1; i >= 0; i--) {
        size_t limit = (size_t)1 << splitmix64(&random) % 18, size = splitmix64(&random) % limit;
        pieces[i] = (struct btl_piece){local + at, address + at, size};
        at += size + splitmix64(&random) % 9;
    }
    CHECK(at <= SPAN);
}

static void move_vectors(void)
{
    unsigned char *source = new_pattern(SPAN, 1), *expected = new_zeroed(SPAN);
    struct btl_piece pieces[PIECES];
    cut_pieces(pieces, source, 0);
    for (int i = 0; i < PIECES; i++)
        memcpy(expected + pieces[i].address, pieces[i].local, pieces[i].size);

    for (enum memory kind = HEAP_MEMORY; kind <= ALLOCATED_MEMORY; kind++) {
        struct exposed exposed = expose(SPAN, BTL_READ | BTL_WRITE, kind);
        struct btl_completion done = {0};
        cut_pieces(pieces, source, exposed.next->address);
        RETRY(btl_putv(me.context, me.next, pieces, PIECES, exposed.next->key, 0, &done));
        CHECK_EQ(done.pending, 1);
        memset(pieces, 0, sizeof pieces);
        MUST(btl_wait(me.context, &done, -1));
        barrier();
        CHECK_EQ(memcmp(exposed.memory, expected, SPAN), 0);

        unsigned char *back = new_zeroed(SPAN);
        fill_pattern(exposed.memory, SPAN, 1);
        barrier();
        cut_pieces(pieces, back, exposed.next->address);
        RETRY(btl_getv(me.context, me.next, pieces, PIECES, exposed.next->key, 0, NULL));
        RETRY(btl_getv(me.context, me.next, pieces, 0, exposed.next->key, 0, &done));
        memset(pieces, 0, sizeof pieces);
        withdraw(&exposed);
        CHECK(btl_done(&done) && memcmp(back, expected, SPAN) == 0);
        free(back);
    }
    free(source);
    free(expected);
}

Test(vectors, pieces_land_and_gaps_stay)
{
    RUN_RANKS(move_vectors, .ranks = 2);
}

Test(vectors, a_list_may_be_longer_than_every_pool)
{
    RUN_RANKS(move_vectors, .params = SMALLEST_POOLS " cross_memory=off");
}

static void move_strided(const struct exposed *exposed, const struct btl_stride *stride)
{
    unsigned char *source = new_pattern(MIB, 1), *back = new_zeroed(MIB), *there = new_zeroed(MIB),
                  *here = new_zeroed(MIB);
    for (size_t i = 0; i < stride->count; i++) {
        memcpy(there + 1 + i * stride->remote_stride, source + i * stride->local_stride, stride->block);
        memcpy(here + i * stride->local_stride, source + i * stride->local_stride, stride->block);
    }
    memset(exposed->memory, 0, MIB);
    barrier();
    RETRY(
        btl_put_strided(me.context, me.next, source, stride, exposed->next->address + 1, exposed->next->key, 0, NULL));
    MUST(btl_fence(me.context, me.next));
    RETRY(btl_get_strided(me.context, me.next, back, stride, exposed->next->address + 1, exposed->next->key, 0, NULL));
    MUST(btl_flush(me.context, me.next));
    barrier();
    CHECK_EQ(memcmp(exposed->memory, there, MIB), 0);
    CHECK_EQ(memcmp(back, here, MIB), 0);
    free(source);
    free(back);
    free(there);
    free(here);
}

RANKS_TEST(vectors, strided_blocks_land_and_gaps_stay, .ranks = 2)
{
    static const struct btl_stride strides[] = {
        {8, 5000, 8, 24}, {3, 777, 11, 3}, {2000, 50, 2001, 4096}, {70000, 5, 100000, 70001},
        {64, 64, 64, 64}, {100, 1, 0, 0},  {0, 9, 8, 8},           {8, 0, 8, 8},
    };
    for (enum memory kind = HEAP_MEMORY; kind <= ALLOCATED_MEMORY; kind++) {
        struct exposed exposed = expose(MIB, BTL_READ | BTL_WRITE, kind);
        for (size_t i = 0; i < COUNT_OF(strides); i++)
            move_strided(&exposed, &strides[i]);
        withdraw(&exposed);
    }
}

RANKS_TEST(vectors, one_bad_piece_refuses_them_all, .ranks = 2)
{
    struct exposed exposed = expose(100, BTL_READ | BTL_WRITE, ALLOCATED_MEMORY);
    uint64_t start = exposed.next->address;
    const void *key = exposed.next->key;
    char bytes[100] = "not to be written";
    struct btl_piece pieces[] = {{bytes, start, 10}, {bytes, start + 95, 10}};
    struct btl_stride past = {10, 3, 10, 46}, wrapping = {1, 3, 1, SIZE_MAX / 2 + 1}, fine = {1, 1, 1, 1};
    CHECK_EQ(btl_putv(me.context, me.next, pieces, 2, key, 0, NULL), -ERANGE);
    CHECK_EQ(btl_getv(me.context, me.next, pieces, 2, key, 0, NULL), -ERANGE);
    CHECK_EQ(btl_put_notify(me.context, me.next, pieces, 2, key, TAG, 0, 0, NULL), -ERANGE);
    CHECK_EQ(btl_put_strided(me.context, me.next, bytes, &past, start, key, 0, NULL), -ERANGE);
    CHECK_EQ(btl_get_strided(me.context, me.next, bytes, &past, start, key, 0, NULL), -ERANGE);
    CHECK_EQ(btl_put_strided(me.context, me.next, bytes, &wrapping, start, key, 0, NULL), -ERANGE);
    REFUSED(btl_putv(me.context, me.next, pieces, 1, key, BTL_NOW, NULL), -EINVAL, "btl_putv");
    CHECK_EQ(btl_put_strided(me.context, me.next, bytes, &fine, start, key, BTL_NOW, NULL), -EINVAL);
    CHECK_EQ(btl_put_notify(me.context, me.next, pieces, 1, key, TAG, 0, BTL_NOW, NULL), -EINVAL);
    MUST(btl_flush(me.context, NULL));
    barrier();
    CHECK(all_zero(exposed.memory, 100) && bytes[0] == 'n');
    withdraw(&exposed);
}

enum { NOTICES = 40, SLOT = 100 * 1024 };
#define HIGH_BITS 0xfedcba9800000000U

struct notices {
    const unsigned char *memory;
    bool seen[NOTICES];
    int count;
};

static size_t notice_size(size_t number)
{
    return (SLOT >> number % 18) & ~(size_t)1;
}

static void check_notice(const struct btl_message *message, void *data)
{
    struct notices *notices = data;
    CHECK(message->size == 8 && message->tag == TAG && message->source == me.next);
    uint64_t number = *(const uint64_t *)message->data ^ HIGH_BITS;
    CHECK(number < NOTICES && !notices->seen[number]);
    CHECK_PATTERN(notices->memory + number * SLOT, notice_size(number), 1);
    notices->seen[number] = true;
    notices->count++;
}

static void notify_many(void)
{
    char *source = new_pattern(SLOT, 1);
    for (enum memory kind = HEAP_MEMORY; kind <= ALLOCATED_MEMORY; kind++) {
        struct exposed exposed = expose(NOTICES * SLOT, BTL_WRITE, kind);
        struct notices notices = {.memory = exposed.memory};
        struct btl_completion done = {0};
        MUST(btl_set_handler(me.module, TAG, check_notice, &notices));
        barrier();
        for (size_t i = 0; i < NOTICES; i++) {
            size_t half = notice_size(i) / 2;
            uint64_t at = exposed.next->address + i * SLOT;
            struct btl_piece pieces[] = {{source + half, at + half, half}, {source, at, half}};
            RETRY(btl_put_notify(me.context, me.next, pieces, half ? 2 : 0, half ? exposed.next->key : NULL, TAG,
                                 HIGH_BITS | i, i % 3 ? 0 : BTL_LOCAL, &done));
        }
        MUST(btl_wait(me.context, &done, -1));
        UNTIL(notices.count == NOTICES);
        withdraw(&exposed);
    }
    free(source);
}

Test(notify, the_handler_runs_once_the_bytes_are_visible)
{
    RUN_RANKS(notify_many, .ranks = 2);
}

Test(notify, works_with_the_smallest_pools)
{
    RUN_RANKS(notify_many, .params = SMALLEST_POOLS);
}

RANKS_TEST(notify, a_put_that_fails_sends_none, .ranks = 2)
{
    static char memory[8];
    atomic_int notified = 0;
    btl_region *region;
    struct remote remotes[2];
    MUST(btl_set_handler(me.module, TAG, count_message, &notified));
    MUST(btl_register(me.module, memory, sizeof memory, BTL_WRITE | BTL_REVOCABLE, &region));
    struct remote mine = remote_of(region, memory), *dead = &remotes[!me.rank];
    MUST(btl_deregister(region));
    allgather(&mine, remotes, sizeof mine);

    struct btl_completion done = {0};
    RETRY(btl_put_notify(me.context, me.next, &(struct btl_piece){"late", dead->address, 4}, 1, dead->key, TAG, 0, 0,
                         &done));
    CHECK_EQ(btl_wait(me.context, &done, -1), -EACCES);
    MUST(btl_flush(me.context, NULL));
    barrier();
    step_for(me.context, 10);
    CHECK(notified == 0 && all_zero(memory, sizeof memory));
}
