/* Regions, and a module's table of them. */
#pragma once
#include "base/calc.h"
#include "base/latch.h"
#include "base/random.h"
#include "base/stock.h"
#include "rcache/cache.h"
#include "wire/key.h"
#include <pthread.h>

enum region_memory { MEMORY_CALLERS, MEMORY_PAGES, MEMORY_HEAP };

struct btl_region {
    struct key key; /* grant.id is the region's generation word, and is 0 once it is released */
    struct registry *registry;
    struct cache_entry *entry;
    enum region_memory memory;
    bool is_lent;                   /* it holds a large message's payload */
    struct btl_region *prev, *next; /* in one of the registry's `with_atomics` */
};

/* Stands just before a region in the shared heap, where its peers read it. */
struct heap_header {
    atomic_uint
        is_watched; /* the owner may sleep until the region changes; whoever writes to it clears this and wakes it */
    _Atomic uint64_t generation;
};

static ALWAYS_INLINE struct heap_header *heap_header_of(const void *base)
{
    return (struct heap_header *)base - 1;
}

static inline void region_watch(const struct btl_region *region)
{
    if (region->key.means & MEANS_MAPPED)
        atomic_store(&heap_header_of((void *)(uintptr_t)region->key.base)->is_watched, true);
}

/* Returns whether the caller, who has written to the region at `base`, must wake its owner. */
static inline bool region_take_watch(const void *base)
{
    return unlikely(load_relaxed(&heap_header_of(base)->is_watched)) &&
           atomic_exchange(&heap_header_of(base)->is_watched, false);
}

/* Who does a region's atomics. Regions that overlap must agree. */
enum atomics_method { BY_INSTRUCTION, BY_PROVIDER, UNDER_LATCH, ATOMICS_METHODS };

struct registry {
    struct cache cache;
    const struct params *params;
    struct link *_Atomic fabric;
    struct link *local;
    bool has_late_fabric; /* local peers may know no fabric name of ours, so the provider does no atomics */
    uint64_t owner;
    bool threads;

    /* A reader holds this lock while it applies a record, so no record touches a region after its release. */
    pthread_rwlock_t lock;
    struct random_source ids;
    struct btl_region **by_id; /* a region stands at `id & mask`; ids are drawn until one finds a free place */
    uint64_t mask, count;
    struct btl_region *with_atomics[ATOMICS_METHODS];
    struct stock free;    /* peers read a released region's word, so it is freed only at close */
    atomic_bool is_exact; /* see registry_make_exact */

    /* One latch covers all regions with BTL_ACCUMULATE. It is the heap's first word, where local peers reach it too. */
    struct btl_latch *latch, latch_without_heap;
    enum calc_width width;
};

int registry_open(struct registry *registry, const struct params *params, struct link *fabric, struct link *local,
                  uint64_t owner, bool threads);
/* For a fabric that has opened after the registry. Earlier regions are reached by record. */
void registry_set_fabric(struct registry *registry, struct link *fabric);
/* Releases the regions that remain. */
void registry_close(struct registry *registry);

int region_register(struct registry *registry, void *address, size_t size, unsigned access, struct btl_region **region);
int region_allocate(struct registry *registry, size_t size, unsigned access, struct btl_region **region);
/* Lets a peer read a large message's payload, through the fabric if it comes by its `port`. If the provider refuses the
 * memory, the key does not say MEANS_FABRIC. */
int region_expose(struct registry *registry, const void *address, size_t size, struct link_port *port,
                  struct btl_region **region);
void region_release(struct btl_region *region);
/* Releases a region from region_expose, and kills the provider's key for it whoever shares that. */
void region_revoke(struct btl_region *region);

/* For a module whose peers are not trusted. From here on a key reaches just its own bytes with its own rights, and dies
 * on release. Where the provider cannot promise that, the region is reached by record. */
void registry_make_exact(struct registry *registry);

static inline void registry_begin_reading(struct registry *registry)
{
    if (registry->threads)
        pthread_rwlock_rdlock(&registry->lock);
}

static inline void registry_end(struct registry *registry)
{
    if (registry->threads)
        pthread_rwlock_unlock(&registry->lock);
}

/* The living region with this id, or NULL. */
static inline const struct btl_region *registry_find(const struct registry *registry, uint64_t id)
{
    const struct btl_region *region = registry->by_id[id & registry->mask];
    return likely(region && region->key.grant.id == id) ? region : NULL;
}

/* Returns 0 if a record may access this range of the region `id`, or else the error. `access` is one right. */
static inline int registry_admit(const struct registry *registry, uint64_t id, unsigned access, uint64_t address,
                                 size_t size)
{
    const struct btl_region *region = registry_find(registry, id);
    const struct key *key = region ? &region->key : NULL;
    if (unlikely(!key || !(key->access & access) || ((access & BTL_ATOMIC) && (key->means & MEANS_FABRIC_ATOMICS))))
        return -EACCES;
    return likely(within(address, size, key->base, key->size)) ? 0 : -ERANGE;
}
