/* Waits and flushes inside handlers and callbacks: each one ends, with its result or with -EDEADLK. */
#include "support/harness.h"
#include <stdlib.h>

enum { COUNTED, NESTING };

static atomic_int counted, nested;

/* Runs `handler` for a message to ourselves. An earlier message is flushed first, so that the handler finds that
 * channel open. */
static void run_in_handler(btl_handler handler, void *data)
{
    MUST(btl_set_handler(me.module, COUNTED, count_message, &counted));
    MUST(btl_set_handler(me.module, NESTING, handler, data));
    RETRY(btl_send(me.context, me.next, COUNTED, "x", 1, 0));
    MUST(btl_flush(me.context, NULL));
    RETRY(btl_send(me.context, me.next, NESTING, "x", 1, 0));
    UNTIL(nested);
}

static void run_in_callback(btl_context *context, void (*callback)(struct btl_completion *), void *data)
{
    struct btl_completion completion = {.callback = callback, .data = data};
    MUST(btl_hold(context, &completion));
    MUST(btl_release(context, &completion));
    UNTIL_ON(context, nested);
}

static void outlast_sender(const struct btl_message *message, void *data)
{
    struct btl_completion never = {0};
    (void)data;
    MUST(btl_reply(message, COUNTED, NULL, 0, NULL, 0, 0));
    MUST(btl_progress(message->context));
    quiet_barrier();
    MUST(btl_hold(message->context, &never));
    while (!*(atomic_int *)me.scratch)
        CHECK_EQ(btl_wait(message->context, &never, 1), -ETIME);
    CHECK_EQ(btl_wait(message->context, &never, 20), -ETIME);
    CHECK_EQ(btl_endpoint_proc(message->source), 1);
    CHECK_PATTERN(message->data, message->size, 1);
    MUST(btl_release(message->context, &never));
    MUST(btl_wait(message->context, &never, -1));
    nested++;
}

RANKS_TEST(nested, a_handler_waits_while_its_sender_closes, .rank_params[1] = "close_timeout=50ms")
{
    char note[64];
    record_errors();
    MUST(btl_set_handler(me.module, COUNTED, count_message, &counted));
    MUST(btl_set_handler(me.module, NESTING, outlast_sender, NULL));
    quiet_barrier();
    if (me.rank == 0) {
        UNTIL(nested);
        close_module();
        return;
    }
    fill_pattern(note, sizeof note, 1);
    RETRY(btl_send(me.context, me.next, NESTING, note, sizeof note, 0));
    UNTIL(counted);
    quiet_barrier();
    close_module();
    *(atomic_int *)me.scratch = 1;
}

static void get_from_self(struct btl_completion *completion)
{
    btl_context *context = completion->data;
    struct btl_completion got = {0};
    static uint64_t word = 42;
    uint64_t copy = 0;
    btl_region *region;
    MUST(btl_register(me.module, &word, sizeof word, BTL_READ, &region));
    struct remote remote = remote_of(region, &word);
    RETRY_ON(context, btl_get(context, btl_self(me.module), &copy, sizeof copy, remote.address, remote.key, 0, &got));
    MUST(btl_wait(context, &got, -1));
    CHECK_EQ(copy, word);
    MUST(btl_deregister(region));
    nested++;
}

RANKS_TEST(nested, a_callback_on_a_second_context_gets_from_self, .ranks = 1)
{
    btl_context *second;
    MUST(btl_set_handler(me.module, COUNTED, count_message, &counted));
    MUST(btl_context_create(me.module, BTL_CONTEXT_SHARED, &second));
    RETRY_ON(second, btl_send(second, me.next, COUNTED, "x", 1, 0));
    MUST(btl_flush(second, NULL));
    run_in_callback(second, get_from_self, second);
    MUST(btl_context_destroy(second));
}

enum { FULL_PACKETS = 5 };

static void flood_self(const struct btl_message *message, void *payload)
{
    for (int i = 0; i < FULL_PACKETS; i++)
        MUST(btl_send(message->context, me.next, COUNTED, payload, me.attributes.max_eager, 0));
    int status = btl_flush(message->context, NULL);
    CHECK_THAT(status == 0 || status == -EDEADLK, "the flush gave %d", status);
    nested++;
}

