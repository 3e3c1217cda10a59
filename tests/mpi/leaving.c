/* The calls at which packed messages leave, and at which arrivals are taken in. tests/mpi/run puts off the background
 * thread, which would otherwise make up for a call that fails to. Each even rank sends to the next. */
#include "cases.h"
#include <unistd.h>

enum { TAG_WORD, TAG_EARLY, TAG_NEVER, MOST_TESTS = 12 };

enum call { SEND, WAIT, WAITALL, WAITANY, WAITSOME, RECEIVE, PROBE, TEST, CALLS };
static const char *const names[CALLS] = {"a lone send", "wait",    "waitall", "waitany",
                                         "waitsome",    "receive", "probe",   "test"};

/* Only the tests have anything to wait for. */
static void make_call(enum call call, MPI_Request *send, MPI_Request *endless)
{
    int index, flag;
    if (call == WAIT)
        MPI_Wait(send, MPI_STATUS_IGNORE);
    else if (call == WAITALL)
        MPI_Waitall(1, send, MPI_STATUSES_IGNORE);
    else if (call == WAITANY)
        MPI_Waitany(1, send, &index, MPI_STATUS_IGNORE);
    else if (call == WAITSOME)
        MPI_Waitsome(1, send, &flag, &index, MPI_STATUSES_IGNORE);
    else if (call == RECEIVE)
        MPI_Recv(NULL, 0, MPI_BYTE, world.rank, TAG_EARLY, world.comm, MPI_STATUS_IGNORE);
    else if (call == PROBE)
        MPI_Probe(world.rank, TAG_EARLY, world.comm, MPI_STATUS_IGNORE);
    for (int i = 0; call == TEST && i < MOST_TESTS; i++)
        MPI_Test(endless, &flag, MPI_STATUS_IGNORE);
}

static void send_and_call(enum call call)
{
    MPI_Request send = MPI_REQUEST_NULL, endless;
    int word = (int)call;
    MPI_Irecv(NULL, 0, MPI_BYTE, world.rank, TAG_NEVER, world.comm, &endless);
    MPI_Send(NULL, 0, MPI_BYTE, world.rank, TAG_EARLY, world.comm);
    MPI_Probe(world.rank, TAG_EARLY, world.comm, MPI_STATUS_IGNORE);
    if (call == SEND)
        MPI_Send(&word, 1, MPI_INT, world.right, TAG_WORD, world.comm);
    else
        MPI_Isend(&word, 1, MPI_INT, world.right, TAG_WORD, world.comm, &send);
    make_call(call, &send, &endless);
    end_scene(names[call], SLEEPING, true);
    if (call != RECEIVE)
        MPI_Recv(NULL, 0, MPI_BYTE, world.rank, TAG_EARLY, world.comm, MPI_STATUS_IGNORE);
    MPI_Cancel(&endless);
    MPI_Wait(&endless, MPI_STATUS_IGNORE);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
}

/* However many tests have failed, one of the next few finds what has come. */
static void test_between_steps(void)
{
    enum { FAILURES = 1000, STEP_US = 100, FEW = 3 };
    MPI_Request receive;
    int has_come = false;
    if (world.rank % 2 == 0) {
        end_scene("the failed tests", SLEEPING, true);
        MPI_Send(NULL, 0, MPI_BYTE, world.right, TAG_WORD, world.comm);
        end_scene("the late send", SLEEPING, false);
        return;
    }
    MPI_Irecv(NULL, 0, MPI_BYTE, world.left, TAG_WORD, world.comm, &receive);
    for (int i = 0; i < FAILURES; i++)
        MPI_Test(&receive, &has_come, MPI_STATUS_IGNORE);
    end_scene("the failed tests", SLEEPING, false);
    end_scene("the late send", SLEEPING, true);
    for (int i = 0; i < FEW; i++) {
        usleep(STEP_US);
        MPI_Test(&receive, &has_come, MPI_STATUS_IGNORE);
    }
    REQUIRE(has_come, "%d tests have missed a message that had been sent", FEW);
}

void test_leaving(void)
{
    for (enum call call = SEND; call < CALLS; call++) {
        int word = -1;
        MPI_Barrier(world.comm);
        if (world.rank % 2 == 0) {
            send_and_call(call);
            continue;
        }
        MPI_Recv(&word, 1, MPI_INT, world.left, TAG_WORD, world.comm, MPI_STATUS_IGNORE);
        REQUIRE(word == (int)call, "got %d after %s", word, names[call]);
        end_scene(names[call], SLEEPING, false);
    }
    test_between_steps();
}
