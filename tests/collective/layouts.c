/* Every collective, on teams that are spread over hosts in different ways. */
#include "support/inside.h"
#include "support/waits.h"
#include "sweep.h"

#define PATIENT .seconds = 180

/* The same ranks in an order that has nothing to do with their hosts. */
static btl_team *new_shuffled_team(void)
{
    int members[MAX_RANKS] = {0};
    uint64_t random = 2;
    btl_team *team;
    for (int rank = 0; rank < me.ranks; rank++) {
        int place = (int)(splitmix64(&random) % (rank + 1));
        members[rank] = members[place];
        members[place] = rank;
    }
    MUST(btl_team_create(us.job, members, me.ranks, &team));
    return team;
}

/* The plan's data is the thinning. */
static void sweep_team(btl_team *team)
{
    sweep_sizes(team, *(const unsigned *)me.plan->data);
    sweep_roots(team);
}

static void sweep_job(void)
{
    sweep_team(us.team);
}

static void sweep_shuffled(void)
{
    btl_team *team = new_shuffled_team();
    sweep_team(team);
    MUST(btl_team_destroy(team));
}

#define SWEEP_TEST(suite, name, network, body, count, thinning, ...)                                 \
    Test(suite, name)                                                                                \
    {                                                                                                \
        RUN_JOB(network, body, .ranks = count, .data = &(unsigned){thinning}, PATIENT, __VA_ARGS__); \
    }

#define THREE_AND_TWO NETWORK(.hosts = 2, .ranks_per_host = 3)

SWEEP_TEST(unit_layouts, one_rank, THIS_HOST, sweep_job, 1, 1)
SWEEP_TEST(unit_layouts, two_ranks, THIS_HOST, sweep_job, 2, 1)
SWEEP_TEST(unit_layouts, three_ranks, THIS_HOST, sweep_job, 3, 1)
SWEEP_TEST(unit_layouts, four_ranks, THIS_HOST, sweep_job, 4, 4)
SWEEP_TEST(unit_layouts, five_ranks, THIS_HOST, sweep_job, 5, 1)
SWEEP_TEST(unit_layouts, six_ranks_shuffled, THIS_HOST, sweep_shuffled, 6, 8)
SWEEP_TEST(unit_layouts, seven_ranks, THIS_HOST, sweep_job, 7, 8)
SWEEP_TEST(unit_layouts, eight_ranks, THIS_HOST, sweep_job, 8, 8)
SWEEP_TEST(unit_layouts, nine_ranks, THIS_HOST, sweep_job, 9, 8)
SWEEP_TEST(unit_layouts, uneven_hosts, THREE_AND_TWO, sweep_job, 5, 2)
SWEEP_TEST(unit_layouts, uneven_hosts_shuffled, THREE_AND_TWO, sweep_shuffled, 5, 6)
SWEEP_TEST(unit_layouts, ranks_dealt_round_the_hosts, NETWORK(.hosts = 3), sweep_job, 5, 3)
SWEEP_TEST(unit_layouts, one_rank_cannot_share, THIS_HOST, sweep_job, 3, 6, .rank_params[1] = "local=off")
SWEEP_TEST(layouts, four_ranks_shuffled, THIS_HOST, sweep_shuffled, 4, 3)

static void mix(void)
{
    mix_attempts(us.team, 150, me.ranks);
}

Test(mixed_collectives, keep_in_step_with_a_slow_rank)
{
    RUN_JOB(THIS_HOST, mix, .ranks = 3, PATIENT);
}

Test(unit_mixed_collectives, keep_in_step_with_a_slow_rank_among_six)
{
    RUN_JOB(THIS_HOST, mix, .ranks = 6, PATIENT);
}

Test(unit_mixed_collectives, keep_in_step_with_a_slow_rank_on_uneven_hosts)
{
    RUN_JOB(THREE_AND_TWO, mix, .ranks = 5, PATIENT);
}

