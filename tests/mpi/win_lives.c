/* Making and freeing windows: their communicators, sizes, attributes and hints. */
#include "win.h"
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *attribute_of(MPI_Win win, int key)
{
    void *value;
    int found;
    MPI_Win_get_attr(win, key, &value, &found);
    REQUIRE(found, "attribute %d is missing", key);
    return value;
}

/* Each rank has a unit of its own, and every third has no memory. */
static void use_uneven_parts(enum flavor flavor)
{
    int unit = world.rank + 1, far_unit = world.right + 1;
    MPI_Aint size = world.rank % 3 == 1 ? 0 : 4 * unit;
    char *memory = flavor == CREATED && size ? allocate(size) : NULL, *sent = filled(far_unit, world.rank);
    MPI_Win win;
    if (flavor == CREATED)
        MPI_Win_create(memory, size, unit, MPI_INFO_NULL, world.comm, &win);
    else
        MPI_Win_allocate(size, unit, MPI_INFO_NULL, world.comm, &memory, &win);
    REQUIRE(attribute_of(win, MPI_WIN_BASE) == memory && *(MPI_Aint *)attribute_of(win, MPI_WIN_SIZE) == size &&
                *(int *)attribute_of(win, MPI_WIN_DISP_UNIT) == unit &&
                *(int *)attribute_of(win, MPI_WIN_MODEL) == MPI_WIN_UNIFIED,
            "flavor %d has wrong attributes", flavor);
    int count = world.right % 3 == 1 ? 0 : far_unit;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, world.right, 0, win);
    MPI_Put(sent, count, MPI_BYTE, world.right, count ? 3 : 0, count, MPI_BYTE, win);
    MPI_Put(sent, 1, MPI_BYTE, MPI_PROC_NULL, 0, 1, MPI_BYTE, win);
    MPI_Win_unlock(world.right, win);
    MPI_Win_fence(0, win);
    REQUIRE(!size || is_filled(memory + 3 * unit, unit, world.left), "flavor %d ignored the target's unit", flavor);
    MPI_Win_free(&win);
    if (flavor == CREATED)
        free(memory);
    free(sent);
}

/* Displacements are then addresses, as in programs from before dynamic windows. */
static void use_all_memory(void)
{
    long own[2] = {0}, sent[2] = {world.rank + 1, 7}, far_end = 0;
    MPI_Aint here, there;
    MPI_Win win;
    MPI_Get_address(own, &here);
    MPI_Sendrecv(&here, 1, MPI_AINT, world.left, 0, &there, 1, MPI_AINT, world.right, 0, world.comm, MPI_STATUS_IGNORE);
    MPI_Win_create(MPI_BOTTOM, PTRDIFF_MAX, 1, MPI_INFO_NULL, world.comm, &win);
    MPI_Win_fence(0, win);
    MPI_Put(sent, 1, MPI_LONG, world.right, there, 1, MPI_LONG, win);
    MPI_Accumulate(sent + 1, 1, MPI_LONG, world.right, there + (MPI_Aint)sizeof(long), 1, MPI_LONG, MPI_LOR, win);
    MPI_Win_fence(0, win);
    MPI_Get(&far_end, 1, MPI_LONG, world.right, there, 1, MPI_LONG, win);
    MPI_Win_fence(0, win);
    REQUIRE(own[0] == world.left + 1 && own[1] == 1 && far_end == sent[0], "a window from MPI_BOTTOM went wrong");
    MPI_Win_free(&win);
}

/* The parts make their windows at the same moment, and their ranks run backwards. */
void test_win_parts(void)
{
    MPI_Comm part;
    MPI_Comm_split(world.comm, world.rank % 2, -world.rank, &part);
    check_windows(world);
    check_windows(ring_of(part));
    check_windows(self);
    MPI_Comm_free(&part);
    use_uneven_parts(CREATED);
    use_uneven_parts(ALLOCATED);
    use_all_memory();
}

static MPI_Info info_with(const char *key, const char *value)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    return info;
}

/* The ranks whose bits are set in `empty` have no memory. */
static void share(struct ring host, bool is_contiguous, unsigned empty)
{
    MPI_Info info = info_with("alloc_shared_noncontig", is_contiguous ? "false" : "true");
    MPI_Aint own_size = empty >> host.rank & 1 ? 0 : 1001 + host.rank, size, first_size = 0;
    char *own, *part, *end = NULL, *first = NULL;
    int unit;
    MPI_Win win;
    MPI_Win_allocate_shared(own_size, host.rank + 1, info, host.comm, &own, &win);
    MPI_Info_free(&info);
    fill(own, own_size, host.rank);
    MPI_Win_fence(0, win);
    for (int rank = 0; rank < host.ranks; rank++) {
        MPI_Win_shared_query(win, rank, &size, &unit, &part);
        REQUIRE(size == (empty >> rank & 1 ? 0 : 1001 + rank) && unit == rank + 1, "rank %d has %ld bytes by %d", rank,
                (long)size, unit);
        if (!size)
            continue;
        REQUIRE(is_filled(part, size, rank) && (rank != host.rank || part == own), "rank %d's part is wrong", rank);
        REQUIRE(is_contiguous ? !end || part == end : (uintptr_t)part % getpagesize() == 0,
                "rank %d's part is misplaced, contiguous %d", rank, is_contiguous);
        end = part + size;
        if (!first)
            first = part, first_size = size;
    }
    MPI_Win_shared_query(win, MPI_PROC_NULL, &size, &unit, &part);
    REQUIRE(size == first_size && (!first || part == first), "MPI_PROC_NULL did not give the first part with memory");
    MPI_Win_free(&win);
}

