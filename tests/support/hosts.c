#include "hosts.h"
#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The bridges' namespace is kept like a host's, after the last of them. */
enum { SWITCH = MAX_HOSTS };

struct outcome {
    int lines;
    char text[512];
};

/* The test's process fills this in, and the ranks inherit it. */
static struct {
    struct network network;
    struct host {
        pid_t keeper;
        int net, pids;
    } hosts[MAX_HOSTS + 1];
    void (*body)(void);
    enum start start;
} site;

static bool run_list(int host, struct outcome *outcome, const char *format, va_list arguments)
{
    char script[1024], command[sizeof script + 128];
    if (!site.hosts[host].keeper)
        FAIL("there is no host %d", host);
    vsnprintf(script, sizeof script, format, arguments);
    snprintf(command, sizeof command,
             "PATH=$PATH:/usr/sbin:/sbin; unset LD_PRELOAD; nsenter --net=/proc/self/fd/%d sh -e 2>&1 <<'END'\n%s\nEND",
             site.hosts[host].net, script);
    *outcome = (struct outcome){0};
    FILE *shell = popen(command, "re");
    if (!shell)
        return false;
    for (size_t used = 0; fgets(script, sizeof script, shell); used = strlen(outcome->text)) {
        outcome->lines++;
        snprintf(outcome->text + used, sizeof outcome->text - used, "%.*s", (int)(sizeof outcome->text - used - 1),
                 script);
    }
    return pclose(shell) == 0;
}

__attribute__((format(printf, 3, 4))) static bool run(int host, struct outcome *outcome, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    bool succeeded = run_list(host, outcome, format, arguments);
    va_end(arguments);
    return succeeded;
}

int on_host(int host, const char *format, ...)
{
    struct outcome outcome;
    va_list arguments;
    va_start(arguments, format);
    bool succeeded = run_list(host, &outcome, format, arguments);
    va_end(arguments);
    CHECK_THAT(succeeded, "\"%s\" failed on host %d: %s", format, host, outcome.text);
    return outcome.lines;
}

/* Commands inherit the descriptor, which is how they name the namespace. */
static int open_namespace(pid_t pid, const char *kind)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/ns/%s", pid, kind);
    int namespace = open(path, O_RDONLY);
    cr_assert_geq(namespace, 0, "%s: %s", path, strerror(errno));
    return namespace;
}

/* A keeper is process 1 of its host, so that no rank has to be, and everything on the host ends with it. */
static void start_keeper(struct host *host)
{
    pid_t pid = (pid_t)syscall(SYS_clone, CLONE_NEWNET | CLONE_NEWPID | SIGCHLD, 0, 0, 0, 0);
    if (pid < 0)
        cr_skip_test("no network and pid namespaces can be made: %s", strerror(errno));
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        signal(SIGCHLD, SIG_IGN);
        for (;;)
            pause();
    }
    *host = (struct host){pid, open_namespace(pid, "net"), open_namespace(pid, "pid")};
}

static bool plug_in(int index, struct outcome *outcome)
{
    const struct nic *nic = &site.network.nics[index];
    return run(SWITCH, outcome,
               "bridge=segment%d port=port%d\n"
               "ip link show $bridge >/dev/null 2>&1 || ip link add name $bridge up type bridge mcast_snooping 0\n"
               "ip link add name $port up master $bridge type veth peer name %s netns %d",
               nic->segment, index, nic->name, site.hosts[nic->host].keeper) &&
           /* libfabric passes over an interface that has no carrier yet. */
           run(nic->host, outcome,
               "nic=%s\n"
               "for address in %s; do\n"
               "    case $address in *:*) flag=nodad ;; *) flag= ;; esac\n"
               "    ip address add $address dev $nic $flag\n"
               "done\n"
               "ip link set $nic up\n"
               "timeout 10 sh -c \"until ip link show $nic | grep -q 'state UP'; do sleep 0.01; done\"",
               nic->name, nic->addresses ? nic->addresses : "");
}

static void build_site(const struct network *network)
{
    static char addresses[MAX_HOSTS][32];
    struct outcome outcome;
    bool built = true;
    cr_assert(network->hosts > 0 && network->hosts <= MAX_HOSTS);
    site.network = *network;
    start_keeper(&site.hosts[SWITCH]);
    for (int host = 0; host < network->hosts; host++) {
        start_keeper(&site.hosts[host]);
        built = built && run(host, &outcome, "ip link set lo up");
        /* As tests/run does on loopback, since this provider can stall on a small receive buffer. */
        if (built && link_is("sockets"))
            run(host, &outcome, "echo 4096 4194304 8388608 >/proc/sys/net/ipv4/tcp_rmem");
        snprintf(addresses[host], sizeof addresses[host], "192.0.2.%d/24", host + 1);
        if (!network->nics[0].name)
            site.network.nics[host] = (struct nic){host, "eth0", 0, addresses[host]};
    }
    for (int index = 0; index < MAX_NICS && site.network.nics[index].name; index++)
        built = built && plug_in(index, &outcome);
    if (!built)
        cr_skip_test("the hosts' network cannot be built: %s", outcome.text);
}

