/* Put and get. A transfer is cut into pieces, and each piece goes by one of three methods. */
#pragma once
#include "context/context.h"
#include <btl/rdma.h>

/* With BTL_LOCAL: a copied source is enough, even if the copy has yet to leave. */
enum { PUT_WHEN_COPIED = 1 << 16 };

/* Native operations that one channel gives the provider at once. */
enum { MOST_FLYING = 64 };

enum method {
    METHOD_MAPPED, /* loads and stores */
    METHOD_RECORD, /* applied by the target's progress */
    METHOD_NATIVE, /* the provider, or cross-memory attach */
};

/* One contiguous stretch, whose key has been checked. */
struct piece {
    bool writes;
    unsigned flags;
    void *local;
    size_t size;
    uint64_t address;
    const struct key *key;
    struct report_to report;
};

/* The head of a put's, get's or atomic's record. */
struct record_target {
    uint64_t region, address;
};

/* A transfer of any shape. */
struct shape {
    const struct btl_piece *pieces; /* NULL for blocks of `first`, `count` of them, a stride apart */
    size_t count;
    struct btl_piece first;
    size_t local_stride, remote_stride;
    bool later;     /* it starts only when its channel is next served */
    unsigned flags; /* BTL_LOCAL or 0 */
};

/* The message that follows a put once it is visible. */
struct notice {
    uint8_t tag;
    uint64_t value;
};

/* An operation that the link carries out. */
struct native {
    struct operation operation;
    struct link_request request;
    struct fragment *bounce;
    struct cache_entry *entry;
    const void *landed; /* in `bounce`: copied to the operation's result at the end */
};

/* piece.c */
bool can_map(struct channel *channel, const struct key *key);
enum method method_for(struct channel *channel, const struct key *key, bool writes, size_t size);
size_t method_limit(const struct channel *channel, enum method method);
/* Whether a fence lets an operation of this method start, once nothing is queued ahead of it. */
bool method_may_start(const struct channel *channel, enum method method);
/* Starts a piece of at most the method's limit, or takes nothing. -ENOBUFS if the buffer cannot be registered. */
int piece_start(struct channel *channel, enum method method, const struct piece *piece);
/* The operation for a record, if it needs one. */
int record_operation_for(struct channel *channel, struct report_to report, bool awaits, struct operation **operation);
/* Where `address` stands in our own mapping, for METHOD_MAPPED. */
int mapped_place(struct channel *channel, const struct key *key, uint64_t address, char **place);
int native_create(struct channel *channel, struct report_to report, struct native **created);
/* Takes the link's answer to a post. Returns 0 if the operation is accepted, and otherwise cancels it. */
int native_posted(struct native *native, int result);

/* transfer.c */
int rdma_move(struct channel *channel, const struct piece *piece);
int rdma_move_shape(struct channel *channel, bool writes, const struct shape *shape, const struct key *key,
                    const struct notice *notice, struct report_to report);
int rdma_fence(struct channel *channel);

/* target.c */
void rdma_register(struct node *node);

/* calls.c */
int rdma_move_slowly(struct btl_context *context, struct btl_endpoint *endpoint, const struct piece *piece);

static inline bool witness_holds(const char *base, const struct key *key)
{
    return load_relaxed((const _Atomic uint64_t *)(const void *)base - 1) == key->grant.id;
}

static inline bool heap_holds(size_t heap_size, const struct key *key)
{
    return key->heap_offset >= CACHE_LINE && key->heap_offset % CACHE_LINE == 0 &&
           within(key->heap_offset, key->size, 0, heap_size);
}

/* The short way to mapped memory, when nothing stands in the way; or NULL. The context is locked. */
static ALWAYS_INLINE char *mapped_at_once(const struct hub *hub, const struct btl_endpoint *endpoint,
                                          const struct key *key, uint64_t address)
{
    const struct channel *channel = channel_peek(hub, endpoint);
    if (channel->endpoint != endpoint || !heap_holds(channel->heap_size, key) || load_relaxed(&endpoint->status))
        return NULL;
    char *base = channel->heap + key->heap_offset;
    return likely(witness_holds(base, key)) ? base + (address - key->base) : NULL;
}

static inline void count_transfer(struct hub *hub, bool writes, size_t size)
{
    tally(writes ? &hub->counters.puts : &hub->counters.gets, 1);
    tally(writes ? &hub->counters.bytes_put : &hub->counters.bytes_got, size);
}

/* Source and target may overlap when the peer is ourselves. */
static ALWAYS_INLINE void mapped_copy(struct hub *hub, bool writes, char *place, void *local, size_t size)
{
    void *to = writes ? place : local;
    const void *from = writes ? local : place;
    if (is_small(size))
        copy_small(to, from, size);
    else if (size)
        memmove(to, from, size);
    if (writes || WEAK_ORDER)
        hub->unfenced = true;
}

/* Whether the transfer was over at once, as one on mapped memory is. Its key has been checked. */
static ALWAYS_INLINE bool rdma_move_at_once(struct btl_context *context, const struct btl_endpoint *endpoint,
                                            bool writes, void *local, size_t size, uint64_t address,
                                            const struct key *key, struct btl_completion *completion, bool waits)
{
    struct hub *hub = &context->hub;
    if (!key->heap_offset || unlikely(!lock_take_quickly(&context->lock)))
        return false;
    char *place = !waits || context_may_skip_wait(context) ? mapped_at_once(hub, endpoint, key, address) : NULL;
    if (likely(place)) {
        mapped_copy(hub, writes, place, local, size);
        if (WEAK_ORDER && waits)
            hub_fence_stores(hub);
        count_transfer(hub, writes, size);
        completion_pass(hub, completion);
    }
    lock_leave_quickly(&context->lock);
    return place;
}
