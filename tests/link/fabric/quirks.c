/* What the library does about each real provider's faults, on the shim's model of that provider. */
#include "rcache/fixture.h"
#include "shim/counts.h"
#include "support/local_link.h"
#include "support/output.h"
#include "support/shell.h"
#include <dlfcn.h>
#include <rdma/fabric.h>
#include <stdlib.h>
#include <string.h>

/* A profile must be set before the ranks open their modules. */
#define RUN_ON(profile, body, ...) (setenv("SHIM_PROFILE", profile, 1), RUN_RANKS(body, __VA_ARGS__))

#define PROFILE_TEST(profile, name, ...)           \
    static void name##_body(void);                 \
    Test(shim_quirks, name)                        \
    {                                              \
        RUN_ON(profile, name##_body, __VA_ARGS__); \
    }                                              \
    static void name##_body(void)

static void check_choice(const char *params, const char *expected)
{
    open_module(params);
    CHECK_THAT(strcmp(me.attributes.provider, expected) == 0, "%s took %s", params, me.attributes.provider);
    MUST(close_module());
}

static void note_name(const struct btl_provider *provider, void *names)
{
    sprintf((char *)names + strlen(names), "%s,", provider->name);
}

PROFILE_TEST("efa", efa_and_efa_direct_are_listed_and_chosen_apart, BARE_PROCESS)
{
    char names[256] = "";
    unsetenv("BTL_PROVIDER");
    MUST(btl_list_providers(NULL, note_name, names));
    CHECK_CONTAINS(names, "efa,efa-direct,");
    check_choice("", "efa");
    check_choice("provider=efa", "efa");
    check_choice("provider=efa-direct", "efa-direct");
    check_choice("provider=^efa-direct", "efa");
    REFUSED(open_with("provider=^efa", 0, 0, &me.module), -ENODEV, "efa");
}

PROFILE_TEST("efa", efa_refuses_a_peer_on_efa_direct, .start = START_OPEN,
             .rank_params = {"provider=efa", "provider=efa-direct"})
{
    struct btl_address address = address_of(!me.rank);
    btl_endpoint *peer;
    REFUSED(btl_add_procs(me.module, 1, &address, &peer, NULL), -EPROTO, "efa-direct");
}

static uint64_t seen(enum shim_count which)
{
    __typeof__(&shim_count) count = dlsym(RTLD_DEFAULT, "shim_count");
    return count(which);
}

static void outlive_a_peer(void)
{
    struct errors *errors = record_errors();
    exchange_everything();
    quiet_barrier();
    if (me.rank == 1)
        QUIETLY_UNTIL(false);
    kill_rank(1);
    catch_output();
    /* The first packets may leave before the provider has noticed the death. */
    for (; seen(SHIM_UNREAD_EVENTS) == 0; step_for(NULL, 100))
        btl_send(me.context, me.next, 1, "hello", 5, BTL_NOW);
    UNTIL(errors->count > 0 && seen(SHIM_UNREAD_EVENTS) == 0);
    close_module();
    CHECK_CONTAINS(caught_output(), "efa reports an error of its own");
}

Test(shim_quirks, efa_survives_a_peer_that_dies_under_its_packets)
{
    RUN_ON("efa", outlive_a_peer, .victims = 1 << 1, .silent = RANK_BIT(0), .params = "log_level=warn", .calm = true);
}

static void skip_without_efa_rdma(void)
{
    if (fi_version() < FI_VERSION(1, 18))
        SKIP("efa has its device's RDMA only from libfabric 1.18");
}

/* Rank 1 makes no progress meanwhile. */
PROFILE_TEST("efa", efa_reaches_a_target_that_computes, .silent = RANK_BIT(1))
{
    skip_without_efa_rdma();
    struct exposed exposed = expose(MIB, BTL_READ | BTL_WRITE, HEAP_MEMORY);
    char *source = new_pattern(MIB, 1), *copy = new_zeroed(MIB);
    struct btl_completion done = {0};
    exchange_everything();
    CHECK(me.attributes.features & BTL_NATIVE_RMA);
    quiet_barrier();
    if (me.rank == 0) {
        RETRY(btl_put(me.context, me.next, source, MIB, exposed.next->address, exposed.next->key, 0, &done));
        UNTIL(!done.pending);
        RETRY(btl_get(me.context, me.next, copy, MIB, exposed.next->address, exposed.next->key, 0, &done));
        UNTIL(!done.pending);
        CHECK_PATTERN(copy, MIB, 1);
    }
    quiet_barrier();
    withdraw(&exposed);
    free(source);
    free(copy);
}

static int move_with_dead_key(bool writes, const struct remote *remote)
{
    char *buffer = new_zeroed(MIB);
    struct btl_completion done = {0};
    if (writes)
        RETRY(btl_put(me.context, me.next, buffer, MIB, remote->address, remote->key, 0, &done));
    else
        RETRY(btl_get(me.context, me.next, buffer, MIB, remote->address, remote->key, 0, &done));
    int status = btl_wait(me.context, &done, -1);
    UNTIL(!done.pending);
    free(buffer);
    return status;
}

static void use_a_dead_key(void)
{
    record_errors();
    struct exposed exposed = expose(MIB, BTL_READ | BTL_WRITE, HEAP_MEMORY);
    struct remote remote = *exposed.next;
    withdraw(&exposed);
    barrier();
    CHECK_EQ(move_with_dead_key(true, &remote), -EACCES);
    CHECK_EQ(move_with_dead_key(false, &remote), -EACCES);
    barrier();
    exchange_everything();
}

static void use_a_dead_key_in_software(void)
{
    CHECK(!(me.attributes.features & BTL_NATIVE_RMA));
    use_a_dead_key();
}

Test(shim_quirks, efa_goes_by_record_where_it_would_emulate)
{
    setenv("SHIM_LACKS", "rdma", 1);
    RUN_ON("efa", use_a_dead_key_in_software, .params = "cache=off");
    setenv("SHIM_LACKS", "write", 1);
    RUN_ON("efa", use_a_dead_key_in_software, .params = "cache=off");
}

Test(shim_quirks, a_dead_key_fails_the_transfer_and_not_the_peer)
{
    static const char *const profiles[] = {"efa", "efa-direct", "cxi", "verbs", "psm2", "psm3"};
    for (size_t i = 0; i < COUNT_OF(profiles); i++)
        RUN_ON(profiles[i], use_a_dead_key, .params = "cache=off");
}

Test(shim_quirks, opx_goes_by_record_and_shares_no_table_between_contexts)
{
    RUN_ON("opx", use_a_dead_key_in_software, .params = "receivers=2");
}

static void use_psm(void)
{
    struct exposed exposed = expose(MIB, BTL_WRITE, HEAP_MEMORY);
    char *source = new_pattern(MIB, 1);
    CHECK(!(me.attributes.features & BTL_SCALABLE_ENDPOINT));
    RETRY(btl_put(me.context, me.next, source, MIB, exposed.next->address, exposed.next->key, 0, NULL));
    MUST(btl_flush(me.context, NULL));
    barrier();
    CHECK_PATTERN(exposed.memory, MIB, 1);
    CHECK(seen(SHIM_WRITES) > 0 && seen(SHIM_READS) == 0);
    withdraw(&exposed);
    free(source);
}

Test(shim_quirks, psm_takes_no_scalable_endpoint_and_no_read_after_a_write)
{
    RUN_ON("psm2", use_psm, .ranks = 2);
    RUN_ON("psm3", use_psm, .ranks = 2);
}

struct burst {
    int packets;
    bool finds_receives;
};

/* Both ranks send, and neither reads its completion queue until all has arrived. */
static void send_a_burst(void)
{
    const struct burst *burst = me.plan->data;
    static atomic_int arrived;
    static const char payload[100];
    exchange_everything();
    MUST(btl_set_handler(me.module, 9, count_message, &arrived));
    barrier();
    quiet_barrier();
    uint64_t unexpected = seen(SHIM_UNEXPECTED), arrivals = seen(SHIM_ARRIVALS);
    quiet_barrier();
    for (int i = 0; i < burst->packets; i++)
        QUIETLY_UNTIL(btl_send(me.context, me.next, 9, payload, sizeof payload, BTL_NOW) == 0);
    QUIETLY_UNTIL(seen(SHIM_ARRIVALS) >= arrivals + (uint64_t)burst->packets);
    CHECK_EQ(seen(SHIM_UNEXPECTED) == unexpected, burst->finds_receives);
    UNTIL(arrived == burst->packets);
}

#define RUN_BURST(profile, ...)                                                     \
    RUN_ON(profile, send_a_burst, .params = "credits=2k packing=off", .calm = true, \
           .data = &(struct burst){__VA_ARGS__})

Test(shim_quirks, a_burst_finds_receives_and_room_for_its_completions)
{
    RUN_BURST("efa-direct", 800, true);
    RUN_BURST("cxi", 400, true);
}

Test(shim_quirks, cxi_matches_a_flood_in_software)
{
    RUN_BURST("cxi", 1800, false);
}

PROFILE_TEST("efa-direct", efa_direct_refuses_packets_above_its_mtu, BARE_PROCESS)
{
    REFUSED(open_with("max_eager=16k", 0, 0, &me.module), -EINVAL, "efa-direct sends at most");
    open_module("max_eager=7936");
}

PROFILE_TEST("verbs", verbs_injects_only_small_packets, .ranks = 2)
{
    static atomic_int arrived;
    static const char payload[4096];
    MUST(btl_set_handler(me.module, 9, count_message, &arrived));
    barrier();
    RETRY(btl_send(me.context, me.next, 9, payload, sizeof payload, 0));
    MUST(btl_flush(me.context, NULL));
    /* Acknowledgements may all ride on large packets, so only a small message is sure to be injected. */
    RETRY(btl_send(me.context, me.next, 9, payload, 8, 0));
    UNTIL(arrived == 2);
    barrier();
    CHECK(seen(SHIM_LARGEST_INJECT) > 0 && seen(SHIM_LARGEST_INJECT) <= 256);
}

PROFILE_TEST("cxi", cxi_names_a_missing_vni, BARE_PROCESS)
{
    setenv("SHIM_LACKS", "vni", 1);
    REFUSED(open_with(NULL, 0, 0, &me.module), -ENOSYS, "no VNI");
}

/* A poll of the background thread's between two puts would end the run early. */
PROFILE_TEST("verbs", verbs_reads_a_run_of_writes_back_once_and_without_waiting, .start = START_BARE, .calm = true,
             .params = LONG_TICK)
{
    enum { PUTS = 32, SIZE = 512 };
    open_module(NULL);
    add_rank(0);
    add_rank(1);
    struct exposed exposed = expose(PUTS * SIZE, BTL_WRITE, HEAP_MEMORY);
    char *source = new_pattern(PUTS * SIZE, 1);
    exchange_everything();
    uint64_t reads = seen(SHIM_READS), early = seen(SHIM_READS_BEHIND_WRITES), writes = seen(SHIM_WRITES);
    for (size_t at = 0; at < PUTS * SIZE; at += SIZE)
        MUST(btl_put(me.context, me.next, source + at, SIZE, exposed.next->address + at, exposed.next->key, 0, NULL));
    MUST(btl_flush(me.context, NULL));
    barrier();
    CHECK_PATTERN(exposed.memory, PUTS * SIZE, 1);
    CHECK_EQ(seen(SHIM_WRITES) - writes, PUTS);
    CHECK_EQ(seen(SHIM_READS) - reads, 1);
    CHECK_EQ(seen(SHIM_READS_BEHIND_WRITES) - early, 1);
    withdraw(&exposed);
    free(source);
}

PROFILE_TEST("verbs", a_registered_buffer_is_not_pinned_again_for_a_transfer, .ranks = 2)
{
    need_userfaultfd();
    struct exposed exposed = expose(MIB, BTL_READ | BTL_WRITE, HEAP_MEMORY);
    char *source = map_at(NULL, MIB), *sink = map_at(NULL, MIB);
    struct btl_completion done = {0};
    fill_pattern(source, MIB, 1);
    UNTIL(hits_with(source, MIB, BTL_READ) && hits_with(sink, MIB, BTL_WRITE));
    uint64_t misses = counters_of(me.module).cache_misses;
    RETRY(btl_put(me.context, me.next, source, MIB, exposed.next->address, exposed.next->key, 0, &done));
    MUST(btl_wait(me.context, &done, -1));
    RETRY(btl_get(me.context, me.next, sink, MIB, exposed.next->address, exposed.next->key, 0, &done));
    MUST(btl_wait(me.context, &done, -1));
    CHECK_PATTERN(sink, MIB, 1);
    CHECK_EQ(counters_of(me.module).cache_misses, misses);
    withdraw(&exposed);
}
