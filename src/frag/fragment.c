#include "frag/fragment.h"
#include "base/error.h"
#include "base/host.h"

enum { SLAB_FRAGMENTS = 8 };

/* Fragments are made in slabs, so that several share one mapping and one registration. */
struct slab {
    struct slab *next;
    struct link_memory *memory;
    _Alignas(CACHE_LINE) char fragments[];
};

static size_t stride_of(const struct fragment_pool *pool)
{
    return round_up(sizeof(struct fragment) + pool->packet_size, CACHE_LINE);
}

static size_t slab_size(const struct fragment_pool *pool)
{
    return sizeof(struct slab) + SLAB_FRAGMENTS * stride_of(pool);
}

void fragment_pool_init(struct fragment_pool *pool, struct link *fabric, size_t limit)
{
    *pool = (struct fragment_pool){.limit = limit, .fabric = fabric, .packet_size = fabric->long_packet};
}

void fragment_pool_destroy(struct fragment_pool *pool)
{
    while (pool->slabs) {
        struct slab *slab = pool->slabs;
        pool->slabs = slab->next;
        if (slab->memory)
            pool->fabric->ops->deregister_memory(slab->memory);
        pages_free(slab, slab_size(pool));
    }
}

void fragment_pool_collect(struct fragment_pool *pool)
{
    struct fragment *fragment = load_relaxed(&pool->returned) ? atomic_exchange(&pool->returned, NULL) : NULL;
    for (; fragment; fragment = fragment->next_returned)
        fragment_release(fragment);
}

static int register_slab(const struct fragment_pool *pool, struct slab *slab)
{
    struct link *fabric = pool->fabric;
    int status;
    do
        status =
            fabric->ops->register_memory(fabric, NULL, slab, slab_size(pool), LINK_SOURCE | LINK_SINK, &slab->memory);
    while (link_evict_for_retry(fabric, status));
    return status;
}

static struct fragment *fragment_at(const struct fragment_pool *pool, struct slab *slab, size_t index)
{
    return (struct fragment *)(void *)(slab->fragments + index * stride_of(pool));
}

int fragment_pool_set_fabric(struct fragment_pool *pool, struct link *fabric)
{
    pool->fabric = fabric;
    for (struct slab *slab = pool->slabs; slab && fabric->needs_descriptors; slab = slab->next) {
        if (!slab->memory && register_slab(pool, slab) < 0)
            return -ENOMEM;
        for (size_t i = 0; i < SLAB_FRAGMENTS; i++)
            fragment_at(pool, slab, i)->memory = slab->memory;
    }
    return 0;
}

int fragment_pool_grow(struct fragment_pool *pool)
{
    fragment_pool_collect(pool);
    if (pool->free.first)
        return 0;
    struct slab *slab = pages_allocate(slab_size(pool));
    if (!slab)
        return fail_memory();
    if (pool->fabric->needs_descriptors && register_slab(pool, slab) < 0) {
        pages_free(slab, slab_size(pool));
        return -ENOMEM;
    }
    slab->next = pool->slabs;
    pool->slabs = slab;
    for (size_t i = SLAB_FRAGMENTS; i-- > 0;) {
        struct fragment *fragment = fragment_at(pool, slab, i);
        fragment->pool = pool;
        fragment->memory = slab->memory;
        stock_put(&pool->free, fragment);
    }
    return 0;
}

void fragment_return(struct fragment *fragment)
{
    struct fragment_pool *pool = fragment->pool;
    struct fragment *first = load_relaxed(&pool->returned);
    do
        fragment->next_returned = first;
    while (!atomic_compare_exchange_weak(&pool->returned, &first, fragment));
}
