/* What locks keep apart, and whom they let in. */
#include "win.h"
#include <string.h>
#include <unistd.h>

enum { ROW = 2000, ROOM = ROW * sizeof(long), TURNS = 12 };

static void get_row(const struct window *window, int rank, long *row, int count)
{
    MPI_Get(row, count, MPI_LONG, rank, window->starts[rank], count, MPI_LONG, window->win);
}

static void require_even(const long *row, int count, const char *reader)
{
    for (int i = 1; i < count; i++)
        REQUIRE(row[i] == row[0], "%s saw %ld beside %ld, at %d", reader, row[i], row[0], i);
}

/* Adds one to each long of the row, in two halves with a flush between. */
static void raise_slowly(const struct window *window, int rank)
{
    long row[ROW];
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window->win);
    get_row(window, rank, row, ROW);
    MPI_Win_flush_local(rank, window->win);
    require_even(row, ROW, "a writer");
    for (int i = 0; i < ROW; i++)
        row[i]++;
    MPI_Put(row, ROW / 2, MPI_LONG, rank, window->starts[rank], ROW / 2, MPI_LONG, window->win);
    MPI_Win_flush(rank, window->win);
    MPI_Put(row, ROW / 2, MPI_LONG, rank, window->starts[rank] + ROOM / 2, ROW / 2, MPI_LONG, window->win);
    MPI_Win_unlock(rank, window->win);
}

/* This epoch is short enough to travel with its lock. It must never fall between the halves of a slow one. */
static void peek(const struct window *window, int rank, int type)
{
    long ends[2] = {-1, -2};
    MPI_Win_lock(type, rank, 0, window->win);
    get_row(window, rank, ends, 1);
    MPI_Get(&ends[1], 1, MPI_LONG, rank, window->starts[rank] + ROOM - 8, 1, MPI_LONG, window->win);
    MPI_Win_unlock(rank, window->win);
    require_even(ends, 2, "a short epoch");
}

static void read_under_lock_all(const struct window *window)
{
    long row[ROW];
    MPI_Win_lock_all(0, window->win);
    require_even(longs_of(window), ROW, "a load under MPI_Win_lock_all");
    for (int i = 1; i <= window->ring.ranks; i++) {
        int rank = (window->ring.rank + i) % window->ring.ranks;
        get_row(window, rank, row, ROW);
        MPI_Win_flush(rank, window->win);
        require_even(row, ROW, "MPI_Win_lock_all");
    }
    MPI_Win_unlock_all(window->win);
}

static void exclude(const struct window *window)
{
    const struct ring *ring = &window->ring;
    long total;
    for (int turn = 0; turn < TURNS; turn++) {
        int rank = turn / 3 % ring->ranks;
        raise_slowly(window, rank);
        peek(window, rank, turn % 2 ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE);
        if ((turn + ring->rank) % 3 == 0)
            read_under_lock_all(window);
    }
    window_meet(window);
    MPI_Allreduce(window->memory, &total, 1, MPI_LONG, MPI_SUM, ring->comm);
    REQUIRE(total == TURNS * ring->ranks, "%ld updates are left", total);
}

/* Ranks move amounts between two accounts, or add up all. Each takes its locks in ascending order, and uses them in
 * the opposite one. */
static void hold_several(const struct window *window)
{
    const struct ring *ring = &window->ring;
    for (int turn = 0; turn < TURNS && ring->ranks > 1; turn++) {
        int low = (turn + ring->rank) % (ring->ranks - 1), high = ring->ranks - 1;
        long amount = turn + 1, debit = -amount, sum = 0;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, low, 0, window->win);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, high, 0, window->win);
        add_long(window, high, 0, &amount);
        MPI_Win_flush(high, window->win);
        add_long(window, low, 0, &debit);
        MPI_Win_unlock(turn % 2 ? low : high, window->win);
        MPI_Win_unlock(turn % 2 ? high : low, window->win);
        if (turn % 3)
            continue;
        for (int rank = 0; rank < ring->ranks; rank++)
            MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, window->win);
        for (int rank = high; rank >= 0; rank--)
            sum += read_long(window, rank, 0);
        for (int rank = 0; rank < ring->ranks; rank++)
            MPI_Win_unlock(rank, window->win);
        REQUIRE(sum == 0, "the accounts add up to %ld", sum);
    }
}

