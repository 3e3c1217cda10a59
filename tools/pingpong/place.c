/* What can be learnt of the HOST:PORT of --listen or --connect before the job starts. */
#include "pingpong/pingpong.h"
#include <netdb.h>
#include <string.h>
#include <unistd.h>

/* Returns NULL for a place that cannot be looked up. The library says why, once it tries. */
static struct addrinfo *look_up(const char *place, int family, int type)
{
    char host[NI_MAXHOST];
    const char *colon = strrchr(place, ':');
    struct addrinfo *found;
    if (!colon)
        return NULL;
    int brackets = *place == '[' && colon[-1] == ']';
    snprintf(host, sizeof host, "%.*s", (int)(colon - place) - 2 * brackets, place + brackets);
    return getaddrinfo(host, colon + 1, &(struct addrinfo){.ai_family = family, .ai_socktype = type}, &found) == 0
               ? found
               : NULL;
}

const char *address_toward(const char *place)
{
    static char text[NI_MAXHOST];
    const char *found = NULL;
    struct addrinfo *peer = look_up(place, AF_INET, SOCK_DGRAM);
    struct sockaddr_storage ours;
    socklen_t size = sizeof ours;
    if (!peer)
        return NULL;
    int probe = socket(peer->ai_family, SOCK_DGRAM, 0);
    if (probe >= 0 && connect(probe, peer->ai_addr, peer->ai_addrlen) == 0 &&
        getsockname(probe, (struct sockaddr *)&ours, &size) == 0 &&
        getnameinfo((struct sockaddr *)&ours, size, text, sizeof text, NULL, 0, NI_NUMERICHOST) == 0)
        found = text;
    if (probe >= 0)
        close(probe);
    freeaddrinfo(peer);
    return found;
}

/* An address that is silent for a second counts as open, since a firewall or a slow link may be the cause. */
static bool refuses(const struct addrinfo *address)
{
    int probe = socket(address->ai_family, SOCK_STREAM, 0);
    if (probe < 0)
        return false;
    setsockopt(probe, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 1}, sizeof(struct timeval));
    bool is_refused = connect(probe, address->ai_addr, address->ai_addrlen) < 0 && errno == ECONNREFUSED;
    close(probe);
    return is_refused;
}

/* The tool goes on trying, so that its two sides can be started in either order. */
void warn_if_closed(const char *place)
{
    struct addrinfo *addresses = look_up(place, AF_UNSPEC, SOCK_STREAM), *address = addresses;
    if (!addresses)
        return;
    while (address && refuses(address))
        address = address->ai_next;
    if (!address)
        fprintf(stderr,
                "btl_pingpong: the port %s is closed; waiting until job_timeout for btl_pingpong --listen there\n",
                place);
    freeaddrinfo(addresses);
}
