/* Making, finding and freeing channels. */
#include "base/log.h"
#include "endpoint/operation.h"
#include <inttypes.h>
#include <stdlib.h>

struct channel no_channel;

static int cover_endpoint(struct hub *hub, const struct btl_endpoint *endpoint)
{
    if (endpoint->index < hub->endpoints)
        return 0;
    uint32_t count = endpoint->index + endpoint->index / 2 + 8;
    struct peer_channels *table = realloc(hub->by_endpoint, count * sizeof *table);
    if (!table)
        return fail_memory();
    for (uint32_t i = hub->endpoints; i < count; i++)
        table[i] = (struct peer_channels){.home = &no_channel};
    hub->by_endpoint = table;
    hub->endpoints = count;
    return 0;
}

/* Makes sure that there is a free slot. The last is never used, since its id could be NO_CHANNEL. */
static int prepare_slot(struct hub *hub)
{
    if (hub->first_free_slot != NO_CHANNEL)
        return 0;
    if (hub->slot_count == hub->slot_capacity) {
        uint32_t capacity = (uint32_t)min_u64(2 * hub->slot_capacity + 8, SLOT_MASK);
        struct channel_slot *slots = capacity > hub->slot_count ? realloc(hub->slots, capacity * sizeof *slots) : NULL;
        if (!slots)
            return fail_memory();
        hub->slots = slots;
        hub->slot_capacity = capacity;
    }
    hub->slots[hub->slot_count] = (struct channel_slot){.id = hub->slot_count, .next_free = NO_CHANNEL};
    hub->first_free_slot = hub->slot_count++;
    return 0;
}

static int connect_by(struct hub *hub, enum link_kind kind, const struct port_names *names, struct link_route **route)
{
    struct link_port *port = hub->ports[kind];
    int status = port->ops->connect(port, names->bytes[kind], names->sizes[kind], route);
    hub->fabric_routes += status == 0 && kind == LINK_FABRIC;
    return status;
}

static void disconnect(struct hub *hub, struct link_route *route)
{
    if (!route)
        return;
    hub->fabric_routes -= route->ops == hub->node->links[LINK_FABRIC]->ops;
    route->ops->disconnect(route);
}

/* Each side picks its own way, so the two directions may differ. */
static int connect_best(struct hub *hub, const struct btl_endpoint *endpoint, const struct port_names *names,
                        struct link_route **route)
{
    if (hub->ports[LINK_LOCAL] && endpoint_shares_host(endpoint)) {
        int status = connect_by(hub, LINK_LOCAL, names, route);
        if (status != -EHOSTUNREACH)
            return status;
        log_print(LOG_INFO, "proc %" PRIu64 " takes the fabric: %s", endpoint->address.proc, error_cause());
    }
    return connect_by(hub, LINK_FABRIC, names, route);
}

void channel_widen(struct channel *channel)
{
    struct peers *peers = &channel->hub->node->peers;
    unsigned missing = (unsigned)peers->params->credits - channel->window;
    if (load_relaxed(&channel->endpoint->kept)) {
        if (channel->borrowed)
            peers_return_credits(peers, channel->borrowed);
        channel->borrowed = 0;
    } else if (missing) {
        missing = peers_lend_credits(peers, missing);
        channel->borrowed = (uint16_t)(channel->borrowed + missing);
    }
    channel->window = (uint16_t)(channel->window + missing);
    for (enum lane lane = 0; lane < LANES; lane++)
        channel->header.flow.limit[lane] = (uint16_t)(channel->inlets[lane].turn + channel->window);
}

static void enter(struct hub *hub, struct channel *channel)
{
    struct channel_slot *slot = &hub->slots[hub->first_free_slot];
    struct peer_channels *channels = &hub->by_endpoint[channel->endpoint->index];
    hub->first_free_slot = slot->next_free;
    hub->channel_count++;
    slot->channel = channel;
    channel->id = slot->id;
    LL_PREPEND2(channels->first, channel, sibling);
    if (channel->far_context == hub->index % channel->endpoint->address.receivers)
        channels->home = channel;
}

