#include "link/fabric/ip.h"
#include "base/host.h"
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>

static bool is_v6(const union ip *ip)
{
    return ip->any.sa_family == AF_INET6;
}

static const uint8_t *bytes_of(const union ip *ip)
{
    return is_v6(ip) ? ip->v6.sin6_addr.s6_addr : (const uint8_t *)&ip->v4.sin_addr;
}

static unsigned bits_of(const union ip *ip)
{
    return is_v6(ip) ? 128 : 32;
}

socklen_t ip_size(const union ip *ip)
{
    return is_v6(ip) ? sizeof ip->v6 : sizeof ip->v4;
}

union ip ip_from(const void *bytes, size_t size)
{
    union ip ip = {.v6 = {0}};
    copy_bytes(&ip, bytes, bytes ? min_u64(size, sizeof ip) : 0);
    if ((ip.any.sa_family != AF_INET && !is_v6(&ip)) || size < ip_size(&ip))
        return (union ip){.v6 = {0}};
    memset((char *)&ip + ip_size(&ip), 0, sizeof ip - ip_size(&ip));
    return ip;
}

/* Both families keep the port in the same place. */
uint16_t ip_port(const union ip *ip)
{
    return ntohs(ip->v4.sin_port);
}

void ip_set_port(union ip *ip, uint16_t port)
{
    ip->v4.sin_port = htons(port);
}

char *ip_print(const union ip *ip, char text[IP_TEXT_SIZE])
{
    char host[INET6_ADDRSTRLEN] = "";
    inet_ntop(ip->any.sa_family, bytes_of(ip), host, sizeof host);
    if (ip_port(ip))
        snprintf(text, IP_TEXT_SIZE, is_v6(ip) ? "[%s]:%u" : "%s:%u", host, ip_port(ip));
    else
        snprintf(text, IP_TEXT_SIZE, "%s", host);
    return text;
}

bool ip_same_prefix(const union ip *a, const union ip *b, unsigned bits)
{
    const uint8_t *left = bytes_of(a), *right = bytes_of(b);
    bits = (unsigned)min_u64(bits, bits_of(a));
    return ip_is_set(a) && a->any.sa_family == b->any.sa_family && memcmp(left, right, bits / 8) == 0 &&
           (bits % 8 == 0 || (left[bits / 8] ^ right[bits / 8]) >> (8 - bits % 8) == 0);
}

bool ip_same_host(const union ip *a, const union ip *b)
{
    return ip_same_prefix(a, b, bits_of(a));
}

bool ip_equals(const union ip *a, const union ip *b)
{
    return ip_same_host(a, b) && ip_port(a) == ip_port(b);
}

bool ip_is_loopback(const union ip *ip)
{
    return is_v6(ip) ? IN6_IS_ADDR_LOOPBACK(&ip->v6.sin6_addr) : ip_is_set(ip) && bytes_of(ip)[0] == IN_LOOPBACKNET;
}

bool ip_is_link_local(const union ip *ip)
{
    return is_v6(ip) && IN6_IS_ADDR_LINKLOCAL(&ip->v6.sin6_addr);
}

bool ip_matches(const union ip *ip, const char *text)
{
    char host[INET6_ADDRSTRLEN], *end = NULL;
    union ip network = {.any.sa_family = ip->any.sa_family};
    size_t length = strcspn(text, "/");
    unsigned long bits = text[length] ? strtoul(text + length + 1, &end, 10) : bits_of(ip);
    if (length >= sizeof host || bits > bits_of(ip) || (end && (*end || end == text + length + 1)))
        return false;
    snprintf(host, sizeof host, "%.*s", (int)length, text);
    return inet_pton(ip->any.sa_family, host, (void *)bytes_of(&network)) == 1 &&
           ip_same_prefix(ip, &network, (unsigned)bits);
}

/* Connecting a datagram socket sends nothing, but looks the route up. */
bool ip_source_for(const union ip *to, union ip *source)
{
    int lookup = socket(to->any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool found = lookup >= 0 && connect(lookup, &to->any, ip_size(to)) == 0 &&
                 getsockname(lookup, &source->any, &(socklen_t){sizeof *source}) == 0;
    close_descriptor(&lookup);
    return found;
}

bool ip_find_interface(const union ip *ip, struct ip_interface *interface)
{
    struct ifaddrs *all;
    bool found = false;
    if (!ip_is_set(ip) || getifaddrs(&all) < 0)
        return false;
    for (const struct ifaddrs *one = all; one && !found; one = one->ifa_next) {
        if (!one->ifa_addr || !one->ifa_netmask || one->ifa_addr->sa_family != ip->any.sa_family)
            continue;
        union ip address = ip_from(one->ifa_addr, ip_size(ip)), mask = ip_from(one->ifa_netmask, ip_size(ip));
        found =
            ip_same_host(ip, &address) && (!ip_is_link_local(ip) || ip->v6.sin6_scope_id == address.v6.sin6_scope_id);
        snprintf(interface->name, sizeof interface->name, "%s", one->ifa_name);
        interface->prefix = 0;
        for (unsigned i = 0; i < bits_of(ip) / 8; i++)
            interface->prefix += (unsigned)__builtin_popcount(bytes_of(&mask)[i]);
    }
    freeifaddrs(all);
    if (!found)
        *interface = (struct ip_interface){0};
    return found;
}

uint64_t ip_interface_speed(const char *name)
{
    struct ethtool_cmd settings = {.cmd = ETHTOOL_GSET};
    struct ifreq request = {.ifr_data = (void *)&settings};
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name);
    int asker = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    uint32_t megabits = asker >= 0 && ioctl(asker, SIOCETHTOOL, &request) == 0 ? ethtool_cmd_speed(&settings) : 0;
    close_descriptor(&asker);
    return megabits == (uint32_t)SPEED_UNKNOWN ? 0 : megabits * UINT64_C(1000000);
}
