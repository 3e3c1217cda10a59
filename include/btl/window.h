/* Windows: memory that each rank of a team exposes to the rest.
 *
 * An operation names a rank of the team and a place there. A place is an offset into that rank's segments, laid end to
 * end. Or it is BTL_AT(pointer), with a pointer into the caller's own segments, which names the same offset of the same
 * segment in that rank. One access stays within one segment.
 *
 * Puts, gets and atomics work from any context and thread, and never return -EAGAIN: they make progress and try again.
 * With a struct btl_completion, which belongs to `context`, the call does not wait, and its buffers stay in use until
 * the completion finishes. With NULL they stay in use until btl_window_quiet. With BTL_BLOCKING the call returns when a
 * put's source is reusable, or when a get or fetch has its result. Even then a small put may stay packed, as a message
 * may.
 *
 * Errors: a call that names a rank or place gives -EINVAL for an unknown rank and -ERANGE for a range outside the
 * window, and then touches nothing. An operation on a failed rank gives that rank's status. */
#ifndef BTL_WINDOW_H
#define BTL_WINDOW_H

#include <btl/job.h>
#include <btl/rdma.h>

#define BTL_AT(pointer) ((uint64_t)(uintptr_t)(pointer) | (UINT64_C(1) << 63))

typedef struct btl_window btl_window;

/** One stretch of a rank's part of a window. With a NULL `base` the library allocates it, zeroed. */
struct btl_segment {
    void *base;
    size_t size;
};

/** Makes a window together with the other ranks of a team.
 *
 * The call blocks, so a handler or callback must not make it. Every rank gives the same `count` of segments, from 1 to
 * 16; their sizes may differ. On return each `base` is set, and the list is free. `*window` is the caller's until
 * btl_window_destroy, which frees the segments that the library allocated. A segment of the caller's must stay mapped
 * until then.
 *
 * Errors: those of btl_register; -EREMOTEIO, naming the rank, on the others when one rank fails to create; -EINVAL when
 * the ranks' counts differ; the status of a failed rank; -ESHUTDOWN when a rank is leaving instead; -EDEADLK inside a
 * handler or callback.
 *
 * Example:
 *     struct btl_segment segment = {NULL, 1 << 20};
 *     status = btl_window_create(team, &segment, 1, &window);
 */
BTL_API int btl_window_create(btl_team *team, struct btl_segment *segments, size_t count, btl_window **window);

/** Flushes, waits for the other ranks to destroy a window too, and frees it.
 *
 * The caller flushes its private contexts first. Segments that the library allocated are freed, with their objects. A
 * rank that has failed ends the wait, as for btl_job_leave. The window is freed after any error but -EDEADLK.
 *
 * Errors: those of btl_module_flush; the status of a failed rank; -ESHUTDOWN when a rank is leaving instead, or was
 * waiting for this one in another call; -EDEADLK inside a handler or callback. */
BTL_API int btl_window_destroy(btl_window *window);

/** Allocates an object in the segments of a window that the library allocated.
 *
 * `*object` receives `size` bytes, which last until btl_window_free or btl_window_destroy. `alignment` is a power of
 * two up to 4096, or 0 for 16. A segment from 16 MiB on allows up to an eighth of its size, but at most 64 MiB. Memory
 * that is reused is not zeroed again.
 *
 * Nothing is sent. Ranks whose segments have equal sizes, and that make the same calls in the same order, get the same
 * places, so BTL_AT(*object) names the object in each of them.
 *
 * Errors: -ENOMEM when no segment has room.
 *
 * Example:
 *     void *slot;
 *     btl_window_alloc(window, size, 0, &slot);
 *     btl_window_put(context, window, rank, BTL_AT(slot), buffer, size,
 *                    BTL_BLOCKING);
 */
BTL_API int btl_window_alloc(btl_window *window, size_t size, size_t alignment, void **object);

/** Changes the size of an object from btl_window_alloc.
 *
 * The object stays where it is if it can. Otherwise its bytes move to a new one, aligned to 16, and `*object` changes:
 * first make sure that no rank still accesses it. Nothing is sent, and places agree as for btl_window_alloc.
 *
 * Errors: -ENOMEM when no segment has room, and the object is then as it was; -EINVAL as for btl_window_free. */
BTL_API int btl_window_realloc(btl_window *window, size_t size, void **object);

/** Frees an object from btl_window_alloc.
 *
 * Nothing is sent or waited for: first make sure that no rank still accesses the object.
 *
 * Errors: -EINVAL when `object` did not come from this window, or has been freed. */
