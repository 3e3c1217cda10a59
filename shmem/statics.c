/* Moves the program's variables to shared memory, so that near PEs reach them as they do the heap. They never move
 * back, because other threads may be writing to them by then. So the file is ours, and not libbtlofi's, which empties
 * its memory when it closes.
 *
 * A forked child would share its variables with its parent. So before a fork we copy them, and the heap, and the
 * child maps the copies in their place. */
#include "statics.h"
#include "layout.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/single_threaded.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>

/* A private copy of shared memory, for a forked child. */
struct copy {
    char *place, *bytes;
    size_t size;
};

static bool is_shared;
static struct statics_file own_file;
static _Atomic size_t heap_use;
/* Those of a fork that this thread is making, up to one of size 0, or NULL. They are not from malloc, whose state may
 * be among the variables that are being copied. */
static _Thread_local struct copy *copies;

/* Pages of zeros stay untouched in `to`. The words are volatile to keep a sanitizer's memcpy away
 * from the gaps that it has poisoned. */
__attribute__((no_sanitize_address, no_sanitize_thread)) void statics_copy(char *to, const char *from, size_t size)
{
    const volatile uint64_t *words = (const volatile uint64_t *)(const void *)from;
    for (size_t i = 0; i < size / sizeof *words; i++) {
        uint64_t word = words[i];
        if (word)
            ((uint64_t *)(void *)to)[i] = word;
    }
}

static void *map_private(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        die("there is no memory for a private copy of %zu bytes of symmetric data", size);
    return memory;
}

/* Reading a hole in shared memory would fill it. While nothing is in swap, the pages that are absent are the holes. */
static char *private_copy(char *shared, size_t size)
{
    char *copy = map_private(size);
    size_t page = page_size();
    unsigned char *is_present = map_private(size / page);
    struct sysinfo system;
    bool knows_holes =
        mincore(shared, size, is_present) == 0 && sysinfo(&system) == 0 && system.freeswap == system.totalswap;
    for (size_t offset = 0; offset < size; offset += page)
        if (!knows_holes || (is_present[offset / page] & 1))
            statics_copy(copy + offset, shared + offset, page);
    munmap(is_present, size / page);
    return copy;
}

/* The kernel is asked directly, because the mremap that UCX puts in libc's place drops the last argument. */
static void map_over(char *place, char *from, size_t size)
{
    if (syscall(SYS_mremap, from, size, size, (long)(MREMAP_MAYMOVE | MREMAP_FIXED), place) == -1)
        die("cannot move %zu bytes of symmetric data: %s", size, strerror(errno));
}

static bool can_share(void)
{
    /* Linked statically, the library would itself write to the variables as it moves them. */
    for (size_t i = 0; i < runtime.variable_count; i++)
        if ((uintptr_t)&runtime - (uintptr_t)runtime.statics[i].base < runtime.statics[i].size)
            return false;
    return __libc_single_threaded && !layout_mixes_code() && runtime.variables_size;
}

static char *map_file(int descriptor)
{
    char *mapping =
        mmap(NULL, runtime.variables_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, descriptor, 0);
    return mapping == MAP_FAILED ? NULL : mapping;
}

/* Returns the mapping of a new own_file, or NULL. A file above the user's limit on sizes would raise SIGXFSZ. */
static char *create_file(void)
{
    struct rlimit limit;
    struct stat facts;
    char *mapping = NULL;
    bool fits = getrlimit(RLIMIT_FSIZE, &limit) == 0 && runtime.variables_size <= limit.rlim_cur;
    int descriptor = fits ? memfd_create("btlshmem-variables", MFD_CLOEXEC) : -1;
    if (descriptor < 0)
        return NULL;
    if (fchmod(descriptor, S_IRUSR | S_IWUSR) == 0 && ftruncate(descriptor, (off_t)runtime.variables_size) == 0 &&
        fstat(descriptor, &facts) == 0 && (mapping = map_file(descriptor)))
        own_file = (struct statics_file){facts.st_dev, facts.st_ino, runtime.variables_size, getpid(), descriptor};
    else
        close(descriptor);
    return mapping;
}

/* Signals are blocked, since a handler's store between the copy and the mapping would be lost. */
void statics_share(void)
{
    sigset_t all, before;
    char *shared = !is_shared && can_share() ? create_file() : NULL;
    if (!shared)
        return;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    for (const struct stretch *part = runtime.statics; part < runtime.statics + runtime.variable_count; part++) {
        statics_copy(shared + part->position, part->base, part->size);
        map_over(part->base, shared + part->position, part->size);
    }
    is_shared = true;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

struct statics_file statics_file(void)
{
    return own_file;
}

void statics_close_file(void)
{
    if (own_file.size)
        close(own_file.descriptor);
    own_file = (struct statics_file){0};
}

/* The file is checked before it is opened, because opening an unknown device could act on it. */
char *statics_map(const struct statics_file *file)
{
    char path[64];
    struct stat facts;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", file->pid, file->descriptor);
    if (file->size < runtime.variables_size || stat(path, &facts) < 0 || facts.st_dev != file->device ||
        facts.st_ino != file->inode)
        return NULL;
    int descriptor = open(path, O_RDWR | O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    char *mapping = map_file(descriptor);
    close(descriptor);
    if (mapping)
        madvise(mapping, runtime.variables_size, MADV_DONTDUMP);
    return mapping;
}

void statics_note_heap_use(size_t size)
{
    heap_use = size > heap_use ? whole_pages(size) : heap_use;
}

static struct copy copy_of(char *place, size_t size)
{
    return (struct copy){place, private_copy(place, size), size};
}

static size_t size_of_copies(void)
{
    return (runtime.variable_count + 2) * sizeof *copies;
}

static void before_fork(void)
{
    struct copy *next = copies = runtime.pes || is_shared ? map_private(size_of_copies()) : NULL;
    if (!next)
        return;
    size_t used = heap_use; /* it may be that of an earlier, larger heap */
    if (runtime.pes && used)
        *next++ = copy_of(runtime.heap.base, used < runtime.heap.size ? used : whole_pages(runtime.heap.size));
    for (size_t i = 0; is_shared && i < runtime.variable_count; i++)
        *next++ = copy_of(runtime.statics[i].base, runtime.statics[i].size);
}

static void in_parent(void)
{
    for (const struct copy *copy = copies; copy && copy->size; copy++)
        munmap(copy->bytes, copy->size);
    if (copies)
        munmap(copies, size_of_copies());
}

/* The child is no PE, and must not speak for the job. */
static void in_child(void)
{
    runtime.job = NULL;
    for (const struct copy *copy = copies; copy && copy->size; copy++)
        map_over(copy->place, copy->bytes, copy->size);
    if (copies)
        munmap(copies, size_of_copies());
    runtime.pes = 0;
    is_shared = false;
}

/* Handlers that come later run before ours at the fork and after ours in the child, so the program's are safe. */
__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}
