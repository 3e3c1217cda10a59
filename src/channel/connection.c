/* A connection's whole life, from its hello to the freeing of its channel. */
#include "base/clock.h"
#include "base/host.h"
#include "base/log.h"
#include "channel/operation.h"
#include <inttypes.h>
#include <stdlib.h>

enum {
    /* Beyond this many refusals under way, a hello gets no answer at all, and its sender asks again. */
    MOST_REFUSING = 64,
    /* No provider's queue is full with fewer packets than this. */
    FEW_PACKETS = 64,
};

static void set_state(struct channel *channel, enum connection_state state)
{
    channel->connection.state = state;
    transmit_update_inline_limit(channel);
}

static int connect_by(struct worker *worker, enum link_kind kind, const struct port_names *names,
                      struct link_route **route)
{
    struct link_port *port = worker->ports.of[kind];
    int state = cancellation_hold();
    int status = port->ops->connect(port, names->bytes[kind], names->sizes[kind], route);
    cancellation_resume(state);
    worker->ports.fabric_routes += status == 0 && kind == LINK_FABRIC;
    return status;
}

static void disconnect(struct worker *worker, struct link_route *route)
{
    if (!route)
        return;
    worker->ports.fabric_routes -= !route_is_local(route);
    int state = cancellation_hold();
    route->ops->disconnect(route);
    cancellation_resume(state);
}

/* Each side picks the link for its own packets, so the two directions of a channel may differ. */
static int connect_best(struct worker *worker, const struct btl_endpoint *endpoint, const struct port_names *names,
                        struct link_route **route)
{
    if (worker->ports.of[LINK_LOCAL] && endpoint_shares_host(endpoint)) {
        int status = connect_by(worker, LINK_LOCAL, names, route);
        if (status != -EHOSTUNREACH)
            return status;
        log_print(LOG_INFO, "proc %" PRIu64 " takes the fabric: %s", endpoint->address.proc, error_cause());
    }
    return connect_by(worker, LINK_FABRIC, names, route);
}

int channel_rma_route(struct channel *channel, struct link_route **route)
{
    struct connection *connection = &channel->connection;
    const struct link *fabric = channel->worker->shared->links[LINK_FABRIC];
    int status = 0;
    if (!route_is_local(channel->route) && (!fabric->single_target || connection->far_context == 0)) {
        *route = channel->route;
        return 0;
    }
    if (!connection->rma_route) {
        struct port_names names = address_names(&channel->endpoint->address, 0);
        status = connect_by(channel->worker, LINK_FABRIC, &names, &connection->rma_route);
    }
    *route = connection->rma_route;
    return status;
}

/* Makes a channel in CONNECTION_OPENING. It takes over the caller's hold on the endpoint, whatever the result. */
static int create(struct worker *worker, struct btl_endpoint *endpoint, unsigned far_context,
                  const struct port_names *names, struct channel **created)
{
    struct channel *channel = calloc(1, sizeof *channel);
    int status = channel ? connect_best(worker, endpoint, names, &channel->route) : fail_memory();
    if (status == 0) {
        channel->endpoint = endpoint;
        channel->worker = worker;
        channel->connection = (struct connection){.far_context = (uint16_t)far_context, .close_deadline = NEVER};
        if ((status = table_add(&worker->channels, channel)) < 0)
            disconnect(worker, channel->route);
    }
    if (status != 0) {
        free(channel);
        endpoint_release(endpoint);
        return status;
    }
    transmit_init(channel);
    receive_init(channel);
    keepalive_init(channel);
    *created = channel;
    return 0;
}

int connection_open(struct worker *worker, struct btl_endpoint *endpoint, struct channel **channel)
{
    if (endpoint->peers != &worker->shared->peers)
        return fail(-EINVAL, "the endpoint belongs to another module than the context");
    int status = endpoint_check(endpoint);
    if (status < 0)
        return status;
    if (worker->closing)
        return fail(-ESHUTDOWN, "the module is closing");
    unsigned far_context = worker->index % endpoint->address.receivers;
    struct port_names names = address_names(&endpoint->address, far_context);
    endpoint_hold(endpoint);
    if ((status = create(worker, endpoint, far_context, &names, channel)) < 0)
        return status;
    channel_send_now(*channel, SEND_HELLO);
    return endpoint_check(endpoint);
}

