/* What each of MPI's operations does to each predefined type, and doing that where the library cannot. */
#include "../reductions.h"
#include "parts.h"

enum { LARGEST_ELEMENT = 64, STAGED_ELEMENTS = 64 };

struct action actions[OPS][OMPI_DATATYPE_MPI_MAX_PREDEFINED], action_put, action_get;

/* A routine may run on the background thread, where Open MPI's own table of these could be growing. */
static ompi_op_t *ops[OPS];

static ompi_datatype_t *type_with(unsigned id)
{
    return (ompi_datatype_t *)ompi_datatype_basicDatatypes[id];
}

static bool only_copies(unsigned op)
{
    return op == OMPI_OP_BASE_FORTRAN_REPLACE || op == OMPI_OP_BASE_FORTRAN_NO_OP;
}

static struct action describe(unsigned op, unsigned id)
{
    const opal_datatype_t *type = type_with(id) ? &type_with(id)->super : NULL;
    if (!type || !type->size || type->size > LARGEST_ELEMENT)
        return (struct action){0};
    struct action action = {.kind = ACTION_STEP,
                            .op = (uint8_t)op,
                            .element = (uint8_t)id,
                            .own_op = BTL_SWAP,
                            .own_type = BTL_UINT8,
                            .size = (uint8_t)type->size,
                            .span = (uint8_t)type->true_ub,
                            .has_gaps = type->ub != (ptrdiff_t)type->size};
    if (op == OP_COMPARE_SWAP || only_copies(op)) {
        action.kind = op == OP_COMPARE_SWAP || action.has_gaps ? ACTION_STEP : ACTION_BUILT_IN;
        return action;
    }
    if (ompi_op_ddt_map[id] < 0 || !ops[op]->o_func.intrinsic.fns[ompi_op_ddt_map[id]])
        return (struct action){0};
    struct built_in own = built_in_for(ops[op], type_with(id));
    if (own.parts) {
        action.kind = ACTION_BUILT_IN;
        action.own_op = (uint8_t)own.op;
        action.own_type = (uint8_t)own.type;
        action.is_word_sum = own.parts == 1 && own.op == BTL_ADD && own.type >= BTL_INT32 && own.type != BTL_FLOAT;
    }
    return action;
}

void actions_open(void)
{
    for (unsigned op = OMPI_OP_BASE_FORTRAN_NULL + 1; op < OPS; op++) {
        ops[op] = op == OP_COMPARE_SWAP ? NULL : PMPI_Op_f2c((MPI_Fint)op);
        for (unsigned id = 0; id < OMPI_DATATYPE_MPI_MAX_PREDEFINED; id++)
            actions[op][id] = describe(op, id);
    }
    action_put = actions[OMPI_OP_BASE_FORTRAN_REPLACE][OMPI_DATATYPE_MPI_UINT8_T];
    action_get = actions[OMPI_OP_BASE_FORTRAN_NO_OP][OMPI_DATATYPE_MPI_UINT8_T];
    action_put.kind = action_get.kind = ACTION_COPY;
}

/* Elements that lie `stride` bytes apart. */
struct row {
    char *start;
    ptrdiff_t stride;
};

/* The types with gaps are pairs of a value and an int. What lies between those two is not ours to touch. */
static void copy_elements(const struct action *action, struct row to, struct row from, size_t count)
{
    enum { WIDE_PAIR = sizeof(double) + sizeof(int) };
    size_t size = action->size, span = action->span, index = size < span ? sizeof(int) : 0;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++) {
        char *target = to.start + i * to.stride, *source = from.start + i * from.stride;
        if (span == WIDE_PAIR && !index) {
            memmove(target, source, WIDE_PAIR);
            continue;
        }
        memmove(target, source, size - index);
        memmove(target + span - index, source + span - index, index);
    }
}

void action_combine(const struct action *action, void *place, const void *operands, size_t count)
{
    ompi_op_reduce(ops[action->op], (void *)operands, place, count, type_with(action->element));
}

/* Open MPI's functions need an aligned array, so the elements pass through ours. The operands lie end to end. */
static void apply_staged(const struct action *action, struct row places, const char *operands, size_t count)
{
    _Alignas(max_align_t) char stage[2][STAGED_ELEMENTS * LARGEST_ELEMENT];
    ptrdiff_t extent = type_with(action->element)->super.ub;
    struct row values = {stage[0], extent}, given = {stage[1], extent};
    for (size_t at = 0; at < count; at += STAGED_ELEMENTS) {
        size_t some = count - at < STAGED_ELEMENTS ? count - at : STAGED_ELEMENTS;
        struct row to = {places.start + (ptrdiff_t)at * places.stride, places.stride};
        copy_elements(action, given, (struct row){(char *)operands + at * action->span, action->span}, some);
        if (action->op != OMPI_OP_BASE_FORTRAN_REPLACE) {
            copy_elements(action, values, to, some);
            action_combine(action, values.start, given.start, some);
        }
        copy_elements(action, to, action->op == OMPI_OP_BASE_FORTRAN_REPLACE ? given : values, some);
    }
}

/* Applies an action to `size` bytes of elements. For a compare-swap, the expected element follows the desired one. */
static void apply(const struct action *action, char *place, const char *operands, char *result, size_t size)
{
    size_t alignment = action->size < _Alignof(max_align_t) ? action->size : _Alignof(max_align_t);
    if (result)
        memmove(result, place, size);
    if (!operands || action->op == OMPI_OP_BASE_FORTRAN_NO_OP)
        return;
    if (action->op == OP_COMPARE_SWAP) {
        if (memcmp(place, operands + size, size) == 0)
            memcpy(place, operands, size);
    } else if (action->op == OMPI_OP_BASE_FORTRAN_REPLACE && !action->has_gaps) {
        memmove(place, operands, size);
    } else if (!action->has_gaps && !(((uintptr_t)place | (uintptr_t)operands) & (alignment - 1))) {
        action_combine(action, place, operands, size / action->size);
    } else {
        apply_staged(action, (struct row){place, action->span}, operands, size / action->span);
    }
}

void action_apply_blocks(const struct action *action, char *place, struct blocks blocks, const char *operands,
                         char *result)
{
    enum { WORD = sizeof(uint64_t) };
    const struct action own = *action;
    bool replaces = own.op == OMPI_OP_BASE_FORTRAN_REPLACE, reads = own.op == OMPI_OP_BASE_FORTRAN_NO_OP;
    bool are_words =
        blocks.block == WORD && !own.has_gaps && (replaces || reads || (own.is_word_sum && own.size == WORD));
    if (own.has_gaps && blocks.block == own.span && !result && !reads && own.op != OP_COMPARE_SWAP) {
        apply_staged(&own, (struct row){place, blocks.stride}, operands, blocks.size / blocks.block);
        return;
    }
    for (size_t at = 0; at < blocks.size; at += blocks.block, place += blocks.stride) {
        if (!are_words) {
            apply(&own, place, reads ? NULL : operands + at, result ? result + at : NULL, blocks.block);
            continue;
        }
        if (result)
            memcpy(result + at, place, WORD);
        if (replaces)
            memcpy(place, operands + at, WORD);
        else if (!reads)
            action_add_word(&own, place, operands + at);
    }
}
