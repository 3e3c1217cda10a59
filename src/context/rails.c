/* btl_describe_rail: the paths of a context's channel to a peer, as the program sees them. */
#include "base/sized.h"
#include "context/context.h"

static enum btl_rail_state state_of(const struct path *path)
{
    if (path->state == PATH_UP)
        return path->is_active ? BTL_RAIL_ACTIVE : BTL_RAIL_STANDBY;
    return path->has_answered ? BTL_RAIL_DOWN : BTL_RAIL_UNPROVEN;
}

static int describe(const struct channel *channel, size_t index, struct btl_rail *rail)
{
    _Static_assert(sizeof rail->nic == LINK_TEXT_SIZE, "the link fills the texts in");
    size_t count = route_is_local(channel->route) ? 0 : paths_of(channel)->count;
    if (index >= count)
        return fail(-ENOENT, "there are only %zu rails to that peer", count);
    const struct path *path = &paths_of(channel)->all[index];
    rail->state = state_of(path);
    rail->bytes = path->bytes;
    struct route_text text = route_describe(path->route);
    memcpy(rail->nic, text.nic, sizeof rail->nic);
    memcpy(rail->address, text.ours, sizeof rail->address);
    memcpy(rail->peer_address, text.theirs, sizeof rail->peer_address);
    return 0;
}

int btl_describe_rail(btl_context *context, btl_endpoint *endpoint, size_t index, struct btl_rail *rail)
{
    REQUIRE_GIVEN(context);
    REQUIRE_GIVEN(endpoint);
    REQUIRE_GIVEN(rail);
    struct btl_rail ours = {0};
    struct channel *channel;
    enum hold hold = lock_take(&context->lock);
    int status = channel_home(&context->worker, endpoint, &channel);
    if (status == 0)
        status = describe(channel, index, &ours);
    lock_leave(&context->lock, hold);
    return set_error(status < 0 ? status : sized_write(rail, &ours, sizeof ours));
}
