#include "base/log.h"
#include "connection/connection.h"

enum { MOST_PROBES = 3, VANISHED_ANSWERS = 15, CHECKS_PER_ROUND = 500 };

void keepalive_init(struct channel *channel)
{
    uint64_t now = liveness_of(channel->worker)->now;
    liveness_of(channel->worker)->is_calm = false;
    *keepalive_of(channel) = (struct keepalive){.quiet_since = now, .probed_at = now, .asked_at = NEVER};
}

static uint64_t within_timeout(const struct worker *worker, uint64_t period)
{
    uint64_t timeout = worker->shared->params.peer_timeout;
    return timeout ? min_u64(period, max_u64(timeout / 4, MILLISECOND)) : period;
}

uint64_t worker_keepalive_period(const struct worker *worker)
{
    return within_timeout(worker, CHECK_PERIOD);
}

/* Calm pauses end at multiples of their period, so that one wake of the background thread serves every context. */
uint64_t worker_keepalive_pause(const struct worker *worker)
{
    uint64_t shortest = CHECK_PERIOD / 10;
    return within_timeout(worker, liveness_of(worker)->is_calm
                                      ? shortest + CALM_PERIOD - (clock_now() + shortest) % CALM_PERIOD
                                      : CHECK_PERIOD);
}

uint64_t keepalive_silence(const struct channel *channel)
{
    uint64_t asked_at = keepalive_of(channel)->asked_at;
    return asked_at == NEVER ? 0 : liveness_of(channel->worker)->now - asked_at;
}

static bool is_in_doubt(const struct channel *channel)
{
    const struct keepalive *keepalive = keepalive_of(channel);
    bool has_unacknowledged = keepalive->oldest[0] | keepalive->oldest[1] | keepalive->oldest[2] | keepalive->oldest[3];
    return has_unacknowledged || keepalive->asked_at != NEVER || keepalive->evidence || !channel_is_open(channel);
}

static bool is_calm(const struct channel *channel)
{
    return !is_in_doubt(channel) || (!keepalive_of(channel)->evidence && keepalive_silence(channel) >= IDLE_TIME);
}

void keepalive_watch(struct channel *channel, bool owes)
{
    keepalive_of(channel)->due = 0;
    keepalive_of(channel)->watched_until = liveness_of(channel->worker)->now + VERDICT_TIME;
    if (owes)
        keepalive_of(channel)->owed_until = liveness_of(channel->worker)->now + CALM_PERIOD + 2 * CHECK_PERIOD;
}

/* A packet that is merely unacknowledged does not count: the peer may hold its acknowledgement until it has traffic.
 * Nor do a job's notices that wait for a first welcome, since they go to ranks that may be computing. */
static bool peer_owes_answer(const struct channel *channel)
{
    if (channel_has_own_operations(channel) || channel_has_transfers(channel) || channel->signs.expecting ||
        liveness_of(channel->worker)->now < keepalive_of(channel)->owed_until)
        return true;
    for (enum lane lane = 0; lane < (channel_knows_peer(channel) ? LANES : LANE_RESULT); lane++) {
        const struct tx_queue *queue = &channel->transmit.lanes[lane];
        if (queue->queued ||
            channel_acknowledged(channel, lane) < max_u64(queue->asked, operations_of(channel)->flush.marks[lane]))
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
        any |= oldest && oldest == keepalive_of(channel)->oldest[lane];
        keepalive_of(channel)->oldest[lane] = oldest;
    }
    return any;
}

/* The first probe is a question, which is short. A hello follows if that brings no answer or no acknowledgement: it
 * finds out which packets are missing, whether the peer still has the channel, and which path works. */
static void probe(struct channel *channel, bool urgent, bool suspects_loss)
{
    struct keepalive *keepalive = keepalive_of(channel);
    const struct transmit *transmit = &channel->transmit;
    struct path *path = channel_primary(channel);
    uint64_t now = liveness_of(channel->worker)->now;
    uint64_t least = urgent ? worker_keepalive_period(channel->worker) : IDLE_TIME;
    keepalive->probe_gap = min_u64(max_u64(keepalive->probe_gap, least), urgent ? RETRY_TIME : OUTAGE_TIME);
    if (now - keepalive->probed_at < keepalive->probe_gap)
        return;
    bool again = keepalive->asked_at != NEVER;
    keepalive->asked_at = min_u64(keepalive->asked_at, now);
    /* A stopped peer must not make probes pile up in the provider. But where a connection can be reset on one side
     * alone, only a probe finds that out while a get is waiting; and the reset may swallow a probe too. */
    if (!channel->signs.heard && (transmit->keeps ? path->route->posted_controls >= MOST_PROBES : transmit->posted)) {
        path->asked_at = min_u64(path->asked_at, now);
        return;
    }
    keepalive->probed_at = now;
    keepalive->probe_gap *= 2;
    if (channel_is_open(channel) && !again && !suspects_loss && paths_of(channel)->count == 1)
        channel_send_soon(channel, SEND_QUESTION);
    else
        path_greet(channel, paths_of(channel)->primary, SEND_HELLO);
    /* A local peer that cannot open our inbox needs the fabric to answer. */
    if (!channel_knows_peer(channel))
        worker_need_fabric(channel->worker);
}

/* The peer may see nothing of bytes that reach us or that we move by RDMA, so it hears of them at least at each check.
 * Otherwise a long transfer would look like silence to its peer_timeout. */
