/* btl_connect: a call to a listener, which goes step by step in progress. */
#include "bootstrap/caller.h"
#include "bootstrap/lookup.h"
#include "bootstrap/service.h"
#include "bootstrap/socket.h"
#include "module/module.h"
#include <stdlib.h>
#include <sys/epoll.h>

/* A server with a full lobby hangs up on the clients that have waited longest. Those call again after a random pause
 * that doubles, since redials at once would keep pushing each other out. A full lobby explains a hang-up only if it
 * comes before the proofs, from a server that has challenged us at some time. */
enum { MOST_REDIALS = 32, MOST_UNEXPLAINED_REDIALS = 6 };

struct call {
    struct watch watch;
    struct cancellable cancellable;
    struct btl_connection *connection;
    struct btl_completion *completion;
    struct btl_endpoint *endpoint; /* the pending one of a call with a completion, which we hold; or NULL */
    char name[PARAM_TEXT_SIZE];
    struct lookup *lookup; /* NULL once the name has been resolved */
    struct addrinfo *places, *place;
    uint64_t deadline;
    int socket; /* -1 in the pause before a redial */
    int redials, unexplained_redials;
    bool has_asked, was_challenged;
    struct caller caller;
    union service_message request;
    struct saved_error error; /* while it waits for the program to hear of it */
};

static void hang_up(struct call *call)
{
    watch_descriptor(&call->watch, -1, 0);
    close_descriptor(&call->socket);
}

static void call_free(struct call *call)
{
    int cancellation = cancellation_hold();
    if (call->lookup)
        lookup_end(call->lookup);
    cancellation_resume(cancellation);
    if (call->places)
        freeaddrinfo(call->places);
    free(call);
}

static void conclude(struct call *call, int status)
{
    struct btl_context *context = call->watch.context;
    int cancellation = cancellation_hold();
    hang_up(call);
    cancellation_resume(cancellation);
    watch_remove(&call->watch);
    completion_remove(call->completion, &call->cancellable);
    completion_end(&context->worker, call->completion,
                   status < 0 ? fail(status, "%s: %s", call->name, error_cause()) : 0);
    if (call->endpoint && status < 0) {
        call->connection->endpoint = NULL;
        endpoint_give_up_connect(call->endpoint, status);
    } else if (call->endpoint) {
        endpoint_release(call->endpoint);
    }
    context_announce_change(context);
    call_free(call);
}

static void report_failure(struct watch *watch, enum watch_event event)
{
    struct call *call = CONTAINER_OF(watch, struct call, watch);
    (void)event;
    conclude(call, error_take(&call->error));
}

/* A failure clears the endpoint in the program's struct, so it waits for a turn of the program's own. */
static void finish(struct call *call, int status)
{
    struct btl_context *context = call->watch.context;
    if (status == 0 || !call->endpoint || context->worker.turn.may_handle) {
        conclude(call, status);
        return;
    }
    error_save(&call->error, status);
    hang_up(call);
    if (watch_hand_to_program(&call->watch, report_failure) < 0)
        conclude(call, error_take(&call->error));
}

/* Tries the addresses from `place` on. `status` is what came of the one before. */
static void dial(struct call *call, struct addrinfo *place, int status)
{
    hang_up(call);
    for (; place && call->socket < 0; place = place->ai_next) {
        call->place = place;
        if ((status = socket_begin_connecting(place)) >= 0)
            call->socket = status;
    }
    if (call->socket < 0) {
        finish(call, error_check_descriptors(fail(status, "%s", strerror(-status))));
        return;
    }
    call->has_asked = false;
    /* An address gets only a short time to accept, while the name has others. */
    watch_until(&call->watch, min_u64(call->deadline, place ? clock_now() + RETRY_TIME : NEVER));
    if ((status = watch_descriptor(&call->watch, call->socket, EPOLLOUT)) < 0)
        finish(call, status);
}

static void ask(struct call *call)
{
    int status = socket_check_connected(call->socket, call->place);
    if (status < 0) {
        dial(call, call->place->ai_next, status);
        return;
    }
    call->has_asked = true;
    watch_until(&call->watch, call->deadline);
    caller_begin(&call->caller, call->socket);
    if ((status = watch_descriptor(&call->watch, call->socket, EPOLLIN)) < 0)
        finish(call, status);
}

