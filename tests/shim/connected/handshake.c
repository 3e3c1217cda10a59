/* How a connection is made and ended, and the events that tell of it. */
#include "connected.h"

void demand_cm_data(size_t size)
{
    DEMAND(size <= CM_DATA_SIZE, "%zu bytes exceed the %d of connection data", size, CM_DATA_SIZE);
}

static void announce(struct connection *connection, uint32_t event, const struct frame *frame)
{
    notices_add(connection->notices, (struct notice){.fid = &connection->endpoint.fid.fid, .event = event}, frame);
}

void handshake_announce_shutdown(struct connection *connection)
{
    if (!connection->has_shut_down)
        announce(connection, FI_SHUTDOWN, NULL);
    connection->has_shut_down = true;
}

/* What waited for a receive was never acknowledged, and its sender will not try again. */
static void hang_up(struct connection *connection)
{
    stream_close(&connection->stream, true);
    frames_free(connection->endpoint.unserved);
    connection->endpoint.unserved = NULL;
    connection->stage = ENDED;
    connection->checked_at = now();
}

static void fail(struct connection *connection, int error, int detail, const struct frame *frame)
{
    notices_add(connection->notices,
                (struct notice){.fid = &connection->endpoint.fid.fid, .error = error, .detail = detail}, frame);
    hang_up(connection);
}

/* A kernel rejects for a program that closes or dies during the handshake, and gives the same reason as fi_reject. */
void handshake_end(struct connection *connection, int error)
{
    bool peer_has_left = error == ECONNRESET || error == EPIPE;
    if (connection->stage == ESTABLISHED) {
        if (peer_has_left)
            handshake_announce_shutdown(connection);
        hang_up(connection);
    } else if (peer_has_left || error == ECONNREFUSED) {
        fail(connection, FI_ECONNREFUSED, peer_has_left ? -CONSUMER_REJECT : -NO_LISTENER, NULL);
    } else {
        fail(connection, FI_ETIMEDOUT, error, NULL);
    }
}

void handshake_take(struct connection *connection, const struct frame *frame)
{
    if (frame->header.kind == (connection->stage == CONNECTING ? ACCEPT : READY)) {
        connection->stage = ESTABLISHED;
        announce(connection, FI_CONNECTED, frame);
    } else {
        fail(connection, FI_ECONNREFUSED, -CONSUMER_REJECT, frame->header.kind == REJECT ? frame : NULL);
    }
}

/* The active end's library completes the handshake as it reads the event. */
void handshake_come_up(struct connection *connection)
{
    connection->is_up = true;
    if (connection->is_active)
        stream_send_cm(&connection->stream, READY, NULL, 0);
}

void handshake_begin(struct connection *connection)
{
    int error = stream_connect(&connection->stream, connection->near, &connection->far);
    if (error) {
        handshake_end(connection, error);
        return;
    }
    connection->near = address_disguised(address_of_socket(connection->stream.socket, false));
    stream_watch(&connection->stream, connection->endpoint.domain->poller, connection);
    stream_push(&connection->stream);
}

/* Nothing leaves until the program reads its event queue. */
static int handshake_connect(struct fid_ep *fid, const void *address, const void *data, size_t size)
{
    struct connection *connection = (struct connection *)fid;
    LOCKED;
    demand_cm_data(size);
    DEMAND(connection->endpoint.enabled, "fi_connect before fi_enable");
    DEMAND(connection->is_active && connection->stage == UNUSED, "fi_connect on an endpoint that is not new");
    union address far = address ? address_from(address) : connection->far;
    DEMAND(address_equal(&far, &connection->far),
           "fi_connect names another peer than dest_addr, which prevails before libfabric 1.21");
    if (setup_fails("fi_connect"))
        return -FI_EIO;
    struct frame *request = frame_new(&(struct header){.kind = CONNECT, .size = size}, data, size);
    DL_APPEND(connection->stream.outgoing, request);
    connection->stage = CONNECTING;
    announce(connection, ROUTE_RESOLVED, NULL);
    return 0;
}

static int handshake_accept(struct fid_ep *fid, const void *data, size_t size)
{
    struct connection *connection = (struct connection *)fid;
    LOCKED;
    demand_cm_data(size);
    DEMAND(connection->endpoint.enabled, "fi_accept before fi_enable");
    DEMAND(!connection->is_active && connection->stage == UNUSED, "fi_accept on an endpoint that has no request");
    if (setup_fails("fi_accept"))
        return -FI_EIO;
    request_leave(connection, true);
    connection->stage = ACCEPTING;
    stream_watch(&connection->stream, connection->endpoint.domain->poller, connection);
    stream_send_cm(&connection->stream, ACCEPT, data, size);
    return 0;
}

/* Both ends get FI_SHUTDOWN. No receive is filled afterwards, so a program that then empties its completion queue loses
 * none when it closes the endpoint. */
static int handshake_shut_down(struct fid_ep *fid, uint64_t flags)
{
    (void)flags;
    struct connection *connection = (struct connection *)fid;
    LOCKED;
    if (connection->stage == UNUSED || (connection->is_active && !connection->is_up))
        return -FI_EINVAL;
    traffic_break(connection, FLUSHED);
    if (connection->stage != ENDED)
        handshake_announce_shutdown(connection);
    hang_up(connection);
    return 0;
}

static int handshake_name(struct fid *fid, void *name, size_t *size)
{
    LOCKED;
    return address_give(&((struct connection *)fid)->near, name, size);
}

/* It succeeds in every state, and so says nothing of the peer. */
static int handshake_peer(struct fid_ep *fid, void *name, size_t *size)
{
    LOCKED;
    return address_give(&((struct connection *)fid)->far, name, size);
}

struct fi_ops_cm handshake_ops = {.size = sizeof handshake_ops,
                                  .getname = handshake_name,
                                  .getpeer = handshake_peer,
                                  .connect = handshake_connect,
                                  .accept = handshake_accept,
                                  .shutdown = handshake_shut_down};