/* A lock must also cover plain loads and stores. */
static void count_by_stores(struct ring host)
{
    enum { TURNS = 20 };
    struct window window = window_open(host, SHARED, sizeof(long));
    volatile long *counter;
    MPI_Win_shared_query(window.win, 0, &(MPI_Aint){0}, &(int){0}, (void *)&counter);
    for (int turn = 0; turn < TURNS; turn++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.win);
        long seen = *counter;
        usleep(100);
        *counter = seen + 1;
        MPI_Win_unlock(0, window.win);
    }
    window_meet(&window);
    REQUIRE(*counter == TURNS * host.ranks, "the counter is %ld", *counter);
    window_close(&window);
}

void test_win_shared(void)
{
    static const unsigned empties[] = {0, 1, 6, ~0U};
    struct ring host = host_of(world);
    for (int i = 0; i < 2 * LENGTH(empties); i++)
        share(host, i % 2, empties[i / 2]);
    count_by_stores(host);
    if (host.ranks < world.ranks) {
        MPI_Comm forgiving = forgiving_copy(world.comm);
        MPI_Win win;
        REQUIRE(MPI_Win_allocate_shared(8, 1, MPI_INFO_NULL, forgiving, &(void *){NULL}, &win) != MPI_SUCCESS,
                "hosts shared a window");
        MPI_Comm_free(&forgiving);
        check_windows(host);
    }
    MPI_Comm_free(&host.comm);
}

static void require_hint(MPI_Win win, const char *key, const char *expected)
{
    char value[64] = "";
    MPI_Info info;
    MPI_Win_get_info(win, &info);
    MPI_Info_get(info, key, sizeof value - 1, value, &(int){0});
    REQUIRE(strcmp(value, expected) == 0, "%s is \"%s\", not \"%s\"", key, value, expected);
    MPI_Info_free(&info);
}

void test_win_hints(void)
{
    static const struct {
        const char *key, *usual, *other;
    } hints[] = {{"no_locks", "false", "true"},
                 {"accumulate_ordering", "rar,raw,war,waw", "none"},
                 {"accumulate_ops", "same_op_no_op", "same_op"},
                 {"same_size", "false", "true"},
                 {"same_disp_unit", "false", "true"}};
    for (int i = 0; i < LENGTH(hints); i++) {
        MPI_Info other = info_with(hints[i].key, hints[i].other), usual = info_with(hints[i].key, hints[i].usual);
        MPI_Win win;
        MPI_Win_allocate(8, 1, other, world.comm, &(void *){NULL}, &win);
        MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
        for (int j = 0; j < LENGTH(hints); j++)
            require_hint(win, hints[j].key, i == j ? hints[j].other : hints[j].usual);
        if (i == 0)
            REQUIRE(class_of(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win)) == MPI_ERR_RMA_SYNC &&
                        class_of(MPI_Win_lock_all(0, win)) == MPI_ERR_RMA_SYNC,
                    "no_locks allowed a lock");
        MPI_Win_set_info(win, usual);
        require_hint(win, hints[i].key, hints[i].usual);
        REQUIRE(MPI_Win_lock_all(0, win) == MPI_SUCCESS && MPI_Win_unlock_all(win) == MPI_SUCCESS, "locks are refused");
        MPI_Win_free(&win);
        MPI_Info_free(&other);
        MPI_Info_free(&usual);
    }
}

/* The windows outlive their communicator, and all have an epoch open at once. */
void test_win_many(void)
{
    enum { WINDOWS = 90 };
    struct window windows[WINDOWS];
    long values[WINDOWS];
    MPI_Comm copy;
    MPI_Comm_dup(world.comm, &copy);
    for (int i = 0; i < WINDOWS; i++)
        windows[i] = window_open(ring_of(copy), i % SHARED, sizeof(long));
    MPI_Comm_free(&copy);
    for (int i = 0; i < WINDOWS; i++) {
        values[i] = i + 1;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, world.right, 0, windows[i].win);
        add_long(&windows[i], world.right, 0, &values[i]);
    }
    for (int i = 0; i < WINDOWS; i++)
        MPI_Win_unlock(world.right, windows[i].win);
    for (int i = 0; i < WINDOWS; i++) {
        MPI_Win_fence(0, windows[i].win);
        REQUIRE(*longs_of(&windows[i]) == i + 1, "window %d holds %ld", i, *longs_of(&windows[i]));
        window_close(&windows[i]);
    }
}

/* MPI_Finalize meets a window of each flavor, one of them still locked. */
void test_win_left(void)
{
    static struct window windows[FLAVORS];
    for (enum flavor flavor = CREATED; flavor < FLAVORS; flavor++) {
        struct window *window = &windows[flavor];
        *window = window_open(flavor == SHARED ? host_of(world) : world, flavor, sizeof(long));
        MPI_Win_lock_all(0, window->win);
        add_long(window, window->ring.right, 0, &(long){5});
        REQUIRE(read_long(window, window->ring.right, 0) == 5, "the sum is wrong");
        if (flavor != CREATED)
            MPI_Win_unlock_all(window->win);
    }
}
