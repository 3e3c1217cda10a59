/* The life of an endpoint. */
#include "shim.h"
#include <rdma/fi_ext.h>

static int endpoint_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
    struct endpoint *endpoint = (struct endpoint *)fid;
    LOCKED;
    DEMAND(!endpoint->enabled, "fi_ep_bind after fi_enable");
    if (setup_fails("fi_ep_bind"))
        return -FI_EIO;
    if (other->fclass == FI_CLASS_AV && !endpoint->vector) {
        endpoint->vector = (struct vector *)other;
        endpoint->vector->users++;
        return 0;
    }
    if (other->fclass == FI_CLASS_EQ && !endpoint->events) {
        endpoint->events = (struct events *)other;
        endpoint->events->users++;
        return 0;
    }
    struct queue *queue = (struct queue *)other;
    if (other->fclass != FI_CLASS_CQ || flags != (FI_TRANSMIT | FI_RECV) || endpoint->queue || queue->endpoint)
        return -FI_ENOSYS;
    endpoint->queue = queue;
    queue->endpoint = endpoint;
    return 0;
}

static int endpoint_control(struct fid *fid, int command, void *argument)
{
    (void)argument;
    struct endpoint *endpoint = (struct endpoint *)fid;
    LOCKED;
    if (command != FI_ENABLE)
        return -FI_ENOSYS;
    DEMAND(endpoint->vector && endpoint->queue, "fi_enable before binding an address vector and a completion queue");
    if (setup_fails("fi_enable"))
        return -FI_EIO;
    int error = wire_open(endpoint);
    endpoint->enabled = !error;
    return error;
}

static int endpoint_name(struct fid *fid, void *name, size_t *size)
{
    struct endpoint *endpoint = (struct endpoint *)fid;
    LOCKED;
    DEMAND(endpoint->enabled, "fi_getname before fi_enable");
    if (setup_fails("fi_getname"))
        return -FI_EIO;
    size_t room = *size;
    *size = settings.profile->fabric ? settings.profile->name_size : endpoint->name_size;
    if (room < *size)
        return -FI_ETOOSMALL;
    memcpy(name, &endpoint->name, *size);
    return 0;
}

static int endpoint_option(struct fid *fid, int level, int option, void *value, size_t *size)
{
    enum { EMULATED_READ = FI_OPT_EFA_RNR_RETRY + 1, EMULATED_WRITE };
    LOCKED;
    if (!settings.profile->emulates || level != FI_OPT_ENDPOINT ||
        (option != EMULATED_READ && option != EMULATED_WRITE))
        return -FI_ENOPROTOOPT;
    *(bool *)value = is_emulated(((struct endpoint *)fid)->domain, option == EMULATED_READ ? READ : WRITE);
    *size = sizeof(bool);
    return 0;
}

/* Drops the operations in flight, without a completion for any of them. */
static void drop_operations(struct endpoint *endpoint)
{
    while (endpoint->by_id)
        operation_finish(endpoint, endpoint->by_id->id, FI_ECANCELED, NULL);
    struct operation *operation, *later;
    DL_FOREACH_SAFE(endpoint->queue->finished, operation, later)
        operation_free(endpoint, operation);
    endpoint->queue->finished = NULL;
}

static int endpoint_close(struct fid *fid)
{
    struct endpoint *endpoint = (struct endpoint *)fid;
    LOCKED;
    DEMAND(!endpoint->regions, "an endpoint was closed before the registrations bound to it");
    if (endpoint->queue) /* what is dropped cannot overrun it */
        endpoint->queue->size = 0;
    wire_close(endpoint);
    if (endpoint->queue) {
        drop_operations(endpoint);
        endpoint->queue->endpoint = NULL;
    }
    if (endpoint->vector)
        endpoint->vector->users--;
    if (endpoint->events)
        endpoint->events->users--;
    DL_DELETE(endpoint->domain->endpoints, endpoint);
    object_free(endpoint);
    return 0;
}

int endpoint_open(struct fid_domain *fid, struct fi_info *info, struct fid_ep **result, void *context)
{
    static struct fi_ops base_ops = {
        .size = sizeof base_ops, .close = endpoint_close, .bind = endpoint_bind, .control = endpoint_control};
    static struct fi_ops_ep ops = {.size = sizeof ops, .getopt = endpoint_option};
    static struct fi_ops_cm name_ops = {.size = sizeof name_ops, .getname = endpoint_name};
    (void)info;
    LOCKED;
    if (setup_fails("fi_endpoint"))
        return -FI_EIO;
    struct endpoint *endpoint = object_new(sizeof *endpoint, FI_CLASS_EP, &base_ops, context);
    endpoint->fid.ops = &ops;
    endpoint->fid.cm = &name_ops;
    endpoint->fid.msg = &message_ops;
    endpoint->fid.rma = &rma_ops;
    endpoint->fid.atomic = &atomic_ops;
    endpoint->domain = (struct domain *)fid;
    endpoint->inject_size = settings.profile->inject_size;
    endpoint->rx_depth = settings.profile->rx_depth;
    if (strncmp(settings.profile->provider, "psm", 3) == 0)
        DEMAND(getenv("FI_PSM2_CONN_TIMEOUT") && getenv("FI_PSM3_CONN_TIMEOUT"),
               "psm aborts the process if a busy peer outlasts its default time for connecting");
    const char *matching = getenv("FI_CXI_RX_MATCH_MODE");
    endpoint->match_entries = !matching || strcmp(matching, "hardware") == 0 ? settings.profile->match_entries : 0;
    DL_APPEND(endpoint->domain->endpoints, endpoint);
    *result = &endpoint->fid;
    return 0;
}
