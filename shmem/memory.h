/* Symmetric memory: the heap and the static data, and how an address in them reaches a PE. */
#pragma once
#include "runtime.h"

/* Both are collective. */
void memory_open(size_t heap_size, bool has_one_thread);
void memory_close(void);

static ALWAYS_INLINE bool lies_in(enum part part, const void *address, size_t size)
{
    size_t offset = (uintptr_t)address - (uintptr_t)runtime.parts[part].base;
    return offset < runtime.parts[part].size && size <= runtime.parts[part].size - offset;
}

/* Gives our own pointer to `size` bytes of a near PE. Returns NULL for any other PE, and for any mistake. */
static ALWAYS_INLINE char *near_address(const void *address, size_t size, int pe)
{
    if (unlikely((unsigned)pe >= runtime.pes))
        return NULL;
    const struct view *view = &runtime.views[pe];
    if (!view->parts[HEAP])
        return NULL;
    if (likely(lies_in(HEAP, address, size)))
        return view->parts[HEAP] + ((const char *)address - runtime.parts[HEAP].base);
    return lies_in(STATICS, address, size)
               ? view->parts[STATICS] + ((const char *)address - runtime.parts[STATICS].base)
               : NULL;
}

COLD void wake(const char *call, int pe);

/* Call it after a store to a near PE. */
static ALWAYS_INLINE void wake_if_asleep(const char *call, int pe)
{
    struct heap_head *head = (struct heap_head *)(void *)runtime.views[pe].parts[HEAP];
    if (unlikely(atomic_load_explicit(&head->may_sleep, memory_order_relaxed)))
        wake(call, pe);
}

/* An address as the library names it. */
struct place {
    btl_window *window;
    uint64_t offset;
};

/* Enters the call, and ends the job unless `pe` exists and the bytes are symmetric. */
struct place place_of(const char *call, const void *address, size_t size, int pe);
