#include "joined.h"
#include <signal.h>
#include <stdarg.h>

enum { MOST_SETTINGS = 32 };

struct joined us;

int gather_by_harness(const void *mine, void *all, size_t size, void *data)
{
    (void)data;
    allgather(mine, all, size);
    return 0;
}

static void take_up_job(void)
{
    us.info.size = sizeof us.info;
    MUST(btl_job_describe(us.job, &us.info));
    us.team = us.info.team;
    me.module = us.info.module;
    me.context = us.info.context;
    me.attributes = attributes_of(me.module);
}

int try_join(btl_allgather_function gather, const char *format, ...)
{
    char text[1024], *rest = NULL;
    const char *settings[MOST_SETTINGS + 1] = {0};
    /* There are more ranks than cores, so one that spins holds up the one that it waits for. */
    int used = snprintf(text, sizeof text, "spin=20us %s ", planned_params());
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, sizeof text - used, format, arguments);
    va_end(arguments);
    size_t count = 0;
    for (char *word = strtok_r(text, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        CHECK(count < MOST_SETTINGS);
        settings[count++] = word;
    }

    struct btl_options module = {.size = sizeof module, .flags = planned_flags(), .params = settings};
    struct btl_job_options options = {
        .size = sizeof options, .module = &module, .allgather = gather, .rank = me.rank, .ranks = me.ranks};
    int status = btl_job_join(&options, &us.job);
    if (status == 0)
        take_up_job();
    return status;
}

int leave_our_job(void)
{
    note_place("btl_job_leave");
    int status = btl_job_leave(us.job);
    us = (struct joined){0};
    me.module = NULL;
    me.context = NULL;
    return status;
}

void run_in_job(void (*body)(void))
{
    MUST(try_join(gather_by_harness, " "));
    if (me.plan->victims)
        record_errors();
    body();
    if (!us.job)
        return;
    if (!me.plan->victims) {
        MUST(leave_our_job());
        return;
    }
    /* After a death, leaving the job waits for no one. Without this barrier a slower rank could see our goodbye and
     * take it for the failure under test. */
    barrier();
    leave_our_job();
}

int rank_ahead(int steps)
{
    return (me.rank + me.ranks + steps) % me.ranks;
}

void greet_everyone(void)
{
    for (int steps = 1; steps < us.info.ranks; steps++) {
        int from = (us.info.rank + us.info.ranks - steps) % us.info.ranks, heard = -1;
        MUST(btl_job_send(us.job, (us.info.rank + steps) % us.info.ranks, &us.info.rank, sizeof us.info.rank));
        MUST(btl_job_receive(us.job, &from, &heard, &(size_t){sizeof heard}, -1));
        CHECK_EQ(heard, from);
    }
}

void lose_rank(int victim)
{
    barrier();
    /* Meet once more without progress, so that the victim dies outside libfabric: shm cannot survive a death inside one
     * of its locks. */
    quiet_barrier();
    if (me.rank == victim)
        raise(SIGKILL);
    QUIETLY_UNTIL(rank_ended(victim));
}
