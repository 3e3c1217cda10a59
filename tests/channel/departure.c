/* When a packet leaves, for each way to send a message. Rank 0 sends and counts its packets, and rank 1 shows in
 * me.scratch what has arrived. */
#include "support/harness.h"
#include "support/notes.h"
#include <unistd.h>

enum { TAG = 1, FEW = 10, TRIES = 100 };

enum way {
    TAGGED_BLOCKING, /* it waits for the peer, so it can have no followers */
    ACTIVE_BLOCKING,
    TAGGED_CALLED_BLOCKING,
    ACTIVE_NONBLOCKING,
    TAGGED_NONBLOCKING,
    TAGGED_AT_ONCE,
    WAYS,
    FIRST_NONBLOCKING = ACTIVE_NONBLOCKING,
};

static enum way way;
static struct btl_completion done;
static atomic_int *arrived;
static int sent;

static uint64_t packets(void)
{
    return counters_of(me.module).packets_sent;
}

static int send_one(void)
{
    static const uint64_t word;
    switch (way) {
    case ACTIVE_BLOCKING:
        return btl_send(me.context, me.next, TAG, &word, sizeof word, 0);
    case ACTIVE_NONBLOCKING:
        return btl_send_any(me.context, me.next, TAG, NULL, 0, &word, sizeof word, 0, &done);
    case TAGGED_BLOCKING:
        return btl_tag_send(me.context, me.next, TAG, &word, sizeof word, 0, NULL);
    case TAGGED_CALLED_BLOCKING:
        return btl_tag_send(me.context, me.next, TAG, &word, sizeof word, BTL_TAG_AT_ONCE | BTL_TAG_BLOCKING, &done);
    default:
        return btl_tag_send(me.context, me.next, TAG, &word, sizeof word, way == TAGGED_AT_ONCE ? BTL_TAG_AT_ONCE : 0,
                            &done);
    }
}

/* Returns how many packets left during the sends. */
static uint64_t send_burst(int length)
{
    uint64_t before = packets();
    for (int i = 0; i < length; i++, sent++)
        MUST(send_one());
    return packets() - before;
}

static uint64_t push(void)
{
    uint64_t before = packets();
    MUST(btl_push(me.context));
    return packets() - before;
}

static void settle(void)
{
    MUST(btl_flush(me.context, NULL));
    MUST(btl_wait(me.context, &done, -1));
    UNTIL(*arrived == sent);
}

/* Some providers finish a send only in their sender's progress. */
static void await_arrivals(void)
{
    UNTIL_ON(link_is("sockets") || link_is_shimmed() ? me.context : NULL, *arrived == sent);
}

static void receive_until(const atomic_bool *is_over)
{
    for (uint64_t word; !*is_over; step(me.context))
        while (MUST(btl_tag_probe(me.context, me.next, TAG, BTL_TAG_EXACT, NULL, NULL))) {
            MUST(btl_tag_receive(me.context, me.next, TAG, BTL_TAG_EXACT, &word, sizeof word, NULL, 0, NULL));
            ++*arrived;
        }
}

static void with_receiver(void)
{
    void (*const *sender)(void) = me.plan->data;
    arrived = me.scratch;
    atomic_bool *is_over = (atomic_bool *)(arrived + 1);
    MUST(btl_set_handler(me.module, TAG, count_message, arrived));
    warm_up();
    if (me.rank == 1) {
        receive_until(is_over);
        return;
    }
    (*sender)();
    settle();
    *is_over = true;
}

#define DEPARTURE_TEST(name, settings)                                                              \
    static void name(void);                                                                         \
    Test(departure, name)                                                                           \
    {                                                                                               \
        RUN_RANKS(with_receiver, .params = "max_eager=1k", .rank_params = {settings}, .calm = true, \
                  .data = &(void (*const)(void)){(name)});                                          \
    }                                                                                               \
    static void name(void)

DEPARTURE_TEST(of_a_lone_blocking_send_is_at_once, LONG_TICK)
{
    for (way = 0; way < FIRST_NONBLOCKING; way++) {
        CHECK_THAT(send_burst(1) == 1, "in way %d it stayed", way);
        settle();
    }
}

DEPARTURE_TEST(of_a_blocking_send_after_a_quiet_spell_is_at_once, LONG_TICK " pack_delay=20ms")
{
    for (way = 0; way < FIRST_NONBLOCKING; way++) {
        send_burst(FEW);
        push();
        usleep(30000);
        CHECK_THAT(send_burst(1) == 1, "in way %d it stayed", way);
        settle();
    }
}

/* The clock is first read for the second send, so that one may be taken for a lone one too. So may any that follows a
 * loss of the processor, which is why there are several tries. */
DEPARTURE_TEST(of_its_followers_is_in_one_packet, LONG_TICK)
{
    for (way = ACTIVE_BLOCKING; way < FIRST_NONBLOCKING; way++) {
        bool have_shared = false;
        for (int i = 0; i < TRIES && !have_shared; i++) {
            have_shared = send_burst(FEW) <= 2 && push() == 1;
            settle();
        }
        CHECK_THAT(have_shared, "in way %d they never shared a packet", way);
    }
}

static void pack_a_few(void)
{
    CHECK_THAT(send_burst(FEW) == 0, "in way %d a packet left at once", way);
}

DEPARTURE_TEST(of_nonblocking_sends_is_in_one_packet_when_pushed, LONG_TICK)
{
    for (way = FIRST_NONBLOCKING; way < WAYS; way++) {
        pack_a_few();
        CHECK_EQ(push(), 1);
        await_arrivals();
        settle();
    }
}

DEPARTURE_TEST(of_a_packet_is_when_it_is_tested, LONG_TICK)
{
    for (way = FIRST_NONBLOCKING; way < WAYS; way++) {
        pack_a_few();
        MUST(btl_progress(me.context));
        CHECK_EQ(push(), 0);
        await_arrivals();
        settle();
    }
}

DEPARTURE_TEST(of_a_packet_is_when_it_is_waited_for, LONG_TICK " pack_delay=60s")
{
    for (way = FIRST_NONBLOCKING; way < WAYS; way++) {
        pack_a_few();
        int status = btl_wait(me.context, &done, 0);
        CHECK(status == 0 || status == -ETIME);
        CHECK_EQ(push(), 0);
        await_arrivals();
        settle();
    }
}

DEPARTURE_TEST(of_a_packet_is_when_it_is_full, LONG_TICK)
{
    for (way = FIRST_NONBLOCKING; way < WAYS; way++) {
        int before = sent;
        while (send_burst(1) == 0)
            CHECK(sent - before < 1024 / 8);
        CHECK(sent - before > FEW);
        settle();
    }
}

DEPARTURE_TEST(of_a_packet_is_when_it_is_due, "")
{
    for (way = 0; way < WAYS; way++) {
        send_burst(FEW);
        QUIETLY_UNTIL(*arrived == sent);
        settle();
    }
}

/* Nobody would send it later. */
DEPARTURE_TEST(of_a_lone_nonblocking_send_is_at_once_with_no_background_thread, SILENT)
{
    for (way = FIRST_NONBLOCKING; way < WAYS; way++) {
        CHECK_THAT(send_burst(1) == 1, "in way %d it stayed", way);
        settle();
    }
}
