/* A rank is killed at a seeded moment in a loop of collectives, and each survivor cleans up at its first error,
 * whatever round the others are in. For a long run:
 *
 *     TEST_KILLS=1000 tests/run --links 'local tcp' --filter clean_up/ */
#include "support/seeds.h"
#include "support/victim.h"
#include "support/waits.h"
#include "trial.h"

enum { RANKS = 8, LATEST_DEATH_US = 30000 };

/* A survivor that has begun to clean up may be the first that another hears of. */
static void check_failure(int status)
{
    CHECK_THAT(status == -ECONNRESET || status == -ESHUTDOWN, "the first error is %d", status);
}

static int loop_until_error(uint64_t *seed)
{
    enum kind kind = splitmix64(seed) % 2 ? ALLREDUCE : splitmix64(seed) % KINDS;
    size_t count = splitmix64(seed) % 4 ? 3 : 20000;
    struct trial trial = {us.team, kind, count, BTL_INT64, BTL_ADD, .root = (int)(splitmix64(seed) % RANKS)};
    int status = 0;
    for (uint64_t run = 0; status == 0; run++) {
        load_trial(&trial, run);
        note_place(HERE);
        if ((status = call_trial(&trial, NULL)) == 0)
            check_trial(&trial);
    }
    free_trial(&trial);
    return status;
}

static void clean_up_at_first_error(void)
{
    uint64_t seed = *(const uint64_t *)me.plan->data, moment = splitmix64(&seed);
    bool has_window = splitmix64(&seed) % 2, connected = splitmix64(&seed) % 4;
    btl_window *window = NULL;
    int status = 0;
    skip_if_halting_hangs_provider();
    if (connected)
        MUST(btl_barrier(us.team, BTL_BLOCKING));
    barrier();
    if (me.plan->victims & RANK_BIT(me.rank))
        die_within(LATEST_DEATH_US, moment);

    note_place(HERE);
    if (has_window)
        status = btl_window_create(us.team, &(struct btl_segment){NULL, KIB}, 1, &window);
    check_failure(status < 0 ? status : loop_until_error(&seed));
    note_place(HERE);
    if (has_window && status == 0)
        check_failure(btl_window_destroy(window));
    check_failure(leave_our_job());
}

static void kill_one(const struct network *network, uint64_t seed)
{
    RUN_JOB(network, clean_up_at_first_error, .ranks = RANKS, .victims = RANK_BIT(seed / 2 % RANKS), .data = &seed);
}

static void on_one_host(uint64_t seed)
{
    kill_one(THIS_HOST, seed);
}

static void across_hosts(uint64_t seed)
{
    kill_one(seed % 2 ? NETWORK(.hosts = RANKS) : NETWORK(.hosts = RANKS / 2, .ranks_per_host = 2), seed);
}

SEEDS_TEST(clean_up, after_a_kill_never_hangs, on_one_host, 6)
SEEDS_TEST(slow_clean_up, after_a_kill_never_hangs_across_hosts, across_hosts, 4)
