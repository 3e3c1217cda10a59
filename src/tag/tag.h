/* The matcher: tagged messages, matched by sender and tag, in order. It serves the program's own calls, a job's
 * messages, the making of windows, and chains. All run between the first contexts of two modules, on the operation
 * lane, so they need no handler, and the progress thread can serve them.
 *
 * A small message goes whole, against a budget that the receiver gives back as it reads. A large one goes by
 * rendezvous, which leaves the bytes at the sender until they are wanted. So does a job's message beyond the budget,
 * which holds a fast rank back. The program may have more in flight than there are operations, so its own are then
 * deferred: see defer.c.
 *
 * The matcher's context is locked for every call here. */
#pragma once
#include "rendezvous/rendezvous.h"
#include "tag/index.h"

/* A message matches only in its own space. */
enum tag_space {
    SPACE_JOB,
    SPACE_PROGRAM,
    SPACE_PARTS, /* the bytes of a message of the program's whose envelope came ahead; the tag is that message's id */
    SPACES,
};

/* Which messages a receive takes. */
struct pattern {
    struct btl_endpoint *source; /* NULL for any */
    uint64_t tag, mask;
    enum tag_space space;
};

struct tag_receive;

/* What to receive, and where. */
struct tag_match {
    struct pattern pattern;
    void *buffer;
    size_t size;
    /* Called once, perhaps before tag_receive returns, with the cause stated if `status` is not 0. If the sender fails
     * while the provider holds the buffer, it is called one time more, earlier and with `stuck` set. */
    void (*done)(struct tag_receive *receive, int status);
    struct btl_piece *pieces; /* in place of `buffer`, unless NULL; each has its offset in the message as its address */
    size_t count;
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
    size_t size, arrived;

    struct tag_receive *prev, *next; /* among all that are posted, or its peer's that are getting */
    uint64_t serial;
    union {
        struct index_entry entry;
        struct {
            struct tag_receive *prev, *next;
        } masked;
        struct btl_completion get;
    };
};

/* See clients.c. Each list has the one that left first at its head. */
struct clients {
    size_t bytes, departed_bytes; /* of the unexpected messages of all clients, and of those in `departed` */
    struct tag_peer *departed;    /* have left messages behind */
    struct tag_peer *shown;       /* have left nothing, but the program may still have their endpoints from an info */
    uint64_t shown_count;
};

/* Each list is in the order of coming. Its oldest member is usually the one that matches, so the members from
 * `unindexed` on are entered into the index only when it is not. */
struct matcher {
    struct btl_context *context;
    struct tag_peer *peers; /* a hash table by endpoint */
    struct {
        struct tag_receive *all, *unindexed, *masked;
        uint64_t serial;
        struct index exact;
    } posted;
    struct {
        struct btl_tag_message *all, *unindexed;
        struct index index;
        struct btl_tag_message *spare[18]; /* by the logarithm of their size; a record has under 64 KiB */
        size_t spare_bytes;
    } unexpected;
    struct clients clients;
    struct program_receive *spare_receives; /* see receive_calls.c */
    unsigned spare_receive_count;
};

struct tag_send {
    struct btl_endpoint *endpoint;
    uint64_t tag;
    const struct iovec *pieces;
    size_t count, size;
    void *staging;        /* `size` bytes in which to join several pieces, should they have to wait at the sender */
    bool outlives_sender; /* once it has ended, the message arrives even if this process dies; for SPACE_JOB */
};

/* What became of a send's bytes. Unless they are gone, the completion counts one operation more. */
enum tag_sent { TAG_GONE, TAG_COPIED, TAG_LENT };

/* peer.c. Closing takes two steps: the first ends the receives that name no peer, and the second follows the contexts'
 * close, which ends all others. */
void matcher_open(struct matcher *matcher, struct btl_context *context);
void matcher_stop(struct matcher *matcher);
void matcher_close(struct matcher *matcher);

/* send.c, for SPACE_JOB. Returns an enum tag_sent or an error. With TAG_LENT, `*operation` is what
 * tag_retract takes. */
int tag_send(struct matcher *matcher, const struct tag_send *send, struct btl_completion *completion,
             uint16_t *operation);
/* Sends a failure in place of a message. */
void tag_send_failure(struct matcher *matcher, struct btl_endpoint *endpoint, uint64_t tag, int status);
/* Turns a lent message into a failure, unless the receiver has begun to get it. Its completion tells which. */
void tag_retract(struct matcher *matcher, struct btl_endpoint *endpoint, uint16_t id,
                 const struct btl_completion *completion, int status);

/* receive.c */
void tag_receive(struct matcher *matcher, struct tag_receive *receive, const struct tag_match *match);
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
