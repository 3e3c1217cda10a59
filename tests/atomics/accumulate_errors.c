/* Accumulates that are refused, fail or are cancelled. */
#include "arrays.h"
#include "support/notes.h"
#include "support/victim.h"
#include <stdlib.h>
#include <string.h>

enum { SIZE = 256 << 10, WORDS = SIZE / 8 };

static uint64_t one = 1, result;

static int add(const struct exposed *exposed, const void *source, size_t size, unsigned flags,
               struct btl_completion *completion)
{
    return try_update(exposed, BTL_ADD, BTL_UINT64, (struct btl_update){source, NULL, 0, size}, flags, completion);
}

static void give_bad_arguments(const struct exposed *exposed, struct btl_completion *done)
{
    const void *key = exposed->next->key;
    struct btl_update update = {&one, NULL, exposed->next->address, 8}, first = {&one, NULL, 0, 8};
    REFUSED(btl_accumulate(NULL, me.next, BTL_ADD, BTL_INT64, &update, key, 0, NULL), -EINVAL, "context");
    REFUSED(btl_accumulate(me.context, NULL, BTL_ADD, BTL_INT64, &update, key, 0, NULL), -EINVAL, "endpoint");
    REFUSED(btl_accumulate(me.context, me.next, BTL_ADD, BTL_INT64, NULL, key, 0, NULL), -EINVAL, "update");
    REFUSED(btl_accumulate(me.context, me.next, BTL_ADD, BTL_INT64, &update, NULL, 0, NULL), -EINVAL, "key");
    REFUSED(btl_accumulate(me.context, me.peers[me.rank], BTL_ADD, BTL_INT64, &update, key, 0, NULL), -EINVAL, "key");
    REFUSED(try_update(exposed, BTL_PRODUCT + 1, BTL_INT64, first, 0, NULL), -EINVAL, "enum btl_op");
    REFUSED(try_update(exposed, BTL_ADD, BTL_DOUBLE + 1, first, 0, NULL), -EINVAL, "enum btl_type");
    for (enum btl_op op = BTL_AND; op <= BTL_XOR; op++)
        for (enum btl_type type = BTL_FLOAT; type <= BTL_DOUBLE; type++)
            REFUSED(try_update(exposed, op, type, first, 0, NULL), -ENOTSUP, "bitwise");
    REFUSED(add(exposed, &one, 4, 0, NULL), -EINVAL, "whole number");
    REFUSED(add(exposed, NULL, 8, 0, done), -EINVAL, "both NULL");
    REFUSED(add(exposed, &one, 8, BTL_NOW | BTL_QUEUE, done), -EINVAL, "flags");
    REFUSED(add(exposed, &one, 8, BTL_MORE << 1, done), -EINVAL, "flags");
    CHECK_EQ(try_update(exposed, BTL_ADD, BTL_INT64, (struct btl_update){&one, NULL, SIZE - 7, 8}, 0, NULL), -ERANGE);
    CHECK_EQ(try_update(exposed, BTL_ADD, BTL_INT64, (struct btl_update){&one, NULL, -1, 8}, 0, NULL), -ERANGE);
    REFUSED(btl_get(me.context, me.next, &result, 8, update.address, key, BTL_COPIED, done), -EINVAL, "flags");
}

/* The first update of each list is sound. */
static void give_bad_lists(const struct exposed *exposed, struct btl_completion *done)
{
    uint64_t at = exposed->next->address;
    const void *key = exposed->next->key;
    const struct btl_update bad[] = {
        {&one, &result, at, 8}, {NULL, NULL, at, 8}, {&one, NULL, at, 7}, {&one, NULL, at + SIZE, 8}};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        const struct btl_update list[] = {{&one, NULL, at, 8}, bad[i]};
        CHECK_EQ(btl_accumulatev(me.context, me.next, BTL_ADD, BTL_INT64, list, 2, key, 0, done),
                 bad[i].address == at ? -EINVAL : -ERANGE);
    }
    REFUSED(btl_accumulatev(me.context, me.next, BTL_ADD, BTL_INT64, NULL, 1, key, 0, done), -EINVAL, "updates");
}

