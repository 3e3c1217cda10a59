/* The connections that we own on tcp: how they are made, replaced and cut. */
#include "context/context.h"
#include "link/fabric/connected.h"
#include "support/clock.h"
#include "support/inside.h"
#include "support/notes.h"
#include "support/rails.h"
#include "support/victim.h"
#include <stdlib.h>
#include <unistd.h>

enum { NEAR, FAR, NOTES = 100, REPLACE_SECONDS = 5 };

static void need_connections(void)
{
    if (!link_connects())
        SKIP("only on tcp are the connections ours");
}

static int count_connections(btl_context *context)
{
    HOLD_CONTEXT;
    const struct connections *connections = &fabric_port_of(context->worker.ports.of[LINK_FABRIC])->connections;
    int count = 0;
    for (const struct fabric_connection *each = connections->owned; each; each = each->next)
        count++;
    for (const struct fabric_connection *each = connections->guests; each; each = each->next)
        count++;
    return count;
}

RANKS_TEST(connections, that_both_sides_make_at_once_become_one, .ranks = 8, .params = SILENT)
{
    need_connections();
    struct inbox *inbox = open_inbox();
    quiet_barrier();
    for (int rank = 0; rank < me.ranks; rank++)
        if (rank != me.rank)
            send_notes(&(struct stream){me.context, me.peers[rank], .id = (uint32_t)me.rank}, 1);
    UNTIL(inbox->total == (unsigned)me.ranks - 1 && count_connections(me.context) == me.ranks - 1);
    barrier();
    CHECK_EQ(counters_of(me.module).packets_resent, 0);
}

/* The connection that gives way takes a hello with it, and must not count as a reset. */
RANKS_TEST(connections, that_cross_lose_no_peer_even_with_no_patience, .ranks = 4, .start = START_BARE, .calm = true)
{
    enum { ROUNDS = 10, MOST_LAG_US = 300 };
    unsigned seed = (unsigned)me.rank;
    for (int round = 0; round < ROUNDS; round++) {
        open_module("reconnect_timeout=0");
        struct inbox *inbox = open_inbox();
        quiet_barrier();
        for (int rank = 0; rank < me.ranks; rank++)
            add_rank(rank);
        for (int rank = 0; rank < me.ranks; rank++)
            if (rank != me.rank)
                send_notes(&(struct stream){me.context, me.peers[rank], .id = (uint32_t)me.rank}, 1);
        while (inbox->total < (unsigned)me.ranks - 1) {
            if (rand_r(&seed) % 8 == 0)
                usleep((unsigned)rand_r(&seed) % MOST_LAG_US);
            MUST(btl_progress(me.context));
        }
        MUST(btl_flush(me.context, NULL));
        barrier();
        MUST(close_module());
        quiet_barrier();
    }
}

RANKS_TEST(connections, a_cancel_keeps_the_peer_and_spares_other_contexts, .ranks = 2,
           .params = "reconnect_timeout=0 " SILENT)
{
    need_connections();
    struct exposed exposed = expose(64 * MIB, ALL_ACCESS, HEAP_MEMORY);
    struct inbox *inbox = open_inbox();
    struct stream streams[2] = {{me.context, me.next, .id = 0}, {NULL, me.next, .id = 1}};
    struct btl_completion put = {0};
    MUST(btl_context_create(me.module, BTL_CONTEXT_SHARED, &streams[1].context));
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < COUNT_OF(streams) && me.rank == NEAR; i++) {
            send_notes(&streams[i], NOTES);
            MUST(btl_flush(streams[i].context, NULL));
        }
        barrier();
        quiet_barrier();
        if (me.rank == NEAR && round == 0) {
            MUST(btl_put(me.context, me.next, exposed.memory, 64 * MIB, exposed.next->address, exposed.next->key, 0,
                         &put));
            MUST(btl_cancel(me.context, &put));
            CHECK_EQ(btl_wait(me.context, &put, -1), -ECANCELED);
        }
        quiet_barrier();
    }
    CHECK_EQ(inbox->total, me.rank == FAR ? 4 * NOTES : 0);
    CHECK_EQ(btl_endpoint_status(me.next), 0);
    CHECK_EQ(counters_of(me.module).reconnections, 1);
    withdraw(&exposed);
}

