/* Windows: memory that each rank of a team exposes to the rest.
 *
 * An operation names a rank of the team and a place there. A place is an offset into that rank's segments, laid end to
 * end, or BTL_AT(pointer) for the object that stands there where `pointer` does in the caller's own segments. One
 * access stays within one segment. An unknown rank gives -EINVAL and a range outside the window -ERANGE, and neither
 * touches anything.
 *
 * Operations work from any context and thread, and never return -EAGAIN: they make progress and try again. Each takes
 * a completion record and then does not wait; or NULL, and then btl_window_quiet waits for it; or BTL_BLOCKING, and
 * then returns when a put's source is reusable, or when a get or fetch has its result. Like any record, a small put may
 * be packed until the caller's next progress, wait or quiet, even if it blocks. */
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

/** Makes a window together with the other ranks of a team. It blocks.
 *
 * Every rank gives the same number of segments, from 1 to 16; their sizes may differ. On return each `base` is set.
 *
 * Errors: those of btl_register; -EREMOTEIO, naming the rank, on the others when one rank fails to create; the status
 * of a failed rank. */
BTL_API int btl_window_create(btl_team *team, struct btl_segment *segments, size_t count, btl_window **window);

/** Flushes, waits for the other ranks to destroy it too, and frees the window whatever the result.
 *
 * The caller flushes its private contexts first. A rank that has failed ends the wait, as for btl_job_leave. */
BTL_API int btl_window_destroy(btl_window *window);

/** Hands out an object from the segments that the library allocated.
 *
 * Nothing is sent. Ranks whose segments have equal sizes, and that make the same calls in the same order, get the same
 * places. `alignment` is a power of two up to 4096, or 0 for 16.
 *
 * Errors: -ENOMEM when no segment has room. */
BTL_API int btl_window_alloc(btl_window *window, size_t size, size_t alignment, void **object);

/** Gives back an object from btl_window_alloc. */
BTL_API int btl_window_free(btl_window *window, void *object);

/** Readies a range before use: connects to the rank, and faults in the pages where this process maps them. */
BTL_API int btl_window_prepare(btl_context *context, btl_window *window, int rank, uint64_t place, size_t size);

/** Returns a pointer to a place in a rank, as btl_direct_pointer does, or NULL where there is none. */
BTL_API void *btl_window_pointer(btl_context *context, btl_window *window, int rank, uint64_t place);

/** Writes `size` bytes to a place. */
BTL_API int btl_window_put(btl_context *context, btl_window *window, int rank, uint64_t place, const void *source,
                           size_t size, struct btl_completion *completion);

/** Reads `size` bytes from a place. */
BTL_API int btl_window_get(btl_context *context, btl_window *window, int rank, uint64_t place, void *target,
                           size_t size, struct btl_completion *completion);

/** Writes evenly spaced blocks. */
BTL_API int btl_window_put_strided(btl_context *context, btl_window *window, int rank, uint64_t place,
                                   const void *source, const struct btl_stride *stride,
                                   struct btl_completion *completion);

/** Reads evenly spaced blocks. */
BTL_API int btl_window_get_strided(btl_context *context, btl_window *window, int rank, uint64_t place, void *target,
                                   const struct btl_stride *stride, struct btl_completion *completion);

/** Writes `size` bytes to the same place in every rank, the caller's included.
 *
 * A failed rank does not keep it from the others. That error goes to the completion record, if there is one. */
BTL_API int btl_window_put_all(btl_context *context, btl_window *window, uint64_t place, const void *source,
                               size_t size, struct btl_completion *completion);

/** Writes `size` bytes to a place, and after them sets (BTL_SWAP) or adds to (BTL_ADD) the 64-bit word at `signal`. */
BTL_API int btl_window_put_signal(btl_context *context, btl_window *window, int rank, uint64_t place,
                                  const void *source, size_t size, uint64_t signal, enum btl_op op, uint64_t value,
                                  struct btl_completion *completion);

/** Does btl_atomic at a place. */
BTL_API int btl_window_atomic(btl_context *context, btl_window *window, int rank, uint64_t place, enum btl_op op,
                              enum btl_type type, const void *operand, void *result, struct btl_completion *completion);

/** Does btl_compare_swap at a place. */
BTL_API int btl_window_compare_swap(btl_context *context, btl_window *window, int rank, uint64_t place,
                                    enum btl_type type, const void *expected, const void *desired, void *result,
                                    struct btl_completion *completion);

/** How a word must stand to a value. */
enum btl_condition { BTL_EQ, BTL_NE, BTL_LT, BTL_LE, BTL_GT, BTL_GE };

/** Makes progress until the caller's own 32- or 64-bit integer at `word` meets a condition against `*value`.
 *
 * A negative `timeout_ms` means no limit.
 *
 * Errors: -ETIME when the time ran out; once for each window, the status of the job's latest rank to fail other than by
 * leaving. That covers the ranks on this host, and those that this one has talked to or given to btl_window_prepare. */
BTL_API int btl_window_wait_until(btl_context *context, btl_window *window, const void *word, enum btl_type type,
                                  enum btl_condition condition, const void *value, int timeout_ms);

/** Does btl_fence for a rank, or with BTL_ANY_RANK for all. */
BTL_API int btl_window_fence(btl_context *context, btl_window *window, int rank);

/** Does btl_flush for a rank, or with BTL_ANY_RANK for all. */
BTL_API int btl_window_quiet(btl_context *context, btl_window *window, int rank);

#endif
