/* The symmetric allocator. */
#include "base/host.h"
#include "window/window.h"

enum { USUAL_ALIGNMENT = 16 };

static char *base_of(const struct btl_window *window, size_t segment)
{
    return (char *)(uintptr_t)window->own_keys[segment].base;
}

static size_t alignment_of(const struct btl_window *window, size_t segment)
{
    return region_alignment(window->segments[segment].objects.size);
}

/* The window's guard is held. */
static int take(struct btl_window *window, size_t size, size_t alignment, void **object)
{
    int status = -ENOSPC;
    for (size_t i = 0, offset; i < window->count && status == -ENOSPC; i++)
        if (alignment <= alignment_of(window, i) &&
            (status = extents_take(&window->segments[i].objects, max_u64(size, 1), alignment, &offset)) == 0)
            *object = base_of(window, i) + offset;
    return status == -ENOSPC ? fail(-ENOMEM, "no segment that the library allocated has room for %zu bytes", size)
                             : status;
}

static int refuse_object(void)
{
    return fail(-EINVAL, "the object did not come from btl_window_alloc, or has been freed");
}

static int give(struct btl_window *window, const void *object)
{
    for (size_t i = 0; i < window->count; i++)
        if (extents_give(&window->segments[i].objects, (uintptr_t)object - window->own_keys[i].base))
            return 0;
    return refuse_object();
}

int btl_window_alloc(btl_window *window, size_t size, size_t alignment, void **object)
{
    REQUIRE_GIVEN(window);
    REQUIRE_GIVEN(object);
    size_t largest = 0;
    for (size_t i = 0; i < window->count; i++)
        largest = max_u64(largest, alignment_of(window, i));
    if ((alignment & (alignment - 1)) || alignment > largest)
        return set_error(fail(-EINVAL, "alignment is not a power of two up to %zu", largest));
    guard_take(&window->guard);
    int status = take(window, size, alignment ? alignment : USUAL_ALIGNMENT, object);
    guard_leave(&window->guard);
    return set_error(status);
}

int btl_window_realloc(btl_window *window, size_t size, void **object)
{
    REQUIRE_GIVEN(window);
    REQUIRE_GIVEN(object);
    void *old = *object;
    size_t has = 0;
    guard_take(&window->guard);
    for (size_t i = 0; i < window->count && !has; i++)
        has = extents_resize(&window->segments[i].objects, (uintptr_t)old - window->own_keys[i].base, max_u64(size, 1));
    int status = has ? 0 : refuse_object();
    if (has && has < size && (status = take(window, size, USUAL_ALIGNMENT, object)) == 0) {
        memcpy(*object, old, has);
        give(window, old);
    }
    guard_leave(&window->guard);
    return set_error(status);
}

int btl_window_free(btl_window *window, void *object)
{
    REQUIRE_GIVEN(window);
    guard_take(&window->guard);
    int status = give(window, object);
    guard_leave(&window->guard);
    return set_error(status);
}
