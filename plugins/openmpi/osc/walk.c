/* An access of any shape. The datatypes of its sides are walked in step, and each stretch that is contiguous in all of
 * them is a piece. Only a GPU's buffers, and results with a gap inside an element, are copied, a stretch at a time. */
#include "pieces.h"

enum { BLOCKS = 64, BATCH = 256, STAGED_BYTES = 64 << 10 };

/* The contiguous blocks of one side, a few at a time. `at` is NULL for a side that the access lacks. */
struct cursor {
    struct iovec *at, *end;
    bool has_convertor;
    opal_convertor_t convertor;
    struct iovec blocks[BLOCKS];
};

struct walk {
    struct route route;
    struct cursor origin, result, target;
    size_t count;
    struct btl_update batch[BATCH];
};

static void side_open(opal_convertor_t *convertor, struct side side, bool is_source)
{
    convertor_open(convertor, &side.type->super, (size_t)side.count, side.buffer, is_source);
}

static void cursor_open(struct cursor *cursor, struct side side)
{
    cursor->at = cursor->end = side.type ? cursor->blocks : NULL;
    cursor->has_convertor = side.type && !ompi_datatype_is_contiguous_memory_layout(side.type, side.count);
    if (cursor->has_convertor)
        side_open(&cursor->convertor, side, true);
    else if (side.type)
        *cursor->end++ = (struct iovec){side_start(side), side_size(side)};
}

static void cursor_close(struct cursor *cursor)
{
    if (cursor->has_convertor)
        OBJ_DESTRUCT(&cursor->convertor);
}

/* Returns how many of `most` bytes are contiguous. The caller knows that some are left. */
static ALWAYS_INLINE size_t cursor_peek(struct cursor *cursor, size_t most)
{
    while (cursor->at && (cursor->at == cursor->end || !cursor->at->iov_len)) {
        uint32_t count = BLOCKS;
        if (cursor->at != cursor->end) {
            cursor->at++;
            continue;
        }
        opal_convertor_raw(&cursor->convertor, cursor->blocks, &count, &(size_t){0});
        cursor->at = cursor->blocks;
        cursor->end = cursor->blocks + count;
    }
    return cursor->at && cursor->at->iov_len < most ? cursor->at->iov_len : most;
}

/* Returns where the cursor stands, and moves it past `size` bytes of data. */
static ALWAYS_INLINE void *cursor_take(struct cursor *cursor, size_t size)
{
    void *start = cursor->at ? cursor->at->iov_base : NULL;
    for (size_t step; cursor->at && size; size -= step) {
        step = cursor_peek(cursor, size);
        *cursor->at = (struct iovec){(void *)((uintptr_t)cursor->at->iov_base + step), cursor->at->iov_len - step};
    }
    return start;
}

static int post_batch(struct walk *walk)
{
    const struct route *route = &walk->route;
    btl_context *context = route->outlet->context;
    btl_endpoint *endpoint = route->target->endpoint;
    const void *key = route->key;
    size_t count = walk->count;
    int status;
    walk->count = 0;
    if (count <= 1)
        return count ? piece_post(route, walk->batch) : OMPI_SUCCESS;
    if (route->action->kind == ACTION_BUILT_IN) {
        RETRY(status, route->outlet,
              btl_accumulatev(context, endpoint, route->action->own_op, route->action->own_type, walk->batch, count,
                              key, route_flags(route), route->completion));
        return osc_code(status);
    }
    struct btl_piece pieces[BATCH];
    bool writes = walk->batch->source;
    for (size_t i = 0; i < count; i++) {
        const struct btl_update *piece = &walk->batch[i];
        pieces[i] = (struct btl_piece){writes ? (void *)piece->source : piece->result, piece->address, piece->size};
    }
    RETRY(status, route->outlet,
          writes ? btl_putv(context, endpoint, pieces, count, key, BTL_LOCAL, route->completion)
                 : btl_getv(context, endpoint, pieces, count, key, 0, route->completion));
    return osc_code(status);
}

/* Waits for the target's lock if that is wanted. The target then needs no closer look, and other threads may use it. */
static int open_target(const struct route *route)
{
    int code = lock_obtain(route->window, route->rank);
    atomic_store_explicit(&route->target->epoch, LOAD(route->window->epoch), memory_order_release);
    target_leave(route->target);
    return code;
}

