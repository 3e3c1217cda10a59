/* The helpers that win.h declares. */
#include "win.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct ring host_of(struct ring ring)
{
    MPI_Comm host;
    MPI_Comm_split_type(ring.comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    return ring_of(host);
}

struct window window_open(struct ring ring, enum flavor flavor, size_t size)
{
    static const char *const names[] = {"created", "allocated", "dynamic", "shared"};
    struct window window = {.ring = ring, .flavor = flavor, .size = size};
    MPI_Aint start = 0;
    snprintf(setting, sizeof setting, "%s window of %d ranks", names[flavor], ring.ranks);
    if (flavor == CREATED) {
        MPI_Win_create(window.memory = allocate(size), (MPI_Aint)size, 1, MPI_INFO_NULL, ring.comm, &window.win);
    } else if (flavor == DYNAMIC) {
        MPI_Win_create_dynamic(MPI_INFO_NULL, ring.comm, &window.win);
        MPI_Win_attach(window.win, window.memory = allocate(size), (MPI_Aint)size);
        MPI_Get_address(window.memory, &start);
    } else {
        (flavor == SHARED ? MPI_Win_allocate_shared : MPI_Win_allocate)((MPI_Aint)size, 1, MPI_INFO_NULL, ring.comm,
                                                                        &window.memory, &window.win);
        memset(window.memory, 0, size);
    }
    window.starts = allocate(ring.ranks * sizeof start);
    MPI_Allgather(&start, 1, MPI_AINT, window.starts, 1, MPI_AINT, ring.comm);
    return window;
}

void window_close(struct window *window)
{
    MPI_Win_free(&window->win);
    if (window->flavor == CREATED || window->flavor == DYNAMIC)
        free(window->memory);
    free(window->starts);
}

void on_each_flavor(struct ring ring, size_t size, void (*scene)(const struct window *))
{
    struct ring host = host_of(ring);
    for (enum flavor flavor = CREATED; flavor < (host.ranks == ring.ranks ? FLAVORS : SHARED); flavor++) {
        struct window window = window_open(ring, flavor, size);
        scene(&window);
        window_close(&window);
    }
    MPI_Comm_free(&host.comm);
}

void window_meet(const struct window *window)
{
    MPI_Win_sync(window->win);
    MPI_Barrier(window->ring.comm);
    MPI_Win_sync(window->win);
}

static int call_for_one(int (*call)(MPI_Group, int, MPI_Win), const struct ring *ring, int rank, int assertions,
                        MPI_Win win)
{
    MPI_Group all, one;
    MPI_Comm_group(ring->comm, &all);
    MPI_Group_incl(all, 1, &rank, &one);
    int error = call(one, assertions, win);
    MPI_Group_free(&all);
    MPI_Group_free(&one);
    return error;
}

int post_to(const struct ring *ring, int origin, int assertions, MPI_Win win)
{
    return call_for_one(MPI_Win_post, ring, origin, assertions, win);
}

int start_at(const struct ring *ring, int target, int assertions, MPI_Win win)
{
    return call_for_one(MPI_Win_start, ring, target, assertions, win);
}

void epoch_begin(const struct window *window, enum epoch epoch)
{
    const struct ring *ring = &window->ring;
    int error;
    if (epoch == BY_FENCE) {
        error = MPI_Win_fence(MPI_MODE_NOPRECEDE, window->win);
    } else if (epoch == BY_POST) {
        error = post_to(ring, ring->left, 0, window->win) | start_at(ring, ring->right, 0, window->win);
    } else {
        window_meet(window);
        error = epoch == BY_LOCK_ALL ? MPI_Win_lock_all(0, window->win)
                                     : MPI_Win_lock(epoch == BY_LOCK ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED,
                                                    ring->right, 0, window->win);
    }
    REQUIRE(error == MPI_SUCCESS, "epoch %d began with error %d", epoch, error);
}

int epoch_end(const struct window *window, enum epoch epoch)
{
    if (epoch == BY_FENCE)
        return MPI_Win_fence(MPI_MODE_NOSUCCEED, window->win);
    int error = epoch == BY_POST       ? MPI_Win_complete(window->win)
                : epoch == BY_LOCK_ALL ? MPI_Win_unlock_all(window->win)
                                       : MPI_Win_unlock(window->ring.right, window->win);
    if (epoch == BY_POST)
        REQUIRE(MPI_Win_wait(window->win) == MPI_SUCCESS, "MPI_Win_wait failed");
    else
        window_meet(window);
    return error;
}

static MPI_Aint place_of(const struct window *window, int rank, int index)
{
    return window->starts[rank] + index * (MPI_Aint)sizeof(long);
}

long read_long(const struct window *window, int rank, int index)
{
    long value = -1;
    MPI_Fetch_and_op(NULL, &value, MPI_LONG, rank, place_of(window, rank, index), MPI_NO_OP, window->win);
    MPI_Win_flush(rank, window->win);
    return value;
}

void write_long(const struct window *window, int rank, int index, const long *value)
{
    MPI_Put(value, 1, MPI_LONG, rank, place_of(window, rank, index), 1, MPI_LONG, window->win);
}

void add_long(const struct window *window, int rank, int index, const long *value)
{
    MPI_Accumulate(value, 1, MPI_LONG, rank, place_of(window, rank, index), 1, MPI_LONG, MPI_SUM, window->win);
}

static void use_each_epoch(const struct window *window)
{
    const struct ring *ring = &window->ring;
    long *own = longs_of(window);
    for (enum epoch epoch = BY_FENCE; epoch < EPOCHS; epoch++) {
        long mine = 100 * ring->rank + epoch, lefts = 100 * ring->left + epoch, got = -1;
        own[0] = -1, own[1] = 7, own[2] = mine;
        epoch_begin(window, epoch);
        write_long(window, ring->right, 0, &mine);
        add_long(window, ring->right, 1, &mine);
        MPI_Get(&got, 1, MPI_LONG, ring->right, place_of(window, ring->right, 2), 1, MPI_LONG, window->win);
        epoch_end(window, epoch);
        REQUIRE(own[0] == lefts && own[1] == lefts + 7 && got == 100 * ring->right + epoch,
                "epoch %d put %ld, summed %ld and got %ld", epoch, own[0], own[1], got);
    }
}

void check_windows(struct ring ring)
{
    on_each_flavor(ring, 3 * sizeof(long), use_each_epoch);
}
