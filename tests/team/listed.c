/* Teams of endpoints, which have no job. */
#include "listed.h"
#include "support/crew.h"
#include "support/inside.h"
#include <malloc.h>

RANKS_TEST(listed_teams, run_every_collective_in_the_order_of_their_list, .ranks = 3, BRIEF_SPIN)
{
    btl_endpoint *members[] = {me.peers[2], me.peers[0], me.peers[1]};
    btl_team *team;
    MUST(btl_team_of_endpoints(me.module, members, 3, 7, &team));
    memset(members, 0, sizeof members);
    CHECK_EQ(btl_team_rank(team), (me.rank + 1) % 3);
    CHECK_EQ(btl_team_size(team), 3);
    CHECK_EQ(btl_team_member(team, 2), 2);
    sweep_sizes(team, 8);
    sweep_roots(team);
    MUST(btl_team_destroy(team));
}

HOSTS_TEST(unit_listed_teams, run_collectives_between_hosts, NETWORK(.hosts = 2), .ranks = 3, BRIEF_SPIN)
{
    btl_team *team = new_team(7);
    sweep_sizes(team, 8);
    sweep_roots(team);
    CHECK_EQ(team_hosts(team).count, 2);
    MUST(btl_team_destroy(team));
}

/* The teams differ only in their ids, and the ranks start their chains in opposite orders. */
RANKS_TEST(listed_teams, keep_their_chains_apart, BRIEF_SPIN)
{
    btl_team *teams[2];
    btl_chain *chains[2];
    int mine[2], theirs[2];
    for (int i = 0; i < 2; i++) {
        MUST(btl_chain_create(teams[i] = new_team(i), 1, &chains[i]));
        MUST(btl_chain_send(chains[i], !me.rank, &(struct iovec){&mine[i], sizeof(int)}, 1));
        MUST(btl_chain_wait(chains[i], !me.rank, &(struct iovec){&theirs[i], sizeof(int)}, 1));
    }
    for (int run = 0; run < 3; run++) {
        struct btl_completion done = {0};
        for (int i = 0; i < 2; i++) {
            mine[i ^ me.rank] = 100 * run + 10 * me.rank + (i ^ me.rank);
            MUST(btl_chain_start(chains[i ^ me.rank], &done));
        }
        MUST(AWAIT(&done));
        for (int i = 0; i < 2; i++)
            CHECK_EQ(theirs[i], 100 * run + 10 * !me.rank + i);
    }
    for (int i = 0; i < 2; i++) {
        REFUSED(btl_team_destroy(teams[i]), -EBUSY, "chain");
        MUST(btl_chain_destroy(chains[i]));
        MUST(btl_team_destroy(teams[i]));
    }
}

RANKS_TEST(listed_teams, keep_what_comes_from_a_member_that_has_not_been_added, .start = START_OPEN, BRIEF_SPIN)
{
    struct btl_completion done = {0};
    uint64_t word = me.rank == 0 ? 42 : 0;
    atomic_bool *has_arrived = me.scratch;
    UNTIL(me.rank == 0 || *has_arrived);
    CHECK_EQ(holdings().strangers, me.rank);
    add_rank(0);
    add_rank(1);
    btl_team *team = new_team(7);
    MUST(btl_broadcast(team, &word, sizeof word, 0, &done));
    MUST(AWAIT(&done));
    MUST(btl_flush(btl_tag_context(me.module), NULL));
    *has_arrived = true;
    CHECK_EQ(word, 42);
    try_attempt((struct attempt){team, ALLREDUCE, 5, .words = 1});
    MUST(btl_team_destroy(team));
}

RANKS_TEST(unit_listed_teams, refuse_bad_lists, BRIEF_SPIN)
{
    btl_endpoint *self = btl_self(me.module);
    btl_module *other;
    btl_team *team;
    MUST(open_with(NULL, planned_flags(), 99, &other));
    REFUSED(btl_team_of_endpoints(NULL, &self, 1, 0, &team), -EINVAL, "module");
    REFUSED(btl_team_of_endpoints(me.module, NULL, 1, 0, &team), -EINVAL, "members");
    REFUSED(btl_team_of_endpoints(me.module, &self, 1, 0, NULL), -EINVAL, "team");
    REFUSED(btl_team_of_endpoints(me.module, &self, 0, 0, &team), -EINVAL, "count");
    REFUSED(btl_team_of_endpoints(me.module, &self, SIZE_MAX, 0, &team), -EINVAL, "count");
    REFUSED(btl_team_of_endpoints(me.module, &me.next, 1, 0, &team), -EINVAL, "btl_self");
    REFUSED(btl_team_of_endpoints(me.module, (btl_endpoint *[]){self, NULL}, 2, 0, &team), -EINVAL, "member 1");
    REFUSED(btl_team_of_endpoints(me.module, (btl_endpoint *[]){me.next, self, me.next}, 3, 0, &team), -EINVAL,
            "twice");
    REFUSED(btl_team_of_endpoints(me.module, (btl_endpoint *[]){self, btl_self(other)}, 2, 0, &team), -EINVAL,
            "another module");
    REFUSED(btl_team_set_progress(NULL, NULL, NULL), -EINVAL, "team");
    MUST(btl_close(other));
}

