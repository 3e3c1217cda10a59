/* The candidates that libfabric lists, and which of them we take. */
#include "base/ascii.h"
#include "base/gate.h"
#include "link/fabric/fabric.h"
#include <btl/region.h>
#include <stdlib.h>
#include <unistd.h>

static bool names_some(const char *list)
{
    return list && *list && *list != '^';
}

bool fabric_provider_is_named(const struct params *params)
{
    return names_some(params->provider) || names_some(getenv("FI_PROVIDER"));
}

/* Before libfabric 1.18, what is now tcp is called net, and tcp is an older provider that works only under rxm. */
static const char *libfabric_name(const char *word, size_t length)
{
    return length == strlen("tcp") && ascii_begins_with(word, "tcp", length) && fi_version() < FI_VERSION(1, 18) ? "net"
                                                                                                                 : NULL;
}

/* "tcp" names tcp and tcp;ofi_rxm, "efa" names efa and efa-direct, and "ofi_rxm" names all that is layered under it. */
static bool is_called(const char *provider, const char *word, size_t length)
{
    const char *layer = strchr(provider, ';');
    const char *alias = libfabric_name(word, length);
    if ((ascii_begins_with(provider, word, length) && strchr(";-", provider[length])) ||
        (alias && strcmp(provider, alias) == 0))
        return true;
    return layer && ascii_begins_with(layer + 1, word, length) && !layer[1 + length];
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

static struct fi_info *make_connected_hints(const struct fabric_wish *wish, const char *provider)
{
    struct fi_info *hints = make_hints(wish, provider);
    if (hints) {
        hints->mode |= FI_RX_CQ_DATA;
        hints->ep_attr->type = FI_EP_MSG;
        hints->ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT;
    }
    return hints;
}

static const char *refusal_of(const struct params *params, struct candidate *candidate, bool asked_by_name)
{
    const struct fi_info *info = candidate->info;
    const struct quirks *quirks = quirks_of(provider_of(info));
    if ((!asked_by_name || has_own_queue_pairs(quirks)) && !list_allows(params->provider, provider_of(info)))
        return "the provider parameter leaves it out";
    if (quirks->refusal)
        return quirks->refusal;
    /* A provider for one host has no NIC. It must not stand in for those that were asked for, unless it was too. */
    if (quirks->host_only ? *params->interface && !fabric_provider_is_named(params)
                          : !interface_admit(params->interface, candidate))
        return "the interface parameter leaves it out";
    if (quirks->connects && info->ep_attr->protocol == FI_PROTO_RDMA_CM_IB_XRC)
        return "it is the XRC transport";
    if (quirks->connects && !ip_is_set(&candidate->ip))
        return "it has no IP address to connect from";
    if (info->domain_attr->mr_key_size > sizeof(uint64_t))
        return "its keys are longer than 64 bits";
    return NULL;
}

/* libfabric lists an address once for each variant of a provider, the best first. */
void candidates_add(struct candidates *candidates, struct fi_info *info, const char *refusal)
{
    struct candidate added = {.info = info, .refusal = refusal, .ip = fabric_source_of(info)};
    for (const struct candidate *known = candidates->all; known < candidates->all + candidates->count; known++)
        if (on_same_nic(known->info, info) && (refusal || memcmp(&known->ip, &added.ip, ip_size(&added.ip)) == 0))
            return;
    if (candidates->count == MAX_CANDIDATES)
        return;
    ip_find_interface(&added.ip, &added.interface);
    candidates->all[candidates->count++] = added;
}

/* A provider that has only the loopback device reaches no other host, but is still better than a worse one. */
static unsigned merit(const struct candidate *candidate)
{
    return 2 * quirks_of(provider_of(candidate->info))->preference + !ip_is_loopback(&candidate->ip);
}

/* What `interface` names is opened all the same, and so is a provider that has no loopback address. */
static size_t keep_loopback_if_any(const struct fabric_wish *wish, struct candidate **candidates, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count && wish->one_host && !interface_names_some(wish->params->interface); i++)
        if (ip_is_loopback(&candidates[i]->ip))
            candidates[kept++] = candidates[i];
    return kept ? kept : count;
}

