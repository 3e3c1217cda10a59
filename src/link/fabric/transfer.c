/* Sends, writes and reads. */
#include "link/fabric/fabric.h"
#include <rdma/fi_rma.h>

int fabric_inject(void *base, unsigned stream, const void *packet, size_t size)
{
    struct fabric_route *route = fabric_route_of(base);
    (void)stream;
    route->route.port->has_sent = true;
    if (unlikely(!route->tx))
        return route_connect(route);
    /* An inject takes a place in a queue pair's completion queue too, and only this kind tells when that is free. */
    if (route->counts_injects) {
        struct fi_msg message = {.msg_iov = &(struct iovec){(void *)(uintptr_t)packet, size},
                                 .desc = NULL, /* verbs would follow a NULL inside an array */
                                 .iov_count = 1,
                                 .context = (void *)connection_mark(route)};
        return POST(route, fi_sendmsg, &message, FI_INJECT | FI_COMPLETION);
    }
    return fabric_posted("fi_inject", UNCANCELLED(route, fi_inject(route->tx, packet, size, route->address)));
}

int fabric_prepare(struct link_route *base, struct link_memory *memory, struct link_request *request, void **descriptor)
{
    request->notes[NOTE_ROUTE] = 0;
    request->notes[NOTE_CONNECTION] = connection_mark(fabric_route_of(base));
    base->port->has_sent = true;
    if (unlikely(!fabric_route_of(base)->tx))
        return route_connect(fabric_route_of(base));
    return fabric_descriptor(memory, fabric_port_of(base->port), descriptor);
}

int fabric_send(struct link_route *base, const void *packet, size_t size, struct link_memory *memory,
                struct link_request *request)
{
    struct fabric_route *route = fabric_route_of(base);
    void *descriptor = NULL;
    int status = fabric_prepare(base, memory, request, &descriptor);
    if (status < 0)
        return status;
    return POST(route, fi_send, packet, size, descriptor, route->address, request);
}

int fabric_write(struct link_route *base, const struct link_transfer *transfer, struct link_request *request)
{
    struct fabric_route *route = fabric_route_of(base);
    void *descriptor = NULL;
    int status = fabric_prepare(base, transfer->memory, request, &descriptor);
    if (status < 0)
        return status;
    struct iovec local = {transfer->local, transfer->size};
    struct fi_rma_iov remote = {transfer->address - transfer->grant->fabric_origin, transfer->size,
                                fabric_key_for(route, transfer->grant)};
    struct fi_msg_rma message = {.msg_iov = &local,
                                 .desc = &descriptor,
                                 .iov_count = 1,
                                 .addr = route->address,
                                 .rma_iov = &remote,
                                 .rma_iov_count = 1,
                                 .context = request};
    bool reads_back = route->fabric->reads_back;
    /* A provider that we do not know may refuse the stronger flag. */
    uint64_t level =
        reads_back && !route->fabric->quirks->honest_delivery ? FI_TRANSMIT_COMPLETE : FI_DELIVERY_COMPLETE;
    status = POST(route, fi_writemsg, &message, FI_COMPLETION | level);
    if (reads_back && status == 0)
        delivery_note_write(route, request, remote.addr + remote.len - 1, remote.key);
    return status;
}

int fabric_read(struct link_route *base, const struct link_transfer *transfer, struct link_request *request)
{
    struct fabric_route *route = fabric_route_of(base);
    void *descriptor = NULL;
    int status = fabric_prepare(base, transfer->memory, request, &descriptor);
    if (status < 0)
        return status;
    struct fabric_port *port = fabric_port_of(base->port);
    if (unlikely(port->faulted))
        return fabric_posted("fi_read", -FI_EAGAIN);
    route->reads_may_tear = route->fabric->tears_reads;
    errno = 0;
    status = POST(route, fi_read, transfer->local, transfer->size, descriptor, route->address,
                  transfer->address - transfer->grant->fabric_origin, fabric_key_for(route, transfer->grant), request);
    /* shm copies during the call. If the peer has unmapped the memory, only errno says which read has failed. */
    if (status == 0 && unlikely(errno == EFAULT) && route->fabric->quirks->unchecked_reads)
        port->faulted = request;
    return status;
}
