/* The rendezvous protocol, for payloads that do not fit a packet. Active and tagged messages both use it.
 *
 *   sender                                      receiver
 *   rendezvous_send: a request, with a key  ->  rendezvous_read
 *                                           <-  rendezvous_get: gets the bytes, when it has a place for them
 *   the send ends                           <-  a result, or a fault */
#pragma once
#include "rdma/rdma.h"

/* A request as its receiver knows it: a key to exactly the payload, and the sender's operation. */
struct rendezvous_request {
    struct key key;
    uint16_t operation;
};

/* Memory of the library's into which a payload is got, for a handler that takes whole messages. */
struct rendezvous_buffer {
    struct channel_ref ref;
    struct channel *channel;
    struct btl_completion completion;
    struct rendezvous_buffer *prev, *next;
    size_t size, room;
    uint64_t began_at;
    uint64_t region; /* the id in its request's key, which no other request has */
    bool is_ahead;   /* it counts against `prefetch` */
    _Alignas(CACHE_LINE) char bytes[];
};

/* What this floor keeps in a channel. */
struct rendezvous_state {
    struct rendezvous_buffer *buffers; /* in the order of their requests */
    size_t ahead;                      /* the bytes of those that were begun before their turn */
    uint64_t quickest;                 /* the least time that a get has taken, or 0 */
    uint32_t payloads;                 /* handles that the program has yet to fetch */
};

static inline struct rendezvous_state *rendezvous_of(struct channel *channel)
{
    _Static_assert(sizeof(struct rendezvous_state) <= sizeof channel->rendezvous, "it must fit its room");
    return (struct rendezvous_state *)(void *)&channel->rendezvous;
}

/* What it keeps in a worker. Buffers are used again until the next keepalive check, because malloc would give their
 * pages back.
 */
struct buffer_pool {
    struct rendezvous_buffer *spare;
    size_t spare_bytes, ahead;
};

static inline struct buffer_pool *buffer_pool_of(struct worker *worker)
{
    _Static_assert(sizeof(struct buffer_pool) <= sizeof worker->rendezvous, "it must fit its room");
    return (struct buffer_pool *)(void *)&worker->rendezvous;
}

/* What a request's record says beside the key. Its reader is the one for RECORD_RENDEZVOUS on `lane`. */
struct envelope {
    enum lane lane;
    uint8_t tag;
    const void *header;
    size_t header_size;
    bool owns_data; /* the payload is from malloc, and goes with the operation, or at once after an error */
};

/* send.c. Opens a payload to the peer and sends the request. `id`, unless NULL, gets the operation's id. */
int rendezvous_send(struct channel *channel, const struct envelope *envelope, const void *data, size_t size,
                    unsigned flags, struct btl_completion *completion, uint16_t *id);
void rendezvous_register(struct shared_state *shared);

/* get.c. Takes the request at `at`. Returns the record's end, or NULL if it is malformed or its key is not
 * the peer's. */
const char *rendezvous_read(const struct channel *channel, const char *at, const char *end, struct record *record,
                            struct rendezvous_request *request);
/* Gets the first `size` bytes, and then answers the sender. After an error the request still stands. */
int rendezvous_get(struct channel *channel, const struct rendezvous_request *request, void *buffer, size_t size,
                   struct btl_completion *completion);
/* Likewise into a list, whose addresses are offsets in the payload. They become the payload's own. */
int rendezvous_get_list(struct channel *channel, const struct rendezvous_request *request, struct btl_piece *pieces,
                        size_t count, struct btl_completion *completion);

/* buffer.c. Adds a buffer to the channel's, and starts the get into it. Before the request's turn, `is_ahead`, it
 * returns -EAGAIN while enough are under way. */
int rendezvous_buffer_start(struct channel *channel, const struct rendezvous_request *request, bool is_ahead);
void rendezvous_buffer_free(struct rendezvous_buffer *buffer);
void rendezvous_free_spares(struct worker *worker);

/* payload.c. Makes the handle that the program passes to btl_fetch. */
int rendezvous_announce(struct channel *channel, const struct rendezvous_request *request, btl_payload **announced);
