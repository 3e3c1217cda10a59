/* Large payloads on the local link: the shared chunks, and cross-memory attach for a side that is away. */
#include "link/local/local.h"
#include "module/module.h"
#include "sides.h"
#include "support/emulator.h"
#include "support/inside.h"
#include "support/local_link.h"
#include "support/victim.h"
#include <sys/mman.h>
#include <unistd.h>

enum { RECEIVER, SENDER };

static struct local_route *route_to(btl_endpoint *peer)
{
    HOLD_CONTEXT;
    return local_route_of(channel_peek(&me.context->worker, peer)->route);
}

static void greet_or_skip(void)
{
    exchange_greetings();
    if (!route_to(me.next)->route.transfers)
        SKIP("cross-memory attach is not allowed here");
}

static uint64_t native_operations(void)
{
    return counters_of(me.module).native_operations;
}

RANKS_TEST(unit_absent_sender, does_not_hold_up_its_receiver, .params = LOCAL, .silent = RANK_BIT(SENDER))
{
    const size_t sizes[] = {128 * KIB + 1, 384 * KIB, 3 * MIB + 7};
    const unsigned flags[] = {0, BTL_TAG_SYNC, BTL_LOCAL, BTL_LOCAL | BTL_TAG_AT_ONCE};
    greet_or_skip();
    for (uint64_t tag = 0; tag < 2 * COUNT_OF(sizes) * SHAPES; tag++) {
        size_t size = sizes[tag / SHAPES % COUNT_OF(sizes)], room = tag % 2 ? size : size - size / 1000000;
        struct side side = {.shape = me.rank == SENDER ? PLAIN : tag % SHAPES};
        uint64_t before = native_operations();
        if (me.rank == SENDER) {
            side_send(&side, me.next, tag, size, flags[tag % COUNT_OF(flags)]);
        } else {
            side_receive(&side, me.next, tag, room);
            side_end_receive(&side, tag, size);
            CHECK(native_operations() > before);
        }
        quiet_barrier();
        if (me.rank == SENDER)
            MUST(side_end(&side));
        exchange_greetings();
    }
}

/* At each stop of the receiver's the sender sends some parts, which overlap what has been read from its memory. */
RANKS_TEST(unit_absent_sender, may_come_back_midway_and_leave_again, .params = LOCAL, .silent = RANK_BIT(SENDER))
{
    enum { STOPS = 3 };
    const size_t size = 8 * MIB + 1;
    struct side side = {.shape = me.rank == SENDER ? PLAIN : PACKED, .stop_every = 2 * MIB - 999, .stops = STOPS};
    greet_or_skip();
    if (me.rank == RECEIVER) {
        side_receive(&side, me.next, 1, size);
        side_end_receive(&side, 1, size);
        CHECK(native_operations() > 0);
        quiet_barrier();
        return;
    }
    side_send(&side, me.next, 1, size, 0);
    for (unsigned stop = 1; stop <= STOPS; stop++) {
        QUIETLY_UNTIL(GATE->reached == stop);
        for (int i = 0; i < 10; i++)
            step(TAGGED);
        GATE->opened++;
    }
    quiet_barrier();
    MUST(side_end(&side));
}

/* The sender overwrites its buffer as soon as it may, when the receiver may just have begun to read there. */
RANKS_TEST(unit_absent_sender, that_comes_and_goes_delivers_only_its_message, .params = LOCAL,
           .silent = RANK_BIT(SENDER))
{
    uint64_t sizes = 27, pauses = 1;
    for (uint64_t tag = 0; tag < 100; tag++) {
        size_t size = 128 * KIB + splitmix64(&sizes) % MIB;
        struct side side = {.shape = me.rank == SENDER ? PLAIN : tag % SHAPES};
        if (me.rank == RECEIVER) {
            side_receive(&side, me.next, tag, size);
            side_end_receive(&side, tag, size);
            continue;
        }
        side_send(&side, me.next, tag, size, tag % 4 ? BTL_LOCAL : 0);
        for (; !btl_done(&side.transfer.done); step(TAGGED))
            if (splitmix64(&pauses) % 4 == 0)
                usleep(1);
        MUST(side_end(&side));
    }
}

