/* Collectives on a team that has learnt its hosts: through shared memory within each, and between their leaders. */
#include "link/local/fixture.h"
#include "support/inside.h"
#include "support/notes.h"
#include "support/waits.h"
#include "trial.h"
#include <math.h>
#include <stdio.h>

enum { CELL_DOUBLES = 62, MOST_REALS = 601 };

static void learn_hosts(btl_team *team)
{
    MUST(btl_barrier(team, NULL));
    CHECK(team_hosts(team).count);
}

static void enter_segment(btl_team *team)
{
    learn_hosts(team);
    CHECK(team_hosts(team).has_segment);
}

union reals {
    double doubles[MOST_REALS];
    float floats[MOST_REALS];
};

static void reduce_reals(btl_team *team, const union reals *source, union reals *result, struct btl_calc how,
                         bool blocks)
{
    struct btl_completion done = {0};
    MUST(btl_allreduce(team, source, result, how.count, how.type, how.op, blocks ? BTL_BLOCKING : &done));
    MUST(FINISH(&done));
}

/* The magnitudes differ so much that another order of additions would round differently. The call on `twin`, a new team
 * of the same ranks, stands for another run. */
static void compare_bits(btl_team *team, btl_team *twin, enum btl_type type, enum btl_op op, size_t count)
{
    union reals mine, first, again;
    struct btl_calc how = {op, type, .count = count};
    uint64_t random = count * MAX_RANKS + me.rank;
    size_t size = count * (type == BTL_DOUBLE ? sizeof(double) : sizeof(float));
    for (size_t i = 0; i < count; i++) {
        double value = ldexp((double)(int64_t)splitmix64(&random), (int)(splitmix64(&random) % 12) - 64);
        value = i == 1 ? copysign(0, value) : value; /* the order decides which zero a minimum gives */
        if (type == BTL_DOUBLE)
            mine.doubles[i] = value;
        else
            mine.floats[i] = (float)value;
    }
    for (int blocks = 1; blocks >= 0; blocks--) {
        reduce_reals(twin, &mine, &first, how, blocks);
        again = mine;
        reduce_reals(team, &again, &again, how, blocks);
        bool repeats = memcmp(&first, &again, size) == 0;
        MUST(btl_broadcast(team, &again, size, 0, NULL));
        CHECK_THAT(repeats && memcmp(&first, &again, size) == 0, "%zu of type %d differ under op %d among %d ranks",
                   count, type, op, btl_team_size(team));
    }
}

static void run_trial(struct trial trial, uint64_t seed)
{
    load_trial(&trial, seed);
    MUST(call_trial(&trial, NULL));
    check_trial(&trial);
    free_trial(&trial);
}

/* The counts fit a cell, need a chunk, and are combined in slices. */
static void try_everything(btl_team *team)
{
    static const size_t counts[] = {7, CELL_DOUBLES, CELL_DOUBLES + 1, MOST_REALS};
    btl_team *twin;
    learn_hosts(team);
    MUST(btl_team_split(team, 0, 0, &twin));
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        compare_bits(team, twin, BTL_DOUBLE, BTL_ADD, counts[i]);
        compare_bits(team, twin, BTL_FLOAT, i % 2 ? BTL_MIN : BTL_ADD, counts[i]);
        run_trial((struct trial){team, ALLGATHER, counts[i], BTL_INT64, .in_place = i % 2 == 0}, i);
    }
    MUST(btl_team_destroy(twin));
    run_trial((struct trial){team, ALLGATHER, 3, BTL_INT8, .in_place = true}, 0);
    run_trial((struct trial){team, ALLGATHER, 0, .type = BTL_INT8}, 0);
    for (int root = 0; root < btl_team_size(team); root++)
        run_trial((struct trial){team, BROADCAST, root == 1 ? LARGE : 5, BTL_INT8, .root = root}, root);
}

