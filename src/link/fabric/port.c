/* Opening and closing a port: an endpoint or one pair of a scalable one, its completion queue, and its receives. */
#include "base/host.h"
#include "link/fabric/fabric.h"
#include <rdma/fi_cm.h>
#include <stdlib.h>

/* Over sockets, the event queue's descriptor wakes for data too. */
int fabric_list_wakers(const struct fabric_port *port, struct fid *wakers[2])
{
    int count = 0;
    if (port->connections.events)
        wakers[count++] = port->vector->waker ? &port->vector->waker->fid : &port->connections.events->fid;
    if (fabric_link_of(port->port.link)->quirks->sleeps)
        wakers[count++] = &port->cq->fid;
    return count;
}

/* Returns one descriptor for all of them, or -1. */
static int join_wakers(struct fabric_port *port)
{
    struct fid *wakers[2];
    int count = fabric_list_wakers(port, wakers), descriptors[2] = {-1, -1};
    for (int i = 0; i < count; i++)
        if (fi_control(wakers[i], FI_GETWAIT, &descriptors[i]) != 0)
            return -1;
    return count < 2 ? descriptors[0] : (port->own_epoll = descriptors_join(descriptors, 2));
}

static int open_queue(struct fabric_link *fabric, struct fabric_port *port)
{
    const struct quirks *quirks = fabric->quirks;
    size_t transmits = quirks->connects ? MOST_COMPLETIONS - fabric->receives : fabric->info->tx_attr->size;
    struct fi_cq_attr attr = {.size = quirks->overruns ? transmits + fabric->receives : 0,
                              .format = FI_CQ_FORMAT_MSG,
                              .wait_obj = quirks->sleeps ? FI_WAIT_FD : FI_WAIT_NONE};
    port->room = has_own_queue_pairs(quirks) ? transmits : SIZE_MAX / 2;
    int status = fabric_check("fi_cq_open", fi_cq_open(port->vector->domain, &attr, &port->cq, NULL));
    if (status == 0 && fabric->link.connects)
        status = listener_open_queues(fabric, port);
    if (status == 0)
        port->port.descriptor = port->queue_descriptor = join_wakers(port);
    return status;
}

int fabric_bind_and_enable(struct fid_ep *endpoint, struct fid_cq *cq, uint64_t directions)
{
    int status = fabric_check("fi_ep_bind", fi_ep_bind(endpoint, &cq->fid, directions));
    return status < 0 ? status : fabric_check("fi_enable", fi_enable(endpoint));
}

static int open_pair(struct fabric_link *fabric, struct fabric_port *port)
{
    int index = (int)port->index;
    port->own_name[0] = (uint8_t)index;
    int status = fabric_check("fi_tx_context", fi_tx_context(fabric->scalable, index, NULL, &port->tx, NULL));
    if (status == 0)
        status = fabric_check("fi_rx_context", fi_rx_context(fabric->scalable, index, NULL, &port->rx, NULL));
    if (status == 0)
        status = fabric_bind_and_enable(port->tx, port->cq, FI_TRANSMIT);
    return status < 0 ? status : fabric_bind_and_enable(port->rx, port->cq, FI_RECV);
}

/* After an error the port is as it was, so that another name or TCP port can be tried. */
static int open_regular(struct fabric_link *fabric, struct fabric_port *port)
{
    struct fid_ep *endpoint = NULL;
    if (fabric->link.connects)
        return listener_open(fabric, port);
    int status = fabric_check("fi_endpoint", fi_endpoint(port->vector->domain, fabric->info, &endpoint, NULL));
    if (status == 0)
        status = fabric_check("fi_ep_bind", fi_ep_bind(endpoint, &port->vector->av->fid, 0));
    if (status == 0 && fabric->events)
        status = fabric_check("fi_ep_bind", fi_ep_bind(endpoint, &fabric->events->fid, 0));
    if (status == 0 && (status = fabric_bind_and_enable(endpoint, port->cq, FI_TRANSMIT | FI_RECV)) == 0)
        port->tx = port->rx = endpoint;
    else
        FABRIC_CLOSE(endpoint);
    return status;
}

