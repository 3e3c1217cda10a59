/* btl_check passes on a sound link, and catches each fault that the shim can make. */
#include "support/harness.h"
#include "support/shell.h"
#include <string.h>

#define BTL_CHECK "\"$BUILD/bin/btl_check\" "
#define WITH_SHIM "BTL_LOCAL=off LD_PRELOAD=\"$BUILD/tests/shim.so\" "
#define LOSES_A_PACKET "SHIM_PROFILE=efa SHIM_LOSE=10"

/* The timeout only turns a hang into a report. One of 32 processes on a busy core can be silent for ten seconds. */
static void check_passes(void)
{
    const char *command = me.plan->data;
    CHECK_CONTAINS(SHELL(0, "BTL_PEER_TIMEOUT=%g %s", 30.0 * slowness(), command), "\n12 passed, 0 failed\n");
}

#define RUN_CHECK_UNDER(launcher, arguments) \
    RUN_RANKS(check_passes, BARE_PROCESS, .seconds = 150, .data = launcher BTL_CHECK arguments)
#define RUN_CHECK(arguments) RUN_CHECK_UNDER("", arguments)

RANKS_TEST(unit_check, takes_the_address_of_many_receivers, BARE_PROCESS, .seconds = 90)
{
    CHECK_CONTAINS(SHELL(0, "BTL_RECEIVERS=48 " BTL_CHECK "-n 2 --seconds 0"), " 0 failed\n");
}

Test(check, passes)
{
    RUN_CHECK("-n 3 --seconds 0 --seed 1");
}

Test(check, passes_with_threads)
{
    RUN_CHECK("--threads 3 --seconds 0 --seed 2");
}

Test(unit_check, passes_alone)
{
    RUN_CHECK("-n 1 --seconds 0 --seed 3");
}

/* Each process has a session of its own, as the ranks of a crowd have in tests/support/launch.c. */
Test(slow_check, passes_with_32_processes)
{
    RUN_CHECK_UNDER("\"$BUILD/bin/btl_run\" -n 32 setsid ", "--seconds 0 --seed 4");
}

RANKS_TEST(unit_check, explains_its_usage, BARE_PROCESS)
{
    CHECK_CONTAINS(SHELL(0, BTL_CHECK "--help"), "--seed N");
    const char *const wrong[] = {"-n 0", "--seconds soon", "--seed -1", "--threads 17", "--colour", "stray"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        CHECK_CONTAINS(SHELL(2, BTL_CHECK "%s", wrong[i]), "--help");
}

/* Returns the report of a run that ends with `status`. */
static const char *report_of(int status, const char *settings, const char *arguments)
{
    return SHELL(status,
                 "file=$(mktemp); BTL_PEER_TIMEOUT=%g %s " BTL_CHECK
                 "--report $file --seconds 0 --seed 7 %s >/dev/null "
                 "2>&1; status=$?; cat $file; rm $file; exit $status",
                 10.0 * slowness(), settings, arguments);
}

RANKS_TEST(unit_check, writes_a_report_with_no_key, BARE_PROCESS, .seconds = 90)
{
    static const char *const wanted[] = {"\nlibbtlofi 1.",
                                         "\nlibfabric ",
                                         "\nhwloc 2.",
                                         "\nkernel Linux ",
                                         "\nCore: ",
                                         "\nsockets ",
                                         "\ncredits = 17\n",
                                         "\njob_key = (withheld)\n",
                                         "\nFI_PSM3_UUID = (withheld)\n",
                                         "\nFI_SOCKETS_PE_WAITTIME = 0\n",
                                         "threads on sockets",
                                         "\n12 passed, 0 failed\n"};
    const char *report = report_of(0,
                                   "BTL_CREDITS=17 BTL_JOB_KEY=sesame FI_PSM3_UUID=sesame FI_SOCKETS_PE_WAITTIME=0 "
                                   "OTHER=sesame",
                                   "-n 1 -p sockets");
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        CHECK_CONTAINS(report, wanted[i]);
    CHECK(!strstr(report, "sesame"));
}

RANKS_TEST(unit_check, reports_a_failure_too, BARE_PROCESS, .seconds = 90, .with_fabric = true)
{
    CHECK_CONTAINS(report_of(1, "SHIM_PROFILE=efa SHIM_FLIP_MESSAGE=10 " WITH_SHIM, ""), "\nfirst wrong operation");
    CHECK_CONTAINS(report_of(1, "", "-p nonesuch"), "# Results\nerror: ");
    CHECK(!*report_of(1, "BTL_ROOT=127.0.0.1:9 BTL_RANK=1 BTL_SIZE=2 BTL_JOB_TIMEOUT=10ms", "-p nonesuch"));
    const char *report = report_of(1, "BTL_JOB_KEY=sesame$(printf %0300d 0)", "-n 1");
    CHECK(strstr(report, "parameter job_key accepts") && !strstr(report, "sesame"));
    CHECK_CONTAINS(SHELL(1, BTL_CHECK "-n 1 --report /nowhere/report"), "cannot write /nowhere/report");
}

struct fault {
    const char *settings, *words;
};

static void check_catches(void)
{
    const struct fault *fault = me.plan->data;
    const char *output = SHELL(1, "%s " WITH_SHIM BTL_CHECK "--seconds 20 --seed 7", fault->settings);
    CHECK_CONTAINS(output, "first wrong operation, with --seed 7: rank ");
    CHECK_CONTAINS(output, fault->words);
    CHECK_CONTAINS(output, " passed, 1 failed\n");
}

#define RUN_FAULT(...) RUN_RANKS(check_catches, BARE_PROCESS, .with_fabric = true, .data = &(struct fault){__VA_ARGS__})

/* Several promises rest on a write's completion, and timing decides which is the first to break. */
Test(unit_check, catches_an_early_completion)
{
    RUN_FAULT("SHIM_PROFILE=verbs BTL_DELIVERY=trust", "\nFAILED ");
}

/* The log shows that a packet really was lost. */
RANKS_TEST(unit_check, passes_though_a_packet_is_lost, BARE_PROCESS, .seconds = 90, .with_fabric = true)
{
    const char *output = SHELL(
        0, "BTL_PEER_TIMEOUT=%g BTL_LOG_LEVEL=warn " LOSES_A_PACKET " " WITH_SHIM BTL_CHECK "--seconds 0 --seed 7",
        10.0 * slowness());
    CHECK_CONTAINS(output, "packets again");
    CHECK_CONTAINS(output, "\n12 passed, 0 failed\n");
}

Test(unit_check, catches_a_lost_packet_that_may_not_be_resent)
{
    RUN_FAULT("BTL_RECONNECT_TIMEOUT=0 " LOSES_A_PACKET, "the provider has lost a packet");
}

Test(unit_check, catches_a_flipped_byte_in_a_message)
{
    RUN_FAULT("SHIM_PROFILE=efa SHIM_FLIP_MESSAGE=10", "wrong");
}

Test(unit_check, catches_a_flipped_byte_in_a_put)
{
    RUN_FAULT("SHIM_PROFILE=cxi SHIM_FLIP_WRITE=1", "bytes");
}
