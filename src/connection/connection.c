/* A connection's whole life, from its hello to the freeing of its channel. */
#include "connection/connection.h"
#include "base/clock.h"
#include "base/host.h"
#include "base/log.h"
#include <inttypes.h>
#include <stdlib.h>

enum {
    /* Beyond this many refusals under way, a hello gets no answer at all, and its sender asks again. */
    MOST_REFUSING = 64,
};

/* Makes a channel in CHANNEL_OPENING. It takes over the caller's hold on the endpoint, whatever the result. With no
 * `names` it waits for the endpoint's address. */
static int create(struct worker *worker, struct btl_endpoint *endpoint, unsigned far_context,
                  const struct port_names *names, const struct hello *hello, struct channel **created)
{
    struct connection *connection = calloc(1, sizeof *connection);
    int status = connection ? 0 : fail_memory();
    if (connection) {
        *created = &connection->channel;
        channel_init(*created, worker, endpoint, far_context);
        if ((status = names ? paths_open(*created, names, hello) : paths_open_waiting(*created)) < 0 ||
            (status = channel_start(*created)) < 0)
            paths_close(*created);
    }
    if (status < 0) {
        free(connection);
        endpoint_release(endpoint);
        return status;
    }
    connection->close_deadline = NEVER;
    keepalive_init(*created);
    if (load_acquire(&endpoint->is_leaving))
        connection_begin_leaving(*created);
    return 0;
}

int connection_reach(struct worker *worker, struct btl_endpoint *endpoint, unsigned receiver, struct channel **channel)
{
    if (endpoint->peers != &worker->shared->peers)
        return fail(-EINVAL, "the endpoint belongs to another module than the context");
    int status = endpoint_check(endpoint);
    if (status < 0)
        return status;
    /* Another thread may have learned the address just now, so `receiver` may be one of the stand-in's. */
    bool is_pending = endpoint_is_pending(endpoint);
    struct channel *first = channels_to(worker, endpoint);
    if (first && channel_is_waiting(first) && !is_pending)
        connection_end_waiting(first);
    receiver = is_pending ? receiver : receiver % endpoint->address.receivers;
    LL_SEARCH_SCALAR2(first, *channel, far_context, receiver, lists.sibling);
    if (*channel || (is_pending && (*channel = first)))
        return endpoint_check(endpoint);
    if (worker->closing)
        return fail(-ESHUTDOWN, "the module is closing");
    endpoint_hold(endpoint);
    if (is_pending)
        return create(worker, endpoint, receiver, NULL, NULL, channel);
    struct port_names names = address_names(&endpoint->address, receiver);
    if ((status = create(worker, endpoint, receiver, &names, NULL, channel)) == -ECONNRESET) {
        endpoint_fail(endpoint, status);
        return endpoint_explain(endpoint);
    }
    if (status < 0)
        return fail(status, "proc %" PRIu64 ": %s", endpoint->address.proc, error_cause());
    path_greet(*channel, 0, SEND_HELLO);
    greetings_send(*channel);
    return endpoint_check(endpoint);
}

int connection_open(struct worker *worker, struct btl_endpoint *endpoint, struct channel **channel)
{
    int status = connection_reach(worker, endpoint, endpoint_receiver_for(endpoint, worker->index), channel);
    if (status == 0)
        table_set_home(&worker->channels, *channel);
    return status;
}

struct greeting connection_greeting(struct channel *channel, const struct path *path, bool hello)
{
    struct connection *connection = connection_of(channel);
    struct greeting greeting = {.token = channel->transmit.header.token,
                                .owner = channel->endpoint->owner,
                                .session = endpoint_far_session(channel->endpoint),
                                .connection = path->route->connection,
                                .flags = connection->has_cut ? GREETING_CUT : 0U,
                                .channel = channel->id,
                                .refusal = connection->refusal,
                                .context = (uint16_t)channel->worker->index,
                                .way = hello ? path->way : path->their_way,
                                .serial = hello ? ++connection->hellos : path->their_hello};
    if (hello) {
        bool waits = keepalive_of(channel)->was_owed || channel->transmit.kept;
        greeting.flags |= (channel->state == CHANNEL_REOPENING ? GREETING_BROKEN : 0U) | (waits ? GREETING_WAITS : 0U);
        greeting.abandoned = paths_abandoned(channel);
    }
    for (enum lane lane = 0; lane < LANES; lane++) {
        greeting.sent[lane] = hello ? channel->transmit.sent.received[lane] : path->their_sent[lane];
        greeting.arrived[lane] = channel->receive.lanes[lane].next_to_arrive;
    }
    return greeting;
}

static void become_open(struct channel *channel)
{
    channel_primary(channel)->pending &= (uint8_t)~SEND_HELLO;
    channel_set_state(channel, CHANNEL_OPEN);
    channel_mark_busy(channel);
}

/* Some path is up by now. */
static void learn_id(struct channel *channel, uint32_t far_id)
{
    if (channel->state != CHANNEL_OPENING)
        return;
    channel_set_far_id(channel, far_id);
    channel_primary(channel)->asked_at = NEVER;
    become_open(channel);
    paths_try_spare_rails(channel);
}

