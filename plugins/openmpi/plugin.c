/* The shared state, progress, and the translation of error codes. */
#include "plugin.h"

struct plugin plugin;

int opal_code(int status)
{
    if (status == -EAGAIN || status == -ENOMEM)
        return OPAL_ERR_OUT_OF_RESOURCE;
    if (status == -ENOTSUP)
        return OPAL_ERR_NOT_SUPPORTED;
    opal_output_verbose(SAY_ERRORS, plugin.output, "btlofi: %s", btl_last_error());
    return status == -EINVAL || status == -ERANGE ? OPAL_ERR_BAD_PARAM : OPAL_ERR_UNREACH;
}

int plugin_progress(void)
{
    if (!plugin.module)
        return 0;
    /* With threads, Open MPI lets one thread make progress for all that wait, so this call must serve every context. */
    int events = plugin.only_context ? btl_progress(plugin.only_context) : btl_module_progress(plugin.module);
    atomic_store_explicit(&plugin.round, atomic_load_explicit(&plugin.round, memory_order_relaxed) + 1,
                          memory_order_relaxed);
    return events < 0 ? 0 : events;
}