/* Whether the program has the endpoint of this module already, from an earlier call. */
static bool is_kept(struct peers *peers, const struct address *address)
{
    struct btl_endpoint *known = peers_find(peers, address->proc);
    bool kept = known && address_is_same_life(&known->address, address) && load_relaxed(&known->kept);
    if (known)
        endpoint_release(known);
    return kept;
}

static void give_answer(struct btl_connection *connection, const void *bytes, size_t size)
{
    connection->answer_size = size;
    memset(connection->answer, 0, sizeof connection->answer);
    memcpy(connection->answer, bytes, size);
}

/* We say hello at once, so that the server has a channel by which to notice our death. */
static int take_answer(struct call *call)
{
    const struct service_answer *answer = (const struct service_answer *)call->caller.answer;
    struct btl_connection *connection = call->connection;
    struct worker *worker = &call->watch.context->worker;
    struct channel *channel;
    int status = service_check_answer(answer, call->caller.head.size);
    if (status < 0)
        return status;
    give_answer(connection, (const char *)(answer + 1) + answer->address_size, answer->data_size);
    if (answer->status)
        return fail(status_from_wire(answer->status), "refused%s%.*s", answer->data_size ? ": " : "", answer->data_size,
                    connection->answer);
    if (call->endpoint) {
        status = endpoint_bind(call->endpoint, answer + 1, answer->address_size, answer->receiver);
        return status < 0 ? status : channel_home(worker, call->endpoint, &channel);
    }
    bool was_kept = is_kept(&worker->shared->peers, (const struct address *)(answer + 1));
    status = peers_add(&worker->shared->peers, answer + 1, answer->address_size, &connection->endpoint);
    if (status < 0)
        return status;
    endpoint_set_receiver(connection->endpoint, answer->receiver);
    if ((status = channel_home(worker, connection->endpoint, &channel)) == 0) {
        endpoint_add_connect(connection->endpoint);
        return 0;
    }
    if (!was_kept)
        peers_delete(connection->endpoint);
    else if (load_acquire(&connection->endpoint->status))
        status = fail(status, "%s; give its endpoint to btl_delete_procs first", error_cause());
    connection->endpoint = NULL;
    return status;
}

/* Once part of the answer has come the server has run its handler, so that place is not tried again. */
static void redial(struct call *call)
{
    enum caller_stage stage = call->caller.stage;
    call->unexplained_redials += !call->was_challenged || stage > CALLER_PROOF;
    if (stage == CALLER_ANSWER || call->redials == MOST_REDIALS ||
        call->unexplained_redials > MOST_UNEXPLAINED_REDIALS) {
        dial(call, call->place->ai_next, -ECONNRESET);
        return;
    }
    uint64_t random, longest = min_u64((CHECK_PERIOD / 6) << call->redials++, IDLE_TIME);
    memcpy(&random, &call->caller.opening.nonce, sizeof random);
    hang_up(call);
    watch_until(&call->watch, min_u64(call->deadline, clock_now() + random % longest));
}

static void read_answer(struct call *call)
{
    int status = caller_advance(&call->caller);
    call->was_challenged |= call->caller.stage >= CALLER_PROOF;
    if (status == -EACCES || (status == -EPROTO && call->caller.stage == CALLER_REFUSAL)) {
        give_answer(call->connection, error_cause(), strlen(error_cause()));
        finish(call, fail(status, "refused: %s", error_cause()));
    } else if (status == -ECONNRESET) {
        redial(call);
    } else if (status != -EAGAIN) {
        finish(call, status < 0 ? status : take_answer(call));
    }
}

static void take_places(struct call *call)
{
    int status = lookup_take(call->lookup, &call->places);
    watch_descriptor(&call->watch, -1, 0);
    lookup_end(call->lookup);
    call->lookup = NULL;
    if (status < 0)
        finish(call, status);
    else
        dial(call, call->places, -EHOSTUNREACH);
}

static void serve(struct watch *watch, enum watch_event event)
{
    struct call *call = CONTAINER_OF(watch, struct call, watch);
    if (event == WATCH_CLOSING)
        conclude(call, fail(-ESHUTDOWN, "our own module has closed"));
    else if (event == WATCH_OVERDUE && clock_now() >= call->deadline)
        finish(call, fail(-ETIME, "the time ran out before %s",
                          call->lookup      ? "its name was resolved"
                          : call->has_asked ? "it answered"
                                            : "it was reached"));
    else if (call->lookup)
        take_places(call);
    else if (event == WATCH_OVERDUE)
        dial(call, call->socket < 0 ? call->place : call->place->ai_next, -ETIMEDOUT);
    else if (call->has_asked)
        read_answer(call);
    else
        ask(call);
}

