/* QEMU ignores most advice and reports success. This is linked into all that runs under it, in place of libc's call. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

int madvise(void *addr, size_t len, int advice)
{
    switch (advice) {
    case MADV_REMOVE: /* the local link needs such pages to read as zero */
        memset(addr, 0, len);
        return 0;
    case MADV_POPULATE_WRITE:
        errno = EINVAL;
        return -1;
    default:
        return (int)syscall(SYS_madvise, addr, len, advice);
    }
}
