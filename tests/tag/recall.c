/* Asking for sends back that wait for their receives. */
#include "fixture.h"

/* The first rank sends to the last, which may be itself. */
#define SENDS (me.rank == 0)
#define RECEIVES (me.rank == me.ranks - 1)

static void leave_every_form(struct transfer *sends)
{
    for (enum form form = 0; form < FORMS && SENDS; form++)
        start_form(&sends[form], me.next, form, form);
    for (enum form form = 0; is_eager(form) && SENDS; form++)
        MUST(btl_wait(TAGGED, &sends[form].done, -1));
    if (RECEIVES)
        await_unexpected(me.next, FORMS - 1);
    barrier();
}

/* The receiver's program makes no call while it is asked. */
static void recall_every_form(void)
{
    struct transfer transfers[FORMS];
    leave_every_form(transfers);
    for (enum form form = 0; form < FORMS && SENDS; form++) {
        CHECK_EQ(btl_tag_recall(TAGGED, &transfers[form].done), !is_eager(form));
        CHECK_EQ(END(&transfers[form]), is_eager(form) ? 0 : -ECANCELED);
    }
    quiet_barrier();
    for (enum form form = 0; is_eager(form) && RECEIVES; form++) {
        start_receive(&transfers[form], NULL, 0, 0, size_of(form));
        END_RECEIVE(&transfers[form], size_of(form), form);
    }
    CHECK_EQ(btl_tag_probe(TAGGED, NULL, 0, 0, NULL, NULL), 0);
}

Test(tag_recall, takes_back_what_waits_with_nothing_from_the_peers_program)
{
    RUN_RANKS(recall_every_form, .ranks = 2);
}

Test(tag_recall, takes_back_what_was_sent_to_oneself)
{
    RUN_RANKS(recall_every_form, .ranks = 1);
}

/* The last message is not claimed. When its recall has ended, the receiver has heard all the others. */
RANKS_TEST(tag_recall, leaves_a_claimed_message_alone, .ranks = 2)
{
    struct transfer transfers[FORMS];
    btl_tag_message *claimed[FORMS];
    leave_every_form(transfers);
    for (enum form form = 0; form < SYNC_FULL && RECEIVES; form++)
        CHECK_EQ(btl_tag_probe(TAGGED, me.next, form, EXACT, &transfers[form].info, &claimed[form]), 1);
    barrier();
    for (enum form form = 0; form < FORMS && SENDS; form++)
        MUST(btl_tag_recall(TAGGED, &transfers[form].done));
    if (SENDS)
        CHECK_EQ(END(&transfers[SYNC_FULL]), -ECANCELED);
    barrier();
    for (enum form form = 0; form < SYNC_FULL; form++) {
        if (SENDS) {
            MUST(END(&transfers[form]));
            continue;
        }
        struct iovec room = {new_zeroed(size_of(form)), size_of(form)};
        MUST(btl_tag_receive_claimed(claimed[form], &room, 1, 0, NULL));
        CHECK_PATTERN(room.iov_base, room.iov_len, form);
        free(room.iov_base);
    }
}

/* What travelled ahead of the recalled messages would fill the receiver's room many times over. */
RANKS_TEST(tag_recall, counts_the_sends_of_one_completion_and_frees_their_room, .ranks = 2)
{
    enum { ROUNDS = 5, COUNT = 6 };
    static char data[300 * KIB];
    for (int round = 0; round < ROUNDS && SENDS; round++) {
        struct btl_completion done = {0};
        for (int i = 0; i < COUNT; i++)
            MUST(btl_tag_send(TAGGED, me.next, 1, data, sizeof data >> i % 3, BTL_TAG_SYNC, &done));
        CHECK_EQ(btl_tag_recall(TAGGED, &done), COUNT);
        CHECK_EQ(btl_tag_recall(TAGGED, &(struct btl_completion){0}), 0);
        MUST(btl_tag_recall(TAGGED, &done));
        CHECK_EQ(btl_wait(TAGGED, &done, -1), -ECANCELED);
    }
    for (int i = 0; i < 50 && SENDS; i++)
        MUST(btl_tag_send(TAGGED, me.next, 2, data, 4 * KIB, 0, NULL));
    barrier();
    CHECK_EQ(btl_tag_probe(TAGGED, NULL, 1, EXACT, NULL, NULL), 0);
}

/* The receives race with the recalls, and many of the sends are beyond the receiver's room. */
RANKS_TEST(tag_recall, loses_or_delivers_each_message_as_its_send_says, .ranks = 2)
{
    enum { COUNT = 200 };
    static struct transfer transfers[COUNT];
    static const unsigned flags[] = {0, BTL_TAG_SYNC, BTL_LOCAL, BTL_LOCAL | BTL_TAG_AT_ONCE | BTL_TAG_UNBOUNDED};
    int *statuses = me.scratch;
    size_t sizes[COUNT];
    uint64_t seed = 27;
    for (size_t i = 0; i < COUNT; i++) {
        sizes[i] = splitmix64(&seed) % (256 * KIB >> i % 9);
        if (SENDS)
            start_send(&transfers[i], me.next, i, sizes[i], flags[i % COUNT_OF(flags)], i);
    }
    if (RECEIVES)
        await_unexpected(me.next, COUNT - 1);
    barrier();
    for (size_t i = 0; i < COUNT; i++, step(TAGGED)) {
        if (SENDS)
            MUST(btl_tag_recall(TAGGED, &transfers[COUNT - 1 - i].done));
        else
            start_receive(&transfers[i], me.next, i, EXACT, sizes[i]);
    }
    for (size_t i = 0; i < COUNT && SENDS; i++)
        statuses[i] = END(&transfers[i]);
    barrier();
    for (size_t i = 0; i < COUNT && RECEIVES; i++) {
        if (statuses[i] == 0) {
            END_RECEIVE(&transfers[i], sizes[i], i);
            continue;
        }
        CHECK_EQ(statuses[i], -ECANCELED);
        CHECK_EQ(btl_tag_cancel(TAGGED, &transfers[i].done), 1);
        CHECK_EQ(END(&transfers[i]), -ECANCELED);
    }
}

RANKS_TEST(unit_tag_recall, refuses_bad_arguments_and_leaves_receives_alone, .ranks = 1)
{
    struct transfer send, receive;
    btl_context *other;
    MUST(btl_context_create(me.module, 0, &other));
    start_receive(&receive, NULL, 1, EXACT, size_of(TINY));
    REFUSED(btl_tag_recall(NULL, &receive.done), -EINVAL, "NULL");
    REFUSED(btl_tag_recall(TAGGED, NULL), -EINVAL, "NULL");
    REFUSED(btl_tag_recall(other, &receive.done), -EINVAL, "btl_tag_context");
    CHECK_EQ(btl_tag_recall(TAGGED, &receive.done), 0);
    start_form(&send, me.next, 1, TINY);
    END_RECEIVE(&receive, size_of(TINY), TINY);
    MUST(END(&send));
    MUST(btl_context_destroy(other));
}
