/* Hosts with more NICs and addresses than a module takes. */
#include "link/fabric/candidate.h"
#include "support/local_link.h"
#include "support/notes.h"
#include "support/rails.h"

enum { NICS = LINK_MAX_RAILS + 1 };

/* The addresses are 10.0.N.(host + 1), each in a subnet of `bits` bits. */
static void add_addresses(int count, int bits)
{
    on_host(me.rank,
            "for n in $(seq 0 %d); do echo address add 10.$((n / 256)).$((n %% 256)).%d/%d dev eth0; done | "
            "ip -batch -",
            count - 1, me.rank + 1, bits);
}

static int count_ways(void)
{
    struct btl_rail rail = {.size = sizeof rail};
    int count = 0;
    while (btl_describe_rail(me.context, me.next, (size_t)count, &rail) == 0)
        count++;
    return count;
}

static void use_the_first_eight(void)
{
    open_and_add_all("rails=all");
    warm_up();
    UNTIL(count_rails(!me.rank, NULL, BTL_RAIL_ACTIVE) == LINK_MAX_RAILS);
    exchange_everything();
    CHECK_EQ(count_ways(), LINK_MAX_RAILS);
}

Test(unit_many_rails, of_nine_nics_are_eight)
{
    static char names[NICS][16], addresses[2 * NICS][24];
    struct network network = {.hosts = 2};
    for (int i = 0; i < 2 * NICS; i++) {
        snprintf(names[i / 2], sizeof *names, "eth%d", i / 2);
        snprintf(addresses[i], sizeof *addresses, "10.0.%d.%d/24", i / 2, i % 2 + 1);
        network.nics[i] = (struct nic){i % 2, names[i / 2], i / 2, addresses[i]};
    }
    RUN_ON_HOSTS(&network, use_the_first_eight, .start = START_BARE);
}

HOSTS_TEST(unit_many_rails, that_all_reach_each_other_give_twelve_ways, TWO_HOSTS, .start = START_BARE)
{
    add_addresses(4, 8);
    open_and_add_all("interface=10.0.0.0/8 " SILENT);
    struct inbox *inbox = open_inbox();
    /* The ways are counted before the peer can speak, since its hello may add one. */
    send_notes(&(struct stream){me.context, me.next, .id = 0}, 1);
    CHECK_EQ(count_ways(), LINK_MAX_WAYS);
    UNTIL(inbox->total == 1);
    exchange_everything();
}

HOSTS_TEST(unit_many_rails, are_chosen_from_more_addresses_than_can_be_listed, TWO_HOSTS, .start = START_BARE)
{
    add_addresses(MAX_CANDIDATES + 1, 24);
    open_and_add_all(NULL);
    warm_up();
    exchange_everything();
    barrier();
    MUST(close_module());
    /* The last address can still be named. */
    open_module("interface=10.1.0.0/24");
}

/* With all its rails, the name of each receiver would make the address too long. */
HOSTS_TEST(unit_many_rails, give_way_to_64_receivers_in_an_address, NETWORK(.hosts = 1), BARE_PROCESS)
{
    struct btl_address address;
    add_addresses(LINK_MAX_RAILS, 24);
    MUST(open_with("receivers=64 contexts=64 posted_receives=2 local=off", 0, 0, &me.module));
    MUST(btl_get_address(me.module, &address));
    CHECK(address.size <= BTL_MAX_ADDRESS_SIZE);
    me.context = btl_context_current(me.module);
    me.next = btl_self(me.module);
    warm_up();
}
