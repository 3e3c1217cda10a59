/* Two pinned processes joined by a socket, and a median timer, for the probes. */
#pragma once
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { ROUNDS = 5, LARGE = 1 << 20 };
static int rank, link_fd;

static inline void require(int holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "rank %d: %s failed\n", rank, what);
    exit(1);
}

static inline void pair_fork(void)
{
    int fds[2];
    cpu_set_t cpu;
    require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, fds) == 0, "socketpair");
    rank = fork() == 0;
    link_fd = fds[rank];
    close(fds[!rank]);
    CPU_ZERO(&cpu);
    CPU_SET(rank, &cpu);
    sched_setaffinity(0, sizeof cpu, &cpu);
    alarm(50);
}

static inline void pair_swap(const void *mine, void *theirs, size_t size)
{
    require(write(link_fd, mine, size) > 0 && read(link_fd, theirs, size) > 0, "exchange");
}

static inline double now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (double)t.tv_sec + (double)t.tv_nsec * 1e-9;
}

static inline int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Returns the median seconds per call of `step`, after one round of warm-up. */
static inline double median_step(void (*step)(void), long steps)
{
    double rounds[1 + ROUNDS];
    for (int r = 0; r <= ROUNDS; r++) {
        double start = now();
        for (long i = 0; i < steps; i++)
            step();
        rounds[r] = (now() - start) / (double)steps;
    }
    qsort(rounds + 1, ROUNDS, sizeof *rounds, ascending);
    return rounds[1 + ROUNDS / 2];
}

static inline void report(const char *name, double value, const char *unit)
{
    if (rank == 0)
        printf("%s %.3f %s\n", name, value, unit);
    fflush(stdout);
}
