/* What becomes of a channel whose peer is lost. */
#include "base/host.h"
#include "endpoint/lone.h"
#include "endpoint/operation.h"
#include <stdlib.h>

enum { HELLO_RETRIES = 2 };

void setback_keep(struct setback *setback, int status, uint64_t owner)
{
    setback->status = status;
    setback->owner = owner;
    if (error_cause() != setback->cause)
        snprintf(setback->cause, sizeof setback->cause, "%s", error_cause());
}

int setback_take(struct setback *setback)
{
    int status = setback->status;
    setback->status = 0;
    return fail(status, "%s", setback->cause);
}

int hub_explain(const struct hub *hub, int status)
{
    if (status == hub->latest.status)
        return fail(status, "%s", hub->latest.cause);
    return fail(status, "an operation has failed: %s", strerror(-status));
}

static void keep_loss(struct channel *channel, int status)
{
    struct hub *hub = channel->hub;
    uint64_t owner = channel->endpoint->owner;
    for (unsigned i = 0; i < hub->loss_count; i++)
        if (hub->losses[i].owner == owner)
            return;
    if (hub->loss_count < HUB_LOSSES)
        setback_keep(&hub->losses[hub->loss_count++], status, owner);
    else
        hub->losses[HUB_LOSSES - 1].owner = 0;
}

void channel_keep_error(struct channel *channel, int status)
{
    channel->hub->events++;
    if (channel->status) {
        keep_loss(channel, status);
        return;
    }
    channel_mark_unsettled(channel);
    if (channel->error_status)
        return;
    channel->error_status = status;
    if (channel->error || (channel->error = malloc(sizeof *channel->error)))
        setback_keep(channel->error, status, 0);
}

void channel_fail(struct channel *channel, int status)
{
    if (channel->status)
        return;
    endpoint_fail(channel->endpoint, status);
    channel->status = load_acquire(&channel->endpoint->status);
    channel->heap_size = 0;
    channel->open = false;
    channel_allow_lone(channel);
    for (enum lane lane = 0; lane < LANES; lane++)
        channel->outlets[lane].cursor = channel->outlets[lane].end = 0;
    channel_mark_busy(channel);
}

static bool is_cut(int status)
{
    return status == -ECANCELED || status == -ECONNRESET || status == -ENOTCONN || status == -ECONNABORTED ||
           status == -EPIPE;
}

void channel_fail_link(struct channel *channel, int status)
{
    const struct btl_endpoint *endpoint = channel->endpoint;
    bool broken = is_cut(status) || status == -ECONNREFUSED || status == -ENOENT || status == -EHOSTUNREACH ||
                  (endpoint_shares_host(endpoint) && process_has_exited(endpoint->address.pid));
    channel_fail(channel, broken ? -ECONNRESET : status == -ENOMEM ? status : -EIO);
}

/* When two peers connect at once, tcp may keep the connection that the other has dropped. Only a first hello can be on
 * it, and the watch says that again; at once, it would meet the same connection. */
void channel_lose_packet(struct channel *channel, const struct packet_header *header, int status)
{
    if (header->channel != NO_CHANNEL || !is_cut(status) || channel->lost_hellos++ >= HELLO_RETRIES)
        channel_fail_link(channel, status);
}

void channel_clean(struct channel *channel)
{
    struct hub *hub = channel->hub;
    channel->cleaned = true;
    channel->debts = 0;
    if (channel_is_unconfirmed(channel)) {
        int status = endpoint_explain(channel->endpoint);
        error_format("%s, and has not confirmed all that was sent to it", error_cause());
        keep_loss(channel, status);
    } else if (channel->error_status) {
        keep_loss(channel, channel->error ? setback_take(channel->error) : channel->error_status);
    }
    operations_fail(channel);
    for (enum lane lane = 0; lane < LANES; lane++) {
        struct outlet *outlet = &channel->outlets[lane];
        for (; outlet->first; outlet->waiting--) {
            struct fragment *fragment = outlet->first;
            outlet->first = fragment->next;
            fragment_release(fragment);
        }
    }
    channel->waiting = 0;
    channel_drop_parcels(channel, false);
    if (channel->is_unsettled)
        DL_DELETE(hub->unsettled, channel);
    channel->is_unsettled = false;
    if (hub->node->channel_lost && !channel->refusal)
        hub->node->channel_lost(channel);
}

void hub_notice_failures(struct hub *hub)
{
    hub->failures_seen = atomic_load(&hub->node->peers.failures);
    for (uint32_t i = 0; i < hub->slot_count; i++) {
        struct channel *channel = hub->slots[i].channel;
        int status = channel ? load_acquire(&channel->endpoint->status) : 0;
        if (status && status != -ESHUTDOWN)
            channel_fail(channel, status);
    }
}

void hub_keep_unheard(struct hub *hub, int status)
{
    if (hub->unheard.status)
        status = fail(hub->unheard.status, "%s; %s", hub->unheard.cause, error_cause());
    setback_keep(&hub->unheard, status, 0);
}

void hub_report(struct hub *hub, struct btl_endpoint *endpoint, int status, bool peer_lost)
{
    struct node *node = hub->node;
    guard_take(&node->peers.guard);
    btl_error_handler handler = node->error_handler.function;
    void *data = node->error_handler.data;
    guard_leave(&node->peers.guard);

    if (handler) {
        struct setback copy;
        setback_keep(&copy, status, 0);
        handler(&(struct btl_error){endpoint, endpoint->address.proc, status, peer_lost, copy.cause}, data);
    } else if (status != -ESHUTDOWN) {
        hub_keep_unheard(hub, status);
    }
    hub->events++;
}
