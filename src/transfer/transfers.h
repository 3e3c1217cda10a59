/* What the files of this floor share. */
#pragma once
#include "channel/budget.h"
#include "transfer/transfer.h"

/* A send that waits for its receiver. It reports through its operation if it has one. */
struct outgoing {
    struct channel *channel;
    struct btl_completion *completion; /* NULL once it has reported, and while it has an operation */
    struct cancellable cancellable;
    struct operation *operation; /* of an active message, and of a payload that the provider may read */
    struct btl_region *region;   /* behind its key, or NULL */
    struct buffer source;
    bool owns_bytes; /* the source is a block with a copy */
    bool awaits_done;
    bool may_be_copied; /* see BTL_TAG_UNBOUNDED */
    bool is_cancelled;  /* it is left only to answer the receiver */
    int retraction;     /* the status with which it was taken back, or 0 */
    bool is_listed;     /* it is a tagged send of the program's, with this `tag`; see transfers_list_sends */
    enum space space;
    uint64_t id, tag;
    size_t sent, wanted;
    struct outgoing **list, *prev, *next; /* `streaming`, `unpaid` or none */
    struct outgoing *earlier, *later;     /* among all of its channel's */
    struct index_entry entry;
};

struct incoming {
    struct worker *worker;
    struct btl_endpoint *endpoint;
    struct channel *channel; /* NULL once that is lost */
    struct offered offered;
    enum {
        INCOMING_OFFERED,
        INCOMING_ACCEPTED, /* it counts on `completion` */
        INCOMING_PULLED,   /* a get of the provider's does that */
    } state;
    int status;
    bool owes_done; /* the sender waits for STEP_DONE */
    bool has_asked; /* for parts */
    enum space space;
    size_t cost; /* out of the budget, until that has been refunded */
    size_t arrived, wanted;
    char *kept; /* a block for the bytes that come ahead, while there is no sink */
    struct buffer sink;
    struct btl_tag_message *unmatched; /* see incoming_set_unmatched */
    struct operation *marker;          /* see incoming_hold_flush */
    struct btl_completion *completion;
    struct cancellable cancellable;
    struct incoming **list, *prev, *next; /* `waiting`, `moving` or none */
    struct incoming *earlier, *later;     /* among all of its channel's */
    struct index_entry entry;
};

_Static_assert(sizeof(struct incoming) <= INCOMING_SIZE, "clients are charged that much");

/* What this floor keeps in a channel. */
struct transfers {
    struct outgoing *outgoing; /* all of them, and first those that have an operation */
    size_t outgoing_count;
    struct outgoing *streaming;      /* these have been asked for */
    struct outgoing *unpaid[SPACES]; /* these are small, and go unasked once the budget has room */
    uint64_t serial;
    uint64_t paid_at; /* when the first of the program's `unpaid` began to wait */
    size_t copyable;  /* how many of `unpaid` may yet be copied */
    struct incoming *incoming;
    struct incoming *waiting; /* these have a sink, and wait for their turn to ask */
    struct incoming *moving;  /* these have asked */
    size_t moving_count;
    uint64_t quiet_since; /* when we began to wait for the next part, or 0 */
};

static inline struct transfers *transfers_of(const struct channel *channel)
{
    return FLOOR_OF(struct transfers, channel->transfers);
}

/* What it keeps in a worker: the transfers of all channels, by their ids. */
struct transfer_indexes {
    struct index outgoing, incoming;
};

static inline struct transfer_indexes *indexes_of(const struct channel *channel)
{
    return FLOOR_OF(struct transfer_indexes, channel->worker->transfers);
}

static inline bool channel_is_to_self(const struct channel *channel)
{
    return channel->endpoint == channel->worker->shared->peers.self && channel->far_context == channel->worker->index;
}

/* Whether the provider can move a contiguous payload for the receiver, with no copy. */
static inline bool provider_pulls(const struct channel *channel)
{
    return !route_is_local(channel->route) && channel_may_lend(channel) && !channel->route->link->unsafe_reads;
}

/* On a host with more processes than cores the two sides seldom run at once. Parts would then cost two copies in turn,
 * and a switch for each few, so the receiver reads the sender's memory. */
static inline bool is_crowded_local(const struct channel *channel)
{
    return route_is_local(channel->route) && worker_is_crowded(channel->worker) && channel->route->transfers;
}

static inline void step_post(struct channel *channel, enum step_kind kind, struct step step, const struct key *key)
{
    struct record record = {.kind = RECORD_STEP, .tag = kind, .head = sizeof step, .body = key ? sizeof *key : 0};
    enum lane lane = kind < STEP_KEY ? LANE_RESULT : LANE_OPERATION;
    int status = channel_has_failed(channel)
                     ? 0
                     : channel_post(channel, lane, RECORD_PARTS(record, &step, key), POST_FORCED | POST_LATER);
    if (status < 0)
        channel_fail(channel, status);
    /* The caller may go on to compute, and on the local link we may go on to a long copy. */
    if (channel->worker->turn.depth == 0 || channel->transmit.in_place)
        channel_transmit(channel, lane);
}

/* send.c */
int parts_post(struct channel *channel, uint64_t id, enum space space, const struct buffer *source, size_t size,
               unsigned flags, struct operation *operation);

/* outgoing.c. Makes a send that nothing counts yet, and that outgoing_finish undoes. */
int outgoing_create(struct channel *channel, const struct buffer *source, struct outgoing **created);
struct outgoing *outgoing_find(const struct channel *channel, uint64_t id);
void outgoing_count_on(struct outgoing *outgoing, struct btl_completion *completion);
int outgoing_add_operation(struct outgoing *outgoing, bool is_active, struct btl_completion *completion);
/* Opens the source to the peer, if that can help it. Returns the key, or NULL. */
const struct key *outgoing_expose(struct outgoing *outgoing);
/* Whether a tagged send could have an operation and a key now. */
bool outgoing_may_be_pulled(const struct outgoing *outgoing);
/* Has the source replaced by a copy. */
int outgoing_copy(struct outgoing *outgoing);
void outgoing_enlist(struct outgoing *outgoing, struct outgoing **list);
void outgoing_finish(struct outgoing *outgoing, int status);
void outgoing_take_clearance(struct outgoing *outgoing, struct step step);
bool outgoings_serve(struct channel *channel);
void outgoings_fail(struct channel *channel);

/* receive.c */
struct incoming *incoming_find(const struct channel *channel, uint64_t id);
void incoming_enlist(struct incoming *incoming, struct incoming **list);
/* Takes the next bytes of a payload. The incoming may be gone afterwards. */
void incoming_take(struct incoming *incoming, size_t offset, const char *bytes, size_t size);
/* Ends one that has been accepted. */
void incoming_finish(struct incoming *incoming, int status);
void incoming_take_abort(struct incoming *incoming, int status);
void incoming_stop_counting(struct incoming *incoming, int status);
void incomings_fail(struct channel *channel);

/* pull.c. Has the rest of an accepted payload come, by whichever means is best. */
void incoming_ask(struct incoming *incoming);
void incomings_start(struct channel *channel);
bool incomings_serve(struct channel *channel);
