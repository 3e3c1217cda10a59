#include "rcache/region.h"
#include "base/host.h"
#include "base/table.h"
#include <stdlib.h>

enum { ALL_ACCESS = BTL_READ | BTL_WRITE | BTL_ATOMIC | BTL_REVOCABLE | BTL_ACCUMULATE };
enum { ANY_ATOMICS = BTL_ATOMIC | BTL_ACCUMULATE };

static void begin_writing(struct registry *registry)
{
    if (registry->threads)
        pthread_rwlock_wrlock(&registry->lock);
}

static enum atomics_method method_of(const struct key *key)
{
    if (key->access & BTL_ACCUMULATE)
        return UNDER_LATCH;
    return key->means & MEANS_FABRIC_ATOMICS ? BY_PROVIDER : BY_INSTRUCTION;
}

static int check_method(const struct registry *registry, const struct key *key)
{
    const struct btl_region *other;
    for (enum atomics_method method = 0; (key->access & ANY_ATOMICS) && method < ATOMICS_METHODS; method++)
        DL_FOREACH(method == method_of(key) ? NULL : registry->with_atomics[method], other)
            if (overlap(key->base, key->size, other->key.base, other->key.size))
                return fail(-EEXIST, "the range overlaps a region whose atomics are done another way: by the provider, "
                                     "by the CPU or under the lock of BTL_ACCUMULATE; register both alike, or set "
                                     "atomics=cpu");
    return 0;
}

/* Ids that differ under the mask differ under a wider one too. */
static int resize(struct registry *registry, size_t places)
{
    struct btl_region **table = calloc(places, sizeof *table);
    if (!table)
        return fail_memory();
    for (size_t i = 0; registry->by_id && i <= registry->mask; i++)
        if (registry->by_id[i])
            table[registry->by_id[i]->key.grant.id & (places - 1)] = registry->by_id[i];
    free(registry->by_id);
    registry->by_id = table;
    registry->mask = places - 1;
    return 0;
}

static struct btl_region *take_region(struct registry *registry)
{
    if (registry->count > registry->mask / 2 && resize(registry, 2 * (registry->mask + 1)) < 0)
        return NULL;
    return stock_take(&registry->free, sizeof(struct btl_region));
}

static uint64_t enter(struct registry *registry, struct btl_region *region)
{
    uint64_t id;
    do
        id = random_next(&registry->ids);
    while (!id || registry->by_id[id & registry->mask]);
    registry->by_id[id & registry->mask] = region;
    registry->count++;
    return id;
}

static struct btl_region draft_of(const struct registry *registry, const void *address, size_t size, unsigned access)
{
    bool cross = registry->local && registry->params->cross_memory && !(access & BTL_REVOCABLE);
    return (struct btl_region){.key = {.stamp = KEY_STAMP,
                                       .access = (uint16_t)access,
                                       .means = cross ? MEANS_CROSS_MEMORY : 0,
                                       .base = (uintptr_t)address,
                                       .size = size}};
}

/* Atomics by record can be packed and the provider's cannot. So by default the provider's are used only where they need
 * no progress at the target, or where nothing would be packed anyway. */
static bool wants_fabric_atomics(const struct registry *registry, const struct key *key)
{
    const struct params *params = registry->params;
    unsigned types = key->access & BTL_ATOMIC;
    if (!types || (types & ~registry->fabric->atomics) || (key->means & MEANS_MAPPED) ||
        params->atomics == ATOMICS_CPU || registry->has_late_fabric || (key->access & BTL_ACCUMULATE))
        return false;
    return params->atomics == ATOMICS_NATIVE || !registry->fabric->atomics_poll ||
           (!params->packing && !registry->local);
}

static bool fabric_can_be_exact(const struct registry *registry, const struct key *key)
{
    const struct link *fabric = registry->fabric;
    return !fabric->keys_linger && !(fabric->writers_can_read && (key->access & (BTL_READ | BTL_WRITE)) == BTL_WRITE);
}

