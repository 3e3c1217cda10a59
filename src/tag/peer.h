/* The matcher's inner parts: what it keeps for each peer, and its records. */
#pragma once
#include "tag/tag.h"
#include <btl/tag.h>

/* The tag byte of a RECORD_TAGGED holds its space above one of these. The head is the message's tag. A rendezvous
 * request is a RECORD_RENDEZVOUS on the operation lane, with the same byte, and the message's tag as its header. */
enum tagged_form {
    TAGGED_WHOLE,
    TAGGED_FAILURE,
    TAGGED_RETRACTION, /* the head is the sender's operation */
    TAGGED_RENDEZVOUS,
    TAGGED_SPLIT,     /* the body is a struct tag_envelope, and the parts follow at once */
    TAGGED_DEFERRED,  /* likewise, but the one part follows a clearance */
    TAGGED_CLEARANCE, /* the head is the id of a deferred message that a receive has matched */
    TAGGED_FORM = 0x0f,
    TAGGED_SPACE_SHIFT = 4,
};

/* Set in the id of a deferred message's body that has not waited for its clearance, and so counts against
 * the budget. */
#define BODY_IS_AHEAD (UINT64_C(1) << 63)

struct tag_envelope {
    uint64_t id, size;
};

enum {
    /* Each whole message or part, and each envelope of a split one, costs its size and this much out of a budget. */
    TAG_OVERHEAD = 128,
    JOB_BUDGET = 128 << 10,
    PROGRAM_BUDGET = 512 << 10,
    /* The ids of deferred messages are below this, and those of split ones are not. */
    MOST_DEFERRED = 1 << 18,
    MOST_PARTS = 4,
    LARGEST_CARRIED = 64,
};

/* A job's small message beyond the budget has its payload after the tag in its rendezvous request. It still holds its
 * sender back, but a receiver that takes many in turn does not pay a round trip for each. */
static inline bool is_carried(enum tag_space space, size_t size)
{
    return space == SPACE_JOB && size <= LARGEST_CARRIED;
}

struct tag_request {
    struct rendezvous_request request;
    char carried[LARGEST_CARRIED];
};

/* A message as it arrives. */
struct tagged {
    struct tag_peer *peer;
    enum tag_space space;
    enum tagged_form form;
    int status;
    uint32_t cost; /* out of the sender's budget */
    uint64_t tag;
    size_t size;
    const void *bytes; /* the payload, a struct tag_envelope or the start of a struct tag_request */
};

/* A copy of a message for which no receive was posted. */
struct btl_tag_message {
    struct tagged message;
    unsigned order; /* the copy has 2^order bytes */
    bool is_indexed;
    struct btl_tag_message *prev, *next;     /* among its sender's, or its sender's claimed ones */
    struct btl_tag_message *earlier, *later; /* in the matcher's list */
    struct index_entry by_source, by_tag;
};

struct budget {
    size_t spent;             /* of the budget that the peer gives us */
    size_t unread, to_return; /* of the budget that we give the peer */
};

/* It lasts while its channel lives or its messages wait, and holds its endpoint. */
struct tag_peer {
    struct btl_endpoint *endpoint;
    struct matcher *matcher;
    struct channel *channel; /* NULL unless it lives; unexpected rendezvous requests refer to it */
    struct budget budgets[2];
    size_t references;       /* one for each unexpected or claimed message, and for each call that is using it */
    size_t unexpected_bytes; /* that those messages take, if it is a client */
    size_t posted_count;
    bool is_client;               /* it was one when we first met; see clients.c */
    bool was_shown;               /* the program has been given its endpoint in an info */
    struct tag_peer *prev, *next; /* in a list of struct clients, or NULL */
    struct btl_tag_message *unexpected, *claimed;
    struct tag_receive *getting;
    uint64_t splits; /* how many we have sent */
    struct {
        struct id_table all;
        struct deferred *cleared; /* these wait for some of the `moving` ones to end */
        struct deferred *small;   /* these wait for room in the budget, or to be cleared */
        unsigned moving;
    } deferred;
    UT_hash_handle hh;
};

static inline struct matcher *matcher_of(const struct worker *worker)
{
    return worker->shared->upcalls.matcher;
}

/* What this floor keeps in a channel. */
static ALWAYS_INLINE struct tag_peer **peer_place(struct channel *channel)
{
    return (struct tag_peer **)(void *)&channel->tag;
}

static inline struct budget *budget_of(struct tag_peer *peer, enum tag_space space)
{
    return &peer->budgets[space != SPACE_JOB];
}

