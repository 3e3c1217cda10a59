/* Put, get and the accumulates. The usual access has one predefined type on all sides and a target that is open, and
 * takes a short way. Every other goes to walk.c, and so does every error. */
#include "pieces.h"

enum { PLAIN_FLAGS = OMPI_DATATYPE_FLAG_PREDEFINED | OPAL_DATATYPE_FLAG_NO_GAPS };

static ALWAYS_INLINE bool is_like(struct side side, struct side target)
{
    return side.type == target.type && side.count == target.count;
}

/* Returns whether the access can take the short way, and then gives its one piece. */
static ALWAYS_INLINE bool find_piece(const struct window *window, const struct access *access, bool has_origin,
                                     bool has_result, struct btl_update *piece)
{
    const struct target *target = &window->targets[access->rank];
    const opal_datatype_t *type = &access->target.type->super;
    uint64_t size = (uint64_t)access->target.count * type->size, offset;
    if (atomic_load_explicit(&target->epoch, memory_order_acquire) != LOAD(window->epoch) || devices_exist ||
        (has_origin && !is_like(access->origin, access->target)) ||
        (has_result && !is_like(access->result, access->target)) || (type->flags & PLAIN_FLAGS) != PLAIN_FLAGS ||
        __builtin_mul_overflow((uint64_t)access->displacement, target->unit, &offset) || offset > target->size ||
        size - 1 >= target->size - offset)
        return false;
    *piece = (struct btl_update){has_origin ? access->origin.buffer : NULL, has_result ? access->result.buffer : NULL,
                                 target->base + offset, size};
    return true;
}

static ALWAYS_INLINE int post(struct window *window, int rank, const struct action *action,
                              const struct btl_update *piece)
{
    struct route route;
    if (OPAL_UNLIKELY(!route_begin(&route, window, rank, action)))
        return MPI_ERR_NO_MEM;
    int code = piece_post(&route, piece);
    route_end(&route, piece->result);
    return code;
}

static NOINLINE int post_copy(struct window *window, int rank, struct btl_update piece)
{
    return post(window, rank, piece.source ? &action_put : &action_get, &piece);
}

/* The access is passed by value, so that the short way never has to build it. */
static NOINLINE int walk(struct window *window, struct access access)
{
    return walk_access(window, &access, NULL);
}

static ALWAYS_INLINE int copy(struct window *window, struct access access, bool writes)
{
    const struct target *target = &window->targets[access.rank];
    struct btl_update piece;
    if (OPAL_UNLIKELY(!find_piece(window, &access, writes, !writes, &piece)))
        return walk(window, access);
    if (!target->pointer)
        return post_copy(window, access.rank, piece);
    char *place = target->pointer + (piece.address - target->base);
    copy_near(writes ? place : piece.result, writes ? piece.source : place, piece.size);
    return OMPI_SUCCESS;
}

static ALWAYS_INLINE int update(struct window *window, struct access access, bool has_result)
{
    struct btl_update piece;
    bool has_origin = access.op != MPI_NO_OP;
    access.origin.type = has_origin ? access.origin.type : NULL;
    if (OPAL_LIKELY(find_piece(window, &access, has_origin, has_result, &piece) &&
                    access.op->o_f_to_c_index < OP_COMPARE_SWAP)) {
        const struct action *action = &actions[access.op->o_f_to_c_index][access.target.type->id];
        if (OPAL_LIKELY(action->kind == ACTION_BUILT_IN))
            return post(window, access.rank, action, &piece);
    }
    return walk(window, access);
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

static int put(ORIGIN_PARAMETERS, TARGET_PARAMETERS, ompi_win_t *win)
{
    return copy(window_of(win), (struct access){ORIGIN, TARGET}, true);
}

static int get(RESULT_PARAMETERS, TARGET_PARAMETERS, ompi_win_t *win)
{
    return copy(window_of(win), (struct access){RESULT, TARGET}, false);
}

static int accumulate(ORIGIN_PARAMETERS, TARGET_PARAMETERS, ompi_op_t *op, ompi_win_t *win)
{
    return op == MPI_NO_OP ? MPI_ERR_OP : update(window_of(win), (struct access){ORIGIN, TARGET, .op = op}, false);
}

static int get_accumulate(ORIGIN_PARAMETERS, RESULT_PARAMETERS, TARGET_PARAMETERS, ompi_op_t *op, ompi_win_t *win)
{
    return update(window_of(win), (struct access){ORIGIN, RESULT, TARGET, .op = op}, true);
}

static int fetch_and_op(const void *origin, void *result, ompi_datatype_t *type, int rank, ptrdiff_t displacement,
                        ompi_op_t *op, ompi_win_t *win)
{
    struct access access = {{(void *)origin, 1, type}, {result, 1, type}, {NULL, 1, type}, rank, displacement, op};
    return update(window_of(win), access, true);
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
