/* Two processes with no library between them: a cache line, a socket, a copy.
 * usage: floor [line]   (line: the cache line alone, quickly) */
#include "pair.h"
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>

static struct {
    _Alignas(128) atomic_long turn;
} * lines;
static long turns;
static int tcp_fd;
static pid_t peer_pid;
static char source[LARGE], target[LARGE];

static void line_pingpong(void)
{
    turns++;
    if (rank == 0)
        atomic_store_explicit(&lines[1].turn, turns, memory_order_release);
    while (atomic_load_explicit(&lines[rank].turn, memory_order_acquire) != turns) {
    }
    if (rank == 1)
        atomic_store_explicit(&lines[0].turn, turns, memory_order_release);
}

static void tcp_move(int sender, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t n = rank == sender ? send(tcp_fd, source + done, size - done, MSG_DONTWAIT)
                                   : recv(tcp_fd, target + done, size - done, MSG_DONTWAIT);
        require(n != 0, "peer");
        if (n > 0)
            done += n;
    }
}

static void tcp_pingpong(void)
{
    tcp_move(0, 8), tcp_move(1, 8);
}
static void tcp_stream(void)
{
    tcp_move(0, LARGE);
}

static void copy(void)
{
    memcpy(target, source, LARGE);
    __asm__ volatile("" : : "r"(target) : "memory");
}

static void cross_copy(void)
{
    struct iovec from = {source, LARGE}, to = {target, LARGE};
    require(process_vm_writev(peer_pid, &from, 1, &to, 1, 0) == LARGE, "process_vm_writev");
}

int main(int argc, char **argv)
{
    (void)argv;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0), on = 1;
    require(!bind(listener, (void *)&address, size) && !listen(listener, 1), "listen");
    getsockname(listener, (void *)&address, &size);
    lines = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    pair_fork();
    pid_t pid = getpid();
    pair_swap(&pid, &peer_pid, sizeof pid);
    memset(source, 1, LARGE);
    tcp_fd = rank ? socket(AF_INET, SOCK_STREAM, 0) : accept(listener, NULL, NULL);
    if (rank)
        require(!connect(tcp_fd, (void *)&address, size), "connect");
    setsockopt(tcp_fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);

    report("cache_line_latency", median_step(line_pingpong, 30000) / 2 * 1e6, "us");
    if (argc > 1)
        return 0;
    report("socket_latency_8B", median_step(tcp_pingpong, 5000) / 2 * 1e6, "us");
    report("socket_bandwidth_1MiB", LARGE / median_step(tcp_stream, 300) / 1e9, "GB/s");
    if (rank == 0) {
        report("memcpy_1MiB", LARGE / median_step(copy, 1000) / 1e9, "GB/s");
        report("process_vm_writev_1MiB", LARGE / median_step(cross_copy, 500) / 1e9, "GB/s");
    }
    pair_swap(&pid, &peer_pid, sizeof pid);
    return 0;
}
