/* btl_check passes on three hosts whose connections are reset at seeded moments. */
#include "support/crew.h"
#include "support/hosts.h"
#include "support/shell.h"
#include <unistd.h>

enum { HOSTS = 3, RESETS = 100, LONGEST_PAUSE_US = 100000 };

static atomic_int resets;

static void keep_resetting(int index)
{
    for (uint64_t seed = index; resets < RESETS; usleep(splitmix64(&seed) % LONGEST_PAUSE_US))
        resets += reset_connections((int)(splitmix64(&seed) % HOSTS)) > 0;
}

HOSTS_TEST(slow_check, passes_through_a_hundred_resets, NETWORK(.hosts = HOSTS), .ranks = HOSTS, .start = START_BARE,
           .seconds = 120)
{
    struct crew crew = {0};
    for (int seed = 1, made = 0; made < RESETS; seed++) {
        FILE *check = start_shell("BTL_ROOT=192.0.2.1:%d BTL_SIZE=%d BTL_RANK=%d BTL_PEER_TIMEOUT=%d "
                                  "\"$BUILD/bin/btl_check\" --seconds 4 --seed %d",
                                  ROOT_PORT, HOSTS, me.rank, 10 * slowness(), seed);
        if (me.rank == 0 && seed == 1)
            start_crew(&crew, 1, keep_resetting);
        const char *output = FINISH_SHELL(check, 0);
        if (me.rank == 0)
            CHECK_CONTAINS(output, " passed, 0 failed\n");
        made = resets;
        broadcast(0, &made, sizeof made);
    }
    join_crew(&crew);
}