RANKS_TEST(nested, a_handler_flushes_more_to_itself_than_a_ring_holds, .ranks = 1)
{
    void *payload = new_zeroed(me.attributes.max_eager);
    run_in_handler(flood_self, payload);
    MUST(btl_flush(me.context, NULL));
    UNTIL(counted == 1 + FULL_PACKETS);
    free(payload);
}

static void flush_large_send(const struct btl_message *message, void *payload)
{
    MUST(btl_send_any(message->context, me.next, COUNTED, NULL, 0, payload, MIB, 0, NULL));
    REFUSED(btl_flush(message->context, me.next), -EDEADLK, "handler");
    nested++;
}

RANKS_TEST(nested, a_flush_that_needs_a_handler_is_refused_and_cancels_nothing, .ranks = 1)
{
    void *payload = new_zeroed(MIB);
    run_in_handler(flush_large_send, payload);
    MUST(btl_flush(me.context, NULL));
    UNTIL(counted == 2);
    free(payload);
}

static void flush_module(const struct btl_message *message, void *data)
{
    (void)message, (void)data;
    REFUSED(btl_module_flush(me.module, NULL), -EDEADLK, "handler");
    nested++;
}

RANKS_TEST(nested, a_handler_cannot_flush_a_module_of_several_contexts, .ranks = 1, .params = "receivers=2")
{
    run_in_handler(flush_module, NULL);
    MUST(btl_module_flush(me.module, NULL));
}

static void destroy_context(const struct btl_message *reply, void *data)
{
    (void)data;
    REFUSED(btl_context_destroy(reply->context), -EDEADLK, "handler");
    nested++;
}

static void answer(const struct btl_message *request, void *data)
{
    (void)data;
    MUST(btl_reply(request, NESTING, NULL, 0, NULL, 0, 0));
}

RANKS_TEST(nested, a_handler_cannot_destroy_its_context, .ranks = 1)
{
    btl_context *second;
    MUST(btl_set_handler(me.module, COUNTED, answer, NULL));
    MUST(btl_set_handler(me.module, NESTING, destroy_context, NULL));
    MUST(btl_context_create(me.module, BTL_CONTEXT_SHARED, &second));
    RETRY_ON(second, btl_send(second, me.next, COUNTED, "x", 1, 0));
    UNTIL_ON(second, nested);
    MUST(btl_context_destroy(second));
}

static void flush_second_context(const struct btl_message *message, void *second)
{
    static const char large[MIB];
    (void)message;
    RETRY_ON(second, btl_send(second, me.next, COUNTED, "x", 1, 0));
    MUST(btl_flush(second, NULL));
    RETRY_ON(second, btl_send_any(second, me.next, COUNTED, NULL, 0, large, sizeof large, 0, NULL));
    CHECK_EQ(btl_flush(second, NULL), -EDEADLK);
    CHECK_EQ(btl_context_destroy(second), -EDEADLK);
    nested++;
}

RANKS_TEST(nested, a_handler_flushes_a_second_context_to_self, .ranks = 1)
{
    btl_context *second;
    MUST(btl_context_create(me.module, BTL_CONTEXT_SHARED, &second));
    run_in_handler(flush_second_context, second);
    MUST(btl_context_destroy(second));
    UNTIL(counted == 3);
}

static void make_progress(const struct btl_message *message, void *data)
{
    (void)data;
    nested++;
    MUST(btl_progress(message->context));
}

RANKS_TEST(nested, a_wait_ends_for_a_handler_that_made_progress, .ranks = 2)
{
    MUST(btl_set_handler(me.module, NESTING, make_progress, NULL));
    quiet_barrier();
    if (me.rank == 1)
        RETRY(btl_send(me.context, me.next, NESTING, "x", 1, 0));
    while (me.rank == 0 && !nested)
        MUST(btl_wait(me.context, NULL, -1));
    barrier();
}
