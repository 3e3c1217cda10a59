/* What accumulates compute, and in which order. Each rank updates the next one's region, and keeps a model of it. */
#include "arrays.h"
#include "support/notes.h"
#include <stdlib.h>
#include <string.h>

enum form { WRITES, FETCHES, READS, FORMS };

/* An accumulate that has been posted. Its buffers last until the flush. */
struct posted {
    unsigned char *source, *result, *expected;
    size_t size;
};

static struct {
    struct exposed exposed;
    size_t size, count;
    unsigned char *model;
    struct posted posted[512];
    uint64_t seed;
} scene;

static size_t width_of(enum btl_type type)
{
    return type == BTL_FLOAT ? 4 : type >= BTL_INT64 ? 8 : (size_t)1 << type / 2;
}

static bool exists(enum btl_op op, enum btl_type type)
{
    return type < BTL_FLOAT || (op != BTL_AND && op != BTL_OR && op != BTL_XOR);
}

static uint64_t combine_integers(enum btl_op op, enum btl_type type, uint64_t old, uint64_t operand)
{
    uint64_t sign = type % 2 ? 0 : UINT64_C(1) << (8 * width_of(type) - 1);
    bool is_less = (operand ^ sign) < (old ^ sign);
    const uint64_t outcomes[] = {
        [BTL_ADD] = old + operand, [BTL_AND] = old & operand,           [BTL_OR] = old | operand,
        [BTL_XOR] = old ^ operand, [BTL_MIN] = is_less ? operand : old, [BTL_MAX] = is_less ? old : operand,
        [BTL_SWAP] = operand,      [BTL_PRODUCT] = old * operand};
    return outcomes[op];
}

static double combine_reals(enum btl_op op, double old, double operand)
{
    if (op == BTL_ADD || op == BTL_PRODUCT)
        return op == BTL_ADD ? old + operand : old * operand;
    return op == BTL_SWAP || (op == BTL_MIN ? operand < old : operand > old) ? operand : old;
}

static void update_model(enum btl_op op, enum btl_type type, unsigned char *place, const unsigned char *source,
                         size_t size)
{
    size_t width = width_of(type);
    for (size_t at = 0; at < size; at += width) {
        union {
            uint64_t bits;
            float single;
            double real;
        } old = {0}, operand = {0};
        memcpy(&old, place + at, width);
        memcpy(&operand, source + at, width);
        if (type == BTL_FLOAT)
            old.single = (float)combine_reals(op, old.single, operand.single);
        else if (type == BTL_DOUBLE)
            old.real = combine_reals(op, old.real, operand.real);
        else
            old.bits = combine_integers(op, type, old.bits, operand.bits);
        memcpy(place + at, &old, width);
    }
}

static size_t random_below(size_t limit)
{
    return splitmix64(&scene.seed) % limit;
}

/* Random bits would make NaNs, whose results no standard fixes. */
static void fill_elements(unsigned char *to, size_t size, enum btl_type type)
{
    fill_pattern(to, size, splitmix64(&scene.seed));
    for (size_t at = 0; type >= BTL_FLOAT && at < size; at += width_of(type)) {
        double real = ((double)random_below(2001) - 1000.5) / 64;
        float single = (float)real;
        if (type == BTL_FLOAT)
            memcpy(to + at, &single, sizeof single);
        else
            memcpy(to + at, &real, sizeof real);
    }
}

/* Applies an update to the model, and returns it. The buffers are unaligned, and a byte after the result must stay. */
static struct btl_update plan_update(enum btl_op op, enum btl_type type, enum form form, size_t offset, size_t size)
{
    CHECK(scene.count < COUNT_OF(scene.posted) && offset + size <= scene.size);
    struct posted *posted = &scene.posted[scene.count++];
    *posted = (struct posted){new_zeroed(size + 1), new_zeroed(size + 2), new_zeroed(size + 2), size + 2};
    fill_elements(posted->source + 1, size, type);
    if (form != WRITES)
        memcpy(posted->expected + 1, scene.model + offset, size);
    if (form != READS)
        update_model(op, type, scene.model + offset, posted->source + 1, size);
    return (struct btl_update){form == READS ? NULL : posted->source + 1, form == WRITES ? NULL : posted->result + 1,
                               scene.exposed.next->address + offset, size};
}

