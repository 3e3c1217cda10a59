/* Regions, and a module's table of them. */
#pragma once
#include "rcache/cache.h"
#include "wire/key.h"
#include <pthread.h>

enum { REGION_SLOT_BITS = 24, REGION_CHUNK = 4096 };

enum region_memory { MEMORY_CALLERS, MEMORY_PAGES, MEMORY_HEAP };

struct btl_region {
    struct key key; /* grant.id is the region's generation word, and is 0 while the slot is free */
    struct registry *registry;
    struct cache_entry *entry;
    uint32_t slot;
    enum region_memory memory;
    uint16_t lender;                /* the id of the operation that has exposed it, or 0 */
    struct btl_region *prev, *next; /* in the registry's `free` list, or in one of `with_atomics` */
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
    if (region->key.ways & WAY_MAPPED)
        atomic_store(&heap_header_of((void *)(uintptr_t)region->key.base)->is_watched, true);
}

/* Returns whether the caller, who has written to the region at `base`, must wake its owner. */
static inline bool region_take_watch(const void *base)
{
    return unlikely(load_relaxed(&heap_header_of(base)->is_watched)) &&
           atomic_exchange(&heap_header_of(base)->is_watched, false);
}

struct registry {
    struct cache cache;
    const struct params *params;
    struct link *fabric, *local;
    uint64_t owner;
    bool threads;

    /* A reader holds this lock while it applies a record, so no record touches a region after its release. */
    pthread_rwlock_t lock;
    uint64_t random;
    uint32_t slots;
    struct btl_region *free, *with_atomics[2];
    struct btl_region *chunks[(1 << REGION_SLOT_BITS) / REGION_CHUNK];
};

void registry_open(struct registry *registry, const struct params *params, struct link *fabric, struct link *local,
                   uint64_t owner, bool threads);
/* Releases the regions that remain. */
void registry_close(struct registry *registry);

int region_register(struct registry *registry, void *address, size_t size, unsigned access, struct btl_region **region);
int region_allocate(struct registry *registry, size_t size, unsigned access, struct btl_region **region);
/* Registers memory for the library's own transfers, and with the fabric if the peer comes through its `port`. If the
 * provider refuses it, the peer reaches it by record. */
int region_expose(struct registry *registry, const void *address, size_t size, unsigned access, struct link_port *port,
                  uint16_t lender, struct btl_region **region);
void region_release(struct btl_region *region);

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
    uint32_t slot = id & ((1 << REGION_SLOT_BITS) - 1);
    if (unlikely(slot >= registry->slots))
        return NULL;
    const struct btl_region *region = &registry->chunks[slot / REGION_CHUNK][slot % REGION_CHUNK];
    return likely(region->key.grant.id == id && id) ? region : NULL;
}

/* Returns 0 if a record may access this range of the region `id`, or else the error. `access` is one right. */
static inline int registry_admit(const struct registry *registry, uint64_t id, unsigned access, uint64_t address,
                                 size_t size)
{
    const struct btl_region *region = registry_find(registry, id);
    const struct key *key = region ? &region->key : NULL;
    if (unlikely(!key || !(key->access & access) || ((access & BTL_ATOMIC) && (key->ways & WAY_FABRIC_ATOMICS))))
        return -EACCES;
    return likely(within(address, size, key->base, key->size)) ? 0 : -ERANGE;
}
