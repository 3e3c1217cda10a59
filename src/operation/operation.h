/* An operation: something that was accepted and has yet to end. A higher floor's own struct begins with one.
 * docs/architecture.md has the diagram of its states. */
#pragma once
#include "operation/completion.h"
#include "operation/flush.h"

struct operation_queue {
    struct operation *first, *last;
};

/* What this floor keeps in a worker. An operation keeps its id, which is its index in `all` plus one, for good. */
struct operation_pool {
    struct stock free;
    struct id_table all;
    uint64_t serial; /* of the latest operation that was accepted */
    unsigned in_use;
};

/* What it keeps in a channel. */
struct channel_operations {
    struct operation *all;        /* oldest first */
    struct operation_queue queue; /* these wait for their turn to start */
    unsigned count;
    unsigned unlimited;                          /* how many of them the `operations` parameter does not count */
    struct operation_queue await_ack[LANES];     /* these end when their packet is acknowledged */
    struct operation_queue await_leaving[LANES]; /* and these when it has left */
    struct flush flush;
};

static ALWAYS_INLINE struct operation_pool *operation_pool_of(const struct worker *worker)
{
    return FLOOR_OF(struct operation_pool, worker->operations);
}

static ALWAYS_INLINE struct channel_operations *operations_of(const struct channel *channel)
{
    return FLOOR_OF(struct channel_operations, channel->operations);
}

enum { OPERATION_SIZE = 464 };

enum operation_state {
    OPERATION_FREE,
    OPERATION_NEW,
    OPERATION_QUEUED,            /* in the channel's queue, waiting for its turn to start */
    OPERATION_AWAITING_ACK,      /* its record is in a packet that the peer has yet to acknowledge */
    OPERATION_AWAITING_LEAVING,  /* its record is in a packet that has yet to leave */
    OPERATION_AWAITING_RESULT,   /* the peer must answer it on the result lane */
    OPERATION_POSTED,            /* the link has it */
    OPERATION_AWAITING_CHILDREN, /* its own part is over */
};

/* Why something could not start, beside -EAGAIN, which is a refusal by one of the program's limits. */
enum {
    START_BLOCKED = -EINPROGRESS, /* the link is busy, or a fence stands in the way; try again when that changes */
    START_YIELDS = -EINTR,        /* it could go on, but has had its share of this turn */
};

struct operation_kind {
    const char *name;
    /* Called at the head of the queue. With -EAGAIN, START_BLOCKED or START_YIELDS the operation stays there, and any
     * other result is passed to operation_finish. */
    int (*start)(struct operation *operation);
    /* Gives back what the operation holds. May be NULL. */
    void (*release)(struct operation *operation);
    /* Called when the peer is lost but the operation cannot end, because the provider holds a buffer. May be NULL. */
    void (*stuck)(struct operation *operation);
    /* Closes the memory that the operation has opened to the peer, before its end. May be NULL. */
    void (*revoke)(struct operation *operation);
    /* Takes the peer's answer. If it is NULL, the bytes are copied to the operation's `result`. */
    void (*take_result)(struct operation *operation, const char *bytes);
    /* What -EACCES means, if the operation uses a key that the program knows nothing of. May be NULL. */
    const char *denial;
    bool needs_handler; /* the peer can answer it only in a turn that may run handlers */
    bool escapes_flush; /* it waits for the peer's program, and is not the caller's own */
    bool serves_peer;   /* it is the peer's doing, so the peer owes us no answer, and our close does not wait for it */
    bool unlimited;     /* the `operations` parameter does not count it, since the peer may be waiting for this one */
    bool may_vanish;    /* the provider carries it out by messages, and says nothing if a reset swallows one */
    bool silent;        /* it carries no data, so its failure is not reported */
};

struct operation {
    struct channel *channel;
    struct btl_completion *completion;
    struct operation *parent;
    const struct operation_kind *kind;
    struct operation *prev, *next; /* among all of the channel's */
    struct operation *behind;      /* in whichever queue it stands */
    struct operation *next_seized; /* see cancel.c */
    uint64_t serial;
    uint64_t sequence; /* of its packet */
    uint32_t children;
    int status;
    struct cause *cause; /* of `status`, unless that is 0 */
    uint16_t id;
    uint8_t state, lane;
    bool borrows;      /* the link has the caller's own buffer */
    bool requeues;     /* it goes back into the queue once its children are done */
    bool reported;     /* its failure needs no further report */
    bool is_discarded; /* it was cancelled, and only waits for the peer or the link to be done with it */
    bool joined;       /* its completion had something pending already */
    void *result;
    size_t result_size;
};

