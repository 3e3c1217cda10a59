/* An operation: something accepted that has yet to finish. A higher floor's own struct begins with one. */
#pragma once
#include "endpoint/channel.h"

enum { OPERATION_SIZE = 448 };

enum operation_state {
    OPERATION_FREE,
    OPERATION_NEW,
    OPERATION_QUEUED,   /* in the channel's queue */
    OPERATION_WATCHING, /* for its packet's acknowledgement */
    OPERATION_LEAVING,  /* for its packet to leave */
    OPERATION_AWAITING, /* a result from the peer */
    OPERATION_POSTED,   /* with the link */
    OPERATION_PARENT,   /* waits only for its children */
};

struct operation_kind {
    const char *name;
    /* At the head of the queue. Returns -EAGAIN to stay there; otherwise it has called operation_dequeue. */
    int (*start)(struct operation *operation);
    /* Gives back what it holds. May be NULL. */
    void (*release)(struct operation *operation);
    /* Its peer is lost, but it cannot end while the provider holds a buffer. May be NULL. */
    void (*stick)(struct operation *operation);
    bool needs_handler; /* it finishes only after a handler of the peer's has run */
    bool escapes_flush; /* it waits for the peer's program, and is not the caller's own */
};

struct operation {
    struct channel *channel;
    struct btl_completion *completion;
    struct operation *parent;
    const struct operation_kind *kind;
    struct operation *prev, *next; /* in the channel */
    struct operation *behind;      /* in whichever queue it stands */
    uint64_t serial;
    uint64_t sequence; /* of its packet */
    uint32_t children;
    int status;
    uint16_t id;
    uint8_t state, lane;
    bool borrows;  /* the link has the caller's own buffer */
    bool requeues; /* once its children are done */
    bool reported;
    bool joined; /* its record had something pending already */
    void *result;
    size_t result_size;
};

extern const struct operation_kind record_operation;

COLD int operations_grow(struct hub *hub);
void operations_free(struct hub *hub);
struct operation *operation_by_id(struct channel *channel, uint16_t id);

/* Refuses a call of the program's while too many operations are in flight. The library's own are not held to that. */
static inline int operation_admit(struct channel *channel)
{
    enum { HUB_LIMIT = 48 << 10 };
    struct hub *hub = channel->hub;
    if (likely(channel->operation_count - channel->announced < hub->node->params.operations &&
               hub->operations < HUB_LIMIT))
        return 0;
    return hub_refuse(hub, &hub->counters.refused_operations, refuse("too many operations are in flight"));
}

/* It reports to `parent` if there is one, or to `completion`, or to the next flush. */
static inline int operation_create(struct channel *channel, const struct operation_kind *kind,
                                   struct btl_completion *completion, struct operation *parent,
                                   struct operation **created)
{
    struct hub *hub = channel->hub;
    int status = likely(hub->free_operations) ? 0 : operations_grow(hub);
    if (unlikely(status < 0))
        return status;
    struct operation *operation = hub->free_operations;
    hub->free_operations = operation->behind;
    hub->operations++;
    operation->channel = channel;
    operation->completion = completion;
    operation->parent = parent;
    operation->kind = kind;
    operation->serial = parent ? parent->serial : ++hub->operation_serial;
    operation->children = 0;
    operation->status = 0;
    operation->state = OPERATION_NEW;
    operation->borrows = operation->requeues = operation->reported = false;
    operation->joined = completion && completion->pending;
    DL_APPEND(channel->operations, operation);
    channel->operation_count++;
    channel_mark_unsettled(channel);
    if (parent)
        parent->children++;
    else if (completion)
        completion_add(completion, 1);
    *created = operation;
    return 0;
}

/* Whom an operation reports to: at most one of these, or else the next flush. */
struct report_to {
    struct btl_completion *completion;
    struct operation *parent;
};

/* A child is part of something that was admitted already. */
static inline int operation_create_for(struct channel *channel, const struct operation_kind *kind,
                                       struct report_to report, struct operation **created)
{
    int status = report.parent ? 0 : operation_admit(channel);
    return status < 0 ? status : operation_create(channel, kind, report.completion, report.parent, created);
}

/* The operation for a record of the program's, which needs one only if it has a completion. */
static inline int operation_for(struct channel *channel, struct btl_completion *completion, struct operation **created)
{
    *created = NULL;
    return completion ? operation_create_for(channel, &record_operation, (struct report_to){completion, NULL}, created)
                      : 0;
}

/* One that finishes as its packet leaves is gone before any answer could name it. */
static inline uint16_t operation_wire_id(const struct operation *operation, unsigned flags)
{
    return operation && (operation->state == OPERATION_AWAITING || !(flags & BTL_LOCAL)) ? operation->id : 0;
}

/* Takes back an operation whose call is refused, and returns `status`. */
int operation_cancel(struct operation *operation, int status);

/* A failure's cause is the one that this thread stated last. One with children finishes after the last of them. */
void operation_finish(struct operation *operation, int status);

/* Tells whoever waits that it has succeeded, while it goes on for flush alone. */
void operation_detach(struct operation *operation);

/* Lets a record that lives on the stack go while operations still count on it. They go on, reporting to no one. */
COLD void completion_disown(struct hub *hub, struct btl_completion *completion);

/* When the channel has failed: finishes them all, except that one which the link holds only gets its status. */
void operations_fail(struct channel *channel);

static inline void operation_await(struct operation *operation, void *result, size_t size)
{
    operation->state = OPERATION_AWAITING;
    operation->result = result;
    operation->result_size = size;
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

/* Puts it in line, and starts it now if nothing is ahead. */
void operation_enqueue(struct operation *operation);
void operation_enqueue_later(struct operation *operation);
/* Starts the operations at the head of the queue. */
void operations_start(struct channel *channel);

static inline void operation_dequeue(struct operation *operation)
{
    queue_pop(&operation->channel->queue);
    operation->state = OPERATION_NEW;
}