/* shm names an endpoint by the pid and a count. A killed process leaves its files, and shm takes them to be in use when
 * the pid comes round again, so we go on to the next name. */
static int open_with_free_name(struct fabric_link *fabric, struct fabric_port *port)
{
    enum { MOST_NAMES = 1024 };
    int status = open_regular(fabric, port);
    for (int tries = 1; status == -EBUSY && fabric->quirks->host_only && tries < MOST_NAMES; tries++)
        status = open_regular(fabric, port);
    return status;
}

/* Returns a socket that is bound to `ip`, or -1. */
static int try_bind(union ip ip, int type)
{
    int trial = socket(ip.any.sa_family, type | SOCK_CLOEXEC, 0), reuses = type == SOCK_STREAM;
    if (setsockopt(trial, SOL_SOCKET, SO_REUSEADDR, &reuses, sizeof reuses) < 0 ||
        bind(trial, &ip.any, ip_size(&ip)) < 0)
        close_descriptor(&trial);
    return trial;
}

/* rxm can crash when it finds its port taken. So we keep our other processes off a free TCP port, until the provider
 * listens there, by holding the UDP port of that number. Returns that socket, or -1. */
static int claim_port(union ip ip)
{
    int claim = try_bind(ip, SOCK_DGRAM), trial = claim < 0 ? -1 : try_bind(ip, SOCK_STREAM);
    if (trial < 0)
        close_descriptor(&claim);
    close_descriptor(&trial);
    return claim;
}

/* Tries the ports of the range from a random one on, since the host's other processes are doing the same. */
static int open_in_range(struct fabric_link *fabric, struct fabric_port *port)
{
    unsigned first = (uint16_t)(fabric->ports >> 16), count = (uint16_t)fabric->ports - first + 1;
    uint64_t start = random_draw() % count;
    union ip ip = fabric->ip;
    int status = -EADDRINUSE;
    for (unsigned i = 0; i < count && status == -EADDRINUSE; i++) {
        ip_set_port(&ip, (uint16_t)(first + (start + i) % count));
        int claim = claim_port(ip);
        if (claim < 0)
            continue;
        memcpy(fabric->info->src_addr, &ip, ip_size(&ip));
        status = open_regular(fabric, port);
        close_descriptor(&claim);
    }
    return status == -EADDRINUSE
               ? fail(status, "no port from %u to %u is free; widen the ports parameter", first, first + count - 1)
               : status;
}

static int take_name(struct fabric_port *port, struct fid *named)
{
    struct read_back_word word = {0};
    size_t suffix = name_suffix_size(fabric_link_of(port->port.link)),
           size = LINK_NAME_MAX - FABRIC_NAME_PREFIX - suffix;
    int status = fabric_check("fi_getname", fi_getname(named, port->own_name + FABRIC_NAME_PREFIX, &size));
    if (status == 0 && suffix && (status = delivery_offer_word(port, &word)) == 0)
        memcpy(port->own_name + FABRIC_NAME_PREFIX + size, &word, sizeof word);
    port->port.name_size = port->own_name_size = (uint8_t)(FABRIC_NAME_PREFIX + size + suffix);
    memcpy(port->port.name, port->own_name, sizeof port->own_name);
    return status;
}

static int open_receives(struct fabric_link *fabric, struct fabric_port *port)
{
    size_t stride = round_up(sizeof(struct receive) + fabric->link.long_packet, CACHE_LINE);
    port->buffers_size = CACHE_LINE + fabric->receives * stride;
    if (!(port->buffers = pages_allocate(port->buffers_size)))
        return fail_memory();
    if (fabric->link.needs_descriptors) {
        int status;
        do
            status = fabric_register_for(port, port->buffers, port->buffers_size, LINK_SINK, &port->memory);
        while (link_evict_for_retry(&fabric->lead->link, status));
        if (status < 0 || (status = fabric_descriptor(port->memory, port, &port->descriptor)) < 0)
            return status;
    }
    for (size_t i = 0; i < fabric->receives; i++)
        port_spend_receive(port, (struct receive *)(void *)(port->buffers + CACHE_LINE + i * stride));
    int status = fabric_post_receives(port);
    return status == -EAGAIN ? 0 : status;
}

