#include "base/extents.h"
#include "base/error.h"
#include <stdlib.h>

struct extent {
    size_t offset, size;
    struct extent *next;
};

int extents_take(struct extents *extents, size_t size, size_t alignment, size_t *offset)
{
    size_t start = 0;
    struct extent **place = &extents->taken;
    for (; *place && !within(start, size, 0, (*place)->offset); place = &(*place)->next)
        start = round_up((*place)->offset + (*place)->size, alignment);
    if (!within(start, size, 0, extents->size))
        return -ENOSPC;

    struct extent *extent = malloc(sizeof *extent);
    if (!extent)
        return fail_memory();
    *extent = (struct extent){.offset = start, .size = size, .next = *place};
    *place = extent;
    *offset = start;
    return 0;
}

size_t extents_give(struct extents *extents, size_t offset)
{
    struct extent **place = &extents->taken;
    while (*place && (*place)->offset != offset)
        place = &(*place)->next;
    struct extent *extent = *place;
    if (!extent)
        return 0;
    size_t size = extent->size;
    *place = extent->next;
    free(extent);
    return size;
}

void extents_clear(struct extents *extents)
{
    while (extents->taken)
        extents_give(extents, extents->taken->offset);
}
