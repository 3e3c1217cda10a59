/* Serving a worker's busy channels: sending what they have, and cleaning up those that have failed. */
#include "connection/connection.h"

static bool keeps_packing(struct channel *channel, enum lane lane)
{
    const struct channel_operations *operations = operations_of(channel);
    return unlikely(channel->worker->packing.holds) && !channel->waiters &&
           channel->transmit.lanes[lane].made > operations->flush.marks[lane] && packing_holds_lane(channel, lane);
}

static unsigned transmit_all(struct channel *channel)
{
    unsigned count = unlikely(channel->resend.missing) ? resend_missing(channel) : 0;
    if (unlikely(channel->resend.missing))
        return count;
    for (enum lane lane = LANES; channel->transmit.queued && lane-- > 0;)
        if (channel->transmit.lanes[lane].first && !keeps_packing(channel, lane))
            count += channel_transmit(channel, lane);
    return count;
}

/* Returns whether the channel stays busy. One that only waits for its peer is marked busy again when that is heard. */
static bool serve(struct channel *channel, bool *moved)
{
    const struct transmit *transmit = &channel->transmit;
    bool yielded = false, again = false;
    channel_set_stalled(channel, false);
    if (unlikely(transmit->pending & SEND_GREETINGS)) {
        greetings_send(channel);
        channel_send_statuses(channel);
    }
    /* Packets go first, because an operation may begin with a long copy that the peer need not wait for. */
    bool stalled = transmit->stalled;
    *moved |= transmit_all(channel) != 0;
    for (unsigned sent = 1; unlikely(operations_of(channel)->queue.first) && sent; *moved |= sent != 0) {
        stalled |= transmit->stalled;
        yielded |= operations_start(channel);
        stalled |= transmit->stalled;
        sent = transmit_all(channel);
    }
    if (channel_has_transfers(channel)) {
        stalled |= transmit->stalled;
        channel_set_stalled(channel, false);
        again = channel->worker->shared->upcalls.serve_transfers(channel);
        stalled |= transmit->stalled;
        *moved |= transmit_all(channel) != 0;
    }
    if (operations_of(channel)->flush.started)
        channel_end_flushes(channel);
    if (unlikely(connection_of(channel)->leave_by) && !channel_has_failed(channel))
        again |= connection_leave(channel);
    stalled |= transmit->stalled;
    if (transmit->pending)
        channel_send_statuses(channel);
    channel_set_stalled(channel, stalled || transmit->stalled);
    *moved |= yielded;
    return transmit->stalled || channel_has_failed(channel) || yielded || again ||
           (channel->worker->packing.holds && transmit->queued) ||
           (channel->resend.missing && channel_is_open(channel)) ||
           (transmit->pending & (channel_is_open(channel) ? UINT8_MAX : SEND_GREETINGS));
}

bool worker_serve(struct worker *worker)
{
    bool moved = false;
    for (struct channel *channel = worker_take_busy(worker), *following; channel; channel = following) {
        following = channel->lists.next_busy;
        if (likely(!channel_has_failed(channel))) {
            channel_end_serving(channel, serve(channel, &moved));
        } else if (connection_reclaim_buffers(channel)) {
            channel_end_serving(channel, true);
        } else {
            moved |= connection_clean_up(channel);
            channel_end_serving(channel, false);
            if (connection_retire(channel))
                channel_mark_busy(channel);
        }
    }
    if (moved)
        worker_note_movement(worker);
    return moved;
}

bool worker_serve_between_turns(struct worker *worker)
{
    if (worker->packing.delay)
        packing_begin_turn(worker, false);
    worker_add_depth(worker, 1);
    bool moved = worker->lists.busy && worker_serve(worker);
    worker_add_depth(worker, -1);
    return moved;
}

void worker_notice_changes(struct worker *worker)
{
    struct channel *channel;
    liveness_of(worker)->changes_seen = atomic_load(&worker->shared->peers.changes);
    IDS_FOREACH(&worker->channels.by_index, channel) {
        int status = load_acquire(&channel->endpoint->status);
        if (status && (status != -ESHUTDOWN || channel_is_waiting(channel)))
            channel_fail(channel, status);
        if (channel_is_waiting(channel) && !channel_has_failed(channel) && !endpoint_is_pending(channel->endpoint))
            connection_end_waiting(channel);
        if (load_acquire(&channel->endpoint->is_leaving))
            connection_begin_leaving(channel);
    }
    worker_tick(worker);
}