/* Every rank names the locks of two windows in one order. Neighbours then use them in opposite orders. */
static void hold_in_two_windows(const struct window *first)
{
    const struct ring *ring = &first->ring;
    struct window second = window_open(*ring, first->flavor, sizeof(long));
    const struct window *both[] = {first, &second};
    for (int turn = 0; turn < TURNS; turn++) {
        for (int i = 0; i < 2; i++)
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, both[i]->win);
        for (int i = 0; i < 2; i++) {
            const struct window *used = both[(i + ring->rank) % 2];
            long next = read_long(used, 0, 0) + 1;
            write_long(used, 0, 0, &next);
            MPI_Win_flush(0, used->win);
        }
        for (int i = 0; i < 2; i++)
            MPI_Win_unlock(0, both[i]->win);
    }
    for (int i = 0; i < 2; i++) {
        window_meet(both[i]);
        REQUIRE(ring->rank || *longs_of(both[i]) == TURNS * ring->ranks, "window %d has lost an update", i);
    }
    window_close(&second);
}

/* All ranks are inside one shared lock at the barrier. A lock that is not checked must leave no trace in it. */
static void share_a_lock(const struct window *window)
{
    for (int round = 0; round < 4; round++) {
        int assertions = round < 2 ? MPI_MODE_NOCHECK : 0;
        if (round % 2)
            MPI_Win_lock_all(assertions, window->win);
        else
            MPI_Win_lock(MPI_LOCK_SHARED, 0, assertions, window->win);
        add_long(window, 0, 0, &(long){1});
        MPI_Win_flush(0, window->win);
        MPI_Barrier(window->ring.comm);
        REQUIRE(read_long(window, 0, 0) == (round + 1) * window->ring.ranks, "round %d has a wrong sum", round);
        if (round % 2)
            MPI_Win_unlock_all(window->win);
        else
            MPI_Win_unlock(0, window->win);
        MPI_Barrier(window->ring.comm);
    }
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window->win);
    REQUIRE(read_long(window, 0, 0) == 4 * window->ring.ranks, "the last sum is wrong");
    MPI_Win_unlock(0, window->win);
}

/* Each epoch takes a ticket, and leaves it in a number of places, whose old contents must all be the ticket before. The
 * epochs grow past what can travel with a lock. */
static void mix_in_epochs(const struct window *window)
{
    enum { TICKET, STAMP, SUMS, MOST = 300 };
    static const int lengths[] = {1, 2, 15, 16, 40, MOST};
    static const long one = 1;
    const struct ring *ring = &window->ring;
    MPI_Aint start = window->starts[0];
    long stamp = ring->rank + 1, total = 0;
    for (int turn = 0; turn < LENGTH(lengths); turn++) {
        long ticket = -1, swapped = -1, sums[MOST], got = -1;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window->win);
        MPI_Fetch_and_op(&one, &ticket, MPI_LONG, 0, start, MPI_SUM, window->win);
        write_long(window, 0, STAMP, &stamp);
        for (int i = 0; i < lengths[turn]; i++) {
            add_long(window, 0, SUMS, &one);
            MPI_Fetch_and_op(&one, &sums[i], MPI_LONG, 0, start + 8 * SUMS, MPI_SUM, window->win);
        }
        MPI_Compare_and_swap(&one, &(long){-1}, &swapped, MPI_LONG, 0, start + 8 * TICKET, window->win);
        MPI_Get(&got, 1, MPI_LONG, 0, start + ROOM - 8, 1, MPI_LONG, window->win);
        MPI_Win_unlock(0, window->win);
        REQUIRE(swapped == ticket + 1 && got == 0, "ticket %ld was followed by %ld, and a get by %ld", ticket, swapped,
                got);
        for (int i = 0; i < lengths[turn]; i++)
            REQUIRE(sums[i] == sums[0] + 2 * i && sums[i] % 2, "sum %d is %ld after %ld", i, sums[i], sums[0]);
        total += 2L * lengths[turn] * ring->ranks;
    }
    window_meet(window);
    long *own = longs_of(window);
    REQUIRE(ring->rank != 0 || (own[TICKET] == LENGTH(lengths) * ring->ranks && own[STAMP] && own[SUMS] == total),
            "the epochs left %ld, %ld and %ld", own[TICKET], own[STAMP], own[SUMS]);
}

static void play_all(const struct window *window)
{
    void (*const scenes[])(const struct window *) = {exclude, hold_several, hold_in_two_windows, share_a_lock,
                                                     mix_in_epochs};
    for (int i = 0; i < LENGTH(scenes); i++) {
        scenes[i](window);
        window_meet(window);
        memset(window->memory, 0, ROOM);
        window_meet(window);
    }
}

