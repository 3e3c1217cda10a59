/* Put and get, of any size and alignment, by the peer's virtual address and key.
 *
 * The local buffer needs no region, and stays in use until `completion` finishes, or with NULL until a flush. Keys and
 * lists are free on return. A completed put is visible at its target. Operations keep no order unless a fence stands
 * between them. The program at the peer takes no part. After a broken connection the access is done again, so a put may
 * write its bytes twice before it completes.
 *
 * Errors: a call that takes a key gives -EINVAL when it is damaged or another peer's, -EPROTO when it is of another
 * version, -ERANGE for a range outside it, and -EACCES for an access that it does not grant. A key that was released
 * gives -EACCES, from the call, the completion or the flush, unless the provider carries out the access: see
 * btl_deregister. */
#ifndef BTL_RDMA_H
#define BTL_RDMA_H

#include <btl/types.h>

/** Writes to a peer's memory.
 *
 * The `size` bytes at `source` go to `address`, which lies in the region that `key` names. The region needs BTL_WRITE.
 * `completion` finishes when the bytes are visible at the peer, or with BTL_LOCAL when `source` is reusable.
 *
 * Errors: with BTL_NOW, -EMSGSIZE when the link cannot take the transfer in one piece.
 *
 * Example:
 *     struct btl_completion done = {0};
 *     while ((status = btl_put(context, endpoint, buffer, size, address,
 *                              key, 0, &done)) == -EAGAIN)
 *         btl_progress(context);
 *     if (status == 0)
 *         status = btl_wait(context, &done, -1);
 */
BTL_API int btl_put(btl_context *context, btl_endpoint *endpoint, const void *source, size_t size, uint64_t address,
                    const void *key, unsigned flags, struct btl_completion *completion);

/** Reads from a peer's memory.
 *
 * The `size` bytes at `address`, which lies in the region that `key` names, go to `target`. The region needs BTL_READ.
 * `completion` finishes when `target` holds them.
 *
 * Errors: with BTL_NOW, -EMSGSIZE when the link cannot take the transfer in one piece.
 *
 * Example:
 *     struct btl_completion done = {0};
 *     while ((status = btl_get(context, endpoint, buffer, size, address,
 *                              key, 0, &done)) == -EAGAIN)
 *         btl_progress(context);
 *     if (status == 0)
 *         status = btl_wait(context, &done, -1);
 */
BTL_API int btl_get(btl_context *context, btl_endpoint *endpoint, void *target, size_t size, uint64_t address,
                    const void *key, unsigned flags, struct btl_completion *completion);

/** One piece of a vectored transfer. */
struct btl_piece {
    void *local;
    uint64_t address;
    size_t size;
};

/** Writes a list of pieces to a peer's memory, as one operation.
 *
 * Each of the `count` pieces goes from its `local` to its `address`, and all lie in the region that `key` names. The
 * operation completes as btl_put does, once all of them have.
 *
 * Errors: -EINVAL for BTL_NOW.
 *
 * Example:
 *     struct btl_piece pieces[] = {{buffer, address, 64},
 *                                  {buffer + 64, address + 4096, 64}};
 *     status = btl_putv(context, endpoint, pieces, 2, key, 0, completion);
 */
BTL_API int btl_putv(btl_context *context, btl_endpoint *endpoint, const struct btl_piece *pieces, size_t count,
                     const void *key, unsigned flags, struct btl_completion *completion);

/** Reads a list of pieces from a peer's memory, as one operation.
 *
 * Each of the `count` pieces goes from its `address` to its `local`, and all lie in the region that `key` names. The
 * operation completes as btl_get does, once all of them have.
 *
 * Errors: -EINVAL for BTL_NOW. */
BTL_API int btl_getv(btl_context *context, btl_endpoint *endpoint, const struct btl_piece *pieces, size_t count,
                     const void *key, unsigned flags, struct btl_completion *completion);

/** `count` blocks of `block` bytes, whose starts lie a stride of bytes apart. */
struct btl_stride {
    size_t block;
    size_t count;
    size_t local_stride;
    size_t remote_stride;
};

