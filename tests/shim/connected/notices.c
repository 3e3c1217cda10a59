/* Event queues for listeners and connections. Their descriptor tells of these events alone, and never of data. */
#include "connected.h"
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

void notices_add(struct notices *notices, struct notice notice, const struct frame *frame)
{
    if (frame) {
        notice.size = frame->header.size < CM_DATA_SIZE ? frame->header.size : CM_DATA_SIZE;
        memcpy(notice.data, frame->payload, notice.size);
    }
    struct notice *added = memcpy(allocate(sizeof notice), &notice, sizeof notice);
    DL_APPEND(notices->waiting, added);
    eventfd_write(notices->bell, 1);
}

static struct notice take(struct notices *notices, struct notice *notice)
{
    struct notice taken = *notice;
    DL_DELETE(notices->waiting, notice);
    free(notice);
    if (!notices->waiting)
        eventfd_read(notices->bell, &(eventfd_t){0});
    return taken;
}

void notices_forget(struct notices *notices, const struct fid *fid)
{
    struct notice *notice, *later;
    DL_FOREACH_SAFE(notices->waiting, notice, later)
        if (notice->fid == fid)
            take(notices, notice);
}

static ssize_t notices_read(struct fid_eq *fid, uint32_t *event, void *buffer, size_t size, uint64_t flags)
{
    struct notices *notices = (struct notices *)fid;
    struct fi_eq_cm_entry *entry = buffer;
    LOCKED;
    DEMAND(flags == 0, "fi_eq_read with flags");
    if (size < sizeof *entry)
        return -FI_ETOOSMALL;
    while (notices->waiting && notices->waiting->event == ROUTE_RESOLVED)
        handshake_begin((struct connection *)take(notices, notices->waiting).fid);
    for (struct listener *listener = notices->listeners; listener; listener = listener->next)
        listener_poll(listener);
    if (!notices->waiting)
        return -FI_EAGAIN;
    if (notices->waiting->error)
        return -FI_EAVAIL;

    struct notice notice = take(notices, notices->waiting);
    DEMAND(notice.size <= size - sizeof *entry, "an event's data would be cut short in silence");
    if (notice.event == FI_CONNECTED)
        handshake_come_up((struct connection *)notice.fid);
    *event = notice.event;
    entry->fid = notice.fid;
    entry->info = notice.request ? request_hand_over(notice.request) : NULL;
    memcpy(entry->data, notice.data, notice.size);
    return (ssize_t)(sizeof *entry + notice.size);
}

/* verbs leaves `context` empty, and overwrites the caller's `err_data` pointer unless it has data to put there. */
static ssize_t notices_read_error(struct fid_eq *fid, struct fi_eq_err_entry *entry, uint64_t flags)
{
    (void)flags;
    struct notices *notices = (struct notices *)fid;
    LOCKED;
    if (!notices->waiting || !notices->waiting->error)
        return -FI_EAGAIN;
    struct notice notice = take(notices, notices->waiting);
    bool has_room = entry->err_data && entry->err_data_size;
    size_t size = has_room && entry->err_data_size < notice.size ? entry->err_data_size : notice.size;
    void *data = size ? memcpy(has_room ? entry->err_data : notices->error_data, notice.data, size) : NULL;
    *entry = (struct fi_eq_err_entry){
        .fid = notice.fid, .err = notice.error, .prov_errno = notice.detail, .err_data = data, .err_data_size = size};
    return sizeof *entry;
}

static int notices_control(struct fid *fid, int command, void *argument)
{
    if (command != FI_GETWAIT)
        return -FI_ENOSYS;
    *(int *)argument = ((struct notices *)fid)->poller;
    return 0;
}

static int notices_close(struct fid *fid)
{
    struct notices *notices = (struct notices *)fid;
    LOCKED;
    DEMAND(!notices->users, "an event queue was closed before its endpoints and listeners");
    close(notices->poller);
    close(notices->bell);
    notices->fabric->event_queues--;
    object_free(notices);
    return 0;
}

/* verbs makes a descriptor even for FI_WAIT_NONE. */
int notices_open(struct fid_fabric *fid, struct fi_eq_attr *attr, struct fid_eq **result, void *context)
{
    static struct fi_ops base_ops = {.size = sizeof base_ops, .close = notices_close, .control = notices_control};
    static struct fi_ops_eq ops = {.size = sizeof ops, .read = notices_read, .readerr = notices_read_error};
    LOCKED;
    if (attr->wait_obj != FI_WAIT_NONE && attr->wait_obj != FI_WAIT_UNSPEC && attr->wait_obj != FI_WAIT_FD)
        return -FI_ENOSYS;
    if (setup_fails("fi_eq_open"))
        return -FI_EIO;
    int poller = epoll_create1(EPOLL_CLOEXEC), bell = poller < 0 ? -1 : eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (bell < 0) {
        if (poller >= 0)
            close(poller);
        return -FI_EMFILE;
    }
    DEMAND(epoll_ctl(poller, EPOLL_CTL_ADD, bell, &(struct epoll_event){.events = EPOLLIN}) == 0,
           "cannot watch an eventfd");
    struct notices *notices = object_new(sizeof *notices, FI_CLASS_EQ, &base_ops, context);
    notices->fid.ops = &ops;
    notices->fabric = (struct fabric *)fid;
    notices->poller = poller;
    notices->bell = bell;
    notices->fabric->event_queues++;
    *result = &notices->fid;
    return 0;
}
