/* First-fit allocation of offsets. Its books stand apart from the memory, which stays untouched. */
#pragma once
#include "base/util.h"

struct extent;

struct extents {
    size_t size;
    struct extent *taken; /* ascending */
};

/* `alignment` is a power of two. -ENOSPC when there is no gap. */
int extents_take(struct extents *extents, size_t size, size_t alignment, size_t *offset);

/* Returns the size that was taken at `offset`, or 0 if none was. */
size_t extents_give(struct extents *extents, size_t offset);

void extents_clear(struct extents *extents);
