/* Packing, the flags that bypass it, and promise 5: parameters bound memory. */
#include "support/harness.h"
#include "support/notes.h"
#include <stdlib.h>

enum { TAG = 1 };

static uint64_t packets_sent(void)
{
    return counters_of(me.module).packets_sent;
}

/* Returns a stream to the next rank over a link that is connected and idle. */
static struct stream idle_stream(void)
{
    warm_up();
    return (struct stream){.context = me.context, .endpoint = me.next};
}

RANKS_TEST(packing, a_burst_shares_packets, .params = LONG_TICK)
{
    struct inbox *inbox = open_inbox();
    struct stream stream = idle_stream();
    uint64_t before = packets_sent();
    if (me.rank == 1) {
        UNTIL(inbox->total == 64);
        return;
    }
    for (int i = 0; i < 64; i++)
        MUST(try_note(&stream, 0));
    MUST(btl_flush(me.context, me.next));
    CHECK(packets_sent() - before <= 4);
}

RANKS_TEST(packing, a_single_message_leaves_at_once, .silent = RANK_BIT(0))
{
    if (link_is("sockets") || link_is_shimmed())
        SKIP("this provider may need the sender's progress for any packet");
    struct inbox *inbox = open_inbox();
    struct stream stream = idle_stream();
    for (unsigned round = 1; round <= 3; round++) {
        if (me.rank == 0) {
            MUST(btl_progress(me.context));
            MUST(try_note(&stream, 0));
        } else {
            UNTIL(inbox->total == round);
        }
        quiet_barrier();
    }
}

RANKS_TEST(packing, can_be_turned_off, .params = "packing=off")
{
    struct inbox *inbox = open_inbox();
    struct stream stream = idle_stream();
    uint64_t before = packets_sent();
    send_notes(&stream, 8);
    MUST(btl_flush(me.context, me.next));
    CHECK(packets_sent() - before >= 8);
    UNTIL(inbox->total == 8);
}

RANKS_TEST(packing, btl_now_sends_or_refuses, .params = "credits=4", .silent = RANK_BIT(1))
{
    struct inbox *inbox = open_inbox();
    struct stream stream = idle_stream();
    quiet_barrier();
    if (me.rank == 0) {
        for (int attempt = 0; attempt < 100; attempt++) {
            uint64_t before = packets_sent();
            int status = try_note(&stream, BTL_NOW);
            CHECK(status == 0 ? packets_sent() == before + 1 : status == -EAGAIN);
            step(me.context);
        }
        CHECK(stream.sent > 0 && stream.sent < 100);
        struct btl_counters counters = counters_of(me.module);
        CHECK_EQ(counters.refused_credits + counters.refused_link + counters.refused_fragments, 100 - stream.sent);
    }
    quiet_barrier();
    broadcast(0, &stream.sent, sizeof stream.sent);
    UNTIL(me.rank == 0 || inbox->total == stream.sent);
}

/* The sender makes no call after its completion, so the message must arrive unaided, even if it is the link's first
 * packet. */
RANKS_TEST(packing, a_locally_complete_send_needs_no_more_from_the_sender, .silent = RANK_BIT(0))
{
    enum { COUNT = 100 };
    atomic_int arrived = 0;
    char *data = new_zeroed(MIB);
    size_t sizes[] = {8, me.attributes.max_eager, 100 * KIB};
    MUST(btl_set_handler(me.module, TAG, count_message, &arrived));
    barrier();
    for (size_t round = 0; round < COUNT_OF(sizes); round++) {
        struct btl_completion done = {0};
        for (int i = 0; me.rank == 0 && i < COUNT; i++)
            RETRY(btl_send_any(me.context, me.next, TAG, NULL, 0, data, sizes[round], BTL_LOCAL, &done));
        MUST(btl_wait(me.context, &done, -1));
        UNTIL(me.rank == 0 || arrived == COUNT * ((int)round + 1));
        (me.rank == 0 ? quiet_barrier : barrier)();
    }
    free(data);
}

RANKS_TEST(packing, only_a_local_completion_comes_before_the_peer_has_the_message, .silent = RANK_BIT(1))
{
    if (link_is("sockets") || link_is("shm") || link_is_shimmed())
        SKIP("this provider may complete a send only when its target polls");
    atomic_int arrived = 0;
    MUST(btl_set_handler(me.module, TAG, count_message, &arrived));
    warm_up();
    struct btl_completion local = {0}, remote = {0};
    quiet_barrier();
    if (me.rank == 0) {
        RETRY(btl_send_any(me.context, me.next, TAG, NULL, 0, "a", 1, BTL_LOCAL, &local));
        RETRY(btl_send_any(me.context, me.next, TAG, NULL, 0, "b", 1, 0, &remote));
        MUST(btl_wait(me.context, &local, -1));
        CHECK_EQ(btl_wait(me.context, &remote, 20), -ETIME);
    }
    quiet_barrier();
    MUST(btl_wait(me.context, &remote, -1));
    UNTIL(me.rank == 0 || arrived == 2);
}

