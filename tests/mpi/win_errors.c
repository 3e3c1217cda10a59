/* Errors under MPI_ERRORS_RETURN. Each must reach its origin, touch nothing, and leave the window fit for use. */
#include "win.h"
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE_ERROR(class, call)                                          \
    do {                                                                    \
        int found = class_of(call);                                         \
        REQUIRE(found == (class), "%s gave %d, not " #class, #call, found); \
    } while (0)

enum { LONGS = 20000, ROOM = LONGS * sizeof(long) };
enum call { PUT, GET, ACCUMULATE, GET_ACCUMULATE, FETCH_AND_OP, COMPARE_SWAP, RPUT, RGET, RACCUMULATE, RFETCH, CALLS };

/* Accesses `count` longs, or one where the call has no count. */
static int attempt(MPI_Win win, enum call call, int rank, MPI_Aint place, int count, MPI_Datatype far)
{
    static long sent[LONGS + 1], fetched[LONGS + 1];
    MPI_Request request = MPI_REQUEST_NULL;
    int error, far_count = far == MPI_LONG ? count : 1;
    sent[0] = -1;
    switch (call) {
    case PUT:
        return MPI_Put(sent, count, MPI_LONG, rank, place, far_count, far, win);
    case GET:
        return MPI_Get(fetched, count, MPI_LONG, rank, place, far_count, far, win);
    case ACCUMULATE:
        return MPI_Accumulate(sent, count, MPI_LONG, rank, place, far_count, far, MPI_SUM, win);
    case GET_ACCUMULATE:
        return MPI_Get_accumulate(sent, count, MPI_LONG, fetched, count, MPI_LONG, rank, place, far_count, far, MPI_SUM,
                                  win);
    case FETCH_AND_OP:
        return MPI_Fetch_and_op(sent, fetched, MPI_LONG, rank, place, MPI_SUM, win);
    case COMPARE_SWAP:
        return MPI_Compare_and_swap(sent, &sent[1], fetched, MPI_LONG, rank, place, win);
    case RPUT:
        error = MPI_Rput(sent, count, MPI_LONG, rank, place, far_count, far, win, &request);
        break;
    case RGET:
        error = MPI_Rget(fetched, count, MPI_LONG, rank, place, far_count, far, win, &request);
        break;
    case RACCUMULATE:
        error = MPI_Raccumulate(sent, count, MPI_LONG, rank, place, far_count, far, MPI_SUM, win, &request);
        break;
    default:
        error = MPI_Rget_accumulate(sent, count, MPI_LONG, fetched, count, MPI_LONG, rank, place, far_count, far,
                                    MPI_SUM, win, &request);
    }
    return error ? error : MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void require_fit(const struct window *window)
{
    for (size_t i = 0; i < window->size; i++)
        REQUIRE(!window->memory[i], "a refused access changed byte %zu", i);
    epoch_begin(window, BY_LOCK);
    REQUIRE_ERROR(MPI_SUCCESS, attempt(window->win, PUT, window->ring.right,
                                       window->starts[window->ring.right] + ROOM - 8, 1, MPI_LONG));
    REQUIRE_ERROR(MPI_SUCCESS, epoch_end(window, BY_LOCK));
    REQUIRE(longs_of(window)[LONGS - 1] == -1, "the window is of no use after errors");
}

static void reach_outside(const struct window *window)
{
    MPI_Datatype below, beyond;
    MPI_Type_create_hindexed_block(1, 1, (MPI_Aint[]){-8}, MPI_LONG, &below);
    MPI_Type_vector(2, 1, LONGS, MPI_LONG, &beyond);
    MPI_Type_commit(&below);
    MPI_Type_commit(&beyond);
    /* Only a dynamic window may take the part of an access that is in range. There, that part adds or writes zeros. */
    const struct {
        MPI_Aint offset;
        int count;
        MPI_Datatype type;
    } misses[] = {{ROOM, 1, MPI_LONG}, {ROOM - 7, 1, MPI_LONG}, {INT64_MAX / 2, 1, MPI_LONG},
                  {0, 1, below},       {8, LONGS, MPI_LONG},    {8, 2, beyond}};
    int rank = window->ring.right;
    MPI_Win_set_errhandler(window->win, MPI_ERRORS_RETURN);
    for (int i = 0; i < CALLS * LENGTH(misses); i++) {
        enum call call = i / LENGTH(misses);
        enum epoch epoch = call < RPUT ? (i + window->flavor) % EPOCHS : BY_LOCK + (i + call) % 3;
        int miss = i % LENGTH(misses);
        if ((call == FETCH_AND_OP || call == COMPARE_SWAP) && miss > 2)
            continue;
        epoch_begin(window, epoch);
        int error = attempt(window->win, call, rank, window->starts[rank] + misses[miss].offset, misses[miss].count,
                            misses[miss].type);
        if (!error && epoch >= BY_LOCK && i % 4 == 0)
            error = MPI_Win_flush(rank, window->win);
        int last = epoch_end(window, epoch);
        REQUIRE(class_of(error ? error : last) == MPI_ERR_RMA_RANGE, "call %d with miss %d in epoch %d gave %d and %d",
                call, miss, epoch, error, last);
    }
    if (window->flavor == DYNAMIC)
        longs_of(window)[1] = 0;
    require_fit(window);
    MPI_Type_free(&below);
    MPI_Type_free(&beyond);
}

/* Only the window that had the fault may report it. */
static void keep_errors_apart(void)
{
    struct window faulty = window_open(world, DYNAMIC, 8), sound = window_open(world, CREATED, 8);
    MPI_Win_set_errhandler(faulty.win, MPI_ERRORS_RETURN);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, faulty.win);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, sound.win);
    int error = attempt(faulty.win, PUT, world.right, faulty.starts[world.right] + 8, 1, MPI_LONG);
    write_long(&sound, world.right, 0, &(long){1});
    MPI_Win_unlock_all(sound.win);
    REQUIRE_ERROR(MPI_ERR_RMA_RANGE, error ? error : MPI_Win_flush_all(faulty.win));
    REQUIRE_ERROR(MPI_SUCCESS, MPI_Win_unlock_all(faulty.win));
    window_close(&faulty);
    window_close(&sound);
}