RANKS_TEST(accumulate_errors, bad_arguments_change_nothing, .ranks = 2)
{
    for (enum region_kind kind = 0; kind < REGION_KINDS; kind++) {
        struct exposed exposed = expose_arrays(SIZE, kind);
        struct btl_completion done = {0};
        /* This maps the region where that can be done, so that the fast path sees the arguments too. */
        RETRY(add(&exposed, &(uint64_t){0}, 8, BTL_COPIED, NULL));
        give_bad_arguments(&exposed, &done);
        give_bad_lists(&exposed, &done);
        CHECK(done.pending == 0 && done.status == 0);
        MUST(btl_flush(me.context, NULL));
        barrier();
        CHECK(all_zero(exposed.memory, SIZE));
        withdraw(&exposed);
    }
}

static void count_end(struct btl_completion *completion)
{
    ++*(int *)completion->data;
}

RANKS_TEST(accumulate_errors, an_empty_one_is_no_error_and_finishes_its_completion, .ranks = 2)
{
    struct exposed exposed = expose_arrays(8, ALLOCATED);
    int ends = 0;
    struct btl_completion done = {.callback = count_end, .data = &ends};
    MUST(add(&exposed, &one, 0, 0, &done));
    MUST(btl_wait(me.context, &done, -1));
    MUST(btl_accumulatev(me.context, me.next, BTL_ADD, BTL_INT64, NULL, 0, exposed.next->key, 0, &done));
    MUST(btl_wait(me.context, &done, -1));
    CHECK_EQ(ends, 2);
    withdraw(&exposed);
}

RANKS_TEST(accumulate_errors, a_region_needs_the_right, .ranks = 2)
{
    struct exposed exposed = expose(8, ALL_ACCESS, ALLOCATED_MEMORY);
    REFUSED(add(&exposed, &one, 8, 0, NULL), -EACCES, "accumulates");
    REFUSED(try_call(&exposed, 0, (struct btl_call){.size = 8}, 0, NULL), -EACCES, "routines");
    withdraw(&exposed);

    exposed = expose(8, BTL_ACCUMULATE, ALLOCATED_MEMORY);
    RETRY(add(&exposed, &one, 8, 0, NULL));
    CHECK_EQ(btl_put(me.context, me.next, &one, 8, exposed.next->address, exposed.next->key, 0, NULL), -EACCES);
    MUST(btl_flush(me.context, NULL));
    barrier();
    CHECK_WORDS(exposed.memory, 1, 1);
    withdraw(&exposed);
}

RANKS_TEST(accumulate_errors, a_region_cannot_overlap_one_whose_atomics_take_no_lock, .ranks = 1)
{
    static uint64_t cells[8];
    btl_region *plain, *latched, *other;
    void *memory;
    MUST(btl_register(me.module, cells, 32, BTL_ATOMIC_64, &plain));
    REFUSED(btl_register(me.module, cells + 3, 16, BTL_ACCUMULATE, &latched), -EEXIST, "BTL_ACCUMULATE");
    MUST(btl_register(me.module, cells + 4, 16, BTL_ACCUMULATE, &latched));
    REFUSED(btl_register(me.module, cells + 5, 16, BTL_ATOMIC_32, &other), -EEXIST, "BTL_ACCUMULATE");
    MUST(btl_register(me.module, cells, sizeof cells, BTL_READ | BTL_WRITE, &other));
    MUST(btl_deregister(plain));
    MUST(btl_register(me.module, cells, sizeof cells, BTL_ACCUMULATE | BTL_ATOMIC, &other));
    MUST(btl_deregister(other));
    MUST(btl_deregister(latched));
    MUST(btl_register(me.module, cells, sizeof cells, BTL_ATOMIC_64, &plain));
    REFUSED(btl_allocate(me.module, (size_t)1 << 48, BTL_ACCUMULATE, &memory, &other), -EINVAL, "256 TiB");
}

