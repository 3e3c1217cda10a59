/* When tagged messages leave under pack_delay. Rank 0 sends, and counts its packets. */
#include "fixture.h"
#include "support/notes.h"
#include <unistd.h>

#define MINUTE UINT64_C(60000000000)
#define BURST_TEST(name) RANKS_TEST(tag_bursts, name, .flags = BTL_OPEN_ONE_THREAD, .calm = true)

static int sent;

static uint64_t packets(void)
{
    return counters_of(me.module).packets_sent;
}

/* Returns how many packets left during the sends. */
static uint64_t send_burst(int length)
{
    uint64_t before = packets();
    for (int i = 0; i < length; i++, sent++)
        CHECK_EQ(btl_tag_send(TAGGED, me.next, 1, &sent, sizeof sent, BTL_TAG_AT_ONCE, &(struct btl_completion){0}), 1);
    uint64_t left = packets() - before;
    MUST(btl_push(TAGGED));
    return left;
}

static void with_receiver(void (*sender)(void), uint64_t delay)
{
    warm_up();
    if (me.rank == 0) {
        MUST(btl_set_pack_delay(TAGGED, delay));
        sender();
    }
    broadcast(0, &sent, sizeof sent);
    for (int i = 0, got; me.rank == 1 && i < sent; i++) {
        MUST(btl_tag_receive(TAGGED, me.next, 1, EXACT, &got, sizeof got, NULL, 0, NULL));
        CHECK_EQ(got, i);
    }
}

static void send_into_a_ring(void)
{
    CHECK_EQ(send_burst(3), 3);
    CHECK_EQ(send_burst(10), 4);
    CHECK_EQ(send_burst(130), 3);
}

BURST_TEST(a_ring_takes_a_short_burst_at_once_and_a_long_one_in_batches)
{
    if (!link_is("local"))
        SKIP("only the local link has rings");
    with_receiver(send_into_a_ring, MINUTE);
}

static void send_on_the_fabric(void)
{
    CHECK_EQ(send_burst(2), 1);
    CHECK_EQ(send_burst(2), 0);
    CHECK_EQ(send_burst(1), 0);
    CHECK_EQ(send_burst(1), 1);
}

BURST_TEST(on_the_fabric_the_first_message_waits_after_a_burst)
{
    if (link_is("local"))
        SKIP("a ring holds no first message");
    with_receiver(send_on_the_fabric, MINUTE);
}

static void send_after_a_pause(void)
{
    send_burst(10);
    usleep(30000);
    CHECK_EQ(send_burst(1), 1);
}

BURST_TEST(a_message_after_a_quiet_spell_leaves_at_once)
{
    with_receiver(send_after_a_pause, 20000000);
}
