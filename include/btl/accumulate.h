/* Accumulates: atomic updates of whole arrays in a peer's memory, and of anything else by routines of the program's.
 *
 * The region needs the right BTL_ACCUMULATE. Each element's update is atomic with every other accumulate, call and
 * atomic on it, whichever link each came by, because all of them hold one lock of the memory's owner. Those from one
 * context to one region take effect in order, and each once, also across a broken connection. They pack as small puts
 * do, and the program at the peer takes no part. A process that dies with the lock may leave its update half done, and
 * one that is stopped with it holds the others up.
 *
 * Buffers stay in use until `completion` finishes, or with NULL until a flush. Keys and lists are free on return.
 *
 * Errors: those of btl_put. */
#ifndef BTL_ACCUMULATE_H
#define BTL_ACCUMULATE_H

#include <btl/types.h>

/** `size` bytes of elements at `address`, at any alignment. */
struct btl_update {
    const void *source; /* the operands, or NULL to leave the elements as they are */
    void *result;       /* receives the earlier elements, unless it is NULL; it must not overlap `source` */
    uint64_t address;
    size_t size;
};

/** Combines an array into one in a peer's memory, element by element.
 *
 * Each element of `update`, in the region that `key` names, becomes `element op operand`, or with BTL_SWAP the operand.
 * The array is cut only at multiples of 32 bytes, so swaps, reads and sums of complex numbers are atomic too.
 *
 * Errors: -EINVAL for a size that is no multiple of the type's, or with neither a source nor a result; -ENOTSUP for a
 * bitwise `op` on floats or doubles; with BTL_NOW, -EMSGSIZE above `max_eager`, unless the region is mapped.
 *
 * Example:
 *     struct btl_update sums = {buffer, NULL, address, size};
 *     while ((status = btl_accumulate(context, endpoint, BTL_ADD, BTL_DOUBLE,
 *                                     &sums, key, 0, NULL)) == -EAGAIN)
 *         btl_progress(context);
 *     if (status == 0)
 *         status = btl_flush(context, endpoint);
 */
BTL_API int btl_accumulate(btl_context *context, btl_endpoint *endpoint, enum btl_op op, enum btl_type type,
                           const struct btl_update *update, const void *key, unsigned flags,
                           struct btl_completion *completion);

/** Does btl_accumulate for a list of arrays, in their order and as one operation.
 *
 * All `count` updates lie in the region that `key` names. Either all have a source or none, and likewise a result.
 *
 * Errors: those of btl_accumulate; with BTL_NOW, -EMSGSIZE for more than one update, unless the region is mapped. */
BTL_API int btl_accumulatev(btl_context *context, btl_endpoint *endpoint, enum btl_op op, enum btl_type type,
                            const struct btl_update *updates, size_t count, const void *key, unsigned flags,
                            struct btl_completion *completion);

/* The lock that all accumulates, routines and their regions' atomics on one module hold. */
typedef struct btl_latch btl_latch;

/** Gives the lock of a peer whose memory is mapped here, so that the caller can update that memory itself.
 *
 * `key` names any region of the peer's that has BTL_ACCUMULATE and a btl_direct_pointer. The lock lasts until close.
 *
 * Returns the lock, or NULL where there is no such pointer or after an error. */
BTL_API btl_latch *btl_direct_latch(btl_context *context, btl_endpoint *endpoint, const void *key);

/** Takes a peer's lock.
 *
 * What the caller does to the peer's memory until btl_latch_leave is atomic with every accumulate on it. Others spin
 * meanwhile, so the caller must be brief, and call nothing else of the library's. */
BTL_API void btl_latch_take(btl_latch *latch);

/** Releases a lock that btl_latch_take has taken. */
BTL_API void btl_latch_leave(btl_latch *latch);

/* A routine's number is below this. */
#define BTL_ROUTINES 16

/** One call of a routine, on the `size` bytes at `address`. */
struct btl_call {
    uint64_t address;
    size_t size;
    const void *request;
    size_t request_size;
    void *answer;
    size_t answer_size;
};

/* A routine works on the bytes at `place`, reads the call's request and writes its answer. It returns 0, or a negative
 * errno for the caller, who gets -EPROTO in place of -EAGAIN. It must be short, check the call's sizes, and call
 * nothing of the library's. */
typedef int (*btl_routine)(void *place, const struct btl_call *call, void *data);

/** Sets a routine that peers may run on this module's regions.
 *
 * `number` is below BTL_ROUTINES. `routine` runs with `data` on any thread, the background thread included. A caller
 * that has the region mapped runs its own routine of that number, so all peers must set the same ones. Only memory from
 * btl_allocate is ever mapped.
 *
 * Errors: -EEXIST when the number has a routine already. */
BTL_API int btl_set_routine(btl_module *module, unsigned number, btl_routine routine, void *data);

/** Runs a routine on a peer's memory, atomically.
 *
 * The range of `call` lies in the region that `key` names. Its request is free on return, and its answer is there when
 * the call has completed. The routine's error comes from the call, the completion or the flush.
 *
 * Errors: -EMSGSIZE for a request or an answer above `max_eager`; -ENOSYS when there is no such routine.
 *
 * Example:
 *     char item[64];
 *     struct btl_call pop = {address, size, NULL, 0, item, sizeof item};
 *     status = btl_invoke(context, endpoint, 0, &pop, key, 0, completion);
 */
BTL_API int btl_invoke(btl_context *context, btl_endpoint *endpoint, unsigned routine, const struct btl_call *call,
                       const void *key, unsigned flags, struct btl_completion *completion);

#endif