BTL_API int btl_window_free(btl_window *window, void *object);

/** Readies a range of a rank's memory, so that the first access is quick.
 *
 * The call connects `context` to `rank`, and faults in the pages of the `size` bytes at `place` where this process maps
 * them. No operation depends on it. */
BTL_API int btl_window_prepare(btl_context *context, btl_window *window, int rank, uint64_t place, size_t size);

/** Gives a pointer through which this process can load and store a place in a rank.
 *
 * There is always one for the caller's own rank. For another there is one where btl_direct_pointer has one: on the
 * local link, in a segment that the library allocated. It is good until the window is destroyed.
 *
 * Returns the pointer, or NULL where there is none or after an error. */
BTL_API void *btl_window_pointer(btl_context *context, btl_window *window, int rank, uint64_t place);

/** Writes to a place in a rank.
 *
 * The `size` bytes at `source` need not lie in the window. They are visible in `rank` when a completion finishes, or
 * after btl_window_quiet. BTL_BLOCKING waits only until `source` is reusable.
 *
 * Example:
 *     status = btl_window_put(context, window, rank, 0, buffer, size,
 *                             NULL);
 *     if (status == 0)
 *         status = btl_window_quiet(context, window, rank);
 */
BTL_API int btl_window_put(btl_context *context, btl_window *window, int rank, uint64_t place, const void *source,
                           size_t size, struct btl_completion *completion);

/** Reads from a place in a rank.
 *
 * The `size` bytes go to `target`, which need not lie in the window, and holds them once the operation has completed.
 *
 * Example:
 *     uint64_t word;
 *     status = btl_window_get(context, window, rank, 0, &word,
 *                             sizeof word, BTL_BLOCKING);
 */
BTL_API int btl_window_get(btl_context *context, btl_window *window, int rank, uint64_t place, void *target,
                           size_t size, struct btl_completion *completion);

/** Writes evenly spaced blocks to a rank.
 *
 * Block i goes from `source + i * local_stride` to `place + i * remote_stride`, and all lie in one segment. `stride` is
 * free on return. The operation completes as btl_window_put does. */
BTL_API int btl_window_put_strided(btl_context *context, btl_window *window, int rank, uint64_t place,
                                   const void *source, const struct btl_stride *stride,
                                   struct btl_completion *completion);

/** Reads evenly spaced blocks from a rank.
 *
 * Block i goes from `place + i * remote_stride` to `target + i * local_stride`, and all lie in one segment. `stride` is
 * free on return. The operation completes as btl_window_get does. */
BTL_API int btl_window_get_strided(btl_context *context, btl_window *window, int rank, uint64_t place, void *target,
                                   const struct btl_stride *stride, struct btl_completion *completion);

/** Writes to the same place in every rank, the caller's included.
 *
 * Only the caller makes this call, which does a btl_window_put of the `size` bytes at `source` for each rank. If the
 * range lies outside any rank's segments, nothing is written. A failed rank does not keep the bytes from the others.
 * Its error goes to the completion, or with NULL or BTL_BLOCKING is returned. */
BTL_API int btl_window_put_all(btl_context *context, btl_window *window, uint64_t place, const void *source,
                               size_t size, struct btl_completion *completion);

/** Writes to a place in a rank, and then updates a signal word there.
 *
 * The `size` bytes at `source` are put as by btl_window_put. After them, the 64-bit word at the place `signal` is
 * atomically set to `value` (`op` is BTL_SWAP) or increased by it (BTL_ADD). A rank that sees the signal, as with
 * btl_window_wait_until, also sees the bytes.
 *
 * Errors: -EINVAL for another `op`, or a signal that is not aligned to 8.
 *
 * Example:
 *     // The signal is at offset 0, and the bytes follow it.
 *     status = btl_window_put_signal(context, window, rank, 8, buffer,
 *                                    size, 0, BTL_ADD, 1, BTL_BLOCKING);
 */
BTL_API int btl_window_put_signal(btl_context *context, btl_window *window, int rank, uint64_t place,
                                  const void *source, size_t size, uint64_t signal, enum btl_op op, uint64_t value,
                                  struct btl_completion *completion);

