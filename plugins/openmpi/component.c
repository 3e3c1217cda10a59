/* The component: its parameters, and opening the one module. */
#include "btlofi.h"

#include <opal/mca/memory/base/base.h>
#include <opal/mca/pmix/pmix.h>
#include <opal/memoryhooks/memory.h>
#include <opal/util/proc.h>

enum { MOST_PARAMS = 128 };
enum memory_watch { WATCH_MONITOR, WATCH_HOOKS };

struct plugin plugin;

static struct {
    const char *name;
    char *value;
} params[MOST_PARAMS];
static size_t param_count;
static int verbosity, memory_watch;

/* Where Open MPI needs another default than the library's. NULL leaves out one that is not the user's to set. */
static const char *preset_for(const struct btl_param *param)
{
    static const char *const presets[][2] = {
        {"strangers", "16m"}, /* Open MPI adds a peer only when it first sends to it */
        {"stranger_credits", "16m"},
        {"fragments", "1k"}, /* each pending MPI_Isend holds one */
        {"credits", "128"},  /* ob1 takes each packet as it comes, so none is held */
        {"root"},
        {"rank"},
        {"size"},
        {"job_key"},
        {"job_timeout"},
        {"cache_monitor"},
        {"progress_handlers"},
    };
    for (size_t i = 0; i < sizeof presets / sizeof *presets; i++)
        if (strcmp(param->name, presets[i][0]) == 0 && (!presets[i][1] || strcmp(param->value, param->preset) == 0))
            return presets[i][1];
    return param->value;
}

static int declare(const char *name, const char *help, mca_base_var_type_t type, mca_base_var_enum_t *values,
                   void *storage)
{
    return mca_base_component_var_register(&mca_btl_btlofi_component.btl_version, name, help, type, values, 0, 0,
                                           OPAL_INFO_LVL_4, MCA_BASE_VAR_SCOPE_READONLY, storage);
}

static void declare_library_params(void)
{
    struct btl_param param = {.size = sizeof param};
    char help[512];
    param_count = 0;
    for (size_t i = 0; param_count < MOST_PARAMS && btl_describe_param(NULL, i, &param) != -ENOENT; i++) {
        params[param_count].name = param.name;
        params[param_count].value = (char *)preset_for(&param); /* Open MPI copies it */
        snprintf(help, sizeof help, "%s Takes %s.", param.help, param.accepts);
        if (params[param_count].value)
            declare(param.name, help, MCA_BASE_VAR_TYPE_STRING, NULL, &params[param_count++].value);
    }
}

static int component_register(void)
{
    static const mca_base_var_enum_value_t watches[] = {{WATCH_MONITOR, "monitor"}, {WATCH_HOOKS, "hooks"}, {0, NULL}};
    mca_base_var_enum_t *watch_values = NULL;
    plugin.btl.btl_exclusivity = MCA_BTL_EXCLUSIVITY_HIGH - 40;
    int index = declare("exclusivity",
                        "Priority: for each peer only the BTLs with the highest carry messages. The default "
                        "is above ofi and tcp, and below self and vader.",
                        MCA_BASE_VAR_TYPE_UNSIGNED_INT, NULL, &plugin.btl.btl_exclusivity);
    mca_base_var_register_synonym(index, "opal", "btl", "btlofi", "priority", 0);
    declare("verbose", "From 10, say which provider is used, or why none is. btl_base_verbose does the same.",
            MCA_BASE_VAR_TYPE_INT, NULL, &verbosity);
    declare("counters", "Print each rank's counters at the end.", MCA_BASE_VAR_TYPE_BOOL, NULL,
            &plugin.prints_counters);
    mca_base_var_enum_create("btl_btlofi_memory_watch", watches, &watch_values);
    declare("memory_watch",
            "What tells the registration cache of unmapped memory: libbtlofi's monitor, or Open MPI's hooks.",
            MCA_BASE_VAR_TYPE_INT, watch_values, &memory_watch);
    if (watch_values)
        OBJ_RELEASE(watch_values);
    declare_library_params();
    return OPAL_SUCCESS;
}

