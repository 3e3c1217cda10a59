/* No number of messages, senders or threads ends a correct program. */
#include "fixture.h"
#include "support/crew.h"

#define AS_MPI_SEND (BTL_LOCAL | BTL_TAG_AT_ONCE | BTL_TAG_UNBOUNDED)
#define HIGH_HALF (~UINT64_C(0) << 32)

/* The one buffer changes as soon as each send has returned. */
static void send_before_receiving(unsigned count, size_t size, unsigned flags)
{
    char *data = new_zeroed(size);
    for (unsigned i = 0; i < count; i++) {
        fill_pattern(data, size, i);
        MUST(btl_tag_send(TAGGED, me.next, 1, data, size, flags, NULL));
    }
    barrier();
    for (unsigned i = 0; i < count; i++) {
        MUST(btl_tag_receive(TAGGED, me.next, 1, EXACT, data, size, NULL, 0, NULL));
        CHECK_PATTERN(data, size, i);
    }
    free(data);
}

static void send_words_first(void)
{
    send_before_receiving(6000, sizeof(uint64_t), AS_MPI_SEND);
}

Test(tag_unbounded, lets_both_sides_send_6000_words_first)
{
    RUN_RANKS(send_words_first, .ranks = 2);
}

Test(tag_unbounded, lets_a_rank_send_6000_words_to_itself_first)
{
    RUN_RANKS(send_words_first, .ranks = 1);
}

RANKS_TEST(tag_unbounded, ends_blocking_sends_of_up_to_64_kib_from_a_copy, .ranks = 2)
{
    send_before_receiving(30, 64 * KIB, AS_MPI_SEND);
    send_before_receiving(30, 64 * KIB, BTL_TAG_UNBOUNDED);
    send_before_receiving(5000, 0, AS_MPI_SEND);
}

RANKS_TEST(tag_unbounded, ends_other_sends_of_up_to_4_kib_from_a_copy, .ranks = 2)
{
    enum { COUNT = 300 };
    static struct transfer sends[COUNT];
    struct transfer receive;
    for (uint64_t i = 0; i < COUNT; i++)
        start_send(&sends[i], me.next, 1, 4 * KIB, BTL_TAG_UNBOUNDED, i);
    for (uint64_t i = 0; i < COUNT; i++) {
        MUST(btl_wait(TAGGED, &sends[i].done, -1));
        memset(sends[i].data, 0, sends[i].size);
        MUST(END(&sends[i]));
    }
    barrier();
    for (uint64_t i = 0; i < COUNT; i++) {
        start_receive(&receive, me.next, 1, EXACT, 4 * KIB);
        END_RECEIVE(&receive, 4 * KIB, i);
    }
}

RANKS_TEST(unit_tag_unbounded, passes_the_limit_that_refuses_other_sends, .ranks = 1)
{
    enum { COUNT = BTL_TAG_MOST_WAITING + 1000 };
    struct btl_completion done = {0};
    struct btl_tag_info info;
    for (uint64_t i = 0; i < COUNT; i++) {
        if (i >= BTL_TAG_MOST_WAITING)
            CHECK_EQ(btl_tag_send(TAGGED, me.next, i, NULL, 0, BTL_TAG_SYNC, &done), -EAGAIN);
        unsigned flags = i < BTL_TAG_MOST_WAITING ? BTL_TAG_SYNC : BTL_TAG_SYNC | BTL_TAG_UNBOUNDED;
        MUST(btl_tag_send(TAGGED, me.next, i, NULL, 0, flags, &done));
    }
    for (uint64_t i = 0; i < COUNT; i++) {
        MUST(btl_tag_receive(TAGGED, NULL, 0, 0, NULL, 0, &info, 0, NULL));
        CHECK_EQ(info.tag, i);
    }
    MUST(btl_wait(TAGGED, &done, -1));
}

/* All the messages wait at once. Most are then cut to their first bytes, which keeps the test quick. */
RANKS_TEST(slow_tag_numbers, of_35_ranks_each_leave_1000_large_messages_with_one, .ranks = 36, .seconds = 150)
{
    enum { COUNT = 1000, SIZE = 130 << 10, CUT = 64 };
    char *source = new_pattern(SIZE + COUNT, 1);
    struct btl_completion done = {0};
    for (uint64_t i = 0; i < COUNT && me.rank; i++)
        MUST(btl_tag_send(TAGGED, me.peers[0], i, source + i, SIZE, 0, &done));
    MUST(btl_wait(TAGGED, &done, -1));
    for (int rank = 1; rank < me.ranks && !me.rank; rank++)
        await_unexpected(me.peers[rank], COUNT - 1);
    struct transfer *receives = new_zeroed(COUNT * sizeof *receives);
    for (int rank = 1; rank < me.ranks && !me.rank; rank++) {
        for (uint64_t i = 0; i < COUNT; i++)
            start_receive(&receives[i], me.peers[rank], 0, 0, i % 250 == 249 ? SIZE : CUT);
        for (uint64_t i = 0; i < COUNT; i++) {
            CHECK_EQ(btl_wait(TAGGED, &receives[i].done, -1), receives[i].size == SIZE ? 0 : -EMSGSIZE);
            CHECK(receives[i].info.tag == i && memcmp(receives[i].data, source + i, receives[i].size) == 0);
            free(receives[i].data);
        }
    }
    free(receives);
    free(source);
}

