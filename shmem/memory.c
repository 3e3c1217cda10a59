/* The two windows, for the heap and the static data, and addresses in them. */
#include "memory.h"
#include "statics.h"

#include <sys/mman.h>

/* The program's objects must share no cache line with the head. */
enum { HEAD_SIZE = 4096 };

static bool all_agree(bool holds)
{
    uint8_t all = holds;
    must(btl_allreduce(runtime.info.team, &all, &all, 1, BTL_UINT8, BTL_MIN, BTL_BLOCKING));
    return all;
}

/* With a NULL `base` the library allocates the memory. Returns its address. */
static char *open_part(enum part part, void *base)
{
    struct btl_segment segment = {base, runtime.parts[part].size};
    must(btl_window_create(runtime.info.team, &segment, 1, &runtime.parts[part].window));
    return segment.base;
}

/* The variables move to memory of the library's if every PE can do that, and are otherwise registered where
 * they are. */
static void open_statics(bool has_one_thread)
{
    statics_find(&runtime.parts[STATICS].base, &runtime.parts[STATICS].size);
    char *allocated = open_part(STATICS, NULL);
    if (all_agree(statics_can_share(allocated, has_one_thread))) {
        statics_share(allocated);
        return;
    }
    must(btl_window_destroy(runtime.parts[STATICS].window));
    open_part(STATICS, runtime.parts[STATICS].base);
}

/* Returns NULL unless we map as much of a PE's part as we have ourselves. */
static char *mapped_part(enum part part, int pe)
{
    size_t last = runtime.parts[part].size - 1;
    char *end = btl_window_pointer(runtime.info.context, runtime.parts[part].window, pe, last);
    return end ? end - last : NULL;
}

/* A PE is near only with both parts, since our own stores would otherwise pass the library's accesses at a fence. */
static void find_views(void)
{
    size_t near = 1;
    runtime.views = must_allocate((size_t)runtime.info.ranks, sizeof *runtime.views);
    for (size_t i = 0; i < runtime.info.local_count; i++) {
        int pe = runtime.info.local_ranks[i];
        struct view *view = &runtime.views[pe];
        if (pe == runtime.info.rank)
            *view = (struct view){{runtime.parts[HEAP].base, runtime.parts[STATICS].base}};
        else if ((view->parts[STATICS] = mapped_part(STATICS, pe)) && (view->parts[HEAP] = mapped_part(HEAP, pe)))
            near++;
    }
    runtime.all_are_near = all_agree(near == (size_t)runtime.info.ranks);
}

void memory_open(size_t heap_size, bool has_one_thread)
{
    void *head;
    open_statics(has_one_thread);
    runtime.parts[HEAP].size = heap_size + HEAD_SIZE;
    runtime.parts[HEAP].base = open_part(HEAP, NULL);
    /* Programs reach all over the heap. This is only a hint, which the system may not take for shared memory. */
    madvise(runtime.parts[HEAP].base, runtime.parts[HEAP].size, MADV_HUGEPAGE);
    must(btl_window_alloc(runtime.parts[HEAP].window, HEAD_SIZE, 0, &head));
    find_views();
}

/* Once the heap's window has gone, every PE has completed its accesses, and the variables can move back. */
void memory_close(void)
{
    must(btl_window_destroy(runtime.parts[HEAP].window));
    statics_unshare();
    must(btl_window_destroy(runtime.parts[STATICS].window));
    free(runtime.views);
}

/* Any atomic of the library's wakes a PE that waits on its heap's window, which every wait does. */
void wake(const char *call, int pe)
{
    struct heap_head *head = (struct heap_head *)(void *)runtime.views[pe].parts[HEAP];
    if (!atomic_exchange(&head->may_sleep, false))
        return;
    enter(call);
    must(btl_window_atomic(runtime.info.context, runtime.parts[HEAP].window, pe, 0, BTL_OR, BTL_UINT32, &(uint32_t){0},
                           NULL, NULL));
    btl_push(runtime.info.context);
}

struct place place_of(const char *call, const void *address, size_t size, int pe)
{
    enter(call);
    if ((unsigned)pe >= runtime.pes)
        die("there is no PE %d among %u", pe, runtime.pes);
    enum part part = lies_in(HEAP, address, size) ? HEAP : STATICS;
    if (!lies_in(part, address, size))
        die("%zu bytes at %p, for PE %d, are not symmetric: they lie neither in the heap nor in static data", size,
            address, pe);
    return (struct place){runtime.parts[part].window, (uint64_t)((const char *)address - runtime.parts[part].base)};
}

DEFINE(int, pe_accessible, (int pe))
{
    return (unsigned)pe < runtime.pes;
}

DEFINE(int, addr_accessible, (const void *addr, int pe))
{
    return (unsigned)pe < runtime.pes && (lies_in(HEAP, addr, 1) || lies_in(STATICS, addr, 1));
}

DEFINE(void *, ptr, (const void *dest, int pe))
{
    char *near = near_address(dest, 1, pe);
    if (near || (unsigned)pe >= runtime.pes || !lies_in(HEAP, dest, 1))
        return near;
    /* The heap may be mapped though the static data is not. */
    bool is_local = false;
    for (size_t i = 0; i < runtime.info.local_count; i++)
        is_local |= runtime.info.local_ranks[i] == pe;
    return is_local ? btl_window_pointer(runtime.info.context, runtime.parts[HEAP].window, pe, BTL_AT(dest)) : NULL;
}
