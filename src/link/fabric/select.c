/* What libfabric candidates, and which of it we take. */
#include "base/log.h"
#include "link/fabric/fabric.h"
#include <btl/region.h>
#include <stdlib.h>
#include <strings.h>

enum { MAX_CANDIDATES = 256 };

/* One entry for each provider and NIC. */
struct candidates {
    struct fi_info *list;
    size_t count;
    struct fi_info *infos[MAX_CANDIDATES];
    const char *refusals[MAX_CANDIDATES];
    struct fi_info *chosen;
};

static const char *provider_of(const struct fi_info *info)
{
    return info->fabric_attr->prov_name;
}

static bool names_some(const char *list)
{
    return list && *list && *list != '^';
}

bool fabric_provider_is_named(const struct params *params)
{
    return names_some(params->provider) || names_some(getenv("FI_PROVIDER"));
}

/* "tcp" names tcp and tcp;ofi_rxm, and "ofi_rxm" names all that is layered under it. */
static bool is_called(const char *provider, const char *word, size_t length)
{
    const char *layer = strchr(provider, ';');
    if (strncasecmp(provider, word, length) == 0 && (!provider[length] || provider[length] == ';'))
        return true;
    return layer && strncasecmp(layer + 1, word, length) == 0 && !layer[1 + length];
}

static bool list_allows(const char *list, const char *provider)
{
    bool avoids = *list == '^';
    if (!*list)
        return true;
    while (*(list += strspn(list, "^, \t"))) {
        size_t length = strcspn(list, ", \t");
        if (is_called(provider, list, length))
            return !avoids;
        list += length;
    }
    return avoids;
}

static struct fi_info *make_hints(const struct fabric_wish *wish, const char *provider)
{
    struct fi_info *hints = fi_allocinfo();
    if (!hints)
        return NULL;
    hints->caps = FI_MSG | FI_RMA;
    /* Only what we honour: rxm turns FI_BUFFERED_RECV on if it is offered. */
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
    hints->domain_attr->threading = wish->threads ? FI_THREAD_SAFE : FI_THREAD_DOMAIN;
    hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    if (provider && !(hints->fabric_attr->prov_name = strdup(provider))) {
        fi_freeinfo(hints);
        return NULL;
    }
    return hints;
}

static bool same_candidate(const struct fi_info *a, const struct fi_info *b)
{
    return strcmp(provider_of(a), provider_of(b)) == 0 && strcmp(a->domain_attr->name, b->domain_attr->name) == 0;
}

static const char *refusal_of(const struct params *params, const struct fi_info *info, bool asked_by_name)
{
    const struct quirks *quirks = quirks_of(provider_of(info));
    if (!asked_by_name && !list_allows(params->provider, provider_of(info)))
        return "the provider parameter leaves it out";
    if (quirks->refusal)
        return quirks->refusal;
    if (*params->interface && !quirks->host_only && !fabric_nic_is_named(info, params->interface))
        return "the interface parameter names another NIC";
    if (info->domain_attr->mr_key_size > sizeof(uint64_t))
        return "its keys are longer than 64 bits";
    return NULL;
}

static size_t find_candidate(const struct candidates *candidates, const struct fi_info *info)
{
    size_t i = 0;
    while (i < candidates->count && !same_candidate(candidates->infos[i], info))
        i++;
    return i;
}

/* A NIC is listed once for each of its addresses; IPv4 is the one that is surest to be routed. */
static void add_candidate(struct candidates *candidates, struct fi_info *info, const char *refusal)
{
    size_t i = find_candidate(candidates, info);
    if (i == MAX_CANDIDATES)
        return;
    if (i == candidates->count)
        candidates->count++;
    else if (refusal || (!candidates->refusals[i] &&
                         (candidates->infos[i]->addr_format != FI_SOCKADDR_IN6 || info->addr_format != FI_SOCKADDR_IN)))
        return;
    candidates->infos[i] = info;
    candidates->refusals[i] = refusal;
}

static unsigned merit(const struct fi_info *info)
{
    return 4 * quirks_of(provider_of(info))->preference + (fabric_nic_is_loopback(info) ? 0U : 2U) +
           (info->addr_format == FI_SOCKADDR_IN6 ? 0U : 1U);
}

static struct fi_info *best_candidate(const struct candidates *candidates, uint64_t spread)
{
    struct fi_info *best = NULL, *equals[MAX_CANDIDATES];
    for (size_t i = 0; i < candidates->count; i++)
        if (!candidates->refusals[i] && (!best || merit(candidates->infos[i]) > merit(best)))
            best = candidates->infos[i];
    if (!best)
        return NULL;
    /* Only NICs on the same network: processes that are spread over two could not reach each other. */
    size_t count = 0;
    for (size_t i = 0; i < candidates->count; i++) {
        struct fi_info *info = candidates->infos[i];
        if (!candidates->refusals[i] && strcmp(provider_of(info), provider_of(best)) == 0 &&
            strcmp(info->fabric_attr->name, best->fabric_attr->name) == 0)
            equals[count++] = info;
    }
    return count > 1 ? equals[fabric_nearest_nic(equals, count, spread)] : best;
}

static int ask(struct fi_info *hints, struct fi_info **list)
{
    *list = NULL;
    if (!hints)
        return fail_memory();
    int result = fi_getinfo(FABRIC_API, NULL, NULL, 0, hints, list);
    fi_freeinfo(hints);
    return result == -FI_ENODATA ? 0 : fabric_check("fi_getinfo", result);
}

