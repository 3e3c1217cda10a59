/* At most one part of a team comes out of btl_team_shrink: the majority of the members not known to be dead. */
#include "support/inside.h"
#include "support/victim.h"
#include "support/waits.h"
#include <signal.h>

#define BITS2(a, b) (RANK_BIT(a) | RANK_BIT(b))
#define BITS3(a, b, c) (BITS2(a, b) | RANK_BIT(c))

static uint64_t members_of(const btl_team *team)
{
    uint64_t members = 0;
    for (int rank = 0; rank < btl_team_size(team); rank++)
        members |= RANK_BIT(MUST(btl_team_member(team, rank)));
    return members;
}

/* As barrier, for ranks whose progress reports lost peers. `count` ranks come, and each meeting has its
 * own `number`. */
static void meet(int number, int count)
{
    atomic_int *arrived = (atomic_int *)me.scratch + number;
    note_place(HERE);
    for (++*arrived; *arrived < count;)
        serve();
}

/* Shrinks until a collective works, as a program does. Returns the team that it works on, or NULL after an error. */
static btl_team *recover(btl_team *team, int *status)
{
    for (btl_team *first = team, *survivors;;) {
        uint64_t present = RANK_BIT(me.rank);
        note_place(HERE);
        *status = btl_team_shrink(team, &survivors);
        if (team != first)
            MUST(btl_team_destroy(team));
        if (*status < 0)
            return NULL;
        team = survivors;
        if (btl_allreduce(team, &present, &present, 1, BTL_UINT64, BTL_ADD, BTL_BLOCKING) == 0) {
            CHECK_EQ(present, members_of(team));
            return team;
        }
    }
}

static btl_team *go_on_as(btl_team *team, uint64_t members)
{
    int status;
    btl_team *survivors = recover(team, &status);
    MUST(status);
    CHECK_EQ(members_of(survivors), members);
    return survivors;
}

static void be_refused(btl_team *team, const char *words)
{
    btl_team *untouched = NULL;
    note_place(HERE);
    REFUSED(btl_team_shrink(team, &untouched), -ENOLINK, words);
    CHECK(strstr(btl_last_error(), "shrink_minority=on") && !untouched);
}

/* Adds a rule to a host's firewall for what comes from another host. IPv6 is shut for all, or traffic would fail over
 * to the link-local addresses. */
static void cut(int from, int to, const char *verdict)
{
    on_host(to,
            "nft 'add table inet cut; add chain inet cut in { type filter hook input priority 0; }; "
            "add rule inet cut in ip saddr 192.0.2.%d meta l4proto tcp %s; "
            "add rule inet cut in iifname != lo meta nfproto ipv6 meta l4proto tcp %s'",
            from + 1, verdict, verdict);
}

static void greet_and_grow_hasty(void)
{
    greet_everyone();
    barrier();
    set_reconnect_timeout(1000);
}

/* `parts` has a letter for each rank, which has a host of its own. All ranks call it. */
static void split_into(const char *parts, const char *verdict)
{
    /* This skips the test where nftables cannot be used. */
    set_firewall(host_of(me.rank), FIREWALL_OPEN);
    greet_and_grow_hasty();
    /* Only on tcp does the library see that a connection has stopped moving. */
    if (link_is_shimmed() || link_is_connectionless_tcp())
        set_peer_timeout(2000);
    quiet_barrier();
    for (int rank = 0; rank < me.ranks; rank++)
        if (parts[rank] != parts[me.rank])
            cut(host_of(rank), host_of(me.rank), verdict);
    quiet_barrier();
}

static uint64_t part_of(const char *parts)
{
    uint64_t members = 0;
    for (int rank = 0; rank < me.ranks; rank++)
        members |= parts[rank] == parts[me.rank] ? RANK_BIT(rank) : 0;
    return members;
}

struct split {
    const char *parts;   /* a capital letter is a part that goes on */
    const char *verdict; /* of nftables */
    const char *words;   /* in the others' error */
};

static void shrink_each_part(void)
{
    const struct split *split = me.plan->data;
    split_into(split->parts, split->verdict);
    if (split->parts[me.rank] < 'a')
        MUST(btl_team_destroy(go_on_as(us.team, part_of(split->parts))));
    else
        be_refused(us.team, split->words);
    meet(0, me.ranks);
    leave_our_job();
}

