/* The heap: one sparse file from which a module allocates regions, and of which a peer maps as much as it
 * needs. */
#include "base/host.h"
#include "base/log.h"
#include "base/table.h"
#include "link/local/local.h"
#include <stdlib.h>
#include <sys/mman.h>

enum { SMALLEST_VIEW = 16 << 20, MOST_VIEWS = 64 };

/* Our mappings of a peer's heap, which all routes to that peer share. Each starts at the heap's start and is at least
 * twice as large as the one before. The smaller ones stay, since pointers into them may be in use. */
struct far_heap {
    uint64_t nonce;
    struct view {
        char *base;
        size_t size;
    } views[MOST_VIEWS];
    unsigned view_count, routes;
    bool for_good; /* the program may hold a direct pointer, so the mappings stay until close */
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
    local->heap = local->link.heap_start = mapping;
    local->extents = (struct extents){.size = size};
}

static void drop(struct local_link *local, struct far_heap *heap)
{
    for (unsigned i = 0; i < heap->view_count; i++)
        munmap(heap->views[i].base, heap->views[i].size);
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

/* The extent begins with room to align the region and to put a page before it, for its header. */
int local_allocate(struct link *link, size_t size, void **address, uint64_t *heap_offset)
{
    struct local_link *local = local_link_of(link);
    size_t page = host_page_size(), alignment = region_alignment(size), offset;
    if (size > local->extents.size)
        return -ENOSPC;
    guard_take(&local->guard);
    int status = extents_take(&local->extents, alignment + round_up(size, page), alignment, &offset);
    guard_leave(&local->guard);
    if (status < 0)
        return status;
    *heap_offset = round_up((uintptr_t)local->heap + offset + page, alignment) - (uintptr_t)local->heap;
    *address = local->heap + *heap_offset;
    return 0;
}

void local_release(struct link *link, void *address, size_t size)
{
    struct local_link *local = local_link_of(link);
    size_t page = host_page_size();
    char *start = (char *)address - page;
    /* The pages go back to the system, and read as zero in every process. The heap's first line stays as it is. */
    char *first = start == local->heap ? address : start, *end = (char *)address + round_up(size, page);
    if (start == local->heap)
        memset(start + CACHE_LINE, 0, page - CACHE_LINE);
    if (madvise(first, (size_t)(end - first), MADV_REMOVE) < 0)
        memset(first, 0, (size_t)(end - first));
    guard_take(&local->guard);
    extents_give(&local->extents, (size_t)(start - local->heap) & -region_alignment(size));
    guard_leave(&local->guard);
}

static struct far_heap *find_or_make(struct local_link *local, uint64_t nonce)
{
    struct far_heap *heap;
    LL_SEARCH_SCALAR(local->far_heaps, heap, nonce, nonce);
    if (!heap && (heap = calloc(1, sizeof *heap))) {
        heap->nonce = nonce;
        LL_PREPEND(local->far_heaps, heap);
    }
    return heap;
}

/* It is the first view that reaches `end`, so that a direct pointer is the same at all times and from every context. */
static const struct view *view_for(struct far_heap *heap, const struct inbox_facts *facts, size_t end)
{
    for (unsigned i = 0; i < heap->view_count; i++)
        if (heap->views[i].size >= end)
            return &heap->views[i];
    struct view *view = &heap->views[heap->view_count];
    for (view->size = SMALLEST_VIEW; view->size < end && view->size <= SIZE_MAX / 2;)
        view->size *= 2;
    view->size = min_u64(view->size, facts->heap_size);
    int file = view->size >= end ? far_file_open(&facts->heap, facts->heap_size) : -1;
    view->base = file < 0 ? NULL : shared_file_map(file, 0, view->size);
    close_descriptor(&file);
    heap->view_count += view->base != NULL;
    return view->base ? view : NULL;
}

int local_map(struct link_route *base, size_t end, bool for_good, char **start, size_t *size)
{
    struct local_route *route = local_route_of(base);
    struct local_link *local = route->local;
    const struct view *view = &(struct view){local->heap, local->extents.size};
    if (end > route->facts.heap_size)
        return -ERANGE;
    guard_take(&local->guard);
    if (route->facts.nonce != local->nonce) {
        if (!route->far_heap && (route->far_heap = find_or_make(local, route->facts.nonce)))
            route->far_heap->routes++;
        if ((view = route->far_heap ? view_for(route->far_heap, &route->facts, end) : NULL))
            route->far_heap->for_good |= for_good;
    }
    if (view) {
        *start = view->base;
        *size = view->size;
    }
    guard_leave(&local->guard);
    return view ? 0 : -ENOMEM;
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
