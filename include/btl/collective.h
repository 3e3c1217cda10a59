/* Collectives on a team. Most blocking ones go through shared memory within each host, and the others are chains.
 *
 * With BTL_BLOCKING or NULL as its completion a call blocks. With a struct btl_completion, which belongs to the team's
 * context, it returns at once, and the buffers stay in use until the completion finishes. A _chain form, where there is
 * one, builds a persistent collective, for btl_chain_start and btl_chain_destroy.
 *
 * All ranks of the team make the same calls, in the same form and order, with matching sizes and the same type,
 * operation and root. `root` counts in the team. To work in place, pass `result` as the source.
 *
 * Errors: the status of a failed member, or -ESHUTDOWN when one leaves instead of taking part. Either fails the team
 * for good, on every member, though some may have finished this call first: see btl_team_shrink. Also -ECANCELED after
 * btl_job_abort, and -EDEADLK for a blocking call inside a handler or callback. A call that gives -EINVAL or cannot be
 * built for lack of memory has sent nothing, and the other ranks still wait for it: call again, or leave the job. A
 * blocking call that runs out of memory once it has begun fails the team. */
#ifndef BTL_COLLECTIVE_H
#define BTL_COLLECTIVE_H

#include <btl/chain.h>

/** Waits until every rank of a team has entered the barrier.
 *
 * A barrier does not flush: call btl_flush or btl_window_quiet first, for earlier puts to be visible after it.
 *
 * Example:
 *     if ((status = btl_flush(context, NULL)) == 0)
 *         status = btl_barrier(team, BTL_BLOCKING);
 */
BTL_API int btl_barrier(btl_team *team, struct btl_completion *completion);

/** Copies one rank's buffer to every rank of a team.
 *
 * The `size` bytes at `buffer` are read in the rank `root`, and written in all others.
 *
 * Example:
 *     int steps = btl_team_rank(team) == 0 ? 1000 : 0;
 *     status = btl_broadcast(team, &steps, sizeof steps, 0, BTL_BLOCKING);
 */
BTL_API int btl_broadcast(btl_team *team, void *buffer, size_t size, int root, struct btl_completion *completion);

/** Combines an array from every rank of a team into one rank's result.
 *
 * `source` and `result` hold `count` elements of `type`. In the rank `root`, `result[i]` becomes all ranks' `source[i]`
 * combined by `op`. Elsewhere `result` is not used, and may be NULL.
 *
 * Errors: -EINVAL for BTL_SWAP, or a bitwise `op` on floats or doubles.
 *
 * Example:
 *     double seconds = 1.5, longest;
 *     status = btl_reduce(team, &seconds, &longest, 1, BTL_DOUBLE,
 *                         BTL_MAX, 0, BTL_BLOCKING);
 */
BTL_API int btl_reduce(btl_team *team, const void *source, void *result, size_t count, enum btl_type type,
                       enum btl_op op, int root, struct btl_completion *completion);

/** Combines an array from every rank of a team into every rank's result.
 *
 * `source` and `result` hold `count` elements of `type`. `result[i]` becomes all ranks' `source[i]` combined by `op`. A
 * floating-point result has the same bits on every rank, and in every run with the same ranks on each host, the same
 * number of elements and the same form of call. Above 16 ranks on a host, they must also be bound alike.
 *
 * Errors: -EINVAL for BTL_SWAP, or a bitwise `op` on floats or doubles.
 *
 * Example:
 *     double sums[2] = {1.5, 2.5};
 *     struct btl_completion done = {0};
 *     status = btl_allreduce(team, sums, sums, 2, BTL_DOUBLE, BTL_ADD,
 *                            &done);
 *     if (status == 0)
 *         status = btl_wait(info.context, &done, -1);
 */
BTL_API int btl_allreduce(btl_team *team, const void *source, void *result, size_t count, enum btl_type type,
                          enum btl_op op, struct btl_completion *completion);

/** Gathers a block from every rank of a team into every rank's result.
 *
 * `source` holds `size` bytes, and `result` that many for each rank. Rank i's block goes to `result + i * size`. In
 * place, a rank's bytes must stand at its own block of `result` already.
 *
 * Example:
 *     uint64_t *all = calloc(btl_team_size(team), sizeof address);
 *     status = btl_allgather(team, &address, all, sizeof address,
 *                            BTL_BLOCKING);
 */
BTL_API int btl_allgather(btl_team *team, const void *source, void *result, size_t size,
                          struct btl_completion *completion);

/** Sends a different block from every rank of a team to every rank.
 *
 * `source` and `result` each hold one block of `size` bytes for each rank. Block j of rank i's `source` goes to block i
 * of rank j's `result`.
 *
 * Example:
 *     // In place: what we have for each rank becomes what it has for us.
 *     int *counts = calloc(btl_team_size(team), sizeof *counts);
 *     counts[0] = 5;
 *     status = btl_alltoall(team, counts, counts, sizeof *counts,
 *                           BTL_BLOCKING);
 */