#define DROP "drop"
#define REJECT "reject with tcp reset"
#define SPLIT_TEST(suite, name, parts, verdict, words, settings)                                                  \
    Test(suite, name)                                                                                             \
    {                                                                                                             \
        RUN_JOB(NETWORK(.hosts = sizeof(parts) - 1), shrink_each_part, .ranks = sizeof(parts) - 1, .seconds = 60, \
                .params = (settings), .data = &(struct split){parts, verdict, words});                            \
    }

SPLIT_TEST(split, lets_the_majority_go_on_when_packets_are_dropped, "aaBBB", DROP,
           "of 5 members, 2 are in this part, 3 are silent and 0 are known to be dead", "")
SPLIT_TEST(split, takes_no_refused_port_for_a_death, "aBB", REJECT, "1 are in this part, 2 are silent", "")
SPLIT_TEST(split, gives_a_tie_to_the_lowest_rank, "AbbA", REJECT, "a tie goes to the part with rank 0", "")
SPLIT_TEST(slow_split, gives_a_tie_to_the_lowest_rank_when_packets_are_dropped, "AAbb", DROP, "with rank 0", "")
SPLIT_TEST(split, stops_all_of_three_parts_with_no_majority, "aabbc", REJECT, "no majority", "")
SPLIT_TEST(slow_split, lets_one_of_three_parts_go_on, "aBcBB", DROP, "1 are in this part, 4 are silent", "")
SPLIT_TEST(split, lets_every_part_go_on_if_the_program_asks, "ABBC", REJECT, "", "shrink_minority=on")

static void ask_on_one_rank_only(void)
{
    split_into("aaBBB", REJECT);
    if (me.rank < 2)
        be_refused(us.team, "no majority");
    else
        MUST(btl_team_destroy(go_on_as(us.team, BITS3(2, 3, 4))));
    meet(0, me.ranks);
    leave_our_job();
}

Test(slow_split, stops_a_minority_unless_all_of_it_asks)
{
    RUN_JOB(NETWORK(.hosts = 5), ask_on_one_rank_only, .ranks = 5, .seconds = 60,
            .rank_params[0] = "shrink_minority=on");
}

/* Rank 1's goodbye takes a member from the minority, and none from the silent. */
static void try_again_after_a_goodbye(void)
{
    split_into("aaBBB", REJECT);
    if (me.rank >= 2)
        MUST(btl_team_destroy(go_on_as(us.team, BITS3(2, 3, 4))));
    else
        be_refused(us.team, "2 are in this part, 3 are silent and 0 are known to be dead");
    if (me.rank == 0)
        be_refused(us.team, "1 are in this part, 3 are silent and 1 are known to be dead");
    if (me.rank != 1)
        meet(0, me.ranks - 1);
    leave_our_job();
}

Test(split, refuses_a_minority_again_after_one_of_it_has_left)
{
    RUN_JOB(NETWORK(.hosts = 5), try_again_after_a_goodbye, .ranks = 5, .seconds = 60);
}

static void split_twice(void)
{
    split_into("AAAbb", REJECT);
    if (me.rank >= 3) {
        be_refused(us.team, "of 5 members");
    } else {
        btl_team *three = go_on_as(us.team, BITS3(0, 1, 2));
        meet(1, 3);
        for (int other = 1; me.rank == 0 && other < 3; other++) {
            cut(other, 0, REJECT);
            cut(0, other, REJECT);
        }
        meet(2, 3);
        if (me.rank == 0)
            be_refused(three, "of 3 members");
        else
            MUST(btl_team_destroy(go_on_as(three, BITS2(1, 2))));
        MUST(btl_team_destroy(three));
    }
    meet(0, me.ranks);
    leave_our_job();
}

Test(split, counts_the_members_of_the_latest_team)
{
    RUN_JOB(NETWORK(.hosts = 5), split_twice, .ranks = 5, .seconds = 60);
}

/* The team's majority is the job's minority, and a tie goes by the job's ranks and not by the team's order. */
static void shrink_a_sub_team(void)
{
    static const int members[] = {4, 3, 2, 1};
    btl_team *team = NULL;
    if (me.rank >= 1 && me.rank <= 4)
        MUST(btl_team_create(us.job, members, COUNT_OF(members), &team));
    split_into("aBBaa", REJECT);
    if (me.rank == 1 || me.rank == 2)
        MUST(btl_team_destroy(go_on_as(team, BITS2(1, 2))));
    else if (team)
        be_refused(team, "a tie goes to the part with rank 1");
    if (team)
        MUST(btl_team_destroy(team));
    meet(0, me.ranks);
    leave_our_job();
}