static int open_to_fabric(struct registry *registry, struct link_port *only, struct btl_region *draft)
{
    struct key *key = &draft->key;
    bool atomics = wants_fabric_atomics(registry, key);
    unsigned access = (atomics || (key->access & BTL_READ) ? LINK_REMOTE_READ : 0U) |
                      (atomics || (key->access & BTL_WRITE) ? LINK_REMOTE_WRITE : 0U);
    if (!atomics && registry->fabric->unsafe_reads && registry->fabric->unsafe_writes)
        return 0;
    /* libfabric's own cache may keep a key alive after fi_close, so a revocable region is reached only by record. */
    if (!access || !key->size || (key->access & BTL_REVOCABLE))
        return 0;
    if (load_relaxed(&registry->is_exact) && !fabric_can_be_exact(registry, key))
        return 0;
    int status =
        cache_acquire(&registry->cache, only, (void *)(uintptr_t)key->base, key->size,
                      draft->is_lent ? access | CACHE_LENT : access, draft->memory == MEMORY_CALLERS, &draft->entry);
    if (status < 0)
        return status;
    key->grant = draft->entry->grant;
    key->means |= MEANS_FABRIC | (atomics ? MEANS_FABRIC_ATOMICS : 0) |
                  (registry->fabric->keys_linger ? MEANS_FABRIC_LINGERS : 0);
    return 0;
}

/* Whether the provider's key would let a peer do more than the region allows, or for longer. */
static bool has_loose_key(const struct registry *registry, const struct btl_region *region)
{
    const struct key *key = &region->key;
    return region->entry && !(key->means & MEANS_FABRIC_ATOMICS) &&
           (!fabric_can_be_exact(registry, key) || !cache_is_exact(region->entry, key->base, key->size));
}

/* Copies of the old key that the program has made still work, by record. The registry is locked. */
static void tighten(struct registry *registry, struct btl_region *region)
{
    if (!has_loose_key(registry, region))
        return;
    struct btl_region draft = *region;
    cache_release(&registry->cache, region->entry);
    draft.entry = NULL;
    draft.key.means &= (uint16_t) ~(MEANS_FABRIC | MEANS_FABRIC_LINGERS);
    open_to_fabric(registry, NULL, &draft);
    draft.key.grant.id = region->key.grant.id;
    draft.key.grant.generation = region->key.grant.generation;
    draft.key.seal = key_seal(&draft.key, registry->owner);
    region->key = draft.key;
    region->entry = draft.entry;
}

void registry_make_exact(struct registry *registry)
{
    begin_writing(registry);
    if (!atomic_exchange(&registry->is_exact, true)) {
        cache_keep_local_only(&registry->cache);
        for (size_t i = 0; i <= registry->mask; i++)
            if (registry->by_id[i] && !registry->by_id[i]->is_lent)
                tighten(registry, registry->by_id[i]);
    }
    registry_end(registry);
}

/* Gives a draft its id. From then on peers can reach the region. */
static int publish(struct registry *registry, const struct btl_region *draft, struct btl_region **published)
{
    begin_writing(registry);
    int status = check_method(registry, &draft->key);
    struct btl_region *region = status == 0 ? take_region(registry) : NULL;
    if (region) {
        struct key *key = &region->key;
        *region = *draft;
        region->registry = registry;
        key->grant.id = enter(registry, region);
        key->grant.generation = (uintptr_t)key + offsetof(struct key, grant.id);
        key->seal = key_seal(key, registry->owner);
        if (load_relaxed(&registry->is_exact)) /* another thread may have begun to listen since the draft was made */
            tighten(registry, region);
        if (key->means & MEANS_MAPPED)
            store_release(&heap_header_of((void *)(uintptr_t)key->base)->generation, key->grant.id);
        if (key->access & ANY_ATOMICS)
            DL_APPEND(registry->with_atomics[method_of(key)], region);
        *published = region;
    }
    registry_end(registry);
    if (region)
        return 0;
    if (draft->entry)
        cache_release(&registry->cache, draft->entry);
    return status < 0 ? status : fail_memory();
}

static int check_request(const void *address, size_t size, unsigned access)
{
    if (access & ~(unsigned)ALL_ACCESS)
        return fail(-EINVAL, "access has bits that are not in enum btl_access");
    if ((access & BTL_ACCUMULATE) && size > LARGEST_ACCUMULATED)
        return fail(-EINVAL, "a region with BTL_ACCUMULATE must be smaller than 256 TiB");
    if (!within((uintptr_t)address, size, 0, UINTPTR_MAX - host_page_size()))
        return fail(-EINVAL, "%zu bytes at %p run past the end of memory", size, address);
    return 0;
}

int region_register(struct registry *registry, void *address, size_t size, unsigned access, struct btl_region **region)
{
    struct btl_region draft = draft_of(registry, address, size, access);
    int status = check_request(address, size, access);
    if (status == 0)
        status = open_to_fabric(registry, NULL, &draft);
    return status < 0 ? status : publish(registry, &draft, region);
}

