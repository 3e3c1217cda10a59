/* What becomes of a team without a job when a member is killed or closes. */
#include "listed.h"
#include "support/victim.h"

enum { VICTIM = 2 };

#define WITH_VICTIM(count) .ranks = (count), .victims = RANK_BIT(VICTIM), BRIEF_SPIN

/* The failure is for good, and spares a team that lacks the lost member. */
static void check_aftermath(btl_team *team, int status)
{
    struct btl_completion done = {0};
    btl_team *pair;
    CHECK_EQ(btl_barrier(team, NULL), status);
    MUST(btl_barrier(team, &done));
    CHECK_EQ(AWAIT(&done), status);
    CHECK_EQ(btl_team_split(team, 0, 0, &pair), status);
    MUST(btl_team_destroy(team));
    if (me.rank >= VICTIM)
        return;
    MUST(btl_team_of_endpoints(me.module, me.peers, VICTIM, 7, &pair));
    try_attempt((struct attempt){pair, ALLREDUCE, .count = 5});
    MUST(btl_team_destroy(pair));
}

static void serve_team(void *calls)
{
    ++*(int *)calls;
    serve();
}

struct loss {
    bool knows_hosts, has_progress;
};

static void lose_member(void)
{
    const struct loss *loss = me.plan->data;
    btl_team *team = new_team(7);
    int calls = 0;
    record_errors();
    if (loss->knows_hosts)
        MUST(btl_barrier(team, NULL));
    else
        try_attempt((struct attempt){team, ALLTOALL, KIB, .has_completion = true});
    MUST(btl_team_set_progress(team, loss->has_progress ? serve_team : NULL, &calls));
    if (me.plan->victims) {
        lose_rank(VICTIM);
    } else {
        barrier();
        if (me.rank == VICTIM) {
            MUST(btl_team_destroy(team));
            MUST(close_module());
            return;
        }
    }
    int status = me.plan->victims ? -ECONNRESET : -ESHUTDOWN;
    note_place(HERE);
    CHECK_EQ(btl_barrier(team, NULL), status);
    check_aftermath(team, status);
    barrier();
    status = close_module();
    CHECK_THAT(me.plan->victims || status == 0 || status == -ESHUTDOWN, "closing gave %d", status);
}

static void lose_in_every_way(const struct network *network, uint64_t victims, bool has_progress)
{
    for (int knows_hosts = 0; knows_hosts < 2; knows_hosts++)
        RUN_ON_HOSTS(network, lose_member, .ranks = 4, .victims = victims, BRIEF_SPIN,
                     .data = &(struct loss){knows_hosts, has_progress});
}

Test(listed_losses, a_death_fails_every_survivor)
{
    lose_in_every_way(THIS_HOST, RANK_BIT(VICTIM), false);
}

Test(listed_losses, a_death_ends_a_wait_by_the_callers_progress)
{
    lose_in_every_way(THIS_HOST, RANK_BIT(VICTIM), true);
}

Test(listed_losses, a_member_that_closes_fails_the_others)
{
    lose_in_every_way(THIS_HOST, 0, false);
}

Test(unit_listed_losses, a_member_that_closes_ends_a_wait_by_the_callers_progress)
{
    lose_in_every_way(THIS_HOST, 0, true);
}

Test(unit_listed_losses, the_death_of_a_leader_fails_every_host)
{
    lose_in_every_way(NETWORK(.hosts = 2, .ranks_per_host = 2), RANK_BIT(VICTIM), false);
}

/* Only rank 0 ever talks to the victim. Rank 1 waits for rank 0, which sends it nothing, and rank 3 makes its team when
 * both have failed and destroyed theirs. */
static void hear_from_others(void)
{
    enum { LATE = 3 };
    atomic_int *failed = me.scratch;
    btl_team *team = me.rank == LATE ? NULL : new_team(7), *pair;
    record_errors();
    if (me.rank == 0 || me.rank == VICTIM) {
        MUST(btl_team_of_endpoints(me.module, (btl_endpoint *[]){me.peers[0], me.peers[VICTIM]}, 2, 7, &pair));
        MUST(btl_barrier(pair, NULL));
        MUST(btl_team_destroy(pair));
    }
    lose_rank(VICTIM);
    if (me.rank == LATE) {
        UNTIL(*failed == 2);
        team = new_team(7);
    }
    CHECK_EQ(wait_for_member(team, me.rank ? 0 : VICTIM), -ECONNRESET);
    check_aftermath(team, -ECONNRESET);
    ++*failed;
}

Test(listed_losses, members_that_never_talk_to_the_dead_or_come_late_hear_of_it)
{
    RUN_RANKS(hear_from_others, WITH_VICTIM(4));
}

Test(unit_listed_losses, members_on_other_hosts_hear_of_a_death_from_the_rest)
{
    RUN_ON_HOSTS(NETWORK(.hosts = 4), hear_from_others, WITH_VICTIM(4));
}

RANKS_TEST(unit_listed_losses, a_team_of_a_member_that_is_known_to_be_dead_fails_at_once, WITH_VICTIM(3))
{
    btl_team *team = new_team(7);
    record_errors();
    MUST(btl_barrier(team, NULL));
    lose_rank(VICTIM);
    CHECK_EQ(wait_for_member(team, VICTIM), -ECONNRESET);
    MUST(btl_team_destroy(team));
    team = new_team(8);
    CHECK_EQ(wait_for_member(team, !me.rank), -ECONNRESET);
    check_aftermath(team, -ECONNRESET);
}

/* No connection exists yet, so the status depends on the link and on who finds out first. */
RANKS_TEST(listed_losses, a_member_that_dies_before_any_contact_fails_the_others, WITH_VICTIM(4))
{
    btl_team *team = new_team(7);
    record_errors();
    lose_rank(VICTIM);
    int status = btl_barrier(team, NULL);
    CHECK_THAT(status == -ECONNRESET || status == -ECONNREFUSED || status == -ETIMEDOUT, "the barrier gave %d", status);
    check_aftermath(team, status);
}
