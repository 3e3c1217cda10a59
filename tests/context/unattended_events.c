/* What the background thread leaves to the program: its handlers and callbacks, and the news of what has happened. */
#include "support/notes.h"
#include "unattended.h"
#include <poll.h>
#include <unistd.h>

enum { TAG = 7, AWAY_MS = 100 };

static atomic_int calls;

static void note_call(void)
{
    CHECK_THAT(gettid() == getpid(), "the program's code ran on another thread");
    calls++;
}

static void on_message(const struct btl_message *message, void *data)
{
    (void)message, (void)data;
    note_call();
}

static void on_completion(struct btl_completion *completion)
{
    (void)completion;
    note_call();
}

static void on_error(const struct btl_error *error, void *data)
{
    (void)error, (void)data;
    note_call();
}

RANKS_TEST(threads_unattended_events, handlers_and_callbacks_wait_for_the_program, .ranks = 2)
{
    static char large[MIB];
    struct btl_completion sent = {.callback = on_completion};
    MUST(btl_set_handler(me.module, TAG, on_message, NULL));
    MUST(btl_set_announce_handler(me.module, TAG + 1, on_message, NULL));
    quiet_barrier();
    MUST(btl_send_any(me.context, me.next, TAG, NULL, 0, large, sizeof large, 0, &sent));
    MUST(btl_send(me.context, me.next, TAG, "", 0, 0));
    MUST(btl_send(me.context, me.next, TAG + 1, "", 0, 0));
    quiet_barrier();
    step_for(NULL, AWAY_MS);
    CHECK_EQ(calls, 0);
    UNTIL(calls == 4);
}

RANKS_TEST(threads_unattended_events, the_error_handler_waits_for_the_program, .ranks = 2)
{
    warm_up();
    MUST(btl_set_error_handler(me.module, on_error, NULL));
    quiet_barrier();
    if (me.rank == 1)
        MUST(close_module());
    quiet_barrier();
    if (me.rank == 0) {
        step_for(NULL, AWAY_MS);
        CHECK_EQ(calls, 0);
        UNTIL(calls == 1);
    }
}

/* Rank 0's background thread receives a tagged message. Nothing else arrives until `ask` has returned. */
static void ask_after_delivery(void (*ask)(void))
{
    struct btl_completion done = {0};
    uint64_t word = me.rank, one = 1;
    warm_up();
    CHECK(btl_tag_context(me.module) == me.context);
    if (me.rank == 0)
        MUST(btl_tag_receive(me.context, me.next, TAG, UINT64_MAX, &word, sizeof word, NULL, 0, &done));
    quiet_barrier();
    if (me.rank == 1) {
        RETRY(btl_tag_send(me.context, me.next, TAG, &word, sizeof word, 0, NULL));
    } else {
        QUIETLY_UNTIL(has_become(&word, &one, sizeof word));
        step_for(NULL, AWAY_MS);
        ask();
        CHECK(btl_done(&done));
    }
    quiet_barrier();
}

static void ask_by_progress(void)
{
    CHECK(MUST(btl_progress(me.context)) > 0);
}

static void ask_by_wait(void)
{
    CHECK(MUST(btl_wait(me.context, NULL, -1)) > 0);
}

static void ask_by_descriptor(void)
{
    struct pollfd file = {MUST(btl_descriptor(me.context)), POLLIN, 0};
    CHECK(btl_arm(me.context) == -EAGAIN || poll(&file, 1, 0) == 1);
    ask_by_progress();
}

RANKS_TEST(threads_unattended_events, progress_reports_what_the_thread_delivered, .ranks = 2)
{
    ask_after_delivery(ask_by_progress);
}

RANKS_TEST(threads_unattended_events, a_wait_reports_what_the_thread_delivered, .ranks = 2)
{
    ask_after_delivery(ask_by_wait);
}

RANKS_TEST(threads_unattended_events, the_descriptor_reports_what_the_thread_delivered, .ranks = 2)
{
    ask_after_delivery(ask_by_descriptor);
}

/* The thread takes the message from the link, so only it can make the descriptor readable. */
RANKS_TEST(threads_unattended_events, an_armed_descriptor_stays_readable_for_a_late_sleeper, .ranks = 2)
{
    struct pollfd file = {MUST(btl_descriptor(me.context)), POLLIN, 0};
    MUST(btl_set_handler(me.module, TAG, on_message, NULL));
    warm_up();
    UNTIL(btl_arm(me.context) == 0);
    quiet_barrier();
    if (me.rank == 1) {
        RETRY(btl_send(me.context, me.next, TAG, "", 0, 0));
        MUST(btl_push(me.context));
    }
    quiet_barrier();
    if (me.rank == 0) {
        step_for(NULL, AWAY_MS);
        CHECK_EQ(poll(&file, 1, 0), 1);
        UNTIL(calls == 1);
    }
}
