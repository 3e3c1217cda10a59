#include "link/fabric/sockets.h"
#include "base/host.h"
#include <dirent.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

enum { IDLE_SECONDS = 4, TRIES = 20, MOST_REFUSALS = 256 };

/* For each descriptor, the inode of the provider's socket that it was last seen to be. The inode tells whether the
 * number has since been given to something else. */
static struct {
    pthread_mutex_t mutex;
    ino_t *inodes;
    size_t count;
} adopted = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static bool is_adopted(int descriptor, const struct stat *facts)
{
    return (size_t)descriptor < adopted.count && adopted.inodes[descriptor] == facts->st_ino;
}

static void lock_adopted(void)
{
    pthread_mutex_lock(&adopted.mutex);
}

static void unlock_adopted(void)
{
    pthread_mutex_unlock(&adopted.mutex);
}

static void close_in_child(void)
{
    struct stat facts;
    for (int socket = 0; (size_t)socket < adopted.count; socket++) {
        if (adopted.inodes[socket] && fstat(socket, &facts) == 0 && S_ISSOCK(facts.st_mode) &&
            is_adopted(socket, &facts))
            close(socket);
        adopted.inodes[socket] = 0;
    }
    unlock_adopted();
}

static void mind_forks(void)
{
    pthread_atfork(lock_adopted, unlock_adopted, close_in_child);
}

void socket_keep_alive(int socket, int idle, int tries)
{
    setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &idle, sizeof idle);
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPINTVL, &(int){1}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPCNT, &tries, sizeof tries);
}

static void adopt(int socket, ino_t inode)
{
    fcntl(socket, F_SETFD, FD_CLOEXEC);
    socket_keep_alive(socket, IDLE_SECONDS, TRIES);
    if ((size_t)socket >= adopted.count) {
        size_t count = 2 * (size_t)socket + 1;
        ino_t *inodes = reallocarray(adopted.inodes, count, sizeof *inodes);
        if (!inodes)
            return;
        memset(inodes + adopted.count, 0, (count - adopted.count) * sizeof *inodes);
        adopted.inodes = inodes;
        adopted.count = count;
    }
    adopted.inodes[socket] = inode;
}

static void consider(int socket, socket_filter is_ours, void *data)
{
    struct stat facts;
    struct sockaddr_storage near = {0}, far = {0};
    int type = 0;
    if (fstat(socket, &facts) < 0 || !S_ISSOCK(facts.st_mode) || is_adopted(socket, &facts) ||
        getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) < 0 || type != SOCK_STREAM ||
        getsockname(socket, (struct sockaddr *)&near, &(socklen_t){sizeof near}) < 0)
        return;
    bool connected = getpeername(socket, (struct sockaddr *)&far, &(socklen_t){sizeof far}) == 0;
    if (is_ours(data, socket, (struct sockaddr *)&near, connected ? (struct sockaddr *)&far : NULL))
        adopt(socket, facts.st_ino);
}

void sockets_adopt_new(socket_filter is_ours, void *data)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, mind_forks);
    DIR *descriptors = opendir("/proc/thread-self/fd");
    if (!descriptors)
        return;
    lock_adopted();
    for (const struct dirent *entry; (entry = readdir(descriptors));)
        if (entry->d_name[0] != '.')
            consider((int)strtol(entry->d_name, NULL, 10), is_ours, data);
    unlock_adopted();
    closedir(descriptors);
}

int spare_descriptor(void)
{
    return eventfd(0, EFD_CLOEXEC);
}

bool listener_refuse_if_exhausted(int listener, int *spare)
{
    if (poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, 0) != 1 || !descriptors_have_run_out())
        return false;
    close_descriptor(spare);
    for (int i = 0, connection; i < MOST_REFUSALS && (connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;
         i++) {
        send(connection, NO_DESCRIPTORS_MARK, strlen(NO_DESCRIPTORS_MARK), MSG_DONTWAIT | MSG_NOSIGNAL);
        close(connection);
    }
    *spare = spare_descriptor();
    return true;
}

socklen_t sockaddr_size(const struct sockaddr *address)
{
    return address->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in);
}

bool sockaddr_equal(const struct sockaddr *a, const struct sockaddr *b)
{
    const struct sockaddr_in *a4 = (const void *)a, *b4 = (const void *)b;
    const struct sockaddr_in6 *a6 = (const void *)a, *b6 = (const void *)b;
    if (a->sa_family != b->sa_family)
        return false;
    if (a->sa_family == AF_INET)
        return a4->sin_port == b4->sin_port && a4->sin_addr.s_addr == b4->sin_addr.s_addr;
    return a->sa_family == AF_INET6 && a6->sin6_port == b6->sin6_port &&
           IN6_ARE_ADDR_EQUAL(&a6->sin6_addr, &b6->sin6_addr);
}
