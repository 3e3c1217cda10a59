/* The numbers that name packets, operations and channels, at the end of their range. */
#include "connection/connection.h"
#include "context/context.h"
#include "support/hosts.h"
#include "support/inside.h"
#include "support/notes.h"
#include <stdlib.h>

enum { NEAR, FAR, REQUEST_TAG = 1, SEQUENCES = 1 << 16, NOTES = 12 };

static struct channel *channel_to_next(void)
{
    return channel_peek(&me.context->worker, me.next);
}

static uint64_t packets_sent(enum lane lane)
{
    HOLD_CONTEXT;
    return channel_to_next()->transmit.lanes[lane].sent;
}

static void echo(const struct btl_message *request, void *inbox)
{
    take_note(request, inbox);
    MUST(btl_reply(request, NOTE_TAG, NULL, 0, request->data, request->size, 0));
}

/* A context reaches itself through its own inbox, so the packets need no change of process. */
RANKS_TEST(unit_numbers, of_packets_wrap_on_every_lane, .ranks = 1, .params = "packing=off atomics=cpu")
{
    struct inbox requests = {0}, *replies = open_inbox();
    struct exposed exposed = expose(sizeof(uint64_t), ALL_ACCESS, HEAP_MEMORY);
    MUST(btl_set_handler(me.module, REQUEST_TAG, echo, &requests));
    for (uint32_t round = 0; round < SEQUENCES + NOTES; round++) {
        struct btl_completion added = {0};
        uint64_t before = 0;
        RETRY(btl_send(me.context, me.next, REQUEST_TAG, &(struct note){0, round}, sizeof(struct note), 0));
        RETRY(btl_atomic(me.context, me.next, BTL_ADD, BTL_UINT64, &(uint64_t){1}, &before, exposed.next->address,
                         exposed.next->key, 0, &added));
        while (!btl_done(&added) || replies->total <= round)
            MUST(btl_progress(me.context));
        CHECK(added.status == 0 && before == round);
    }
    for (enum lane lane = 0; lane < LANES; lane++)
        CHECK_THAT(packets_sent(lane) > SEQUENCES, "lane %d has not wrapped", lane);
    withdraw(&exposed);
}

HOSTS_TEST(numbers, of_packets_wrap_among_those_that_are_sent_again, TWO_HOSTS, .params = "packing=off", .seconds = 60)
{
    if (!link_connects())
        SKIP("resending is the same on each link that keeps packets");
    struct inbox *inbox = open_inbox();
    struct stream stream = {me.context, me.next, .id = 0};
    barrier();
    if (me.rank == NEAR) {
        send_notes(&stream, SEQUENCES - NOTES / 2);
        MUST(btl_flush(me.context, NULL));
        CHECK_EQ(packets_sent(LANE_REQUEST), stream.sent);
        set_firewall(FAR, FIREWALL_DROPS);
        send_notes(&stream, NOTES);
        UNTIL(packets_sent(LANE_REQUEST) > SEQUENCES);
        reset_connections(NEAR);
        set_firewall(FAR, FIREWALL_OPEN);
        MUST(btl_flush(me.context, NULL));
        CHECK(counters_of(me.module).packets_resent > NOTES / 2);
    }
    UNTIL(me.rank == NEAR || inbox->total == SEQUENCES + NOTES / 2);
}

static int send_empty(int rank, struct btl_completion *completion)
{
    return btl_sendv(me.context, me.peers[rank], REQUEST_TAG, NULL, 0, NULL, 0, 0, completion);
}

/* It would take a thousand slow peers to get here, so the operations are made by hand on the channel to oneself. */
RANKS_TEST(unit_numbers, of_operations_run_out_with_a_refusal_and_come_back, .ranks = 2)
{
    enum { SHARES_LIMIT = 56 << 10 };
    static struct operation *operations[UINT16_MAX + 1];
    static bool is_taken[UINT16_MAX + 1] = {[0] = true};
    struct btl_completion done = {0};
    atomic_int arrived = 0;
    MUST(btl_set_handler(me.module, REQUEST_TAG, count_message, &arrived));
    warm_up();
    if (me.rank == NEAR) {
        HOLD_CONTEXT;
        MUST(send_empty(NEAR, &done));
        MUST(btl_wait(me.context, &done, -1));
        struct channel *own = channel_peek(&me.context->worker, me.peers[NEAR]);
        size_t count = 0;
        for (; count < UINT16_MAX; count++) {
            if (count == SHARES_LIMIT - 1) {
                MUST(send_empty(FAR, &done));
                MUST(btl_wait(me.context, &done, -1));
            } else if (count == SHARES_LIMIT) {
                REFUSED(send_empty(FAR, &done), -EAGAIN, "operations");
            }
            MUST(operation_create(own, &record_operation, (struct report_to){0}, &operations[count]));
            CHECK(!is_taken[operations[count]->id]);
            is_taken[operations[count]->id] = true;
        }
        CHECK_EQ(operation_create(own, &record_operation, (struct report_to){0}, &operations[count]), -EAGAIN);
        while (count)
            operation_cancel(operations[--count], 0);
        MUST(send_empty(FAR, &done));
        MUST(btl_wait(me.context, &done, -1));
    }
    UNTIL(arrived == (me.rank == NEAR ? 1 : 2));
}

/* One channel stands for all, since a million real ones would take gigabytes. */
RANKS_TEST(unit_numbers, of_channels_run_out_before_one_means_no_channel, BARE_PROCESS)
{
    static struct btl_endpoint endpoint;
    static struct channel channel = {.endpoint = &endpoint};
    struct channel_table table = {0};
    for (uint32_t index = 0; index < CHANNEL_INDEX_MASK; index++) {
        CHECK_EQ(table_add(&table, &channel), 0);
        CHECK(channel.id != NO_CHANNEL && (channel.id & CHANNEL_INDEX_MASK) == index);
    }
    CHECK_EQ(table_add(&table, &channel), -ENOMEM);
    uint32_t last = channel.id;
    table_remove(&table, &channel);
    CHECK_EQ(table_add(&table, &channel), 0);
    CHECK(channel.id != last && channel.id != NO_CHANNEL);
    table_destroy(&table);
}
