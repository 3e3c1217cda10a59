/* What starting a job costs each rank, at 8 and 64 ranks, on the local link and on TCP over loopback:
 *   join       from a common start until btl_job_join returns, meeting at the root
 *   alltoall   a first all-to-all: of 8-byte blocks, which hop between about 2 log2(n) peers; or of 1 KiB blocks,
 *              which connects every pair
 *   cpu        a rank's processor time for both, which unlike the others does not grow when ranks share cores
 *   resident   a rank's memory afterwards; `share` counts pages that several processes map only in part
 * Times on the clock are the slowest rank's, and the rest are means.
 * usage: startup [RANKS]... */
#include "must.h"
#include <btl/collective.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

struct trial {
    bool local;
    int ranks;
    size_t block;
    unsigned port;
};

struct figures {
    double join, alltoall, processor, resident, share;
};

struct board {
    pthread_barrier_t start;
    struct figures by_rank[];
};

static double milliseconds(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static void read_memory(struct figures *figures)
{
    char line[256];
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    need(file, "/proc/self/smaps_rollup cannot be read");
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, "Rss:", 4) == 0)
            figures->resident = strtod(line + 4, NULL) / 1024;
        if (strncmp(line, "Pss:", 4) == 0)
            figures->share = strtod(line + 4, NULL) / 1024;
    }
    fclose(file);
}

static btl_job *join(const struct trial *trial, int rank)
{
    char root[32], number[32], size[32];
    snprintf(root, sizeof root, "root=127.0.0.1:%u", trial->port);
    snprintf(number, sizeof number, "rank=%d", rank);
    snprintf(size, sizeof size, "size=%d", trial->ranks);
    const char *params[] = {root, number, size, "interface=lo", trial->local ? "local=on" : "local=off", NULL};
    struct btl_options module = {.size = sizeof module, .params = params};
    btl_job *job;
    must(btl_job_join(&(struct btl_job_options){.size = sizeof(struct btl_job_options), .module = &module}, &job));
    return job;
}

static void be_rank(const struct trial *trial, int rank, struct board *board)
{
    struct figures *figures = &board->by_rank[rank];
    struct btl_job_info info = {.size = sizeof info};
    unsigned char *blocks = malloc((size_t)trial->ranks * trial->block);
    need(blocks, "there is no memory");
    memset(blocks, rank, (size_t)trial->ranks * trial->block);
    pthread_barrier_wait(&board->start);

    double start = milliseconds(CLOCK_MONOTONIC), used = milliseconds(CLOCK_PROCESS_CPUTIME_ID);
    btl_job *job = join(trial, rank);
    figures->join = milliseconds(CLOCK_MONOTONIC) - start;
    must(btl_job_describe(job, &info));
    must(btl_alltoall(info.team, blocks, blocks, trial->block, NULL));
    figures->alltoall = milliseconds(CLOCK_MONOTONIC) - start - figures->join;
    figures->processor = milliseconds(CLOCK_PROCESS_CPUTIME_ID) - used;
    for (size_t i = 0; i < (size_t)trial->ranks * trial->block; i++)
        need(blocks[i] == (unsigned char)(i / trial->block), "the all-to-all gave a wrong byte");
    must(btl_barrier(info.team, NULL));
    read_memory(figures);
    must(btl_job_leave(job));
    free(blocks);
}

/* Returns a socket that keeps the port ours without listening, so that rank 0 can bind it too. */
static int reserve_port(unsigned *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int holder = socket(AF_INET, SOCK_STREAM, 0);
    need(holder >= 0 && setsockopt(holder, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
             bind(holder, (struct sockaddr *)&address, sizeof address) == 0 &&
             getsockname(holder, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0,
         "there is no port on loopback");
    *port = ntohs(address.sin_port);
    return holder;
}

static void report(const struct trial *trial, const struct figures *by_rank)
{
    struct figures all = {0};
    for (const struct figures *one = by_rank; one < by_rank + trial->ranks; one++) {
        all.join = one->join > all.join ? one->join : all.join;
        all.alltoall = one->alltoall > all.alltoall ? one->alltoall : all.alltoall;
        all.processor += one->processor / trial->ranks;
        all.resident += one->resident / trial->ranks;
        all.share += one->share / trial->ranks;
    }
    printf("%-5s %5d %5zu %8.0f %11.1f %7.1f %12.1f %9.1f\n", trial->local ? "local" : "tcp", trial->ranks,
           trial->block, all.join, all.alltoall, all.processor, all.resident, all.share);
}

static void measure(struct trial trial)
{
    size_t size = sizeof(struct board) + (size_t)trial.ranks * sizeof(struct figures);
    struct board *board = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    need(board != MAP_FAILED, "there is no memory");
    pthread_barrierattr_t shared;
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&board->start, &shared, (unsigned)trial.ranks);
    int holder = reserve_port(&trial.port);
    fflush(stdout);
    for (int rank = 0; rank < trial.ranks; rank++) {
        pid_t pid = fork();
        need(pid >= 0, "fork failed");
        if (pid == 0) {
            prctl(PR_SET_PDEATHSIG, SIGTERM);
            be_rank(&trial, rank, board);
            exit(0);
        }
    }
    for (int status; wait(&status) > 0;)
        need(status == 0, "a rank failed");
    report(&trial, board->by_rank);
    close(holder);
    munmap(board, size);
}

static void measure_each_way(int ranks)
{
    need(ranks > 0, "usage: startup [RANKS]...");
    for (int local = 1; local >= 0; local--) {
        measure((struct trial){.local = local, .ranks = ranks, .block = 8});
        measure((struct trial){.local = local, .ranks = ranks, .block = 1024});
    }
}

int main(int argc, char **argv)
{
    puts("link  ranks block  join_ms alltoall_ms  cpu_ms resident_MiB share_MiB");
    if (argc == 1) {
        measure_each_way(8);
        measure_each_way(64);
    }
    for (int i = 1; i < argc; i++)
        measure_each_way((int)strtol(argv[i], NULL, 10));
    return 0;
}
