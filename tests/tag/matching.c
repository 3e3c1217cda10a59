/* Which receive takes which message. */
#include "fixture.h"
#include "support/crew.h"
#include "support/joined.h"
#include <unistd.h>

static void send_number(uint64_t tag, int number)
{
    MUST(btl_tag_send(TAGGED, me.peers[0], tag, &number, sizeof number, 0, NULL));
}

static int receive_number(btl_endpoint *from, uint64_t tag, uint64_t mask)
{
    int number = -1;
    MUST(btl_tag_receive(TAGGED, from, tag, mask, &number, sizeof number, NULL, 0, NULL));
    return number;
}

RANKS_TEST(unit_tag_matching, a_receive_takes_the_earliest_message_in_its_mask, .ranks = 1)
{
    const uint64_t high = UINT64_C(1) << 63, tags[] = {0x10, 0x21, high | 0x21, 0x22, 0x21, UINT64_MAX};
    for (size_t i = 0; i < COUNT_OF(tags); i++)
        send_number(tags[i], (int)i);
    CHECK_EQ(receive_number(NULL, high | 0x21, EXACT), 2);
    CHECK_EQ(receive_number(me.next, 0x2f, 0xf0), 1);
    CHECK_EQ(receive_number(NULL, high, high), 5);
    CHECK_EQ(receive_number(me.next, 0x21, EXACT), 4);
    CHECK_EQ(receive_number(NULL, 0x77, 0), 0);
    CHECK_EQ(receive_number(me.next, 0x77, 0), 3);
    CHECK_EQ(btl_tag_probe(TAGGED, NULL, 0, 0, NULL, NULL), 0);
}

RANKS_TEST(unit_tag_matching, a_message_takes_the_earliest_receive_of_any_kind, .ranks = 1)
{
    enum { COUNT = 8 };
    struct btl_completion idle = {0}, done = {0};
    /* The oldest receive takes nothing, so that each match needs a search. */
    MUST(btl_tag_receive(TAGGED, NULL, 0, EXACT, NULL, 0, NULL, 0, &idle));
    for (int first = 0, got[COUNT]; first < 4; first++) {
        for (int i = 0; i < COUNT; i++)
            MUST(btl_tag_receive(TAGGED, (first + i) & 1 ? me.next : NULL, 7, (first + i) & 2 ? EXACT : 3, &got[i],
                                 sizeof *got, NULL, 0, &done));
        for (int i = 0; i < COUNT; i++)
            send_number(7, i);
        MUST(btl_wait(TAGGED, &done, -1));
        for (int i = 0; i < COUNT; i++)
            CHECK_EQ(got[i], i);
    }
    CHECK_EQ(btl_tag_cancel(TAGGED, &idle), 1);
    CHECK_EQ(btl_wait(TAGGED, &idle, -1), -ECANCELED);
}

RANKS_TEST(tag_matching, keeps_each_senders_order_across_forms, .ranks = 3)
{
    enum { EACH = 3 * FORMS };
    struct transfer transfers[EACH];
    int next[MAX_RANKS] = {0};
    for (int i = 0; i < EACH && me.rank; i++)
        start_form(&transfers[i], me.peers[0], 5, (i * 3 + me.rank) % FORMS);
    for (int i = 0; i < EACH && me.rank; i++)
        MUST(END(&transfers[i]));
    for (int i = 0; i < 2 * EACH && me.rank == 0; i++) {
        /* The first few name the later rank, and so pass the other's messages. */
        start_receive(transfers, i < 4 ? me.peers[2] : NULL, 5, i % 2 ? EXACT : 0, size_of(LARGE));
        MUST(btl_wait(TAGGED, &transfers->done, -1));
        int rank = (int)btl_endpoint_proc(transfers->info.source);
        enum form form = (next[rank]++ * 3 + rank) % FORMS;
        CHECK(i >= 4 || rank == 2);
        END_RECEIVE(transfers, size_of(form), form);
    }
}

