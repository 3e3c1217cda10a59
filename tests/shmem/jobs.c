/* Runs the OpenSHMEM programs of cases/, programs/ and examples/shmem/. tests/launchers adds mpirun and mpiexec. */
#include "shmem/programs.h"
#include "support/emulator.h"
#include <sched.h>

#define CASES PROGRAMS "cases "

/* The cases that are neither for one type alone nor fatal. */
#define UNTYPED "'!(fatal*|*_TYPED*|*_GENERIC*)'"

static void pass(int pes, const char *arguments)
{
    char verdict[32];
    snprintf(verdict, sizeof verdict, "%d PEs passed", pes);
    CHECK_CONTAINS(SHELL(0, RUN "-n %d " CASES "%s", pes, arguments), verdict);
}

SHMEM_TEST(shmem, puts_gets_and_signals)
{
    pass(3, "'rma/*' 'signals/*'");
}

SHMEM_TEST(shmem, atomics_waits_and_locks)
{
    pass(3, "'atomics/*' 'waits/*' 'locks/*' 'deprecated/*'");
}

SHMEM_TEST(shmem, collectives_and_reductions)
{
    pass(3, "'collectives/*' 'reductions/*' 'active_sets/*' 'newer/*'");
}

SHMEM_TEST(shmem, teams_contexts_and_memory)
{
    pass(4, "'setup/*' 'teams/*' 'contexts/*' 'heap/*' 'statics/*'");
}

SHMEM_TEST(shmem, progress_needs_no_call)
{
    pass(2, "'progress/*'");
    pass(2, "--threads 'progress/*'");
}

/* The cases of progress are not among these, since spinning on a plain variable is a race to ThreadSanitizer. */
SHMEM_TEST(threads_shmem, share_the_library)
{
    pass(3, "--threads 'threads/*' 'contexts/*'");
}

SHMEM_TEST(slow_shmem, runs_alone_with_no_launcher)
{
    CHECK_CONTAINS(SHELL(0, CASES "--threads '!(fatal*)'"), "1 PEs passed");
}

SHMEM_TEST(slow_shmem, runs_with_more_pes_than_cores)
{
    CHECK_CONTAINS(SHELL(0, "taskset -c %d " RUN "-n 5 " CASES "--threads " UNTYPED, sched_getcpu()), "5 PEs passed");
}

SHMEM_TEST(slow_shmem, gives_up_a_shared_core_in_tests_as_in_waits)
{
    skip_under_qemu("takes so long over a test that a loop of them looks like work");
    CHECK_CONTAINS(SHELL(0, "taskset -c %d " RUN "-n 3 " PROGRAMS "crowd", sched_getcpu()), "PE 2, way 3");
}

SHMEM_TEST(unit_shmem, loads_no_libfabric_on_one_host)
{
    const char *files = SHELL(0, "env -u BTL_PROVIDER -u BTL_INTERFACE " RUN "-n 2 env LD_DEBUG=files " CASES
                                 "'setup/*' 2>&1 | grep -E 'calling init|passed'");
    CHECK_CONTAINS(files, "2 PEs passed");
    CHECK_CONTAINS(files, "libbtlofi.so");
    CHECK_THAT(!strstr(files, "libfabric.so"), "%s", files);
}

/* On the local link each PE reaches one other through memory, and two through the network. */
HOSTS_TEST(slow_shmem, runs_across_hosts, NETWORK(.hosts = 2, .ranks_per_host = 2), .ranks = 4, .start = START_BARE,
           .seconds = 90)
{
    const char *output =
        SHELL(0, "SHARED_PES=%d BTL_ROOT=192.0.2.1:%d BTL_SIZE=4 BTL_RANK=%d " CASES "--threads " UNTYPED,
              link_is("local") ? 2 : 1, ROOT_PORT, me.rank);
    if (me.rank == 0)
        CHECK_CONTAINS(output, "4 PEs passed");
}

SHMEM_TEST(slow_shmem, examples_check_themselves)
{
    CHECK_CONTAINS(SHELL(0, RUN "-n 3 " PROGRAMS "gups 50000"), ", 0 wrong words");
    CHECK_CONTAINS(SHELL(0, RUN "-n 3 " PROGRAMS "bucket-sort"), "3 PEs, 100000 keys each, 0 wrong checks");
}

SHMEM_TEST(slow_shmem, finalizes_an_old_program_at_its_exit)
{
    CHECK_CONTAINS(SHELL(0, RUN "-n 3 " PROGRAMS "old"), "3 counted");
}

SHMEM_TEST(unit_shmem, lets_a_profiler_replace_calls)
{
    CHECK_CONTAINS(SHELL(0, RUN "-n 2 " PROGRAMS "profiled"), "1 init, 2 puts, 1 barrier, sum 42");
}

SHMEM_TEST(unit_shmem, serves_a_program_in_c_plus_plus)
{
    CHECK_CONTAINS(SHELL(0, RUN "-n 2 " PROGRAMS "plus"), "2 counted, sum (2,4)");
}

