/* Where rank 0 listens and how the others find it. Each rank has an /etc/hosts of its own, and all share a private
 * network. */
#include "support/joined.h"
#include "support/shell.h"
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#define PORT "7000"
#define IP "PATH=$PATH:/usr/sbin:/sbin; "

/* Returns a descriptor that appends to what this rank now sees at `path`. */
static int replace_file(const char *path, const char *text)
{
    char name[] = "/tmp/btlofi-etc-XXXXXX";
    int file = MUST(mkstemp(name));
    MUST(dprintf(file, "%s", text));
    int status = mount(name, path, "none", MS_BIND, NULL);
    unlink(name);
    if (status < 0)
        SKIP("%s cannot be replaced", path);
    return file;
}

/* Returns a descriptor that appends to this rank's /etc/hosts. */
static int isolate(const char *hosts)
{
    if (unshare(CLONE_NEWNS | (me.rank == 0 ? CLONE_NEWNET : 0)) < 0 ||
        mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL) < 0)
        SKIP("no namespace can be made: %s", strerror(errno));
    if (me.rank == 0)
        SHELL(0, IP "ip link set lo up");
    quiet_barrier();
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/ns/net", pid_of(0));
    int network = MUST(open(path, O_RDONLY));
    MUST(setns(network, CLONE_NEWNET));
    close(network);
    quiet_barrier();
    close(replace_file("/etc/nsswitch.conf", "hosts: files\n"));
    setenv("RESOLV_MULTI", "on", 1);
    return replace_file("/etc/hosts", hosts);
}

static void need_ipv6(void)
{
    if (access("/proc/net/if_inet6", F_OK) < 0)
        SKIP("this kernel has no IPv6");
}

/* Adds the interface `wire`, on which 192.0.2.2 swallows whatever is sent to it. */
static void add_wire(void)
{
    if (me.rank == 0 && *SHELL(0, IP "ip link add wire type veth peer name far || true"))
        SKIP("no veth pair can be made");
    if (me.rank == 0)
        SHELL(0, IP "ip address add 192.0.2.1/24 dev wire && ip link set wire up && ip link set far up && "
                    "ip neighbour add 192.0.2.2 lladdr 02:00:00:00:00:02 dev wire");
    quiet_barrier();
}

static int join_at(const char *host, const char *more)
{
    return try_join(NULL, "root=%s:" PORT " rank=%d size=%d %s", host, me.rank, me.ranks, more);
}

static void meet_at(const char *host)
{
    MUST(join_at(host, ""));
    MUST(leave_our_job());
}

RANKS_TEST(unit_root_name, is_met_in_both_families_whatever_it_means_at_home, .ranks = 3, .start = START_BARE)
{
    static const char *const hosts[] = {"127.0.0.5 first\n", "127.0.0.9 first\n", "::1 first\n"};
    need_ipv6();
    isolate(hosts[me.rank]);
    if (me.rank == 0)
        SHELL(0, "echo 1 >/proc/sys/net/ipv6/bindv6only");
    meet_at("first");
}

RANKS_TEST(unit_root_name, may_resolve_late_and_never_for_rank_0, .start = START_BARE)
{
    int hosts = isolate("");
    if (me.rank == 1 && fork() == 0) {
        usleep(1500 * 1000);
        _exit(dprintf(hosts, "127.0.0.9 job_first-0.example\n") < 0);
    }
    meet_at("job_first-0.example");
}

RANKS_TEST(unit_root_name, is_resolved_again_when_its_address_is_stale, .start = START_BARE)
{
    int hosts = isolate("192.0.2.9 first\n");
    if (me.rank == 1 && fork() == 0) {
        usleep(1500 * 1000);
        _exit(pwrite(hosts, "127.0.0.9", 9, 0) < 0);
    }
    meet_at("first");
}

RANKS_TEST(unit_root_name, keeps_a_literal_and_localhost_narrow, .start = START_BARE)
{
    static const char *const roots[] = {"127.0.0.1", "localhost"};
    isolate("127.0.0.1 localhost\n");
    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        if (me.rank == 1) {
            QUIETLY_UNTIL(strstr(SHELL(0, IP "ss -ltn"), ":" PORT " "));
            REFUSED(join_at("127.0.0.9", "job_timeout=100ms"), -ETIMEDOUT, "127.0.0.9: Connection refused");
        }
        meet_at(roots[i]);
    }
}

/* Makes 198.51.100.1 ours. Its source address shares no long prefix with it, so the resolver ranks it
 * after 192.0.2.2. */
static void add_route_to_ourselves(void)
{
    if (me.rank == 0)
        SHELL(0, IP "ip route add local 198.51.100.1 dev lo src 192.0.2.1");
    quiet_barrier();
}

RANKS_TEST(unit_root_name, costs_a_second_for_a_dead_address, .start = START_BARE, .params = "interface=lo")
{
    isolate("192.0.2.2 first\n198.51.100.1 first\n");
    add_wire();
    add_route_to_ourselves();
    if (me.rank == 1) {
        REFUSED(join_at("first", "job_timeout=2s"), -ETIMEDOUT,
                "192.0.2.2: Connection timed out; 198.51.100.1: Connection refused");
    }
    quiet_barrier();
    double start = now();
    MUST(join_at("first", ""));
    CHECK(now() - start < 4 * slowness());
    MUST(leave_our_job());
}

RANKS_TEST(unit_root_name, may_lead_to_another_job_first, .ranks = 3, .start = START_BARE, .victims = 1 << 2)
{
    isolate("127.0.0.1 first\n127.0.0.9 first\n");
    if (me.rank == 2)
        FAIL("the other job gave %d", try_join(NULL, "root=127.0.0.1:" PORT " rank=0 size=2 job_key=other"));
    while (me.rank == 1 && strcmp(SHELL(0, IP "ss -ltn | grep -c ':" PORT " ' || true"), "2\n") != 0)
        usleep(10 * 1000);
    MUST(try_join(NULL, "root=%s:" PORT " rank=%d size=2 job_key=ours", me.rank ? "first" : "127.0.0.9", me.rank));
    MUST(leave_our_job());
}

RANKS_TEST(unit_root_name, may_be_link_local_with_a_scope, .start = START_BARE, .params = "interface=lo")
{
    need_ipv6();
    isolate("");
    add_wire();
    if (me.rank == 0)
        SHELL(0, IP "ip address add fe80::1/64 dev wire nodad");
    quiet_barrier();
    meet_at("[fe80::1%wire]");
}

RANKS_TEST(unit_root_name, that_never_resolves_is_in_the_error, BARE_PROCESS)
{
    isolate("");
    REFUSED(try_join(NULL, "root=first:" PORT " rank=1 size=2 job_timeout=100ms"), -ETIMEDOUT,
            "first cannot be resolved");
}

RANKS_TEST(unit_root_name, that_cannot_be_a_host_fails_at_once, .start = START_BARE)
{
    static const char *const hosts[] = {"[]", "a..b", ".a", "tcp://a", "127.0.0.256", "[::1", "${HOST}", "a,b"};
    isolate("");
    for (size_t i = 0; i < COUNT_OF(hosts); i++)
        REFUSED(join_at(hosts[i], ""), -EINVAL, "neither an address nor a name");
    REFUSED(join_at("[fe80::1]", ""), -EINVAL, "name its interface");
    REFUSED(join_at("[fe80::1%absent]", ""), -EINVAL, "interface of this host");
    REFUSED(join_at("", ""), -EINVAL, "HOST:PORT");
    REFUSED(try_join(NULL, "root=first:+1 rank=%d size=2", me.rank), -EINVAL, "HOST:PORT");
}
