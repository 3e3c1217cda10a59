/* Looking for evidence that a peer is gone. Each channel is visited in turn, a few times a second. */
#include "base/clock.h"
#include "base/host.h"
#include "endpoint/channel.h"
#include <inttypes.h>

#define PERIOD (100 * MILLISECOND)
#define LONGEST_GAP SECOND    /* between probes of a peer that owes an answer */
#define IDLE_GAP (2 * SECOND) /* and of one that does not, at first */
#define LONGEST_IDLE_GAP (30 * SECOND)
#define REFUSAL_TIME SECOND
#define LOSS_TIME (3 * SECOND)

enum { VISITS = 256, LOSS_ANSWERS = 5, GOODBYE_VISITS = 5 };

uint64_t hub_watch_period(const struct hub *hub)
{
    uint64_t timeout = hub->node->params.peer_timeout;
    return timeout ? min_u64(PERIOD, max_u64(timeout / 4, MILLISECOND)) : PERIOD;
}

/* A message that merely has not been acknowledged is no debt: acknowledgements wait for something to ride on. */
static bool owes_answer(const struct channel *channel)
{
    if (!channel->open || channel->operations || channel->expecting)
        return true;
    for (enum lane lane = 0; lane < LANES; lane++) {
        const struct outlet *outlet = &channel->outlets[lane];
        if (outlet->waiting || channel_acknowledged(channel, lane) < max_u64(outlet->asked, outlet->flush_mark))
            return true;
    }
    return false;
}

/* A peer that answers again and again without acknowledging a packet has never had it. Returns whether one is due. */
static bool watch_for_loss(struct channel *channel)
{
    uint64_t now = channel->hub->awake;
    bool overdue = false;
    for (enum lane lane = 0; lane < LANES; lane++) {
        struct outlet *outlet = &channel->outlets[lane];
        uint64_t missing = channel_acknowledged(channel, lane) + 1;
        if (missing > outlet->sent || missing != outlet->stalled_at) {
            outlet->stalled_at = missing > outlet->sent ? 0 : missing;
            outlet->stalled_since = now;
            outlet->stalled_answers = 0;
            continue;
        }
        overdue = true;
        outlet->stalled_answers += (channel->heard & PACKET_ANSWERS) != 0;
        if (outlet->stalled_answers >= LOSS_ANSWERS && now - outlet->stalled_since >= LOSS_TIME)
            channel_fail(channel, fail(-EIO, "the provider has lost a packet on the way to it"));
    }

    return overdue;
}

/* Each sign counts only on a later visit, so that what the peer sent before it went is read first. */
static void seek_evidence(struct channel *channel)
{
    const struct btl_endpoint *endpoint = channel->endpoint;
    struct link_route *route = channel->route;
    int status;
    if (load_acquire(&endpoint->status)) {
        if (++channel->doom > GOODBYE_VISITS)
            channel_fail(channel, endpoint_explain(endpoint));
    } else if (endpoint_shares_host(endpoint) && process_has_exited(endpoint->address.pid)) {
        if (channel->doom++)
            channel_fail(channel, fail(-ECONNRESET, "its process, %d, has exited", endpoint->address.pid));
    } else if (route->ops->probe && (status = route->ops->probe(route, channel->stalled && channel->owed)) < 0) {
        if (status != -ESHUTDOWN || channel->doom++)
            channel_fail(channel, status);
    }
}

static void probe(struct channel *channel, bool urgent)
{
    uint64_t now = channel->hub->awake;
    uint64_t least = urgent ? hub_watch_period(channel->hub) : IDLE_GAP, most = urgent ? LONGEST_GAP : LONGEST_IDLE_GAP;
    channel->probe_gap = min_u64(max_u64(channel->probe_gap, least), most);
    /* What the link still holds will itself bring evidence, and a stopped peer must not make it hold ever more. */
    if (now - channel->probed_at < channel->probe_gap || (channel->posted && !channel->heard))
        return;
    channel->probed_at = now;
    channel->probe_gap *= 2;
    channel_owe(channel, channel->open && channel->probe_gap <= 2 * least ? OWES_QUESTION : OWES_HELLO);
}

static void visit(struct channel *channel)
{
    const struct params *params = &channel->hub->node->params;
    uint64_t now = channel->hub->awake;
    if (channel->refusal) {
        if (now - channel->quiet_since >= REFUSAL_TIME)
            channel_fail(channel, fail(-ECONNREFUSED, "it was refused"));
        return;
    }
    bool owes = owes_answer(channel), overdue = watch_for_loss(channel);
    if (channel->heard) {
        channel->probe_gap = channel->doom = 0;
        channel->probed_at = overdue ? channel->probed_at : now;
        if (channel->route->ops->probe)
            channel->route->ops->probe(channel->route, false);
    } else {
        seek_evidence(channel);
    }
    if (channel->heard || !owes || !channel->owed)
        channel->quiet_since = now;
    else if (params->peer_timeout && now - channel->quiet_since >= params->peer_timeout)
        channel_fail(channel, fail(-ETIMEDOUT, "it has owed an answer for %" PRIu64 " ms, which is peer_timeout",
                                   params->peer_timeout / MILLISECOND));
    /* An idle peer on this host needs no probe: its pid tells. */
    if (!channel->status && (owes || overdue || !endpoint_shares_host(channel->endpoint)))
        probe(channel, owes || overdue);
    if (channel->window < params->credits || channel->borrowed)
        channel_widen(channel);
    channel->heard = 0;
    channel->owed = owes;
}

void hub_watch(struct hub *hub, uint64_t elapsed)
{
    /* A peer cannot be blamed for the time in which we did not listen. */
    hub->awake += min_u64(elapsed, 5 * PERIOD);
    for (uint32_t i = 0, visits = 0; i < hub->slot_count && visits < VISITS; i++) {
        struct channel *channel = hub->slots[hub->next_visit++ % hub->slot_count].channel;
        if (channel && !channel->status) {
            visit(channel);
            visits++;
        }
    }
    struct link_port *local = hub->ports[LINK_LOCAL];
    if (local)
        local->ops->tidy(local);
}
