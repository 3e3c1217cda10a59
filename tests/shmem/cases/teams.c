/* Teams and contexts. */
#include "cases.h"

/* The handles of the library are constants. */
static shmem_team_t world = SHMEM_TEAM_WORLD, invalid = SHMEM_TEAM_INVALID;

/* The team must be the PEs start, start + stride and so on. Its collectives and contexts count in its own numbers. */
static void check_team(shmem_team_t team, int start, int stride, int size)
{
    static int mine, members[MOST_PES], from_root, from_neighbour;
    int index = shmem_team_my_pe(team);
    shmem_team_t owner;
    shmem_ctx_t own;
    EXPECT(shmem_team_n_pes(team) == size && start + index * stride == me);
    EXPECT(shmem_team_translate_pe(world, me, team) == index && shmem_team_translate_pe(team, size, world) == -1);
    mine = me;
    EXPECT(shmem_team_sync(team) == 0);
    EXPECT(shmem_int_fcollect(team, members, &mine, 1) == 0);
    EXPECT(shmem_int_broadcast(team, &from_root, &mine, 1, size - 1) == 0 && from_root == members[size - 1]);
    for (int i = 0; i < size; i++)
        EXPECT(members[i] == start + i * stride && shmem_team_translate_pe(team, i, world) == members[i]);

    EXPECT(shmem_team_create_ctx(team, 0, &own) == 0 && shmem_ctx_get_team(own, &owner) == 0 && owner == team);
    EXPECT(shmem_ctx_int_atomic_fetch(own, &mine, size - 1) == members[size - 1]);
    shmem_ctx_int_p(own, &from_neighbour, me, (index + 1) % size);
    shmem_ctx_destroy(own);
    EXPECT(shmem_team_sync(team) == 0);
    EXPECT(from_neighbour == members[(index + size - 1) % size]);
    EXPECT(shmem_team_sync(team) == 0);
}

static const shmem_team_config_t one_context = {.num_contexts = 1};

static shmem_team_t split(shmem_team_t parent, int start, int stride, int size)
{
    shmem_team_t team;
    EXPECT(shmem_team_split_strided(parent, start, stride, size, &one_context, SHMEM_TEAM_NUM_CONTEXTS, &team) == 0);
    return team;
}

CASE(teams, the_world)
{
    check_team(world, 0, 1, pes);
}

CASE(teams, the_shared_team_has_the_pes_that_can_be_loaded_from)
{
    static int word;
    int *heap = shmem_malloc(sizeof *heap), members = 0;
    word = *heap = me;
    shmem_barrier_all();
    for (int pe = 0; pe < pes; pe++) {
        int index = shmem_team_translate_pe(world, pe, SHMEM_TEAM_SHARED);
        if (index < 0)
            continue;
        members++;
        EXPECT(shmem_ptr(heap, pe) && *(int *)shmem_ptr(heap, pe) == pe);
        EXPECT(shmem_ptr(&word, pe) && *(int *)shmem_ptr(&word, pe) == pe);
    }
    EXPECT(members == shmem_team_n_pes(SHMEM_TEAM_SHARED) && shmem_team_my_pe(SHMEM_TEAM_SHARED) >= 0);
    const char *expected = getenv("SHARED_PES");
    EXPECT(!expected || members == strtol(expected, NULL, 10));
    EXPECT(shmem_team_sync(SHMEM_TEAM_SHARED) == 0);
    shmem_free(heap);
}

CASE(teams, strided_and_nested)
{
    int evens = (pes + 1) / 2;
    shmem_team_t even = split(world, 0, 2, evens);
    EXPECT((even == invalid) == (me % 2 == 1));
    EXPECT(shmem_team_translate_pe(world, 1, even) == -1);
    if (even != invalid) {
        check_team(even, 0, 2, evens);
        shmem_team_t last = split(even, evens - 1, 1, 1);
        EXPECT((last != invalid) == (me == 2 * evens - 2));
        if (last != invalid)
            check_team(last, me, 1, 1);
        shmem_team_destroy(last);
    }
    shmem_team_destroy(even);
}

CASE(teams, backwards)
{
    shmem_team_t team = split(world, pes - 1, -1, pes);
    check_team(team, pes - 1, -1, pes);
    shmem_team_destroy(team);
}

CASE(teams, in_two_dimensions)
{
    for (int range = 1; range <= pes + 1; range++) {
        shmem_team_t row, column;
        int width = range < pes ? range : pes, first = me - me % width;
        EXPECT(shmem_team_split_2d(world, range, &one_context, SHMEM_TEAM_NUM_CONTEXTS, &row, &one_context,
                                   SHMEM_TEAM_NUM_CONTEXTS, &column) == 0);
        check_team(row, first, 1, pes - first < width ? pes - first : width);
        shmem_sync_all();
        check_team(column, me % width, width, (pes - me % width + width - 1) / width);
        shmem_team_destroy(row);
        shmem_team_destroy(column);
    }
}

