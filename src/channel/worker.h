/* A worker: the part of a context that moves things. The context's lock covers all of it. */
#pragma once
#include "channel/packing.h"
#include "channel/shared.h"
#include "channel/table.h"
#include "channel/transmit.h"

/* The fields of btl_counters that workers count. */
// clang-format off
#define WORKER_COUNTERS(X) \
    X(messages_sent) X(bytes_sent) X(messages_received) X(bytes_received) X(packets_sent) X(packets_received) \
    X(packets_dropped) X(puts) X(bytes_put) X(gets) X(bytes_got) X(atomics) X(native_operations) \
    X(refused_credits) X(refused_fragments) X(refused_operations) X(refused_link) X(reconnections) X(packets_resent)

enum counter {
#define X(name) COUNT_##name,
    WORKER_COUNTERS(X)
#undef X
    COUNTERS
};
// clang-format on

/* Where the worker stands in its progress calls, each of which is a turn. */
struct turn_state {
    uint64_t round;  /* changes as a turn begins and ends; a lane's first record in each round leaves at once */
    unsigned depth;  /* turns nest when a handler or callback makes progress */
    unsigned slack;  /* how far the call in hand may exceed a peer's limits on packets and operations; see BTL_QUEUE */
    unsigned events; /* things that the program can see, since a turn last returned */
    uint32_t wakes;  /* the completion_bit of each awaited completion that has ended, until its thread is woken */
    bool in_background; /* the outermost turn is the background thread's, and may run none of the program's code */
    bool may_handle;    /* the innermost turn may run handlers */
    bool has_polled;    /* the innermost turn has polled, so what has not come by now was not there */
    bool held_may_move; /* something has happened that may let held packets be read */
    bool unfenced;      /* there are stores to a peer's memory that others may not see yet */
    bool refused;       /* a call has returned -EAGAIN since the last wait for room */
};

/* The channels that need attention. Progress looks at no others, so idle peers cost it nothing. */
struct work_lists {
    struct channel *busy, *last_busy; /* have something to send, or to clean up */
    struct channel *holding;          /* have packets that wait to be read */
    struct channel *unflushed;        /* have sent something since they were last flushed */
};

struct worker_ports {
    struct link_port *of[LINK_KINDS];
    unsigned fabric_routes, local_routes;
    size_t longest_packet; /* that a peer may send */
    /* A connected port takes ten descriptors, so a context that receives no requests opens it on first need. */
    bool defers_fabric;
};

struct worker {
    struct channel_table channels;
    struct shared_state *shared;
    uint64_t token; /* a copy of the shared state's, one load nearer */
    uint32_t index;
    bool closing;
    _Atomic uint64_t counters[COUNTERS];
    struct turn_state turn;
    struct packing packing;
    struct work_lists lists;
    struct worker_ports ports;
    struct transmit_pool transmit;
    void (*tick)(struct worker *worker); /* as the upcall job_tick, or NULL */
    FLOOR_STATE(4) finished;             /* see operation/completion.h */
    FLOOR_STATE(7) operations;           /* see operation/operation.h */
    FLOOR_STATE(288) errors;             /* see operation/errors.h */
    FLOOR_STATE(8) liveness;             /* see connection/keepalive.h */
    FLOOR_STATE(65) blocks;              /* see transfer/blocks.h */
    FLOOR_STATE(134) transfers;          /* see transfer/transfers.h */
    FLOOR_STATE(1) prefetched;           /* see message/message.h */
    FLOOR_STATE(1) matcher;              /* see tag/tag.h */
    FLOOR_STATE(8) teams;                /* see team/listed.c */
};

static inline void worker_set_tick(struct worker *worker, void (*tick)(struct worker *worker))
{
    worker->tick = tick;
}

/* Lets the teams and the job look for failures. */
void worker_tick(struct worker *worker);
int worker_open(struct worker *worker, struct shared_state *shared, unsigned index);
/* Opens a port on each link and rail on which the worker has none yet. */
int worker_open_ports(struct worker *worker);
/* Opens the fabric port if that was deferred. */
int worker_need_fabric(struct worker *worker);
/* From here on the worker makes no new channels. */
void worker_begin_closing(struct worker *worker);

/* The provider lets go of all memory here, so a module closes every worker's ports before it closes any worker. */
void worker_close_ports(struct worker *worker);
/* The worker's channels have ended. */
void worker_close(struct worker *worker);
struct port_names worker_names(const struct worker *worker);

static ALWAYS_INLINE void worker_count(struct worker *worker, enum counter counter, uint64_t amount)
{
    tally(&worker->counters[counter], amount);
}

static ALWAYS_INLINE void worker_count_sent(struct worker *worker, size_t bytes)
{
    worker_count(worker, COUNT_messages_sent, 1);
    worker_count(worker, COUNT_bytes_sent, bytes);
}

