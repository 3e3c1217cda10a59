/* What a rank is given as it starts. */
#include "common/cores.h"
#include "run/run.h"
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127 };

struct start {
    const struct job *job;
    pid_t supervisor;
    struct cores cores;
    struct rlimit descriptors; /* as the user set it */
};

static void export_number(const char *name, int value)
{
    char text[16];
    snprintf(text, sizeof text, "%d", value);
    must(setenv(name, text, 1), "setenv");
}

static void set_environment(int rank, int ranks, int socket)
{
    /* btl_job_join would prefer these to PMI-1. A launcher that started us may have set them. */
    static const char *const others[] = {"BTL_ROOT", "BTL_RANK", "BTL_SIZE", "PMIX_RANK", "PMIX_NAMESPACE"};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        unsetenv(others[i]);
    export_number("PMI_RANK", rank);
    export_number("PMI_SIZE", ranks);
    export_number("PMI_FD", socket);
}

static _Noreturn void become_rank(const struct start *start, int rank, int socket)
{
    const struct job *job = start->job;
    int cores = start->cores.count;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != start->supervisor)
        _exit(STATUS_OWN_FAILURE);
    /* The copy stays open across exec, and cannot be taken for a standard stream that the user has closed. */
    set_environment(rank, job->ranks, must(fcntl(socket, F_DUPFD, STDERR_FILENO + 1), "fcntl"));
    if (rank > 0 && !freopen("/dev/null", "r", stdin))
        err(STATUS_OWN_FAILURE, "/dev/null");
    if (job->ranks <= cores)
        cores_bind(&start->cores, rank * cores / job->ranks, (rank + 1) * cores / job->ranks);
    setrlimit(RLIMIT_NOFILE, &start->descriptors);
    sigprocmask(SIG_SETMASK, &job->old_mask, NULL);

    execvp(job->command[0], job->command);
    int status = errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    /* Every rank meets the same error, so one reports it. warn's several writes would mix with the launcher's. */
    if (rank == 0)
        fprintf(stderr, "%s: %s: %s\n", program_invocation_short_name, job->command[0], strerror(errno));
    _exit(status);
}

void start_ranks(const struct job *job, pid_t *pids, int *sockets)
{
    struct start start = {.job = job, .supervisor = getpid()};
    if (job->binds)
        start.cores = cores_find();
    must(getrlimit(RLIMIT_NOFILE, &start.descriptors), "getrlimit");
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){start.descriptors.rlim_max, start.descriptors.rlim_max});
    for (int rank = 0; rank < job->ranks; rank++) {
        int pair[2];
        must(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair), "a socket for each rank");
        pids[rank] = must(fork(), "a process for each rank");
        if (pids[rank] == 0)
            become_rank(&start, rank, pair[1]);
        sockets[rank] = pair[0];
        close(pair[1]);
    }
    cores_free(&start.cores);
}
