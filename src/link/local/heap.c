/* The heap: one sparse file from which a module allocates regions, and which a peer maps whole, once. */
#include "base/host.h"
#include "base/log.h"
#include "base/table.h"
#include "link/local/local.h"
#include <stdlib.h>
#include <sys/mman.h>

/* Our mapping of a peer's heap. All routes to that peer share it, so a direct pointer is the same from every
 * context. */
struct far_heap {
    uint64_t nonce;
    char *base;
    size_t size;
    unsigned routes;
    bool for_good; /* the program may hold a direct pointer, so the mapping stays until close */
    struct far_heap *next;
};

/* Failure is no error here: without a heap, allocated regions are ordinary memory. */
void heap_open(struct local_link *local, size_t size)
{
    void *mapping;
    local->heap_file.descriptor = -1;
    if (size == 0)
        return;
    if (shared_file_create("btlofi-heap", size, &local->heap_file, &mapping) < 0) {
        log_print(LOG_WARN, "no shared heap: %s", error_cause());
        return;
    }
    local->heap = mapping;
    local->extents = (struct extents){.size = size};
}

static void drop(struct local_link *local, struct far_heap *heap)
{
    munmap(heap->base, heap->size);
    LL_DELETE(local->far_heaps, heap);
    free(heap);
}

void heap_close(struct local_link *local)
{
    while (local->far_heaps)
        drop(local, local->far_heaps);
    if (local->heap)
        munmap(local->heap, local->extents.size);
    extents_clear(&local->extents);
    close_descriptor(&local->heap_file.descriptor);
}

int local_allocate(struct link *link, size_t size, void **address, uint64_t *heap_offset)
{
    struct local_link *local = local_link_of(link);
    size_t page = host_page_size(), offset;
    if (size > local->extents.size)
        return -ENOSPC;
    guard_take(&local->guard);
    int status = extents_take(&local->extents, page + round_up(size, page), page, &offset);
    guard_leave(&local->guard);
    if (status < 0)
        return status;
    *heap_offset = offset + page;
    *address = local->heap + *heap_offset;
    return 0;
}

void local_release(struct link *link, void *address, size_t size)
{
    struct local_link *local = local_link_of(link);
    size_t page = host_page_size();
    char *start = (char *)address - page;
    /* The pages go back to the system, and read as zero in every process. */
    if (madvise(start, page + round_up(size, page), MADV_REMOVE) < 0)
        memset(start, 0, page + round_up(size, page));
    guard_take(&local->guard);
    extents_give(&local->extents, (size_t)(start - local->heap));
    guard_leave(&local->guard);
}

static struct far_heap *find_or_map(struct local_link *local, const struct inbox_facts *facts)
{
    struct far_heap *heap;
    LL_SEARCH_SCALAR(local->far_heaps, heap, nonce, facts->nonce);
    if (heap || !facts->heap_size || !(heap = calloc(1, sizeof *heap)))
        return heap;
    int file = far_file_open(&facts->heap, facts->heap_size);
    heap->base = file < 0 ? NULL : shared_file_map(file, 0, facts->heap_size);
    close_descriptor(&file);
    if (!heap->base) {
        free(heap);
        return NULL;
    }
    heap->nonce = facts->nonce;
    heap->size = facts->heap_size;
    LL_PREPEND(local->far_heaps, heap);
    return heap;
}

int local_map(struct link_route *base, bool for_good)
{
    struct local_route *route = local_route_of(base);
    struct local_link *local = route->local;
    if (route->facts.nonce == local->nonce) {
        base->heap = local->heap;
        base->heap_size = local->extents.size;
        return base->heap ? 0 : -ENOMEM;
    }
    guard_take(&local->guard);
    if (!route->far_heap && (route->far_heap = find_or_map(local, &route->facts))) {
        route->far_heap->routes++;
        base->heap = route->far_heap->base;
        base->heap_size = route->far_heap->size;
    }
    if (route->far_heap && for_good)
        route->far_heap->for_good = true;
    guard_leave(&local->guard);
    return route->far_heap ? 0 : -ENOMEM;
}

void local_unmap(struct local_route *route)
{
    struct far_heap *heap = route->far_heap;
    if (!heap)
        return;
    guard_take(&route->local->guard);
    if (--heap->routes == 0 && !heap->for_good)
        drop(route->local, heap);
    guard_leave(&route->local->guard);
}
