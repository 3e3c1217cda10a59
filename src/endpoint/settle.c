/* What a flush waits for. It marks the present, so that later traffic cannot keep it waiting. */
#include "endpoint/operation.h"
#include <inttypes.h>

/* Walks the unsettled channels, or with an endpoint all channels to it. The body may settle the one in hand. */
#define EACH_CHANNEL(channel, hub, endpoint)                                                                  \
    for (struct channel * (channel) = (endpoint) ? channels_to(hub, endpoint) : (hub)->unsettled, *following; \
         (channel) && (following = (endpoint) ? (channel)->sibling : (channel)->next, true); (channel) = following)

/* Sees to it that all that is on a lane will be acknowledged without delay. */
void channel_ask(struct channel *channel, enum lane lane)
{
    struct outlet *outlet = &channel->outlets[lane];
    if (outlet->first) {
        outlet->last->form |= PACKET_ASKS;
    } else if (outlet->asked < outlet->made && channel_acknowledged(channel, lane) < outlet->made) {
        outlet->asked = outlet->made;
        outlet->bursts = false;
        channel_owe(channel, OWES_QUESTION);
    }
}

static void mark(struct channel *channel)
{
    channel->flush_serial = channel->hub->operation_serial;
    for (enum lane lane = 0; lane < LANE_RESULT; lane++) {
        channel->outlets[lane].flush_mark = channel->outlets[lane].made;
        channel_ask(channel, lane);
    }
}

void hub_begin_flush(struct hub *hub, const struct btl_endpoint *endpoint)
{
    EACH_CHANNEL(channel, hub, endpoint)
    if (channel->is_unsettled && !channel->status)
        mark(channel);
}

/* Results are left out: only the peer waits for those. */
bool channel_is_unconfirmed(const struct channel *channel)
{
    for (enum lane lane = 0; lane < LANE_RESULT; lane++)
        if (channel_acknowledged(channel, lane) < channel->outlets[lane].made)
            return true;
    return false;
}

static bool is_flushed(struct channel *channel)
{
    /* A child has its parent's serial, but stands later in the list. */
    for (const struct operation *operation = channel->operations; operation; operation = operation->next)
        if (operation->serial <= channel->flush_serial && !operation->kind->escapes_flush)
            return false;
    for (enum lane lane = 0; lane < LANE_RESULT; lane++)
        if (channel_acknowledged(channel, lane) < channel->outlets[lane].flush_mark)
            return false;
    return true;
}

static void settle_if_idle(struct channel *channel)
{
    if (channel->operations || channel->error_status || channel_is_unconfirmed(channel))
        return;
    channel->is_unsettled = false;
    DL_DELETE(channel->hub->unsettled, channel);
}

bool hub_is_flushed(struct hub *hub, const struct btl_endpoint *endpoint)
{
    EACH_CHANNEL(channel, hub, endpoint)
    {
        if (!channel->is_unsettled)
            continue;
        if (channel->status || !is_flushed(channel))
            return false;
        settle_if_idle(channel);
    }
    return true;
}

/* Reports the first loss that concerns `endpoint`, or anyone, and forgets those that do. */
static int take_loss(struct hub *hub, const struct btl_endpoint *endpoint)
{
    int status = 0;
    unsigned kept = 0;
    for (unsigned i = 0; i < hub->loss_count; i++) {
        if (endpoint && hub->losses[i].owner != endpoint->owner)
            hub->losses[kept++] = hub->losses[i];
        else if (status == 0)
            status = setback_take(&hub->losses[i]);
        else
            error_format("%s; %s", error_cause(), hub->losses[i].cause);
    }
    hub->loss_count = kept;
    return status;
}

int hub_take_error(struct hub *hub, const struct btl_endpoint *endpoint)
{
    int status = hub->loss_count ? take_loss(hub, endpoint) : 0;
    EACH_CHANNEL(channel, hub, endpoint)
    {
        if (!channel->error_status || channel->status)
            continue;
        if (status == 0)
            status =
                channel->error ? setback_take(channel->error) : fail(channel->error_status, "an operation has failed");
        channel->error_status = 0;
    }
    /* A peer that closed after confirming everything is no error, unless there were too many losses to tell. */
    bool untold = hub->loss_count && hub->losses[hub->loss_count - 1].owner == 0;
    if (status == 0 && endpoint && (untold || load_acquire(&endpoint->status) != -ESHUTDOWN))
        status = endpoint_check(endpoint);
    return status;
}

/* The first packet of a lane that only a handler's return of credit will let leave, or none. */
static uint64_t first_blocked(const struct channel *channel, enum lane lane)
{
    uint64_t sent = channel->outlets[lane].sent;
    /* A local ring is not freed while a handler reads from it. */
    if (lane_has_handlers(lane) && channel->stalled && route_is_local(channel->route))
        return sent;
    return channel->open && lane_has_handlers(lane) ? sent + (uint16_t)(channel->theirs.limit[lane] - (uint16_t)sent)
                                                    : UINT64_MAX;
}

static bool needs_handler(const struct operation *operation)
{
    bool packed = operation->state == OPERATION_WATCHING || operation->state == OPERATION_LEAVING;
    return operation->kind->needs_handler ||
           (packed && operation->sequence >= first_blocked(operation->channel, operation->lane));
}

static const struct btl_completion *completion_of(const struct operation *operation)
{
    while (operation->parent)
        operation = operation->parent;
    return operation->completion;
}

bool hub_needs_handlers(const struct hub *hub, const struct btl_endpoint *endpoint,
                        const struct btl_completion *completion)
{
    EACH_CHANNEL(channel, hub, endpoint)
    {
        for (const struct operation *operation = channel->operations; operation; operation = operation->next)
            if ((!completion || completion_of(operation) == completion) && needs_handler(operation))
                return true;
        for (enum lane lane = 0; lane < LANES && !completion; lane++)
            if (channel->outlets[lane].made > first_blocked(channel, lane))
                return true;
    }
    return false;
}

bool hub_is_drained(const struct hub *hub)
{
    for (const struct channel *channel = hub->unsettled; channel; channel = channel->next) {
        if (channel->queue.first || channel->posted)
            return false;
        for (enum lane lane = 0; lane < LANES; lane++)
            if (channel->outlets[lane].waiting)
                return false;
    }
    return true;
}
