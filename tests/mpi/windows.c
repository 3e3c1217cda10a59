/* Put and get under each synchronisation mode, on MPI_COMM_WORLD and MPI_COMM_SELF. */
#include "win.h"
#include <stdlib.h>
#include <string.h>

/* Transfers start at an odd offset, and the bytes on both sides must stay zero. */
enum { OFFSET = 3, LARGEST = (1 << 20) + 5, ROOM = OFFSET + LARGEST + 1 };
static const int sizes[] = {1, 8, 1000, 5000, 70000, LARGEST};

enum mode { FENCE, POST_START, LOCK_EXCLUSIVE, LOCK_SHARED, LOCK_ALL, FLUSH, FLUSH_LOCAL, REQUEST, MODES };

struct access {
    const struct ring *ring;
    MPI_Win window;
    MPI_Aint place; /* where the transfer starts in the right neighbour's window */
    enum mode mode;
};

static void begin_epoch(const struct access *access)
{
    const struct ring *ring = access->ring;
    if (access->mode == FENCE) {
        MPI_Win_fence(MPI_MODE_NOPRECEDE, access->window);
    } else if (access->mode == POST_START) {
        post_to(ring, ring->left, 0, access->window);
        start_at(ring, ring->right, 0, access->window);
    } else {
        MPI_Barrier(ring->comm);
        if (access->mode == LOCK_EXCLUSIVE || access->mode == LOCK_SHARED)
            MPI_Win_lock(access->mode == LOCK_SHARED ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, ring->right, 0,
                         access->window);
        else
            MPI_Win_lock_all(0, access->window);
    }
}

/* Completes the operation as its synchronisation mode requires. After FLUSH_LOCAL or REQUEST a put may not have reached
 * its target yet; after the other modes it has. */
static void complete(const struct access *access, MPI_Request *request)
{
    switch (access->mode) {
    case FENCE:
        MPI_Win_fence(MPI_MODE_NOSUCCEED, access->window);
        break;
    case POST_START:
        MPI_Win_complete(access->window);
        MPI_Win_wait(access->window);
        break;
    case LOCK_EXCLUSIVE:
    case LOCK_SHARED:
        MPI_Win_unlock(access->ring->right, access->window);
        break;
    case LOCK_ALL:
        MPI_Win_unlock_all(access->window);
        break;
    case FLUSH:
        MPI_Win_flush(access->ring->right, access->window);
        break;
    case FLUSH_LOCAL:
        MPI_Win_flush_local(access->ring->right, access->window);
        break;
    default:
        MPI_Wait(request, MPI_STATUS_IGNORE);
    }
}

static void end_epoch(const struct access *access)
{
    if (access->mode >= FLUSH)
        MPI_Win_unlock_all(access->window);
}

static void put_and_get_back(const struct access *access, char *exposed, int size)
{
    const struct ring *ring = access->ring;
    int seed = size + (int)access->mode * ring->ranks;
    char *buffer = allocate(size);
    MPI_Request request = MPI_REQUEST_NULL;
    memset(exposed, 0, OFFSET + size + 1);
    fill(buffer, size, seed + ring->rank);

    begin_epoch(access);
    if (access->mode == REQUEST)
        MPI_Rput(buffer, size, MPI_BYTE, ring->right, access->place, size, MPI_BYTE, access->window, &request);
    else
        MPI_Put(buffer, size, MPI_BYTE, ring->right, access->place, size, MPI_BYTE, access->window);
    complete(access, &request);
    memset(buffer, 0, size);
    if (access->mode > FLUSH)
        MPI_Win_flush_all(access->window);
    if (access->mode > POST_START)
        MPI_Barrier(ring->comm);
    REQUIRE(is_filled(exposed + OFFSET, size, seed + ring->left) && !exposed[OFFSET - 1] && !exposed[OFFSET + size],
            "put of %d bytes in mode %d among %d ranks", size, access->mode, ring->ranks);
    end_epoch(access);

    begin_epoch(access);
    if (access->mode == REQUEST)
        MPI_Rget(buffer, size, MPI_BYTE, ring->right, access->place, size, MPI_BYTE, access->window, &request);
    else
        MPI_Get(buffer, size, MPI_BYTE, ring->right, access->place, size, MPI_BYTE, access->window);
    complete(access, &request);
    REQUIRE(is_filled(buffer, size, seed + ring->rank), "get of %d bytes in mode %d among %d ranks", size, access->mode,
            ring->ranks);
    end_epoch(access);
    MPI_Barrier(ring->comm);
    free(buffer);
}

