/* pack_delay. Rank 0 sends, and reads in me.scratch what rank 1 has received. */
#include "support/harness.h"
#include "support/notes.h"
#include <unistd.h>

enum { FEW = 10, MANY = 20000 };

#define MINUTE UINT64_C(60000000000)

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

#define DELAY_TEST(name, settings, ...)                                                                           \
    static void name(void);                                                                                       \
    Test(threads_delay, name)                                                                                     \
    {                                                                                                             \
        RUN_RANKS(with_receiver, .rank_params = {settings}, .data = &(void (*const)(void)){(name)}, __VA_ARGS__); \
    }                                                                                                             \
    static void name(void)

/* Leaves a packet open, and checks that progress does not send it. Up to two notes may leave at once. */
static void hold_notes(void)
{
    unsigned before = stream.sent;
    for (int i = 0; i < FEW; i++) {
        send_notes(&stream, 1);
        MUST(btl_progress(me.context));
    }
    for (double end = now() + 0.05; now() < end;)
        MUST(btl_progress(me.context));
    CHECK(inbox->total <= before + 2);
}

DELAY_TEST(holds_a_packet_until_a_flush, "pack_delay=60s")
{
    hold_notes();
    MUST(btl_flush(me.context, me.next));
    QUIETLY_UNTIL(inbox->total == FEW);
}

DELAY_TEST(holds_a_packet_until_a_wait, "pack_delay=60s")
{
    hold_notes();
    btl_wait(me.context, NULL, 1);
    QUIETLY_UNTIL(inbox->total == FEW);
}

DELAY_TEST(holds_nothing_that_a_completion_waits_for, "pack_delay=60s")
{
    struct btl_completion done = {0};
    hold_notes();
    struct note note = {0, stream.sent++};
    MUST(btl_sendv(me.context, me.next, NOTE_TAG, NULL, 0, &(struct iovec){&note, sizeof note}, 1, 0, &done));
    while (!btl_done(&done))
        MUST(btl_progress(me.context));
    QUIETLY_UNTIL(inbox->total == FEW + 1);
}

DELAY_TEST(sends_full_packets, "pack_delay=60s")
{
    send_notes(&stream, MANY);
    while (inbox->total < MANY / 2)
        MUST(btl_progress(me.context));
}

DELAY_TEST(keeps_the_deadline_with_no_call, "pack_delay=2ms credits=1")
{
    for (int round = 0; round < 3; round++) {
        send_notes(&stream, FEW);
        QUIETLY_UNTIL(inbox->total == stream.sent);
    }
}

DELAY_TEST(keeps_the_deadline_of_a_private_context_in_progress, "")
{
    MUST(btl_context_create(me.module, BTL_CONTEXT_PRIVATE, &stream.context));
    MUST(btl_set_pack_delay(stream.context, 2000000));
    send_notes(&stream, FEW);
    while (inbox->total < FEW)
        MUST(btl_progress(stream.context));
    MUST(btl_context_destroy(stream.context));
}

DELAY_TEST(sends_a_lone_message_at_once, "pack_delay=20ms", .calm = true)
{
    for (int round = 0; round < 3; round++) {
        usleep(30000);
        uint64_t packets = counters_of(me.module).packets_sent;
        send_notes(&stream, 1);
        CHECK_EQ(counters_of(me.module).packets_sent, packets + 1);
    }
}

DELAY_TEST(can_be_set_for_one_context, "")
{
    REFUSED(btl_set_pack_delay(me.context, MINUTE + 1), -EINVAL, "minute");
    MUST(btl_set_pack_delay(me.context, MINUTE));
    hold_notes();
    MUST(btl_set_pack_delay(me.context, 1000000));
    send_notes(&stream, FEW);
    QUIETLY_UNTIL(inbox->total == stream.sent);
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
    RUN_RANKS(send_first_message, .rank_params = {"pack_delay=5ms"}, .data = &(bool){false});
    RUN_RANKS(send_first_message, .rank_params = {"pack_delay=5ms"}, .data = &(bool){true});
}
