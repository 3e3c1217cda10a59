/* Runs the body of a test in the ranks of a job, for the tests of jobs, windows, chains and collectives. */
#pragma once
#include "harness.h"
#include <btl/collective.h>
#include <btl/window.h>
#include <stdlib.h>
#include <string.h>

/** This rank's job. While there is one, me.module and me.context are the job's. */
extern struct joined {
    btl_job *job;
    btl_team *team;
    struct btl_job_info info;
} us;

/** Calls btl_job_join with the plan's parameters and flags, and then "name=value name=value" as for printf. */
int try_join(btl_allgather_function gather, const char *format, ...) __attribute__((format(printf, 2, 3)));

/** The harness's allgather, for try_join. */
int gather_by_harness(const void *mine, void *all, size_t size, void *data);

/** Leaves the job, and returns the result of btl_job_leave. */
int leave_our_job(void);

/** Joins, runs `body` and leaves, which must succeed unless the plan has victims. */
void run_in_job(void (*body)(void));

/** As RANKS_TEST, in a job. */
#define JOB_TEST(suite, name, ...)                            \
    static void suite##_##name##_in_job(void);                \
    RANKS_TEST(suite, name, .start = START_BARE, __VA_ARGS__) \
    {                                                         \
        run_in_job(suite##_##name##_in_job);                  \
    }                                                         \
    static void suite##_##name##_in_job(void)

/** The rank `steps` ahead of this one in a circle, or with a negative number behind it. */
int rank_ahead(int steps);

/** Has every rank exchange a message with every other. */
void greet_everyone(void);

/** Kills a victim once every rank has come here, and returns when it is dead. */
void lose_rank(int victim);

/** Waits for a completion on the job's context, and returns its status. */
#define FINISH(completion) (note_place(HERE), btl_wait(me.context, completion, -1))
