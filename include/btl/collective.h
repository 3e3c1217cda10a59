/* Collectives on a team, each built as a chain.
 *
 * With BTL_BLOCKING or NULL as its completion a call blocks. With a record, which belongs to the job's context, it
 * returns at once and the buffers stay in use until that finishes. The _chain form builds a persistent one, for
 * btl_chain_start and btl_chain_destroy. All ranks use the same form, in the same order.
 *
 * To work in place, pass `result` as the source. A floating-point allreduce gives the same bits on every rank and in
 * every run with the same number of ranks and elements.
 *
 * Errors: the status of a failed rank, on every rank whose result depends on it; -EDEADLK for a blocking call inside a
 * handler or callback. A call that gives -EINVAL or cannot be built for lack of memory has sent nothing, and the other
 * ranks still wait for it: call again, or leave the job. */
#ifndef BTL_COLLECTIVE_H
#define BTL_COLLECTIVE_H

#include <btl/chain.h>

/** Finishes once every rank has entered. It does not flush. */
BTL_API int btl_barrier(btl_team *team, struct btl_completion *completion);

/** Copies `size` bytes from the root's `buffer` to everyone's. */
BTL_API int btl_broadcast(btl_team *team, void *buffer, size_t size, int root, struct btl_completion *completion);

/** Combines everyone's `count` elements into the root's `result`, which may be NULL elsewhere. */
BTL_API int btl_reduce(btl_team *team, const void *source, void *result, size_t count, enum btl_type type,
                       enum btl_op op, int root, struct btl_completion *completion);

/** Combines everyone's `count` elements into everyone's `result`. */
BTL_API int btl_allreduce(btl_team *team, const void *source, void *result, size_t count, enum btl_type type,
                          enum btl_op op, struct btl_completion *completion);

/** Gathers `size` bytes from each rank into everyone's `result`. In place, a rank's bytes stand at its own block. */
BTL_API int btl_allgather(btl_team *team, const void *source, void *result, size_t size,
                          struct btl_completion *completion);

/** Sends block j of rank i's `source` to block i of rank j's `result`. A block is `size` bytes. */
BTL_API int btl_alltoall(btl_team *team, const void *source, void *result, size_t size,
                         struct btl_completion *completion);

/** Builds a persistent btl_barrier. */
BTL_API int btl_barrier_chain(btl_team *team, btl_chain **chain);

/** Builds a persistent btl_broadcast. */
BTL_API int btl_broadcast_chain(btl_team *team, void *buffer, size_t size, int root, btl_chain **chain);

/** Builds a persistent btl_reduce. */
BTL_API int btl_reduce_chain(btl_team *team, const void *source, void *result, size_t count, enum btl_type type,
                             enum btl_op op, int root, btl_chain **chain);

/** Builds a persistent btl_allreduce. */
BTL_API int btl_allreduce_chain(btl_team *team, const void *source, void *result, size_t count, enum btl_type type,
                                enum btl_op op, btl_chain **chain);

/** Builds a persistent btl_allgather. */
BTL_API int btl_allgather_chain(btl_team *team, const void *source, void *result, size_t size, btl_chain **chain);

/** Builds a persistent btl_alltoall. */
BTL_API int btl_alltoall_chain(btl_team *team, const void *source, void *result, size_t size, btl_chain **chain);

#endif
