/* Credits that a sender leases on a long round trip. The two ranks take turns to make progress, with a pause between,
 * so that no round trip can be short by chance. */
#include "module/module.h"
#include "support/harness.h"
#include "support/inside.h"
#include "support/notes.h"
#include <signal.h>
#include <unistd.h>

enum { SENDER, RECEIVER, POOL = 64, CREDITS = 16, PAUSE_US = 3000, OVER = -1 };

#define LEASING "packing=off credit_pool=64"

struct board {
    atomic_int turn;
    atomic_uint sent;
};

static struct channel *channel_to_next(void)
{
    return channel_peek(&me.context->worker, me.next);
}

static unsigned spare_credits(void)
{
    HOLD_CONTEXT;
    return me.context->worker.transmit.spare_credits;
}

static unsigned unacknowledged(void)
{
    return (unsigned)(channel_to_next()->transmit.lanes[LANE_REQUEST].sent -
                      channel_acknowledged(channel_to_next(), LANE_REQUEST));
}

/* Streams notes until the sender finds that it `is_enough`. The lock keeps the background threads from
 * making progress out of turn. */
static struct inbox *stream_until(bool (*is_enough)(void))
{
    HOLD_CONTEXT;
    struct board *board = me.scratch;
    struct inbox *inbox = open_inbox();
    struct stream stream = {me.context, .endpoint = me.next};
    if (!me.module->shared.links[LINK_FABRIC]->loses_packets || link_is("local"))
        SKIP("only a link between hosts leases credits");
    if (link_is("sockets"))
        SKIP("this provider's peers share one send queue, so none is leased more of it");
    quiet_barrier();
    for (;;) {
        QUIETLY_UNTIL(board->turn != !me.rank);
        if (board->turn == OVER)
            return inbox;
        if (me.rank == RECEIVER)
            usleep(PAUSE_US);
        for (int i = 0; i < 2 * POOL; i++)
            MUST(btl_progress(me.context));
        while (me.rank == SENDER && try_note(&stream, 0) == 0)
            board->sent++;
        const struct lease *lease = &channel_to_next()->lease;
        CHECK(lease->held.limit[0] + lease->asked + lease->lent <= POOL / 2);
        CHECK(me.rank == RECEIVER || unacknowledged() <= (unsigned)CREDITS + lease->held.limit[0]);
        board->turn = me.rank == SENDER && is_enough() ? OVER : !me.rank;
    }
}

static void finish_stream(const struct inbox *inbox)
{
    MUST(btl_flush(me.context, NULL));
    UNTIL(me.rank == SENDER || inbox->total == ((struct board *)me.scratch)->sent);
}

static bool exceeds_credits(void)
{
    return unacknowledged() > CREDITS + POOL / 4;
}

RANKS_TEST(leases, widen_the_window_within_the_pool_and_are_returned_when_idle, .params = LEASING)
{
    struct inbox *inbox = stream_until(exceeds_credits);
    CHECK_EQ(spare_credits(), POOL / 2);
    quiet_barrier();
    finish_stream(inbox);
    UNTIL(spare_credits() == POOL);
    barrier();
    warm_up();
}

static bool was_turned_down(void)
{
    CHECK_EQ(channel_to_next()->lease.held.limit[0], 0);
    return channel_to_next()->receive.lanes[LANE_RESULT].next_to_read > 0;
}

RANKS_TEST(leases, are_not_granted_by_a_receiver_with_no_pool, .rank_params = {LEASING, "credit_pool=0"})
{
    finish_stream(stream_until(was_turned_down));
    UNTIL(spare_credits() == (me.rank == SENDER ? POOL : 0));
}

static void lose_the_peer(void)
{
    struct errors *errors = record_errors();
    stream_until(exceeds_credits);
    CHECK(spare_credits() < POOL);
    quiet_barrier();
    if (me.plan->victims >> me.rank & 1)
        raise(SIGKILL);
    UNTIL(errors->count && spare_credits() == POOL);
    CHECK(errors->peer_lost);
}

Test(leases, go_back_to_the_pool_when_the_receiver_dies)
{
    RUN_RANKS(lose_the_peer, .params = LEASING, .victims = 1 << RECEIVER);
}

Test(leases, go_back_to_the_pool_when_the_sender_dies)
{
    RUN_RANKS(lose_the_peer, .params = LEASING, .victims = 1 << SENDER);
}