CASE(teams, keep_their_configuration)
{
    shmem_team_t team;
    shmem_team_config_t config = {.num_contexts = 3}, got = {.num_contexts = -1};
    for (long mask = 0; mask <= SHMEM_TEAM_NUM_CONTEXTS; mask += SHMEM_TEAM_NUM_CONTEXTS) {
        EXPECT(shmem_team_split_strided(world, 0, 1, pes, &config, mask, &team) == 0);
        EXPECT(shmem_team_get_config(team, SHMEM_TEAM_NUM_CONTEXTS, &got) == 0);
        EXPECT(got.num_contexts == (mask ? 3 : 0));
        shmem_team_destroy(team);
    }
}

CASE(teams, that_are_invalid_are_refused)
{
    shmem_team_t team = world, other = world;
    shmem_ctx_t made = SHMEM_CTX_DEFAULT;
    EXPECT(shmem_team_my_pe(invalid) == -1 && shmem_team_n_pes(invalid) == -1);
    EXPECT(shmem_team_translate_pe(invalid, 0, world) == -1 && shmem_team_translate_pe(world, 0, invalid) == -1);
    EXPECT(shmem_team_get_config(invalid, SHMEM_TEAM_NUM_CONTEXTS, &(shmem_team_config_t){0}) != 0);
    EXPECT(shmem_team_create_ctx(invalid, 0, &made) != 0 && made == SHMEM_CTX_INVALID);
    EXPECT(shmem_team_split_strided(invalid, 0, 1, 1, NULL, 0, &team) != 0 && team == invalid);
    team = world;
    EXPECT(shmem_team_split_strided(world, 0, 1, pes + 1, NULL, 0, &team) != 0 && team == invalid);
    team = world;
    EXPECT(shmem_team_split_2d(invalid, 1, NULL, 0, &team, NULL, 0, &other) != 0);
    EXPECT(team == invalid && other == invalid);
    shmem_team_destroy(invalid);
}

CASE(teams, of_the_same_pes_stay_apart_and_can_be_made_again)
{
    enum { TEAMS = 4 };
    static int values[TEAMS], sums[TEAMS];
    for (int round = 0; round < 10; round++) {
        shmem_team_t teams[TEAMS];
        for (int i = 0; i < TEAMS; i++)
            teams[i] = split(world, 0, 1, pes);
        for (int i = 0; i < TEAMS; i++) {
            values[i] = round + i;
            EXPECT(shmem_int_sum_reduce(teams[i], &sums[i], &values[i], 1) == 0 && sums[i] == pes * (round + i));
            shmem_team_destroy(teams[i]);
        }
    }
}

CASE(teams, destroy_their_contexts_and_so_complete_them)
{
    static int word;
    shmem_ctx_t own;
    shmem_team_t team = split(world, 0, 1, pes);
    EXPECT(shmem_team_create_ctx(team, 0, &own) == 0);
    shmem_ctx_int_p(own, &word, 1, next);
    shmem_team_destroy(team);
    shmem_sync_all();
    EXPECT(word == 1);
}

CASE(contexts, with_every_option_and_many_at_once)
{
    enum { CONTEXTS = 10 };
    static const long options[] = {0, SHMEM_CTX_PRIVATE, SHMEM_CTX_SERIALIZED, SHMEM_CTX_NOSTORE,
                                   SHMEM_CTX_PRIVATE | SHMEM_CTX_SERIALIZED | SHMEM_CTX_NOSTORE};
    static int words[CONTEXTS];
    shmem_ctx_t made[CONTEXTS];
    for (int i = 0; i < CONTEXTS; i++) {
        EXPECT(shmem_ctx_create(options[i % COUNT_OF(options)], &made[i]) == 0);
        shmem_ctx_int_p(made[i], &words[i], -1, next);
        shmem_ctx_fence(made[i]);
        shmem_ctx_int_atomic_set(made[i], &words[i], i + 1, next);
    }
    for (int i = 0; i < CONTEXTS; i++)
        shmem_ctx_destroy(made[i]);
    shmem_sync_all();
    for (int i = 0; i < CONTEXTS; i++)
        EXPECT(words[i] == i + 1);
}

CASE(contexts, the_default_and_the_invalid_one)
{
    static shmem_ctx_t standard = SHMEM_CTX_DEFAULT;
    static int word;
    shmem_team_t team;
    EXPECT(shmem_ctx_get_team(standard, &team) == 0 && team == world);
    EXPECT(shmem_ctx_get_team(context, &team) == 0 && team == world);
    EXPECT(shmem_ctx_get_team(SHMEM_CTX_INVALID, &team) != 0 && team == invalid);
    shmem_ctx_fence(SHMEM_CTX_INVALID);
    shmem_ctx_quiet(SHMEM_CTX_INVALID);
    shmem_ctx_destroy(SHMEM_CTX_INVALID);
    shmem_p(standard, &word, 1, next);
    shmem_barrier_all();
    EXPECT(word == 1);
}
