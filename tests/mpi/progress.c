/* MPI's progress rule: once a send has completed, its message arrives even if the sender makes no more MPI calls.
 *
 * Each even rank sends to the next rank. The receiver confirms outside MPI, by making a marker in the working
 * directory. This case must run first, so that its first message is the ranks' first contact. */
#include "cases.h"
#include <stdlib.h>
#include <unistd.h>

enum { MOST = 2000 };

static const struct scene {
    const char *name;
    int immediate; /* calls of MPI_Isend */
    int blocking;  /* calls of MPI_Send after them; if 0, the sender waits for its MPI_Isend calls */
    int size;
    bool late; /* the receiver stays out of MPI at first, so that the sender runs out of credit */
} scenes[] = {
    {"first contact", 0, 1, 8, false},
    {"a single send", 0, 1, 8, false},
    {"two sends", 0, 2, 8, false},
    {"a run of sends", 0, 100, 8, false},
    {"a send after one immediate send", 1, 1, 8, false},
    {"a send after a burst", 64, 1, 8, false},
    {"a burst that was waited for", 64, 0, 8, false},
    {"a send after a burst of larger messages", 64, 1, 2000, false},
    {"a send of some pages", 0, 1, 20000, false},
    {"a large send", 0, 1, 1 << 20, false},
    {"a run of sends to a late receiver", 0, MOST, 8, true},
    {"a run of larger sends to a late receiver", 0, MOST, 3000, true},
    {"a send after a burst to a late receiver", MOST, 1, 200, true},
    {"a burst to a late receiver that was waited for", MOST, 0, 3000, true},
};

static bool is_even(void)
{
    return world.rank % 2 == 0;
}

static void send_and_stay_away(const struct scene *scene, char *buffer)
{
    static MPI_Request requests[MOST];
    fill(buffer, scene->size, scene->size);
    for (int i = 0; i < scene->immediate; i++)
        MPI_Isend(buffer, scene->size, MPI_BYTE, world.right, 0, world.comm, &requests[i]);
    for (int i = 0; i < scene->blocking; i++)
        MPI_Send(buffer, scene->size, MPI_BYTE, world.right, 0, world.comm);
    if (scene->blocking == 0)
        MPI_Waitall(scene->immediate, requests, MPI_STATUSES_IGNORE);
    end_scene(scene->name, SLEEPING, true);
    MPI_Waitall(scene->immediate, requests, MPI_STATUSES_IGNORE);
}

static void receive(const struct scene *scene, char *buffer)
{
    if (scene->late)
        usleep(50000);
    for (int i = 0; i < scene->immediate + scene->blocking; i++) {
        MPI_Recv(buffer, scene->size, MPI_BYTE, world.left, 0, world.comm, MPI_STATUS_IGNORE);
        REQUIRE(is_filled(buffer, scene->size, scene->size), "%s: wrong bytes in message %d", scene->name, i);
    }
    end_scene(scene->name, SLEEPING, false);
}

/* The same rule for the receiver: synchronous sends must complete even if the receiver makes no MPI call after
 * receiving them. */
static void receive_and_stay_away(int size)
{
    enum { SENDS = 4 };
    char *buffer = allocate(size);
    if (is_even()) {
        MPI_Request requests[SENDS];
        for (int i = 0; i < SENDS; i++)
            MPI_Issend(buffer, size, MPI_BYTE, world.right, i, world.comm, &requests[i]);
        MPI_Waitall(SENDS, requests, MPI_STATUSES_IGNORE);
    } else {
        /* Wait until every message has arrived. A small receive then makes no progress call, so its acknowledgement
         * must leave without one. */
        MPI_Probe(world.left, SENDS - 1, world.comm, MPI_STATUS_IGNORE);
        for (int i = 0; i < SENDS; i++)
            MPI_Recv(buffer, size, MPI_BYTE, world.left, i, world.comm, MPI_STATUS_IGNORE);
    }
    end_scene("synchronous sends", SLEEPING, !is_even());
    free(buffer);
}

/* A lock must be free once MPI_Win_unlock has returned, even if that rank makes no more MPI calls. Open MPI releases
 * the lock with two atomics, and waits for neither. */
static void unlock_and_stay_away(void)
{
    int word = 0;
    MPI_Comm pair;
    MPI_Win window = MPI_WIN_NULL;
    MPI_Comm_split(world.comm, world.rank / 2, 0, &pair);
    /* The pairs create their windows in turn. osc/rdma names a window's state file after the communicator's number,
     * which is the same in every pair, so windows created together would share a file. */
    for (int turn = 0; turn < world.ranks / 2; turn++) {
        if (turn == world.rank / 2)
            MPI_Win_create(&word, sizeof word, 1, MPI_INFO_NULL, pair, &window);
        MPI_Barrier(world.comm);
    }
    if (is_even()) {
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, pair, MPI_STATUS_IGNORE);
        MPI_Win_lock_all(0, window);
        MPI_Win_sync(window);
        REQUIRE(word == 1, "a shared lock was granted before the exclusive one ended");
        MPI_Win_unlock_all(window);
    } else {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
        MPI_Send(NULL, 0, MPI_BYTE, 0, 0, pair);
        MPI_Put(&(const int){1}, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
        MPI_Win_unlock(0, window);
    }
    end_scene("an unlock", SLEEPING, !is_even());
    MPI_Win_free(&window);
    MPI_Comm_free(&pair);
}

void test_progress(void)
{
    for (const struct scene *scene = scenes; scene < scenes + LENGTH(scenes); scene++) {
        char *buffer = allocate(scene->size);
        if (is_even())
            send_and_stay_away(scene, buffer);
        else
            receive(scene, buffer);
        free(buffer);
    }
    receive_and_stay_away(8);
    receive_and_stay_away(1 << 20);
    unlock_and_stay_away();
}
