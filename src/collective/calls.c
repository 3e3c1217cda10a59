/* The three forms of each collective: blocking, with a completion, and persistent. */
#include "collective/hosts.h"
#include <btl/collective.h>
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

static int check(const struct btl_team *team, const struct collective *collective)
{
    bool reduces = collective->schedule == schedule_reduce || collective->schedule == schedule_allreduce;
    if (!team)
        return fail(-EINVAL, "team is NULL");
    if (reduces && !calc_find(CALC_BASELINE, collective->op, collective->type))
        return fail(-EINVAL, "there is no such reduction: swap is none, and the bitwise ones take only integers");
    if (collective->count > PTRDIFF_MAX / sizeof(uint64_t) / (size_t)team->size)
        return fail(-EINVAL, "the size runs past the end of memory");
    bool needs_result = collective->schedule != schedule_reduce || collective->root == team->rank;
    if (collective->count && (!collective->source || (needs_result && !collective->result)))
        return fail(-EINVAL, "a buffer is NULL");
    return team_check_rank(team, collective->root);
}

/* The chain is destroyed after an error. */
static int build(struct btl_chain **chain, const struct collective *collective)
{
    collective->schedule(*chain, collective);
    int status = chain_check(*chain);
    if (status < 0) {
        chain_destroy(*chain);
        *chain = NULL;
    }
    return status;
}

/* Builds a collective with a tag of its own, so that it can run beside others. */
static int build_own(struct btl_team *team, const struct collective *collective, struct btl_chain **chain)
{
    int status = chain ? check(team, collective) : fail(-EINVAL, "chain is NULL");
    if (status < 0 || (status = chain_create(team, team_tag(team, FOR_COLLECTIVE, team->collectives), chain)) < 0 ||
        (status = build(chain, collective)) < 0)
        return status;
    team_count_collective(team);
    return 0;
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

static bool is_same(const struct collective *a, const struct collective *b)
{
    return a->schedule == b->schedule && a->source == b->source && a->result == b->result && a->count == b->count &&
           a->type == b->type && a->op == b->op && a->root == b->root;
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

static int run_blocking(struct btl_team *team, const struct collective *collective)
{
    struct cached *cached;
    /* The cache is touched only after job_may_block, because a handler may have interrupted the cached chain. */
    int status = team ? job_may_block(team->job) : fail(-EINVAL, "team is NULL");
    if (status < 0 || (status = check(team, collective)) < 0 || (status = prepare_cache(team, &cached)) < 0)
        return status;
    if (cached->hosts && segment_takes(cached->hosts, team, collective))
        return segment_run(cached->hosts, team, collective);
    if (!cached->chain || !is_same(&cached->collective, collective)) {
        drop_chain(&cached->chain);
        cached->collective = *collective;
        if ((status = collective_create_chain(team, &cached->chain)) < 0 ||
            (status = build(&cached->chain, collective)) < 0)
            return status;
    }
    cached->runs += !cached->hosts;
    return collective_run_chain(&cached->chain);
}

static int run(struct btl_team *team, struct collective collective, struct btl_completion *completion)
{
    struct btl_chain *chain;
    if (!completion || completion == BTL_BLOCKING)
        return run_blocking(team, &collective);
    int status = build_own(team, &collective, &chain);
    if (status < 0)
        return status;
    chain_mark_ordered(chain);
    chain_free_after_run(chain);
    return chain_start(chain, completion);
}

static int persist(struct btl_team *team, struct collective collective, struct btl_chain **chain)
{
    return build_own(team, &collective, chain);
}

static struct collective moving(void (*schedule)(struct btl_chain *, const struct collective *), const void *source,
                                void *result, size_t size, int root)
{
    return (struct collective){.schedule = schedule, .source = source, .result = result, .count = size, .root = root};
}

int btl_barrier(btl_team *team, struct btl_completion *completion)
{
    return set_error(run(team, moving(schedule_barrier, NULL, NULL, 0, 0), completion));
}

int btl_barrier_chain(btl_team *team, btl_chain **chain)
{
    return set_error(persist(team, moving(schedule_barrier, NULL, NULL, 0, 0), chain));
}

int btl_broadcast(btl_team *team, void *buffer, size_t size, int root, struct btl_completion *completion)
{
    return set_error(run(team, moving(schedule_broadcast, buffer, buffer, size, root), completion));
}

int btl_broadcast_chain(btl_team *team, void *buffer, size_t size, int root, btl_chain **chain)
{
    return set_error(persist(team, moving(schedule_broadcast, buffer, buffer, size, root), chain));
}

int btl_allgather(btl_team *team, const void *source, void *result, size_t size, struct btl_completion *completion)
{
    return set_error(run(team, moving(schedule_allgather, source, result, size, 0), completion));
}

int btl_allgather_chain(btl_team *team, const void *source, void *result, size_t size, btl_chain **chain)
{
    return set_error(persist(team, moving(schedule_allgather, source, result, size, 0), chain));
}

int btl_alltoall(btl_team *team, const void *source, void *result, size_t size, struct btl_completion *completion)
{
    return set_error(run(team, moving(schedule_alltoall, source, result, size, 0), completion));
}

int btl_alltoall_chain(btl_team *team, const void *source, void *result, size_t size, btl_chain **chain)
{
    return set_error(persist(team, moving(schedule_alltoall, source, result, size, 0), chain));
}

int btl_reduce(btl_team *team, const void *source, void *result, size_t count, enum btl_type type, enum btl_op op,
               int root, struct btl_completion *completion)
{
    return set_error(
        run(team, (struct collective){schedule_reduce, source, result, count, type, op, root}, completion));
}

int btl_reduce_chain(btl_team *team, const void *source, void *result, size_t count, enum btl_type type, enum btl_op op,
                     int root, btl_chain **chain)
{
    return set_error(persist(team, (struct collective){schedule_reduce, source, result, count, type, op, root}, chain));
}

int btl_allreduce(btl_team *team, const void *source, void *result, size_t count, enum btl_type type, enum btl_op op,
                  struct btl_completion *completion)
{
    return set_error(
        run(team, (struct collective){schedule_allreduce, source, result, count, type, op, 0}, completion));
}

int btl_allreduce_chain(btl_team *team, const void *source, void *result, size_t count, enum btl_type type,
                        enum btl_op op, btl_chain **chain)
{
    return set_error(persist(team, (struct collective){schedule_allreduce, source, result, count, type, op, 0}, chain));
}
