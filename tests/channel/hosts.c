/* Which link joins ranks on several hosts, and that the tests' hosts are wired as they are described. */
#include "support/hosts.h"
#include "support/local_link.h"

HOSTS_TEST(unit_hosts, use_the_local_link_only_within_a_host, NETWORK(.hosts = 2, .ranks_per_host = 2), .ranks = 4,
           .params = LOCAL)
{
    exchange_everything();
    for (int rank = 0; rank < me.ranks; rank++)
        CHECK_LINK(rank, host_of(rank) == host_of(me.rank) ? "local" : "fabric");
}

static const struct network two_subnets = {.hosts = 2,
                                           .nics = {{0, "front", 0, "192.0.2.1/24"},
                                                    {1, "front", 0, "192.0.2.2/24"},
                                                    {0, "back", 1, "198.51.100.1/24"},
                                                    {1, "back", 1, "198.51.100.2/24"}}};

HOSTS_TEST(unit_hosts, use_the_interface_that_is_named, &two_subnets, .params = "interface=back")
{
    set_cable(me.rank, "front", false);
    quiet_barrier();
    exchange_everything();
}
