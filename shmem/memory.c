/* The windows on the heap and the static data, and addresses in them. */
#include "memory.h"
#include "statics.h"

#include <sys/mman.h>

/* The program's objects must share no cache line with the head. */
enum { HEAD_SIZE = 4096 };

static btl_window **static_windows;
static uint32_t static_window_count;

bool all_agree(bool holds)
{
    uint8_t all = holds;
    must(btl_allreduce(runtime.info.team, &all, &all, 1, BTL_UINT8, BTL_MIN, BTL_BLOCKING));
    return all;
}

/* With a NULL `base` the library allocates the memory. Returns its address. */
static char *open_window(void *base, size_t size, btl_window **window)
{
    struct btl_segment segment = {base, size};
    must(btl_window_create(runtime.info.team, &segment, 1, window));
    return segment.base;
}

/* Constants are copied, because a window must be writable. */
static btl_window *open_stretch(struct stretch *stretch)
{
    char *base = open_window(stretch->kind == WRITABLE ? stretch->base : NULL, stretch->size, &stretch->window);
    if (stretch->kind == RELOCATED)
        statics_copy(base, stretch->base, stretch->size);
    return stretch->window;
}

/* PEs that run different executables share only their heaps, but all must make the same number of windows. */
static void open_statics(void)
{
    uint32_t own = 0;
    while (own < runtime.static_count && runtime.statics[own].kind != FIXED)
        own++;
    must(btl_allreduce(runtime.info.team, &own, &static_window_count, 1, BTL_UINT32, BTL_MAX, BTL_BLOCKING));
    static_windows = must_allocate(static_window_count, sizeof(btl_window *));
    for (uint32_t i = 0; i < static_window_count; i++) {
        if (i < own)
            static_windows[i] = open_stretch(&runtime.statics[i]);
        else
            open_window(NULL, 1, &static_windows[i]);
    }
}

/* Returns NULL unless we map as much of a PE's heap as we have ourselves. */
static char *mapped_heap(int pe)
{
    size_t last = runtime.heap.size - 1;
    char *end = btl_window_pointer(runtime.info.context, runtime.heap.window, pe, last);
    return end ? end - last : NULL;
}

/* A PE is near only with both its heap and its variables, since our own stores would otherwise pass the library's
 * accesses at a fence. */
static void find_views(void)
{
    size_t near = 1;
    struct statics_file own = statics_file(), *files = must_allocate((size_t)runtime.info.ranks, sizeof *files);
    must(btl_allgather(runtime.info.team, &own, files, sizeof own, BTL_BLOCKING));
    runtime.views = must_allocate((size_t)runtime.info.ranks, sizeof *runtime.views);
    runtime.views[runtime.info.rank].heap = runtime.heap.base;
    for (size_t i = 0; i < runtime.info.local_count; i++) {
        int pe = runtime.info.local_ranks[i];
        struct view view = {pe == runtime.info.rank ? NULL : mapped_heap(pe), NULL};
        if (view.heap && (view.variables = statics_map(&files[pe]))) {
            runtime.views[pe] = view;
            near++;
        }
    }
    free(files);
    runtime.all_are_near = all_agree(near == (size_t)runtime.info.ranks);
    statics_close_file();
}

void memory_open(size_t heap_size)
{
    void *head;
    open_statics();
    runtime.heap.size = heap_size + HEAD_SIZE;
    runtime.heap.base = open_window(NULL, runtime.heap.size, &runtime.heap.window);
    /* Programs reach all over the heap. This is only a hint, which the system may not take for shared memory. */
    madvise(runtime.heap.base, runtime.heap.size, MADV_HUGEPAGE);
    must(btl_window_alloc(runtime.heap.window, HEAD_SIZE, 0, &head));
    find_views();
}

void memory_close_heap(void)
{
    must(btl_window_destroy(runtime.heap.window));
}

void memory_close_statics(void)
{
    for (uint32_t i = 0; i < static_window_count; i++)
        must(btl_window_destroy(static_windows[i]));
    free((void *)static_windows);
    for (int pe = 0; pe < runtime.info.ranks; pe++)
        if (runtime.views[pe].variables)
            munmap(runtime.views[pe].variables, runtime.variables_size);
    free(runtime.views);
}

/* Any atomic of the library's wakes a PE that waits on its heap's window, which every wait does. */
void wake(const char *call, int pe)
{
    struct heap_head *head = (struct heap_head *)(void *)runtime.views[pe].heap;
    if (!atomic_exchange(&head->may_sleep, false) || is_exiting_thread)
        return;
    enter(call);
    must(btl_window_atomic(runtime.info.context, runtime.heap.window, pe, 0, BTL_OR, BTL_UINT32, &(uint32_t){0}, NULL,
                           NULL));
    btl_push(runtime.info.context);
}

const struct stretch *constants_at(const void *address, size_t size)
{
    if (variables_at(address, size))
        return NULL;
    for (size_t i = runtime.variable_count; i < runtime.static_count; i++)
        if (lies_in(&runtime.statics[i], address, size))
            return &runtime.statics[i];
    return NULL;
}

static const struct stretch *stretch_at(const void *address, size_t size)
{
    const struct stretch *writable =
        lies_in(&runtime.heap, address, size) ? &runtime.heap : variables_at(address, size);
    return writable ? writable : constants_at(address, size);
}

struct place place_of(const char *call, const void *address, size_t size, int pe, enum intent intent)
{
    enter(call);
    if ((unsigned)pe >= runtime.pes)
        die("there is no PE %d among %u", pe, runtime.pes);
    const struct stretch *stretch = stretch_at(address, size);
    if (!stretch)
        die("%zu bytes at %p, for PE %d, are not symmetric: they lie neither in the heap nor in static data", size,
            address, pe);
    if (intent == WRITES && stretch->kind != WRITABLE)
        die("%zu bytes at %p, for PE %d, are constant, and cannot be written", size, address, pe);
    return (struct place){stretch->window, offset_in(stretch, address)};
}

DEFINE(int, pe_accessible, (int pe))
{
    return (unsigned)pe < runtime.pes;
}

DEFINE(int, addr_accessible, (const void *addr, int pe))
{
    return (unsigned)pe < runtime.pes && stretch_at(addr, 1);
}

static bool is_local(int pe)
{
    for (size_t i = 0; i < runtime.info.local_count; i++)
        if (runtime.info.local_ranks[i] == pe)
            return true;
    return false;
}

DEFINE(void *, ptr, (const void *dest, int pe))
{
    char *near = near_address(dest, 1, pe);
    if (near || (unsigned)pe >= runtime.pes)
        return near;
    const struct stretch *stretch = stretch_at(dest, 1);
    if (!stretch || !is_local(pe))
        return NULL;
    if (pe == runtime.info.rank || stretch->kind == FIXED)
        return (void *)dest;
    /* The heap and the copies of constants may be mapped though the variables are not. */
    return btl_window_pointer(runtime.info.context, stretch->window, pe, offset_in(stretch, dest));
}
