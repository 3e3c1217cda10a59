/* The long times, and the patience of each verdict, by a clock that the test sets. */
#include "bootstrap/line.h"
#include "bootstrap/service.h"
#include "connection/keepalive.h"
#include "context/context.h"
#include "link/fabric/connected.h"
#include "support/clock.h"
#include "support/hosts.h"
#include "support/inside.h"
#include "support/notes.h"
#include "support/service.h"
#include "support/victim.h"
#include <unistd.h>

enum { NEAR, FAR, NOTES = 10 };

#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)

static void need_connections(void)
{
    if (!link_connects())
        SKIP("only on tcp are the connections ours");
}

/* Returns only at the near rank. The far one goes on receiving notes, and counts them in me.scratch. */
static struct stream stream_to_far(void)
{
    MUST(btl_set_handler(me.module, NOTE_TAG, take_note, me.scratch));
    barrier();
    if (me.rank == FAR)
        serve_for_ever();
    struct stream stream = {me.context, me.next, .size = KIB};
    send_notes(&stream, NOTES);
    MUST(btl_flush(me.context, NULL));
    return stream;
}

static void check_nothing_is_lost(struct stream *stream)
{
    const struct inbox *far_inbox = me.scratch;
    send_notes(stream, NOTES);
    MUST(btl_flush(me.context, NULL));
    UNTIL(far_inbox->total == stream->sent);
    CHECK_EQ(counters_of(me.module).peers_failed, 0);
}

RANKS_TEST(long_times, do_not_lose_a_healthy_peer_in_ten_minutes, .victims = RANK_BIT(FAR))
{
    struct stream stream = stream_to_far();
    uint64_t start = watched_time();
    for (int minute = 0; minute < 10; minute++) {
        MUST(btl_expect(me.context, me.next, minute % 2));
        let_time_pass(MINUTE);
        check_nothing_is_lost(&stream);
    }
    CHECK(watched_time() - start >= 9 * MINUTE);
}

RANKS_TEST(long_times, do_not_lose_a_stopped_peer_in_ten_minutes, .victims = RANK_BIT(FAR))
{
    skip_if_halting_hangs_provider();
    struct stream stream = stream_to_far();
    stop_rank(FAR);
    let_time_pass(5 * MINUTE);
    send_notes(&stream, NOTES);
    MUST(btl_expect(me.context, me.next, 1));
    let_time_pass(5 * MINUTE);
    resume_rank(FAR);
    check_nothing_is_lost(&stream);
}

RANKS_TEST(unit_long_times, count_towards_peer_timeout_only_while_we_listen, .params = "peer_timeout=600s",
           .victims = RANK_BIT(FAR))
{
    stream_to_far();
    struct errors *errors = record_errors();
    stop_rank(FAR);
    uint64_t start = watched_time();
    MUST(btl_expect(me.context, me.next, 1));
    let_time_pass(SECOND);
    jump_clock(HOUR);
    let_time_pass(SECOND);
    MUST(btl_endpoint_status(me.next));
    while (!errors->count && watched_time() - start < 11 * MINUTE)
        let_time_pass(CALM_PERIOD);
    REFUSED(btl_endpoint_status(me.next), -ETIMEDOUT, "peer_timeout");
    CHECK(watched_time() - start >= 10 * MINUTE);
}

/* The near rank is silent, so that its keepalive stands still while the network is being changed. */
#define OUTAGE_TEST(name) HOSTS_TEST(long_times, name, TWO_HOSTS, .victims = RANK_BIT(FAR), .silent = RANK_BIT(NEAR))

static struct stream begin_outage(enum firewall firewall)
{
    need_connections();
    struct stream stream = stream_to_far();
    set_firewall(FAR, firewall);
    reset_connections(NEAR); /* a firewall that resets may have done so already */
    send_notes(&stream, 1);
    return stream;
}

OUTAGE_TEST(lose_an_unreachable_peer_after_30_seconds_and_not_before)
{
    begin_outage(FIREWALL_DROPS);
    struct errors *errors = record_errors();
    uint64_t start = watched_time();
    while (!errors->count && watched_time() - start < 35 * SECOND)
        let_time_pass(CALM_PERIOD);
    REFUSED(btl_flush_timed(me.context, NULL, 0), -ECONNRESET, "reconnect_timeout");
    CHECK(watched_time() - start >= 30 * SECOND);
    CHECK(errors->count == 1 && errors->peer_lost);
}

