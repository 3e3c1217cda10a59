/* Traffic leaves a rail that falls silent, with nothing lost, doubled or written late, and returns with the rail. */
#include "support/clock.h"
#include "support/notes.h"
#include "support/rails.h"
#include "support/victim.h"
#include <stdlib.h>
#include <string.h>

enum { NEAR, FAR, LARGE_TAG = 1, PART = 2 << 20, NOTES = 200, ADDS = 50, MEGABITS = 100 };

/* A move takes about a second. One that waited for the kernel to give the connection up would take longer than this. */
enum { MOVE_SECONDS = 3 };

/* Longer than TCP waits to send again after an outage of a few seconds has ended, were a connection left open. */
enum { LATE_WRITE_MS = 1500 };

/* The far rank's region. */
struct target {
    char written[PART], read[PART], unchecked[PART];
    uint64_t sum;
};

struct fault {
    void (*set)(int host, const char *nic, bool works);
    int host;
    const char *nic;
};

/* What both ranks have for one trial. The buffers and the stream are the near rank's. */
static struct {
    struct exposed exposed;
    struct inbox *inbox;
    struct stream stream;
    char *source, *copy;
    unsigned large_messages, rounds;
} scene;

static void take_large(const struct btl_message *message, void *unused)
{
    (void)unused;
    CHECK_EQ(message->size, PART);
    CHECK_PATTERN(message->data, PART, ++scene.large_messages);
}

static struct target *own_target(void)
{
    return (struct target *)scene.exposed.memory;
}

static bool is_active(const char *nic)
{
    return count_rails(!me.rank, nic, BTL_RAIL_ACTIVE) > 0;
}

static void set_scene(void)
{
    shape_link(me.rank, "eth0", MEGABITS);
    shape_link(me.rank, "eth1", MEGABITS);
    open_and_add_all("interface=eth0,eth1");
    scene.inbox = open_inbox();
    MUST(btl_set_handler(me.module, LARGE_TAG, take_large, NULL));
    warm_up();
    UNTIL(is_active("eth0") && (!strstr(me.plan->params, "rails=all") || is_active("eth1")));
    scene.exposed = expose(sizeof(struct target), ALL_ACCESS, HEAP_MEMORY);
    scene.stream = (struct stream){me.context, me.next, .size = KIB};
    scene.source = new_zeroed(PART);
    scene.copy = new_zeroed(PART);
    fill_pattern(own_target()->read, PART, 0);
    barrier();
}

static void clear_scene(void)
{
    CHECK_EQ(counters_of(me.module).peers_failed, 0);
    withdraw(&scene.exposed);
    free(scene.source);
    free(scene.copy);
}

/* Posts traffic of every kind, which takes the shaped links a few tenths of a second. */
static void begin_round(void)
{
    static const uint64_t one = 1;
    const struct remote *far = scene.exposed.next;
    scene.rounds++;
    if (me.rank == FAR)
        return;
    fill_pattern(scene.source, PART, scene.rounds);
    send_notes(&scene.stream, NOTES);
    RETRY(btl_put(me.context, me.next, scene.source, PART, far->address, far->key, 0, NULL));
    RETRY(btl_get(me.context, me.next, scene.copy, PART, far->address + offsetof(struct target, read), far->key, 0,
                  NULL));
    RETRY(btl_send_any(me.context, me.next, LARGE_TAG, NULL, 0, scene.source, PART, 0, NULL));
    for (int i = 0; i < ADDS; i++)
        RETRY(btl_atomic(me.context, me.next, BTL_ADD, BTL_UINT64, &one, NULL,
                         far->address + offsetof(struct target, sum), far->key, 0, NULL));
}

static void check_counts(void)
{
    unsigned sent = scene.stream.sent;
    broadcast(NEAR, &sent, sizeof sent);
    if (me.rank == NEAR)
        return;
    UNTIL(scene.inbox->total >= sent && scene.large_messages >= scene.rounds);
    CHECK_EQ(scene.inbox->total, sent);
    CHECK_EQ(scene.large_messages, scene.rounds);
    CHECK_EQ(own_target()->sum, scene.rounds * ADDS);
}

/* Checks what the round has written, and wipes it, so that a late write will show. */
static void end_round(void)
{
    if (me.rank == NEAR)
        send_notes(&scene.stream, NOTES);
    MUST(btl_flush(me.context, NULL));
    check_counts();
    char *written = me.rank == NEAR ? scene.copy : own_target()->written;
    CHECK_PATTERN(written, PART, me.rank == NEAR ? 0 : scene.rounds);
    memset(written, 0, PART);
    barrier();
}

static void check_nothing_comes_late(void)
{
    step_for(me.context, LATE_WRITE_MS);
    check_counts();
    CHECK(all_zero(scene.copy, PART) && all_zero(own_target()->written, PART));
    barrier();
}

static void make_fault(const struct fault *fault)
{
    fault->set(fault->host, fault->nic, false);
}

/* Only a rail that has traffic is watched closely. On a busy host the round may be over before the fault is made, so
 * one more put follows that. */
