/* Opening and closing a worker. */
#include "base/host.h"
#include "channel/channel.h"

int worker_open_ports(struct worker *worker)
{
    const struct shared_state *shared = worker->shared;
    int status = fragment_pool_set_fabric(&worker->transmit.fragments, shared->links[LINK_FABRIC]);
    worker->ports.longest_packet = shared->links[LINK_FABRIC]->long_packet;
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
        index >= shared->params.receivers && shared->links[LINK_LOCAL] && link_sees_host(shared->links[LINK_FABRIC]);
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

void worker_close(struct worker *worker)
{
    stock_free(&worker->transmit.kept);
    fragment_pool_destroy(&worker->transmit.fragments);
    table_destroy(&worker->channels);
}

void worker_tick(struct worker *worker)
{
    if (worker->tick)
        worker->tick(worker);
    if (worker->shared->upcalls.job_tick)
        worker->shared->upcalls.job_tick(worker);
}
