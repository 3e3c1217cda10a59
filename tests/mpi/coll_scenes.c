/* Blocking collectives on communicators of every size, beside other work, and in trouble. */
#include "coll.h"
#include <dirent.h>
#include <malloc.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

/* Splits the world into `first_size` ranks and the rest, in an order that mixes the hosts. */
static struct ring shuffled_part(int first_size)
{
    MPI_Comm comm;
    MPI_Comm_split(world.comm, (world.rank + 1) % world.ranks < first_size, (world.rank * 7 + first_size) % 17, &comm);
    return ring_of(comm);
}

static void check_both(struct ring ring, int count, int variant)
{
    check_moves(ring, count, variant);
    check_reductions(ring, count, variant);
}

/* The largest count takes several turns through shared memory. */
void test_coll_values(void)
{
    static const int counts[] = {1, 0, 5, 301, 20011};
    grow_up(world.comm);
    for (int i = 0; i < LENGTH(counts); i++)
        for (int variant = i; variant < i + (counts[i] > 1 ? 2 : 1); variant++)
            check_both(world, counts[i], variant);
}

/* The parts have every size up to the world's. Their first calls are small, and go to Open MPI's own components. */
void test_coll_splits(void)
{
    for (int size = 0; size <= world.ranks / 2; size++) {
        struct ring part = shuffled_part(size);
        check_moves(part, 2, size);
        check_both(part, 3, size);
        check_both(part, 1501, size + 1);
        MPI_Comm_free(&part.comm);
    }
}

/* Rank 0 enters each barrier at once. The last rank enters it only after work that needs rank 0. */
void test_coll_beside(void)
{
    int last = world.ranks - 1, sum = 0, word = 0, one = 1;
    char *sent = filled(LARGE, 1), *received = allocate(LARGE);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Comm copy;
    MPI_Win window;
    grow_up(world.comm);
    if (world.rank == 0)
        MPI_Irecv(received, LARGE, MPI_BYTE, last, 0, world.comm, &request);
    else if (world.rank == last)
        MPI_Ssend(sent, LARGE, MPI_BYTE, 0, 0, world.comm);
    MPI_Barrier(world.comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    REQUIRE(world.rank != 0 || is_filled(received, LARGE, 1), "the message beside a barrier is wrong");

    for (int step = 0; step < 2; step++) {
        if (step == 0)
            MPI_Ireduce_scatter_block(sent, received, LARGE / MOST_RANKS, MPI_BYTE, MPI_BOR, world.comm, &request);
        else
            MPI_Comm_idup(world.comm, &copy, &request);
        if (world.rank == last)
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Barrier(world.comm);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    REQUIRE(memcmp(received, sent + (size_t)world.rank * (LARGE / MOST_RANKS), LARGE / MOST_RANKS) == 0,
            "the collective beside a barrier is wrong");
    grow_up(copy);
    MPI_Comm_free(&copy);

    MPI_Win_create(&word, sizeof word, 1, MPI_INFO_NULL, world.comm, &window);
    for (int i = 0; world.rank == last && i < 3; i++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
        MPI_Fetch_and_op(&one, &sum, MPI_INT, 0, 0, MPI_SUM, window);
        MPI_Win_unlock(0, window);
        REQUIRE(sum == i, "fetch %d beside a barrier gave %d", i, sum);
    }
    MPI_Barrier(world.comm);
    MPI_Win_free(&window);
    free(sent);
    free(received);
}

static void *check_in_thread(void *ring)
{
    check_both(*(struct ring *)ring, 3, 0);
    check_moves(*(struct ring *)ring, 5000, 1);
    for (int round = 0; round < 10; round++) {
        int sum = round;
        MPI_Request request;
        MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, ((struct ring *)ring)->comm, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        REQUIRE(sum == round * world.ranks, "a thread's sum %d is %d", round, sum);
    }
    return NULL;
}

void test_coll_threads(void)
{
    enum { THREADS = 3 };
    pthread_t threads[THREADS];
    struct ring rings[THREADS];
    for (int i = 0; i < THREADS; i++)
        rings[i] = shuffled_part(0);
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, check_in_thread, &rings[i]) == 0, "cannot start a thread");
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_free(&rings[i].comm);
}

