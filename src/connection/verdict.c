/* From evidence to verdict: the one place where a peer is found to be gone. */
#include "base/beacon.h"
#include "base/host.h"
#include "connection/connection.h"
#include <inttypes.h>

/* What the peer sent before it went must be read first, so this evidence counts only at a later check. */
#define NEXT_CHECK 1

static const struct verdict {
    uint64_t patience;
    int status;
    bool is_outage; /* it may pass, so reconnect_timeout lengthens the patience */
} verdicts[] = {
    /* A goodbye to another context is soon followed by one to ours. */
    [EVIDENCE_LOST] = {GREETING_TIME, -ECONNRESET, .is_outage = false},
    [EVIDENCE_EXITED] = {NEXT_CHECK, -ECONNRESET, .is_outage = false},
    [EVIDENCE_CLOSED] = {NEXT_CHECK, -ESHUTDOWN, .is_outage = false},
    [EVIDENCE_NO_DESCRIPTORS] = {0, -EMFILE, .is_outage = false},
    [EVIDENCE_REFUSED] = {VERDICT_TIME, -ECONNRESET, .is_outage = false},
    [EVIDENCE_UNREACHABLE] = {VERDICT_TIME, -ECONNRESET, .is_outage = true},
    /* A peer that is stopped, or inside one long handler, may be mute too. */
    [EVIDENCE_MUTE] = {OUTAGE_TIME, -ECONNRESET, .is_outage = true},
};

/* A stranger over TCP may have closed with no goodbye, and would take up a place for as long as its process lasts. */
bool verdict_goes_by_pid(const struct channel *channel)
{
    return endpoint_shares_host(channel->endpoint) &&
           (load_relaxed(&channel->endpoint->kept) || !channel->route->link->connects);
}

/* Whether it is worth the link's while to find out about the peer. */
static bool is_suspect(const struct channel *channel)
{
    bool stalled = channel->transmit.stalled && (keepalive_of(channel)->was_owed || !channel_is_open(channel));
    /* A connectionless link that still takes our probes has a connection, and reports it if that is dead. */
    bool silent = keepalive_silence(channel) >= 2 * worker_keepalive_period(channel->worker) &&
                  !verdict_goes_by_pid(channel) && (channel->route->link->connects || channel->transmit.stalled);
    return !channel->signs.heard && (stalled || silent || channel_primary(channel)->breakage.status);
}

/* With nothing of ours in its queues, a provider refuses a packet only for want of a connection. `sockets` and
 * Soft-RoCE take it all the same, and never give it back. A living peer's background thread would have made an end of
 * either. */
static bool is_mute(const struct channel *channel, bool suspect)
{
    const struct link *link = channel->route->link;
    bool refuses = suspect && channel->transmit.stalled && !channel->transmit.posted;
    bool swallows = (link->is_over_tcp || link->connects) && keepalive_silence(channel) &&
                    channel_primary(channel)->route->posted_controls;
    return !link_sees_host(link) && (refuses || swallows) && channel->endpoint->address.has_thread &&
           !endpoint_shares_host(channel->endpoint);
}

/* A peer that closes before contact sends no goodbye. If its process lives on, it looks like one that is stopped. */
static bool beacon_has_gone_out(const struct channel *channel)
{
    const struct address *address = &channel->endpoint->address;
    return address->has_beacon && endpoint_shares_host(channel->endpoint) && address->circle == host_circle() &&
           beacon_is_out(address_owner(address));
}

static enum evidence gather_evidence(struct channel *channel)
{
    const struct btl_endpoint *endpoint = channel->endpoint;
    bool heard = channel->signs.heard, suspect = is_suspect(channel);
    if (!heard && load_acquire(&endpoint->status)) {
        endpoint_explain(endpoint);
        return EVIDENCE_LOST;
    }
    if (!heard && endpoint_shares_host(endpoint) && process_has_exited(endpoint->address.pid)) {
        error_format("its process, %d, has exited", endpoint->address.pid);
        return EVIDENCE_EXITED;
    }
    switch (paths_probe(channel, suspect)) {
    case LINK_CLOSED:
        return heard ? EVIDENCE_NONE : EVIDENCE_CLOSED;
    case LINK_NO_DESCRIPTORS:
        return channel_is_open(channel) ? EVIDENCE_NONE : EVIDENCE_NO_DESCRIPTORS;
    case LINK_REFUSED:
        return EVIDENCE_REFUSED;
    case LINK_UNREACHABLE:
        return EVIDENCE_UNREACHABLE;
    default:
        if (!heard && (suspect || keepalive_silence(channel)) && beacon_has_gone_out(channel)) {
            error_state("its module is no longer open, though its process is there");
            return EVIDENCE_REFUSED;
        }
        error_state(route_is_local(channel->route) ? "it takes no packet" : "the provider takes no packet for it");
        return is_mute(channel, suspect) ? EVIDENCE_MUTE : EVIDENCE_NONE;
    }
}

