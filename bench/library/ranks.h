/* Any number of forked processes, which meet in shared memory and may join a job. */
#pragma once
#include "../probes/pair.h"
#include <btl/collective.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

enum { MOST_RANKS = 128, MOST_GATHERED = 2 * BTL_MAX_ADDRESS_SIZE, DEADLINE_SECONDS = 110 };

static int ranks;
static struct {
    pthread_barrier_t barrier;
    char blocks[MOST_RANKS * MOST_GATHERED];
} * board;

static inline void check(int result)
{
    require(result >= 0, result < 0 ? btl_last_error() : "");
}

/* Returns in each of `count` processes, of which the caller is rank 0. */
static inline void ranks_fork(int count)
{
    pthread_barrierattr_t shared;
    ranks = count;
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(board != MAP_FAILED && count > 0 && count <= MOST_RANKS, "making room for the ranks");
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&board->barrier, &shared, (unsigned)count);
    for (int next = 1; next < count && rank == 0; next++) {
        pid_t pid = fork();
        require(pid >= 0, "fork");
        if (pid == 0) {
            rank = next;
            prctl(PR_SET_PDEATHSIG, SIGKILL);
        }
    }
    alarm(DEADLINE_SECONDS);
}

/* Gives main's result. Rank 0 waits for the others, which would otherwise die with it. */
static inline int ranks_end(void)
{
    int failed = 0;
    for (int status; wait(&status) > 0;)
        failed |= status != 0;
    return failed;
}

/* Confines this process to `count` cores, from the one numbered `first`. */
static inline void use_cores(int first, int count)
{
    cpu_set_t cores;
    CPU_ZERO(&cores);
    for (int core = first; core < first + count; core++)
        CPU_SET(core, &cores);
    sched_setaffinity(0, sizeof cores, &cores);
}

/* A rank sleeps here, and makes no progress. */
static inline void meet(void)
{
    pthread_barrier_wait(&board->barrier);
}

static inline int gather(const void *mine, void *all, size_t size, void *unused)
{
    (void)unused;
    require(size <= MOST_GATHERED, "gathering so much");
    memcpy(board->blocks + (size_t)rank * size, mine, size);
    meet();
    memcpy(all, board->blocks, (size_t)ranks * size);
    meet();
    return 0;
}

/* `params` ends with NULL, or is NULL. */
static inline btl_job *join(const char *const *params, struct btl_job_info *info)
{
    struct btl_options module = {.size = sizeof module, .flags = BTL_OPEN_ONE_THREAD, .params = params};
    struct btl_job_options options = {
        .size = sizeof options, .module = &module, .allgather = gather, .rank = rank, .ranks = ranks};
    btl_job *job;
    info->size = sizeof *info;
    check(btl_job_join(&options, &job));
    check(btl_job_describe(job, info));
    return job;
}