bool connection_take_probe(struct channel *channel, const struct packet_header *header, const struct hello *hello)
{
    if (!channel_take_flow(channel, header))
        return false;
    connection_of(channel)->is_excused |= hello->greeting.flags & GREETING_CUT;
    paths_take_hello(channel, hello);
    learn_id(channel, hello->greeting.channel);
    /* The peer's broken connection may have swallowed packets of ours too, so we ask in turn. */
    if ((hello->greeting.flags & GREETING_BROKEN) && channel->transmit.kept)
        path_greet(channel, paths_of(channel)->primary, SEND_HELLO);
    return true;
}

/* A fresh welcome on the primary path of a channel that has been open. It ends a break, and says what is missing. */
static void resume(struct channel *channel, const struct greeting *welcome)
{
    struct connection *connection = connection_of(channel);
    bool was_broken = channel->state == CHANNEL_REOPENING;
    bool may_resend = channel->worker->shared->params.reconnect_timeout || connection->has_cut ||
                      connection->is_excused || (welcome->flags & GREETING_CUT);
    connection->has_cut = connection->is_excused = false;
    if (was_broken && !may_resend)
        channel_fail(channel, fail(-ECONNRESET, "its connection was reset, and reconnect_timeout is 0"));
    /* The local link keeps only early packets, which go missing with a dropped hello and not with a connection. */
    unsigned missing = may_resend || !channel->transmit.keeps ? resend_take_report(channel, welcome) : 0;
    verdict_take_report(channel, welcome);
    if (channel_has_failed(channel) || (!missing && !was_broken))
        return;
    /* The welcomes to the hellos that are under way would report the same packets again. */
    channel_primary(channel)->stale_hello = connection_of(channel)->hellos;
    if (was_broken)
        become_open(channel);
    channel_send_soon(channel, SEND_STATUS);
    connection_of(channel)->reconnections++;
    worker_count(channel->worker, COUNT_reconnections, 1);
    log_print(LOG_WARN, "reconnected to proc %" PRIu64 ", and sending %u packets again",
              channel->endpoint->address.proc, missing);
}

static void refuse_hello(struct worker *worker, const struct hello *hello, int refusal)
{
    struct btl_endpoint *endpoint;
    struct channel *channel;
    if (liveness_of(worker)->refusing >= MOST_REFUSING ||
        peers_meet_briefly(&worker->shared->peers, hello->address, &endpoint) < 0 ||
        create(worker, endpoint, hello->greeting.context, &hello->names, hello, &channel) < 0)
        return;
    liveness_of(worker)->refusing++;
    channel_set_state(channel, CHANNEL_REFUSING);
    connection_of(channel)->refusal = refusal;
    channel_set_far_id(channel, hello->greeting.channel);
    paths_take_hello(channel, hello);
}

/* When memory is short the hello gets no answer, and the peer says it again. */
static void accept_hello(struct worker *worker, const struct packet_header *header, const struct hello *hello)
{
    struct peers *peers = &worker->shared->peers;
    struct btl_endpoint *endpoint;
    struct channel *channel;
    /* The hello of a process that has exited would bring back a peer that was already reported lost. Its early
     * packets go with it, as those of a peer that has died may. */
    if (hello->address->host == peers->self->address.host && process_has_exited(hello->address->pid))
        return;
    int status = worker->closing
                     ? -ESHUTDOWN
                     : peers_meet(peers, hello->address, hello->greeting.token, hello->greeting.session, &endpoint);
    if (status == -EAGAIN)
        return;
    if (status < 0) {
        worker_count(worker, COUNT_packets_dropped, hello->greeting.token != worker->token);
        if (status != -ENOMEM)
            refuse_hello(worker, hello, status);
        return;
    }
    if ((channel = channels_to(worker, endpoint)) && channel_is_waiting(channel))
        connection_end_waiting(channel);
    LL_SEARCH_SCALAR2(channels_to(worker, endpoint), channel, far_context, hello->greeting.context, lists.sibling);
    if (channel)
        endpoint_release(endpoint);
    else if (create(worker, endpoint, hello->greeting.context, &hello->names, hello, &channel) < 0)
        return;
    if (channel_knows_peer(channel) && channel->transmit.header.channel != hello->greeting.channel) {
        channel_fail(channel, fail(-ECONNRESET, "it has given up on us and begun anew"));
        return;
    }
    if (!channel_has_failed(channel))
        connection_take_probe(channel, header, hello);
}

void connection_take_hello(struct worker *worker, const struct packet_header *header, const struct hello *hello)
{
    if (header->channel == NO_CHANNEL) {
        accept_hello(worker, header, hello);
        return;
    }
    /* It probes a channel that we no longer have. */
    worker_count(worker, COUNT_packets_dropped, 1);
    refuse_hello(worker, hello, worker->closing ? -ESHUTDOWN : -ECONNRESET);
}

