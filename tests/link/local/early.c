/* Packets that follow a first hello on the local link, without waiting for the welcome. */
#include "channel/channel.h"
#include "support/local_link.h"
#include "support/notes.h"
#include "support/shortage.h"

enum { MORE = 3 * EARLY_PACKETS };

#define UNPACKED LOCAL " packing=off"
#define BOTH (RANK_BIT(0) | RANK_BIT(1))

static void send_early_note(struct stream *stream)
{
    struct btl_completion done = {0};
    struct note note = {stream->id, stream->sent++};
    MUST(btl_sendv(me.context, stream->endpoint, NOTE_TAG, NULL, 0, &(struct iovec){&note, sizeof note}, 1, BTL_LOCAL,
                   &done));
    MUST(btl_wait(me.context, &done, -1));
}

/* The later notes take the other ring, and so can overtake the early ones. */
static void send_while_the_receiver_is_away(void)
{
    struct inbox *inbox = open_inbox();
    struct stream stream = {me.context, .endpoint = me.rank == 0 ? add_rank(1) : NULL};
    while (me.rank == 0 && stream.sent < EARLY_PACKETS)
        send_early_note(&stream);
    quiet_barrier();
    UNTIL(me.rank == 0 || inbox->total == EARLY_PACKETS);
    quiet_barrier();
    if (me.rank == 0) {
        send_notes(&stream, MORE);
        MUST(btl_flush(me.context, NULL));
    }
    UNTIL(me.rank == 0 || inbox->total == EARLY_PACKETS + MORE);
    CHECK_EQ(counters_of(me.module).packets_dropped + counters_of(me.module).packets_resent, 0);
}

Test(unit_early, messages_need_no_call_of_the_receiver_to_leave_nor_of_the_sender_to_arrive)
{
    RUN_RANKS(send_while_the_receiver_is_away, .params = UNPACKED, .start = START_OPEN, .silent = BOTH);
}

Test(unit_early, messages_reach_a_receiver_that_gives_one_credit)
{
    RUN_RANKS(send_while_the_receiver_is_away, .params = UNPACKED, .start = START_OPEN, .silent = BOTH,
              .rank_params[1] = "credits=1 stranger_credits=0");
}

/* Each rank hears the other's hello while its own is unanswered, with more waiting than may go early. */
RANKS_TEST(unit_early, messages_keep_their_order_when_both_sides_begin, .params = UNPACKED, .silent = BOTH)
{
    struct inbox *inbox = open_inbox();
    struct stream stream = {me.context, me.next, .size = 2 * KIB};
    quiet_barrier();
    while (stream.sent < EARLY_PACKETS + 4)
        MUST(try_note(&stream, 0));
    quiet_barrier();
    send_notes(&stream, MORE);
    MUST(btl_flush(me.context, NULL));
    UNTIL(inbox->total == stream.sent);
    CHECK_EQ(counters_of(me.module).packets_dropped, 0);
}

RANKS_TEST(unit_early, messages_of_a_refused_stranger_are_not_delivered_and_it_hears_so, .start = START_OPEN,
           .params = UNPACKED " strangers=0", .silent = RANK_BIT(1))
{
    struct inbox *inbox = open_inbox();
    struct stream stream = {me.context, .endpoint = me.rank == 0 ? add_rank(1) : NULL};
    record_errors();
    while (me.rank == 0 && stream.sent < 3)
        send_early_note(&stream);
    quiet_barrier();
    if (me.rank == 0)
        REFUSED(btl_flush(me.context, stream.endpoint), -ECONNREFUSED, "strangers");
    else
        UNTIL(counters_of(me.module).packets_dropped >= 3);
    barrier();
    CHECK_EQ(inbox->total, 0);
}

/* The receiver's first allocation is for the hello, so it drops that and then the packets behind it. */
RANKS_TEST(unit_early, messages_behind_a_dropped_hello_are_sent_again_even_with_no_reconnecting, .start = START_OPEN,
           .params = UNPACKED " reconnect_timeout=0", .silent = RANK_BIT(1))
{
    struct inbox *inbox = open_inbox();
    struct stream stream = {me.context, .endpoint = me.rank == 0 ? add_rank(1) : NULL};
    while (me.rank == 0 && stream.sent < 3)
        send_early_note(&stream);
    quiet_barrier();
    if (me.rank == 0) {
        MUST(btl_flush(me.context, NULL));
        return;
    }
    shortage_begin(&(struct shortage){0});
    UNTIL(inbox->total == 3);
    CHECK(counters_of(me.module).packets_dropped > 3);
}
