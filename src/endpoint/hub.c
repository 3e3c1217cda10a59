/* Opening and closing a hub, and serving its busy channels. */
#include "endpoint/operation.h"
#include <stdlib.h>

void hub_refill_reserve(struct hub *hub)
{
    if ((hub->reserve = fragment_take(&hub->fragments)))
        hub->answer_room = (unsigned)hub->node->params.backlog + 1;
}

int hub_open(struct hub *hub, struct node *node, unsigned index)
{
    hub->node = node;
    hub->index = index;
    hub->token = node->token;
    hub->round = 1;
    hub->first_free_slot = NO_CHANNEL;
    /* The reserve is not the program's to count on. */
    fragment_pool_init(&hub->fragments, node->links[LINK_FABRIC], node->params.fragments + 1);
    for (size_t kind = 0; kind < LINK_KINDS && node->links[kind]; kind++) {
        int status = node->links[kind]->ops->open_port(node->links[kind], index, &hub->ports[kind]);
        if (status < 0)
            return status;
        hub->ports[kind]->deliver = node->links[kind]->admits ? hub_deliver_admitted : hub_deliver;
        hub->ports[kind]->owner = hub;
    }
    hub_refill_reserve(hub);
    return hub->reserve ? 0 : -ENOMEM;
}

struct port_names hub_names(const struct hub *hub)
{
    struct port_names names = {0};
    for (size_t kind = 0; kind < LINK_KINDS && hub->ports[kind]; kind++) {
        names.bytes[kind] = hub->ports[kind]->name;
        names.sizes[kind] = hub->ports[kind]->name_size;
    }
    return names;
}

/* A handler or callback further up may be using the channel, so it is freed only by the outermost progress call. */
static bool retire(struct channel *channel)
{
    if (channel->posted || channel->is_holding || channel->tenants)
        return false;
    if (channel->hub->depth > 1)
        return true;
    channel_destroy(channel);
    return false;
}

static unsigned pump_all(struct channel *channel)
{
    unsigned count = 0;
    for (enum lane lane = LANES; channel->waiting && lane-- > 0;)
        if (channel->outlets[lane].first)
            count += channel_pump(channel, lane);
    return count;
}

/* Returns whether to try again. What waits for the peer is marked busy again when that is heard from. */
static bool serve(struct channel *channel, bool *moved)
{
    channel->stalled = false;
    if (unlikely(channel->debts & (OWES_HELLO | OWES_WELCOME)))
        channel_pay_debts(channel);
    /* Packets first, since an operation may begin with a long copy that the peer need not wait for. */
    bool stalled = channel->stalled;
    *moved |= pump_all(channel) != 0;
    for (unsigned sent = 1; unlikely(channel->queue.first) && sent; *moved |= sent != 0) {
        stalled |= channel->stalled;
        operations_start(channel);
        stalled |= channel->stalled;
        sent = pump_all(channel);
    }
    stalled |= channel->stalled;
    if (channel->debts && !channel->status)
        channel_pay_debts(channel);
    channel->stalled |= stalled;
    return channel->stalled || channel->status || channel->yielded ||
           (channel->debts & (channel->open ? UINT8_MAX : OWES_HELLO | OWES_WELCOME));
}

bool hub_serve(struct hub *hub)
{
    struct channel *channel = hub->busy, *following;
    bool moved = false;
    hub->busy = NULL;
    /* The channel in hand stays marked, so that nothing it does puts it on the new list twice. */
    for (; channel; channel = following) {
        following = channel->next_busy;
        bool again;
        if (unlikely(channel->status)) {
            moved |= !channel->cleaned;
            if (!channel->cleaned)
                channel_clean(channel);
            channel->is_busy = false;
            again = retire(channel);
        } else {
            channel->yielded = false;
            again = serve(channel, &moved);
            moved |= channel->yielded;
            channel->is_busy = false;
        }
        if (again)
            channel_mark_busy(channel);
    }
    hub->stirred |= moved;
    return moved;
}

void hub_close_ports(struct hub *hub)
{
    for (size_t kind = 0; kind < LINK_KINDS; kind++) {
        if (hub->ports[kind])
            hub->ports[kind]->ops->close_port(hub->ports[kind]);
        hub->ports[kind] = NULL;
    }
}

/* With the ports closed, what the link never gave back is ours again. */
static void finish_posted(struct channel *channel)
{
    int status = endpoint_explain(channel->endpoint);
    while (channel->operations)
        operation_finish(channel->operations->prev, status);
}

void hub_abandon(struct hub *hub)
{
    for (uint32_t i = 0; i < hub->slot_count; i++) {
        struct channel *channel = hub->slots[i].channel;
        if (!channel)
            continue;
        channel_fail(channel, fail(-ESHUTDOWN, "our own module has closed"));
        if (!channel->cleaned)
            channel_clean(channel);
        finish_posted(channel);
        channel_drop_parcels(channel, true);
    }
    hub->holding = NULL;
}

void hub_close(struct hub *hub)
{
    for (uint32_t i = 0; i < hub->slot_count; i++) {
        struct channel *channel = hub->slots[i].channel;
        while (channel && channel->tenants)
            channel->tenants->evict(channel->tenants);
        if (channel)
            channel_destroy(channel);
    }
    operations_free(hub);
    fragment_pool_destroy(&hub->fragments);
    free(hub->slots);
    free(hub->by_endpoint);
}
