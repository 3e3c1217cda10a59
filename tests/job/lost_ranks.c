/* The loss of a rank reaches every other, though only one of them was waiting for it. */
#include "../collective/trial.h"
#include "support/victim.h"
#include "support/waits.h"

enum { WITNESS, VICTIM = 3, RANKS = 6, QUIET_MS = 100 };

static void lose_victim_before_witness(void)
{
    if (me.rank == VICTIM)
        MUST(btl_job_send(us.job, WITNESS, &(uint64_t){0}, sizeof(uint64_t)));
    if (me.rank == WITNESS)
        MUST(WAIT_IN(IN_RECEIVE, VICTIM, NULL));
    lose_rank(VICTIM);
    if (me.rank == WITNESS)
        CHECK_EQ(WAIT_IN(IN_RECEIVE, VICTIM, NULL), -ECONNRESET);
}

static void check_only_victim_is_lost(void)
{
    int lost[RANKS];
    CHECK_EQ(btl_job_lost(us.job, lost, RANKS), 1);
    CHECK_EQ(lost[0], VICTIM);
}

static void fail_chains_and_collectives(void)
{
    lose_victim_before_witness();
    /* The witness lives, and never sends what these chains wait for. */
    if (me.rank != WITNESS)
        CHECK_EQ(WAIT_IN(IN_CHAIN, WITNESS, NULL), -ECONNRESET);
    check_only_victim_is_lost();
    for (enum kind kind = 0; kind < KINDS; kind++) {
        struct trial trial = {us.team, kind, 3, BTL_INT64, BTL_ADD, .root = WITNESS};
        load_trial(&trial, kind);
        note_place(HERE);
        REFUSED(call_trial(&trial, NULL), -ECONNRESET, " 3");
        free_trial(&trial);
    }
}

HERE_AND_APART(lost_rank, fails_every_chain_and_collective, fail_chains_and_collectives, RANKS,
               .victims = RANK_BIT(VICTIM))

static void spare_other_teams(void)
{
    static const int others[] = {5, 4, 2, 1, 0};
    btl_team *team = NULL;
    if (me.rank != VICTIM)
        MUST(btl_team_create(us.job, others, COUNT_OF(others), &team));
    lose_victim_before_witness();
    for (int rounds_since = 0; rounds_since < 10;) {
        int knows = MUST(btl_job_lost(us.job, NULL, 0));
        MUST(btl_allreduce(team, &knows, &knows, 1, BTL_INT32, BTL_MIN, BTL_BLOCKING));
        rounds_since += knows;
    }
    MUST(btl_team_destroy(team));
}

HERE_AND_APART(lost_rank, spares_a_team_without_it, spare_other_teams, RANKS, .victims = RANK_BIT(VICTIM))

static void report_once(void)
{
    enum wait wait = *(const enum wait *)me.plan->data;
    btl_window *window = wait == IN_WAIT_UNTIL ? new_word_window() : NULL;
    lose_victim_before_witness();
    if (me.rank != WITNESS) {
        REFUSED(WAIT_IN(wait, 0, window), -ECONNRESET, " 3");
        check_only_victim_is_lost();
        CHECK_EQ(wait_in(wait, 0, window, QUIET_MS), -ETIME);
    }
    barrier();
    if (window)
        CHECK_EQ(btl_window_destroy(window), -ECONNRESET);
}

HERE_AND_APART(lost_rank, is_reported_once_to_a_receive_from_any_rank, report_once, RANKS, .victims = RANK_BIT(VICTIM),
               .data = &(enum wait){IN_ANY_RECEIVE})
HERE_AND_APART(lost_rank, is_reported_once_to_wait_until, report_once, RANKS, .victims = RANK_BIT(VICTIM),
               .data = &(enum wait){IN_WAIT_UNTIL})

JOB_TEST(lost_rank, is_listed_in_order_as_far_as_there_is_room, .ranks = 4, .victims = RANK_BIT(1) | RANK_BIT(3))
{
    int lost[3] = {-1, -1, -1};
    greet_everyone();
    CHECK_EQ(btl_job_lost(us.job, lost, 3), 0);
    lose_rank(3);
    UNTIL(btl_job_lost(us.job, NULL, 0) == 1);
    lose_rank(1);
    UNTIL(btl_job_lost(us.job, NULL, 0) == 2);
    CHECK_EQ(btl_job_lost(us.job, lost, 1), 2);
    CHECK(lost[0] == 1 && lost[1] == -1);
    CHECK_EQ(btl_job_lost(us.job, lost, 3), 2);
    CHECK(lost[0] == 1 && lost[1] == 3 && lost[2] == -1);
}

JOB_TEST(unit_lost_rank, calls_refuse_bad_arguments, .ranks = 1)
{
    btl_team *team;
    REFUSED(btl_job_lost(NULL, NULL, 0), -EINVAL, "btl_job_lost");
    REFUSED(btl_job_lost(us.job, NULL, 1), -EINVAL, "btl_job_lost");
    REFUSED(btl_team_shrink(NULL, &team), -EINVAL, "btl_team_shrink");
    REFUSED(btl_team_shrink(us.team, NULL), -EINVAL, "btl_team_shrink");
    REFUSED(btl_team_member(NULL, 0), -EINVAL, "btl_team_member");
    REFUSED(btl_team_member(us.team, -1), -EINVAL, "btl_team_member");
    REFUSED(btl_team_member(us.team, 1), -EINVAL, "btl_team_member");
    REFUSED(btl_job_detach(NULL), -EINVAL, "btl_job_detach");
    REFUSED(btl_job_abort(NULL, 1, "no job"), -EINVAL, "btl_job_abort");
}
