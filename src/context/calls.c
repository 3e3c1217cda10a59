/* The small calls on a context. */
#include "context/context.h"

int btl_done(const struct btl_completion *completion)
{
    REQUIRE_GIVEN(completion);
    return __atomic_load_n(&completion->pending, __ATOMIC_ACQUIRE) == 0;
}

int btl_hold(btl_context *context, struct btl_completion *completion)
{
    REQUIRE_GIVEN(context);
    REQUIRE_GIVEN(completion);
    enum hold hold = lock_take(&context->lock);
    completion_hold(completion);
    lock_leave(&context->lock, hold);
    return 0;
}

int btl_release(btl_context *context, struct btl_completion *completion)
{
    REQUIRE_GIVEN(context);
    REQUIRE_GIVEN(completion);
    enum hold hold = lock_take(&context->lock);
    bool held = completion_release(&context->worker, completion, 0);
    if (held)
        context_rouse(context, true);
    lock_leave(&context->lock, hold);
    REQUIRE(held, "the completion is not held; call btl_hold first");
    return 0;
}

int btl_push(btl_context *context)
{
    REQUIRE_GIVEN(context);
    enum hold hold = lock_take(&context->lock);
    worker_push(&context->worker);
    context->idling.pushed_posts = worker_posts(&context->worker);
    context_end_rest(context);
    lock_leave(&context->lock, hold);
    return 0;
}

int btl_cancel(btl_context *context, struct btl_completion *completion)
{
    REQUIRE_GIVEN(context);
    REQUIRE_GIVEN(completion);
    enum hold hold = lock_take(&context->lock);
    if (completion->pending)
        worker_cancel(&context->worker, completion);
    context_rouse(context, true);
    lock_leave(&context->lock, hold);
    return 0;
}

int btl_expect(btl_context *context, btl_endpoint *endpoint, int expecting)
{
    REQUIRE_GIVEN(context);
    REQUIRE_GIVEN(endpoint);
    enum hold hold = lock_take(&context->lock);
    struct channel *channel = channel_peek(&context->worker, endpoint);
    int status = expecting ? channel_home(&context->worker, endpoint, &channel) : 0;
    if (status == 0 && channel->endpoint == endpoint)
        channel_expect(channel, expecting);
    lock_leave(&context->lock, hold);
    return set_error(status);
}

const char *btl_link_name(btl_context *context, btl_endpoint *endpoint)
{
    struct channel *channel;
    if (!context || !endpoint) {
        set_error(fail(-EINVAL, "%s is NULL", context ? "endpoint" : "context"));
        return NULL;
    }
    enum hold hold = lock_take(&context->lock);
    const char *name =
        set_error(channel_home(&context->worker, endpoint, &channel)) < 0 ? NULL : channel->route->link->name;
    lock_leave(&context->lock, hold);
    return name;
}

int btl_set_pack_delay(btl_context *context, uint64_t nanoseconds)
{
    REQUIRE_GIVEN(context);
    REQUIRE(nanoseconds <= LONGEST_PACK_DELAY, "the delay is longer than a minute");
    enum hold hold = lock_take(&context->lock);
    worker_set_delay(&context->worker, nanoseconds);
    worker_push(&context->worker);
    lock_leave(&context->lock, hold);
    return 0;
}
