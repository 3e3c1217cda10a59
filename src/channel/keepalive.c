#include "base/host.h"
#include "channel/channel.h"
#include <inttypes.h>

#define PERIOD (100 * MILLISECOND)
#define LONGEST_GAP SECOND    /* between probes of a peer that owes an answer */
#define IDLE_GAP (2 * SECOND) /* between the first probes of a peer that does not */
#define LONGEST_IDLE_GAP (30 * SECOND)
#define REFUSAL_TIME SECOND
#define LOSS_TIME (3 * SECOND)

enum { CHECKS_PER_CALL = 256, LOSS_ANSWERS = 5, GOODBYE_CHECKS = 5 };

void keepalive_init(struct channel *channel)
{
    channel->keepalive.quiet_since = channel->keepalive.probed_at = channel->worker->clock.now;
}

uint64_t worker_keepalive_period(const struct worker *worker)
{
    uint64_t timeout = worker->shared->params.peer_timeout;
    return timeout ? min_u64(PERIOD, max_u64(timeout / 4, MILLISECOND)) : PERIOD;
}

/* A packet that is merely unacknowledged does not count: the peer may hold its acknowledgement until it has traffic. */
static bool peer_owes_answer(const struct channel *channel)
{
    if (!channel_is_open(channel) || channel->operations.all || channel->keepalive.expecting)
        return true;
    for (enum lane lane = 0; lane < LANES; lane++) {
        const struct tx_queue *queue = &channel->transmit.lanes[lane];
        if (queue->queued || channel_acknowledged(channel, lane) < max_u64(queue->asked, channel->flush.marks[lane]))
            return true;
    }
    return false;
}

/* A peer that answers again and again without acknowledging a packet never got it. Returns whether any is overdue. */
static bool check_for_loss(struct channel *channel)
{
    uint64_t now = channel->worker->clock.now;
    bool any = false;
    for (enum lane lane = 0; lane < LANES; lane++) {
        struct overdue_packet *overdue = &channel->keepalive.overdue[lane];
        uint64_t number = channel_acknowledged(channel, lane) + 1;
        if (number > channel->transmit.lanes[lane].sent)
            number = 0;
        if (!number || number != overdue->number) {
            *overdue = (struct overdue_packet){.number = number, .since = now};
            continue;
        }
        any = true;
        overdue->answers += (channel->keepalive.heard & PACKET_ANSWERS) != 0;
        if (overdue->answers >= LOSS_ANSWERS && now - overdue->since >= LOSS_TIME)
            channel_fail(channel, fail(-EIO, "the provider has lost a packet on the way to it"));
    }
    return any;
}

/* A sign that the peer is gone counts only at a later check, so that what it sent before it went is read first. */
static void seek_evidence(struct channel *channel)
{
    const struct btl_endpoint *endpoint = channel->endpoint;
    struct keepalive *keepalive = &channel->keepalive;
    struct link_route *route = channel->route;
    int status;
    if (load_acquire(&endpoint->status)) {
        if (++keepalive->checks_gone > GOODBYE_CHECKS)
            channel_fail(channel, endpoint_explain(endpoint));
    } else if (endpoint_shares_host(endpoint) && process_has_exited(endpoint->address.pid)) {
        if (keepalive->checks_gone++)
            channel_fail(channel, fail(-ECONNRESET, "its process, %d, has exited", endpoint->address.pid));
    } else if (route->ops->probe &&
               (status = route->ops->probe(route, channel->transmit.stalled && keepalive->was_owed)) < 0) {
        if (status != -ESHUTDOWN || keepalive->checks_gone++)
            channel_fail(channel, status);
    }
}

static void probe(struct channel *channel, bool urgent)
{
    struct keepalive *keepalive = &channel->keepalive;
    uint64_t now = channel->worker->clock.now;
    uint64_t least = urgent ? worker_keepalive_period(channel->worker) : IDLE_GAP;
    keepalive->probe_gap = min_u64(max_u64(keepalive->probe_gap, least), urgent ? LONGEST_GAP : LONGEST_IDLE_GAP);
    /* A send that the link still holds will itself bring evidence, and a stopped peer must not make probes pile up. */
    if (now - keepalive->probed_at < keepalive->probe_gap || (channel->transmit.posted && !keepalive->heard))
        return;
    keepalive->probed_at = now;
    keepalive->probe_gap *= 2;
    channel_send_soon(channel,
                      channel_is_open(channel) && keepalive->probe_gap <= 2 * least ? SEND_QUESTION : SEND_HELLO);
}

static void check(struct channel *channel)
{
    const struct params *params = &channel->worker->shared->params;
    struct keepalive *keepalive = &channel->keepalive;
    uint64_t now = channel->worker->clock.now;
    if (channel->connection.state == CONNECTION_REFUSING) {
        if (now - keepalive->quiet_since >= REFUSAL_TIME)
            channel_fail(channel, fail(-ECONNREFUSED, "it was refused"));
        return;
    }
    bool owed = peer_owes_answer(channel), overdue = check_for_loss(channel);
    if (keepalive->heard) {
        keepalive->probe_gap = keepalive->checks_gone = 0;
        keepalive->probed_at = overdue ? keepalive->probed_at : now;
        if (channel->route->ops->probe)
            channel->route->ops->probe(channel->route, false);
    } else {
        seek_evidence(channel);
    }
    if (keepalive->heard || !owed || !keepalive->was_owed)
        keepalive->quiet_since = now;
    else if (params->peer_timeout && now - keepalive->quiet_since >= params->peer_timeout)
        channel_fail(channel, fail(-ETIMEDOUT, "it has owed an answer for %" PRIu64 " ms, which is peer_timeout",
                                   params->peer_timeout / MILLISECOND));
    /* An idle peer on this host needs no probe, because its pid tells whether it lives. */
    if (!channel_has_failed(channel) && (owed || overdue || !endpoint_shares_host(channel->endpoint)))
        probe(channel, owed || overdue);
    if (channel->receive.window < params->credits || channel->receive.borrowed)
        receive_widen(channel);
    keepalive->heard = 0;
    keepalive->was_owed = owed;
}

void worker_keepalive(struct worker *worker, uint64_t elapsed)
{
    const struct id_table *channels = &worker->channels.by_index;
    /* The time in which we did not listen does not count against a peer. */
    worker->clock.now += min_u64(elapsed, 5 * PERIOD);
    for (uint32_t i = 0, checks = 0; i < channels->end && checks < CHECKS_PER_CALL; i++) {
        struct channel *channel = ids_find(channels, worker->clock.next_index++ % channels->end);
        if (channel && !channel_has_failed(channel)) {
            check(channel);
            checks++;
        }
    }
    struct link_port *local = worker->ports.of[LINK_LOCAL];
    if (local)
        local->ops->tidy(local);
}
