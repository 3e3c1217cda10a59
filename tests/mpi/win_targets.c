/* Targets that compute, are stopped or are lost, and how many packets an epoch takes. Rank 0 is the origin, and the
 * last rank the target. */
#include "win.h"
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TARGET (world.ranks - 1)

static void use_absent_target(const struct window *window)
{
    MPI_Aint place = window->starts[TARGET];
    char *sent = filled(LARGE, 1), *got = allocate(LARGE);
    long double old = -1;
    long swapped = -1;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET, 0, window->win);
    MPI_Fetch_and_op(&(long double){2}, &old, MPI_LONG_DOUBLE, TARGET, place + 16, MPI_SUM, window->win);
    MPI_Compare_and_swap(&(long){5}, &(long){0}, &swapped, MPI_LONG, TARGET, place, window->win);
    MPI_Win_unlock(TARGET, window->win);
    MPI_Win_lock_all(0, window->win);
    REQUIRE(old == 0 && swapped == 0 && read_long(window, TARGET, 0) == 5, "the small accesses went wrong");
    MPI_Put(got, LARGE, MPI_BYTE, TARGET, place, LARGE, MPI_BYTE, window->win);
    MPI_Win_flush(TARGET, window->win);
    MPI_Accumulate(sent, LARGE, MPI_BYTE, TARGET, place, LARGE, MPI_BYTE, MPI_BXOR, window->win);
    MPI_Win_flush(TARGET, window->win);
    MPI_Get(got, LARGE, MPI_BYTE, TARGET, place, LARGE, MPI_BYTE, window->win);
    MPI_Win_unlock_all(window->win);
    REQUIRE(is_filled(got, LARGE, 1), "the large accesses went wrong");
    free(sent);
    free(got);
}

static void compute_as_target(const struct window *window)
{
    if (world.rank == TARGET) {
        stay_away_until("passive epochs are over", COMPUTING);
        post_to(&world, 0, 0, window->win);
        mark("the target has posted");
        stay_away_until("an active epoch is over", COMPUTING);
        MPI_Win_wait(window->win);
    } else if (world.rank == 0) {
        char *got = allocate(LARGE);
        use_absent_target(window);
        mark("passive epochs are over");
        stay_away_until("the target has posted", SLEEPING);
        start_at(&world, TARGET, 0, window->win);
        MPI_Get(got, LARGE, MPI_BYTE, TARGET, window->starts[TARGET], LARGE, MPI_BYTE, window->win);
        MPI_Win_complete(window->win);
        REQUIRE(is_filled(got, LARGE, 1), "a get in an active epoch went wrong");
        mark("an active epoch is over");
        free(got);
    }
}

void test_win_absent(void)
{
    on_each_flavor(world, LARGE, compute_as_target);
}

static void stop(pid_t process)
{
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/%d/stat", process);
    REQUIRE(kill(process, SIGSTOP) == 0, "cannot stop the target");
    while (state != 'T') {
        FILE *file = fopen(path, "r");
        REQUIRE(file && fscanf(file, "%*d (%*[^)]) %c", &state) == 1, "cannot read %s", path);
        fclose(file);
        usleep(1000);
    }
}

