/* Finding a way that answers among a peer's addresses, and the error when there is none. */
#include "support/local_link.h"
#include "support/notes.h"
#include "support/rails.h"
#include "support/shell.h"
#include "support/victim.h"
#include <net/if.h>
#include <string.h>

#define WAYS_TEST(name, network, ...) HOSTS_TEST(ways, name, network, .start = START_BARE, __VA_ARGS__)

static void open_by_ip(const char *params)
{
    skip_unless_addressed_by_ip();
    open_and_add_all(params);
}

static void open_and_exchange(void)
{
    open_by_ip(NULL);
    exchange_everything();
    CHECK_EQ(counters_of(me.module).peers_failed, 0);
}

/* For networks in which only eth0, on 192.0.2.0/24, joins the hosts. */
static void exchange_by_eth0(void)
{
    open_and_exchange();
    for (int rank = 0; rank < me.ranks; rank++)
        if (host_of(rank) != host_of(me.rank))
            CHECK_RAIL(rank, "eth0", "192.0.2.");
}

static const struct network bridged = {.hosts = 2,
                                       .ranks_per_host = 2,
                                       .nics = {{0, "docker0", 1, "172.17.0.1/16"},
                                                {1, "docker0", 2, "172.17.0.1/16"},
                                                {0, "eth0", 0, "192.0.2.1/24"},
                                                {1, "eth0", 0, "192.0.2.2/24"}}};

Test(ways, pass_over_a_bridge_address_that_every_host_has)
{
    RUN_ON_HOSTS(&bridged, exchange_by_eth0, .ranks = 4, .start = START_BARE);
    RUN_ON_HOSTS(&bridged, exchange_by_eth0, .ranks = 4, .start = START_BARE, .params = "interface=docker0,eth0");
}

/* Rank 0 has only the address that the two share, and no way to rank 1's other one. */
WAYS_TEST(take_an_address_that_we_have_too_if_no_other_will_do,
          NETWORK(.hosts = 1, .ranks_per_host = 2, .nics = {{0, "eth0", 0, "192.0.2.1/24 2001:db8::1/64"}}),
          .rank_params = {"local=off interface=192.0.2.1", "local=off"})
{
    open_and_exchange();
}

/* The tunnels' addresses look like neighbours, but nothing joins them. */
#define TUNNELS_AND_ETH0                                 \
    .hosts = 2, .nics = {{0, "tun0", 1, "10.8.0.1/24"},  \
                         {1, "tun0", 2, "10.8.0.2/24"},  \
                         {0, "eth0", 0, "192.0.2.1/24"}, \
                         {1, "eth0", 0, "192.0.2.2/24"}}

Test(ways, pass_over_a_tunnel_that_leads_nowhere)
{
    const struct network *network = NETWORK(TUNNELS_AND_ETH0);
    RUN_ON_HOSTS(network, exchange_by_eth0, .start = START_BARE);
    RUN_ON_HOSTS(network, exchange_by_eth0, .start = START_BARE, .params = "interface=tun0,eth0");
    RUN_ON_HOSTS(network, exchange_by_eth0, .start = START_BARE, .params = "interface=tun0,eth0 rails=all");
}

static bool tries_first(int rank, const char *nic)
{
    struct btl_rail rail = {.size = sizeof rail};
    MUST(btl_describe_rail(me.context, me.peers[rank], 0, &rail));
    return strcmp(rail.nic, nic) == 0;
}

WAYS_TEST(try_a_dead_address_once_for_each_host, NETWORK(TUNNELS_AND_ETH0, .ranks_per_host = 2), .ranks = 4)
{
    open_by_ip("interface=tun0,eth0");
    open_inbox();
    if (me.rank != 0)
        return;
    CHECK(tries_first(2, "tun0"));
    send_notes(&(struct stream){me.context, me.peers[2], .id = 0}, 1);
    MUST(btl_flush(me.context, NULL));
    CHECK_EQ(count_rails(2, "tun0", BTL_RAIL_UNPROVEN), 1);
    CHECK(tries_first(3, "eth0"));
}

static const struct network unlike = {.hosts = 3,
                                      .nics = {{0, "eth0", 0, "192.0.2.1/24"},
                                               {1, "eth0", 1, "10.1.0.1/24"},
                                               {1, "eth1", 2, "10.2.0.1/24"},
                                               {1, "ens5", 0, "192.0.2.2/24"},
                                               {2, "bond0", 0, "192.0.2.3/24"},
                                               {2, "eth0", 3, "10.3.0.1/24"}}};

