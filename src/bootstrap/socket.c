#include "bootstrap/socket.h"
#include "base/error.h"
#include "base/host.h"
#include "bootstrap/stream.h"
#include <poll.h>

static int listen_at(const struct sockaddr *address, socklen_t size)
{
    int listener = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener < 0)
        return -errno;
    /* The IPv6 wildcard must take IPv4 connections too, whatever net.ipv6.bindv6only says. */
    if (address->sa_family == AF_INET6)
        setsockopt(listener, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    /* A killed launch must not leave the port taken. */
    if (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(listener, address, size) == 0 && listen(listener, SOMAXCONN) == 0)
        return listener;
    int error = errno;
    close_descriptor(&listener);
    return -error;
}

/* One socket serves both families. Only a host without IPv6 needs an IPv4 socket instead. */
static int listen_everywhere(uint16_t port)
{
    struct sockaddr_in6 both = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    struct sockaddr_in ipv4 = {.sin_family = AF_INET, .sin_port = htons(port)};
    int listener = listen_at((struct sockaddr *)&both, sizeof both);
    return listener >= 0 || listener == -EADDRINUSE ? listener : listen_at((struct sockaddr *)&ipv4, sizeof ipv4);
}

static int listen_at_first(const struct addrinfo *places)
{
    int listener = -EADDRNOTAVAIL;
    for (const struct addrinfo *place = places; place && listener < 0 && listener != -EADDRINUSE;
         place = place->ai_next)
        listener = listen_at(place->ai_addr, place->ai_addrlen);
    return listener;
}

int socket_listen(const struct host_port *name, const char *who)
{
    int listener;
    if (name->is_fixed) {
        struct addrinfo *places;
        if (host_port_resolve(name, &places) < 0)
            return fail(-EINVAL, "%s cannot listen, because %s", who, error_cause());
        listener = listen_at_first(places);
        freeaddrinfo(places);
    } else {
        listener = listen_everywhere(name->port);
    }
    if (listener < 0)
        return fail(listener, "%s cannot listen at port %u of %s: %s", who, name->port,
                    name->is_fixed ? name->host : "every interface", strerror(-listener));
    return listener;
}

int socket_port(int socket)
{
    struct sockaddr_in6 ours = {0}; /* an IPv4 address has its port in the same place */
    getsockname(socket, (struct sockaddr *)&ours, &(socklen_t){sizeof ours});
    return ntohs(ours.sin6_port);
}

bool socket_is_on_loopback(int socket)
{
    struct sockaddr_in6 ours = {0};
    return getsockname(socket, (struct sockaddr *)&ours, &(socklen_t){sizeof ours}) == 0 &&
           place_is_loopback((struct sockaddr *)&ours);
}

const char *socket_peer_host(int socket, char text[NI_MAXHOST])
{
    const char *const mapped = "::ffff:";
    struct sockaddr_in6 theirs;
    socklen_t size = sizeof theirs;
    if (getpeername(socket, (struct sockaddr *)&theirs, &size) < 0 ||
        getnameinfo((struct sockaddr *)&theirs, size, text, NI_MAXHOST, NULL, 0, NI_NUMERICHOST) != 0)
        *text = '\0';
    else if (strncmp(text, mapped, strlen(mapped)) == 0 && strchr(text, '.'))
        memmove(text, text + strlen(mapped), strlen(text) + 1 - strlen(mapped));
    return text;
}

/* With nobody listening, TCP can connect a socket to itself, when it picks the same port for our end. */
static bool talks_to_itself(int socket, const struct addrinfo *place)
{
    struct sockaddr_storage ours;
    socklen_t size = sizeof ours;
    return getsockname(socket, (struct sockaddr *)&ours, &size) == 0 && size == place->ai_addrlen &&
           memcmp(&ours, place->ai_addr, size) == 0;
}

static int give_up(int socket, int status)
{
    close_descriptor(&socket);
    return status;
}

int socket_begin_connecting(const struct addrinfo *place)
{
    int connection = socket(place->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (connection < 0)
        return -errno;
    /* Our end may happen to get the port that we call, and must not keep its owner from listening there. */
    setsockopt(connection, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (connect(connection, place->ai_addr, place->ai_addrlen) < 0 && errno != EINPROGRESS)
        return give_up(connection, -errno);
    return connection;
}

int socket_check_connected(int socket, const struct addrinfo *place)
{
    int error = 0;
    getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    return error ? -error : talks_to_itself(socket, place) ? -ECONNREFUSED : 0;
}

int socket_connect(const struct addrinfo *place, uint64_t deadline)
{
    int connection = socket_begin_connecting(place);
    int status = connection < 0 ? connection : stream_wait(connection, POLLOUT, deadline);
    if (status == 0)
        status = socket_check_connected(connection, place);
    return status < 0 ? give_up(connection, status) : connection;
}
