/* What all of a module's contexts know of one peer. */
#include "base/sized.h"
#include "module/module.h"

static void add_rail(struct btl_endpoint_counters *sums, const struct channel *channel, const struct path *path)
{
    struct btl_rail_counter rail = {.bytes = channel_path_bytes(channel, path)};
    size_t index = 0;
    snprintf(rail.nic, sizeof rail.nic, "%s",
             route_is_local(path->route) ? path->route->link->name : route_describe(path->route).nic);
    while (index < sums->rail_count && strcmp(sums->rails[index].nic, rail.nic) != 0)
        index++;
    if (index == COUNT_OF(sums->rails) || !rail.bytes)
        return;
    rail.bytes += sums->rails[index].bytes;
    sums->rails[index] = rail;
    sums->rail_count += index == sums->rail_count;
}

static void add_channel(struct btl_endpoint_counters *sums, const struct channel *channel)
{
    const struct round_trip *trip = &channel->round_trip;
    const struct operation *operation;
    for (enum lane lane = 0; lane < LANES; lane++) {
        sums->packets_sent += channel->transmit.lanes[lane].sent;
        sums->packets_unconfirmed += channel->transmit.lanes[lane].sent - channel_acknowledged(channel, lane);
    }
    DL_FOREACH(operations_of(channel)->all, operation)
        sums->operations += !operation->parent && !operation->reported;
    sums->packets_queued += channel->transmit.queued;
    sums->bytes_sent += channel->transmit.bytes;
    sums->bytes_received += channel->receive.bytes;
    sums->reconnections += connection_of(channel)->reconnections;
    sums->round_trip = max_u64(sums->round_trip, trip->latest);
    if (trip->least && (!sums->least_round_trip || trip->least < sums->least_round_trip))
        sums->least_round_trip = trip->least;
    for (const struct path *path = paths_of(channel)->all; path < paths_of(channel)->all + paths_of(channel)->count;
         path++)
        add_rail(sums, channel, path);
}

int btl_get_endpoint_counters(btl_endpoint *endpoint, struct btl_endpoint_counters *counters)
{
    REQUIRE_GIVEN(endpoint);
    REQUIRE_GIVEN(counters);
    const struct pool *pool = &CONTAINER_OF(endpoint->peers, struct btl_module, shared.peers)->pool;
    struct btl_endpoint_counters sums = {0};
    for (unsigned i = 0; i < load_acquire(&pool->count); i++) {
        struct btl_context *context = pool->contexts[i];
        enum hold hold = context_visit_patiently(context);
        for (const struct channel *channel = hold == HOLD_NONE ? NULL : channels_to(&context->worker, endpoint);
             channel; channel = channel->lists.sibling)
            add_channel(&sums, channel);
        lock_leave(&context->lock, hold);
    }
    return set_error(sized_write(counters, &sums, sizeof sums));
}
