#pragma once
#include "plugin.h"

enum memory_watch { WATCH_MONITOR, WATCH_HOOKS };

/* The values of the plugin's own MCA parameters. Open MPI writes them during params_register. */
struct plugin_params {
    int verbosity;
    int memory_watch; /* an enum memory_watch */
    bool prints_counters;
};

extern struct plugin_params plugin_params;

/* Registers every MCA parameter under plugin.btl.btl_component, which must be set by then. */
void params_register(void);

/* Returns the "name=value" list for btl_options.params. The list is valid until the next call. */
const char *const *params_settings(bool uses_hooks);
