/* Threads that share a window. Each puts and gets on its own context, and any thread's synchronisation covers all. */
#include "win.h"
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 3, SLOT = 100000, ROOM = 2 * THREADS * SLOT, TURNS = 10 };

static struct worker {
    const struct window *window;
    int index, size;
    pthread_t thread;
    char sent[SLOT], got[SLOT];
} workers[THREADS];

static void run_workers(const struct window *window, void *(*work)(void *), int size)
{
    for (int i = 0; i < THREADS; i++) {
        workers[i].window = window, workers[i].index = i, workers[i].size = size;
        REQUIRE(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0, "cannot start a thread");
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
}

static void *post_and_exit(void *argument)
{
    struct worker *worker = argument;
    const struct window *window = worker->window;
    int rank = window->ring.right, size = worker->size;
    MPI_Aint place = window->starts[rank] + 2 * worker->index * SLOT;
    fill(worker->sent, size, size + worker->index);
    memset(worker->got, 0, size);
    MPI_Get(worker->got, size, MPI_BYTE, rank, place + SLOT, size, MPI_BYTE, window->win);
    MPI_Put(worker->sent, size, MPI_BYTE, rank, place, size, MPI_BYTE, window->win);
    return NULL;
}

static void require_done(const struct window *window, enum epoch epoch, int size)
{
    for (int i = 0; i < THREADS; i++) {
        REQUIRE(is_filled(workers[i].got, size, -i), "epoch %d left thread %d's get of %d bytes", epoch, i, size);
        REQUIRE(is_filled(window->memory + 2 * i * SLOT, size, size + i), "epoch %d left thread %d's put of %d bytes",
                epoch, i, size);
    }
}

static void complete_for_others(const struct window *window, enum epoch epoch, int size, bool flushes)
{
    for (int i = 0; i < THREADS; i++) {
        memset(window->memory + 2 * i * SLOT, 0, size);
        fill(window->memory + (2 * i + 1) * SLOT, size, -i);
    }
    epoch_begin(window, epoch);
    run_workers(window, post_and_exit, size);
    if (flushes) {
        if (epoch == BY_LOCK_ALL)
            MPI_Win_flush_all(window->win);
        else
            MPI_Win_flush(window->ring.right, window->win);
        window_meet(window);
        require_done(window, epoch, size);
    }
    epoch_end(window, epoch);
    require_done(window, epoch, size);
}

/* Each thread has its own targets, since a process may hold only one lock on each. */
static void *count_under_locks(void *argument)
{
    const struct worker *worker = argument;
    const struct window *window = worker->window;
    for (int turn = 0; turn < TURNS; turn++) {
        for (int rank = worker->index; rank < window->ring.ranks; rank += THREADS) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window->win);
            long next = read_long(window, rank, 0) + 1;
            write_long(window, rank, 0, &next);
            MPI_Win_unlock(rank, window->win);
        }
    }
    return NULL;
}

static void share_among_threads(const struct window *window)
{
    run_workers(window, count_under_locks, 0);
    window_meet(window);
    REQUIRE(*longs_of(window) == TURNS * window->ring.ranks, "the counter is %ld", *longs_of(window));
    for (int i = 0; i < 2 * EPOCHS; i++)
        complete_for_others(window, i / 2, i % 2 ? SLOT : 8, i / 2 >= BY_SHARED_LOCK);
}

void test_win_threads(void)
{
    on_each_flavor(world, ROOM, share_among_threads);
}