RANKS_TEST(tag_matching, a_probe_leaves_a_message_and_a_claim_sets_it_aside, .ranks = 2)
{
    struct transfer sends[FORMS], receives[FORMS];
    btl_tag_message *claimed[FORMS], *none = NULL;
    struct btl_tag_info info;
    for (enum form form = 0; form < FORMS; form++)
        start_form(&sends[form], me.next, form, form);
    await_unexpected(me.next, FORMS - 1);
    CHECK(btl_tag_probe(TAGGED, me.peers[me.rank], 0, 0, &info, &none) == 0 && !none);
    for (enum form form = 0; form < FORMS; form++) {
        CHECK_EQ(btl_tag_probe(TAGGED, me.next, 0, 0, &info, NULL), 1);
        CHECK(info.source == me.next && info.tag == form && info.size == size_of(form));
        make_room(&receives[form], size_of(form) / (1 + me.rank));
        CHECK_EQ(btl_tag_probe(TAGGED, NULL, 0, 0, &receives[form].info, &claimed[form]), 1);
        CHECK_EQ(btl_tag_probe(TAGGED, NULL, form, EXACT, NULL, NULL), 0);
    }
    REFUSED(btl_tag_receive_claimed(claimed[0], NULL, 1, 0, NULL), -EINVAL, "NULL");
    for (enum form form = FORMS; form-- > 0;) {
        struct transfer *receive = &receives[form];
        MUST(btl_tag_receive_claimed(claimed[form], &(struct iovec){receive->data, receive->size}, 1, 0,
                                     &receive->done));
        END_RECEIVE(receive, size_of(form), form);
        MUST(END(&sends[form]));
    }
}

RANKS_TEST(tag_matching, hears_a_stranger_and_can_answer_it, .start = START_OPEN)
{
    struct transfer transfer;
    for (enum form form = 0; form < FORMS; form++) {
        if (me.rank == 1) {
            start_form(&transfer, form ? me.next : add_rank(0), form, form);
            MUST(END(&transfer));
            CHECK_EQ(receive_number(me.next, form, EXACT), form);
            continue;
        }
        start_receive(&transfer, NULL, 0, 0, size_of(form));
        END_RECEIVE(&transfer, size_of(form), form);
        CHECK_EQ(btl_endpoint_proc(transfer.info.source), 1);
        MUST(btl_tag_send(TAGGED, transfer.info.source, form, &(int){form}, sizeof(int), 0, NULL));
    }
}

enum { MANY = 100000 };

static uint64_t numbers[MANY];

/* The tags come in an order that never meets the oldest on the other side. */
static void post_many(struct btl_completion *done)
{
    for (uint64_t i = 0; i < MANY; i++) {
        uint64_t tag = me.rank ? i : MANY - 1 - i;
        numbers[tag] = me.rank ? ~tag : 0;
        if (me.rank)
            MUST(btl_tag_send(TAGGED, me.next, tag, &numbers[tag], sizeof *numbers, 0, done));
        else
            MUST(btl_tag_receive(TAGGED, i % 2 ? me.next : NULL, tag, EXACT, &numbers[tag], sizeof *numbers, NULL, 0,
                                 done));
    }
}

static void match_many(void)
{
    struct btl_completion done = {0};
    bool is_first = me.rank == *(const int *)me.plan->data;
    if (is_first)
        post_many(&done);
    else if (me.rank == 0)
        await_unexpected(me.next, MANY - 1);
    barrier();
    if (!is_first)
        post_many(&done);
    MUST(btl_wait(TAGGED, &done, -1));
    for (uint64_t tag = 0; tag < MANY; tag++)
        CHECK_EQ(numbers[tag], ~tag);
}

Test(slow_tag_matching, finds_each_of_100000_posted_receives)
{
    RUN_RANKS(match_many, .data = &(int){0});
}

Test(slow_tag_matching, finds_each_of_100000_unexpected_messages)
{
    RUN_RANKS(match_many, .data = &(int){1});
}

