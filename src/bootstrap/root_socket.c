#include "bootstrap/root_socket.h"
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

int root_listen(const struct root_name *name)
{
    int listener;
    if (name->is_fixed) {
        struct addrinfo *places;
        if (root_name_resolve(name, &places) < 0)
            return fail(-EINVAL, "rank 0 cannot listen, because %s", error_cause());
        listener = listen_at_first(places);
        freeaddrinfo(places);
    } else {
        listener = listen_everywhere(name->port);
    }
    if (listener < 0)
        return fail(listener, "rank 0 cannot listen at port %u of %s: %s", name->port,
                    name->is_fixed ? name->host : "every interface", strerror(-listener));
    return listener;
}

/* With nobody listening, TCP can connect a socket to itself, when it picks the same port for our end. */
static bool talks_to_itself(int socket, const struct addrinfo *place)
{
    struct sockaddr_storage ours;
    socklen_t size = sizeof ours;
    return getsockname(socket, (struct sockaddr *)&ours, &size) == 0 && size == place->ai_addrlen &&
           memcmp(&ours, place->ai_addr, size) == 0;
}

int root_connect(const struct addrinfo *place, uint64_t deadline)
{
    int error = 0, connection = socket(place->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (connection < 0)
        return -errno;
    /* Our end may happen to get the root's port, and must not keep rank 0 from listening there. */
    setsockopt(connection, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (connect(connection, place->ai_addr, place->ai_addrlen) < 0 && errno != EINPROGRESS)
        error = errno;
    else if (stream_wait(connection, POLLOUT, deadline) < 0)
        error = ETIMEDOUT;
    else
        getsockopt(connection, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    if (!error && !talks_to_itself(connection, place))
        return connection;
    close_descriptor(&connection);
    return error ? -error : -ECONNREFUSED;
}
