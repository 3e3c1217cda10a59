/* pack_delay. Rank 0 sends, and reads in me.scratch what rank 1 has received. */
#include "context/context.h"
#include "support/harness.h"
#include "support/inside.h"
#include "support/notes.h"
#include <unistd.h>

enum { FEW = 10, MANY = 20000 };

#define MINUTE UINT64_C(60000000000)
/* Neither the delay nor the background thread sends a packet within a test's deadline. */
#define NEVER_DUE "pack_delay=60s " LONG_TICK

static struct inbox *inbox;
static struct stream stream;

/* Runs rank 0's part while rank 1 receives. */
static void with_receiver(void)
{
    void (*const *sender)(void) = me.plan->data;
    inbox = me.scratch;
    stream = (struct stream){.context = me.context, .endpoint = me.next};
    warm_up();
    if (me.rank == 1)
        MUST(btl_set_handler(me.module, NOTE_TAG, take_note, inbox));
    quiet_barrier();
    if (me.rank == 0) {
        (*sender)();
        MUST(btl_flush(me.context, NULL));
    }
    barrier();
}

#define DELAY_TEST(name, settings)                                                                                 \
    static void name(void);                                                                                        \
    Test(threads_delay, name)                                                                                      \
    {                                                                                                              \
        RUN_RANKS(with_receiver, .rank_params = {settings}, .calm = true, .data = &(void (*const)(void)){(name)}); \
    }                                                                                                              \
    static void name(void)

/* Makes no call, but the sockets provider moves what it has been given only while it is polled. */
static void await_notes(unsigned count)
{
    for (note_place(HERE); inbox->total < count; step(NULL))
        if (link_is("sockets"))
            poll_provider_for(1);
}

/* Leaves a packet open, and checks that polls between the sends do not send it. Up to two notes may leave at once. */
static void hold_notes(void)
{
    uint64_t before = counters_of(me.module).packets_sent;
    for (int i = 0; i < FEW; i++) {
        send_notes(&stream, 1);
        MUST(btl_progress(me.context));
    }
    CHECK(counters_of(me.module).packets_sent <= before + 2);
}

DELAY_TEST(holds_a_packet_until_a_flush, NEVER_DUE)
{
    hold_notes();
    MUST(btl_flush(me.context, me.next));
    await_notes(FEW);
}

DELAY_TEST(holds_a_packet_until_a_wait, NEVER_DUE)
{
    hold_notes();
    btl_wait(me.context, NULL, 1);
    await_notes(FEW);
}

DELAY_TEST(holds_a_packet_until_the_program_only_polls, NEVER_DUE)
{
    hold_notes();
    UNTIL(inbox->total == FEW);
}

/* The notes are too few to fill a packet, and the last five take longer than the delay. */
DELAY_TEST(keeps_the_deadline_while_the_program_sends_and_polls, "pack_delay=5ms " LONG_TICK)
{
    for (; stream.sent < 4 * FEW; usleep(1500)) {
        send_notes(&stream, 1);
        MUST(btl_progress(me.context));
    }
    await_notes(stream.sent - FEW);
}

DELAY_TEST(holds_nothing_that_a_completion_waits_for, NEVER_DUE)
{
    struct btl_completion done = {0};
    hold_notes();
    struct note note = {0, stream.sent++};
    MUST(btl_sendv(me.context, me.next, NOTE_TAG, NULL, 0, &(struct iovec){&note, sizeof note}, 1, 0, &done));
    MUST(btl_progress(me.context));
    await_notes(FEW + 1);
    MUST(btl_wait(me.context, &done, -1));
}

DELAY_TEST(sends_full_packets, NEVER_DUE)
{
    send_notes(&stream, MANY);
    await_notes(FEW);
}

DELAY_TEST(keeps_the_deadline_with_no_call, "pack_delay=2ms credits=1")
{
    for (int round = 0; round < 3; round++) {
        send_notes(&stream, FEW);
        QUIETLY_UNTIL(inbox->total == stream.sent);
    }
}

DELAY_TEST(keeps_the_deadline_of_a_private_context_in_progress, LONG_TICK)
{
    MUST(btl_context_create(me.module, BTL_CONTEXT_PRIVATE, &stream.context));
    MUST(btl_set_pack_delay(stream.context, 2000000));
    send_notes(&stream, FEW);
    while (inbox->total < FEW)
        MUST(btl_progress(stream.context));
    MUST(btl_context_destroy(stream.context));
}

DELAY_TEST(sends_a_lone_message_at_once, "pack_delay=20ms")
{
    for (int round = 0; round < 3; round++) {
        usleep(30000);
        uint64_t packets = counters_of(me.module).packets_sent;
        send_notes(&stream, 1);
        CHECK_EQ(counters_of(me.module).packets_sent, packets + 1);
    }
}

DELAY_TEST(can_be_set_for_one_context, LONG_TICK)
{
    REFUSED(btl_set_pack_delay(me.context, MINUTE + 1), -EINVAL, "minute");
    MUST(btl_set_pack_delay(me.context, MINUTE));
    hold_notes();
    MUST(btl_set_pack_delay(me.context, 0));
    send_notes(&stream, FEW);
    MUST(btl_progress(me.context));
    await_notes(stream.sent);
}

/* Polls do not rest on a core that others want, so on a busy machine it may take several tries to see one that does. */
DELAY_TEST(lets_polls_rest_until_a_push, "pack_delay=1ms")
{
    enum { CALLS = 200 };
    if (sanitized() || slowness() > 1)
        SKIP("calls are too slow to rest here");
    send_notes(&stream, 1);
    HOLD_CONTEXT;
    for (note_place(HERE); !load_relaxed(&me.context->idling.rest); me.context->idling.eager_yields = 0)
        MUST(btl_progress(me.context));
    MUST(btl_push(me.context));
    for (int i = 0; i < CALLS; i++) {
        CHECK_EQ(load_relaxed(&me.context->idling.rest), 0);
        MUST(btl_progress(me.context));
    }
}

/* The receiver makes no call at first, so a wait can only let the packet go, and not send it. */
static void send_first_message(void)
{
    const bool *waits = me.plan->data;
    inbox = me.scratch;
    MUST(btl_set_handler(me.module, NOTE_TAG, take_note, inbox));
    quiet_barrier();
    if (me.rank == 0) {
        send_notes(&(struct stream){.context = me.context, .endpoint = me.next}, FEW);
        if (*waits)
            btl_wait(me.context, NULL, 0);
    }
    quiet_barrier();
    if (me.rank == 0)
        QUIETLY_UNTIL(inbox->total == FEW);
    barrier();
}

Test(threads_delay, keeps_the_deadline_of_a_first_message)
{
    RUN_RANKS(send_first_message, .rank_params = {"pack_delay=5ms"}, .silent = RANK_BIT(1), .data = &(bool){false});
    RUN_RANKS(send_first_message, .rank_params = {"pack_delay=5ms"}, .silent = RANK_BIT(1), .data = &(bool){true});
}
