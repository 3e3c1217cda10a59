/* The living members of a team agree on a new one, even while more of them die. */
#include "support/inside.h"
#include "support/seeds.h"
#include "support/victim.h"
#include "support/waits.h"

enum { RANKS = 6, MOST_SHRINKS = 32 };

static uint64_t members_of(const btl_team *team)
{
    uint64_t members = 0;
    for (int rank = 0; rank < btl_team_size(team); rank++)
        members |= RANK_BIT(MUST(btl_team_member(team, rank)));
    CHECK_EQ(btl_team_member(team, btl_team_rank(team)), me.rank);
    return members;
}

static int call_the_roll(btl_team *team)
{
    uint64_t present = RANK_BIT(me.rank);
    note_place(HERE);
    int status = btl_allreduce(team, &present, &present, 1, BTL_UINT64, BTL_ADD, BTL_BLOCKING);
    CHECK_THAT(status == 0 ? present == members_of(team) : status == -ECONNRESET, "the allreduce gave %d", status);
    return status;
}

JOB_TEST(shrink, keeps_a_team_that_has_lost_nobody, .ranks = 3)
{
    btl_team *first, *second;
    MUST(btl_team_shrink(us.team, &first));
    MUST(btl_team_shrink(us.team, &second));
    CHECK_EQ(members_of(first), members_of(us.team));
    MUST(call_the_roll(first));
    MUST(call_the_roll(second));
    MUST(call_the_roll(us.team));
    MUST(btl_team_destroy(first));
    MUST(btl_team_destroy(second));
}

/* Nobody has noticed the death when the call begins. */
static void shrink_a_reordered_team(void)
{
    static const int before[] = {4, 1, 3, 0}, after[] = {4, 3, 0};
    btl_team *team, *survivors;
    btl_window *window;
    lose_rank(1);
    if (me.rank == 2)
        return;
    MUST(btl_team_create(us.job, before, COUNT_OF(before), &team));
    MUST(btl_team_shrink(team, &survivors));
    MUST(btl_team_destroy(team));
    CHECK_EQ(btl_team_size(survivors), COUNT_OF(after));
    for (int rank = 0; rank < (int)COUNT_OF(after); rank++)
        CHECK_EQ(btl_team_member(survivors, rank), after[rank]);
    MUST(call_the_roll(survivors));
    MUST(btl_window_create(survivors, &(struct btl_segment){NULL, KIB}, 1, &window));
    /* The lost rank is none of this window's, so it does not end the wait. */
    void *word = btl_window_pointer(me.context, window, btl_team_rank(survivors), 0);
    CHECK_EQ(btl_window_wait_until(me.context, window, word, BTL_UINT64, BTL_NE, &(uint64_t){0}, 150), -ETIME);
    MUST(btl_window_destroy(window));
    MUST(btl_team_destroy(survivors));
}

HERE_AND_APART(shrink, keeps_the_order_of_the_survivors, shrink_a_reordered_team, 5, .victims = RANK_BIT(1))

JOB_TEST(shrink, can_leave_one_rank_alone, .victims = RANK_BIT(0))
{
    btl_team *alone;
    greet_everyone();
    lose_rank(0);
    MUST(btl_team_shrink(us.team, &alone));
    CHECK_EQ(members_of(alone), RANK_BIT(1));
    MUST(call_the_roll(alone));
    MUST(btl_team_destroy(alone));
}

JOB_TEST(shrink, refuses_a_rank_that_the_others_have_given_up, .ranks = 3, .silent = RANK_BIT(2))
{
    atomic_int *shrunk = me.scratch, *refused = shrunk + 1;
    btl_team *team;
    skip_if_halting_hangs_provider();
    greet_everyone();
    quiet_barrier();
    if (me.rank == 2) {
        QUIETLY_UNTIL(*shrunk == 2);
        REFUSED(btl_team_shrink(us.team, &team), -ECONNRESET, "given this one up");
        *refused = true;
        CHECK(leave_our_job() < 0);
        return;
    }
    set_peer_timeout(1500 * slowness());
    MUST(btl_team_shrink(us.team, &team));
    set_peer_timeout(0);
    CHECK_EQ(members_of(team), RANK_BIT(0) | RANK_BIT(1));
    ++*shrunk;
    while (!*refused)
        serve();
    MUST(call_the_roll(team));
    MUST(btl_team_destroy(team));
    for (++*shrunk; *shrunk < 4;) /* neither leaves before the other has its result */
        serve();
    CHECK(leave_our_job() < 0);
}

struct deaths {
    uint64_t seed;
    int first; /* dies in a collective; the other victims die as they shrink, or soon after */
};

static void check_agreement(int shrinks, uint64_t members)
{
    _Atomic uint64_t *agreed = me.scratch;
    uint64_t earlier = 0, spared = (RANK_BIT(RANKS) - 1) & ~me.plan->victims;
    CHECK(shrinks < MOST_SHRINKS);
    CHECK_EQ(members & spared, spared);
    if (spared & RANK_BIT(me.rank) && !atomic_compare_exchange_strong(&agreed[shrinks], &earlier, members))
        CHECK_EQ(members, earlier);
}

static void shrink_until_all_live(void)
{
    const struct deaths *deaths = me.plan->data;
    uint64_t seed = deaths->seed * RANKS + me.rank;
    btl_team *team = us.team, *survivors;
    skip_if_halting_hangs_provider();
    MUST(call_the_roll(team));
    barrier();
    if (me.rank == deaths->first)
        die_within(5000, splitmix64(&seed));
    for (int shrinks = 0; members_of(team) & me.plan->victims; shrinks++) {
        while (call_the_roll(team) == 0)
            continue;
        uint64_t span = UINT64_C(100) << splitmix64(&seed) % 8;
        if (shrinks == 0 && me.plan->victims & RANK_BIT(me.rank))
            die_within(span, splitmix64(&seed));
        MUST(btl_team_shrink(team, &survivors));
        check_agreement(shrinks, members_of(survivors));
        if (team != us.team)
            MUST(btl_team_destroy(team));
        team = survivors;
    }
    MUST(call_the_roll(team));
    MUST(btl_team_destroy(team));
}

/* The lowest rank is always among the victims, and often the next one too. Where no rank has a witness on its host
 * there are only two victims, since three that fall silent could be a majority. */
static void kill_while_shrinking(const struct network *network, uint64_t seed)
{
    uint64_t state = seed;
    struct deaths deaths = {seed, (int)(splitmix64(&state) % RANKS)};
    uint64_t victims = RANK_BIT(deaths.first) | RANK_BIT(0);
    if (network == THIS_HOST || network->hosts < RANKS)
        victims |= RANK_BIT(seed % 2 ? 1 : splitmix64(&state) % RANKS);
    RUN_JOB(network, shrink_until_all_live, .ranks = RANKS, .victims = victims, .data = &deaths);
}

static void on_one_host(uint64_t seed)
{
    kill_while_shrinking(THIS_HOST, seed);
}

static void across_hosts(uint64_t seed)
{
    kill_while_shrinking(seed % 2 ? NETWORK(.hosts = RANKS) : NETWORK(.hosts = 3, .ranks_per_host = 2), seed);
}

SEEDS_TEST(shrink, agrees_while_more_ranks_die, on_one_host, 4)
SEEDS_TEST(slow_shrink, agrees_while_more_ranks_die_across_hosts, across_hosts, 2)
