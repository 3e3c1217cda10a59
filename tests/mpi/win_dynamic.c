/* Regions of a dynamic window that touch, come and go. */
#include "win.h"
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { PART = 100000, PARTS = 3, ROOM = PARTS * PART };

/* Returns the address of the right neighbour's buffer. */
static MPI_Aint exchange_addresses(const void *own)
{
    MPI_Aint address;
    MPI_Get_address(own, &address);
    MPI_Sendrecv_replace(&address, 1, MPI_AINT, world.left, 0, world.right, 0, world.comm, MPI_STATUS_IGNORE);
    return address;
}

/* Writes bytes, and reads them back by a get and by an accumulate. Returns the class of the first error. */
static int write_and_read(MPI_Win win, MPI_Aint place, int size, int seed)
{
    char *sent = filled(size, seed), *got = allocate(size), *fetched = allocate(size);
    MPI_Win_lock(MPI_LOCK_SHARED, world.right, 0, win);
    int error = MPI_Put(sent, size, MPI_BYTE, world.right, place, size, MPI_BYTE, win);
    error = error ? error : MPI_Win_flush(world.right, win);
    error = error ? error : MPI_Get(got, size, MPI_BYTE, world.right, place, size, MPI_BYTE, win);
    error = error ? error
                  : MPI_Get_accumulate(NULL, 0, MPI_BYTE, fetched, size, MPI_BYTE, world.right, place, size, MPI_BYTE,
                                       MPI_NO_OP, win);
    int last = MPI_Win_unlock(world.right, win);
    error = error ? error : last;
    REQUIRE(error || (is_filled(got, size, seed) && is_filled(fetched, size, seed)), "%d bytes came back wrong", size);
    free(sent);
    free(got);
    free(fetched);
    return class_of(error);
}

static void expect_access(const struct window *window, const char *own, MPI_Aint far, int offset, int size, int class)
{
    static int seed;
    window_meet(window);
    int found = write_and_read(window->win, far + offset, size, ++seed);
    window_meet(window);
    REQUIRE(found == class, "%d bytes at %d gave %d, not %d", size, offset, found, class);
    REQUIRE(is_filled(own + offset, size, seed) == !class, "%d bytes at %d are wrong in the target", size, offset);
}

static void span_regions(const struct window *window)
{
    char *own = allocate(ROOM);
    MPI_Aint far = exchange_addresses(own);
    for (int i = 0; i < PARTS; i++)
        MPI_Win_attach(window->win, own + (i + 1) % PARTS * PART, PART);
    expect_access(window, own, far, PART - 3, 8, MPI_SUCCESS);
    expect_access(window, own, far, PART - 5000, 10000, MPI_SUCCESS);
    expect_access(window, own, far, 0, ROOM, MPI_SUCCESS);
    MPI_Win_detach(window->win, own + PART);
    expect_access(window, own, far, PART - 3, 8, MPI_ERR_RMA_RANGE);
    expect_access(window, own, far, 0, ROOM, MPI_ERR_RMA_RANGE);
    expect_access(window, own, far, 2 * PART, PART, MPI_SUCCESS);
    MPI_Win_detach(window->win, own);
    MPI_Win_detach(window->win, own + 2 * PART);
    free(own);
}

/* New pages take the place of the old, so a key that an origin had kept would lead astray. */
static void reuse_an_address(const struct window *window)
{
    char *own = mmap(NULL, ROOM, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MPI_Aint far = exchange_addresses(own);
    for (int size = ROOM; size > 0; size -= PART) {
        REQUIRE(mmap(own, ROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == own,
                "cannot map new pages");
        MPI_Win_attach(window->win, own, size);
        expect_access(window, own, far, 0, size, MPI_SUCCESS);
        expect_access(window, own, far, size - 8, 8, MPI_SUCCESS);
        if (size < ROOM)
            expect_access(window, own, far, size, 8, MPI_ERR_RMA_RANGE);
        MPI_Win_detach(window->win, own);
        expect_access(window, own, far, 0, size == PART ? 8 : size, MPI_ERR_RMA_RANGE);
    }
    munmap(own, ROOM);
}

/* The regions stay attached, for MPI_Win_free to release. */
static void attach_many(const struct window *window)
{
    enum { REGIONS = 1000 };
    static long cells[REGIONS][2], values[REGIONS];
    MPI_Aint far = exchange_addresses(cells);
    MPI_Win_attach(window->win, values, 0);
    for (int i = 0; i < REGIONS; i++) {
        cells[i][0] = values[i] = i;
        REQUIRE(MPI_Win_attach(window->win, cells[i * 7 % REGIONS], sizeof(long)) == MPI_SUCCESS, "attach %d failed",
                i);
    }
    REQUIRE(MPI_Win_detach(window->win, values) == MPI_SUCCESS, "an empty region cannot be detached");
    epoch_begin(window, BY_FENCE);
    for (int i = 0; i < REGIONS; i++)
        MPI_Accumulate(&values[i], 1, MPI_LONG, world.right, far + i * (MPI_Aint)sizeof *cells, 1, MPI_LONG, MPI_SUM,
                       window->win);
    REQUIRE(epoch_end(window, BY_FENCE) == MPI_SUCCESS, "a region was missed");
    for (int i = 0; i < REGIONS; i++)
        REQUIRE(cells[i][0] == 2L * i && !cells[i][1], "region %d holds %ld", i, cells[i][0]);
}

void test_win_regions(void)
{
    struct window window = window_open(world, DYNAMIC, 8);
    MPI_Win_set_errhandler(window.win, MPI_ERRORS_RETURN);
    span_regions(&window);
    reuse_an_address(&window);
    attach_many(&window);
    window_close(&window);
}

/* Each rank attaches and detaches the neighbours of a region, while that is in use. It goes on until all are done. */
void test_win_churn(void)
{
    enum { ROUNDS = 30 };
    struct window window = window_open(world, DYNAMIC, 8);
    char *own = allocate(ROOM);
    MPI_Request end = MPI_REQUEST_NULL;
    MPI_Win_attach(window.win, own + PART, PART);
    MPI_Aint far = exchange_addresses(own + PART);
    for (int round = 0, is_over = false; !is_over; round++) {
        for (int i = 0; i < 20; i++) {
            MPI_Win_attach(window.win, own + i % 2 * 2 * PART, PART);
            if (round < ROUNDS && i == round % 20)
                write_and_read(window.win, far, protocol_sizes[round % (SIZES - 1)], round);
            MPI_Win_detach(window.win, own + i % 2 * 2 * PART);
        }
        if (round == ROUNDS)
            MPI_Ibarrier(world.comm, &end);
        if (round >= ROUNDS)
            MPI_Test(&end, &is_over, MPI_STATUS_IGNORE);
    }
    window_close(&window);
    free(own);
}