static int count_segments(void)
{
    char line[512];
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    REQUIRE(maps, "cannot read the mappings");
    while (fgets(line, sizeof line, maps))
        count += strstr(line, "btlofi-team") != NULL;
    fclose(maps);
    return count;
}

/* This case needs a host with more than one rank. */
void test_coll_shared(void)
{
    grow_up(world.comm);
    REQUIRE(count_segments() > 0, "the world's team has no shared memory");
}

/* Calls `visit`, if there is one, for each open descriptor. Returns how many it accepted, or how many there are. */
static int count_descriptors(bool (*visit)(int))
{
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    REQUIRE(folder, "cannot list the descriptors");
    for (struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.' && (!visit || visit((int)strtol(entry->d_name, NULL, 10)));
    closedir(folder);
    return count;
}

/* The broadcast is too large to be handed down, so each communicator gets a team and shared memory. */
static void live(int lives)
{
    static char bytes[2000];
    for (int life = 0; life < lives; life++) {
        MPI_Comm comm;
        MPI_Comm_dup(world.comm, &comm);
        fill(bytes, sizeof bytes, life + world.rank);
        MPI_Bcast(bytes, sizeof bytes, MPI_BYTE, 0, comm);
        REQUIRE(is_filled(bytes, sizeof bytes, life), "wrong bytes in life %d", life);
        MPI_Comm_free(&comm);
    }
}

void test_coll_lives(void)
{
    live(1);
    int segments = count_segments(), descriptors = count_descriptors(NULL);
    live(50);
    REQUIRE(count_segments() == segments, "%d segments have become %d", segments, count_segments());
    REQUIRE(count_descriptors(NULL) < descriptors + 25, "descriptors have leaked");
}

/* The heap may grow by the PML's records of ids that are not released yet, but by less than a team for each life. */
void test_coll_many_lives(void)
{
    enum { LIVES = 2000, BYTES_PER_LIFE = 256 };
    live(100);
    size_t heap = mallinfo2().uordblks;
    int segments = count_segments();
    live(LIVES);
    REQUIRE(count_segments() == segments, "%d segments have become %d", segments, count_segments());
    REQUIRE(mallinfo2().uordblks < heap + (size_t)LIVES * BYTES_PER_LIFE, "the heap has grown from %zu to %zu bytes",
            heap, mallinfo2().uordblks);
}

/* tests/mpi/run counts the messages that these calls take. */
void test_coll_barriers(void)
{
    for (int i = 0; i < 200; i++)
        MPI_Barrier(world.comm);
}

/* The pair has a gap, so the coll component always hands this call down. */
void test_coll_handed_down(void)
{
    struct {
        double value;
        int rank;
    } best = {world.rank, world.rank};
    MPI_Allreduce(MPI_IN_PLACE, &best, 1, MPI_DOUBLE_INT, MPI_MAXLOC, world.comm);
    REQUIRE(best.rank == world.ranks - 1, "the greatest value is that of rank %d", best.rank);
}

void test_coll_death(void)
{
    grow_up(world.comm);
    if (world.rank == world.ranks - 1) {
        mark("the last rank dies");
        raise(SIGKILL);
    }
    MPI_Barrier(world.comm);
    fprintf(stderr, "a barrier ended without the dead rank\n");
}

/* Resets one of this process's own TCP connections, unless it leads to the launcher. */
static bool reset(int descriptor)
{
    struct sockaddr_in peer = {0};
    const char *launcher = getenv("PMIX_SERVER_URI2");
    REQUIRE(launcher && strrchr(launcher, ':'), "the launcher's port is unknown");
    return getpeername(descriptor, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.sin_family == AF_INET && ntohs(peer.sin_port) != strtol(strrchr(launcher, ':') + 1, NULL, 10) &&
           connect(descriptor, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr)) == 0;
}

int reset_connections(void)
{
    return count_descriptors(reset);
}

/* Each rank in turn resets its connections, while the others have gone ahead into the next collective. */
void test_coll_resets(void)
{
    int resets = 0;
    check_moves(world, 20000, 0);
    for (int turn = 0; turn < world.ranks; turn++) {
        if (world.rank == turn)
            resets = reset_connections();
        check_moves(world, 20000, turn);
        check_reductions(world, 300, turn);
    }
    MPI_Allreduce(MPI_IN_PLACE, &resets, 1, MPI_INT, MPI_SUM, world.comm);
    REQUIRE(resets > 0, "there was no connection to reset");
}