static ALWAYS_INLINE bool is_open(const struct route *route)
{
    return atomic_load_explicit(&route->target->epoch, memory_order_acquire) == LOAD(route->window->epoch);
}

/* After success the target is open, or else its lock is wanted and we have entered it. */
static int admit(const struct route *route, bool may_defer)
{
    if (is_open(route))
        return OMPI_SUCCESS;
    target_enter(route->target);
    int code = epoch_admit(route->window, route->rank);
    if (code != OMPI_SUCCESS) {
        target_leave(route->target);
        return code;
    }
    return may_defer && lock_may_defer(route->target) ? OMPI_SUCCESS : open_target(route);
}

/* Ends what admit began. */
static int finish(const struct route *route, bool fetches, int code)
{
    if (is_open(route))
        route_end(route, fetches);
    else
        target_leave(route->target);
    return code;
}

static ALWAYS_INLINE int take_piece(struct walk *walk, const struct btl_update *piece)
{
    const struct route *route = &walk->route;
    if (OPAL_UNLIKELY(!is_open(route))) {
        if (lock_defer(route, piece))
            return OMPI_SUCCESS;
        int code = open_target(route);
        if (code != OMPI_SUCCESS)
            return code;
    }
    if (!route->key)
        return steps_post(route, *piece);
    walk->batch[walk->count++] = *piece;
    return walk->count == BATCH ? post_batch(walk) : OMPI_SUCCESS;
}

/* Carries out the next `size` bytes. A piece holds whole elements. */
static int walk_on(struct walk *walk, struct side origin, struct side result, size_t size)
{
    const struct action action = *walk->route.action;
    int code = OMPI_SUCCESS;
    cursor_open(&walk->origin, origin);
    cursor_open(&walk->result, result);
    for (size_t step; size >= action.size && code == OMPI_SUCCESS; size -= step) {
        step = cursor_peek(&walk->origin, cursor_peek(&walk->result, cursor_peek(&walk->target, size)));
        step = action.has_gaps || step < action.size ? action.size : step & -(size_t)action.size;
        struct btl_update piece = {cursor_take(&walk->origin, step), cursor_take(&walk->result, step),
                                   (uintptr_t)cursor_take(&walk->target, step), action.has_gaps ? action.span : step};
        code = take_piece(walk, &piece);
    }
    cursor_close(&walk->origin);
    cursor_close(&walk->result);
    return code != OMPI_SUCCESS ? code : post_batch(walk);
}

static size_t convert(opal_convertor_t *convertor, bool packs, void *packed, size_t size)
{
    (packs ? opal_convertor_pack : opal_convertor_unpack)(convertor, &(struct iovec){packed, size}, &(uint32_t){1},
                                                          &size);
    return size;
}

/* For a buffer that a piece cannot stand for: one in a GPU's memory, or a result whose elements have a gap inside. It
 * passes through arrays of ours, a stretch at a time, and each stretch is waited for. */
static int walk_staged(struct walk *walk, const struct access *access, size_t size)
{
    struct route *route = &walk->route;
    ompi_datatype_t *element = (ompi_datatype_t *)ompi_datatype_basicDatatypes[route->action->element];
    size_t most = STAGED_BYTES / (size_t)element->super.ub * element->super.size;
    char(*stage)[STAGED_BYTES] = calloc(3, STAGED_BYTES), *packed = (char *)stage;
    opal_convertor_t origin, result;
    int code = OMPI_SUCCESS;
    if (!stage)
        return MPI_ERR_NO_MEM;
    side_open(&origin, access->origin.type ? access->origin : access->result, true);
    side_open(&result, access->result.type ? access->result : access->origin, false);
    for (size_t step = 1; size && step && code == OMPI_SUCCESS; size -= step) {
        step = size < most ? size : most;
        step = access->origin.type ? convert(&origin, true, packed, step) : step;
        size_t count = step / element->super.size;
        if (access->origin.type)
            buffer_unpack(&element->super, count, stage[1], (struct iovec){packed, step});
        code = walk_on(walk, (struct side){stage[1], (int)count, access->origin.type ? element : NULL},
                       (struct side){stage[2], (int)count, access->result.type ? element : NULL}, step);
        outlet_note(route->outlet, route->rank, true);
        int flushed = outlets_flush(route->window, route->rank, FLUSH_REMOTE);
        code = code != OMPI_SUCCESS ? code : flushed;
        if (access->result.type && code == OMPI_SUCCESS) {
            buffer_pack(&element->super, count, stage[2], (struct iovec){packed, step});
            convert(&result, false, packed, step);
        }
    }
    OBJ_DESTRUCT(&origin);
    OBJ_DESTRUCT(&result);
    free((void *)stage);
    return code;
}

