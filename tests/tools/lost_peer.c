/* A tool that loses its peer must exit, and name that peer. */
#include "support/port.h"
#include "support/shell.h"
#include "support/victim.h"
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define PINGPONG "BTL_ROOT=127.0.0.1:%d BTL_SIZE=2 BTL_RANK=%d exec \"$BUILD/bin/btl_pingpong\" --wait sleep --json %s"

/* Returns what rank 0 printed after its first row. */
static const char *lose_rank_1(int signal, const char *work)
{
    char line[1024];
    int port = reserve_port();
    skip_if_halting_hangs_provider();
    FILE *victim = start_shell("echo $$; " PINGPONG, port, 1, work);
    FILE *survivor = start_shell(PINGPONG, port, 0, work);
    CHECK(fgets(line, sizeof line, victim));
    pid_t pid = (pid_t)strtol(line, NULL, 10);
    CHECK(pid > 0 && fgets(line, sizeof line, survivor));
    CHECK_THAT(line[0] == '{', "the first line is no row: %s", line);
    CHECK_EQ(kill(pid, signal), 0);
    const char *output = FINISH_SHELL(survivor, 1);
    kill(pid, SIGKILL);
    pclose(victim);
    CHECK_CONTAINS(output, "btl_pingpong: ");
    CHECK_CONTAINS(output, "proc 1");
    return output;
}

RANKS_TEST(lost_peer, ends_a_pingpong_of_sends, BARE_PROCESS)
{
    lose_rank_1(SIGKILL, "--op send");
}

RANKS_TEST(lost_peer, ends_a_pingpong_of_gets, BARE_PROCESS)
{
    lose_rank_1(SIGKILL, "--op get");
}

RANKS_TEST(slow_lost_peer, that_is_stopped_ends_a_pingpong_after_five_seconds, BARE_PROCESS)
{
    CHECK_CONTAINS(lose_rank_1(SIGSTOP, "--op send"), "5000 ms");
}
