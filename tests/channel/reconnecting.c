/* What tells of a reconnection, and what ends the trying. */
#include "support/hosts.h"
#include "support/notes.h"
#include "support/output.h"
#include "support/shell.h"
#include "support/victim.h"
#include <stdlib.h>
#include <string.h>

enum { NEAR, FAR, NOTES = 100 };

RANKS_TEST(reconnecting, goes_on_for_30_seconds_over_tcp_and_verbs, .ranks = 1, .start = START_BARE)
{
    unsetenv("BTL_RECONNECT_TIMEOUT");
    open_module(NULL);
    struct btl_param param = {.size = sizeof param};
    size_t index = 0;
    do
        MUST(btl_describe_param(me.module, index++, &param));
    while (strcmp(param.name, "reconnect_timeout") != 0);
    bool tells_deaths = link_is_shimmed() ? shim_is("connected") : !link_is("shm");
    CHECK_THAT(strcmp(param.value, tells_deaths ? "30s" : "3s") == 0, "the default is %s", param.value);
}

/* Returns only at the near rank. The far one goes on receiving notes, and counts them in me.scratch. */
static struct stream stream_to_far(unsigned notes)
{
    MUST(btl_set_handler(me.module, NOTE_TAG, take_note, me.scratch));
    barrier();
    if (me.rank == FAR)
        serve_for_ever();
    struct stream stream = {me.context, me.next, .size = KIB};
    send_notes(&stream, notes);
    MUST(btl_flush(me.context, NULL));
    return stream;
}

HOSTS_TEST(reconnecting, is_counted_and_logged, TWO_HOSTS, .victims = RANK_BIT(FAR),
           .rank_params = {[NEAR] = "log_level=warn"})
{
    const struct inbox *far_inbox = me.scratch;
    struct stream stream = stream_to_far(NOTES);
    CHECK_EQ(counters_of(me.module).reconnections, 0);
    CHECK_EQ(counters_of(me.module).packets_resent, 0);

    catch_output();
    set_firewall(FAR, FIREWALL_DROPS);
    send_notes(&stream, 1);
    step_for(me.context, 20);
    CHECK(reset_connections(NEAR) > 0);
    set_firewall(FAR, FIREWALL_OPEN);
    send_notes(&stream, NOTES);
    MUST(btl_flush(me.context, NULL));
    UNTIL(far_inbox->total == stream.sent);

    const char *log = caught_output();
    CHECK_CONTAINS(log, "warn: ");
    CHECK_CONTAINS(log, "reconnected");
    CHECK_CONTAINS(log, "proc 1");
    CHECK(counters_of(me.module).reconnections > 0);
    CHECK(counters_of(me.module).packets_resent > 0);
    CHECK_EQ(counters_of(me.module).peers_failed, 0);
}

HOSTS_TEST(reconnecting, follows_a_reset_while_idle, TWO_HOSTS, .victims = RANK_BIT(FAR))
{
    const struct inbox *far_inbox = me.scratch;
    struct stream stream = stream_to_far(NOTES);
    for (int host = NEAR; host <= FAR; host++) {
        CHECK(reset_connections(host) > 0);
        step_for(me.context, 100);
        send_notes(&stream, NOTES);
        MUST(btl_flush(me.context, NULL));
    }
    UNTIL(far_inbox->total == stream.sent);
}

struct cut {
    void (*make)(void);
    unsigned notes_before;
    double least, most; /* seconds until the peer is given up */
};

static void give_up(void)
{
    const struct cut *cut = me.plan->data;
    struct stream stream = stream_to_far(cut->notes_before);
    struct errors *errors = record_errors();
    double start = now();
    cut->make();
    /* The commands that make the cut may take long on a busy host, so they count towards the lower bound alone. */
    double made = now();
    int status;
    UNTIL((status = try_note(&stream, 0)) != -EAGAIN);
    REFUSED(status < 0 ? status : btl_flush(me.context, NULL), -ECONNRESET, "proc 1");
    double end = now();
    CHECK_THAT(end - start >= cut->least && end - made < cut->most * slowness(), "it took %.2f s, and the cut %.2f s",
               end - made, made - start);
    UNTIL(errors->count);
    CHECK(errors->count == 1 && errors->peer_lost && errors->status == -ECONNRESET);
}