/* A stopped target answers nothing, so whatever returns meanwhile has taken no round trip. */
static void need_no_answer(const struct window *window)
{
    static const long one = 1;
    pid_t target = getpid();
    if (world.rank == TARGET)
        post_to(&world, 0, 0, window->win);
    MPI_Bcast(&target, 1, MPI_INT, TARGET, world.comm);
    if (world.rank == 0) {
        start_at(&world, TARGET, 0, window->win);
        add_long(window, TARGET, 0, &one);
        /* Only the target knows whether an access to a dynamic window is in range. */
        if (window->flavor != DYNAMIC)
            stop(target);
        add_long(window, TARGET, 0, &one);
        MPI_Win_complete(window->win);
        kill(target, SIGCONT);
    } else if (world.rank == TARGET) {
        MPI_Win_wait(window->win);
    }
    window_meet(window);
    if (world.rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET, 0, window->win);
        REQUIRE(read_long(window, TARGET, 0) == 2, "the active epoch's sum is wrong");
        stop(target);
        MPI_Win_flush(TARGET, window->win);
        MPI_Win_flush_all(window->win);
        add_long(window, TARGET, 0, &one);
        MPI_Win_flush_local(TARGET, window->win);
        write_long(window, TARGET, 1, &one);
        MPI_Win_flush_local_all(window->win);
        kill(target, SIGCONT);
        MPI_Win_unlock(TARGET, window->win);
    }
    window_meet(window);
    REQUIRE(world.rank != TARGET || (longs_of(window)[0] == 3 && longs_of(window)[1] == 1), "an access was lost");
}

void test_win_stopped(void)
{
    on_each_flavor(world, 2 * sizeof(long), need_no_answer);
}

/* tests/mpi/windows.sh counts the packets of these two. */
enum { COUNTED = 400 };

void test_win_short_epochs(void)
{
    struct window window = window_open(world, CREATED, sizeof(long));
    for (long i = 1; i <= COUNTED && world.rank == 0; i++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET, 0, window.win);
        write_long(&window, TARGET, 0, &i);
        MPI_Win_unlock(TARGET, window.win);
    }
    window_meet(&window);
    REQUIRE(world.rank != TARGET || *longs_of(&window) == COUNTED, "the last put is missing");
    window_close(&window);
}

void test_win_local_flushes(void)
{
    struct window window = window_open(world, CREATED, (1 + COUNTED) * sizeof(long));
    epoch_begin(&window, BY_LOCK_ALL);
    for (long i = 1; i <= COUNTED && world.rank == 0; i++) {
        write_long(&window, TARGET, (int)i, &i);
        add_long(&window, TARGET, 0, &i);
        MPI_Win_flush_local(TARGET, window.win);
        if (i == 1)
            MPI_Win_flush(TARGET, window.win);
    }
    epoch_end(&window, BY_LOCK_ALL);
    for (long i = 0; i <= COUNTED && world.rank == TARGET; i++)
        REQUIRE(longs_of(&window)[i] == (i ? i : COUNTED * (COUNTED + 1) / 2), "long %ld is wrong", i);
    window_close(&window);
}

/* The target may die with its own lock held. It exits with 0, so that mpirun can be told to leave the others alone. */
static struct window lose_target(bool is_locked)
{
    struct window window = window_open(world, CREATED, sizeof(long));
    if (world.rank == TARGET && is_locked)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET, 0, window.win);
    MPI_Barrier(world.comm);
    if (world.rank == TARGET) {
        usleep(200000);
        mark("the last rank dies");
        _exit(0);
    }
    return window;
}

/* The job must end with an error in each of these. */
void test_win_loss_in_flush(void)
{
    struct window window = lose_target(false);
    MPI_Win_lock_all(0, window.win);
    for (;;) {
        add_long(&window, TARGET, 0, &(long){1});
        MPI_Win_flush(TARGET, window.win);
    }
}

void test_win_loss_in_lock(void)
{
    struct window window = lose_target(true);
    MPI_Win_lock(MPI_LOCK_SHARED, TARGET, 0, window.win);
    read_long(&window, TARGET, 0);
    REQUIRE(false, "a lock was granted without the dead rank");
}

void test_win_loss_in_start(void)
{
    struct window window = lose_target(false);
    start_at(&world, TARGET, 0, window.win);
    write_long(&window, TARGET, 0, &(long){1});
    MPI_Win_complete(window.win);
    REQUIRE(false, "an access epoch ended without the dead rank");
}

void test_win_loss_in_wait(void)
{
    struct window window = lose_target(false);
    post_to(&world, TARGET, 0, window.win);
    MPI_Win_wait(window.win);
    REQUIRE(false, "an exposure ended without the dead rank");
}
