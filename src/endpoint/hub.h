/* The part of a context that moves things: its ports, free lists and channels. Its context's lock covers all of it. */
#pragma once
#include "endpoint/node.h"
#include "frag/fragment.h"

/* The fields of btl_counters that contexts count. */
// clang-format off
#define HUB_COUNTERS(X) \
    X(messages_sent) X(bytes_sent) X(messages_received) X(bytes_received) X(packets_sent) X(packets_received) \
    X(packets_dropped) X(puts) X(bytes_put) X(gets) X(bytes_got) X(atomics) X(native_operations) \
    X(refused_credits) X(refused_fragments) X(refused_operations) X(refused_link)
// clang-format on

struct hub_counters {
#define X(name) _Atomic uint64_t name;
    HUB_COUNTERS(X)
#undef X
};

/* A context's channels to one endpoint. */
struct peer_channels {
    struct channel *home;  /* the one that its requests take; never NULL, but may be `no_channel` */
    struct channel *first; /* all of them, by `sibling` */
};

struct completion_queue {
    struct btl_completion *first, *last;
};

/* In a completion's private_flags. */
enum {
    COMPLETION_INNER = 1 << 0, /* the library's own: its callback runs in any progress */
    COMPLETION_STUCK = 1 << 1, /* it has failed, but the provider still holds a buffer */
    COMPLETION_HOLD = 1 << 2,  /* from here up it counts btl_hold */
};

/* A failure that is kept, with its cause, until a call can report it. */
struct setback {
    int status;
    uint64_t owner; /* of the endpoint that it concerns */
    char cause[ERROR_TEXT_SIZE / 2];
};

enum { OPERATION_SLABS = 1024, HUB_LOSSES = 8 };

struct hub {
    struct peer_channels *by_endpoint;
    uint32_t endpoints;
    uint32_t index;
    struct node *node;
    uint64_t token; /* our address's */
    struct hub_counters counters;

    uint64_t round;       /* changes as progress begins and ends; a lane's first record in a round leaves at once */
    unsigned depth;       /* of progress calls */
    unsigned events;      /* what the program can see, since progress last returned */
    unsigned answer_room; /* an asking lane waits while this many answering packets do; 0 while there is no reserve */
    bool may_handle;      /* this progress call may run handlers */
    bool stirred;         /* something has happened that may let held packets go on */

    bool unfenced; /* there are stores to a peer's memory that others may not see yet */
    bool closing;
    uint64_t refusals, refusals_awaited; /* while they differ, a call has returned -EAGAIN and any change is news */

    struct link_port *ports[LINK_KINDS];
    unsigned fabric_routes;
    struct fragment_pool fragments;
    struct fragment *reserve; /* for an answer when memory has run out */

    struct channel *busy, *last_busy; /* have something to send, or to clean up */
    struct channel *holding;          /* have packets that wait for their turn */
    struct channel *unsettled;        /* have sent something since they were last flushed */
    struct completion_queue finished, finished_inner;

    struct operation *free_operations;
    uint64_t operation_serial;
    unsigned operations, operation_slab_count;

    struct channel_slot {
        struct channel *channel;
        uint32_t id; /* the slot, under a count of its uses */
        uint32_t next_free;
    } * slots;
    uint32_t slot_count, slot_capacity, first_free_slot, channel_count, refusing;

    uint64_t awake; /* a clock that stands still while nobody makes progress */
    uint32_t next_visit;
    unsigned failures_seen;

    struct setback latest;             /* explains the status of a completion */
    struct setback unheard;            /* for progress to return while there is no error handler */
    struct setback losses[HUB_LOSSES]; /* for flush, from channels that are gone; the last stands for any more */
    unsigned loss_count;
    struct operation *operation_slabs[OPERATION_SLABS];
};

int hub_open(struct hub *hub, struct node *node, unsigned index);
/* In three steps, each on all of a module's hubs: a provider must have let go before its memory is freed. */
void hub_close_ports(struct hub *hub);
void hub_abandon(struct hub *hub);
void hub_close(struct hub *hub);

struct port_names hub_names(const struct hub *hub);
void hub_refill_reserve(struct hub *hub);

/* Sends what the busy channels have. Returns whether anything moved. */
bool hub_serve(struct hub *hub);

/* Goes on with the packets that were held. */
void hub_resume(struct hub *hub);

/* For a link_port: takes in one packet. */
void hub_deliver(void *owner, const void *packet, size_t size);
/* Likewise for a link that has seen to the token itself. */
void hub_deliver_admitted(void *owner, const void *packet, size_t size);

/* Probes peers and applies the timeout; `elapsed` is the time since the last call. */
void hub_watch(struct hub *hub, uint64_t elapsed);
uint64_t hub_watch_period(const struct hub *hub);
/* Fails the channels whose endpoints have failed elsewhere. */
void hub_notice_failures(struct hub *hub);

/* Tells the error handler, or keeps it for progress to return. The cause is the one that this thread stated last. */
void hub_report(struct hub *hub, struct btl_endpoint *endpoint, int status, bool peer_lost);
/* One that comes before progress has returned the last is added to its text. */
void hub_keep_unheard(struct hub *hub, int status);

/* States why an operation ended with `status`, as far as that is still known, and returns it. */
COLD int hub_explain(const struct hub *hub, int status);

void hub_dump(struct hub *hub, FILE *stream);

/* Keeps the cause that this thread stated last. */
void setback_keep(struct setback *setback, int status, uint64_t owner);
/* States the cause again, clears it, and returns its status. */
int setback_take(struct setback *setback);

static inline int hub_refuse(struct hub *hub, _Atomic uint64_t *counter, int refusal)
{
    tally(counter, 1);
    hub->refusals++;
    return refusal;
}

/* Makes the stores to peers' mapped memory visible, before anything says that they are. */
static inline void hub_fence_stores(struct hub *hub)
{
    if (hub->unfenced) {
        hub->unfenced = false;
        full_fence();
    }
}

static inline void completion_add(struct btl_completion *completion, int amount)
{
    __atomic_store_n(&completion->pending, completion->pending + (uint32_t)amount, __ATOMIC_RELAXED);
}

static inline struct completion_queue *completion_queue_of(struct hub *hub, const struct btl_completion *completion)
{
    return completion->private_flags & COMPLETION_INNER ? &hub->finished_inner : &hub->finished;
}

/* Ends one operation of a record. The last count comes off later, in progress, where a callback may run. */
static inline void completion_end(struct hub *hub, struct btl_completion *completion, int status)
{
    if (unlikely(status) && !completion->status)
        completion->status = status;
    if (completion->pending > 1) {
        completion_add(completion, -1);
        return;
    }
    struct completion_queue *queue = completion_queue_of(hub, completion);
    completion->private_next = NULL;
    *(queue->first ? &queue->last->private_next : &queue->first) = completion;
    queue->last = completion;
}

/* For an operation that was over when it was accepted. */
static inline void completion_pass(struct hub *hub, struct btl_completion *completion)
{
    if (completion && completion->pending == 0) {
        completion_add(completion, 1);
        completion_end(hub, completion, 0);
    }
}
