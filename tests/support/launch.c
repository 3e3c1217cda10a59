/* Forks the ranks, supervises them until the deadline, and cleans up after them. */
#include "board.h"
#include <dirent.h>
#include <ftw.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DEFAULT_RANKS = 2, DEFAULT_SECONDS = 30, POLL_US = 2000, CROWD = 16 };

void __tsan_init(void) __attribute__((weak));

struct board *board;

struct run {
    const struct plan *plan;
    int ranks;
    enum verdict verdict;
    char reason[sizeof board->reason];
};

static pid_t fork_rank(void)
{
    /* Criterion keeps an idle thread, and TSan checks nothing in a child that it saw forked from several threads. */
#if __GLIBC_PREREQ(2, 34)
    if (__tsan_init)
        return _Fork();
#endif
    return fork();
}

static void launch(struct run *run, void (*body)(void))
{
    fflush(NULL);
    for (int rank = 0; rank < run->ranks; rank++) {
        pid_t pid = fork_rank();
        if (pid == 0) {
            /* Each rank gets a process group of its own, so that its children can be killed with it. The kernel may
             * share the cores out by session, which would leave a crowd the time of one small test. */
            if (run->ranks >= CROWD)
                setsid();
            else
                setpgid(0, 0);
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            be_rank(rank, run->ranks, body, run->plan);
        }
        cr_assert_gt(pid, 0, "fork: %s", strerror(errno));
        board->seats[rank].pid = pid;
    }
}

__attribute__((format(printf, 2, 3))) static void add_failure(struct run *run, const char *format, ...)
{
    size_t used = strlen(run->reason);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(run->reason + used, sizeof run->reason - used, format, arguments);
    va_end(arguments);
    run->verdict = VERDICT_FAILED;
}

static const char *place_of(int rank)
{
    const char *place = board->seats[rank].place;
    return place ? place : "its start";
}

static void look_at(struct run *run, int rank)
{
    struct seat *seat = &board->seats[rank];
    int status;
    if (seat->ended || waitpid(seat->pid, &status, WNOHANG | WUNTRACED | WCONTINUED) <= 0)
        return;
    seat->stopped = WIFSTOPPED(status);
    if (WIFEXITED(status) && (WEXITSTATUS(status) || !(seat->finished || is_victim(run->plan, rank))))
        add_failure(run, "rank %d exited with status %d after %s. ", rank, WEXITSTATUS(status), place_of(rank));
    if (WIFSIGNALED(status) && !(WTERMSIG(status) == SIGKILL && is_victim(run->plan, rank)))
        add_failure(run, "rank %d died (%s) after %s. ", rank, strsignal(WTERMSIG(status)), place_of(rank));
    seat->ended = WIFEXITED(status) || WIFSIGNALED(status);
}

static void supervise(struct run *run)
{
    int seconds = (run->plan->seconds ? run->plan->seconds : DEFAULT_SECONDS) * slowness();
    for (double deadline = now() + seconds; now() < deadline; usleep(POLL_US)) {
        bool running = false;
        for (int rank = 0; rank < run->ranks; rank++) {
            look_at(run, rank);
            running |= !board->seats[rank].ended && !is_victim(run->plan, rank);
        }
        if (!run->verdict && board->verdict > VERDICT_WRITING) {
            run->verdict = board->verdict;
            memcpy(run->reason, board->reason, sizeof run->reason);
        }
        if (run->verdict || !running)
            return;
    }
    add_failure(run, "not done in %d s", seconds);
    for (int rank = 0; rank < run->ranks; rank++)
        if (!board->seats[rank].ended)
            add_failure(run, "; rank %d is at or after %s", rank, place_of(rank));
}

/* libfabric's shm provider names its files "PID:...", and a killed process leaves them behind. */
static void remove_files_of(pid_t pid)
{
    char prefix[32];
    int length = snprintf(prefix, sizeof prefix, "%d:", pid);
    DIR *folder = opendir("/dev/shm");
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));)
        if (strncmp(entry->d_name, prefix, length) == 0)
            unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

static void clean_up(const struct run *run)
{
    for (struct seat *seat = board->seats; seat < board->seats + run->ranks; seat++) {
        kill(-seat->pid, SIGKILL);
        if (!seat->ended) {
            kill(seat->pid, SIGKILL);
            waitpid(seat->pid, NULL, 0);
        }
        remove_files_of(seat->pid);
    }
    munmap(board, sizeof *board);
    board = NULL;
}

void run_ranks(void (*body)(void), const struct plan *plan)
{
    struct run run = {.plan = plan, .ranks = plan->ranks ? plan->ranks : DEFAULT_RANKS};
    cr_assert_leq(run.ranks, MAX_RANKS);
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    cr_assert_neq(board, MAP_FAILED);
    export_link(plan->with_fabric);
    if (plan->calm)
        setenv("SHIM_CALM", "1", 1);

    /* A root off loopback makes a key file, which must not land in the user's home. */
    char config[] = "/tmp/btlofi-config-XXXXXX";
    cr_assert_not_null(mkdtemp(config), "mkdtemp: %s", strerror(errno));
    setenv("XDG_CONFIG_HOME", config, 1);

    launch(&run, body);
    supervise(&run);
    clean_up(&run);
    nftw(config, remove_entry, 4, FTW_DEPTH | FTW_PHYS);

    if (run.verdict == VERDICT_SKIPPED)
        cr_skip_test("%s", run.reason);
    cr_assert_eq(run.verdict, VERDICT_NONE, "%s", run.reason);
}