BTL_API int btl_alltoall(btl_team *team, const void *source, void *result, size_t size,
                         struct btl_completion *completion);

/** Gathers blocks of different sizes from every rank of a team into every rank's result.
 *
 * `sizes` has the size of each rank's block, is the same on every rank, and is free on return. The blocks stand end to
 * end in `result`, in the order of ranks. In place, a rank's bytes must stand at its own block already.
 *
 * Example:
 *     size_t *sizes = calloc(btl_team_size(team), sizeof size);
 *     btl_allgather(team, &size, sizes, sizeof size, BTL_BLOCKING);
 *     status = btl_allgatherv(team, "text", buffer, sizes, BTL_BLOCKING);
 */
BTL_API int btl_allgatherv(btl_team *team, const void *source, void *result, const size_t *sizes,
                           struct btl_completion *completion);

/** Gathers blocks of different sizes from every rank of a team into places of every rank's own choice.
 *
 * `results[i]` receives the `source` of rank i, and has the same size on every rank. The list is free on return. In
 * place, `source` is the caller's own entry. */
BTL_API int btl_allgather_into(btl_team *team, const void *source, const struct iovec *results,
                               struct btl_completion *completion);

/** Gathers a block from every rank of a team into one rank's result.
 *
 * It is btl_allgather, except that only `root` has a result. Elsewhere `result` is not used, and may be NULL. */
BTL_API int btl_gather(btl_team *team, const void *source, void *result, size_t size, int root,
                       struct btl_completion *completion);

/** Sends each rank of a team its own block of one rank's source.
 *
 * In the rank `root`, `source` holds `size` bytes for each rank. Block i goes to the `result` of rank i. Elsewhere
 * `source` is not used, and may be NULL. In place, the root's block stays where it is. */
BTL_API int btl_scatter(btl_team *team, const void *source, void *result, size_t size, int root,
                        struct btl_completion *completion);

/** Gathers blocks of different sizes from every rank of a team into places of one rank's choice.
 *
 * In the rank `root`, `results[i]` receives the `size` bytes at `source` of rank i, and must have that size. The list
 * is free on return. Elsewhere it is not used, and may be NULL. In place, the root's `source` is its own entry. */
BTL_API int btl_gatherv(btl_team *team, const void *source, size_t size, const struct iovec *results, int root,
                        struct btl_completion *completion);

/** Sends each rank of a team a block of its own size from one rank.
 *
 * It is the reverse of btl_gatherv: `sources[i]` of the rank `root` goes to the `size` bytes at `result` of rank i. */
BTL_API int btl_scatterv(btl_team *team, const struct iovec *sources, void *result, size_t size, int root,
                         struct btl_completion *completion);

/** Combines an array from every rank of a team, and gives each rank a share of the result.
 *
 * `counts` has the number of elements in each rank's share, is the same on every rank, and is free on return. `source`
 * holds all the shares, end to end, and `result` receives the caller's. `type` and `op` are as for btl_allreduce.
 *
 * Errors: -EINVAL for BTL_SWAP, or a bitwise `op` on floats or doubles. */
BTL_API int btl_reduce_scatter(btl_team *team, const void *source, void *result, const size_t *counts,
                               enum btl_type type, enum btl_op op, struct btl_completion *completion);

/** Sends a block of its own size from every rank of a team to every rank.
 *
 * Both lists have an entry for each rank, and are free on return. `sources[j]` of rank i goes to `results[i]` of rank
 * j, which must have the same size. Empty blocks cost nothing. No result may overlap a source. */
BTL_API int btl_alltoallv(btl_team *team, const struct iovec *sources, const struct iovec *results,
                          struct btl_completion *completion);

/** Which ranks a scan combines. */
enum btl_scan_kind {
    BTL_INCLUSIVE, /* the caller and those before it */
    BTL_EXCLUSIVE, /* only those before it; rank 0's result is left as it was */
};

/** Combines the arrays of the ranks up to each rank into that rank's result.
 *
 * `source`, `result`, `count`, `type` and `op` are as for btl_allreduce.
 *
 * Errors: -EINVAL for BTL_SWAP, or a bitwise `op` on floats or doubles.
 *
 * Example:
 *     uint64_t mine = size, offset = 0;
 *     status = btl_scan(team, &mine, &offset, 1, BTL_UINT64, BTL_ADD,
 *                       BTL_EXCLUSIVE, BTL_BLOCKING);
 */
BTL_API int btl_scan(btl_team *team, const void *source, void *result, size_t count, enum btl_type type, enum btl_op op,
                     enum btl_scan_kind kind, struct btl_completion *completion);

/* Sets each of `count` elements of `result` to those of `left` and `right` combined. `result` may be either of them. */
typedef void (*btl_combine_function)(void *result, const void *left, const void *right, size_t count, void *data);

