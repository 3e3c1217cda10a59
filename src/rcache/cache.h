/* The registration cache: registrations with the provider, kept after their use and dropped when memory is unmapped. */
#pragma once
#include "link/link.h"
#include "rcache/monitor.h"

/* Beside enum link_access: the entry serves only the payloads of large messages, so it can be revoked. */
enum { CACHE_LENT = LINK_REMOTE_WRITE << 1, CACHE_KINDS = CACHE_LENT << 1 };

struct cache_entry {
    struct range range;         /* the bytes that were asked for; see reach_of */
    struct link_memory *memory; /* NULL once it has been revoked */
    unsigned access;
    unsigned users;
    bool listed;                     /* it stands in a tree and may be found again */
    struct cache_entry *prev, *next; /* in the cache's `idle` list */
    struct link_grant grant;         /* a copy, so that a hit touches nothing of the provider's */
};

struct cache {
    struct link *fabric;
    bool on, monitored;
    bool local_only; /* it keeps nothing that peers can reach */
    uint64_t most_entries, most_bytes, entries, bytes;
    uint64_t cursor;                /* how far we have read the monitor's log */
    void *trees[CACHE_KINDS];       /* for tsearch; the ranges in one tree never overlap */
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
/* Deregisters a CACHE_LENT entry that the caller holds. The payloads that share it are then got by record. */
void cache_revoke(struct cache *cache, struct cache_entry *entry);

/* From here on, a registration that peers can reach ends with its last use, and no other use shares it. */
void cache_keep_local_only(struct cache *cache);
/* After that: whether an entry that the caller holds covers just these bytes, and has no other user. */
bool cache_is_exact(const struct cache_entry *entry, uintptr_t start, size_t size);
