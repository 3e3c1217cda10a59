/* Contexts: progress, waiting and flushing.
 *
 * Requests arrive at a module's receivers: the first `receivers` contexts of its pool, which are also the first to be
 * lent. Context i sends to the peer's receiver i mod `receivers`. Progress, a wait and the descriptor of any context
 * also cover the receivers that no thread attends.
 *
 * In a module with threads, a context that its thread leaves unattended is served by the others, so handlers and
 * callbacks may run on any thread that calls progress. Those of one context never run at the same time. A call on
 * another context waits for that one's handler to return, so two handlers must not use each other's. */
#ifndef BTL_CONTEXT_H
#define BTL_CONTEXT_H

#include <btl/types.h>

/** Returns the calling thread's context, lending it one from the module's pool on first use.
 *
 * When the thread exits, what it posted is sent on its way and the context returns to the pool. With more threads
 * than `contexts`, they share. Returns NULL only for a NULL module or when memory has run out. */
BTL_API btl_context *btl_context_current(btl_module *module);

/** Kinds of context that a program makes itself. Both receive replies, but no requests. */
enum btl_context_kind {
    BTL_CONTEXT_SHARED,  /* any thread may use it at any time */
    BTL_CONTEXT_PRIVATE, /* no lock: one thread at a time uses it, and no other serves it */
};

/** Makes a context outside the pool.
 *
 * Errors: -EMFILE beyond 256 contexts in the module; or the provider's. */
BTL_API int btl_context_create(btl_module *module, enum btl_context_kind kind, btl_context **context);

/** Flushes a context made by btl_context_create, and gives it back to the module whatever the flush returns.
 *
 * Errors: those of btl_flush; -EINVAL for a context of the pool. After -EDEADLK the context is still the caller's. */
BTL_API int btl_context_destroy(btl_context *context);

/** Sends what is packed, takes in what has arrived, and runs handlers and callbacks. It never blocks.
 *
 * Returns how many events there were. Inside a handler or callback of this context it completes operations and serves
 * peers' puts, gets and atomics, but runs no handler.
 *
 * Errors: those that would go to the error handler, while there is none. The context goes on working. */
BTL_API int btl_progress(btl_context *context);

/** Makes progress until `completion` has nothing pending, and returns its status.
 *
 * With a NULL completion it waits for any event or btl_wake, and returns as btl_progress does. It spins for `spin`
 * and then sleeps. A negative `timeout_ms` means no limit. The record's callback must not free it.
 *
 * When a peer fails while the provider holds the caller's buffer, the error returns at once with `pending` above zero:
 * keep the buffer and the record until it drops, which is at close at the latest.
 *
 * Errors: -ETIME when the time ran out; -EDEADLK inside a handler or callback, when the wait needs a handler to run,
 * here or at the peer. */
BTL_API int btl_wait(btl_context *context, struct btl_completion *completion, int timeout_ms);

/** Returns nonzero when `completion` has nothing pending.
 *
 * Unlike reading the field, it is safe beside other threads. It makes no progress, and the progress thread finishes a
 * record only with `progress_handlers`. */
BTL_API int btl_done(const struct btl_completion *completion);

/** Adds one to `pending`, so that the record stays open between posts. */
BTL_API int btl_hold(btl_context *context, struct btl_completion *completion);

/** Takes off what btl_hold added. The record finishes in a later progress, wait or flush. */
BTL_API int btl_release(btl_context *context, struct btl_completion *completion);

/** Waits until all that this context has posted to `endpoint`, or with NULL to anyone, has reached its target.
 *
 * Puts and atomics are then visible, results have landed, messages are in the peer's hands, and their completions
 * have finished.
 *
 * That takes progress at the peer, unless all went by RDMA. It does not wait for a rank to reach its part of a chain or
 * collective.
 *
 * Errors, each reported once: the failure of an operation that had no record to report to; the loss of a peer that had
 * yet to confirm something. Also the status of a failed `endpoint`, unless it closed in good order; and -EDEADLK as
 * for btl_wait. */
BTL_API int btl_flush(btl_context *context, btl_endpoint *endpoint);

/** Does btl_flush, but for no longer than `timeout_ms`. With 0 it only asks, and with a negative one has no limit.
 *
 * Errors: those of btl_flush; -ETIME when the time ran out, which cancels nothing. */
BTL_API int btl_flush_timed(btl_context *context, btl_endpoint *endpoint, int timeout_ms);

/** Calls btl_progress on every context that is neither private nor in another thread's hands. */
BTL_API int btl_module_progress(btl_module *module);

/** Calls btl_flush on every context that is not private, and returns the first error.
 *
 * Errors: also -EDEADLK inside a handler or callback, in a module with threads and several contexts. */
BTL_API int btl_module_flush(btl_module *module, btl_endpoint *endpoint);

/** Says that the program has begun (nonzero) or ended (0) a wait for a message from `endpoint`.
 *
 * Meanwhile the peer owes an answer: it is probed, and `peer_timeout` applies. Such waits are counted, and an end
 * with none begun does nothing. A peer that has been talked to and dies is noticed without this; a silent one is not.
 */
BTL_API int btl_expect(btl_context *context, btl_endpoint *endpoint, int expecting);

/** Names what carries this context's traffic to `endpoint`: "fabric" or "local". Returns NULL after an error. */
BTL_API const char *btl_link_name(btl_context *context, btl_endpoint *endpoint);

/** Ends the current or next btl_wait for any event, and makes the descriptor readable. Any thread may call it. */
BTL_API int btl_wake(btl_context *context);

/** Returns a descriptor for the caller's own poll or epoll. It belongs to the context: never read or close it. */
BTL_API int btl_descriptor(btl_context *context);

/** Checks that it is safe to sleep on the descriptor.
 *
 * It first sends what is packed. After 0, the descriptor becomes readable, on every provider, when there may be work or
 * room for a refused call; call btl_progress then. Poll it level-triggered, and call this before each sleep, with no
 * other call on the context in between.
 *
 * Errors: -EAGAIN when there is work now; -EDEADLK inside a handler or callback. */
BTL_API int btl_arm(btl_context *context);

#endif
