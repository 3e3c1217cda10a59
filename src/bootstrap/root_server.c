/* The root: rank 0's side of the bootstrap. It polls all clients together, so a silent one cannot stall the job. */
#include "base/clock.h"
#include "base/host.h"
#include "base/log.h"
#include "bootstrap/root.h"
#include "bootstrap/root_socket.h"
#include "bootstrap/stream.h"
#include <poll.h>
#include <stdlib.h>

/* Slots for clients that have yet to say who they are, beyond one for each rank. When all are taken, the oldest such
 * client is dropped. */
enum { SPARE_SLOTS = 64 };

struct client {
    uint64_t arrival;
    size_t received;
    struct root_request request;
    char *address;
    bool admitted;
};

struct server {
    struct launcher *launcher;
    const struct address *ours;
    size_t slots;
    size_t reach;            /* the slots beyond this were never used; poll refuses a list longer than ulimit -n */
    struct pollfd *listener; /* stands just before `files` */
    struct pollfd *files;    /* one for each slot */
    struct client *clients;
    struct client **by_rank;
    /* For each rank, why a process that claimed it was last turned away, or NULL. Ranks out of range share entry 0. */
    char **refusals;
    int joined;
    uint64_t arrivals;
};

static struct root_answer answer_of(int status, size_t stride)
{
    struct root_answer answer = {.magic = ROOT_MAGIC, .status = status, .stride = (uint32_t)stride};
    if (status < 0)
        snprintf(answer.cause, sizeof answer.cause, "%s", error_cause());
    return answer;
}

/* Closes a client's connection. If `status` is an error, the client is first told why, unless that would block. */
static void drop_client(struct server *server, size_t slot, int status)
{
    struct client *client = &server->clients[slot];
    int *connection = &server->files[slot].fd;
    if (status < 0 && *connection >= 0) {
        struct root_answer answer = answer_of(status, 0);
        char unread[4096]; /* closing with unread input resets the connection, and can lose the answer */
        recv(*connection, unread, sizeof unread, MSG_DONTWAIT);
        stream_write(*connection, &answer, sizeof answer, 0);
    }
    if (client->admitted) {
        server->by_rank[client->request.rank] = NULL;
        server->joined--;
    }
    close_descriptor(connection);
    char *address = client->address;
    memset(client, 0, sizeof *client);
    free(address);
}

static size_t oldest_unadmitted(const struct server *server)
{
    size_t oldest = server->slots;
    for (size_t slot = 0; slot < server->slots; slot++) {
        const struct client *client = &server->clients[slot];
        if (!client->admitted && (oldest == server->slots || client->arrival < server->clients[oldest].arrival))
            oldest = slot;
    }
    return oldest;
}

/* Accepts a client into an empty slot, whose `arrival` of 0 is the oldest, or else in place of the oldest client that
 * has not been admitted. */
static int accept_client(struct server *server)
{
    int connection = accept4(server->listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (connection < 0 && errno != EMFILE && errno != ENFILE)
        return 0;
    if (connection < 0) {
        for (size_t slot = 0; slot < server->slots; slot++) {
            if (server->files[slot].fd >= 0 && !server->clients[slot].admitted) {
                drop_client(server, slot, 0);
                return 0;
            }
        }
        return fail(-EMFILE, "rank 0 needs a descriptor for each of the %d ranks; raise its ulimit -n",
                    server->launcher->ranks);
    }
    size_t slot = oldest_unadmitted(server);
    drop_client(server, slot, 0);
    server->files[slot].fd = connection;
    server->reach = max_u64(server->reach, slot + 1);
    server->clients[slot].arrival = ++server->arrivals;
    return 0;
}

/* Takes ownership of `cause`, which may be NULL. */
static void set_refusal(struct server *server, uint32_t rank, char *cause)
{
    char **refusal = &server->refusals[rank < (uint32_t)server->launcher->ranks ? rank : 0];
    free(*refusal);
    *refusal = cause;
}

/* A refusal never ends the job. Even a client with our key may be left from an earlier launch, and the right process
 * may yet come for its rank. So we log the cause now, and keep it for our own error in case the job stays incomplete.
 */
static void refuse_client(struct server *server, size_t slot, int status)
{
    const struct root_request *request = &server->clients[slot].request;
    bool has_key = root_has_key(server->launcher, request);
    log_print(has_key ? LOG_ERROR : LOG_INFO, "%s", error_cause());
    if (has_key)
        set_refusal(server, request->rank, strdup(error_cause()));
    drop_client(server, slot, status);
}

static int admit(struct server *server, struct client *client)
{
    const struct client *holder = server->by_rank[client->request.rank];
    int status = root_check_address(server->ours, &client->request, client->address);
    if (status < 0 ||
        (status = root_check_free(&client->request, client->address, holder ? holder->address : NULL)) < 0)
        return status;
    set_refusal(server, client->request.rank, NULL);
    server->by_rank[client->request.rank] = client;
    server->joined++;
    client->admitted = true;
    return 0;
}

/* Reads more of a client's request. If an admitted client hangs up, its rank is free for the next that claims it. */
static void read_client(struct server *server, size_t slot)
{
    struct client *client = &server->clients[slot];
    const size_t head = sizeof client->request;
    size_t wanted = (client->address ? head + client->request.address_size : head) - client->received;
    char *to =
        client->address ? client->address + (client->received - head) : (char *)&client->request + client->received;
    ssize_t count = client->admitted ? 0 : recv(server->files[slot].fd, to, wanted, MSG_DONTWAIT);
    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR))
        drop_client(server, slot, 0);
    if (count <= 0)
        return;
    client->received += (size_t)count;
    if ((size_t)count < wanted)
        return;
    int status = client->address ? admit(server, client) : root_check_request(server->launcher, &client->request);
    if (status == 0 && !client->address && !(client->address = malloc(client->request.address_size)))
        status = fail_memory();
    if (status < 0)
        refuse_client(server, slot, status);
}