static int component_open(void)
{
    int inherited = opal_output_get_verbosity(opal_btl_base_framework.framework_output);
    plugin.output = opal_output_open(NULL);
    opal_output_set_verbosity(plugin.output, inherited > verbosity ? inherited : verbosity);
    return OPAL_SUCCESS;
}

static int component_close(void)
{
    opal_output_close(plugin.output);
    return OPAL_SUCCESS;
}

static void on_release(void *address, size_t size, void *data, bool from_allocator)
{
    (void)data;
    (void)from_allocator;
    btl_memory_released(address, size);
}

/* Open MPI patches munmap and its kin only once its memory framework is open. */
static void take_hooks(void)
{
    const int needed = OPAL_MEMORY_FREE_SUPPORT | OPAL_MEMORY_MUNMAP_SUPPORT;
    if (mca_base_framework_open(&opal_memory_base_framework, 0) != OPAL_SUCCESS)
        return;
    plugin.uses_hooks = (opal_mem_hooks_support_level() & needed) == needed &&
                        opal_mem_hooks_register_release(on_release, NULL) == OPAL_SUCCESS;
    if (plugin.uses_hooks)
        return;
    mca_base_framework_close(&opal_memory_base_framework);
    opal_output_verbose(SAY_CHOICES, plugin.output,
                        "btlofi: Open MPI has no memory hooks here, so the monitor is used");
}

void component_drop_hooks(void)
{
    if (!plugin.uses_hooks)
        return;
    opal_mem_hooks_unregister_release(on_release);
    mca_base_framework_close(&opal_memory_base_framework);
    plugin.uses_hooks = false;
}

static int open_module(bool threads)
{
    static char texts[MOST_PARAMS][320];
    /* ob1 and osc are not ready for a thread of ours. */
    const char *settings[MOST_PARAMS + 3] = {"progress_handlers=off",
                                             plugin.uses_hooks ? "cache_monitor=off" : "cache_monitor=on"};
    for (size_t i = 0, count = 2; i < param_count; i++) {
        snprintf(texts[i], sizeof texts[i], "%s=%s", params[i].name, params[i].value ? params[i].value : "");
        if (params[i].value && *params[i].value)
            settings[count++] = texts[i];
    }
    struct btl_options options = {.size = sizeof options,
                                  .flags = threads ? BTL_OPEN_PROC : BTL_OPEN_PROC | BTL_OPEN_ONE_THREAD,
                                  .proc = (uint64_t)OPAL_PROC_MY_NAME.jobid << 32 | OPAL_PROC_MY_NAME.vpid,
                                  .params = settings};
    return btl_open(&options, &plugin.module);
}

static int publish_address(void)
{
    struct btl_address address;
    int code;
    btl_get_address(plugin.module, &address);
    OPAL_MODEX_SEND(code, OPAL_PMIX_GLOBAL, &mca_btl_btlofi_component.btl_version, address.bytes,
                    (int32_t)address.size);
    return code;
}

static mca_btl_base_module_t **component_init(int *count, bool progress_threads, bool mpi_threads)
{
    /* Open MPI 4 passes true for the first in every job, though it starts no thread that would call us. */
    (void)progress_threads;
    bool threads = mpi_threads || opal_using_threads();
    *count = 0;
    if (memory_watch == WATCH_HOOKS)
        take_hooks();
    int status = open_module(threads);
    if (status < 0) {
        /* That no provider fits is ordinary, and other BTLs take over. Anything else the user should hear of. */
        opal_output_verbose(status == -ENODEV ? SAY_CHOICES : SAY_ERRORS, plugin.output, "btlofi: stepping aside: %s",
                            btl_last_error());
        component_drop_hooks();
        return NULL;
    }
    plugin.only_context = threads ? NULL : btl_context_current(plugin.module);
    module_fill(&plugin.btl);
    mca_btl_base_module_t **modules = malloc(sizeof *modules);
    if (!modules || publish_address() != OPAL_SUCCESS) {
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
    .btl_progress = module_progress,
};
