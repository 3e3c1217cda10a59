/* Processes of other jobs: spawn, connect and accept, and their end before or after a disconnect.
 *
 * A parent spawns this same program, with the name of the case that the child must run. The variable
 * CHILDREN_HOST may say where. */
#include "coll.h"
#include "win.h"
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CHILDREN = 2, AFTERMATH_ROUNDS = 50, WAITING_SENDS = 2000 };

static MPI_Comm spawn(char *name, int count)
{
    MPI_Comm children;
    MPI_Info info;
    const char *host = getenv("CHILDREN_HOST");
    MPI_Info_create(&info);
    if (host)
        MPI_Info_set(info, "host", host);
    MPI_Comm_spawn(program_invocation_name, (char *[]){name, NULL}, count, info, 0, world.comm, &children,
                   MPI_ERRCODES_IGNORE);
    MPI_Info_free(&info);
    return children;
}

/* Returns the intercommunicator to the other job, which in a child exists already. */
static MPI_Comm meet(char *name, int count, bool *is_child)
{
    MPI_Comm parents;
    MPI_Comm_get_parent(&parents);
    *is_child = parents != MPI_COMM_NULL;
    return *is_child ? parents : spawn(name, count);
}

static void tell_children(void *bytes, int size, bool is_child, MPI_Comm inter)
{
    MPI_Bcast(bytes, size, MPI_BYTE, is_child ? 0 : world.rank == 0 ? MPI_ROOT : MPI_PROC_NULL, inter);
}

/* The two jobs talk, disconnect, and meet again at a port. */
void test_spawn(void)
{
    char port[MPI_MAX_PORT_NAME] = "";
    bool is_child;
    MPI_Comm inter = meet("spawn", CHILDREN, &is_child), merged;
    talk_across(inter);
    MPI_Intercomm_merge(inter, is_child, &merged);
    struct ring all = ring_of(merged);
    int word = all.rank;
    MPI_Sendrecv_replace(&word, 1, MPI_INT, all.right, 0, MPI_ANY_SOURCE, 0, merged, MPI_STATUS_IGNORE);
    REQUIRE(word == all.left, "rank %d of the merged jobs heard from %d", all.rank, word);
    check_moves(all, 300, 0);
    MPI_Comm_free(&merged);

    if (!is_child && world.rank == 0)
        MPI_Open_port(MPI_INFO_NULL, port);
    tell_children(port, sizeof port, is_child, inter);
    MPI_Comm_disconnect(&inter);
    (is_child ? MPI_Comm_connect : MPI_Comm_accept)(port, MPI_INFO_NULL, 0, world.comm, &inter);
    talk_across(inter);
    MPI_Comm_disconnect(&inter);
    if (!is_child && world.rank == 0)
        MPI_Close_port(port);
}

void test_win_spawn(void)
{
    bool is_child;
    MPI_Comm inter = meet("win_spawn", CHILDREN, &is_child), merged;
    MPI_Intercomm_merge(inter, is_child, &merged);
    check_windows(ring_of(merged));
    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(&inter);
}

/* The parents go on calling MPI while the child ends, and for a while after, so that the plugin sees it go. */
static void outlive(pid_t child)
{
    struct pollfd end = {.fd = (int)syscall(SYS_pidfd_open, child, 0), .events = POLLIN};
    REQUIRE(end.fd >= 0 || errno == ESRCH, "cannot watch the child");
    while (end.fd >= 0 && poll(&end, 1, 1) == 0)
        require_no_message(world.comm);
    close(end.fd);
    for (int round = 0; round < AFTERMATH_ROUNDS; round++) {
        int word = world.rank;
        usleep(20000);
        MPI_Sendrecv_replace(&word, 1, MPI_INT, world.right, 0, world.left, 0, world.comm, MPI_STATUS_IGNORE);
        REQUIRE(word == world.left, "got %d after the child's end", word);
    }
}

/* A child that dies exits with 0, so that mpirun can be told to leave the parents alone. */
static void part(char *name, bool dies)
{
    bool is_child;
    MPI_Comm inter = meet(name, 1, &is_child);
    pid_t own = getpid(), child;
    talk_across(inter);
    MPI_Allreduce(&own, &child, 1, MPI_INT, MPI_MAX, inter);
    MPI_Comm_disconnect(&inter);
    if (!is_child)
        outlive(child);
    else if (dies)
        _exit(0);
}

void test_exit_after_disconnect(void)
{
    part("exit_after_disconnect", false);
}

void test_death_after_disconnect(void)
{
    part("death_after_disconnect", true);
}

/* The job must end with an error here. */
void test_death_while_connected(void)
{
    bool is_child;
    MPI_Comm inter = meet("death_while_connected", 1, &is_child);
    talk_across(inter);
    if (is_child)
        _exit(0);
    MPI_Ssend(NULL, 0, MPI_BYTE, 0, 0, inter);
    REQUIRE(false, "a dead child received a message");
}

/* The job must end with an error here too, though sends that wait for credits fail before the loss is reported. */
void test_death_under_sends(void)
{
    static char block[4096];
    static MPI_Request requests[WAITING_SENDS];
    bool is_child;
    MPI_Comm inter = meet("death_under_sends", 1, &is_child);
    talk_across(inter);
    if (is_child) {
        usleep(300000);
        _exit(0);
    }
    for (int i = 0; i < WAITING_SENDS; i++)
        MPI_Issend(block, sizeof block, MPI_BYTE, 0, 0, inter, &requests[i]);
    MPI_Waitall(WAITING_SENDS, requests, MPI_STATUSES_IGNORE);
    REQUIRE(false, "a dead child received a message");
}
