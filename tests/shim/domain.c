/* Fabrics and domains. */
#include "connected/connected.h"
#include <signal.h>
#include <sys/epoll.h>
#include <unistd.h>

static int domain_close(struct fid *fid)
{
    struct domain *domain = (struct domain *)fid;
    {
        LOCKED;
        DEMAND(!domain->endpoints, "a domain was closed before its endpoints");
        DEMAND(!domain->queues, "a domain was closed before its completion queues");
        DEMAND(!domain->vectors, "a domain was closed before its address vectors");
        DEMAND(!domain->shared_receives, "a domain was closed before its shared receive contexts");
        DEMAND(!domain->by_key, "a domain was closed before its registrations");
        domain->closing = true;
    }
    pthread_join(domain->nic, NULL);
    LOCKED;
    if (domain->poller >= 0)
        close(domain->poller);
    fi_close(&domain->real->fid);
    real_info_free(domain->real_info);
    domain->fabric->domains--;
    object_free(domain);
    return 0;
}

static int query_atomic(struct fid_domain *fid, enum fi_datatype type, enum fi_op op, struct fi_atomic_attr *attr,
                        uint64_t flags)
{
    (void)fid;
    if (!atomic_supported(type, op) || (op == FI_CSWAP) != !!(flags & FI_COMPARE_ATOMIC))
        return -FI_EOPNOTSUPP;
    *attr = (struct fi_atomic_attr){.count = 1, .size = atomic_size(type)};
    return 0;
}

static int scalable_open(struct fid_domain *fid, struct fi_info *info, struct fid_ep **result, void *context)
{
    (void)fid, (void)result, (void)context;
    DEMAND(info->ep_attr->tx_ctx_cnt <= settings.profile->free_contexts,
           "a scalable endpoint takes %zu contexts at once, more than a rank's share of the card",
           info->ep_attr->tx_ctx_cnt);
    return -FI_ENOSYS;
}

/* Starts the thread that plays the NIC. Like a real NIC, it must take none of the program's signals. */
static void start_nic(struct domain *domain)
{
    sigset_t all, before;
    sigfillset(&all);
    sigdelset(&all, SIGABRT); /* From glibc 2.41, abort passes over a handler of a blocked signal. */
    pthread_sigmask(SIG_SETMASK, &all, &before);
    void *(*run)(void *) = domain->fabric->connected ? traffic_run : nic_run;
    DEMAND(pthread_create(&domain->nic, NULL, run, domain) == 0, "cannot start the NIC's thread");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static int domain_open(struct fid_fabric *fid, struct fi_info *info, struct fid_domain **result, void *context)
{
    static struct fi_ops base_ops = {.size = sizeof base_ops, .close = domain_close};
    static struct fi_ops_domain ops = {.size = sizeof ops,
                                       .av_open = vector_open,
                                       .cq_open = queue_open,
                                       .endpoint = endpoint_open,
                                       .scalable_ep = scalable_open,
                                       .query_atomic = query_atomic};
    static struct fi_ops_domain connected_ops = {.size = sizeof connected_ops,
                                                 .cq_open = completions_open,
                                                 .endpoint = connection_open,
                                                 .srx_ctx = shared_receives_open};
    struct fabric *fabric = (struct fabric *)fid;
    LOCKED;
    DEMAND(fabric->connected == (info->ep_attr->type == FI_EP_MSG), "a domain was opened on another provider's fabric");
    if (setup_fails("fi_domain"))
        return -FI_EIO;
    if (device_lacks("vni"))
        return -FI_ENOSYS;
    struct fi_info *real_info = real_info_like(info);
    struct fid_domain *real;
    int poller = fabric->connected ? epoll_create1(EPOLL_CLOEXEC) : -1;
    int error = fabric->connected && poller < 0 ? -FI_EMFILE : fi_domain(fabric->real, real_info, &real, NULL);
    if (error) {
        if (poller >= 0)
            close(poller);
        real_info_free(real_info);
        return error;
    }
    struct domain *domain = object_new(sizeof *domain, FI_CLASS_DOMAIN, &base_ops, context);
    domain->fid.ops = fabric->connected ? &connected_ops : &ops;
    domain->poller = poller;
    domain->fid.mr = &region_ops;
    domain->fabric = fabric;
    domain->real = real;
    domain->real_info = real_info;
    domain->threads = info->domain_attr->threading == FI_THREAD_SAFE;
    domain->own_shm = settings.profile->emulates && (info->caps & (FI_LOCAL_COMM | FI_REMOTE_COMM)) != FI_REMOTE_COMM;
    fabric->domains++;
    start_nic(domain);
    *result = &domain->fid;
    return 0;
}

static int fabric_close(struct fid *fid)
{
    struct fabric *fabric = (struct fabric *)fid;
    LOCKED;
    DEMAND(!fabric->domains, "a fabric was closed before its domains");
    DEMAND(!fabric->listeners, "a fabric was closed before its listeners");
    DEMAND(!fabric->event_queues, "a fabric was closed before its event queues");
    fi_close(&fabric->real->fid);
    object_free(fabric);
    return 0;
}

int fabric_open(const struct fi_fabric_attr *attr, struct fid_fabric **result, void *context)
{
    static struct fi_ops base_ops = {.size = sizeof base_ops, .close = fabric_close};
    static struct fi_ops_fabric ops = {.size = sizeof ops, .domain = domain_open, .eq_open = events_open};
    static struct fi_ops_fabric connected_ops = {.size = sizeof connected_ops,
                                                 .domain = domain_open,
                                                 .passive_ep = listener_open,
                                                 .eq_open = notices_open,
                                                 .trywait = connected_trywait};
    if (setup_fails("fi_fabric"))
        return -FI_EIO;
    struct fi_info *real_info = real_info_like(&(struct fi_info){.fabric_attr = (struct fi_fabric_attr *)attr});
    struct fid_fabric *real;
    int error = real_fabric(real_info->fabric_attr, &real, NULL);
    real_info_free(real_info);
    if (error)
        return error;
    struct fabric *fabric = object_new(sizeof *fabric, FI_CLASS_FABRIC, &base_ops, context);
    fabric->connected = is_connected_fabric(attr);
    fabric->fid.ops = fabric->connected ? &connected_ops : &ops;
    fabric->fid.api_version = attr->api_version;
    fabric->real = real;
    *result = &fabric->fid;
    return 0;
}
