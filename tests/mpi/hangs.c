/* What stall_report says. In each scene rank 0 hangs, with its standard error in a file. Rank 1 stays out of MPI until
 * it has read the right words there, and then lets rank 0 go. */
#include "cases.h"
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 60, TAG_SETTLED = 1000, SEASONING = 20 };

static void await_report(const char *words)
{
    static char text[1 << 16];
    for (time_t end = time(NULL) + PATIENCE_SECONDS;; usleep(10000)) {
        int file = open("report", O_RDONLY);
        ssize_t size = read(file, text, sizeof text - 1);
        close(file);
        text[size < 0 ? 0 : size] = '\0';
        if (strstr(text, words))
            return;
        REQUIRE(time(NULL) < end, "the report lacks \"%s\":\n%s", words, text);
    }
}

/* On return all that rank 1 has sent is at rank 0. */
static void settle(void)
{
    if (world.rank == 1)
        MPI_Ssend(NULL, 0, MPI_INT, 0, TAG_SETTLED, MPI_COMM_WORLD);
    else
        MPI_Recv(NULL, 0, MPI_INT, 1, TAG_SETTLED, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void wrong_tag(MPI_Comm reversed)
{
    int word = 0;
    if (world.rank == 1)
        MPI_Send(&word, 1, MPI_INT, 0, 8, MPI_COMM_WORLD);
    settle();
    if (world.rank == 0) {
        MPI_Request any;
        MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, reversed, &any);
        MPI_Recv(&word, 1, MPI_INT, 1, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(&word, 1, MPI_INT, 1, 8, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Wait(&any, MPI_STATUS_IGNORE);
        return;
    }
    await_report(
        " s in MPI_Recv\n"
        "    posted receive from MPI_ANY_SOURCE, MPI_ANY_TAG, 0 bytes, on \"reversed\" (where this is rank 1 of 2)\n"
        "    posted receive from rank 1, tag 7, 4 bytes, on MPI_COMM_WORLD\n"
        "    unmatched message from rank 1, tag 8, 4 bytes, on MPI_COMM_WORLD\n");
    await_report("btlofi: rank 0 has waited for ");
    MPI_Send(&word, 1, MPI_INT, 0, 7, MPI_COMM_WORLD);
    MPI_Send(NULL, 0, MPI_INT, 1, 0, reversed);
}

static void lone_send(MPI_Comm reversed)
{
    if (world.rank == 0) {
        MPI_Ssend("abc", 3, MPI_CHAR, 0, 5, reversed);
        return;
    }
    await_report(" s in MPI_Ssend\n    waiting send to rank 0 (world rank 1), tag 5, 3 bytes, on \"reversed\"");
    MPI_Recv((char[3]){0}, 3, MPI_CHAR, 1, 5, reversed, MPI_STATUS_IGNORE);
}

static void probe_and_tests(void)
{
    if (world.rank == 1) {
        await_report("Probe on MPI_COMM_WORLD, for MPI_ANY_SOURCE, tag 11\n");
        MPI_Send(NULL, 0, MPI_INT, 0, 11, MPI_COMM_WORLD);
        await_report(" s in MPI_Test\n    posted receive from rank 1, tag 12,");
        await_report("rank 0 has polled in vain for ");
        MPI_Send(NULL, 0, MPI_INT, 0, 12, MPI_COMM_WORLD);
        return;
    }
    MPI_Request request;
    MPI_Probe(MPI_ANY_SOURCE, 11, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(NULL, 0, MPI_INT, 1, 11, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Irecv(NULL, 0, MPI_INT, 1, 12, MPI_COMM_WORLD, &request);
    for (int has_ended = 0; !has_ended;)
        MPI_Test(&request, &has_ended, MPI_STATUS_IGNORE);
}

static void expect(const char *words)
{
    if (world.rank == 1)
        await_report(words);
}

/* A communicator's first collectives are Open MPI's own, and so is every gatherv. */
static void collectives(MPI_Comm reversed)
{
    int word = 0, words[2];
    MPI_Request request;
    for (int i = 0; i < SEASONING; i++)
        MPI_Barrier(reversed);
    expect(" s in MPI_Allreduce on \"reversed\" (where this is rank 1 of 2)\n"
           "    allreduce on \"reversed\" (where this is rank 1 of 2) waits for rank 0 (world rank 1)\n");
    MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_SUM, reversed);
    expect(" s in MPI_Gatherv\n    posted receive from rank 1, part of MPI_Gatherv, 4 bytes, on MPI_COMM_WORLD\n");
    MPI_Gatherv(&word, 1, MPI_INT, words, (int[]){1, 1}, (int[]){0, 1}, MPI_INT, 0, MPI_COMM_WORLD);
    expect(" s in MPI_Waitany\n    barrier on MPI_COMM_WORLD waits for rank 1\n");
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    MPI_Waitany(1, &request, &word, MPI_STATUS_IGNORE);
}

static void flood(void)
{
    enum { COUNT = 100 };
    MPI_Request requests[COUNT];
    expect("    and 84 more posted receives\n");
    for (int tag = 0; tag < COUNT; tag++)
        if (world.rank == 0)
            MPI_Irecv(NULL, 0, MPI_INT, 1, tag, MPI_COMM_WORLD, &requests[tag]);
        else
            MPI_Isend(NULL, 0, MPI_INT, 0, tag, MPI_COMM_WORLD, &requests[tag]);
    MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
}

/* Returns the earlier standard error. */
static int divert_reports(void)
{
    int earlier = dup(STDERR_FILENO), file = world.rank == 0 ? creat("report", 0600) : dup(earlier);
    dup2(file, STDERR_FILENO);
    close(file);
    return earlier;
}

void test_hangs(void)
{
    MPI_Comm reversed;
    int earlier = divert_reports();
    MPI_Comm_split(MPI_COMM_WORLD, 0, -world.rank, &reversed);
    MPI_Comm_set_name(reversed, "reversed");
    wrong_tag(reversed);
    lone_send(reversed);
    probe_and_tests();
    collectives(reversed);
    flood();
    MPI_Comm_free(&reversed);
    dup2(earlier, STDERR_FILENO);
    close(earlier);
}

static void *wait_for_some(void *unused)
{
    MPI_Request request;
    MPI_Irecv(NULL, 0, MPI_INT, 1, 1, MPI_COMM_WORLD, &request);
    MPI_Waitsome(1, &request, &(int){0}, &(int){0}, MPI_STATUSES_IGNORE);
    return unused;
}

/* One of the two threads sleeps, and the other must report for it. */
void test_threads_hangs(void)
{
    pthread_t thread;
    int earlier = divert_reports();
    if (world.rank == 0) {
        MPI_Request request;
        REQUIRE(pthread_create(&thread, NULL, wait_for_some, NULL) == 0, "cannot start a thread");
        MPI_Irecv(NULL, 0, MPI_INT, 1, 2, MPI_COMM_WORLD, &request);
        MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
        pthread_join(thread, NULL);
    } else {
        await_report(" s in MPI_Waitsome\n");
        await_report(" s in MPI_Waitall\n");
        MPI_Send(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD);
        MPI_Send(NULL, 0, MPI_INT, 0, 2, MPI_COMM_WORLD);
    }
    dup2(earlier, STDERR_FILENO);
    close(earlier);
}
