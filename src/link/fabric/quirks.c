#include "link/fabric/quirks.h"
#include "link/link.h"

enum { STREAM_PACKET = (32 << 10) + PACKET_OVERHEAD };

// clang-format off
static const struct quirks table[] = {
    {"cxi", .preference = 90, .packet = 16 << 10, .nic_atomics = true, .honest_delivery = true, .receives = 512,
     .reads_variables = true,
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
     .honest_delivery = true, .reads_variables = true},
    /* From 1.19 nothing keeps its completion queue from overrunning. */
    {"verbs", .preference = 71, .packet = 16 << 10, .connects = true, .sleeps = true, .receives = 512, .overruns = true,
     .orders_reads = true, .enters_kernel = true, .unforkable = true},
    /* For NICs that cannot share receives. rxm advertises delivery completion, which verbs beneath it does not have. */
    {"verbs;ofi_rxm", .preference = 70, .packet = 16 << 10, .closes_dry = true, .largest_inject = 256,
     .orders_reads = true, .enters_kernel = true, .reads_variables = true, .unforkable = true},
    /* tcp claims automatic progress but needs polling. */
    {"tcp", .preference = 50, .packet = STREAM_PACKET, .software = true, .honest_delivery = true, .connects = true,
     .over_sockets = true, .unlocked_keys = true},
    /* tcp's name in 1.17, where a queue's descriptor is always ready after its first entry. */
    {"net", .preference = 50, .packet = STREAM_PACKET, .software = true, .honest_delivery = true, .connects = true,
     .over_sockets = true, .unlocked_keys = true, .torn_reads = true, .sleeps_on_events = true},
    /* Above 16 KiB rxm starts a rendezvous of its own. A dead peer shows only as -FI_EAGAIN for ever. */
    {"tcp;ofi_rxm", .preference = 40, .packet = 16 << 10, .software = true, .honest_delivery = true, .sleeps = true,
     .over_sockets = true, .torn_reads = true},
    {"net;ofi_rxm", .preference = 35, .packet = 16 << 10, .software = true, .honest_delivery = true,
     .over_sockets = true, .torn_reads = true},
    /* psm3 offers itself on any Ethernet interface, where tcp is better tried. */
    {"psm3", .preference = 30, .packet = 8 << 10, .software = true, .dead_key = EINVAL, .costly_contexts = true,
     .honest_delivery = true, .reads_variables = true},
    /* With manual progress it has no descriptor; with automatic progress a round trip takes tens of milliseconds. */
    {"sockets", .preference = 20, .packet = STREAM_PACKET, .software = true, .honest_delivery = true,
     .over_sockets = true, .lazy_inject = true, .eio_is_reset = true, .reads_variables = true,
     .one_send_queue = true},
    /* Above 4 KiB a send waits for the receiver, in a queue that one stopped peer blocks for all. Whatever meets
     * a new peer touches every endpoint of the vector, even one that another thread has yet to enable, and crashes. */
    {"shm", .preference = 10, .packet = 4 << 10, .software = true, .honest_delivery = true, .private_vector = true,
     .host_only = true, .unchecked_reads = true},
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
