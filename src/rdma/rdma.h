/* Put and get. A transfer is cut into pieces, and each piece goes by one of three methods. */
#pragma once
#include "channel/answers.h"
#include "context/context.h"
#include <btl/rdma.h>

/* The flags that only puts, accumulates and calls take. */
enum { WRITE_FLAGS = BTL_COPIED | BTL_MORE };

/* BTL_COPIED counts as BTL_LOCAL wherever the source cannot be copied during the call. */
static ALWAYS_INLINE unsigned flags_widen_copied(unsigned flags)
{
    return flags & BTL_COPIED ? flags | BTL_LOCAL : flags;
}

/* Whether nobody waits for an operation that is copied at once, and no other flag needs a look. */
static ALWAYS_INLINE bool flags_are_plain(unsigned flags, const struct btl_completion *completion)
{
    return (flags & ~(unsigned)BTL_MORE) == (completion ? BTL_COPIED : 0);
}

/* The flags for a record that writes. */
static ALWAYS_INLINE unsigned flags_for_writing(unsigned flags)
{
    return flags | ((flags & (BTL_MORE | BTL_NOW)) == BTL_MORE ? POST_LATER : POST_ASKING);
}

/* What this floor keeps in a channel. */
struct rma_state {
    bool unmappable;
    unsigned unannounced; /* see nudge_target */
    char *heap;           /* the peer's allocated regions, once they are mapped */
    size_t heap_size;
    uint64_t fence_mark; /* what could overtake a record waits until the packets before this are acknowledged */
    unsigned flying;     /* transfers and atomics that the link has */
    unsigned fenced;     /* those packets may still be unacknowledged */
};

static ALWAYS_INLINE struct rma_state *rma_of(struct channel *channel)
{
    _Static_assert(sizeof(struct rma_state) <= sizeof channel->rma, "it must fit its room");
    return (struct rma_state *)(void *)&channel->rma;
}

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

/* A transfer of any shape. */
struct shape {
    const struct btl_piece *pieces; /* NULL for blocks of `first`, `count` of them, a stride apart */
    size_t count;
    struct btl_piece first;
    size_t local_stride, remote_stride;
    size_t total;   /* the bytes of all blocks, or 0 if nobody has counted them */
    unsigned flags; /* BTL_LOCAL or 0 */
};

static ALWAYS_INLINE struct btl_piece shape_block(const struct shape *shape, size_t index)
{
    if (shape->pieces)
        return shape->pieces[index];
    return (struct btl_piece){(char *)shape->first.local + index * shape->local_stride,
                              shape->first.address + index * shape->remote_stride, shape->first.size};
}

/* The message that follows a put once it is visible, or a get once it has arrived. */
struct notice {
    uint8_t tag;
    uint64_t value;
};

/* piece.c */
/* Whether we can reach a region by loads and stores. It maps as much of the peer's heap as that takes. */
bool can_map(struct channel *channel, const struct key *key);
enum method method_for(struct channel *channel, const struct key *key, bool writes, size_t size);
/* The size of the pieces into which a transfer is cut. With BTL_NOW in `flags`, the largest that the link takes. */
size_t method_limit(struct channel *channel, enum method method, const struct key *key, unsigned flags);
/* Whether a fence lets an operation of this method start, once nothing is queued ahead of it. */
bool method_may_start(struct channel *channel, enum method method);
/* Starts a piece of at most the method's limit, or takes nothing. -ENOBUFS says that the buffer cannot be registered,
 * and START_BLOCKED that the link is busy. */
int piece_start(struct channel *channel, enum method method, const struct piece *piece);
/* Sends an operation's record. With a `result`, the peer answers with `size` bytes for it. */
int rma_post_record(struct channel *channel, const struct record_parts *parts, unsigned flags, struct report_to report,
                    void *result, size_t size);

