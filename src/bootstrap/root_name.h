/* The parameter `root`, HOST:PORT, and the addresses that it stands for. */
#pragma once
#include "base/params.h"
#include <netdb.h>

struct root_name {
    char host[PARAM_TEXT_SIZE];
    uint16_t port;
    /* The host is a literal address or localhost. Any other name may mean one address here and another to each rank. */
    bool is_fixed;
};

/* Reads HOST:PORT, or [HOST]:PORT for an IPv6 address, without asking a resolver. Returns -EINVAL for text that could
 * never lead to a host. */
int root_name_parse(const char *root, struct root_name *name);

/* Gives the addresses that the name has now, for freeaddrinfo. Returns -EHOSTUNREACH if it has none. */
int root_name_resolve(const struct root_name *name, struct addrinfo **places);