RANKS_TEST(unit_absent_sender, is_served_by_its_thread_without_cross_memory, .params = LOCAL " cross_memory=off")
{
    const size_t size = 2 * MIB + 5;
    for (uint64_t tag = 0; tag < (uint64_t)SHAPES * SHAPES; tag++) {
        struct side side = {.shape = me.rank == SENDER ? tag / SHAPES : tag % SHAPES};
        me.rank == SENDER ? side_send(&side, me.next, tag, size, 0) : side_receive(&side, me.next, tag, size);
        if (me.rank == RECEIVER)
            side_end_receive(&side, tag, size);
        quiet_barrier();
        if (me.rank == SENDER)
            MUST(side_end(&side));
    }
    CHECK_EQ(native_operations(), 0);
}

static int chunks_taken_at(btl_endpoint *peer)
{
    const struct inbox *inbox = route_to(peer)->inbox;
    int taken = 0;
    for (size_t i = 0; i < INBOX_CHUNKS; i++)
        taken += inbox->chunk_users[i] != 0;
    return taken;
}

static bool chunks_have_pages_at(btl_endpoint *peer)
{
    const struct local_route *route = route_to(peer);
    size_t size = INBOX_CHUNKS * route->local->chunk_size, count = size / (size_t)getpagesize();
    unsigned char *pages = new_zeroed(count + 1), any = 0;
    CHECK_EQ(mincore(chunk_at(route->local, route->inbox, 0), size, pages), 0);
    for (size_t i = 0; i < count; i++)
        any |= pages[i] & 1;
    free(pages);
    return any;
}

enum { CROWD = INBOX_CHUNKS + 3, STREAMED = 600 << 10 };

/* Each sender stops while it packs into a chunk, if it has got one. So the last ones get there through their rings. */
static void stop_the_crowd(struct side *sides)
{
    sides[me.rank] = (struct side){.shape = PACKED, .stop_every = 400 * KIB, .stops = 1};
    if (me.rank != RECEIVER) {
        side_send(&sides[me.rank], me.peers[RECEIVER], me.rank, STREAMED, 0);
        MUST(side_end(&sides[me.rank]));
        return;
    }
    for (int rank = 1; rank <= CROWD; rank++) {
        sides[rank].shape = rank % SHAPES;
        side_receive(&sides[rank], me.peers[rank], rank, STREAMED);
    }
    UNTIL(GATE->reached == CROWD);
}

static void send_to_self(void)
{
    MUST(btl_tag_send(TAGGED, me.peers[me.rank], 0, NULL, 0, 0, NULL));
    MUST(btl_tag_receive(TAGGED, me.peers[me.rank], 0, EXACT, NULL, 0, NULL, 0, NULL));
}

RANKS_TEST(unit_chunks, serve_more_senders_than_there_are, .ranks = CROWD + 1, .params = LOCAL)
{
    static struct side sides[CROWD + 1];
    stop_the_crowd(sides);
    if (me.rank != RECEIVER)
        return;
    send_to_self();
    GATE->opened++;
    for (int rank = 1; rank <= CROWD; rank++)
        side_end_receive(&sides[rank], rank, STREAMED);
    UNTIL(chunks_taken_at(me.peers[RECEIVER]) == 0);
}

/* The last sender survives, and must finish though the others died with the chunks in their hands. */
RANKS_TEST(unit_chunks, come_back_from_senders_that_were_killed, .ranks = CROWD + 1, .params = LOCAL,
           .victims = RANK_BIT(CROWD) - 2)
{
    static struct side sides[CROWD + 1];
    record_errors();
    stop_the_crowd(sides);
    if (me.rank != RECEIVER)
        return;
    send_to_self();
    for (int rank = 1; rank < CROWD; rank++)
        kill_rank(rank);
    GATE->opened++;
    side_end_receive(&sides[CROWD], CROWD, STREAMED);
    for (int rank = 1; rank < CROWD; rank++)
        CHECK_EQ(side_end(&sides[rank]), -ECONNRESET);
    UNTIL(chunks_taken_at(me.peers[RECEIVER]) == 0);
}