static void post(enum btl_op op, enum btl_type type, enum form form, size_t offset, size_t size, unsigned flags,
                 struct btl_completion *completion)
{
    struct btl_update update = plan_update(op, type, form, offset, size);
    RETRY(btl_accumulate(me.context, me.next, op, type, &update, scene.exposed.next->key, flags, completion));
}

/* The region is compared by a get, which shares no code with an accumulate's read. */
static void settle(void)
{
    MUST(btl_flush(me.context, me.next));
    for (size_t i = 0; i < scene.count; i++) {
        struct posted *posted = &scene.posted[i];
        CHECK_THAT(memcmp(posted->result, posted->expected, posted->size) == 0,
                   "update %zu, of %zu bytes, has a wrong result", i, posted->size - 2);
        free(posted->source);
        free(posted->result);
        free(posted->expected);
    }
    scene.count = 0;
    unsigned char *copy = new_zeroed(scene.size);
    RETRY(
        btl_get(me.context, me.next, copy, scene.size, scene.exposed.next->address, scene.exposed.next->key, 0, NULL));
    MUST(btl_flush(me.context, me.next));
    for (size_t i = 0; i < scene.size; i++)
        CHECK_THAT(copy[i] == scene.model[i], "byte %zu of the region is wrong", i);
    free(copy);
}

static void on_each_region(size_t size, void (*trial)(void))
{
    scene.size = size;
    scene.seed = me.rank;
    for (enum region_kind kind = 0; kind < REGION_KINDS; kind++) {
        scene.exposed = expose_arrays(size, kind);
        scene.model = new_zeroed(size);
        trial();
        settle();
        withdraw(&scene.exposed);
        free(scene.model);
    }
}

/* The longer array fills two of the widest vectors, and has a tail. */
static void try_every_operation(void)
{
    size_t offset = 0;
    for (enum btl_type type = 0; type <= BTL_DOUBLE; type++) {
        for (enum btl_op op = 0; op <= BTL_PRODUCT; op++) {
            for (enum form form = WRITES; form <= FETCHES && exists(op, type); form++) {
                size_t size = 128 + 7 * width_of(type);
                post(BTL_SWAP, type, WRITES, offset, size, 0, NULL);
                post(op, type, form, offset, size, 0, NULL);
                post(op, type, form, offset, width_of(type), 0, NULL);
                offset += size + 1;
            }
        }
        post(BTL_ADD, type, READS, 1, 5 * width_of(type), 0, NULL);
    }
}

RANKS_TEST(accumulates, of_every_type_and_operation_match_a_scalar_model, .ranks = 2)
{
    on_each_region(32 * KIB, try_every_operation);
}

static void try_sizes(void)
{
    size_t most = me.attributes.max_eager;
    const size_t sizes[] = {0, 1, 7, 8, 9, 33, most - 1, most, most + 1, 2 * most + 31, 4 * KIB + 1, 64 * KIB + 1};
    for (enum form form = 0; form < FORMS; form++) {
        for (size_t i = 0; i < COUNT_OF(sizes); i++)
            post(BTL_ADD, BTL_UINT8, form, random_below(64), sizes[i], 0, NULL);
        post(BTL_XOR, BTL_UINT64, form, 63, scene.size - 64, 0, NULL);
        post(BTL_SWAP, BTL_UINT8, form, scene.size - 1, 1, 0, NULL);
        post(BTL_SWAP, BTL_UINT8, form, scene.size, 0, 0, NULL);
    }
}

RANKS_TEST(accumulates, take_any_size, .seconds = 60)
{
    on_each_region(2 * MIB, try_sizes);
}

RANKS_TEST(accumulates, take_any_size_in_the_smallest_packets, .params = "max_eager=256", .seconds = 60)
{
    on_each_region(72 * KIB, try_sizes);
}

