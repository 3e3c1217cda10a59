/* Dividing a job's teams, and those without a job. */
#include "listed.h"
#include <limits.h>

enum { MEMBERS = 5 };

/* `ranks` are the processes that the part must have, in its order. */
static void check_part(btl_team *part, const int *ranks, int count)
{
    int heard[MEMBERS];
    CHECK_EQ(btl_team_size(part), count);
    CHECK_EQ(ranks[btl_team_rank(part)], me.rank);
    MUST(btl_allgather(part, &me.rank, heard, sizeof me.rank, NULL));
    for (int member = 0; member < count; member++) {
        CHECK_EQ(heard[member], ranks[member]);
        CHECK_EQ(btl_team_member(part, member), us.job ? ranks[member] : member);
    }
}

/* Equal keys keep the old order, and a part outlasts its parent. */
static void split_by_colors_and_keys(btl_team *team)
{
    static const int colors[MEMBERS] = {INT_MAX, 0, INT_MAX, -3, INT_MAX},
                     keys[MEMBERS] = {INT_MAX, 0, INT_MIN, 0, INT_MAX};
    btl_team *part = team, *inner;
    MUST(btl_team_split(team, colors[me.rank], keys[me.rank], &part));
    CHECK_EQ(part == NULL, me.rank == 3);
    if (!part)
        return;
    const int *ranks = me.rank == 1 ? (const int[]){1} : (const int[]){2, 0, 4};
    int count = me.rank == 1 ? 1 : 3;
    check_part(part, ranks, count);
    MUST(btl_team_split(part, 1, 0, &inner));
    MUST(btl_team_destroy(part));
    check_part(inner, ranks, count);
    MUST(btl_team_destroy(inner));
}

/* Neighbours start the two parts' collectives in opposite orders, so only the parts' ids keep them apart. */
static void split_twice_alike(btl_team *team)
{
    struct btl_completion done = {0};
    btl_team *parts[2];
    int sums[2] = {me.rank, 100 * me.rank};
    for (int i = 0; i < 2; i++)
        MUST(btl_team_split(team, 0, -me.rank, &parts[i]));
    for (int turn = 0; turn < 2; turn++) {
        int i = (turn + me.rank) % 2;
        MUST(btl_allreduce(parts[i], &sums[i], &sums[i], 1, BTL_INT32, BTL_ADD, &done));
    }
    MUST(AWAIT(&done));
    CHECK(sums[0] == 10 && sums[1] == 1000);
    check_part(parts[0], (const int[]){4, 3, 2, 1, 0}, MEMBERS);
    for (int i = 0; i < 2; i++)
        MUST(btl_team_destroy(parts[i]));
}

static void split_in_every_way(btl_team *team)
{
    btl_team *part = team;
    REFUSED(btl_team_split(NULL, 0, 0, &part), -EINVAL, "team");
    REFUSED(btl_team_split(team, 0, 0, NULL), -EINVAL, "part");
    MUST(btl_team_split(team, -1, 0, &part));
    CHECK(!part);
    split_by_colors_and_keys(team);
    split_twice_alike(team);
    check_part(team, (const int[]){0, 1, 2, 3, 4}, MEMBERS);
}

JOB_TEST(team_splits, divide_the_team_of_a_job, .ranks = MEMBERS, .seconds = 120)
{
    split_in_every_way(us.team);
}

RANKS_TEST(team_splits, divide_a_team_of_endpoints, .ranks = MEMBERS, BRIEF_SPIN)
{
    btl_team *team = new_team(7);
    split_in_every_way(team);
    MUST(btl_team_destroy(team));
}