/* Whom an operation reports to: at most one of these, or else the next flush. */
struct report_to {
    struct btl_completion *completion;
    struct operation *parent;
};

/* The kind of an operation that is one record and holds nothing. */
extern const struct operation_kind record_operation;
/* That of btl_flush_start. */
extern const struct operation_kind flush_operation;

COLD int operations_grow(struct worker *worker);
/* Frees all that this floor keeps in a worker. */
void operations_close(struct worker *worker);
void operations_register(struct shared_state *shared);
/* Returns NULL unless an operation of the channel's has the id. */
struct operation *operation_by_id(struct channel *channel, uint16_t id);

/* Makes an operation of the library's own, which only the size of the pool limits. */
static inline int operation_create(struct channel *channel, const struct operation_kind *kind, struct report_to report,
                                   struct operation **created)
{
    struct operation_pool *pool = operation_pool_of(channel->worker);
    int status = likely(pool->free.first) ? 0 : operations_grow(channel->worker);
    if (unlikely(status < 0))
        return status;
    struct operation *operation = stock_pop(&pool->free);
    pool->in_use++;
    operation->channel = channel;
    operation->completion = report.completion;
    operation->parent = report.parent;
    operation->kind = kind;
    operation->serial = report.parent ? report.parent->serial : ++pool->serial;
    operation->children = 0;
    operation->status = 0;
    operation->state = OPERATION_NEW;
    operation->borrows = operation->requeues = operation->is_discarded = false;
    operation->reported = kind->silent;
    operation->joined = report.completion && report.completion->pending;
    DL_APPEND(operations_of(channel)->all, operation);
    operations_of(channel)->count++;
    channel_add_waiters(channel, 1);
    operations_of(channel)->unlimited += kind->unlimited;
    channel_mark_unflushed(channel);
    if (report.parent)
        report.parent->children++;
    else if (report.completion)
        completion_add(report.completion, 1);
    *created = operation;
    return 0;
}

/* Whether messages wait for the peer without being operations. A close waits for those, and a flush does not. */
static inline bool channel_has_transfers(const struct channel *channel)
{
    return channel->waiters > operations_of(channel)->count;
}

static inline bool channel_has_own_operations(const struct channel *channel)
{
    const struct operation *operation = operations_of(channel)->all;
    while (operation && operation->kind->serves_peer)
        operation = operation->next;
    return operation;
}

/* Beyond the worker's limit there are still a few for each peer, so that slow peers cannot starve the others. */
static inline bool operation_pool_has_room(const struct channel *channel)
{
    enum { WORKER_LIMIT = 48 << 10, OWN_SHARE = 8, SHARES_LIMIT = 56 << 10 };
    return operation_pool_of(channel->worker)->in_use <
           (operations_of(channel)->count < OWN_SHARE ? SHARES_LIMIT : WORKER_LIMIT);
}

/* Refuses a call of the program's while too many operations are in flight. */
static inline int operation_check_limits(struct channel *channel)
{
    struct worker *worker = channel->worker;
    uint64_t limit = worker->shared->params.operations + worker->turn.slack;
    if (likely(operations_of(channel)->count - operations_of(channel)->unlimited < limit &&
               operation_pool_has_room(channel)))
        return 0;
    return worker_refuse(worker, COUNT_refused_operations, refuse("too many operations are in flight"));
}

/* Makes an operation for a call of the program's. A child is part of one that has passed the limits already. */
static inline int operation_admit(struct channel *channel, const struct operation_kind *kind, struct report_to report,
                                  struct operation **created)
{
    int status = report.parent ? 0 : operation_check_limits(channel);
    return status < 0 ? status : operation_create(channel, kind, report, created);
}

/* Gives the operation for a record of the program's, or NULL if there is no one to report to. */
static inline int operation_for_record(struct channel *channel, struct report_to report, struct operation **created)
{
    *created = NULL;
    return report.completion || report.parent ? operation_admit(channel, &record_operation, report, created) : 0;
}

