/* A context's operations when peers are slow, or have gone. */
#include "connection/connection.h"
#include "module/module.h"
#include "support/harness.h"
#include "support/inside.h"
#include "support/notes.h"

enum { TAG = 1, SLOW_PEERS = 3, OPERATIONS = 16384 };

static int send_empty(int rank, struct btl_completion *completion)
{
    return btl_sendv(me.context, me.peers[rank], TAG, NULL, 0, NULL, 0, 0, completion);
}

/* Three peers that do not read have all of the context's operations between them. */
RANKS_TEST(unit_operations, slow_peers_leave_a_share_to_the_others, .ranks = SLOW_PEERS + 2,
           .params = "local=on operations=16384 backlog=4096", .silent = RANK_BIT(1) | RANK_BIT(2) | RANK_BIT(3))
{
    struct btl_completion slow = {0}, quick = {0};
    atomic_int arrived = 0;
    MUST(btl_set_handler(me.module, TAG, count_message, &arrived));
    quiet_barrier();
    for (int rank = 1; me.rank == 0 && rank <= SLOW_PEERS; rank++) {
        for (int i = 0; i < OPERATIONS; i++)
            MUST(send_empty(rank, &slow));
        REFUSED(send_empty(rank, &slow), -EAGAIN, "operations");
    }
    if (me.rank == 0) {
        MUST(send_empty(SLOW_PEERS + 1, &quick));
        MUST(btl_wait(me.context, &quick, -1));
        *(atomic_bool *)me.scratch = true;
    }
    UNTIL_ON(me.rank > SLOW_PEERS ? me.context : NULL, *(atomic_bool *)me.scratch);
    MUST(btl_wait(me.context, &slow, -1));
    UNTIL(me.rank == 0 || arrived == (me.rank > SLOW_PEERS ? 1 : OPERATIONS));
}

/* Makes an operation that waits for the packet that is `ahead` of the last one sent. */
static void await_leaving(struct btl_completion *completion, uint64_t ahead)
{
    HOLD_CONTEXT;
    struct channel *channel = channel_peek(&me.context->worker, me.next);
    struct tx_queue *queue = &channel->transmit.lanes[LANE_REQUEST];
    struct operation *operation = NULL;
    CHECK(operation_create(channel, &record_operation, (struct report_to){.completion = completion}, &operation) == 0);
    operation->state = OPERATION_AWAITING_LEAVING;
    operation->lane = LANE_REQUEST;
    operation->sequence = queue->sent - 1 + ahead;
    queue_push(&operations_of(channel)->await_leaving[LANE_REQUEST], operation);
}

/* The receiver's goodbye can overtake the provider's word that our packet has left. Here that word never comes: the
 * operation is made to wait for a packet that has left already. */
RANKS_TEST(operations, an_acknowledged_packet_has_left_though_its_channel_fails, .ranks = 2)
{
    struct btl_completion acknowledged = {0}, unsent = {0};
    record_errors();
    warm_up();
    if (me.rank == 0) {
        await_leaving(&acknowledged, 0);
        await_leaving(&unsent, 1);
    }
    quiet_barrier();
    if (me.rank == 1) {
        MUST(close_module());
        return;
    }
    CHECK_EQ(btl_wait(me.context, &unsent, -1), -ESHUTDOWN);
    CHECK_EQ(btl_wait(me.context, &acknowledged, -1), 0);
}