/** A reduction of the caller's.
 *
 * `combine` runs in progress, on any of the program's threads that makes it, and must not call the library. It is given
 * `data`, and arrays that are the caller's or are aligned as the elements of a malloc'ed array are. It must be
 * associative, but need not commute: its left operand always comes from lower ranks. */
struct btl_reduction {
    size_t element_size;
    btl_combine_function combine;
    void *data;
};

/** Does btl_reduce by the caller's function.
 *
 * `by` is free on return. */
BTL_API int btl_reduce_by(btl_team *team, const void *source, void *result, size_t count,
                          const struct btl_reduction *by, int root, struct btl_completion *completion);

/** Does btl_allreduce by the caller's function.
 *
 * `by` is free on return.
 *
 * Example:
 *     static void add(void *result, const void *left, const void *right,
 *                     size_t count, void *data)
 *     {
 *         const long double *a = left, *b = right;
 *         for (size_t i = 0; i < count; i++)
 *             ((long double *)result)[i] = a[i] + b[i];
 *     }
 */
BTL_API int btl_allreduce_by(btl_team *team, const void *source, void *result, size_t count,
                             const struct btl_reduction *by, struct btl_completion *completion);

/** Does btl_scan by the caller's function.
 *
 * `by` is free on return. */
BTL_API int btl_scan_by(btl_team *team, const void *source, void *result, size_t count, const struct btl_reduction *by,
                        enum btl_scan_kind kind, struct btl_completion *completion);

/** Does btl_reduce_scatter by the caller's function.
 *
 * `by` is free on return. */
BTL_API int btl_reduce_scatter_by(btl_team *team, const void *source, void *result, const size_t *counts,
                                  const struct btl_reduction *by, struct btl_completion *completion);

/** Builds a persistent btl_barrier.
 *
 * Nothing is sent yet. Each btl_chain_start of `*chain` does one btl_barrier. The chain is the caller's until
 * btl_chain_destroy. */
BTL_API int btl_barrier_chain(btl_team *team, btl_chain **chain);

/** Builds a persistent btl_broadcast.
 *
 * Nothing is sent yet. Each btl_chain_start of `*chain` does one btl_broadcast with these arguments, on what the
 * buffers hold then, so they must stay valid for every run. The chain is the caller's until btl_chain_destroy. */
BTL_API int btl_broadcast_chain(btl_team *team, void *buffer, size_t size, int root, btl_chain **chain);

/** Builds a persistent btl_reduce.
 *
 * Nothing is sent yet. Each btl_chain_start of `*chain` does one btl_reduce with these arguments, on what the buffers
 * hold then, so they must stay valid for every run. The chain is the caller's until btl_chain_destroy.
 *
 * Errors: -EINVAL for BTL_SWAP, or a bitwise `op` on floats or doubles. */
BTL_API int btl_reduce_chain(btl_team *team, const void *source, void *result, size_t count, enum btl_type type,
                             enum btl_op op, int root, btl_chain **chain);

/** Builds a persistent btl_allreduce.
 *
 * Nothing is sent yet. Each btl_chain_start of `*chain` does one btl_allreduce with these arguments, on what the
 * buffers hold then, so they must stay valid for every run. The chain is the caller's until btl_chain_destroy.
 *
 * Errors: -EINVAL for BTL_SWAP, or a bitwise `op` on floats or doubles.
 *
 * Example:
 *     double mine, sum;
 *     btl_allreduce_chain(team, &mine, &sum, 1, BTL_DOUBLE, BTL_ADD,
 *                         &chain);
 *     for (int step = 0; step < 100; step++) {
 *         struct btl_completion done = {0};
 *         mine = step;
 *         btl_chain_start(chain, &done);
 *         btl_wait(info.context, &done, -1);
 *     }
 *     btl_chain_destroy(chain);
 */
BTL_API int btl_allreduce_chain(btl_team *team, const void *source, void *result, size_t count, enum btl_type type,
                                enum btl_op op, btl_chain **chain);

/** Builds a persistent btl_allgather.
 *
 * Nothing is sent yet. Each btl_chain_start of `*chain` does one btl_allgather with these arguments, on what the
 * buffers hold then, so they must stay valid for every run. The chain is the caller's until btl_chain_destroy. */
BTL_API int btl_allgather_chain(btl_team *team, const void *source, void *result, size_t size, btl_chain **chain);

/** Builds a persistent btl_alltoall.
 *
 * Nothing is sent yet. Each btl_chain_start of `*chain` does one btl_alltoall with these arguments, on what the buffers
 * hold then, so they must stay valid for every run. The chain is the caller's until btl_chain_destroy. */
BTL_API int btl_alltoall_chain(btl_team *team, const void *source, void *result, size_t size, btl_chain **chain);

#endif
