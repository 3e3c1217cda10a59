#include "rcache/cache.h"
#include "base/error.h"
#include "base/host.h"
#include "base/log.h"
#include "base/table.h"
#include <search.h>
#include <stdlib.h>
#include <unistd.h>

#define RDMA_DEVICES "/sys/class/infiniband"

/* One lock covers all caches, because they share the process's one userfaultfd watch on each page. The monitor's thread
 * never takes it. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct cache *caches;

/* Ranges that overlap compare as equal. An entry can be passed as a range, which is its first member. */
static int compare(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    return a->end <= b->start ? -1 : a->start >= b->end;
}

static struct range pages_of(struct range range)
{
    return (struct range){range.start & ~(host_page_size() - 1), round_up(range.end, host_page_size())};
}

static bool is_remote(unsigned access)
{
    return access & (LINK_REMOTE_READ | LINK_REMOTE_WRITE);
}

/* What a cached registration covers. Whole pages serve more later buffers, but no peer should reach those. */
static struct range reach_of(struct range range, unsigned access)
{
    return is_remote(access) ? range : pages_of(range);
}

static size_t pinned_size(struct range range)
{
    return pages_of(range).end - pages_of(range).start;
}

static struct cache_entry *find(void *const *tree, struct range range)
{
    struct cache_entry **found = tfind(&range, tree, compare);
    return found ? *found : NULL;
}

static struct cache_entry *find_in_cache(const struct cache *cache, struct range range)
{
    struct cache_entry *entry = NULL;
    for (size_t access = 0; access < CACHE_KINDS && !entry; access++)
        entry = find(&cache->trees[access], range);
    return entry;
}

static const struct cache_entry *find_watched(struct range range)
{
    const struct cache_entry *entry = NULL;
    for (const struct cache *cache = caches; cache && !entry; cache = cache->next)
        entry = cache->monitored ? find_in_cache(cache, range) : NULL;
    return entry;
}

/* Unwatches the pages of a range that no entry of any cache touches. */
static void unwatch_gaps(struct range range)
{
    for (range = pages_of(range); range.start < range.end;) {
        struct range gap = range;
        uintptr_t resume = range.end;
        for (const struct cache_entry *entry; gap.start < gap.end && (entry = find_watched(gap));) {
            gap.end = pages_of(entry->range).start;
            resume = pages_of(entry->range).end;
        }
        if (gap.start < gap.end)
            monitor_unwatch(gap);
        range.start = resume;
    }
}

/* Most lookups are for a buffer that was used before, so a table by first page spares them the walk down the tree. */
static struct cache_entry **shortcut(const struct cache *cache, uintptr_t start, unsigned access)
{
    return &cache->shortcuts[(start / host_page_size() + access * 40503U) % cache->most_entries];
}

static void destroy(struct cache *cache, struct cache_entry *entry)
{
    if (entry->memory)
        cache->fabric->ops->deregister_memory(entry->memory);
    free(entry);
}

/* Takes an entry out of its tree. If it is in use, it lives on until its last release. */
static void unlist(struct cache *cache, struct cache_entry *entry)
{
    tdelete(entry, &cache->trees[entry->access], compare);
    *shortcut(cache, entry->range.start, entry->access) = NULL;
    entry->listed = false;
    cache->entries--;
    cache->bytes -= pinned_size(entry->range);
    if (entry->users == 0) {
        DL_DELETE(cache->idle, entry);
        destroy(cache, entry);
    }
}

static void drop(struct cache *cache, struct cache_entry *entry, _Atomic uint64_t *reason)
{
    struct range range = entry->range;
    unlist(cache, entry);
    if (cache->monitored)
        unwatch_gaps(range);
    tally(reason, 1);
}

static bool evict(struct cache *cache)
{
    if (!cache->idle)
        return false;
    drop(cache, cache->idle, &cache->evictions);
    return true;
}

static void drop_released(struct cache *cache)
{
    struct range range;
    while (monitor_log_next(&cache->cursor, &range)) {
        range.end = min_u64(range.end, UINTPTR_MAX - host_page_size());
        for (struct cache_entry *entry; range.start < range.end && (entry = find_in_cache(cache, pages_of(range)));)
            drop(cache, entry, &cache->invalidations);
    }
}