static void free_port(struct fabric_port *port)
{
    listener_close(port);
    close_descriptor(&port->own_epoll);
    fabric_unbind_memory(port);
    if (port->rx != port->tx)
        FABRIC_CLOSE(port->rx);
    FABRIC_CLOSE(port->tx);
    FABRIC_CLOSE(port->connections.events);
    FABRIC_CLOSE(port->cq);
    if (port->memory)
        fabric_deregister(port->memory);
    pages_free(port->buffers, port->buffers_size);
    free(port);
}

int rail_open_port(struct fabric_link *fabric, unsigned index, struct fabric_port **opened)
{
    struct link *link = &fabric->link;
    if (index == 0 && fabric->target) {
        fabric->target_is_taken = true;
        *opened = fabric->target;
        return 0;
    }
    struct fabric_port *port = calloc(1, sizeof *port);
    if (!port)
        return fail_memory();
    port->port = (struct link_port){.ops = link->ops, .link = link, .descriptor = -1};
    port->index = index;
    port->siblings[port->tried_rails++] = port;
    port->connections.socket = port->queue_descriptor = port->own_epoll = port->joint_descriptor = -1;
    port->makes_system_calls = fabric->quirks->over_sockets || fabric->quirks->enters_kernel;
    port->vector = &fabric->vectors[fabric->quirks->private_vector || fabric->splits_domain ? index : 0];

    bool paired = index < fabric->scalable_ports;
    int status = port->vector == fabric->vectors ? 0 : fabric_open_vector(fabric, port->vector);
    if (status == 0)
        status = open_queue(fabric, port);
    /* rxm's fi_av_insert walks the vector's endpoints without a lock, half-made ones too. */
    guard_take(&fabric->guard);
    if (status == 0 && paired)
        status = open_pair(fabric, port);
    else if (status == 0)
        status = fabric->ports != PARAM_UNSET && ip_is_set(&fabric->ip) ? open_in_range(fabric, port)
                                                                        : open_with_free_name(fabric, port);
    guard_leave(&fabric->guard);
    if (status == 0)
        status = take_name(port, fabric->link.connects ? &port->connections.listener->fid
                                                       : &(paired ? fabric->scalable : port->tx)->fid);
    if (status == 0)
        status = open_receives(fabric, port);
    if (status == 0 && fabric->splits_domain)
        status = fabric_join_domains(port);
    if (status < 0) {
        free_port(port);
        return status;
    }
    *opened = port;
    return 0;
}

int fabric_open_port(struct link *link, unsigned index, struct link_port **opened)
{
    struct fabric_link *lead = fabric_link_of(link);
    struct fabric_port *port = NULL;
    if (lead->sets_variables)
        variables_set(false);
    int status = rail_open_port(lead, index, &port);
    if (status == 0)
        rails_join_ports(port);
    if (lead->sets_variables)
        variables_withdraw();
    if (status == 0)
        *opened = &port->port;
    return status;
}

void fabric_port_widen(struct link_port *port)
{
    rails_join_ports(fabric_port_of(port));
}

/* No receive is posted again, so the loop ends even under a flood. */
static void discard_arrivals(struct fabric_port *port)
{
    while (fi_cq_read(port->cq, port->batch, FABRIC_BATCH) > 0)
        continue;
}

void fabric_close_port(struct fabric_port *port)
{
    if (fabric_link_of(port->port.link)->quirks->closes_dry)
        discard_arrivals(port);
    /* Only port 0 shows that the link is closing: any other may belong to a context that could not be made. */
    if (port->index == 0)
        fabric_link_of(port->port.link)->closing = true;
    free_port(port);
}
