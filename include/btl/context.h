/* Contexts: progress, waiting and flushing.
 *
 * Requests arrive at a module's receivers: the first `receivers` contexts of its pool, which are also the first to be
 * bound to threads. Context i sends to the peer's receiver (i + p) mod `receivers`, where p is our proc or, after
 * btl_connect, a number that the listener gives out in turn. Progress, a wait and the descriptor of any context also
 * cover the receivers that no thread attends.
 *
 * In a module with threads, a context that its thread leaves unattended is served by the others, so handlers and
 * callbacks may run on any thread that calls progress. Those of one context never run at the same time. A call on
 * another context waits for that one's handler to return, so two handlers must not use each other's.
 *
 * A background thread serves any context that has had no progress for `progress_tick`, so what was accepted moves on
 * while the program computes. Unless `progress_handlers` is set it runs no handler, callback or reduction of the
 * program's, and finishes no completion. With `progress_thread=off` nothing moves outside the program's calls.
 *
 * A handler or callback must return. A C++ exception that leaves one ends in std::terminate, and its thread must not be
 * cancelled or exit inside it. Callbacks nest at most 16 deep: progress inside the deepest finishes no completion. */
#ifndef BTL_CONTEXT_H
#define BTL_CONTEXT_H

#include <btl/types.h>

/** Gives the calling thread's context, binding one from the module's pool on first use.
 *
 * The context belongs to the module: never destroy it. When the thread exits, what it posted is sent on its way and the
 * context returns to the pool. With more threads than `contexts`, threads share contexts.
 *
 * Returns the context; or NULL for a NULL module or when memory has run out. */
BTL_API btl_context *btl_context_current(btl_module *module);

/** Kinds of context that a program makes itself. Both receive replies, but no requests. */
enum btl_context_kind {
    BTL_CONTEXT_SHARED,  /* any thread may use it at any time */
    BTL_CONTEXT_PRIVATE, /* one thread at a time uses it, and no other runs its handlers or callbacks */
};

/** Makes a context outside the pool.
 *
 * `*context` is the caller's until btl_context_destroy or btl_close. It receives replies, but no requests. The
 * completions of a private context finish only in its user's progress.
 *
 * Errors: -EMFILE beyond 256 contexts in the module, or when descriptors have run out; -ESHUTDOWN during btl_close; or
 * the provider's error. */
BTL_API int btl_context_create(btl_module *module, enum btl_context_kind kind, btl_context **context);

/** Flushes a context made by btl_context_create, and gives it back to the module whatever the flush returns.
 *
 * Errors: those of btl_flush; -EINVAL for a context of the pool. After -EDEADLK the context is still the caller's. */
BTL_API int btl_context_destroy(btl_context *context);

/** Sets `pack_delay` for one context, in nanoseconds, and sends what is packed there.
 *
 * Above 0, a packet of messages or puts stays open across btl_progress while the program keeps sending. It leaves when
 * it is full, at any wait or flush on the context, after a few polls with no send between them, or at the first poll
 * after the delay. If the program stops calling, the background thread sends it. The first record to a peer after a
 * quiet spell still leaves at once, and nothing is delayed to a peer while some completion waits for it.
 *
 * Errors: -EINVAL for more than a minute. */
BTL_API int btl_set_pack_delay(btl_context *context, uint64_t nanoseconds);

/** Sends what is packed, whatever `pack_delay` says.
 *
 * Make it before computing, to spare the packets a wait of `progress_tick`. It takes nothing in and runs no handler, so
 * it costs little. What the link or the peer cannot take yet leaves in later progress. */
BTL_API int btl_push(btl_context *context);

/** Sends what is packed, takes in what has arrived, and runs handlers and callbacks.
 *
 * With `pack_delay`, packets that have room stay open; see btl_set_pack_delay. Calls that come within 2 us of each
 * other and find nothing may then share one poll, unless the program has pushed since it last posted.
 *
 * The call never blocks, but a loop of calls that find nothing yields a core that others need. Inside a handler or
 * callback of this context it completes operations and serves peers' puts, gets and atomics, but runs no handler.
 *
 * Returns the number of events, which may be 0, or a negative errno.
 *
 * Errors: those that would go to the error handler, while there is none; see btl_set_error_handler. The context goes on
 * working. */
BTL_API int btl_progress(btl_context *context);

