/* Put, get and the accumulates. The usual access has one predefined type on all sides and a target that is open, and
 * takes a short way. Every other goes to walk.c, and so does every error. */
#include "pieces.h"

enum { PLAIN_FLAGS = OMPI_DATATYPE_FLAG_PREDEFINED | OPAL_DATATYPE_FLAG_NO_GAPS };

/* Returns whether `count` elements at a target can take the short way, and then gives their offset and size. */
static ALWAYS_INLINE bool locate_plain(const struct window *window, const struct target *target, ptrdiff_t displacement,
                                       int count, const ompi_datatype_t *type, struct btl_update *piece)
{
    piece->size = (uint64_t)count * type->super.size;
    return atomic_load_explicit(&target->epoch, memory_order_acquire) == LOAD(window->epoch) && !devices_exist &&
           (type->super.flags & PLAIN_FLAGS) == PLAIN_FLAGS &&
           !__builtin_mul_overflow((uint64_t)displacement, target->unit, &piece->address) &&
           piece->address <= target->size && piece->size - 1 < target->size - piece->address &&
           (piece->size < LEAST_LOOKUP || target->path != PATH_DYNAMIC);
}

static NOINLINE int post(struct window *window, int rank, const struct action *action, const void *source, void *result,
                         uint64_t offset, size_t size)
{
    struct route route;
    if (OPAL_UNLIKELY(!route_begin(&route, window, rank, action)))
        return MPI_ERR_NO_MEM;
    route_choose_key(&route);
    int code = piece_post(&route, &(struct btl_update){source, result, route.target->base + offset, size});
    route_end(&route, result);
    return code;
}

static ALWAYS_INLINE int copy(struct window *window, int rank, struct btl_update piece, bool writes)
{
    char *pointer = window->targets[rank].pointer;
    if (!pointer)
        return post(window, rank, writes ? &action_put : &action_get, piece.source, piece.result, piece.address,
                    piece.size);
    copy_near(writes ? pointer + piece.address : piece.result, writes ? piece.source : pointer + piece.address,
              piece.size);
    return OMPI_SUCCESS;
}

static ALWAYS_INLINE void add_here(const struct target *target, const struct action *action, struct btl_update piece)
{
    char *place = target->pointer + piece.address;
    btl_latch_take(target->latch);
    if (piece.result)
        copy_near(piece.result, place, piece.size);
    action_add_word(action, place, piece.source);
    btl_latch_leave(target->latch);
}

/* Returns NULL unless the operation is predefined, and suits the type. */
static ALWAYS_INLINE const struct action *action_for(const ompi_op_t *op, const ompi_datatype_t *type)
{
    const struct action *action = op->o_f_to_c_index < OP_COMPARE_SWAP ? &actions[op->o_f_to_c_index][type->id] : NULL;
    return action && action->kind != ACTION_INVALID ? action : NULL;
}

static ALWAYS_INLINE int update(struct window *window, int rank, const struct action *action, struct btl_update piece)
{
    const struct target *target = &window->targets[rank];
    if (target->path != PATH_HERE || !action->is_word_sum || piece.size != action->size)
        return post(window, rank, action, piece.source, piece.result, piece.address, piece.size);
    add_here(target, action, piece);
    return OMPI_SUCCESS;
}

static NOINLINE int walk(struct window *window, struct access access)
{
    access.origin.type = access.op != MPI_NO_OP ? access.origin.type : NULL;
    return walk_access(window, &access, NULL);
}

static int with_request(struct window *window, struct access access, ompi_request_t **handle)
{
    struct request *request = request_for(window);
    if (!request)
        return MPI_ERR_NO_MEM;
    access.origin.type = access.op != MPI_NO_OP ? access.origin.type : NULL;
    return request_hand_over(request, walk_access(window, &access, request), handle);
}

/* Open MPI passes each side as three arguments. */
#define ORIGIN_PARAMETERS const void *origin, int origin_count, ompi_datatype_t *origin_type
#define RESULT_PARAMETERS void *result, int result_count, ompi_datatype_t *result_type
#define TARGET_PARAMETERS int rank, ptrdiff_t displacement, int target_count, ompi_datatype_t *target_type
#define ORIGIN .origin = {(void *)origin, origin_count, origin_type}
#define RESULT .result = {result, result_count, result_type}
#define TARGET .target = {NULL, target_count, target_type}, .rank = rank, .displacement = displacement

#define IS_LIKE_TARGET(side) (side##_type == target_type && side##_count == target_count)
#define IS_PLAIN(piece) locate_plain(window, &window->targets[rank], displacement, target_count, target_type, &(piece))