/* The error may come from the call, the completion or the flush, but only once. */
static void check_released(int status, struct btl_completion *done)
{
    if (status == 0)
        status = done ? btl_wait(me.context, done, -1) : btl_flush(me.context, me.next);
    REFUSED(status, -EACCES, "released");
    MUST(btl_flush(me.context, me.next));
}

RANKS_TEST(accumulate_errors, a_released_key_is_refused, .ranks = 2)
{
    uint64_t *ones = new_words(WORDS, 1), *results = new_words(WORDS, 7);
    MUST(btl_set_routine(me.module, 0, increment_words, NULL));
    for (enum region_kind kind = 0; kind < REGION_KINDS; kind++) {
        struct exposed exposed = expose_arrays(SIZE, kind);
        MUST(btl_deregister(exposed.region));
        barrier();
        for (unsigned way = 0; way < 8; way++) {
            struct btl_completion done = {0}, *completion = way & 1 ? &done : NULL;
            struct btl_update update = {ones, way & 2 ? results : NULL, 0, way & 4 ? SIZE : 8};
            struct btl_call call = {0, 8, .answer = results, .answer_size = way & 2 ? 8 : 0};
            int status;
            UNTIL((status = try_update(&exposed, BTL_ADD, BTL_INT64, update, 0, completion)) != -EAGAIN);
            check_released(status, completion);
            done.status = 0;
            UNTIL((status = try_call(&exposed, 0, call, 0, completion)) != -EAGAIN);
            check_released(status, completion);
        }
        barrier();
        CHECK_WORDS(results, WORDS, 7);
        if (kind == REGISTERED) {
            CHECK(all_zero(exposed.memory, SIZE));
            free(exposed.memory);
        }
        free(exposed.remotes);
    }
    free(ones);
    free(results);
}

RANKS_TEST(accumulate_errors, only_one_record_can_leave_now, .ranks = 2)
{
    size_t most = me.attributes.max_eager / 8;
    uint64_t *ones = new_words(most + 1, 1);
    for (enum region_kind kind = 0; kind < REGION_KINDS; kind++) {
        struct exposed exposed = expose_arrays(SIZE, kind);
        const struct btl_update list[] = {{ones, NULL, exposed.next->address, 8},
                                          {ones, NULL, exposed.next->address, 8}};
        int expected = next_is_mapped(&exposed) ? 0 : -EMSGSIZE;
        RETRY(add(&exposed, ones, most * 8, BTL_NOW, NULL));
        CHECK_EQ(add(&exposed, ones, most * 8 + 8, BTL_NOW, NULL), expected);
        CHECK_EQ(btl_accumulatev(me.context, me.next, BTL_ADD, BTL_INT64, list, 2, exposed.next->key, BTL_NOW, NULL),
                 expected);
        MUST(btl_flush(me.context, NULL));
        barrier();
        CHECK_WORDS(exposed.memory, 1, expected ? 1 : 4);
        CHECK_WORDS(exposed.memory + 8, most - 1, expected ? 1 : 2);
        withdraw(&exposed);
    }
    free(ones);
}