/* The plan's data is the number of hosts. The smaller team lists its ranks backwards, so its leaders are others. */
static void try_two_teams(void)
{
    int members[MAX_RANKS], count = 0, hosts = *(const int *)me.plan->data;
    btl_team *team;
    try_everything(us.team);
    CHECK_EQ(team_hosts(us.team).count, hosts);
    CHECK_EQ(team_hosts(us.team).rounds > 1, link_is("local") && !me.plan->rank_params[1]);
    for (int rank = me.ranks - 1; rank >= 0; rank--)
        if (rank != 1)
            members[count++] = rank;
    if (me.rank == 1)
        return;
    MUST(btl_team_create(us.job, members, count, &team));
    try_everything(team);
    MUST(btl_team_destroy(team));
}

Test(collective_hosts, give_the_same_bits_on_two_hosts)
{
    RUN_JOB(NETWORK(.hosts = 2, .ranks_per_host = 2), try_two_teams, .ranks = 4, .data = &(int){2}, .seconds = 90);
}

Test(unit_collective_hosts, give_the_same_bits_on_one_host)
{
    RUN_JOB(THIS_HOST, try_two_teams, .ranks = 7, .data = &(int){1}, .seconds = 90);
}

Test(unit_collective_hosts, give_the_same_bits_when_ranks_are_dealt_round_the_hosts)
{
    RUN_JOB(NETWORK(.hosts = 3), try_two_teams, .ranks = 5, .data = &(int){3}, .seconds = 90);
}

Test(unit_collective_hosts, give_the_same_bits_when_one_rank_cannot_share)
{
    RUN_JOB(THIS_HOST, try_two_teams, .ranks = 3, .rank_params[1] = "local=off", .data = &(int){1}, .seconds = 90);
}

static void carry_on_without(int lost)
{
    btl_team *survivors;
    uint64_t sum = 1;
    MUST(btl_team_shrink(us.team, &survivors));
    CHECK_EQ(btl_team_member(survivors, lost - 1), lost - 1);
    enter_segment(survivors);
    MUST(btl_allreduce(survivors, &sum, &sum, 1, BTL_UINT64, BTL_ADD, NULL));
    CHECK_EQ(sum, me.ranks - 1);
    MUST(btl_team_destroy(survivors));
}

static void wait_for_the_dead(void)
{
    int victim = __builtin_ctzll(me.plan->victims);
    enter_segment(us.team);
    lose_rank(victim);
    CHECK_EQ(WAIT_IN(IN_BARRIER, victim, NULL), -ECONNRESET);
    CHECK_EQ(WAIT_IN(IN_ALLREDUCE, victim, NULL), -ECONNRESET);
    carry_on_without(victim);
}

static void wait_for_the_leaver(void)
{
    int leaver = *(const int *)me.plan->data;
    enter_segment(us.team);
    barrier();
    if (me.rank != leaver)
        CHECK_EQ(WAIT_IN(IN_BARRIER, leaver, NULL), -ESHUTDOWN);
    int status = leave_our_job();
    CHECK_THAT(status == 0 || status == -ESHUTDOWN, "leaving gave %d", status);
}

#define TWO_PAIRS NETWORK(.hosts = 2, .ranks_per_host = 2)

Test(unit_segment, a_death_ends_the_wait)
{
    RUN_JOB(THIS_HOST, wait_for_the_dead, .ranks = 3, .victims = 1 << 1);
}

Test(unit_segment, the_death_of_a_leader_ends_the_wait_on_every_host)
{
    RUN_JOB(TWO_PAIRS, wait_for_the_dead, .ranks = 4, .victims = 1 << 2);
}

Test(unit_segment, a_rank_that_leaves_ends_the_wait)
{
    RUN_JOB(THIS_HOST, wait_for_the_leaver, .ranks = 3, .data = &(int){2});
}

Test(unit_segment, a_follower_that_leaves_ends_the_wait_on_every_host)
{
    RUN_JOB(TWO_PAIRS, wait_for_the_leaver, .ranks = 4, .data = &(int){3});
}

