/* What each provider demands and lacks, as read from libfabric 2.1 and 2.6. Where those differ, the stricter stands. */
#include "shim.h"

enum { PINNED = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY };

// clang-format off
#define PSM(called) \
    {called, called, called, .name_size = 16, .mode = FI_CONTEXT, .key_size = 8, .inject_size = 64, \
     .max_msg_size = UINT32_MAX, .tx_depth = SIZE_MAX, .rx_depth = SIZE_MAX, .free_contexts = 8, \
     .ordered_size = 4096, .bad_key = FI_EINVAL, .atomics = true, .software = true}

/* rxm leaves registrations and RMA to verbs, so these hold for both. */
#define VERBS .mr_mode = PINNED, .key_size = 4, .max_msg_size = 1 << 30, .landing = AFTER_ARRIVAL, .bad_key = FI_EIO
#define RXM \
    "verbs;ofi_rxm", VERBS, .inject_size = 16 << 10, .tx_depth = 128, .rx_depth = 2048, .atomics = true, \
    .queue_for_each_peer = true

/* This one was read from 1.17 and 2.6. The few atomics of the NIC are left out, since the library takes none. */
static const struct profile bare_verbs = {
    "connected", "verbs", VERBS, .inject_size = 256, .tx_depth = 384, .rx_depth = 384, .default_queue = 1024,
    .connected = true};

static const struct profile profiles[] = {
    {"verbs", RXM},
    {"connected", RXM, .core = &bare_verbs},
    {"efa", "efa", "efa", .also_offers = "efa-direct", .name_size = 32, .mr_mode = PINNED, .key_size = 4,
     .inject_size = 4096, .max_msg_size = SIZE_MAX, .tx_depth = 4096, .rx_depth = 8192, .bad_key = FI_EINVAL,
     .atomics = true, .emulates = true, .event_queue = true},
    {"efa-direct", "efa", "efa-direct", .name_size = 32, .mr_mode = PINNED, .mode = FI_CONTEXT2, .key_size = 4,
     .inject_size = 32, .max_msg_size = 1 << 30, .max_send = 8928, .tx_depth = 4096, .rx_depth = 8192,
     .default_queue = 1024, .bad_key = FI_EINVAL, .event_queue = true, .knows_initiators = true},
    {"cxi", "cxi", "cxi", .name_size = 8, .mr_mode = FI_MR_ENDPOINT | FI_MR_ALLOCATED | FI_MR_PROV_KEY, .key_size = 8,
     .inject_size = 192, .max_msg_size = UINT32_MAX, .tx_depth = 1024, .rx_depth = 1024, .match_entries = 1024,
     .bad_key = FI_EIO, .atomics = true},
    {"opx", "opx", "opx", .name_size = 8, .mode = FI_CONTEXT2, .key_size = 8, .inject_size = 16,
     .max_msg_size = UINT32_MAX, .tx_depth = SIZE_MAX, .rx_depth = SIZE_MAX, .landing = AFTER_LEAVING, .software = true,
     .unlocked_tables = true},
    PSM("psm2"),
    PSM("psm3"),
    /* No real provider: one that the library has no row for, with small limits and narrow keys of the caller's. */
    {"unknown", "unheard_of", .mr_mode = PINNED & ~FI_MR_PROV_KEY, .mode = FI_CONTEXT2, .key_size = 4,
     .inject_size = 192, .max_msg_size = 128 << 10, .tx_depth = 64, .rx_depth = 1024, .ordered_size = SIZE_MAX,
     .landing = AFTER_LEAVING, .bad_key = FI_EACCES, .atomics = true, .queue_for_each_peer = true},
};
// clang-format on

const struct profile *profile_called(const char *name)
{
    for (size_t i = 0; i < sizeof profiles / sizeof *profiles; i++)
        if (strcmp(profiles[i].name, name) == 0)
            return &profiles[i];
    breach("no profile is called %s", name);
}

bool device_lacks(const char *what)
{
    return strcmp(settings.lacks, what) == 0;
}

/* The device is one of the first EFA parts, whose RDMA is off below API 1.18. */
bool is_emulated(const struct domain *domain, enum kind kind)
{
    return settings.profile->emulates &&
           (kind == ATOMIC || FI_VERSION_LT(domain->fabric->fid.api_version, FI_VERSION(1, 18)) ||
            device_lacks("rdma") || (kind == WRITE && device_lacks("write")));
}
