/* How a tool starts its processes and ends them. */
#pragma once
#include <btl/btl.h>
#include <btl/job.h>
#include <stdbool.h>

struct launch {
    const char *provider; /* or NULL */
    int procs;            /* how many processes to run, unless a launcher or a root has started us */
    bool pin;             /* bind each forked process to a core of its own */
    bool one_thread;
    const char *const *params;
    const char *root; /* where to meet one other process, as rank `root_rank`; or NULL */
    int root_rank;
    const char *interface; /* preferred, if the provider has it; forked processes prefer loopback */
};

/* Joins the job, or exits. A peer that fails afterwards ends the tool with a message that names it. */
void tool_launch(const struct launch *launch, struct btl_job_info *info, btl_job **job);

/* Leaves the job and reaps the children. Returns `status`, or 1 if either went wrong. */
int tool_finish(btl_job *job, int status);

_Noreturn __attribute__((format(printf, 1, 2))) void tool_fail(const char *format, ...);

/* Has tool_fail call `tell` before it exits, except in a process that the tool has forked. */
void tool_on_failure(void (*tell)(const char *text));

/* Exits with btl_last_error if `result` is negative. */
static inline void tool_check(int result)
{
    if (__builtin_expect(result < 0, 0))
        tool_fail("%s", btl_last_error());
}
