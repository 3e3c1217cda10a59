/* The calls that flush. operation/flush.c knows what a flush waits for. */
#include "context/context.h"

static int check_flushed(struct btl_context *context, struct wait *wait)
{
    struct worker *worker = &context->worker;
    const struct btl_endpoint *endpoint = wait->data;
    if (!worker_is_flushed(worker, endpoint))
        return wait_is_nested(context, wait) && worker_needs_handlers(worker, endpoint, NULL) ? wait_refuse_deadlock()
                                                                                              : 0;
    /* Another thread's turn may have ended operations and left their completions queued. */
    if (unlikely(finished_of(worker)->programs.first))
        context_turn(context, TURN_USUAL, &(unsigned){0});
    worker_fence_stores(worker);
    int status = worker_take_flush_error(worker, endpoint);
    return status < 0 ? status : 1;
}

int context_flush(struct btl_context *context, struct btl_endpoint *endpoint, uint64_t deadline)
{
    if (endpoint && endpoint->peers != &context->worker.shared->peers)
        return fail(-EINVAL, "the endpoint belongs to another module than the context");
    enum hold hold = lock_take(&context->lock);
    worker_begin_flush(&context->worker, endpoint);
    lock_leave(&context->lock, hold);
    /* The endpoint is held, or it could be freed during the wait: a stranger that fails, or one that a
     * handler deletes. */
    if (endpoint)
        endpoint_hold(endpoint);
    int status = context_wait(context, &(struct wait){.check = check_flushed, .deadline = deadline, .data = endpoint});
    if (endpoint)
        endpoint_release(endpoint);
    return status;
}

static NOINLINE int flush_slowly(btl_context *context, btl_endpoint *endpoint)
{
    return set_error_in("btl_flush",
                        context ? context_flush(context, endpoint, NEVER) : fail(-EINVAL, "context is NULL"));
}

int btl_flush(btl_context *context, btl_endpoint *endpoint)
{
    return context && context_flush_at_once(context, endpoint) ? 0 : flush_slowly(context, endpoint);
}

int btl_flush_timed(btl_context *context, btl_endpoint *endpoint, int timeout_ms)
{
    REQUIRE_GIVEN(context);
    return set_error(context_flush(context, endpoint, deadline_after_ms(timeout_ms)));
}

int btl_flush_start(btl_context *context, btl_endpoint *endpoint, struct btl_completion *completion)
{
    REQUIRE_GIVEN(context);
    REQUIRE_GIVEN(completion);
    struct worker *worker = &context->worker;
    REQUIRE(!endpoint || endpoint->peers == &worker->shared->peers,
            "the endpoint belongs to another module than the context");
    enum hold hold = lock_take(&context->lock);
    completion_hold(completion);
    worker_fence_stores(worker);
    int status = worker_start_flush(worker, endpoint, completion);
    completion_release(worker, completion, status < 0 ? status : worker_take_flush_error(worker, endpoint));
    lock_leave(&context->lock, hold);
    return btl_push(context);
}
