/* The component: the entry points through which Open MPI loads and starts the plugin. */
#include "module.h"
#include "params.h"
#include "peers.h"

OPAL_MODULE_DECLSPEC extern mca_btl_base_component_t mca_btl_btlofi_component;

static int component_register(void)
{
    /* The other files reach the component through this pointer, to name their parameters and their modex entry. */
    plugin.btl.btl_component = &mca_btl_btlofi_component;
    params_register();
    return OPAL_SUCCESS;
}

static int component_open(void)
{
    int inherited = opal_output_get_verbosity(opal_btl_base_framework.framework_output);
    plugin.output = opal_output_open(NULL);
    opal_output_set_verbosity(plugin.output, inherited > plugin_params.verbosity ? inherited : plugin_params.verbosity);
    return OPAL_SUCCESS;
}

static int component_close(void)
{
    opal_output_close(plugin.output);
    return OPAL_SUCCESS;
}

static mca_btl_base_module_t **component_init(int *count, bool progress_threads, bool mpi_threads)
{
    /* Open MPI 4 sets progress_threads in every job, though it starts no thread that would call the BTL. */
    (void)progress_threads;
    bool threads = mpi_threads || opal_using_threads();
    *count = 0;
    if (!module_open(threads))
        return NULL;
    mca_btl_base_module_t **modules = malloc(sizeof *modules);
    if (!modules || peers_publish_address() != OPAL_SUCCESS) {
        free(modules);
        plugin.btl.btl_finalize(&plugin.btl);
        return NULL;
    }
    modules[0] = &plugin.btl;
    *count = 1;
    return modules;
}

mca_btl_base_component_t mca_btl_btlofi_component = {
    .btl_version = {MCA_BTL_DEFAULT_VERSION("btlofi"), .mca_open_component = component_open,
                    .mca_close_component = component_close, .mca_register_component_params = component_register},
    .btl_data = {.param_field = MCA_BASE_METADATA_PARAM_NONE},
    .btl_init = component_init,
    .btl_progress = plugin_progress,
};
