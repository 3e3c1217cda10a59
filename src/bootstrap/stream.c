#include "bootstrap/stream.h"
#include "base/clock.h"
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>

int milliseconds_until(uint64_t deadline)
{
    uint64_t now = clock_now();
    return now >= deadline ? 0 : (int)min_u64((deadline - now) / MILLISECOND + 1, INT_MAX);
}

int stream_wait(int socket, short events, uint64_t deadline)
{
    struct pollfd file = {.fd = socket, .events = events};
    while (poll(&file, 1, milliseconds_until(deadline)) <= 0)
        if (clock_now() >= deadline)
            return -ETIMEDOUT;
    return 0;
}

static int transfer(int socket, bool writes, char *bytes, size_t size, uint64_t deadline)
{
    while (size) {
        ssize_t count =
            writes ? send(socket, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL) : recv(socket, bytes, size, MSG_DONTWAIT);
        if (count == 0)
            return -ECONNRESET;
        if (count > 0) {
            bytes += count;
            size -= (size_t)count;
        } else if (errno != EAGAIN && errno != EINTR) {
            return -errno;
        } else if (stream_wait(socket, writes ? POLLOUT : POLLIN, deadline) < 0) {
            return -ETIMEDOUT;
        }
    }
    return 0;
}

int stream_write(int socket, const void *bytes, size_t size, uint64_t deadline)
{
    return transfer(socket, true, (char *)bytes, size, deadline);
}

int stream_read(int socket, void *bytes, size_t size, uint64_t deadline)
{
    return transfer(socket, false, bytes, size, deadline);
}

int stream_take(int socket, struct intake *intake)
{
    while (intake->left) {
        ssize_t count = recv(socket, intake->at, intake->left, MSG_DONTWAIT);
        if (count <= 0)
            return count < 0 && (errno == EAGAIN || errno == EINTR) ? -EAGAIN : -ECONNRESET;
        intake->at += count;
        intake->left -= (size_t)count;
    }
    return 0;
}
