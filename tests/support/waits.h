/* The ways in which a rank of a job can wait for others, for tests of what ends such a wait. */
#pragma once
#include "hosts.h"
#include "joined.h"

enum wait {
    IN_BARRIER,
    IN_ALLREDUCE,
    IN_CHAIN,
    IN_RECEIVE,
    IN_ANY_RECEIVE,
    IN_WAIT_UNTIL,
};

/** Makes the window that IN_WAIT_UNTIL needs, with one zeroed 64-bit word in each rank. All ranks call it together. */
btl_window *new_word_window(void);

/** Waits in that way on the job's team, and returns the status.
 *
 * A chain or a named receive waits for `rank`. IN_WAIT_UNTIL waits for this rank's word to be other than zero. Only the
 * receives and IN_WAIT_UNTIL heed `timeout_ms`. */
int wait_in(enum wait wait, int rank, btl_window *window, int timeout_ms);

/** As wait_in with no time limit, noting the place for the report of a missed deadline. */
#define WAIT_IN(wait, rank, window) (note_place(HERE), wait_in(wait, rank, window, -1))

/** As run_on_hosts, in a job. */
void run_job_on_hosts(const struct network *network, void (*body)(void), const struct plan *plan);

#define RUN_JOB(network, body, ...) run_job_on_hosts(network, body, &(const struct plan){__VA_ARGS__})

/** Defines a test of a job on this host, and the same with each rank on a host of its own. */
#define HERE_AND_APART(suite, name, body, count, ...)                            \
    Test(suite, name)                                                            \
    {                                                                            \
        RUN_JOB(THIS_HOST, body, .ranks = (count), __VA_ARGS__);                 \
    }                                                                            \
    Test(suite##_apart, name)                                                    \
    {                                                                            \
        RUN_JOB(NETWORK(.hosts = (count)), body, .ranks = (count), __VA_ARGS__); \
    }
