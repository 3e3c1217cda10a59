/* What the tests of teams without a job share. */
#pragma once
#include "../collective/sweep.h"
#include "support/hosts.h"

/** There are more ranks than cores, so one that spins holds up the one that it waits for. */
#define BRIEF_SPIN .params = "spin=20us", .seconds = 120

/** A team of all ranks, in their order. */
static inline btl_team *new_team(uint64_t id)
{
    btl_team *team;
    MUST(btl_team_of_endpoints(me.module, me.peers, me.ranks, id, &team));
    return team;
}

/** Waits for a completion of such a team, and returns its status. */
#define AWAIT(completion) (note_place(HERE), btl_wait(btl_tag_context(me.module), completion, -1))

/** Runs a chain that waits for one arrival from a member, and returns its status. */
static inline int wait_for_member(btl_team *team, int member)
{
    struct btl_completion done = {0};
    btl_chain *chain;
    MUST(btl_chain_create(team, 1, &chain));
    MUST(btl_chain_wait(chain, member, NULL, 1));
    MUST(btl_chain_start(chain, &done));
    int status = AWAIT(&done);
    MUST(btl_chain_destroy(chain));
    return status;
}
