#include "channel/channel.h"
#include <stdlib.h>

struct channel no_channel;

static int cover_endpoint(struct channel_table *table, const struct btl_endpoint *endpoint)
{
    if (endpoint->index < table->endpoints)
        return 0;
    uint32_t count = endpoint->index + endpoint->index / 2 + 8;
    struct peer_channels *grown = realloc(table->by_endpoint, count * sizeof *grown);
    if (!grown)
        return fail_memory();
    for (uint32_t i = table->endpoints; i < count; i++)
        grown[i] = (struct peer_channels){.home = &no_channel};
    table->by_endpoint = grown;
    table->endpoints = count;
    return 0;
}

int table_add(struct channel_table *table, struct channel *channel)
{
    const struct btl_endpoint *endpoint = channel->endpoint;
    uint32_t index;
    /* The highest index is never used, because its id could be NO_CHANNEL. */
    if (cover_endpoint(table, endpoint) < 0 || ids_add(&table->by_index, channel, CHANNEL_INDEX_MASK, &index) < 0)
        return -ENOMEM;
    channel->id = table->serial++ << CHANNEL_INDEX_BITS | index;
    struct peer_channels *channels = &table->by_endpoint[endpoint->index];
    LL_PREPEND2(channels->first, channel, lists.sibling);
    return 0;
}

void table_set_home(struct channel_table *table, struct channel *channel)
{
    table->by_endpoint[channel->endpoint->index].home = channel;
}

void table_remove(struct channel_table *table, struct channel *channel)
{
    struct peer_channels *channels = &table->by_endpoint[channel->endpoint->index];
    LL_DELETE2(channels->first, channel, lists.sibling);
    if (channels->home == channel)
        channels->home = &no_channel;
    ids_remove(&table->by_index, channel->id & CHANNEL_INDEX_MASK);
}

void table_destroy(struct channel_table *table)
{
    ids_destroy(&table->by_index);
    free(table->by_endpoint);
}