Test(split, counts_only_the_members_of_a_sub_team)
{
    RUN_JOB(NETWORK(.hosts = 5), shrink_a_sub_team, .ranks = 5, .seconds = 60);
}

/* Which ranks go on depends on whose verdict is heard first, but they are one team, and a majority. */
static void cut_one_way(void)
{
    _Atomic uint64_t *agreed = (_Atomic uint64_t *)me.scratch + 8, *went_on = agreed + 1;
    int status;
    split_into("AAAAA", DROP);
    if (me.rank == 0)
        cut(1, 0, DROP);
    quiet_barrier();
    btl_team *team = recover(us.team, &status);
    if (team) {
        uint64_t earlier = atomic_exchange(agreed, members_of(team));
        CHECK(!earlier || earlier == members_of(team));
        *went_on |= RANK_BIT(me.rank);
        MUST(btl_team_destroy(team));
    } else {
        CHECK_THAT(status == -ENOLINK || status == -ECONNRESET, "the shrink gave %d", status);
    }
    meet(0, me.ranks);
    CHECK_EQ(*went_on, *agreed);
    CHECK_EQ(*went_on & BITS3(2, 3, 4), BITS3(2, 3, 4));
    CHECK((*went_on & BITS2(0, 1)) != BITS2(0, 1));
    leave_our_job();
}

Test(split, leaves_one_team_after_a_cut_of_one_way_between_two_hosts)
{
    RUN_JOB(NETWORK(.hosts = 5), cut_one_way, .ranks = 5, .seconds = 60);
}

/* Rank 0 gives the others up during an outage that they sleep through, and turns them away afterwards. */
static void be_turned_away_by_a_minority(void)
{
    atomic_int *has_healed = (atomic_int *)me.scratch + 1;
    split_into("aBB", REJECT);
    if (me.rank == 0) {
        be_refused(us.team, "no majority");
        for (int host = 0; host < me.ranks; host++)
            set_firewall(host, FIREWALL_OPEN);
        *has_healed = true;
    } else {
        QUIETLY_UNTIL(*has_healed);
        MUST(btl_team_destroy(go_on_as(us.team, BITS2(1, 2))));
    }
    meet(0, me.ranks);
    leave_our_job();
}

Test(split, lets_a_majority_go_on_that_a_minority_has_given_up)
{
    RUN_JOB(NETWORK(.hosts = 3), be_turned_away_by_a_minority, .ranks = 3, .seconds = 60);
}

static uint64_t kill_the_victims(void)
{
    greet_everyone();
    for (int rank = 0; rank < me.ranks; rank++)
        if (me.plan->victims & RANK_BIT(rank))
            lose_rank(rank);
    return (RANK_BIT(me.ranks) - 1) & ~me.plan->victims;
}

static void outlive_the_victims(void)
{
    MUST(btl_team_destroy(go_on_as(us.team, kill_the_victims())));
}

Test(known_deaths, let_one_rank_of_five_go_on)
{
    RUN_JOB(THIS_HOST, outlive_the_victims, .ranks = 5, .victims = BITS3(0, 1, 2) | RANK_BIT(4));
}

/* With no patience, the broken connection loses a rank before its exit is looked for. */
Test(known_deaths, count_after_another_verdict)
{
    RUN_JOB(THIS_HOST, outlive_the_victims, .victims = RANK_BIT(0), .params = "reconnect_timeout=0");
}

Test(known_deaths, spread_from_each_host)
{
    RUN_JOB(NETWORK(.hosts = 2, .ranks_per_host = 3), outlive_the_victims, .ranks = 6,
            .victims = BITS2(0, 1) | BITS2(3, 4));
}

static void hear_from_outside_the_team(void)
{
    btl_team *pair = NULL;
    if (me.rank != 1)
        MUST(btl_team_create(us.job, (const int[]){0, 2}, 2, &pair));
    kill_the_victims();
    if (!pair)
        return;
    MUST(btl_team_destroy(go_on_as(pair, RANK_BIT(2))));
    MUST(btl_team_destroy(pair));
}

Test(known_deaths, come_from_a_witness_outside_the_team)
{
    RUN_JOB(NETWORK(.hosts = 2, .ranks_per_host = 2), hear_from_outside_the_team, .ranks = 3, .victims = RANK_BIT(0));
}

