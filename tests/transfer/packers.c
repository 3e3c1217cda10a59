/* Messages that pass through the program's own functions to pack and unpack. */
#include "sides.h"

enum arrival { EXPECTED, UNEXPECTED, CLAIMED, ARRIVALS };

static const enum layout pairs[][2] = {
    {PACKED, PLAIN}, {PLAIN, PACKED}, {PACKED, PACKED}, {PACKED, LIST}, {LIST, PACKED}};
static const unsigned flag_sets[] = {0, BTL_TAG_SYNC, BTL_LOCAL, BTL_LOCAL | BTL_TAG_AT_ONCE | BTL_TAG_UNBOUNDED};

/* The first rank sends to the last, which may be itself. */
static void pass(const enum layout pair[2], size_t size, unsigned flags, size_t room, enum arrival arrival)
{
    static uint64_t tag;
    struct side send = {.shape = pair[0]}, receive = {.shape = pair[1]};
    bool receives = me.rank == me.ranks - 1;
    tag++;
    if (receives && arrival == EXPECTED)
        side_receive(&receive, me.next, tag, room);
    if (arrival == EXPECTED)
        barrier();
    if (me.rank == 0)
        side_send(&send, me.next, tag, size, flags);
    if (receives && arrival == UNEXPECTED) {
        await_unexpected(me.next, tag);
        side_receive(&receive, NULL, tag, room);
    }
    if (receives && arrival == CLAIMED)
        side_claim(&receive, me.next, tag, room);
    if (receives)
        side_end_receive(&receive, tag, size);
    if (me.rank == 0)
        MUST(side_end(&send));
    if (me.rank == 0 && send.shape == PACKED && room >= size)
        CHECK_EQ(send.seen, size);
}

static void pass_every_size(void)
{
    size_t eager = me.attributes.max_eager, turn = 0;
    const size_t sizes[] = {0, 1, 65, eager, eager + 1, 4 * eager + 1, 128 * KIB, 128 * KIB + 1, 600 * KIB + 3};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        for (size_t pair = 0; pair < COUNT_OF(pairs); pair++)
            for (enum arrival arrival = 0; arrival < ARRIVALS; arrival++, turn++)
                pass(pairs[pair], sizes[i], flag_sets[turn % COUNT_OF(flag_sets)], sizes[i] + turn % 2, arrival);
}

Test(packers, see_each_byte_once_and_in_order)
{
    RUN_RANKS(pass_every_size, .ranks = 2);
}

Test(packers, pass_through_the_smallest_pools)
{
    RUN_RANKS(pass_every_size, .params = SMALLEST_POOLS " cross_memory=off");
}

Test(packers, reach_the_sender_itself)
{
    RUN_RANKS(pass_every_size, .ranks = 1);
}

/* The rooms end before, inside and behind the bytes that travel ahead. */
static void cut_every_size(void)
{
    size_t eager = me.attributes.max_eager, turn = 0;
    const size_t sizes[] = {9, eager + 77, 400 * KIB + 5};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const size_t rooms[] = {0, 3, sizes[i] / 4, sizes[i] - 1};
        for (size_t room = 0; room < COUNT_OF(rooms); room++)
            for (size_t way = 0; way < 3 * (size_t)ARRIVALS; way++, turn++)
                pass(pairs[way / ARRIVALS], sizes[i], flag_sets[turn % COUNT_OF(flag_sets)], rooms[room],
                     way % ARRIVALS);
    }
}

Test(packers, take_only_what_fits)
{
    RUN_RANKS(cut_every_size, .ranks = 2);
    RUN_RANKS(cut_every_size, .ranks = 1);
}

/* Most of these find the receiver's room used up, so they are asked for, copied, or sent when there is room again. */
RANKS_TEST(packers, wait_in_numbers_beyond_the_receivers_room, .ranks = 2)
{
    enum { COUNT = 150 };
    static struct side sides[COUNT];
    size_t sizes[COUNT];
    uint64_t seed = 27;
    for (size_t i = 0; i < COUNT; i++) {
        sizes[i] = splitmix64(&seed) % (64 * KIB >> i % 6);
        sides[i].shape = PACKED;
        if (me.rank == 0)
            side_send(&sides[i], me.next, i, sizes[i], flag_sets[splitmix64(&(uint64_t){i}) % COUNT_OF(flag_sets)]);
    }
    if (me.rank == 1)
        await_unexpected(me.next, COUNT - 1);
    for (size_t turn = 0; turn < COUNT; turn++) {
        size_t i = turn % 2 ? turn / 2 : COUNT - 1 - turn / 2;
        if (me.rank == 0) {
            MUST(side_end(&sides[i]));
            CHECK_EQ(sides[i].seen, sizes[i]);
        } else {
            side_receive(&sides[i], me.next, i, sizes[i]);
            side_end_receive(&sides[i], i, sizes[i]);
        }
    }
}

/* One rank cancels while the other's packer is stopped, so the message is certainly under way. */
static void cancel_midway(void)
{
    const size_t size = 8 * MIB;
    bool cancels = me.rank == *(const int *)me.plan->data;
    struct side side = {.shape = PACKED, .stop_every = MIB, .stops = !cancels};
    me.rank == 0 ? side_send(&side, me.next, 0, size, 0) : side_receive(&side, me.next, 0, size);
    if (cancels) {
        UNTIL(GATE->reached);
        MUST(btl_cancel(TAGGED, &side.transfer.done));
        CHECK_EQ(side_end(&side), -ECANCELED);
        GATE->opened++;
    } else if (me.rank == 1 && btl_wait(TAGGED, &side.transfer.done, -1) == 0) {
        /* All the bytes had left before the sender cancelled. */
        side_end_receive(&side, 0, size);
    } else {
        CHECK_EQ(side_end(&side), -ECANCELED);
    }
    pass(pairs[2], size_of(LARGE), 0, size_of(LARGE), EXPECTED);
    barrier();
}

Test(packers, run_no_more_once_a_cancelled_call_has_ended)
{
    for (int canceller = 0; canceller < 2; canceller++)
        RUN_RANKS(cancel_midway, .data = &canceller);
}

RANKS_TEST(unit_packers, are_refused_without_their_function, .ranks = 1)
{
    struct btl_completion done = {0};
    struct btl_packer empty = {.length = 1};
    btl_tag_message *message;
    REFUSED(btl_tag_send_packed(TAGGED, me.next, 0, NULL, 0, &done), -EINVAL, "packer");
    REFUSED(btl_tag_send_packed(TAGGED, me.next, 0, &empty, 0, &done), -EINVAL, "pack function");
    REFUSED(btl_tag_receive_packed(TAGGED, NULL, 0, 0, NULL, NULL, 0, &done), -EINVAL, "packer");
    REFUSED(btl_tag_receive_packed(TAGGED, NULL, 0, 0, &empty, NULL, 0, &done), -EINVAL, "unpack function");
    REFUSED(btl_tag_receive_claimed_packed(NULL, &empty, 0, &done), -EINVAL, "NULL");
    MUST(btl_tag_send(TAGGED, me.next, 0, NULL, 0, 0, NULL));
    UNTIL(MUST(btl_tag_probe(TAGGED, NULL, 0, 0, NULL, &message)));
    REFUSED(btl_tag_receive_claimed_packed(message, &empty, 0, &done), -EINVAL, "unpack function");
    MUST(btl_tag_receive_claimed(message, NULL, 0, 0, NULL));
    CHECK(btl_done(&done));
}