RANKS_TEST(accumulate_errors, a_full_queue_takes_nothing, .silent = RANK_BIT(1),
           .params = "credits=1 credit_pool=0 backlog=1 operations=4 queue_limit=4 max_eager=256")
{
    enum { LONG = 256 };
    struct exposed exposed = expose_arrays(LONG * 8, REGISTERED);
    uint64_t *ones = new_words(LONG, 1), taken = 1;
    warm_up();
    quiet_barrier();
    if (me.rank == 0) {
        int status;
        MUST(add(&exposed, ones, LONG * 8, 0, NULL));
        CHECK_EQ(add(&exposed, ones, 8, BTL_NOW, NULL), -EAGAIN);
        while ((status = add(&exposed, ones, LONG * 8, 0, NULL)) == 0)
            taken++;
        CHECK_EQ(status, -EAGAIN);
        uint64_t unqueued = taken;
        while ((status = add(&exposed, ones, LONG * 8, BTL_QUEUE, NULL)) == 0)
            taken++;
        REFUSED(status, -ENOBUFS, "queue_limit");
        CHECK(taken > unqueued);
    }
    quiet_barrier();
    MUST(btl_flush(me.context, NULL));
    broadcast(0, &taken, sizeof taken);
    CHECK_WORDS(exposed.memory, LONG, me.rank * taken);
    withdraw(&exposed);
    free(ones);
}

/* Posts a short fetch, a long one that is cut off by the lack of credits, and two operations that wait behind it. */
static void post_a_backlog(const struct exposed *exposed, const uint64_t *ones, uint64_t *results,
                           struct btl_completion *done)
{
    MUST(try_update(exposed, BTL_ADD, BTL_INT64, (struct btl_update){ones, results, 0, 8}, BTL_QUEUE, done));
    MUST(try_update(exposed, BTL_ADD, BTL_INT64, (struct btl_update){ones, results + 1, 8, SIZE - 8}, BTL_QUEUE, done));
    MUST(add(exposed, ones, SIZE, BTL_QUEUE, done));
    MUST(try_call(exposed, 0, (struct btl_call){0, SIZE, ones, 8, results, 8}, BTL_QUEUE, done));
    CHECK_EQ(btl_wait(me.context, done, 20), -ETIME);
}

RANKS_TEST(accumulate_errors, a_cancel_gives_the_buffers_back, .silent = RANK_BIT(1),
           .params = NO_LEASES " max_eager=1k")
{
    struct exposed exposed = expose_arrays(SIZE, REGISTERED);
    uint64_t *ones = new_words(WORDS, 1), *results = new_words(WORDS, 7);
    MUST(btl_set_routine(me.module, 0, increment_words, NULL));
    warm_up();
    quiet_barrier();
    if (me.rank == 0) {
        struct btl_completion done = {0};
        post_a_backlog(&exposed, ones, results, &done);
        MUST(btl_cancel(me.context, &done));
        CHECK_EQ(btl_wait(me.context, &done, -1), -ECANCELED);
        memset(ones, 0xff, SIZE);
    }
    quiet_barrier();
    MUST(btl_flush(me.context, NULL));
    barrier();
    CHECK_WORDS(results, WORDS, 7);
    const uint64_t *words = (void *)exposed.memory;
    for (size_t i = 0; i < WORDS; i++)
        CHECK(words[i] <= 1);
    withdraw(&exposed);
    free(ones);
    free(results);
}

RANKS_TEST(accumulate_errors, a_lost_peer_ends_them, .silent = RANK_BIT(1), .victims = RANK_BIT(1),
           .params = NO_LEASES " max_eager=1k")
{
    static uint64_t ones[WORDS], results[WORDS];
    static struct exposed exposed, mapped;
    struct btl_completion done = {0};
    exposed = expose_arrays(SIZE, REGISTERED);
    mapped = expose_arrays(8, ALLOCATED);
    record_errors();
    warm_up();
    quiet_barrier();
    if (me.rank == 1)
        sleep_for_ever();
    RETRY(add(&mapped, ones, 8, 0, NULL));
    post_a_backlog(&exposed, ones, results, &done);
    kill_rank(1);
    REFUSED(btl_wait(me.context, &done, -1), -ECONNRESET, "proc 1");
    REFUSED(add(&exposed, ones, 8, 0, NULL), -ECONNRESET, "proc 1");
    REFUSED(add(&mapped, ones, 8, 0, NULL), -ECONNRESET, "proc 1");
    REFUSED(try_call(&mapped, 0, (struct btl_call){.size = 8}, 0, NULL), -ECONNRESET, "proc 1");
}
