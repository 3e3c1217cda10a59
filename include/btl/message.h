/* Active messages.
 *
 * Messages from one context to one peer arrive once, whole and in order, whichever call sent them. Replies keep an
 * order of their own.
 *
 * A lone message leaves at once. Those that follow it, and those with a completion, are packed. Their packet leaves
 * when it is full, at the sender's next push, progress, wait or flush, or else after `progress_tick`.
 *
 * A send completes when the peer has the message, which may be before its handler has run. A message for a tag with
 * no handler gives -ENOMSG, to the receiver's error handler and to the sender's completion or flush: a later flush, if
 * the receiver had to set the message aside. */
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
 * doing the same. Use btl_reply, or BTL_QUEUE. */
typedef void (*btl_handler)(const struct btl_message *message, void *data);

/** Sets or, with NULL, removes the handler of a tag.
 *
 * `tag` is below BTL_TAGS. `handler` is called inside progress, with `data`, for each request or reply of that tag. No
 * other thread may be delivering that tag during this call. Set handlers before the first progress call.
 *
 * A payload above `max_eager`, up to `max_message`, is fetched into the library's memory before the handler runs. Later
 * messages of that sender wait for it, though their payloads are fetched meanwhile, within `prefetch`.
 *
 * Example:
 *     static void print(const struct btl_message *message, void *stream)
 *     {
 *         fwrite(message->data, 1, message->size, stream);
 *     }
 *
 *     static int print_tag_1(btl_module *module)
 *     {
 *         return btl_set_handler(module, 1, print, stdout);
 *     }
 */
BTL_API int btl_set_handler(btl_module *module, unsigned tag, btl_handler handler, void *data);

/** Sets a handler that chooses the buffers for large payloads.
 *
 * The call is like btl_set_handler, and replaces the tag's handler. But a payload above `max_eager`, of any size, is
 * only announced in its turn: the message's `data` is NULL and its `payload` is set. The program passes that to
 * btl_fetch exactly once, in the handler or later. Until then the sender's completion and flush wait. A context can
 * have 49,152 operations in flight, such sends among them. */
BTL_API int btl_set_announce_handler(btl_module *module, unsigned tag, btl_handler handler, void *data);

/** Moves an announced payload into a buffer.
 *
 * `payload` comes from a handler set with btl_set_announce_handler. Its first `size` bytes go to `buffer`, and the rest
 * are dropped; a `size` of 0 declines it. `buffer` stays in use until `completion` finishes, which belongs to the
 * context on which the message arrived. With a NULL `completion`, a flush of that context waits for the bytes.
 *
 * Any thread may call it, as a call on that context, and it is never refused with -EAGAIN. The handle is gone
 * afterwards, except after -EINVAL or -ENOMEM. A payload whose sender is lost must still be fetched; btl_close frees
 * those that never were.
 *
 * Errors: -EINVAL when `size` exceeds the payload; the status of a failed sender.
 *
 * Example:
 *     static void receive(const struct btl_message *message, void *room)
 *     {
 *         if (message->payload) // A later flush waits for the bytes.
 *             btl_fetch(message->payload, room, message->size, NULL);
 *         else
 *             memcpy(room, message->data, message->size);
 *     }
 */
BTL_API int btl_fetch(btl_payload *payload, void *buffer, size_t size, struct btl_completion *completion);

/** Sends a copy of a small payload to a peer's handler.
 *
 * The `size` bytes at `data` go to the handler of `tag`, and are free on return. There is no completion: btl_flush
 * tells that the peer has the message, or reports its failure.
 *
 * Errors: -EMSGSIZE above `max_eager`.
 *
 * Example:
 *     while ((status = btl_send(context, endpoint, 1, "hello", 5, 0)) ==
 *            -EAGAIN)
 *         btl_progress(context);
 *     if (status == 0)
 *         status = btl_flush(context, endpoint);
 */
BTL_API int btl_send(btl_context *context, btl_endpoint *endpoint, unsigned tag, const void *data, size_t size,
                     unsigned flags);

/** Sends a copy of a header and a gather list to a peer's handler.
 *
 * The handler of `tag` gets the header, and the `count` pieces joined into one payload. The header, the list and the
 * pieces are free on return. `completion` finishes when the peer has the message; with NULL, a flush reports the
 * outcome.
 *
 * Errors: -EMSGSIZE for a header above `max_header` or a payload above `max_eager`.
 *
 * Example:
 *     uint64_t id = 7;
 *     struct iovec pieces[] = {{"key=", 4}, {buffer, size}};
 *     status = btl_sendv(context, endpoint, 1, &id, sizeof id, pieces, 2,
 *                        0, NULL);
 */
