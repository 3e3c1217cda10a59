/* btl_run is two processes, so that one can clean up when the other is killed. The front (main.c) is the one that the
 * user sees. Its child, the supervisor (supervisor.c), is the parent of the ranks and serves PMI-1 to them. */
#pragma once
#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

/* For a failure of btl_run itself, as in env(1) and timeout(1). */
enum { STATUS_OWN_FAILURE = 125 };

struct job {
    int ranks;
    char **command;
    bool binds, keeps_going;
    pid_t front;
    sigset_t caught;   /* blocked in both processes: SIGCHLD, and the signals that are passed on */
    sigset_t old_mask; /* which the ranks get back */
};

/* Runs the job until nothing is left of it, and returns the status to exit with. */
int supervise(const struct job *job);

/* Starts the ranks. Gives each one's pid, and our end of its PMI-1 socket. */
void start_ranks(const struct job *job, pid_t *pids, int *sockets);

/* Kills and reaps every descendant of this process, which must be a subreaper. */
void kill_descendants(void);

/* Exits, naming `what` and errno, if `result` is negative. Otherwise returns it. */
int must(int result, const char *what);

/* As calloc, but exits when there is no memory. */
void *must_allocate(size_t count, size_t size);