/* Rank 0 reads and waits for rank 2, which wants to read too but comes after the writer, rank 1. */
static void wait_for_a_later_reader(const struct window *window)
{
    int rank = world.rank;
    if (rank == 1 || rank == 2)
        MPI_Recv(NULL, 0, MPI_BYTE, rank - 1, 0, world.comm, MPI_STATUS_IGNORE);
    if (rank == 1)
        MPI_Send(NULL, 0, MPI_BYTE, 2, 0, world.comm);
    if (rank == 2)
        usleep(50000);
    if (rank > 2)
        return;
    MPI_Win_lock(rank == 1 ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, 0, 0, window->win);
    static const long one = 1;
    if (rank == 1)
        write_long(window, 0, 0, &one);
    REQUIRE(rank == 1 || read_long(window, 0, 0) == 0, "the writer came in beside a reader");
    MPI_Win_flush(0, window->win);
    if (rank != 1)
        MPI_Sendrecv(NULL, 0, MPI_BYTE, rank ? 0 : 1, 0, NULL, 0, MPI_BYTE, rank ? MPI_PROC_NULL : 2, 0, world.comm,
                     MPI_STATUS_IGNORE);
    MPI_Win_unlock(0, window->win);
}

void test_win_locks(void)
{
    on_each_flavor(world, ROOM, play_all);
    if (world.ranks >= 3) {
        struct window window = window_open(world, ALLOCATED, sizeof(long));
        wait_for_a_later_reader(&window);
        window_close(&window);
    }
}

enum { ENTRIES, HAS_COME };

/* A reader stays until another has entered, so that the lock is never free unless a waiting writer bars the next. */
static void wait_for_relief(const struct window *window)
{
    long entries = read_long(window, 0, ENTRIES);
    for (double end = MPI_Wtime() + 0.05; MPI_Wtime() < end && read_long(window, 0, ENTRIES) == entries;)
        continue;
}

/* The last rank asks for the lock while the others keep it busy in the opposite mode, until it has been inside. */
static void come_through_a_crowd(const struct window *window, int crowd_type, int own_type)
{
    const struct ring *ring = &window->ring;
    bool is_last = ring->rank == ring->ranks - 1;
    long turns = 0, has_come = false;
    for (int rank = 0; is_last && rank < ring->ranks - 1; rank++)
        MPI_Recv(NULL, 0, MPI_BYTE, rank, 0, ring->comm, MPI_STATUS_IGNORE);
    while (!has_come) {
        MPI_Win_lock(is_last ? own_type : crowd_type, 0, 0, window->win);
        add_long(window, 0, is_last ? HAS_COME : ENTRIES, &(long){1});
        has_come = read_long(window, 0, HAS_COME);
        if (!is_last && ++turns == 1)
            MPI_Send(NULL, 0, MPI_BYTE, ring->ranks - 1, 0, ring->comm);
        if (!has_come && crowd_type == MPI_LOCK_SHARED)
            wait_for_relief(window);
        MPI_Win_unlock(0, window->win);
    }
    MPI_Allreduce(MPI_IN_PLACE, &turns, 1, MPI_LONG, MPI_SUM, ring->comm);
    MPI_Win_sync(window->win);
    REQUIRE(ring->rank != 0 || longs_of(window)[ENTRIES] == turns, "some of %ld entries were lost", turns);
    memset(window->memory, 0, window->size);
    window_meet(window);
}

static void starve_nobody(const struct window *window)
{
    come_through_a_crowd(window, MPI_LOCK_SHARED, MPI_LOCK_EXCLUSIVE);
    come_through_a_crowd(window, MPI_LOCK_EXCLUSIVE, MPI_LOCK_SHARED);
    come_through_a_crowd(window, MPI_LOCK_EXCLUSIVE, MPI_LOCK_EXCLUSIVE);
}

/* Ranks 0 and 1 are in MPI_Win_lock_all, and a writer waits for each. Each then needs the other's lock, and must not
 * stay behind the writer for ever. */
static void pass_waiting_writers(void)
{
    struct window window = window_open(world, CREATED, sizeof(long));
    if (world.rank < 2)
        MPI_Win_lock_all(0, window.win);
    MPI_Barrier(world.comm);
    if (world.rank < 2) {
        usleep(100000);
        REQUIRE(read_long(&window, !world.rank, 0) == 0, "a writer entered beside MPI_Win_lock_all");
        MPI_Sendrecv(NULL, 0, MPI_BYTE, !world.rank, 0, NULL, 0, MPI_BYTE, !world.rank, 0, world.comm,
                     MPI_STATUS_IGNORE);
        MPI_Win_unlock_all(window.win);
    } else if (world.rank < 4) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, world.rank - 2, 0, window.win);
        write_long(&window, world.rank - 2, 0, &(long){1});
        MPI_Win_unlock(world.rank - 2, window.win);
    }
    window_meet(&window);
    REQUIRE(*longs_of(&window) == (world.rank < 2), "a writer never came in");
    window_close(&window);
}

/* An unfair lock makes this run until the deadline. */
void test_win_fairness(void)
{
    on_each_flavor(world, 2 * sizeof(long), starve_nobody);
    if (world.ranks >= 4)
        pass_waiting_writers();
}
