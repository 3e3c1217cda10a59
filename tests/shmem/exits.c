/* shmem_global_exit, and exit handlers. tests/launchers adds mpirun and mpiexec. */
#include "shmem/programs.h"

#define EXITS PROGRAMS "exits "

static void check_callers_output(const char *output)
{
    CHECK_CONTAINS(output, "the handler has run\nthe clean-up has run\nthe destructor has run\n");
    CHECK_THAT(!strstr(output, "has returned") && !strstr(output, "has gone on"), "a wait has ended: %s", output);
}

static void exit_globally(const char *program, int status)
{
    const char *output = SHELL(status, RUN "-n 5 " PROGRAMS "%s global %d", program, status);
    check_callers_output(output);
    for (const char *pe = "0234"; *pe; pe++) {
        char line[32];
        snprintf(line, sizeof line, "PE %c has written", *pe);
        CHECK_CONTAINS(output, line);
    }
}

SHMEM_TEST(shmem_exit, globally_runs_the_callers_handlers_and_flushes_the_others)
{
    exit_globally("exits", 0);
    exit_globally("exits", 7);
    exit_globally("exits-static", 7);
}

/* The handler takes 4 s, so the others have ended in time if they say so before it does. */
SHMEM_TEST(slow_shmem_exit, globally_ends_the_others_before_a_slow_handler)
{
    const char *output = SHELL(7, RUN "-n 5 sh -c '" EXITS "slow_handler 7; s=$?; echo ended; exit $s'");
    check_callers_output(output);
    CHECK_CONTAINS(output, "ended\nthe handler has run");
    CHECK_CONTAINS(output, "the destructor has run\nended\n");
    CHECK_THAT(!strstr(strstr(output, "the destructor has run\nended\n"), "ended\nended"), "one was late: %s", output);
}

SHMEM_TEST(slow_shmem_exit, globally_has_the_launcher_end_a_stopped_pe)
{
    check_callers_output(SHELL(0, RUN "-n 4 " EXITS "stopped 0"));
}

SHMEM_TEST(shmem_exit, globally_from_every_pe_at_once)
{
    CHECK(strcmp(SHELL(0, RUN "-n 4 " EXITS "all_at_once 0"), "") == 0);
    SHELL(5, RUN "-n 4 " EXITS "all_at_once 5");
    SHELL(5, EXITS "all_at_once 5");
}

SHMEM_TEST(shmem_exit, globally_flushes_the_streams_of_c_plus_plus)
{
    const char *output = SHELL(0, RUN "-n 2 " PROGRAMS "streams");
    CHECK_CONTAINS(output, "PE 0 has written\n");
    CHECK_CONTAINS(output, "PE 1 has written\ndestroyed\n");
}

SHMEM_TEST(shmem_exit, lets_handlers_from_before_init_use_the_library)
{
    CHECK_CONTAINS(SHELL(0, RUN "-n 3 " EXITS "clean_up 0"), "3 PEs have cleaned up");
    CHECK_CONTAINS(SHELL(3, RUN "-n 3 " EXITS "clean_up 3"), "3 PEs have cleaned up");
    CHECK_CONTAINS(SHELL(0, RUN "-n 3 " PROGRAMS "exits-static clean_up 0"), "3 PEs have cleaned up");
}

SHMEM_TEST(slow_shmem_exit, with_a_failure_ends_the_job_though_its_clean_up_waits)
{
    CHECK_CONTAINS(SHELL(3, RUN "-n 3 --keep-going " EXITS "lone_failure 3"), "PE 1: exit");
}
