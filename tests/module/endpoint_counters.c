#include "support/hosts.h"
#include <stdlib.h>
#include <string.h>

enum { TAG = 1, SIZE = 1000, SENDS = 6 };

static atomic_int arrivals;

static struct btl_endpoint_counters counters_for(int rank)
{
    struct btl_endpoint_counters counters = {.size = sizeof counters};
    MUST(btl_get_endpoint_counters(me.peers[rank], &counters));
    return counters;
}

static void send_to(btl_context *context, int rank, struct btl_completion *done)
{
    MUST(btl_sendv(context, me.peers[rank], TAG, NULL, 0, &(struct iovec){me.scratch, SIZE}, 1, BTL_QUEUE, done));
}

RANKS_TEST(endpoint_counters, show_one_peers_traffic_over_all_contexts, .ranks = 3, .params = "credits=2 max_eager=1k",
           .silent = RANK_BIT(1))
{
    struct btl_completion done = {0};
    btl_context *second;
    MUST(btl_set_handler(me.module, TAG, count_message, &arrivals));
    MUST(btl_context_create(me.module, BTL_CONTEXT_SHARED, &second));
    barrier();
    if (me.rank == 0) {
        send_to(me.context, 1, NULL);
        send_to(second, 1, NULL);
        MUST(btl_module_flush(me.module, NULL));
        struct btl_endpoint_counters calm = counters_for(1);
        CHECK(calm.packets_sent == 2 && calm.bytes_sent >= 2 * SIZE && calm.rail_count == 1);
        CHECK(calm.rails[0].bytes == calm.bytes_sent && (strcmp(calm.rails[0].nic, "local") == 0) == link_is("local"));
        CHECK_EQ(calm.operations + calm.packets_queued + calm.packets_unconfirmed + calm.reconnections, 0);
    }
    barrier();
    CHECK(me.rank != 1 || counters_for(0).bytes_received >= 2 * SIZE);
    quiet_barrier();
    if (me.rank == 0) {
        for (int i = 0; i < SENDS; i++)
            send_to(me.context, 1, &done);
        step(me.context);
        struct btl_endpoint_counters behind = counters_for(1), untouched = counters_for(2);
        CHECK(behind.operations == SENDS && behind.packets_queued >= SENDS - 2);
        CHECK_EQ(behind.packets_queued + behind.packets_unconfirmed, SENDS);
        CHECK(all_zero(&untouched.packets_sent, sizeof untouched - sizeof untouched.size));
    }
    quiet_barrier();
    MUST(btl_wait(me.context, &done, -1));
    barrier();
    CHECK(me.rank != 2 || counters_of(me.module).packets_received == 0);
}

RANKS_TEST(endpoint_counters, measure_the_round_trip_and_count_rdma_on_its_rail, .ranks = 2)
{
    MUST(btl_set_handler(me.module, TAG, count_message, &arrivals));
    struct exposed exposed = expose(MIB, BTL_WRITE, HEAP_MEMORY);
    if (me.rank == 0) {
        CHECK_EQ(counters_for(1).round_trip, 0);
        for (note_place(HERE); !counters_for(1).round_trip;) {
            send_to(me.context, 1, NULL);
            MUST(btl_flush(me.context, NULL));
        }
        struct btl_endpoint_counters before = counters_for(1);
        CHECK(before.least_round_trip > 0 && before.least_round_trip <= before.round_trip);
        RETRY(btl_put(me.context, me.next, exposed.memory, MIB, exposed.next->address, exposed.next->key, 0, NULL));
        MUST(btl_flush(me.context, NULL));
        CHECK(link_is("local") || counters_for(1).rails[0].bytes >= before.rails[0].bytes + MIB);
    }
    withdraw(&exposed);
}

RANKS_TEST(endpoint_counters, fill_a_shorter_struct_and_read_0_after_a_loss, .ranks = 2, .victims = 1 << 1)
{
    struct btl_endpoint_counters shorter = {.size = offsetof(struct btl_endpoint_counters, operations),
                                            .operations = 7};
    record_errors();
    MUST(btl_set_handler(me.module, TAG, count_message, &arrivals));
    barrier();
    send_to(me.context, !me.rank, NULL);
    MUST(btl_flush(me.context, NULL));
    MUST(btl_get_endpoint_counters(me.next, &shorter));
    CHECK(shorter.packets_sent == 1 && shorter.operations == 7);
    REFUSED(btl_get_endpoint_counters(me.next, &(struct btl_endpoint_counters){0}), -EINVAL, "size");
    REFUSED(btl_get_endpoint_counters(me.next, NULL), -EINVAL, "counters");
    REFUSED(btl_get_endpoint_counters(NULL, &shorter), -EINVAL, "endpoint");
    barrier();
    MUST(btl_endpoint_abort(me.next));
    UNTIL(counters_for(!me.rank).packets_sent == 0);
}

HOSTS_TEST(endpoint_counters, count_reconnections, TWO_HOSTS, .ranks = 2)
{
    MUST(btl_set_handler(me.module, TAG, count_message, &arrivals));
    barrier();
    /* rxm replaces an idle connection unseen, so a packet must be on its way at the reset. */
    for (note_place(HERE); me.rank == 0 && !counters_for(1).reconnections;) {
        send_to(me.context, 1, NULL);
        MUST(btl_flush(me.context, NULL));
        set_firewall(1, FIREWALL_DROPS);
        send_to(me.context, 1, NULL);
        step_for(me.context, 20);
        reset_connections(0);
        set_firewall(1, FIREWALL_OPEN);
        MUST(btl_flush(me.context, NULL));
    }
    CHECK_EQ(counters_for(!me.rank).reconnections, counters_of(me.module).reconnections);
}