struct greeting connection_greeting(struct channel *channel, bool hello)
{
    struct connection *connection = &channel->connection;
    struct greeting greeting = {.token = channel->transmit.header.token,
                                .channel = channel->id,
                                .refusal = connection->refusal,
                                .context = (uint16_t)channel->worker->index,
                                .broken = hello && connection->state == CONNECTION_REOPENING,
                                .serial = hello ? ++connection->hellos : connection->their_hello};
    for (enum lane lane = 0; lane < LANES; lane++) {
        greeting.sent[lane] = hello ? channel->transmit.sent.received[lane] : connection->their_sent[lane];
        greeting.arrived[lane] = channel->receive.lanes[lane].next_to_arrive;
    }
    return greeting;
}

static void become_open(struct channel *channel)
{
    channel->connection.break_status = 0;
    channel->transmit.pending &= (uint8_t)~SEND_HELLO;
    set_state(channel, CONNECTION_OPEN);
    channel_mark_busy(channel);
}

static void learn_id(struct channel *channel, uint32_t far_id)
{
    if (channel->connection.state != CONNECTION_OPENING)
        return;
    channel->transmit.header.channel = far_id;
    become_open(channel);
}

bool connection_take_probe(struct channel *channel, const struct packet_header *header, const struct greeting *hello)
{
    struct connection *connection = &channel->connection;
    if (!channel_take_flow(channel, header))
        return false;
    if (hello->serial > connection->their_hello) {
        connection->their_hello = hello->serial;
        memcpy(connection->their_sent, hello->sent, sizeof hello->sent);
    }
    /* The peer's broken connection may have swallowed packets of ours too, so we ask in turn. */
    channel_send_soon(channel, hello->broken && channel->transmit.kept ? SEND_WELCOME | SEND_HELLO : SEND_WELCOME);
    return true;
}

/* A welcome on a channel that has been open: it ends a break, and says which packets are missing. */
static void resume(struct channel *channel, const struct greeting *welcome)
{
    struct connection *connection = &channel->connection;
    if (welcome->serial <= connection->stale_hello)
        return;
    unsigned missing = resend_take_report(channel, welcome);
    bool was_broken = connection->state == CONNECTION_REOPENING;
    if (channel_has_failed(channel) || (!missing && !was_broken))
        return;
    connection->stale_hello = connection->hellos;
    if (was_broken)
        become_open(channel);
    channel_send_soon(channel, SEND_STATUS);
    worker_count(channel->worker, COUNT_reconnections, 1);
    log_print(LOG_WARN, "reconnected to proc %" PRIu64 ", and sending %u packets again",
              channel->endpoint->address.proc, missing);
}

static void refuse_hello(struct worker *worker, const struct hello *hello, int refusal)
{
    struct btl_endpoint *endpoint;
    struct channel *channel;
    if (worker->ports.refusing >= MOST_REFUSING ||
        peers_meet_briefly(&worker->shared->peers, hello->address, &endpoint) < 0 ||
        create(worker, endpoint, hello->greeting.context, &hello->names, &channel) < 0)
        return;
    worker->ports.refusing++;
    set_state(channel, CONNECTION_REFUSING);
    channel->connection.refusal = refusal;
    channel->transmit.header.channel = hello->greeting.channel;
    channel_send_soon(channel, SEND_WELCOME);
}

/* When memory is short the hello gets no answer, and the peer says it again. */
static void accept_hello(struct worker *worker, const struct packet_header *header, const struct hello *hello)
{
    struct peers *peers = &worker->shared->peers;
    struct btl_endpoint *endpoint;
    struct channel *channel;
    /* The hello of a process that has exited would bring back a peer that was already reported lost. Nothing is lost
     * by ignoring it, because the peer could send no record without our welcome. */
    if (hello->address->host == peers->self->address.host && process_has_exited(hello->address->pid))
        return;
    int status = worker->closing ? -ESHUTDOWN : peers_meet(peers, hello->address, &endpoint);
    if (status < 0) {
        if (status != -ENOMEM)
            refuse_hello(worker, hello, status);
        return;
    }
    LL_SEARCH_SCALAR2(channels_to(worker, endpoint), channel, connection.far_context, hello->greeting.context,
                      lists.sibling);
    if (channel)
        endpoint_release(endpoint);
    else if (create(worker, endpoint, hello->greeting.context, &hello->names, &channel) < 0)
        return;
    if (channel_knows_peer(channel) && channel->transmit.header.channel != hello->greeting.channel) {
        channel_fail(channel, fail(-ECONNRESET, "it has given up on us and begun anew"));
        return;
    }
    if (channel_has_failed(channel))
        return;
    learn_id(channel, hello->greeting.channel);
    connection_take_probe(channel, header, &hello->greeting);
}

