/* The three forms of each collective: blocking, with a completion, and persistent. */
#include "collective/collective.h"
#include <btl/collective.h>

/* Gives the bytes of all ranks' blocks together. */
static int add_up(const struct btl_team *team, const size_t *sizes, size_t *total)
{
    for (int rank = 0; rank < team->size; rank++)
        if (__builtin_add_overflow(*total, sizes[rank], total))
            return fail(-EINVAL, "the sizes run past the end of memory");
    return 0;
}

static int check_lists(const struct btl_team *team, const struct collective *collective)
{
    size_t size;
    int status = gather_size(collective->sources, (size_t)team->size, &size);
    if (status < 0 || (status = gather_size(collective->results, (size_t)team->size, &size)) < 0)
        return status;
    return collective->sources[team->rank].iov_len == collective->results[team->rank].iov_len
               ? 0
               : fail(-EINVAL, "the caller's own source and result differ in size");
}

static int check(const struct btl_team *team, const struct collective *collective)
{
    if (!team)
        return fail(-EINVAL, "team is NULL");
    if (collective->by.element_size && !collective->by.combine)
        return fail(-EINVAL, "there is no such reduction: swap is none, and the bitwise ones take only integers");
    if (collective->count > PTRDIFF_MAX / max_u64(collective->by.element_size, sizeof(uint64_t)) / (size_t)team->size)
        return fail(-EINVAL, "the size runs past the end of memory");
    bool needs_source = !collective->sizes || collective->sizes[team->rank];
    bool needs_result = collective->schedule != schedule_reduce || collective->root == team->rank;
    if (collective->count && ((needs_source && !collective->source) || (needs_result && !collective->result)))
        return fail(-EINVAL, "a buffer is NULL");
    if (collective->by.element_size && needs_result && collective->source != collective->result &&
        overlap((uintptr_t)collective->source, collective->count * collective->by.element_size,
                (uintptr_t)collective->result, collective->count * collective->by.element_size))
        return fail(-EINVAL, "the result overlaps the source without being the same");
    return collective->schedule == schedule_alltoallv ? check_lists(team, collective)
                                                      : team_check_rank(team, collective->root);
}

/* Builds a collective with a tag of its own, so that it can run beside others. */
static int build_own(struct btl_team *team, const struct collective *collective, struct btl_chain **chain)
{
    int status = chain ? check(team, collective) : fail(-EINVAL, "chain is NULL");
    if (status < 0 || (status = chain_create(team, team_tag(team, FOR_COLLECTIVE, team->collectives), chain)) < 0 ||
        (status = collective_build(chain, collective)) < 0)
        return status;
    team_count_collective(team);
    return 0;
}

static int run_blocking(struct btl_team *team, const struct collective *collective)
{
    int status = team ? job_may_block(team->job) : fail(-EINVAL, "team is NULL");
    return status < 0 || (status = check(team, collective)) < 0 ? status : collective_run_cached(team, collective);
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

static struct collective combining(void (*schedule)(struct btl_chain *, const struct collective *), const void *source,
                                   void *result, size_t count, struct btl_reduction by, int root)
{
    return (struct collective){schedule, source, result, count, root, .by = by};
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
        run(team, combining(schedule_reduce, source, result, count, calc_reduction(op, type), root), completion));
}

int btl_reduce_chain(btl_team *team, const void *source, void *result, size_t count, enum btl_type type, enum btl_op op,
                     int root, btl_chain **chain)
{
    return set_error(
        persist(team, combining(schedule_reduce, source, result, count, calc_reduction(op, type), root), chain));
}

int btl_allreduce(btl_team *team, const void *source, void *result, size_t count, enum btl_type type, enum btl_op op,
                  struct btl_completion *completion)
{
    return set_error(
        run(team, combining(schedule_allreduce, source, result, count, calc_reduction(op, type), 0), completion));
}

int btl_allreduce_chain(btl_team *team, const void *source, void *result, size_t count, enum btl_type type,
                        enum btl_op op, btl_chain **chain)
{
    return set_error(
        persist(team, combining(schedule_allreduce, source, result, count, calc_reduction(op, type), 0), chain));
}

int btl_allgatherv(btl_team *team, const void *source, void *result, const size_t *sizes,
                   struct btl_completion *completion)
{
    REQUIRE_GIVEN(team);
    REQUIRE_GIVEN(sizes);
    struct collective collective = {schedule_allgatherv, source, result, .sizes = sizes};
    int status = add_up(team, sizes, &collective.count);
    return set_error(status < 0 ? status : run(team, collective, completion));
}

int btl_alltoallv(btl_team *team, const struct iovec *sources, const struct iovec *results,
                  struct btl_completion *completion)
{
    REQUIRE_GIVEN(sources);
    REQUIRE_GIVEN(results);
    return set_error(
        run(team, (struct collective){schedule_alltoallv, .sources = sources, .results = results}, completion));
}

static int run_scan(struct btl_team *team, const void *source, void *result, size_t count, struct btl_reduction by,
                    enum btl_scan_kind kind, struct btl_completion *completion)
{
    if ((unsigned)kind > BTL_EXCLUSIVE)
        return fail(-EINVAL, "kind is not in enum btl_scan_kind");
    return run(team,
               combining(kind == BTL_INCLUSIVE ? schedule_inclusive_scan : schedule_exclusive_scan, source, result,
                         count, by, 0),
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
    return set_error(run(team, combining(schedule_reduce, source, result, count, *by, root), completion));
}

int btl_allreduce_by(btl_team *team, const void *source, void *result, size_t count, const struct btl_reduction *by,
                     struct btl_completion *completion)
{
    REQUIRE_REDUCTION(by);
    return set_error(run(team, combining(schedule_allreduce, source, result, count, *by, 0), completion));
}

int btl_scan_by(btl_team *team, const void *source, void *result, size_t count, const struct btl_reduction *by,
                enum btl_scan_kind kind, struct btl_completion *completion)
{
    REQUIRE_REDUCTION(by);
    return set_error(run_scan(team, source, result, count, *by, kind, completion));
}
