/* The root: rank 0's side of the bootstrap. */
#include "base/clock.h"
#include "base/log.h"
#include "base/table.h"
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
    const struct root_request **by_rank; /* each followed by its address */
    /* For each rank, why a process that claimed it was last turned away, or NULL. Ranks out of range share entry 0. */
    char **refusals;
    int joined;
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

/* A refusal never ends the job. Even a guest with our key may be left from an earlier launch, and the right process
 * may yet come for its rank. So we log the cause now, and keep it for our own error in case the job
 * stays incomplete. */
static void refuse_rank(struct lobby *lobby, struct guest *guest, int status)
{
    const struct root_request *request = guest->request;
    struct root_answer answer = answer_of(status, 0);
    bool has_key = root_has_key(server_of(lobby)->launcher, request);
    log_print(has_key ? LOG_ERROR : LOG_INFO, "%s", error_cause());
    if (has_key)
        set_refusal(server_of(lobby), request->rank, strdup(error_cause()));
    guest_answer(guest, &answer, sizeof answer);
}

static int measure(struct lobby *lobby, const void *head)
{
    const struct root_request *request = head;
    int status = root_check_request(server_of(lobby)->launcher, request);
    return status < 0 ? status : (int)request->address_size;
}

static int admit(struct lobby *lobby, struct guest *guest)
{
    struct server *server = server_of(lobby);
    const struct root_request *request = guest->request, *holder = server->by_rank[request->rank];
    int status = root_check_address(server->ours, request, request + 1);
    if (status < 0 || (status = root_check_free(request, request + 1, holder ? holder + 1 : NULL)) < 0)
        return status;
    set_refusal(server, request->rank, NULL);
    server->by_rank[request->rank] = request;
    server->joined++;
    return LOBBY_ADMITS;
}

/* The rank is free for the next that claims it. */
static void forget(struct lobby *lobby, struct guest *guest)
{
    server_of(lobby)->by_rank[((const struct root_request *)guest->request)->rank] = NULL;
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
    return other;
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
        stride = max_u64(stride, server->by_rank[rank]->address_size);
    int status = launcher_allocate_table(launcher, stride);
    if (status < 0)
        return status;
    memcpy(launcher->table, server->ours, server->ours->size);
    for (size_t rank = 1; rank < ranks; rank++)
        memcpy(launcher->table + rank * stride, server->by_rank[rank] + 1, server->by_rank[rank]->address_size);
    return 0;
}

/* A failed write is ignored: that rank's death is noticed like any other, when the rank is first needed. */
static void answer_all(const struct server *server, int status)
{
    const struct launcher *launcher = server->launcher;
    const struct guest *guest;
    struct root_answer answer = answer_of(status, launcher->stride);
    uint64_t deadline = clock_now() + launcher->params->job_timeout;
    DL_FOREACH(server->lobby.admitted, guest)
        if (guest_answer(guest, &answer, sizeof answer) == 0 && status == 0)
            stream_write(guest->socket, launcher->table, launcher->stride * (size_t)launcher->ranks, deadline);
}

static int serve(struct server *server, int listener, uint64_t deadline)
{
    static const struct lobby_rules rules = {sizeof(struct root_request), measure, admit, refuse_rank, forget};
    int status = lobby_open(&server->lobby, &rules, listener, (size_t)server->launcher->ranks + SPARE_GUESTS);
    if (status == 0)
        status = gather_addresses(server, deadline);
    /* The listener closes before any rank is answered, so that one which joins its next job at once cannot reach it. */
    lobby_stop_listening(&server->lobby);
    if (status == 0)
        status = make_table(server);
    answer_all(server, status);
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
