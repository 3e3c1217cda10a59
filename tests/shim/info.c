/* The two calls that the shim takes over from libfabric, and its way to the real ones. */
#include "shim.h"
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

static struct fi_info *real_copy(const struct fi_info *info)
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

/* Passes on a caller's hints, whose layout is that of the headers. Newer releases keep 1.17's under an older symbol. */
static int callers_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
                           const struct fi_info *hints, struct fi_info **info)
{
    __typeof__(&fi_getinfo) getinfo = NULL;
    if (FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION) < FI_VERSION(1, 20))
        getinfo = dlvsym(RTLD_NEXT, "fi_getinfo", "FABRIC_1.3");
    return (getinfo ? getinfo : REAL(fi_getinfo))(version, node, service, flags, hints, info);
}

static bool allows(const char *wanted, const char *name)
{
    return !wanted || strcmp(wanted, name) == 0;
}

/* Lists the plain TCP provider's domains that fit `like`, which may be NULL. */
static struct fi_info *real_infos(const struct fi_info *like)
{
    const char *provider = REAL(fi_version)() < FI_VERSION(1, 18) ? "net" : "tcp";
    struct fi_info *hints = real_copy(NULL), *all = NULL, *kept = NULL;
    hints->caps = FI_MSG;
    hints->addr_format = like ? like->addr_format : FI_FORMAT_UNSPEC;
    hints->ep_attr->type = FI_EP_RDM;
    hints->fabric_attr->prov_name = strdup(provider);
    int result = REAL(fi_getinfo)(API_VERSION, NULL, NULL, 0, hints, &all);
    real_info_free(hints);
    if (result < 0)
        return NULL;

    const char *domain = like && like->domain_attr ? like->domain_attr->name : NULL;
    const char *fabric = like && like->fabric_attr ? like->fabric_attr->name : NULL;
    for (struct fi_info *info = all, **last = &kept; info; info = info->next) {
        if (allows(provider, info->fabric_attr->prov_name) && allows(domain, info->domain_attr->name) &&
            allows(fabric, info->fabric_attr->name)) {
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

static uint64_t offered_caps(void)
{
    return FI_MSG | FI_RMA | FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE | FI_LOCAL_COMM |
           FI_REMOTE_COMM | (settings.profile->atomics ? FI_ATOMIC : 0);
}

/* Hints must accept every mode of the profile, and ask for no order and nothing beyond its limits. */
static bool satisfies(const struct fi_info *hints)
{
    const struct profile *profile = settings.profile;
    const struct fi_ep_attr *ep = hints->ep_attr;
    const struct fi_tx_attr *tx = hints->tx_attr;
    if ((hints->caps & ~offered_caps()) || (profile->mode & ~hints->mode))
        return false;
    if (hints->domain_attr && (profile->mr_mode & ~hints->domain_attr->mr_mode))
        return false;
    if (ep && ((ep->type != FI_EP_UNSPEC && ep->type != FI_EP_RDM) || ep->max_msg_size > profile->max_msg_size))
        return false;
    if (tx && (tx->msg_order || tx->inject_size > profile->inject_size))
        return false;
    return !hints->rx_attr || !hints->rx_attr->msg_order;
}

static void disguise(struct fi_info *info, const struct fi_info *hints)
{
    const struct profile *profile = settings.profile;
    free(info->fabric_attr->prov_name);
    info->fabric_attr->prov_name = strdup(profile->name);
    info->caps = offered_caps();
    info->mode = profile->mode;
    *info->tx_attr = (struct fi_tx_attr){.caps = info->caps,
                                         .mode = info->mode,
                                         .op_flags = hints && hints->tx_attr ? hints->tx_attr->op_flags : 0,
                                         .inject_size = profile->inject_size,
                                         .size = TX_DEPTH,
                                         .iov_limit = 1,
                                         .rma_iov_limit = 1};
    *info->rx_attr = (struct fi_rx_attr){.caps = info->caps, .mode = info->mode, .size = RX_DEPTH, .iov_limit = 1};

    struct fi_ep_attr *ep = info->ep_attr;
    ep->max_msg_size = profile->max_msg_size;
    ep->max_order_raw_size = ep->max_order_war_size = ep->max_order_waw_size = 0;

    struct fi_domain_attr *domain = info->domain_attr;
    domain->threading = FI_THREAD_SAFE;
    domain->data_progress = FI_PROGRESS_MANUAL;
    domain->av_type = FI_AV_TABLE;
    domain->mr_mode = profile->mr_mode;
    domain->mr_key_size = sizeof(uint32_t);
    domain->mr_iov_limit = domain->max_ep_tx_ctx = domain->max_ep_rx_ctx = 1;
    domain->cq_data_size = 0;
}

static bool is_ours(const struct fi_info *hints)
{
    const char *name = hints && hints->fabric_attr ? hints->fabric_attr->prov_name : NULL;
    return settings.profile && (allows(name, "tcp") || allows(name, "net") || allows(name, settings.profile->name));
}

EXPORT int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
                      const struct fi_info *hints, struct fi_info **info)
{
    if (inside_shim)
        return REAL(fi_getinfo)(version, node, service, flags, hints, info);
    LOCKED;
    settings_load();
    if (!is_ours(hints))
        return callers_getinfo(version, node, service, flags, hints, info);
    *info = !hints || satisfies(hints) ? real_infos(hints) : NULL;
    for (struct fi_info *each = *info; each; each = each->next)
        disguise(each, hints);
    return *info ? 0 : -FI_ENODATA;
}

EXPORT int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
    if (inside_shim)
        return real_fabric(attr, fabric, context);
    LOCKED;
    if (!settings.profile || strcmp(attr->prov_name, settings.profile->name) != 0)
        return real_fabric(attr, fabric, context);
    return fabric_open(attr, fabric, context);
}
