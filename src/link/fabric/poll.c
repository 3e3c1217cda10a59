/* Polling a port's completion queue, and arming it for a sleep. */
#include "base/log.h"
#include "link/fabric/fabric.h"
#include <rdma/fi_errno.h>
#include <stdlib.h>

/* Reading a connected port's events costs as much as two polls, so it is done once in this many, or in this time. */
enum { EVENT_POLLS = 128 };
enum { REMOTE_ACCESS_ERROR = 10 }; /* in ibv_wc_status */

int fabric_post_receives(struct fabric_port *port)
{
    while (port->spent) {
        struct receive *receive = port->spent;
        ssize_t result = PROGRESSING(port, fi_recv(port->rx, receive->packet, port->port.link->long_packet,
                                                   port->descriptor, FI_ADDR_UNSPEC, receive));
        if (unlikely(result != 0))
            return fabric_posted("fi_recv", result);
        port->spent = receive->next;
    }
    return 0;
}

static bool is_receive(const struct fabric_port *port, const void *context)
{
    return (uintptr_t)context - (uintptr_t)port->buffers < port->buffers_size;
}

static bool is_request(const void *context)
{
    return context && !((uintptr_t)context & 1);
}

static COLD int take_error(struct fabric_port *port)
{
    struct fi_cq_err_entry entry = {0};
    char words[128] = "";
    if (UNCANCELLED(port, fi_cq_readerr(port->cq, &entry, 0)) != 1)
        return 0;
    const char *detail =
        entry.prov_errno ? fi_cq_strerror(port->cq, entry.prov_errno, entry.err_data, words, sizeof words) : NULL;
    int status = fabric_failure("a transfer", -abs(entry.err));
    const struct quirks *quirks = fabric_link_of(port->port.link)->quirks;
    if (status == -EIO && quirks->eio_is_reset)
        status = -ECONNRESET;
    if (status == -EIO && has_own_queue_pairs(quirks))
        status = entry.prov_errno == REMOTE_ACCESS_ERROR ? -EACCES : -ECONNRESET;
    if (status == -quirks->dead_key && (entry.flags & (FI_RMA | FI_ATOMIC)))
        status = -EACCES;
    if (detail)
        error_format("%s (%s)", error_cause(), detail);

    if (port->faulted && (!entry.op_context || entry.op_context == port->faulted)) {
        entry.op_context = port->faulted;
        port->faulted = NULL;
        status = -EACCES;
    }
    if (is_receive(port, entry.op_context)) {
        port_spend_receive(port, entry.op_context);
        port->port.deliver(port->port.owner, port->buffers, 0);
        return 1;
    }
    struct link_request *request = is_request(entry.op_context) ? entry.op_context : NULL;
    uintptr_t mark = request ? request->notes[NOTE_CONNECTION] : (uintptr_t)entry.op_context;
    port->room++;
    if (request)
        fabric_finish(port, request, status);
    if (has_own_queue_pairs(quirks))
        connection_lose_marked(port, mark);
    else if (!request) /* nothing says whose error it is, but a channel will miss an acknowledgement */
        log_print(LOG_WARN, "%s", error_cause());
    return 1;
}

/* Returns how many completions it has read, or the provider's error. */
static ALWAYS_INLINE ssize_t read_batch(struct fabric_port *port)
{
    /* Before libfabric 2.2, tcp reads errno when a connection ends with nothing said. A stale EAGAIN would have it keep
     * that socket, always readable, for ever. */
    if (port->makes_system_calls)
        errno = 0;
    ssize_t count = PROGRESSING(port, fi_cq_read(port->cq, port->batch, FABRIC_BATCH));
    port->next = 0;
    port->count = count > 0 ? (unsigned)count : 0;
    return count;
}

int fabric_poll(struct link_port *base)
{
    struct fabric_port *port = fabric_port_of(base);
    int handled = 0;
    if (port->next == port->count) {
        /* Receives are posted again here, and not after a delivery, so that an answer leaves first. */
        if (port->spent)
            fabric_post_receives(port);
        if (unlikely(delivery_has_reads(port)))
            delivery_post_reads(port);
        if (port->connections.events && unlikely(++port->connections.polls >= EVENT_POLLS ||
                                                 base->polled_at - port->connections.read_at >= CHORE_PERIOD))
            handled = listener_take_events(port);
        ssize_t count = read_batch(port);
        if (unlikely(port->connections.closing) && count == -FI_EAGAIN)
            connections_close_ended(port);
        if (count <= 0)
            return handled + (unlikely(count == -FI_EAVAIL) ? take_error(port) : 0);
    }
    for (; port->next < port->count; handled++) {
        struct fi_cq_msg_entry entry = port->batch[port->next++];
        if (is_receive(port, entry.op_context)) {
            struct receive *receive = entry.op_context;
            base->deliver(base->owner, receive->packet, entry.len);
            port_spend_receive(port, receive);
        } else {
            port->room++;
            if (is_request(entry.op_context))
                fabric_finish(port, entry.op_context, 0);
        }
    }
    return handled;
}

int fabric_arm(struct fabric_port *port)
{
    struct fid *wakers[2];
    if (port->next != port->count || port->connections.closing || delivery_has_reads(port) ||
        fabric_post_receives(port) == -EAGAIN)
        return -EAGAIN;
    if (port->queue_descriptor < 0)
        return 0;
    /* An event queue tells only of the sockets, and not of completions that are queued already. */
    if (port->connections.events && (listener_take_events(port) || read_batch(port) != -FI_EAGAIN))
        return -EAGAIN;
    return fi_trywait(port->vector->fabric, wakers, fabric_list_wakers(port, wakers)) == -FI_EAGAIN ? -EAGAIN : 0;
}
