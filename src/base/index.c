#include "base/index.h"
#include <stdlib.h>

static size_t bucket_count(const struct index *index)
{
    return (size_t)INDEX_FIRST_BUCKETS << index->doublings;
}

/* Keys that follow each other get buckets that do, which spares a long run of them most cache misses. */
static size_t hash_of(uint64_t key)
{
    enum { RUN_BITS = 3 };
    uint64_t state = key >> RUN_BITS;
    return splitmix64(&state) + key;
}

/* Where the oldest entry of a key stands, or would. */
static struct index_entry **place_of(struct index *index, uint64_t key)
{
    struct index_entry **buckets = index->grown ? index->grown : index->first_buckets;
    struct index_entry **place = &buckets[hash_of(key) & (bucket_count(index) - 1)];
    while (*place && (*place)->key != key)
        place = &(*place)->neighbour;
    return place;
}

struct index_entry *index_oldest(struct index *index, uint64_t key)
{
    return index->keys ? *place_of(index, key) : NULL;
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
            struct index_entry **bucket = &buckets[hash_of(entry->key) & (2 * count - 1)];
            following = entry->neighbour;
            entry->neighbour = *bucket;
            *bucket = entry;
        }
    }
    free(index->grown);
    index->grown = buckets;
    index->doublings++;
}

void index_append(struct index *index, struct index_entry *entry, uint64_t key)
{
    struct index_entry **place = place_of(index, key), *oldest = *place;
    *entry = (struct index_entry){key, oldest ? oldest->prev : entry, oldest ? oldest : entry, NULL};
    entry->prev->next = entry->next->prev = entry;
    if (oldest)
        return;
    *place = entry;
    if (++index->keys > bucket_count(index))
        grow(index);
}

void index_remove(struct index *index, struct index_entry *entry)
{
    struct index_entry **place = place_of(index, entry->key);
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

void index_shrink(struct index *index)
{
    if (index->keys || !index->grown)
        return;
    index_destroy(index);
    *index = (struct index){0};
}

void index_destroy(struct index *index)
{
    free(index->grown);
}