OUTAGE_TEST(ride_out_an_outage_of_20_seconds_and_a_suspended_hour_within_it)
{
    struct stream stream = begin_outage(FIREWALL_DROPS);
    let_time_pass(10 * SECOND);
    jump_clock(HOUR);
    let_time_pass(10 * SECOND);
    CHECK_EQ(keepalive_of(channel_peek(&me.context->worker, me.next))->evidence, EVIDENCE_UNREACHABLE);
    set_firewall(FAR, FIREWALL_OPEN);
    check_nothing_is_lost(&stream);
}

static struct fabric_port *our_port(void)
{
    return fabric_port_of(me.context->worker.ports.of[LINK_FABRIC]);
}

/* Each try gets its answer before the clock moves, or it might count as unanswered. */
OUTAGE_TEST(lose_a_peer_whose_port_refuses_after_3_seconds_and_not_before)
{
    begin_outage(FIREWALL_RESETS);
    struct errors *errors = record_errors();
    uint64_t start = watched_time();
    while (!errors->count && watched_time() - start < 10 * SECOND) {
        UNTIL(!our_port()->connections.owned);
        let_time_pass(CALM_PERIOD);
    }
    REFUSED(btl_flush_timed(me.context, NULL, 0), -ECONNRESET, "refused");
    CHECK(watched_time() - start >= 3 * SECOND);
}

/* The last wait makes no progress, so only the time that was let pass can have dropped the guest. */
RANKS_TEST(unit_long_times, drop_a_listeners_silent_guest_after_10_seconds_and_not_before, .ranks = 1, .params = SILENT)
{
    int port = btl_listener_port(listen_here(NULL, NULL, NULL));
    uint64_t start = clock_now();
    int line = prove_only(&service_protocol, NULL, port);
    for (uint64_t passed = 0; passed < 11 * SECOND && !is_readable(line); passed += CALM_PERIOD)
        let_time_pass(CALM_PERIOD);
    CHECK(clock_now() - start >= 10 * SECOND);
    QUIETLY_UNTIL(is_readable(line));
    CHECK_EQ(hear(line, &(char){0}, 1), 0);
    close(line);
}

static int count_guests(void)
{
    int count = 0;
    for (const struct fabric_connection *each = our_port()->connections.guests; each; each = each->next)
        count++;
    return count;
}

static void count_loss(struct link_route *route, int status)
{
    CHECK_EQ(status, -ECONNRESET);
    ++*(int *)route->owner;
}

/* Makes a connection on which no hello will come, as that of a peer which has gone off to compute. */
static struct link_route *connect_silently(int *losses)
{
    struct link_port *port = &our_port()->port;
    struct port_names names = address_names(&me.next->address, 0);
    struct link_route *route;
    MUST(port->ops->connect(port, names.bytes[LINK_FABRIC], names.sizes[LINK_FABRIC], (struct link_way){0, 0}, &route));
    route_set_owner(route, me.next->address.life, count_loss, losses);
    route_connect(fabric_route_of(route));
    return route;
}

RANKS_TEST(long_times, drop_a_ports_silent_guests_beyond_64, .params = SILENT)
{
    enum { PATIENT_GUESTS = 64, GUESTS = PATIENT_GUESTS + 3 };
    need_connections();
    struct link_route *routes[GUESTS];
    int losses = 0;
    uint64_t start = clock_now();
    quiet_barrier();
    for (int i = 0; me.rank == FAR && i < GUESTS; i++)
        routes[i] = connect_silently(&losses);
    for (int i = 0; me.rank == FAR && i < GUESTS; i++)
        UNTIL(fabric_route_of(routes[i])->tx || losses);
    barrier();
    if (me.rank == NEAR) {
        for (uint64_t passed = 0; passed < 11 * SECOND && count_guests() == GUESTS; passed += CALM_PERIOD)
            let_time_pass(CALM_PERIOD);
        CHECK(clock_now() - start >= 10 * SECOND);
        let_time_pass(MINUTE);
        CHECK_EQ(count_guests(), PATIENT_GUESTS);
    }
    UNTIL(me.rank == NEAR || losses == GUESTS - PATIENT_GUESTS);
    warm_up();
    for (int i = 0; me.rank == FAR && i < GUESTS; i++)
        routes[i]->ops->disconnect(routes[i]);
}