static bool side_is_on_device(struct side side)
{
    return side.type && is_on_device(side_start(side));
}

/* Gives the address of the target's buffer. Only the target knows what is attached to a dynamic window. */
static int locate(const struct window *window, const struct access *access, uint64_t *address)
{
    const struct target *target = &window->targets[access->rank];
    const opal_datatype_t *type = &access->target.type->super;
    __int128 start = (__int128)access->displacement * target->unit;
    __int128 last = (__int128)(access->target.count - 1) * (type->ub - type->lb);
    *address = target->base + (uint64_t)start;
    return window->flavor == MPI_WIN_FLAVOR_DYNAMIC || (start + type->true_lb + (last < 0 ? last : 0) >= 0 &&
                                                        start + type->true_ub + (last > 0 ? last : 0) <= target->size)
               ? OMPI_SUCCESS
               : MPI_ERR_RMA_RANGE;
}

/* As in Open MPI's own components, MPI_REPLACE and MPI_NO_OP also take a struct of several types. */
static const struct action *action_of(const struct access *access)
{
    if (!access->op)
        return access->origin.type ? &action_put : &action_get;
    const ompi_datatype_t *element = ompi_datatype_get_single_predefined_type_from_args(access->target.type);
    bool copies = access->op == MPI_REPLACE || access->op == MPI_NO_OP;
    int id = element ? element->id : copies ? OMPI_DATATYPE_MPI_UINT8_T : OMPI_DATATYPE_MPI_EMPTY;
    bool is_known = ompi_op_is_intrinsic(access->op) && id < OMPI_DATATYPE_MPI_MAX_PREDEFINED;
    return is_known ? &actions[access->op->o_f_to_c_index][id] : &actions[0][0];
}

static int copy_by_pointer(const struct route *route, const struct access *access, uint64_t address)
{
    struct side near = access->target, from = access->origin, to = access->result;
    near.buffer = (void *)((uintptr_t)route->target->pointer + (address - route->target->base));
    *(from.type ? &to : &from) = near;
    return ompi_datatype_sndrcv(from.buffer, from.count, from.type, to.buffer, to.count, to.type);
}

/* Whether MPI_MAXLOC or MPI_MINLOC can take both arrays of pairs as they lie. */
static bool combines_in_place(const struct route *route, const struct access *access, uint64_t address)
{
    const struct target *target = route->target;
    const ompi_datatype_t *type = access->target.type;
    uintptr_t starts = (uintptr_t)access->origin.buffer | ((uintptr_t)target->pointer + (address - target->base));
    return target->path == PATH_HERE && (access->op == MPI_MAXLOC || access->op == MPI_MINLOC) &&
           access->origin.type == type && ompi_datatype_is_predefined(type) && !access->result.type &&
           starts % type->super.align == 0;
}

/* A long access to a dynamic window asks for its region's key. If it reaches beyond that region, it goes by steps. */
static int look_up_key(struct route *route, const struct access *access, uint64_t address, struct found_region *found)
{
    const opal_datatype_t *type = &access->target.type->super;
    ptrdiff_t last = (access->target.count - 1) * (type->ub - type->lb);
    int code = dynamic_find(route->window, route->outlet, route->rank,
                            address + (uint64_t)(type->true_lb + (last < 0 ? last : 0)), found);
    if (code == OMPI_SUCCESS && address + (uint64_t)(type->true_ub + (last > 0 ? last : 0)) <= found->end)
        route->key = found->key;
    return code;
}

static bool is_worth_lookup(const struct route *route, const struct access *access, size_t size)
{
    enum { LEAST_WITH_GAPS = 4 << 10 };
    bool has_gaps = !ompi_datatype_is_contiguous_memory_layout(access->target.type, access->target.count);
    return route->window->flavor == MPI_WIN_FLAVOR_DYNAMIC && route->action->kind != ACTION_STEP &&
           size >= (has_gaps ? LEAST_WITH_GAPS : LEAST_LOOKUP);
}