/* The receiver acknowledges nothing while the sends are made, so no operation comes back. */
RANKS_TEST(tag_numbers, of_small_sends_with_completions_pass_the_pool_of_operations, .params = "operations=4",
           .silent = RANK_BIT(1))
{
    enum { COUNT = 1500 };
    static struct transfer sends[COUNT];
    struct transfer receive;
    for (uint64_t i = 0; i < COUNT && me.rank == 0; i++)
        start_send(&sends[i], me.next, i, i % 100, i % 3 ? 0 : BTL_LOCAL, i);
    quiet_barrier();
    for (uint64_t i = 0; i < COUNT && me.rank == 0; i++)
        MUST(END(&sends[i]));
    barrier();
    for (uint64_t i = 0; i < COUNT && me.rank == 1; i++) {
        start_receive(&receive, NULL, 0, 0, 100);
        END_RECEIVE(&receive, i % 100, i);
    }
}

/* Going through the other groups for each message would take far longer than the deadline. */
RANKS_TEST(unit_tag_groups, are_matched_beside_deep_queues_of_others, .ranks = 1)
{
    enum { DEPTH = 100000 };
    const uint64_t unexpected = UINT64_C(1) << 32, posted = UINT64_C(2) << 32, ours = UINT64_C(3) << 32;
    struct btl_completion sent = {0}, waiting = {0};
    struct btl_tag_info info;
    for (uint64_t i = 0; i < DEPTH; i++) {
        MUST(btl_tag_send(TAGGED, me.next, unexpected + i, NULL, 0, AS_MPI_SEND, &sent));
        MUST(btl_tag_receive(TAGGED, i % 2 ? NULL : me.next, posted + i, i % 3 ? HIGH_HALF : EXACT, NULL, 0, NULL, 0,
                             &waiting));
    }
    await_unexpected(me.next, unexpected + DEPTH - 1);
    for (uint64_t i = 0; i < DEPTH; i++) {
        MUST(btl_tag_send(TAGGED, me.next, ours + i, NULL, 0, AS_MPI_SEND, &sent));
        if (i % 4 < 2)
            await_unexpected(me.next, ours + i);
        MUST(btl_tag_receive(TAGGED, i % 2 ? NULL : me.next, ours, HIGH_HALF, NULL, 0, &info, 0, NULL));
        CHECK_EQ(info.tag, ours + i);
    }
    CHECK_EQ(btl_tag_cancel(TAGGED, &waiting), DEPTH);
    CHECK_EQ(btl_wait(TAGGED, &waiting, -1), -ECANCELED);
    for (uint64_t i = 0; i < DEPTH; i++) {
        MUST(btl_tag_receive(TAGGED, i % 2 ? NULL : me.next, unexpected, HIGH_HALF, NULL, 0, &info, 0, NULL));
        CHECK_EQ(info.tag, unexpected + i);
    }
    MUST(btl_wait(TAGGED, &sent, -1));
}

/* The receives take any message, so one that reached the wrong context would show. */
static void talk_on_own_context(int index)
{
    btl_context *context = btl_tag_context_at(me.module, (unsigned)index);
    CHECK(context && (context == btl_tag_context(me.module)) == (index == 0));
    for (uint64_t i = 0; i < 5 * (uint64_t)FORMS; i++) {
        size_t size = size_of(i % FORMS);
        char *sent = new_pattern(size, 2 * i + index), *received = new_zeroed(size);
        struct btl_completion done = {0};
        struct btl_tag_info info;
        MUST(btl_tag_send(context, me.next, index, sent, size, flags_of(i % FORMS), &done));
        MUST(btl_tag_receive(context, i % 2 ? NULL : me.next, 0, 0, received, size, &info, 0, NULL));
        CHECK(info.source == me.next && info.tag == (uint64_t)index && info.size == size);
        CHECK_PATTERN(received, size, 2 * i + index);
        MUST(btl_wait(context, &done, -1));
        free(sent);
        free(received);
    }
}

static void talk_in_two_threads(void)
{
    run_crew(2, talk_on_own_context);
}

Test(threads_tag_contexts, each_carry_their_own_messages)
{
    RUN_RANKS(talk_in_two_threads, .params = "receivers=2");
}

Test(threads_tag_contexts, each_reach_the_sender_itself)
{
    RUN_RANKS(talk_in_two_threads, .ranks = 1, .params = "receivers=2");
}

RANKS_TEST(unit_tag_contexts, are_as_many_as_the_receivers, .ranks = 1, .params = "receivers=3")
{
    btl_context *last = btl_tag_context_at(me.module, 2);
    CHECK(last && last != btl_tag_context_at(me.module, 1) && last == btl_tag_context_at(me.module, 2));
    CHECK(btl_tag_context_at(me.module, 0) == TAGGED);
    CHECK(!btl_tag_context_at(me.module, 3) && strstr(btl_last_error(), "receivers"));
    CHECK(!btl_tag_context_at(NULL, 0) && strstr(btl_last_error(), "NULL"));
    MUST(btl_tag_send(last, me.next, 1, NULL, 0, 0, NULL));
    UNTIL_ON(last, MUST(btl_tag_probe(last, NULL, 0, 0, NULL, NULL)));
    CHECK_EQ(btl_tag_probe(TAGGED, NULL, 0, 0, NULL, NULL), 0);
}