RANKS_TEST(unit_listed_teams, have_no_windows_and_cannot_shrink, BRIEF_SPIN)
{
    btl_team *team = new_team(7), *survivors;
    btl_window *window;
    REFUSED(btl_window_create(team, &(struct btl_segment){NULL, 8}, 1, &window), -ENOTSUP, "job");
    REFUSED(btl_team_shrink(team, &survivors), -ENOTSUP, "job");
    try_attempt((struct attempt){team, ALLREDUCE, .count = 5});
    MUST(btl_team_destroy(team));
}

RANKS_TEST(listed_teams, can_use_an_id_again, .ranks = 3, BRIEF_SPIN)
{
    for (int life = 0; life < 3; life++) {
        btl_team *team = new_team(7);
        mix_attempts(team, 6, life);
        try_attempt((struct attempt){team, ALLGATHER, 9, .has_completion = true, .seed = life});
        MUST(btl_team_destroy(team));
        barrier();
    }
}

/* Every team builds a chain, some send messages, and a few map a segment. The first teams fill the pools. Each bound is
 * below what a leak in every such team would give. */
RANKS_TEST(unit_listed_teams, come_and_go_without_growth, BRIEF_SPIN)
{
    enum { WARM = 1000, TEAMS = 10000, PER_MESSAGE = 25, PER_SEGMENT = 250, BYTES_PER_TEAM = 16 };
    size_t heap = 0, endpoints = holdings().endpoints;
    int descriptors = 0, mappings = 0;
    for (int id = 0; id < WARM + TEAMS; id++) {
        btl_team *team = new_team(id);
        btl_chain *chain;
        MUST(btl_barrier_chain(team, &chain));
        MUST(btl_chain_destroy(chain));
        if (id % PER_MESSAGE == 0)
            try_attempt((struct attempt){team, ALLGATHER, 8, .has_completion = id % PER_SEGMENT != 0, .seed = id});
        MUST(btl_team_destroy(team));
        if (id == WARM) {
            heap = mallinfo2().uordblks;
            descriptors = count_entries("/proc/self/fd");
            mappings = count_entries("/proc/self/map_files");
        }
    }
    CHECK_EQ(holdings().endpoints, endpoints);
    CHECK(count_entries("/proc/self/fd") < descriptors + TEAMS / PER_SEGMENT / 2);
    CHECK(sanitized() || count_entries("/proc/self/map_files") < mappings + TEAMS / PER_SEGMENT / 2);
    CHECK_THAT(sanitized() || mallinfo2().uordblks < heap + TEAMS * BYTES_PER_TEAM, "the heap grew from %zu to %zu",
               heap, mallinfo2().uordblks);
}

static void count_and_step(void *count)
{
    ++*(atomic_int *)count;
    step(btl_tag_context(me.module));
}

/* Rank 1 enters each allreduce only once rank 0 has called its function in it. The first also learns the hosts. */
RANKS_TEST(listed_teams, wait_by_the_callers_progress, BRIEF_SPIN)
{
    enum { WAITS = 3, CALLS = 300 };
    atomic_int *calls = me.scratch;
    btl_team *team = new_team(7);
    for (int i = 0; i < WAITS; i++) {
        if (me.rank == 0)
            MUST(btl_team_set_progress(team, count_and_step, &calls[i]));
        UNTIL(me.rank == 0 || calls[i] >= (i == 1 ? CALLS : 1));
        try_attempt((struct attempt){team, ALLREDUCE, 5, .seed = i});
    }
    mix_attempts(team, 20, 1);
    MUST(btl_team_set_progress(team, NULL, NULL));
    int before = calls[WAITS - 1];
    step_for(me.context, me.rank ? 5 : 0);
    MUST(btl_barrier(team, NULL));
    CHECK(me.rank == 1 || calls[WAITS - 1] == before);
    MUST(btl_team_destroy(team));
}

static void use_own_team(int index)
{
    btl_team *team = new_team(index);
    mix_attempts(team, 40, index);
    MUST(btl_team_destroy(team));
}

RANKS_TEST(threads_listed_teams, each_thread_runs_its_own, BRIEF_SPIN)
{
    run_crew(2, use_own_team);
}

/* Rank 0 waits in the allreduce when the connections are reset, and rank 1 has yet to enter it. */
HOSTS_TEST(unit_listed_teams, lose_nothing_to_a_reset, TWO_HOSTS, .ranks = 3, BRIEF_SPIN)
{
    atomic_int *calls = me.scratch;
    btl_team *team = new_team(7);
    MUST(btl_barrier(team, NULL));
    for (int round = 0; round < 3; round++) {
        if (me.rank == 0)
            MUST(btl_team_set_progress(team, count_and_step, &calls[round]));
        UNTIL(me.rank != 1 || calls[round]);
        CHECK(me.rank != 1 || reset_connections(round % 2) > 0);
        try_attempt((struct attempt){team, ALLREDUCE, round == 1 ? 5 : 100 * KIB, .seed = round});
        MUST(btl_team_set_progress(team, NULL, NULL));
        mix_attempts(team, 8, round);
        MUST(btl_barrier(team, NULL));
    }
    MUST(btl_team_destroy(team));
}
