#include "base/host.h"
#include "channel/operation.h"
#include <inttypes.h>

#define PERIOD (100 * MILLISECOND)
#define CALM_PERIOD (400 * MILLISECOND) /* each such period wakes a sleeper once, and the background thread twice */
#define LONGEST_GAP SECOND              /* between probes of a peer that owes an answer */
#define IDLE_GAP (2 * SECOND)           /* between the first probes of a peer that does not */
#define LONGEST_IDLE_GAP (30 * SECOND)
#define WATCH_TIME (3 * SECOND)
#define REFUSAL_TIME SECOND /* how long a channel in CONNECTION_REFUSING lasts */
/* A firewall may refuse for a moment, but a port that refuses for this long has no process behind it. */
#define DEAD_PORT_TIME (3 * SECOND)

enum {
    CHECKS_PER_CALL = 256,
    GOODBYE_CHECKS = 5,
    SUSPECT_CHECKS = 2,
    VANISHED_CHECKS = 15,
    MOST_PROBES = 3,
    COMPUTING_CHECKS = 20
};

void keepalive_init(struct channel *channel)
{
    uint64_t now = channel->worker->clock.now;
    channel->worker->clock.is_calm = false;
    channel->keepalive =
        (struct keepalive){.quiet_since = now, .probed_at = now, .absent_since = NEVER, .refusing_since = NEVER};
}

static uint64_t within_timeout(const struct worker *worker, uint64_t period)
{
    uint64_t timeout = worker->shared->params.peer_timeout;
    return timeout ? min_u64(period, max_u64(timeout / 4, MILLISECOND)) : period;
}

uint64_t worker_keepalive_period(const struct worker *worker)
{
    return within_timeout(worker, PERIOD);
}

/* Calm pauses end at multiples of their period, so that one wake of the background thread serves every context. */
uint64_t worker_keepalive_pause(const struct worker *worker)
{
    uint64_t shortest = PERIOD / 10;
    return within_timeout(
        worker, worker->clock.is_calm ? shortest + CALM_PERIOD - (clock_now() + shortest) % CALM_PERIOD : PERIOD);
}

/* A peer that has long been silent behind an open port is only computing. */
static bool is_calm(const struct channel *channel)
{
    const struct keepalive *keepalive = &channel->keepalive;
    bool has_unacknowledged = keepalive->oldest[0] | keepalive->oldest[1] | keepalive->oldest[2] | keepalive->oldest[3];
    bool is_in_doubt = has_unacknowledged || keepalive->checks_silent || !channel_is_open(channel);
    return !keepalive->checks_gone && keepalive->absent_since == NEVER &&
           (!is_in_doubt || keepalive->checks_silent >= COMPUTING_CHECKS);
}

void keepalive_watch(struct channel *channel, bool owes)
{
    channel->keepalive.watched_until = channel->worker->clock.now + WATCH_TIME;
    if (owes)
        channel->keepalive.owed_until = channel->worker->clock.now + CALM_PERIOD + 2 * PERIOD;
}

/* A packet that is merely unacknowledged does not count: the peer may hold its acknowledgement until it has traffic.
 * Nor do a job's notices that wait for a first welcome, since they go to ranks that may be computing. */
static bool peer_owes_answer(const struct channel *channel)
{
    if (channel_has_own_operations(channel) || channel->keepalive.expecting ||
        channel->worker->clock.now < channel->keepalive.owed_until)
        return true;
    for (enum lane lane = 0; lane < (channel_knows_peer(channel) ? LANES : LANE_RESULT); lane++) {
        const struct tx_queue *queue = &channel->transmit.lanes[lane];
        if (queue->queued || channel_acknowledged(channel, lane) < max_u64(queue->asked, channel->flush.marks[lane]))
            return true;
    }
    return false;
}

/* Whether some packet has stayed unacknowledged since the last check. */
static bool has_overdue_packet(struct channel *channel)
{
    bool any = false;
    for (enum lane lane = 0; lane < LANES; lane++) {
        uint64_t acknowledged = channel_acknowledged(channel, lane);
        uint64_t oldest = acknowledged < channel->transmit.lanes[lane].sent ? acknowledged + 1 : 0;
        any |= oldest && oldest == channel->keepalive.oldest[lane];
        channel->keepalive.oldest[lane] = oldest;
    }
    return any;
}

/* Keeps `*since` at the time from which a condition has held without a break, and returns for how long that is. */
static uint64_t time_of(bool holds, uint64_t *since, uint64_t now)
{
    *since = holds ? min_u64(*since, now) : NEVER;
    return holds ? now - *since : 0;
}

