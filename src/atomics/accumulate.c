/* Sending an accumulate on its way. One that fits a record is copied during the call, and any other waits in its
 * channel's queue and starts record by record. */
#include "atomics/accumulate.h"
#include <stdlib.h>

enum {
    MOST_CHILDREN = 64,
    LATCH_SHARE = 64 << 10, /* the bytes of mapped memory that are updated under one hold of the latch */
};

/* The next byte of a list of updates. */
struct cursor {
    const struct btl_update *update;
    size_t offset;
};

/* The entries of one record. */
struct batch {
    struct cursor first;
    size_t bytes; /* of all its updates */
};

struct queued_accumulation {
    struct operation operation;
    struct accumulation accumulation;
    struct key key;
    struct cursor next;
    struct btl_update only; /* a list of one needs no allocation */
    unsigned flags;
};

struct fetch {
    struct operation operation;
    struct batch batch; /* in its parent's list */
};

_Static_assert(sizeof(struct queued_accumulation) <= OPERATION_SIZE, "it must fit the pool");

/* Takes up to `most` bytes of the update at the cursor, and moves past them. */
static ALWAYS_INLINE struct btl_update cursor_take(struct cursor *cursor, size_t most)
{
    struct btl_update part = *cursor->update;
    size_t offset = cursor->offset, left = part.size - offset;
    part.source = part.source ? (const char *)part.source + offset : NULL;
    part.result = part.result ? (char *)part.result + offset : NULL;
    part.address += offset;
    part.size = min_u64(left, most);
    *cursor = part.size == left ? (struct cursor){cursor->update + 1, 0}
                                : (struct cursor){cursor->update, offset + part.size};
    return part;
}

static int start_mapped(struct channel *channel, const struct accumulation *accumulation, const struct key *key)
{
    char *base;
    int status = mapped_place(channel, key, key->base, &base);
    if (status < 0)
        return status;
    const struct btl_update *end = accumulation->updates + accumulation->count;
    for (struct cursor cursor = {accumulation->updates, 0}; cursor.update < end;) {
        latch_take(mapped_latch(channel));
        for (size_t share = 0; cursor.update < end && share < LATCH_SHARE;) {
            struct btl_update part = cursor_take(&cursor, LATCH_SHARE);
            action_apply(accumulation->action, base + (part.address - key->base), part.source, part.result, part.size);
            share += part.size + CACHE_LINE;
        }
        latch_leave(mapped_latch(channel));
    }
    worker_note_store(channel->worker);
    mapped_wake(channel, key);
    return 0;
}

struct batch_packer {
    struct btl_packer packer;
    struct batch batch;
    uint64_t base;
};

static ALWAYS_INLINE char *write_entry(char *at, uint64_t base, const struct btl_update *update)
{
    memcpy(at, &(uint64_t){entry_word(update->address - base, update->size)}, WORD);
    return update->source ? record_fill(at + WORD, update->source, update->size) : at + WORD;
}

static void pack_batch(struct btl_packer *packer, size_t offset, void *to, size_t size)
{
    const struct batch_packer *own = (const struct batch_packer *)packer;
    struct batch rest = own->batch;
    (void)offset;
    for (char *at = to; at < (char *)to + size;) {
        struct btl_update part = cursor_take(&rest.first, rest.bytes);
        at = write_entry(at, own->base, &part);
        rest.bytes -= part.size;
    }
}

static void scatter(struct operation *operation, const char *bytes)
{
    for (struct batch rest = ((struct fetch *)operation)->batch; rest.bytes;) {
        struct btl_update part = cursor_take(&rest.first, rest.bytes);
        copy_bytes(never_null(part.result), bytes, part.size);
        bytes += part.size;
        rest.bytes -= part.size;
    }
}

static const struct operation_kind fetch_operation = {"part of an accumulate", .take_result = scatter};

static ALWAYS_INLINE struct record record_for(const struct accumulation *accumulation, size_t body)
{
    return (struct record){.kind = accumulation->fetches ? RECORD_FETCH : RECORD_ACCUMULATE,
                           .tag = accumulation->code,
                           .head = WORD,
                           .body = (uint16_t)body};
}

/* Moves the cursor past as many updates as one record takes, and gives the size of its body. */
static struct batch plan_batch(const struct accumulation *accumulation, struct cursor *cursor, size_t limit,
                               size_t *body)
{
    struct batch batch = {*cursor, 0};
    size_t used = 0; /* counts the operands even of a read, whose answer must fit too */
    for (*body = 0; cursor->update < accumulation->updates + accumulation->count && used + GRAIN <= limit;) {
        size_t size = cursor_take(cursor, (limit - used) / GRAIN * GRAIN).size;
        batch.bytes += size;
        used += WORD + round_up(size, WORD);
        *body += WORD + (accumulation->action.writes ? round_up(size, WORD) : 0);
    }
    return batch;
}