static void reset(void)
{
    reset_connections(NEAR);
}

static void lose_route(void)
{
    set_link(NEAR, "eth0", false);
    reset();
}

static void fall_silent(void)
{
    set_firewall(FAR, FIREWALL_DROPS);
    reset();
}

static void refuse(void)
{
    set_firewall(FAR, FIREWALL_RESETS);
}

#define CUT(name, settings, ...)                                                         \
    Test(reconnecting, name)                                                             \
    {                                                                                    \
        RUN_ON_HOSTS(TWO_HOSTS, give_up, .params = (settings), .victims = RANK_BIT(FAR), \
                     .data = &(struct cut){__VA_ARGS__});                                \
    }

CUT(ends_in_time_without_a_route, "reconnect_timeout=1s", lose_route, NOTES, 0.9, 4)
CUT(ends_in_time_without_a_route_at_first_contact, "reconnect_timeout=1s", lose_route, 0, 0.9, 4)
CUT(ends_when_the_port_has_refused_for_three_seconds, NULL, refuse, NOTES, 2.5, 7)

/* In these two the reset must meet a packet. A provider that is polled in between forgets the idle connection, and
 * tells nobody. */
Test(reconnecting, ends_in_time_when_nothing_answers)
{
    RUN_ON_HOSTS(TWO_HOSTS, give_up, .params = "reconnect_timeout=1s", .victims = RANK_BIT(FAR),
                 .silent = RANK_BIT(NEAR), .data = &(struct cut){fall_silent, NOTES, 0.9, 6});
}

Test(reconnecting, is_not_tried_with_a_timeout_of_zero)
{
    RUN_ON_HOSTS(TWO_HOSTS, give_up, .params = "reconnect_timeout=0", .victims = RANK_BIT(FAR),
                 .silent = RANK_BIT(NEAR), .data = &(struct cut){reset, NOTES, 0, 2});
}

/* A provider may answer a dead key by dropping the connection, each time that the access is repeated. */
static void use_released_key(void)
{
    const bool *writes = me.plan->data;
    const char *their_cache = getenv("FI_MR_CACHE_MAX_COUNT");
    if (link_is_shimmed())
        SKIP("the shim takes the use of a dead key for a breach");
    if (link_is("shm"))
        SKIP("the shm provider reads by cross-memory attach, with no look at the key");
    if (their_cache && strcmp(their_cache, "0") != 0)
        SKIP("libfabric's own cache keeps a released key alive");
    struct errors *errors = record_errors();
    struct exposed exposed = expose(MIB, BTL_READ | BTL_WRITE, HEAP_MEMORY);
    MUST(btl_deregister(exposed.region));
    warm_up();
    struct stream stream = stream_to_far(1);
    struct btl_completion done = {0};
    const struct remote *far = exposed.next;
    RETRY(*writes ? btl_put(me.context, me.next, exposed.memory, MIB, far->address, far->key, 0, &done)
                  : btl_get(me.context, me.next, exposed.memory, MIB, far->address, far->key, 0, &done));
    REFUSED(btl_wait(me.context, &done, -1), -EACCES, "proc 1");

    send_notes(&stream, NOTES);
    MUST(btl_flush(me.context, NULL));
    uint64_t reconnections = counters_of(me.module).reconnections;
    step_for(me.context, 300);
    CHECK_EQ(counters_of(me.module).reconnections, reconnections);
    CHECK_EQ(errors->count, 0);
    MUST(close_module());
    free(exposed.memory);
    free(exposed.remotes);
}

Test(reconnecting, does_not_repeat_a_put_with_a_released_key)
{
    RUN_RANKS(use_released_key, .params = "local=off cache=off", .victims = RANK_BIT(FAR), .data = &(bool){true});
}

Test(reconnecting, does_not_repeat_a_get_with_a_released_key)
{
    RUN_RANKS(use_released_key, .params = "local=off cache=off", .victims = RANK_BIT(FAR), .data = &(bool){false});
}