RANKS_TEST(tag_matching, bounds_unexpected_bytes_and_lets_a_wanted_message_pass, .params = "max_eager=4k " NO_LEASES)
{
    enum { COUNT = 400, SIZE = 4 * KIB, WANTED = COUNT };
    static struct transfer transfers[COUNT];
    struct transfer wanted;
    size_t ended = 0;
    for (int i = 0; i < COUNT && me.rank; i++)
        start_send(&transfers[i], me.next, i, SIZE, 0, i);
    for (enum form form = 0; form < FORMS; form++) {
        if (me.rank) {
            start_form(&wanted, me.next, WANTED, form);
            MUST(END(&wanted));
        } else {
            start_receive(&wanted, me.next, WANTED, EXACT, size_of(form));
            END_RECEIVE(&wanted, size_of(form), form);
        }
    }
    /* A send that has ended is one whose bytes the receiver holds. */
    MUST(btl_flush(TAGGED, NULL));
    for (int i = 0; i < COUNT && me.rank; i++)
        ended += btl_done(&transfers[i].done);
    CHECK_EQ(ended, me.rank ? 512 * KIB / (SIZE + 128) : 0);
    barrier();
    for (int i = 0; i < COUNT && !me.rank; i++)
        start_receive(&transfers[i], NULL, 0, 0, SIZE);
    for (int i = 0; i < COUNT; i++)
        me.rank ? (void)MUST(END(&transfers[i])) : END_RECEIVE(&transfers[i], SIZE, i);

    /* The budget comes back. */
    MUST(btl_flush(TAGGED, NULL));
    barrier();
    CHECK_EQ(btl_tag_send(TAGGED, me.next, 0, numbers, SIZE, BTL_TAG_AT_ONCE, NULL), 1);
    MUST(btl_flush(TAGGED, NULL));
}

RANKS_TEST(tag_matching, moves_more_large_messages_than_there_are_operations, .params = "operations=4 max_eager=1k")
{
    enum { COUNT = 300, SIZE = 5000 };
    static struct transfer sends[COUNT], receives[COUNT];
    for (int i = 0; i < COUNT; i++)
        start_send(&sends[i], me.next, i, SIZE, 0, i);
    await_unexpected(me.next, COUNT - 1);
    for (int i = COUNT; i-- > 0;)
        start_receive(&receives[i], me.next, i, EXACT, SIZE);
    for (int i = 0; i < COUNT; i++) {
        END_RECEIVE(&receives[i], SIZE, i);
        MUST(END(&sends[i]));
    }
}

RANKS_TEST(unit_tag_matching, refuses_a_send_while_the_most_wait, .ranks = 1)
{
    enum { MOST = 262144 };
    struct btl_completion done = {0};
    for (int i = 0; i < MOST; i++)
        MUST(btl_tag_send(TAGGED, me.next, 1, NULL, 0, BTL_TAG_SYNC, &done));
    CHECK_EQ(btl_tag_send(TAGGED, me.next, 1, NULL, 0, BTL_TAG_SYNC, &done), -EAGAIN);
    MUST(btl_tag_receive(TAGGED, NULL, 1, EXACT, NULL, 0, NULL, 0, NULL));
    RETRY(btl_tag_send(TAGGED, me.next, 1, NULL, 0, BTL_TAG_SYNC, &done));
    for (int i = 0; i < MOST; i++)
        MUST(btl_tag_receive(TAGGED, NULL, 1, EXACT, NULL, 0, NULL, 0, &done));
    MUST(btl_wait(TAGGED, &done, -1));
}

/* The progress thread may be the one that takes the message in, between the probe and the wait. */
RANKS_TEST(tag_matching, an_unexpected_message_ends_a_wait_for_any_event, .params = "spin=0")
{
    for (enum form form = 0; form < FORMS; form++) {
        struct transfer send, receive;
        if (me.rank == 1)
            start_form(&send, me.next, form, form);
        while (me.rank == 0 && !MUST(btl_tag_probe(TAGGED, NULL, form, EXACT, NULL, NULL))) {
            usleep(form % 2 * 20000);
            MUST(btl_wait(TAGGED, NULL, -1));
        }
        if (me.rank == 0)
            start_receive(&receive, NULL, form, EXACT, size_of(form));
        me.rank ? (void)MUST(END(&send)) : END_RECEIVE(&receive, size_of(form), form);
        barrier();
    }
}

