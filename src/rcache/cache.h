/* The registration cache: registrations with the provider, kept after their use and dropped when memory is unmapped. */
#pragma once
#include "link/link.h"
#include "rcache/monitor.h"

struct cache_entry {
    struct range range; /* the bytes that were asked for; a listed entry's registration covers their whole pages */
    struct link_memory *memory;
    unsigned access;
    unsigned users;
    bool listed;                     /* it stands in a tree and may be found again */
    struct cache_entry *prev, *next; /* in the cache's `idle` list */
    struct link_grant grant;         /* a copy, so that a hit touches nothing of the provider's */
};

struct cache {
    struct link *fabric;
    bool on, monitored;
    uint64_t most_entries, most_bytes, entries, bytes;
    uint64_t cursor;                /* how far we have read the monitor's log */
    void *trees[LINK_ACCESS_KINDS]; /* for tsearch; the ranges in one tree never overlap */
    struct cache_entry **shortcuts; /* a hash table by first page, with `most_entries` places */
    struct cache_entry *idle;       /* entries with no user, the least recently used first */
    struct cache *prev, *next;
    _Atomic uint64_t hits, misses, evictions, invalidations;
};

/* Whether the parameters allow a cache that this kernel does not. */
bool cache_is_denied(const struct params *params);

void cache_open(struct cache *cache, struct link *fabric, const struct params *params);
/* Every entry must have been released. */
void cache_close(struct cache *cache);

/* Gives a registration that covers the range. Without `may_keep` it covers exactly that, and is not cached. `only` is
 * as for the link's register_memory. */
int cache_acquire(struct cache *cache, struct link_port *only, void *base, size_t size, unsigned access, bool may_keep,
                  struct cache_entry **entry);
void cache_release(struct cache *cache, struct cache_entry *entry);
/* Takes an entry that the caller holds out of the cache, so that its last release deregisters it. */
void cache_forget(struct cache *cache, struct cache_entry *entry);
