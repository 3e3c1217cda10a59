/* The IP addresses of listeners and connections. */
#include "connected.h"

socklen_t address_size(const union address *address)
{
    return address->any.sa_family == AF_INET6 ? sizeof address->v6 : sizeof address->v4;
}

union address address_from(const void *bytes)
{
    union address address = {.v6 = {0}};
    memcpy(&address, bytes, sizeof address.v4);
    DEMAND(address.any.sa_family == AF_INET || address.any.sa_family == AF_INET6, "an address is malformed");
    memcpy(&address, bytes, address_size(&address));
    return address;
}

bool address_equal(const union address *a, const union address *b)
{
    if (a->any.sa_family != b->any.sa_family || a->v4.sin_port != b->v4.sin_port)
        return false;
    return a->any.sa_family == AF_INET ? a->v4.sin_addr.s_addr == b->v4.sin_addr.s_addr
                                       : IN6_ARE_ADDR_EQUAL(&a->v6.sin6_addr, &b->v6.sin6_addr);
}

union address address_of_socket(int socket, bool of_peer)
{
    union address address = {.v6 = {0}};
    socklen_t size = sizeof address;
    if (!of_peer || getpeername(socket, &address.any, &size) != 0) /* a peer that has gone leaves no name */
        getsockname(socket, &address.any, &size);
    return address;
}

/* verbs has no sockets, so the program must not find ours by the names of a connection's ends. */
union address address_disguised(union address address)
{
    address.v4.sin_port ^= htons(0x8000);
    return address;
}

/* verbs cuts the name short without an error, unless there is no room at all. */
int address_give(const union address *address, void *name, size_t *size)
{
    size_t room = *size;
    *size = address_size(address);
    if (room == 0)
        return -FI_ETOOSMALL;
    memcpy(name, address, room < *size ? room : *size);
    return 0;
}