/* Asking for one provider by name spares the others their start-up. */
static int gather(const struct fabric_wish *wish, bool everything, struct candidates *candidates)
{
    const struct params *params = wish->params;
    bool by_name = !everything && names_some(params->provider) && !strpbrk(params->provider, ", \t");
    if (params->provider_defaults)
        quirks_set_environment();
    int status = ask(make_hints(wish, by_name ? params->provider : NULL), &candidates->list);
    candidates->count = 0;
    for (struct fi_info *info = candidates->list; info; info = info->next)
        add_candidate(candidates, info, refusal_of(params, info, by_name));
    candidates->chosen = best_candidate(candidates, wish->spread);
    return status;
}

static int explain_absence(const struct params *params, const struct candidates *candidates)
{
    const char *variable = getenv("FI_PROVIDER");
    char asked[ERROR_TEXT_SIZE];
    snprintf(asked, sizeof asked, "provider=\"%.100s\", interface=\"%.100s\", FI_PROVIDER=\"%.100s\"", params->provider,
             params->interface, variable ? variable : "");
    if (candidates->count == 0)
        return fail(-ENODEV, "libfabric has no provider with messages and RMA for %s; btl_info lists those it has",
                    asked);
    size_t i = 0;
    while (i + 1 < candidates->count && !list_allows(params->provider, provider_of(candidates->infos[i])))
        i++;
    return fail(-ENODEV, "no provider fits %s (%s on %s: %s); btl_info gives the reason for each", asked,
                provider_of(candidates->infos[i]), candidates->infos[i]->domain_attr->name, candidates->refusals[i]);
}

int fabric_choose(const struct fabric_wish *wish, struct fi_info **info)
{
    struct candidates candidates;
    int status = gather(wish, false, &candidates);
    if (status == 0 && !candidates.chosen)
        status = explain_absence(wish->params, &candidates);
    if (status == 0 && !(*info = fi_dupinfo(candidates.chosen)))
        status = fail_memory();
    fi_freeinfo(candidates.list);
    return status;
}

struct fi_info *fabric_with_atomics(const struct fabric_wish *wish, const struct fi_info *info)
{
    struct fi_info *hints = make_hints(wish, provider_of(info)), *list, *found = NULL;
    if (hints)
        hints->caps |= FI_ATOMIC;
    ask(hints, &list);
    for (struct fi_info *other = list; other && !found; other = other->next)
        if (same_candidate(other, info) && fabric_same_source(other, info) &&
            strcmp(other->fabric_attr->name, info->fabric_attr->name) == 0)
            found = fi_dupinfo(other);
    fi_freeinfo(list);
    return found;
}

uint64_t fabric_features(const struct fi_info *info, unsigned atomics)
{
    const struct quirks *quirks = quirks_of(provider_of(info));
    unsigned integers = BTL_ATOMIC_32 | BTL_ATOMIC_64;
    return (quirks->software ? 0U : BTL_NATIVE_RMA) | ((atomics & integers) == integers ? BTL_NATIVE_ATOMICS : 0U) |
           (quirks->honest_delivery ? BTL_NATIVE_DELIVERY : 0U) | (quirks->sleeps ? BTL_WAIT_DESCRIPTOR : 0U) |
           (info->domain_attr->max_ep_tx_ctx > 1 && info->domain_attr->max_ep_rx_ctx > 1 ? BTL_SCALABLE_ENDPOINT : 0U) |
           (info->domain_attr->mr_mode & (FI_MR_ALLOCATED | FI_MR_LOCAL) ? BTL_PINS_MEMORY : 0U);
}

/* Only an open domain tells whether a claim of FI_ATOMIC is true. */
static unsigned try_atomics(const struct fabric_wish *wish, const struct fi_info *candidate)
{
    struct fi_info *info = fabric_with_atomics(wish, candidate);
    struct fid_fabric *fabric = NULL;
    struct fid_domain *domain = NULL;
    unsigned atomics = 0;
    if (info && fi_fabric(info->fabric_attr, &fabric, NULL) == 0 && fi_domain(fabric, info, &domain, NULL) == 0)
        atomics = fabric_true_atomics(domain);
    FABRIC_CLOSE(domain);
    FABRIC_CLOSE(fabric);
    fi_freeinfo(info);
    return atomics;
}

int fabric_link_list(const struct fabric_wish *wish, btl_provider_visitor visit, void *data)
{
    struct candidates candidates;
    struct fi_info *others = NULL;
    int status = gather(wish, true, &candidates);
    size_t fitting = candidates.count;

    /* With no hints, libfabric lists also what cannot do our work. */
    if (status == 0 && fi_getinfo(FABRIC_API, NULL, NULL, 0, NULL, &others) != 0)
        others = NULL;
    for (struct fi_info *info = others; info; info = info->next)
        if (info->ep_attr->type == FI_EP_RDM && info->domain_attr->name)
            add_candidate(&candidates, info, "it lacks messages or RMA, or needs a mode that we do not offer");

    for (size_t i = 0; i < candidates.count && status == 0; i++) {
        const struct fi_info *info = candidates.infos[i];
        bool usable = i < fitting && !quirks_of(provider_of(info))->refusal;
        struct btl_provider provider = {.name = provider_of(info),
                                        .domain = info->domain_attr->name,
                                        .fabric = info->fabric_attr->name,
                                        .refusal = candidates.refusals[i],
                                        .chosen = info == candidates.chosen,
                                        .features = usable ? fabric_features(info, try_atomics(wish, info)) : 0};
        visit(&provider, data);
    }
    fi_freeinfo(others);
    fi_freeinfo(candidates.list);
    return status < 0 ? status : (int)candidates.count;
}
