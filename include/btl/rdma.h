/* Put and get, of any size and alignment, by the peer's virtual address and key.
 *
 * The local buffer stays in use until `completion`, or with NULL a flush, says otherwise. Keys and lists are free on
 * return. A completed put is visible at its target. Operations keep no order unless a fence stands between them.
 *
 * These calls refuse a key that is damaged or another peer's with -EINVAL, one of another version with -EPROTO, a
 * range outside the key with -ERANGE, and an access that it does not grant with -EACCES. A key that was released
 * gives -EACCES, from the call, the completion or the flush, unless the provider carries out the access: see
 * btl_deregister. */
#ifndef BTL_RDMA_H
#define BTL_RDMA_H

#include <btl/types.h>

/** Writes `size` bytes from `source` to `address` in a peer.
 *
 * Errors: with BTL_NOW, -EMSGSIZE when the link cannot take it in one piece. */
BTL_API int btl_put(btl_context *context, btl_endpoint *endpoint, const void *source, size_t size, uint64_t address,
                    const void *key, unsigned flags, struct btl_completion *completion);

/** Reads `size` bytes at `address` in a peer into `target`.
 *
 * Errors: as for btl_put. */
BTL_API int btl_get(btl_context *context, btl_endpoint *endpoint, void *target, size_t size, uint64_t address,
                    const void *key, unsigned flags, struct btl_completion *completion);

/** One piece of a vectored transfer. */
struct btl_piece {
    void *local;
    uint64_t address;
    size_t size;
};

/** Puts `count` pieces under one key, as one operation. BTL_NOW is not allowed. */
BTL_API int btl_putv(btl_context *context, btl_endpoint *endpoint, const struct btl_piece *pieces, size_t count,
                     const void *key, unsigned flags, struct btl_completion *completion);

/** Gets `count` pieces under one key, as one operation. BTL_NOW is not allowed. */
BTL_API int btl_getv(btl_context *context, btl_endpoint *endpoint, const struct btl_piece *pieces, size_t count,
                     const void *key, unsigned flags, struct btl_completion *completion);

/** `count` blocks of `block` bytes, whose starts lie a stride of bytes apart. */
struct btl_stride {
    size_t block;
    size_t count;
    size_t local_stride;
    size_t remote_stride;
};

/** Puts evenly spaced blocks, as one operation. BTL_NOW is not allowed. */
BTL_API int btl_put_strided(btl_context *context, btl_endpoint *endpoint, const void *source,
                            const struct btl_stride *stride, uint64_t address, const void *key, unsigned flags,
                            struct btl_completion *completion);

/** Gets evenly spaced blocks, as one operation. BTL_NOW is not allowed. */
BTL_API int btl_get_strided(btl_context *context, btl_endpoint *endpoint, void *target, const struct btl_stride *stride,
                            uint64_t address, const void *key, unsigned flags, struct btl_completion *completion);

/** Puts `count` pieces, then runs the peer's handler of `tag` once they are visible.
 *
 * The message's 8 bytes are `value`. Notifications keep no order with each other or with messages, and a put that
 * fails sends none. With no pieces, `key` may be NULL. It completes as a send does. BTL_NOW is not allowed. */
BTL_API int btl_put_notify(btl_context *context, btl_endpoint *endpoint, const struct btl_piece *pieces, size_t count,
                           const void *key, unsigned tag, uint64_t value, unsigned flags,
                           struct btl_completion *completion);

/** Makes this context's earlier puts and atomics to a peer take effect before its later puts, gets and atomics.
 *
 * It never waits. Messages are not held back: use btl_put_notify for that. */
BTL_API int btl_fence(btl_context *context, btl_endpoint *endpoint);

/** Returns a pointer through which this process can load and store `address` in a peer, or NULL where there is none.
 *
 * There is one on the local link for memory from btl_allocate that is not revocable and fitted the peer's
 * `shared_heap`. It is good until the peer releases the region, and stays mapped until close. */
BTL_API void *btl_direct_pointer(btl_context *context, btl_endpoint *endpoint, uint64_t address, const void *key);

#endif
