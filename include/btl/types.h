/* Types and rules that all calls share.
 *
 * Results. A call returns 0 or a count, or a negative errno, after which btl_last_error() explains. Every call
 * answers a NULL or out-of-range argument with -EINVAL, and a failed allocation with -ENOMEM.
 *
 * Data calls (those that take flags) may also return -EAGAIN, which means only "nothing was taken; progress and try
 * again", and the status of a failed peer (see btl_endpoint_status).
 *
 * Structs that begin with `size` only ever gain fields. Set `size` to their sizeof; zero in any other field means
 * default. Structs that the library lends (messages, fragments, errors) may gain fields too: never make or copy one.
 *
 * -ETIME says that the caller's own time limit has passed, and -ETIMEDOUT that a peer was given up. */
#ifndef BTL_TYPES_H
#define BTL_TYPES_H

#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#define BTL_VERSION_MAJOR 1
#define BTL_VERSION_MINOR 2
#define BTL_VERSION_PATCH 0
#define BTL_VERSION_NUMBER (BTL_VERSION_MAJOR * 10000 + BTL_VERSION_MINOR * 100 + BTL_VERSION_PATCH)

#ifdef __cplusplus
#define BTL_API extern "C" __attribute__((visibility("default")))
#else
#define BTL_API __attribute__((visibility("default")))
#endif

typedef struct btl_module btl_module;
typedef struct btl_context btl_context;
typedef struct btl_endpoint btl_endpoint;

/** Flags of the data calls. They share no bit with those of tag.h. */
enum btl_flags {
    /* Complete when the source is reusable and the bytes have left, not when the target has them. A large transfer,
       and the pieces of btl_put_notify, still need the target to take them. */
    BTL_LOCAL = 1 << 0,
    /* Hand it to the link during this call, or return -EAGAIN: it is neither packed nor queued. */
    BTL_NOW = 1 << 1,
    /* Queue it where the call would give -EAGAIN, so that a handler needs no list of its own. Once the peer is
       `queue_limit` packets or operations further behind, the call gives -ENOBUFS and takes nothing. */
    BTL_QUEUE = 1 << 2,
    /* For btl_put and the calls of accumulate.h: as BTL_LOCAL, but the bytes need only have been copied. An operation
       whose buffers are free when the call returns may not count in its completion at all. */
    BTL_COPIED = 1 << 7,
    /* For the same calls: more follows, and then a push and no flush. So even a lone one is packed, and asks for no
       acknowledgement. */
    BTL_MORE = 1 << 8,
};

/** A completion counts the caller's operations in flight, and keeps their first error.
 *
 * Zero it, set `callback` and `data` if wanted, and pass it to any number of data calls on one context. Each accepted
 * operation adds one to `pending` and takes it off exactly once; a refused one does neither. The completion finishes
 * when `pending` reaches zero, which happens only inside progress, wait, flush or close. Then `callback` runs, which
 * may free or reuse the completion. Until then the completion must stay where it is. `status` keeps the first error
 * until the caller clears it. Inside a handler or callback of its context, the caller may also set `status`. */
struct btl_completion {
    void (*callback)(struct btl_completion *completion);
    void *data;
    uint32_t pending;
    int32_t status;
    struct btl_completion *private_next;
    uint64_t private_flags;
    uint64_t private_spare[2];
};

/** Element types. Atomics take those of 32 and 64 bits. */
enum btl_type {
    BTL_INT8,
    BTL_UINT8,
    BTL_INT16,
    BTL_UINT16,
    BTL_INT32,
    BTL_UINT32,
    BTL_INT64,
    BTL_UINT64,
    BTL_FLOAT,
    BTL_DOUBLE,
};

/** Ways to combine two elements. Integers wrap around. The bitwise ones are for integers alone. */
enum btl_op {
    BTL_ADD,
    BTL_AND,
    BTL_OR,
    BTL_XOR,
    BTL_MIN,
    BTL_MAX,
    BTL_SWAP,    /* atomics and accumulates only */
    BTL_PRODUCT, /* not for atomics */
};

/** Gives the version of the library that is loaded.
 *
 * Returns a number in the form of BTL_VERSION_NUMBER, which is that of the headers: 10200 stands for 1.2.0. */
BTL_API unsigned btl_version(void);

/** Explains the calling thread's latest failed call.
 *
 * Returns one sentence with the call, the cause, and what to try. It is never NULL. The text belongs to the library,
 * and lasts until this thread's next call.
 *
 * When the callback of a failed completion begins, it explains that completion's `status`. So it does after a btl_wait
 * for the completion, if that comes soon: a context keeps the texts of its latest 128 causes. */
BTL_API const char *btl_last_error(void);

#endif
