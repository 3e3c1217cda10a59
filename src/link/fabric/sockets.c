#include "link/fabric/sockets.h"
#include "base/host.h"
#include "link/link.h"
#include <fcntl.h>
#include <linux/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    IDLE_SECONDS = 4,
    KEEPALIVE_TRIES = 20,
    STATE_CLOSED = 7, /* the kernel's TCP_CLOSE */
    /* The kernel gives out the lowest free descriptor, so a search ends after this many free ones in a row. */
    LONGEST_GAP = 1024,
};

struct known_socket {
    ino_t inode;     /* tells whether the descriptor has since been given to something else; 0 if it was never ours */
    bool is_claimed; /* it is open for sure, so a search can pass over it */
};

static struct {
    pthread_mutex_t mutex;
    struct known_socket *_Atomic all; /* by descriptor */
    atomic_size_t count;
} known = {.mutex = PTHREAD_MUTEX_INITIALIZER};

/* Another thread may have held the mutex, so the table is whole at every moment. */
static void close_in_child(void)
{
    struct stat facts;
    pthread_mutex_init(&known.mutex, NULL);
    for (int socket = 0; (size_t)socket < known.count; socket++) {
        ino_t inode = known.all[socket].inode;
        if (inode && fstat(socket, &facts) == 0 && S_ISSOCK(facts.st_mode) && facts.st_ino == inode)
            close(socket);
        known.all[socket] = (struct known_socket){0};
    }
}

static void mind_forks(void)
{
    pthread_atfork(NULL, NULL, close_in_child);
}

static void lock_table(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, mind_forks);
    pthread_mutex_lock(&known.mutex);
}

static void unlock_table(void)
{
    pthread_mutex_unlock(&known.mutex);
}

static void adopt(int socket, bool is_claimed)
{
    struct stat facts;
    fcntl(socket, F_SETFD, FD_CLOEXEC);
    setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &(int){IDLE_SECONDS}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPINTVL, &(int){1}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPCNT, &(int){KEEPALIVE_TRIES}, sizeof(int));
    if ((size_t)socket >= known.count) {
        size_t count = 2 * (size_t)socket + 1;
        struct known_socket *all = calloc(count, sizeof *all), *former = known.all;
        if (!all)
            return;
        copy_bytes(all, former, known.count * sizeof *all);
        known.all = all;
        known.count = count;
        free(former);
    }
    if (fstat(socket, &facts) == 0)
        known.all[socket] = (struct known_socket){facts.st_ino, is_claimed};
}

void fabric_adopt_socket(int socket)
{
    lock_table();
    adopt(socket, false);
    unlock_table();
}

static int int_option(int socket, int name)
{
    int value = 0;
    getsockopt(socket, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

/* SO_PEERNAME answers while the connection is still being made, but not under QEMU. */
static bool leads_to(int socket, const union ip *far)
{
    union ip its = {.v6 = {0}};
    if (!far)
        return int_option(socket, SO_ACCEPTCONN);
    return (getpeername(socket, &its.any, &(socklen_t){sizeof its}) == 0 ||
            getsockopt(socket, SOL_SOCKET, SO_PEERNAME, &its, &(socklen_t){ip_size(far)}) == 0) &&
           ip_equals(&its, far);
}

/* The first socket from `socket` on that is bound to `near` and has not been claimed, or -1. */
static int next_at(int socket, const union ip *near)
{
    for (int gap = 0; gap < LONGEST_GAP; socket++) {
        union ip its = {.v6 = {0}};
        bool is_claimed = (size_t)socket < known.count && known.all[socket].is_claimed;
        int error = is_claimed ? EBUSY : getsockname(socket, &its.any, &(socklen_t){sizeof its}) < 0 ? errno : 0;
        gap = error == EBADF ? gap + 1 : 0;
        if (!error && ip_equals(&its, near) && int_option(socket, SO_TYPE) == SOCK_STREAM)
            return socket;
    }
    return -1;
}

int socket_claim(const union ip *near, const union ip *far)
{
    lock_table();
    int socket = next_at(0, near);
    while (socket >= 0 && !leads_to(socket, far))
        socket = next_at(socket + 1, near);
    if (socket >= 0)
        adopt(socket, true);
    unlock_table();
    return socket;
}

void sockets_close_orphans(const union ip *listener)
{
    lock_table();
    for (int socket = 0; (socket = next_at(socket, listener)) >= 0; socket++)
        close(socket);
    unlock_table();
}

void socket_disclaim(int socket)
{
    lock_table();
    if ((size_t)socket < known.count)
        known.all[socket].is_claimed = false;
    unlock_table();
}

/* BBR paces each burst at the rate of earlier ones, which on a short wire costs a large message up to half its speed.
 * A socket that has ever run it stays paced, so ours begin with Reno, the one other choice that needs no privilege. */
static atomic_bool default_is_bbr;

static void set_congestion(int socket, const char *name)
{
    setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, name, (socklen_t)strlen(name));
}

void socket_listen_unpaced(int socket)
{
    char name[16] = "";
    getsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, name, &(socklen_t){sizeof name - 1});
    if (strcmp(name, "bbr") != 0)
        return;
    default_is_bbr = true;
    set_congestion(socket, "reno");
}

void socket_connect_unpaced(const union ip *near)
{
    if (!default_is_bbr)
        return;
    lock_table();
    int socket = next_at(0, near);
    if (socket >= 0)
        set_congestion(socket, "reno");
    unlock_table();
}

/* BBR's gain is on long wires with loss. */
void socket_pace_if_far(int socket)
{
    struct tcp_info info = {0};
    if (default_is_bbr && getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) == 0 &&
        info.tcpi_min_rtt * MICROSECOND >= LONG_WIRE)
        set_congestion(socket, "bbr");
}

void socket_reset(int socket)
{
    (void)!connect(socket, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr));
    /* Only this makes the socket readable, without which the provider would never fail its requests. */
    shutdown(socket, SHUT_RDWR);
}

unsigned socket_failed_tries(int socket)
{
    struct tcp_info info = {.tcpi_snd_wnd = 1}; /* kernels before 5.4 leave that field alone */
    struct pollfd file = {.fd = socket, .events = POLLIN};
    if (getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) < 0)
        return 0;
    /* The provider ignores a hang-up. It will see the end of a socket that is readable, after the last of its bytes. */
    if (info.tcpi_state == STATE_CLOSED)
        return poll(&file, 1, 0) == 1 && !(file.revents & POLLIN) ? SOCKET_IS_DEAD : 0;
    /* The first probe of an idle connection counts from when it is sent, so it has not failed yet. */
    return (unsigned)max_u64(info.tcpi_snd_wnd ? info.tcpi_retransmits : 0U,
                             info.tcpi_probes ? info.tcpi_probes - 1U : 0U);
}

bool socket_is_connected(int socket)
{
    union ip far;
    return getpeername(socket, &far.any, &(socklen_t){sizeof far}) == 0;
}
