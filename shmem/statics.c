/* Moves the program's static data to shared memory, so that near PEs reach it as they do the heap, and back.
 *
 * A forked child would then share its variables with its parent. So before a fork we copy them, and the heap, and the
 * child maps the copies in their place. */
#include "statics.h"

#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

static bool is_shared;
static size_t heap_use;
static _Thread_local char *copies[PARTS]; /* those of a fork that this thread is making */

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static uintptr_t whole_pages(uintptr_t size)
{
    return (size + page_size() - 1) & -page_size();
}

/* The executable comes first. We take its writable segments that adjoin the last, without what turns read-only. */
static int find_in_executable(struct dl_phdr_info *info, size_t size, void *data)
{
    uintptr_t start = 0, end = 0, protected_end = 0;
    (void)size;
    for (const ElfW(Phdr) *header = info->dlpi_phdr; header < info->dlpi_phdr + info->dlpi_phnum; header++) {
        uintptr_t first = info->dlpi_addr + header->p_vaddr, last = first + header->p_memsz;
        if (header->p_type == PT_GNU_RELRO)
            protected_end = last & -page_size();
        if (header->p_type != PT_LOAD || !(header->p_flags & PF_W))
            continue;
        if ((first & -page_size()) > end)
            start = first & -page_size();
        end = whole_pages(last);
    }
    start = protected_end > start && protected_end < end ? protected_end : start;
    *(struct iovec *)data = (struct iovec){(void *)start, end - start};
    return 1;
}

void statics_find(char **base, size_t *size)
{
    struct iovec found = {0};
    dl_iterate_phdr(find_in_executable, &found);
    *base = found.iov_base;
    *size = found.iov_len;
}

/* With an old size of 0, mremap makes a second mapping of shared memory, and refuses private memory. */
bool statics_can_share(void *shared, bool has_one_thread)
{
    /* Linked statically, the library's own threads have their variables among the program's. */
    if (!has_one_thread || (uintptr_t)&runtime - (uintptr_t)runtime.parts[STATICS].base < runtime.parts[STATICS].size)
        return false;
    void *second = mremap(shared, 0, page_size(), MREMAP_MAYMOVE);
    return second != MAP_FAILED && munmap(second, page_size()) == 0;
}

/* `to` is zeroed, and pages of zeros stay untouched there. The words are volatile to keep a sanitizer's memcpy away
 * from the gaps that it has poisoned. */
__attribute__((no_sanitize_address, no_sanitize_thread)) static void copy_pages(char *to, const char *from, size_t size)
{
    const volatile uint64_t *words = (const volatile uint64_t *)(const void *)from;
    for (size_t i = 0; i < size / sizeof *words; i++) {
        uint64_t word = words[i];
        if (word)
            ((uint64_t *)(void *)to)[i] = word;
    }
}

/* Reading a hole in shared memory would fill it. While nothing is in swap, the pages that are absent are the holes. */
static char *private_copy(char *shared, size_t size)
{
    char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (copy == MAP_FAILED)
        die("there is no memory for a private copy of %zu bytes of symmetric data", size);
    size_t page = page_size();
    unsigned char *is_present = must_allocate(size / page, 1);
    struct sysinfo system;
    bool knows_holes =
        mincore(shared, size, is_present) == 0 && sysinfo(&system) == 0 && system.freeswap == system.totalswap;
    for (size_t offset = 0; offset < size; offset += page)
        if (!knows_holes || (is_present[offset / page] & 1))
            copy_pages(copy + offset, shared + offset, page);
    free(is_present);
    return copy;
}

static void map_over(char *place, char *from, size_t old_size, size_t size)
{
    if (mremap(from, old_size, size, MREMAP_MAYMOVE | MREMAP_FIXED, place) == MAP_FAILED)
        die("cannot move %zu bytes of symmetric data: %s", size, strerror(errno));
}

/* Signals are blocked, since a handler's store between the copy and the mapping would be lost. */
static void move_statics(char *shared)
{
    char *base = runtime.parts[STATICS].base;
    size_t size = runtime.parts[STATICS].size;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    if (shared)
        copy_pages(shared, base, size);
    map_over(base, shared ? shared : private_copy(base, size), shared ? 0 : size, size);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    is_shared = shared;
}

void statics_share(char *shared)
{
    move_statics(shared);
    /* The library keeps its sparse memory out of core dumps, but these variables belong there. */
    madvise(runtime.parts[STATICS].base, runtime.parts[STATICS].size, MADV_DODUMP);
}

void statics_unshare(void)
{
    if (is_shared)
        move_statics(NULL);
}

void statics_note_heap_use(size_t size)
{
    heap_use = size > heap_use ? whole_pages(size) : heap_use;
}

static size_t size_to_copy(enum part part)
{
    return !runtime.pes ? 0 : part == HEAP ? heap_use : is_shared ? runtime.parts[STATICS].size : 0;
}

static void before_fork(void)
{
    for (enum part part = 0; part < PARTS; part++)
        copies[part] = size_to_copy(part) ? private_copy(runtime.parts[part].base, size_to_copy(part)) : NULL;
}

static void in_parent(void)
{
    for (enum part part = 0; part < PARTS; part++)
        if (copies[part])
            munmap(copies[part], size_to_copy(part));
}

/* The child is no PE, and must not speak for the job. */
static void in_child(void)
{
    runtime.job = NULL;
    for (enum part part = 0; part < PARTS; part++)
        if (copies[part])
            map_over(runtime.parts[part].base, copies[part], size_to_copy(part), size_to_copy(part));
    runtime.pes = 0;
    is_shared = false;
}

/* Handlers that come later run before ours at the fork and after ours in the child, so the program's are safe. */
__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}
