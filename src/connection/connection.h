/* The life of a channel's connection. docs/architecture.md has the diagram, and connection.c and goodbye.c every
 * transition but channel_fail. */
#pragma once
#include "connection/keepalive.h"
#include "connection/path.h"
#include "operation/operation.h"

/* A channel, and what keeps it connected. */
struct connection {
    struct channel channel;
    struct paths paths;
    struct keepalive keepalive;
    int refusal;     /* what CHANNEL_REFUSING tells the peer */
    uint32_t hellos; /* how many we have said, which numbers them */
    uint32_t reconnections;
    bool has_cut;       /* we have cut a connection to get a buffer back, and have not been welcomed since */
    bool is_excused;    /* the peer has said that it did */
    uint64_t let_go_by; /* see connection_reclaim_buffers; 0 until that is first called */
    bool close_is_extended;
    bool is_drained;         /* see `undrained` in the endpoint */
    uint64_t leave_by;       /* after btl_disconnect, when we stop waiting for confirmations; and otherwise 0 */
    uint64_t goodbye_at;     /* when we last said it */
    uint64_t close_deadline; /* NEVER until our module's close has come to this channel */
};

static ALWAYS_INLINE struct connection *connection_of(const struct channel *channel)
{
    return CONTAINER_OF(channel, struct connection, channel);
}

static ALWAYS_INLINE struct paths *paths_of(const struct channel *channel)
{
    return &connection_of(channel)->paths;
}

static inline struct keepalive *keepalive_of(const struct channel *channel)
{
    return &connection_of(channel)->keepalive;
}

/* A hello whose sizes and address have been checked. */
struct hello {
    struct greeting greeting;
    const struct address *address;
    struct port_names names;
};

/* Finds or opens this worker's channel to one receiver of a living endpoint. */
int connection_reach(struct worker *worker, struct btl_endpoint *endpoint, unsigned receiver, struct channel **channel);
/* Does that for the receiver that this worker's requests take, and makes the channel the endpoint's home. */
COLD int connection_open(struct worker *worker, struct btl_endpoint *endpoint, struct channel **channel);

/* What our next hello or welcome says, apart from the address and names. */
struct greeting connection_greeting(struct channel *channel, const struct path *path, bool hello);

/* What each control packet does to a connection. Those that return false have found the packet malformed. */
void connection_take_hello(struct worker *worker, const struct packet_header *header, const struct hello *hello);
bool connection_take_probe(struct channel *channel, const struct packet_header *header, const struct hello *hello);
bool connection_take_welcome(struct channel *channel, const struct packet_header *header,
                             const struct greeting *greeting);
bool connection_take_goodbye(struct channel *channel, const struct packet_header *header);

/* waiting.c */
int paths_open_waiting(struct channel *channel);
bool channel_is_waiting(const struct channel *channel);
/* Call it once the endpoint is no longer pending. */
void connection_end_waiting(struct channel *channel);

/* goodbye.c. Whether close must go on waiting for this channel's traffic. */
bool connection_has_work(const struct channel *channel);
/* One step of an orderly close. Call it between turns until the channel has failed; `last_chance` makes it fail now. */
void connection_close(struct channel *channel, uint64_t now, bool last_chance);
void connection_begin_leaving(struct channel *channel);
/* One step of btl_disconnect. Returns whether the next should follow at once; otherwise the keepalive calls for it. */
bool connection_leave(struct channel *channel);
void connection_mark_drained(struct channel *channel);

/* Takes an error of the link's on a path, with its cause stated. The connection is made again if that may help, and
 * otherwise the channel fails. */
COLD void connection_break(struct channel *channel, unsigned path, int status);
/* Where the link connects: has it leave our memory alone from now on. A living channel then connects again. */
void connection_cut(struct channel *channel);

/* cancel.c. Has the provider give back the requests of a failed channel, and returns true while that is worth waiting
 * for. */
bool connection_reclaim_buffers(struct channel *channel);
/* Each ends what counts on a completion, with -ECANCELED: the operations of one channel, or everything. */
void channel_cancel(struct channel *channel, struct btl_completion *completion);
void worker_cancel(struct worker *worker, struct btl_completion *completion);
/* Ends the operations of a failed channel and drops its packets. Returns false if that was done already. */
bool connection_clean_up(struct channel *channel);
/* Frees a closed channel if nothing refers to it. Returns whether the next worker_serve should try again. */
bool connection_retire(struct channel *channel);
/* After the ports have closed: fails every channel, and ends even the operations that the link never gave back. */
void connections_abandon(struct worker *worker);
/* Frees the channels, and then the worker. */
void connections_close(struct worker *worker);
void connections_register(struct shared_state *shared);

/* greeting.c. Sends the pending hellos and welcomes, as far as the link takes them. */
void greetings_send(struct channel *channel);
/* Sends some packet during this call, since that ends a sleep of the peer's. */
COLD void channel_wake_peer(struct channel *channel);
void control_arrived(struct worker *worker, struct channel *channel, const struct packet_header *header,
                     const char *body, size_t size);

/* serve.c. Sends what the busy channels have. Returns whether anything moved. */
bool worker_serve(struct worker *worker);
/* Does worker_serve outside a turn. It frees no channel, since the caller may be a handler that uses one. */
bool worker_serve_between_turns(struct worker *worker);

/* Has the channels follow their endpoints, which another context may have failed, connected or begun to leave. */
void worker_notice_changes(struct worker *worker);

void worker_dump(struct worker *worker, FILE *stream);

static inline void worker_push(struct worker *worker)
{
    if (worker->lists.busy)
        worker_serve_between_turns(worker);
    worker_end_round(worker);
}

/* Whether the worker has something that only a turn of the program's can do or tell. */
static inline bool worker_needs_program(const struct worker *worker)
{
    return finished_of(worker)->programs.first || worker->turn.events ||
           (worker->turn.depth == 0 &&
            ((worker->lists.holding && worker->turn.held_may_move) || load_relaxed(&worker->shared->peers.lost)));
}

static inline struct path *channel_primary(const struct channel *channel)
{
    return &paths_of(channel)->all[paths_of(channel)->primary];
}

/* Whether the provider's RMA can take the channel's own routes. On some providers only port 0 is a target. */
static inline bool channel_has_direct_rma(const struct channel *channel)
{
    return !route_is_local(channel->route) && (!channel->route->link->single_target || channel->far_context == 0);
}

/* Gives the channel that this context's requests to a living endpoint take, and opens it on first use. */
static ALWAYS_INLINE int channel_home(struct worker *worker, struct btl_endpoint *endpoint, struct channel **channel)
{
    *channel = channel_peek(worker, endpoint);
    if (unlikely((*channel)->endpoint != endpoint))
        return connection_open(worker, endpoint, channel);
    return endpoint_check(endpoint);
}

/* Gives the channel to one receiver of a living endpoint. */
static ALWAYS_INLINE int channel_to_receiver(struct worker *worker, struct btl_endpoint *endpoint, unsigned receiver,
                                             struct channel **channel)
{
    *channel = channel_peek(worker, endpoint);
    if (likely((*channel)->endpoint == endpoint && (*channel)->far_context == receiver))
        return endpoint_check(endpoint);
    return endpoint_receiver_for(endpoint, worker->index) == receiver
               ? channel_home(worker, endpoint, channel)
               : connection_reach(worker, endpoint, receiver, channel);
}
