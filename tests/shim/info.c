/* The two calls that the shim takes over from libfabric, and its way to the real ones. */
#include "connected/connected.h"
#include <dlfcn.h>

#define API_VERSION FI_VERSION(1, 17)

/* The shim is not linked to libfabric, so that the shells and tools which inherit it do not load that too. */
#define REAL(function) ((__typeof__(&(function)))real_symbol(#function))

static void *real_symbol(const char *name)
{
    void *library = dlopen("libfabric.so.1", RTLD_LAZY | RTLD_NOLOAD);
    void *symbol = library ? dlsym(library, name) : NULL;
    DEMAND(symbol, "libfabric's %s is not loaded", name);
    dlclose(library);
    return symbol;
}

struct fi_info *real_copy(const struct fi_info *info)
{
    return REAL(fi_dupinfo)(info);
}

void real_info_free(struct fi_info *info)
{
    REAL(fi_freeinfo)(info);
}

int real_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
    return REAL(fi_fabric)(attr, fabric, context);
}

static bool allows(const char *wanted, const char *name)
{
    return !wanted || strcmp(wanted, name) == 0;
}

/* A NIC that is not addressed by IP stands on an interface's IPv4 address, and on loopback only if there is
 * no other. */
static bool is_outdone(const struct fi_info *info, const struct fi_info *all)
{
    while (all && strcmp(all->domain_attr->name, "lo") == 0)
        all = all->next;
    return settings.profile->fabric && all && strcmp(info->domain_attr->name, "lo") == 0;
}

/* Lists the plain TCP provider's domains that fit `like`, which may be NULL. */
static struct fi_info *real_infos(const struct fi_info *like)
{
    const char *provider = REAL(fi_version)() < FI_VERSION(1, 18) ? "net" : "tcp";
    bool is_ip = !settings.profile->fabric;
    struct fi_info *hints = real_copy(NULL), *all = NULL, *kept = NULL;
    hints->caps = FI_MSG;
    hints->addr_format = !is_ip ? FI_SOCKADDR_IN : like ? like->addr_format : FI_FORMAT_UNSPEC;
    hints->ep_attr->type = FI_EP_RDM;
    hints->fabric_attr->prov_name = strdup(provider);
    int result = REAL(fi_getinfo)(API_VERSION, NULL, NULL, 0, hints, &all);
    real_info_free(hints);
    if (result < 0)
        return NULL;

    const char *domain = like && like->domain_attr ? like->domain_attr->name : NULL;
    const char *fabric = is_ip && like && like->fabric_attr ? like->fabric_attr->name : NULL;
    for (struct fi_info *info = all, **last = &kept; info; info = info->next) {
        if (allows(provider, info->fabric_attr->prov_name) && allows(domain, info->domain_attr->name) &&
            allows(fabric, info->fabric_attr->name) && (domain || !is_outdone(info, all))) {
            *last = real_copy(info);
            last = &(*last)->next;
        }
    }
    real_info_free(all);
    return kept;
}

struct fi_info *real_info_like(const struct fi_info *info)
{
    struct fi_info *real = real_infos(info);
    DEMAND(real, "a fabric or domain that fi_getinfo did not offer");
    return real;
}

static uint64_t offered_caps(const struct profile *profile)
{
    return FI_MSG | FI_RMA | FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE | FI_LOCAL_COMM |
           FI_REMOTE_COMM | (profile->atomics ? FI_ATOMIC : 0);
}

static enum fi_ep_type endpoint_type(const struct profile *profile)
{
    return profile->connected ? FI_EP_MSG : FI_EP_RDM;
}

/* Hints must accept every mode of the profile, and ask for no order and nothing beyond its limits. */
static bool satisfies(const struct profile *profile, const struct fi_info *hints)
{
    const struct fi_ep_attr *ep = hints->ep_attr;
    const struct fi_tx_attr *tx = hints->tx_attr;
    if ((hints->caps & ~offered_caps(profile)) || (profile->mode & ~hints->mode))
        return false;
    if (hints->domain_attr && (profile->mr_mode & ~hints->domain_attr->mr_mode))
        return false;
    if (ep &&
        ((ep->type != FI_EP_UNSPEC && ep->type != endpoint_type(profile)) || ep->max_msg_size > profile->max_msg_size))
        return false;
    if (tx && (tx->msg_order || tx->inject_size > profile->inject_size))
        return false;
    if (profile->connected && !connected_satisfies(hints))
        return false;
    return !hints->rx_attr || !hints->rx_attr->msg_order;
}

