/* The three forms of each collective: blocking, with a completion, and persistent. */
#include "collective/pair.h"
#include <btl/collective.h>

/* Builds a collective with a tag of its own, so that it can run beside others. */
static int build_own(struct btl_team *team, const struct collective *collective, struct btl_chain **chain)
{
    int status = chain ? collective_check(team, collective) : fail(-EINVAL, "chain is NULL");
    if (status < 0 ||
        (status = chain_create(team, team_tag(team, FOR_COLLECTIVE, team->counts[TEAM_COLLECTIVES]), chain)) < 0 ||
        (status = collective_build(chain, collective)) < 0)
        return status;
    chain_set_name(*chain, collective_names[collective->kind]);
    team_count(team, TEAM_COLLECTIVES);
    return 0;
}

static int run_blocking(struct btl_team *team, const struct collective *collective)
{
    int status = team ? home_may_block(team->home) : fail(-EINVAL, "team is NULL");
    return status < 0 || (status = collective_check(team, collective)) < 0 ? status
                                                                           : collective_run_blocking(team, collective);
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

static struct collective moving(enum collective_kind kind, const void *source, void *result, size_t size, int root)
{
    return (struct collective){.kind = kind, .source = source, .result = result, .count = size, .root = root};
}

static struct collective combining(enum collective_kind kind, const void *source, void *result, size_t count,
                                   struct btl_reduction by, int root)
{
    return (struct collective){kind, source, result, count, root, .by = by};
}

int btl_barrier(btl_team *team, struct btl_completion *completion)
{
    struct board *pair = pair_for(team, completion);
    if (pair)
        return set_error(pair_meet(pair, BARRIER, NULL, NULL, 0, NULL));
    return set_error(run(team, moving(BARRIER, NULL, NULL, 0, 0), completion));
}

int btl_barrier_chain(btl_team *team, btl_chain **chain)
{
    return set_error(persist(team, moving(BARRIER, NULL, NULL, 0, 0), chain));
}

int btl_broadcast(btl_team *team, void *buffer, size_t size, int root, struct btl_completion *completion)
{
    return set_error(run(team, moving(BROADCAST, buffer, buffer, size, root), completion));
}

int btl_broadcast_chain(btl_team *team, void *buffer, size_t size, int root, btl_chain **chain)
{
    return set_error(persist(team, moving(BROADCAST, buffer, buffer, size, root), chain));
}

int btl_allgather(btl_team *team, const void *source, void *result, size_t size, struct btl_completion *completion)
{
    return set_error(run(team, moving(ALLGATHER, source, result, size, 0), completion));
}

int btl_allgather_chain(btl_team *team, const void *source, void *result, size_t size, btl_chain **chain)
{
    return set_error(persist(team, moving(ALLGATHER, source, result, size, 0), chain));
}

int btl_alltoall(btl_team *team, const void *source, void *result, size_t size, struct btl_completion *completion)
{
    return set_error(run(team, moving(ALLTOALL, source, result, size, 0), completion));
}

int btl_alltoall_chain(btl_team *team, const void *source, void *result, size_t size, btl_chain **chain)
{
    return set_error(persist(team, moving(ALLTOALL, source, result, size, 0), chain));
}

int btl_reduce(btl_team *team, const void *source, void *result, size_t count, enum btl_type type, enum btl_op op,
               int root, struct btl_completion *completion)
{
    return set_error(run(team, combining(REDUCE, source, result, count, calc_reduction(op, type), root), completion));
}

int btl_reduce_chain(btl_team *team, const void *source, void *result, size_t count, enum btl_type type, enum btl_op op,
                     int root, btl_chain **chain)
{
    return set_error(persist(team, combining(REDUCE, source, result, count, calc_reduction(op, type), root), chain));
}

int btl_allreduce(btl_team *team, const void *source, void *result, size_t count, enum btl_type type, enum btl_op op,
                  struct btl_completion *completion)
{
    struct board *pair = count == 1 && source && result ? pair_for(team, completion) : NULL;
    calc_kernel kernel = pair ? calc_find(CALC_BASELINE, op, type) : NULL;
    if (kernel &&
        (source == result || !overlap((uintptr_t)source, type_size(type), (uintptr_t)result, type_size(type))))
        return set_error(pair_meet(pair, ALLREDUCE, source, result, type_size(type), kernel));
    return set_error(run(team, combining(ALLREDUCE, source, result, count, calc_reduction(op, type), 0), completion));
}

int btl_allreduce_chain(btl_team *team, const void *source, void *result, size_t count, enum btl_type type,
                        enum btl_op op, btl_chain **chain)
{
    return set_error(persist(team, combining(ALLREDUCE, source, result, count, calc_reduction(op, type), 0), chain));
}

int btl_allgatherv(btl_team *team, const void *source, void *result, const size_t *sizes,
                   struct btl_completion *completion)
{
    REQUIRE_GIVEN(team);
    REQUIRE_GIVEN(sizes);
    struct collective collective = {ALLGATHERV, source, result, .sizes = sizes};
    int status = sizes_add_up(team, sizes, &collective.count);
    return set_error(status < 0 ? status : run(team, collective, completion));
}

int btl_allgather_into(btl_team *team, const void *source, const struct iovec *results,
                       struct btl_completion *completion)
{
    REQUIRE_GIVEN(team);
    REQUIRE_GIVEN(results);
    struct collective collective = {ALLGATHER_INTO, source, .count = results[team->rank].iov_len, .results = results};
    return set_error(run(team, collective, completion));
}

int btl_gather(btl_team *team, const void *source, void *result, size_t size, int root,
               struct btl_completion *completion)
{
    return set_error(run(team, moving(GATHER, source, result, size, root), completion));
}

int btl_scatter(btl_team *team, const void *source, void *result, size_t size, int root,
                struct btl_completion *completion)
{
    return set_error(run(team, moving(SCATTER, source, result, size, root), completion));
}

int btl_gatherv(btl_team *team, const void *source, size_t size, const struct iovec *results, int root,
                struct btl_completion *completion)
{
    return set_error(run(team, (struct collective){GATHERV, source, NULL, size, root, .results = results}, completion));
}

int btl_scatterv(btl_team *team, const struct iovec *sources, void *result, size_t size, int root,
                 struct btl_completion *completion)
{
    return set_error(
        run(team, (struct collective){SCATTERV, NULL, result, size, root, .sources = sources}, completion));
}

static int run_reduce_scatter(struct btl_team *team, const void *source, void *result, const size_t *counts,
                              struct btl_reduction by, struct btl_completion *completion)
{
    struct collective collective = {REDUCE_SCATTER, source, result, .by = by, .sizes = counts};
    int status =
        team && counts ? sizes_add_up(team, counts, &collective.count) : fail(-EINVAL, "team or counts is NULL");
    return status < 0 ? status : run(team, collective, completion);
}

int btl_reduce_scatter(btl_team *team, const void *source, void *result, const size_t *counts, enum btl_type type,
                       enum btl_op op, struct btl_completion *completion)
{
    return set_error(run_reduce_scatter(team, source, result, counts, calc_reduction(op, type), completion));
}

int btl_alltoallv(btl_team *team, const struct iovec *sources, const struct iovec *results,
                  struct btl_completion *completion)
{
    REQUIRE_GIVEN(sources);
    REQUIRE_GIVEN(results);
    return set_error(run(team, (struct collective){ALLTOALLV, .sources = sources, .results = results}, completion));
}

static int run_scan(struct btl_team *team, const void *source, void *result, size_t count, struct btl_reduction by,
                    enum btl_scan_kind kind, struct btl_completion *completion)
{
    if ((unsigned)kind > BTL_EXCLUSIVE)
        return fail(-EINVAL, "kind is not in enum btl_scan_kind");
    return run(team, combining(kind == BTL_INCLUSIVE ? INCLUSIVE_SCAN : EXCLUSIVE_SCAN, source, result, count, by, 0),
               completion);
}

int btl_scan(btl_team *team, const void *source, void *result, size_t count, enum btl_type type, enum btl_op op,
             enum btl_scan_kind kind, struct btl_completion *completion)
{
    return set_error(run_scan(team, source, result, count, calc_reduction(op, type), kind, completion));
}

#define REQUIRE_REDUCTION(by) \
    REQUIRE((by) && (by)->element_size && (by)->combine, "the reduction is NULL, or lacks its size or function")

int btl_reduce_by(btl_team *team, const void *source, void *result, size_t count, const struct btl_reduction *by,
                  int root, struct btl_completion *completion)
{
    REQUIRE_REDUCTION(by);
    return set_error(run(team, combining(REDUCE, source, result, count, *by, root), completion));
}

int btl_allreduce_by(btl_team *team, const void *source, void *result, size_t count, const struct btl_reduction *by,
                     struct btl_completion *completion)
{
    REQUIRE_REDUCTION(by);
    return set_error(run(team, combining(ALLREDUCE, source, result, count, *by, 0), completion));
}

int btl_scan_by(btl_team *team, const void *source, void *result, size_t count, const struct btl_reduction *by,
                enum btl_scan_kind kind, struct btl_completion *completion)
{
    REQUIRE_REDUCTION(by);
    return set_error(run_scan(team, source, result, count, *by, kind, completion));
}

int btl_reduce_scatter_by(btl_team *team, const void *source, void *result, const size_t *counts,
                          const struct btl_reduction *by, struct btl_completion *completion)
{
    REQUIRE_REDUCTION(by);
    return set_error(run_reduce_scatter(team, source, result, counts, *by, completion));
}
