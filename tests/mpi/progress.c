/* MPI's progress rule: once a send has completed, its message arrives though the sender stays out of MPI.
 *
 * Each even rank sends to the next rank, which answers by making a file in the working directory. This case must run
 * first, so that its first message is the first contact. */
#include "cases.h"
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST = 2000, PATIENCE_MS = 15000 };

static const struct scene {
    const char *name;
    int immediate; /* calls of MPI_Isend */
    int blocking;  /* calls of MPI_Send after them; with none, the sender waits for the former */
    int size;
    bool late; /* the receiver stays out of MPI at first, so that the sender runs out of credit */
} scenes[] = {
    {"first contact", 0, 1, 8, false},
    {"a lone send", 0, 1, 8, false},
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

static void send_and_stay_away(const struct scene *scene, char *buffer, const char *receipt)
{
    static MPI_Request requests[MOST];
    fill(buffer, scene->size, scene->size);
    for (int i = 0; i < scene->immediate; i++)
        MPI_Isend(buffer, scene->size, MPI_BYTE, world.right, 0, world.comm, &requests[i]);
    for (int i = 0; i < scene->blocking; i++)
        MPI_Send(buffer, scene->size, MPI_BYTE, world.right, 0, world.comm);
    if (scene->blocking == 0)
        MPI_Waitall(scene->immediate, requests, MPI_STATUSES_IGNORE);

    for (int waited = 0; unlink(receipt) != 0; waited++) {
        REQUIRE(waited < PATIENCE_MS, "%s: the message did not arrive while its sender stayed out of MPI", scene->name);
        usleep(1000);
    }
    MPI_Waitall(scene->immediate, requests, MPI_STATUSES_IGNORE);
}

static void receive_and_say_so(const struct scene *scene, char *buffer, const char *receipt)
{
    if (scene->late)
        usleep(50000);
    for (int i = 0; i < scene->immediate + scene->blocking; i++) {
        MPI_Recv(buffer, scene->size, MPI_BYTE, world.left, 0, world.comm, MPI_STATUS_IGNORE);
        REQUIRE(is_filled(buffer, scene->size, scene->size), "%s: wrong bytes in message %d", scene->name, i);
    }
    int file = creat(receipt, 0600);
    REQUIRE(file >= 0, "cannot make the file %s", receipt);
    close(file);
}

void test_progress(void)
{
    for (int i = 0; i < LENGTH(scenes); i++) {
        char receipt[64], *buffer = allocate(scenes[i].size);
        snprintf(receipt, sizeof receipt, "receipt-%d-%d", world.rank / 2, i);
        if (world.rank % 2 == 0)
            send_and_stay_away(&scenes[i], buffer, receipt);
        else
            receive_and_say_so(&scenes[i], buffer, receipt);
        free(buffer);
    }
}
