/* What a context is waiting for, for people. */
#include "endpoint/operation.h"
#include <inttypes.h>

static void dump_lane(const struct channel *channel, enum lane lane, FILE *stream)
{
    static const char *const names[] = {"request", "reply", "operation", "result"};
    const struct outlet *outlet = &channel->outlets[lane];
    const struct inlet *inlet = &channel->inlets[lane];
    if (!outlet->made && !inlet->expected && lane != LANE_REQUEST)
        return;
    fprintf(stream, "    %-9s credits %u, queued %u, sent %" PRIu64 ", unconfirmed %" PRIu64 ", arrivals unread %u%s\n",
            names[lane], (uint16_t)(channel->theirs.limit[lane] - (uint16_t)outlet->sent), outlet->waiting,
            outlet->sent, outlet->sent - channel_acknowledged(channel, lane), (uint16_t)(inlet->expected - inlet->turn),
            inlet->held && inlet->expected == inlet->turn ? ", and later ones that came early" : "");
}

static void dump_channel(const struct channel *channel, FILE *stream)
{
    static const char *const states[] = {
        [OPERATION_NEW] = "is new",
        [OPERATION_QUEUED] = "is queued",
        [OPERATION_WATCHING] = "awaits its acknowledgement",
        [OPERATION_LEAVING] = "has yet to leave",
        [OPERATION_AWAITING] = "awaits the peer's answer",
        [OPERATION_POSTED] = "is with the provider",
        [OPERATION_PARENT] = "awaits its pieces",
    };
    const char *state = channel->status ? strerror(-channel->status) : channel->open ? "open" : "connecting";
    fprintf(stream, "  proc %" PRIu64 " context %u, %s link: %s%s, silent for %" PRIu64 " ms\n",
            channel->endpoint->address.proc, channel->far_context, channel->route->port->link->name, state,
            channel->stalled ? ", the link refuses" : "", (channel->hub->awake - channel->quiet_since) / 1000000);
    for (enum lane lane = 0; lane < LANES; lane++)
        dump_lane(channel, lane, stream);
    const struct operation *oldest = channel->operations;
    if (oldest)
        fprintf(stream, "    %u operations pending; the oldest, a %s, %s\n", channel->operation_count,
                oldest->kind->name, states[oldest->state]);
}

void hub_dump(struct hub *hub, FILE *stream)
{
    fprintf(stream, "context %u: %u channels, %zu fragments and %u operations in use\n", hub->index, hub->channel_count,
            hub->fragments.in_use - (hub->reserve != NULL), hub->operations);
    for (uint32_t i = 0; i < hub->slot_count; i++)
        if (hub->slots[i].channel)
            dump_channel(hub->slots[i].channel, stream);
}
