/* Datatypes of many small blocks, such as a column of a matrix. A piece for each block would cost more than its bytes,
 * so the operands are packed, and one step names a whole run of the target's blocks. */
#include "pieces.h"

#include <opal/datatype/opal_datatype_internal.h>

enum { LARGEST_BLOCK = 128, FEWEST_BLOCKS = 16 };

static bool is_contiguous(struct side side)
{
    return ompi_datatype_is_contiguous_memory_layout(side.type, side.count);
}

/* Open MPI describes a vector of a predefined type by one entry. */
static bool find_grid(struct side side, struct grid *grid)
{
    const opal_datatype_t *type = &side.type->super;
    if (type->flags & OPAL_DATATYPE_FLAG_CONTIGUOUS) {
        *grid = (struct grid){type->true_lb, type->ub - type->lb, type->size};
        return true;
    }
    const ddt_elem_desc_t *entry = type->opt_desc.used == 1 ? &type->opt_desc.desc->elem : NULL;
    if (!entry || side.count != 1 || !(entry->common.flags & OPAL_DATATYPE_FLAG_DATA))
        return false;
    *grid = (struct grid){entry->disp, entry->extent,
                          entry->blocklen * opal_datatype_basicDatatypes[entry->common.type]->size};
    return grid->block * entry->count == type->size;
}

/* Larger blocks travel better as pieces, but those that we apply ourselves need not travel. */
bool strides_find(const struct route *route, const struct access *access, size_t size, struct grid *grid)
{
    const struct action *action = route->action;
    bool packs = access->origin.type && !is_contiguous(access->origin);
    size_t largest = target_is_here(route->target) && !packs ? HERE_SHARE : LARGEST_BLOCK;
    if ((access->result.type && !is_contiguous(access->result)) || action->size != action->span)
        return false;
    bool is_spaced = !is_contiguous(access->target);
    struct side spaced = is_spaced ? access->target : access->origin;
    if (!spaced.type || is_contiguous(spaced) || !find_grid(spaced, grid) || grid->block > largest ||
        grid->block > steps_room(route->target) || size < FEWEST_BLOCKS * grid->block || size % grid->block)
        return false;
    if (!is_spaced)
        *grid = (struct grid){.offset = access->target.type->super.true_lb};
    return action->has_gaps ? grid->block == action->size : grid->block % action->size == 0;
}

/* A grid with no block is contiguous. */
int strides_post(const struct route *route, const struct access *access, uint64_t address, size_t size,
                 struct grid grid)
{
    const struct side *origin = &access->origin, *result = &access->result;
    _Alignas(max_align_t) char packed[LONGEST_SCRIPT];
    struct gaps gaps;
    bool packs = origin->type && !is_contiguous(*origin);
    size_t room = packs && steps_room(route->target) > sizeof packed ? sizeof packed : steps_room(route->target);
    size_t most = grid.block ? room / grid.block * grid.block : room;
    int code = OMPI_SUCCESS;
    if (packs && !gaps_open(&gaps, &origin->type->super, (size_t)origin->count, origin->buffer, true))
        return MPI_ERR_BUFFER;
    for (size_t at = 0; at < size && code == OMPI_SUCCESS; at += most) {
        uint32_t part = (uint32_t)(size - at < most ? size - at : most);
        ptrdiff_t offset = grid.offset + (grid.block ? (ptrdiff_t)(at / grid.block) * grid.stride : (ptrdiff_t)at);
        if (packs)
            gaps.packer.pack(&gaps.packer, at, packed, part);
        code = steps_post_blocks(route, address + (uint64_t)offset,
                                 (struct blocks){part, grid.block ? (uint32_t)grid.block : part, grid.stride},
                                 packs          ? packed
                                 : origin->type ? side_start(*origin) + at
                                                : NULL,
                                 result->type ? side_start(*result) + at : NULL);
    }
    if (packs)
        gaps_close(&gaps);
    return code;
}
