/* NICs: which of them the interface parameter names, and in what order we prefer them. */
#include "base/topology.h"
#include "link/fabric/candidate.h"
#include <netdb.h>
#include <stdlib.h>

static const char separators[] = ", \t";

union ip fabric_source_of(const struct fi_info *info)
{
    uint32_t format = info->addr_format;
    bool is_ip = format == FI_SOCKADDR || format == FI_SOCKADDR_IN || format == FI_SOCKADDR_IN6;
    union ip ip = ip_from(is_ip ? info->src_addr : NULL, info->src_addrlen);
    ip_set_port(&ip, 0);
    return ip;
}

/* An RDMA device has a name of its own, but users also know it by the interface that has its address. */
static bool is_called(const struct candidate *candidate, const char *word)
{
    return strcmp(word, candidate->info->domain_attr->name) == 0 || strcmp(word, device_name(candidate->info)) == 0 ||
           strcmp(word, candidate->interface.name) == 0 || ip_matches(&candidate->ip, word);
}

bool interface_names_some(const char *list)
{
    list += strspn(list, separators);
    return *list && *list != '^';
}

/* A ^ turns all that follows it into things to avoid, and avoiding wins: "10.0.0.0/8,^eth2". */
bool interface_admit(const char *list, struct candidate *candidate)
{
    bool allowed = !interface_names_some(list), avoids = false;
    for (unsigned place = 0; *(list += strspn(list, separators)); place++) {
        char word[PARAM_TEXT_SIZE];
        avoids |= *list == '^';
        list += *list == '^';
        int length = (int)strcspn(list, separators);
        snprintf(word, sizeof word, "%.*s", length, list);
        list += length;
        if (!*word || !is_called(candidate, word))
            continue;
        if (avoids)
            return false;
        candidate->named_at = allowed ? candidate->named_at : place;
        allowed = true;
    }
    return allowed;
}

/* Gives the host of the root, or else of the launcher, as far as the environment tells. */
static bool find_root_host(const struct params *params, char host[PARAM_TEXT_SIZE])
{
    const char *colon = strrchr(params->root, ':'), *uri = getenv("OMPI_MCA_orte_hnp_uri");
    const char *slurm = getenv("SLURM_LAUNCH_NODE_IPADDR");
    if (colon) {
        int bracketed = params->root[0] == '[';
        snprintf(host, PARAM_TEXT_SIZE, "%.*s", (int)(colon - params->root) - 2 * bracketed, params->root + bracketed);
    } else if (uri && (uri = strstr(uri, "tcp://"))) {
        snprintf(host, PARAM_TEXT_SIZE, "%.*s", (int)strcspn(uri + 6, ",:"), uri + 6);
    } else {
        snprintf(host, PARAM_TEXT_SIZE, "%s", slurm ? slurm : "");
    }
    return *host;
}

static void mark_root_network(const struct params *params, struct candidate **candidates, size_t count)
{
    char host[PARAM_TEXT_SIZE];
    struct addrinfo *places;
    struct ip_interface interface;
    union ip source;
    if (!find_root_host(params, host) || getaddrinfo(host, "9", &(struct addrinfo){.ai_socktype = SOCK_DGRAM}, &places))
        return;
    for (const struct addrinfo *place = places; place; place = place->ai_next) {
        union ip root = ip_from(place->ai_addr, place->ai_addrlen);
        if (!ip_source_for(&root, &source) || !ip_find_interface(&source, &interface))
            continue;
        for (size_t i = 0; i < count; i++)
            candidates[i]->reaches_root |=
                strcmp(candidates[i]->interface.name, interface.name) == 0 ||
                (!ip_is_link_local(&source) && ip_same_prefix(&source, &candidates[i]->ip, interface.prefix));
    }
    freeaddrinfo(places);
}

static uint64_t speed_of(const struct candidate *candidate)
{
    const struct fid_nic *nic = candidate->info->nic;
    if (nic && nic->link_attr && nic->link_attr->speed)
        return nic->link_attr->speed;
    return *candidate->interface.name ? ip_interface_speed(candidate->interface.name) : 0;
}

static struct nic_place place_of(const struct fi_info *info)
{
    struct nic_place place = {.name = device_name(info)};
    if (info->nic && info->nic->bus_attr && info->nic->bus_attr->bus_type == FI_BUS_PCI) {
        const struct fi_pci_attr *pci = &info->nic->bus_attr->attr.pci;
        place = (struct nic_place){true, pci->domain_id, pci->bus_id, pci->device_id, pci->function_id, place.name};
    }
    return place;
}

