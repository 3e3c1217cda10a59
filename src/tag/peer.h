/* The matcher's inner parts: what it keeps for each peer, and a message as it sees one. */
#pragma once
#include "channel/budget.h"
#include "tag/tag.h"

struct tagged {
    struct tag_peer *peer;
    uint64_t tag;
    size_t size;
    enum space space;
    bool is_whole;
    union {
        const char *bytes;         /* if it is whole */
        struct incoming *incoming; /* otherwise */
    };
};

/* A message for which no receive was posted. The bytes of a whole one follow. */
struct btl_tag_message {
    struct tagged message;
    size_t client_cost; /* see clients.c */
    bool is_indexed;
    struct btl_tag_message *prev, *next;      /* among its sender's, or its sender's claimed ones */
    struct btl_tag_message *earlier, *later;  /* in the matcher's list */
    struct index_entry entries[2][VIEW_NONE]; /* under its sender, and under any */
};

/* It lasts while its channel lives or its messages wait, and holds its endpoint. */
struct tag_peer {
    struct btl_endpoint *endpoint;
    struct matcher *matcher;
    struct channel *channel; /* NULL unless it lives */
    struct posted_queue posted;
    struct btl_tag_message *unexpected, *claimed;
    struct tag_receive *getting;
    size_t references;            /* one for each unexpected or claimed message, and for each call that is using it */
    size_t unexpected_bytes;      /* that those messages take, if it is a client */
    bool is_client;               /* it was one when we first met; see clients.c */
    bool was_shown;               /* the program has been given its endpoint in an info */
    struct tag_peer *prev, *next; /* in a list of struct clients, or NULL */
    UT_hash_handle hh;
};

/* What this floor keeps in a channel. */
static ALWAYS_INLINE struct tag_peer **peer_place(struct channel *channel)
{
    return FLOOR_OF(struct tag_peer *, channel->tag);
}

/* A whole message's record has its space as the tag byte, and its tag as the head. */
static inline struct record whole_record(enum space space, size_t size)
{
    return (struct record){.kind = RECORD_TAGGED, .tag = space, .head = sizeof(uint64_t), .body = (uint16_t)size};
}

/* peer.c. Returns NULL, with the cause stated, unless the channel joins two receivers of one number and there is
 * memory. */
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

/* The state of a peer whose channel lives, or NULL if that needs a closer look. Only a receiver has any. */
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
const char *read_tagged(struct channel *channel, enum lane lane, const char *at, const char *end);
const char *read_tagged_offer(struct channel *channel, enum lane lane, const char *at, const char *end);

/* receive.c. Gives an unexpected message, which is on no list, to a receive, and frees it. */
void tag_receive_claimed(struct tag_receive *receive, struct btl_tag_message *copy);
/* Ends what waits for a peer whose channel is lost. */
void receives_fail(struct tag_peer *peer);

static ALWAYS_INLINE unsigned tag_pace(const struct worker *worker, unsigned flags)
{
    return flags & BTL_TAG_BLOCKING ? 0 : worker_nonblocking_flags(worker);
}

/* send.c. Takes the program's flags, and returns as transfer_send does. */
int tag_send_in(struct tag_peer *peer, enum space space, uint64_t tag, const struct buffer *source, unsigned flags,
                struct btl_completion *completion, uint64_t *lent);
