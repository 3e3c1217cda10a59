/* Active messages.
 *
 * Messages from one context to one peer arrive once, whole and in order, whichever call sent them. Replies keep an
 * order of their own.
 *
 * The first message to a peer since the last progress call leaves at once. Those that follow are packed, and need the
 * sender's next progress, wait, flush or close, or the progress thread, to leave.
 *
 * A send completes when the peer has the message, which may be before its handler has run. A message for a tag with
 * no handler gives -ENOMSG, to the receiver's error handler and to the sender's completion or flush: a later flush, if
 * the receiver had to set the message aside. What a receiver owes its senders leaves in its progress calls, so it keeps
 * making them, or closes. */
#ifndef BTL_MESSAGE_H
#define BTL_MESSAGE_H

#include <btl/types.h>

/* A tag is below this. All are the program's, in a job too. */
#define BTL_TAGS 256

/* A module's `max_header` is at least this, and its `max_eager` at least 256. */
#define BTL_MAX_HEADER 128

/* A large payload that is still at its sender. */
typedef struct btl_payload btl_payload;

/** An arrival. The handler borrows it, its header and its data, each aligned to 8, until it returns. */
struct btl_message {
    const void *data; /* NULL when `payload` is set */
    size_t size;
    const void *header;
    size_t header_size;
    btl_endpoint *source;
    btl_context *context; /* where it arrived: the one to use in the handler */
    btl_payload *payload; /* see btl_set_announce_handler */
    uint32_t tag;
    uint32_t can_reply; /* zero in a reply, and once it is answered */
};

/* A handler may send, put, get and call progress. It must not spin on -EAGAIN from a send: the peer's handler may be
 * doing the same. Use btl_reply, or keep the message to send later. */
typedef void (*btl_handler)(const struct btl_message *message, void *data);

/** Sets or, with NULL, removes the handler of a tag. No other thread may be delivering that tag meanwhile.
 *
 * A payload above `max_eager` lands in memory of the library's, up to `max_message`, before the handler runs. Later
 * messages of that sender wait for it. */
BTL_API int btl_set_handler(btl_module *module, unsigned tag, btl_handler handler, void *data);

/** Sets a handler that chooses where large payloads land.
 *
 * As btl_set_handler, but a payload above `max_eager`, of any size, is only announced in its turn: `data` is NULL and
 * `payload` is set. The program passes that to btl_fetch exactly once, in the handler or later. Until then the
 * sender's completion and flush wait. A context can have 49,152 operations in flight, such sends among them. */
BTL_API int btl_set_announce_handler(btl_module *module, unsigned tag, btl_handler handler, void *data);

/** Moves the first `size` bytes of an announced payload into `buffer`, and drops the rest.
 *
 * `completion` belongs to the context on which the message arrived; with NULL, a flush of that context waits for it.
 * A `size` of 0 declines the payload. Any thread may call it, as a call on that context, and it is never refused with
 * -EAGAIN. The handle is gone afterwards, except after -EINVAL or -ENOMEM. One whose sender is lost must still be
 * fetched; close frees the rest.
 *
 * Errors: -EINVAL when `size` exceeds the payload; the status of a failed sender. */
BTL_API int btl_fetch(btl_payload *payload, void *buffer, size_t size, struct btl_completion *completion);

/** Sends a copy of `data`, which is free on return.
 *
 * Errors: -EMSGSIZE above `max_eager`. */
BTL_API int btl_send(btl_context *context, btl_endpoint *endpoint, unsigned tag, const void *data, size_t size,
                     unsigned flags);

/** Sends a copy of a header, and of `count` pieces joined into one payload. All are free on return.
 *
 * `completion` may be NULL.
 *
 * Errors: -EMSGSIZE above `max_header` or `max_eager`. */
BTL_API int btl_sendv(btl_context *context, btl_endpoint *endpoint, unsigned tag, const void *header,
                      size_t header_size, const struct iovec *pieces, size_t count, unsigned flags,
                      struct btl_completion *completion);

/** Sends a payload of any size.
 *
 * The header is copied. `data` stays untouched until `completion`, or with NULL a flush, says so. Above `max_eager` the
 * receiver takes it from there by RDMA, and the send completes when it has. That may need progress here too.
 *
 * Errors: -EMSGSIZE above `max_header`; and through the completion, above the receiver's `max_message`. */
BTL_API int btl_send_any(btl_context *context, btl_endpoint *endpoint, unsigned tag, const void *header,
                         size_t header_size, const void *data, size_t size, unsigned flags,
                         struct btl_completion *completion);

/** Answers the request in hand, once, from its handler. The answer goes to the context that sent the request.
 *
 * Room is reserved before the handler runs, so this never returns -EAGAIN unless `flags` has BTL_NOW. An answer that is
 * sent later, by btl_send, is a request like any other, and goes to one of the peer's receivers.
 *
 * Errors: -EPERM when `can_reply` is zero; -EMSGSIZE above `max_header` or `max_eager`. */
BTL_API int btl_reply(const struct btl_message *request, unsigned tag, const void *header, size_t header_size,
                      const void *data, size_t size, unsigned flags);

#define BTL_FRAGMENT_ROOM 256

/** A pooled, registered buffer to fill in place. */
struct btl_fragment {
    void *data; /* `max_eager` bytes, aligned to 8 */
    void *room; /* BTL_FRAGMENT_ROOM bytes for the caller, aligned to 16 and never sent */
};

/** Takes a fragment from a context's pool. It is the caller's until btl_fragment_free.
 *
 * Errors: -EAGAIN while `fragments` of them are in use. */
BTL_API int btl_fragment_alloc(btl_context *context, struct btl_fragment **fragment);

/** Sends the first `size` bytes of a fragment.
 *
 * The bytes stay untouched until `completion`, or with NULL a flush, says so. The fragment may be freed at once.
 *
 * Errors: -EMSGSIZE above `max_eager`. */
BTL_API int btl_fragment_send(btl_context *context, btl_endpoint *endpoint, unsigned tag, struct btl_fragment *fragment,
                              size_t size, unsigned flags, struct btl_completion *completion);

/** Gives a fragment back, from any thread. */
BTL_API int btl_fragment_free(struct btl_fragment *fragment);

#endif
