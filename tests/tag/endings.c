/* Tagged sends and receives that end early: by a cancellation, a lost peer, or a close. */
#include "fixture.h"
#include "support/inside.h"
#include "support/victim.h"

enum { LAST = 99 };

/* Rank 1 sends each form under its own tag. On return all wait at rank 0. */
static void leave_every_form(struct transfer *sends)
{
    for (enum form form = 0; form < FORMS && me.rank == 1; form++)
        start_form(&sends[form], me.peers[0], form, form);
    if (me.rank == 0)
        await_unexpected(me.peers[1], FORMS - 1);
    MUST(btl_flush(TAGGED, NULL));
    barrier();
}

/* Rank 1's next message must arrive as if nothing had happened. */
static void check_still_in_step(void)
{
    struct transfer transfer;
    barrier();
    if (me.rank == 1) {
        start_form(&transfer, me.next, LAST, SYNC);
        MUST(END(&transfer));
    } else {
        start_receive(&transfer, NULL, 0, 0, size_of(SYNC));
        END_RECEIVE(&transfer, size_of(SYNC), SYNC);
        CHECK_EQ(transfer.info.tag, LAST);
    }
}

RANKS_TEST(tag_cancel, takes_back_unmatched_receives_and_loses_no_message, .ranks = 2)
{
    struct btl_completion done = {0};
    char bytes[2];
    struct iovec pieces[] = {{bytes, 1}, {bytes + 1, 1}};
    for (int plain = 0; plain < 2; plain++, done.status = 0) {
        MUST(btl_tag_receive(TAGGED, me.next, LAST, EXACT, bytes, 2, NULL, 0, &done));
        MUST(btl_tag_receivev(TAGGED, NULL, 0, 0, pieces, 2, NULL, 0, &done));
        CHECK_EQ(plain ? btl_cancel(TAGGED, &done) : btl_tag_cancel(TAGGED, &done), plain ? 0 : 2);
        REFUSED(btl_wait(TAGGED, &done, -1), -ECANCELED, "cancelled");
        CHECK_EQ(btl_tag_cancel(TAGGED, &done), 0);
    }
    check_still_in_step();
}

RANKS_TEST(tag_cancel, leaves_sends_and_matched_receives_alone, .ranks = 2)
{
    struct transfer transfers[FORMS];
    leave_every_form(transfers);
    for (enum form form = 0; form < FORMS; form++) {
        if (me.rank == 0)
            start_receive(&transfers[form], me.next, form, EXACT, size_of(form));
        CHECK_EQ(btl_tag_cancel(TAGGED, &transfers[form].done), 0);
    }
    for (enum form form = 0; form < FORMS; form++)
        me.rank ? (void)MUST(END(&transfers[form])) : END_RECEIVE(&transfers[form], size_of(form), form);
}

/* With one operation, the later large messages have no key on the fabric. */
RANKS_TEST(tag_cancel, of_a_receive_whose_bytes_are_to_come_drops_them, .params = "operations=1 cross_memory=off",
           .silent = RANK_BIT(1))
{
    enum { COUNT = 3 };
    const size_t sizes[COUNT] = {size_of(LARGE), size_of(LARGE), 8 * size_of(LARGE)};
    struct transfer transfers[COUNT];
    for (int i = 0; i < COUNT && me.rank == 1; i++)
        start_send(&transfers[i], me.next, i, sizes[i], BTL_TAG_SYNC, i);
    if (me.rank == 0)
        await_unexpected(me.next, COUNT - 1);
    barrier();
    quiet_barrier();
    for (int i = 1; i < COUNT && me.rank == 0; i++) {
        start_receive(&transfers[i], me.next, i, EXACT, sizes[i]);
        MUST(btl_cancel(TAGGED, &transfers[i].done));
        CHECK_EQ(btl_wait(TAGGED, &transfers[i].done, -1), -ECANCELED);
        memset(transfers[i].data, 0, sizes[i]);
    }
    quiet_barrier();
    if (me.rank == 0) {
        start_receive(&transfers[0], me.next, 0, EXACT, sizes[0]);
        END_RECEIVE(&transfers[0], sizes[0], 0);
    }
    for (int i = 0; i < COUNT && me.rank == 1; i++)
        CHECK_EQ(END(&transfers[i]), i ? -ECANCELED : 0);
    check_still_in_step();
    for (int i = 1; i < COUNT && me.rank == 0; i++) {
        CHECK(all_zero(transfers[i].data, sizes[i]));
        free(transfers[i].data);
    }
}

