/* Completion queues that serve many connections, in order, and the wait for them. */
#include "connected.h"
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

static struct endpoint *owner_of(struct connection *connection, const struct operation *operation)
{
    return operation->kind == RECEIVE ? &connection->shared->endpoint : &connection->endpoint;
}

static struct completion *completion_new(struct connection *connection, struct operation *operation, enum status status)
{
    static const uint64_t flags[] = {[SEND] = FI_MSG | FI_SEND,
                                     [RECEIVE] = FI_MSG | FI_RECV,
                                     [WRITE] = FI_RMA | FI_WRITE,
                                     [READ] = FI_RMA | FI_READ};
    struct completion *completion = allocate(sizeof *completion);
    *completion = (struct completion){.entry = {operation->context, flags[operation->kind], 0},
                                      .status = status,
                                      .connection = connection,
                                      .operation = operation};
    operation_withdraw(owner_of(connection, operation), operation);
    return completion;
}

void completions_add(struct connection *connection, struct operation *operation, enum status status,
                     struct frame *arrival)
{
    struct completions *completions = connection->completions;
    DEMAND(++completions->count <= completions->size, "a completion queue of %zu entries has overrun",
           completions->size);
    struct completion *completion = completion_new(connection, operation, status);
    operation->arrival = arrival;
    if (operation->kind == RECEIVE)
        completion->entry.len = arrival->header.size;
    DL_APPEND(completions->in_nic, completion);
    if (completions->is_armed)
        eventfd_write(completions->bell, 1);
    completions->is_armed = false;
}

static int error_of(enum status status)
{
    return status == SUCCEEDED ? 0 : status == FLUSHED ? FI_ECANCELED : FI_EIO;
}

/* Gives back the buffers and the place in the send queue. An inject leaves no entry, even if it has failed. */
static void settle(struct completions *completions, struct completion *completion, bool is_lost)
{
    struct operation *operation = completion->operation;
    bool is_reported = !operation->is_silent && !is_lost;
    operation->error = error_of(completion->status);
    operation_hand_back(operation);
    operation_free(owner_of(completion->connection, operation), operation);
    if (is_reported)
        DL_APPEND(completions->polled, completion);
    else
        free(completion);
}

static void take_from_nic(struct completions *completions, struct completion *completion)
{
    DL_DELETE(completions->in_nic, completion);
    completions->count--;
}

void completions_poll_one(struct completions *completions)
{
    struct completion *completion = completions->in_nic;
    if (!completion)
        return;
    /* From libfabric 1.19 a failure also gives FI_SHUTDOWN, so a program must cope both with and without it. */
    if (error_of(completion->status) == FI_EIO && by_chance(2))
        handshake_announce_shutdown(completion->connection);
    take_from_nic(completions, completion);
    settle(completions, completion, false);
}

/* verbs destroys the queue pair first, and the drivers of Mellanox's NICs then strike its entries from the queue.
 * verbs cancels each transmit that it has not polled, done or not. It keeps no list of shared receives, so one that
 * this connection has filled is never heard of again. None of this rings the bell. */
void completions_flush(struct connection *connection)
{
    struct completions *completions = connection->completions;
    struct completion *completion, *later;
    DL_FOREACH_SAFE(completions->in_nic, completion, later) {
        if (completion->connection != connection)
            continue;
        bool is_lost = completion->operation->kind == RECEIVE;
        counts[SHIM_LOST_RECEIVES] += is_lost;
        completion->status = FLUSHED;
        take_from_nic(completions, completion);
        settle(completions, completion, is_lost);
    }
    while (connection->endpoint.by_id)
        settle(completions, completion_new(connection, connection->endpoint.by_id, FLUSHED), false);
}

static struct completion *next_entry(struct completions *completions)
{
    while (!completions->polled && completions->in_nic)
        completions_poll_one(completions);
    return completions->polled;
}

static struct fi_cq_msg_entry take(struct completions *completions)
{
    struct completion *completion = completions->polled;
    struct fi_cq_msg_entry entry = completion->entry;
    DL_DELETE(completions->polled, completion);
    free(completion);
    return entry;
}

