/* Runs the ranks of a test on several hosts, and makes faults in the network between them.
 *
 *     HOSTS_TEST(suite, name, TWO_HOSTS, .params = "credits=1")
 *     {
 *         if (me.rank == 0)
 *             shape_link(0, "eth0", 10);
 *         ...
 *     }
 *
 * A host has network, pid and mount namespaces of its own. Its interfaces are veth pairs to bridges, which stand in one
 * more namespace, so nothing here touches the machine's own network.
 *
 * Ranks on hosts cannot use pid_of, kill_rank or stop_rank. A victim kills itself, and rank_ended tells of it. */
#pragma once
#include "harness.h"

enum { MAX_HOSTS = 8, MAX_NICS = 32 };

/** A port for a job's root, whose connections reset_connections spares. */
enum { ROOT_PORT = 7000 };

struct nic {
    int host;
    const char *name;
    int segment;           /* interfaces of one segment share a bridge */
    const char *addresses; /* such as "192.0.2.1/24 2001:db8::1/64", or NULL */
};

struct network {
    int hosts;
    int ranks_per_host;        /* default 1; consecutive ranks share a host, and the hosts take turns */
    struct nic nics[MAX_NICS]; /* by default host h has eth0, with 192.0.2.(h + 1)/24 on segment 0 */
};

#define NETWORK(...) (&(const struct network){__VA_ARGS__})
#define TWO_HOSTS NETWORK(.hosts = 2)
#define THIS_HOST NULL

/** As run_ranks, on the hosts of `network`, or with THIS_HOST where the test itself runs. It skips the test where the
 * link or the machine cannot have such hosts. */
void run_on_hosts(const struct network *network, void (*body)(void), const struct plan *plan);

#define RUN_ON_HOSTS(network, body, ...) run_on_hosts(network, body, &(const struct plan){__VA_ARGS__})

/** As RANKS_TEST, on hosts. */
#define HOSTS_TEST(suite, name, network, ...)                      \
    static void suite##_##name##_body(void);                       \
    Test(suite, name)                                              \
    {                                                              \
        RUN_ON_HOSTS(network, suite##_##name##_body, __VA_ARGS__); \
    }                                                              \
    static void suite##_##name##_body(void)

/* Any thread of any rank may make the calls below, for any host. They make no progress. */

int host_of(int rank);

/** Runs a shell command, given as for printf, in a host's network. It must succeed. Returns how many lines
 * it printed. */
int on_host(int host, const char *format, ...) __attribute__((format(printf, 2, 3)));

/** Takes an interface down, so that its host has no route through it, or brings it up again. */
void set_link(int host, const char *nic, bool up);

/** Pulls an interface's cable out of its bridge, so that it loses its carrier, or plugs it in again. */
void set_cable(int host, const char *nic, bool plugged);

/** Limits what leaves through an interface. */
void shape_link(int host, const char *nic, int megabits_per_second);

/** Resets a host's established TCP connections, and returns how many there were. */
int reset_connections(int host);

/** What a host's firewall does with each TCP packet that comes from another. */
enum firewall {
    FIREWALL_OPEN,
    FIREWALL_DROPS,
    FIREWALL_RESETS,    /* answers as a closed port does */
    FIREWALL_PROHIBITS, /* answers by ICMP */
};

void set_firewall(int host, enum firewall firewall);