static void measure_distances(struct candidate **candidates, size_t count)
{
    struct nic_place places[MAX_CANDIDATES] = {0};
    unsigned distances[MAX_CANDIDATES];
    for (size_t i = 0; i < count; i++)
        places[i] = place_of(candidates[i]->info);
    topology_distances(places, count, distances);
    for (size_t i = 0; i < count; i++)
        candidates[i]->distance = distances[i];
}

/* Returns why `a` is better than `b`, or NULL if it is not. `*differ` says whether the two can be told apart at all. */
static const char *advantage(const struct candidate *a, const struct candidate *b, bool *differ)
{
    const struct {
        uint64_t ours, theirs; /* lower is better */
        const char *reason;
    } tests[] = {
        {a->named_at, b->named_at, "the interface parameter names it earlier"},
        {ip_is_link_local(&a->ip), ip_is_link_local(&b->ip), "it is not link-local"},
        {!a->reaches_root, !b->reaches_root, "its network reaches the root or the launcher"},
        {~a->speed, ~b->speed, "it is faster"},
        {a->distance, b->distance, "it is nearer to this process"},
        {a->ip.any.sa_family == AF_INET6, b->ip.any.sa_family == AF_INET6, "IPv4 is surer to be routed"},
    };
    size_t i = 0;
    while (i < COUNT_OF(tests) && tests[i].ours == tests[i].theirs)
        i++;
    *differ = i < COUNT_OF(tests);
    return *differ && tests[i].ours < tests[i].theirs ? tests[i].reason : NULL;
}

const char *candidate_merit(const struct candidate *candidate, const struct candidate *next)
{
    bool differ;
    const char *reason = next ? advantage(candidate, next, &differ) : "it is the last that is usable";
    return reason ? reason : "it is as good as the next";
}

static bool are_equal(const struct candidate *a, const struct candidate *b)
{
    bool differ;
    advantage(a, b, &differ);
    return !differ;
}

/* By insertion, which keeps libfabric's order among equals. */
static void sort(struct candidate **candidates, size_t count)
{
    bool differ;
    for (size_t i = 1; i < count; i++) {
        for (size_t j = i; j > 0 && advantage(candidates[j], candidates[j - 1], &differ); j--) {
            struct candidate *better = candidates[j];
            candidates[j] = candidates[j - 1];
            candidates[j - 1] = better;
        }
    }
}

static uint64_t local_rank(uint64_t otherwise)
{
    static const char *const variables[] = {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "PALS_LOCAL_RANKID",
                                            "SLURM_LOCALID"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        if (value)
            return strtoull(value, NULL, 10);
    }
    return otherwise;
}

/* The processes of a host take turns among the best NICs, where those are equal and on one network. */
static void take_turns(struct candidate **candidates, size_t count, uint64_t turn)
{
    struct candidate *equals[MAX_CANDIDATES];
    size_t equal = 0;
    for (; equal < count && are_equal(candidates[0], candidates[equal]) &&
           strcmp(candidates[0]->info->fabric_attr->name, candidates[equal]->info->fabric_attr->name) == 0;
         equal++)
        equals[equal] = candidates[equal];
    for (size_t i = 0; i < equal; i++)
        candidates[i] = equals[(turn % equal + i) % equal];
}

void candidates_order(const struct fabric_wish *wish, struct candidate **candidates, size_t count)
{
    bool several_nics = false, tie = false;
    for (size_t i = 0; i < count; i++) {
        candidates[i]->speed = speed_of(candidates[i]);
        several_nics |= !on_same_nic(candidates[0]->info, candidates[i]->info);
    }
    if (several_nics)
        mark_root_network(wish->params, candidates, count);
    sort(candidates, count);
    /* Loading the topology takes milliseconds, so it is asked only to break a tie that matters. */
    for (size_t i = 1; i < count; i++)
        tie |= are_equal(candidates[i - 1], candidates[i]) &&
               !on_same_nic(candidates[i - 1]->info, candidates[i]->info) &&
               (i == 1 || !ip_is_link_local(&candidates[i]->ip));
    if (tie) {
        measure_distances(candidates, count);
        sort(candidates, count);
    }
    take_turns(candidates, count, local_rank(wish->spread));
}
