/* Promise 6: what a handler or callback may do, and its one reply. */
#include "support/harness.h"
#include "support/notes.h"
#include <stdlib.h>
#include <string.h>

enum { ASK = 1, ANSWER };

static int asked, answered;

static void answer_in_full(const struct btl_message *request, void *payload)
{
    size_t most = me.attributes.max_eager, most_header = me.attributes.max_header;
    CHECK_EQ(*(const int *)request->data, asked);
    CHECK(request->can_reply);
    fill_pattern(payload, most, asked++);
    CHECK_EQ(btl_reply(request, ANSWER, NULL, 0, payload, most + 1, 0), -EMSGSIZE);
    CHECK_EQ(btl_reply(request, ANSWER, payload, most_header + 1, NULL, 0, 0), -EMSGSIZE);
    MUST(btl_reply(request, ANSWER, payload, most_header, payload, most, 0));
    CHECK(!request->can_reply);
    CHECK_EQ(btl_reply(request, ANSWER, NULL, 0, NULL, 0, 0), -EPERM);
}

static void take_answer(const struct btl_message *reply, void *data)
{
    (void)data;
    CHECK(reply->source == me.next && !reply->can_reply);
    CHECK(reply->size == me.attributes.max_eager && reply->header_size == me.attributes.max_header);
    CHECK_PATTERN(reply->header, reply->header_size, answered);
    CHECK_PATTERN(reply->data, reply->size, answered++);
    REFUSED(btl_reply(reply, ANSWER, NULL, 0, NULL, 0, 0), -EPERM, "btl_reply");
}

/* Both ranks flood each other with tiny questions, each of which draws an answer of the largest size. */
static void flood_with_questions(void)
{
    enum { QUESTIONS = 500 };
    void *payload = new_zeroed(me.attributes.max_eager + 1);
    MUST(btl_set_handler(me.module, ASK, answer_in_full, payload));
    MUST(btl_set_handler(me.module, ANSWER, take_answer, NULL));
    barrier();
    for (int i = 0; i < QUESTIONS; i++)
        RETRY(btl_send(me.context, me.next, ASK, &i, sizeof i, 0));
    UNTIL(asked == QUESTIONS && answered == QUESTIONS);
    free(payload);
}

Test(handlers, replies_are_never_refused)
{
    RUN_RANKS(flood_with_questions, .ranks = 2);
}

Test(handlers, replies_are_never_refused_with_the_smallest_pools)
{
    RUN_RANKS(flood_with_questions, .params = SMALLEST_POOLS);
}

RANKS_TEST(handlers, replies_are_never_refused_while_the_program_holds_every_fragment, .params = "fragments=4")
{
    struct btl_fragment *fragment;
    for (int i = 0; i < 4; i++)
        MUST(btl_fragment_alloc(me.context, &fragment));
    flood_with_questions();
}

static void answer_empty(const struct btl_message *request, void *data)
{
    (void)data;
    MUST(btl_reply(request, ANSWER, NULL, 0, NULL, 0, 0));
}

RANKS_TEST(handlers, replies_to_oneself, .ranks = 1, .params = "credits=1 backlog=1")
{
    flood_with_questions();
}

static void linger(const struct btl_message *message, void *inbox)
{
    static bool inside;
    CHECK(!inside);
    inside = true;
    for (int i = 0; i < 3; i++)
        MUST(btl_progress(message->context));
    /* The message's bytes must still be valid after the nested progress calls. */
    take_note(message, inbox);
    inside = false;
}

RANKS_TEST(handlers, nested_progress_runs_no_handler, .params = "credits=4 posted_receives=2")
{
    struct inbox *inbox = open_inbox();
    struct stream stream = {.context = me.context, .endpoint = me.next, .size = 250};
    MUST(btl_set_handler(me.module, NOTE_TAG, linger, inbox));
    barrier();
    send_notes(&stream, 1000);
    UNTIL(inbox->total == 1000);
}

enum { BLOCK = 200000 };

struct task {
    struct exposed exposed;
    int runs;
};

/* Runs inside a handler or callback. Both ranks are in here together, so each must serve the other from nested
 * progress. */
static void run_task(struct task *task)
{
    const struct remote *remote = task->exposed.next;
    struct btl_completion done = {0};
    uint64_t one = 1, before = 0;
    char *out = new_pattern(BLOCK, task->runs), *back = new_zeroed(BLOCK);
    barrier();
    for (size_t size = 8; size <= BLOCK; size *= BLOCK / 8) {
        RETRY(btl_put(me.context, me.next, out, size, remote->address + 8, remote->key, 0, &done));
        MUST(btl_wait(me.context, &done, -1));
        RETRY(btl_get(me.context, me.next, back, size, remote->address + 8, remote->key, 0, &done));
        MUST(btl_wait(me.context, &done, -1));
        CHECK_PATTERN(back, size, task->runs);
    }
    RETRY(btl_atomic(me.context, me.next, BTL_ADD, BTL_UINT64, &one, &before, remote->address, remote->key, 0, &done));
    MUST(btl_wait(me.context, &done, -1));
    CHECK_EQ(before, task->runs++);
    MUST(btl_send(me.context, me.next, ANSWER, "", 0, 0));
    barrier();
    free(out);
    free(back);
}

static void task_handler(const struct btl_message *message, void *task)
{
    (void)message;
    run_task(task);
}

