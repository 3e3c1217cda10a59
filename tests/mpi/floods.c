/* More messages at once than the BTL has fragments, credits or operations for. */
#include "cases.h"
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST = 3000, BURST = 64, BURSTS = 200 };
static MPI_Request requests[2 * MOST];

/* Starts `count` sends. Message i begins at byte i of `source`, so that each has different contents. */
static void send_all(const char *source, int count, int size)
{
    for (int i = 0; i < count; i++)
        MPI_Isend(source + i, size, MPI_BYTE, world.right, i, world.comm, &requests[i]);
}

/* Receives the last message first, so that all the others wait as unexpected messages. */
static void receive_in_reverse(int count, int size)
{
    char *source = allocate(size + count), *expected = allocate(size + count), *target = allocate(size);
    fill(source, size + count, world.rank);
    fill(expected, size + count, world.left);
    send_all(source, count, size);
    for (int i = count - 1; i >= 0; i--) {
        MPI_Recv(target, size, MPI_BYTE, world.left, i, world.comm, MPI_STATUS_IGNORE);
        REQUIRE(memcmp(target, expected + i, size) == 0, "wrong bytes in message %d, of %d bytes", i, size);
    }
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    free(source);
    free(expected);
    free(target);
}

/* Posts every receive before the sends, so that all the transfers start at once. */
static void receive_all_at_once(int count, int size)
{
    char *source = allocate(size + count), *expected = allocate(size + count),
         *targets = allocate((size_t)size * count);
    fill(source, size + count, world.rank);
    fill(expected, size + count, world.left);
    for (int i = 0; i < count; i++)
        MPI_Irecv(targets + (size_t)size * i, size, MPI_BYTE, world.left, i, world.comm, &requests[count + i]);
    send_all(source, count, size);
    MPI_Waitall(2 * count, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < count; i++)
        REQUIRE(memcmp(targets + (size_t)size * i, expected + i, size) == 0, "wrong bytes in message %d", i);
    free(source);
    free(expected);
    free(targets);
}

static void swamp_a_late_receiver(void)
{
    enum { MESSAGES = 5000, INTS = 600 };
    int message[INTS] = {0};
    if (world.rank != 0) {
        for (message[0] = 0; message[0] < MESSAGES; message[0]++)
            MPI_Send(message, 1 + message[0] % INTS, MPI_INT, 0, MOST, world.comm);
        return;
    }
    int *next = allocate(sizeof(int) * world.ranks);
    usleep(50000);
    for (int i = 0; i < MESSAGES * (world.ranks - 1); i++) {
        MPI_Status status;
        MPI_Recv(message, INTS, MPI_INT, MPI_ANY_SOURCE, MOST, world.comm, &status);
        int expected = next[status.MPI_SOURCE]++;
        REQUIRE(message[0] == expected, "message %d came in place of %d", message[0], expected);
    }
    free(next);
}

void test_floods(void)
{
    receive_in_reverse(MOST, 8);
    receive_in_reverse(MOST, 3000);
    receive_in_reverse(1200, 70000);
    receive_all_at_once(MOST, 3000);
    receive_all_at_once(1200, 70000);
    swamp_a_late_receiver();
}

/* Sends only bursts, so that tests/mpi/run can tell from the plugin's counters whether they were packed. */
void test_packing(void)
{
    for (int burst = 0; burst < BURSTS; burst++) {
        int sent[BURST], received[BURST];
        for (int i = 0; i < BURST; i++)
            MPI_Irecv(&received[i], 1, MPI_INT, world.left, 0, world.comm, &requests[BURST + i]);
        for (int i = 0; i < BURST; i++) {
            sent[i] = burst * BURST + i;
            MPI_Isend(&sent[i], 1, MPI_INT, world.right, 0, world.comm, &requests[i]);
        }
        MPI_Waitall(2 * BURST, requests, MPI_STATUSES_IGNORE);
        REQUIRE(memcmp(sent, received, sizeof sent) == 0, "burst %d is wrong or out of order", burst);
    }
}

/* Sends only exchanges of a few messages each way, for the same purpose. */
void test_exchanges(void)
{
    enum { SENDS = 4, EXCHANGES = 500 };
    for (int exchange = 0; exchange < EXCHANGES; exchange++) {
        int sent[SENDS], received[SENDS];
        for (int i = 0; i < SENDS; i++) {
            sent[i] = exchange * SENDS + i;
            MPI_Irecv(&received[i], 1, MPI_INT, world.rank ^ 1, i, world.comm, &requests[SENDS + i]);
            MPI_Isend(&sent[i], 1, MPI_INT, world.rank ^ 1, i, world.comm, &requests[i]);
        }
        for (int i = 0; i < 2 * SENDS; i++)
            MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        REQUIRE(memcmp(sent, received, sizeof sent) == 0, "exchange %d is wrong", exchange);
    }
}

/* Sends only runs of blocking sends, for the same purpose. */
void test_blocking_runs(void)
{
    enum { RUN = 2000, RUNS = 5 };
    for (int run = 0; run < RUNS; run++) {
        for (int i = 0; i < RUN; i++) {
            int word = i;
            if (world.rank % 2 == 0)
                MPI_Send(&word, 1, MPI_INT, world.right, 0, world.comm);
            else
                MPI_Recv(&word, 1, MPI_INT, world.left, 0, world.comm, MPI_STATUS_IGNORE);
            REQUIRE(word == i, "message %d came in place of %d", word, i);
        }
        MPI_Barrier(world.comm);
    }
}

enum { BACKLOG = 100000 };

/* ob1 searches its lists from the start, so the messages match in the order in which they wait. */
static void pile_up(bool expected, request_send send)
{
    MPI_Request *pending = allocate(sizeof(MPI_Request) * 2 * BACKLOG);
    int *sent = allocate(sizeof(int) * BACKLOG), *received = allocate(sizeof(int) * BACKLOG);
    for (int phase = 0; phase < 2; phase++) {
        for (int i = 0; i < BACKLOG; i++) {
            if (phase == expected) {
                sent[i] = i + 1;
                send(&sent[i], 1, MPI_INT, world.right, i, world.comm, &pending[i]);
            } else {
                MPI_Irecv(&received[i], 1, MPI_INT, world.left, i, world.comm, &pending[BACKLOG + i]);
            }
        }
        /* The barrier's messages must get past all that waits. */
        MPI_Barrier(world.comm);
    }
    MPI_Waitall(2 * BACKLOG, pending, MPI_STATUSES_IGNORE);
    REQUIRE(memcmp(sent, received, sizeof(int) * BACKLOG) == 0, "a backlog is wrong; expected is %d", expected);
    free(pending);
    free(sent);
    free(received);
}

void test_backlog(void)
{
    pile_up(true, MPI_Isend);
    pile_up(false, MPI_Isend);
    pile_up(false, MPI_Issend);
}
