#pragma once
#include "plugin.h"

enum memory_watch { WATCH_MONITOR, WATCH_HOOKS };

/* The values of the MCA parameters that both components share. Open MPI writes them during params_register. */
struct plugin_params {
    int verbosity;
    int memory_watch; /* an enum memory_watch */
    bool prints_counters;
};

extern struct plugin_params plugin_params;

/* Registers the shared parameters under both components' names, unless the other component has. */
void params_register(const mca_base_component_t *component);
/* Open MPI drops a component's parameters when it closes it. */
void params_release(const mca_base_component_t *component);

/* Registers one parameter, and returns its index. */
int params_declare(const mca_base_component_t *component, const char *name, const char *help, mca_base_var_type_t type,
                   mca_base_var_enum_t *values, void *storage);

/* Returns the value of one of the library's parameters, or NULL where it is left to the plugin. */
const char *params_value(const char *name);

/* Describes one of the library's parameters as the open module has it. */
struct btl_param params_in_effect(const char *name);

/* Returns the "name=value" list for btl_options.params. The list is valid until the next call. */
const char *const *params_settings(bool uses_hooks);

/* Returns the storage of a parameter of Open MPI's own, or NULL. `*is_default` says whether the user has left it. */
void *params_foreign(const char *framework, const char *component, const char *name, bool *is_default);
