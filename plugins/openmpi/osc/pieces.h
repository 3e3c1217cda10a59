/* Carrying out one contiguous piece of an access, on a target that is open to it. */
#pragma once
#include "parts.h"

/* Chooses the outlet, and returns false if there is no memory for it. */
static ALWAYS_INLINE bool route_begin(struct route *route, struct window *window, int rank, const struct action *action)
{
    struct outlet *outlet = OPAL_LIKELY(plugin.only_context) || action->kind != ACTION_COPY
                                ? window->ordered
                                : outlet_on(window, btl_context_current(plugin.module));
    *route = (struct route){window, &window->targets[rank], rank, action, outlet, outlet ? &outlet->local : NULL, NULL};
    return outlet;
}

/* Call it once the target has been reached. */
static ALWAYS_INLINE void route_choose_key(struct route *route)
{
    const struct target *target = route->target;
    bool is_direct = route->action->kind == ACTION_COPY
                         ? target->path != PATH_DYNAMIC
                         : route->action->kind == ACTION_BUILT_IN && target->path == PATH_LIBRARY;
    route->key = is_direct ? target->key : NULL;
}

/* MPI_Win_complete sends an epoch's writes together with its own count, and waits for no acknowledgement. */
static ALWAYS_INLINE unsigned route_flags(const struct route *route)
{
    return LOAD(route->window->access) == ACCESS_STARTED ? BTL_COPIED | BTL_MORE : BTL_COPIED;
}

/* Tells the next flush of what was posted, unless that is over already. */
static ALWAYS_INLINE void route_end(const struct route *route, bool fetches)
{
    bool is_plain = route->completion == &route->outlet->local;
    if (route->target->path != PATH_HERE)
        outlet_note(route->outlet, route->rank, !fetches || !is_plain);
}

static ALWAYS_INLINE void copy_near(void *to, const void *from, size_t size)
{
    if (size == sizeof(uint64_t))
        memmove(to, from, sizeof(uint64_t));
    else if (size == sizeof(uint32_t))
        memmove(to, from, sizeof(uint32_t));
    else
        memmove(to, from, size);
}

/* A put or get on a target that has a pointer does not come here. */
static ALWAYS_INLINE int piece_post(const struct route *route, const struct btl_update *piece)
{
    const struct action *action = route->action;
    const struct target *target = route->target;
    btl_context *context = route->outlet->context;
    btl_endpoint *endpoint = LOAD(target->endpoint);
    int status;
    if (OPAL_UNLIKELY(!route->key))
        return steps_post(route, *piece);
    if (action->kind == ACTION_BUILT_IN)
        RETRY(status, route->outlet,
              btl_accumulate(context, endpoint, action->own_op, action->own_type, piece, route->key, route_flags(route),
                             route->completion));
    else if (piece->source)
        RETRY(status, route->outlet,
              btl_put(context, endpoint, piece->source, piece->size, piece->address, route->key, route_flags(route),
                      route->completion));
    else
        RETRY(status, route->outlet,
              btl_get(context, endpoint, piece->result, piece->size, piece->address, route->key, 0, route->completion));
    return osc_code(status);
}
