/* What opening does with a link or a NIC that refuses, with a provider for one host, and with a range of ports. */
#include "support/local_link.h"
#include "support/output.h"
#include "support/rails.h"
#include "support/shell.h"
#include <arpa/inet.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/syscall.h>

HOSTS_TEST(unit_fabric_open, shm_refuses_a_peer_on_another_host, TWO_HOSTS, .start = START_BARE)
{
    /* The provider names its files by pid, which is the same on both hosts. */
    CHECK_EQ(mount("shm", "/dev/shm", "tmpfs", 0, NULL), 0);
    open_module("provider=shm");
    struct btl_address address = address_of(!me.rank);
    btl_endpoint *peer;
    REFUSED(btl_add_procs(me.module, 1, &address, &peer, NULL), -EPROTO, "different hosts");
    CHECK_CONTAINS(btl_last_error(), "shm");
    CHECK(!peer);
}

RANKS_TEST(unit_fabric_open, goes_on_without_the_local_link_unless_it_is_named, .start = START_BARE)
{
    unsetenv("BTL_PROVIDER");
    unsetenv("BTL_LOCAL");
    catch_output();
    if (me.rank == 0) {
        filter_calls((const int[]){SYS_memfd_create}, 1, SECCOMP_RET_ERRNO | ENOSYS);
        CHECK(open_with(LOCAL, 0, 0, &me.module) < 0);
        CHECK_CONTAINS(btl_last_error(), "local=off");
    }
    open_module("log_level=warn");
    const char *log = caught_output();
    if (me.rank == 0) {
        CHECK_CONTAINS(log, "no local link");
        CHECK_CONTAINS(log, strerror(ENOSYS));
    }
    add_rank(0);
    add_rank(1);
    exchange_everything();
    CHECK_LINK(!me.rank, "fabric");
}

/* Under ports=20000, the NIC with this address is then listed but cannot open. */
static void occupy_port(const char *address)
{
    struct sockaddr_in place = {.sin_family = AF_INET, .sin_port = htons(20000), .sin_addr.s_addr = inet_addr(address)};
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    CHECK(listener >= 0 && bind(listener, (void *)&place, sizeof place) == 0 && listen(listener, 1) == 0);
}

HOSTS_TEST(unit_fabric_open, passes_over_a_nic_that_refuses_unless_it_alone_is_named, &two_links, .start = START_BARE)
{
    drop_automatic_addresses();
    if (me.rank == 0) {
        occupy_port("192.0.2.1");
        REFUSED(open_with("ports=20000 interface=eth0", 0, 0, &me.module), -EADDRINUSE, "ports parameter");
    }
    catch_output();
    open_and_add_all("ports=20000 interface=eth0,eth1 log_level=warn");
    const char *log = caught_output();
    if (me.rank == 0) {
        CHECK_CONTAINS(log, "passing over");
        CHECK_CONTAINS(log, "eth0");
        CHECK_CONTAINS(log, "no port from 20000");
    }
    exchange_everything();
    CHECK_RAIL(!me.rank, "eth1", "198.51.100.");
}

static void skip_if_shimmed(void)
{
    if (link_is_shimmed())
        SKIP("the shim chooses its own ports");
}

HOSTS_TEST(ports, are_all_that_a_firewall_must_open, NETWORK(.hosts = 2, .ranks_per_host = 2), .ranks = 4,
           .start = START_BARE)
{
    skip_if_shimmed();
    if (me.rank % 2 == 0) {
        set_firewall(host_of(me.rank), FIREWALL_OPEN);
        on_host(host_of(me.rank), "nft 'insert rule inet wall in tcp flags == syn tcp dport != 20000-20003 drop'");
    }
    open_and_add_all("ports=20000-20003 receivers=2");
    exchange_everything();
    CHECK_EQ(on_host(host_of(me.rank), "ss -Htln sport ge :20000 and sport le :20003"), 4);
    CHECK_EQ(on_host(host_of(me.rank), "ss -Htln"), 4);
}

HOSTS_TEST(ports, that_run_out_are_named_and_are_free_again_after_close, NETWORK(.hosts = 1), BARE_PROCESS)
{
    skip_if_shimmed();
    drop_automatic_addresses();
    btl_module *another;
    open_module("interface=eth0 ports=20000-20001 receivers=2");
    REFUSED(open_with("interface=eth0 ports=20000-20001", 0, 0, &another), -EADDRINUSE, "20000 to 20001");
    MUST(close_module());
    REFUSED(open_with("interface=eth0 ports=20000-20001 receivers=3", 0, 0, &another), -EADDRINUSE, "ports parameter");
    open_module("interface=eth0 ports=20000-20001 receivers=2");
}