int region_expose(struct registry *registry, const void *address, size_t size, struct link_port *port,
                  struct btl_region **region)
{
    struct btl_region draft = draft_of(registry, address, size, BTL_READ);
    draft.is_lent = true;
    if (port)
        open_to_fabric(registry, port, &draft);
    return publish(registry, &draft, region);
}

static void free_memory(struct registry *registry, const struct btl_region *region)
{
    void *address = (void *)(uintptr_t)region->key.base;
    if (region->memory == MEMORY_HEAP)
        registry->local->ops->release(registry->local, address, max_u64(region->key.size, 1));
    else if (region->memory == MEMORY_PAGES)
        pages_free(address, max_u64(region->key.size, 1));
}

int region_allocate(struct registry *registry, size_t size, unsigned access, struct btl_region **region)
{
    struct btl_region draft = draft_of(registry, NULL, size, access);
    struct link *local = access & BTL_REVOCABLE ? NULL : registry->local;
    void *address;
    uint64_t heap_offset;
    int status = check_request(NULL, access & BTL_ACCUMULATE ? size : 0, access);
    if (status < 0)
        return status;
    if (local && local->ops->allocate(local, max_u64(size, 1), &address, &heap_offset) == 0) {
        draft.key.heap_offset = heap_offset;
        draft.memory = MEMORY_HEAP;
        draft.key.means |= MEANS_MAPPED;
    } else if ((address = pages_allocate_aligned(max_u64(size, 1)))) {
        draft.memory = MEMORY_PAGES;
    } else {
        return fail(-ENOMEM, "%zu bytes cannot be allocated", size);
    }
    draft.key.base = (uintptr_t)address;
    if ((status = open_to_fabric(registry, NULL, &draft)) < 0 || (status = publish(registry, &draft, region)) < 0)
        free_memory(registry, &draft);
    return status;
}

void region_release(struct btl_region *region)
{
    struct registry *registry = region->registry;
    begin_writing(registry);
    struct btl_region former = *region;
    registry->by_id[former.key.grant.id & registry->mask] = NULL;
    registry->count--;
    region->key.grant.id = 0;
    if (WEAK_ORDER) /* a peer that reads the memory's next contents must then find the generation word cleared */
        atomic_thread_fence(memory_order_release);
    if (former.key.access & ANY_ATOMICS)
        DL_DELETE(registry->with_atomics[method_of(&former.key)], region);
    stock_put(&registry->free, region);
    registry_end(registry);

    if (former.entry)
        cache_release(&registry->cache, former.entry);
    free_memory(registry, &former);
}

void region_revoke(struct btl_region *region)
{
    if (region->entry)
        cache_revoke(&region->registry->cache, region->entry);
    region_release(region);
}

int registry_open(struct registry *registry, const struct params *params, struct link *fabric, struct link *local,
                  uint64_t owner, bool threads)
{
    enum { FIRST_PLACES = 64 };
    registry->params = params;
    registry->fabric = fabric;
    registry->local = local;
    registry->owner = owner;
    registry->threads = threads;
    registry->lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    registry->latch = local && local->heap_start ? local->heap_start : &registry->latch_without_heap;
    latches_prepare();
    registry->width = calc_widest();
    random_init(&registry->ids);
    cache_open(&registry->cache, fabric, params);
    return resize(registry, FIRST_PLACES);
}

void registry_set_fabric(struct registry *registry, struct link *fabric)
{
    begin_writing(registry);
    cache_close(&registry->cache);
    cache_open(&registry->cache, fabric, registry->params);
    if (load_relaxed(&registry->is_exact))
        cache_keep_local_only(&registry->cache);
    registry->has_late_fabric = true;
    registry->fabric = fabric;
    registry_end(registry);
}

void registry_close(struct registry *registry)
{
    for (size_t i = 0; registry->by_id && i <= registry->mask; i++)
        if (registry->by_id[i])
            region_release(registry->by_id[i]);
    stock_free(&registry->free);
    free(registry->by_id);
    cache_close(&registry->cache);
}

int btl_deregister(btl_region *region)
{
    REQUIRE_GIVEN(region);
    REQUIRE(region->key.grant.id, "the region has been released already");
    region_release(region);
    return 0;
}

int btl_region_key(const btl_region *region, void *key)
{
    REQUIRE_GIVEN(region);
    REQUIRE_GIVEN(key);
    registry_begin_reading(region->registry);
    memcpy(key, &region->key, sizeof region->key);
    registry_end(region->registry);
    return sizeof region->key;
}