/* On the local link a large record is made only as it can leave, since it would otherwise be copied once more. */
static inline bool rma_streams(const struct channel *channel, size_t size)
{
    return channel->transmit.in_place && channel_is_open(channel) && size >= LONG_RECORD;
}

static inline bool rma_has_room_to_write(struct channel *channel, size_t size)
{
    return !rma_streams(channel, size) ||
           channel_make_room(channel, LANE_OPERATION, record_span(sizeof(struct record_target), size));
}

/* A piece that may have to be done again by record, and how far that has come. */
struct redo {
    bool writes;
    char *local;
    size_t size, done;
    uint64_t region, address;
};

static inline struct redo redo_of(const struct piece *piece)
{
    return (struct redo){piece->writes, piece->local, piece->size, 0, piece->key->grant.id, piece->address};
}

/* Starts the rest of it as the operation's children, and returns what the operation's `start` should. */
int redo_by_record(struct operation *operation, struct redo *redo);
/* Where `address` stands in our own mapping, for METHOD_MAPPED. */
int mapped_place(struct channel *channel, const struct key *key, uint64_t address, char **place);

/* stripe.c */
enum { NO_PATH = -1 };

/* The path that the next piece under a key should take, or NO_PATH if the key is good on none that is active. */
int stripe_choose(struct channel *channel, const struct key *key);
size_t stripe_piece_size(struct channel *channel, const struct key *key);
/* Whether the channel may have one more piece in flight, and the path's window has room for it. */
bool stripe_has_room(struct channel *channel, unsigned path, size_t size);

/* What a path's window needs to know of a piece that is in flight. */
struct stripe {
    uint64_t posted_at;
    size_t size;
    size_t ahead; /* the window's use when the piece was posted, its own bytes included */
    unsigned path;
};

struct stripe stripe_begin(struct channel *channel, unsigned path, size_t size);
void stripe_end(struct channel *channel, const struct stripe *stripe, bool succeeded);

/* native.c */
int native_start(struct channel *channel, const struct piece *piece);
/* On the local link: moves up to LINK_MAX_LIST pieces before it returns. */
int native_move_list(struct channel *channel, bool writes, const struct iovec *here, const struct iovec *there,
                     size_t count, const struct key *key);
/* Has the provider do an atomic. `result` may be NULL. */
int native_atomic(struct channel *channel, const struct link_atomic *atomic, struct link_operands operands,
                  void *result, size_t size, const struct piece *where);

/* transfer.c */
/* Starts a transfer of one piece, or queues it. */
int rdma_move(struct channel *channel, const struct piece *piece);
int rdma_move_shape(struct channel *channel, bool writes, const struct shape *shape, const struct key *key,
                    const struct notice *notice, struct report_to report);

/* run.c */
/* How many blocks, from `first` on, can share a record. */
size_t run_length(const struct channel *channel, const struct shape *shape, size_t first);
/* `piece` is the first block. The shape must last as long as the piece's parent. */
int run_start(struct channel *channel, const struct piece *piece, const struct shape *shape, size_t first,
              size_t count);
const char *run_read(struct channel *channel, enum lane lane, const char *at, const char *end);

/* fence.c */
int rdma_fence(struct channel *channel);

/* target.c */
void rdma_register(struct shared_state *shared);

/* calls.c */
/* Does rdma_move on the endpoint's channel, under the context's lock. */
int rdma_move_slowly(struct btl_context *context, struct btl_endpoint *endpoint, const struct piece *piece);

static inline bool generation_matches(const char *base, const struct key *key)
{
    return load_relaxed(&heap_header_of(base)->generation) == key->grant.id;
}

static inline bool heap_holds(size_t heap_size, const struct key *key)
{
    return key->heap_offset - 1 < heap_size && key->size <= heap_size - key->heap_offset &&
           key->heap_offset % CACHE_LINE == 0;
}

