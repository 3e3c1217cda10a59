/* The bootstrap through the root, as a rank other than 0 sees it. */
#include "bootstrap/root.h"
#include "base/clock.h"
#include "base/host.h"
#include "base/times.h"
#include "bootstrap/caller.h"
#include "bootstrap/key_file.h"
#include "bootstrap/socket.h"
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>

struct applicant {
    struct caller caller;
    struct launcher *launcher;
    const struct host_port *name;
    char key_path[PATH_MAX];
    struct root_request request;
    char address[LARGEST_ADDRESS]; /* part of the request */
};

/* A rank that calls loopback with no job_key needs the key file only if rank 0 listens elsewhere too, and so asks for
 * it. No other rank lets the listener talk it out of its key. */
static int choose_key(struct caller *caller)
{
    struct applicant *applicant = CONTAINER_OF(caller, struct applicant, caller);
    if (caller->key.source != KEY_NONE ||
        (caller->challenge.key_source != KEY_FILE && socket_is_on_loopback(caller->socket)))
        return 0;
    return key_file_load(&caller->key, applicant->key_path);
}

static int prepare(struct applicant *applicant, const struct address *address)
{
    const struct launcher *launcher = applicant->launcher;
    struct caller *caller = &applicant->caller;
    applicant->request = (struct root_request){(uint32_t)launcher->rank, (uint32_t)launcher->ranks};
    memcpy(applicant->address, address, address->size);
    caller_init(caller, &root_protocol, launcher->params->job_key,
                (const char *)applicant + offsetof(struct applicant, request),
                sizeof applicant->request + address->size);
    caller->choose_key = choose_key;
    caller->rank = (uint32_t)launcher->rank;
    if (caller->key.source == KEY_GIVEN || applicant->name->is_loopback)
        return 0;
    return key_file_load(&caller->key, applicant->key_path);
}

static int explain_other_key(const struct applicant *applicant)
{
    const struct caller *caller = &applicant->caller;
    const char *root = applicant->launcher->params->root;
    if (caller->challenge.key_source == KEY_NONE)
        return fail(-EACCES,
                    "rank 0 at %.100s has no key, and rank %u has one; give all ranks the same root and job_key", root,
                    caller->rank);
    error_format("rank 0 at %.100s has another key than rank %u", root, caller->rank);
    return root_advise_on_keys(caller->challenge.key_source == KEY_FILE ? caller->key.source : KEY_GIVEN,
                               applicant->key_path);
}

/* Sends our address once rank 0 has proved the key, and waits for the answer. Returns -EAGAIN if rank 0 hangs up
 * without one, as one that is left from a killed launch does. */
static int ask(struct applicant *applicant, int connection)
{
    const struct params *params = applicant->launcher->params;
    struct caller *caller = &applicant->caller;
    /* We wait a second longer than rank 0, because only its answer can say which ranks are missing. */
    uint64_t deadline = clock_now() + params->job_timeout + SECOND;
    int status;
    caller_begin(caller, connection);
    while ((status = caller_advance(caller)) == -EAGAIN)
        if (stream_wait(connection, POLLIN, deadline) < 0)
            return fail(-ETIMEDOUT, "rank 0 at %s did not answer within job_timeout", params->root);
    if (status == -EACCES && caller->stage == CALLER_PROOF)
        return explain_other_key(applicant);
    return status == -ECONNRESET ? -EAGAIN : status;
}

static int read_table(struct launcher *launcher, struct caller *caller)
{
    struct root_answer *answer = (struct root_answer *)caller->answer;
    int status = root_check_answer(answer, caller->head.size);
    if (status < 0 || (status = launcher_allocate_table(launcher, answer->stride)) < 0)
        return status;
    size_t size = launcher->stride * (size_t)launcher->ranks;
    if ((status = stream_read(caller->socket, launcher->table, size, clock_now() + launcher->params->job_timeout)) < 0)
        return fail(status, "rank 0 broke off the exchange: %s", strerror(-status));
    return unseal(&answer->table_key, launcher->table, size, answer->table_tag)
               ? 0
               : fail(-EPROTO, "the addresses from rank 0 were changed on their way");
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
static int try_place(struct applicant *applicant, const struct addrinfo *place, uint64_t connect_deadline,
                     struct round *round)
{
    int connection = socket_connect(place, connect_deadline);
    if (connection < 0) {
        note_attempt(round, place, strerror(-connection));
        return -EAGAIN;
    }
    int status = ask(applicant, connection);
    bool is_stranger = applicant->caller.stage <= CALLER_PROOF && (status == -EPROTO || status == -EACCES);
    if (status == 0)
        status = read_table(applicant->launcher, &applicant->caller);
    close_descriptor(&connection);
    if (status == -EAGAIN) {
        note_attempt(round, place, "hung up without an answer");
    } else if (is_stranger) {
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
    return now + min_u64(RETRY_TIME, (max_u64(deadline, now) - now) / remaining);
}

/* Resolves the name afresh and tries its addresses in order. Returns -EAGAIN if another round may do better. An address
 * may lead to the wrong host, so a stranger's answer fails the join only after the other addresses have been tried. */
static int try_places(struct applicant *applicant, uint64_t deadline, struct round *round)
{
    struct addrinfo *places;
    if (host_port_resolve(applicant->name, &places) < 0) {
        snprintf(round->account, sizeof round->account, "%s", error_cause());
        return -EAGAIN;
    }
    int status = -EAGAIN;
    for (const struct addrinfo *place = places; place && status == -EAGAIN; place = place->ai_next)
        status = try_place(applicant, place, deadline_to_connect(place, deadline), round);
    freeaddrinfo(places);
    return status == -EAGAIN && round->stranger.status ? error_restate(&round->stranger) : status;
}

static int join(struct launcher *launcher, const struct host_port *name, const struct address *address,
                uint64_t deadline)
{
    struct round reported = {0};
    struct applicant applicant = {.launcher = launcher, .name = name};
    uint64_t pause = MILLISECOND;
    int status = prepare(&applicant, address);
    if (status < 0)
        return status;
    do {
        struct round round = {0};
        if ((status = try_places(&applicant, deadline, &round)) != -EAGAIN)
            return status;
        /* A round that the deadline cut short may report addresses as failed that had no time to answer. */
        if (!*reported.account || clock_now() < deadline)
            reported = round;
        struct timespec time = timespec_of(pause);
        nanosleep(&time, NULL);
        pause = min_u64(2 * pause, GRACE_TIME);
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
