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

/* Changes the size of the extent that starts at `offset`, if the gap behind it allows. Returns the size that it has
 * afterwards, or 0 if there is no such extent. */
size_t extents_resize(struct extents *extents, size_t offset, size_t size);

void extents_clear(struct extents *extents);
