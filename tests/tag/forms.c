/* Every form of a tagged message, with each flag and each kind of buffer. */
#include "fixture.h"

/* Each rank sends one message to the next, and receives the previous one's, before or after that has come. */
static void pass(size_t size, unsigned flags, size_t room, bool is_expected)
{
    btl_endpoint *from = me.peers[(me.rank + me.ranks - 1) % me.ranks];
    struct transfer send, receive;
    if (is_expected)
        start_receive(&receive, from, size, EXACT, room);
    barrier();
    start_send(&send, me.next, size, size, flags, size);
    if (!is_expected) {
        CHECK_EQ(await_unexpected(from, size).size, size);
        start_receive(&receive, from, size, EXACT, room);
    }
    END_RECEIVE(&receive, size, size);
    CHECK(receive.info.source == from && receive.info.tag == size);
    MUST(END(&send));
}

static void pass_every_size(void)
{
    size_t eager = me.attributes.max_eager;
    const size_t sizes[] = {0,      1, 64, 65, eager, eager + 1, 4 * eager, 4 * eager + 1, 128 * KIB, 128 * KIB + 1,
                            MIB + 3};
    const unsigned flags[] = {0, BTL_TAG_SYNC, BTL_LOCAL, BTL_TAG_AT_ONCE, BTL_TAG_SYNC | BTL_LOCAL | BTL_TAG_AT_ONCE};
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++)
        pass(sizes[i / 2], 0, sizes[i / 2] + i % 3, i % 2);
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        for (size_t how = 1; how < COUNT_OF(flags); how++)
            pass(sizes[i], flags[how], sizes[i], (i + how) % 2);
}

Test(tag_forms, arrive_expected_or_not)
{
    RUN_RANKS(pass_every_size, .flags = BTL_OPEN_ONE_THREAD);
}

Test(tag_forms, pass_through_the_smallest_pools)
{
    RUN_RANKS(pass_every_size, .params = SMALLEST_POOLS " cross_memory=off");
}

Test(tag_forms, reach_the_sender_itself)
{
    RUN_RANKS(pass_every_size, .ranks = 1, .params = "max_eager=1k");
}

RANKS_TEST(tag_forms, are_cut_to_the_room_and_tell_their_size, .ranks = 2)
{
    for (enum form form = TINY; form < FORMS; form++) {
        const size_t size = size_of(form), rooms[] = {0, 3, size - 1};
        for (size_t i = 0; i < 2 * COUNT_OF(rooms); i++)
            pass(size, flags_of(form), rooms[i / 2], i % 2);
    }
}

/* Cuts a buffer into pieces that get longer, of which the first is empty. */
static void cut(const struct transfer *transfer, struct iovec *pieces, size_t count)
{
    for (size_t i = 0, start = 0; i < count; start += pieces[i++].iov_len) {
        size_t end = count == 1 ? transfer->size : transfer->size * i * i / ((count - 1) * (count - 1));
        pieces[i] = (struct iovec){transfer->data + start, end - start};
    }
}

RANKS_TEST(tag_forms, take_lists_on_both_sides, .ranks = 2)
{
    static const size_t counts[][2] = {{1, 5}, {3, 1}, {8, 3}, {20, 20}};
    struct iovec pieces[20];
    struct transfer send, receive;
    for (size_t i = 0; i < FORMS * COUNT_OF(counts); i++) {
        enum form form = i % FORMS;
        const size_t size = size_of(form), *count = counts[i / FORMS], rooms[] = {size, size + 9, size / 2};
        send = (struct transfer){.data = new_pattern(size, i), .size = size};
        cut(&send, pieces, count[0]);
        MUST(btl_tag_sendv(TAGGED, me.next, i, pieces, count[0], flags_of(form), &send.done));
        if (i % 2)
            await_unexpected(me.next, i);
        make_room(&receive, rooms[i % 3]);
        cut(&receive, pieces, count[1]);
        MUST(btl_tag_receivev(TAGGED, me.next, i, EXACT, pieces, count[1], &receive.info, 0, &receive.done));
        memset(pieces, 0, sizeof pieces);
        END_RECEIVE(&receive, size, i);
        MUST(END(&send));
    }
    MUST(btl_tag_sendv(TAGGED, me.next, 0, NULL, 0, 0, NULL));
    MUST(btl_tag_receivev(TAGGED, me.next, 0, 0, NULL, 0, NULL, 0, NULL));
}

