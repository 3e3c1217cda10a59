/* Sends, writes and reads. */
#include "link/fabric/fabric.h"
#include <rdma/fi_rma.h>

/* A write that is to be read back keeps here what the read needs. ROUTE is 0 in every other request. */
enum note { ROUTE, LAST_BYTE, KEY, NEXT_UNREAD };

int fabric_inject(void *base, unsigned stream, const void *packet, size_t size)
{
    struct fabric_route *route = fabric_route_of(base);
    (void)stream;
    return fabric_posted("fi_inject", UNCANCELLED(route, fi_inject(route->tx, packet, size, route->address)));
}

int fabric_prepare(struct link_route *base, struct link_memory *memory, struct link_request *request, void **descriptor)
{
    request->notes[ROUTE] = 0;
    return fabric_descriptor(memory, fabric_port_of(base->port), descriptor);
}

int fabric_send(struct link_route *base, const void *packet, size_t size, struct link_memory *memory,
                struct link_request *request)
{
    struct fabric_route *route = fabric_route_of(base);
    void *descriptor;
    int status = fabric_prepare(base, memory, request, &descriptor);
    if (status < 0)
        return status;
    return fabric_posted("fi_send",
                         UNCANCELLED(route, fi_send(route->tx, packet, size, descriptor, route->address, request)));
}

int fabric_write(struct link_route *base, const struct link_transfer *transfer, struct link_request *request)
{
    struct fabric_route *route = fabric_route_of(base);
    void *descriptor;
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
    uint64_t level = FI_DELIVERY_COMPLETE;
    if (route->fabric->reads_back) {
        request->notes[ROUTE] = (uintptr_t)route;
        request->notes[LAST_BYTE] = remote.addr + remote.len - 1;
        request->notes[KEY] = remote.key;
        /* A provider that we do not know may refuse the stronger flag. */
        if (!route->fabric->quirks->honest_delivery)
            level = FI_TRANSMIT_COMPLETE;
    }
    return fabric_posted("fi_writemsg", UNCANCELLED(route, fi_writemsg(route->tx, &message, FI_COMPLETION | level)));
}

int fabric_read(struct link_route *base, const struct link_transfer *transfer, struct link_request *request)
{
    struct fabric_route *route = fabric_route_of(base);
    void *descriptor;
    int status = fabric_prepare(base, transfer->memory, request, &descriptor);
    if (status < 0)
        return status;
    return fabric_posted("fi_read",
                         UNCANCELLED(route, fi_read(route->tx, transfer->local, transfer->size, descriptor,
                                                    route->address, transfer->address - transfer->grant->fabric_origin,
                                                    fabric_key_for(route, transfer->grant), request)));
}

static void read_back(struct fabric_port *port, struct link_request *request)
{
    const struct fabric_route *route = (const void *)(uintptr_t)request->notes[ROUTE];
    int status = fabric_posted("fi_read",
                               UNCANCELLED(route, fi_read(route->tx, port->buffers, 1, port->descriptor, route->address,
                                                          request->notes[LAST_BYTE], request->notes[KEY], request)));
    if (status == -EAGAIN) {
        request->notes[NEXT_UNREAD] = (uintptr_t)port->unread;
        port->unread = request;
        return;
    }
    request->notes[ROUTE] = 0;
    if (status < 0)
        request->done(request, status);
}

void fabric_finish(struct fabric_port *port, struct link_request *request, int status)
{
    if (status == 0 && request->notes[ROUTE])
        read_back(port, request);
    else
        request->done(request, status);
}

void fabric_retry_reads(struct fabric_port *port)
{
    struct link_request *request = port->unread;
    port->unread = NULL;
    while (request) {
        struct link_request *next = (void *)(uintptr_t)request->notes[NEXT_UNREAD];
        read_back(port, request);
        request = next;
    }
}
