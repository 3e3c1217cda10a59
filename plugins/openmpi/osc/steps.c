/* Steps: pieces that a routine carries out, because the library lacks their operation, because only the target knows
 * whether they are in range, or because they travel with the request for a lock. A script is a list of steps. */
#include "pieces.h"

/* Its operands follow, padded to 8. */
struct step {
    uint64_t address;
    struct blocks blocks;
    uint8_t op, element, fetches, unused[5];
};

/* A stretch of a target's memory. With a `window`, it is whatever is attached to that. */
struct memory {
    char *start;
    uint64_t address, size;
    const struct window *window;
};

static size_t operands_size(unsigned op, size_t size)
{
    return op == OMPI_OP_BASE_FORTRAN_NO_OP ? 0 : op == OP_COMPARE_SWAP ? 2 * size : size;
}

static size_t step_size(unsigned op, size_t size)
{
    return sizeof(struct step) + (operands_size(op, size) + 7) / 8 * 8;
}

static size_t write_blocks(char *to, size_t room, const struct action *action, const struct btl_update *piece,
                           struct blocks blocks)
{
    size_t size = step_size(action->op, piece->size);
    if (size > room || piece->size > room)
        return 0;
    memset(to + size - 8, 0, 8);
    memcpy(to, &(struct step){piece->address, blocks, action->op, action->element, !!piece->result, {0}},
           sizeof(struct step));
    if (piece->source)
        memcpy(to + sizeof(struct step), piece->source, operands_size(action->op, piece->size));
    return size;
}

static struct blocks one_block(size_t size)
{
    return (struct blocks){(uint32_t)size, (uint32_t)size, 0};
}

size_t step_write(char *to, size_t room, const struct action *action, const struct btl_update *piece)
{
    return write_blocks(to, room, action, piece, one_block(piece->size));
}

/* Gives the range that holds all blocks. Returns false if that is no range. */
static bool find_range(uint64_t address, struct blocks blocks, uint64_t *first, uint64_t *size)
{
    int64_t last = 0;
    bool is_sound = blocks.block && blocks.size >= blocks.block && blocks.size % blocks.block == 0 &&
                    !__builtin_mul_overflow((int64_t)(blocks.size / blocks.block - 1), blocks.stride, &last);
    *first = address + (uint64_t)(last < 0 ? last : 0);
    *size = (last < 0 ? -(uint64_t)last : (uint64_t)last) + blocks.block;
    return is_sound;
}

/* Blocks may lie in several attached regions, with gaps between those. */
static bool are_attached(const struct window *window, const struct step *step, uint64_t first, uint64_t size)
{
    uint64_t address = step->address;
    if (dynamic_covers(window, first, size))
        return true;
    for (size_t at = 0; at < step->blocks.size; at += step->blocks.block, address += (uint64_t)step->blocks.stride)
        if (!dynamic_covers(window, address, step->blocks.block))
            return false;
    return true;
}

static char *locate(const struct memory *memory, const struct step *step)
{
    uint64_t first, size;
    if (!find_range(step->address, step->blocks, &first, &size))
        return NULL;
    if (memory->window)
        return are_attached(memory->window, step, first, size) ? (char *)(uintptr_t)step->address : NULL;
    uint64_t offset = first - memory->address;
    return offset <= memory->size && size <= memory->size - offset
               ? (char *)((uintptr_t)memory->start + (step->address - memory->address))
               : NULL;
}

/* The first `skipped` bytes of the request and `answered` bytes of the answer are not the script's. */
static int run_script(const struct memory *memory, const struct btl_call *call, size_t skipped, size_t answered)
{
    const char *at = (const char *)call->request + skipped, *end = (const char *)call->request + call->request_size;
    for (struct step step; (size_t)(end - at) >= sizeof step; at += step_size(step.op, step.blocks.size)) {
        memcpy(&step, at, sizeof step);
        if (step.op >= OPS || step.element >= OMPI_DATATYPE_MPI_MAX_PREDEFINED ||
            actions[step.op][step.element].kind == ACTION_INVALID ||
            step_size(step.op, step.blocks.size) > (size_t)(end - at) ||
            (step.fetches && step.blocks.size > call->answer_size - answered))
            return -EPROTO;
        char *place = locate(memory, &step), *result = step.fetches ? (char *)call->answer + answered : NULL;
        if (!place)
            return -ERANGE;
        action_apply_blocks(&actions[step.op][step.element], place, step.blocks, at + sizeof step, result);
        answered += result ? step.blocks.size : 0;
    }
    return 0;
}

static int steps_routine(void *place, const struct btl_call *call, void *data)
{
    (void)data;
    return run_script(&(struct memory){place, call->address, call->size, NULL}, call, 0, 0);
}

