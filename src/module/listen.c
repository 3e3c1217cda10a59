/* The server's side of btl_connect. */
#include "base/log.h"
#include "base/sized.h"
#include "bootstrap/lobby.h"
#include "bootstrap/service.h"
#include "bootstrap/socket.h"
#include "module/module.h"
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/resource.h>

enum { MOST_WAITING = 4096 };

struct newcomer {
    struct btl_endpoint *endpoint;
    uint64_t accepted_at;
    struct newcomer *prev, *next;
};

struct btl_listener {
    struct watch watch;
    struct lobby lobby;
    btl_accept_handler handler;
    void *data;
    int port;
    unsigned accepted;
    bool is_serving, is_closed;
    struct newcomer *newcomers;
};

static struct btl_listener *listener_of(struct lobby *lobby)
{
    return CONTAINER_OF(lobby, struct btl_listener, lobby);
}

static void refuse_client(struct lobby *lobby, struct guest *guest, int status)
{
    union service_message answer;
    char host[NI_MAXHOST];
    (void)lobby;
    if (!guest_is_proven(guest))
        error_format("the client %s", error_cause());
    size_t size = strnlen(error_cause(), BTL_MAX_CONNECT_DATA);
    guest_answer(guest, &answer, service_write_answer(&answer, status, NULL, 0, error_cause(), size));
    log_print(LOG_INFO, "refused a client at %s: %s", socket_peer_host(guest->socket, host), error_cause());
}

/* Gives the client's endpoint, held for the caller. */
static int meet(struct peers *peers, const struct service_request *request, struct btl_endpoint **endpoint,
                bool *is_new)
{
    struct address head;
    int status = address_parse(peers->address, request + 1, request->address_size, &head);
    if (status < 0)
        return fail(status, "the server says of the client that %s", error_cause());
    status = peers_meet_client(peers, (const struct address *)(request + 1), request->session, &request->dead_tickets,
                               endpoint, is_new);
    if (status == -ECONNREFUSED)
        return fail(status, "the server takes no more clients; raise its strangers");
    return status == -ECONNRESET ? fail(status, "the server has given this client up, and still keeps it") : status;
}

/* Asks the program, and answers the client if it is accepted. */
static int consult(struct btl_listener *listener, struct guest *guest, struct btl_endpoint *endpoint)
{
    const struct service_request *request = guest->request;
    union {
        struct address address;
        char bytes[BTL_MAX_ADDRESS_SIZE];
    } ours;
    _Alignas(8) char data[BTL_MAX_CONNECT_DATA], reply[BTL_MAX_CONNECT_DATA] = "";
    char host[NI_MAXHOST];
    union service_message answer;
    memcpy(data, (const char *)(request + 1) + request->address_size, request->data_size);
    struct btl_client client = {
        endpoint, listener->watch.context, socket_peer_host(guest->socket, host), data, request->data_size, reply, 0};
    int status = listener->handler ? listener->handler(&client, listener->data) : 0;
    size_t size = min_u64(client.answer_size, sizeof reply);
    worker_add_events(&client.context->worker, 1);
    if (status < 0)
        return fail(status == -EAGAIN ? -EBUSY : status, "%.*s", (int)(size ? size : sizeof reply), reply);
    address_show(endpoint->peers->address, load_relaxed(&endpoint->ticket), &ours.address);
    unsigned receiver = listener->accepted++ % ours.address.receivers;
    guest_answer(guest, &answer, service_write_answer(&answer, 0, &ours.address, receiver, reply, size));
    return 0;
}

static int take(struct lobby *lobby, struct guest *guest)
{
    struct btl_listener *listener = listener_of(lobby);
    struct worker *worker = &listener->watch.context->worker;
    if (listener->is_closed || worker->closing)
        return fail(-ECONNREFUSED, "the server has stopped listening");
    int status = service_check_request(guest->request, guest->head.size);
    if (status < 0)
        return status;
    bool is_new;
    struct newcomer *newcomer = malloc(sizeof *newcomer);
    status = newcomer ? meet(&worker->shared->peers, guest->request, &newcomer->endpoint, &is_new) : fail_memory();
    if (status == 0 && (status = consult(listener, guest, newcomer->endpoint)) < 0) {
        /* If the handler has sent to the client, our hello has shown it its ticket. */
        if (is_new && load_relaxed(&newcomer->endpoint->has_channel))
            endpoint_fail(newcomer->endpoint, status);
        endpoint_release(newcomer->endpoint);
    }
    if (status < 0) {
        free(newcomer);
        return status;
    }
    newcomer->accepted_at = clock_now();
    DL_APPEND(listener->newcomers, newcomer);
    return 0;
}

