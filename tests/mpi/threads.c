/* MPI_THREAD_MULTIPLE: threads that send, that share one window, and whose requests another thread completes. */
#include "cases.h"
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

/* CROWD is more threads than the module has contexts, so that some threads must share a context. */
enum { THREADS = 4, CROWD = 20, ROUNDS = 24, BURST = 8, SLOT = 50000 };
static const int sizes[] = {8, 2000, 20000, 200000};

static void in_threads(int count, void *(*work)(void *))
{
    pthread_t threads[CROWD];
    int ids[CROWD];
    for (int i = 0; i < count; i++) {
        ids[i] = i;
        REQUIRE(pthread_create(&threads[i], NULL, work, &ids[i]) == 0, "cannot start a thread");
    }
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static int seed_of(int rank, int thread, int step)
{
    return (step * CROWD + thread) * world.ranks + rank;
}

static void exchange_burst(int thread, int size)
{
    MPI_Request requests[2 * BURST];
    char *sent = allocate((size_t)size * BURST), *received = allocate((size_t)size * BURST);
    fill(sent, (size_t)size * BURST, seed_of(world.rank, thread, size));
    for (int i = 0; i < BURST; i++) {
        MPI_Isend(sent + (size_t)size * i, size, MPI_BYTE, world.right, thread, world.comm, &requests[i]);
        MPI_Irecv(received + (size_t)size * i, size, MPI_BYTE, world.left, thread, world.comm, &requests[BURST + i]);
    }
    MPI_Waitall(2 * BURST, requests, MPI_STATUSES_IGNORE);
    REQUIRE(is_filled(received, (size_t)size * BURST, seed_of(world.left, thread, size)),
            "thread %d: wrong bytes in a burst of %d each", thread, size);
    free(sent);
    free(received);
}

static void *exchange_bursts(void *id)
{
    int thread = *(int *)id;
    for (int round = 0; round < ROUNDS; round++)
        exchange_burst(thread, sizes[(round + thread) % LENGTH(sizes)] + round);
    return NULL;
}

static void *exchange_once(void *id)
{
    exchange_burst(*(int *)id, 100);
    return NULL;
}

static struct {
    MPI_Request requests[BURST];
    char bytes[BURST][SLOT];
} orphans[THREADS];

static int orphan_size(int index)
{
    return index % 2 ? SLOT : 8;
}

static void *send_and_exit(void *id)
{
    int thread = *(int *)id;
    for (int i = 0; i < BURST; i++) {
        fill(orphans[thread].bytes[i], orphan_size(i), seed_of(world.rank, thread, i));
        MPI_Isend(orphans[thread].bytes[i], orphan_size(i), MPI_BYTE, world.right, thread, world.comm,
                  &orphans[thread].requests[i]);
    }
    return NULL;
}

static void finish_for_exited_threads(void)
{
    static char received[SLOT];
    in_threads(THREADS, send_and_exit);
    for (int thread = 0; thread < THREADS; thread++) {
        for (int i = 0; i < BURST; i++) {
            MPI_Recv(received, SLOT, MPI_BYTE, world.left, thread, world.comm, MPI_STATUS_IGNORE);
            REQUIRE(is_filled(received, orphan_size(i), seed_of(world.left, thread, i)),
                    "wrong bytes in message %d of thread %d", i, thread);
        }
    }
    for (int thread = 0; thread < THREADS; thread++)
        MPI_Waitall(BURST, orphans[thread].requests, MPI_STATUSES_IGNORE);
}

static MPI_Win window;
static struct exposed {
    int64_t counter;
    char slots[THREADS][SLOT];
} exposed;

static void *use_window(void *id)
{
    int thread = *(int *)id;
    MPI_Aint slot = (MPI_Aint)offsetof(struct exposed, slots) + (MPI_Aint)SLOT * thread;
    char *written = allocate(SLOT), *read = allocate(SLOT);
    int64_t one = 1, before = -1, ticket;
    for (int round = 0; round < ROUNDS; round++) {
        int size = round % 2 ? SLOT : 8, seed = seed_of(world.rank, thread, round);
        fill(written, size, seed);
        MPI_Put(written, size, MPI_BYTE, world.right, slot, size, MPI_BYTE, window);
        MPI_Fetch_and_op(&one, &ticket, MPI_INT64_T, world.right, 0, MPI_SUM, window);
        MPI_Win_flush(world.right, window);
        MPI_Get(read, size, MPI_BYTE, world.right, slot, size, MPI_BYTE, window);
        MPI_Win_flush(world.right, window);
        REQUIRE(is_filled(read, size, seed), "thread %d did not get the %d bytes that it put", thread, size);
        REQUIRE(ticket > before, "thread %d saw the counter go back", thread);
        before = ticket;
    }
    free(written);
    free(read);
    return NULL;
}

static void share_a_window(void)
{
    MPI_Win_create(&exposed, sizeof exposed, 1, MPI_INFO_NULL, world.comm, &window);
    MPI_Win_lock_all(0, window);
    in_threads(THREADS, use_window);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    REQUIRE(exposed.counter == THREADS * ROUNDS, "the counter is %lld", (long long)exposed.counter);
}

void test_threads(void)
{
    in_threads(THREADS, exchange_bursts);
    in_threads(CROWD, exchange_once);
    finish_for_exited_threads();
    share_a_window();
}
