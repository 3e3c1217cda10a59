/* Passive endpoints, and the requests that come to them. */
#include "connected.h"
#include <sys/epoll.h>
#include <unistd.h>

/* One list serves all listeners, so that a handle can be checked without following it. */
static struct request *requests;

static struct request *request_of(const struct fid *handle)
{
    struct request *request;
    DL_FOREACH(requests, request)
        if (&request->handle == handle)
            return request;
    breach("a request's handle was used after fi_accept or fi_reject had freed it");
}

static void request_free(struct request *request)
{
    stream_close(&request->stream, false);
    DL_DELETE(requests, request);
    free(request);
}

static void request_read(struct request *request)
{
    struct listener *listener = request->listener;
    struct frame *frame = stream_receive(&request->stream, CM_DATA_SIZE);
    if (frame && frame->header.kind == CONNECT) {
        request->stage = ANNOUNCED;
        stream_watch(&request->stream, -1, NULL);
        notices_add(listener->notices,
                    (struct notice){.fid = &listener->fid.fid, .event = FI_CONNREQ, .request = request}, frame);
    } else if (frame || request->stream.has_ended) {
        request_free(request);
    }
    free(frame);
}

void listener_poll(struct listener *listener)
{
    struct request *request, *later;
    for (int socket; (socket = accept4(listener->socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0;) {
        request = allocate(sizeof *request);
        *request = (struct request){
            .handle.fclass = FI_CLASS_CONNREQ, .listener = listener, .stream = {.socket = socket, .poller = -1}};
        stream_watch(&request->stream, listener->notices->poller, NULL);
        DL_APPEND(requests, request);
    }
    DL_FOREACH_SAFE(requests, request, later)
        if (request->listener == listener && request->stage == ARRIVING)
            request_read(request);
}

static void set_address(void **bytes, size_t *size, union address address)
{
    free(*bytes);
    *size = address_size(&address);
    *bytes = memcpy(allocate(*size), &address, *size);
}

struct fi_info *request_hand_over(struct request *request)
{
    struct fi_info *info = real_copy(request->listener->info);
    DEMAND(info, "out of memory");
    set_address(&info->src_addr, &info->src_addrlen, address_of_socket(request->stream.socket, false));
    set_address(&info->dest_addr, &info->dest_addrlen,
                address_disguised(address_of_socket(request->stream.socket, true)));
    info->handle = &request->handle;
    request->stage = HANDED_OVER;
    return info;
}

void request_take(struct fid *handle, struct connection *connection)
{
    struct request *request = request_of(handle);
    DEMAND(request->stage == HANDED_OVER, "a second endpoint was opened for one request");
    request->stage = TAKEN;
    request->connection = connection;
    connection->stream = request->stream;
    request->stream = (struct stream){.socket = -1, .poller = -1};
}

void request_leave(const struct connection *connection, bool accepts)
{
    struct request *request;
    DL_SEARCH_SCALAR(requests, request, connection, connection);
    DEMAND(request || !accepts, "fi_accept after fi_reject, or after the listener was closed");
    if (accepts)
        request_free(request);
    else if (request)
        request->connection = NULL;
}

/* Once an endpoint has taken the request, the peer hears nothing until that endpoint is closed. */
static int listener_reject(struct fid_pep *fid, fid_t handle, const void *data, size_t size)
{
    (void)fid;
    LOCKED;
    demand_cm_data(size);
    struct request *request = request_of(handle);
    bool is_taken = request->stage == TAKEN;
    stream_send_cm(&request->stream, REJECT, data, size);
    request_free(request);
    return is_taken ? -FI_EBUSY : 0;
}

static int listener_listen(struct fid_pep *fid)
{
    struct listener *listener = (struct listener *)fid;
    LOCKED;
    DEMAND(listener->notices, "fi_listen before binding an event queue");
    if (setup_fails("fi_listen"))
        return -FI_EIO;
    if (listen(listener->socket, SOMAXCONN) != 0 ||
        epoll_ctl(listener->notices->poller, EPOLL_CTL_ADD, listener->socket,
                  &(struct epoll_event){.events = EPOLLIN}) != 0)
        return -errno;
    listener->listens = true;
    DL_APPEND(listener->notices->listeners, listener);
    return 0;
}

static int listener_name(struct fid *fid, void *name, size_t *size)
{
    LOCKED;
    if (setup_fails("fi_getname"))
        return -FI_EIO;
    union address address = address_of_socket(((struct listener *)fid)->socket, false);
    return address_give(&address, name, size);
}

static int listener_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
    (void)flags;
    struct listener *listener = (struct listener *)fid;
    LOCKED;
    DEMAND(other->fclass == FI_CLASS_EQ && !listener->notices, "a listener binds to exactly one event queue");
    if (setup_fails("fi_pep_bind"))
        return -FI_EIO;
    listener->notices = (struct notices *)other;
    listener->notices->users++;
    return 0;
}

static int listener_close(struct fid *fid)
{
    struct listener *listener = (struct listener *)fid;
    LOCKED;
    struct request *request, *later;
    DL_FOREACH_SAFE(requests, request, later) {
        if (request->listener == listener) {
            DEMAND(request->stage != HANDED_OVER, "a listener was closed before a request was accepted or rejected");
            request_free(request);
        }
    }
    if (listener->listens) {
        epoll_ctl(listener->notices->poller, EPOLL_CTL_DEL, listener->socket, NULL);
        DL_DELETE(listener->notices->listeners, listener);
    }
    if (listener->notices) {
        notices_forget(listener->notices, fid);
        listener->notices->users--;
    }
    shutdown(listener->socket, SHUT_RDWR); /* since a forked child may have it too */
    close(listener->socket);
    real_info_free(listener->info);
    listener->fabric->listeners--;
    object_free(listener);
    return 0;
}

/* Returns the socket, or a negative errno. */
static int socket_bound_to(union address address)
{
    int bound = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (bound < 0)
        return -errno;
    setsockopt(bound, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(bound, &address.any, address_size(&address)) == 0)
        return bound;
    int error = errno;
    close(bound);
    return -error;
}

int listener_open(struct fid_fabric *fid, struct fi_info *info, struct fid_pep **result, void *context)
{
    static struct fi_ops base_ops = {.size = sizeof base_ops, .close = listener_close, .bind = listener_bind};
    static struct fi_ops_cm ops = {
        .size = sizeof ops, .getname = listener_name, .listen = listener_listen, .reject = listener_reject};
    LOCKED;
    DEMAND(info->ep_attr->type == FI_EP_MSG && info->src_addr, "a listener needs FI_EP_MSG and a src_addr");
    if (setup_fails("fi_passive_ep"))
        return -FI_EIO;
    int socket = socket_bound_to(address_from(info->src_addr));
    if (socket < 0)
        return socket;
    struct listener *listener = object_new(sizeof *listener, FI_CLASS_PEP, &base_ops, context);
    listener->fid.cm = &ops;
    listener->fabric = (struct fabric *)fid;
    listener->info = real_copy(info);
    listener->socket = socket;
    listener->fabric->listeners++;
    *result = &listener->fid;
    return 0;
}