/** Makes progress until a completion has nothing pending, or until any event.
 *
 * `completion` must belong to `context`, and its callback must not free it. With a NULL `completion` the call waits for
 * any event or btl_wake, and after -EAGAIN also for room to try again. It polls for up to `spin` and then sleeps.
 * `timeout_ms` is in milliseconds, and a negative one means no limit. Any number of threads may wait on one context.
 *
 * A signal does not end the wait. Outside handlers and callbacks the call is a cancellation point: the context stays
 * usable, and the operations go on, so their buffers and `completion` must outlive the thread.
 *
 * When a peer fails while the provider holds the caller's buffer, the error returns at once with `pending` above zero:
 * keep the buffer and the completion until `pending` drops, which is at close at the latest. That does not happen on
 * tcp, net and verbs, or with `abortable`.
 *
 * Returns the completion's `status`; with a NULL `completion`, what btl_progress would; or an error below.
 *
 * Errors: -ETIME when the time ran out, which cancels nothing; -EDEADLK inside a handler or callback, when `completion`
 * is NULL, the wait needs a handler to run, here or at the peer, or callbacks are nested 16 deep.
 *
 * Example:
 *     struct btl_completion done = {0};
 *     status = btl_get(context, endpoint, buffer, size, address, key, 0,
 *                      &done);
 *     if (status == 0)
 *         while ((status = btl_wait(context, &done, 1000)) == -ETIME)
 *             fprintf(stderr, "still waiting\n");
 */
BTL_API int btl_wait(btl_context *context, struct btl_completion *completion, int timeout_ms);

/** Tests whether a completion has nothing pending.
 *
 * Unlike reading `pending`, this is safe beside other threads. It makes no progress, and the background thread finishes
 * a completion only with `progress_handlers`.
 *
 * Returns 1 when nothing is pending, and the completion's `status` then holds the outcome; 0 while something is; or
 * -EINVAL for NULL. */
BTL_API int btl_done(const struct btl_completion *completion);

/** Keeps a completion from finishing between posts.
 *
 * The call adds one to `pending`, so that the callback cannot run when the first of several operations ends before the
 * last is posted. `context` is the one on which they are posted. Each hold needs one btl_release.
 *
 * Example:
 *     btl_hold(context, completion);
 *     for (size_t i = 0; i < count && status == 0; i++)
 *         while ((status = btl_put(context, endpoints[i], buffer, size,
 *                                  addresses[i], keys[i], 0,
 *                                  completion)) == -EAGAIN)
 *             btl_progress(context);
 *     btl_release(context, completion);
 */
BTL_API int btl_hold(btl_context *context, struct btl_completion *completion);

/** Undoes one btl_hold.
 *
 * Once its operations have ended too, the completion finishes in a later progress, wait or flush of `context`.
 *
 * Errors: -EINVAL when the completion is not held. */
BTL_API int btl_release(btl_context *context, struct btl_completion *completion);

/** Cancels the operations of a completion.
 *
 * Each ends once, with -ECANCELED, and the completion finishes in a later progress call with no help from the peers.
 * Its buffers are the caller's after that. A receiver that is copying a large send finds that out, and drops the bytes.
 * An operation may still take effect, a message whole or not at all and a put in any part, and a later flush waits for
 * that. The peers stay, and other operations go on, though on tcp, net and verbs the call may break and remake the
 * connection to get a buffer back. Chains and collectives are not affected; see btl_chain_cancel.
 *
 * On other providers a put, get or receive that has begun ends only when the provider ends it, and the completion
 * finishes then. The parameter `abortable` rules that out.
 *
 * Example:
 *     if (btl_wait(context, completion, 1000) == -ETIME) {
 *         btl_cancel(context, completion);
 *         status = btl_wait(context, completion, -1);
 *     }
 */
BTL_API int btl_cancel(btl_context *context, struct btl_completion *completion);

/** Waits until all that a context has posted to a peer has reached its target.
 *
 * A NULL `endpoint` stands for every peer. On return, puts and atomics are visible, the results of gets and atomics
 * have arrived, messages are in the peer's hands, and their completions have finished. Handlers and callbacks run
 * meanwhile.
 *
 * A flush does not wait for the peer's handlers, nor for a rank to reach its part of a chain or collective.
 *
 * Errors, each reported once: the failure of an operation that had no completion to report to; the loss of a peer that
 * had yet to confirm something. Also the status of a failed `endpoint`, unless it closed in good order; and -EDEADLK
 * inside a handler or callback, when the flush needs a handler to run.
 *
 * Example:
 *     status = btl_put(context, endpoint, buffer, size, address, key, 0,
 *                      NULL);
 *     if (status == 0)
 *         status = btl_flush(context, endpoint);
 */
BTL_API int btl_flush(btl_context *context, btl_endpoint *endpoint);

/** Does btl_flush with a time limit.
 *
 * `timeout_ms` is in milliseconds. With 0 the call only tests, and with a negative one it has no limit.
 *
 * Errors: those of btl_flush; -ETIME when the time ran out, which cancels nothing, so buffers stay in use. */