static void rename_to(char **name, const char *text)
{
    free(*name);
    *name = strdup(text);
}

static void disguise(const struct profile *profile, struct fi_info *info, const struct fi_info *hints)
{
    rename_to(&info->fabric_attr->prov_name, profile->provider);
    if (profile->fabric) {
        rename_to(&info->fabric_attr->name, profile->fabric);
        info->addr_format = FI_ADDR_EFA; /* the library treats alike all formats that are not IP or text */
    }
    info->caps = offered_caps(profile);
    info->mode = profile->mode;
    *info->tx_attr = (struct fi_tx_attr){.caps = info->caps,
                                         .mode = info->mode,
                                         .op_flags = hints && hints->tx_attr ? hints->tx_attr->op_flags : 0,
                                         .msg_order = profile->landing == AFTER_ARRIVAL ? FI_ORDER_RAW : 0,
                                         .inject_size = profile->inject_size,
                                         .size = profile->tx_depth,
                                         .iov_limit = 1,
                                         .rma_iov_limit = 1};
    *info->rx_attr =
        (struct fi_rx_attr){.caps = info->caps, .mode = info->mode, .size = profile->rx_depth, .iov_limit = 1};

    struct fi_ep_attr *ep = info->ep_attr;
    ep->type = endpoint_type(profile);
    ep->max_msg_size = profile->max_msg_size;
    ep->max_order_raw_size = profile->landing == AFTER_ARRIVAL ? profile->max_msg_size : profile->ordered_size;
    ep->max_order_war_size = ep->max_order_waw_size = 0;

    struct fi_domain_attr *domain = info->domain_attr;
    domain->threading = hints && hints->domain_attr ? hints->domain_attr->threading : FI_THREAD_SAFE;
    domain->data_progress = FI_PROGRESS_MANUAL;
    domain->av_type = FI_AV_TABLE;
    domain->mr_mode = profile->mr_mode;
    domain->mr_key_size = profile->key_size;
    domain->mr_iov_limit = 1;
    /* verbs lists many contexts, though it has no scalable endpoints. */
    domain->max_ep_tx_ctx = domain->max_ep_rx_ctx = profile->free_contexts || profile->connected ? 160 : 1;
    domain->cq_data_size = 0;
    if (profile->connected && hints)
        connected_grant(info, hints);
}

static bool asks_for(const struct profile *profile, const struct fi_info *hints)
{
    const char *name = hints && hints->fabric_attr ? hints->fabric_attr->prov_name : NULL;
    return profile && (allows(name, "tcp") || allows(name, "net") || allows(name, profile->provider));
}

/* The name of a core provider also brings what is layered over it. */
static bool is_ours(const struct fi_info *hints)
{
    return settings.profile && (asks_for(settings.profile, hints) || asks_for(settings.profile->core, hints));
}

/* Appends a profile's offers, and returns the new end of the list. */
static struct fi_info **offer(const struct profile *profile, uint32_t version, const struct fi_info *hints,
                              struct fi_info **end)
{
    for (*end = !hints || satisfies(profile, hints) ? real_infos(hints) : NULL; *end; end = &(*end)->next) {
        disguise(profile, *end, hints);
        (*end)->fabric_attr->api_version = version;
    }
    return end;
}

EXPORT int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
                      const struct fi_info *hints, struct fi_info **info)
{
    if (inside_shim)
        return REAL(fi_getinfo)(version, node, service, flags, hints, info);
    LOCKED;
    settings_load();
    if (!is_ours(hints))
        return REAL(fi_getinfo)(version, node, service, flags, hints, info);
    if (FI_VERSION_LT(REAL(fi_version)(), version))
        return -FI_ENOSYS;
    const char *other = settings.profile->also_offers;
    struct fi_info **end = other ? offer(profile_called(other), version, hints, info) : info;
    if (asks_for(settings.profile->core, hints))
        end = offer(settings.profile->core, version, hints, end);
    offer(settings.profile, version, hints, end);
    return *info ? 0 : -FI_ENODATA;
}

EXPORT int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
    if (inside_shim)
        return real_fabric(attr, fabric, context);
    LOCKED;
    if (!settings.profile || (strcmp(attr->prov_name, settings.profile->provider) != 0 && !is_connected_fabric(attr)))
        return real_fabric(attr, fabric, context);
    if (settings.profile->also_offers && strcmp(attr->name, settings.profile->also_offers) == 0)
        settings.profile = profile_called(attr->name);
    return fabric_open(attr, fabric, context);
}
