/* HOST:PORT, as the parameter `root`, btl_listen and btl_connect take it, and the addresses that it stands for. */
#pragma once
#include "base/params.h"
#include <netdb.h>

struct host_port {
    char host[PARAM_TEXT_SIZE];
    uint16_t port;
    /* The host is a literal address or localhost. Any other name may mean one address here and another to each peer. */
    bool is_fixed;
    bool is_loopback; /* it is localhost, or a literal address of loopback */
};

/* Reads HOST:PORT, or [HOST]:PORT for an IPv6 address, without asking a resolver. Returns -EINVAL for text that could
 * never lead to a host, and calls it `what` there. Text to listen at `may_be_open`: a host of * and a port of 0. */
int host_port_parse(const char *text, const char *what, bool may_be_open, struct host_port *name);

bool place_is_loopback(const struct sockaddr *place);

/* Gives the addresses that the name has now, for freeaddrinfo. Returns -EHOSTUNREACH if it has none. */
int host_port_resolve(const struct host_port *name, struct addrinfo **places);
