/* The root: rank 0's side of the bootstrap. */
#include "base/clock.h"
#include "base/host.h"
#include "base/log.h"
#include "base/table.h"
#include "bootstrap/key_file.h"
#include "bootstrap/lobby.h"
#include "bootstrap/root.h"
#include "bootstrap/socket.h"
#include "bootstrap/stream.h"
#include <poll.h>
#include <stdlib.h>

/* Room for guests that have yet to say who they are, beyond one for each rank. */
enum { SPARE_GUESTS = 64 };

struct server {
    struct lobby lobby;
    struct launcher *launcher;
    const struct address *ours;
    const struct guest **by_rank;
    /* For each rank, why a process that claimed it was last turned away, or NULL. Ranks out of range share entry 0. */
    char **refusals;
    /* Why a rank that did not prove the key was last turned away. Anyone can cause this, so it counts for least. */
    struct saved_error unproven;
    int joined;
    char key_path[PATH_MAX];
};

static struct server *server_of(struct lobby *lobby)
{
    return CONTAINER_OF(lobby, struct server, lobby);
}

static struct root_answer answer_of(int status, size_t stride)
{
    struct root_answer answer = {.magic = ROOT_MAGIC, .status = status, .stride = (uint32_t)stride};
    if (status < 0)
        snprintf(answer.cause, sizeof answer.cause, "%s", error_cause());
    return answer;
}

/* Takes ownership of `cause`, which may be NULL. */
static void set_refusal(struct server *server, uint32_t rank, char *cause)
{
    char **refusal = &server->refusals[rank < (uint32_t)server->launcher->ranks ? rank : 0];
    free(*refusal);
    *refusal = cause;
}

/* Completes the handshake's cause for a guest that has not proved the key, and returns the level at which to log it. */
static enum log_level note_unproven(struct server *server, const struct guest *guest, int status)
{
    if (guest->opening.magic != ROOT_MAGIC) {
        error_state("rank 0 turned away a connection that is not from a rank");
        return LOG_INFO;
    }
    /* Another version is rarely a stranger's, so it is an error, but a crowd of such guests must not fill the log. */
    enum log_level level = status == -EACCES || server->unproven.status == status ? LOG_INFO : LOG_ERROR;
    error_format("rank 0 turned away rank %u, which %s", guest->opening.rank, error_cause());
    if (status == -EACCES)
        root_advise_on_keys(server->lobby.key.source, server->key_path);
    error_save(&server->unproven, status);
    return level;
}

/* A refusal never ends the job. Even a guest with our key may be left from an earlier launch, and the right process
 * may yet come for its rank. So we log the cause now, and keep it for our own error in case the job
 * stays incomplete. */
static void refuse_rank(struct lobby *lobby, struct guest *guest, int status)
{
    bool is_proven = guest_is_proven(guest);
    enum log_level level = is_proven ? LOG_ERROR : note_unproven(server_of(lobby), guest, status);
    struct root_answer answer = answer_of(status, 0);
    if (is_proven)
        set_refusal(server_of(lobby), guest->opening.rank, strdup(error_cause()));
    log_print(level, "%s", error_cause());
    guest_answer(guest, &answer, sizeof answer);
}

static const struct root_request *request_of(const struct guest *guest)
{
    return guest ? guest->request : NULL;
}

static size_t address_size_of(const struct guest *guest)
{
    return guest->head.size - sizeof(struct root_request);
}

static int admit(struct lobby *lobby, struct guest *guest)
{
    struct server *server = server_of(lobby);
    const struct root_request *request = guest->request;
    int status = root_check_request(server->launcher, server->ours, request, guest->head.size);
    if (status < 0 || (status = root_check_free(request, request_of(server->by_rank[request->rank]))) < 0)
        return status;
    set_refusal(server, request->rank, NULL);
    server->by_rank[request->rank] = guest;
    server->joined++;
    return LOBBY_ADMITS;
}

/* The rank is free for the next that claims it. */
static void forget(struct lobby *lobby, struct guest *guest)
{
    server_of(lobby)->by_rank[request_of(guest)->rank] = NULL;
    server_of(lobby)->joined--;
}

static bool has_joined(void *data, int rank)
{
    return rank == 0 || ((struct server *)data)->by_rank[rank];
}

/* Returns the refusal that best explains an incomplete job, which is that of a missing rank if there is one;
 * or NULL. */
