/* Anonymous shared files, and opening those of another process through /proc. */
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
    /* Without this, a core dump would allocate every untouched page of the sparse file. */
    madvise(mapping, size, MADV_DONTDUMP);
    return mapping;
}

int shared_file_create(const char *name, size_t size, struct far_file *file, void **mapping)
{
    /* The file is sealed, so that no peer can shrink it under us and cause a SIGBUS. */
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

/* Whether this is the file that the peer named: a regular one of at least `size` bytes, or a pipe if `size` is 0. */
static bool is_expected(const struct stat *facts, const struct far_file *file, size_t size)
{
    return facts->st_ino == file->inode && facts->st_uid == geteuid() &&
           (size ? S_ISREG(facts->st_mode) && (size_t)facts->st_size >= size : S_ISFIFO(facts->st_mode));
}

enum { PATH_SIZE = 64 };

static const char *path_through(pid_t thread, const struct far_file *file, char path[PATH_SIZE])
{
    snprintf(path, PATH_SIZE, "/proc/%d/task/%d/fd/%d", file->pid, thread, file->descriptor);
    return path;
}

static int open_through(pid_t thread, const struct far_file *file, size_t size)
{
    char path[PATH_SIZE];
    struct stat facts;
    path_through(thread, file, path);
    /* The file is checked before it is opened, because opening an unknown device could act on it. It is checked again
     * afterwards, because the peer may have reused the descriptor in between. */
    if (stat(path, &facts) < 0 || !is_expected(&facts, file, size))
        return -1;
    /* A pipe is opened for reading too, so that writing to it never raises SIGPIPE. */
    int descriptor = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return -1;
    int seals = size ? fcntl(descriptor, F_GET_SEALS) : F_SEAL_SHRINK;
    if (fstat(descriptor, &facts) < 0 || !is_expected(&facts, file, size) || seals < 0 || !(seals & F_SEAL_SHRINK))
        close_descriptor(&descriptor);
    return descriptor;
}

int far_file_open(const struct far_file *file, size_t size)
{
    int state = cancellation_hold();
    int descriptor = open_through(file->pid, file, size);
    if (descriptor < 0)
        descriptor = open_through(process_other_thread(file->pid), file, size);
    cancellation_resume(state);
    return descriptor;
}

static bool is_missing_from(pid_t thread, const struct far_file *file)
{
    char path[PATH_SIZE];
    struct stat facts;
    return stat(path_through(thread, file, path), &facts) < 0 ? errno == ENOENT : facts.st_ino != file->inode;
}

bool far_file_is_gone(const struct far_file *file)
{
    return process_has_exited(file->pid) ||
           (is_missing_from(file->pid, file) && is_missing_from(process_other_thread(file->pid), file));
}