static int run_in_window(struct window *window, const struct btl_call *call, size_t answered)
{
    const struct target *self = &window->targets[window->rank];
    if (window->flavor != MPI_WIN_FLAVOR_DYNAMIC)
        return run_script(&(struct memory){(char *)(uintptr_t)self->base, self->base, self->size, NULL}, call,
                          sizeof(struct lock_step), answered);
    pthread_mutex_lock(&window->mutex);
    int status = run_script(&(struct memory){.window = window}, call, sizeof(struct lock_step), answered);
    pthread_mutex_unlock(&window->mutex);
    return status;
}

/* An origin that maps the control sends no steps with it, since they could run only in the owner. */
static int epoch_routine(void *place, const struct btl_call *call, void *data)
{
    struct control *control = place;
    struct lock_step step;
    (void)data;
    if (call->size != sizeof *control || call->request_size < sizeof step)
        return -EPROTO;
    memcpy(&step, call->request, sizeof step);
    size_t answered = step.enters ? sizeof step : 0;
    if (step.mode >= MODES || call->answer_size < answered)
        return -EPROTO;
    if (step.enters)
        lock_take_step(&control->lock, &step);
    step.status = !step.ahead && call->request_size > sizeof step ? run_in_window(control->window, call, answered) : 0;
    control->lock.inside[step.mode] -= step.leaves && !step.ahead;
    if (!step.enters)
        return step.status;
    memcpy(call->answer, &step, sizeof step);
    return 0;
}

void steps_open(void)
{
    btl_set_routine(plugin.module, ROUTINE_STEPS, steps_routine, NULL);
    btl_set_routine(plugin.module, ROUTINE_EPOCH, epoch_routine, NULL);
    btl_set_routine(plugin.module, ROUTINE_FIND, dynamic_routine, NULL);
}

static int apply_here(const struct route *route, const struct btl_update *piece, struct blocks blocks)
{
    const struct target *target = route->target;
    btl_latch_take(target->latch);
    action_apply_blocks(route->action, target->pointer + (piece->address - target->base), blocks, piece->source,
                        piece->result);
    btl_latch_leave(target->latch);
    return OMPI_SUCCESS;
}

void steps_combine_here(const struct route *route, uint64_t address, struct side operands)
{
    const struct target *target = route->target;
    size_t extent = (size_t)operands.type->super.ub, most = HERE_SHARE / extent, count = (size_t)operands.count;
    for (size_t at = 0; at < count; at += most) {
        btl_latch_take(target->latch);
        action_combine(route->action, target->pointer + (address - target->base) + at * extent,
                       (const char *)operands.buffer + at * extent, count - at < most ? count - at : most);
        btl_latch_leave(target->latch);
    }
}

/* A write to a dynamic window counts in `checks`, so that a refusal goes to this window and no other. */
static int post_script(const struct route *route, const struct btl_update *piece, struct blocks blocks)
{
    const struct target *target = route->target;
    bool is_dynamic = target->path == PATH_DYNAMIC, is_checked = is_dynamic && !piece->result;
    _Alignas(8) char request[LONGEST_SCRIPT];
    size_t head = is_dynamic ? sizeof(struct lock_step) : 0;
    memset(request, 0, sizeof(struct lock_step));
    struct btl_call call = {card_of(route->window, route->rank)->control,
                            sizeof(struct control),
                            request,
                            head + write_blocks(request + head, sizeof request - head, route->action, piece, blocks),
                            piece->result,
                            piece->result ? piece->size : 0};
    if (!is_dynamic)
        find_range(piece->address, blocks, &call.address, &call.size);
    int status;
    RETRY(status, route->outlet,
          btl_invoke(route->outlet->context, target->endpoint, is_dynamic ? ROUTINE_EPOCH : ROUTINE_STEPS, &call,
                     target->key, is_checked ? 0 : route_flags(route),
                     is_checked ? &route->outlet->checks : route->completion));
    return osc_code(status);
}

int steps_post_blocks(const struct route *route, uint64_t address, struct blocks blocks, const void *operands,
                      void *result)
{
    struct btl_update piece = {operands, result, address, blocks.size};
    return route->target->path == PATH_HERE ? apply_here(route, &piece, blocks) : post_script(route, &piece, blocks);
}

size_t steps_room(const struct target *target)
{
    enum { GRAIN = 32 }; /* every element's size divides it, unless that is a piece of its own */
    if (target_is_here(target))
        return HERE_SHARE;
    return (osc_limits.call_size - sizeof(struct lock_step) - sizeof(struct step)) / GRAIN * GRAIN;
}

int steps_post(const struct route *route, struct btl_update piece)
{
    size_t most = steps_room(route->target);
    int code = OMPI_SUCCESS;
    for (size_t at = 0; at < piece.size && code == OMPI_SUCCESS; at += most)
        code = steps_post_blocks(route, piece.address + at, one_block(piece.size - at < most ? piece.size - at : most),
                                 piece.source ? (const char *)piece.source + at : NULL,
                                 piece.result ? (char *)piece.result + at : NULL);
    return code;
}
