/* Checking what a caller gives to a collective. */
#include "collective/collective.h"

int sizes_add_up(const struct btl_team *team, const size_t *sizes, size_t *total)
{
    for (int rank = 0; rank < team->size; rank++)
        if (__builtin_add_overflow(*total, sizes[rank], total))
            return fail(-EINVAL, "the sizes run past the end of memory");
    return 0;
}

static int check_list(const struct btl_team *team, const struct iovec *list, size_t own)
{
    size_t size;
    int status = list ? gather_size(list, (size_t)team->size, &size) : fail(-EINVAL, "a list is NULL");
    if (status < 0 || (list && list[team->rank].iov_len == own))
        return status;
    return fail(-EINVAL, "the caller's own source and result differ in size");
}

static int check_lists(const struct btl_team *team, const struct collective *collective)
{
    enum collective_kind kind = collective->kind;
    size_t own = kind == ALLTOALLV ? collective->sources[team->rank].iov_len : collective->count;
    bool is_root = collective->root == team->rank;
    int status = kind == ALLTOALLV || (kind == SCATTERV && is_root) ? check_list(team, collective->sources, own) : 0;
    if (status == 0 && (kind == ALLTOALLV || kind == ALLGATHER_INTO || (kind == GATHERV && is_root)))
        status = check_list(team, collective->results, own);
    return status;
}

static bool needs_source(const struct collective *collective, int rank)
{
    if (collective->kind == SCATTER)
        return rank == collective->root;
    return collective->kind == ALLGATHERV ? collective->sizes[rank] > 0 : collective->kind != SCATTERV;
}

static bool needs_result(const struct collective *collective, int rank)
{
    if (collective->kind == REDUCE || collective->kind == GATHER)
        return rank == collective->root;
    if (collective->kind == REDUCE_SCATTER)
        return collective->sizes[rank] > 0;
    return collective->kind != GATHERV && collective->kind != ALLGATHER_INTO;
}

int collective_check(const struct btl_team *team, const struct collective *collective)
{
    size_t bytes;
    if (!team)
        return fail(-EINVAL, "team is NULL");
    if (collective->by.element_size && !collective->by.combine)
        return fail(-EINVAL, "there is no such reduction: swap is none, and the bitwise ones take only integers");
    if (__builtin_mul_overflow(collective->count, max_u64(collective->by.element_size, sizeof(uint64_t)), &bytes) ||
        __builtin_mul_overflow(bytes, (size_t)team->size, &bytes) || bytes > PTRDIFF_MAX)
        return fail(-EINVAL, "the size runs past the end of memory");
    bool has_result = needs_result(collective, team->rank);
    if (collective->count &&
        ((needs_source(collective, team->rank) && !collective->source) || (has_result && !collective->result)))
        return fail(-EINVAL, "a buffer is NULL");
    size_t results = collective->kind == REDUCE_SCATTER ? collective->sizes[team->rank] : collective->count;
    if (collective->by.element_size && has_result && collective->source != collective->result &&
        overlap((uintptr_t)collective->source, collective_bytes(collective, collective->count),
                (uintptr_t)collective->result, collective_bytes(collective, results)))
        return fail(-EINVAL, "the result overlaps the source without being the same");
    int status = team_check_rank(team, collective->root);
    return status < 0 ? status : check_lists(team, collective);
}