RANKS_TEST(tag_forms, block_without_a_completion, .ranks = 2)
{
    for (enum form form = 0; form < FORMS; form++) {
        struct transfer receive;
        make_room(&receive, size_of(form));
        if (me.rank == 0) {
            fill_pattern(receive.data, receive.size, form);
            CHECK_EQ(btl_tag_send(TAGGED, me.next, form, receive.data, receive.size, flags_of(form), NULL), 0);
            free(receive.data);
            continue;
        }
        if (form % 2)
            await_unexpected(NULL, form);
        CHECK_EQ(btl_tag_receive(TAGGED, NULL, 0, 0, receive.data, receive.size, &receive.info, 0, NULL), 0);
        END_RECEIVE(&receive, size_of(form), form);
    }
    MUST(btl_tag_send(TAGGED, me.next, FORMS, "four", 4, 0, NULL));
    REFUSED(btl_tag_receive(TAGGED, NULL, FORMS, EXACT, (char[3]){0}, 3, NULL, 0, NULL), -EMSGSIZE, "sent 4 bytes");
}

RANKS_TEST(tag_flags, sync_waits_for_the_match_and_a_flush_does_not, .ranks = 2)
{
    struct transfer sends[FORMS], receive;
    for (enum form form = 0; form < FORMS; form++)
        start_send(&sends[form], me.next, form, size_of(form), BTL_TAG_SYNC | (form % 2 ? BTL_LOCAL : 0), form);
    await_unexpected(me.next, FORMS - 1);
    MUST(btl_flush(TAGGED, NULL));
    for (enum form form = 0; form < FORMS; form++)
        CHECK(!btl_done(&sends[form].done));
    barrier();
    for (enum form form = 0; form < FORMS; form++) {
        start_receive(&receive, me.next, form, EXACT, size_of(form));
        END_RECEIVE(&receive, size_of(form), form);
        MUST(END(&sends[form]));
    }
}

RANKS_TEST(tag_flags, at_once_leaves_the_completion_alone, .ranks = 2)
{
    for (enum form form = 0; form < FORMS; form++) {
        size_t size = size_of(form);
        struct transfer send = {.data = new_pattern(size, form)}, receive;
        int sent = btl_tag_send(TAGGED, me.next, 1, send.data, size, flags_of(form) | BTL_TAG_AT_ONCE, &send.done);
        CHECK(sent == is_eager(form) && btl_done(&send.done) == sent);
        memset(send.data, 0, sent ? size : 0);
        MUST(btl_tag_send(TAGGED, me.next, 2, NULL, 0, 0, NULL));
        MUST(btl_tag_receive(TAGGED, me.next, 2, EXACT, NULL, 0, NULL, 0, NULL));

        make_room(&receive, size);
        int got = btl_tag_receive(TAGGED, me.next, 1, EXACT, receive.data, size, &receive.info, BTL_TAG_AT_ONCE,
                                  &receive.done);
        CHECK(got == (form != LARGE) && btl_done(&receive.done) == got);
        END_RECEIVE(&receive, size, form);
        MUST(END(&send));
    }
}

RANKS_TEST(tag_flags, at_once_reports_an_error_through_the_completion, .ranks = 1)
{
    struct btl_completion done = {0};
    MUST(btl_tag_send(TAGGED, me.next, 1, "x", 1, 0, NULL));
    CHECK_EQ(btl_tag_receive(TAGGED, NULL, 1, EXACT, NULL, 0, NULL, BTL_TAG_AT_ONCE, &done), 0);
    CHECK_EQ(btl_wait(TAGGED, &done, -1), -EMSGSIZE);
}

/* The first exchange makes the connection, which takes progress on both sides. */
static void greet(void)
{
    MUST(btl_tag_send(TAGGED, me.next, 0, NULL, 0, 0, NULL));
    MUST(btl_tag_receive(TAGGED, me.next, 0, EXACT, NULL, 0, NULL, 0, NULL));
    barrier();
    quiet_barrier();
}

RANKS_TEST(tag_flags, local_needs_no_more_from_the_sender, .ranks = 2)
{
    struct transfer transfer;
    greet();
    for (enum form form = 0; is_eager(form); form++) {
        if (me.rank == 0) {
            start_send(&transfer, me.next, 1, size_of(form), BTL_LOCAL, form);
            MUST(END(&transfer));
        } else {
            start_receive(&transfer, me.next, 1, EXACT, size_of(form));
            END_RECEIVE(&transfer, size_of(form), form);
        }
        (me.rank == 0 ? quiet_barrier : barrier)();
    }
}

