/* The three forms of each collective: blocking, with a completion, and persistent. */
#include "collective/collective.h"
#include <btl/collective.h>
#include <stdlib.h>

/* The chain of a team's latest blocking collective is kept, because the next one is often the same. */
struct cached {
    struct team_cache cache;
    struct collective collective;
    struct btl_chain *chain;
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

static int build(struct btl_team *team, const struct collective *collective, uint64_t tag, struct btl_chain **chain)
{
    int status = chain_create(team, tag, chain);
    if (status < 0)
        return status;
    collective->schedule(*chain, collective);
    if ((status = chain_check(*chain)) < 0) {
        chain_destroy(*chain);
        *chain = NULL;
    }
    return status;
}

/* Builds a collective with a tag of its own, so that it can run beside others. */
static int build_own(struct btl_team *team, const struct collective *collective, struct btl_chain **chain)
{
    int status = chain ? check(team, collective) : fail(-EINVAL, "chain is NULL");
    if (status < 0 || (status = build(team, collective, team_tag(team, FOR_COLLECTIVE, team->collectives), chain)) < 0)
        return status;
    team_count_collective(team);
    return 0;
}

static void drop_cache(struct team_cache *cache)
{
    struct cached *cached = (struct cached *)cache;
    if (cached->chain)
        chain_destroy(cached->chain);
    free(cached);
}

static bool is_same(const struct collective *a, const struct collective *b)
{
    return a->schedule == b->schedule && a->source == b->source && a->result == b->result && a->count == b->count &&
           a->type == b->type && a->op == b->op && a->root == b->root;
}

/* Blocking collectives run one at a time, so all of them can share a tag. */
static int refresh_cache(struct btl_team *team, const struct collective *collective)
{
    int status = check(team, collective);
    if (status < 0)
        return status;
    struct cached *cached = malloc(sizeof *cached);
    if (!cached)
        return fail_memory();
    *cached = (struct cached){.cache.drop = drop_cache, .collective = *collective};
    team_set_cache(team, &cached->cache);
    if ((status = build(team, collective, team_tag(team, FOR_BLOCKING_COLLECTIVE, 0), &cached->chain)) == 0)
        chain_mark_ordered(cached->chain);
    return status;
}

/* A failed chain may still be running, because the provider holds one of its buffers. It then leaves the cache and
 * frees itself when it ends, at close at the latest. */
static COLD void let_go(struct btl_context *context, struct cached *cached)
{
    enum hold hold = lock_take(&context->lock);
    if (cached->chain->running) {
        chain_let_go(cached->chain);
        cached->chain = NULL;
    }
    lock_leave(&context->lock, hold);
}

static int run_blocking(struct btl_team *team, const struct collective *collective)
{
    struct btl_completion completion = {0};
    /* This check comes before the cache is touched, because a handler may have interrupted the cached chain. */
    int status = team ? job_may_block(team->job) : fail(-EINVAL, "team is NULL");
    if (status < 0)
        return status;
    struct cached *cached = (struct cached *)team->cache;
    if (!(cached && cached->chain && is_same(&cached->collective, collective)) &&
        (status = refresh_cache(team, collective)) < 0)
        return status;
    cached = (struct cached *)team->cache;
    struct btl_context *context = team->job->context;
    if ((status = chain_start(cached->chain, &completion)) == 0 &&
        (status = context_wait_for(context, &completion, NEVER)) < 0)
        let_go(context, cached);
    return status < 0 ? context_finish_blocking(context, &completion, status) : 0;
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