/** Combines an operand into the element at a place in a rank, atomically.
 *
 * `op`, `type`, `operand` and `result` are as for btl_atomic. `operand` is free on return. `result` holds the earlier
 * value once the operation has completed. With a NULL `result` nothing is fetched, and BTL_BLOCKING does not wait.
 *
 * Errors: -EINVAL for a place that is not aligned to the type; -ENOTSUP for an operation that the type does not have.
 *
 * Example:
 *     uint64_t one = 1, ticket;
 *     status = btl_window_atomic(context, window, rank, 0, BTL_ADD,
 *                                BTL_UINT64, &one, &ticket, BTL_BLOCKING);
 */
BTL_API int btl_window_atomic(btl_context *context, btl_window *window, int rank, uint64_t place, enum btl_op op,
                              enum btl_type type, const void *operand, void *result, struct btl_completion *completion);

/** Replaces the integer at a place in a rank if it has an expected value, atomically.
 *
 * `type`, `expected`, `desired` and `result` are as for btl_compare_swap. The operands are free on return. `result`
 * holds the earlier value once the operation has completed. With a NULL `result` nothing is fetched, and BTL_BLOCKING
 * does not wait.
 *
 * Errors: -EINVAL for a place that is not aligned to the type; -ENOTSUP unless that is an integer of 32 or 64 bits. */
BTL_API int btl_window_compare_swap(btl_context *context, btl_window *window, int rank, uint64_t place,
                                    enum btl_type type, const void *expected, const void *desired, void *result,
                                    struct btl_completion *completion);

/** Reads the element at a place in a rank, atomically with the atomics on it.
 *
 * `type` is one of 32 or 64 bits. `result` holds the value once the operation has completed.
 *
 * Errors: those of btl_window_atomic. */
BTL_API int btl_window_atomic_read(btl_context *context, btl_window *window, int rank, uint64_t place,
                                   enum btl_type type, void *result, struct btl_completion *completion);

/** Comparisons of a word with a value. */
enum btl_condition { BTL_EQ, BTL_NE, BTL_LT, BTL_LE, BTL_GT, BTL_GE };

/** Makes progress until an integer in the caller's own segments meets a condition.
 *
 * `word` points to the integer, which is aligned and of a 32- or 64-bit `type`, as is `*value`. The wait ends when
 * `*word condition *value` holds. `timeout_ms` is in milliseconds, and a negative one means no limit.
 *
 * Errors: -ETIME when the time ran out; once for each window, the status of the job's latest rank to fail other than by
 * leaving, on any host; -ECANCELED after btl_job_abort; -ESHUTDOWN when the team has failed because a rank left. With
 * no time limit, in a module that one thread uses, also -ESHUTDOWN when every other rank is leaving or destroying a
 * window.
 *
 * Example:
 *     void *word = btl_window_pointer(context, window, info.rank, 0);
 *     uint64_t one = 1;
 *     status = btl_window_wait_until(context, window, word, BTL_UINT64,
 *                                    BTL_GE, &one, -1);
 */
BTL_API int btl_window_wait_until(btl_context *context, btl_window *window, const void *word, enum btl_type type,
                                  enum btl_condition condition, const void *value, int timeout_ms);

/** Makes progress until the caller's own test of its segments holds.
 *
 * This is the wait for several words, or for words of other sizes. `holds` is called with `data` after each turn of
 * progress, and ends the wait by returning nonzero. It should read with acquire loads, and must not call the library. A
 * put or atomic to any of the window's segments wakes the wait, and a store through a pointer is seen within a
 * millisecond. With a `timeout_ms` of 0 the call makes progress once and tests.
 *
 * Errors: those of btl_window_wait_until.
 *
 * Example:
 *     static int both_are_set(void *data)
 *     {
 *         _Atomic int *flags = data;
 *         return flags[0] && flags[1];
 *     }
 */
BTL_API int btl_window_wait_for(btl_context *context, btl_window *window, int (*holds)(void *data), void *data,
                                int timeout_ms);

/** Makes a context's earlier puts and atomics to a rank take effect before its later puts, gets and atomics.
 *
 * The call does btl_fence for `rank`, or with BTL_ANY_RANK for every peer. It never waits, and covers all of the
 * context's operations, in this window or not.
 *
 * Errors: those of btl_fence. */
BTL_API int btl_window_fence(btl_context *context, btl_window *window, int rank);

/** Waits until all that a context has posted to a rank has reached its target.
 *
 * The call does btl_flush for `rank`, or with BTL_ANY_RANK for every peer. It covers all of the context's operations,
 * in this window or not. On return puts and atomics are visible, results have arrived, and buffers are free.
 *
 * Errors: those of btl_flush. */
BTL_API int btl_window_quiet(btl_context *context, btl_window *window, int rank);

#endif
