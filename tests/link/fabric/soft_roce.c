/* What only a real verbs device can show. tests/rcache/on-verbs runs these. */
#include "support/inside.h"
#include "support/notes.h"
#include "support/rails.h"
#include "support/shell.h"
#include "support/victim.h"
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NEAR, FAR, NOTES = 100, TAG = 1 };

static void run_on_verbs(void (*body)(void), const struct plan *plan)
{
    if (!link_is("verbs"))
        cr_skip_test("it needs a verbs device");
    run_ranks(body, plan);
}

#define VERBS_TEST(name, ...)                                  \
    static void name(void);                                    \
    Test(verbs, name)                                          \
    {                                                          \
        run_on_verbs(name, &(const struct plan){__VA_ARGS__}); \
    }                                                          \
    static void name(void)

VERBS_TEST(is_used_with_no_layer, .ranks = 1)
{
    CHECK_THAT(strcmp(me.attributes.provider, "verbs") == 0, "the provider is %s", me.attributes.provider);
}

/* The sleeper has no thread and makes no call. A timer of the library's could wake it, but not in most rounds. */
VERBS_TEST(a_packet_makes_the_descriptor_readable, .params = SILENT)
{
    enum { ROUNDS = 20 };
    struct inbox *inbox = open_inbox();
    struct stream stream = {.context = me.context, .endpoint = me.next};
    struct pollfd file = {.fd = MUST(btl_descriptor(me.context)), .events = POLLIN};
    int woken = 0;
    warm_up();
    for (unsigned round = 1; round <= ROUNDS; round++) {
        barrier();
        if (me.rank == FAR)
            UNTIL(btl_arm(me.context) == 0 && poll(&file, 1, 0) == 0);
        quiet_barrier();
        if (me.rank == NEAR) {
            send_notes(&stream, 1);
            MUST(btl_progress(me.context));
        }
        quiet_barrier();
        if (me.rank == FAR) {
            woken += poll(&file, 1, 5) == 1;
            UNTIL(inbox->total == round);
        }
    }
    CHECK_THAT(me.rank == NEAR || woken >= ROUNDS * 3 / 4, "only %d of %d packets woke it", woken, ROUNDS);
}

static void open_in_child(void)
{
    btl_module *module;
    int status = open_with(NULL, 0, 0, &module);
    if (status < 0)
        REFUSED(status, -EINVAL, "fork first or exec");
    else
        MUST(btl_close(module));
}

VERBS_TEST(a_child_opens_a_module_or_learns_why_not, .ranks = 1)
{
    MUST(close_module());
    reap(spawn(open_in_child), 0);
    open_module(NULL);
    add_rank(0);
    warm_up();
}

VERBS_TEST(a_child_beside_an_open_module_is_refused, .ranks = 1)
{
    pid_t child = fork();
    if (child == 0) {
        REFUSED(open_with(NULL, 0, 0, &(btl_module *){0}), -EINVAL, "fork first or exec");
        _exit(0);
    }
    reap(child, 0);
    warm_up();
}

VERBS_TEST(a_large_tagged_message_is_one_read, .ranks = 2)
{
    btl_context *context = btl_tag_context(me.module);
    char *data = me.rank == NEAR ? new_pattern(MIB, 1) : new_zeroed(MIB);
    struct btl_completion done = {0};
    struct btl_counters before = counters_of(me.module);
    if (me.rank == NEAR)
        MUST(btl_tag_send(context, me.next, TAG, data, MIB, 0, &done));
    else
        MUST(btl_tag_receive(context, me.next, TAG, BTL_TAG_EXACT, data, MIB, NULL, 0, &done));
    MUST(btl_wait(context, &done, -1));
    CHECK_PATTERN(data, MIB, 1);
    CHECK_EQ(counters_of(me.module).native_operations - before.native_operations, me.rank == FAR);

    struct btl_endpoint_counters traffic = {.size = sizeof traffic};
    MUST(btl_get_endpoint_counters(me.next, &traffic));
    CHECK_THAT(traffic.bytes_sent + traffic.bytes_received < 16 * KIB, "packets have carried %llu bytes",
               (unsigned long long)(traffic.bytes_sent + traffic.bytes_received));
    free(data);
}

/* Soft-RoCE works only in the first network namespace. So the two hosts are two sets of devices there, joined by veth
 * pairs: near0 to far0, and near1 to far1. Any other test would take them for rails, so these tests run alone. */
static void run_on_wires(void (*body)(void), const struct plan *plan)
{
    if (!getenv("TEST_SOFT_ROCE_WIRES"))
        cr_skip_test("it changes the network of the emulated machine, and must be alone there");
    run_on_verbs(body, plan);
}

#define WIRES_TEST(name, ...)                                                                                 \
    static void name(void);                                                                                   \
    Test(verbs_wires, name)                                                                                   \
    {                                                                                                         \
        run_on_wires(name, &(const struct plan){.start = START_BARE, .victims = RANK_BIT(FAR), __VA_ARGS__}); \
    }                                                                                                         \
    static void name(void)

#define CONFIGURE(...) SHELL(0, "PATH=$PATH:/usr/sbin:/sbin; set -e; " __VA_ARGS__)