static void cancel(struct cancellable *cancellable)
{
    conclude(CONTAINER_OF(cancellable, struct call, cancellable), fail(-ECANCELED, "the call was cancelled"));
}

/* A literal address needs no resolver. Returns the descriptor of a lookup, or else -EALREADY or an error. */
static int resolve(struct call *call, const char *address)
{
    struct host_port name;
    int status = host_port_parse(address, "the address", false, &name);
    if (status == 0 && !name.is_fixed)
        return lookup_begin(&name, &call->lookup);
    if (status == 0)
        status = host_port_resolve(&name, &call->places);
    return status < 0 ? status : -EALREADY;
}

static int prepare(struct call *call, struct peers *peers, bool gives_endpoint)
{
    const struct btl_connection *connection = call->connection;
    int status = gives_endpoint ? peers_begin_session(peers, &call->endpoint) : 0;
    size_t size = service_write_request(&call->request, peers->address, connection->data, connection->data_size);
    service_introduce(&call->request, call->endpoint ? call->endpoint->name.session : 0, peers_dead_tickets(peers));
    caller_init(&call->caller, &service_protocol, connection->key, &call->request, size);
    return status;
}

static void start(struct call *call, int lookup)
{
    int status;
    call->connection->endpoint = call->endpoint;
    completion_add(call->completion, 1);
    completion_enter(call->completion, &call->cancellable, cancel);
    watch_until(&call->watch, call->deadline);
    if (!call->lookup)
        dial(call, call->places, -EHOSTUNREACH);
    else if ((status = watch_descriptor(&call->watch, lookup, EPOLLIN)) < 0)
        finish(call, status);
}

static int begin(struct btl_context *context, const char *address, struct btl_connection *connection, int timeout_ms,
                 struct btl_completion *completion, bool gives_endpoint)
{
    struct call *call = calloc(1, sizeof *call);
    if (!call)
        return fail_memory();
    call->deadline = deadline_after_ms(timeout_ms);
    call->connection = connection;
    call->completion = completion;
    call->socket = -1;
    snprintf(call->name, sizeof call->name, "%s", address);
    int lookup = resolve(call, address);
    int status =
        lookup < 0 && lookup != -EALREADY ? lookup : prepare(call, &context->worker.shared->peers, gives_endpoint);
    enum hold hold = lock_take(&context->lock);
    if (status == 0 && (status = context_add_watch(context, &call->watch, false, serve)) == 0)
        start(call, lookup);
    lock_leave(&context->lock, hold);
    if (status < 0 && call->endpoint) {
        peers_delete(call->endpoint);
        endpoint_release(call->endpoint);
    }
    if (status < 0)
        call_free(call);
    return status;
}

int btl_connect(btl_context *context, const char *address, struct btl_connection *connection, int timeout_ms,
                struct btl_completion *completion)
{
    REQUIRE_GIVEN(context);
    REQUIRE_GIVEN(address);
    REQUIRE_GIVEN(connection);
    REQUIRE(connection->size >= sizeof *connection, "connection->size is not set to its sizeof");
    REQUIRE(connection->data || !connection->data_size, "connection->data is NULL");
    REQUIRE(!connection->key || strlen(connection->key) < PARAM_TEXT_SIZE, "the key is longer than 255 characters");
    struct btl_completion own = {0};
    connection->endpoint = NULL;
    connection->answer_size = 0;
    if (connection->data_size > BTL_MAX_CONNECT_DATA)
        return set_error(fail(-EMSGSIZE, "%zu bytes of data exceed %d", connection->data_size, BTL_MAX_CONNECT_DATA));
    if (!completion && pool_is_calling_back(context->pool))
        return set_error(fail(-EDEADLK, "inside a handler or callback this call needs a completion"));
    int cancellation = cancellation_hold();
    int status = module_become_service(context);
    if (status == 0)
        status = begin(context, address, connection, timeout_ms, completion ? completion : &own, completion);
    cancellation_resume(cancellation);
    return set_error(status < 0 || completion ? status : context_wait_for(context, &own, NEVER));
}
