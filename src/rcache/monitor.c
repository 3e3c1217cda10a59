#include "rcache/monitor.h"
#include "base/host.h"
#include <btl/region.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef UFFD_USER_MODE_ONLY
#define UFFD_USER_MODE_ONLY 1
#endif

enum { LOG_SIZE = 1024 };

static struct {
    _Atomic uint64_t end;
    struct {
        _Atomic uint64_t number; /* the entry's position plus one, once it is fully written */
        atomic_uintptr_t start, end;
    } entries[LOG_SIZE];
} releases;

static struct {
    unsigned users;
    int events, stop;
    pthread_t thread;
    atomic_bool reading;
} monitor = {.events = -1, .stop = -1};

void btl_memory_released(const void *address, size_t size)
{
    uint64_t position = atomic_fetch_add(&releases.end, 1);
    uintptr_t start = (uintptr_t)address;
    atomic_store(&releases.entries[position % LOG_SIZE].number, 0);
    atomic_store(&releases.entries[position % LOG_SIZE].start, start);
    atomic_store(&releases.entries[position % LOG_SIZE].end, start + min_u64(size, UINTPTR_MAX - start));
    atomic_store(&releases.entries[position % LOG_SIZE].number, position + 1);
}

uint64_t monitor_log_end(void)
{
    return atomic_load(&releases.end);
}

bool monitor_log_next(uint64_t *cursor, struct range *range)
{
    uint64_t position = *cursor, end = monitor_log_end();
    if (position == end)
        return false;
    bool whole = atomic_load(&releases.entries[position % LOG_SIZE].number) == position + 1;
    range->start = atomic_load(&releases.entries[position % LOG_SIZE].start);
    range->end = atomic_load(&releases.entries[position % LOG_SIZE].end);
    if (whole && monitor_log_end() - position <= LOG_SIZE) {
        *cursor = position + 1;
    } else {
        *cursor = end;
        *range = (struct range){0, UINTPTR_MAX};
    }
    return true;
}

static void log_event(const struct uffd_msg *event)
{
    if (event->event == UFFD_EVENT_REMAP)
        btl_memory_released((void *)(uintptr_t)event->arg.remap.from, event->arg.remap.len);
    else if (event->event == UFFD_EVENT_UNMAP || event->event == UFFD_EVENT_REMOVE)
        btl_memory_released((void *)(uintptr_t)event->arg.remove.start,
                            event->arg.remove.end - event->arg.remove.start);
}

/* The monitor's thread. It must not allocate or take a lock, because a thread that is blocked in munmap until we read
 * its event may hold any lock, even malloc's. */
static void *read_events(void *unused)
{
    struct pollfd files[] = {{.fd = monitor.events, .events = POLLIN}, {.fd = monitor.stop, .events = POLLIN}};
    struct uffd_msg event;
    while (poll(files, COUNT_OF(files), -1) < 0 || !files[1].revents) {
        /* munmap returns as soon as its event is read, before we have logged it, so the flag is set first. */
        atomic_store(&monitor.reading, true);
        while (read(files[0].fd, &event, sizeof event) == sizeof event)
            log_event(&event);
        atomic_store(&monitor.reading, false);
    }
    return unused;
}

bool monitor_is_current(void)
{
    /* Another thread can map an address again before the event for its unmapping is even queued. During that time this
     * empty request fails with EAGAIN. */
    struct uffdio_writeprotect nothing = {0};
    if (ioctl(monitor.events, UFFDIO_WRITEPROTECT, &nothing) < 0 && errno == EAGAIN)
        return false;
    return !atomic_load(&monitor.reading);
}

/* We register in write-protect mode but never protect a page, so we get the unmap events and no page faults. */
static bool watch(int events, struct range range)
{
    struct uffdio_register request = {.range = {range.start, range.end - range.start}, .mode = UFFDIO_REGISTER_MODE_WP};
    return ioctl(events, UFFDIO_REGISTER, &request) == 0;
}