static void task_callback(struct btl_completion *completion)
{
    run_task(completion->data);
}

RANKS_TEST(handlers, and_callbacks_may_send_put_get_and_wait, .ranks = 2)
{
    struct task task = {expose(BLOCK + 8, ALL_ACCESS, HEAP_MEMORY), 0};
    struct btl_completion trigger = {.callback = task_callback, .data = &task};
    atomic_int answers = 0;
    MUST(btl_set_handler(me.module, ASK, task_handler, &task));
    MUST(btl_set_handler(me.module, ANSWER, count_message, &answers));
    RETRY(btl_send(me.context, btl_self(me.module), ASK, "", 0, 0));
    UNTIL(answers == 1);
    MUST(btl_hold(me.context, &trigger));
    MUST(btl_release(me.context, &trigger));
    UNTIL(answers == 2);
    CHECK_EQ(task.runs, 2);
    withdraw(&task.exposed);
}

static void try_to_deadlock(const struct btl_message *message, void *data)
{
    static char large[BLOCK];
    struct btl_completion *sent = data;
    barrier(); /* until a peer is in its handler, its background thread could fetch our message */
    MUST(btl_send_any(message->context, message->source, ANSWER, NULL, 0, large, sizeof large, 0, sent));
    REFUSED(btl_wait(message->context, sent, -1), -EDEADLK, "handler");
    REFUSED(btl_flush(message->context, NULL), -EDEADLK, "handler");
    REFUSED(btl_arm(message->context), -EDEADLK, "handler");
    REFUSED(btl_close(me.module), -EDEADLK, "handler");
    barrier(); /* a peer that had left its handler could take our message meanwhile */
}

RANKS_TEST(handlers, a_wait_that_needs_a_handler_is_refused, .ranks = 2)
{
    struct btl_completion sent = {0};
    atomic_int arrived = 0;
    MUST(btl_set_handler(me.module, ASK, try_to_deadlock, &sent));
    MUST(btl_set_handler(me.module, ANSWER, count_message, &arrived));
    quiet_barrier();
    RETRY(btl_send(me.context, me.next, ASK, "", 0, 0));
    UNTIL(arrived && counters_of(me.module).messages_received == 2);
    MUST(btl_wait(me.context, &sent, -1));
}

static void hold_up(const struct btl_message *message, void *data)
{
    (void)message, (void)data;
    barrier();
    barrier();
}

RANKS_TEST(handlers, waiting_requests_do_not_block_puts, .params = "credits=2 backlog=2 posted_receives=2")
{
    struct exposed exposed = expose(8, BTL_WRITE, HEAP_MEMORY);
    struct inbox *inbox = open_inbox();
    struct stream stream = {.context = me.context, .endpoint = me.next, .size = me.attributes.max_eager};
    MUST(btl_set_handler(me.module, ASK, hold_up, NULL));
    quiet_barrier();
    if (me.rank == 0) {
        RETRY(btl_send(me.context, me.next, ASK, "", 0, 0));
        barrier();
        for (int refusals = 0; refusals < 20; step(me.context))
            refusals += try_note(&stream, 0) == -EAGAIN;
        struct btl_completion done = {0};
        RETRY(btl_put(me.context, me.next, "through", 8, exposed.next->address, exposed.next->key, 0, &done));
        MUST(btl_wait(me.context, &done, -1));
        barrier();
        send_notes(&stream, 100 - stream.sent);
    } else {
        UNTIL(inbox->total == 100);
        CHECK_EQ(exposed.memory[0], 't');
    }
    withdraw(&exposed);
}

/* The receiver is SILENT, since a message that its background thread acknowledged would be reported only later. */
RANKS_TEST(handlers, a_tag_without_one_is_reported_at_both_ends, .silent = RANK_BIT(1))
{
    static char large[BLOCK];
    struct errors *errors = record_errors();
    MUST(btl_set_handler(me.module, 77, answer_empty, NULL));
    MUST(btl_set_handler(me.module, 77, NULL, NULL));
    barrier();
    if (me.rank == 0) {
        struct btl_completion done = {0};
        RETRY(btl_send(me.context, me.next, 77, "", 0, 0));
        REFUSED(btl_flush(me.context, me.next), -ENOMSG, "handler");
        RETRY(btl_send_any(me.context, me.next, 77, NULL, 0, large, 1, 0, &done));
        REFUSED(btl_wait(me.context, &done, -1), -ENOMSG, "handler");
        done.status = 0;
        RETRY(btl_send_any(me.context, me.next, 77, NULL, 0, large, sizeof large, 0, &done));
        CHECK_EQ(btl_wait(me.context, &done, -1), -ENOMSG);
    } else {
        UNTIL(errors->count == 3);
        CHECK(errors->status == -ENOMSG && !errors->peer_lost && errors->proc == 0 && strstr(errors->text, "77"));
    }
    warm_up();
}

RANKS_TEST(handlers, progress_returns_such_an_error_once_when_nobody_listens, .silent = RANK_BIT(1))
{
    if (me.rank == 0) {
        RETRY(btl_send(me.context, me.next, 77, "", 0, 0));
        CHECK_EQ(btl_flush(me.context, NULL), -ENOMSG);
    } else {
        int status;
        QUIETLY_UNTIL((status = btl_progress(me.context)) < 0);
        REFUSED(status, -ENOMSG, "77");
    }
    warm_up();
}