/* verbs lists each port by its GID too. A process that took that could not reach those that took an IP address. */
static size_t keep_ip_if_any(struct candidate **candidates, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (ip_is_set(&candidates[i]->ip))
            candidates[kept++] = candidates[i];
    return kept ? kept : count;
}

/* Loopback addresses lead to the wrong host from anywhere else. So they are taken only if there is nothing else or they
 * were asked for, and then one is enough. */
static size_t drop_loopback(const struct params *params, struct candidate **candidates, size_t count)
{
    bool wanted = true;
    size_t kept = 0;
    for (size_t i = 0; i < count && !interface_names_some(params->interface); i++)
        wanted &= ip_is_loopback(&candidates[i]->ip);
    const struct candidate *one = NULL;
    for (size_t i = 0; i < count && wanted; i++)
        if (ip_is_loopback(&candidates[i]->ip) && (!one || one->ip.any.sa_family == AF_INET6))
            one = candidates[i];
    for (size_t i = 0; i < count; i++)
        if (!ip_is_loopback(&candidates[i]->ip) || candidates[i] == one)
            candidates[kept++] = candidates[i];
    return kept;
}

size_t candidates_choose(const struct fabric_wish *wish, struct candidates *candidates,
                         struct candidate *chosen[LINK_MAX_RAILS])
{
    struct candidate *best = NULL, *usable[MAX_CANDIDATES], *end = candidates->all + candidates->count;
    size_t count = 0;
    for (struct candidate *candidate = candidates->all; candidate < end; candidate++)
        if (!candidate->refusal && (!best || merit(candidate) > merit(best)))
            best = candidate;
    for (struct candidate *candidate = candidates->all; best && candidate < end; candidate++)
        if (!candidate->refusal && strcmp(provider_of(candidate->info), provider_of(best->info)) == 0)
            usable[count++] = candidate;
    count = drop_loopback(wish->params, usable, keep_loopback_if_any(wish, usable, keep_ip_if_any(usable, count)));
    candidates_order(wish, usable, count);
    count = min_u64(count, LINK_MAX_RAILS);
    copy_bytes(chosen, usable, count * sizeof *usable);
    return count;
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

/* Of verbs, only its layers have connectionless endpoints. So where one of those is listed we ask for verbs itself. */
static int append_verbs(const struct fabric_wish *wish, struct fi_info **list)
{
    bool has_device = false;
    for (; *list; list = &(*list)->next)
        has_device |= strcmp(provider_of(*list), "verbs;ofi_rxm") == 0;
    return has_device ? ask(make_connected_hints(wish, "verbs"), list) : 0;
}

static _Atomic pid_t starter; /* of libfabric, or 0 */

bool libfabric_is_inherited(void)
{
    return starter != getpid();
}

/* Asking for one provider by name spares the others their start-up. */
int candidates_gather(const struct fabric_wish *wish, bool everything, struct candidates **gathered)
{
    const struct params *params = wish->params;
    struct candidates *candidates = *gathered = calloc(1, sizeof *candidates);
    if (!candidates)
        return fail_memory();
    int status = libfabric_load();
    if (status < 0)
        return status;
    bool by_name = !everything && names_some(params->provider) && !strpbrk(params->provider, ", \t") &&
                   !quirks_of(params->provider)->fabric_of &&
                   !libfabric_name(params->provider, strlen(params->provider));
    /* The first question starts libfabric, which then reads most of its variables. */
    bool sets_variables = params->provider_defaults && !starter;
    if (sets_variables)
        variables_set(wish->lacks_cache);
    status = ask(make_hints(wish, by_name ? params->provider : NULL), &candidates->list);
    if (status == 0)
        status = append_verbs(wish, &candidates->list);
    bool is_first = atomic_compare_exchange_strong(&starter, &(pid_t){0}, getpid());
    if (sets_variables)
        variables_withdraw();
    if (is_first)
        gate_mind_forks();
    for (struct fi_info *info = candidates->list; info; info = info->next)
        candidates_add(candidates, info, NULL);
    for (struct candidate *candidate = candidates->all; candidate < candidates->all + candidates->count; candidate++)
        candidate->refusal = refusal_of(params, candidate, by_name);
    return status;
}

void candidates_free(struct candidates *candidates)
{
    if (candidates)
        fi_freeinfo(candidates->list);
    free(candidates);
}

int candidates_explain_absence(const struct params *params, const struct candidates *candidates)
{
    const char *variable = getenv("FI_PROVIDER");
    const struct candidate *example = candidates->all;
    char asked[ERROR_TEXT_SIZE];
    snprintf(asked, sizeof asked, "provider=\"%.100s\", interface=\"%.100s\", FI_PROVIDER=\"%.100s\"", params->provider,
             params->interface, variable ? variable : "");
    while (example < candidates->all + candidates->count && !list_allows(params->provider, provider_of(example->info)))
        example++;
    if (example == candidates->all + candidates->count)
        return fail(
            -ENODEV,
            "libfabric has no such provider, or none with messages and RMA here, for %s; btl_info lists those it has",
            asked);
    return fail(-ENODEV, "no provider fits %s (%s on %s: %s); btl_info gives the reason for each", asked,
                provider_of(example->info), example->info->domain_attr->name, example->refusal);
}

static bool has_same_source(const struct fi_info *a, const struct fi_info *b)
{
    union ip first = fabric_source_of(a), second = fabric_source_of(b);
    return !ip_is_set(&first) || ip_same_host(&first, &second);
}

/* Asks for the same provider, NIC and address under other hints, which it frees. */
static struct fi_info *variant_of(const struct fi_info *info, struct fi_info *hints)
{
    struct fi_info *list, *found = NULL;
    ask(hints, &list);
    for (struct fi_info *other = list; other && !found; other = other->next)
        if (on_same_nic(other, info) && has_same_source(other, info) &&
            strcmp(other->fabric_attr->name, info->fabric_attr->name) == 0)
            found = fi_dupinfo(other);
    fi_freeinfo(list);
    return found;
}

struct fi_info *fabric_with_atomics(const struct fabric_wish *wish, const struct fi_info *info)
{
    struct fi_info *hints = make_hints(wish, info->fabric_attr->prov_name);
    if (hints)
        hints->caps |= FI_ATOMIC;
    return variant_of(info, hints);
}

struct fi_info *fabric_connected(const struct fabric_wish *wish, const struct fi_info *info)
{
    return variant_of(info, make_connected_hints(wish, info->fabric_attr->prov_name));
}

uint64_t fabric_features(const struct fi_info *info, unsigned atomics)
{
    const struct quirks *quirks = quirks_of(provider_of(info));
    unsigned integers = BTL_ATOMIC_32 | BTL_ATOMIC_64;
    /* verbs lists many contexts for each endpoint, but has no scalable ones. */
    bool scales = !quirks->connects && info->domain_attr->max_ep_tx_ctx > 1 && info->domain_attr->max_ep_rx_ctx > 1;
    return (quirks->software ? 0U : BTL_NATIVE_RMA) | ((atomics & integers) == integers ? BTL_NATIVE_ATOMICS : 0U) |
           (quirks->honest_delivery ? BTL_NATIVE_DELIVERY : 0U) |
           (quirks->sleeps || quirks->connects ? BTL_WAIT_DESCRIPTOR : 0U) |
           (scales && !quirks->costly_contexts ? BTL_SCALABLE_ENDPOINT : 0U) |
           (info->domain_attr->mr_mode & (FI_MR_ALLOCATED | FI_MR_LOCAL) ? BTL_PINS_MEMORY : 0U);
}
