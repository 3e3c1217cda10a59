/* What the library asks of PMIx, seen from a made-up server whose other ranks never answer. */
#include "base/clock.h"
#include "bootstrap/launcher.h"
#include "support/harness.h"

#ifdef HAVE_PMIX

#include <pmix.h>

static uint32_t job_size; /* 0 leaves the calls to the real library */
static bool collected;
static int timeout;

#define WRAP(call, ...)                            \
    __typeof__(call) __real_##call, __wrap_##call; \
    pmix_status_t __wrap_##call(__VA_ARGS__)

WRAP(PMIx_Init, pmix_proc_t *proc, pmix_info_t options[], size_t count)
{
    return job_size ? PMIX_SUCCESS : __real_PMIx_Init(proc, options, count);
}

WRAP(PMIx_Put, pmix_scope_t scope, const char key[], pmix_value_t *value)
{
    return job_size ? PMIX_SUCCESS : __real_PMIx_Put(scope, key, value);
}

WRAP(PMIx_Commit, void)
{
    return job_size ? PMIX_SUCCESS : __real_PMIx_Commit();
}

WRAP(PMIx_Fence_nb, const pmix_proc_t procs[], size_t proc_count, const pmix_info_t options[], size_t count,
     pmix_op_cbfunc_t ended, void *data)
{
    collected = count && strcmp(options->key, PMIX_COLLECT_DATA) == 0;
    return job_size ? PMIX_OPERATION_SUCCEEDED : __real_PMIx_Fence_nb(procs, proc_count, options, count, ended, data);
}

WRAP(PMIx_Get, const pmix_proc_t *proc, const char key[], const pmix_info_t options[], size_t count,
     pmix_value_t **value)
{
    if (!job_size)
        return __real_PMIx_Get(proc, key, options, count, value);
    if (strcmp(key, PMIX_JOB_SIZE) != 0) {
        timeout = count && strcmp(options->key, PMIX_TIMEOUT) == 0 ? options->value.data.integer : 0;
        return PMIX_ERR_TIMEOUT;
    }
    PMIX_VALUE_CREATE(*value, 1);
    **value = (pmix_value_t){.type = PMIX_UINT32, .data.uint32 = job_size};
    return PMIX_SUCCESS;
}

RANKS_TEST(unit_pmix, collects_a_small_job_and_bounds_a_look_up, .ranks = 2, .start = START_BARE)
{
    struct launcher launcher = {.params = &(struct params){.job_timeout = 7 * SECOND}};
    char found[LARGEST_ADDRESS];
    /* Only a process's first fence may do without collecting, so each rank tries one size first. */
    for (int fence = 0; fence < 2; fence++) {
        job_size = me.rank ? 8 : 8000;
        MUST(pmix_open(&launcher));
        MUST(launcher.ops->exchange(&launcher, &(struct address){.size = sizeof(struct address)}, NEVER));
        CHECK_EQ(collected, job_size == 8 || fence > 0);
        CHECK_EQ(launcher.ops->look_up(&launcher, 1, found), -EIO);
        CHECK(timeout >= 7 && timeout <= 8);
    }
}

#endif