RANKS_TEST(tag_cancel, of_a_large_receive_that_has_begun_ends_both_sides, .params = "abortable=on")
{
    struct transfer transfer;
    if (me.rank == 1) {
        start_form(&transfer, me.next, 1, LARGE);
    } else {
        await_unexpected(me.next, 1);
        start_receive(&transfer, me.next, 1, EXACT, size_of(LARGE));
        MUST(btl_cancel(TAGGED, &transfer.done));
    }
    int status = END(&transfer);
    CHECK(status == 0 || status == -ECANCELED);
    check_still_in_step();
}

/* The wait ends though the sender makes no progress, and the provider may still hold the buffer. */
RANKS_TEST(tag_cancel, of_a_large_receive_needs_nothing_from_the_sender, .victims = 1 << 1, .silent = RANK_BIT(1))
{
    static char buffer[100 * KIB];
    static struct btl_completion done;
    skip_if_halting_hangs_provider();
    record_errors();
    if (me.rank == 1)
        MUST(btl_tag_send(TAGGED, me.next, 1, buffer, sizeof buffer, 0, &done));
    else
        await_unexpected(NULL, 1);
    barrier();
    quiet_barrier();
    if (me.rank == 1)
        sleep_for_ever();
    MUST(btl_tag_receive(TAGGED, me.next, 1, EXACT, buffer, sizeof buffer, NULL, 0, &done));
    MUST(btl_cancel(TAGGED, &done));
    int status = btl_wait(TAGGED, &done, -1);
    CHECK_THAT(status == 0 || status == -ECANCELED, "the wait gave %d", status);
    kill_rank(1);
}

RANKS_TEST(tag_cancel, of_a_waiting_send_fails_its_receive, .params = "abortable=on")
{
    struct transfer transfers[FORMS];
    leave_every_form(transfers);
    for (enum form form = 0; form < FORMS && me.rank == 1; form++) {
        MUST(btl_cancel(TAGGED, &transfers[form].done));
        CHECK_EQ(END(&transfers[form]), is_eager(form) ? 0 : -ECANCELED);
    }
    MUST(btl_flush(TAGGED, NULL));
    barrier();
    for (enum form form = 0; form < FORMS && me.rank == 0; form++) {
        start_receive(&transfers[form], me.next, form, EXACT, size_of(form));
        is_eager(form) ? END_RECEIVE(&transfers[form], size_of(form), form) : CHECK(END(&transfers[form]) < 0);
    }
    check_still_in_step();
}

