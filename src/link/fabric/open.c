/* Opening the fabric link: the best provider that works, on each of its usable NICs. */
#include "base/log.h"
#include "link/fabric/fabric.h"
#include <btl/endpoint.h>

/* What an address and a hello hold beside fabric names, with some to spare. */
enum { ADDRESS_OVERHEAD = 56, HELLO_OVERHEAD = 128, NAME_OVERHEAD = 32 };

/* How long a port's name may grow, so that the address and a hello still fit with all receivers. */
static size_t name_room(const struct fabric_link *lead, const struct params *params)
{
    size_t by_address = (BTL_MAX_ADDRESS_SIZE - ADDRESS_OVERHEAD) / params->receivers;
    size_t by_hello = (lead->link.max_packet - ADDRESS_OVERHEAD - HELLO_OVERHEAD) / (params->receivers + 1);
    return min_u64(LINK_NAME_MAX + NAME_OVERHEAD, max_u64(min_u64(by_address, by_hello), NAME_OVERHEAD)) -
           NAME_OVERHEAD;
}

/* Hardware that is not addressed by IP has one network, and its contexts are scarce, so it gets rails only when they
 * are asked for. An RDMA NIC takes one address, because each rail pins memory again. */
static bool is_wanted(const struct fabric_link *lead, const struct candidate *candidate, const struct params *params)
{
    bool has_keys = lead->info->domain_attr->mr_mode & FI_MR_PROV_KEY;
    size_t most = ip_is_set(&lead->ip) ? LINK_MAX_RAILS : params->rails, size = 1;
    if (lead->rail_count >= min_u64(most, has_keys ? 1 + LINK_RAIL_KEYS : LINK_MAX_RAILS) || lead->quirks->host_only)
        return false;
    for (unsigned rail = 0; rail < lead->rail_count; rail++) {
        if (lead->link.pins && on_same_nic(lead->rails[rail]->info, candidate->info))
            return false;
        size += RAIL_NAME_OVERHEAD + lead->rails[rail]->target->own_name_size;
    }
    size_t own = ip_is_set(&candidate->ip) ? FABRIC_NAME_PREFIX + ip_size(&candidate->ip) + name_suffix_size(lead)
                                           : lead->target->own_name_size;
    return size + RAIL_NAME_OVERHEAD + own <= name_room(lead, params);
}

/* A rail that is one more `flow` on a NIC counts as a NIC of its own, so that striping takes it. */
static void add_rail(struct fabric_link *lead, struct fabric_link *rail, bool is_flow)
{
    rail->lead = lead;
    rail->rail = rail->nic = (uint8_t)lead->rail_count;
    for (unsigned other = is_flow ? 0 : lead->rail_count; other-- > 0;)
        if (on_same_nic(lead->rails[other]->info, rail->info))
            rail->nic = lead->rails[other]->nic;
    lead->rails[lead->rail_count] = rail;
    lead->rail_count++;
    /* Two NICs' atomics on one word are not atomic with each other, so regions take the CPU's by default. Other threads
     * may be reading the flag of a confined link, where it is set already. */
    if (!lead->link.atomics_poll)
        lead->link.atomics_poll = true;
}

/* Another NIC or provider would meet these errors too, and some providers crash on them. */
static bool is_hopeless(int status)
{
    return status == -EMFILE || status == -ENOMEM;
}

/* After these errors we do not make do with loopback or shm, which peers cannot reach. */
static bool is_final(int status)
{
    return is_hopeless(status) || status == -EINVAL || status == -EADDRINUSE;
}

/* Returns the first error, unless some rail has opened. */
static int open_rails(const struct fabric_wish *wish, struct candidate **chosen, size_t count,
                      struct fabric_link **lead)
{
    struct saved_error first = {0};
    bool has_opened = false;
    for (size_t i = 0; i < count && !is_hopeless(first.status); i++) {
        struct fabric_link *rail;
        char ip[IP_TEXT_SIZE];
        if (*lead && !is_wanted(*lead, chosen[i], wish->params))
            continue;
        int status = rail_open(wish, chosen[i], &rail);
        if (status < 0) {
            status = error_check_descriptors(status);
            error_save_first(&first,
                             fail(status, "%s on %s %s: %s", provider_of(chosen[i]->info),
                                  chosen[i]->info->domain_attr->name, ip_print(&chosen[i]->ip, ip), error_cause()));
            log_print(LOG_WARN, "passing over %s", error_cause());
            chosen[i]->refusal = "it could not be opened";
            continue;
        }
        log_print(LOG_INFO, "provider %s on %s %s, libfabric %u.%u", provider_of(rail->info),
                  rail->info->domain_attr->name, ip_print(&rail->ip, ip), FI_MAJOR(fi_version()),
                  FI_MINOR(fi_version()));
        if (*lead)
            add_rail(*lead, rail, false);
        else
            *lead = rail;
        has_opened = true;
    }
    return has_opened ? 0 : error_restate(&first);
}

