/* Carrying out one contiguous piece of an access, on a target that is open to it. */
#pragma once
#include "parts.h"

/* Chooses the lane, and returns false if there is no memory for it. */
static ALWAYS_INLINE bool route_begin(struct route *route, struct window *window, int rank, const struct action *action)
{
    struct lane *lane = OPAL_LIKELY(plugin.only_context) || action->kind != ACTION_COPY
                            ? window->ordered
                            : lane_on(window, btl_context_current(plugin.module));
    *route = (struct route){window, &window->targets[rank], rank, action, lane, lane ? &lane->local : NULL};
    return lane;
}

/* Tells the next flush of what was posted, unless that is over already. */
static ALWAYS_INLINE void route_end(const struct route *route, bool fetches)
{
    bool is_plain = route->completion == &route->lane->local;
    if (route->target->path != PATH_HERE)
        lane_note(route->lane, route->rank, !fetches || !is_plain);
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

/* Whether the library's own calls can carry out a route's pieces. */
static ALWAYS_INLINE bool route_is_direct(const struct route *route)
{
    return route->action->kind == ACTION_COPY
               ? route->target->path != PATH_DYNAMIC
               : route->action->kind == ACTION_BUILT_IN && route->target->path == PATH_LIBRARY;
}

/* A put or get on a target that has a pointer does not come here. */
static ALWAYS_INLINE int piece_post(const struct route *route, const struct btl_update *piece)
{
    const struct action *action = route->action;
    const struct target *target = route->target;
    btl_context *context = route->lane->context;
    btl_endpoint *endpoint = LOAD(target->endpoint);
    int status;
    if (OPAL_UNLIKELY(!route_is_direct(route)))
        return steps_post(route, *piece);
    if (action->kind == ACTION_BUILT_IN)
        RETRY(status, route->lane,
              btl_accumulate(context, endpoint, action->own_op, action->own_type, piece, target->key, BTL_COPIED,
                             route->completion));
    else if (piece->source)
        RETRY(status, route->lane,
              btl_put(context, endpoint, piece->source, piece->size, piece->address, target->key, BTL_COPIED,
                      route->completion));
    else
        RETRY(
            status, route->lane,
            btl_get(context, endpoint, piece->result, piece->size, piece->address, target->key, 0, route->completion));
    return osc_code(status);
}
