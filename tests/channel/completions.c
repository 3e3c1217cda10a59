/* Completions: counting, holding, callbacks and errors. */
#include "support/harness.h"
#include <stdlib.h>
#include <unistd.h>

enum { TAG = 1, SIZE = 100 * 1024, KINDS = 7 };

static struct exposed exposed;
static atomic_int arrived;

static void set_up(enum memory kind)
{
    MUST(btl_set_handler(me.module, TAG, count_message, &arrived));
    exposed = expose(3 * SIZE, ALL_ACCESS, kind);
}

static int post(int kind, btl_endpoint *to, struct btl_completion *completion)
{
    static const char source[SIZE];
    static char target[SIZE];
    static const uint64_t one = 1;
    const struct remote *remote = &exposed.remotes[btl_endpoint_proc(to)];
    switch (kind % KINDS) {
    case 0:
        return btl_sendv(me.context, to, TAG, source, 8, NULL, 0, 0, completion);
    case 1:
        return btl_send_any(me.context, to, TAG, NULL, 0, source, SIZE, 0, completion);
    case 2:
        return btl_put(me.context, to, source, 0, remote->address, remote->key, 0, completion);
    case 3:
        return btl_put(me.context, to, source, 8, remote->address + 8, remote->key, BTL_LOCAL, completion);
    case 4:
        return btl_put(me.context, to, source, SIZE, remote->address + SIZE, remote->key, 0, completion);
    case 5:
        return btl_get(me.context, to, target, SIZE, remote->address + 2 * SIZE, remote->key, 0, completion);
    default:
        return btl_atomic(me.context, to, BTL_ADD, BTL_UINT64, &one, NULL, remote->address, remote->key, 0, completion);
    }
}

static void count_callback(struct btl_completion *completion)
{
    CHECK(completion->pending == 0 && completion->status == 0);
    ++*(int *)completion->data;
}

/* An operation on allocated memory, or to oneself, could be over before its call returns. Even then its completion must
 * finish only inside progress. */
RANKS_TEST(completions, finish_once_and_only_inside_progress, .ranks = 2)
{
    set_up(ALLOCATED_MEMORY);
    int calls = 0;
    struct btl_completion done = {.callback = count_callback, .data = &calls};
    for (int i = 0; i < 2 * KINDS; i++) {
        RETRY(post(i, me.peers[i / KINDS], &done));
        CHECK(done.pending == 1 && !btl_done(&done) && calls == i);
        MUST(i % 2 ? btl_wait(me.context, &done, -1) : btl_flush(me.context, NULL));
        CHECK(btl_done(&done) && calls == i + 1);
    }
    withdraw(&exposed);
    CHECK_EQ(calls, 2 * KINDS);
}

RANKS_TEST(completions, a_held_completion_stays_open, .ranks = 2)
{
    set_up(HEAP_MEMORY);
    int calls = 0;
    struct btl_completion done = {.callback = count_callback, .data = &calls};
    MUST(btl_wait(me.context, &done, 0));
    MUST(btl_hold(me.context, &done));
    for (int i = 0; i < 10 * KINDS; i++) {
        RETRY(post(i, me.next, &done));
        step(me.context);
    }
    MUST(btl_flush(me.context, NULL));
    CHECK_EQ(done.pending, 1);
    CHECK_EQ(btl_wait(me.context, &done, 0), -ETIME);
    MUST(btl_release(me.context, &done));
    CHECK_EQ(calls, 0);
    MUST(btl_wait(me.context, &done, -1));
    CHECK_EQ(calls, 1);
    withdraw(&exposed);
}

static void free_completion(struct btl_completion *completion)
{
    count_callback(completion);
    free(completion);
}

RANKS_TEST(completions, a_callback_may_free_its_completion, .ranks = 2)
{
    set_up(HEAP_MEMORY);
    int calls = 0;
    for (int i = 0; i < 20 * KINDS; i++) {
        struct btl_completion *completion = new_zeroed(sizeof *completion);
        *completion = (struct btl_completion){.callback = free_completion, .data = &calls};
        RETRY(post(i, me.peers[i % 2], completion));
    }
    MUST(btl_flush(me.context, NULL));
    CHECK_EQ(calls, 20 * KINDS);
    withdraw(&exposed);
}

static void post_next(struct btl_completion *completion)
{
    int *left = completion->data;
    CHECK_EQ(completion->status, 0);
    if (--*left)
        RETRY(post(2 + *left % (KINDS - 2), me.next, completion));
}

RANKS_TEST(completions, a_callback_may_reuse_its_completion, .ranks = 2)
{
    set_up(ALLOCATED_MEMORY);
    int left = 100;
    struct btl_completion done = {.callback = post_next, .data = &left};
    RETRY(post(0, me.next, &done));
    UNTIL(left == 0);
    CHECK(btl_done(&done));
    withdraw(&exposed);
}

