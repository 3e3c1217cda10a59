/* Applying the accumulates that come as records. Each is checked against the region as it stands now. */
#include "atomics/accumulate.h"

/* A record's entries. A local peer could change them meanwhile, so each walk reads and checks a word once. */
struct entries {
    struct btl_packer answer;
    const struct btl_region *region;
    struct action action;
    const char *first, *end;
};

/* Applies the entries if `applies`, and with `results` writes at most `*size` earlier bytes there. Returns 0 or an
 * error, and leaves the size of all entries in `*size`. */
static ALWAYS_INLINE int walk(const struct entries *entries, bool applies, char *results, size_t *size)
{
    uint64_t base = entries->region->key.base, limit = entries->region->key.size;
    size_t most = *size;
    *size = 0;
    for (const char *at = entries->first; at < entries->end;) {
        uint64_t word = *(const volatile uint64_t *)(const void *)at, offset = word >> ENTRY_SIZE_BITS;
        size_t bytes = (uint16_t)word, span = WORD + (entries->action.writes ? round_up(bytes, WORD) : 0);
        if (unlikely(span > (size_t)(entries->end - at) || bytes > most - *size))
            return -EPROTO;
        if (unlikely(!within(offset, bytes, 0, limit)))
            return -ERANGE;
        if (applies)
            action_apply(entries->action, (void *)(uintptr_t)(base + offset), at + WORD,
                         results ? results + *size : NULL, bytes);
        *size += bytes;
        at += span;
    }
    return 0;
}

static void pack_answer(struct btl_packer *packer, size_t offset, void *to, size_t size)
{
    const struct entries *entries = (const struct entries *)packer;
    struct registry *registry = entries->region->registry;
    size_t done = size;
    (void)offset;
    latch_take(registry->latch);
    walk(entries, true, to, &done);
    latch_leave(registry->latch);
    if (unlikely(done < size))
        memset((char *)to + done, 0, size - done);
}

/* An answer cannot be taken back once it is begun, so its entries are checked ahead. */
static void answer(struct channel *channel, uint16_t operation, struct entries *entries, int status)
{
    size_t size = channel->worker->shared->max_eager;
    if (likely(status == 0))
        status = walk(entries, false, NULL, &size);
    entries->answer = (struct btl_packer){size, .pack = pack_answer};
    if (likely(status == 0))
        channel_answer_packed(channel, operation, &entries->answer);
    else
        channel_decline(channel, operation, status);
}

/* Returns the record's end, or NULL if it is malformed. `entries->region` is NULL if that does not allow it. */
static ALWAYS_INLINE const char *take(const struct registry *registry, const char *at, const char *end,
                                      struct record *record, struct entries *entries)
{
    uint64_t id;
    const char *next = record_take(at, end, record);
    if (unlikely(!next || record->head != WORD || !action_find(registry, record->tag, &entries->action)))
        return NULL;
    memcpy(&id, record_head(at), WORD);
    const struct btl_region *region = registry_find(registry, id);
    entries->region = likely(region && (region->key.access & BTL_ACCUMULATE)) ? region : NULL;
    entries->first = record_head(at) + WORD;
    entries->end = next;
    return next;
}

/* Accumulates come in runs, which share one hold of the latch. */
static const char *apply_run(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    struct registry *registry = &channel->worker->shared->registry;
    struct record record;
    struct entries entries;
    int status = 0;
    latch_take(registry->latch);
    while ((at = take(registry, at, end, &record, &entries))) {
        status = entries.region ? walk(&entries, true, NULL, &(size_t){SIZE_MAX}) : -EACCES;
        worker_add_events(channel->worker, 1);
        if (unlikely(status) || at == end || *at != RECORD_ACCUMULATE)
            break;
    }
    latch_leave(registry->latch);
    if (unlikely(status))
        channel_fault(channel, lane, record.operation, status);
    return at;
}

static const char *answer_run(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    struct record record;
    struct entries entries;
    while ((at = take(&channel->worker->shared->registry, at, end, &record, &entries))) {
        answer(channel, record.operation, &entries, entries.region ? 0 : -EACCES);
        worker_add_events(channel->worker, 1);
        if (at == end || *at != RECORD_FETCH || channel_is_congested(channel, lane))
            break;
    }
    return at;
}

const char *accumulate_read(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    struct registry *registry = &channel->worker->shared->registry;
    if (channel_is_congested(channel, lane))
        return at;
    registry_begin_reading(registry);
    at = *at == RECORD_FETCH ? answer_run(channel, lane, at, end) : apply_run(channel, lane, at, end);
    registry_end(registry);
    return at;
}
