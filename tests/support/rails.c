#include "rails.h"
#include <stdlib.h>
#include <string.h>

const struct network two_links = {.hosts = 2,
                                  .nics = {{0, "eth0", 0, "192.0.2.1/24"},
                                           {1, "eth0", 0, "192.0.2.2/24"},
                                           {0, "eth1", 1, "198.51.100.1/24"},
                                           {1, "eth1", 1, "198.51.100.2/24"}}};

/* The kernel makes such an address from the MAC address, with ff:fe in its middle. */
void drop_automatic_addresses(void)
{
    if (me.rank == 0 || host_of(me.rank - 1) != host_of(me.rank))
        on_host(host_of(me.rank), "ip -o -6 address show scope link | awk '/ff:fe/ { print $2, $4 }' |\n"
                                  "while read nic address; do\n"
                                  "    ip link set $nic addrgenmode none\n"
                                  "    ip address delete $address dev $nic\n"
                                  "done");
    quiet_barrier();
}

void skip_unless_addressed_by_ip(void)
{
    if (link_is_shimmed() && !shim_is("verbs") && !shim_is("connected") && !shim_is("unknown"))
        SKIP("this provider has one network, and no IP addresses");
}

void open_and_add_all(const char *params)
{
    drop_automatic_addresses();
    open_module(params);
    for (int rank = 0; rank < me.ranks; rank++)
        add_rank(rank);
    quiet_barrier();
}

static bool describe(int rank, size_t index, struct btl_rail *rail)
{
    *rail = (struct btl_rail){.size = sizeof *rail};
    int status = btl_describe_rail(me.context, me.peers[rank], index, rail);
    CHECK_THAT(status == 0 || status == -ENOENT, "btl_describe_rail gave %d", status);
    return status == 0;
}

int count_rails(int rank, const char *nic, enum btl_rail_state state)
{
    struct btl_rail rail;
    int count = 0;
    for (size_t i = 0; describe(rank, i, &rail); i++)
        count += rail.state == state && (!nic || strcmp(rail.nic, nic) == 0);
    return count;
}

void check_rail(const char *place, int rank, const char *nic, const char *address)
{
    struct btl_rail rail;
    for (size_t i = 0; describe(rank, i, &rail); i++) {
        if (rail.state != BTL_RAIL_ACTIVE)
            continue;
        if (strcmp(rail.nic, nic) != 0 || strncmp(rail.peer_address, address, strlen(address)) != 0)
            fail_at(place, "rank %d is reached by %s at %s, not by %s at %s", rank, rail.nic, rail.peer_address, nic,
                    address);
        return;
    }
    fail_at(place, "no rail to rank %d is active", rank);
}

uint64_t rail_bytes(int rank, const char *nic)
{
    struct btl_rail rail;
    uint64_t bytes = 0;
    for (size_t i = 0; describe(rank, i, &rail); i++)
        bytes += strcmp(rail.nic, nic) == 0 ? rail.bytes : 0;
    return bytes;
}

uint64_t wire_bytes(const char *nic)
{
    enum { RECEIVED_COLUMN = 0, SENT_COLUMN = 8 };
    char line[512];
    uint64_t bytes = 0;
    FILE *table = fopen("/proc/self/net/dev", "re");
    CHECK(table);
    while (fgets(line, sizeof line, table)) {
        char *rest = NULL;
        if (strcmp(strtok_r(line, " :", &rest), nic) != 0)
            continue;
        for (int column = 0; column <= SENT_COLUMN; column++) {
            uint64_t value = strtoull(rest, &rest, 10);
            bytes += column == RECEIVED_COLUMN || column == SENT_COLUMN ? value : 0;
        }
    }
    fclose(table);
    return bytes;
}
