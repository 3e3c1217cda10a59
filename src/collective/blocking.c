/* Running a blocking collective, and what a team keeps from one to the next. */
#include "collective/hosts.h"
#include <stdlib.h>

const char *const collective_names[COLLECTIVE_KINDS] = {
    [BARRIER] = "barrier",
    [BROADCAST] = "broadcast",
    [GATHER] = "gather",
    [GATHERV] = "gatherv",
    [SCATTER] = "scatter",
    [SCATTERV] = "scatterv",
    [ALLGATHER] = "allgather",
    [ALLGATHERV] = "allgatherv",
    [ALLGATHER_INTO] = "allgatherv",
    [ALLTOALL] = "alltoall",
    [ALLTOALLV] = "alltoallv",
    [REDUCE] = "reduce",
    [ALLREDUCE] = "allreduce",
    [REDUCE_SCATTER] = "reduce-scatter",
    [INCLUSIVE_SCAN] = "scan",
    [EXCLUSIVE_SCAN] = "exclusive scan",
};

int collective_build(struct btl_chain **chain, const struct collective *collective)
{
    static schedule *const schedules[COLLECTIVE_KINDS] = {
        [BARRIER] = schedule_barrier,
        [BROADCAST] = schedule_broadcast,
        [GATHER] = schedule_gather,
        [GATHERV] = schedule_gather,
        [SCATTER] = schedule_scatter,
        [SCATTERV] = schedule_scatter,
        [ALLGATHER] = schedule_allgather,
        [ALLGATHERV] = schedule_allgatherv,
        [ALLGATHER_INTO] = schedule_allgather_into,
        [ALLTOALL] = schedule_alltoall,
        [ALLTOALLV] = schedule_alltoallv,
        [REDUCE] = schedule_reduce,
        [ALLREDUCE] = schedule_allreduce,
        [REDUCE_SCATTER] = schedule_reduce_scatter,
        [INCLUSIVE_SCAN] = schedule_inclusive_scan,
        [EXCLUSIVE_SCAN] = schedule_exclusive_scan,
    };
    schedules[collective->kind](*chain, collective);
    chain_set_circle(*chain, (*chain)->team);
    int status = chain_check(*chain);
    if (status < 0) {
        chain_destroy(*chain);
        *chain = NULL;
    }
    return status;
}

int collective_create_chain(struct btl_team *team, struct btl_chain **chain)
{
    int status = chain_create(team, team_tag(team, FOR_BLOCKING_COLLECTIVE, 0), chain);
    if (status < 0)
        return status;
    chain_mark_ordered(*chain);
    chain_set_name(*chain, team->blocking_call);
    return 0;
}

void kept_chain_drop(struct kept_chain *kept)
{
    if (kept->chain)
        chain_destroy(kept->chain);
    kept->chain = NULL;
}

/* The caller's lists may have changed where they stand. */
static bool is_same(const struct collective *a, const struct collective *b)
{
    return a->kind == b->kind && a->source == b->source && a->result == b->result && a->count == b->count &&
           a->by.combine == b->by.combine && a->by.data == b->by.data && a->by.element_size == b->by.element_size &&
           a->root == b->root && !a->sizes && !a->sources && !a->results;
}

int kept_chain_prepare(struct kept_chain *kept, struct btl_team *team, const struct btl_team *circle,
                       const struct collective *collective)
{
    if (kept->chain && is_same(&kept->collective, collective))
        return 0;
    kept_chain_drop(kept);
    kept->collective = *collective;
    int status = collective_create_chain(team, &kept->chain);
    if (status < 0)
        return status;
    chain_set_circle(kept->chain, circle);
    return collective_build(&kept->chain, collective);
}

/* A run that is stuck never ends, and only the library's own wait can tell. */
static void make_callers_progress(const struct btl_team *team, const struct btl_completion *completion)
{
    if (team->progress)
        btl_push(team->home->context);
    while (team->progress && !btl_done(completion) && !load_relaxed(&team->failure))
        team->progress(team->progress_data);
}

int collective_run_chain(struct btl_chain **chain)
{
    struct btl_completion completion = {0};
    const struct btl_team *team = (*chain)->team;
    struct btl_context *context = team->home->context;
    int status = chain_start(*chain, &completion);
    if (status == 0)
        make_callers_progress(team, &completion);
    if (status == 0 && btl_done(&completion) && !completion.status)
        return 0;
    if (status == 0 && (status = context_wait_for(context, &completion, NEVER)) == 0)
        return 0;
    enum hold hold = lock_take(&context->lock);
    if ((*chain)->running) {
        chain_let_go(*chain);
        *chain = NULL;
    }
    lock_leave(&context->lock, hold);
    return context_finish_blocking(context, &completion, status);
}

static void trim_cache(struct team_cache *cache)
{
    struct cached *cached = (struct cached *)cache;
    kept_chain_drop(&cached->kept);
    if (cached->hosts)
        kept_chain_drop(&cached->hosts->among_leaders);
}

static void drop_cache(struct team_cache *cache)
{
    trim_cache(cache);
    hosts_free(((struct cached *)cache)->hosts);
    free(cache);
}

static COLD int prepare_cache(struct btl_team *team)
{
    struct cached *cached = team->cache ? (struct cached *)team->cache : malloc(sizeof *cached);
    if (!cached)
        return fail_memory();
    if (!team->cache) {
        *cached = (struct cached){.cache = {trim_cache, drop_cache}};
        team_set_cache(team, &cached->cache);
    }
    return team->size == 1 ? 0 : hosts_learn(team, &cached->hosts);
}

int collective_run_blocking(struct btl_team *team, const struct collective *collective)
{
    team_begin_blocking(team, collective_names[collective->kind]);
    int status = likely(hosts_of(team)) ? 0 : prepare_cache(team);
    struct cached *cached = (struct cached *)team->cache;
    if (status < 0 || !cached)
        return status;
    if (!cached->hosts || !hosts_take(cached->hosts, collective)) {
        status = kept_chain_prepare(&cached->kept, team, team, collective);
        return status < 0 ? status : collective_run_chain(&cached->kept.chain);
    }
    if (likely((status = team_check_failure(team)) == 0) &&
        unlikely((status = hosts_run(cached->hosts, collective)) < 0))
        team_give_up(team, status);
    return status;
}