int walk_access(struct window *window, const struct access *access, struct request *request)
{
    const struct action *action = action_of(access);
    size_t room = side_size(access->target), size = access->origin.type ? side_size(access->origin) : room;
    uint64_t address;
    struct walk walk;
    if (size == 0)
        return OMPI_SUCCESS;
    if (size > room || (access->result.type && side_size(access->result) < size))
        return MPI_ERR_TRUNCATE;
    if (action->kind == ACTION_INVALID)
        return MPI_ERR_OP;
    int code = locate(window, access, &address);
    if (code != OMPI_SUCCESS)
        return code;
    if (!route_begin(&walk.route, window, access->rank, action))
        return MPI_ERR_NO_MEM;
    bool is_staged = (access->result.type && action->size != action->span) || side_is_on_device(access->origin) ||
                     side_is_on_device(access->result);
    struct grid grid;
    struct found_region found;
    bool has_strides = !is_staged && strides_find(&walk.route, access, size, &grid);
    bool looks_up = !has_strides && is_worth_lookup(&walk.route, access, size);
    if ((code = admit(&walk.route, !request && !is_staged && !has_strides && !looks_up)) != OMPI_SUCCESS)
        return code;
    if (action->kind == ACTION_COPY && walk.route.target->pointer)
        return copy_by_pointer(&walk.route, access, address);
    if (!is_staged && combines_in_place(&walk.route, access, address)) {
        steps_combine_here(&walk.route, address, access->origin);
        return OMPI_SUCCESS;
    }
    route_choose_key(&walk.route);
    if (looks_up && (code = look_up_key(&walk.route, access, address, &found)) != OMPI_SUCCESS)
        return code;
    if (request && walk.route.target->path != PATH_HERE)
        walk.route.completion = request_join(request, walk.route.outlet);
    if (has_strides)
        return finish(&walk.route, access->result.type, strides_post(&walk.route, access, address, size, grid));
    walk.count = 0;
    cursor_open(&walk.target, (struct side){(void *)(uintptr_t)address, access->target.count, access->target.type});
    code = is_staged ? walk_staged(&walk, access, size) : walk_on(&walk, access->origin, access->result, size);
    cursor_close(&walk.target);
    return finish(&walk.route, access->result.type && size == room, code);
}

int walk_compare_swap(struct window *window, const struct access *access, const void *expected)
{
    const ompi_datatype_t *type = access->target.type;
    const struct action *action = &actions[OP_COMPARE_SWAP][type->id];
    char operands[2 * sizeof(max_align_t)], fetched[sizeof(max_align_t)];
    uint64_t address;
    struct route route;
    if (!ompi_datatype_is_predefined(type) || action->kind == ACTION_INVALID || action->has_gaps ||
        action->size > sizeof fetched)
        return MPI_ERR_TYPE;
    bool is_staged = side_is_on_device(access->result);
    int code = locate(window, access, &address);
    route_begin(&route, window, access->rank, action);
    if (code != OMPI_SUCCESS || (code = admit(&route, !is_staged)) != OMPI_SUCCESS)
        return code;
    const void *given[] = {access->origin.buffer, expected};
    for (size_t i = 0; i < COUNT_OF(given); i++)
        if (is_on_device(given[i]))
            buffer_pack(&type->super, 1, given[i], (struct iovec){operands + i * action->size, action->size});
        else
            memcpy(operands + i * action->size, given[i], action->size);
    struct btl_update piece = {operands, is_staged ? fetched : access->result.buffer, address, action->size};
    if (!is_open(&route) && (lock_defer(&route, &piece) || (code = open_target(&route)) != OMPI_SUCCESS))
        return finish(&route, true, code);
    code = finish(&route, true, steps_post(&route, piece));
    if (is_staged) {
        int flushed = outlets_flush(window, access->rank, FLUSH_LOCAL);
        code = code != OMPI_SUCCESS ? code : flushed;
    }
    if (is_staged && code == OMPI_SUCCESS)
        buffer_unpack(&type->super, 1, access->result.buffer, (struct iovec){fetched, action->size});
    return code;
}