bool connection_take_welcome(struct channel *channel, const struct packet_header *header,
                             const struct greeting *greeting)
{
    if (greeting->refusal == -ECONNRESET)
        endpoint_note_rejection(channel->endpoint);
    if (greeting->refusal == -ECONNREFUSED)
        channel_fail(channel,
                     fail(-ECONNREFUSED, "it takes no more strangers; raise its strangers, or have it add us"));
    else if (greeting->refusal == -ESHUTDOWN)
        channel_fail(channel, fail(-ESHUTDOWN, "it is closing"));
    else if (greeting->refusal)
        channel_fail(channel, fail(-ECONNRESET, "it has given up on us, or knows another module by our proc"));
    else if (greeting->channel == NO_CHANNEL || !channel_take_flow(channel, header))
        return false;
    else if (!paths_take_welcome(channel, greeting))
        return true;
    else if (channel->state == CHANNEL_OPENING)
        learn_id(channel, greeting->channel);
    else
        resume(channel, greeting);
    return true;
}

/* These errors say that the request or this process is at fault, and not the way to the peer. */
static bool is_our_fault(int status)
{
    return status == -ENOMEM || status == -EINVAL || status == -EMSGSIZE || status == -ENOSYS || status == -EMFILE;
}

void connection_break(struct channel *channel, unsigned path, int status)
{
    const struct btl_endpoint *endpoint = channel->endpoint;
    bool is_primary = path == paths_of(channel)->primary, has_others = paths_of(channel)->count > 1;
    /* When two peers connect at once, a provider may keep the connection that the other side has dropped. So a first
     * hello is said again even where reconnect_timeout is 0. Where the peer can cut, its welcome says whether
     * it did. */
    bool may_retry =
        channel->transmit.keeps &&
        (channel->worker->shared->params.reconnect_timeout || !is_primary || channel->route->link->connects ||
         (channel->state == CHANNEL_OPENING && (has_others || paths_of(channel)->all[path].breakage.status == 0)));
    if (channel_has_failed(channel))
        return;
    status = error_check_descriptors(status);
    if (is_our_fault(status) && (paths_of(channel)->all[path].state == PATH_UP || !has_others)) {
        channel_fail(channel, status == -ENOMEM || status == -EMFILE ? status : -EIO);
    } else if (!may_retry) {
        bool exited = endpoint_shares_host(endpoint) && process_has_exited(endpoint->address.pid);
        channel_fail(channel, status == -EIO && !exited ? -EIO : -ECONNRESET);
    } else if (channel->state < CHANNEL_CLOSING) {
        if (is_primary && channel->state == CHANNEL_OPEN)
            channel_set_state(channel, CHANNEL_REOPENING);
        path_break(channel, path, status);
    }
}

void connection_cut(struct channel *channel)
{
    for (unsigned i = 0; i < paths_of(channel)->count; i++) {
        struct link_route *route = paths_of(channel)->all[i].route;
        if (paths_of(channel)->all[i].state == PATH_UNTRIED)
            continue;
        connection_of(channel)->has_cut = true;
        route->ops->cut(route);
        path_lose(route, fail(-ECONNRESET, "we have cut its connection, to get a buffer back"));
    }
}

bool connection_clean_up(struct channel *channel)
{
    const struct upcalls *upcalls = &channel->worker->shared->upcalls;
    if (channel->state == CHANNEL_CLOSED)
        return false;
    channel_set_state(channel, CHANNEL_CLOSED);
    connection_mark_drained(channel);
    endpoint_note_channel_end(channel->endpoint);
    channel_pass_error_to_worker(channel);
    operations_fail(channel);
    channel_drop_packets(channel);
    upcalls->fail_transfers(channel);
    upcalls->fail_receives(channel);
    return true;
}

static void destroy(struct channel *channel)
{
    liveness_of(channel->worker)->refusing -= connection_of(channel)->refusal != 0;
    channel_end(channel);
    paths_close(channel);
    free(connection_of(channel));
}

bool connection_retire(struct channel *channel)
{
    if (channel->transmit.posted || channel->lists.is_holding || channel->lists.refs)
        return false;
    /* A handler or callback further up the stack may be using the channel, so only the outermost turn frees it. */
    if (channel->worker->turn.depth > 1)
        return true;
    destroy(channel);
    return false;
}

void connections_abandon(struct worker *worker)
{
    struct channel *channel;
    IDS_FOREACH(&worker->channels.by_index, channel) {
        channel_fail(channel, fail(-ESHUTDOWN, "our own module has closed"));
        connection_clean_up(channel);
        while (operations_of(channel)->all)
            operation_finish(operations_of(channel)->all->prev, endpoint_explain(channel->endpoint));
    }
    worker_abandon_packets(worker);
}

void connections_close(struct worker *worker)
{
    struct channel *channel;
    IDS_FOREACH(&worker->channels.by_index, channel)
        destroy(channel);
    if (worker->shared)
        worker->shared->upcalls.tidy(worker);
    cause_release(liveness_of(worker)->port_error.cause);
    operations_close(worker);
    worker_close(worker);
}

void connections_register(struct shared_state *shared)
{
    shared->upcalls.route_failed = path_fail;
    shared->upcalls.control_arrived = control_arrived;
}
