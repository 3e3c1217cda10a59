/* The MCA parameters: the plugin's own, and one for each parameter of the library that Open MPI can use. */
#include "params.h"

#include <locale.h>

enum { MOST_PARAMS = 128 };

struct plugin_params plugin_params;

static struct {
    const char *name;
    char *value;
} params[MOST_PARAMS];
static size_t param_count;
static const mca_base_component_t *owner;

/* Returns the default of the MCA parameter for `param`. That is the library's value, unless Open MPI needs another and
 * no BTL_* variable has changed it. Returns NULL for a parameter that gets no MCA parameter, because it concerns the
 * library's jobs or the plugin sets it itself. */
static const char *preset_for(const struct btl_param *param)
{
    static const char *const presets[][2] = {
        {"strangers", "16m"}, /* Open MPI adds a peer only when it first sends to it, so any sender may be a stranger */
        {"stranger_credits", "16m"},
        {"client_memory", "1024t"},
        {"fragments", "1k"},    /* each large MPI_Isend that is pending holds a fragment */
        {"queue_limit", "16k"}, /* a send that the BTL refuses can be overtaken */
        {"credits", "128"},     /* ob1 handles each packet on arrival, so more credits hold no more memory */
        {"allow_ptrace", "on"}, /* Open MPI's own shared memory allows the same */
        {"pack_delay", ""},     /* the PML chooses */
        {"root"},
        {"rank"},
        {"size"},
        {"job_key"},
        {"job_timeout"},
        {"cache_monitor"},
        {"progress_handlers"},
    };
    for (size_t i = 0; i < COUNT_OF(presets); i++)
        if (strcmp(param->name, presets[i][0]) == 0 && (!presets[i][1] || strcmp(param->value, param->preset) == 0))
            return presets[i][1];
    return param->value;
}

int params_declare(const mca_base_component_t *component, const char *name, const char *help, mca_base_var_type_t type,
                   mca_base_var_enum_t *values, void *storage)
{
    return mca_base_component_var_register(component, name, help, type, values, 0, 0, OPAL_INFO_LVL_4,
                                           MCA_BASE_VAR_SCOPE_READONLY, storage);
}

static void declare(const char *name, const char *help, mca_base_var_type_t type, mca_base_var_enum_t *values,
                    void *storage)
{
    bool is_btl = strcmp(owner->mca_type_name, "btl") == 0;
    mca_base_var_register_synonym(params_declare(owner, name, help, type, values, storage), is_btl ? "ompi" : "opal",
                                  is_btl ? "pml" : "btl", "btlofi", name, 0);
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

void params_register(const mca_base_component_t *component)
{
    static const mca_base_var_enum_value_t watches[] = {{WATCH_MONITOR, "monitor"}, {WATCH_HOOKS, "hooks"}, {0, NULL}};
    mca_base_var_enum_t *watch_values = NULL;
    if (owner)
        return;
    owner = component;
    /* Open MPI folds the case of a choice such as MONITOR by the program's locale, and in Turkish I is no capital i. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), programs = uselocale(plain);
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
    uselocale(programs);
    freelocale(plain);
}

void params_release(const mca_base_component_t *component)
{
    if (owner == component)
        owner = NULL;
}

const char *params_value(const char *name)
{
    for (size_t i = 0; i < param_count; i++)
        if (strcmp(params[i].name, name) == 0 && params[i].value && *params[i].value)
            return params[i].value;
    return NULL;
}

struct btl_param params_in_effect(const char *name)
{
    struct btl_param param = {.size = sizeof param};
    for (size_t i = 0; btl_describe_param(plugin.module, i, &param) == 0; i++)
        if (strcmp(param.name, name) == 0)
            return param;
    return (struct btl_param){0};
}

void *params_foreign(const char *framework, const char *component, const char *name, bool *is_default)
{
    void *storage = NULL;
    mca_base_var_source_t source = MCA_BASE_VAR_SOURCE_DEFAULT;
    int index = mca_base_var_find(NULL, framework, component, name);
    if (index < 0 || mca_base_var_get_value(index, &storage, &source, NULL) != OPAL_SUCCESS)
        storage = NULL;
    *is_default = source == MCA_BASE_VAR_SOURCE_DEFAULT;
    return storage;
}

/* Returns what the user has set one of btl/tcp's lists of NICs to, or NULL. Where that component is not loaded, we
 * register the parameter with `spare` as its storage. */
static const char *tcp_list(const char *name, char **spare)
{
    bool is_default;
    if (!params_foreign("btl", "tcp", name, &is_default))
        mca_base_var_register("opal", "btl", "tcp", name, NULL, MCA_BASE_VAR_TYPE_STRING, NULL, 0,
                              MCA_BASE_VAR_FLAG_INTERNAL, OPAL_INFO_LVL_9, MCA_BASE_VAR_SCOPE_READONLY, spare);
    char **list = params_foreign("btl", "tcp", name, &is_default);
    return list && !is_default && *list && **list ? *list : NULL;
}

/* A job that needs btl/tcp to keep to some NICs needs the same of us. */
static const char *interface_setting(void)
{
    static char *spares[2], text[320];
    const char *included = tcp_list("if_include", &spares[0]), *excluded = tcp_list("if_exclude", &spares[1]);
    snprintf(text, sizeof text, "interface=%s%s", included || !excluded ? "" : "^",
             included   ? included
             : excluded ? excluded
                        : "");
    return text;
}

const char *const *params_settings(bool uses_hooks)
{
    static char texts[MOST_PARAMS][320];
    static const char *settings[MOST_PARAMS + 4];
    size_t count = 0;
    /* Open MPI does not expect its callbacks to run on the library's progress thread. */
    settings[count++] = "progress_handlers=off";
    settings[count++] = uses_hooks ? "cache_monitor=off" : "cache_monitor=on";
    if (!params_value("interface"))
        settings[count++] = interface_setting();
    for (size_t i = 0; i < param_count; i++) {
        snprintf(texts[i], sizeof texts[i], "%s=%s", params[i].name, params[i].value ? params[i].value : "");
        if (params[i].value && *params[i].value)
            settings[count++] = texts[i];
    }
    settings[count] = NULL;
    return settings;
}
