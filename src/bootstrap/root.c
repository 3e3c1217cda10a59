/* The bootstrap through the root, as a rank other than 0 sees it. */
#include "bootstrap/root.h"
#include "base/clock.h"
#include "base/host.h"
#include "bootstrap/socket.h"
#include "bootstrap/stream.h"
#include "wire/packet.h"
#include <inttypes.h>
#include <stdlib.h>

#define LONGEST_RETRY (200 * MILLISECOND)
#define LONGEST_CONNECT SECOND

/* Sends our address to rank 0 and reads its answer and the table. Returns -EAGAIN if rank 0 hangs up without an answer,
 * as one that is left from a killed launch does. */
static int ask(struct launcher *launcher, int connection, const struct address *address, struct root_answer *answer)
{
    const struct params *params = launcher->params;
    struct root_request request = {ROOT_MAGIC,    WIRE_VERSION, (uint32_t)launcher->rank, (uint32_t)launcher->ranks,
                                   address->size, {0}};
    memcpy(request.key, params->job_key, strlen(params->job_key));
    /* We wait a second longer than rank 0, because only its answer can say which ranks are missing. */
    uint64_t deadline = clock_now() + params->job_timeout + SECOND;
    int status = stream_write(connection, &request, sizeof request, deadline);
    if (status == 0)
        stream_write(connection, address, address->size, deadline); /* if this fails, the answer says why */
    if (status == 0)
        status = stream_read(connection, answer, sizeof *answer, deadline);
    if (status < 0)
        return status == -ETIMEDOUT ? fail(status, "rank 0 at %s did not answer within job_timeout", params->root)
                                    : -EAGAIN;
    if ((status = root_check_answer(answer)) < 0 || (status = launcher_allocate_table(launcher, answer->stride)) < 0)
        return status;
    status = stream_read(connection, launcher->table, launcher->stride * (size_t)launcher->ranks,
                         clock_now() + params->job_timeout);
    return status < 0 ? fail(status, "rank 0 broke off the exchange: %s", strerror(-status)) : 0;
}

/* What came of trying each address of the root's name once. */
struct round {
    char account[ERROR_TEXT_SIZE]; /* each address, with what it said */
    struct saved_error stranger;   /* the first answer from something other than our job's rank 0 */
};

static void note_attempt(struct round *round, const struct addrinfo *place, const char *outcome)
{
    char host[NI_MAXHOST] = "";
    size_t used = strlen(round->account);
    getnameinfo(place->ai_addr, place->ai_addrlen, host, sizeof host, NULL, 0, NI_NUMERICHOST);
    snprintf(round->account + used, sizeof round->account - used, "%s%.64s: %s", used ? "; " : "", host, outcome);
}

/* Returns -EAGAIN unless our job's rank 0 answered at this address. */
static int try_place(struct launcher *launcher, const struct addrinfo *place, const struct address *address,
                     uint64_t connect_deadline, struct round *round)
{
    struct root_answer answer = {.magic = ROOT_MAGIC};
    int connection = socket_connect(place, connect_deadline);
    if (connection < 0) {
        note_attempt(round, place, strerror(-connection));
        return -EAGAIN;
    }
    int status = ask(launcher, connection, address, &answer);
    close_descriptor(&connection);
    if (status == -EAGAIN) {
        note_attempt(round, place, "hung up without an answer");
    } else if (answer.magic != ROOT_MAGIC || status == -EACCES) {
        error_save_first(&round->stranger, status);
        status = -EAGAIN;
    }
    return status;
}

/* Gives each of the remaining addresses an equal share of the time left, so that dead ones cannot use it all. */
static uint64_t deadline_to_connect(const struct addrinfo *place, uint64_t deadline)
{
    uint64_t now = clock_now(), remaining = 1;
    while ((place = place->ai_next))
        remaining++;
    return now + min_u64(LONGEST_CONNECT, (max_u64(deadline, now) - now) / remaining);
}

/* Resolves the name afresh and tries its addresses in order. Returns -EAGAIN if another round may do better. An address
 * may lead to the wrong host, so a stranger's answer fails the join only after the other addresses have been tried. */
static int try_places(struct launcher *launcher, const struct host_port *name, const struct address *address,
                      uint64_t deadline, struct round *round)
{
    struct addrinfo *places;
    if (host_port_resolve(name, &places) < 0) {
        snprintf(round->account, sizeof round->account, "%s", error_cause());
        return -EAGAIN;
    }
    int status = -EAGAIN;
    for (const struct addrinfo *place = places; place && status == -EAGAIN; place = place->ai_next)
        status = try_place(launcher, place, address, deadline_to_connect(place, deadline), round);
    freeaddrinfo(places);
    return status == -EAGAIN && round->stranger.status ? error_restate(&round->stranger) : status;
}

static int join(struct launcher *launcher, const struct host_port *name, const struct address *address,
                uint64_t deadline)
{
    struct round reported = {0};
    uint64_t pause = MILLISECOND;
    do {
        struct round round = {0};
        int status = try_places(launcher, name, address, deadline, &round);
        if (status != -EAGAIN)
            return status;
        /* A round that the deadline cut short may report addresses as failed that had no time to answer. */
        if (!*reported.account || clock_now() < deadline)
            reported = round;
        struct timespec time = timespec_of(pause);
        nanosleep(&time, NULL);
        pause = min_u64(2 * pause, LONGEST_RETRY);
    } while (clock_now() < deadline);
    return fail(-ETIMEDOUT, "rank 0 was not at %s within job_timeout, %" PRIu64 " ms (%s); see whether it started",
                launcher->params->root, launcher->params->job_timeout / MILLISECOND, reported.account);
}

static int exchange(struct launcher *launcher, const struct address *address, uint64_t deadline)
{
    struct host_port name;
    int status = address ? host_port_parse(launcher->params->root, "root", false, &name) : 0;
    if (status < 0 || !address)
        return status;
    return launcher->rank == 0 ? root_serve(launcher, &name, address, deadline)
                               : join(launcher, &name, address, deadline);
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