static int create(struct cache *cache, struct link_port *only, struct range range, unsigned access,
                  struct cache_entry **created)
{
    struct cache_entry *entry = malloc(sizeof *entry);
    if (!entry)
        return fail_memory();
    *entry = (struct cache_entry){.range = range, .access = access, .users = 1};
    int status;
    do
        status = cache->fabric->ops->register_memory(cache->fabric, only, (void *)range.start, range.end - range.start,
                                                     access & ~(unsigned)CACHE_LENT, &entry->memory);
    while (link_is_exhausted(status) && evict(cache));
    if (status < 0) {
        free(entry);
        return status == -ENOSPC ? -ENOMEM : status;
    }
    cache->fabric->ops->grant(entry->memory, &entry->grant);
    *created = entry;
    return 0;
}

static bool make_room(struct cache *cache, size_t size)
{
    if (size > cache->most_bytes)
        return false;
    while (cache->entries >= cache->most_entries || cache->bytes + size > cache->most_bytes)
        if (!evict(cache))
            return false;
    return true;
}

/* Removes the entries that overlap a range, and returns the range widened to cover them. Entries that only share a page
 * with it stay, or each piece of an unaligned buffer would register all the earlier pieces again. */
static struct range absorb(struct cache *cache, struct range range, unsigned access)
{
    for (struct cache_entry *entry; (entry = find(&cache->trees[access], range)); unlist(cache, entry))
        range = (struct range){min_u64(range.start, entry->range.start), max_u64(range.end, entry->range.end)};
    return range;
}

/* Registers a range and tries to cache it. After NULL the caller must register it without the cache. */
static struct cache_entry *insert(struct cache *cache, struct range wanted, unsigned access)
{
    struct range range = absorb(cache, wanted, access), pages = pages_of(range);
    struct cache_entry *entry = NULL;
    /* The pages are watched before they are registered: once libfabric's own monitor has them, ours is refused. */
    if (make_room(cache, pinned_size(range)) && (!cache->monitored || monitor_watch(pages))) {
        uint64_t evictions = load_relaxed(&cache->evictions);
        if (create(cache, NULL, reach_of(range, access), access, &entry) == 0) {
            /* If create had to evict an entry, that may have unwatched pages which it shared with this range. */
            bool watched = !cache->monitored || evictions == load_relaxed(&cache->evictions) || monitor_watch(pages);
            entry->range = range;
            entry->listed = watched && monitor_is_private(pages) && tsearch(entry, &cache->trees[access], compare);
        }
    }
    if (entry && entry->listed) {
        cache->entries++;
        cache->bytes += pinned_size(range);
    } else if (cache->monitored) {
        unwatch_gaps(range);
    }
    return entry;
}

static bool covers(const struct cache_entry *entry, struct range range, unsigned access)
{
    return entry && entry->access == access && reach_of(entry->range, access).start <= range.start &&
           reach_of(entry->range, access).end >= range.end;
}

static struct cache_entry *find_cover(const struct cache *cache, struct range exact, unsigned access)
{
    struct cache_entry *entry = find(&cache->trees[access], exact);
    if (!entry)
        entry = find(&cache->trees[access], pages_of(exact));
    return covers(entry, exact, access) ? entry : NULL;
}

/* What peers may write can be a sink too, and what they may read a source; see register_memory. Open MPI registers a
 * large message's buffer in that way before it asks for the transfer. */
static struct cache_entry *find_stand_in(const struct cache *cache, struct range exact, unsigned access)
{
    if (access != LINK_SINK && access != LINK_SOURCE)
        return NULL;
    struct cache_entry *entry = find_cover(cache, exact, access == LINK_SINK ? LINK_REMOTE_WRITE : LINK_REMOTE_READ);
    return entry ? entry : find_cover(cache, exact, LINK_REMOTE_READ | LINK_REMOTE_WRITE);
}

static struct cache_entry *look_up(struct cache *cache, struct range exact, unsigned access)
{
    struct cache_entry *entry = *shortcut(cache, exact.start, access);
    if (!covers(entry, exact, access)) {
        if ((entry = find_cover(cache, exact, access))) {
            *shortcut(cache, entry->range.start, access) = entry;
        } else if (!(entry = find_stand_in(cache, exact, access))) {
            tally(&cache->misses, 1);
            return insert(cache, exact, access);
        }
    }
    if (entry->users++ == 0)
        DL_DELETE(cache->idle, entry);
    tally(&cache->hits, 1);
    return entry;
}