/* The updates overlap, and some are empty. The list is wiped as soon as the call has returned. */
static void post_list(enum btl_op op, enum btl_type type, unsigned flags, struct btl_completion *completion)
{
    struct btl_update updates[40];
    size_t count = random_below(COUNT_OF(updates) + 1);
    enum form form = random_below(FORMS);
    for (size_t i = 0; i < count; i++) {
        size_t size = random_below(random_below(16) ? 6 : scene.size / 8) * width_of(type);
        updates[i] = plan_update(op, type, form, random_below(scene.size - size + 1), size);
    }
    RETRY(btl_accumulatev(me.context, me.next, op, type, updates, count, scene.exposed.next->key, flags, completion));
    explicit_bzero(updates, sizeof updates);
}

/* Nothing here waits or fences for the order's sake, so a short update that overtook a long one would show. */
static void try_a_mix(void)
{
    static const unsigned flags[] = {0, 0, BTL_LOCAL, BTL_COPIED, BTL_QUEUE, BTL_MORE};
    for (int round = 0; round < 3; round++) {
        struct btl_completion done = {0};
        for (int i = 0; i < 32; i++) {
            enum btl_op op = random_below(BTL_PRODUCT + 1);
            enum btl_type type = random_below(BTL_FLOAT);
            struct btl_completion *completion = random_below(2) ? &done : NULL;
            unsigned flag = flags[random_below(COUNT_OF(flags))];
            size_t size = (i % 8 == 1 ? scene.size / 8 : random_below(9)) * width_of(type);
            if (i % 8 == 6)
                post_list(op, type, flag, completion);
            else
                post(op, type, random_below(FORMS), scene.size - size, size, flag, completion);
            if (random_below(16) == 0)
                RETRY(btl_fence(me.context, me.next));
        }
        settle();
        CHECK(btl_done(&done) && done.status == 0);
    }
}

RANKS_TEST(accumulates, and_lists_keep_their_order, .ranks = 2)
{
    on_each_region(128 * KIB, try_a_mix);
}

RANKS_TEST(accumulates, and_lists_keep_their_order_on_oneself, .ranks = 1)
{
    on_each_region(128 * KIB, try_a_mix);
}

RANKS_TEST(accumulates, and_lists_keep_their_order_with_the_smallest_pools, .params = SMALLEST_POOLS " max_eager=256",
           .seconds = 60)
{
    on_each_region(KIB, try_a_mix);
}

/* The put takes the provider or the kernel, and the accumulate a record or mapped memory. */
static void try_fences(void)
{
    const struct remote *next = scene.exposed.next;
    unsigned char *first = new_pattern(scene.size, 1), *second = new_pattern(scene.size / 2, 2);
    RETRY(btl_put(me.context, me.next, first, scene.size, next->address, next->key, 0, NULL));
    memcpy(scene.model, first, scene.size);
    RETRY(btl_fence(me.context, me.next));
    post(BTL_ADD, BTL_UINT64, FETCHES, scene.size - 8, 8, 0, NULL);
    post(BTL_ADD, BTL_UINT64, WRITES, 0, scene.size, 0, NULL);
    RETRY(btl_fence(me.context, me.next));
    RETRY(btl_put(me.context, me.next, second, scene.size / 2, next->address, next->key, 0, NULL));
    memcpy(scene.model, second, scene.size / 2);
    settle();
    free(first);
    free(second);
}

RANKS_TEST(accumulates, keep_their_place_among_puts_by_fences, .ranks = 2)
{
    on_each_region(512 * KIB, try_fences);
}

/* Rank 1 is silent, so the record is unconfirmed and the fence stands while the mapped updates are posted. */
RANKS_TEST(accumulates, on_mapped_memory_wait_behind_a_fence, .silent = RANK_BIT(1))
{
    struct exposed by_record = expose_arrays(8, REVOCABLE), mapped = expose_arrays(8, ALLOCATED);
    uint64_t one = 1, before = 0;
    quiet_barrier();
    if (me.rank == 0) {
        RETRY(try_update(&by_record, BTL_ADD, BTL_UINT64, (struct btl_update){&one, NULL, 0, 8}, 0, NULL));
        RETRY(btl_fence(me.context, me.next));
        MUST(try_update(&mapped, BTL_ADD, BTL_UINT64, (struct btl_update){&one, NULL, 0, 8}, BTL_QUEUE, NULL));
        MUST(try_update(&mapped, BTL_ADD, BTL_UINT64, (struct btl_update){&one, &before, 0, 8}, BTL_QUEUE, NULL));
    }
    quiet_barrier();
    CHECK_WORDS(mapped.memory, 1, 0);
    MUST(btl_flush(me.context, NULL));
    barrier();
    CHECK_WORDS(mapped.memory, 1, 2 * me.rank);
    CHECK_EQ(before, !me.rank);
    withdraw(&by_record);
    withdraw(&mapped);
}