/* For a caller that cannot pass a refusal on: an empty pool of operations then counts as a lack of memory. */
static inline int refusal_is_final(int status)
{
    return status == -EAGAIN ? fail(-ENOMEM, "the context has no operation left") : status;
}

/* Takes back an operation whose call is refused, and returns `status`. */
int operation_cancel(struct operation *operation, int status);

/* Gives an operation `status` and the stated cause, unless it has failed already. It goes on until it is finished. */
COLD void operation_fail(struct operation *operation, int status);

/* Ends an operation, or with children its own part. The cause of a failure is the stated one. */
void operation_finish(struct operation *operation, int status);

/* Tells whoever waits that the operation has succeeded. It goes on for flush alone. */
void operation_detach(struct operation *operation);

/* When the channel has failed: ends its operations, except that those which the link holds only get the status. */
void operations_fail(struct channel *channel);

/* Puts an operation in the queue, where the next worker_serve finds it. */
void operation_enqueue_later(struct operation *operation);
/* For an operation that the link has given back undone: puts it at the head of the queue, before any fence. */
void operation_requeue_first(struct operation *operation);
/* Puts an operation in the queue, and starts it now if nothing is ahead. */
void operation_enqueue(struct operation *operation);
/* Starts the operations at the head of the queue. Returns whether one has stopped for the sake of other channels, so
 * that nothing which happens on this one would start it again. */
bool operations_start(struct channel *channel);

/* "Try now, else queue". `tried` is what came of starting something at once, or START_BLOCKED if that was not its turn.
 * If it has to wait, `*deferred` is a new operation for the caller to fill in and enqueue. Otherwise `*deferred` is
 * NULL, and the result is the call's. */
int operation_defer(struct channel *channel, int tried, const struct operation_kind *kind, unsigned flags,
                    struct report_to report, struct operation **deferred);

/* cancel.c. Whether the link or the peer can reach a buffer of the caller's. */
bool operations_lend(const struct channel *channel);
/* Closes the memory that the operations of a failed channel have opened to the peer. */
void operations_revoke(struct channel *channel);
/* Ends the operations of a completion with -ECANCELED. If one has lent its buffer, `cut` is asked to get that back, and
 * returns whether it will. */
void operations_cancel(struct channel *channel, struct btl_completion *completion,
                       bool (*cut)(struct channel *channel));

/* results.c. States what a status from the peer means, and returns it. */
COLD int operation_explain_fault(const struct channel *channel, int64_t status);

/* post.c. Does channel_post. `operation`, unless NULL, ends as `flags` say, and is cancelled after an error. */
int operation_post(struct channel *channel, enum lane lane, const struct record_parts *given, unsigned flags,
                   struct operation *operation);
/* Does channel_post_fragment. A flush waits until the link no longer reads the fragment, which may be after the peer's
 * acknowledgement. */
int operation_post_fragment(struct channel *channel, struct record record, struct fragment *fragment, unsigned flags);
/* Has an operation end once the last packet of a lane, which was posted with POST_TRACKED, has left. */
void operation_await_leaving(struct operation *operation, enum lane lane);
void operations_take_flow(struct channel *channel);
void operations_take_leaving(struct channel *channel, enum lane lane, uint64_t sequence);

/* The peer will answer with `size` bytes, which go to `result`. */
static inline void operation_await_result(struct operation *operation, void *result, size_t size)
{
    operation->state = OPERATION_AWAITING_RESULT;
    operation->result = result;
    operation->result_size = size;
}

/* The link has taken the operation. `borrows` says that it has the caller's own buffer too. */
static inline void operation_await_link(struct operation *operation, bool borrows)
{
    operation->state = OPERATION_POSTED;
    operation->borrows = borrows;
}

/* Has the operation start again once its present children are done. Returns false if there are none. */
static inline bool operation_requeue_after_children(struct operation *operation)
{
    return operation->requeues = operation->children > 0;
}

static inline struct operation *operation_root(struct operation *operation)
{
    while (operation->parent)
        operation = operation->parent;
    return operation;
}

static inline void queue_push(struct operation_queue *queue, struct operation *operation)
{
    operation->behind = NULL;
    *(queue->first ? &queue->last->behind : &queue->first) = operation;
    queue->last = operation;
}

static inline struct operation *queue_pop(struct operation_queue *queue)
{
    struct operation *operation = queue->first;
    queue->first = operation->behind;
    return operation;
}
