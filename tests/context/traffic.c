/* Many threads at work at once, on every kind of context. */
#include "support/crew.h"
#include "support/harness.h"
#include "support/notes.h"
#include <stdlib.h>
#include <string.h>

enum { ASK = 1, ANSWER, LARGE, THREADS = 3, ROUNDS = 12, NOTES = 20, SLOT = 80 * 1024 };
enum source { POOL, PRIVATE, ONE_SHARED };

struct question {
    int thread, round;
};

static struct exposed slots, counter;
static btl_context *shared, *contexts[THREADS];
static atomic_int answers[THREADS], large_messages, finished;

static size_t size_in(int round)
{
    return SLOT >> round;
}

/* The asker has flushed its put, so the bytes must be here whichever context this runs on. */
static void verify_slot(const struct btl_message *message, void *data)
{
    (void)data;
    const struct question *question = message->data;
    CHECK_PATTERN(slots.memory + question->thread * SLOT, size_in(question->round), question->round);
    MUST(btl_reply(message, ANSWER, NULL, 0, question, sizeof *question, 0));
}

static void take_answer(const struct btl_message *message, void *data)
{
    (void)data;
    const struct question *question = message->data;
    CHECK(message->context == contexts[question->thread]);
    CHECK_EQ(answers[question->thread]++, question->round);
}

static void take_large(const struct btl_message *message, void *data)
{
    (void)data;
    CHECK_PATTERN(message->data, message->size, *(const int *)message->header);
    large_messages++;
}

static void work_one_round(struct stream *stream, int round, char *buffer)
{
    btl_context *context = stream->context;
    struct question question = {(int)stream->id, round};
    struct btl_completion done = {0};
    uint64_t slot = slots.next->address + stream->id * SLOT, one = 1;
    fill_pattern(buffer, SLOT, round);
    send_notes(stream, NOTES);
    RETRY_ON(context, btl_send_any(context, me.next, LARGE, &round, sizeof round, buffer, SLOT, 0, NULL));
    RETRY_ON(context, btl_atomic(context, me.next, BTL_ADD, BTL_UINT64, &one, NULL, counter.next->address,
                                 counter.next->key, 0, NULL));
    RETRY_ON(context, btl_put(context, me.next, buffer, size_in(round), slot, slots.next->key, 0, NULL));
    MUST(btl_flush(context, me.next));
    RETRY_ON(context, btl_send(context, me.next, ASK, &question, sizeof question, 0));

    memset(buffer, 0, SLOT);
    RETRY_ON(context, btl_get(context, me.next, buffer, size_in(round), slot, slots.next->key, 0, &done));
    MUST(btl_wait(context, &done, -1));
    CHECK_PATTERN(buffer, size_in(round), round);
    UNTIL_ON(context, answers[stream->id] > round);
}

static void work(int index)
{
    enum source source = *(const enum source *)me.plan->data;
    btl_context *context = source == POOL ? btl_context_current(me.module) : shared;
    if (source == PRIVATE)
        MUST(btl_context_create(me.module, BTL_CONTEXT_PRIVATE, &context));
    contexts[index] = context;
    struct stream stream = {.context = context, .endpoint = me.next, .id = index, .size = 40};
    char *buffer = new_zeroed(SLOT);
    for (int round = 0; round < ROUNDS; round++)
        work_one_round(&stream, round, buffer);
    free(buffer);
    if (source == PRIVATE)
        MUST(btl_context_destroy(context));
    finished++;
}

static void exchange(void)
{
    enum source source = *(const enum source *)me.plan->data;
    struct inbox *inbox = open_inbox();
    MUST(btl_set_handler(me.module, ASK, verify_slot, NULL));
    MUST(btl_set_handler(me.module, ANSWER, take_answer, NULL));
    MUST(btl_set_handler(me.module, LARGE, take_large, NULL));
    if (source == ONE_SHARED)
        MUST(btl_context_create(me.module, BTL_CONTEXT_SHARED, &shared));
    slots = expose(THREADS * SLOT, BTL_READ | BTL_WRITE, HEAP_MEMORY);
    counter = expose(8, BTL_ATOMIC_64, ALLOCATED_MEMORY);

    struct crew crew;
    start_crew(&crew, THREADS, work);
    /* Meanwhile, make the calls that any thread may make at any time. */
    while (finished < THREADS) {
        step(me.context);
        CHECK(counters_of(me.module).peers_failed == 0 && attributes_of(me.module).contexts > 0);
    }
    join_crew(&crew);
    barrier();
    CHECK_EQ(inbox->total, THREADS * ROUNDS * NOTES);
    CHECK_EQ(large_messages, THREADS * ROUNDS);
    CHECK_EQ(*(uint64_t *)counter.memory, THREADS * ROUNDS);
    CHECK_EQ(counters_of(me.module).atomics, THREADS * ROUNDS);
    if (shared)
        MUST(btl_context_destroy(shared));
    withdraw(&slots);
    withdraw(&counter);
}

static const enum source pool = POOL, private = PRIVATE, one_shared = ONE_SHARED;

Test(threads_traffic, on_a_context_each)
{
    RUN_RANKS(exchange, .data = &pool);
}

Test(threads_traffic, between_unlike_numbers_of_receivers)
{
    RUN_RANKS(exchange, .data = &pool, .rank_params = {"receivers=2", "receivers=3"});
}

Test(threads_traffic, on_regular_endpoints)
{
    RUN_RANKS(exchange, .data = &pool, .params = "scalable=off receivers=2");
}

Test(threads_traffic, with_more_threads_than_contexts)
{
    RUN_RANKS(exchange, .data = &pool, .params = "contexts=2 " SMALLEST_POOLS);
}

Test(threads_traffic, on_private_contexts)
{
    RUN_RANKS(exchange, .data = &private);
}

Test(threads_traffic, on_one_shared_context)
{
    RUN_RANKS(exchange, .data = &one_shared);
}

Test(threads_traffic, to_oneself)
{
    RUN_RANKS(exchange, .data = &pool, .ranks = 1, .params = "receivers=2");
}

Test(threads_traffic, beside_the_progress_thread)
{
    RUN_RANKS(exchange, .data = &pool, .params = "progress_tick=100us spin=0");
}

static void add_and_send(int index)
{
    btl_context *context = btl_context_current(me.module);
    struct btl_address address = address_of(!me.rank);
    struct stream stream = {.context = context, .id = index};
    for (int round = 0; round < NOTES; round++) {
        MUST(btl_add_procs(me.module, 1, &address, &stream.endpoint, NULL));
        CHECK_EQ(btl_endpoint_proc(stream.endpoint), !me.rank);
        send_notes(&stream, 1);
        step(context);
    }
    MUST(btl_flush(context, NULL));
}

RANKS_TEST(threads_traffic, while_the_peer_is_being_added_by_all, .start = START_OPEN, .params = "receivers=2")
{
    struct inbox *inbox = open_inbox();
    uint64_t alone = counters_of(me.module).endpoints;
    barrier();
    run_crew(THREADS, add_and_send);
    UNTIL(inbox->total == THREADS * NOTES);
    CHECK_EQ(counters_of(me.module).endpoints, alone + 1);
}