int cache_acquire(struct cache *cache, struct link_port *only, void *base, size_t size, unsigned access, bool may_keep,
                  struct cache_entry **entry)
{
    struct range exact = {(uintptr_t)base, (uintptr_t)base + size};
    if (!cache->on) {
        atomic_fetch_add_explicit(&cache->misses, 1, memory_order_relaxed);
        return create(cache, only, exact, access, entry);
    }
    int state = cancellation_hold();
    pthread_mutex_lock(&mutex);
    bool trusted = may_keep && !(cache->local_only && is_remote(access)) && (!cache->monitored || monitor_is_current());
    drop_released(cache);
    *entry = trusted ? look_up(cache, exact, access) : NULL;
    tally(&cache->misses, !trusted);
    int status = *entry ? 0 : create(cache, only, exact, access, entry);
    pthread_mutex_unlock(&mutex);
    cancellation_resume(state);
    return status;
}

void cache_release(struct cache *cache, struct cache_entry *entry)
{
    if (!cache->on) {
        destroy(cache, entry);
        return;
    }
    pthread_mutex_lock(&mutex);
    if (--entry->users == 0 && entry->listed)
        DL_APPEND(cache->idle, entry);
    else if (entry->users == 0)
        destroy(cache, entry);
    pthread_mutex_unlock(&mutex);
}

void cache_revoke(struct cache *cache, struct cache_entry *entry)
{
    pthread_mutex_lock(&mutex);
    if (entry->memory)
        cache->fabric->ops->deregister_memory(entry->memory);
    entry->memory = NULL;
    if (entry->listed)
        drop(cache, entry, &cache->evictions);
    pthread_mutex_unlock(&mutex);
}

void cache_keep_local_only(struct cache *cache)
{
    pthread_mutex_lock(&mutex);
    cache->local_only = true;
    for (unsigned access = 0; access < CACHE_KINDS; access++)
        for (struct cache_entry *entry;
             is_remote(access) && (entry = find(&cache->trees[access], (struct range){0, UINTPTR_MAX}));)
            drop(cache, entry, &cache->evictions);
    pthread_mutex_unlock(&mutex);
}

bool cache_is_exact(const struct cache_entry *entry, uintptr_t start, size_t size)
{
    pthread_mutex_lock(&mutex);
    bool is_exact = entry->users == 1 && entry->range.start == start && entry->range.end == start + size;
    pthread_mutex_unlock(&mutex);
    return is_exact;
}

static bool evict_for_link(void *cache)
{
    pthread_mutex_lock(&mutex);
    bool evicted = evict(cache);
    pthread_mutex_unlock(&mutex);
    return evicted;
}

static void reset_in_child(void)
{
    mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    for (struct cache *cache = caches; cache; cache = cache->next)
        cache->on = false;
    caches = NULL;
    monitor_forget();
}

static void install_fork_hook(void)
{
    pthread_atfork(NULL, NULL, reset_in_child);
}

/* A host with no RDMA device is spared the trial, whose system call some sandboxes and valgrind object to. */
bool cache_is_denied(const struct params *params)
{
    bool is_wanted = params->cache == TRI_ON || (params->cache == TRI_AUTO && access(RDMA_DEVICES, F_OK) == 0);
    return is_wanted && params->cache_monitor && !monitor_is_possible();
}

void cache_open(struct cache *cache, struct link *fabric, const struct params *params)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    *cache = (struct cache){.fabric = fabric, .most_entries = params->cache_entries, .most_bytes = params->cache_bytes};
    if (params->cache == TRI_OFF || (params->cache == TRI_AUTO && !fabric->pins))
        return;
    if (!(cache->shortcuts = calloc(cache->most_entries, sizeof *cache->shortcuts)))
        return;
    pthread_once(&once, install_fork_hook);
    pthread_mutex_lock(&mutex);
    cache->monitored = params->cache_monitor && monitor_start();
    cache->on = cache->monitored || !params->cache_monitor;
    cache->cursor = monitor_log_end();
    if (cache->on)
        DL_APPEND(caches, cache);
    else
        log_print(LOG_WARN,
                  "userfaultfd cannot watch memory here, so registrations are cached only if libfabric does it");
    pthread_mutex_unlock(&mutex);
    link_set_evictor(fabric, evict_for_link, cache);
}

static void empty(struct cache *cache)
{
    pthread_mutex_lock(&mutex);
    while (evict(cache))
        continue;
    DL_DELETE(caches, cache);
    if (cache->monitored)
        monitor_stop();
    pthread_mutex_unlock(&mutex);
}

void cache_close(struct cache *cache)
{
    if (cache->on)
        empty(cache);
    free(cache->shortcuts);
}
