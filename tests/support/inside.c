#include "inside.h"
#include "module/module.h"
#include "support/harness.h"

struct holdings holdings(void)
{
    const struct hub *hub = &me.context->hub;
    const struct peers *peers = &hub->node->peers;
    struct holdings held = {.channels = hub->channel_count,
                            .fragments = hub->fragments.in_use - (hub->reserve != NULL),
                            .operations = hub->operations,
                            .endpoints = peers->count,
                            .strangers = peers->strangers,
                            .stranger_credits = peers->stranger_credits};
    for (uint32_t i = 0; i < hub->slot_count; i++) {
        const struct channel *channel = hub->slots[i].channel;
        if (channel && !channel->status && !channel->refusal)
            held.credits_given += channel->window;
    }
    return held;
}

void set_peer_timeout(int milliseconds)
{
    me.module->node.params.peer_timeout = (uint64_t)milliseconds * slowness() * MILLISECOND;
}

void poll_provider_for(int milliseconds)
{
    struct link_port *port = me.context->hub.ports[LINK_FABRIC];
    for (double end = now() + milliseconds * 1e-3 * slowness(); now() < end; step(NULL))
        port->ops->poll(port);
}

void close_unheard(void)
{
    MUST(module_destroy(me.module));
    me.module = NULL;
    me.context = NULL;
}
