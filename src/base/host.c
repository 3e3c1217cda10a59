#include "base/host.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/random.h"
#include "base/topology.h"
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* Reads a small file as text, which is empty after an error. */
static char *read_text(const char *path, char *text, size_t room)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? 0 : read(file, text, room - 1);
    close_descriptor(&file);
    text[size < 0 ? 0 : size] = '\0';
    return text;
}

uint64_t host_id(void)
{
    char boot[64];
    struct stat pids;
    size_t size = strlen(read_text("/proc/sys/kernel/random/boot_id", boot, sizeof boot));
    /* Without /proc nothing proves that a pid means the same to a peer. */
    if (size == 0 || stat("/proc/thread-self/ns/pid", &pids) < 0)
        return random_draw();
    return hash_bytes(boot, size, 0) ^ (uint32_t)pids.st_ino;
}

uint64_t host_circle(void)
{
    struct stat network = {0}, users = {0};
    stat("/proc/thread-self/ns/net", &network);
    stat("/proc/thread-self/ns/user", &users);
    uint64_t user = geteuid();
    return hash_bytes(&network.st_ino, sizeof network.st_ino, hash_bytes(&users.st_ino, sizeof users.st_ino, user));
}

size_t host_page_size(void)
{
    return (size_t)getpagesize();
}

/* A process whose main thread has exited shows as a zombie too, but has other threads. */
static bool is_zombie(pid_t pid)
{
    char path[32], line[512], state = 0;
    long threads = 0;
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    const char *fields = strrchr(read_text(path, line, sizeof line), ')');
    if (fields)
        sscanf(fields, ") %c %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %ld", &state, &threads);
    return (state == 'Z' || state == 'X') && threads <= 1;
}

bool process_has_exited(pid_t pid)
{
    int state = cancellation_hold();
    struct pollfd process = {.fd = (int)syscall(SYS_pidfd_open, pid, 0), .events = POLLIN};
    bool exited = process.fd >= 0 ? poll(&process, 1, 0) == 1
                                  : pid > 0 && ((kill(pid, 0) < 0 && errno == ESRCH) || is_zombie(pid));
    close_descriptor(&process.fd);
    cancellation_resume(state);
    return exited;
}

pid_t process_other_thread(pid_t pid)
{
    char path[32];
    pid_t found = 0;
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *threads = opendir(path);
    for (const struct dirent *entry; threads && (!found || found == pid) && (entry = readdir(threads));)
        found = (pid_t)strtol(entry->d_name, NULL, 10);
    if (threads)
        closedir(threads);
    return found ? found : pid;
}

int spare_descriptor(void)
{
    return eventfd(0, EFD_CLOEXEC);
}

bool descriptors_have_run_out(void)
{
    int trial = eventfd(0, EFD_CLOEXEC);
    bool none = trial < 0 && (errno == EMFILE || errno == ENFILE);
    close_descriptor(&trial);
    return none;
}

void *pages_allocate(size_t size)
{
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
    topology_place_here(pages, size);
    return pages;
}

size_t region_alignment(size_t size)
{
    return size < 16 << 20 ? host_page_size() : min_u64(UINT64_C(1) << (63 - __builtin_clzll(size / 8)), 64 << 20);
}

void *pages_allocate_aligned(size_t size)
{
    size_t alignment = region_alignment(size), slack = alignment - host_page_size();
    char *pages = size < SIZE_MAX / 2 ? pages_allocate(size + slack) : NULL;
    if (!pages || !slack)
        return pages;
    size_t lead = -(uintptr_t)pages & (alignment - 1);
    munmap(pages, lead);
    munmap(pages + lead + round_up(size, host_page_size()), slack - lead);
    return pages + lead;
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
    int state = cancellation_hold();
    if (*descriptor >= 0)
        close(*descriptor);
    cancellation_resume(state);
    *descriptor = -1;
}

void futex_wait(atomic_uint *word, unsigned expected, uint32_t bits, const struct timespec *until)
{
    syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, expected, until, NULL, bits);
}

void futex_wake(atomic_uint *word, uint32_t bits, int most)
{
    atomic_fetch_add(word, 1);
    syscall(SYS_futex, word, FUTEX_WAKE_BITSET_PRIVATE, most, NULL, NULL, bits);
}

void timer_set(int timer, uint64_t moment)
{
    struct itimerspec setting = {.it_value = moment == NEVER ? timespec_of(0) : timespec_at(moment)};
    timerfd_settime(timer, TFD_TIMER_ABSTIME, &setting, NULL);
}

unsigned host_core_quota(void)
{
    char groups[PATH_MAX], path[PATH_MAX + 32], limit[64], *rest;
    char *group = strstr(read_text("/proc/self/cgroup", groups, sizeof groups), "0::/");
    uint64_t least = UINT_MAX;
    for (char *end = group ? strchrnul(group, '\n') : NULL; end; end = strrchr(group, '/')) {
        *end = '\0';
        snprintf(path, sizeof path, "/sys/fs/cgroup%s/cpu.max", group + strlen("0::"));
        uint64_t quota = strtoull(read_text(path, limit, sizeof limit), &rest, 10), period = strtoull(rest, NULL, 10);
        if (quota && period)
            least = min_u64(least, (quota + period - 1) / period);
    }
    return (unsigned)least;
}

int descriptors_join(const int *descriptors, size_t count)
{
    int epoll = epoll_create1(EPOLL_CLOEXEC);
    for (size_t i = 0; i < count && epoll >= 0; i++)
        if (epoll_ctl(epoll, EPOLL_CTL_ADD, descriptors[i], &(struct epoll_event){.events = EPOLLIN}) < 0)
            close_descriptor(&epoll);
    return epoll;
}
