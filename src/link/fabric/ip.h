/* IP addresses, and what the kernel knows about them. */
#pragma once
#include "base/util.h"
#include <net/if.h>
#include <netinet/in.h>

enum { IP_TEXT_SIZE = INET6_ADDRSTRLEN + 8 };

union ip {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Copies bytes at any alignment. Unless they are a whole IPv4 or IPv6 socket address, the family is AF_UNSPEC. */
union ip ip_from(const void *bytes, size_t size);
socklen_t ip_size(const union ip *ip);
uint16_t ip_port(const union ip *ip);
void ip_set_port(union ip *ip, uint16_t port);
/* As 192.0.2.1 or 2001:db8::1, with the port after it unless that is 0. Returns `text`. */
char *ip_print(const union ip *ip, char text[IP_TEXT_SIZE]);

/* Whether the first `bits` bits of two addresses agree. Ports and scopes are not compared. */
bool ip_same_prefix(const union ip *a, const union ip *b, unsigned bits);
bool ip_same_host(const union ip *a, const union ip *b);
/* Whether both the host and the port agree. */
bool ip_equals(const union ip *a, const union ip *b);
bool ip_is_loopback(const union ip *ip);
bool ip_is_link_local(const union ip *ip);
/* Whether `text`, an address or a subnet such as 10.0.0.0/8, covers the address. */
bool ip_matches(const union ip *ip, const char *text);

/* The address from which the kernel would send to `to`. False if it has no route. */
bool ip_source_for(const union ip *to, union ip *source);

struct ip_interface {
    char name[IF_NAMESIZE];
    unsigned prefix; /* the length of the subnet's prefix, in bits */
};

/* Finds the interface of this host that has an address. */
bool ip_find_interface(const union ip *ip, struct ip_interface *interface);
/* In bits a second, or 0 if the interface does not say. */
uint64_t ip_interface_speed(const char *name);

static inline bool ip_is_set(const union ip *ip)
{
    return ip->any.sa_family != AF_UNSPEC;
}