/* Leaves the clients that were accepted before `moment` to their channels. */
static void release_newcomers(struct btl_listener *listener, uint64_t moment)
{
    struct worker *worker = &listener->watch.context->worker;
    struct channel *channel;
    for (struct newcomer *newcomer; (newcomer = listener->newcomers) && newcomer->accepted_at < moment;) {
        struct btl_endpoint *endpoint = newcomer->endpoint;
        int status =
            worker->closing || load_relaxed(&endpoint->has_channel) ? 0 : channel_home(worker, endpoint, &channel);
        if (status < 0)
            endpoint_fail(endpoint, status);
        endpoint_release(endpoint);
        DL_DELETE(listener->newcomers, newcomer);
        free(newcomer);
    }
}

static void destroy(struct btl_listener *listener)
{
    watch_remove(&listener->watch);
    lobby_close(&listener->lobby);
    release_newcomers(listener, NEVER);
    free(listener);
}

static void tidy(struct btl_listener *listener, uint64_t now)
{
    lobby_expire(&listener->lobby, now - min_u64(now, GUEST_TIME));
    /* If an accepted client makes no channel in time we make one, so that its death is noticed. */
    release_newcomers(listener, now - min_u64(now, GREETING_TIME));
    if (listener->watch.descriptor < 0)
        watch_descriptor(&listener->watch, listener->lobby.epoll, EPOLLIN);
}

static void serve(struct watch *watch, enum watch_event event)
{
    struct btl_listener *listener = CONTAINER_OF(watch, struct btl_listener, watch);
    listener->is_serving = true;
    if (event == WATCH_OVERDUE)
        tidy(listener, clock_now());
    /* The client stays in the kernel's queue, so the descriptor would be ready at every turn until we can accept it. */
    if (event == WATCH_READY && lobby_serve(&listener->lobby) < 0) {
        log_print(LOG_ERROR, "clients cannot connect, because we have run out of descriptors; raise ulimit -n");
        watch_descriptor(watch, -1, 0);
    }
    listener->is_serving = false;
    if (event == WATCH_CLOSING || listener->is_closed)
        destroy(listener);
    else if (watch->deadline == NEVER &&
             (lobby_has_waiting(&listener->lobby) || listener->newcomers || watch->descriptor < 0))
        watch_until(watch, clock_now() + CHECK_PERIOD);
}

/* Clients that overflow the lobby push each other out, so it is as large as the program can spare descriptors for. */
static size_t size_lobby(void)
{
    struct rlimit descriptors;
    getrlimit(RLIMIT_NOFILE, &descriptors);
    return min_u64(descriptors.rlim_cur / 4, MOST_WAITING);
}

static int start(struct btl_context *context, struct btl_listener *listener, const struct shared_key *key, int socket)
{
    static const struct lobby_rules rules = {&service_protocol, take, refuse_client, NULL};
    listener->port = socket_port(socket);
    fabric_adopt_socket(socket);
    int status = lobby_open(&listener->lobby, &rules, key, socket, size_lobby());
    enum hold hold = lock_take(&context->lock);
    if (status == 0 && (status = context_add_watch(context, &listener->watch, listener->handler, serve)) == 0 &&
        (status = watch_descriptor(&listener->watch, listener->lobby.epoll, EPOLLIN)) < 0)
        watch_remove(&listener->watch);
    lock_leave(&context->lock, hold);
    if (status < 0)
        lobby_close(&listener->lobby);
    return status;
}

int btl_listen(btl_context *context, const char *address, const struct btl_listen_options *given,
               btl_listener **listening)
{
    REQUIRE_GIVEN(context);
    REQUIRE_GIVEN(address);
    REQUIRE(listening, "listener is NULL");
    struct btl_listen_options options;
    struct host_port name;
    struct shared_key key;
    *listening = NULL;
    int status = sized_read(&options, sizeof options, given);
    if (status < 0 || (status = host_port_parse(address, "the address", true, &name)) < 0)
        return set_error(status);
    REQUIRE(!options.key || strlen(options.key) < PARAM_TEXT_SIZE, "the key is longer than 255 characters");
    if ((status = module_become_service(context)) < 0)
        return set_error(status);
    struct btl_listener *listener = malloc(sizeof *listener);
    if (!listener)
        return set_error(fail_memory());
    *listener = (struct btl_listener){.handler = options.handler, .data = options.data};
    int cancellation = cancellation_hold();
    shared_key_init(&key, options.key);
    if ((status = socket_listen(&name, "the server")) >= 0)
        status = start(context, listener, &key, status);
    cancellation_resume(cancellation);
    if (status < 0)
        free(listener);
    else
        *listening = listener;
    return set_error(status);
}

int btl_listener_port(const btl_listener *listener)
{
    REQUIRE_GIVEN(listener);
    return listener->port;
}

int btl_listener_close(btl_listener *listener)
{
    REQUIRE_GIVEN(listener);
    struct btl_context *context = listener->watch.context;
    int cancellation = cancellation_hold();
    enum hold hold = lock_take(&context->lock);
    listener->is_closed = true;
    if (!listener->is_serving)
        destroy(listener);
    lock_leave(&context->lock, hold);
    cancellation_resume(cancellation);
    return 0;
}