JOB_TEST(tag_matching, keeps_a_jobs_messages_apart_on_the_same_context, .ranks = 2)
{
    struct transfer any, send;
    int rank = rank_ahead(1), got = -1;
    CHECK(TAGGED == us.info.context);
    start_receive(&any, NULL, 0, 0, size_of(TINY));
    MUST(btl_job_send(us.job, rank, &me.rank, sizeof me.rank));
    MUST(btl_barrier(us.team, NULL));
    btl_endpoint *peer;
    MUST(btl_job_endpoint(us.job, rank, &peer));
    start_form(&send, peer, 0, TINY);
    END_RECEIVE(&any, size_of(TINY), TINY);
    MUST(END(&send));
    CHECK_EQ(btl_tag_probe(TAGGED, NULL, 0, 0, NULL, NULL), 0);
    MUST(btl_job_receive(us.job, &rank, &got, &(size_t){sizeof got}, -1));
    CHECK_EQ(got, rank);
}

enum { HANDS = 3, TURNS = 4 * FORMS };

static atomic_int turn;

/* Each call is made in turn, and then overlaps the next threads' calls. */
static void take_turns(int index)
{
    struct transfer transfer;
    for (int i = index; i < TURNS; i += HANDS) {
        QUIETLY_UNTIL(turn == i);
        if (me.rank)
            start_send(&transfer, me.next, 1, size_of(i % FORMS), flags_of(i % FORMS), i);
        else
            start_receive(&transfer, me.next, 1, EXACT, size_of(LARGE));
        turn++;
        me.rank ? (void)MUST(END(&transfer)) : END_RECEIVE(&transfer, size_of(i % FORMS), i);
    }
}

RANKS_TEST(threads_tag, keep_the_order_of_their_turns, .ranks = 2)
{
    run_crew(HANDS, take_turns);
}

static void converse(int index)
{
    char *data = new_zeroed(size_of(LARGE));
    for (int i = 0; i < TURNS; i++) {
        size_t size = size_of(i % FORMS);
        if (i % 2 == me.rank) {
            fill_pattern(data, size, index + i);
            MUST(btl_tag_send(TAGGED, me.next, index, data, size, flags_of(i % FORMS), NULL));
        } else {
            MUST(btl_tag_receive(TAGGED, index ? me.next : NULL, index, EXACT, data, size, NULL, 0, NULL));
            CHECK_PATTERN(data, size, index + i);
        }
    }
    free(data);
}

RANKS_TEST(threads_tag, block_at_once_each_on_its_tag, .params = "spin=0 receivers=2")
{
    run_crew(HANDS, converse);
}

/* The sender runs out of budget in the middle of a pair whose second half is wanted first. */
RANKS_TEST(tag_matching, sends_a_deferred_message_once_the_receiver_has_room)
{
    enum { PAIRS = 200, SIZE = 3000, FITTING = 512 * KIB / (SIZE + 128) };
    static uint64_t words[SIZE / sizeof(uint64_t)];
    _Static_assert(FITTING % 2 == 1, "with one message before them, the first that is deferred begins a pair");
    if (me.rank) {
        for (words[0] = 1; words[0] < 2 * PAIRS; words[0]++)
            MUST(btl_tag_send(TAGGED, me.next, words[0], words, SIZE, 0, NULL));
    } else {
        await_unexpected(me.next, FITTING + 1);
        for (uint64_t i = 1; i < 2 * PAIRS; i++) {
            uint64_t tag = i == 1 ? 1 : i ^ 1;
            MUST(btl_tag_receive(TAGGED, me.next, tag, EXACT, words, SIZE, NULL, 0, NULL));
            CHECK_EQ(words[0], tag);
        }
    }
    barrier();
}
