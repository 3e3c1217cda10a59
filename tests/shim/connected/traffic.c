/* What the NIC does on a connection: it sends requests, serves the peer's in order, and gives up on a silent peer. */
#include "connected.h"
#include <poll.h>
#include <sys/epoll.h>

enum {
    RETRY_TIME = 200 * MILLISECOND, /* a real NIC takes seconds */
    SHORT_NAP = 200 * MICROSECOND,
    LONG_NAP = 4 * MILLISECOND,
    BATCH = 64,
};

/* A request holds its place in the send queue until its completion is polled, and a full queue polls one. */
struct path *traffic_admit(struct connection *connection)
{
    DEMAND(connection->is_up, "a data call before FI_CONNECTED was read");
    if (connection->endpoint.transmits >= connection->tx_depth)
        completions_poll_one(connection->completions);
    if (!connection->endpoint.by_id)
        connection->checked_at = now();
    return connection->endpoint.transmits >= connection->tx_depth || by_chance(16) ? NULL : &connection->path;
}

void traffic_break(struct connection *connection, enum status status)
{
    connection->is_broken = true;
    for (; connection->endpoint.by_id; status = FLUSHED)
        completions_add(connection, connection->endpoint.by_id, status, NULL);
}

void traffic_send(struct connection *connection, struct frame *frame, uint64_t due)
{
    if (connection->is_broken) {
        free(frame);
        traffic_break(connection, FLUSHED);
    } else {
        stream_send(&connection->stream, frame, due);
    }
}

static struct frame *answer_to(const struct frame *request, enum status status)
{
    return frame_new(&(struct header){.kind = ANSWER, .id = request->header.id, .error = (int)status}, NULL, 0);
}

static void take_message(struct connection *connection, const struct frame *message)
{
    struct operation *receive = connection->shared->endpoint.receives;
    /* From libfabric 1.19, verbs takes the shared context of a failed receive for an endpoint. */
    DEMAND(message->header.size <= receive->size, "a message is longer than the shared receive that it meets");
    counts[SHIM_ARRIVALS]++;
    target_land(&connection->endpoint, UINT64_MAX, NULL);
    completions_add(connection, receive, SUCCEEDED,
                    frame_new(&message->header, message->payload, message->header.size));
}

static struct frame *serve(struct connection *connection, const struct frame *request)
{
    if (connection->is_broken)
        return answer_to(request, RETRIES_EXCEEDED);
    if (request->header.kind == SEND)
        take_message(connection, request);
    if (request->header.kind != WRITE && request->header.kind != READ)
        return answer_to(request, SUCCEEDED);
    struct frame *answer = target_access(&connection->endpoint, request);
    if (answer)
        return answer;
    traffic_break(connection, FLUSHED); /* with no event at this end */
    return answer_to(request, ACCESS_REFUSED);
}

static bool lacks_receive(const struct connection *connection, const struct frame *request)
{
    return request->header.kind == SEND && !connection->is_broken && !connection->shared->endpoint.receives;
}

/* A message that finds no receive is tried again for ever, and holds up all that is behind it. */
static void serve_in_order(struct connection *connection)
{
    struct endpoint *endpoint = &connection->endpoint;
    for (struct frame *request; (request = endpoint->unserved) && !lacks_receive(connection, request); free(request)) {
        DL_DELETE(endpoint->unserved, request);
        stream_send(&connection->stream, serve(connection, request), 0);
    }
}

static void take_answer(struct connection *connection, struct frame *answer)
{
    struct operation *oldest = connection->endpoint.by_id;
    if (oldest && !answer->header.error) {
        DEMAND(oldest->id == answer->header.id, "the shim has answered out of order");
        completions_add(connection, oldest, SUCCEEDED, answer);
        return;
    }
    if (oldest)
        traffic_break(connection, (enum status)answer->header.error);
    free(answer);
}

static void receive_frames(struct connection *connection)
{
    struct frame *frame;
    for (int turn = 0; turn < BATCH && (frame = stream_receive(&connection->stream, LARGEST_FRAME)); turn++) {
        if (connection->stage != ESTABLISHED) {
            handshake_take(connection, frame);
            free(frame);
        } else if (frame->header.kind == ANSWER) {
            take_answer(connection, frame);
        } else {
            counts[SHIM_UNEXPECTED] += lacks_receive(connection, frame);
            DL_APPEND(connection->endpoint.unserved, frame);
            serve_in_order(connection);
        }
    }
    if (connection->stream.has_ended)
        handshake_end(connection, connection->stream.error);
}

/* FI_SHUTDOWN flushes nothing. The requests to a peer that has gone fail only when their retries have run out. */
static void check_retries(struct connection *connection, uint64_t time)
{
    bool is_shaking_hands = connection->stage == CONNECTING || connection->stage == ACCEPTING;
    if ((!is_shaking_hands && !connection->endpoint.by_id) || time < connection->checked_at + RETRY_TIME)
        return;
    connection->checked_at = time;
    if (connection->stage != ENDED && !stream_is_unanswered(&connection->stream))
        return;
    if (is_shaking_hands)
        handshake_end(connection, ETIMEDOUT);
    else
        traffic_break(connection, RETRIES_EXCEEDED);
}

/* Returns whether there is work that no socket will tell of. */
bool traffic_progress(struct domain *domain)
{
    struct epoll_event ready[BATCH];
    int count = epoll_wait(domain->poller, ready, BATCH, 0);
    for (int i = 0; i < count; i++)
        receive_frames(ready[i].data.ptr);

    bool busy = false;
    uint64_t time = now();
    for (struct endpoint *endpoint = domain->endpoints; endpoint; endpoint = endpoint->next) {
        struct connection *connection = endpoint->connection;
        target_land(endpoint, time, NULL);
        serve_in_order(connection);
        check_retries(connection, time);
        if (connection->stream.socket >= 0) {
            stream_push(&connection->stream);
            busy |= connection->stream.outgoing || endpoint->landing;
        }
    }
    return busy;
}

/* Returns how long the NIC may rest, or 0 when the domain closes. */
static long serve_domain(struct domain *domain)
{
    LOCKED;
    return domain->closing ? 0 : traffic_progress(domain) ? SHORT_NAP : LONG_NAP;
}

void *traffic_run(void *domain)
{
    struct pollfd sockets = {.fd = ((struct domain *)domain)->poller, .events = POLLIN};
    for (long nap; (nap = serve_domain(domain)) > 0;)
        ppoll(&sockets, 1, &(struct timespec){.tv_nsec = nap}, NULL);
    return NULL;
}
