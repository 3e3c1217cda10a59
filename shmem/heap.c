/* The symmetric heap. All PEs make the same calls, so their allocators agree without a message. */
#include "collectives.h"
#include "memory.h"
#include "statics.h"

static void note_use(const char *object, size_t size)
{
    statics_note_heap_use((size_t)(object - runtime.heap.base) + size);
}

static void *allocate(const char *call, size_t size, size_t alignment, bool zeroes)
{
    void *object;
    if (size == 0)
        return NULL;
    enter(call);
    if (btl_window_alloc(runtime.heap.window, size, alignment, &object) < 0)
        object = NULL;
    if (object)
        note_use(object, size);
    if (object && zeroes)
        memset(object, 0, size);
    barrier_all(call);
    return object;
}

static _Noreturn void refuse_object(const void *object)
{
    die("%p is no object of the symmetric heap, or has been freed", object);
}

static void release(const char *call, void *object)
{
    if (!object || is_exiting_thread)
        return;
    barrier_all(call);
    if (btl_window_free(runtime.heap.window, object) < 0)
        refuse_object(object);
}

DEFINE(void *, malloc, (size_t size))
{
    return allocate(CALL, size, 0, false);
}

/* All of the heap serves atomics and signals equally well. */
DEFINE(void *, malloc_with_hints, (size_t size, long hints))
{
    (void)hints;
    return allocate(CALL, size, 0, false);
}

DEFINE(void *, calloc, (size_t count, size_t size))
{
    return allocate(CALL, bytes_of(count, size), 0, true);
}

DEFINE(void *, align, (size_t alignment, size_t size))
{
    return alignment ? allocate(CALL, size, alignment, false) : NULL;
}

DEFINE(void *, realloc, (void *ptr, size_t size))
{
    if (!ptr)
        return allocate(CALL, size, 0, false);
    if (size == 0) {
        release(CALL, ptr);
        return NULL;
    }
    barrier_all(CALL);
    int status = btl_window_realloc(runtime.heap.window, size, &ptr);
    if (status == -EINVAL)
        refuse_object(ptr);
    if (status == 0)
        note_use(ptr, size);
    barrier_all(CALL);
    return status == 0 ? ptr : NULL;
}

DEFINE(void, free, (void *ptr))
{
    release(CALL, ptr);
}