/* Each source is spoilt as soon as its completion allows. */
RANKS_TEST(accumulates, and_puts_need_their_source_only_until_it_is_copied, .ranks = 2)
{
    const size_t counts[] = {1, 1, 1, 100, me.attributes.max_eager / 8 + 1, 32 * KIB};
    for (enum region_kind kind = 0; kind < REGION_KINDS; kind++) {
        struct exposed exposed = expose_arrays(256 * KIB, kind);
        for (size_t i = 0; i < COUNT_OF(counts); i++) {
            struct btl_completion done = {0};
            size_t size = counts[i] * 8;
            uint64_t *put = new_words(counts[i], 10 * i), *added = new_words(counts[i], 3);
            RETRY(btl_put(me.context, me.next, put, size, exposed.next->address, exposed.next->key, BTL_COPIED, &done));
            RETRY(btl_fence(me.context, me.next));
            RETRY(try_update(&exposed, BTL_ADD, BTL_UINT64, (struct btl_update){added, NULL, 0, size}, BTL_COPIED,
                             &done));
            MUST(btl_wait(me.context, &done, -1));
            memset(put, 0xff, size);
            memset(added, 0xff, size);
            MUST(btl_flush(me.context, me.next));
            barrier();
            CHECK_WORDS(exposed.memory, counts[i], 10 * i + 3);
            barrier();
            free(put);
            free(added);
        }
        withdraw(&exposed);
    }
}

RANKS_TEST(accumulates, and_puts_that_expect_more_share_one_packet_across_a_fence, .params = LONG_TICK, .calm = true)
{
    static const uint64_t five = 5;
    struct exposed exposed = expose_arrays(16, REVOCABLE);
    RETRY(try_update(&exposed, BTL_ADD, BTL_UINT64, (struct btl_update){&five, NULL, 0, 8}, 0, NULL));
    MUST(btl_flush(me.context, me.next));
    barrier();
    uint64_t before = counters_of(me.module).packets_sent;
    MUST(btl_put(me.context, me.next, &five, 8, exposed.next->address + 8, exposed.next->key, BTL_MORE, NULL));
    MUST(btl_fence(me.context, me.next));
    MUST(try_update(&exposed, BTL_ADD, BTL_UINT64, (struct btl_update){&five, NULL, 8, 8}, BTL_MORE, NULL));
    CHECK_EQ(counters_of(me.module).packets_sent, before);
    MUST(btl_push(me.context));
    UNTIL(((volatile uint64_t *)exposed.memory)[1] == 2 * five);
    withdraw(&exposed);
}

RANKS_TEST(accumulates, that_are_copied_need_no_answer_unless_they_fetch, .silent = RANK_BIT(1))
{
    struct exposed exposed = expose_arrays(16, REVOCABLE);
    struct btl_completion done = {0};
    uint64_t one = 1, before = 0;
    warm_up();
    quiet_barrier();
    if (me.rank == 0) {
        RETRY(btl_put(me.context, me.next, &one, 8, exposed.next->address + 8, exposed.next->key, BTL_COPIED, &done));
        RETRY(try_update(&exposed, BTL_ADD, BTL_UINT64, (struct btl_update){&one, NULL, 0, 8}, BTL_COPIED, &done));
        CHECK(btl_done(&done));
        RETRY(try_update(&exposed, BTL_ADD, BTL_UINT64, (struct btl_update){NULL, &before, 0, 8}, BTL_COPIED, &done));
        CHECK_EQ(btl_wait(me.context, &done, 20), -ETIME);
    }
    quiet_barrier();
    MUST(btl_wait(me.context, &done, -1));
    CHECK_EQ(before, !me.rank);
    barrier();
    CHECK_WORDS(exposed.memory, 2, me.rank);
    withdraw(&exposed);
}