/* A background thread could take earlier operations off the count between two looks at it. */
RANKS_TEST(completions, a_refused_operation_leaves_the_completion_alone,
           .params = "operations=2 credits=1 backlog=1 " SILENT)
{
    set_up(HEAP_MEMORY);
    struct btl_completion done = {0};
    int refusals = 0;
    for (int i = 0; i < 10 * KINDS; i++) {
        uint32_t before = done.pending;
        int status = post(i, me.next, &done);
        CHECK(status == 0 ? done.pending > 0 : status == -EAGAIN && done.pending == before);
        refusals += status != 0;
    }
    CHECK(refusals > 0);
    MUST(btl_wait(me.context, &done, -1));
    CHECK_EQ(btl_put(me.context, me.next, "", 1, 0, exposed.next->key, 0, &done), -ERANGE);
    CHECK(done.pending == 0 && done.status == 0);
    withdraw(&exposed);
}

RANKS_TEST(completions, the_first_error_wins_or_goes_to_flush, .params = "max_message=90k")
{
    static const char large[SIZE];
    struct btl_completion done = {0};
    record_errors();
    set_up(HEAP_MEMORY);
    RETRY(post(1, me.next, &done));
    CHECK_EQ(btl_wait(me.context, &done, -1), -EMSGSIZE);
    RETRY(btl_send_any(me.context, me.next, TAG + 1, NULL, 0, large, 80 * KIB, 0, &done));
    RETRY(post(0, me.next, &done));
    CHECK_EQ(btl_wait(me.context, &done, -1), -EMSGSIZE);
    MUST(btl_flush(me.context, NULL));

    RETRY(post(1, me.next, NULL));
    REFUSED(btl_flush(me.context, me.next), -EMSGSIZE, "btl_flush");
    withdraw(&exposed);
}

/* The call that is refused first sends the packed message before it, which uses up the last credit. */
RANKS_TEST(completions, a_refused_call_that_ends_an_earlier_one_keeps_the_callback, .params = "credits=2")
{
    int callbacks = 0;
    struct btl_completion done = {.callback = count_callback, .data = &callbacks};
    set_up(HEAP_MEMORY);
    RETRY(post(0, me.next, NULL));
    MUST(btl_flush(me.context, NULL));
    barrier();
    quiet_barrier();
    if (me.rank == 0) {
        MUST(post(0, me.next, NULL));
        MUST(btl_sendv(me.context, me.next, TAG, NULL, 0, NULL, 0, BTL_LOCAL, &done));
        CHECK_EQ(btl_sendv(me.context, me.next, TAG, NULL, 0, NULL, 0, BTL_NOW, &done), -EAGAIN);
    }
    quiet_barrier();
    MUST(btl_wait(me.context, &done, -1));
    CHECK_EQ(callbacks, me.rank == 0);
    withdraw(&exposed);
}

RANKS_TEST(completions, btl_local_needs_no_target_for_what_is_queued, .ranks = 2)
{
    static const uint64_t words[] = {1, 2, 3, 4};
    struct btl_completion done = {0};
    if (link_is("sockets") || link_is("shm"))
        SKIP("this provider may complete a send only when its target polls");
    set_up(HEAP_MEMORY);
    const struct remote *remote = exposed.next;
    RETRY(post(6, me.next, NULL));
    MUST(btl_flush(me.context, NULL));
    barrier();
    quiet_barrier();
    if (me.rank == 0) {
        MUST(btl_put_strided(me.context, me.next, words, &(struct btl_stride){8, 4, 8, 16}, remote->address + 8,
                             remote->key, BTL_LOCAL, &done));
        MUST(btl_wait(me.context, &done, -1));
    }
    quiet_barrier();
    MUST(btl_flush(me.context, NULL));
    barrier();
    for (size_t i = 0; i < COUNT_OF(words) && me.rank == 1; i++)
        CHECK_EQ(((uint64_t *)exposed.memory)[1 + 2 * i], words[i]);
    withdraw(&exposed);
}

RANKS_TEST(completions, a_flush_covers_what_was_still_queued_with_btl_local,
           .params = "credits=2 backlog=2 max_eager=1k")
{
    enum { BLOCKS = 400, BLOCK = 256 };
    atomic_int *flushed = me.scratch;
    char *source = new_pattern(BLOCKS * BLOCK, 1);
    set_up(HEAP_MEMORY);
    if (me.rank == 0) {
        MUST(btl_put_strided(me.context, me.next, source, &(struct btl_stride){BLOCK, BLOCKS, BLOCK, BLOCK},
                             exposed.next->address, exposed.next->key, BTL_LOCAL, NULL));
        MUST(btl_flush(me.context, NULL));
        *flushed = 1;
    } else {
        /* The target makes progress slowly, so that the origin is always ahead of it. */
        for (; !*flushed; usleep(200))
            MUST(btl_progress(me.context));
        CHECK_PATTERN(exposed.memory, BLOCKS * BLOCK, 1);
    }
    withdraw(&exposed);
    free(source);
}
