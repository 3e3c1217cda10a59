/* btl_run, with shell scripts for ranks. tests/launchers and tests/shmem run real jobs under it. */
#include "support/harness.h"
#include "support/shell.h"
#include <hwloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define RUN "\"$BUILD/bin/btl_run\" "
#define RUN_TEST(name) RANKS_TEST(unit_run, name, BARE_PROCESS)

/* A rank with a child and a grandchild, which has a session of its own. All ignore SIGTERM and hold the output open,
 * so the output ends only when all are dead. The grandchild prints the pid of the ranks' parent. */
#define FAMILY "trap \"\" TERM; (setsid sh -c \"echo $PPID; exec sleep 600\" & sleep 600) & "

static long read_number(FILE *output)
{
    char line[256];
    CHECK(fgets(line, sizeof line, output));
    long number = strtol(line, NULL, 10);
    CHECK_THAT(number > 0, "no number in: %s", line);
    return number;
}

static void check_output(const char *output, const char *expected)
{
    CHECK_THAT(strcmp(output, expected) == 0, "the output is \"%s\", not \"%s\"", output, expected);
}

RUN_TEST(gives_each_rank_its_place_and_the_arguments)
{
    check_output(SHELL(0, RUN "-n 3 sh -c 'echo $PMI_RANK/$PMI_SIZE \"$@\"' sh -n 'a  b' | sort"),
                 "0/3 -n a  b\n1/3 -n a  b\n2/3 -n a  b\n");
    check_output(SHELL(0, RUN "-np 2 echo -h"), "-h\n-h\n");
}

/* The shell becomes btl_run, and so hands it a child that is none of the job's. */
RUN_TEST(spares_its_callers_children_whatever_a_rank_exits_with)
{
    check_output(SHELL(0, "sh -c '(sleep 1; echo spared) & exec \"$@\"' sh " RUN "-n 1 sh -c 'exit 125' 2>&- | cat"),
                 "spared\n");
}

RUN_TEST(gives_the_input_to_rank_0)
{
    check_output(SHELL(0, "echo text | " RUN "-n 3 sh -c 'sleep 0.$((!PMI_RANK)); sed s/^/$PMI_RANK:/'"), "0:text\n");
}

RUN_TEST(refuses_bad_arguments)
{
    CHECK_CONTAINS(SHELL(2, RUN "true"), "-n must say");
    CHECK_CONTAINS(SHELL(2, RUN "-n 0 true"), "from 1 to");
    CHECK_CONTAINS(SHELL(2, RUN "-n 2"), "no program");
    CHECK_CONTAINS(SHELL(2, RUN "--colour -n 2 true"), "--colour is unknown");
    CHECK_CONTAINS(SHELL(127, RUN "-n 2 ./no-such-program"), "no-such-program: No such file");
    CHECK_CONTAINS(SHELL(126, RUN "-n 2 /dev/null"), "/dev/null: Permission denied");
}

RUN_TEST(exits_with_the_status_of_the_first_failure)
{
    check_output(SHELL(3, RUN "-n 3 sh -c '[ $PMI_RANK != 1 ] || exit 3; exec sleep 600'"),
                 "btl_run: rank 1 has exited with status 3\n");
    check_output(SHELL(128 + SIGKILL, RUN "-n 2 sh -c '[ $PMI_RANK != 1 ] || kill -9 $$; exec sleep 600'"),
                 "btl_run: rank 1 has died: Killed\n");
}

RUN_TEST(learns_the_status_although_its_parent_ignores_children)
{
    CHECK_CONTAINS(SHELL(3, "env --ignore-signal=CHLD " RUN "-n 1 sh -c 'exit 3'"), "status 3");
}

RUN_TEST(exits_with_the_code_of_an_abort_even_if_that_is_0)
{
    for (int code = 0; code <= 7; code += 7)
        SHELL(code, RUN "-n 2 bash -c '[ $PMI_RANK = 0 ] || echo cmd=abort exitcode=%d >&$PMI_FD; exec sleep 600'",
              code);
}

RUN_TEST(lets_the_others_go_on_when_asked_to)
{
    CHECK_CONTAINS(SHELL(3, RUN "-n 2 --keep-going sh -c '[ $PMI_RANK = 0 ] || exit 3; sleep 1.5; echo went on'"),
                   "went on");
}