static int put(ORIGIN_PARAMETERS, TARGET_PARAMETERS, ompi_win_t *win)
{
    struct window *window = window_of(win);
    struct btl_update piece = {.source = origin};
    if (OPAL_LIKELY(IS_LIKE_TARGET(origin) && IS_PLAIN(piece)))
        return copy(window, rank, piece, true);
    return walk(window, (struct access){ORIGIN, TARGET});
}

static int get(RESULT_PARAMETERS, TARGET_PARAMETERS, ompi_win_t *win)
{
    struct window *window = window_of(win);
    struct btl_update piece = {.result = result};
    if (OPAL_LIKELY(IS_LIKE_TARGET(result) && IS_PLAIN(piece)))
        return copy(window, rank, piece, false);
    return walk(window, (struct access){RESULT, TARGET});
}

static int accumulate(ORIGIN_PARAMETERS, TARGET_PARAMETERS, ompi_op_t *op, ompi_win_t *win)
{
    struct window *window = window_of(win);
    struct btl_update piece = {.source = origin};
    const struct action *action;
    if (OPAL_UNLIKELY(op == MPI_NO_OP))
        return MPI_ERR_OP;
    if (OPAL_LIKELY(IS_LIKE_TARGET(origin) && IS_PLAIN(piece) && (action = action_for(op, target_type))))
        return update(window, rank, action, piece);
    return walk(window, (struct access){ORIGIN, TARGET, .op = op});
}

static ALWAYS_INLINE int fetch(ORIGIN_PARAMETERS, RESULT_PARAMETERS, TARGET_PARAMETERS, ompi_op_t *op, ompi_win_t *win)
{
    struct window *window = window_of(win);
    struct btl_update piece = {.source = op == MPI_NO_OP ? NULL : origin, .result = result};
    const struct action *action;
    if (OPAL_LIKELY((op == MPI_NO_OP || IS_LIKE_TARGET(origin)) && IS_LIKE_TARGET(result) && IS_PLAIN(piece) &&
                    (action = action_for(op, target_type))))
        return update(window, rank, action, piece);
    return walk(window, (struct access){ORIGIN, RESULT, TARGET, .op = op});
}

static int get_accumulate(ORIGIN_PARAMETERS, RESULT_PARAMETERS, TARGET_PARAMETERS, ompi_op_t *op, ompi_win_t *win)
{
    return fetch(origin, origin_count, origin_type, result, result_count, result_type, rank, displacement, target_count,
                 target_type, op, win);
}

static int fetch_and_op(const void *origin, void *result, ompi_datatype_t *type, int rank, ptrdiff_t displacement,
                        ompi_op_t *op, ompi_win_t *win)
{
    return fetch(origin, 1, type, result, 1, type, rank, displacement, 1, type, op, win);
}

static int compare_swap(const void *origin, const void *expected, void *result, ompi_datatype_t *type, int rank,
                        ptrdiff_t displacement, ompi_win_t *win)
{
    struct access access = {{(void *)origin, 1, type}, {result, 1, type}, {NULL, 1, type}, rank, displacement, NULL};
    return walk_compare_swap(window_of(win), &access, expected);
}

static int request_put(ORIGIN_PARAMETERS, TARGET_PARAMETERS, ompi_win_t *win, ompi_request_t **request)
{
    return with_request(window_of(win), (struct access){ORIGIN, TARGET}, request);
}

static int request_get(RESULT_PARAMETERS, TARGET_PARAMETERS, ompi_win_t *win, ompi_request_t **request)
{
    return with_request(window_of(win), (struct access){RESULT, TARGET}, request);
}

static int request_accumulate(ORIGIN_PARAMETERS, TARGET_PARAMETERS, ompi_op_t *op, ompi_win_t *win,
                              ompi_request_t **request)
{
    return op == MPI_NO_OP ? MPI_ERR_OP
                           : with_request(window_of(win), (struct access){ORIGIN, TARGET, .op = op}, request);
}

static int request_get_accumulate(ORIGIN_PARAMETERS, RESULT_PARAMETERS, TARGET_PARAMETERS, ompi_op_t *op,
                                  ompi_win_t *win, ompi_request_t **request)
{
    return with_request(window_of(win), (struct access){ORIGIN, RESULT, TARGET, .op = op}, request);
}

void access_fill(ompi_osc_base_module_t *module)
{
    module->osc_put = put;
    module->osc_get = get;
    module->osc_accumulate = accumulate;
    module->osc_get_accumulate = get_accumulate;
    module->osc_fetch_and_op = fetch_and_op;
    module->osc_compare_and_swap = compare_swap;
    module->osc_rput = request_put;
    module->osc_rget = request_get;
    module->osc_raccumulate = request_accumulate;
    module->osc_rget_accumulate = request_get_accumulate;
}
