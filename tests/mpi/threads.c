/* MPI_THREAD_MULTIPLE: threads that send, take turns, compete for messages and share a window. */
#include "cases.h"
#include <pthread.h>
#include <semaphore.h>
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

static sem_t turns[THREADS];
static MPI_Request turn_requests[ROUNDS * THREADS];
static char turn_bytes[LARGE];

static int size_of_turn(int turn)
{
    return protocol_sizes[turn % 5 ? 0 : turn / 5 % SIZES] - turn % 7;
}

static void *send_in_turn(void *id)
{
    int thread = *(int *)id;
    for (int turn = thread; turn < LENGTH(turn_requests); turn += THREADS) {
        sem_wait(&turns[thread]);
        MPI_Isend(turn_bytes, size_of_turn(turn), MPI_BYTE, world.right, turn, world.comm, &turn_requests[turn]);
        sem_post(&turns[(thread + 1) % THREADS]);
    }
    return NULL;
}

/* Sends that the program has ordered must not overtake each other, though they come from different threads. */
static void take_turns(void)
{
    char *received = allocate(LARGE);
    for (int i = 0; i < THREADS; i++)
        sem_init(&turns[i], 0, i == 0);
    in_threads(THREADS, send_in_turn);
    for (int turn = 0; turn < LENGTH(turn_requests); turn++) {
        MPI_Status status;
        MPI_Recv(received, LARGE, MPI_BYTE, world.left, MPI_ANY_TAG, world.comm, &status);
        require_status(&status, world.left, turn, size_of_turn(turn));
    }
    MPI_Waitall(LENGTH(turn_requests), turn_requests, MPI_STATUSES_IGNORE);
    free(received);
}

static _Atomic int claims[ROUNDS * THREADS];

static void *claim_messages(void *id)
{
    char *received = allocate(LARGE);
    for (int round = 0; round < ROUNDS; round++) {
        int tag = *(int *)id * ROUNDS + round;
        MPI_Request send;
        MPI_Message message;
        MPI_Status status;
        MPI_Isend(turn_bytes, size_of_turn(tag), MPI_BYTE, world.right, tag, world.comm, &send);
        MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, world.comm, &message, &status);
        tag = status.MPI_TAG;
        MPI_Mrecv(received, size_of_turn(tag), MPI_BYTE, &message, &status);
        require_status(&status, world.left, tag, size_of_turn(tag));
        REQUIRE(claims[tag]++ == 0, "two threads claimed message %d", tag);
        MPI_Wait(&send, MPI_STATUS_IGNORE);
    }
    free(received);
    return NULL;
}

/* Each thread blocks until another of its own process acts, so no blocking call may keep the others out. */
static void *talk_within(void *id)
{
    int thread = *(int *)id;
    for (int i = 0; i < SIZES; i++) {
        char *sent = filled(protocol_sizes[i], i);
        if ((thread + i) % 2)
            MPI_Ssend(sent, protocol_sizes[i], MPI_BYTE, world.rank, thread / 2, world.comm);
        else
            receive_filled(protocol_sizes[i], i, world.rank, thread / 2, world.comm);
        free(sent);
    }
    return NULL;
}

static MPI_Request doomed;

static void *wait_or_cancel(void *id)
{
    MPI_Request copy = doomed;
    MPI_Status status;
    int cancelled;
    if (*(int *)id == 1) {
        MPI_Cancel(&copy);
        return NULL;
    }
    MPI_Wait(&copy, &status);
    MPI_Test_cancelled(&status, &cancelled);
    REQUIRE(cancelled, "a wait ended though its receive was not cancelled");
    return NULL;
}

static MPI_Comm own_comms[THREADS];

static void *reduce_on_new_communicators(void *id)
{
    int thread = *(int *)id, sum;
    for (int round = 0; round < 4; round++) {
        MPI_Comm comm;
        MPI_Comm_dup(own_comms[thread], &comm);
        MPI_Allreduce(&thread, &sum, 1, MPI_INT, MPI_SUM, comm);
        REQUIRE(sum == thread * world.ranks, "thread %d got the sum %d", thread, sum);
        MPI_Comm_free(&comm);
    }
    return NULL;
}

void test_threads_matching(void)
{
    take_turns();
    MPI_Barrier(world.comm);
    in_threads(THREADS, claim_messages);
    MPI_Barrier(world.comm);
    in_threads(THREADS, talk_within);
    MPI_Irecv(NULL, 0, MPI_BYTE, world.left, 0, world.comm, &doomed);
    in_threads(2, wait_or_cancel);
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(world.comm, &own_comms[i]);
    in_threads(THREADS, reduce_on_new_communicators);
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_free(&own_comms[i]);
}

/* MPI_Testall makes progress in every thread at once, where a wait leaves that to one. */
static void *poll_for_answers(void *id)
{
    int thread = *(int *)id, sent[BURST], received[BURST];
    for (int round = 0; round < 10 * ROUNDS; round++) {
        MPI_Request requests[2 * BURST];
        for (int i = 0; i < BURST; i++) {
            sent[i] = round * BURST + i;
            MPI_Irecv(&received[i], 1, MPI_INT, world.left, thread, world.comm, &requests[i]);
            MPI_Issend(&sent[i], 1, MPI_INT, world.right, thread, world.comm, &requests[BURST + i]);
        }
        for (int done = false; !done;)
            MPI_Testall(2 * BURST, requests, &done, MPI_STATUSES_IGNORE);
        for (int i = 0; i < BURST; i++)
            REQUIRE(received[i] == sent[i], "thread %d got %d in place of %d", thread, received[i], sent[i]);
    }
    return NULL;
}

/* Each arrival makes ob1 send an acknowledgement from inside progress. Two threads that each serve the other's context,
 * and then send on their own, must not wait for each other. */
void test_threads_crossing(void)
{
    in_threads(THREADS, poll_for_answers);
}
