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
    completion_add(completion, 1);
    completion->private_flags += COMPLETION_HOLD;
    lock_leave(&context->lock, hold);
    return 0;
}

int btl_release(btl_context *context, struct btl_completion *completion)
{
    REQUIRE_GIVEN(context);
    REQUIRE_GIVEN(completion);
    enum hold hold = lock_take(&context->lock);
    bool held = completion->private_flags >= COMPLETION_HOLD;
    if (held) {
        completion->private_flags -= COMPLETION_HOLD;
        completion_end(&context->hub, completion, 0);
        context_rouse(context, true);
    }
    lock_leave(&context->lock, hold);
    REQUIRE(held, "the completion is not held; call btl_hold first");
    return 0;
}

int btl_expect(btl_context *context, btl_endpoint *endpoint, int expecting)
{
    REQUIRE_GIVEN(context);
    REQUIRE_GIVEN(endpoint);
    enum hold hold = lock_take(&context->lock);
    struct channel *channel = channel_peek(&context->hub, endpoint);
    int status = 0;
    if (expecting && (status = channel_home(&context->hub, endpoint, &channel)) == 0)
        channel->expecting++;
    else if (!expecting && channel->endpoint == endpoint && channel->expecting)
        channel->expecting--;
    lock_leave(&context->lock, hold);
    return blame(status);
}

const char *btl_link_name(btl_context *context, btl_endpoint *endpoint)
{
    struct channel *channel;
    if (!context || !endpoint) {
        blame(fail(-EINVAL, "%s is NULL", context ? "endpoint" : "context"));
        return NULL;
    }
    enum hold hold = lock_take(&context->lock);
    const char *name =
        blame(channel_home(&context->hub, endpoint, &channel)) < 0 ? NULL : channel->route->port->link->name;
    lock_leave(&context->lock, hold);
    return name;
}
