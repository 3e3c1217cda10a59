/* A hash table of queues. Entries of one key stand in the order of their coming, and only the oldest is in a bucket, so
 * many under one key slow no other down. It never fails: without memory to grow, its buckets get longer. */
#pragma once
#include "base/util.h"

enum { INDEX_FIRST_BUCKETS = 64 };

struct index_entry {
    uint64_t key;
    struct index_entry *prev, *next; /* a circle of those with this key */
    struct index_entry *neighbour;   /* the next key in the bucket */
};

/* All zeros is an empty index. */
struct index {
    struct index_entry **grown; /* the buckets, once there are more than the first */
    unsigned doublings;
    size_t keys;
    struct index_entry *first_buckets[INDEX_FIRST_BUCKETS];
};

/* Two keys may happen to be equal, so a search checks what it finds. */
static inline uint64_t index_key(uintptr_t scope, uint64_t number)
{
    return scope * 0xff51afd7ed558ccd + number;
}

/* Returns NULL if there is none. */
struct index_entry *index_oldest(struct index *index, uint64_t key);
void index_append(struct index *index, struct index_entry *entry, uint64_t key);
void index_remove(struct index *index, struct index_entry *entry);
/* Frees the buckets of an index that is empty. */
void index_shrink(struct index *index);
void index_destroy(struct index *index);

/* Sets `entry` to each of a key's entries, from the oldest on. */
#define INDEX_FOREACH(index, key, entry)                                                      \
    for (struct index_entry *oldest_ = index_oldest(index, key), *(entry) = oldest_; (entry); \
         (entry) = (entry)->next == oldest_ ? NULL : (entry)->next)
