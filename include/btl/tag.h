/* Tagged messages: sends and receives of any size, matched by sender and a 64-bit tag. They need no job and no handler.
 *
 * A receive takes a message whose tag equals its own in the bits that are set in its mask. Of two messages from one
 * sender that it could take, it takes the earlier; of two receives that could take a message, the earlier does. That
 * holds whichever threads make the calls. With a full mask, matching takes the same time however many receives and
 * messages wait. A mask that covers the high half goes in order through those whose tags agree in that half, and any
 * other mask through all.
 *
 * A message that comes before its receive is *unexpected*. The receiver holds up to 512 KiB of them from each sender,
 * counting 128 bytes more for each, and more behind a long round trip. A large message, above 128 KiB or on an RDMA NIC
 * four times `max_eager`, waits at its sender, and its send ends once it has been received. So does any beyond the
 * receiver's limit, but one that fits a packet ends as soon as there is room. So no receive waits behind messages that
 * nobody wants yet. The parameter `client_memory` bounds the messages of all peers that were never added, and those of
 * the first to have left are dropped when it is passed.
 *
 * `context` is always from btl_tag_context or btl_tag_context_at, and any thread may use it. With a NULL `completion` a
 * call blocks, which inside a handler or callback gives -EDEADLK. A flush does not wait for a message to be matched. */
#ifndef BTL_TAG_H
#define BTL_TAG_H

#include <btl/types.h>

/* The mask of a receive for exactly one tag. With a mask of 0 it takes any. */
#define BTL_TAG_EXACT UINT64_MAX
/* How many sends may wait for one peer to receive them, unless they have BTL_TAG_UNBOUNDED. */
#define BTL_TAG_MOST_WAITING 262144

/** Flags of these calls, beside BTL_LOCAL, which only sends take. */
enum btl_tag_flags {
    /* The send completes only once a receive has matched it. */
    BTL_TAG_SYNC = 1 << 3,
    /* If the buffer is the caller's again on return, the call returns 1 and leaves the completion alone: a receive has
       its message, or a send has been copied. Such a send may still be packed, as one by btl_send may. */
    BTL_TAG_AT_ONCE = 1 << 4,
    /* The caller waits for this send before it does anything else, as in MPI_Send. So a lone one leaves at once, as it
       does with no completion. */
    BTL_TAG_BLOCKING = 1 << 5,
    /* Use memory without bound where that keeps a program going, as MPI's users expect. The send is never refused. If
       the receiver has had no room for a millisecond, a send of up to 4 KiB, or with BTL_TAG_BLOCKING 64 KiB, ends from
       a copy, unless `progress_thread` is off. */
    BTL_TAG_UNBOUNDED = 1 << 6,
};

/** A buffer of any shape, which the library reads or writes through the caller's functions, a piece at a time.
 *
 * Put it inside a struct of your own that describes the buffer. It stays in use until the call's completion finishes.
 * The pieces come in order from offset 0, each byte at most once, and may end anywhere. The functions may run inside
 * any call on the context, and on the background thread, but never two at once. They must not call the library. */
struct btl_packer {
    size_t length; /* of the message, or for a receive of the room */
    /* Writes exactly `size` bytes of the message to `to`. A receive needs none. */
    void (*pack)(struct btl_packer *packer, size_t offset, void *to, size_t size);
    /* Takes `size` bytes of the message. A send needs none. */
    void (*unpack)(struct btl_packer *packer, size_t offset, const void *from, size_t size);
};

/** What a receive or a probe has matched. */
struct btl_tag_info {
    btl_endpoint *source; /* a stranger's lasts until it and `strangers` more have left, unless it is kept */
    uint64_t tag;
    size_t size; /* as it was sent, even if it did not fit */
};

/* A message that a probe has claimed. */
typedef struct btl_tag_message btl_tag_message;

/** Gives the context on which a module's tagged messages run.
 *
 * It is the module's first receiver, and a job's context. The calling thread is bound as by btl_context_current, so the
 * first to ask uses it with no atomic instruction.
 *
 * Returns the context; or NULL for a NULL module or when memory has run out. */
BTL_API btl_context *btl_tag_context(btl_module *module);

/** Gives one of several contexts for tagged messages, so that threads need not share one.
 *
 * Each of the module's `receivers` has its own receives and messages. What is sent on the context with one `index`
 * arrives at the peer's with the same, and 0 is that of btl_tag_context. A thread that has no context yet is bound to
 * this one. Naming a peer that has no such receiver gives -EINVAL.
 *
 * Returns the context; or NULL for an `index` that is not below `receivers`, or when memory has run out. */
BTL_API btl_context *btl_tag_context_at(btl_module *module, unsigned index);

/** Sends a tagged message.
 *
 * The caller must not change the `size` bytes at `data` until `completion` finishes. That is when the peer has them, or
 * with BTL_LOCAL when they have left. With a completion, and without BTL_TAG_BLOCKING, it is packed with those that
 * follow. A send that is cancelled with btl_cancel may fail the receive that matches it.
 *
 * Returns 0; or 1, see BTL_TAG_AT_ONCE; or a negative errno.
 *
 * Errors: the status of a failed peer; -EAGAIN while BTL_TAG_MOST_WAITING sends wait for the peer to match them.
 *
 * Example:
 *     btl_context *tagged = btl_tag_context(module);
 *     status = btl_tag_send(tagged, endpoint, 7, buffer, size, 0, NULL);
 */
BTL_API int btl_tag_send(btl_context *context, btl_endpoint *endpoint, uint64_t tag, const void *data, size_t size,
                         unsigned flags, struct btl_completion *completion);