static const char *best_refusal(struct server *server)
{
    const char *other = NULL;
    for (int rank = 0; rank < server->launcher->ranks; rank++) {
        if (server->refusals[rank] && !has_joined(server, rank))
            return server->refusals[rank];
        other = other ? other : server->refusals[rank];
    }
    return other || !server->unproven.status ? other : server->unproven.cause;
}

static int gather_addresses(struct server *server, uint64_t deadline)
{
    while (server->joined < server->launcher->ranks) {
        if (clock_now() >= deadline || stream_wait(server->lobby.epoll, POLLIN, deadline) < 0)
            return launcher_name_missing(server->launcher, has_joined, server, best_refusal(server));
        if (lobby_serve(&server->lobby) < 0)
            return fail(-EMFILE, "rank 0 needs a descriptor for each of the %d ranks; raise its ulimit -n",
                        server->launcher->ranks);
    }
    return 0;
}

static int make_table(struct server *server)
{
    struct launcher *launcher = server->launcher;
    size_t stride = server->ours->size, ranks = (size_t)launcher->ranks;
    for (size_t rank = 1; rank < ranks; rank++)
        stride = max_u64(stride, address_size_of(server->by_rank[rank]));
    int status = launcher_allocate_table(launcher, stride);
    if (status < 0)
        return status;
    memcpy(launcher->table, server->ours, server->ours->size);
    for (size_t rank = 1; rank < ranks; rank++)
        memcpy(launcher->table + rank * stride, request_of(server->by_rank[rank]) + 1,
               address_size_of(server->by_rank[rank]));
    return 0;
}

/* A failed write is ignored: that rank's death is noticed like any other, when the rank is first needed. */
static int answer_all(const struct server *server, int status)
{
    const struct launcher *launcher = server->launcher;
    const struct guest *guest;
    struct secret table_key;
    size_t table_size = launcher->stride * (size_t)launcher->ranks;
    uint64_t deadline = clock_now() + launcher->params->job_timeout;
    struct root_answer answer = answer_of(status, launcher->stride);
    if (status == 0) {
        secret_draw(&table_key);
        answer.table_key = table_key;
        seal(&table_key, launcher->table, table_size, answer.table_tag);
    }
    DL_FOREACH(server->lobby.admitted.guests, guest)
        if (guest_answer(guest, &answer, sizeof answer) == 0 && status == 0)
            stream_write(guest->socket, launcher->table, table_size, deadline);
    /* The table was sealed in place, which spares a large job a copy. */
    if (status == 0)
        unseal(&table_key, launcher->table, table_size, answer.table_tag);
    return status;
}

/* The listener's own address decides, since that is what limits where a guest can come from. */
static int choose_key(struct server *server, int listener, struct shared_key *key)
{
    const char *job_key = server->launcher->params->job_key;
    if (!*job_key && server->launcher->ranks > 1 && !socket_is_on_loopback(listener))
        return key_file_load(key, server->key_path);
    shared_key_init(key, job_key);
    return 0;
}

static int serve(struct server *server, int listener, uint64_t deadline)
{
    static const struct lobby_rules rules = {&root_protocol, admit, refuse_rank, forget};
    struct shared_key key;
    int status = choose_key(server, listener, &key);
    if (status < 0) {
        close_descriptor(&listener);
        return status;
    }
    status = lobby_open(&server->lobby, &rules, &key, listener, (size_t)server->launcher->ranks + SPARE_GUESTS);
    if (status == 0)
        status = gather_addresses(server, deadline);
    /* The listener closes before any rank is answered, so that one which joins its next job at once cannot reach it. */
    lobby_stop_listening(&server->lobby);
    if (status == 0)
        status = make_table(server);
    status = answer_all(server, status);
    lobby_close(&server->lobby);
    return status;
}

int root_serve(struct launcher *launcher, const struct host_port *name, const struct address *address,
               uint64_t deadline)
{
    struct server server = {.launcher = launcher,
                            .ours = address,
                            .by_rank = calloc((size_t)launcher->ranks, sizeof *server.by_rank),
                            .refusals = calloc((size_t)launcher->ranks, sizeof *server.refusals),
                            .joined = 1};
    int status = server.by_rank && server.refusals ? socket_listen(name, "rank 0") : fail_memory();
    if (status >= 0)
        status = serve(&server, status, deadline);
    for (int rank = 0; server.refusals && rank < launcher->ranks; rank++)
        free(server.refusals[rank]);
    free(server.refusals);
    free(server.by_rank);
    return status;
}