int channel_create(struct hub *hub, struct btl_endpoint *endpoint, unsigned far_context, const struct port_names *names,
                   struct channel **created)
{
    struct channel *channel = calloc(1, sizeof *channel);
    int status = channel ? cover_endpoint(hub, endpoint) : fail_memory();
    if (status == 0)
        status = prepare_slot(hub);
    if (status == 0)
        status = connect_best(hub, endpoint, names, &channel->route);
    if (status != 0) {
        free(channel);
        endpoint_release(endpoint);
        return status;
    }
    const struct link *link = channel->route->port->link;
    channel->endpoint = endpoint;
    channel->hub = hub;
    channel->max_inject = link->max_inject;
    channel->gather = hub->node->params.packing ? link->gather : 0;
    if (link->target_polls && hub->node->params.packing)
        channel->packed_rdma = min_u64(hub->node->params.packed_rdma_limit, hub->node->max_eager);
    channel->header =
        (struct packet_header){.token = endpoint->address.token, .channel = NO_CHANNEL, .version = WIRE_VERSION};
    channel->far_context = (uint16_t)far_context;
    channel->quiet_since = channel->probed_at = hub->awake;
    channel->window = 1;
    channel_widen(channel);
    enter(hub, channel);
    *created = channel;
    return 0;
}

int channel_open_home(struct hub *hub, struct btl_endpoint *endpoint, struct channel **channel)
{
    if (endpoint->peers != &hub->node->peers)
        return fail(-EINVAL, "the endpoint belongs to another module than the context");
    int status = endpoint_check(endpoint);
    if (status < 0)
        return status;
    if (hub->closing)
        return fail(-ESHUTDOWN, "the module is closing");
    unsigned far_context = hub->index % endpoint->address.receivers;
    struct port_names names = address_names(&endpoint->address, far_context);
    endpoint_hold(endpoint);
    status = channel_create(hub, endpoint, far_context, &names, channel);
    if (status < 0)
        return status;
    (*channel)->debts = OWES_HELLO;
    channel_pay_debts(*channel);
    if ((*channel)->debts)
        channel_mark_busy(*channel);
    return endpoint_check(endpoint);
}

int channel_fabric_route(struct channel *channel, struct link_route **route)
{
    const struct link *fabric = channel->hub->node->links[LINK_FABRIC];
    int status = 0;
    if (channel->route->ops == fabric->ops && (!fabric->single_target || channel->far_context == 0)) {
        *route = channel->route;
        return 0;
    }
    if (!channel->target_route) {
        struct port_names names = address_names(&channel->endpoint->address, 0);
        status = connect_by(channel->hub, LINK_FABRIC, &names, &channel->target_route);
    }
    *route = channel->target_route;
    return status;
}

/* It has been cleaned, and stands on none of the hub's lists. */
void channel_destroy(struct channel *channel)
{
    struct hub *hub = channel->hub;
    struct peer_channels *channels = &hub->by_endpoint[channel->endpoint->index];
    struct channel_slot *slot = &hub->slots[channel->id & SLOT_MASK];
    LL_DELETE2(channels->first, channel, sibling);
    if (channels->home == channel)
        channels->home = &no_channel;
    *slot = (struct channel_slot){.id = channel->id + (1U << SLOT_BITS), .next_free = hub->first_free_slot};
    hub->first_free_slot = channel->id & SLOT_MASK;
    hub->channel_count--;
    hub->refusing -= channel->refusal != 0;

    disconnect(hub, channel->target_route);
    disconnect(hub, channel->route);
    peers_return_credits(&hub->node->peers, channel->borrowed);
    endpoint_release(channel->endpoint);
    free(channel->error);
    free(channel);
}