/* The witness makes no progress during the first try. */
static void hear_late(void)
{
    atomic_int *was_refused = me.scratch;
    btl_team *pair = NULL;
    if (me.rank != 1)
        MUST(btl_team_create(us.job, (const int[]){0, 2}, 2, &pair));
    kill_the_victims();
    if (!pair) {
        QUIETLY_UNTIL(*was_refused);
        return;
    }
    be_refused(pair, "1 are silent and 0 are known to be dead");
    *was_refused = true;
    MUST(btl_team_destroy(go_on_as(pair, RANK_BIT(2))));
    MUST(btl_team_destroy(pair));
}

Test(known_deaths, count_at_a_second_try_if_they_come_late)
{
    RUN_JOB(NETWORK(.hosts = 2, .ranks_per_host = 2), hear_late, .ranks = 3, .victims = RANK_BIT(0),
            .silent = RANK_BIT(1));
}

/* The victims die with no progress in between, or the later one could be a witness of the earlier one's exit. */
static void miss_a_whole_host(void)
{
    greet_everyone();
    barrier();
    quiet_barrier();
    if (me.plan->victims & RANK_BIT(me.rank))
        raise(SIGKILL);
    QUIETLY_UNTIL(rank_ended(0) && rank_ended(1));
    /* These providers show a death only as silence, which is no evidence against a peer with no background thread. */
    if (link_is_shimmed() || link_is_connectionless_tcp())
        set_peer_timeout(5000);
    be_refused(us.team, "2 are in this part, 2 are silent and 0 are known to be dead");
}

Test(known_deaths, are_none_on_a_host_with_no_survivor)
{
    RUN_JOB(NETWORK(.hosts = 2, .ranks_per_host = 2), miss_a_whole_host, .ranks = 4, .victims = BITS2(0, 1),
            .silent = BITS2(0, 1), .seconds = 60);
}

static void hear_from_a_successor(void)
{
    enum { GREETING = 1 };
    static atomic_int greetings;
    btl_module *successor;
    btl_endpoint *survivor;
    struct btl_address address;
    kill_the_victims();
    be_refused(us.team, "a tie goes to the part with rank 0");
    MUST(open_with(NULL, BTL_OPEN_PROC, 0, &successor));
    MUST(btl_get_address(me.module, &address));
    MUST(btl_add_procs(successor, 1, &address, &survivor, NULL));
    btl_context *context = btl_context_current(successor);
    MUST(btl_set_handler(me.module, GREETING, count_message, &greetings));
    RETRY_ON(context, btl_send(context, survivor, GREETING, "", 0, 0));
    for (note_place(HERE); !greetings; step(context))
        serve();
    MUST(btl_team_destroy(go_on_as(us.team, RANK_BIT(1))));
    btl_close(successor);
}

Test(known_deaths, include_a_rank_whose_successor_answers)
{
    RUN_JOB(TWO_HOSTS, hear_from_a_successor, .ranks = 2, .victims = RANK_BIT(0));
}

static void outlast_the_leavers(void)
{
    greet_and_grow_hasty();
    if (me.rank == me.ranks - 1)
        MUST(btl_team_destroy(go_on_as(us.team, RANK_BIT(me.rank))));
    leave_our_job();
}

HERE_AND_APART(known_deaths, include_goodbyes, outlast_the_leavers, 3, .seconds = 60)

/* Ranks 1 and 2 go on without rank 0, and die. Rank 0 then sees both exits, which would make it a majority. */
static void wake_after_the_others_have_gone_on(void)
{
    skip_if_halting_hangs_provider();
    greet_everyone();
    barrier();
    quiet_barrier();
    if (me.rank == 0) {
        QUIETLY_UNTIL(rank_ended(1) && rank_ended(2));
        be_refused(us.team, "2 are silent and 0 are known to be dead. Others have given this one up");
        return;
    }
    set_peer_timeout(1500);
    go_on_as(us.team, BITS2(1, 2));
    meet(0, 2);
    raise(SIGKILL);
}

Test(known_deaths, leave_out_ranks_that_went_on_without_the_witness)
{
    RUN_JOB(THIS_HOST, wake_after_the_others_have_gone_on, .ranks = 3, .victims = BITS2(1, 2), .silent = RANK_BIT(0));
}