/* As in libfabric 1.17, no more is polled than was asked for, so a count of 0 makes no room. */
static ssize_t completions_read(struct fid_cq *fid, void *buffer, size_t count)
{
    struct completions *completions = (struct completions *)fid;
    struct fi_cq_msg_entry *entries = buffer;
    LOCKED;
    traffic_progress(completions->domain);
    size_t taken = 0;
    const struct completion *next = NULL;
    while (taken < count && (next = next_entry(completions)) && next->status == SUCCEEDED)
        entries[taken++] = take(completions);
    if (taken > 0)
        return (ssize_t)taken;
    return next ? -FI_EAVAIL : -FI_EAGAIN;
}

static ssize_t completions_read_error(struct fid_cq *fid, struct fi_cq_err_entry *entry, uint64_t flags)
{
    (void)flags;
    struct completions *completions = (struct completions *)fid;
    LOCKED;
    if (!completions->polled || completions->polled->status == SUCCEEDED)
        return -FI_EAGAIN;
    entry->err = error_of(completions->polled->status);
    entry->prov_errno = (int)completions->polled->status;
    entry->len = entry->olen = entry->err_data_size = 0;
    struct fi_cq_msg_entry taken = take(completions);
    entry->op_context = taken.op_context;
    entry->flags = taken.flags;
    return 1;
}

static const char *completions_explain(struct fid_cq *fid, int status, const void *data, char *buffer, size_t size)
{
    (void)fid, (void)data;
    const char *text = status == FLUSHED          ? "flushed"
                       : status == ACCESS_REFUSED ? "remote access error"
                                                  : "retries exceeded";
    if (buffer && size)
        snprintf(buffer, size, "%s", text);
    return text;
}

/* The bell rings once for each arming, and nothing else quiets it. */
static int arm(struct completions *completions)
{
    if (completions->bell < 0)
        return -FI_EINVAL;
    if (next_entry(completions))
        return -FI_EAGAIN;
    eventfd_read(completions->bell, &(eventfd_t){0});
    completions->is_armed = true;
    return 0;
}

/* An event queue passes even while it has events, since its descriptor stays readable. */
int connected_trywait(struct fid_fabric *fid, struct fid **fids, int count)
{
    (void)fid;
    LOCKED;
    int result = 0;
    for (int i = 0; i < count && result == 0; i++) {
        if (fids[i]->fclass == FI_CLASS_CQ)
            result = arm((struct completions *)fids[i]);
        else if (fids[i]->fclass != FI_CLASS_EQ)
            result = -FI_EINVAL;
    }
    return result;
}

static int completions_control(struct fid *fid, int command, void *argument)
{
    int bell = ((struct completions *)fid)->bell;
    if (command != FI_GETWAIT)
        return -FI_ENOSYS;
    if (bell < 0)
        return -FI_ENODATA;
    *(int *)argument = bell;
    return 0;
}

static int completions_close(struct fid *fid)
{
    struct completions *completions = (struct completions *)fid;
    LOCKED;
    DEMAND(!completions->users, "a completion queue was closed before its endpoints");
    while (completions->polled)
        take(completions);
    if (completions->bell >= 0)
        close(completions->bell);
    completions->domain->queues--;
    object_free(completions);
    return 0;
}

int completions_open(struct fid_domain *fid, struct fi_cq_attr *attr, struct fid_cq **result, void *context)
{
    static struct fi_ops base_ops = {
        .size = sizeof base_ops, .close = completions_close, .control = completions_control};
    static struct fi_ops_cq ops = {.size = sizeof ops,
                                   .read = completions_read,
                                   .readerr = completions_read_error,
                                   .strerror = completions_explain};
    bool waits = attr->wait_obj == FI_WAIT_FD || attr->wait_obj == FI_WAIT_UNSPEC;
    LOCKED;
    if (attr->format != FI_CQ_FORMAT_MSG || (!waits && attr->wait_obj != FI_WAIT_NONE))
        return -FI_ENOSYS;
    if (setup_fails("fi_cq_open"))
        return -FI_EIO;
    int bell = waits ? eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC) : -1;
    if (waits && bell < 0)
        return -FI_EMFILE;
    struct completions *completions = object_new(sizeof *completions, FI_CLASS_CQ, &base_ops, context);
    completions->fid.ops = &ops;
    completions->domain = (struct domain *)fid;
    completions->size = attr->size ? attr->size : settings.profile->core->default_queue;
    completions->bell = bell;
    completions->is_armed = waits;
    completions->domain->queues++;
    *result = &completions->fid;
    return 0;
}
