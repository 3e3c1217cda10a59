/* Steps: pieces that a routine carries out, because the library lacks their operation, because only the target knows
 * whether they are in range, or because they travel with the request for a lock. A script is a list of steps. */
#include "parts.h"

enum {
    HERE_SHARE = 64 << 10,   /* the bytes that are applied under one hold of the library's lock */
    LEAST_LOOKUP = 64 << 10, /* from this size, a put or get on a dynamic window is worth a round trip for its key */
};

/* Its operands follow, padded to 8. */
struct step {
    uint64_t address;
    uint32_t size;
    uint8_t op, element;
    uint16_t fetches;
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

size_t step_write(char *to, size_t room, const struct action *action, const struct btl_update *piece)
{
    size_t size = step_size(action->op, piece->size);
    if (size > room || piece->size > room)
        return 0;
    memset(to + size - 8, 0, 8);
    memcpy(to, &(struct step){piece->address, (uint32_t)piece->size, action->op, action->element, !!piece->result},
           sizeof(struct step));
    if (piece->source)
        memcpy(to + sizeof(struct step), piece->source, operands_size(action->op, piece->size));
    return size;
}

static char *locate(const struct memory *memory, const struct step *step)
{
    if (memory->window)
        return dynamic_covers(memory->window, step->address, step->size) ? (char *)(uintptr_t)step->address : NULL;
    uint64_t offset = step->address - memory->address;
    return offset <= memory->size && step->size <= memory->size - offset ? memory->start + offset : NULL;
}

/* The first `skipped` bytes of the request and `answered` bytes of the answer are not the script's. */
static int run_script(const struct memory *memory, const struct btl_call *call, size_t skipped, size_t answered)
{
    const char *at = (const char *)call->request + skipped, *end = (const char *)call->request + call->request_size;
    for (struct step step; (size_t)(end - at) >= sizeof step; at += step_size(step.op, step.size)) {
        memcpy(&step, at, sizeof step);
        if (step.op >= OPS || step.element >= OMPI_DATATYPE_MPI_MAX_PREDEFINED ||
            actions[step.op][step.element].kind == ACTION_INVALID ||
            step_size(step.op, step.size) > (size_t)(end - at) ||
            (step.fetches && step.size > call->answer_size - answered))
            return -EPROTO;
        char *place = locate(memory, &step), *result = step.fetches ? (char *)call->answer + answered : NULL;
        if (!place)
            return -ERANGE;
        action_apply(&actions[step.op][step.element], place, at + sizeof step, result, step.size);
        answered += result ? step.size : 0;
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

static uint32_t count_ahead(uint32_t ticket, uint32_t entered)
{
    return (int32_t)(ticket - entered) > 0 ? ticket - entered : 0;
}

/* `inside` alone keeps writers apart from all others, and the tickets only decide who comes first. */
static void try_lock(struct lock *lock, struct lock_step *step)
{
    if (!step->has_ticket) {
        memcpy(step->ticket, lock->asked, sizeof step->ticket);
        lock->asked[step->mode]++;
    }
    step->has_ticket = true;
    step->ahead = 0;
    for (unsigned mode = step->mode == MODE_SHARED ? MODE_EXCLUSIVE : MODE_SHARED; mode < MODES; mode++)
        step->ahead +=
            lock->inside[mode] + (step->is_impatient ? 0 : count_ahead(step->ticket[mode], lock->entered[mode]));
    lock->entered[step->mode] += !step->ahead;
    lock->inside[step->mode] += !step->ahead;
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
        try_lock(&control->lock, &step);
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

static int apply_here(const struct route *route, const struct btl_update *piece)
{
    const struct target *target = route->target;
    btl_latch_take(target->latch);
    action_apply(route->action, target->pointer + (piece->address - target->base), piece->source, piece->result,
                 piece->size);
    btl_latch_leave(target->latch);
    return OMPI_SUCCESS;
}

/* A write to a dynamic window counts in `checks`, so that a refusal goes to this window and no other. */
static int post_script(const struct route *route, const struct btl_update *piece)
{
    const struct target *target = route->target;
    bool is_dynamic = target->path == PATH_DYNAMIC, is_checked = is_dynamic && !piece->result;
    _Alignas(8) char request[LONGEST_SCRIPT];
    size_t head = is_dynamic ? sizeof(struct lock_step) : 0;
    memset(request, 0, sizeof(struct lock_step));
    struct btl_call call = {is_dynamic ? card_of(route->window, route->rank)->control : piece->address,
                            is_dynamic ? sizeof(struct control) : piece->size,
                            request,
                            head + step_write(request + head, sizeof request - head, route->action, piece),
                            piece->result,
                            piece->result ? piece->size : 0};
    int status;
    RETRY(status, route->lane,
          btl_invoke(route->lane->context, target->endpoint, is_dynamic ? ROUTINE_EPOCH : ROUTINE_STEPS, &call,
                     target->key, is_checked ? 0 : BTL_COPIED, is_checked ? &route->lane->checks : route->completion));
    return osc_code(status);
}

/* Puts or gets as much of a piece as lies in one attached region, and shortens the piece to that. */
static int post_by_key(const struct route *route, struct btl_update *piece)
{
    btl_context *context = route->lane->context;
    btl_endpoint *endpoint = route->target->endpoint;
    struct found_region found;
    int status, code = dynamic_find(route->window, route->lane, route->rank, piece->address, &found);
    if (code != OMPI_SUCCESS)
        return code;
    piece->size = piece->size < found.end - piece->address ? piece->size : found.end - piece->address;
    RETRY(status, route->lane,
          piece->source ? btl_put(context, endpoint, piece->source, piece->size, piece->address, found.key, BTL_COPIED,
                                  route->completion)
                        : btl_get(context, endpoint, piece->result, piece->size, piece->address, found.key, 0,
                                  route->completion));
    return osc_code(status);
}

int steps_post(const struct route *route, struct btl_update piece)
{
    enum { GRAIN = 32 }; /* every element's size divides it, unless that is a piece of its own */
    bool is_here = route->target->path == PATH_HERE;
    size_t most =
        is_here ? HERE_SHARE : (osc_limits.call_size - sizeof(struct lock_step) - sizeof(struct step)) / GRAIN * GRAIN;
    int code = OMPI_SUCCESS;
    while (piece.size && code == OMPI_SUCCESS) {
        struct btl_update part = piece;
        if (route->action->kind == ACTION_COPY && piece.size >= LEAST_LOOKUP) {
            code = post_by_key(route, &part);
        } else {
            part.size = piece.size < most ? piece.size : most;
            code = is_here ? apply_here(route, &part) : post_script(route, &part);
        }
        piece = (struct btl_update){piece.source ? (const char *)piece.source + part.size : NULL,
                                    piece.result ? (char *)piece.result + part.size : NULL, piece.address + part.size,
                                    piece.size - part.size};
    }
    return code;
}
