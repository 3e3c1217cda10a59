/* btl_list_providers: the candidates, in the order in which a module would take them. */
#include "link/fabric/fabric.h"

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

struct listing {
    const struct fabric_wish *wish;
    const struct candidates *candidates;
    size_t fitting; /* the candidates before this can do our work */
    struct candidate *rails[LINK_MAX_RAILS];
    size_t rail_count;
    bool shown[MAX_CANDIDATES];
};

static void append_address(char *text, size_t room, const union ip *ip)
{
    char one[IP_TEXT_SIZE];
    size_t used = strlen(text);
    if (ip_is_set(ip))
        snprintf(text + used, room - used, "%s%s", used ? " " : "", ip_print(ip, one));
}

/* A NIC is shown once, by its best candidate, with all of its addresses that are as usable as that one. */
static void show(struct listing *listing, const struct candidate *candidate, unsigned order, const char *reason,
                 btl_provider_visitor visit, void *data)
{
    const struct candidates *candidates = listing->candidates;
    const struct fi_info *info = candidate->info;
    char addresses[4 * IP_TEXT_SIZE] = "";
    append_address(addresses, sizeof addresses, &candidate->ip);
    for (size_t i = 0; i < candidates->count; i++) {
        const struct candidate *other = &candidates->all[i];
        if (!on_same_nic(info, other->info))
            continue;
        listing->shown[i] = true;
        if (other != candidate && !other->refusal == !candidate->refusal)
            append_address(addresses, sizeof addresses, &other->ip);
    }
    bool usable = candidate < &candidates->all[listing->fitting] && !quirks_of(provider_of(info))->refusal;
    visit(&(struct btl_provider){.name = provider_of(info),
                                 .domain = info->domain_attr->name,
                                 .fabric = info->fabric_attr->name,
                                 .refusal = candidate->refusal,
                                 .chosen = order == 1,
                                 .features = usable ? fabric_features(info, try_atomics(listing->wish, info)) : 0,
                                 .addresses = addresses,
                                 .speed = candidate->speed,
                                 .order = order,
                                 .reason = reason,
                                 .version_major = FI_MAJOR(info->fabric_attr->prov_version),
                                 .version_minor = FI_MINOR(info->fabric_attr->prov_version)},
          data);
}

static bool is_shown(const struct listing *listing, const struct candidate *candidate)
{
    return listing->shown[candidate - listing->candidates->all];
}

static int show_all(struct listing *listing, btl_provider_visitor visit, void *data)
{
    unsigned count = 0;
    for (size_t i = 0; i < listing->rail_count; i++) {
        const struct candidate *rail = listing->rails[i], *next = NULL;
        if (is_shown(listing, rail))
            continue;
        for (size_t j = listing->rail_count; --j > i;)
            if (!is_shown(listing, listing->rails[j]) && !on_same_nic(rail->info, listing->rails[j]->info))
                next = listing->rails[j];
        show(listing, rail, count + 1, next || count ? candidate_merit(rail, next) : "it is the only one", visit, data);
        count++;
    }
    for (int refused = 0; refused < 2; refused++) {
        for (size_t i = 0; i < listing->candidates->count; i++) {
            const struct candidate *candidate = &listing->candidates->all[i];
            if (!listing->shown[i] && (refused || !candidate->refusal)) {
                show(listing, candidate, 0, NULL, visit, data);
                count++;
            }
        }
    }
    return (int)count;
}

int fabric_link_list(const struct fabric_wish *wish, btl_provider_visitor visit, void *data)
{
    struct candidates *candidates;
    struct fi_info *others = NULL;
    int status = candidates_gather(wish, true, &candidates);
    if (status == 0) {
        struct listing listing = {.wish = wish, .candidates = candidates, .fitting = candidates->count};
        listing.rail_count = candidates_choose(wish, candidates, listing.rails);
        /* With no hints, libfabric lists also what cannot do our work. */
        if (fi_getinfo(FABRIC_API, NULL, NULL, 0, NULL, &others) != 0)
            others = NULL;
        for (struct fi_info *info = others; info; info = info->next)
            if (info->ep_attr->type == FI_EP_RDM && info->domain_attr->name)
                candidates_add(candidates, info, "it lacks messages or RMA, or needs a mode that we do not offer");
        status = show_all(&listing, visit, data);
    }
    fi_freeinfo(others);
    candidates_free(candidates);
    return status;
}
