/* Which NICs the interface parameter names, and the order in which they are listed. */
#include "support/rails.h"
#include "support/shell.h"
#include <stdlib.h>
#include <string.h>

enum { ORDER_SIZE = 128 };

static const struct network three_nics = {
    .hosts = 1,
    .nics = {{0, "eth0", 0, "192.0.2.1/24"}, {0, "eth1", 1, "198.51.100.129/25"}, {0, "eth10", 2, "2001:db8::1/64"}}};

#define INTERFACE_TEST(name) HOSTS_TEST(unit_interface, name, &three_nics, BARE_PROCESS)

static void append_nic(const struct btl_provider *provider, void *order)
{
    size_t used = strlen(order);
    CHECK_EQ(provider->chosen, provider->order == 1);
    CHECK_EQ(provider->reason != NULL, provider->order > 0);
    if (provider->order)
        snprintf((char *)order + used, ORDER_SIZE - used, "%s%s", used ? " " : "", provider->domain);
}

/* The list must give exactly these NICs, and a module must take the first. */
static void check_order(const char *setting, const char *expected)
{
    char order[ORDER_SIZE] = "";
    struct btl_options options = {.size = sizeof options, .params = (const char *[]){setting, NULL}};
    MUST(btl_list_providers(&options, append_nic, order));
    CHECK_THAT(strcmp(order, expected) == 0, "%s gives \"%s\", not \"%s\"", setting, order, expected);
    MUST(btl_open(&options, &me.module));
    order[strcspn(order, " ")] = '\0';
    const char *taken = attributes_of(me.module).domain;
    CHECK_THAT(strcmp(taken, order) == 0, "%s opens %s, not %s", setting, taken, order);
    MUST(close_module());
}

INTERFACE_TEST(takes_names_addresses_and_subnets)
{
    static const char *const rows[][2] = {
        {"interface=eth1", "eth1"},
        {"interface=eth10,eth0,eth1", "eth10 eth0 eth1"},
        {"interface= eth1 , eth0", "eth1 eth0"},
        {"interface=nowhere0,eth0", "eth0"},
        {"interface=192.0.2.1", "eth0"},
        {"interface=2001:db8:0::1", "eth10"},
        {"interface=198.51.100.128/25", "eth1"},
        {"interface=2001:db8::/32,192.0.0.0/8", "eth10 eth0"},
        {"interface=lo", "lo"},
        {"interface=^eth0", "eth1 eth10"},
        {"interface=^eth0,eth1", "eth10"},
        {"interface=^192.0.2.0/24,^2001:db8::1", "eth1"},
        {"interface=192.0.0.0/4,^eth1", "eth0"},
    };
    drop_automatic_addresses();
    for (size_t row = 0; row < COUNT_OF(rows); row++)
        check_order(rows[row][0], rows[row][1]);
}

INTERFACE_TEST(that_matches_nothing_is_refused_and_not_replaced_by_shm)
{
    static const char *const lists[] = {
        "eth",        "eth2",        "192.0.2.2",     "198.51.100.0/25", "192.0.2.0/33",
        "192.0.2.0/", "192.0.2.0/x", "2001:db9::/32", "eth0,^eth0",      "^eth0,eth1,eth10,lo"};
    unsetenv("BTL_PROVIDER");
    unsetenv("BTL_LOCAL");
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        char setting[64];
        snprintf(setting, sizeof setting, "interface=%s", lists[i]);
        int status = open_with(setting, 0, 0, &me.module);
        CHECK_THAT(status == -ENODEV, "%s gives %d", setting, status);
        CHECK_CONTAINS(btl_last_error(), lists[i]);
    }
}

INTERFACE_TEST(prefers_the_network_of_the_root_or_the_launcher)
{
    drop_automatic_addresses();
    check_order("root=192.0.2.9:7000", "eth0 eth1 eth10");
    check_order("root=198.51.100.130:7000", "eth1 eth0 eth10");
    setenv("SLURM_LAUNCH_NODE_IPADDR", "198.51.100.130", 1);
    check_order("rails=1", "eth1 eth0 eth10");
    check_order("interface=eth0,eth1", "eth0 eth1");
}

INTERFACE_TEST(is_explained_by_btl_info)
{
    drop_automatic_addresses();
    const char *output = SHELL(0, "BTL_ROOT=198.51.100.130:7000 \"$BUILD/bin/btl_info\"");
    CHECK_CONTAINS(output, "198.51.100.129");
    CHECK_CONTAINS(output, "reaches the root");
}
