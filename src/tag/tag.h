/* The matcher: tagged messages, matched by sender and tag, in order. It serves the program's own calls, a job's
 * messages, the making of windows, and chains. Each receiving context has one, which talks to the context of the same
 * number in each peer. Tagged messages take the operation lane, so they need no handler, and the background thread can
 * serve them.
 *
 * A message that fits a packet and the budget goes whole. Any other is an offer, which is matched in its place; see
 * transfer/transfer.h.
 *
 * The matcher's context is locked for every call here. */
#pragma once
#include "transfer/transfer.h"

/* Which messages a receive takes. */
struct pattern {
    struct btl_endpoint *source; /* NULL for any */
    uint64_t tag, mask;
    enum space space;
};

struct tag_receive;

/* What to receive, and where. */
struct tag_match {
    struct pattern pattern;
    struct buffer buffer;
    /* Called once, perhaps before tag_receive returns, with the cause stated if `status` is not 0. If the sender fails
     * while the provider holds the buffer, it is called one time more, earlier and with `stuck` set. */
    void (*done)(struct tag_receive *receive, int status);
    enum { OVERSIZED_IS_DROPPED, OVERSIZED_STAYS, OVERSIZED_IS_CUT } oversized;
};

struct tag_receive {
    struct tag_match match;
    enum { RECEIVE_IDLE, RECEIVE_POSTED, RECEIVE_GETTING } state;
    bool stuck;
    bool is_indexed;
    int skip_status; /* not 0 if the receive only drops its message; see tag_skip */
    struct matcher *matcher;
    struct tag_peer *peer; /* the one that it names or has matched, or NULL */

    /* Of the message, once one has matched. */
    struct btl_endpoint *source;
    uint64_t tag;
    size_t size;

    struct tag_receive *prev, *next; /* in its queue, or among its peer's that are getting */
    uint64_t serial;
    union {
        struct index_entry entry;
        struct btl_completion get;
    };
};

/* How much of the tag a mask is sure to compare: all, the high half, or nothing. The index has a key for each. */
enum view { VIEW_EXACT, VIEW_GROUP, VIEW_NONE, VIEWS };

/* Posted receives, oldest first. One of the first few is usually the one that matches, so those from `unindexed` on are
 * entered into the index only when it is not. */
struct posted_queue {
    struct tag_receive *all, *unindexed;
};

/* See clients.c. Each list has the one that left first at its head. */
struct clients {
    size_t bytes, departed_bytes; /* of the unexpected messages of all clients, and of those in `departed` */
    struct tag_peer *departed;    /* have left messages behind */
    struct tag_peer *shown;       /* have left nothing, but the program may still have their endpoints from an info */
    uint64_t shown_count;
};

struct matcher {
    struct btl_context *context;
    struct tag_peer *peers; /* a hash table by endpoint */
    struct {
        struct posted_queue wildcards; /* those for any sender; the others are with their peer */
        uint64_t serial;
        _Atomic uint64_t count[SPACES];
        size_t indexed[VIEWS]; /* how many the index has in each view */
        struct index index;
    } posted;
    struct {
        struct btl_tag_message *all, *unindexed; /* as in a posted_queue */
        _Atomic uint64_t count[SPACES];
        struct index index;
    } unexpected;
    struct clients clients;
};

/* Returns NULL unless the worker is a receiver. */
static ALWAYS_INLINE struct matcher *matcher_of(const struct worker *worker)
{
    return *FLOOR_OF(struct matcher *, worker->matcher);
}

/* What became of a send's bytes. Unless they are gone, the completion counts one operation more. */
enum tag_sent { TAG_GONE, TAG_COPIED, TAG_LENT };

/* peer.c. Closing takes two steps: the first ends the receives that name no peer, and the second follows the contexts'
 * close, which ends all others. */
void tag_register(struct shared_state *shared);
void matcher_open(struct matcher *matcher, struct btl_context *context);
void matcher_stop(struct matcher *matcher);
void matcher_close(struct matcher *matcher);

/* pending.c. Visits the program's receives, messages and sends that wait. */
void matcher_list_pending(const struct matcher *matcher, btl_pending_visitor visit, void *data);

struct tag_send {
    struct btl_endpoint *endpoint;
    uint64_t tag;
    const struct iovec *pieces;
    size_t count;
    bool outlives_sender; /* once it has ended, the message arrives even if this process dies */
};

/* send.c, for SPACE_JOB. Returns an enum tag_sent or an error. With TAG_LENT, `*lent` is what tag_retract takes. */
int tag_send(struct matcher *matcher, const struct tag_send *send, struct btl_completion *completion, uint64_t *lent);
/* Sends a failure in place of a message. */
void tag_send_failure(struct matcher *matcher, struct btl_endpoint *endpoint, uint64_t tag, int status);
/* Does transfer_retract. */
void tag_retract(struct matcher *matcher, struct btl_endpoint *endpoint, uint64_t lent, int status);

/* receive.c */
void tag_receive(struct matcher *matcher, struct tag_receive *receive, const struct tag_match *match);
/* Whether the first message that a pattern for any source takes has come, and is a failure. */
bool tag_has_failure(struct matcher *matcher, const struct pattern *pattern);
/* Takes back a posted receive. With an error, the message that it would have had is dropped as by tag_skip. */
void tag_withdraw(struct tag_receive *receive, int status);
/* Drops the next message of SPACE_JOB with this tag. If that was lent, its sender is given `status`. */
void tag_skip(struct matcher *matcher, struct btl_endpoint *endpoint, uint64_t tag, int status);
/* Lets a stuck receive go, though the provider still holds its buffer. */
void tag_abandon(struct tag_receive *receive);

static inline struct pattern job_pattern(struct btl_endpoint *source, uint64_t tag)
{
    return (struct pattern){source, tag, UINT64_MAX, SPACE_JOB};
}