RANKS_TEST(tag_loss, fails_what_names_the_peer_and_keeps_what_came_whole, .victims = 1 << 1, .silent = RANK_BIT(1))
{
    struct transfer transfers[FORMS], sends[FORMS], named, any;
    btl_tag_message *claimed;
    skip_if_halting_hangs_provider();
    record_errors();
    for (enum form form = LARGE; form < FORMS && me.rank == 0; form++)
        start_form(&sends[form], me.next, form, form);
    leave_every_form(transfers);
    quiet_barrier();
    if (me.rank == 1)
        sleep_for_ever();
    start_receive(&any, NULL, LAST, EXACT, 8);
    start_receive(&named, me.next, LAST, EXACT, 8);
    CHECK_EQ(btl_tag_probe(TAGGED, me.next, SYNC_FULL, EXACT, NULL, &claimed), 1);
    kill_rank(1);
    CHECK_EQ(END(&named), -ECONNRESET);
    for (enum form form = LARGE; form < FORMS; form++)
        CHECK_EQ(END(&sends[form]), -ECONNRESET);
    for (enum form form = 0; form < SYNC_FULL; form++) {
        start_receive(&named, form % 2 ? NULL : me.next, form, EXACT, size_of(form));
        form != LARGE ? END_RECEIVE(&named, size_of(form), form) : CHECK_EQ(END(&named), -ECONNRESET);
    }
    CHECK_EQ(btl_tag_receive_claimed(claimed, NULL, 0, 0, NULL), -EMSGSIZE);
    CHECK_EQ(btl_tag_probe(TAGGED, me.next, 0, 0, NULL, NULL), -ECONNRESET);
    CHECK_EQ(btl_tag_receive(TAGGED, me.next, 0, 0, NULL, 0, NULL, 0, NULL), -ECONNRESET);
    CHECK_EQ(btl_tag_send(TAGGED, me.next, 0, NULL, 0, 0, NULL), -ECONNRESET);

    start_form(sends, me.peers[0], LAST, TINY);
    END_RECEIVE(&any, 8, TINY);
    MUST(END(sends));
}

RANKS_TEST(tag_loss, of_a_silent_peer_ends_a_receive_after_peer_timeout, .params = "peer_timeout=200ms",
           .victims = 1 << 1, .silent = RANK_BIT(1))
{
    quiet_barrier();
    if (me.rank == 1)
        sleep_for_ever();
    record_errors();
    CHECK_EQ(btl_tag_receive(TAGGED, me.next, 0, 0, NULL, 0, NULL, 0, NULL), -ETIMEDOUT);
}

/* A link that needs nothing of the sender brings the bytes. Another may hold the buffer until close. */
RANKS_TEST(tag_loss, of_a_silent_sender_ends_a_blocking_receive_that_has_begun, .victims = 1 << 1,
           .silent = RANK_BIT(1))
{
    static char buffer[100 * KIB];
    struct btl_completion sent = {0};
    skip_if_halting_hangs_provider();
    record_errors();
    if (me.rank == 1)
        MUST(btl_tag_send(TAGGED, me.next, 1, buffer, sizeof buffer, 0, &sent));
    else
        await_unexpected(NULL, 1);
    barrier();
    quiet_barrier();
    if (me.rank == 1)
        sleep_for_ever();
    set_peer_timeout(200);
    int status = btl_tag_receive(TAGGED, me.next, 1, EXACT, buffer, sizeof buffer, NULL, 0, NULL);
    CHECK_THAT(status == 0 || status == -ETIMEDOUT, "the receive gave %d", status);
}

RANKS_TEST(tag_loss, of_a_stranger_or_a_deleted_peer_leaves_its_messages_and_its_name, .ranks = 3, .start = START_OPEN)
{
    struct btl_tag_info info;
    record_errors();
    if (me.rank) {
        MUST(btl_tag_send(TAGGED, add_rank(0), me.rank, NULL, 0, 0, NULL));
        barrier();
        if (me.rank == 1)
            MUST(close_module());
        return;
    }
    btl_endpoint *added = add_rank(2);
    barrier();
    UNTIL(holdings().channels == 1);
    MUST(btl_delete_procs(me.module, 1, &added, NULL));
    for (uint64_t rank = 1; rank <= 2; rank++) {
        MUST(btl_tag_receive(TAGGED, NULL, rank, EXACT, NULL, 0, &info, 0, NULL));
        step(TAGGED);
        CHECK(btl_endpoint_proc(info.source) == rank &&
              btl_endpoint_status(info.source) == (rank == 1 ? -ESHUTDOWN : 0));
        MUST(btl_delete_procs(me.module, 1, &info.source, NULL));
    }
}

static void check_ended(struct transfer *transfer, int status)
{
    CHECK(btl_done(&transfer->done));
    CHECK_EQ(transfer->done.status, status);
    free(transfer->data);
}

