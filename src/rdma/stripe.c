/* Spreading native operations over a channel's active paths, each of which has a window of bytes in flight.
 *
 * A window follows its path's speed, and holds only a short time's worth of bytes. So keepalives never wait long behind
 * them on a provider that is a stream, and unequal paths that are kept equally full also finish together. */
#include "rdma/rdma.h"

enum {
    FIRST_WINDOW = 256 << 10,
    SMALLEST_WINDOW = 64 << 10,
    LARGEST_WINDOW = 256 << 20,
    PIECES_PER_WINDOW = 4,
    LARGEST_STRIPE = 512 << 10,
    /* How many native operations one channel gives the provider at once. */
    MOST_FLYING = 64,
};

struct window {
    size_t size; /* 0 until the first use */
    size_t used;
    uint64_t quickest; /* the least time that a piece has taken, which stands for the round trip */
};

static struct window *window_of(struct channel *channel, unsigned path)
{
    struct window *window = (struct window *)(void *)&paths_of(channel)->all[path].rma;
    _Static_assert(sizeof *window <= sizeof paths_of(channel)->all->rma, "it must fit its room");
    if (unlikely(!window->size))
        *window = (struct window){.size = FIRST_WINDOW, .quickest = NEVER};
    return window;
}

/* A single RDMA NIC needs no window: it is fast, and must get all of a transfer at once to work while the program
 * computes. Only peer_timeout makes keepalives urgent there. */
static bool has_windows(const struct channel *channel)
{
    return paths_of(channel)->active > 1 || (channel->transmit.keeps && (channel->route->link->target_polls ||
                                                                         channel->worker->shared->params.peer_timeout));
}

/* The path whose window is least full. */
int stripe_choose(struct channel *channel, const struct key *key)
{
    const struct paths *paths = paths_of(channel);
    int best = NO_PATH;
    if (route_is_local(channel->route))
        return 0;
    for (unsigned i = 0; i < paths->count; i++) {
        if (!(paths->active ? paths->all[i].is_active : i == paths->primary) ||
            !(key->grant.rails >> paths->all[i].way.theirs & 1))
            continue;
        const struct window *window = window_of(channel, i),
                            *other = best == NO_PATH ? NULL : window_of(channel, (unsigned)best);
        if (!other || window->used * other->size < other->used * window->size)
            best = (int)i;
    }
    return best;
}

size_t stripe_piece_size(struct channel *channel, const struct key *key)
{
    size_t most = paths_of(channel)->active > 1 ? LARGEST_STRIPE : SIZE_MAX;
    if (has_windows(channel))
        most = min_u64(most, window_of(channel, (unsigned)stripe_choose(channel, key))->size / PIECES_PER_WINDOW &
                                 ~(size_t)4095);
    return min_u64(most, channel->route->link->max_transfer);
}

bool stripe_has_room(struct channel *channel, unsigned path, size_t size)
{
    const struct window *window = window_of(channel, path);
    return rma_of(channel)->flying < MOST_FLYING &&
           (!has_windows(channel) || !window->used || window->used + size <= window->size);
}

struct stripe stripe_begin(struct channel *channel, unsigned path, size_t size)
{
    path_begin_transfer(&paths_of(channel)->all[path]);
    return (struct stripe){.posted_at = has_windows(channel) ? clock_now() : NEVER,
                           .size = size,
                           .ahead = window_of(channel, path)->used += size,
                           .path = path};
}

/* A window grows by each piece that ends in good time, and otherwise shrinks to what would have. */
void stripe_end(struct channel *channel, const struct stripe *stripe, bool succeeded)
{
    struct window *window = window_of(channel, stripe->path);
    window->used -= stripe->size;
    path_end_transfer(&paths_of(channel)->all[stripe->path], succeeded ? stripe->size : 0);
    if (!succeeded || stripe->posted_at == NEVER)
        return;
    uint64_t timeout = channel->worker->shared->params.peer_timeout, took = clock_now() - stripe->posted_at;
    window->quickest = min_u64(window->quickest, took);
    uint64_t allowed = paths_of(channel)->active > 1 ? STRIPED_WINDOW_TIME + 2 * window->quickest : WINDOW_TIME;
    allowed = timeout ? min_u64(allowed, timeout / 4) : allowed;
    if (took > allowed)
        window->size = min_u64(window->size, max_u64(stripe->ahead * allowed / took, SMALLEST_WINDOW));
    else if (took < allowed * 3 / 4 && stripe->ahead >= window->size / (2 * PIECES_PER_WINDOW))
        window->size = min_u64(window->size + stripe->size,
                               max_u64(window->size, min_u64(stripe->ahead * allowed / (took + 1), LARGEST_WINDOW)));
}