RUN_TEST(passes_signals_on)
{
    static const int signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        signal(signals[i], SIG_DFL);
        FILE *run = start_shell(
            "echo $$; exec " RUN "-n 2 sh -c 'trap \"echo caught; exit 0\" %d; echo $$; sleep 600 & wait'", signals[i]);
        pid_t front = (pid_t)read_number(run);
        read_number(run);
        read_number(run);
        CHECK_EQ(kill(front, signals[i]), 0);
        check_output(FINISH_SHELL(run, 0), "caught\ncaught\n");
    }
}

RUN_TEST(leaves_no_process_behind_when_ranks_end)
{
    check_output(SHELL(0, RUN "-n 2 sh -c '{ { " FAMILY "} & } | head -n 1 >/dev/null'"), "");
    CHECK_CONTAINS(SHELL(3, RUN "-n 2 sh -c '" FAMILY "[ $PMI_RANK = 0 ] || exit 3; wait'"), "status 3");
}

enum target { FRONT, GROUP, SUPERVISOR };

static void kill_launcher(enum target target)
{
    FILE *run = start_shell("echo $$; exec setsid " RUN "-n 2 sh -c '" FAMILY "wait'");
    pid_t front = (pid_t)read_number(run), supervisor = (pid_t)read_number(run);
    CHECK_EQ(read_number(run), supervisor);
    QUIETLY_UNTIL(getpgid(supervisor) == supervisor);
    CHECK_EQ(kill(target == FRONT ? front : target == GROUP ? -front : supervisor, SIGKILL), 0);
    note_place(HERE);
    while (fgetc(run) != EOF)
        continue;
    CHECK_EQ(pclose(run), target == SUPERVISOR ? W_EXITCODE(125, 0) : W_EXITCODE(0, SIGKILL));
}

RUN_TEST(leaves_no_process_behind_when_it_is_killed)
{
    kill_launcher(FRONT);
    kill_launcher(GROUP);
    kill_launcher(SUPERVISOR);
}

static int allowed_cores(void)
{
    hwloc_topology_t topology;
    CHECK(hwloc_topology_init(&topology) == 0 && hwloc_topology_load(topology) == 0);
    hwloc_bitmap_t allowed = hwloc_bitmap_alloc();
    CHECK(hwloc_get_cpubind(topology, allowed, 0) == 0 && hwloc_topology_restrict(topology, allowed, 0) == 0);
    int count = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_CORE);
    hwloc_bitmap_free(allowed);
    hwloc_topology_destroy(topology);
    return count;
}

/* Returns how many different sets of CPUs there are among the ranks and their launcher's parent. */
static long count_bindings(int ranks, const char *options)
{
    const char *print = "grep Cpus_allowed_list /proc/self/status";
    return strtol(SHELL(0, "{ %s; " RUN "-n %d %s %s; } | sort -u | wc -l", print, ranks, options, print), NULL, 10);
}

RUN_TEST(shares_the_cores_out_unless_they_are_too_few)
{
    int cores = allowed_cores();
    if (cores < 2)
        SKIP("there is only one core");
    CHECK_EQ(count_bindings(cores, ""), cores + 1);
    CHECK_EQ(count_bindings(1, ""), 1);
    CHECK_EQ(count_bindings(cores + 1, ""), 1);
    CHECK_EQ(count_bindings(cores, "--no-bind"), 1);
}

RUN_TEST(starts_more_ranks_than_the_soft_limit_has_descriptors)
{
    check_output(SHELL(0, "ulimit -Sn 20; " RUN "-n 30 sh -c 'ulimit -Sn' | sort -u"), "20\n");
    CHECK_CONTAINS(SHELL(125, "ulimit -n 20; " RUN "-n 30 sleep 600"), "Too many open files");
}

#define PINGPONG "\"$BUILD/bin/btl_pingpong\" --op allreduce --size 8 --iterations 3 --wait sleep --check --json"

RUN_TEST(runs_one_job_after_another_inside_another_launcher)
{
    const char *output =
        SHELL(0, "BTL_ROOT=127.0.0.1:1 BTL_SIZE=9 PMIX_RANK=4 " RUN "-n 3 sh -c '" PINGPONG " && " PINGPONG "' 2>&1 | "
                 "grep -c allreduce");
    check_output(output, "2\n");
}

RUN_TEST(fails_the_join_at_once_when_a_rank_has_ended_without_it)
{
    CHECK_CONTAINS(SHELL(1, RUN "-n 2 sh -c '[ $PMI_RANK = 1 ] || exec " PINGPONG "'"), "rank_1_has_ended");
}
