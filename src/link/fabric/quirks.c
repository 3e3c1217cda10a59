#include "link/fabric/quirks.h"
#include "link/link.h"
#include <glob.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { STREAM_PACKET = (32 << 10) + PACKET_OVERHEAD };

// clang-format off
static const struct quirks table[] = {
    {"cxi", .preference = 90, .packet = 16 << 10, .nic_atomics = true, .honest_delivery = true, .receives = 512,
     .no_domain = "this job has no VNI on the NIC; on one node, try srun --network=single_node_vni"},
    {"efa", .preference = 90, .packet = 8 << 10, .honest_delivery = true, .needs_events = true, .own_shm = true,
     .may_emulate = true, .dead_key = EINVAL},
    /* The bare device. Sends to a rank that is computing stay in the one send queue, and can hold up all others. */
    {"efa-direct", .fabric_of = "efa", .preference = 85, .packet = 8 << 10, .honest_delivery = true,
     .needs_events = true, .dead_key = EINVAL, .receives = 1024, .overruns = true, .largest_packet = 8 << 10},
    /* Each insert moves the vector, with no lock against the endpoints that read it. */
    {"opx", .preference = 80, .packet = 8 << 10, .software = true, .private_vector = true, .unsafe_rma = true},
    /* An Omni-Path card has a verbs interface too, which is much slower. */
    {"psm2", .preference = 75, .packet = 8 << 10, .software = true, .dead_key = EINVAL, .costly_contexts = true,
     .honest_delivery = true},
    /* rxm advertises delivery completion, which verbs beneath it does not have, and does atomics in software. */
    {"verbs;ofi_rxm", .preference = 70, .packet = 16 << 10, .closes_dry = true, .largest_inject = 256,
     .orders_reads = true, .reads_events = true, .cm_listener = true},
    /* tcp claims automatic progress but needs polling. A dead peer shows only as -FI_EAGAIN for ever. */
    {"tcp", .preference = 50, .packet = STREAM_PACKET, .software = true, .honest_delivery = true, .sleeps = true,
     .over_sockets = true, .tcp_listener = true, .unlocked_keys = true, .locks_domain = true},
    /* tcp's name in 1.17, where its descriptor is always ready after the first message. */
    {"net", .preference = 50, .packet = STREAM_PACKET, .software = true, .honest_delivery = true,
     .over_sockets = true, .tcp_listener = true, .unlocked_keys = true, .locks_domain = true, .torn_reads = true,
     .signals = true},
    /* Above 16 KiB rxm starts a rendezvous of its own. */
    {"tcp;ofi_rxm", .preference = 40, .packet = 16 << 10, .software = true, .honest_delivery = true, .sleeps = true,
     .over_sockets = true, .tcp_listener = true, .torn_reads = true},
    {"net;ofi_rxm", .preference = 35, .packet = 16 << 10, .software = true, .honest_delivery = true,
     .over_sockets = true, .tcp_listener = true, .torn_reads = true},
    /* psm3 offers itself on any Ethernet interface, where tcp is better tried. */
    {"psm3", .preference = 30, .packet = 8 << 10, .software = true, .dead_key = EINVAL, .costly_contexts = true,
     .honest_delivery = true},
    /* With manual progress it has no descriptor; with automatic progress a round trip takes tens of milliseconds. */
    {"sockets", .preference = 20, .packet = STREAM_PACKET, .software = true, .honest_delivery = true,
     .over_sockets = true, .tcp_listener = true, .lazy_inject = true, .eio_is_reset = true, .peeks = true},
    /* Above 4 KiB a send waits for the receiver, in a queue that one stopped peer blocks for all. Whatever meets
     * a new peer touches every endpoint of the vector, even one that another thread has yet to enable, and crashes. */
    {"shm", .preference = 10, .packet = 4 << 10, .software = true, .honest_delivery = true, .private_vector = true,
     .host_only = true},
    {"udp;ofi_rxd", .refusal = "rxd never completes some reads or failed writes, and stalls under load"},
    {"verbs;ofi_rxd", .refusal = "rxd never completes some reads or failed writes, and stalls under load"},
};
// clang-format on

static const struct quirks unknown = {.name = "", .preference = 15, .packet = 8 << 10};

const struct quirks *quirks_of(const char *provider)
{
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (strcmp(provider, table[i].name) == 0)
            return &table[i];
    return &unknown;
}

const char *quirks_name(const char *provider, const char *fabric)
{
    const struct quirks *row = quirks_of(fabric ? fabric : "");
    return row->fabric_of && strcmp(row->fabric_of, provider) == 0 ? row->name : provider;
}

uint32_t fabric_family_of(const char *provider)
{
    return (uint32_t)hash_bytes(provider, strlen(provider), 0);
}

const char *fabric_family_name(uint32_t family)
{
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (fabric_family_of(table[i].name) == family)
            return table[i].name;
    return NULL;
}

bool fabric_family_is_host_only(uint32_t family)
{
    return family == fabric_family_of("shm");
}

/* With a receive queue for each connection, rxm crashes when one ends with an arrival unread, and pins 2 MiB for each
 * peer. So peers share one queue where the driver is known to have those: rxm would not list a device that lacks them.
 * Either way its own size is 70 to 135 MB for each endpoint, and our credits need far less. */
static void size_rxm_queues(void)
{
    glob_t drivers;
    bool shares = glob("/sys/module/{mlx4_ib,mlx5_ib,bnxt_re,rdma_rxe}", GLOB_BRACE, NULL, &drivers) == 0;
    globfree(&drivers);
    if (shares)
        setenv("FI_OFI_RXM_USE_SRX", "1", 0);
    setenv("FI_OFI_RXM_MSG_RX_SIZE", shares ? "1024" : "128", 0);
}

/* pthread_once passes no argument. */
static _Thread_local bool first_lacks_cache;

static void set_environment(void)
{
    /* libfabric's cache keeps keys alive after fi_close, refuses read-only sources, and misses a raw munmap. cxi
     * alone needs it, or it maps and unmaps the buffer of every packet. */
    if (!first_lacks_cache && access("/sys/class/cxi", F_OK) != 0)
        setenv("FI_MR_CACHE_MAX_COUNT", "0", 0);
    /* tcp otherwise zeroes 16 MiB for each domain, as room for unexpected tagged messages; we send none. */
    setenv("FI_TCP_MAX_RX_SIZE", "256", 0);
    if (!getenv("FI_OFI_RXM_USE_SRX"))
        size_rxm_queues();
    /* cxi otherwise holds each unexpected arrival in the NIC, and can abort when that is full. */
    setenv("FI_CXI_RX_MATCH_MODE", "hybrid", 0);
    /* psm connects inside the first send, and aborts the process if the peer has not answered by then. */
    setenv("FI_PSM2_CONN_TIMEOUT", "300", 0);
    setenv("FI_PSM3_CONN_TIMEOUT", "300", 0);
    /* sockets otherwise sleeps for ten seconds inside a send, between its tries to connect; we do the trying. */
    setenv("FI_SOCKETS_MAX_CONN_RETRY", "1", 0);
    setenv("FI_SOCKETS_CONN_TIMEOUT", "1000", 0);
}

void quirks_set_environment(bool lacks_cache)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    first_lacks_cache = lacks_cache;
    pthread_once(&once, set_environment);
}
