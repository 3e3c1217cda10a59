#include "fixture.h"
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

/* Skips the test with nothing to cache, or without userfaultfd. It asks the kernel, not the library, so that a broken
 * monitor fails the tests and does not skip them. */
void need_userfaultfd(void)
{
    if (!link_has_rma())
        SKIP("this provider is given no RMA");
    int descriptor = (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);
    struct uffdio_api api = {.api = UFFD_API, .features = UFFD_FEATURE_PAGEFAULT_FLAG_WP};
    if (descriptor < 0 || ioctl(descriptor, UFFDIO_API, &api) != 0)
        SKIP("no userfaultfd with write protection: %s", strerror(errno));
    close(descriptor);
}

char *map_at(void *address, size_t size)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0);
    char *memory = mmap(address, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

bool hits_with(void *address, size_t size, unsigned access)
{
    uint64_t before = counters_of(me.module).cache_hits;
    btl_region *region;
    MUST(btl_register(me.module, address, size, access, &region));
    MUST(btl_deregister(region));
    return counters_of(me.module).cache_hits > before;
}

bool hits(void *address, size_t size)
{
    return hits_with(address, size, BTL_READ | BTL_WRITE);
}

void cache_at(const char *place, void *address, size_t size)
{
    if (hits(address, size))
        fail_at(place, "the cache has a stale entry, or one that it was not given");
    for (note_place(place); !hits(address, size);)
        step(NULL);
}
