/* Fences, posts and starts with their assertions, and what each kind of flush completes. */
#include "win.h"
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Every rank writes to every rank in each epoch. The epochs take turns on two rows, so one fence parts them. */
static void fence_in_rounds(const struct window *window)
{
    enum { ROUNDS = 8 };
    const struct ring *ring = &window->ring;
    long *own = longs_of(window);
    MPI_Win_fence(MPI_MODE_NOPRECEDE | MPI_MODE_NOPUT | MPI_MODE_NOSUCCEED, window->win);
    MPI_Win_fence(MPI_MODE_NOPRECEDE | MPI_MODE_NOSTORE, window->win);
    for (long round = 1; round <= ROUNDS; round++) {
        int row = (int)(round % 2) * ring->ranks;
        if (round % ring->ranks == ring->rank)
            usleep(2000);
        for (int rank = 0; rank < ring->ranks; rank++)
            write_long(window, rank, row + ring->rank, &round);
        MPI_Win_fence(round == ROUNDS ? MPI_MODE_NOSUCCEED | MPI_MODE_NOPUT : row ? MPI_MODE_NOSTORE : 0, window->win);
        for (int rank = 0; rank < ring->ranks; rank++)
            REQUIRE(own[row + rank] == round, "round %ld has %ld from rank %d", round, own[row + rank], rank);
    }

    /* No access may land before its target has called the fence. */
    if (ring->rank % 2)
        usleep(5000);
    own[0] = 0;
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window->win);
    add_long(window, ring->right, 0, &(long){3});
    MPI_Win_fence(0, window->win);
    MPI_Win_lock(MPI_LOCK_SHARED, ring->right, 0, window->win);
    REQUIRE(read_long(window, ring->right, 0) == 3, "a lock after a fence saw a wrong sum");
    MPI_Win_unlock(ring->right, window->win);
}

void test_win_fences(void)
{
    on_each_flavor(world, 2 * sizeof(long) * world.ranks, fence_in_rounds);
}

/* Whether one rank accesses another in a round. Some rounds have full groups, and some empty ones. */
static bool accesses(int origin, int target, int round)
{
    return round % 6 == 0 || (round % 6 != 5 && (origin * 5 + target * 3 + round) % 4 < 2);
}

static MPI_Group partners(const struct ring *ring, int round, bool are_origins)
{
    int *ranks = allocate(sizeof(int) * ring->ranks), count = 0;
    MPI_Group all, group;
    for (int rank = ring->ranks - 1; rank >= 0; rank--)
        if (are_origins ? accesses(rank, ring->rank, round) : accesses(ring->rank, rank, round))
            ranks[count++] = rank;
    MPI_Comm_group(ring->comm, &all);
    MPI_Group_incl(all, count, ranks, &group);
    MPI_Group_free(&all);
    free(ranks);
    return group;
}

/* Nothing else holds the ranks together, so an origin may be rounds ahead. Its target clears the place only just
 * before it posts, and so would lose an early put. */
static void post_in_round(const struct window *window, int round)
{
    const struct ring *ring = &window->ring;
    MPI_Group origins = partners(ring, round, true), targets = partners(ring, round, false);
    int unchecked = round % 4 == 3 ? MPI_MODE_NOCHECK : 0;
    bool is_idle = round % 7 == 2;
    long *own = longs_of(window), value = round + 1;
    if (round % ring->ranks == ring->rank)
        usleep(2000);
    memset(own, 0, window->size);
    MPI_Win_post(origins, unchecked | (is_idle ? MPI_MODE_NOPUT : 0), window->win);
    if (unchecked)
        MPI_Barrier(ring->comm);
    MPI_Win_start(targets, unchecked, window->win);
    for (int rank = 0; rank < ring->ranks && !is_idle; rank++)
        if (accesses(ring->rank, rank, round))
            (round % 3 ? write_long : add_long)(window, rank, ring->rank, &value);
    MPI_Win_complete(window->win);
    for (int has_ended = false; round % 2 && !has_ended;)
        MPI_Win_test(window->win, &has_ended);
    if (round % 2 == 0)
        MPI_Win_wait(window->win);
    for (int rank = 0; rank < ring->ranks; rank++)
        REQUIRE(own[rank] == (!is_idle && accesses(rank, ring->rank, round) ? value : 0),
                "round %d has %ld from rank %d", round, own[rank], rank);
    MPI_Group_free(&origins);
    MPI_Group_free(&targets);
}