/* The fast path to mapped memory. Returns NULL if a fence, a queue, a failure or a sleeper needs a closer look. */
static ALWAYS_INLINE char *mapped_at_once(const struct worker *worker, const struct btl_endpoint *endpoint,
                                          const struct key *key, uint64_t address, bool writes)
{
    struct channel *channel = channel_peek(worker, endpoint);
    const struct rma_state *rma = rma_of(channel);
    if (channel->endpoint != endpoint || !heap_holds(rma->heap_size, key) ||
        (((unsigned)load_relaxed(&endpoint->status) | rma->fenced) | (uintptr_t)operations_of(channel)->queue.first))
        return NULL;
    char *base = rma->heap + key->heap_offset;
    bool is_plain = generation_matches(base, key) && !(writes && load_relaxed(&heap_header_of(base)->is_watched));
    return likely(is_plain) ? never_null(base + (address - key->base)) : NULL;
}

/* The fast path to an open packet, for an operation that nobody waits for and that needs no mapping. It takes `span`
 * bytes there, or returns NULL. The context is locked. */
static ALWAYS_INLINE char *rma_claim_at_once(struct worker *worker, const struct btl_endpoint *endpoint,
                                             const struct key *key, size_t span, size_t put_size, unsigned flags)
{
    struct channel *channel = channel_peek(worker, endpoint);
    if (channel->endpoint != endpoint || load_relaxed(&endpoint->status) || operations_of(channel)->queue.first ||
        (key->heap_offset && route_is_local(channel->route)) || put_size > channel->transmit.packed_rdma)
        return NULL;
    char *at = channel_claim_open(channel, LANE_OPERATION, span);
    if (likely(at) && !(flags & BTL_MORE))
        tx_ask_ahead(&channel->transmit.lanes[LANE_OPERATION], worker->turn.round);
    return at;
}

/* Call it after a store to mapped memory. */
static inline void mapped_wake(struct channel *channel, const struct key *key)
{
    if (region_take_watch(rma_of(channel)->heap + key->heap_offset))
        channel_wake_peer(channel);
}

static inline void count_transfer(struct worker *worker, bool writes, size_t size)
{
    worker_count(worker, writes ? COUNT_puts : COUNT_gets, 1);
    worker_count(worker, writes ? COUNT_bytes_put : COUNT_bytes_got, size);
}

/* Applies a put that has come by record. */
static ALWAYS_INLINE void put_bytes(uint64_t address, const void *bytes, size_t size)
{
    if (!copy_word((void *)(uintptr_t)address, bytes, size))
        copy_bytes((void *)(uintptr_t)address, bytes, size);
}

/* Source and target may overlap when the peer is ourselves. */
static ALWAYS_INLINE void mapped_copy(struct worker *worker, bool writes, char *place, void *local, size_t size)
{
    void *to = writes ? place : local;
    const void *from = writes ? local : place;
    if (!copy_word(to, from, size)) {
        if (is_small(size))
            copy_small(to, from, size);
        else if (size)
            memmove(to, from, size);
    }
    if (writes)
        worker_note_store(worker);
}

/* Whether the transfer was over at once, as one on mapped memory is. Its key has been checked. */
static ALWAYS_INLINE bool rdma_move_at_once(struct btl_context *context, const struct btl_endpoint *endpoint,
                                            bool writes, void *local, size_t size, uint64_t address,
                                            const struct key *key, struct btl_completion *completion, bool waits)
{
    struct worker *worker = &context->worker;
    if (!key->heap_offset || unlikely(!lock_take_quickly(&context->lock)))
        return false;
    char *place =
        !waits || context_may_skip_wait(context) ? mapped_at_once(worker, endpoint, key, address, writes) : NULL;
    if (likely(place)) {
        mapped_copy(worker, writes, place, local, size);
        if (WEAK_ORDER && waits)
            worker_fence_stores(worker);
        count_transfer(worker, writes, size);
        completion_pass(worker, completion);
    }
    lock_leave_quickly(&context->lock);
    return place;
}
