/* Whichever setup call of the provider fails, the library says so and leaves nothing open. */
#include "support/harness.h"
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SIZE = 256 << 10 };

/* Makes every kind of provider object. Returns the first error. */
static int use_module(btl_module *module)
{
    static char source[SIZE], target[SIZE];
    btl_context *context;
    btl_region *region = NULL;
    int result = btl_context_create(module, BTL_CONTEXT_SHARED, &context);
    if (result == 0)
        result = btl_register(module, target, SIZE, BTL_WRITE, &region);
    if (result < 0)
        return result;

    static uint64_t seed;
    fill_pattern(source, SIZE, ++seed);
    struct remote remote = remote_of(region, target);
    UNTIL_ON(context, (result = btl_put(context, btl_self(module), source, SIZE, remote.address, remote.key, 0,
                                        NULL)) != -EAGAIN);
    if (result == 0 && (result = btl_flush(context, NULL)) == 0)
        CHECK_PATTERN(target, SIZE, seed);
    return result;
}

/* Returns whether the shim got as far as the call that it was to fail. */
static bool fail_call(int number, int log)
{
    char text[256] = "";
    snprintf(text, sizeof text, "%d", number);
    setenv("SHIM_FAIL_SETUP", text, 1);
    off_t logged = lseek(log, 0, SEEK_CUR);

    btl_module *module = NULL;
    int result = open_with("receivers=2", 0, 0, &module);
    bool opened = result == 0;
    if (opened)
        result = use_module(module);
    CHECK_THAT(result == 0 || strstr(btl_last_error(), "btl_"), "the error of call %d names no call", number);
    if (opened)
        btl_close(module);

    ssize_t length = pread(log, text, sizeof text - 1, logged);
    text[length > 0 ? length : 0] = '\0';
    /* Two outcomes are excused from giving -EIO: an open module may find another way to do the put, and a failed
     * registration may be reported as a lack of room. */
    bool excused = (opened && result == 0) || (strstr(text, "fi_mr_") && result == -ENOMEM);
    CHECK_THAT(excused || result == (length > 0 ? -EIO : 0), "got %d after call %d; %s", result, number, text);
    return length > 0;
}

RANKS_TEST(fabric_setup, each_setup_call_may_fail, BARE_PROCESS)
{
    int (*open_objects)(void) = dlsym(RTLD_DEFAULT, "shim_open_objects");
    if (!open_objects)
        SKIP("only the shim can fail setup calls");
    int log = memfd_create("stderr", 0), saved = dup(STDERR_FILENO);
    CHECK(log >= 0 && saved >= 0);
    dup2(log, STDERR_FILENO);

    CHECK(!fail_call(0, log));
    int descriptors = count_entries("/proc/self/fd"), number = 1;
    for (; fail_call(number, log); number++) {
        CHECK_THAT(open_objects() == 0, "failing call %d leaks %d objects", number, open_objects());
        CHECK_EQ(count_entries("/proc/self/fd"), descriptors);
    }
    dup2(saved, STDERR_FILENO);
    CHECK_THAT(number > 20, "only %d setup calls were made", number);
}