static inline uint64_t worker_counted(const struct worker *worker, enum counter counter)
{
    return load_relaxed(&worker->counters[counter]);
}

static ALWAYS_INLINE void worker_add_events(struct worker *worker, unsigned count)
{
    worker->turn.events += count;
}

static ALWAYS_INLINE unsigned worker_take_events(struct worker *worker)
{
    unsigned events = worker->turn.events;
    worker->turn.events = 0;
    return events;
}

/* A number that changes whenever the program posts something. */
static inline uint64_t worker_posts(const struct worker *worker)
{
    return worker_counted(worker, COUNT_messages_sent) + worker_counted(worker, COUNT_puts) +
           worker_counted(worker, COUNT_gets) + worker_counted(worker, COUNT_atomics);
}

/* The flags for a message that has a completion, and whose sender therefore does not wait for it. With no background
 * thread nothing would make it due, so it then counts as any other record. */
static ALWAYS_INLINE unsigned worker_nonblocking_flags(const struct worker *worker)
{
    return worker->shared->params.progress_thread ? POST_LATER : 0U;
}

/* Lets the next record on each lane leave at once. */
static ALWAYS_INLINE void worker_next_round(struct worker *worker)
{
    worker->turn.round += worker->packing.round_step;
}

/* Ends the round, even one that pack_delay would keep going. */
static inline void worker_end_round(struct worker *worker)
{
    worker->turn.round++;
}

/* Gives the list of busy channels, and begins a new one. Each stays marked until channel_end_serving, so that nothing
 * can put it on the new list twice. */
static inline struct channel *worker_take_busy(struct worker *worker)
{
    struct channel *busy = worker->lists.busy;
    worker->lists.busy = NULL;
    return busy;
}

/* Something has happened that may let held packets be read. */
static ALWAYS_INLINE void worker_note_movement(struct worker *worker)
{
    worker->turn.held_may_move = true;
}

static inline void worker_add_depth(struct worker *worker, int change)
{
    worker->turn.depth += (unsigned)change;
}

static inline void worker_add_routes(struct worker *worker, const struct link_route *route, int change)
{
    *(route_is_local(route) ? &worker->ports.local_routes : &worker->ports.fabric_routes) += (unsigned)change;
}

/* Whether the worker talks to more processes on its host than that has cores. */
static inline bool worker_is_crowded(const struct worker *worker)
{
    return worker->ports.local_routes > worker->shared->cores;
}

static inline void worker_add_wakes(struct worker *worker, uint32_t bits)
{
    worker->turn.wakes |= bits;
}

static inline void worker_set_polled(struct worker *worker, bool has_polled)
{
    worker->turn.has_polled = has_polled;
}

static inline void worker_set_in_background(struct worker *worker, bool in_background)
{
    worker->turn.in_background = in_background;
}

static inline uint32_t worker_take_wakes(struct worker *worker)
{
    uint32_t wakes = worker->turn.wakes;
    worker->turn.wakes = 0;
    return wakes;
}

/* Only an outermost turn may run handlers. Returns what worker_end_turn needs. */
static ALWAYS_INLINE bool worker_begin_turn(struct worker *worker, bool handlers)
{
    bool outer_may_handle = worker->turn.may_handle;
    worker->turn.may_handle = worker->turn.depth++ == 0 && handlers;
    worker_next_round(worker);
    return outer_may_handle;
}

/* Returns whether that was the outermost turn. */
static ALWAYS_INLINE bool worker_end_turn(struct worker *worker, bool outer_may_handle)
{
    worker_next_round(worker);
    worker->turn.may_handle = outer_may_handle;
    return --worker->turn.depth == 0;
}

static ALWAYS_INLINE void worker_stop_handling(struct worker *worker)
{
    worker->turn.may_handle = false;
}

/* Counts a refusal of a call of the program's, and returns `refusal`. */
static inline int worker_refuse(struct worker *worker, enum counter counter, int refusal)
{
    worker_count(worker, counter, 1);
    worker->turn.refused = true;
    return refusal;
}

static inline void worker_set_slack(struct worker *worker, uint64_t slack)
{
    worker->turn.slack = (unsigned)slack;
}

static inline void worker_forget_refusals(struct worker *worker)
{
    worker->turn.refused = false;
}

/* Notes a plain store to a peer's mapped memory. */
static ALWAYS_INLINE void worker_note_store(struct worker *worker)
{
    worker->turn.unfenced = true;
}

/* Makes the stores to peers' mapped memory visible. Call it before anything says that they are. Under a weak order it
 * must also keep in their place the accesses that nobody notes: loads, atomics, the kernel's copies, and the program's
 * own stores through a direct pointer. */
static inline void worker_fence_stores(struct worker *worker)
{
    if (WEAK_ORDER || worker->turn.unfenced) {
        worker->turn.unfenced = false;
        full_fence();
    }
}
