/* The MCA parameters: the plugin's own, and one for each parameter of the library that a BTL can use. */
#include "params.h"

enum { MOST_PARAMS = 128 };

struct plugin_params plugin_params;

static struct {
    const char *name;
    char *value;
} params[MOST_PARAMS];
static size_t param_count;

/* Returns the default of the MCA parameter for `param`. That is the library's value, unless Open MPI needs another and
 * no BTL_* variable has changed it. Returns NULL for a parameter that gets no MCA parameter, because it concerns the
 * library's jobs or the plugin sets it itself. */
static const char *preset_for(const struct btl_param *param)
{
    static const char *const presets[][2] = {
        {"strangers", "16m"}, /* Open MPI adds a peer only when it first sends to it, so any sender may be a stranger */
        {"stranger_credits", "16m"},
        {"fragments", "1k"}, /* each large MPI_Isend that is pending holds a fragment */
        {"credit_pool", "1k"},
        {"credits", "128"},   /* ob1 handles each packet on arrival, so more credits hold no more memory */
        {"shared_heap", "0"}, /* the plugin allocates no regions, so a heap would only take address space */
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
    return mca_base_component_var_register(&plugin.btl.btl_component->btl_version, name, help, type, values, 0, 0,
                                           OPAL_INFO_LVL_4, MCA_BASE_VAR_SCOPE_READONLY, storage);
}

static void declare_library_params(void)
{
    struct btl_param param = {.size = sizeof param};
    char help[512];
    param_count = 0;
    for (size_t i = 0; param_count < MOST_PARAMS && btl_describe_param(NULL, i, &param) != -ENOENT; i++) {
        params[param_count].name = param.name;
        params[param_count].value = (char *)preset_for(&param); /* Open MPI copies the string */
        snprintf(help, sizeof help, "%s Takes %s.", param.help, param.accepts);
        if (params[param_count].value)
            declare(param.name, help, MCA_BASE_VAR_TYPE_STRING, NULL, &params[param_count++].value);
    }
}

void params_register(void)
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
            MCA_BASE_VAR_TYPE_INT, NULL, &plugin_params.verbosity);
    declare("counters", "Print each rank's counters at the end.", MCA_BASE_VAR_TYPE_BOOL, NULL,
            &plugin_params.prints_counters);
    mca_base_var_enum_create("btl_btlofi_memory_watch", watches, &watch_values);
    declare("memory_watch",
            "What tells the registration cache of unmapped memory: libbtlofi's monitor, or Open MPI's hooks.",
            MCA_BASE_VAR_TYPE_INT, watch_values, &plugin_params.memory_watch);
    if (watch_values)
        OBJ_RELEASE(watch_values);
    declare_library_params();
}

const char *const *params_settings(bool uses_hooks)
{
    static char texts[MOST_PARAMS][320];
    static const char *settings[MOST_PARAMS + 3];
    size_t count = 0;
    /* ob1 and osc do not expect their callbacks to run on the library's progress thread. */
    settings[count++] = "progress_handlers=off";
    settings[count++] = uses_hooks ? "cache_monitor=off" : "cache_monitor=on";
    for (size_t i = 0; i < param_count; i++) {
        snprintf(texts[i], sizeof texts[i], "%s=%s", params[i].name, params[i].value ? params[i].value : "");
        if (params[i].value && *params[i].value)
            settings[count++] = texts[i];
    }
    settings[count] = NULL;
    return settings;
}
