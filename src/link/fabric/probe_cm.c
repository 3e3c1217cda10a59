/* Finding out what has become of a peer on verbs.
 *
 * rxm answers -FI_EAGAIN alike for a peer that is not polling and one that is dead, and keeps to itself why it could
 * not connect. So we ask for a connection of our own. The peer's kernel rejects it if nobody listens at the port. A
 * living peer leaves it waiting until it polls, and then rejects it for another reason. */
#include "base/clock.h"
#include "base/table.h"
#include "link/fabric/fabric.h"
#include <rdma/fi_cm.h>

enum {
    NO_LISTENER = 8, /* InfiniBand's reason for a rejection: invalid service ID */
    QUEUE_DEPTH = 4,
};

static void close_asker(struct cm_asker *asker)
{
    FABRIC_CLOSE(asker->cq);
    FABRIC_CLOSE(asker->domain);
    FABRIC_CLOSE(asker->events);
    FABRIC_CLOSE(asker->fabric);
    fi_freeinfo(asker->info);
    *asker = (struct cm_asker){0};
}

static bool open_asker(struct cm_asker *asker, const struct fabric_link *rail)
{
    union ip source = rail->ip;
    struct fi_info hints = {
        .caps = FI_MSG,
        .mode = FI_RX_CQ_DATA,
        .addr_format = rail->info->addr_format,
        .src_addr = &source,
        .src_addrlen = ip_size(&source),
        .ep_attr = &(struct fi_ep_attr){.type = FI_EP_MSG},
        .domain_attr =
            &(struct fi_domain_attr){.name = rail->info->domain_attr->name,
                                     .mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY},
        .fabric_attr = &(struct fi_fabric_attr){.prov_name = "verbs"},
    };
    if (fi_getinfo(FABRIC_API, NULL, NULL, 0, &hints, &asker->info) != 0)
        return false;
    asker->info->tx_attr->size = asker->info->rx_attr->size = QUEUE_DEPTH;
    if (fi_fabric(asker->info->fabric_attr, &asker->fabric, NULL) != 0 ||
        fi_eq_open(asker->fabric, &(struct fi_eq_attr){.wait_obj = FI_WAIT_UNSPEC}, &asker->events, NULL) != 0 ||
        fi_domain(asker->fabric, asker->info, &asker->domain, NULL) != 0 ||
        fi_cq_open(asker->domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_MSG}, &asker->cq, NULL) != 0)
        close_asker(asker);
    return asker->info;
}

static void ask(const struct cm_asker *asker, struct probe *probe, union ip peer)
{
    /* rxm reads a version at the start of these bytes, and none of its own is 0. */
    static const char request[32];
    struct fi_info info = *asker->info;
    info.dest_addr = &peer;
    info.dest_addrlen = ip_size(&peer);
    if (fi_endpoint(asker->domain, &info, &probe->endpoint, probe) != 0)
        probe->endpoint = NULL;
    else if (fi_ep_bind(probe->endpoint, &asker->events->fid, 0) != 0 ||
             fi_ep_bind(probe->endpoint, &asker->cq->fid, FI_TRANSMIT | FI_RECV) != 0 ||
             fi_enable(probe->endpoint) != 0 || fi_connect(probe->endpoint, &peer, request, sizeof request) != 0)
        probe_end(probe);
}

/* Reading the events is also what moves each request on, from resolving its route to being sent. */
static void take_answers(const struct cm_asker *asker)
{
    for (;;) {
        struct fi_eq_cm_entry entry;
        struct fi_eq_err_entry error = {0};
        if (fi_eq_read(asker->events, &(uint32_t){0}, &entry, sizeof entry, 0) != -FI_EAVAIL ||
            fi_eq_readerr(asker->events, &error, 0) <= 0)
            return;
        struct probe *probe = error.fid->context;
        probe_end(probe);
        probe->error = error.err == ECONNREFUSED && error.prov_errno == -NO_LISTENER ? ECONNREFUSED : 0;
        probe->began_at = clock_coarse();
    }
}

enum link_evidence probe_cm_peer(struct fabric_route *route)
{
    struct cm_asker *asker = &fabric_port_of(route->route.port)->asker;
    struct probe *probe = &route->probe;
    uint64_t now = clock_coarse();
    if (!probe->began_at)
        probe->began_at = now;
    /* We pause before the first try too, since each costs a queue pair, and most connections are made sooner. */
    if (!probe->endpoint && now - probe->began_at >= RETRY_TIME) {
        probe->began_at = now;
        if (asker->info || open_asker(asker, route->fabric))
            ask(asker, probe, route->peer);
    }
    if (probe->endpoint)
        take_answers(asker);
    if (probe->error != ECONNREFUSED)
        return LINK_UNKNOWN;
    error_state("nobody listens at its port");
    return LINK_REFUSED;
}

void probe_cm_close(struct fabric_port *port)
{
    struct fabric_route *route;
    DL_FOREACH(port->routes, route)
        probe_end(&route->probe);
    close_asker(&port->asker);
}