/* The put is large, so that a complete could overtake it. */
static void test_too_early(const struct window *window)
{
    const struct ring *ring = &window->ring;
    char *sent = filled(LARGE, ring->rank);
    int has_ended;
    post_to(ring, ring->left, MPI_MODE_NOSTORE, window->win);
    start_at(ring, ring->right, 0, window->win);
    MPI_Win_test(window->win, &has_ended);
    REQUIRE(!has_ended, "an exposure ended before its origin had completed");
    MPI_Barrier(ring->comm);
    MPI_Put(sent, LARGE, MPI_BYTE, ring->right, window->starts[ring->right], LARGE, MPI_BYTE, window->win);
    MPI_Win_complete(window->win);
    memset(sent, 0, LARGE);
    MPI_Win_wait(window->win);
    REQUIRE(window->memory[LARGE - 1] && is_filled(window->memory, LARGE, ring->left), "a wait ended before a put");
    free(sent);
}

static void post_in_rounds(const struct window *window)
{
    for (int round = 0; round < 14; round++)
        post_in_round(window, round);
    test_too_early(window);
}

void test_win_posts(void)
{
    on_each_flavor(world, LARGE, post_in_rounds);
}

enum flush { FLUSH, FLUSH_ALL, FLUSH_LOCAL, FLUSH_LOCAL_ALL, REQUESTS, FLUSHES };

/* The window has three parts: for a put, for an accumulate, and to be read. */
static void flush_once(const struct window *window, enum flush flush, int size, enum epoch epoch)
{
    const struct ring *ring = &window->ring;
    int rank = ring->right, seed = size + (int)flush;
    MPI_Aint place = window->starts[rank];
    char *sent = filled(size, seed), *got = allocate(size), *old = allocate(size);
    MPI_Request requests[4];
    memset(window->memory, 0, 2 * (size_t)size);
    fill(window->memory + 2 * size, size, -seed);
    epoch_begin(window, epoch);
    if (flush == REQUESTS) {
        MPI_Rput(sent, size, MPI_BYTE, rank, place, size, MPI_BYTE, window->win, &requests[0]);
        MPI_Raccumulate(sent, size, MPI_BYTE, rank, place + size, size, MPI_BYTE, MPI_BOR, window->win, &requests[1]);
        MPI_Rget(got, size, MPI_BYTE, rank, place + 2 * size, size, MPI_BYTE, window->win, &requests[2]);
        MPI_Rget_accumulate(NULL, 0, MPI_BYTE, old, size, MPI_BYTE, rank, place + 2 * size, size, MPI_BYTE, MPI_NO_OP,
                            window->win, &requests[3]);
        for (int have_ended = false; !have_ended;)
            MPI_Testall(LENGTH(requests), requests, &have_ended, MPI_STATUSES_IGNORE);
    } else {
        MPI_Get(got, size, MPI_BYTE, rank, place + 2 * size, size, MPI_BYTE, window->win);
        MPI_Get_accumulate(NULL, 0, MPI_BYTE, old, size, MPI_BYTE, rank, place + 2 * size, size, MPI_BYTE, MPI_NO_OP,
                           window->win);
        MPI_Put(sent, size, MPI_BYTE, rank, place, size, MPI_BYTE, window->win);
        MPI_Accumulate(sent, size, MPI_BYTE, rank, place + size, size, MPI_BYTE, MPI_BOR, window->win);
        if (flush == FLUSH || flush == FLUSH_LOCAL)
            (flush == FLUSH ? MPI_Win_flush : MPI_Win_flush_local)(rank, window->win);
        else
            (flush == FLUSH_ALL ? MPI_Win_flush_all : MPI_Win_flush_local_all)(window->win);
    }
    memset(sent, 0, size);
    REQUIRE(is_filled(got, size, -seed) && is_filled(old, size, -seed), "flush %d left %d bytes unread", flush, size);
    if (flush >= FLUSH_LOCAL)
        MPI_Win_flush(rank, window->win);
    window_meet(window);
    REQUIRE(is_filled(window->memory, size, seed) && is_filled(window->memory + size, size, seed),
            "flush %d left %d bytes unwritten", flush, size);
    epoch_end(window, epoch);
    free(sent);
    free(got);
    free(old);
}

/* A target that only loads and calls MPI_Win_sync must see an update. */
static void poll_own_memory(const struct window *window)
{
    *longs_of(window) = 0;
    epoch_begin(window, BY_LOCK_ALL);
    add_long(window, window->ring.right, 0, &(long){1});
    MPI_Win_flush_all(window->win);
    while (*(volatile long *)window->memory != 1)
        MPI_Win_sync(window->win);
    epoch_end(window, BY_LOCK_ALL);
}

static void try_each_flush(const struct window *window)
{
    static const int sizes[] = {8, 5000, 150000};
    for (int i = 0; i < FLUSHES * LENGTH(sizes); i++)
        flush_once(window, i % FLUSHES, sizes[i / FLUSHES], BY_LOCK + (i + window->flavor) % 3);
    poll_own_memory(window);
}

void test_win_flushes(void)
{
    on_each_flavor(world, 2 * LARGE, try_each_flush);
}
