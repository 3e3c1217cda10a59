/* Teams that are lists of endpoints, and need no job.
 *
 * Such a team fails when a member is lost. Whoever finds that out sends its neighbours in the team a revocation, and
 * they pass it on. A revocation is a failure in place of a tagged message, so one that comes before its team has been
 * made waits with the other unexpected messages. */
#include "team/team.h"
#include <inttypes.h>
#include <stdlib.h>

struct listed_team {
    struct btl_team team;
    struct team_failure failure;
    struct btl_endpoint *endpoints[];
};

struct listed_home {
    struct team_home home;
    unsigned losses_seen; /* the peer table's count of failures, when we last looked */
};

/* The tag of a revocation is odd, as a team's are, and has only its low half. */
#define REVOCATION_MASK (~(uint64_t)UINT32_MAX | 1)

static uint64_t revocation_tag(const struct btl_team *team)
{
    return (uint32_t)team->id | 1U;
}

static struct listed_home *home_of(struct worker *worker)
{
    return FLOOR_OF(struct listed_home, worker->teams);
}

static int reach(const struct btl_team *team, int rank, struct btl_endpoint **endpoint)
{
    *endpoint = team->endpoints[rank];
    return 0;
}

/* Where a neighbour is gone, the next member takes its place. */
static void spread(const struct btl_team *team, int status)
{
    struct matcher *matcher = matcher_of(&team->home->context->worker);
    for (int steps, index = 0; (steps = team_neighbour_steps(team, (unsigned)index)); index++) {
        int member = rank_after(team, team->rank, steps);
        while (member != team->rank && load_acquire(&team->endpoints[member]->status))
            member = rank_after(team, member, steps < 0 ? -1 : 1);
        if (member != team->rank)
            tag_send_failure(matcher, team->endpoints[member], revocation_tag(team), status);
    }
}

static void revoke_team(struct btl_team *team, int rank, int status)
{
    struct team_failure *failure = &CONTAINER_OF(team, struct listed_team, team)->failure;
    (void)rank;
    if (load_relaxed(&team->failure))
        return;
    team_failure_set(failure, status);
    team_take_failure(team, failure);
    spread(team, status);
    home_interrupt_waits(team->home, NULL);
    worker_add_events(&team->home->context->worker, 1);
    team_failure_explain(failure);
}

static void look_for_losses(struct btl_team *team)
{
    for (int member = 0; member < team->size; member++) {
        int status = load_acquire(&team->endpoints[member]->status);
        if (status && status != -ESHUTDOWN)
            revoke_team(team, member, endpoint_explain(team->endpoints[member]));
    }
}

struct revocation {
    struct tag_receive receive;
    struct btl_team *team;
};

/* Only a member can fail a team. */
static void take_revocation(struct tag_receive *receive, int status)
{
    struct btl_team *team = ((struct revocation *)receive)->team;
    for (int member = 0; member < team->size && status < 0; member++)
        if (team->endpoints[member] == receive->source)
            revoke_team(team, member, fail(status, "a member of the team has failed (%s)", error_cause()));
}

static void look_for_revocations(struct btl_team *team)
{
    struct matcher *matcher = matcher_of(&team->home->context->worker);
    struct revocation revocation = {.team = team};
    struct tag_match match = {job_pattern(NULL, revocation_tag(team)), .done = take_revocation};
    while (tag_has_failure(matcher, &match.pattern))
        tag_receive(matcher, &revocation.receive, &match);
}

static void tick(struct worker *worker)
{
    struct listed_home *home = home_of(worker);
    struct btl_team *team;
    unsigned losses = atomic_load(&worker->shared->peers.changes);
    bool has_losses = losses != home->losses_seen;
    bool has_revocations = tag_has_failure(matcher_of(worker), &(struct pattern){NULL, 1, REVOCATION_MASK, SPACE_JOB});
    home->losses_seen = losses;
    for (team = has_losses || has_revocations ? home->home.teams : NULL; team; team = team->next) {
        if (has_losses)
            look_for_losses(team);
        if (has_revocations)
            look_for_revocations(team);
    }
}

static void forget(struct btl_team *team)
{
    for (int member = 0; member < team->size; member++)
        endpoint_release(team->endpoints[member]);
}

static int derive(const struct btl_team *team, const int *members, int count, uint64_t id, struct btl_team **derived);

/* Member i is `endpoints[picks[i]]`, or with no `picks` `endpoints[i]`. */
static int create(struct btl_context *context, struct btl_endpoint *const *endpoints, const int *picks, int count,
                  uint64_t id, struct btl_team **created)
{
    static const struct home_ops ops = {reach, revoke_team, derive, forget};
    struct team_home *home = &home_of(&context->worker)->home;
    struct listed_team *listed = malloc(sizeof *listed + (size_t)count * sizeof(struct btl_endpoint *));
    if (!listed)
        return fail_memory();
    struct btl_team *team = *created = &listed->team;
    *team = (struct btl_team){home, .size = count, .endpoints = listed->endpoints, .id = id};
    for (int member = 0; member < count; member++) {
        struct btl_endpoint *endpoint = listed->endpoints[member] = endpoints[picks ? picks[member] : member];
        endpoint_hold(endpoint);
        team->id = hash_bytes(&endpoint->address.proc, sizeof endpoint->address.proc, team->id);
        team->rank = endpoint == endpoint->peers->self ? member : team->rank;
    }
    enum hold hold = lock_take(&context->lock);
    if (!home->ops) {
        *home = (struct team_home){&ops, .context = context};
        worker_set_tick(&context->worker, tick);
    }
    team_enter(team);
    look_for_losses(team);
    lock_leave(&context->lock, hold);
    return 0;
}

static int derive(const struct btl_team *team, const int *members, int count, uint64_t id, struct btl_team **derived)
{
    return create(team->home->context, team->endpoints, members, count, id, derived);
}

static int compare_procs(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static int check_members(const struct peers *peers, btl_endpoint *const *members, size_t count)
{
    uint64_t *procs = calloc(count, sizeof *procs);
    int status = procs ? 0 : fail_memory();
    bool has_self = false;
    for (size_t i = 0; i < count && procs && status == 0; i++) {
        if (!members[i] || members[i]->peers != peers)
            status = fail(-EINVAL, "member %zu is NULL, or an endpoint of another module", i);
        else
            procs[i] = members[i]->address.proc;
        has_self |= members[i] == peers->self;
    }
    if (procs && status == 0)
        qsort(procs, count, sizeof *procs, compare_procs);
    for (size_t i = 1; i < count && procs && status == 0; i++)
        status = procs[i] == procs[i - 1] ? fail(-EINVAL, "proc %" PRIu64 " is listed twice", procs[i]) : 0;
    free(procs);
    return status < 0 || has_self ? status : fail(-EINVAL, "the list lacks the caller's own endpoint, btl_self");
}

int btl_team_of_endpoints(btl_module *module, btl_endpoint *const *members, size_t count, uint64_t id, btl_team **team)
{
    REQUIRE_GIVEN(module);
    REQUIRE_GIVEN(members);
    REQUIRE_GIVEN(team);
    REQUIRE(count > 0 && count <= INT32_MAX / 2, "count is 0, or too large");
    int status = check_members(&module->shared.peers, members, count);
    return set_error(status < 0 ? status : create(module->pool.contexts[0], members, NULL, (int)count, id, team));
}