void connection_take_hello(struct worker *worker, const struct packet_header *header, const struct hello *hello)
{
    if (header->channel == NO_CHANNEL)
        accept_hello(worker, header, hello);
    else /* it probes a channel that we no longer have */
        refuse_hello(worker, hello, worker->closing ? -ESHUTDOWN : -ECONNRESET);
}

bool connection_take_welcome(struct channel *channel, const struct packet_header *header,
                             const struct greeting *greeting)
{
    if (greeting->refusal == -ECONNREFUSED)
        channel_fail(channel,
                     fail(-ECONNREFUSED, "it takes no more strangers; raise its strangers, or have it add us"));
    else if (greeting->refusal == -ESHUTDOWN)
        channel_fail(channel, fail(-ESHUTDOWN, "it is closing"));
    else if (greeting->refusal)
        channel_fail(channel, fail(-ECONNRESET, "it has given up on us, or knows another module by our proc"));
    else if (greeting->channel == NO_CHANNEL || !channel_take_flow(channel, header))
        return false;
    else if (channel->connection.state == CONNECTION_OPENING)
        learn_id(channel, greeting->channel);
    else
        resume(channel, greeting);
    return true;
}

bool connection_take_goodbye(struct channel *channel, const struct packet_header *header)
{
    if (!channel_take_flow(channel, header))
        return false;
    if (channel->connection.state == CONNECTION_OPEN)
        channel_send_now(channel, SEND_GOODBYE);
    channel_fail(channel, fail(-ESHUTDOWN, "it has closed"));
    return true;
}

bool connection_has_work(const struct channel *channel)
{
    const struct rx_queue *requests = &channel->receive.lanes[LANE_REQUEST];
    return !channel_has_failed(channel) &&
           (channel->operations.all || channel_is_unconfirmed(channel) || channel->transmit.lanes[LANE_RESULT].queued ||
            (channel->lists.is_holding && requests->next_to_read != requests->next_to_arrive));
}

void connection_close(struct channel *channel, uint64_t now, bool last_chance)
{
    struct connection *connection = &channel->connection;
    const struct shared_state *shared = channel->worker->shared;
    bool is_self = channel->endpoint == shared->peers.self;
    /* A goodbye must not overtake a result, so results are confirmed first, if the peer is quick about it. */
    if (connection->close_deadline == NEVER && !is_self) {
        connection->close_deadline = now + GOODBYE_WAIT;
        channel_ask(channel, LANE_RESULT);
    }
    bool late = last_chance || now >= connection->close_deadline;
    bool ready = !connection_has_work(channel) &&
                 channel_acknowledged(channel, LANE_RESULT) == channel->transmit.lanes[LANE_RESULT].made;
    if (connection->state == CONNECTION_OPEN && (ready || late) && !is_self) {
        set_state(channel, CONNECTION_CLOSING);
        channel_send_now(channel, SEND_GOODBYE);
    }
    if (!late && !is_self)
        return;
    if (connection_has_work(channel))
        channel_fail(channel, fail(-ETIMEDOUT, "it did not answer within close_timeout, %" PRIu64 " ms",
                                   shared->params.close_timeout / MILLISECOND));
    else
        channel_fail(channel, fail(-ESHUTDOWN, "our own module has closed"));
}

void channel_fail(struct channel *channel, int status)
{
    if (channel_has_failed(channel))
        return;
    endpoint_fail(channel->endpoint, status);
    set_state(channel, CONNECTION_FAILED);
    transmit_close_packets(channel);
    channel_mark_busy(channel);
}