static void remove_site(void)
{
    for (struct host *host = site.hosts; host <= &site.hosts[SWITCH]; host++) {
        if (!host->keeper)
            continue;
        kill(host->keeper, SIGKILL);
        close(host->net);
        close(host->pids);
    }
    /* A keeper ends only when its host's processes have been reaped, and the orphans among them have come to us. */
    while (wait(NULL) > 0)
        continue;
    memset(&site, 0, sizeof site);
}

int host_of(int rank)
{
    const struct network *network = &site.network;
    return network->hosts ? rank / (network->ranks_per_host ? network->ranks_per_host : 1) % network->hosts : 0;
}

/* Only a child can enter a pid namespace. The rank's first process stays behind, and ends as that child does. */
static void enter_host(void)
{
    const struct host *host = &site.hosts[host_of(me.rank)];
    if (setns(host->net, CLONE_NEWNET) < 0 || setns(host->pids, CLONE_NEWPID) < 0)
        SKIP("a host cannot be entered: %s", strerror(errno));
    pid_t child = fork();
    CHECK(child >= 0);
    if (child > 0) {
        int status;
        CHECK_EQ(waitpid(child, &status, 0), child);
        if (WIFSIGNALED(status)) {
            signal(WTERMSIG(status), SIG_DFL);
            raise(WTERMSIG(status));
        }
        _exit(WEXITSTATUS(status));
    }
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0)
        SKIP("a host cannot have its own /proc: %s", strerror(errno));
}

static void be_hosted_rank(void)
{
    enter_host();
    if (site.start != START_BARE)
        open_module(NULL);
    for (int rank = 0; site.start == START_ADDED && rank < me.ranks; rank++)
        add_rank(rank);
    quiet_barrier();
    site.body();
}

void run_on_hosts(const struct network *network, void (*body)(void), const struct plan *plan)
{
    if (network == THIS_HOST) {
        run_ranks(body, plan);
        return;
    }
    if (link_is("shm") || link_is("verbs"))
        cr_skip_test("%s does not run over a veth pair", link_under_test());
    struct plan bare = *plan;
    bare.start = START_BARE;
    bare.with_fabric = true;
    site.body = body;
    site.start = plan->start;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    build_site(network);
    run_ranks(be_hosted_rank, &bare);
    remove_site();
}

void set_link(int host, const char *nic, bool up)
{
    on_host(host, "ip link set %s %s", nic, up ? "up" : "down");
}

void set_cable(int host, const char *nic, bool plugged)
{
    const struct nic *nics = site.network.nics;
    int index = 0;
    while (index < MAX_NICS && nics[index].name && (nics[index].host != host || strcmp(nics[index].name, nic) != 0))
        index++;
    on_host(SWITCH, "ip link set port%d %s", index, plugged ? "up" : "down");
}

void shape_link(int host, const char *nic, int megabits_per_second)
{
    struct outcome outcome;
    if (!run(host, &outcome, "tc qdisc replace dev %s root tbf rate %dmbit burst 32k latency 200ms", nic,
             megabits_per_second))
        SKIP("a link cannot be shaped: %s", outcome.text);
}

/* ss is silent where the kernel cannot destroy sockets, so this tries it on a listener of our own. */
static void skip_unless_sockets_can_be_destroyed(void)
{
    static atomic_bool known;
    if (known)
        return;
    struct outcome outcome;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    CHECK(listener >= 0 && bind(listener, (void *)&address, sizeof address) == 0 && listen(listener, 1) == 0);
    CHECK_EQ(getsockname(listener, (void *)&address, &(socklen_t){sizeof address}), 0);
    if (!run(host_of(me.rank), &outcome, "ss -HKtln src 127.0.0.1:%d | grep LISTEN", ntohs(address.sin_port)))
        SKIP("ss cannot reset connections here. %s", outcome.text);
    close(listener);
    known = true;
}

static void skip_unless_resets_are_real(void)
{
    if (link_is_shimmed())
        SKIP("under a reset the shim loses what it has completed, which no NIC does");
}

int reset_connections(int host)
{
    skip_unless_resets_are_real();
    skip_unless_sockets_can_be_destroyed();
    return on_host(host, "ss -HKtn state established sport != :%d and dport != :%d 2>/dev/null", ROOT_PORT, ROOT_PORT);
}

void set_firewall(int host, enum firewall firewall)
{
    static const char *const verdicts[] = {[FIREWALL_OPEN] = "accept",
                                           [FIREWALL_DROPS] = "drop",
                                           [FIREWALL_RESETS] = "reject with tcp reset",
                                           [FIREWALL_PROHIBITS] = "reject with icmpx type admin-prohibited"};
    struct outcome outcome;
    if (firewall == FIREWALL_RESETS)
        skip_unless_resets_are_real();
    if (!run(host, &outcome,
             "nft 'flush ruleset; add table inet wall; add chain inet wall in { type filter hook input priority 0; }; "
             "add rule inet wall in iifname != lo meta l4proto tcp %s'",
             verdicts[firewall]))
        SKIP("nftables cannot be used: %s", outcome.text);
}
