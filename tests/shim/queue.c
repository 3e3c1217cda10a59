/* Completion queues, each serving one endpoint. Entries come late and out of order. */
#include "shim.h"
#include <stdio.h>

void queue_add(struct queue *queue, struct operation *operation)
{
    DEMAND(++queue->count <= queue->size || !queue->size, "a completion queue of %zu entries has overrun", queue->size);
    DL_APPEND(queue->finished, operation);
}

void queue_stray_error(struct queue *queue, int error)
{
    struct operation *stray = allocate(sizeof *stray);
    *stray = (struct operation){.kind = PROBE, .error = error};
    queue->count++;
    DL_APPEND(queue->finished, stray);
}

static struct operation *first_due(struct queue *queue, bool errors_only)
{
    uint64_t time = queue->finished ? now() : 0;
    struct operation *operation;
    DL_FOREACH(queue->finished, operation)
        if (operation->due <= time && (operation->error || !errors_only))
            break;
    return operation;
}

static struct fi_cq_msg_entry take(struct queue *queue, struct operation *operation)
{
    static const uint64_t flags[PROBE + 1] = {[SEND] = FI_MSG | FI_SEND,
                                              [RECEIVE] = FI_MSG | FI_RECV,
                                              [WRITE] = FI_RMA | FI_WRITE,
                                              [READ] = FI_RMA | FI_READ,
                                              [ATOMIC] = FI_ATOMIC | FI_READ};
    struct fi_cq_msg_entry entry = {.op_context = operation->context, .flags = flags[operation->kind]};
    if (operation->kind == RECEIVE && !operation->error)
        entry.len = operation->arrival->header.size;
    operation_hand_back(operation);
    DL_DELETE(queue->finished, operation);
    queue->count--;
    operation_free(queue->endpoint, operation);
    return entry;
}

static ssize_t queue_read(struct fid_cq *fid, void *buffer, size_t count)
{
    struct queue *queue = (struct queue *)fid;
    struct fi_cq_msg_entry *entries = buffer;
    LOCKED;
    if (queue->endpoint && queue->endpoint->enabled) {
        wire_progress(queue->endpoint);
        target_serve_in_software(queue->endpoint);
    }
    size_t taken = 0;
    struct operation *next;
    while ((next = first_due(queue, false)) && !next->error && taken < count) {
        entries[taken++] = take(queue, next);
        if (by_chance(512))
            queue_stray_error(queue, FI_EIO);
    }
    if (taken > 0)
        return (ssize_t)taken;
    return next && next->error ? -FI_EAVAIL : -FI_EAGAIN;
}

static ssize_t queue_read_error(struct fid_cq *fid, struct fi_cq_err_entry *entry, uint64_t flags)
{
    (void)flags;
    struct queue *queue = (struct queue *)fid;
    LOCKED;
    struct operation *operation = first_due(queue, true);
    if (!operation)
        return -FI_EAGAIN;
    entry->err = entry->prov_errno = operation->error;
    entry->len = entry->olen = entry->err_data_size = 0;
    struct fi_cq_msg_entry taken = take(queue, operation);
    entry->op_context = taken.op_context;
    entry->flags = taken.flags;
    return 1;
}

static const char *queue_explain(struct fid_cq *fid, int error, const void *data, char *buffer, size_t size)
{
    (void)fid, (void)data;
    if (!buffer || !size)
        return strerror(error);
    snprintf(buffer, size, "%s", strerror(error));
    return buffer;
}

static int queue_close(struct fid *fid)
{
    struct queue *queue = (struct queue *)fid;
    LOCKED;
    DEMAND(!queue->endpoint, "a completion queue was closed before its endpoint");
    queue->domain->queues--;
    object_free(queue);
    return 0;
}

int queue_open(struct fid_domain *fid, struct fi_cq_attr *attr, struct fid_cq **result, void *context)
{
    static struct fi_ops base_ops = {.size = sizeof base_ops, .close = queue_close};
    static struct fi_ops_cq ops = {
        .size = sizeof ops, .read = queue_read, .readerr = queue_read_error, .strerror = queue_explain};
    LOCKED;
    if (attr->format != FI_CQ_FORMAT_MSG || attr->wait_obj != FI_WAIT_NONE)
        return -FI_ENOSYS;
    if (setup_fails("fi_cq_open"))
        return -FI_EIO;
    struct queue *queue = object_new(sizeof *queue, FI_CLASS_CQ, &base_ops, context);
    queue->fid.ops = &ops;
    queue->domain = (struct domain *)fid;
    if (settings.profile->default_queue)
        queue->size = attr->size ? attr->size : settings.profile->default_queue;
    queue->domain->queues++;
    *result = &queue->fid;
    return 0;
}
