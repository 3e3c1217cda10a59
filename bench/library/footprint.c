/* The shared memory of ranks on one host that all talk to each other: straight after the traffic, and when they have
 * been idle for a second. A pair is a sender and a receiver, so two ranks make two.
 * usage: footprint [RANKS] */
#include "ranks.h"

enum { USUAL_RANKS = 24, SMALL = 1024, BULKY = 8192, EXCHANGES = 40 };

static struct btl_job_info job;

/* Each page counts once in the sum over the ranks, however many of them map it. */
static double own_share_in_kib(void)
{
    char line[256];
    double kib = 0;
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    require(file != NULL, "opening smaps_rollup");
    while (fgets(line, sizeof line, file))
        if (strncmp(line, "Pss_Shmem:", 10) == 0)
            kib = strtod(line + 10, NULL);
    fclose(file);
    return kib;
}

static void report_memory(const char *moment)
{
    double all[MOST_RANKS], sum = 0;
    meet();
    gather(&(double){own_share_in_kib()}, all, sizeof *all, NULL);
    for (int i = 0; i < ranks; i++)
        sum += all[i];
    if (rank == 0)
        printf("%d ranks, %-24s %6.1f KiB a pair, %6.1f MiB in all\n", ranks, moment, sum / ranks / (ranks - 1),
               sum / 1024);
}

static void exchange(size_t block)
{
    static char blocks[MOST_RANKS * BULKY], results[MOST_RANKS * BULKY];
    for (int i = 0; i < EXCHANGES; i++)
        check(btl_alltoall(job.team, blocks, results, block, NULL));
    check(btl_flush(job.context, NULL));
    check(btl_barrier(job.team, NULL));
}

int main(int argc, char **argv)
{
    ranks_fork(argc > 1 ? (int)strtol(argv[1], NULL, 10) : USUAL_RANKS);
    btl_job *joined = join(NULL, &job);
    exchange(SMALL);
    report_memory("after blocks of 1 KiB:");
    exchange(BULKY);
    report_memory("after blocks of 8 KiB:");
    for (double end = now() + 1; now() < end;)
        btl_wait(job.context, NULL, 100);
    report_memory("idle again:");
    check(btl_job_leave(joined));
    return ranks_end();
}
