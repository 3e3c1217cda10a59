/* Opening and closing a worker, and serving its busy channels. */
#include "base/host.h"
#include "channel/operation.h"

int worker_open_ports(struct worker *worker)
{
    const struct shared_state *shared = worker->shared;
    int status = fragment_pool_set_fabric(&worker->transmit.fragments, shared->links[LINK_FABRIC]);
    if (worker->ports.of[LINK_FABRIC])
        fabric_port_widen(worker->ports.of[LINK_FABRIC]);
    for (size_t kind = 0; kind < LINK_KINDS && status == 0; kind++) {
        struct link *link = shared->links[kind];
        if (!link || worker->ports.of[kind] || (kind == LINK_FABRIC && worker->ports.defers_fabric))
            continue;
        if ((status = link->ops->open_port(link, worker->index, &worker->ports.of[kind])) == 0 &&
            worker->ports.of[kind])
            port_set_receiver(worker->ports.of[kind], link->admits ? worker_deliver_admitted : worker_deliver, worker);
    }
    return status;
}

int worker_open(struct worker *worker, struct shared_state *shared, unsigned index)
{
    worker->shared = shared;
    worker->index = index;
    worker->token = shared->token;
    worker->turn.round = 1;
    worker->transmit.spare_credits = (unsigned)shared->params.credit_pool;
    worker->ports.defers_fabric =
        index >= shared->params.receivers && shared->links[LINK_LOCAL] && shared->links[LINK_FABRIC]->connects;
    worker_set_delay(worker, shared->params.pack_delay);
    /* One fragment more, because the reserve is not the program's to count on. */
    fragment_pool_init(&worker->transmit.fragments, shared->links[LINK_FABRIC], shared->params.fragments + 1);
    int status = worker_open_ports(worker);
    if (status < 0)
        return status;
    worker_refill_reserve(worker);
    return worker->transmit.reserve ? 0 : -ENOMEM;
}

int worker_need_fabric(struct worker *worker)
{
    if (!worker->ports.defers_fabric)
        return 0;
    worker->ports.defers_fabric = false;
    int cancellation = cancellation_hold(),
        status = error_check_descriptors(worker->shared->upcalls.open_ports(worker));
    cancellation_resume(cancellation);
    worker->ports.defers_fabric = status < 0;
    return status;
}

struct port_names worker_names(const struct worker *worker)
{
    struct port_names names = {0};
    for (size_t kind = 0; kind < LINK_KINDS; kind++) {
        if (!worker->ports.of[kind])
            continue;
        names.bytes[kind] = worker->ports.of[kind]->name;
        names.sizes[kind] = worker->ports.of[kind]->name_size;
    }
    return names;
}

static unsigned transmit_all(struct channel *channel)
{
    unsigned count = unlikely(channel->resend.missing) ? resend_missing(channel) : 0;
    if (unlikely(channel->resend.missing))
        return count;
    for (enum lane lane = LANES; channel->transmit.queued && lane-- > 0;)
        if (channel->transmit.lanes[lane].first &&
            !(unlikely(channel->worker->packing.holds) && packing_holds_lane(channel, lane)))
            count += channel_transmit(channel, lane);
    return count;
}

/* Returns whether the channel stays busy. One that only waits for its peer is marked busy again when that is heard. */
static bool serve(struct channel *channel, bool *moved)
{
    struct transmit *transmit = &channel->transmit;
    transmit->stalled = channel->operations.yielded = false;
    if (unlikely(transmit->pending & SEND_GREETINGS))
        channel_send_pending(channel);
    /* Packets go first, because an operation may begin with a long copy that the peer need not wait for. */
    bool stalled = transmit->stalled;
    *moved |= transmit_all(channel) != 0;
    for (unsigned sent = 1; unlikely(channel->operations.queue.first) && sent; *moved |= sent != 0) {
        stalled |= transmit->stalled;
        operations_start(channel);
        stalled |= transmit->stalled;
        sent = transmit_all(channel);
    }
    stalled |= transmit->stalled;
    if (transmit->pending && !channel_has_failed(channel))
        channel_send_pending(channel);
    transmit->stalled |= stalled;
    *moved |= channel->operations.yielded;
    return transmit->stalled || channel_has_failed(channel) || channel->operations.yielded ||
           (channel->worker->packing.holds && transmit->queued) ||
           (channel->resend.missing && channel_is_open(channel)) ||
           (transmit->pending & (channel_is_open(channel) ? UINT8_MAX : SEND_GREETINGS));
}

bool worker_serve(struct worker *worker)
{
    struct channel *channel = worker->lists.busy, *following;
    bool moved = false;
    worker->lists.busy = NULL;
    /* The channel in hand stays marked as busy, so that nothing it does can put it on the new list twice. */
    for (; channel; channel = following) {
        following = channel->lists.next_busy;
        bool again;
        if (unlikely(channel_has_failed(channel)) && channel_is_letting_go(channel)) {
            channel->lists.is_busy = false;
            again = true;
        } else if (unlikely(channel_has_failed(channel))) {
            moved |= connection_clean_up(channel);
            channel->lists.is_busy = false;
            again = connection_retire(channel);
        } else {
            again = serve(channel, &moved);
            channel->lists.is_busy = false;
        }
        if (again)
            channel_mark_busy(channel);
    }
    worker->turn.held_may_move |= moved;
    return moved;
}

bool worker_serve_between_turns(struct worker *worker)
{
    if (worker->packing.delay)
        packing_begin_turn(worker, false);
    worker->turn.depth++;
    bool moved = worker->lists.busy && worker_serve(worker);
    worker->turn.depth--;
    return moved;
}

void worker_notice_failures(struct worker *worker)
{
    struct channel *channel;
    worker->errors.failures_seen = atomic_load(&worker->shared->peers.failures);
    IDS_FOREACH(&worker->channels.by_index, channel) {
        int status = load_acquire(&channel->endpoint->status);
        if (status && status != -ESHUTDOWN)
            channel_fail(channel, status);
    }
    if (worker->shared->upcalls.job_tick)
        worker->shared->upcalls.job_tick(worker);
}

void worker_begin_closing(struct worker *worker)
{
    worker->closing = true;
}

void worker_close_ports(struct worker *worker)
{
    worker_begin_closing(worker);
    worker->turn.depth = 1; /* callbacks that run from now on may make progress, but no handler runs in it */
    for (size_t kind = 0; kind < LINK_KINDS; kind++) {
        if (worker->ports.of[kind])
            worker->ports.of[kind]->ops->close_port(worker->ports.of[kind]);
        worker->ports.of[kind] = NULL;
    }
}

void worker_abandon(struct worker *worker)
{
    struct channel *channel;
    IDS_FOREACH(&worker->channels.by_index, channel)
        connection_abandon(channel);
    worker->lists.holding = NULL;
}

void worker_close(struct worker *worker)
{
    struct channel *channel;
    IDS_FOREACH(&worker->channels.by_index, channel)
        connection_destroy(channel);
    if (worker->shared)
        worker->shared->upcalls.tidy(worker);
    operations_free(&worker->operations);
    kept_pool_destroy(&worker->transmit.kept);
    fragment_pool_destroy(&worker->transmit.fragments);
    table_destroy(&worker->channels);
}