static void await_move(const struct fault *fault)
{
    const struct remote *far = scene.exposed.next;
    const char *other = strcmp(fault->nic, "eth0") == 0 ? "eth1" : "eth0";
    RETRY(btl_put(me.context, me.next, scene.source, PART, far->address + offsetof(struct target, unchecked), far->key,
                  0, NULL));
    uint64_t start = watched_time();
    UNTIL(count_rails(FAR, fault->nic, BTL_RAIL_DOWN) && is_active(other));
    double seconds = (double)(watched_time() - start) / SECOND;
    CHECK_THAT(seconds < MOVE_SECONDS * slowness(), "the move took %.2f s", seconds);
}

/* Only a channel that has traffic tries a rail again. */
static void mend(const struct fault *fault)
{
    if (me.rank == NEAR) {
        fault->set(fault->host, fault->nic, true);
        for (note_place(HERE); !is_active(fault->nic); step_for(me.context, 10))
            send_notes(&scene.stream, 1);
        MUST(btl_flush(me.context, NULL));
    }
    barrier();
}

static void lose_in_flight(const struct fault *fault)
{
    begin_round();
    if (me.rank == NEAR) {
        step_for(me.context, 20);
        make_fault(fault);
        await_move(fault);
    }
    end_round();
    mend(fault);
}

static void lose_and_regain(void)
{
    const struct fault *fault = me.plan->data;
    set_scene();
    lose_in_flight(fault);
    check_nothing_comes_late();

    uint64_t before = wire_bytes(fault->nic);
    begin_round();
    end_round();
    CHECK_THAT(wire_bytes(fault->nic) - before > PART / 4, "%s has not got its traffic back", fault->nic);
    clear_scene();
}

#define FAULT_TEST(name, body, settings, ...)                                     \
    Test(slow_failover, name)                                                     \
    {                                                                             \
        RUN_ON_HOSTS(&two_links, body, .start = START_BARE, .params = (settings), \
                     .data = &(struct fault){__VA_ARGS__});                       \
    }

FAULT_TEST(one_rail_outlives_our_link, lose_and_regain, "rails=1", set_link, NEAR, "eth0")
FAULT_TEST(one_rail_outlives_the_peers_link, lose_and_regain, "rails=1", set_link, FAR, "eth0")
FAULT_TEST(one_rail_outlives_a_pulled_cable, lose_and_regain, "rails=1", set_cable, FAR, "eth0")
FAULT_TEST(all_rails_outlive_our_first_link, lose_and_regain, "rails=all", set_link, NEAR, "eth0")
FAULT_TEST(all_rails_outlive_the_peers_second_link, lose_and_regain, "rails=all", set_link, FAR, "eth1")
FAULT_TEST(all_rails_outlive_the_first_cable, lose_and_regain, "rails=all", set_cable, FAR, "eth0")
FAULT_TEST(all_rails_outlive_the_second_cable, lose_and_regain, "rails=all", set_cable, NEAR, "eth1")

static void lose_while_idle(void)
{
    set_scene();
    if (me.rank == NEAR)
        make_fault(me.plan->data);
    begin_round();
    end_round();
    CHECK(me.rank == FAR || is_active("eth1"));
    clear_scene();
}

FAULT_TEST(one_rail_outlives_a_loss_while_idle, lose_while_idle, "rails=1", set_cable, FAR, "eth0")
FAULT_TEST(all_rails_outlive_a_loss_while_idle, lose_while_idle, "rails=all", set_link, NEAR, "eth0")

HOSTS_TEST(slow_failover, outlives_each_rail_in_turn, &two_links, .start = START_BARE, .params = "rails=all")
{
    set_scene();
    lose_in_flight(&(struct fault){set_cable, FAR, "eth0"});
    lose_in_flight(&(struct fault){set_cable, FAR, "eth1"});
    lose_in_flight(&(struct fault){set_link, NEAR, "eth0"});
    check_nothing_comes_late();
    clear_scene();
}

HOSTS_TEST(slow_failover, outlives_a_time_with_no_rail, &two_links, .start = START_BARE, .params = "rails=all")
{
    set_scene();
    begin_round();
    if (me.rank == NEAR) {
        set_cable(FAR, "eth0", false);
        set_cable(FAR, "eth1", false);
        step_for(me.context, 1500);
        set_cable(FAR, "eth1", true);
    }
    end_round();
    mend(&(struct fault){set_cable, FAR, "eth0"});
    check_nothing_comes_late();
    clear_scene();
}

HOSTS_TEST(slow_failover, gives_up_no_rail_of_a_peer_that_computes, &two_links, .start = START_BARE,
           .params = "rails=all")
{
    set_scene();
    begin_round();
    if (me.rank == FAR)
        step_for(NULL, 2000);
    end_round();
    CHECK_EQ(count_rails(!me.rank, NULL, BTL_RAIL_ACTIVE), 2);
    CHECK_EQ(counters_of(me.module).reconnections, 0);
    clear_scene();
}

HOSTS_TEST(slow_failover, ends_in_an_error_when_no_rail_returns, &two_links, .start = START_BARE,
           .params = "rails=all reconnect_timeout=1s", .victims = RANK_BIT(FAR))
{
    set_scene();
    if (me.rank == FAR)
        serve_for_ever();
    record_errors();
    begin_round();
    set_link(NEAR, "eth0", false);
    set_link(NEAR, "eth1", false);
    REFUSED(btl_flush(me.context, NULL), -ECONNRESET, "proc 1");
}