RANKS_TEST(unit_chunks, give_their_pages_back_when_idle_and_serve_again, .params = LOCAL, .silent = RANK_BIT(RECEIVER))
{
    skip_under_qemu("gives no pages back");
    exchange_greetings();
    for (uint64_t tag = 0; tag < 2; tag++) {
        struct side side = {.shape = PACKED};
        if (me.rank == SENDER) {
            side_send(&side, me.next, tag, STREAMED, 0);
            CHECK(chunks_have_pages_at(me.next));
        }
        quiet_barrier();
        if (me.rank == SENDER) {
            MUST(side_end(&side));
            UNTIL(!chunks_have_pages_at(me.next));
        } else {
            side_receive(&side, me.next, tag, STREAMED);
            side_end_receive(&side, tag, STREAMED);
        }
        exchange_greetings();
    }
}

enum { TARGET, ORIGIN };
enum { SPAN = 4 << 20, PAGE = 4 << 10, PAGES = SPAN / PAGE };

/* A target counts as polling only while it runs beside us. That may never be on a busy machine, so the wait has
 * an end. */
static void look_for_the_target(void)
{
    const struct link_route *route = &route_to(me.next)->route;
    for (double end = now() + 0.02; !route_is_attended(route) && now() < end;)
        continue;
}

/* The list takes the pages backwards. */
static void move_span(const struct exposed *exposed, char *local, bool writes, bool is_list)
{
    static struct btl_piece pieces[PAGES];
    const struct remote *remote = exposed->next;
    struct btl_completion done = {0};
    for (size_t i = 0, at = SPAN - PAGE; i < PAGES; i++, at -= PAGE)
        pieces[i] = (struct btl_piece){local + at, remote->address + at, PAGE};
    look_for_the_target();
    if (is_list)
        RETRY((writes ? btl_putv : btl_getv)(me.context, me.next, pieces, PAGES, remote->key, 0, &done));
    else if (writes)
        RETRY(btl_put(me.context, me.next, local, SPAN, remote->address, remote->key, 0, &done));
    else
        RETRY(btl_get(me.context, me.next, local, SPAN, remote->address, remote->key, 0, &done));
    MUST(btl_wait(me.context, &done, -1));
}

/* The target polls for so many packets, and then stays away. Either way of moving may serve, and both must be right. */
static void move_to_a_target(void)
{
    const uint64_t packets = *(const uint64_t *)me.plan->data;
    struct exposed exposed = expose(SPAN, ALL_ACCESS, HEAP_MEMORY);
    char *local = new_zeroed(SPAN);
    (me.plan->silent ? greet_or_skip : exchange_greetings)();
    for (unsigned round = 0; round < 8; round++) {
        bool writes = round % 2, is_source = writes == (me.rank == ORIGIN);
        void *mine = me.rank == ORIGIN ? (void *)local : exposed.memory;
        uint64_t before = counters_of(me.module).packets_received;
        if (is_source)
            fill_pattern(mine, SPAN, round);
        barrier();
        if (me.rank == ORIGIN) {
            move_span(&exposed, local, writes, round / 2 % 2);
            GATE->opened++;
        }
        while (GATE->opened <= round && counters_of(me.module).packets_received - before < packets)
            MUST(btl_progress(me.context));
        quiet_barrier();
        HOLD_CONTEXT;
        CHECK_PATTERN(mine, SPAN, round);
    }
    free(local);
    withdraw(&exposed);
}

Test(unit_local_target, that_polls_takes_large_puts_gets_and_lists)
{
    RUN_RANKS(move_to_a_target, .params = LOCAL, .data = &(uint64_t){UINT64_MAX});
    RUN_RANKS(move_to_a_target, .params = LOCAL " " SMALLEST_POOLS, .data = &(uint64_t){UINT64_MAX});
}

Test(unit_local_target, that_leaves_midway_holds_nothing_up)
{
    RUN_RANKS(move_to_a_target, .params = LOCAL, .data = &(uint64_t){3});
    RUN_RANKS(move_to_a_target, .params = LOCAL " cross_memory=off", .data = &(uint64_t){3});
}

/* Nothing would take a record once such a target has left, so it must get none even while it polls. */
Test(unit_local_target, without_a_thread_may_leave_too)
{
    RUN_RANKS(move_to_a_target, .params = LOCAL, .silent = RANK_BIT(TARGET), .data = &(uint64_t){1});
}