WAYS_TEST(join_interfaces_of_different_names_numbers_and_orders, &unlike, .ranks = 3)
{
    static const char *const nics[] = {"eth0", "ens5", "bond0"};
    open_and_exchange();
    for (int other = 1; other < me.ranks; other++)
        CHECK_RAIL((me.rank + other) % me.ranks, nics[me.rank], "192.0.2.");
}

static const struct network partly_shared = {.hosts = 3,
                                             .nics = {{0, "back", 1, "198.51.100.1/24"},
                                                      {1, "back", 1, "198.51.100.2/24"},
                                                      {0, "eth0", 0, "192.0.2.1/24"},
                                                      {1, "eth0", 0, "192.0.2.2/24"},
                                                      {2, "eth0", 0, "192.0.2.3/24"}}};

WAYS_TEST(take_a_subnet_only_to_the_hosts_that_share_it, &partly_shared, .ranks = 3, .params = "interface=back,eth0")
{
    open_and_exchange();
    if (me.rank == 2)
        return;
    UNTIL(count_rails(!me.rank, "back", BTL_RAIL_ACTIVE));
    CHECK_RAIL(2, "eth0", "192.0.2.3:");
}

static const struct network triangle = {.hosts = 3,
                                        .nics = {{0, "next", 0, "10.0.0.1/24"},
                                                 {1, "last", 0, "10.0.0.2/24"},
                                                 {1, "next", 1, "10.0.1.1/24"},
                                                 {2, "last", 1, "10.0.1.2/24"},
                                                 {2, "next", 2, "10.0.2.1/24"},
                                                 {0, "last", 2, "10.0.2.2/24"}}};

WAYS_TEST(need_no_subnet_that_all_hosts_share, &triangle, .ranks = 3)
{
    open_and_exchange();
    CHECK_RAIL((me.rank + 1) % 3, "next", "10.0.");
    CHECK_RAIL((me.rank + 2) % 3, "last", "10.0.");
}

/* Host 2 is the router, and has no rank. */
static const struct network routed = {.hosts = 3,
                                      .nics = {{0, "docker0", 2, "172.17.0.1/16"},
                                               {1, "docker0", 3, "172.18.0.1/16"},
                                               {0, "eth0", 0, "192.0.2.1/24"},
                                               {2, "left", 0, "192.0.2.254/24"},
                                               {1, "eth0", 1, "198.51.100.1/24"},
                                               {2, "right", 1, "198.51.100.254/24"}}};

WAYS_TEST(cross_a_router, &routed, .ranks = 2)
{
    on_host(2, "echo 1 >/proc/sys/net/ipv4/ip_forward");
    on_host(me.rank, "ip route add default via %s", me.rank ? "198.51.100.254" : "192.0.2.254");
    open_and_exchange();
    CHECK_RAIL(!me.rank, "eth0", me.rank ? "192.0.2.1:" : "198.51.100.1:");
}

static const struct network ipv6_only = {.hosts = 2,
                                         .nics = {{0, "eth0", 0, "2001:db8::1/64"}, {1, "eth0", 0, "2001:db8::2/64"}}};

WAYS_TEST(need_no_ipv4, &ipv6_only, .ranks = 2)
{
    open_and_exchange();
    CHECK_RAIL(!me.rank, "eth0", "[2001:db8::");
}

/* The number that eth0 has on host 0 belongs, on host 1, to an interface that leads nowhere. */
static const struct network link_local_only = {
    .hosts = 2, .nics = {{0, "eth0", 0, "fe80::1/64"}, {1, "idle", 1, "fe80::3/64"}, {1, "eth0", 0, "fe80::2/64"}}};

WAYS_TEST(use_our_own_scope_for_a_link_local_address, &link_local_only, .ranks = 2)
{
    if (link_is_shimmed())
        SKIP("the shim does not reach link-local addresses");
    unsigned ours = if_nametoindex("eth0"), numbers[2];
    allgather(&ours, numbers, sizeof ours);
    CHECK(numbers[0] != numbers[1]);
    open_and_exchange();
    CHECK_RAIL(!me.rank, "eth0", me.rank ? "[fe80::1]" : "[fe80::2]");
}

