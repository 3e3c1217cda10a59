/* Making and freeing windows, and finding places in them. */
#include "window/window.h"
#include <inttypes.h>
#include <stdlib.h>

enum { ALL_RIGHTS = BTL_READ | BTL_WRITE | BTL_ATOMIC };

/* Each rank tells the others this before keys are exchanged, so that all fail if one does. */
struct rank_status {
    int32_t status;
    uint32_t count;
};

static void free_window(struct btl_window *window)
{
    for (size_t i = 0; window && i < window->count; i++) {
        if (window->segments[i].region)
            region_release(window->segments[i].region);
        extents_clear(&window->segments[i].objects);
    }
    if (window) {
        free(window->keys);
        free((void *)window->endpoints);
    }
    free(window);
}

static int prepare(struct btl_team *team, const struct btl_segment *segments, size_t count,
                   struct btl_window **prepared)
{
    struct shared_state *shared = &team->home->job->module->shared;
    if (!segments || count == 0 || count > MOST_SEGMENTS)
        return fail(-EINVAL, "a window needs from 1 to %d segments", MOST_SEGMENTS);
    struct btl_window *window = *prepared = calloc(1, sizeof *window);
    if (!window || !(window->keys = calloc((size_t)team->size * count, sizeof *window->keys)) ||
        !(window->endpoints = calloc((size_t)team->size, sizeof *window->endpoints)))
        return fail_memory();
    window->ranks = (unsigned)team->size;
    window->count = (unsigned)count;
    window->own_keys = &window->keys[(size_t)team->rank * count];
    window->team = team;
    guard_init(&window->guard, shared->threads);
    for (size_t i = 0; i < count; i++) {
        struct btl_region **region = &window->segments[i].region;
        int status = segments[i].base
                         ? region_register(&shared->registry, segments[i].base, segments[i].size, ALL_RIGHTS, region)
                         : region_allocate(&shared->registry, segments[i].size, ALL_RIGHTS, region);
        if (status < 0)
            return fail(status, "segment %zu: %s", i, error_cause());
        window->segments[i].objects = (struct extents){.size = segments[i].base ? 0 : segments[i].size};
    }
    return 0;
}

static int agree(struct btl_team *team, int own_status, size_t count)
{
    struct saved_error own;
    error_save(&own, own_status);
    struct rank_status mine = {own_status, (uint32_t)count}, *all = calloc((size_t)team->size, sizeof *all);
    int status = team_exchange(team, &mine, all, sizeof mine);
    for (int rank = 0; rank < team->size && status == 0 && all; rank++)
        if (all[rank].status)
            status = fail(-EREMOTEIO, "rank %d could not make its part of the window: %s", rank,
                          strerror(-status_from_wire(all[rank].status)));
    for (int rank = 0; rank < team->size && status == 0 && all; rank++)
        if (all[rank].count != count)
            status = fail(-EINVAL, "rank %d gave %u segments, and this rank %zu", rank, all[rank].count, count);
    free(all);
    return own_status < 0 ? error_take(&own) : status;
}

static int exchange_keys(struct btl_window *window)
{
    struct key mine[MOST_SEGMENTS];
    for (size_t i = 0; i < window->count; i++)
        mine[i] = window->segments[i].region->key;
    return team_exchange(window->team, mine, window->keys, window->count * sizeof *mine);
}

int btl_window_create(btl_team *team, struct btl_segment *segments, size_t count, btl_window **created)
{
    REQUIRE_GIVEN(team);
    struct btl_window *window = NULL;
    int status = team_need_job(team) ? home_may_block(team->home) : -ENOTSUP;
    if (status < 0)
        return set_error(status);
    /* A rank with bad arguments takes part too, so that the others do not wait for it. */
    int prepared = created ? prepare(team, segments, count, &window) : fail(-EINVAL, "window is NULL");
    status = agree(team, prepared, count);
    /* Some ranks may not have heard of the failure, and go on to exchange keys. They must not wait for us. */
    if (status < 0)
        team_fail_exchange(team, sizeof(struct key), status);
    if (prepared < 0 || status < 0 || (status = exchange_keys(window)) < 0) {
        free_window(window);
        return set_error(status);
    }
    for (size_t i = 0; i < count; i++)
        segments[i].base = (void *)(uintptr_t)window->own_keys[i].base;
    team_hold(team);
    *created = window;
    return 0;
}

int btl_window_destroy(btl_window *window)
{
    REQUIRE_GIVEN(window);
    struct btl_team *team = window->team;
    struct saved_error first = {0};
    int status = home_may_block(team->home);
    if (status < 0)
        return set_error(status);
    error_save_first(&first, btl_module_flush(team->home->job->module, NULL));
    error_save_first(&first, team_meet_to_destroy(team));
    free_window(window);
    team_release(team);
    return set_error(error_take(&first));
}

int window_endpoint(struct btl_window *window, int rank, struct btl_endpoint **endpoint)
{
    int status = team_check_rank(window->team, rank);
    if (status < 0 || (*endpoint = load_acquire(&window->endpoints[rank])))
        return status;
    status = job_endpoint(window->team->home->job, team_home_rank(window->team, rank), endpoint);
    for (size_t i = 0; i < window->count && status == 0; i++) {
        const struct key *key = &window->keys[(size_t)rank * window->count + i];
        status = key_check(key, (*endpoint)->owner, BTL_WRITE, key->base, key->size);
    }
    if (status == 0)
        store_release(&window->endpoints[rank], *endpoint);
    return status;
}

int window_locate(struct btl_context *context, struct btl_window *window, int rank, uint64_t place, size_t size,
                  struct spot *spot)
{
    if (!context || !window)
        return fail(-EINVAL, "%s is NULL", context ? "window" : "context");
    int status = window_endpoint(window, rank, &spot->endpoint);
    if (status < 0 || window_locate_known(window, rank, place, size, spot))
        return status;
    return fail(-ERANGE, "%zu bytes at %s %#" PRIx64 " do not lie within one of rank %d's segments", size,
                place & SYMMETRIC ? "the address" : "offset", place & ~SYMMETRIC, rank);
}
