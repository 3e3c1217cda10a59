/* The life of a connected endpoint. */
#include "connected.h"

static int connection_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
    struct connection *connection = (struct connection *)fid;
    const struct domain *domain = connection->endpoint.domain;
    LOCKED;
    DEMAND(!connection->endpoint.enabled, "fi_ep_bind after fi_enable");
    if (setup_fails("fi_ep_bind"))
        return -FI_EIO;
    if (other->fclass == FI_CLASS_EQ && !connection->notices) {
        connection->notices = (struct notices *)other;
        connection->notices->users++;
    } else if (other->fclass == FI_CLASS_SRX_CTX && !connection->shared) {
        connection->shared = (struct shared_receives *)other;
        connection->shared->users++;
        DEMAND(connection->shared->endpoint.domain == domain, "a shared receive context is of another domain");
        /* Otherwise libfabric 1.17 sets a whole receive queue's worth of the completion queue aside for each. */
        DEMAND(connection->shares_receives, "a shared receive context was bound without FI_SHARED_CONTEXT");
    } else if (other->fclass == FI_CLASS_CQ && !connection->completions) {
        connection->completions = (struct completions *)other;
        connection->completions->users++;
        DEMAND(connection->completions->domain == domain, "a completion queue is of another domain");
        DEMAND(flags == (FI_TRANSMIT | FI_RECV), "a completion queue must be bound for both directions");
    } else {
        return -FI_EINVAL;
    }
    return 0;
}

static int connection_control(struct fid *fid, int command, void *argument)
{
    (void)argument;
    struct connection *connection = (struct connection *)fid;
    LOCKED;
    if (command != FI_ENABLE)
        return -FI_ENOSYS;
    DEMAND(connection->notices && connection->completions && connection->shared,
           "fi_enable before binding an event queue, a completion queue and a shared receive context");
    if (setup_fails("fi_enable"))
        return -FI_EIO;
    connection->endpoint.enabled = true;
    return 0;
}

static int connection_option(struct fid *fid, int level, int option, void *value, size_t *size)
{
    (void)fid;
    if (level != FI_OPT_ENDPOINT || option != FI_OPT_CM_DATA_SIZE)
        return -FI_ENOPROTOOPT;
    if (*size < sizeof(size_t))
        return -FI_ETOOSMALL;
    *(size_t *)value = CM_DATA_SIZE;
    *size = sizeof(size_t);
    return 0;
}

static int connection_close(struct fid *fid)
{
    struct connection *connection = (struct connection *)fid;
    struct endpoint *endpoint = &connection->endpoint;
    LOCKED;
    request_leave(connection, false);
    stream_close(&connection->stream, true);
    target_land(endpoint, UINT64_MAX, NULL);
    frames_free(endpoint->unserved);
    if (connection->completions) {
        completions_flush(connection);
        connection->completions->users--;
    }
    if (connection->notices) {
        notices_forget(connection->notices, fid);
        connection->notices->users--;
    }
    if (connection->shared)
        connection->shared->users--;
    DL_DELETE(endpoint->domain->endpoints, endpoint);
    object_free(connection);
    return 0;
}

int connection_open(struct fid_domain *fid, struct fi_info *info, struct fid_ep **result, void *context)
{
    static struct fi_ops base_ops = {
        .size = sizeof base_ops, .close = connection_close, .bind = connection_bind, .control = connection_control};
    static struct fi_ops_ep ops = {.size = sizeof ops, .getopt = connection_option};
    LOCKED;
    DEMAND(info->ep_attr->type == FI_EP_MSG && info->src_addr, "a connected endpoint needs FI_EP_MSG and a src_addr");
    DEMAND(info->dest_addr, "an endpoint has no dest_addr, which fi_endpoint resolves before libfabric 1.21");
    if (setup_fails("fi_endpoint"))
        return -FI_EIO;
    if (info->tx_attr->size > LARGEST_QUEUE || info->tx_attr->inject_size > settings.profile->core->inject_size)
        return -FI_ENODATA;
    struct connection *connection = object_new(sizeof *connection, FI_CLASS_EP, &base_ops, context);
    struct endpoint *endpoint = &connection->endpoint;
    endpoint->fid.ops = &ops;
    endpoint->fid.cm = &handshake_ops;
    endpoint->fid.msg = &message_ops;
    endpoint->fid.rma = &rma_ops;
    endpoint->domain = (struct domain *)fid;
    endpoint->connection = connection;
    endpoint->inject_size = info->tx_attr->inject_size;
    connection->tx_depth = info->tx_attr->size;
    connection->shares_receives = info->ep_attr->rx_ctx_cnt == FI_SHARED_CONTEXT;
    connection->near = address_from(info->src_addr);
    connection->far = address_from(info->dest_addr);
    connection->stream = (struct stream){.socket = -1, .poller = -1};
    connection->is_active = !info->handle;
    if (info->handle)
        request_take(info->handle, connection);
    else
        DEMAND(!connection->near.v4.sin_port, "an endpoint that connects has a source port, which a listener may hold");
    DL_APPEND(endpoint->domain->endpoints, endpoint);
    *result = &endpoint->fid;
    return 0;
}