RANKS_TEST(tag_flags, push_sends_what_a_delay_would_keep, .flags = BTL_OPEN_ONE_THREAD, .calm = true)
{
    enum { COUNT = 10 };
    if (link_is("sockets"))
        SKIP("the sockets provider sends nothing without its caller's progress");
    greet();
    MUST(btl_set_pack_delay(TAGGED, 60 * UINT64_C(1000000000)));
    for (int i = 0, got; i < COUNT; i++) {
        if (me.rank == 0) {
            CHECK_EQ(btl_tag_send(TAGGED, me.next, 1, &i, sizeof i, BTL_TAG_AT_ONCE, NULL), 1);
        } else {
            MUST(btl_tag_receive(TAGGED, me.next, 1, EXACT, &got, sizeof got, NULL, 0, NULL));
            CHECK_EQ(got, i);
        }
    }
    MUST(btl_push(TAGGED));
    (me.rank == 0 ? quiet_barrier : barrier)();
    REFUSED(btl_push(NULL), -EINVAL, "NULL");
}

static void call_blocking(struct btl_completion *done)
{
    REFUSED(btl_tag_send(TAGGED, me.next, 1, NULL, 0, 0, NULL), -EDEADLK, "completion");
    REFUSED(btl_tag_receive(TAGGED, NULL, 1, EXACT, NULL, 0, NULL, 0, NULL), -EDEADLK, "completion");
    *(bool *)done->data = true;
}

RANKS_TEST(unit_tag_calls, refuse_bad_arguments, .ranks = 1)
{
    bool called = false;
    struct btl_completion done = {.callback = call_blocking, .data = &called};
    struct iovec bad = {NULL, 1};
    btl_context *other;
    btl_module *second;
    MUST(btl_context_create(me.module, 0, &other));
    MUST(open_with(NULL, 0, 9, &second));
    CHECK(!btl_tag_context(NULL));
    REFUSED(btl_tag_send(NULL, me.next, 0, "", 0, 0, &done), -EINVAL, "context is NULL");
    REFUSED(btl_tag_send(other, me.next, 0, "", 0, 0, &done), -EINVAL, "btl_tag_context");
    REFUSED(btl_tag_send(TAGGED, NULL, 0, "", 0, 0, &done), -EINVAL, "endpoint is NULL");
    REFUSED(btl_tag_send(TAGGED, btl_self(second), 0, "", 0, 0, &done), -EINVAL, "another module");
    REFUSED(btl_tag_send(TAGGED, me.next, 0, NULL, 1, 0, &done), -EINVAL, "NULL");
    REFUSED(btl_tag_send(TAGGED, me.next, 0, "", SIZE_MAX, 0, &done), -EINVAL, "size");
    static const unsigned foreign[] = {BTL_NOW, BTL_QUEUE, BTL_COPIED, BTL_MORE};
    for (size_t i = 0; i < COUNT_OF(foreign); i++)
        REFUSED(btl_tag_send(TAGGED, me.next, 0, "", 0, foreign[i], &done), -EINVAL, "flags");
    REFUSED(btl_tag_sendv(TAGGED, me.next, 0, NULL, 1, 0, &done), -EINVAL, "NULL");
    REFUSED(btl_tag_sendv(TAGGED, me.next, 0, &bad, 1, 0, &done), -EINVAL, "NULL");
    REFUSED(btl_tag_receive(other, NULL, 0, 0, NULL, 0, NULL, 0, &done), -EINVAL, "btl_tag_context");
    REFUSED(btl_tag_receive(TAGGED, btl_self(second), 0, 0, NULL, 0, NULL, 0, &done), -EINVAL, "another module");
    REFUSED(btl_tag_receive(TAGGED, NULL, 0, 0, NULL, 1, NULL, 0, &done), -EINVAL, "NULL");
    REFUSED(btl_tag_receive(TAGGED, NULL, 0, 0, NULL, 0, NULL, BTL_TAG_SYNC, &done), -EINVAL, "flags");
    REFUSED(btl_tag_receivev(TAGGED, NULL, 0, 0, &bad, 1, NULL, 0, &done), -EINVAL, "NULL");
    REFUSED(btl_tag_probe(NULL, NULL, 0, 0, NULL, NULL), -EINVAL, "NULL");
    REFUSED(btl_tag_receive_claimed(NULL, NULL, 0, 0, &done), -EINVAL, "NULL");
    REFUSED(btl_tag_cancel(TAGGED, NULL), -EINVAL, "NULL");
    REFUSED(btl_tag_cancel(other, &done), -EINVAL, "btl_tag_context");
    CHECK(btl_done(&done) && !called);
    MUST(btl_tag_send(TAGGED, me.next, 0, "", 0, 0, &done));
    UNTIL(called);
    MUST(btl_close(second));
    MUST(btl_context_destroy(other));
}
