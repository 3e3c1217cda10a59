/* The pool of contexts, and threads that come and go. */
#include "support/crew.h"
#include "support/emulator.h"
#include "support/harness.h"
#include "support/notes.h"
#include <stdlib.h>
#include <string.h>

enum { THREADS = 3 };

static btl_context *lent[MAX_CREW];
static pthread_barrier_t together;

static void borrow(int index)
{
    lent[index] = btl_context_current(me.module);
    CHECK(lent[index] && lent[index] == btl_context_current(me.module));
    pthread_barrier_wait(&together);
}

/* Returns how many different contexts are bound to the main thread and to THREADS others that live at once. */
static int lend_to_crew(void)
{
    pthread_barrier_init(&together, NULL, THREADS);
    run_crew(THREADS, borrow);
    pthread_barrier_destroy(&together);
    lent[THREADS] = me.context;
    int different = 0;
    for (int i = 0; i <= THREADS; i++) {
        int first = 0;
        while (lent[first] != lent[i])
            first++;
        different += first == i;
    }
    return different;
}

RANKS_TEST(threads_pool, lends_each_thread_its_own_and_takes_it_back, .ranks = 1)
{
    for (int round = 0; round < 3; round++) {
        CHECK_EQ(lend_to_crew(), THREADS + 1);
        CHECK_EQ(attributes_of(me.module).contexts, THREADS + 1);
    }
}

RANKS_TEST(threads_pool, threads_beyond_it_share, .ranks = 1, .params = "contexts=2")
{
    CHECK_EQ(lend_to_crew(), 2);
    CHECK_EQ(attributes_of(me.module).contexts, 2);
}

RANKS_TEST(threads_pool, lends_for_each_module_separately, .ranks = 1)
{
    btl_module *other;
    MUST(btl_open(NULL, &other));
    btl_context *context = btl_context_current(other);
    CHECK(context && context != me.context);
    CHECK(btl_context_current(me.module) == me.context && btl_context_current(other) == context);
    MUST(btl_close(other));
    CHECK(btl_context_current(me.module) == me.context);
}

enum { BURST = 100 };

static void send_and_leave(int index)
{
    struct stream stream = {.context = btl_context_current(me.module), .endpoint = me.next, .id = index};
    send_notes(&stream, BURST);
}

RANKS_TEST(threads_pool, what_a_thread_posted_arrives_after_its_exit, .ranks = 2)
{
    struct inbox *inbox = open_inbox();
    barrier();
    if (me.rank == 0)
        run_crew(THREADS, send_and_leave);
    else
        UNTIL(inbox->total == THREADS * BURST);
}

enum { FRAGMENTS = 8, TAG = 1 };
static _Atomic(struct btl_fragment *) passed_fragment;
static _Atomic(btl_region *) passed_region;

static void free_what_is_passed(int index)
{
    for (int i = 0; i < 500; i++)
        if (index == 0) {
            QUIETLY_UNTIL(passed_fragment);
            MUST(btl_fragment_free(atomic_exchange(&passed_fragment, NULL)));
        } else {
            QUIETLY_UNTIL(passed_region);
            MUST(btl_deregister(atomic_exchange(&passed_region, NULL)));
        }
}

static void pass_from(btl_context *context)
{
    static char memory[4 * KIB];
    struct crew crew;
    start_crew(&crew, 2, free_what_is_passed);
    for (int i = 0; i < 500; i++) {
        struct btl_fragment *fragment;
        btl_region *region;
        void *allocated;
        RETRY_ON(context, btl_fragment_alloc(context, &fragment));
        memset(fragment->data, i, 300);
        RETRY_ON(context, btl_fragment_send(context, me.next, TAG, fragment, 300, 0, NULL));
        MUST(i % 2 ? btl_register(me.module, memory, sizeof memory, BTL_WRITE, &region)
                   : btl_allocate(me.module, KIB, BTL_WRITE, &allocated, &region));
        UNTIL_ON(context, !passed_fragment && !passed_region);
        passed_fragment = fragment;
        passed_region = region;
    }
    join_crew(&crew);
    MUST(btl_flush(context, NULL));
}