static inline size_t budget_size(enum tag_space space)
{
    return space == SPACE_JOB ? JOB_BUDGET : PROGRAM_BUDGET;
}

static inline bool fits_budget(struct tag_peer *peer, enum tag_space space, size_t cost)
{
    return budget_of(peer, space)->spent + cost <= budget_size(space);
}

static inline struct record tagged_record(enum tag_space space, enum tagged_form form, size_t size)
{
    return (struct record){.kind = RECORD_TAGGED,
                           .tag = (uint8_t)(space << TAGGED_SPACE_SHIFT | form),
                           .head = sizeof(uint64_t),
                           .body = (uint16_t)size};
}

/* peer.c. Returns NULL, with the cause stated, unless the channel joins two first contexts and there is memory. */
COLD struct tag_peer *tag_peer_make(struct channel *channel);
COLD int tag_peer_reach_slowly(struct matcher *matcher, struct btl_endpoint *endpoint, struct tag_peer **peer);
/* Frees a lost peer of which nothing is left. */
void tag_peer_retire(struct tag_peer *peer);
void tag_peer_free(struct tag_peer *peer);

static inline void tag_peer_hold(struct tag_peer *peer)
{
    peer->references++;
}

static ALWAYS_INLINE void tag_peer_release(struct tag_peer *peer)
{
    if (--peer->references == 0 && unlikely(!peer->channel))
        tag_peer_retire(peer);
}

/* The state of a peer whose channel lives, or NULL if that needs a closer look. Only a first context has any. */
static ALWAYS_INLINE struct tag_peer *tag_peer_peek(struct worker *worker, const struct btl_endpoint *endpoint)
{
    struct channel *channel = channel_peek(worker, endpoint);
    return likely(channel->endpoint == endpoint && !load_relaxed(&endpoint->status)) ? *peer_place(channel) : NULL;
}

/* Gives the state of a peer, whose channel lives unless there is an error. After one, `*peer` may be NULL. */
static ALWAYS_INLINE int tag_peer_reach(struct matcher *matcher, struct btl_endpoint *endpoint, struct tag_peer **peer)
{
    *peer = tag_peer_peek(&matcher->context->worker, endpoint);
    return likely(*peer) ? 0 : tag_peer_reach_slowly(matcher, endpoint, peer);
}

/* clients.c. A departure may drop the messages of any departed client, this one too. */
void clients_note_departure(struct tag_peer *peer);
void clients_note_freed(struct tag_peer *peer, size_t bytes);
/* Books an unexpected message of a client, or gives the error that must end that client. */
int client_charge(struct tag_peer *peer, size_t bytes);
/* Takes over a retired peer, so that its endpoint lasts until `strangers` more have left. */
void clients_remember(struct tag_peer *peer);
void clients_close(struct clients *clients);

/* read.c */
void tag_register(struct shared_state *shared);

/* receive.c. Gives a message to a receive, or keeps it. */
void tag_arrive(const struct tagged *message);
/* Gives an unexpected message, which is on no list, to a receive, and frees it. */
void tag_receive_claimed(struct tag_receive *receive, const struct tag_match *match, struct btl_tag_message *copy);
/* Ends what waits for a peer whose channel is lost. */
void receives_fail(struct tag_peer *peer);

/* send.c. Sends a record that carries no payload, at once. If it cannot, the channel fails. */
void tag_tell(struct channel *channel, enum tag_space space, enum tagged_form form, uint64_t head, int64_t status);
static ALWAYS_INLINE unsigned tag_pace(const struct worker *worker, unsigned flags)
{
    return flags & BTL_TAG_BLOCKING ? 0 : worker_nonblocking_flags(worker);
}

/* Sends a message of the program's. Returns 1 if it has been copied and the completion was not needed. */
int tag_send_for_program(struct tag_peer *peer, const struct tag_send *send, unsigned flags,
                         struct btl_completion *completion);
/* Sends a message whole if it fits a packet, and otherwise by rendezvous, whatever the budget. */
int tag_send_body(struct channel *channel, enum tag_space space, const struct tag_send *send, unsigned flags,
                  struct btl_completion *completion);

/* defer.c */
int tag_defer(struct tag_peer *peer, const struct tag_send *send, unsigned flags, struct btl_completion *completion);
/* Sends the bodies that can go now. */
void deferred_start(struct tag_peer *peer);
/* Returns false if no such message waits. */
bool deferred_take_clearance(struct tag_peer *peer, uint64_t id);
void deferred_fail(struct tag_peer *peer);

/* receive_calls.c */
void spare_receives_free(struct matcher *matcher);
