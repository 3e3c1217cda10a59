#include "tag/index.h"
#include <stdlib.h>

static size_t bucket_count(const struct index *index)
{
    return (size_t)INDEX_FIRST_BUCKETS << index->doublings;
}

/* Tags that follow each other get buckets that do, which spares a long run of them most cache misses. */
static size_t hash_of(uintptr_t scope, uint64_t tag)
{
    enum { RUN_BITS = 3 };
    uint64_t state = (tag >> RUN_BITS) + scope * 0xff51afd7ed558ccd;
    return next_random(&state) + tag;
}

/* Where the oldest entry of a key stands, or would. */
static struct index_entry **place_of(struct index *index, uintptr_t scope, uint64_t tag)
{
    struct index_entry **buckets = index->grown ? index->grown : index->first_buckets;
    struct index_entry **place = &buckets[hash_of(scope, tag) & (bucket_count(index) - 1)];
    while (*place && ((*place)->tag != tag || (*place)->scope != scope))
        place = &(*place)->neighbour;
    return place;
}

struct index_entry *index_oldest(struct index *index, uintptr_t scope, uint64_t tag)
{
    return index->keys ? *place_of(index, scope, tag) : NULL;
}

static COLD void grow(struct index *index)
{
    size_t count = bucket_count(index);
    struct index_entry **old = index->grown ? index->grown : index->first_buckets;
    struct index_entry **buckets = calloc(2 * count, sizeof *buckets);
    if (!buckets)
        return;
    for (size_t i = 0; i < count; i++) {
        for (struct index_entry *entry = old[i], *following; entry; entry = following) {
            struct index_entry **bucket = &buckets[hash_of(entry->scope, entry->tag) & (2 * count - 1)];
            following = entry->neighbour;
            entry->neighbour = *bucket;
            *bucket = entry;
        }
    }
    free(index->grown);
    index->grown = buckets;
    index->doublings++;
}

void index_append(struct index *index, struct index_entry *entry, uintptr_t scope, uint64_t tag)
{
    struct index_entry **place = place_of(index, scope, tag), *oldest = *place;
    *entry = (struct index_entry){scope, tag, oldest ? oldest->prev : entry, oldest ? oldest : entry, NULL};
    entry->prev->next = entry->next->prev = entry;
    if (oldest)
        return;
    *place = entry;
    if (++index->keys > bucket_count(index))
        grow(index);
}

void index_remove(struct index *index, struct index_entry *entry)
{
    struct index_entry **place = place_of(index, entry->scope, entry->tag);
    entry->prev->next = entry->next;
    entry->next->prev = entry->prev;
    if (entry->next == entry) {
        *place = entry->neighbour;
        index->keys--;
    } else if (*place == entry) {
        entry->next->neighbour = entry->neighbour;
        *place = entry->next;
    }
}

void index_destroy(struct index *index)
{
    free(index->grown);
}