RANKS_TEST(threads_pool, another_thread_may_free_fragments_and_regions, .params = "fragments=8 cache=on")
{
    atomic_int arrived = 0;
    MUST(btl_set_handler(me.module, TAG, count_message, &arrived));
    barrier();
    if (me.rank == 1) {
        UNTIL(arrived == 1000);
        return;
    }
    btl_context *private;
    MUST(btl_context_create(me.module, BTL_CONTEXT_PRIVATE, &private));
    pass_from(private);
    pass_from(me.context);
    struct btl_fragment *fragment;
    for (int i = 0; i < FRAGMENTS; i++)
        RETRY_ON(private, btl_fragment_alloc(private, &fragment));
}

static void send_one(int index)
{
    btl_context *context = btl_context_current(me.module);
    CHECK(context);
    RETRY_ON(context, btl_send(context, me.next, TAG, &index, sizeof index, 0));
}

static void run_short_lives(int count)
{
    for (int i = 0; i < count; i += 2)
        run_crew(2, send_one);
    MUST(btl_module_flush(me.module, NULL));
}

static void come_and_go(void)
{
    int lives = *(const int *)me.plan->data;
    atomic_int arrived = 0;
    if (lives > 100)
        skip_under_qemu("keeps 40 KB for each thread that has ended");
    MUST(btl_set_handler(me.module, TAG, count_message, &arrived));
    barrier();
    if (me.rank == 1) {
        UNTIL(arrived == lives);
        return;
    }
    run_short_lives(lives / 5);
    size_t contexts = attributes_of(me.module).contexts, before = resident_bytes();
    run_short_lives(lives - lives / 5);
    CHECK(attributes_of(me.module).contexts <= 3);
    /* Two threads may happen to overlap only late, and then a context is added. */
    if (!sanitized() && attributes_of(me.module).contexts == contexts)
        CHECK_THAT(resident_bytes() < before + 4 * MIB, "it grew from %zu to %zu bytes", before, resident_bytes());
}

Test(threads_pool, a_hundred_short_lives)
{
    RUN_RANKS(come_and_go, .data = &(int){100});
}

Test(slow_threads_pool, ten_thousand_short_lives)
{
    RUN_RANKS(come_and_go, .data = &(int){10000}, .seconds = 120);
}

static struct inbox *survivors_inbox;
static atomic_bool all_closed;

static void survive(int index)
{
    for (int cycle = 0; cycle < *(const int *)me.plan->data; cycle++) {
        pthread_barrier_wait(&together);
        struct stream stream = {
            .context = btl_context_current(me.module), .endpoint = btl_self(me.module), .id = index};
        CHECK(stream.context);
        send_notes(&stream, 5);
        UNTIL_ON(stream.context, survivors_inbox->next[index] == 5);
        pthread_barrier_wait(&together);
    }
    /* Thread 0 exits while the last module closes, and the other thread after it has closed. */
    QUIETLY_UNTIL(index == 0 || all_closed);
}

static void outlive_modules(void)
{
    int cycles = *(const int *)me.plan->data, descriptors = 0;
    struct crew crew;
    pthread_barrier_init(&together, NULL, 3);
    start_crew(&crew, 2, survive);
    for (int cycle = 0; cycle < cycles; cycle++) {
        open_module(NULL);
        survivors_inbox = open_inbox();
        pthread_barrier_wait(&together);
        pthread_barrier_wait(&together);
        MUST(close_module());
        if (cycle == 0)
            descriptors = count_entries("/proc/self/fd");
    }
    /* rxm keeps each socket that arrives as it closes, and so does the provider beneath the shim. */
    int leaked = count_entries("/proc/self/fd") - descriptors;
    CHECK_THAT(link_is("rxm") || leaked <= (link_is_shimmed() ? 2 + cycles / 10 : 0), "%d descriptors leaked", leaked);
    all_closed = true;
    join_crew(&crew);
}

Test(threads_pool, threads_outlive_modules)
{
    RUN_RANKS(outlive_modules, BARE_PROCESS, .data = &(int){3});
}

Test(slow_threads_pool, threads_outlive_a_hundred_modules)
{
    RUN_RANKS(outlive_modules, BARE_PROCESS, .data = &(int){100}, .seconds = 120);
}
