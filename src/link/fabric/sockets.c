#include "link/fabric/sockets.h"
#include "base/gate.h"
#include "base/host.h"
#include "link/link.h"
#include <dirent.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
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

static void close_in_child(void)
{
    struct stat facts;
    for (int socket = 0; (size_t)socket < adopted.count; socket++) {
        if (adopted.inodes[socket] && fstat(socket, &facts) == 0 && S_ISSOCK(facts.st_mode) &&
            is_adopted(socket, &facts))
            close(socket);
        adopted.inodes[socket] = 0;
    }
}

static void mind_forks(void)
{
    pthread_atfork(NULL, NULL, close_in_child);
}

void socket_keep_alive(int socket, int idle, int tries)
{
    setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &idle, sizeof idle);
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPINTVL, &(int){1}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPCNT, &tries, sizeof tries);
}

/* SO_RCVBUF is capped far lower, and would stop the kernel's tuning. The room stays when the mark is lowered again. */
void socket_widen(int socket)
{
    setsockopt(socket, SOL_SOCKET, SO_RCVLOWAT, &(int){2 << 20}, sizeof(int));
    setsockopt(socket, SOL_SOCKET, SO_RCVLOWAT, &(int){1}, sizeof(int));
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

static bool passes(int socket, socket_filter filter, void *data)
{
    union ip near = {.v6 = {0}}, far = {.v6 = {0}};
    int type = 0;
    if (getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) < 0 || type != SOCK_STREAM ||
        getsockname(socket, &near.any, &(socklen_t){sizeof near}) < 0)
        return false;
    bool connected = getpeername(socket, &far.any, &(socklen_t){sizeof far}) == 0;
    return filter(data, socket, &near, connected ? &far : NULL);
}

static void adopt_if_new(int socket, socket_filter filter, void *data)
{
    struct stat facts;
    /* Another thread may be opening or closing the descriptor, which does no harm here. ThreadSanitizer would report
     * that to every program if this were fstat. */
    if (fstatat(socket, "", &facts, AT_EMPTY_PATH) == 0 && S_ISSOCK(facts.st_mode) && !is_adopted(socket, &facts) &&
        passes(socket, filter, data))
        adopt(socket, facts.st_ino);
}

/* Another thread may close a descriptor and open something else, so the check and the reset use a copy if there is room
 * for one. Only sockets are copied, because closing a copy of a file would drop the program's locks on it. */
static void reset_if_chosen(int socket, socket_filter filter, void *data)
{
    if (!passes(socket, filter, data))
        return;
    int copy = fcntl(socket, F_DUPFD_CLOEXEC, 0), chosen = copy < 0 ? socket : copy;
    if (passes(chosen, filter, data)) {
        (void)!connect(chosen, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr));
        /* Only this makes the socket readable, without which the provider would never fail its requests. */
        shutdown(chosen, SHUT_RDWR);
    }
    close_descriptor(&copy);
}

static void each_descriptor(void (*visit)(int descriptor, socket_filter filter, void *data), socket_filter filter,
                            void *data)
{
    int state = cancellation_hold();
    DIR *descriptors = opendir("/proc/thread-self/fd");
    for (const struct dirent *entry; descriptors && (entry = readdir(descriptors));)
        if (entry->d_name[0] != '.')
            visit((int)strtol(entry->d_name, NULL, 10), filter, data);
    /* A peer may be writing into a buffer that we are about to give back, so a reset must work with none to spare. */
    for (int descriptor = descriptors ? 0 : getdtablesize(); descriptor-- > 0;)
        visit(descriptor, filter, data);
    if (descriptors)
        closedir(descriptors);
    cancellation_resume(state);
}

static void begin_adopting(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, mind_forks);
    gate_enter();
    pthread_mutex_lock(&adopted.mutex);
}

static void end_adopting(void)
{
    pthread_mutex_unlock(&adopted.mutex);
    gate_leave();
}

void sockets_adopt_new(socket_filter is_ours, void *data)
{
    begin_adopting();
    each_descriptor(adopt_if_new, is_ours, data);
    end_adopting();
}

void fabric_adopt_socket(int socket)
{
    struct stat facts;
    begin_adopting();
    if (fstat(socket, &facts) == 0)
        adopt(socket, facts.st_ino);
    end_adopting();
}

void sockets_reset(socket_filter is_chosen, void *data)
{
    each_descriptor(reset_if_chosen, is_chosen, data);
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