static void show_life(struct channel *channel)
{
    struct keepalive *keepalive = keepalive_of(channel);
    uint16_t arrived = 0;
    for (enum lane lane = 0; lane < LANES; lane++)
        arrived = (uint16_t)(arrived + channel->receive.lanes[lane].next_to_arrive);
    if ((arrived != keepalive->arrived || channel->signs.transferred) && !channel->signs.spoke &&
        !route_is_local(channel->route))
        channel_send_soon(channel, SEND_STATUS);
    keepalive->arrived = arrived;
}

/* The provider delivers in order. So if the peer has answered many later probes, it has served this request, and its
 * completion is lost. */
static void look_for_vanished_operation(struct channel *channel)
{
    struct keepalive *keepalive = keepalive_of(channel);
    const struct operation *operation = channel->transmit.posted ? operations_of(channel)->all : NULL;
    while (operation && !(operation->kind->may_vanish && operation->state == OPERATION_POSTED))
        operation = operation->next;
    keepalive->answers = operation && operation->serial == keepalive->suspect ? keepalive->answers + 1 : 0;
    keepalive->suspect = operation ? operation->serial : 0;
    if (keepalive->answers >= VANISHED_ANSWERS)
        channel_fail(channel, fail(-ECONNRESET, "the provider has lost an atomic, which may or may not have been "
                                                "applied; with atomics=cpu they survive a reset"));
}

static void check(struct channel *channel)
{
    const struct params *params = &channel->worker->shared->params;
    struct keepalive *keepalive = keepalive_of(channel);
    uint64_t now = liveness_of(channel->worker)->now;
    if (channel->state == CHANNEL_REFUSING) {
        if (now - keepalive->quiet_since >= RETRY_TIME)
            channel_fail(channel, fail(-ECONNREFUSED, "it was refused"));
        return;
    }
    bool owed = peer_owes_answer(channel), overdue = has_overdue_packet(channel);
    if (channel->signs.heard) {
        keepalive->probe_gap = 0;
        keepalive->asked_at = NEVER;
        look_for_vanished_operation(channel);
        keepalive->probed_at = overdue || !channel_is_open(channel) ? keepalive->probed_at : now;
    }
    if (channel->signs.heard || !owed || !keepalive->was_owed)
        keepalive->quiet_since = now;
    verdict_weigh(channel);
    if (channel_has_failed(channel))
        return;

    bool urgent = owed || overdue || !channel_is_open(channel);
    if (urgent || !verdict_goes_by_pid(channel))
        probe(channel, urgent || now < keepalive->watched_until, overdue && (owed || channel->transmit.kept));
    paths_check(channel);
    lease_check(channel);
    show_life(channel);
    if (channel->receive.window < params->credits || channel->receive.borrowed)
        receive_widen(channel);
    channel_forget_signs(channel);
    keepalive->was_owed = owed;
}

static bool has_traffic(const struct channel *channel)
{
    const struct keepalive *keepalive = keepalive_of(channel);
    return channel->signs.heard || keepalive->was_owed || channel->signs.spoke || peer_owes_answer(channel);
}

/* Takes the result of a port's housekeeping. A lasting error is reported once, by a turn that may run handlers. */
static void note_port_status(struct worker *worker, enum link_kind kind, int status)
{
    struct liveness *liveness = liveness_of(worker);
    uint64_t *failed_at = &liveness->port_failed_at[kind];
    if (status < 0 && (!*failed_at || liveness->now - *failed_at > GUEST_TIME)) {
        log_print(LOG_ERROR, "%s", error_cause());
        pending_error_set(&liveness->port_error, status);
    }
    if (status < 0)
        *failed_at = liveness->now;
    if (liveness->port_error.status && worker->turn.may_handle)
        worker_report(worker, worker->shared->peers.self, pending_error_take(&liveness->port_error), false);
}

void worker_keepalive(struct worker *worker, uint64_t elapsed)
{
    const struct id_table *channels = &worker->channels.by_index;
    const struct upcalls *upcalls = &worker->shared->upcalls;
    struct channel *channel;
    /* The time in which we did not listen does not count against a peer. */
    uint64_t now = liveness_of(worker)->now += min_u64(elapsed, 5 * CHECK_PERIOD);
    liveness_of(worker)->is_calm = true;
    IDS_FOREACH(channels, channel) {
        if (connection_of(channel)->leave_by && !channel_has_failed(channel)) {
            channel_mark_busy(channel);
            liveness_of(worker)->is_calm = false;
        }
        if (channel_has_failed(channel) || channel_is_waiting(channel) ||
            (now < keepalive_of(channel)->due && !has_traffic(channel)))
            continue;
        check(channel);
        /* The more channels a context has, the more seldom it checks the idle ones, which bounds their cost. */
        keepalive_of(channel)->due =
            now + (is_in_doubt(channel) ? 0 : ids_count(channels) * (CHECK_PERIOD / CHECKS_PER_ROUND));
        liveness_of(worker)->is_calm &= is_calm(channel);
    }
    for (size_t kind = 0; kind < LINK_KINDS; kind++)
        if (worker->ports.of[kind])
            note_port_status(worker, kind, worker->ports.of[kind]->ops->tidy(worker->ports.of[kind]));
    upcalls->tidy(worker);
    worker_tick(worker);
}