/* A peer on this host that is idle or silent needs no probe, because its pid shows that it lives. But a stranger over
 * TCP may have closed with no goodbye, and would take up a place for as long as its process lasts. */
static bool pid_tells_enough(const struct channel *channel)
{
    return endpoint_shares_host(channel->endpoint) &&
           (load_relaxed(&channel->endpoint->kept) || route_is_local(channel->route) ||
            !channel->route->link->tells_death);
}

/* Asks the link what it can find out about the peer, and gives up on one that has been out of reach for too long. */
static void weigh_link_evidence(struct channel *channel)
{
    struct keepalive *keepalive = &channel->keepalive;
    uint64_t now = channel->worker->clock.now, patience = channel->worker->shared->params.reconnect_timeout;
    int broken = channel_primary(channel)->break_status;
    bool stalled = channel->transmit.stalled && (keepalive->was_owed || !channel_is_open(channel));
    /* Off TCP, a link that still takes our probes has a connection, and reports it if that is dead. */
    bool silent = keepalive->checks_silent >= SUSPECT_CHECKS && !pid_tells_enough(channel) &&
                  (channel->route->link->tells_death || channel->transmit.stalled);
    enum link_evidence evidence = paths_probe(channel, !keepalive->heard && (stalled || silent || broken));
    bool absent = evidence == LINK_REFUSED || evidence == LINK_UNREACHABLE;
    uint64_t refusing = time_of(evidence == LINK_REFUSED, &keepalive->refusing_since, now);
    uint64_t away = time_of(absent, &keepalive->absent_since, now);
    if (evidence == LINK_CLOSED && !keepalive->heard && keepalive->checks_gone++)
        channel_fail(channel, -ESHUTDOWN);
    else if (evidence == LINK_NO_DESCRIPTORS && !channel_is_open(channel))
        channel_fail(channel, -EMFILE);
    else if (refusing >= DEAD_PORT_TIME || (evidence == LINK_REFUSED && !patience))
        channel_fail(channel, -ECONNRESET);
    else if (absent && away >= max_u64(patience, broken ? 0 : DEAD_PORT_TIME))
        channel_fail(channel,
                     fail(-ECONNRESET, "it could not be reached for %" PRIu64 " ms, which is reconnect_timeout (%s)",
                          patience / MILLISECOND, error_cause()));
}

/* A sign that the peer is gone counts only at a later check, so that what it sent before it went is read first. */
static void seek_evidence(struct channel *channel)
{
    const struct btl_endpoint *endpoint = channel->endpoint;
    struct keepalive *keepalive = &channel->keepalive;
    if (!keepalive->heard && load_acquire(&endpoint->status)) {
        if (++keepalive->checks_gone > GOODBYE_CHECKS)
            channel_fail(channel, endpoint_explain(endpoint));
    } else if (!keepalive->heard && endpoint_shares_host(endpoint) && process_has_exited(endpoint->address.pid)) {
        if (keepalive->checks_gone++)
            channel_fail(channel, fail(-ECONNRESET, "its process, %d, has exited", endpoint->address.pid));
    } else {
        weigh_link_evidence(channel);
    }
}

/* The first probe is a question, which is short. A hello follows if that brings no answer or no acknowledgement: it
 * finds out which packets are missing, whether the peer still has the channel, and which path works. */
static void probe(struct channel *channel, bool urgent, bool suspects_loss)
{
    struct keepalive *keepalive = &channel->keepalive;
    const struct transmit *transmit = &channel->transmit;
    struct path *path = channel_primary(channel);
    uint64_t now = channel->worker->clock.now;
    uint64_t least = urgent ? worker_keepalive_period(channel->worker) : IDLE_GAP;
    keepalive->probe_gap = min_u64(max_u64(keepalive->probe_gap, least), urgent ? LONGEST_GAP : LONGEST_IDLE_GAP);
    if (now - keepalive->probed_at < keepalive->probe_gap)
        return;
    bool again = keepalive->probing;
    keepalive->probing = true;
    /* A stopped peer must not make probes pile up in the provider. But where a connection can be reset on one side
     * alone, only a probe finds that out while a get is waiting; and the reset may swallow a probe too. */
    if (!keepalive->heard && (transmit->keeps ? path->posted_controls >= MOST_PROBES : transmit->posted)) {
        path->asked_at = min_u64(path->asked_at, now);
        return;
    }
    keepalive->probed_at = now;
    keepalive->probe_gap *= 2;
    if (channel_is_open(channel) && !again && !suspects_loss && channel->paths.count == 1)
        channel_send_soon(channel, SEND_QUESTION);
    else
        path_greet(channel, channel->paths.primary, SEND_HELLO);
}

