/* Frames over the socket of one connection. No call here blocks. */
#include "connected.h"
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <unistd.h>

/* Returns 0 or an errno. */
int stream_connect(struct stream *stream, union address near, const union address *far)
{
    near.v4.sin_port = 0;
    stream->socket = socket(far->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (stream->socket < 0 || bind(stream->socket, &near.any, address_size(&near)) != 0)
        return errno;
    return connect(stream->socket, &far->any, address_size(far)) == 0 || errno == EINPROGRESS ? 0 : errno;
}

/* Moves the socket to another poller, or to none. */
void stream_watch(struct stream *stream, int poller, void *owner)
{
    if (stream->poller >= 0)
        epoll_ctl(stream->poller, EPOLL_CTL_DEL, stream->socket, NULL);
    stream->poller = poller;
    if (poller < 0)
        return;
    setsockopt(stream->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    DEMAND(epoll_ctl(poller, EPOLL_CTL_ADD, stream->socket, &(struct epoll_event){EPOLLIN, {.ptr = owner}}) == 0,
           "cannot watch a socket");
}

static void drop_outgoing(struct stream *stream)
{
    frames_free(stream->outgoing);
    stream->outgoing = NULL;
    stream->sent = 0;
}

/* A failure is only noted, because what has arrived before it must still be read. */
void stream_push(struct stream *stream)
{
    for (struct frame *frame; (frame = stream->outgoing) && (!frame->due || frame->due <= now()); free(frame)) {
        ssize_t size =
            send(stream->socket, (char *)&frame->header + stream->sent, frame->length - stream->sent, MSG_NOSIGNAL);
        if (size < 0 && errno != EAGAIN) {
            stream->error = stream->error ? stream->error : errno;
            drop_outgoing(stream);
            return;
        }
        if (size < 0 || (stream->sent += (size_t)size) < frame->length)
            return;
        stream->sent = 0;
        DL_DELETE(stream->outgoing, frame);
    }
}

void stream_send(struct stream *stream, struct frame *frame, uint64_t due)
{
    if (stream->socket < 0) {
        free(frame);
        return;
    }
    frame->due = due;
    DL_APPEND(stream->outgoing, frame);
    stream_push(stream);
}

void stream_send_cm(struct stream *stream, enum kind kind, const void *data, size_t size)
{
    stream_send(stream, frame_new(&(struct header){.kind = kind, .size = size}, data, size), 0);
}

static void end(struct stream *stream, int error)
{
    stream->error = stream->error ? stream->error : error;
    stream->has_ended = true;
}

/* Returns whether all `size` bytes are there now. */
static bool fill(struct stream *stream, void *buffer, size_t size)
{
    while (stream->received < size) {
        ssize_t count = recv(stream->socket, (char *)buffer + stream->received, size - stream->received, 0);
        if (count == 0 || (count < 0 && errno != EAGAIN))
            end(stream, count == 0 ? ECONNRESET : errno);
        if (count <= 0)
            return false;
        stream->received += (size_t)count;
    }
    stream->received = 0;
    return true;
}

struct frame *stream_receive(struct stream *stream, size_t limit)
{
    if (stream->socket < 0 || stream->has_ended)
        return NULL;
    if (!stream->incoming) {
        if (!fill(stream, &stream->header, sizeof stream->header))
            return NULL;
        if (stream->header.size > limit) {
            end(stream, ECONNRESET);
            return NULL;
        }
        stream->incoming = frame_new(&stream->header, NULL, stream->header.kind == READ ? 0 : stream->header.size);
    }
    struct frame *frame = stream->incoming;
    if (!fill(stream, frame->payload, frame->length - sizeof frame->header))
        return NULL;
    stream->incoming = NULL;
    return frame;
}

/* The kernel's retransmissions stand for the NIC's. A peer that is only slow or stopped causes none. */
bool stream_is_unanswered(const struct stream *stream)
{
    enum { MOST_RETRIES = 3 };
    struct tcp_info info = {0};
    getsockopt(stream->socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return info.tcpi_retransmits >= MOST_RETRIES;
}

/* A reset keeps the kernel from delivering later what a queue pair would have dropped. Either way the connection ends
 * even if a forked child has the socket too. */
void stream_close(struct stream *stream, bool resets)
{
    if (stream->socket >= 0) {
        stream_watch(stream, -1, NULL);
        if (!resets ||
            connect(stream->socket, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr)) != 0)
            shutdown(stream->socket, SHUT_RDWR);
        close(stream->socket);
    }
    drop_outgoing(stream);
    free(stream->incoming);
    *stream = (struct stream){.socket = -1, .poller = -1};
}