RANKS_TEST(connections, a_context_with_local_peers_alone_opens_no_listener, .ranks = 2)
{
    if (!link_is("local"))
        SKIP("it needs the local link");
    struct stream stream = {.endpoint = me.next};
    struct inbox *inbox = open_inbox();
    barrier();
    MUST(btl_context_create(me.module, BTL_CONTEXT_PRIVATE, &stream.context));
    CHECK(!stream.context->worker.ports.of[LINK_FABRIC]);
    send_notes(&stream, NOTES);
    MUST(btl_context_destroy(stream.context));
    UNTIL(inbox->total == NOTES);
}

static void add_rule(int host, const char *rule)
{
    set_firewall(host, FIREWALL_OPEN);
    on_host(host, "nft \"insert rule inet wall in %s drop\"", rule);
}

/* Returns the result of the flush at the near rank. The far rank must then have had all notes. */
static int send_through_fault(const char *params, const char *rule, double *seconds)
{
    open_and_add_all(params);
    struct inbox *inbox = open_inbox();
    struct stream stream = {me.context, me.next, .id = 1, .size = 4 * KIB};
    int status = 0;
    warm_up();
    record_errors();
    if (me.rank == NEAR) {
        add_rule(FAR, rule);
        double start = now();
        send_notes(&stream, 10);
        status = btl_flush(me.context, NULL);
        *seconds = now() - start;
        if (status < 0)
            REFUSED(status, -EIO, "MTU");
    }
    broadcast(NEAR, &status, sizeof status);
    UNTIL(status < 0 || me.rank == NEAR || inbox->next[1] == 10);
    return status;
}

#define OPEN_FLOWS                                                                                                    \
    "tcp sport . tcp dport { $(ss -Htn state established | awk '{ sub(/.*:/, \"\", $3); sub(/.*:/, \"\", $4); print " \
    "$4, \".\", $3 }' | paste -sd,) }"
#define LARGE_FRAMES "iifname eth0 meta length gt 1400"

HOSTS_TEST(slow_connections, that_a_firewall_forgets_are_replaced, TWO_HOSTS, .start = START_BARE)
{
    double seconds = 0;
    need_connections();
    CHECK_EQ(send_through_fault(NULL, OPEN_FLOWS, &seconds), 0);
    CHECK(counters_of(me.module).reconnections > 0 || me.rank == FAR);
    CHECK(seconds < REPLACE_SECONDS * slowness() + 1);
}

HOSTS_TEST(slow_connections, that_drop_large_frames_give_an_error, TWO_HOSTS, .start = START_BARE, .seconds = 60)
{
    double seconds;
    need_connections();
    CHECK_EQ(send_through_fault("reconnect_timeout=5s", LARGE_FRAMES, &seconds), -EIO);
    close_module();
}

HOSTS_TEST(slow_connections, that_drop_large_frames_give_way_to_another_rail, &two_links, .start = START_BARE)
{
    double seconds;
    need_connections();
    CHECK_EQ(send_through_fault("interface=eth0,eth1", LARGE_FRAMES, &seconds), 0);
}

/* A socket that has ever run BBR stays paced. Accepted ones take after their listener. */
HOSTS_TEST(connections, on_a_short_wire_never_run_bbr, TWO_HOSTS, .start = START_BARE)
{
    need_connections();
    if (!on_host(me.rank, "grep -x bbr /proc/sys/net/ipv4/tcp_congestion_control || true"))
        SKIP("this system's congestion control is not BBR");
    open_and_add_all(NULL);
    CHECK(on_host(me.rank, "ss -Htli | grep -w reno || true") > 0);
    CHECK_EQ(on_host(me.rank, "ss -Htli | grep -w bbr || true"), 0);
    warm_up();
    CHECK(on_host(me.rank, "ss -Hti | grep -E -w 'reno|bbr' || true") > 0);
    CHECK_EQ(on_host(me.rank, "ss -Hti | grep -w bbr | grep -E 'minrtt:0\\.[0-3]' || true"), 0);
    barrier();
}

