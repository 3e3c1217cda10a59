/* The bootstrap through the root, as a rank other than 0 sees it. */
#include "bootstrap/root.h"
#include "base/clock.h"
#include "base/host.h"
#include "bootstrap/stream.h"
#include "wire/packet.h"
#include <arpa/inet.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>

#define LONGEST_RETRY (200 * MILLISECOND)

/* Debian's /etc/hosts gives a machine's own name the address 127.0.1.1, which no other host can reach. For such a name
 * the root listens on every interface. */
static void widen_own_name(const char *host, struct addrinfo *places)
{
    for (struct addrinfo *place = places; place && !inet_aton(host, &(struct in_addr){0}); place = place->ai_next) {
        struct in_addr *address = &((struct sockaddr_in *)(void *)place->ai_addr)->sin_addr;
        if (place->ai_family == AF_INET && ntohl(address->s_addr) >> 24 == IN_LOOPBACKNET &&
            strncasecmp(host, "localhost", strlen("localhost")) != 0)
            address->s_addr = htonl(INADDR_ANY);
    }
}

/* Resolves HOST:PORT, or [HOST]:PORT for an IPv6 address. */
static int resolve(const char *root, bool to_listen, struct addrinfo **places)
{
    char host[PARAM_TEXT_SIZE], *end = NULL;
    const char *colon = strrchr(root, ':');
    unsigned long port = colon ? strtoul(colon + 1, &end, 10) : 0;
    if (!colon || colon == root || *end || port == 0 || port > UINT16_MAX)
        return fail(-EINVAL, "root is \"%s\", but must be HOST:PORT with a port from 1 to 65535", root);
    int bracketed = root[0] == '[' && colon[-1] == ']';
    snprintf(host, sizeof host, "%.*s", (int)(colon - root) - 2 * bracketed, root + bracketed);
    int error = getaddrinfo(host, colon + 1, &(struct addrinfo){.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV},
                            places);
    if (!error && to_listen)
        widen_own_name(host, *places);
    return error ? fail(-EINVAL, "root's host, %s, cannot be resolved: %s", host, gai_strerror(error)) : 0;
}

/* With nobody listening, TCP can connect a socket to itself, when it picks the same port for our end. */
static bool talks_to_itself(int socket, const struct addrinfo *place)
{
    struct sockaddr_storage ours;
    socklen_t size = sizeof ours;
    return getsockname(socket, (struct sockaddr *)&ours, &size) == 0 && size == place->ai_addrlen &&
           memcmp(&ours, place->ai_addr, size) == 0;
}

static int connect_once(const struct addrinfo *place, uint64_t deadline)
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

int root_check_answer(struct root_answer *answer)
{
    answer->cause[sizeof answer->cause - 1] = '\0';
    if (answer->magic != ROOT_MAGIC ||
        (answer->status == 0 && (answer->stride == 0 || answer->stride > LARGEST_ADDRESS)))
        return fail(-EPROTO, "what listens at root is not rank 0 of a job; choose another port");
    return answer->status ? fail(status_from_wire(answer->status), "%s", answer->cause) : 0;
}

/* Sends our address to rank 0 and reads the table. Returns -EAGAIN if rank 0 hangs up without an answer, as one that is
 * left from a killed launch does. */
static int ask(struct launcher *launcher, int connection, const struct address *address)
{
    const struct params *params = launcher->params;
    struct root_answer answer = {0};
    struct root_request request = {ROOT_MAGIC,    WIRE_VERSION, (uint32_t)launcher->rank, (uint32_t)launcher->ranks,
                                   address->size, {0}};
    memcpy(request.key, params->job_key, strlen(params->job_key));
    /* We wait a second longer than rank 0, because only its answer can say which ranks are missing. */
    uint64_t deadline = clock_now() + params->job_timeout + SECOND;
    int status = stream_write(connection, &request, sizeof request, deadline);
    if (status == 0)
        stream_write(connection, address, address->size, deadline); /* if this fails, the answer says why */
    if (status == 0)
        status = stream_read(connection, &answer, sizeof answer, deadline);
    if (status < 0)
        return status == -ETIMEDOUT ? fail(status, "rank 0 at %s did not answer within job_timeout", params->root)
                                    : -EAGAIN;
    if ((status = root_check_answer(&answer)) < 0 || (status = launcher_allocate_table(launcher, answer.stride)) < 0)
        return status;
    status = stream_read(connection, launcher->table, launcher->stride * (size_t)launcher->ranks,
                         clock_now() + params->job_timeout);
    return status < 0 ? fail(status, "rank 0 broke off the exchange: %s", strerror(-status)) : 0;
}

static int join(struct launcher *launcher, const struct addrinfo *places, const struct address *address,
                uint64_t deadline)
{
    int error = -ETIMEDOUT;
    for (uint64_t pause = MILLISECOND; clock_now() < deadline; pause = min_u64(2 * pause, LONGEST_RETRY)) {
        for (const struct addrinfo *place = places; place; place = place->ai_next) {
            int connection = connect_once(place, min_u64(deadline, clock_now() + 5 * SECOND));
            error = connection < 0 ? connection : -ECONNRESET;
            int status = connection < 0 ? -EAGAIN : ask(launcher, connection, address);
            close_descriptor(&connection);
            if (status != -EAGAIN)
                return status;
        }
        struct timespec time = timespec_of(pause);
        nanosleep(&time, NULL);
    }
    return fail(-ETIMEDOUT, "rank 0 was not at %s within job_timeout, %" PRIu64 " ms (%s); see whether it started",
                launcher->params->root, launcher->params->job_timeout / MILLISECOND, strerror(-error));
}

static int exchange(struct launcher *launcher, const struct address *address, uint64_t deadline)
{
    struct addrinfo *places;
    int status = address ? resolve(launcher->params->root, launcher->rank == 0, &places) : 0;
    if (status < 0 || !address)
        return status;
    status = launcher->rank == 0 ? root_serve(launcher, places, address, deadline)
                                 : join(launcher, places, address, deadline);
    freeaddrinfo(places);
    return status;
}

int root_open(struct launcher *launcher)
{
    static const struct launcher_ops ops = {.name = "root", .exchange = exchange};
    const struct params *params = launcher->params;
    if (params->rank == PARAM_UNSET || params->size == PARAM_UNSET)
        return fail(-EINVAL, "root is set, so rank and size must be too, as BTL_RANK and BTL_SIZE");
    launcher->ops = &ops;
    launcher->rank = (int)params->rank;
    launcher->ranks = (int)params->size;
    return 0;
}