BTL_API int btl_sendv(btl_context *context, btl_endpoint *endpoint, unsigned tag, const void *header,
                      size_t header_size, const struct iovec *pieces, size_t count, unsigned flags,
                      struct btl_completion *completion);

/** Sends a header and a payload of any size to a peer's handler.
 *
 * The handler of `tag` gets both. The header is copied, and may be empty. The caller must not change or free the `size`
 * bytes at `data` until `completion` finishes, or with NULL until a flush. They need no region. Above `max_eager` the
 * receiver fetches them, and the send completes when it has.
 *
 * Errors: -EMSGSIZE for a header above `max_header`; and through the completion or flush, for a payload above the
 * receiver's `max_message`, unless an announce handler takes it.
 *
 * Example:
 *     struct btl_completion sent = {0};
 *     while ((status = btl_send_any(context, endpoint, 1, NULL, 0, buffer,
 *                                   size, 0, &sent)) == -EAGAIN)
 *         btl_progress(context);
 *     if (status == 0)
 *         status = btl_wait(context, &sent, -1);
 */
BTL_API int btl_send_any(btl_context *context, btl_endpoint *endpoint, unsigned tag, const void *header,
                         size_t header_size, const void *data, size_t size, unsigned flags,
                         struct btl_completion *completion);

/** Answers a request, once, from its handler.
 *
 * `request` is the message that the running handler was given. The reply goes to the peer's handler of `tag`, on the
 * context that sent the request. `header` and `data` are copied, and free on return.
 *
 * Room is reserved before the handler runs, so this never returns -EAGAIN unless `flags` has BTL_NOW. An answer that is
 * sent later, by btl_send, is a request like any other, and goes to one of the peer's receivers.
 *
 * Errors: -EPERM when `can_reply` is zero; -EMSGSIZE for a header above `max_header` or a payload above `max_eager`.
 *
 * Example:
 *     static void echo(const struct btl_message *request, void *data)
 *     {
 *         btl_reply(request, 2, NULL, 0, request->data, request->size, 0);
 *     }
 */
BTL_API int btl_reply(const struct btl_message *request, unsigned tag, const void *header, size_t header_size,
                      const void *data, size_t size, unsigned flags);

#define BTL_FRAGMENT_ROOM 256

/** A pooled, registered buffer to fill in place. */
struct btl_fragment {
    void *data; /* `max_eager` bytes, aligned to 8 */
    void *room; /* BTL_FRAGMENT_ROOM bytes for the caller, aligned to 16 and never sent */
};

/** Takes a fragment from a context's pool.
 *
 * `*fragment` is the caller's until btl_fragment_free. Write a payload into its `data`, and pass it to
 * btl_fragment_send.
 *
 * Errors: -EAGAIN while as many as the parameter `fragments` are in use; make progress or free one, and try again. */
BTL_API int btl_fragment_alloc(btl_context *context, struct btl_fragment **fragment);

/** Sends the first `size` bytes of a fragment to a peer's handler.
 *
 * The handler of `tag` gets them. With a NULL `completion` the fragment itself becomes the packet, and the caller must
 * not change the bytes until a flush. Otherwise they are copied. The fragment stays the caller's, who may send it again
 * or free it at once.
 *
 * Errors: -EMSGSIZE above `max_eager`.
 *
 * Example:
 *     struct btl_fragment *fragment;
 *     if ((status = btl_fragment_alloc(context, &fragment)) == 0) {
 *         memcpy(fragment->data, "hello", 5);
 *         status = btl_fragment_send(context, endpoint, 1, fragment, 5, 0,
 *                                    NULL);
 *         btl_fragment_free(fragment);
 *     }
 */
BTL_API int btl_fragment_send(btl_context *context, btl_endpoint *endpoint, unsigned tag, struct btl_fragment *fragment,
                              size_t size, unsigned flags, struct btl_completion *completion);

/** Gives a fragment back to its pool.
 *
 * Any thread may call it. Sends of the fragment that are in flight go on, and the pool reuses it only after them. */
BTL_API int btl_fragment_free(struct btl_fragment *fragment);

#endif
