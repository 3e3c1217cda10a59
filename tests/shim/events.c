/* Event queues, which take the errors that belong to no call of the program's. */
#include "shim.h"

void events_report(struct endpoint *endpoint, int error)
{
    DEMAND(endpoint->events, "the provider has an error of its own, and no event queue is bound");
    endpoint->events->errors++;
    endpoint->events->error = error;
    counts[SHIM_UNREAD_EVENTS]++;
}

static ssize_t events_read(struct fid_eq *fid, uint32_t *event, void *buffer, size_t size, uint64_t flags)
{
    (void)event, (void)buffer, (void)size, (void)flags;
    LOCKED;
    return ((struct events *)fid)->errors ? -FI_EAVAIL : -FI_EAGAIN;
}

static ssize_t events_read_error(struct fid_eq *fid, struct fi_eq_err_entry *entry, uint64_t flags)
{
    (void)flags;
    struct events *events = (struct events *)fid;
    LOCKED;
    if (!events->errors)
        return -FI_EAGAIN;
    events->errors--;
    counts[SHIM_UNREAD_EVENTS]--;
    *entry = (struct fi_eq_err_entry){.err = events->error, .prov_errno = events->error};
    return sizeof *entry;
}

static int events_close(struct fid *fid)
{
    struct events *events = (struct events *)fid;
    LOCKED;
    DEMAND(!events->users, "an event queue was closed before its endpoints");
    events->fabric->event_queues--;
    object_free(events);
    return 0;
}

int events_open(struct fid_fabric *fid, struct fi_eq_attr *attr, struct fid_eq **result, void *context)
{
    static struct fi_ops base_ops = {.size = sizeof base_ops, .close = events_close};
    static struct fi_ops_eq ops = {.size = sizeof ops, .read = events_read, .readerr = events_read_error};
    LOCKED;
    if (!settings.profile->event_queue || attr->wait_obj != FI_WAIT_NONE)
        return -FI_ENOSYS;
    if (setup_fails("fi_eq_open"))
        return -FI_EIO;
    struct events *events = object_new(sizeof *events, FI_CLASS_EQ, &base_ops, context);
    events->fid.ops = &ops;
    events->fabric = (struct fabric *)fid;
    events->fabric->event_queues++;
    *result = &events->fid;
    return 0;
}