static uint64_t patience_for(const struct channel *channel, enum evidence evidence)
{
    uint64_t patience = verdicts[evidence].patience, timeout = channel->worker->shared->params.reconnect_timeout;
    /* A break confirms that the peer is out of reach, and with no reconnect_timeout one refusal is enough. */
    if ((evidence == EVIDENCE_UNREACHABLE && channel_primary(channel)->breakage.status) ||
        (evidence == EVIDENCE_REFUSED && !timeout))
        patience = 0;
    if (evidence == EVIDENCE_MUTE && channel->route->link->is_over_tcp)
        patience = VERDICT_TIME;
    return verdicts[evidence].is_outage ? max_u64(patience, timeout) : patience;
}

void verdict_weigh(struct channel *channel)
{
    struct keepalive *keepalive = keepalive_of(channel);
    uint64_t now = liveness_of(channel->worker)->now, timeout = channel->worker->shared->params.peer_timeout;
    enum evidence evidence = gather_evidence(channel);
    const struct verdict *verdict = &verdicts[evidence];
    keepalive->absent_since = keepalive->evidence ? keepalive->absent_since : now;
    keepalive->evidence_since = evidence == keepalive->evidence ? keepalive->evidence_since : now;
    keepalive->evidence = evidence;

    uint64_t patience = patience_for(channel, evidence);
    bool stands =
        evidence && now - (verdict->is_outage ? keepalive->absent_since : keepalive->evidence_since) >= patience;
    if (stands && verdict->is_outage)
        channel_fail(
            channel,
            fail(verdict->status, "it could not be reached for %" PRIu64 " ms%s (%s)", patience / MILLISECOND,
                 patience == channel->worker->shared->params.reconnect_timeout ? ", which is reconnect_timeout" : "",
                 error_cause()));
    else if (stands)
        channel_fail(channel, verdict->status);
    else if (timeout && now - keepalive->quiet_since >= timeout)
        channel_fail(channel, fail(-ETIMEDOUT, "it has owed an answer for %" PRIu64 " ms, which is peer_timeout%s%s",
                                   timeout / MILLISECOND, verdict->is_outage ? "; " : "",
                                   verdict->is_outage ? error_cause() : ""));
}

/* On a link that keeps nothing a missing packet can only be late, so there this is what tells of a loss. */
void verdict_take_report(struct channel *channel, const struct greeting *welcome)
{
    enum { LOSS_REPORTS = 5 };
    struct keepalive *keepalive = keepalive_of(channel);
    uint64_t now = liveness_of(channel->worker)->now, arrived = 0;
    for (enum lane lane = 0; lane < LANES; lane++)
        if (sequence_before(welcome->arrived[lane], welcome->sent[lane]))
            arrived |= (uint64_t)(uint16_t)(welcome->arrived[lane] | 1U << 15) << 16 * lane;
    if (!arrived || arrived != keepalive->arrived_then) {
        keepalive->arrived_then = arrived;
        keepalive->lost_since = now;
        keepalive->reports = 0;
        return;
    }
    uint64_t patience = channel->transmit.keeps ? channel->worker->shared->params.reconnect_timeout : 0;
    if (++keepalive->reports >= LOSS_REPORTS && now - keepalive->lost_since >= max_u64(patience, VERDICT_TIME))
        channel_fail(
            channel,
            fail(-EIO, "the %s has lost a packet on the way to it%s",
                 route_is_local(channel->route) ? "local link" : "provider",
                 patience ? ", each time that it was sent; small ones pass, so check the MTU on the way" : ""));
}