BTL_API int btl_flush_timed(btl_context *context, btl_endpoint *endpoint, int timeout_ms);

/** Does btl_flush without waiting.
 *
 * `completion` finishes, and has the flush's error, when all that `context` had posted to the peer has reached it. What
 * is posted later does not hold it up. A NULL `endpoint` stands for every peer. */
BTL_API int btl_flush_start(btl_context *context, btl_endpoint *endpoint, struct btl_completion *completion);

/** Calls btl_progress on every context that is neither private nor in another thread's hands.
 *
 * Returns the sum of their events, or a negative errno.
 *
 * Errors: those of btl_progress. */
BTL_API int btl_module_progress(btl_module *module);

/** Calls btl_flush on every context that is not private.
 *
 * A NULL `endpoint` stands for every peer. An error on one context does not keep the others from being flushed.
 *
 * Errors: the first that btl_flush gives; -EDEADLK inside a handler or callback, in a module with threads and several
 * contexts. */
BTL_API int btl_module_flush(btl_module *module, btl_endpoint *endpoint);

/** Says that the program has begun or ended a wait for a message from a peer.
 *
 * `expecting` is nonzero to begin and 0 to end. Meanwhile the peer owes an answer: it is probed, and `peer_timeout`
 * applies. Such waits are counted, and an end with none begun does nothing. Without this call, a peer that has been
 * talked to and dies is noticed, but one that only falls silent is not.
 *
 * Errors: when beginning, the status of a failed peer. */
BTL_API int btl_expect(btl_context *context, btl_endpoint *endpoint, int expecting);

/** Names the link that carries a context's traffic to a peer.
 *
 * Returns the constant string "fabric" or "local"; or NULL after an error, such as a failed peer. */
BTL_API const char *btl_link_name(btl_context *context, btl_endpoint *endpoint);

/** How a rail to a peer stands. */
enum btl_rail_state {
    BTL_RAIL_UNPROVEN, /* the peer has never answered on it; it may not have been tried */
    BTL_RAIL_ACTIVE,   /* it carries traffic */
    BTL_RAIL_STANDBY,  /* it works, and takes over if an active one fails */
    BTL_RAIL_DOWN,     /* it has worked, and is being tried again */
};

/** One way from a NIC of ours to one of a peer's. */
struct btl_rail {
    size_t size;
    char nic[64];          /* our NIC's name */
    char address[64];      /* its IP address, or its number where it has none */
    char peer_address[64]; /* likewise, with the peer's port */
    uint64_t bytes;        /* that the provider has put and got on it for this context, large receives included */
    enum btl_rail_state state;
};

/** Describes the rail at `index`, counted from 0, among this context's to a peer. The best come first.
 *
 * Set `rail->size` first. Like a send, the call begins to connect if the context has not talked to the peer. A peer on
 * the local link has no rails.
 *
 * Errors: -ENOENT past the last rail; the status of a failed peer.
 *
 * Example:
 *     struct btl_rail rail = {.size = sizeof rail};
 *     for (size_t i = 0;
 *          btl_describe_rail(context, endpoint, i, &rail) == 0; i++)
 *         if (rail.state == BTL_RAIL_ACTIVE)
 *             printf("%s to %s\n", rail.nic, rail.peer_address);
 */
BTL_API int btl_describe_rail(btl_context *context, btl_endpoint *endpoint, size_t index, struct btl_rail *rail);

/** Wakes a thread that waits for any event on a context.
 *
 * The call ends the current or next btl_wait with a NULL completion, and makes the descriptor of btl_descriptor
 * readable. It does not end a wait for a completion. Any thread may call it. */
BTL_API int btl_wake(btl_context *context);

/** Gives a file descriptor for the caller's own poll or epoll.
 *
 * The descriptor belongs to the context: never read or close it. Call btl_arm before each sleep on it.
 *
 * Returns the descriptor, which is the same on every call, or a negative errno.
 *
 * Errors: those of epoll_create1(2) and timerfd_create(2). */
BTL_API int btl_descriptor(btl_context *context);

/** Checks that it is safe to sleep on a context's descriptor.
 *
 * The call first sends what is packed. After 0, the descriptor of btl_descriptor becomes readable, on every provider,
 * when there may be work or room for a refused call; call btl_progress then. Poll it level-triggered, and call btl_arm
 * before each sleep, with no other call on the context in between.
 *
 * Errors: -EAGAIN when there is work now; -EDEADLK inside a handler or callback.
 *
 * Example:
 *     struct pollfd file = {btl_descriptor(context), POLLIN, 0};
 *     while (btl_progress(context) >= 0)
 *         if (btl_arm(context) == 0)
 *             poll(&file, 1, -1);
 */
BTL_API int btl_arm(btl_context *context);

#endif
