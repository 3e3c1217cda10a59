#include "common/text.h"
#include "run/run.h"
#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_RANKS = 4096 };

static const char usage[] =
    "usage: btl_run -n N [--no-bind] [--keep-going] PROGRAM [ARG...]\n"
    "Starts a job of N ranks on this host. It needs no MPI, and serves any program that calls btl_job_join or\n"
    "shmem_init. A script finds its place in PMI_RANK and PMI_SIZE.\n"
    "\n"
    "  -n, --ranks N     how many processes to start; -np N is the same\n"
    "      --no-bind     let every rank run on every core\n"
    "      --keep-going  let the other ranks run on when one fails\n"
    "      --version     print the version\n"
    "  -h, --help        print this help\n"
    "\n"
    "Each rank is bound to an equal share of the cores that btl_run may use, and its threads run within that share.\n"
    "With more ranks than cores, none is bound. Rank 0 gets the standard input. The signals HUP, INT, QUIT, TERM,\n"
    "USR1 and USR2 are passed on to every rank.\n"
    "\n"
    "When a rank fails or aborts the job, the others have a second to end by themselves. They then get SIGTERM, and\n"
    "two seconds later SIGKILL. No process that a rank has started outlives the job, even if btl_run is killed.\n"
    "\n"
    "The exit status is that of the first rank to fail, or 128 plus the signal that killed it, or the code given to\n"
    "btl_job_abort or shmem_global_exit. It is 125 if btl_run itself fails, 126 if PROGRAM cannot be run, and 127 if\n"
    "it is not found.\n";

int must(int result, const char *what)
{
    if (result < 0)
        err(STATUS_OWN_FAILURE, "%s", what);
    return result;
}

void *must_allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        err(STATUS_OWN_FAILURE, "calloc");
    return memory;
}

static struct job read_arguments(int argc, char **argv)
{
    static const struct option options[] = {{"ranks", required_argument, NULL, 'n'},
                                            {"np", required_argument, NULL, 'n'},
                                            {"no-bind", no_argument, NULL, 'B'},
                                            {"keep-going", no_argument, NULL, 'K'},
                                            {"version", no_argument, NULL, 'V'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    struct job job = {.binds = true};
    opterr = 0;
    for (int option; (option = getopt_long_only(argc, argv, "+n:h", options, NULL)) != -1;) {
        if (option == 'V')
            tool_show_version();
        if (option == 'h')
            exit(fputs(usage, stdout) < 0);
        if (option == '?')
            tool_refuse_option(argv);
        if (option == 'n')
            job.ranks = (int)tool_number("-n", optarg, 1, MOST_RANKS);
        job.binds &= option != 'B';
        job.keeps_going |= option == 'K';
    }
    if (job.ranks == 0)
        tool_misuse("-n must say how many ranks to start");
    if (optind == argc)
        tool_misuse("no program is named");
    job.command = argv + optind;
    return job;
}

static void block_signals(struct job *job)
{
    static const int signals[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigemptyset(&job->caught);
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        sigaddset(&job->caught, signals[i]);
    sigprocmask(SIG_BLOCK, &job->caught, &job->old_mask);
    /* If our parent left SIGCHLD ignored, the kernel would discard the exit statuses. */
    signal(SIGCHLD, SIG_DFL);
}

/* The ranks are in our process group, so a key such as Ctrl-C has reached them already. */
static bool is_from_keyboard(const siginfo_t *signal)
{
    return signal->si_code == SI_KERNEL && (signal->si_signo == SIGINT || signal->si_signo == SIGQUIT);
}

/* Passes signals on until the supervisor ends, and returns its wait status. */
static int await_supervisor(const struct job *job, pid_t supervisor)
{
    int ending;
    while (must(waitpid(supervisor, &ending, WNOHANG), "waitpid") == 0) {
        siginfo_t signal;
        if (sigwaitinfo(&job->caught, &signal) > 0 && signal.si_signo != SIGCHLD && !is_from_keyboard(&signal))
            kill(supervisor, signal.si_signo);
    }
    return ending;
}

int main(int argc, char **argv)
{
    struct job job = read_arguments(argc, argv);
    job.front = getpid();
    block_signals(&job);
    must(prctl(PR_SET_CHILD_SUBREAPER, 1), "prctl");
    /* A rank can exit with any status, so that of the supervisor does not tell whether it has failed itself. */
    bool *has_finished = mmap(NULL, sizeof *has_finished, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    must(has_finished == MAP_FAILED ? -1 : 0, "mmap");
    pid_t supervisor = must(fork(), "fork");
    if (supervisor == 0) {
        int status = supervise(&job);
        *has_finished = true;
        return status;
    }

    int ending = await_supervisor(&job, supervisor);
    if (WIFEXITED(ending) && *has_finished)
        return WEXITSTATUS(ending);
    /* We do this only when the supervisor could not, because a shell may have given us children of its own. */
    kill_descendants();
    if (WIFSIGNALED(ending))
        warnx("the parent of the ranks has died: %s", strsignal(WTERMSIG(ending)));
    return STATUS_OWN_FAILURE;
}
