/* Symmetric memory: the heap and the static data, and how an address in them reaches a PE. */
#pragma once
#include "runtime.h"

/* These are collective. After memory_close_heap every PE is closing, and has completed its accesses. */
void memory_open(size_t heap_size);
void memory_close_heap(void);
void memory_close_statics(void);
bool all_agree(bool holds);

static ALWAYS_INLINE size_t offset_in(const struct stretch *stretch, const void *address)
{
    return (uintptr_t)address - (uintptr_t)stretch->base;
}

static ALWAYS_INLINE bool lies_in(const struct stretch *stretch, const void *address, size_t size)
{
    size_t offset = offset_in(stretch, address);
    return offset < stretch->size && size <= stretch->size - offset;
}

/* Each gives the stretch of its kind that holds the bytes, or NULL. */
static ALWAYS_INLINE const struct stretch *variables_at(const void *address, size_t size)
{
    for (size_t i = 0; i < runtime.variable_count; i++)
        if (likely(lies_in(&runtime.statics[i], address, size)))
            return &runtime.statics[i];
    return NULL;
}
const struct stretch *constants_at(const void *address, size_t size);

/* Gives our own pointer to `size` writable bytes of a near PE. Returns NULL for any other PE, for constants, and for
 * any mistake. */
static ALWAYS_INLINE char *near_address(const void *address, size_t size, int pe)
{
    if (unlikely((unsigned)pe >= runtime.pes))
        return NULL;
    const struct view *view = &runtime.views[pe];
    if (!view->heap)
        return NULL;
    if (likely(lies_in(&runtime.heap, address, size)))
        return view->heap + offset_in(&runtime.heap, address);
    const struct stretch *variables = variables_at(address, size);
    if (!variables)
        return NULL;
    return (view->variables ? view->variables + variables->position : variables->base) + offset_in(variables, address);
}

COLD void wake(const char *call, int pe);

/* Call it after a store to a near PE. */
static ALWAYS_INLINE void wake_if_asleep(const char *call, int pe)
{
    struct heap_head *head = (struct heap_head *)(void *)runtime.views[pe].heap;
    if (unlikely(atomic_load_explicit(&head->may_sleep, memory_order_relaxed)))
        wake(call, pe);
}

/* An address as the library names it. */
struct place {
    btl_window *window; /* NULL for constants that this PE can read in its own memory */
    uint64_t offset;
};

enum intent { READS, WRITES };

/* Enters the call, and ends the job unless `pe` exists and the bytes are symmetric and allow the access. */
struct place place_of(const char *call, const void *address, size_t size, int pe, enum intent intent);