static void try_each_mode(struct access *access, char *exposed)
{
    for (access->mode = FENCE; access->mode < MODES; access->mode++)
        for (int i = 0; i < LENGTH(sizes); i++)
            put_and_get_back(access, exposed, sizes[i]);
}

static void use_created_window(const struct ring *ring)
{
    struct access access = {.ring = ring, .place = OFFSET};
    char *exposed = allocate(ROOM);
    MPI_Win_create(exposed, ROOM, 1, MPI_INFO_NULL, ring->comm, &access.window);
    try_each_mode(&access, exposed);
    MPI_Win_free(&access.window);
    free(exposed);
}

static void use_window(const struct window *window)
{
    const struct ring *ring = &window->ring;
    try_each_mode(&(struct access){ring, window->win, window->starts[ring->right] + OFFSET, FENCE}, window->memory);
}

void test_win_modes(void)
{
    on_each_flavor(world, ROOM, use_window);
}

void test_dynamic(void)
{
    const struct ring *ring = &world;
    struct access access = {.ring = ring};
    char *exposed = allocate(ROOM);
    MPI_Aint mine;
    MPI_Win_create_dynamic(MPI_INFO_NULL, ring->comm, &access.window);
    MPI_Win_attach(access.window, exposed, ROOM);
    MPI_Get_address(exposed + OFFSET, &mine);
    MPI_Sendrecv(&mine, 1, MPI_AINT, ring->left, 0, &access.place, 1, MPI_AINT, ring->right, 0, ring->comm,
                 MPI_STATUS_IGNORE);
    try_each_mode(&access, exposed);
    MPI_Win_detach(access.window, exposed);
    MPI_Win_free(&access.window);
    free(exposed);
}

/* Rank 1 attaches and detaches a page again and again, while rank 0 reads a higher one that stays attached. Each change
 * moves that page's key in the table from which osc/rdma takes it. */
void test_attach_race(void)
{
    enum { PAGE = 4096 };
    char *low = aligned_alloc(PAGE, 3 * PAGE);
    long *high = (long *)(low + 2 * PAGE), word;
    MPI_Aint place;
    MPI_Request end;
    MPI_Win window;
    *high = 42;
    MPI_Win_create_dynamic(MPI_INFO_NULL, world.comm, &window);
    MPI_Win_attach(window, high, sizeof *high);
    MPI_Get_address(high, &place);
    MPI_Bcast(&place, 1, MPI_AINT, 1, world.comm);
    if (world.rank == 0) {
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window);
        double limit = MPI_Wtime() + 1;
        for (int read = 0; MPI_Wtime() < limit; read++) {
            word = 0;
            if (read % 2)
                MPI_Get(&word, 1, MPI_LONG, 1, place, 1, MPI_LONG, window);
            else
                MPI_Fetch_and_op(NULL, &word, MPI_LONG, 1, place, MPI_NO_OP, window);
            MPI_Win_flush(1, window);
            REQUIRE(word == 42, "read %d gave %ld", read, word);
        }
        MPI_Win_unlock(1, window);
    }
    MPI_Ibarrier(world.comm, &end);
    for (int done = false; world.rank == 1 && !done;) {
        MPI_Win_attach(window, low, sizeof word);
        MPI_Test(&end, &done, MPI_STATUS_IGNORE);
        MPI_Win_detach(window, low);
    }
    MPI_Wait(&end, MPI_STATUS_IGNORE);
    MPI_Win_detach(window, high);
    MPI_Win_free(&window);
    free(low);
}

/* A read-modify-write under an exclusive lock must lose no update. Only rank 0's part of the window has any bytes. */
static void contend_for_a_lock(void)
{
    enum { TURNS = 40 };
    int counter = 0;
    MPI_Win window;
    MPI_Win_create(&counter, world.rank == 0 ? sizeof counter : 0, 1, MPI_INFO_NULL, world.comm, &window);
    for (int turn = 0; turn < TURNS; turn++) {
        int value;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
        MPI_Get(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
        MPI_Win_flush(0, window);
        value++;
        MPI_Put(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
        MPI_Win_unlock(0, window);
    }
    MPI_Win_free(&window);
    REQUIRE(world.rank != 0 || counter == TURNS * world.ranks, "the counter is %d", counter);
}

void test_windows(void)
{
    use_created_window(&world);
    use_created_window(&self);
    contend_for_a_lock();
}
