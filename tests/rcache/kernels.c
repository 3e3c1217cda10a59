/* The monitor on older kernels, which filters of system calls stand in for. */
#include "link/fabric/variables.h"
#include "rcache/cache.h"

#include "fixture.h"
#include "support/local_link.h"
#include "support/output.h"
#include <fcntl.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

static void watch_as_another_monitor(void *page)
{
    int events = (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);
    struct uffdio_register request = {.range = {(uintptr_t)page, PAGE}, .mode = UFFDIO_REGISTER_MODE_WP};
    CHECK_EQ(ioctl(events, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}), 0);
    CHECK_EQ(ioctl(events, UFFDIO_REGISTER, &request), 0);
}

/* Today's kernels refuse such a request, so the filter kills the rank for making it. */
CACHE_TEST(unit_monitor, leaves_the_pages_of_another_monitor_alone, "")
{
    char *never_ours = map_at(NULL, PAGE), *once_ours = map_at(NULL, PAGE);
    CACHE(once_ours, PAGE);
    map_at(once_ours, PAGE);
    watch_as_another_monitor(never_ours);
    watch_as_another_monitor(once_ours);
    filter_call_with(SYS_ioctl, 1, UFFDIO_UNREGISTER, SECCOMP_RET_KILL_PROCESS);
    while (counters_of(me.module).cache_invalidations == 0)
        CHECK(!hits(once_ours, PAGE));
    for (int i = 0; i < 3; i++)
        CHECK(!hits(never_ours, PAGE));
}

RANKS_TEST(unit_monitor, works_without_the_flag_of_linux_5_11, BARE_PROCESS)
{
    need_userfaultfd();
    if (syscall(SYS_userfaultfd, O_CLOEXEC) < 0)
        SKIP("this kernel gives a userfaultfd without that flag only to the privileged");
    filter_call_with(SYS_userfaultfd, 0, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY, SECCOMP_RET_ERRNO | EINVAL);
    open_module("cache=on");
    CACHE(map_at(NULL, PAGE), PAGE);
}

RANKS_TEST(unit_monitor, that_cannot_watch_says_so_and_leaves_libfabrics_cache_on, BARE_PROCESS)
{
    unsetenv("FI_MR_CACHE_MAX_COUNT");
    filter_call_with(SYS_ioctl, 1, UFFDIO_REGISTER, SECCOMP_RET_ERRNO | EINVAL);
    catch_output();
    open_module("cache=on log_level=warn");
    CHECK_CONTAINS(caught_output(), "userfaultfd");
    variables_set(cache_is_denied(&(struct params){.cache = TRI_ON, .cache_monitor = true}));
    CHECK(getenv("FI_TCP_MAX_RX_SIZE") && !getenv("FI_MR_CACHE_MAX_COUNT"));
    variables_withdraw();
}
