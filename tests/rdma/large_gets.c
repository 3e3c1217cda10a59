/* Gets that are too large to pack. */
#include "support/hosts.h"
#include "support/inside.h"
#include "support/notes.h"
#include <stdlib.h>

enum { ORIGIN, TARGET, SIZE = 1 << 20, PART = 64 << 10 };

static struct exposed expose_pattern(size_t size)
{
    struct exposed exposed = expose(size, BTL_READ, HEAP_MEMORY);
    fill_pattern(exposed.memory, size, me.rank);
    barrier();
    return exposed;
}

static void get_part(const struct exposed *from, char *buffer, size_t offset, size_t size, struct btl_completion *done)
{
    RETRY(btl_get(me.context, me.next, buffer + offset, size, from->next->address + offset, from->next->key, 0, done));
}

static void skip_unless_over_tcp(void)
{
    if (!link_connects())
        SKIP("only on tcp can a get that is half done be stopped");
}

static void greet_origin(void)
{
    RETRY(btl_send(me.context, me.next, 0, NULL, 0, 0));
    MUST(btl_flush(me.context, NULL));
}

/* The target's reset does not reach the origin, whose provider thus meets a new connection halfway through an answer
 * on the old one. net 1.17 replaces a connection only at the side that accepted it, so the target connects. */
HOSTS_TEST(large_gets, survive_a_new_connection_halfway_through_an_answer, TWO_HOSTS)
{
    skip_unless_over_tcp();
    atomic_int greetings = 0;
    MUST(btl_set_handler(me.module, 0, count_message, &greetings));
    quiet_barrier();
    if (me.rank == TARGET) {
        greet_origin();
        shape_link(TARGET, "eth0", 8);
    }
    struct exposed exposed = expose_pattern(SIZE);
    struct btl_completion done = {0};
    char *buffer = new_zeroed(SIZE);
    if (me.rank == ORIGIN) {
        get_part(&exposed, buffer, 0, SIZE, &done);
        UNTIL(!all_zero(buffer, 8));
    }
    barrier();
    if (me.rank == ORIGIN) {
        set_firewall(ORIGIN, FIREWALL_DROPS);
        poll_provider_for(20);
        CHECK(reset_connections(TARGET) > 0);
        shape_link(TARGET, "eth0", 1000);
        set_firewall(ORIGIN, FIREWALL_OPEN);
    }
    quiet_barrier();
    if (me.rank == ORIGIN) {
        poll_provider_for(500);
        MUST(btl_wait(me.context, &done, -1));
        CHECK_PATTERN(buffer, SIZE, TARGET);
        UNTIL(greetings == 2);
    } else {
        greet_origin();
    }
    free(buffer);
    withdraw(&exposed);
}

/* Each side's queue waits for its own gets, and must not keep the other's waiting behind it. */
RANKS_TEST(large_gets, cross_each_other_behind_fences, .ranks = 2)
{
    enum { PARTS = 100 };
    struct exposed exposed = expose_pattern(PARTS * PART);
    char *buffer = new_zeroed(PARTS * PART);
    warm_up();
    quiet_barrier();
    for (size_t i = 0; i < PARTS; i++) {
        get_part(&exposed, buffer, i * PART, PART, NULL);
        if (i == 0 || i == 90)
            MUST(btl_fence(me.context, me.next));
    }
    MUST(btl_flush(me.context, NULL));
    CHECK_PATTERN(buffer, PARTS * PART, !me.rank);
    free(buffer);
    withdraw(&exposed);
}

/* The target meets both requests only after the cancel. The get that lives on shares a page with the other, and the
 * whole buffer is open to peers, so no shared key may let the cancelled one through. */
RANKS_TEST(large_gets, write_nothing_after_a_cancel, .ranks = 2, .params = "cache=on")
{
    enum { HALF = PART + 8 };
    skip_unless_over_tcp();
    struct exposed exposed = expose_pattern(2 * HALF);
    struct btl_completion cancelled = {0}, kept = {0};
    char *buffer = new_zeroed(2 * HALF);
    btl_region *region;
    MUST(btl_register(me.module, buffer, 2 * HALF, BTL_WRITE, &region));
    warm_up();
    quiet_barrier();
    if (me.rank == ORIGIN) {
        get_part(&exposed, buffer, 0, HALF, &cancelled);
        get_part(&exposed, buffer, HALF, HALF, &kept);
        MUST(btl_cancel(me.context, &cancelled));
        UNTIL(btl_done(&cancelled));
        CHECK_EQ(cancelled.status, -ECANCELED);
    }
    quiet_barrier();
    if (me.rank == ORIGIN) {
        MUST(btl_wait(me.context, &kept, -1));
        UNTIL(holdings().operations == 0);
        CHECK(all_zero(buffer, HALF));
        fill_pattern(buffer, HALF, TARGET);
        CHECK_PATTERN(buffer, 2 * HALF, TARGET);
    }
    withdraw(&exposed);
    MUST(btl_deregister(region));
    free(buffer);
}

static void keep_payload(const struct btl_message *message, void *kept)
{
    *(btl_payload **)kept = message->payload;
}

/* The reset loses the fetch's requests, which then come again together with the news of the cancel. */
HOSTS_TEST(large_gets, of_a_cancelled_fetch_end_before_its_send, TWO_HOSTS)
{
    skip_unless_over_tcp();
    struct btl_completion done = {0};
    btl_payload *payload = NULL;
    char *buffer = new_zeroed(SIZE);
    MUST(btl_set_announce_handler(me.module, 0, keep_payload, &payload));
    warm_up();
    if (me.rank == TARGET) {
        RETRY(btl_send_any(me.context, me.next, 0, NULL, 0, buffer, SIZE, 0, &done));
        CHECK_EQ(btl_wait(me.context, &done, -1), -ECANCELED);
        CHECK_EQ(holdings().operations, 0);
    } else {
        UNTIL(payload);
        set_firewall(TARGET, FIREWALL_DROPS);
        MUST(btl_fetch(payload, buffer, SIZE, &done));
        MUST(btl_cancel(me.context, &done));
        set_firewall(TARGET, FIREWALL_OPEN);
        UNTIL(btl_done(&done) && holdings().operations == 0);
    }
    barrier();
    free(buffer);
}