void test_win_ranges(void)
{
    on_each_flavor(world, ROOM, reach_outside);
    keep_errors_apart();
}

static void require_closed(const struct window *window, int rank)
{
    for (enum call call = PUT; call < CALLS; call++)
        REQUIRE_ERROR(MPI_ERR_RMA_SYNC, attempt(window->win, call, rank, window->starts[rank], 1, MPI_LONG));
}

static void require_no_epoch(const struct window *window)
{
    MPI_Win win = window->win;
    int rank = window->ring.right;
    require_closed(window, rank);
    REQUIRE_ERROR(MPI_ERR_RMA_SYNC, MPI_Win_unlock(rank, win));
    REQUIRE_ERROR(MPI_ERR_RMA_SYNC, MPI_Win_unlock_all(win));
    REQUIRE_ERROR(MPI_ERR_RMA_SYNC, MPI_Win_flush(rank, win));
    REQUIRE_ERROR(MPI_ERR_RMA_SYNC, MPI_Win_flush_all(win));
    REQUIRE_ERROR(MPI_ERR_RMA_SYNC, MPI_Win_flush_local(rank, win));
    REQUIRE_ERROR(MPI_ERR_RMA_SYNC, MPI_Win_flush_local_all(win));
    REQUIRE_ERROR(MPI_ERR_RMA_SYNC, MPI_Win_complete(win));
    REQUIRE_ERROR(MPI_ERR_RMA_SYNC, MPI_Win_wait(win));
    REQUIRE_ERROR(MPI_ERR_RMA_SYNC, MPI_Win_test(win, &(int){0}));
}

