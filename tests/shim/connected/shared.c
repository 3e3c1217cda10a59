/* Shared receive contexts. A receive completes on the queue of the connection that fills it. */
#include "connected.h"

static int shared_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
    (void)fid, (void)other, (void)flags;
    return -FI_ENOSYS;
}

static int shared_control(struct fid *fid, int command, void *argument)
{
    (void)fid, (void)command, (void)argument;
    return -FI_ENOSYS;
}

/* The receives that are still posted get no completion. */
static int shared_close(struct fid *fid)
{
    struct shared_receives *shared = (struct shared_receives *)fid;
    struct endpoint *endpoint = &shared->endpoint;
    LOCKED;
    DEMAND(!shared->users, "a shared receive context was closed before its endpoints");
    for (struct operation *receive; (receive = endpoint->receives); operation_free(endpoint, receive))
        operation_withdraw(endpoint, receive);
    endpoint->domain->shared_receives--;
    object_free(shared);
    return 0;
}

int shared_receives_open(struct fid_domain *fid, struct fi_rx_attr *attr, struct fid_ep **result, void *context)
{
    static struct fi_ops base_ops = {
        .size = sizeof base_ops, .close = shared_close, .bind = shared_bind, .control = shared_control};
    static struct fi_ops_msg ops = {.size = sizeof ops};
    LOCKED;
    DEMAND(attr && attr->size && attr->iov_limit, "a shared receive context has no size or no iov_limit");
    if (setup_fails("fi_srx_context"))
        return -FI_EIO;
    if (attr->size > LARGEST_QUEUE)
        return -FI_EINVAL;
    if (!ops.recv)
        ops.recv = message_ops.recv;
    struct shared_receives *shared = object_new(sizeof *shared, FI_CLASS_SRX_CTX, &base_ops, context);
    shared->endpoint.fid.msg = &ops;
    shared->endpoint.domain = (struct domain *)fid;
    shared->endpoint.rx_depth = attr->size;
    shared->endpoint.enabled = true;
    shared->endpoint.domain->shared_receives++;
    *result = &shared->endpoint.fid;
    return 0;
}