/* Each pair of hosts has one kind of address in common. */
static const struct network mixed = {.hosts = 3,
                                     .nics = {{0, "eth0", 0, "192.0.2.1/24 2001:db8::1/64"},
                                              {1, "eth0", 0, "192.0.2.2/24 fe80::2/64"},
                                              {2, "eth0", 0, "2001:db8::3/64 fe80::3/64"}}};

WAYS_TEST(take_the_family_that_each_pair_has, &mixed, .ranks = 3)
{
    static const char *const of_next[] = {"192.0.2.2:", "[fe80::3]", "[2001:db8::1]"};
    if (link_is_shimmed())
        SKIP("a NIC that pins memory is opened on one address only");
    open_and_exchange();
    CHECK_RAIL((me.rank + 1) % 3, "eth0", of_next[me.rank]);
}

/* From host 0, the private address of host 1 leads to host 2. */
static const struct network misleading = {.hosts = 3,
                                          .nics = {{0, "private", 1, "10.0.0.1/24"},
                                                   {1, "private", 2, "10.0.0.2/24"},
                                                   {2, "private", 1, "10.0.0.2/24"},
                                                   {0, "eth0", 0, "192.0.2.1/24"},
                                                   {1, "eth0", 0, "192.0.2.2/24"},
                                                   {2, "eth0", 0, "192.0.2.3/24"}}};

/* The pause outlasts the three seconds after which a port that refuses is taken for a dead peer. */
static void exchange_beside_the_wrong_host(void)
{
    open_and_exchange();
    step_for(me.context, 3500);
    exchange_everything();
    CHECK_EQ(counters_of(me.module).peers_failed, 0);
    if (me.rank == 0)
        CHECK_RAIL(1, "eth0", "192.0.2.2:");
}

Test(ways, survive_an_address_at_which_another_host_refuses)
{
    RUN_ON_HOSTS(&misleading, exchange_beside_the_wrong_host, .ranks = 3, .start = START_BARE,
                 .params = "interface=private,eth0");
}

/* With one port for all, what is meant for rank 1 reaches rank 2's provider. */
Test(ways, survive_an_address_at_which_another_rank_listens)
{
    RUN_ON_HOSTS(&misleading, exchange_beside_the_wrong_host, .ranks = 3, .start = START_BARE,
                 .params = "interface=private,eth0 ports=20000");
}

/* Returns only at rank 0, with the text of the error that its first message to rank 1 meets. */
static const char *fail_to_reach(int expected)
{
    open_by_ip("reconnect_timeout=2s");
    if (me.rank == 1)
        serve_for_ever();
    record_errors();
    int status;
    UNTIL((status = btl_send(me.context, me.next, 1, "", 0, 0)) != -EAGAIN);
    REFUSED(status < 0 ? status : btl_flush(me.context, NULL), expected, "interface parameter");
    return btl_last_error();
}

static const struct network apart = {.hosts = 2,
                                     .nics = {{0, "tun0", 0, "10.8.0.1/24"},
                                              {1, "tun0", 1, "10.8.0.2/24"},
                                              {0, "eth0", 2, "192.0.2.1/24"},
                                              {1, "eth0", 3, "198.51.100.2/24"}}};

WAYS_TEST(that_all_fail_are_listed_with_what_each_said, &apart, .victims = RANK_BIT(1))
{
    if (link_is_connectionless_tcp())
        SKIP("this provider keeps to itself why it cannot connect");
    const char *text = fail_to_reach(-ECONNRESET);
    CHECK_CONTAINS(text, "proc 1");
    CHECK_CONTAINS(text, "10.8.0.2:");
    CHECK_CONTAINS(text, "by tun0: ");
    CHECK_CONTAINS(text, "198.51.100.2:");
    CHECK_CONTAINS(text, strerror(shim_is("connected") ? ETIMEDOUT : link_is_shimmed() ? EHOSTUNREACH : ENETUNREACH));
}

static const struct network no_common_family = {
    .hosts = 2, .nics = {{0, "eth0", 0, "192.0.2.1/24"}, {1, "eth0", 0, "2001:db8::2/64"}}};

WAYS_TEST(are_missing_between_families_and_both_sides_addresses_are_told, &no_common_family, .victims = RANK_BIT(1))
{
    const char *text = fail_to_reach(-EHOSTUNREACH);
    CHECK_CONTAINS(text, "192.0.2.1");
    CHECK_CONTAINS(text, "2001:db8::2");
}