/* The peer may see nothing of bytes that reach us or that we move by RDMA, so it hears of them at least at each check.
 * Otherwise a long transfer would look like silence to its peer_timeout. */
static void show_life(struct channel *channel)
{
    struct keepalive *keepalive = &channel->keepalive;
    uint16_t arrived = 0;
    for (enum lane lane = 0; lane < LANES; lane++)
        arrived = (uint16_t)(arrived + channel->receive.lanes[lane].next_to_arrive);
    if ((arrived != keepalive->arrived || keepalive->transferred) && !channel->transmit.spoke &&
        !route_is_local(channel->route))
        channel_send_soon(channel, SEND_STATUS);
    keepalive->arrived = arrived;
    keepalive->transferred = channel->transmit.spoke = false;
}

/* A peer that keeps answering us has long served what the provider sent it before. */
static void look_for_vanished_operation(struct channel *channel)
{
    struct keepalive *keepalive = &channel->keepalive;
    const struct operation *operation = channel->transmit.posted ? channel->operations.all : NULL;
    while (operation && !(operation->kind->may_vanish && operation->state == OPERATION_POSTED))
        operation = operation->next;
    keepalive->checks_passed = operation && operation->serial == keepalive->suspect ? keepalive->checks_passed + 1 : 0;
    keepalive->suspect = operation ? operation->serial : 0;
    if (keepalive->checks_passed >= VANISHED_CHECKS)
        channel_fail(channel, fail(-ECONNRESET, "the provider has lost an atomic, which may or may not have been "
                                                "applied; with atomics=cpu they survive a reset"));
}

static void time_out(struct channel *channel)
{
    uint64_t timeout = channel->worker->shared->params.peer_timeout;
    bool is_absent = channel->keepalive.absent_since != NEVER && paths_probe(channel, true) == LINK_UNREACHABLE;
    channel_fail(channel, fail(-ETIMEDOUT, "it has owed an answer for %" PRIu64 " ms, which is peer_timeout%s%s",
                               timeout / MILLISECOND, is_absent ? "; " : "", is_absent ? error_cause() : ""));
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
    bool owed = peer_owes_answer(channel), overdue = has_overdue_packet(channel);
    if (keepalive->heard) {
        keepalive->probe_gap = keepalive->checks_gone = keepalive->checks_silent = 0;
        keepalive->probing = false;
        look_for_vanished_operation(channel);
        keepalive->probed_at = overdue || !channel_is_open(channel) ? keepalive->probed_at : now;
    }
    keepalive->checks_silent += keepalive->probing;
    seek_evidence(channel);
    if (keepalive->heard || !owed || !keepalive->was_owed)
        keepalive->quiet_since = now;
    else if (params->peer_timeout && now - keepalive->quiet_since >= params->peer_timeout)
        time_out(channel);
    if (channel_has_failed(channel))
        return;

    bool urgent = owed || overdue || !channel_is_open(channel);
    if (urgent || !pid_tells_enough(channel))
        probe(channel, urgent || now < keepalive->watched_until, overdue && (owed || channel->transmit.kept));
    paths_check(channel);
    channel_tell_source(channel);
    lease_check(channel);
    show_life(channel);
    if (channel->receive.window < params->credits || channel->receive.borrowed)
        receive_widen(channel);
    keepalive->heard = false;
    keepalive->was_owed = owed;
}

void worker_keepalive(struct worker *worker, uint64_t elapsed)
{
    const struct id_table *channels = &worker->channels.by_index;
    const struct upcalls *upcalls = &worker->shared->upcalls;
    /* The time in which we did not listen does not count against a peer. */
    worker->clock.now += min_u64(elapsed, 5 * PERIOD);
    worker->clock.is_calm = ids_count(channels) <= CHECKS_PER_CALL;
    for (uint32_t i = 0, checks = 0; i < channels->end && checks < CHECKS_PER_CALL; i++) {
        struct channel *channel = ids_find(channels, worker->clock.next_index++ % channels->end);
        if (channel && !channel_has_failed(channel)) {
            check(channel);
            worker->clock.is_calm &= is_calm(channel);
            checks++;
        }
    }
    for (size_t kind = 0; kind < LINK_KINDS; kind++)
        if (worker->ports.of[kind])
            worker_note_port_status(worker, kind, worker->ports.of[kind]->ops->tidy(worker->ports.of[kind]));
    upcalls->tidy(worker);
    if (upcalls->job_tick)
        upcalls->job_tick(worker);
}
