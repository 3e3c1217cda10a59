/* First-fit allocation of offsets in a range. The bookkeeping is kept elsewhere, so the range is never touched. */
#pragma once
#include "base/util.h"

struct extent;

struct extents {
    size_t size;
    size_t tail; /* where the last extent ends */
    struct extent *taken;
    uint64_t random;
};

/* Allocates `size` bytes, which is not 0, at a multiple of `alignment`, a power of two. Returns -ENOSPC if no gap is
 * large enough. */
int extents_take(struct extents *extents, size_t size, size_t alignment, size_t *offset);

/* Frees the extent that starts at `offset`. Returns its size, or 0 if there is none. */
size_t extents_give(struct extents *extents, size_t offset);

void extents_clear(struct extents *extents);