/* Each epoch has an access, which opens the short way to its target. That must close with the epoch. */
static void mix_epochs(const struct window *window)
{
    const struct ring *ring = &window->ring;
    MPI_Win win = window->win;
    require_no_epoch(window);
    for (enum epoch epoch = BY_FENCE; epoch < EPOCHS; epoch++) {
        epoch_begin(window, epoch);
        REQUIRE_ERROR(MPI_SUCCESS, attempt(win, GET, ring->right, window->starts[ring->right], LONGS, MPI_LONG));
        if (epoch != BY_FENCE) {
            REQUIRE_ERROR(MPI_ERR_RMA_SYNC, MPI_Win_lock(MPI_LOCK_SHARED, ring->right, 0, win));
            REQUIRE_ERROR(MPI_ERR_RMA_SYNC, MPI_Win_lock_all(0, win));
            REQUIRE_ERROR(MPI_ERR_RMA_SYNC, start_at(ring, ring->right, 0, win));
            REQUIRE_ERROR(MPI_ERR_RMA_SYNC, MPI_Win_fence(0, win));
        }
        if (epoch == BY_POST)
            REQUIRE_ERROR(MPI_ERR_RMA_SYNC, post_to(ring, ring->left, 0, win));
        if (epoch == BY_LOCK_ALL)
            REQUIRE_ERROR(MPI_ERR_RMA_SYNC, MPI_Win_unlock(ring->right, win));
        else
            REQUIRE_ERROR(MPI_ERR_RMA_SYNC, MPI_Win_unlock_all(win));
        if (epoch != BY_FENCE && epoch != BY_LOCK_ALL && ring->ranks > 1)
            require_closed(window, ring->rank);
        REQUIRE_ERROR(MPI_SUCCESS, epoch_end(window, epoch));
        require_no_epoch(window);
    }
}

static void pass_bad_arguments(const struct window *window)
{
    MPI_Win win = window->win;
    int rank = window->ring.right;
    MPI_Aint place = window->starts[rank];
    double pair[2] = {1, 1}, old[2];
    epoch_begin(window, BY_LOCK_ALL);
    REQUIRE_ERROR(MPI_ERR_RANK, attempt(win, PUT, window->ring.ranks, place, 1, MPI_LONG));
    REQUIRE_ERROR(MPI_ERR_RANK, MPI_Win_flush(window->ring.ranks, win));
    REQUIRE_ERROR(MPI_ERR_RANK, MPI_Win_flush_local(-1, win));
    REQUIRE_ERROR(MPI_ERR_TRUNCATE, MPI_Put(pair, 2, MPI_DOUBLE, rank, place, 1, MPI_DOUBLE, win));
    REQUIRE_ERROR(MPI_ERR_TRUNCATE, MPI_Get(old, 1, MPI_DOUBLE, rank, place, 2, MPI_DOUBLE, win));
    REQUIRE_ERROR(MPI_ERR_OP, MPI_Accumulate(pair, 1, MPI_DOUBLE, rank, place, 1, MPI_DOUBLE, MPI_BAND, win));
    REQUIRE_ERROR(MPI_ERR_OP, MPI_Accumulate(pair, 1, MPI_DOUBLE, rank, place, 1, MPI_DOUBLE, MPI_NO_OP, win));
    REQUIRE_ERROR(MPI_ERR_OP, MPI_Fetch_and_op(pair, old, MPI_DOUBLE, rank, place, MPI_MAXLOC, win));
    REQUIRE_ERROR(MPI_ERR_TYPE, MPI_Compare_and_swap(pair, pair, old, MPI_DOUBLE_INT, rank, place, win));
    REQUIRE_ERROR(MPI_SUCCESS, epoch_end(window, BY_LOCK_ALL));
    if (window->flavor == DYNAMIC) {
        REQUIRE_ERROR(MPI_ERR_BASE, MPI_Win_detach(win, window->memory + 1));
    } else {
        REQUIRE_ERROR(MPI_ERR_RMA_FLAVOR, MPI_Win_attach(win, pair, sizeof pair));
        REQUIRE_ERROR(MPI_ERR_RMA_FLAVOR, MPI_Win_detach(win, pair));
    }
    if (window->flavor != SHARED)
        REQUIRE_ERROR(MPI_ERR_RMA_FLAVOR, MPI_Win_shared_query(win, 0, &place, &rank, &(void *){NULL}));
}

static void misuse(const struct window *window)
{
    MPI_Win_set_errhandler(window->win, MPI_ERRORS_RETURN);
    mix_epochs(window);
    pass_bad_arguments(window);
    require_fit(window);
}

/* One rank asks for more than there is, and all must fail. */
static void ask_too_much(void)
{
    MPI_Comm forgiving = forgiving_copy(world.comm);
    MPI_Aint size = world.rank == world.ranks - 1 ? (MPI_Aint)1 << 60 : 8;
    MPI_Win win;
    REQUIRE(MPI_Win_allocate(size, 1, MPI_INFO_NULL, forgiving, &(void *){NULL}, &win) != MPI_SUCCESS,
            "a window was made without one rank's memory");
    MPI_Comm_free(&forgiving);
}

void test_win_errors(void)
{
    ask_too_much();
    on_each_flavor(world, ROOM, misuse);
}
