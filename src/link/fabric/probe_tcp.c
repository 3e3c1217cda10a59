/* Finding out what has become of a peer on a TCP provider.
 *
 * The provider answers -FI_EAGAIN alike for a peer that is not polling, one that is dead, and one that is out of reach.
 * A connection of our own to the peer's port tells them apart. Once made it stays open, so that a slow peer is not sent
 * one after another. */
#include "base/clock.h"
#include "base/host.h"
#include "link/fabric/fabric.h"
#include "link/fabric/sockets.h"
#include <poll.h>

/* The kernel waits ever longer between its tries, so after an outage a new connection gets through sooner. */
#define CONNECT_TIME SECOND

enum { IDLE_SECONDS = 2, TRIES = 3 };

/* Returns 0, or the errno of a connection that failed at once. */
static int begin(struct probe *probe, const union ip *ours, const union ip *peer)
{
    probe->socket = socket(peer->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (probe->socket < 0)
        return errno;
    probe->began_at = clock_coarse();
    socket_keep_alive(probe->socket, IDLE_SECONDS, TRIES);
    if (bind(probe->socket, &ours->any, ip_size(ours)) < 0)
        return errno;
    /* If the kernel gives us the peer's own address, that was free; and the socket would connect to itself. */
    union ip near = {.v6 = {0}};
    if (getsockname(probe->socket, &near.any, &(socklen_t){sizeof near}) == 0 && ip_same_host(&near, peer) &&
        ip_same_port(&near, peer))
        return ECONNREFUSED;
    return connect(probe->socket, &peer->any, ip_size(peer)) < 0 && errno != EINPROGRESS ? errno : 0;
}

/* Returns 0 while the connection stands, EINPROGRESS while it is being made, and otherwise why it has ended. */
static int look(const struct probe *probe)
{
    struct pollfd file = {.fd = probe->socket, .events = POLLIN | POLLOUT};
    char mark[sizeof NO_DESCRIPTORS_MARK] = "";
    if (poll(&file, 1, 0) != 1)
        return clock_coarse() - probe->began_at < CONNECT_TIME ? EINPROGRESS : ETIMEDOUT;
    if (file.revents == POLLOUT)
        return 0;
    if (recv(probe->socket, mark, sizeof mark - 1, MSG_DONTWAIT) < 0)
        return errno;
    return strcmp(mark, NO_DESCRIPTORS_MARK) == 0 ? EUSERS : ECONNRESET;
}

static enum link_evidence evidence_of(int error)
{
    switch (error) {
    case 0:
        return LINK_ALIVE;
    case EUSERS:
        error_state("it has run out of descriptors; raise its ulimit -n");
        return LINK_NO_DESCRIPTORS;
    case EMFILE:
    case ENFILE:
        error_state("we have no descriptor left to connect to it; raise our ulimit -n");
        return LINK_NO_DESCRIPTORS;
    case ECONNREFUSED:
    case EHOSTUNREACH:
    case ENETUNREACH:
    case ENETDOWN:
    case EADDRNOTAVAIL:
    case ETIMEDOUT:
    case EPERM:
    case EACCES:
        error_format("%s", strerror(error));
        return error == ECONNREFUSED ? LINK_REFUSED : LINK_UNREACHABLE;
    default:
        return LINK_UNKNOWN;
    }
}

enum link_evidence probe_tcp_peer(struct probe *probe, const union ip *ours, const union ip *peer)
{
    int error = probe->socket < 0 ? begin(probe, ours, peer) : 0;
    if (!error)
        error = look(probe);
    /* While a new try is under way, the result of the last one stands. */
    if (error == EINPROGRESS)
        return probe->error ? evidence_of(probe->error) : LINK_UNKNOWN;
    if (error)
        close_descriptor(&probe->socket);
    probe->error = error;
    return evidence_of(error);
}