static bool has_joined(void *data, int rank)
{
    return rank == 0 || ((struct server *)data)->by_rank[rank];
}

/* Returns the refusal that best explains an incomplete job, which is that of a missing rank if there is one; or NULL.
 */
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
    int status = 0;
    while (server->joined < server->launcher->ranks && status == 0) {
        if (clock_now() >= deadline)
            return launcher_name_missing(server->launcher, has_joined, server, best_refusal(server));
        if (poll(server->listener, server->reach + 1, milliseconds_until(deadline)) < 0) {
            status = errno == EINTR ? 0 : fail_errno("waiting for the ranks");
            continue;
        }
        for (size_t slot = 0; slot < server->slots; slot++)
            if (server->files[slot].revents)
                read_client(server, slot);
        if (server->listener->revents)
            status = accept_client(server);
    }
    return status;
}

/* Sends every rank the table of addresses. A failed write is ignored: that rank's death is noticed like any other, when
 * the rank is first needed. */
static int send_table(struct server *server)
{
    struct launcher *launcher = server->launcher;
    size_t stride = server->ours->size, ranks = (size_t)launcher->ranks;
    for (size_t rank = 1; rank < ranks; rank++)
        stride = max_u64(stride, server->by_rank[rank]->request.address_size);
    int status = launcher_allocate_table(launcher, stride);
    if (status < 0)
        return status;
    memcpy(launcher->table, server->ours, server->ours->size);
    for (size_t rank = 1; rank < ranks; rank++)
        memcpy(launcher->table + rank * stride, server->by_rank[rank]->address,
               server->by_rank[rank]->request.address_size);

    struct root_answer answer = answer_of(0, stride);
    uint64_t deadline = clock_now() + launcher->params->job_timeout;
    for (size_t slot = 0; slot < server->slots; slot++)
        if (server->clients[slot].admitted &&
            stream_write(server->files[slot].fd, &answer, sizeof answer, deadline) == 0)
            stream_write(server->files[slot].fd, launcher->table, stride * ranks, deadline);
    return 0;
}

static int serve(struct server *server, int listener, uint64_t deadline)
{
    server->files = server->listener + 1;
    *server->listener = (struct pollfd){.fd = listener, .events = POLLIN};
    for (size_t slot = 0; slot < server->slots; slot++)
        server->files[slot] = (struct pollfd){.fd = -1, .events = POLLIN};
    int status = gather_addresses(server, deadline);
    /* The listener closes before any rank is answered, so that one which joins its next job at once cannot reach it. */
    close_descriptor(&listener);
    if (status == 0)
        status = send_table(server);
    for (size_t slot = 0; slot < server->slots; slot++)
        drop_client(server, slot, server->clients[slot].admitted ? status : 0);
    return status;
}

int root_serve(struct launcher *launcher, const struct root_name *name, const struct address *address,
               uint64_t deadline)
{
    size_t slots = (size_t)launcher->ranks + SPARE_SLOTS;
    struct server server = {.launcher = launcher,
                            .ours = address,
                            .slots = slots,
                            .listener = calloc(slots + 1, sizeof *server.listener),
                            .clients = calloc(slots, sizeof *server.clients),
                            .by_rank = calloc((size_t)launcher->ranks, sizeof *server.by_rank),
                            .refusals = calloc((size_t)launcher->ranks, sizeof *server.refusals),
                            .joined = 1};
    int status =
        server.listener && server.clients && server.by_rank && server.refusals ? root_listen(name) : fail_memory();
    if (status >= 0)
        status = serve(&server, status, deadline);
    for (int rank = 0; server.refusals && rank < launcher->ranks; rank++)
        free(server.refusals[rank]);
    free(server.refusals);
    free(server.listener);
    free(server.clients);
    free(server.by_rank);
    return status;
}
