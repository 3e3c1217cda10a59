/* Tagged messages between the ranks of a job, matched by sender and tag, in order. A job's own messages, the making of
 * windows, and chains all use them. They travel on the operation lane, so they need no handler, and the progress
 * thread can serve them.
 *
 * A small message goes at once, against a budget that the receiver gives back as it reads. Beyond the budget, and for a
 * large message, a rendezvous leaves the bytes at the sender until they are wanted. That holds a fast rank back.
 *
 * The matcher's context is locked for every call here. */
#pragma once
#include "rendezvous/rendezvous.h"

enum { ANY_RANK = -1 };

/* The tag of the program's own messages, and the only one that can be received from ANY_RANK. */
#define PROGRAM_TAG UINT64_C(0)

struct matcher {
    struct btl_context *context;
    int ranks;
    int (*find_endpoint)(struct matcher *matcher, int rank, struct btl_endpoint **endpoint);
    struct tag_peer **peers;        /* by rank, made on first use */
    struct unexpected *unexpected;  /* those with PROGRAM_TAG, from anyone, in the order that they came */
    struct tag_receive *any_posted; /* the receives from ANY_RANK */
    struct unexpected *spare[18];   /* by the logarithm of their size; a record has under 64 KiB */
    size_t spare_bytes;
};

struct tag_receive;

/* What to receive, and where. */
struct tag_match {
    int rank; /* or ANY_RANK */
    uint64_t tag;
    void *buffer;
    size_t size;
    bool leaves_oversized; /* a message that does not fit stays for another try; otherwise it is dropped */
    /* Called once, perhaps before tag_receive returns, with the cause stated if `status` is not 0. If the sender fails
     * while the provider holds the buffer, it is called one time more, earlier and with `stuck` set. */
    void (*done)(struct tag_receive *receive, int status);
};

struct tag_receive {
    struct tag_match match; /* once a message has matched, `rank` and `size` are the message's */
    enum { RECEIVE_IDLE, RECEIVE_POSTED, RECEIVE_GETTING } state;
    bool stuck;
    int skip_status; /* not 0 if the receive only drops its message; see tag_skip */
    struct matcher *matcher;
    struct btl_completion get;
    struct tag_receive *prev, *next;
};

struct tag_send {
    int rank;
    uint64_t tag;
    const struct iovec *pieces;
    size_t count, size;
    void *staging; /* `size` bytes in which to join several pieces, should they have to wait at the sender */
};

/* What became of a send's bytes. Unless they are gone, the completion counts one operation more. */
enum tag_sent { TAG_GONE, TAG_COPIED, TAG_LENT };

int matcher_open(struct matcher *matcher, struct btl_context *context, int ranks,
                 int (*find_endpoint)(struct matcher *matcher, int rank, struct btl_endpoint **endpoint));
/* Call it after the module has closed, which ends every receive. */
void matcher_close(struct matcher *matcher);

/* The rank at the far end, or -1 unless the channel joins the matchers' contexts of two ranks. */
int matcher_rank_on(const struct channel *channel);

/* Returns an enum tag_sent or an error. With TAG_LENT, `*operation` is what tag_retract takes. */
int tag_send(struct matcher *matcher, const struct tag_send *send, struct btl_completion *completion,
             uint16_t *operation);
/* Sends a failure in place of a message. */
void tag_send_failure(struct matcher *matcher, int rank, uint64_t tag, int status);
/* Turns a lent message into a failure, unless the receiver has begun to get it. Its completion tells which. */
void tag_retract(struct matcher *matcher, int rank, uint16_t id, const struct btl_completion *completion, int status);

void tag_receive(struct matcher *matcher, struct tag_receive *receive, const struct tag_match *match);
/* Takes back a posted receive. With an error, the message that it would have had is dropped as by tag_skip. */
void tag_withdraw(struct tag_receive *receive, int status);
/* Drops the next message with this tag. If that was lent, its sender is given `status`. */
void tag_skip(struct matcher *matcher, int rank, uint64_t tag, int status);
/* Lets a stuck receive go, though the provider still holds its buffer. */
void tag_abandon(struct tag_receive *receive);