/* Repeats a call, with progress, until it has been refused many times in a row. */
#define UNTIL_REFUSED(call, accepted, bound)     \
    for (int refusals = 0; refusals < 150;) {    \
        int status = (call);                     \
        CHECK(status == 0 || status == -EAGAIN); \
        refusals = status ? refusals + 1 : 0;    \
        (accepted) += !status;                   \
        CHECK((accepted) <= (bound));            \
        if (status)                              \
            step(me.context);                    \
    }

RANKS_TEST(bounds, a_sender_is_stopped_by_a_peer_that_does_not_read, .params = "credits=3 backlog=2")
{
    struct inbox *inbox = open_inbox();
    struct stream stream = idle_stream();
    unsigned accepted = 0;
    stream.size = me.attributes.max_eager;
    quiet_barrier();
    if (me.rank == 0) {
        /* The bound allows for two notes in each packet, and for one open packet beyond the credits and the backlog. */
        UNTIL_REFUSED(try_note(&stream, 0), accepted, 2 * (3 + 2 + 1));
        CHECK(counters_of(me.module).refused_credits > 0);
    }
    quiet_barrier();
    if (me.rank == 0)
        send_notes(&stream, 100 - accepted);
    else
        UNTIL(inbox->total == 100);
}

static void hoard(const struct btl_message *message, void *data)
{
    btl_payload ***end = data;
    *(*end)++ = message->payload;
}

RANKS_TEST(bounds, unfetched_payloads_stop_their_sender, .params = "operations=5")
{
    /* Large sends do not count against the `operations` parameter, so they stop only at the context's own limit. */
    enum { MOST = 48 << 10 };
    static char large[100 * KIB];
    static btl_payload *payloads[MOST];
    btl_payload **end = payloads;
    int accepted = 0;
    MUST(btl_set_announce_handler(me.module, TAG, hoard, &end));
    warm_up();
    for (; me.rank == 0 && !counters_of(me.module).refused_operations; step(me.context)) {
        int status;
        while ((status = btl_send_any(me.context, me.next, TAG, NULL, 0, large, sizeof large, 0, NULL)) == 0)
            CHECK(++accepted <= MOST);
        CHECK_EQ(status, -EAGAIN);
    }
    CHECK(me.rank != 0 || accepted > 5);
    broadcast(0, &accepted, sizeof accepted);
    UNTIL(me.rank == 0 || end == payloads + accepted);
    while (end > payloads)
        MUST(btl_fetch(*--end, large, 0, NULL));
    MUST(btl_flush(me.context, NULL));
}

RANKS_TEST(bounds, the_fragment_pool_has_an_end, .ranks = 1, .params = "fragments=5")
{
    struct btl_fragment *fragments[6];
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 5; i++) {
            MUST(btl_fragment_alloc(me.context, &fragments[i]));
            fill_pattern(fragments[i]->data, me.attributes.max_eager, i);
        }
        CHECK_EQ(btl_fragment_alloc(me.context, &fragments[5]), -EAGAIN);
        for (int i = 0; i < 5; i++) {
            CHECK_PATTERN(fragments[i]->data, me.attributes.max_eager, i);
            MUST(btl_fragment_free(fragments[i]));
        }
    }
    CHECK_EQ(counters_of(me.module).refused_fragments, 2);
}

static void read_slowly(const struct btl_message *message, void *data)
{
    struct inbox *inbox = data;
    take_note(message, inbox);
    if (inbox->total % 1024 == 0)
        step_for(message->context, 10);
}

RANKS_TEST(bounds, a_flood_to_a_slow_reader_leaves_memory_flat, .params = "max_eager=7936 credit_pool=0")
{
    enum { FIRST = 1000, FLOOD = 6000 };
    if (sanitized())
        SKIP("the sanitizer's own memory hides the library's");
    struct inbox *inbox = open_inbox();
    MUST(btl_set_handler(me.module, NOTE_TAG, read_slowly, inbox));
    struct stream stream = idle_stream();
    stream.size = me.attributes.max_eager;
    send_notes(&stream, me.rank == 0 ? FIRST : 0);
    barrier();
    size_t before = resident_bytes();
    send_notes(&stream, me.rank == 0 ? FLOOD : 0);
    UNTIL(me.rank == 0 || inbox->total == FIRST + FLOOD);
    size_t after = resident_bytes();
    CHECK_THAT(after < before + FLOOD * stream.size / 3, "it grew from %zu to %zu bytes", before, after);
}