/** Writes evenly spaced blocks to a peer's memory, as one operation.
 *
 * Block i goes from `source + i * local_stride` to `address + i * remote_stride`, and all lie in the region that `key`
 * names. `stride` is free on return. The operation completes as btl_put does, once all blocks have.
 *
 * Errors: -EINVAL for BTL_NOW.
 *
 * Example:
 *     // 100 doubles go to one column of a matrix of 100 by 50.
 *     struct btl_stride column = {.block = sizeof(double),
 *                                 .count = 100,
 *                                 .local_stride = sizeof(double),
 *                                 .remote_stride = 50 * sizeof(double)};
 *     status = btl_put_strided(context, endpoint, buffer, &column,
 *                              address, key, 0, completion);
 */
BTL_API int btl_put_strided(btl_context *context, btl_endpoint *endpoint, const void *source,
                            const struct btl_stride *stride, uint64_t address, const void *key, unsigned flags,
                            struct btl_completion *completion);

/** Reads evenly spaced blocks from a peer's memory, as one operation.
 *
 * Block i goes from `address + i * remote_stride` to `target + i * local_stride`, and all lie in the region that `key`
 * names. `stride` is free on return. The operation completes as btl_get does, once all blocks have.
 *
 * Errors: -EINVAL for BTL_NOW. */
BTL_API int btl_get_strided(btl_context *context, btl_endpoint *endpoint, void *target, const struct btl_stride *stride,
                            uint64_t address, const void *key, unsigned flags, struct btl_completion *completion);

/** Writes to a peer's memory, and then notifies the peer's handler.
 *
 * The `count` pieces are put as by btl_putv. Once they are visible, the peer's handler of `tag` gets a message whose 8
 * bytes are `value`. With no pieces, `key` may be NULL. `completion` finishes when the peer has that message.
 *
 * Notifications keep no order with each other or with messages, and a put that fails sends none.
 *
 * Errors: -EINVAL for BTL_NOW.
 *
 * Example:
 *     struct btl_piece piece = {buffer, address, size};
 *     status = btl_put_notify(context, endpoint, &piece, 1, key, 1, size,
 *                             0, completion);
 */
BTL_API int btl_put_notify(btl_context *context, btl_endpoint *endpoint, const struct btl_piece *pieces, size_t count,
                           const void *key, unsigned tag, uint64_t value, unsigned flags,
                           struct btl_completion *completion);

/** Reads from a peer's memory, and then notifies the peer's handler.
 *
 * The `count` pieces are got as by btl_getv. Once they have arrived, so that the peer may change them, its handler of
 * `tag` gets a message whose 8 bytes are `value`. All else is as for btl_put_notify.
 *
 * Errors: -EINVAL for BTL_NOW. */
BTL_API int btl_get_notify(btl_context *context, btl_endpoint *endpoint, const struct btl_piece *pieces, size_t count,
                           const void *key, unsigned tag, uint64_t value, unsigned flags,
                           struct btl_completion *completion);

/** Makes a context's earlier puts and atomics to a peer take effect before its later puts, gets and atomics.
 *
 * The call never waits, and frees no buffer: use btl_flush for that. Messages are not held back: use btl_put_notify for
 * that.
 *
 * Errors: the status of a failed peer; -EAGAIN when the context has no room for another operation.
 *
 * Example:
 *     // Whoever sees the flag at `address` also sees the bytes.
 *     static const uint64_t flag = 1;
 *     btl_put(context, endpoint, buffer, size, address + 8, key, 0, NULL);
 *     btl_fence(context, endpoint);
 *     btl_put(context, endpoint, &flag, 8, address, key, 0, NULL);
 */
BTL_API int btl_fence(btl_context *context, btl_endpoint *endpoint);

/** Gives a pointer through which this process can load and store a peer's memory.
 *
 * `address` lies in the region that `key` names. There is such a pointer on the local link, for memory from
 * btl_allocate that is not revocable and fitted the peer's `shared_heap`. It is good until the peer releases the
 * region, and stays mapped until close.
 *
 * Returns the pointer, or NULL where there is none or after an error. */
BTL_API void *btl_direct_pointer(btl_context *context, btl_endpoint *endpoint, uint64_t address, const void *key);

#endif
