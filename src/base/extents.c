/* The extents form a treap by offset. Each knows the gap before it, and the most that any gap beneath it can hold. */
#include "base/extents.h"
#include "base/error.h"
#include <stdlib.h>

/* Alignments of 2^0 to 2^12 bytes. A larger one is searched for as the last of these, and may have to backtrack. */
enum { ALIGNMENTS = 13 };

struct extent {
    size_t offset, size;
    size_t gap_start; /* where the extent before it ends */
    struct extent *children[2];
    uint64_t priority;
    uint32_t room[ALIGNMENTS]; /* the largest size that fits some gap of this subtree, up to UINT32_MAX */
};

static size_t room_in(size_t start, size_t end, size_t alignment)
{
    size_t padding = -start & (alignment - 1);
    return padding < end - start ? end - start - padding : 0;
}

static struct extent *refresh(struct extent *extent)
{
    for (size_t order = 0; order < ALIGNMENTS; order++) {
        uint64_t room = min_u64(room_in(extent->gap_start, extent->offset, (size_t)1 << order), UINT32_MAX);
        for (size_t side = 0; side < 2; side++)
            room = extent->children[side] ? max_u64(room, extent->children[side]->room[order]) : room;
        extent->room[order] = (uint32_t)room;
    }
    return extent;
}

/* Every offset in `low` is below every one in `high`. */
static struct extent *join(struct extent *low, struct extent *high)
{
    if (!low || !high)
        return low ? low : high;
    if (low->priority > high->priority) {
        low->children[1] = join(low->children[1], high);
        return refresh(low);
    }
    high->children[0] = join(low, high->children[0]);
    return refresh(high);
}

static void split(struct extent *tree, size_t offset, struct extent **below, struct extent **rest)
{
    if (!tree) {
        *below = *rest = NULL;
    } else if (tree->offset < offset) {
        split(tree->children[1], offset, &tree->children[1], rest);
        *below = refresh(tree);
    } else {
        split(tree->children[0], offset, below, &tree->children[0]);
        *rest = refresh(tree);
    }
}

/* Moves the start of the gap that comes first in `tree`. Past the last extent, that is the tail. */
static void set_first_gap(struct extents *extents, struct extent *tree, size_t start)
{
    if (!tree) {
        extents->tail = start;
        return;
    }
    if (tree->children[0])
        set_first_gap(extents, tree->children[0], start);
    else
        tree->gap_start = start;
    refresh(tree);
}

static const struct extent *first_fit(const struct extent *tree, size_t size, size_t alignment)
{
    if (!tree || tree->room[min_u64((unsigned)__builtin_ctzll(alignment), ALIGNMENTS - 1)] < min_u64(size, UINT32_MAX))
        return NULL;
    const struct extent *found = first_fit(tree->children[0], size, alignment);
    if (found || room_in(tree->gap_start, tree->offset, alignment) >= size)
        return found ? found : tree;
    return first_fit(tree->children[1], size, alignment);
}

int extents_take(struct extents *extents, size_t size, size_t alignment, size_t *offset)
{
    const struct extent *following = first_fit(extents->taken, size, alignment);
    if (!following && room_in(extents->tail, extents->size, alignment) < size)
        return -ENOSPC;
    struct extent *extent = malloc(sizeof *extent), *below, *above;
    if (!extent)
        return fail_memory();
    size_t gap_start = following ? following->gap_start : extents->tail;
    *offset = round_up(gap_start, alignment);
    *extent = (struct extent){
        .offset = *offset, .size = size, .gap_start = gap_start, .priority = splitmix64(&extents->random)};
    split(extents->taken, *offset, &below, &above);
    set_first_gap(extents, above, *offset + size);
    extents->taken = join(join(below, refresh(extent)), above);
    return 0;
}

size_t extents_give(struct extents *extents, size_t offset)
{
    struct extent *below, *extent, *above;
    if (offset >= extents->size)
        return 0;
    split(extents->taken, offset, &below, &above);
    split(above, offset + 1, &extent, &above);
    size_t size = extent ? extent->size : 0;
    if (extent)
        set_first_gap(extents, above, extent->gap_start);
    free(extent);
    extents->taken = join(below, above);
    return size;
}

size_t extents_resize(struct extents *extents, size_t offset, size_t size)
{
    struct extent *below, *extent, *above;
    if (offset >= extents->size)
        return 0;
    split(extents->taken, offset, &below, &above);
    split(above, offset + 1, &extent, &above);
    const struct extent *following = above;
    while (following && following->children[0])
        following = following->children[0];
    if (extent && size <= (following ? following->offset : extents->size) - offset) {
        extent->size = size;
        set_first_gap(extents, above, offset + size);
    }
    extents->taken = join(join(below, extent), above);
    return extent ? extent->size : 0;
}

static void free_tree(struct extent *tree)
{
    if (!tree)
        return;
    free_tree(tree->children[0]);
    free_tree(tree->children[1]);
    free(tree);
}

void extents_clear(struct extents *extents)
{
    free_tree(extents->taken);
    *extents = (struct extents){.size = extents->size};
}
