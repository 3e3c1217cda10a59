/* Creating, using and destroying teams. */
#include "support/joined.h"

JOB_TEST(teams, number_their_ranks_in_the_order_given, .ranks = 4)
{
    static const int lists[2][2] = {{2, 0}, {3, 1}};
    int members[2];
    btl_team *team;
    MUST(btl_team_create(us.job, lists[me.rank % 2], 2, &team));
    CHECK_EQ(counters_of(me.module).packets_sent, 0);
    quiet_barrier(); /* or we might have answered a quicker rank by then */
    CHECK_EQ(btl_team_size(team), 2);
    CHECK_EQ(btl_team_rank(team), me.rank < 2);
    MUST(btl_allgather(team, &me.rank, members, sizeof me.rank, NULL));
    CHECK(memcmp(members, lists[me.rank % 2], sizeof members) == 0);
    MUST(btl_team_destroy(team));
}

JOB_TEST(teams, of_the_same_ranks_keep_their_traffic_apart, .ranks = 2)
{
    btl_team *teams[4] = {us.team};
    int values[COUNT_OF(teams)];
    struct btl_completion done = {0};
    MUST(btl_team_create(us.job, (int[]){0, 1}, 2, &teams[1]));
    MUST(btl_team_create(us.job, (int[]){0, 1}, 2, &teams[2]));
    MUST(btl_team_create(us.job, (int[]){1, 0}, 2, &teams[3]));
    for (int turn = 0; turn < 4; turn++) {
        int i = me.rank ? turn : 3 - turn;
        values[i] = i + 10 * me.rank;
        MUST(btl_allreduce(teams[i], &values[i], &values[i], 1, BTL_INT32, BTL_ADD, &done));
    }
    MUST(FINISH(&done));
    for (int i = 0; i < 4; i++)
        CHECK_EQ(values[i], 2 * i + 10);
    for (int i = 1; i < 4; i++)
        MUST(btl_team_destroy(teams[i]));
}

JOB_TEST(teams, with_keys_may_be_made_in_any_order, .ranks = 2)
{
    btl_team *teams[3];
    int values[COUNT_OF(teams)];
    struct btl_completion done = {0};
    for (int turn = 0; turn < 3; turn++) {
        int i = me.rank ? turn : 2 - turn;
        values[i] = i + 10 * me.rank;
        MUST(btl_team_create_keyed(us.job, (int[]){0, 1}, 2, (uint64_t)i, &teams[i]));
        MUST(btl_allreduce(teams[i], &values[i], &values[i], 1, BTL_INT32, BTL_ADD, &done));
    }
    MUST(FINISH(&done));
    for (int i = 0; i < 3; i++) {
        CHECK_EQ(values[i], 2 * i + 10);
        MUST(btl_team_destroy(teams[i]));
    }
}

JOB_TEST(teams, refuse_a_key_while_it_is_in_use, .ranks = 1)
{
    btl_team *team, *twin;
    REFUSED(btl_team_create_keyed(us.job, NULL, 1, 5, &team), -EINVAL, "NULL");
    for (int round = 0; round < 2; round++) {
        MUST(btl_team_create_keyed(us.job, &me.rank, 1, 5, &team));
        REFUSED(btl_team_create_keyed(us.job, &me.rank, 1, 5, &twin), -EEXIST, "0x5");
        MUST(btl_team_destroy(team));
    }
}

JOB_TEST(teams, refuse_a_bad_list, .ranks = 2)
{
    btl_team *team;
    REFUSED(btl_team_create(us.job, (int[]){me.rank, me.rank}, 2, &team), -EINVAL, "twice");
    REFUSED(btl_team_create(us.job, (int[]){me.rank, 2}, 2, &team), -EINVAL, "no rank 2");
    REFUSED(btl_team_create(us.job, (int[]){!me.rank}, 1, &team), -EINVAL, "own rank");
    REFUSED(btl_team_create(us.job, &me.rank, 0, &team), -EINVAL, "own rank");
    REFUSED(btl_team_create(us.job, NULL, 1, &team), -EINVAL, "NULL");
    REFUSED(btl_team_create(us.job, &me.rank, 1, NULL), -EINVAL, "NULL");
    REFUSED(btl_team_rank(NULL), -EINVAL, "NULL");
}

JOB_TEST(teams, outlast_their_windows_and_chains, .ranks = 1)
{
    btl_team *team;
    btl_chain *chain;
    btl_window *window;
    REFUSED(btl_team_destroy(us.team), -EINVAL, "own team");
    MUST(btl_team_create(us.job, &me.rank, 1, &team));
    MUST(btl_chain_create(team, 0, &chain));
    REFUSED(btl_team_destroy(team), -EBUSY, "chain");
    MUST(btl_chain_destroy(chain));
    MUST(btl_window_create(team, &(struct btl_segment){NULL, 8}, 1, &window));
    REFUSED(btl_team_destroy(team), -EBUSY, "window");
    MUST(btl_window_destroy(window));
    MUST(btl_barrier(team, NULL));
    MUST(btl_team_destroy(team));
}

JOB_TEST(teams, of_the_living_work_after_a_death, .ranks = 3, .victims = 1 << 1)
{
    btl_team *team;
    btl_window *window;
    int sum;
    greet_everyone();
    lose_rank(1);
    CHECK_EQ(btl_barrier(us.team, NULL), -ECONNRESET);
    MUST(btl_team_create(us.job, (int[]){0, 2}, 2, &team));
    MUST(btl_allreduce(team, &me.rank, &sum, 1, BTL_INT32, BTL_ADD, NULL));
    CHECK_EQ(sum, 2);
    MUST(btl_window_create(team, &(struct btl_segment){NULL, 8}, 1, &window));
    /* Destroying the window flushes the context, which reports once what the dead rank never confirmed. */
    int status = btl_window_destroy(window);
    CHECK(status == 0 || status == -ECONNRESET);
    MUST(btl_team_destroy(team));
}