/** Sends a gather list as one tagged message.
 *
 * All is as for btl_tag_send. The list itself is free on return. On an RDMA NIC a large one is joined by a copy. */
BTL_API int btl_tag_sendv(btl_context *context, btl_endpoint *endpoint, uint64_t tag, const struct iovec *pieces,
                          size_t count, unsigned flags, struct btl_completion *completion);

/** Sends a tagged message that a packer makes.
 *
 * All is as for btl_tag_send. The message is packed as it leaves, so it is never copied whole.
 *
 * Example:
 *     struct column { struct btl_packer packer; const char *top; size_t stride; };
 *     static void pack(struct btl_packer *packer, size_t offset, void *to, size_t size)
 *     {
 *         const struct column *column = (struct column *)packer;
 *         for (size_t i = 0; i < size; i++)
 *             ((char *)to)[i] = column->top[(offset + i) * column->stride];
 *     }
 */
BTL_API int btl_tag_send_packed(btl_context *context, btl_endpoint *endpoint, uint64_t tag, struct btl_packer *packer,
                                unsigned flags, struct btl_completion *completion);

/** Receives a tagged message from one endpoint, or with a NULL `source` from any.
 *
 * `buffer` has room for `size` bytes. It and `info`, which may be NULL, stay in use until `completion` finishes. While
 * a receive that names a peer waits, the peer owes an answer, as with btl_expect. The messages that had come whole
 * from a lost peer can still be received.
 *
 * Returns 0; or 1, see BTL_TAG_AT_ONCE; or a negative errno.
 *
 * Errors, through the completion: -EMSGSIZE when the message was larger, in which case the buffer has its start and
 * `info` its size; the status of a lost peer that the receive names or has matched; -ECANCELED; -ESHUTDOWN at close.
 *
 * Example:
 *     // Any tag whose high half is 1, from anyone.
 *     struct btl_tag_info got;
 *     status = btl_tag_receive(btl_tag_context(module), NULL, 1ULL << 32,
 *                              ~0ULL << 32, buffer, size, &got, 0, NULL);
 */
BTL_API int btl_tag_receive(btl_context *context, btl_endpoint *source, uint64_t tag, uint64_t mask, void *buffer,
                            size_t size, struct btl_tag_info *info, unsigned flags, struct btl_completion *completion);

/** Receives a tagged message into a scatter list.
 *
 * All is as for btl_tag_receive. The list itself is free on return. */
BTL_API int btl_tag_receivev(btl_context *context, btl_endpoint *source, uint64_t tag, uint64_t mask,
                             const struct iovec *pieces, size_t count, struct btl_tag_info *info, unsigned flags,
                             struct btl_completion *completion);

/** Receives a tagged message through a packer.
 *
 * All is as for btl_tag_receive. The message is unpacked as it comes. */
BTL_API int btl_tag_receive_packed(btl_context *context, btl_endpoint *source, uint64_t tag, uint64_t mask,
                                   struct btl_packer *packer, struct btl_tag_info *info, unsigned flags,
                                   struct btl_completion *completion);

/** Looks for the message that a receive would take now.
 *
 * The call makes no progress. `info` may be NULL. Unless `claimed` is NULL, the message is also set aside, so that no
 * receive or probe finds it again: pass `*claimed` to btl_tag_receive_claimed, exactly once. btl_close frees those that
 * never were.
 *
 * Returns 1 if there is such a message, 0 if there is none, or a negative errno.
 *
 * Errors: the status of a lost `source` that has left no such message.
 *
 * Example:
 *     btl_context *tagged = btl_tag_context(module);
 *     struct btl_tag_info found;
 *     btl_tag_message *message;
 *     while (btl_tag_probe(tagged, NULL, 0, 0, &found, &message) == 0)
 *         btl_wait(tagged, NULL, -1);
 *     struct iovec room = {malloc(found.size), found.size};
 *     status = btl_tag_receive_claimed(message, &room, 1, 0, NULL);
 */
BTL_API int btl_tag_probe(btl_context *context, btl_endpoint *source, uint64_t tag, uint64_t mask,
                          struct btl_tag_info *info, btl_tag_message **claimed);

/** Receives a message that a probe has claimed.
 *
 * All is as for btl_tag_receivev. The handle is gone afterwards, except after -EINVAL, -EDEADLK or -ENOMEM from the
 * call.
 */
BTL_API int btl_tag_receive_claimed(btl_tag_message *message, const struct iovec *pieces, size_t count, unsigned flags,
                                    struct btl_completion *completion);

/** Receives a message that a probe has claimed, through a packer.
 *
 * All is as for btl_tag_receive_claimed. */
BTL_API int btl_tag_receive_claimed_packed(btl_tag_message *message, struct btl_packer *packer, unsigned flags,
                                           struct btl_completion *completion);

/** Takes back the receives of a completion that have matched no message.
 *
 * Each ends with -ECANCELED. Unlike btl_cancel, the call leaves all else alone, so no message is lost.
 *
 * Returns how many there were, or a negative errno. */
BTL_API int btl_tag_cancel(btl_context *context, struct btl_completion *completion);

/** Recalls the sends of a completion that no receive has matched.
 *
 * Each that its peer has yet to match ends with -ECANCELED, and no receive or probe finds it from then on. The others
 * end as usual. That takes an answer from the peer's library, but nothing from its program.
 *
 * Returns for how many it has asked, or a negative errno. */
BTL_API int btl_tag_recall(btl_context *context, struct btl_completion *completion);

#endif
