/* What a context keeps only so many of: losses, causes, nested callbacks and announced payloads. */
#include "context/context.h"
#include "message/message.h"
#include "support/inside.h"
#include "support/notes.h"
#include "support/victim.h"
#include <stdlib.h>
#include <string.h>

enum { TAG = 1, LOSERS = KEPT_LOSSES + 2 };

/* Ranks from 1 on go with a note unread. A flush of any of them, or of all, must not pass that over. */
static void lose_more_than_are_kept(void)
{
    struct errors *errors = record_errors();
    if (me.rank != 0)
        sleep_for_ever();
    for (int rank = 1; rank <= LOSERS; rank++)
        send_notes(&(struct stream){me.context, me.peers[rank], .id = 0}, 1);
    for (int rank = 1; rank <= LOSERS; rank++)
        kill_rank(rank);
    UNTIL(errors->count == LOSERS && holdings().channels == 0);
    for (int rank = 1; rank <= LOSERS; rank++) {
        char name[32];
        snprintf(name, sizeof name, "proc %d", rank);
        REFUSED(btl_flush(me.context, me.peers[rank]), -ECONNRESET, name);
    }
    REFUSED(btl_flush(me.context, NULL), -ECONNRESET, "not confirmed");
    MUST(btl_flush(me.context, NULL));
}

Test(unit_kept, losses_beyond_the_last_still_fail_their_flushes)
{
    RUN_RANKS(lose_more_than_are_kept, .ranks = LOSERS + 1, .params = SILENT, .victims = RANK_BIT(LOSERS + 1) - 2);
}

RANKS_TEST(unit_kept, causes_beyond_the_last_keep_their_status_and_take_no_others_text, .ranks = 1)
{
    static struct btl_completion failed[KEPT_CAUSES + 1];
    HOLD_CONTEXT;
    for (size_t i = 0; i < COUNT_OF(failed); i++)
        completion_fail(&me.context->worker, &failed[i], fail(-EACCES, "cause %zu.", i));
    REFUSED(btl_wait(me.context, &failed[0], 0), -EACCES, strerror(EACCES));
    CHECK(!strstr(btl_last_error(), "cause"));
    for (size_t i = 1; i < COUNT_OF(failed); i++) {
        char text[32];
        snprintf(text, sizeof text, "cause %zu.", i);
        REFUSED(btl_wait(me.context, &failed[i], 0), -EACCES, text);
    }
}

enum { DEEPEST_CALLBACK = 16, CALLBACKS = DEEPEST_CALLBACK + 1 };

static struct btl_completion nest[CALLBACKS];
static int called, depth, deepest;

static void send_nested(int index)
{
    MUST(btl_sendv(me.context, me.next, TAG, NULL, 0, NULL, 0, 0, &nest[index]));
}

static void wait_for_next(struct btl_completion *completion)
{
    CHECK(completion == &nest[called++] && completion->status == 0);
    deepest = ++depth > deepest ? depth : deepest;
    if (called < CALLBACKS) {
        send_nested(called);
        int status =
            *(const bool *)me.plan->data ? btl_flush(me.context, NULL) : btl_wait(me.context, &nest[called], -1);
        CHECK_THAT(status == 0 || (status == -EDEADLK && depth == DEEPEST_CALLBACK), "depth %d gave %d", depth, status);
    }
    depth--;
}

static void nest_callbacks(void)
{
    atomic_int arrived = 0;
    MUST(btl_set_handler(me.module, TAG, count_message, &arrived));
    barrier();
    if (me.rank == 0) {
        for (int i = 0; i < CALLBACKS; i++)
            nest[i].callback = wait_for_next;
        send_nested(0);
    }
    UNTIL((me.rank == 0 ? called : arrived) == CALLBACKS);
    CHECK(me.rank == 1 || deepest == DEEPEST_CALLBACK);
}

/* A nested wait for a message that lacks a credit is refused at any depth. */
#define AMPLE_CREDITS "credits=64"

Test(unit_kept, callbacks_wait_16_deep_and_the_next_runs_later)
{
    RUN_RANKS(nest_callbacks, .params = AMPLE_CREDITS, .data = &(bool){false});
}

Test(unit_kept, callbacks_flush_16_deep_and_the_next_runs_later)
{
    RUN_RANKS(nest_callbacks, .params = AMPLE_CREDITS, .data = &(bool){true});
}

static void keep_payload(const struct btl_message *message, void *payload)
{
    *(btl_payload **)payload = message->payload;
}

/* No honest sender has this many operations, so the receiver's count is set by hand. */
RANKS_TEST(unit_kept, payloads_beyond_the_last_fail_their_send, .ranks = 1, .params = SILENT)
{
    enum { MOST_PAYLOADS = 1 << 16 };
    struct btl_completion last = {0}, beyond = {0};
    struct errors *errors = record_errors();
    btl_payload *payload = NULL;
    char *source = new_pattern(MIB, 1), *sink = new_zeroed(MIB);
    MUST(btl_set_announce_handler(me.module, TAG, keep_payload, &payload));
    warm_up();
    struct channel *channel = channel_peek(&me.context->worker, me.next);
    payloads_of(channel)->announced = MOST_PAYLOADS - 1;
    MUST(btl_send_any(me.context, me.next, TAG, NULL, 0, source, MIB, 0, &last));
    MUST(btl_send_any(me.context, me.next, TAG, NULL, 0, source, MIB, 0, &beyond));
    CHECK_EQ(btl_wait(me.context, &beyond, -1), -ENOMEM);
    UNTIL(errors->count == 1);
    payloads_of(channel)->announced = 1;
    MUST(btl_fetch(payload, sink, MIB, &last));
    MUST(btl_wait(me.context, &last, -1));
    CHECK_PATTERN(sink, MIB, 1);
    free(source);
    free(sink);
}
