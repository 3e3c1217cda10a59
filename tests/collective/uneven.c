/* Allgatherv and alltoallv. */
#include "support/joined.h"

enum { MOST = 8, ROUNDS = 6, GUARD = 0xa5 };

/* Every rank can work out the size of any block. Round 0 has only empty ones, and the others mix empty, small and
 * large ones. */
static size_t size_of(int round, int from, int to)
{
    static const size_t sizes[] = {0, 1, 300, 0, 70001, 13, 9000};
    return round ? sizes[(round * 3 + from * 2 + to * 5) % COUNT_OF(sizes)] : 0;
}

static uint64_t seed_of(int round, int from, int to)
{
    return (round * MOST + from) * MOST + to;
}

/* Odd rounds do not block, and spoil the lists while the call is under way. */
static void gather(btl_team *team, int round)
{
    int rank = btl_team_rank(team), ranks = btl_team_size(team);
    size_t sizes[MOST], starts[MOST + 1] = {0};
    struct btl_completion done = {0};
    for (int from = 0; from < ranks; from++) {
        sizes[from] = size_of(round, from, 0);
        starts[from + 1] = starts[from] + sizes[from];
    }
    unsigned char *result = new_zeroed(starts[ranks] + 1),
                  *source = new_pattern(sizes[rank] + 1, seed_of(round, rank, 0));
    bool in_place = round % 3 == 2;
    result[starts[ranks]] = GUARD;
    if (in_place)
        memcpy(result + starts[rank], source, sizes[rank]);
    MUST(btl_allgatherv(team, in_place ? result : source, result, sizes, round % 2 ? &done : BTL_BLOCKING));
    memset(sizes, 0xff, sizeof sizes);
    MUST(FINISH(&done));
    for (int from = 0; from < ranks; from++)
        CHECK_PATTERN(result + starts[from], size_of(round, from, 0), seed_of(round, from, 0));
    CHECK_EQ(result[starts[ranks]], GUARD);
    free(source);
    free(result);
}

static void exchange(btl_team *team, int round)
{
    int rank = btl_team_rank(team), ranks = btl_team_size(team);
    struct iovec sources[MOST] = {0}, results[MOST] = {0}, lists[2][MOST];
    struct btl_completion done = {0};
    for (int peer = 0; peer < ranks; peer++) {
        size_t out = size_of(round, rank, peer), in = size_of(round, peer, rank);
        sources[peer] = (struct iovec){out ? new_pattern(out, seed_of(round, rank, peer)) : NULL, out};
        results[peer] = (struct iovec){in ? new_zeroed(in) : NULL, in};
    }
    memcpy(lists[0], sources, sizeof sources);
    memcpy(lists[1], results, sizeof results);
    MUST(btl_alltoallv(team, lists[0], lists[1], round % 2 ? &done : BTL_BLOCKING));
    memset(lists, 0xff, sizeof lists);
    MUST(FINISH(&done));
    for (int peer = 0; peer < ranks; peer++) {
        CHECK_PATTERN(results[peer].iov_base, results[peer].iov_len, seed_of(round, peer, rank));
        free(sources[peer].iov_base);
        free(results[peer].iov_base);
    }
}

/* The teams are the job's last ranks, from one of them to all, in reverse order. */
JOB_TEST(uneven, blocks_arrive_on_teams_of_every_size, .ranks = 5)
{
    const int members[] = {4, 3, 2, 1, 0};
    for (int size = me.ranks - me.rank; size <= me.ranks; size++) {
        btl_team *team;
        MUST(btl_team_create(us.job, members, size, &team));
        for (int round = 0; round < ROUNDS; round++) {
            gather(team, round);
            exchange(team, round);
        }
        MUST(btl_team_destroy(team));
    }
}

/* A collective that reused what an earlier one with the same arguments had built would move the old sizes. */
JOB_TEST(uneven, the_same_lists_may_hold_other_sizes_next_time, .ranks = 2)
{
    char source[4], result[4];
    size_t sizes[2];
    struct iovec sources[2], results[2];
    memset(source, 'a' + me.rank, sizeof source);
    for (size_t first = 0; first <= 4; first++) {
        sizes[0] = first;
        sizes[1] = 4 - first;
        MUST(btl_allgatherv(us.team, source, result, sizes, BTL_BLOCKING));
        CHECK(memcmp(result, &"aaaabbbb"[4 - first], 4) == 0);
    }
    for (size_t first = 0; first <= 4; first++) {
        sources[0] = sources[1] = (struct iovec){source, me.rank ? 4 - first : first};
        results[0] = (struct iovec){result, first};
        results[1] = (struct iovec){result + first, 4 - first};
        MUST(btl_alltoallv(us.team, sources, results, BTL_BLOCKING));
        CHECK(memcmp(result, &"aaaabbbb"[4 - first], 4) == 0);
    }
}

JOB_TEST(unit_uneven, bad_arguments_are_refused, .ranks = 2)
{
    char bytes[8] = "";
    struct iovec good[2] = {{bytes, 1}, {bytes + 1, 1}}, other[2] = {{bytes + 2, 1}, {bytes + 3, 1}};
    struct iovec longer[2] = {{bytes + 2, 2}, {bytes + 4, 2}}, missing[2] = {{NULL, 1}, {NULL, 1}};
    CHECK_EQ(btl_allgatherv(us.team, bytes, bytes, NULL, BTL_BLOCKING), -EINVAL);
    CHECK_EQ(btl_allgatherv(NULL, bytes, bytes, (size_t[]){1, 1}, BTL_BLOCKING), -EINVAL);
    CHECK_EQ(btl_allgatherv(us.team, NULL, bytes, (size_t[]){1, 1}, BTL_BLOCKING), -EINVAL);
    CHECK_EQ(btl_allgatherv(us.team, bytes, NULL, (size_t[]){1, 1}, BTL_BLOCKING), -EINVAL);
    CHECK_EQ(btl_allgatherv(us.team, bytes, bytes, (size_t[]){SIZE_MAX, 2}, BTL_BLOCKING), -EINVAL);
    CHECK_EQ(btl_alltoallv(us.team, NULL, good, BTL_BLOCKING), -EINVAL);
    CHECK_EQ(btl_alltoallv(us.team, good, NULL, BTL_BLOCKING), -EINVAL);
    CHECK_EQ(btl_alltoallv(us.team, good, longer, BTL_BLOCKING), -EINVAL);
    CHECK_EQ(btl_alltoallv(us.team, missing, other, BTL_BLOCKING), -EINVAL);
    CHECK_EQ(btl_alltoallv(us.team, good, missing, BTL_BLOCKING), -EINVAL);
    gather(us.team, 1);
}

JOB_TEST(uneven, fail_when_a_rank_is_lost, .ranks = 2, .victims = 1 << 1)
{
    char bytes[4] = "";
    struct iovec sources[2] = {{bytes, 1}, {bytes + 1, 1}}, results[2] = {{bytes + 2, 1}, {bytes + 3, 1}};
    lose_rank(1);
    CHECK_EQ(btl_alltoallv(us.team, sources, results, BTL_BLOCKING), -ECONNRESET);
    CHECK_EQ(btl_allgatherv(us.team, bytes, bytes, (size_t[]){1, 1}, BTL_BLOCKING), -ECONNRESET);
}
