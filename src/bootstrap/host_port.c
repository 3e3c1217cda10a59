#include "bootstrap/host_port.h"
#include "base/ascii.h"
#include "base/error.h"
#include <stdio.h>
#include <stdlib.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum { LONGEST_LABEL = 63 };

/* Underscores are not allowed in DNS host names, but containers have them. Digits with dots are a mistyped address. */
static bool may_be_host_name(const char *host)
{
    if (!*host || (strchr(host, '.') && !host[strspn(host, DIGITS ".")]))
        return false;
    while (*host) {
        size_t length = strspn(host, LETTERS DIGITS "-_");
        if (length == 0 || length > LONGEST_LABEL)
            return false;
        host += length + (host[length] == '.');
    }
    return true;
}

static bool lacks_scope(const struct addrinfo *place)
{
    const struct sockaddr_in6 *address = (const void *)place->ai_addr;
    return place->ai_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&address->sin6_addr) && !address->sin6_scope_id;
}

bool place_is_loopback(const struct sockaddr *place)
{
    if (place->sa_family == AF_INET)
        return ntohl(((const struct sockaddr_in *)place)->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    const struct in6_addr *address = &((const struct sockaddr_in6 *)place)->sin6_addr;
    return place->sa_family == AF_INET6 &&
           (IN6_IS_ADDR_LOOPBACK(address) || (IN6_IS_ADDR_V4MAPPED(address) && address->s6_addr[12] == IN_LOOPBACKNET));
}

static int classify_host(struct host_port *name, const char *what)
{
    const char *host = name->host;
    struct addrinfo *literal;
    int error = getaddrinfo(host, NULL, &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &literal);
    if (error == EAI_MEMORY)
        return fail_memory();
    name->is_loopback = error ? ascii_equals(host, "localhost") : place_is_loopback(literal->ai_addr);
    name->is_fixed = !error || name->is_loopback;
    if (!error) {
        bool is_ambiguous = lacks_scope(literal);
        freeaddrinfo(literal);
        return is_ambiguous ? fail(-EINVAL, "%s is link-local, so name its interface, as in [%s%%eth0]", what, host)
                            : 0;
    }
    if (strchr(host, '%'))
        return fail(-EINVAL, "%s's host, \"%s\", is not a link-local address with an interface of this host", what,
                    host);
    return may_be_host_name(host) ? 0
                                  : fail(-EINVAL, "%s's host, \"%s\", is neither an address nor a name", what, host);
}

int host_port_parse(const char *text, const char *what, bool may_be_open, struct host_port *name)
{
    const char *colon = strrchr(text, ':');
    bool has_port = colon && colon[1] && !colon[1 + strspn(colon + 1, DIGITS)];
    unsigned long port = has_port ? strtoul(colon + 1, NULL, 10) : 0;
    if (!has_port || colon == text || colon - text >= PARAM_TEXT_SIZE || port < !may_be_open || port > UINT16_MAX)
        return fail(-EINVAL, "%s is \"%.255s\", but must be HOST:PORT with a port from %d to 65535", what, text,
                    !may_be_open);
    int bracketed = text[0] == '[' && colon[-1] == ']';
    *name = (struct host_port){.port = (uint16_t)port};
    snprintf(name->host, sizeof name->host, "%.*s", (int)(colon - text) - 2 * bracketed, text + bracketed);
    return may_be_open && strcmp(name->host, "*") == 0 ? 0 : classify_host(name, what);
}

int host_port_resolve(const struct host_port *name, struct addrinfo **places)
{
    static const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    char port[sizeof "65535"];
    snprintf(port, sizeof port, "%u", name->port);
    int error = getaddrinfo(name->host, port, &hints, places);
    if (!error)
        return 0;
    return fail(-EHOSTUNREACH, "%s cannot be resolved: %s", name->host,
                error == EAI_SYSTEM ? strerror(errno) : gai_strerror(error));
}
