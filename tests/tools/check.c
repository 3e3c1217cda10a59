/* btl_check passes on a sound link, and catches each fault that the shim can make. */
#include "support/harness.h"
#include "support/shell.h"

#define BTL_CHECK "\"$BUILD/bin/btl_check\" "
#define WITH_SHIM "BTL_LOCAL=off LD_PRELOAD=\"$BUILD/tests/shim.so\" "
#define LOSES_A_PACKET "SHIM_PROFILE=efa SHIM_LOSE=10"

static void check_passes(void)
{
    const char *arguments = me.plan->data;
    CHECK_CONTAINS(SHELL(0, "BTL_PEER_TIMEOUT=%g " BTL_CHECK "%s", 10.0 * slowness(), arguments),
                   "\n12 passed, 0 failed\n");
}

#define RUN_CHECK(arguments) RUN_RANKS(check_passes, BARE_PROCESS, .seconds = 90, .data = (arguments))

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

Test(slow_check, passes_with_32_processes)
{
    RUN_CHECK("-n 32 --seconds 0 --seed 4");
}

RANKS_TEST(unit_check, explains_its_usage, BARE_PROCESS)
{
    CHECK_CONTAINS(SHELL(0, BTL_CHECK "--help"), "--seed N");
    const char *const wrong[] = {"-n 0", "--seconds soon", "--seed -1", "--threads 17", "--colour", "stray"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        CHECK_CONTAINS(SHELL(2, BTL_CHECK "%s", wrong[i]), "--help");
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

#define RUN_FAULT(...) RUN_RANKS(check_catches, BARE_PROCESS, .data = &(struct fault){__VA_ARGS__})

Test(unit_check, catches_an_early_completion)
{
    RUN_FAULT("SHIM_PROFILE=verbs BTL_DELIVERY=trust", "bytes");
}

/* The log shows that a packet really was lost. */
RANKS_TEST(unit_check, passes_though_a_packet_is_lost, BARE_PROCESS, .seconds = 90)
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
