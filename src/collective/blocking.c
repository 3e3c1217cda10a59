/* Running a blocking collective, and what a team keeps from one to the next. */
#include "collective/hosts.h"
#include <stdlib.h>

/* Learning the hosts takes three allgathers, which a team that makes only a few collectives is spared. */
enum { RUNS_BEFORE_HOSTS = 8 };

/* What a team keeps between blocking collectives. The next one is often the same as the last, so its chain stays. */
struct cached {
    struct team_cache cache;
    struct collective collective;
    struct btl_chain *chain;
    unsigned runs;
    struct hosts *hosts;
};

int collective_build(struct btl_chain **chain, const struct collective *collective)
{
    collective->schedule(*chain, collective);
    int status = chain_check(*chain);
    if (status < 0) {
        chain_destroy(*chain);
        *chain = NULL;
    }
    return status;
}

static void drop_chain(struct btl_chain **chain)
{
    if (*chain)
        chain_destroy(*chain);
    *chain = NULL;
}

static void trim_cache(struct team_cache *cache)
{
    struct cached *cached = (struct cached *)cache;
    drop_chain(&cached->chain);
    if (cached->hosts)
        drop_chain(&cached->hosts->chain);
}

static void drop_cache(struct team_cache *cache)
{
    trim_cache(cache);
    hosts_free(((struct cached *)cache)->hosts);
    free(cache);
}

const struct hosts *hosts_of(const struct btl_team *team)
{
    return team->cache ? ((const struct cached *)team->cache)->hosts : NULL;
}

/* The caller's lists may have changed where they stand. */
static bool is_same(const struct collective *a, const struct collective *b)
{
    return a->schedule == b->schedule && a->source == b->source && a->result == b->result && a->count == b->count &&
           a->by.combine == b->by.combine && a->by.data == b->by.data && a->by.element_size == b->by.element_size &&
           a->root == b->root && !a->sizes && !a->sources;
}

int collective_create_chain(struct btl_team *team, struct btl_chain **chain)
{
    int status = chain_create(team, team_tag(team, FOR_BLOCKING_COLLECTIVE, 0), chain);
    if (status == 0)
        chain_mark_ordered(*chain);
    return status;
}

int collective_run_chain(struct btl_chain **chain)
{
    struct btl_completion completion = {0};
    struct btl_context *context = (*chain)->job->context;
    int status = chain_start(*chain, &completion);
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

void collective_give_up(struct btl_team *team, int status)
{
    enum hold hold = lock_take(&team->job->context->lock);
    team_revoke(team, team_job_rank(team, team->rank), status);
    lock_leave(&team->job->context->lock, hold);
}

/* Makes the team's cache on first use, and learns the hosts when that is due. */
static int prepare_cache(struct btl_team *team, struct cached **prepared)
{
    struct cached *cached = team->cache ? (struct cached *)team->cache : malloc(sizeof *cached);
    if (!cached)
        return fail_memory();
    if (!team->cache) {
        *cached = (struct cached){.cache = {trim_cache, drop_cache}};
        team_set_cache(team, &cached->cache);
    }
    *prepared = cached;
    if (cached->runs < RUNS_BEFORE_HOSTS || cached->hosts || team->size == 1)
        return 0;
    drop_chain(&cached->chain);
    return hosts_learn(team, &cached->hosts);
}

int collective_run_cached(struct btl_team *team, const struct collective *collective)
{
    struct cached *cached;
    int status = prepare_cache(team, &cached);
    if (status < 0)
        return status;
    if (cached->hosts && segment_takes(cached->hosts, team, collective))
        return segment_run(cached->hosts, team, collective);
    if (!cached->chain || !is_same(&cached->collective, collective)) {
        drop_chain(&cached->chain);
        cached->collective = *collective;
        if ((status = collective_create_chain(team, &cached->chain)) < 0 ||
            (status = collective_build(&cached->chain, collective)) < 0)
            return status;
    }
    cached->runs += !cached->hosts;
    return collective_run_chain(&cached->chain);
}