/* A writer needs no answer in these, so it runs ahead until its slots are full. The reader starts only then. */
JOB_TEST(unit_mixed_collectives, a_writer_spares_the_slots_that_are_unread, PATIENT)
{
    static const enum collective_kind kinds[] = {BROADCAST, SCATTER, GATHER, REDUCE, INCLUSIVE_SCAN};
    atomic_int *written = me.scratch;
    for (size_t i = 0; i < 2 * COUNT_OF(kinds); i++) {
        enum collective_kind kind = kinds[i / 2];
        int depth = i % 2 ? SLOTS : CELLS;
        MUST(btl_barrier(us.team, NULL));
        UNTIL(me.rank == 0 || written[i] >= depth - 1);
        step_for(me.context, me.rank ? 5 : 0);
        CHECK(me.rank == 0 || written[i] <= depth);
        for (int call = 0; call < 3 * depth; call++) {
            try_attempt(
                (struct attempt){us.team, kind, i % 2 ? KIB : 9, kind == GATHER || kind == REDUCE, .seed = call});
            written[i] += me.rank == 0;
        }
    }
}

/* An element goes through a board only if a chunk holds one for each seat. */
JOB_TEST(unit_layouts, elements_too_large_for_a_chunk, .ranks = 4, PATIENT)
{
    size_t fitting = CHUNK_BYTES / sizeof(uint32_t) / me.ranks;
    size_t words[] = {fitting, fitting + 1, CHUNK_BYTES / sizeof(uint32_t) + 1};
    MUST(btl_barrier(us.team, NULL));
    for (enum collective_kind kind = REDUCE; kind < COLLECTIVE_KINDS; kind++) {
        for (size_t i = 0; i < 2 * COUNT_OF(words); i++) {
            uint64_t rounds = team_hosts(us.team).rounds;
            try_attempt((struct attempt){us.team, kind, i % 2 ? 5 : 1, 2, (i + kind) % 2, false, words[i / 2], i});
            CHECK_EQ(team_hosts(us.team).rounds > rounds, words[i / 2] == fitting);
        }
    }
}

/* The plan's data is the largest block that the leaders pass on for their hosts. */
static void exchange_at_the_limit(void)
{
    size_t limit = *(const size_t *)me.plan->data;
    MUST(btl_barrier(us.team, NULL));
    for (size_t count = limit; count <= limit + 1; count++) {
        uint64_t rounds = team_hosts(us.team).rounds;
        try_attempt((struct attempt){us.team, ALLTOALL, count, .in_place = true, .seed = count});
        CHECK_EQ(team_hosts(us.team).rounds > rounds, count == limit);
    }
}

Test(unit_layouts, leaders_pass_on_only_the_small_blocks_of_an_all_to_all)
{
    RUN_JOB(THREE_AND_TWO, exchange_at_the_limit, .ranks = 5, .data = &(size_t){16 * KIB}, PATIENT);
}

/* Up to a cell's worth goes through the tree, and so leaves the board of the whole host alone. */
static void climb_the_tree(void)
{
    const int roots[] = {0, 3, 16, me.ranks - 1};
    size_t most = CELL_BYTES / sizeof(uint32_t);
    MUST(btl_barrier(us.team, NULL));
    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        try_attempt((struct attempt){us.team, BROADCAST, i % 2 ? CELL_BYTES : 1, roots[i], .seed = i});
        try_attempt((struct attempt){us.team, ALLREDUCE, i % 2 ? most : 1, .in_place = i / 2, .seed = i});
    }
    CHECK(team_hosts(us.team).has_segment);
    CHECK(me.rank > 16 || team_hosts(us.team).rounds == 0);
    for (size_t i = 0; i < COUNT_OF(roots); i++)
        try_attempt((struct attempt){us.team, REDUCE, most, roots[i], i % 2, .words = 1, .seed = i});
    for (enum collective_kind kind = BARRIER; kind < COLLECTIVE_KINDS; kind++)
        if (kind != ALLTOALLV)
            try_attempt((struct attempt){us.team, kind, 3, roots[kind % 4], kind % 2, .words = 2, .seed = kind});
    try_attempt((struct attempt){us.team, BROADCAST, CELL_BYTES + 1, .root = 16});
    try_attempt((struct attempt){us.team, ALLREDUCE, most + 1, .words = 1});
    try_attempt((struct attempt){us.team, ALLREDUCE, CHUNK_BYTES / sizeof(uint32_t) + 1, .words = 1});
    if (me.plan->data)
        exchange_at_the_limit();
}

Test(unit_layouts, a_crowded_host_has_two_levels)
{
    RUN_JOB(THIS_HOST, climb_the_tree, .ranks = 18, PATIENT);
}

Test(unit_layouts, a_crowded_host_beside_another_has_three_levels)
{
    RUN_JOB(NETWORK(.hosts = 2, .ranks_per_host = 17), climb_the_tree, .ranks = 18,
            .data = &(size_t){2 * MIB / 17 / 18}, PATIENT);
}