/* A Soft-RoCE device that has tried to send while its link was down never accepts a connection again. So each test gets
 * new devices, and none brings a link back up. */
static void lay_wires(int wires)
{
    CONFIGURE("for nic in near0 far0 near1 far1; do\n"
              "    [ ! -e /sys/class/infiniband/rxe_$nic ] || rdma link delete rxe_$nic\n"
              "done\n"
              "for nic in near0 near1; do [ ! -e /sys/class/net/$nic ] || ip link delete $nic; done");
    for (int wire = 0; wire < wires; wire++)
        CONFIGURE("wire=%d host=1\n"
                  "ip link add near$wire type veth peer name far$wire\n"
                  "for nic in near$wire far$wire; do\n"
                  "    echo 1 >/proc/sys/net/ipv4/conf/$nic/accept_local\n"
                  "    echo 1 >/proc/sys/net/ipv6/conf/$nic/disable_ipv6\n"
                  "    ip address add 192.0.2.$((4 * wire + host))/30 dev $nic\n"
                  "    ip link set $nic up\n"
                  "    rdma link add rxe_$nic type rxe netdev $nic\n"
                  "    host=2\n"
                  "done\n"
                  "while rdma link | grep -q DOWN; do sleep 0.1; done",
                  wire);
}

static void set_silent(bool is_silent)
{
    CONFIGURE("for nic in near0 far0; do tc qdisc replace dev $nic root netem loss %d; done", is_silent ? 100 : 0);
}

static void take_link_down(void)
{
    CONFIGURE("ip link set near0 down");
}

/* The near rank's. The far one serves, and counts its notes in me.scratch. */
static struct {
    struct stream stream;
    struct remote far;
    struct errors *errors;
    unsigned rounds;
    char *source, *copy;
} scene;

static void begin_round(void)
{
    fill_pattern(scene.source, MIB, ++scene.rounds);
    RETRY(btl_put(me.context, me.next, scene.source, MIB, scene.far.address, scene.far.key, 0, NULL));
    send_notes(&scene.stream, NOTES);
}

static void end_round(void)
{
    const struct inbox *far_inbox = me.scratch;
    MUST(btl_flush(me.context, NULL));
    RETRY(btl_get(me.context, me.next, scene.copy, MIB, scene.far.address, scene.far.key, 0, NULL));
    MUST(btl_flush(me.context, NULL));
    CHECK_PATTERN(scene.copy, MIB, scene.rounds);
    UNTIL(far_inbox->total == scene.stream.sent);
    CHECK_EQ(scene.errors->count, 0);
}

/* Returns only at the near rank. */
static void connect_over(int wires)
{
    static const char *const nics[2][2] = {{"interface=rxe_near0", "interface=rxe_near0,rxe_near1"},
                                           {"interface=rxe_far0", "interface=rxe_far0,rxe_far1"}};
    if (me.rank == NEAR)
        lay_wires(wires);
    quiet_barrier();
    if (me.rank == FAR)
        leave_host();
    open_module(nics[me.rank][wires - 1]);
    add_rank(!me.rank);
    MUST(btl_set_handler(me.module, NOTE_TAG, take_note, me.scratch));
    scene.errors = record_errors();
    scene.far = *expose(MIB, ALL_ACCESS, HEAP_MEMORY).next;
    if (me.rank == FAR)
        serve_for_ever();
    scene.stream = (struct stream){me.context, me.next, .size = 64};
    scene.source = new_zeroed(MIB);
    scene.copy = new_zeroed(MIB);
    uint64_t before = wire_bytes("near0");
    begin_round();
    end_round();
    CHECK_THAT(wire_bytes("near0") - before > 2 * MIB, "the traffic has not crossed the wire");
}

WIRES_TEST(a_silence_of_seconds_loses_nothing, .ranks = 2)
{
    connect_over(1);
    set_silent(true);
    begin_round();
    step_for(me.context, 5000);
    set_silent(false);
    end_round();
}

static void check_move(void)
{
    begin_round();
    end_round();
    CHECK_RAIL(FAR, "rxe_near1", "192.0.2.6");
}

WIRES_TEST(traffic_leaves_a_silent_device_and_returns, .ranks = 2)
{
    connect_over(2);
    set_silent(true);
    check_move();
    set_silent(false);
    for (note_place(HERE); !count_rails(FAR, "rxe_near0", BTL_RAIL_ACTIVE); step_for(me.context, 10))
        send_notes(&scene.stream, 1);
    begin_round();
    end_round();
}

WIRES_TEST(traffic_leaves_a_link_that_is_down, .ranks = 2)
{
    connect_over(2);
    take_link_down();
    check_move();
}

static void check_loss(int status)
{
    int sent = try_note(&scene.stream, 0);
    REFUSED(sent < 0 ? sent : btl_flush(me.context, NULL), status, "proc 1");
}

WIRES_TEST(a_link_that_stays_down_loses_the_peer, .seconds = 90)
{
    connect_over(1);
    take_link_down();
    check_loss(-ECONNRESET);
}

/* A NIC gives up after seven tries, but Soft-RoCE takes that number to mean for ever. */
WIRES_TEST(a_host_that_falls_silent_is_lost, .seconds = 90)
{
    connect_over(1);
    set_silent(true);
    check_loss(-ECONNRESET);
}