SHMEM_TEST(unit_shmem, prints_only_what_its_variables_ask_for)
{
    CHECK(strcmp(SHELL(0, CASES "'setup/*'"), "1 PEs passed 2 cases\n") == 0);
    CHECK_CONTAINS(SHELL(0, "SHMEM_VERSION= " CASES "'setup/*'"), "1.5");
    CHECK_CONTAINS(SHELL(0, "SMA_VERSION=1 " CASES "'setup/*'"), "1.5");
    CHECK(strlen(SHELL(0, "SHMEM_DEBUG=1 " CASES "'setup/*'")) > strlen("1 PEs passed 2 cases\n"));
    const char *help = SHELL(0, "SHMEM_INFO=1 " RUN "-n 2 " CASES "'setup/*'");
    CHECK_CONTAINS(help, "SHMEM_SYMMETRIC_SIZE");
    CHECK_THAT(!strstr(strstr(help, "SHMEM_SYMMETRIC_SIZE") + 1, "SHMEM_SYMMETRIC_SIZE"), "printed twice: %s", help);
}

static void allocate(int status, const char *setting, size_t bytes)
{
    CHECK_CONTAINS(SHELL(status, "%s HEAP_BYTES=%zu " CASES "heap/is_as_large_as_asked_for", setting, bytes),
                   status ? "this is false: block" : "passed");
}

SHMEM_TEST(unit_shmem, sizes_the_heap_by_its_variable)
{
    allocate(0, "SHMEM_SYMMETRIC_SIZE=3.1M", 3250586);
    allocate(0, "SHMEM_SYMMETRIC_SIZE=.5mb", 512 * KIB);
    allocate(0, "SHMEM_SYMMETRIC_SIZE=2g SMA_SYMMETRIC_SIZE=1k", 2048 * MIB);
    allocate(0, "SHMEM_SYMMETRIC_SIZE=0.001T", 1000 * MIB);
    allocate(1, "SMA_SYMMETRIC_SIZE=20kk", 20 * MIB);
    CHECK_CONTAINS(SHELL(1, "SHMEM_SYMMETRIC_SIZE=plenty " CASES "'setup/*'"), "SHMEM_SYMMETRIC_SIZE");
}

static void misuse(const char *name, const char *call)
{
    const char *output = SHELL(1, RUN "-n 2 " CASES "fatal/%s", name);
    CHECK_CONTAINS(output, "PE 1");
    CHECK_CONTAINS(output, call);
}

SHMEM_TEST(slow_shmem, ends_the_job_at_an_address_that_is_not_symmetric)
{
    misuse("put_to_the_stack", "shmem_long_p");
    misuse("get_from_null", "shmem_getmem");
    misuse("atomic_on_the_stack", "shmem_long_atomic_fetch_add");
    misuse("put_past_the_end", "shmem_putmem");
}

SHMEM_TEST(unit_shmem, ends_the_job_at_other_bad_arguments)
{
    misuse("put_to_a_constant", "are constant");
    misuse("put_to_no_pe", "shmem_long_p");
    misuse("free_of_static_data", "shmem_free");
}

/* The launcher leaves the survivors alone, so only the library can end them. */
static void lose_pe_1(const char *name, const char *call)
{
    const char *output = SHELL(0, "! " RUN "-n 3 --keep-going " CASES "fatal/%s", name);
    CHECK_CONTAINS(output, "PE 1 is lost");
    CHECK_CONTAINS(output, call);
}

SHMEM_TEST(slow_shmem, ends_the_job_when_a_pe_dies)
{
    lose_pe_1("death_during_a_barrier", "shmem_barrier_all");
    lose_pe_1("death_during_a_wait", "shmem_long_wait_until");
    lose_pe_1("death_with_a_lock", "shmem_set_lock");
    lose_pe_1("death_while_the_others_compute", "in or after shmem_barrier_all");
    CHECK_CONTAINS(SHELL(3, RUN "-n 3 --keep-going " CASES "fatal/exit_without_finalize"), "PE 1: exit");
}

SHMEM_TEST(slow_shmem, exits_globally_with_the_status_given)
{
    CHECK(strcmp(SHELL(0, RUN "-n 3 " CASES "fatal/global_exit_with_0"), "the last words\n") == 0);
    CHECK_CONTAINS(SHELL(7, RUN "-n 3 " CASES "fatal/global_exit_with_7"), "the last words");
}

/* No launcher is there to end a PE, not even the one that makes no call. */
HOSTS_TEST(slow_shmem, exits_globally_with_no_launcher, NETWORK(.hosts = 3), .ranks = 3, .start = START_BARE)
{
    const char *output =
        SHELL(7, "BTL_ROOT=192.0.2.1:%d BTL_SIZE=3 BTL_RANK=%d " CASES "fatal/global_exit_with_7", ROOT_PORT, me.rank);
    if (me.rank == 1)
        CHECK_CONTAINS(output, "the last words");
}

SHMEM_TEST(shmem, a_pe_that_hangs_explains_itself)
{
    CHECK_CONTAINS(
        SHELL(0, "report=$(mktemp) && BTL_STALL_REPORT=100ms " RUN "-n 3 " PROGRAMS "hangs $report && rm $report"),
        "all hangs were explained");
}