static int start_batch(struct queued_accumulation *queued)
{
    struct channel *channel = queued->operation.channel;
    const struct accumulation *accumulation = &queued->accumulation;
    struct report_to report = {.parent = &queued->operation};
    struct cursor next = queued->next;
    struct operation *child;
    size_t body;
    struct batch batch = plan_batch(accumulation, &next, channel->worker->shared->max_eager, &body);
    if (queued->operation.children >= MOST_CHILDREN || !rma_has_room_to_write(channel, body))
        return START_BLOCKED;
    int status = operation_admit(channel, accumulation->fetches ? &fetch_operation : &record_operation, report, &child);
    if (status < 0)
        return status;
    if (accumulation->fetches) {
        ((struct fetch *)child)->batch = batch;
        operation_await_result(child, NULL, batch.bytes);
    }
    uint64_t region = queued->key.grant.id;
    struct batch_packer packer = {{.pack = pack_batch}, batch, queued->key.base};
    struct record_parts parts = {record_for(accumulation, body), &region, .packer = &packer.packer};
    status = operation_post(channel, LANE_OPERATION, &parts, queued->flags | POST_QUIETLY | POST_LATER, child);
    queued->next = status == 0 ? next : queued->next;
    return status;
}

static int start_queued(struct operation *operation)
{
    struct queued_accumulation *queued = (struct queued_accumulation *)operation;
    const struct accumulation *accumulation = &queued->accumulation;
    struct channel *channel = operation->channel;
    bool has_begun = queued->next.update != accumulation->updates || queued->next.offset;
    if (!has_begun && can_map(channel, &queued->key))
        return method_may_start(channel, METHOD_MAPPED) ? start_mapped(channel, accumulation, &queued->key)
                                                        : START_BLOCKED;
    int status = 0;
    while (queued->next.update < accumulation->updates + accumulation->count && !status && !operation->status)
        status = start_batch(queued);
    return status;
}

static void release_queued(struct operation *operation)
{
    const struct queued_accumulation *queued = (struct queued_accumulation *)operation;
    if (queued->accumulation.updates != &queued->only)
        free((void *)queued->accumulation.updates);
}

static const struct operation_kind queued_operation = {"accumulate", .start = start_queued, .release = release_queued};

/* Fills in a new operation and enqueues it. After an error it is cancelled. */
static int enqueue(struct operation *operation, const struct accumulation *accumulation, const struct key *key,
                   unsigned flags)
{
    struct queued_accumulation *queued = (struct queued_accumulation *)operation;
    size_t count = accumulation->count;
    struct btl_update *copy = count == 1 ? &queued->only : reallocarray(NULL, count, sizeof *copy);
    queued->accumulation = *accumulation;
    queued->accumulation.updates = copy;
    if (!copy)
        return operation_cancel(operation, fail_memory());
    queued->next = (struct cursor){memcpy(copy, accumulation->updates, count * sizeof *copy), 0};
    queued->key = *key;
    queued->flags = flags & BTL_LOCAL;
    operation_enqueue(operation);
    return 0;
}

static int start_record(struct channel *channel, const struct accumulation *accumulation, const struct key *key,
                        unsigned flags, struct btl_completion *completion)
{
    const struct btl_update *update = accumulation->updates;
    size_t body = WORD + (update->source ? round_up(update->size, WORD) : 0);
    struct record record = record_for(accumulation, body);
    uint64_t region = key->grant.id;
    if ((flags & BTL_COPIED) && !accumulation->fetches)
        completion = NULL;
    uint64_t word = entry_word(update->address - key->base, update->size);
    struct iovec pieces[] = {{&word, WORD}, {(void *)update->source, update->size}};
    struct record_parts parts = {record, &region, pieces, update->source ? 2 : 1, NULL, 0};
    return rma_post_record(channel, &parts, flags_for_writing(flags), (struct report_to){completion, NULL},
                           update->result, update->size);
}

int accumulate_post(struct channel *channel, const struct accumulation *accumulation, const struct key *key,
                    unsigned flags, struct btl_completion *completion)
{
    struct operation *deferred;
    bool is_mapped = key->heap_offset && can_map(channel, key);
    bool is_one_record = accumulation->count == 1 && accumulation->updates->size <= channel->worker->shared->max_eager;
    if (likely(!operations_of(channel)->queue.first)) {
        if (!is_mapped && is_one_record)
            return start_record(channel, accumulation, key, flags, completion);
        if (is_mapped && method_may_start(channel, METHOD_MAPPED)) {
            int status = start_mapped(channel, accumulation, key);
            completion_pass(channel->worker, status || (flags & BTL_COPIED) ? NULL : completion);
            return status;
        }
    }
    if ((flags & BTL_NOW) && !is_mapped && !is_one_record)
        return fail(-EMSGSIZE, "the link cannot take the accumulate in one piece; leave out BTL_NOW");
    int status = operation_defer(channel, START_BLOCKED, &queued_operation, flags, (struct report_to){completion, NULL},
                                 &deferred);
    return deferred ? enqueue(deferred, accumulation, key, flags) : status;
}