/* These errors say that the request or this process is at fault, and not the way to the peer. */
static bool is_our_fault(int status)
{
    return status == -ENOMEM || status == -EINVAL || status == -EMSGSIZE || status == -ENOSYS || status == -EMFILE;
}

void connection_break(struct channel *channel, int status)
{
    struct connection *connection = &channel->connection;
    const struct btl_endpoint *endpoint = channel->endpoint;
    /* When two peers connect at once, tcp may keep the connection that the other side has dropped. So a first hello is
     * said again even where reconnect_timeout is 0. */
    bool may_retry = channel->transmit.keeps && (channel->worker->shared->params.reconnect_timeout ||
                                                 (connection->state == CONNECTION_OPENING && connection->hellos <= 2));
    if (channel_has_failed(channel))
        return;
    status = error_check_descriptors(status);
    if (is_our_fault(status)) {
        channel_fail(channel, status == -ENOMEM || status == -EMFILE ? status : -EIO);
    } else if (!may_retry) {
        bool exited = endpoint_shares_host(endpoint) && process_has_exited(endpoint->address.pid);
        channel_fail(channel, status == -EIO && !exited ? -EIO : -ECONNRESET);
    } else if (connection->state < CONNECTION_CLOSING) {
        connection->break_status = status;
        connection->break_cause = worker_save_cause(channel->worker, status);
        if (connection->state != CONNECTION_OPEN)
            return;
        log_print(LOG_INFO, "the connection to proc %" PRIu64 " has broken: %s", endpoint->address.proc, error_cause());
        connection->stale_hello = connection->hellos;
        set_state(channel, CONNECTION_REOPENING);
        channel_send_soon(channel, SEND_HELLO);
    }
}

void connection_note_refusal(struct channel *channel, int status)
{
    const struct transmit *transmit = &channel->transmit;
    bool has_sent =
        transmit->lanes[0].sent | transmit->lanes[1].sent | transmit->lanes[2].sent | transmit->lanes[3].sent;
    if (status != -EAGAIN)
        connection_break(channel, status);
    /* The TCP providers report no reset that meets only injected packets. They just begin to connect again. */
    else if (channel->route->link->stalls_to_connect && channel->connection.state == CONNECTION_OPEN && has_sent &&
             !transmit->posted && transmit->kept < FEW_PACKETS && channel->worker->shared->params.reconnect_timeout)
        connection_break(channel, fail(-ECONNRESET, "its connection was reset"));
}

bool connection_clean_up(struct channel *channel)
{
    const struct upcalls *upcalls = &channel->worker->shared->upcalls;
    if (channel->connection.state == CONNECTION_CLOSED)
        return false;
    set_state(channel, CONNECTION_CLOSED);
    channel_pass_error_to_worker(channel);
    operations_fail(channel);
    transmit_drop_packets(channel);
    receive_drop_packets(channel, false);
    channel_mark_flushed(channel);
    if (upcalls->channel_lost && !channel->connection.refusal)
        upcalls->channel_lost(channel);
    return true;
}

bool connection_retire(struct channel *channel)
{
    if (channel->transmit.posted || channel->lists.is_holding || channel->lists.refs)
        return false;
    /* A handler or callback further up the stack may be using the channel, so only the outermost turn frees it. */
    if (channel->worker->turn.depth > 1)
        return true;
    connection_destroy(channel);
    return false;
}

void connection_abandon(struct channel *channel)
{
    channel_fail(channel, fail(-ESHUTDOWN, "our own module has closed"));
    connection_clean_up(channel);
    while (channel->operations.all)
        operation_finish(channel->operations.all->prev, endpoint_explain(channel->endpoint));
    receive_drop_packets(channel, true);
}

void connection_destroy(struct channel *channel)
{
    struct worker *worker = channel->worker;
    while (channel->lists.refs)
        channel->lists.refs->drop(channel->lists.refs);
    table_remove(&worker->channels, channel);
    worker->ports.refusing -= channel->connection.refusal != 0;
    disconnect(worker, channel->connection.rma_route);
    disconnect(worker, channel->route);
    peers_return_credits(&worker->shared->peers, channel->receive.borrowed);
    endpoint_release(channel->endpoint);
    free(channel->flush.error);
    free(channel);
}