JOB_TEST(unit_segment, an_abort_ends_the_wait, .ranks = 3)
{
    enter_segment(us.team);
    barrier();
    if (me.rank == 2)
        MUST(btl_job_abort(us.job, 1, NULL));
    CHECK_EQ(WAIT_IN(IN_BARRIER, 2, NULL), -ECANCELED);
    leave_our_job();
}

static void for_the_others(void (*act)(int rank))
{
    for (int steps = 1; steps < me.ranks; steps++)
        act(rank_ahead(steps));
}

/* Each member that comes wakes those before it, so they must be caught when all have gone back to sleep. */
static void stop_sleepers(void)
{
    for (;; for_the_others(resume_rank)) {
        UNTIL(others_sleep_at_board(us.team));
        for_the_others(stop_rank);
        if (others_sleep_at_board(us.team))
            return;
    }
}

/* The sleepers are stopped meanwhile, or one could end its nap and need no waking. */
JOB_TEST(unit_segment, the_last_to_come_wakes_the_sleepers, .ranks = 3, .params = "spin=0 " LONG_TICK)
{
    atomic_int *has_come = me.scratch;
    enter_segment(us.team);
    greet_everyone();
    for (int late = 0; late < me.ranks; late++) {
        MUST(btl_progress(me.context));
        barrier();
        if (me.rank == late)
            stop_sleepers();
        uint64_t before = counters_of(me.module).packets_sent;
        ++has_come[late];
        MUST(btl_barrier(us.team, NULL));
        CHECK_EQ(has_come[late], me.ranks);
        CHECK(me.rank != late || counters_of(me.module).packets_sent >= before + me.ranks - 1);
        if (me.rank == late)
            for_the_others(resume_rank);
    }
}

static int count_segments(void)
{
    char line[512];
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps);
    while (fgets(line, sizeof line, maps))
        count += strstr(line, "btlofi-team") != NULL;
    fclose(maps);
    return count;
}

/* A rank destroys each team straight after its last collective, while the others may still be reading its cell. */
JOB_TEST(unit_segment, teams_can_be_destroyed_in_any_order, .ranks = 3)
{
    enum { TEAMS = 3 };
    btl_team *teams[2][TEAMS];
    btl_chain *chain;
    for (int set = 0; set < 2; set++) {
        for (int i = 0; i < TEAMS; i++) {
            MUST(btl_team_create(us.job, (int[]){i, (i + 1) % 3, (i + 2) % 3}, 3, &teams[set][i]));
            enter_segment(teams[set][i]);
        }
    }
    CHECK_EQ(count_segments(), 2 * TEAMS);
    /* A team that one rank fails to destroy must stay in step with the others. */
    MUST(btl_barrier_chain(teams[0][0], &chain));
    if (me.rank == 1)
        REFUSED(btl_team_destroy(teams[0][0]), -EBUSY, "chain");
    MUST(btl_chain_destroy(chain));
    for (int i = 0; i < TEAMS; i++) {
        MUST(btl_team_destroy(teams[1][(i + me.rank) % TEAMS]));
        run_trial((struct trial){teams[0][i], ALLREDUCE, 5, BTL_INT64, .op = BTL_ADD}, i);
        MUST(btl_team_destroy(teams[0][i]));
    }
    CHECK_EQ(count_segments(), 0);
}

/* Rank 0 comes last, so its barrier needs no wait. It must still send what was packed, as any other wait does. */
JOB_TEST(unit_segment, a_barrier_that_need_not_wait_sends_open_packets, .params = "spin=0 pack_delay=60s")
{
    enum { NOTES = 10 };
    struct inbox *inbox = open_inbox();
    struct stream stream = {.context = me.context};
    enter_segment(us.team);
    MUST(btl_job_endpoint(us.job, !me.rank, &stream.endpoint));
    MUST(btl_flush(me.context, NULL));
    barrier();
    if (me.rank == 0) {
        UNTIL(is_asleep(stream.endpoint));
        send_notes(&stream, NOTES);
        MUST(btl_progress(me.context));
    }
    MUST(btl_barrier(us.team, NULL));
    UNTIL(me.rank == 0 || inbox->total == NOTES);
    quiet_barrier();
}
