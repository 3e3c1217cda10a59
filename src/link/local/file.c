/* Nameless files, and reaching those of another process. */
#include "base/host.h"
#include "link/local/local.h"
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

int far_file_describe(int descriptor, struct far_file *file)
{
    struct stat facts;
    if (fstat(descriptor, &facts) < 0)
        return -1;
    *file = (struct far_file){.inode = facts.st_ino, .pid = getpid(), .descriptor = descriptor};
    return 0;
}

void *shared_file_map(int descriptor, size_t offset, size_t size)
{
    void *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, descriptor, (off_t)offset);
    if (mapping == MAP_FAILED)
        return NULL;
    /* A core dump would otherwise fill in every hole. */
    madvise(mapping, size, MADV_DONTDUMP);
    return mapping;
}

int shared_file_create(const char *name, size_t size, struct far_file *file, void **mapping)
{
    /* Sealed, so that no peer can shrink it under us and cause a SIGBUS. */
    int descriptor = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (descriptor >= 0 && fchmod(descriptor, S_IRUSR | S_IWUSR) == 0 && ftruncate(descriptor, (off_t)size) == 0 &&
        fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0 &&
        far_file_describe(descriptor, file) == 0 && (*mapping = shared_file_map(descriptor, 0, size)))
        return 0;
    int status = fail_errno("making shared memory for the local link (local=off does without)");
    close_descriptor(&descriptor);
    file->descriptor = -1;
    return status;
}

/* With a size it must be sealed memory of at least that size, and with 0 a pipe. */
static bool is_expected(const struct stat *facts, const struct far_file *file, size_t size)
{
    return facts->st_ino == file->inode && facts->st_uid == geteuid() &&
           (size ? S_ISREG(facts->st_mode) && (size_t)facts->st_size >= size : S_ISFIFO(facts->st_mode));
}

int far_file_open(const struct far_file *file, size_t size)
{
    char path[64];
    struct stat facts;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", file->pid, file->descriptor);
    /* Before, since opening a stranger's device could act on it; and after, since the number may have been reused. */
    if (stat(path, &facts) < 0 || !is_expected(&facts, file, size))
        return -1;
    /* A pipe that we could also read never raises SIGPIPE. */
    int descriptor = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return -1;
    int seals = size ? fcntl(descriptor, F_GET_SEALS) : F_SEAL_SHRINK;
    if (fstat(descriptor, &facts) < 0 || !is_expected(&facts, file, size) || seals < 0 || !(seals & F_SEAL_SHRINK))
        close_descriptor(&descriptor);
    return descriptor;
}
