/* btl_check passes on two hosts while either of their two links is taken down and up at seeded moments. */
#include "support/crew.h"
#include "support/rails.h"
#include "support/shell.h"
#include <unistd.h>

/* Some outages end before the rail is given up, and some after. */
enum { SECONDS = 6, LONGEST_OUTAGE_US = 2000000, LONGEST_PAUSE_US = 700000 };

struct trial {
    const char *rails;
    uint64_t seed;
};

static atomic_bool finished;

static void keep_flapping(int index)
{
    const struct trial *trial = me.plan->data;
    uint64_t random = trial->seed + index;
    /* A NIC that is down when a module opens is no rail, so wait until the ranks talk. */
    while (!finished && !on_host(0, "ss -Htn state established sport != :%d and dport != :%d", ROOT_PORT, ROOT_PORT))
        usleep(50000);
    for (unsigned flap = 0; !finished; flap++) {
        void (*set)(int, const char *, bool) = splitmix64(&random) % 2 ? set_link : set_cable;
        int host = (int)(splitmix64(&random) % 2);
        const char *nic = flap % 2 ? "eth1" : "eth0";
        usleep(splitmix64(&random) % LONGEST_PAUSE_US);
        set(host, nic, false);
        usleep(splitmix64(&random) % LONGEST_OUTAGE_US);
        set(host, nic, true);
    }
}

static void check_through_flaps(void)
{
    const struct trial *trial = me.plan->data;
    struct crew crew = {0};
    FILE *check = start_shell("BTL_ROOT=192.0.2.1:%d BTL_SIZE=2 BTL_RANK=%d BTL_RAILS=%s BTL_PEER_TIMEOUT=%d "
                              "\"$BUILD/bin/btl_check\" --seconds %d --seed %d",
                              ROOT_PORT, me.rank, trial->rails, 15 * slowness(), SECONDS, (int)trial->seed);
    if (me.rank == 0)
        start_crew(&crew, 1, keep_flapping);
    const char *output = FINISH_SHELL(check, 0);
    finished = true;
    if (me.rank == 0)
        CHECK_CONTAINS(output, " passed, 0 failed\n");
    join_crew(&crew);
}

Test(slow_check, passes_through_link_flaps_on_one_rail)
{
    RUN_ON_HOSTS(&two_links, check_through_flaps, .start = START_BARE, .seconds = 60, .data = &(struct trial){"1", 1});
}

Test(slow_check, passes_through_link_flaps_on_all_rails)
{
    RUN_ON_HOSTS(&two_links, check_through_flaps, .start = START_BARE, .seconds = 60,
                 .data = &(struct trial){"all", 2});
}