static int open_events(uint64_t features)
{
    int events = (int)syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY);
    if (events < 0 && errno == EINVAL) /* before Linux 5.11 */
        events = (int)syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK);
    if (events >= 0 && ioctl(events, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API, .features = features}) < 0)
        close_descriptor(&events);
    return events;
}

/* Only a watch shows whether the architecture has write protection, which arm64 lacks before Linux 6.10. The trial asks
 * for no events, so its munmap waits for no reader. */
bool monitor_is_possible(void)
{
    int events = open_events(0);
    void *page = mmap(NULL, host_page_size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    bool watched = events >= 0 && page != MAP_FAILED &&
                   watch(events, (struct range){(uintptr_t)page, (uintptr_t)page + host_page_size()});
    if (page != MAP_FAILED)
        munmap(page, host_page_size());
    close_descriptor(&events);
    return watched;
}

void monitor_forget(void)
{
    close_descriptor(&monitor.events);
    close_descriptor(&monitor.stop);
    monitor.users = 0;
    atomic_store(&monitor.reading, false);
}

bool monitor_start(void)
{
    const uint64_t features = UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE | UFFD_FEATURE_EVENT_REMAP;
    if (monitor.users == 0 && (!monitor_is_possible() || (monitor.events = open_events(features)) < 0 ||
                               (monitor.stop = eventfd(0, EFD_CLOEXEC)) < 0 ||
                               thread_start(&monitor.thread, "btl-monitor", read_events, NULL) < 0)) {
        monitor_forget();
        return false;
    }
    monitor.users++;
    return true;
}

void monitor_stop(void)
{
    if (--monitor.users)
        return;
    eventfd_write(monitor.stop, 1);
    pthread_join(monitor.thread, NULL);
    monitor_forget();
}

bool monitor_watch(struct range range)
{
    return watch(monitor.events, range);
}

/* Kernels from before mid-2025 let this strip the watch of another userfaultfd, such as libfabric's, whose cache would
 * then go stale. Watching first fails on such pages. */
void monitor_unwatch(struct range range)
{
    struct uffdio_range request = {range.start, range.end - range.start};
    if (monitor_watch(range))
        ioctl(monitor.events, UFFDIO_UNREGISTER, &request);
}

/* An absent page counts as private. A provider that pins has made every page present, and the registration of one that
 * does not pin cannot go stale. */
static bool pages_are_private(int pagemap, struct range range)
{
    const uint64_t file_or_shared = UINT64_C(1) << 61;
    uint64_t entries[512];
    for (size_t page = range.start / host_page_size(), end = range.end / host_page_size(); page < end;) {
        size_t count = min_u64(COUNT_OF(entries), end - page);
        if (pread(pagemap, entries, count * sizeof *entries, (off_t)(page * sizeof *entries)) !=
            (ssize_t)(count * sizeof *entries))
            return false;
        for (size_t i = 0; i < count; i++, page++)
            if (entries[i] & file_or_shared)
                return false;
    }
    return true;
}

static bool mappings_are_private(struct range range)
{
    FILE *maps = fopen("/proc/thread-self/maps", "re");
    uintptr_t start, end, inode;
    bool all = maps != NULL;
    while (all &&
           fscanf(maps, "%" SCNxPTR "-%" SCNxPTR " %*s %*s %*s %" SCNuPTR "%*[^\n]", &start, &end, &inode) == 3 &&
           start < range.end)
        all = end <= range.start || inode == 0;
    if (maps)
        fclose(maps);
    return all;
}

bool monitor_is_private(struct range range)
{
    /* The page map is quick, but closed to a process that has changed its user. */
    int pagemap = open("/proc/thread-self/pagemap", O_RDONLY | O_CLOEXEC);
    bool private = pagemap >= 0 ? pages_are_private(pagemap, range) : mappings_are_private(range);
    close_descriptor(&pagemap);
    return private;
}
