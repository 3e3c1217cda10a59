/* NICs: their names, and which is nearest. */
#include "base/topology.h"
#include "link/fabric/fabric.h"
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <limits.h>
#include <stdlib.h>

/* Empty for what is not an IP address. */
static void print_ip(const struct sockaddr *address, char text[INET6_ADDRSTRLEN])
{
    text[0] = '\0';
    if (address && address->sa_family == AF_INET)
        inet_ntop(AF_INET, &((const struct sockaddr_in *)(const void *)address)->sin_addr, text, INET6_ADDRSTRLEN);
    else if (address && address->sa_family == AF_INET6)
        inet_ntop(AF_INET6, &((const struct sockaddr_in6 *)(const void *)address)->sin6_addr, text, INET6_ADDRSTRLEN);
}

static void print_source(const struct fi_info *info, char text[INET6_ADDRSTRLEN])
{
    uint32_t format = info->addr_format;
    print_ip(format == FI_SOCKADDR || format == FI_SOCKADDR_IN || format == FI_SOCKADDR_IN6 ? info->src_addr : NULL,
             text);
}

/* An RDMA device goes by its own name, but users know it by the interface that has its address. */
static bool interface_has(const char *name, const char *ip)
{
    struct ifaddrs *all;
    char text[INET6_ADDRSTRLEN];
    bool found = false;
    if (getifaddrs(&all) < 0)
        return false;
    for (const struct ifaddrs *one = all; one && !found; one = one->ifa_next) {
        print_ip(one->ifa_addr, text);
        found = strcmp(one->ifa_name, name) == 0 && strcmp(text, ip) == 0;
    }
    freeifaddrs(all);
    return found;
}

static const char *device_name(const struct fi_info *info)
{
    bool named = info->nic && info->nic->device_attr && info->nic->device_attr->name;
    return named ? info->nic->device_attr->name : info->domain_attr->name;
}

bool fabric_nic_is_named(const struct fi_info *info, const char *name)
{
    char ip[INET6_ADDRSTRLEN];
    print_source(info, ip);
    return strcmp(name, info->domain_attr->name) == 0 || strcmp(name, device_name(info)) == 0 ||
           (*ip && (strcmp(name, ip) == 0 || interface_has(name, ip)));
}

bool fabric_same_source(const struct fi_info *a, const struct fi_info *b)
{
    char first[INET6_ADDRSTRLEN], second[INET6_ADDRSTRLEN];
    print_source(a, first);
    print_source(b, second);
    return strcmp(first, second) == 0;
}

bool fabric_nic_is_loopback(const struct fi_info *info)
{
    char ip[INET6_ADDRSTRLEN];
    print_source(info, ip);
    return strncmp(ip, "127.", 4) == 0 || strcmp(ip, "::1") == 0;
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

static uint64_t local_rank(uint64_t otherwise)
{
    static const char *const variables[] = {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        if (value)
            return strtoull(value, NULL, 10);
    }
    return otherwise;
}

size_t fabric_nearest_nic(struct fi_info *const *infos, size_t count, uint64_t spread)
{
    enum { MOST = 64 };
    struct nic_place places[MOST] = {0};
    unsigned distances[MOST], least = UINT_MAX;
    size_t nearest[MOST], equals = 0;
    count = min_u64(count, MOST);
    for (size_t i = 0; i < count; i++)
        places[i] = place_of(infos[i]);
    topology_distances(places, count, distances);
    for (size_t i = 0; i < count; i++) {
        if (distances[i] < least) {
            least = distances[i];
            equals = 0;
        }
        if (distances[i] == least)
            nearest[equals++] = i;
    }
    return equals ? nearest[local_rank(spread) % equals] : 0;
}
