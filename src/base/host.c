#include "base/host.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/topology.h"
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

uint64_t host_id(void)
{
    char boot[64];
    struct stat pids;
    int file = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? 0 : read(file, boot, sizeof boot);
    close_descriptor(&file);
    /* Without /proc nothing proves that a pid means the same to a peer. */
    if (size <= 0 || stat("/proc/self/ns/pid", &pids) < 0)
        return host_random();
    return hash_bytes(boot, (size_t)size, pids.st_ino);
}

uint64_t host_random(void)
{
    uint64_t value;
    if (getrandom(&value, sizeof value, GRND_NONBLOCK) == sizeof value)
        return value;
    value = clock_read(CLOCK_REALTIME) ^ (uint64_t)getpid() << 40 ^ (uintptr_t)&value;
    return next_random(&value);
}

size_t host_page_size(void)
{
    return (size_t)getpagesize();
}

bool process_has_exited(pid_t pid)
{
    struct pollfd process = {.fd = (int)syscall(SYS_pidfd_open, pid, 0), .events = POLLIN};
    if (process.fd < 0)
        return pid > 0 && kill(pid, 0) < 0 && errno == ESRCH;
    bool exited = poll(&process, 1, 0) == 1;
    close(process.fd);
    return exited;
}

void *pages_allocate(size_t size)
{
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
    topology_place_here(pages, size);
    return pages;
}

void pages_free(void *pages, size_t size)
{
    if (pages)
        munmap(pages, size);
}

int thread_start(pthread_t *thread, const char *name, void *(*body)(void *), void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, body, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        return fail(-ENOMEM, "the thread %s cannot start: %s", name, strerror(error));
    pthread_setname_np(*thread, name);
    return 0;
}

void close_descriptor(int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}