HOSTS_TEST(connections, four_share_one_nic, TWO_HOSTS, .start = START_BARE)
{
    enum { FLOWS = 4, SIZE = 32 << 20 };
    need_connections();
    shape_link(me.rank, "eth0", 1000);
    open_and_add_all("rails=4");
    warm_up();
    UNTIL(count_rails(!me.rank, "eth0", BTL_RAIL_ACTIVE) == FLOWS && count_connections(me.context) == 1);
    struct exposed exposed = expose(SIZE, ALL_ACCESS, HEAP_MEMORY);
    struct btl_rail rail = {.size = sizeof rail};
    if (me.rank == NEAR) {
        fill_pattern(exposed.memory, SIZE, 1);
        MUST(btl_put(me.context, me.next, exposed.memory, SIZE, exposed.next->address, exposed.next->key, 0, NULL));
        MUST(btl_flush(me.context, NULL));
        for (size_t i = 0; btl_describe_rail(me.context, me.next, i, &rail) == 0; i++)
            CHECK((rail.state == BTL_RAIL_ACTIVE) == (rail.bytes > 0));
    }
    barrier();
    CHECK_PATTERN(exposed.memory, SIZE, 1);
    withdraw(&exposed);
}

static bool has_met_another_life(void)
{
    HOLD_CONTEXT;
    return fabric_route_of(channel_peek(&me.context->worker, me.next)->route)->probe.error == ESRCH;
}

/* Rank 1 vanishes with no goodbye, and another module takes its port. */
HOSTS_TEST(slow_connections, to_a_restarted_peer_find_it_dead, TWO_HOSTS, .start = START_BARE)
{
    need_connections();
    open_and_add_all("ports=40000-40000");
    warm_up();
    barrier();
    if (me.rank == FAR) {
        close_unheard();
        MUST(open_with("ports=40000-40000", 0, 0, &me.module));
        me.context = btl_context_current(me.module);
    } else {
        struct errors *errors = record_errors();
        UNTIL(errors->count || has_met_another_life());
        let_time_pass(VERDICT_TIME + SECOND);
        CHECK_EQ(errors->count, 1);
        REFUSED(btl_endpoint_status(me.next), -ECONNRESET, "another module listens");
    }
    barrier();
}

/* A round of checks must reach every channel that is waited on, or the last would be timed out before it was probed. */
RANKS_TEST(connections, by_the_hundred_are_all_checked_in_one_round, .ranks = 4)
{
    enum { CONTEXTS = 100 };
    if (!link_is("local"))
        SKIP("the keepalive is the same on each link");
    struct stream stream = {.endpoint = me.peers[0]};
    static atomic_int arrived;
    MUST(btl_set_handler(me.module, NOTE_TAG, count_message, &arrived));
    barrier();
    for (int i = 0; i < CONTEXTS && me.rank; i++) {
        MUST(btl_context_create(me.module, BTL_CONTEXT_PRIVATE, &stream.context));
        send_notes(&stream, 1);
    }
    UNTIL(me.rank || arrived == (me.ranks - 1) * CONTEXTS);
    if (me.rank == 0) {
        HOLD_CONTEXT;
        struct worker *worker = &me.context->worker;
        struct channel *channel;
        int checked = 0;
        IDS_FOREACH(&worker->channels.by_index, channel)
            keepalive_watch(channel, true);
        worker_keepalive(worker, worker_keepalive_period(worker));
        IDS_FOREACH(&worker->channels.by_index, channel)
            checked += keepalive_of(channel)->was_owed;
        CHECK_EQ(checked, arrived);
    }
    barrier();
}