RANKS_TEST(tag_close, of_the_receiver_ends_what_waits_on_both_sides, .ranks = 2)
{
    struct transfer sends[FORMS], named, any;
    btl_tag_message *claimed;
    record_errors();
    leave_every_form(sends);
    if (me.rank == 1) {
        for (enum form form = 0; form < FORMS; form++)
            CHECK_EQ(END(&sends[form]), is_eager(form) ? 0 : -ESHUTDOWN);
        btl_flush(TAGGED, NULL);
        return;
    }
    start_receive(&any, NULL, LAST, EXACT, 8);
    start_receive(&named, me.next, LAST, 0xff, 8);
    CHECK_EQ(btl_tag_probe(TAGGED, NULL, IN_PARTS, EXACT, NULL, &claimed), 1);
    MUST(close_module());
    check_ended(&named, -ESHUTDOWN);
    check_ended(&any, -ESHUTDOWN);
}

RANKS_TEST(tag_close, of_the_sender_delivers_what_was_copied, .ranks = 2)
{
    struct transfer transfer;
    record_errors();
    for (enum form form = 0; is_eager(form) && me.rank == 1; form++) {
        start_send(&transfer, me.next, form, size_of(form), BTL_TAG_AT_ONCE, form);
        free(transfer.data);
    }
    if (me.rank == 1) {
        MUST(close_module());
        return;
    }
    UNTIL(btl_endpoint_status(me.next) == -ESHUTDOWN);
    for (enum form form = 0; is_eager(form); form++) {
        start_receive(&transfer, me.next, 0, 0, size_of(form));
        END_RECEIVE(&transfer, size_of(form), form);
    }
    CHECK_EQ(btl_tag_receive(TAGGED, me.next, 0, 0, NULL, 0, NULL, 0, NULL), -ESHUTDOWN);
}

static void send_and_close(void)
{
    enum form form = *(const enum form *)me.plan->data;
    struct transfer transfer;
    record_errors();
    if (me.rank == 1) {
        start_form(&transfer, me.next, 1, form);
        MUST(btl_flush(TAGGED, NULL));
        MUST(close_module());
        check_ended(&transfer, 0);
        return;
    }
    await_unexpected(me.next, 1);
    step_for(TAGGED, 50);
    start_receive(&transfer, me.next, 1, EXACT, size_of(form));
    END_RECEIVE(&transfer, size_of(form), form);
}

Test(tag_close, of_the_sender_waits_for_the_receive)
{
    for (enum form form = LARGE; form <= SYNC; form++)
        RUN_RANKS(send_and_close, .data = &form);
}

RANKS_TEST(tag_close, of_the_sender_fails_what_nobody_receives, .rank_params = {[1] = "close_timeout=100ms"})
{
    struct transfer sends[FORMS];
    record_errors();
    leave_every_form(sends);
    if (me.rank == 0)
        return;
    MUST(close_module()); /* what has a completion is reported there */
    for (enum form form = 0; form < FORMS; form++)
        check_ended(&sends[form], is_eager(form) ? 0 : -ETIMEDOUT);
}

/* The library's own key for the payload is no concern of the program's. */
RANKS_TEST(tag_cancel, of_a_large_send_fails_its_receive_with_no_word_of_keys, .ranks = 2)
{
    struct transfer transfer;
    if (me.rank == 1)
        start_send(&transfer, me.next, 1, 4 << 20, 0, 0);
    else
        await_unexpected(me.next, 1);
    barrier();
    if (me.rank == 1)
        MUST(btl_cancel(TAGGED, &transfer.done));
    quiet_barrier();
    if (me.rank == 0) {
        step_for(NULL, 50); /* the sender frees its buffer, so that a read of it faults */
        start_receive(&transfer, me.next, 1, EXACT, 4 << 20);
    }
    if (END(&transfer) < 0)
        CHECK_THAT(!strstr(btl_last_error(), "key") && !strstr(btl_last_error(), "region"), "%s", btl_last_error());
}
