/* Tells the registration cache of released memory through Open MPI's memory hooks. */
#include "hooks.h"

#include <opal/mca/memory/base/base.h>
#include <opal/memoryhooks/memory.h>
#include <unistd.h>

static bool installed;

static void on_release(void *address, size_t size, void *data, bool from_allocator)
{
    (void)data;
    (void)from_allocator;
    btl_memory_released(address, size);
}

/* Open MPI intercepts munmap and similar calls only while its memory framework is open, so we open it. */
bool hooks_install(void)
{
    const int needed = OPAL_MEMORY_FREE_SUPPORT | OPAL_MEMORY_MUNMAP_SUPPORT;
    /* cxi needs libfabric's own cache, which gives up on calls that are intercepted already. */
    if (access("/sys/class/cxi", F_OK) == 0) {
        SAY(SAY_CHOICES, "this host has a Slingshot NIC, so the monitor is used in place of the memory hooks");
        return false;
    }
    if (mca_base_framework_open(&opal_memory_base_framework, 0) != OPAL_SUCCESS)
        return false;
    installed = (opal_mem_hooks_support_level() & needed) == needed &&
                opal_mem_hooks_register_release(on_release, NULL) == OPAL_SUCCESS;
    if (installed)
        return true;
    mca_base_framework_close(&opal_memory_base_framework);
    SAY(SAY_CHOICES, "Open MPI has no memory hooks here, so the monitor is used");
    return false;
}

void hooks_remove(void)
{
    if (!installed)
        return;
    opal_mem_hooks_unregister_release(on_release);
    mca_base_framework_close(&opal_memory_base_framework);
    installed = false;
}