/* Where `rails` names more than there are NICs, the NICs take turns to get another listener, and so another connection
 * to each peer. That helps on a network that caps each flow. */
static void add_flows(const struct fabric_wish *wish, struct candidate **chosen, size_t count, struct fabric_link *lead)
{
    struct candidate *nics[LINK_MAX_RAILS];
    size_t nic_count = 0;
    for (size_t i = 0; i < count; i++) {
        bool is_first = !chosen[i]->refusal;
        for (size_t earlier = 0; earlier < nic_count; earlier++)
            is_first &= !on_same_nic(nics[earlier]->info, chosen[i]->info);
        if (is_first)
            nics[nic_count++] = chosen[i];
    }
    uint64_t wanted = has_own_sockets(lead->quirks) && wish->params->rails != PARAM_UNSET ? wish->params->rails : 0;
    struct fabric_link *rail;
    for (size_t flow = nic_count; nic_count && flow < wanted; flow++)
        if (is_wanted(lead, nics[flow % nic_count], wish->params) &&
            rail_open(wish, nics[flow % nic_count], &rail) == 0)
            add_rail(lead, rail, true);
}

static struct fabric_facts facts_of(const struct fabric_link *fabric)
{
    const struct fi_info *info = fabric->info;
    uint64_t features = fabric_features(info, fabric->link.atomics);
    if (fabric->link.unsafe_reads || fabric->link.unsafe_writes)
        features &= ~(uint64_t)BTL_NATIVE_RMA;
    return (struct fabric_facts){
        .provider = provider_of(info),
        .domain = info->domain_attr->name,
        .major = FI_MAJOR(fi_version()),
        .minor = FI_MINOR(fi_version()),
        .features = fabric->scalable ? features : features & ~(uint64_t)BTL_SCALABLE_ENDPOINT,
        .family = fabric_family_of(provider_of(info)),
    };
}

/* A candidate that fails is marked as refused, so the next round chooses among the rest. What the program has named
 * limits the candidates, and so also what we go on to. */
int fabric_link_open(const struct fabric_wish *wish, struct link **link, struct fabric_facts *facts)
{
    struct candidates *candidates;
    struct candidate *chosen[LINK_MAX_RAILS];
    struct fabric_link *lead = NULL;
    struct saved_error first = {0};
    int status = candidates_gather(wish, false, &candidates);
    for (size_t count; status == 0 && !lead && (count = candidates_choose(wish, candidates, chosen));) {
        int opened = open_rails(wish, chosen, count, &lead);
        if (lead)
            add_flows(wish, chosen, count, lead);
        error_save_first(&first, opened);
        status = is_final(opened) ? opened : 0;
    }
    if (status == 0 && !lead)
        status = first.status ? error_restate(&first) : candidates_explain_absence(wish->params, candidates);
    candidates_free(candidates);
    if (!lead)
        return status;
    lead->link.is_confined = wish->one_host && ip_is_loopback(&lead->ip) && !*wish->params->interface;
    *facts = facts_of(lead);
    *link = &lead->link;
    return 0;
}

int fabric_link_widen(const struct fabric_wish *wish, struct link *link)
{
    struct fabric_link *lead = fabric_link_of(link);
    struct candidates *candidates;
    struct candidate *chosen[LINK_MAX_RAILS];
    size_t wanted = 0;
    if (!link->is_confined)
        return 0;
    int status = candidates_gather(wish, false, &candidates);
    for (size_t i = 0, count = status < 0 ? 0 : candidates_choose(wish, candidates, chosen); i < count; i++)
        if (!ip_is_loopback(&chosen[i]->ip) && strcmp(provider_of(chosen[i]->info), provider_of(lead->info)) == 0)
            chosen[wanted++] = chosen[i];
    int opened = status < 0 ? status : open_rails(wish, chosen, wanted, &lead);
    if (opened == 0)
        add_flows(wish, chosen, wanted, lead);
    else if (is_final(opened))
        status = opened;
    link->is_confined = status < 0;
    candidates_free(candidates);
    return status;
}
