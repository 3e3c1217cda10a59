/* The life of the library's module: opening it, reporting its errors, and closing it. */
#include "module.h"
#include "buffers.h"
#include "hooks.h"
#include "params.h"
#include "peers.h"
#include "reductions.h"

#include <inttypes.h>

static unsigned users;
char module_refusal[512];

static void on_error(const struct btl_error *error, void *data)
{
    (void)data;
    if (error->status == -ESHUTDOWN)
        return;
    if (plugin.module && peer_is_connected(error->proc))
        plugin_abort(error->text);
    else
        SAY(SAY_CHOICES, "%s", error->text);
}

static void print_counters(btl_module *module)
{
    struct btl_counters counters = {.size = sizeof counters};
    btl_get_counters(module, &counters);
    fprintf(stderr,
            "btlofi counters: messages_sent=%" PRIu64 " messages_received=%" PRIu64 " packets_sent=%" PRIu64
            " puts=%" PRIu64 " gets=%" PRIu64 " atomics=%" PRIu64 " cache_hits=%" PRIu64 " cache_invalidations=%" PRIu64
            " ids_held=%u\n",
            counters.messages_sent, counters.messages_received, counters.packets_sent, counters.puts, counters.gets,
            counters.atomics, counters.cache_hits, counters.cache_invalidations, plugin.ids_held);
}

void module_close(void)
{
    btl_module *module = plugin.module;
    if (!module)
        return;
    if (plugin_params.prints_counters)
        print_counters(module);
    plugin.module = NULL;
    plugin.tagged = NULL;
    if (btl_close(module) < 0)
        SAY(SAY_CHOICES, "%s", btl_last_error());
    peers_forget();
    devices_close();
    hooks_remove();
    opal_output_close(plugin.output);
    users = 0;
}

void module_release(void)
{
    if (users && --users == 0)
        module_close();
}

static void open_output(void)
{
    int inherited = opal_output_get_verbosity(opal_btl_base_framework.framework_output);
    plugin.output = opal_output_open(NULL);
    opal_output_set_verbosity(plugin.output, inherited > plugin_params.verbosity ? inherited : plugin_params.verbosity);
}

static bool open_module(bool threads)
{
    open_output();
    bool uses_hooks = plugin_params.memory_watch == WATCH_HOOKS && hooks_install();
    struct btl_options options = {.size = sizeof options,
                                  .flags = BTL_OPEN_PROC | (job_has_one_host() ? BTL_OPEN_ONE_HOST : 0),
                                  .proc = proc_of(OPAL_PROC_MY_NAME),
                                  .params = params_settings(uses_hooks)};
    int status = btl_open(&options, &plugin.module);
    if (status < 0) {
        /* It is normal that no provider fits, and other BTLs then take over. Any other failure is always printed. */
        SAY(status == -ENODEV ? SAY_CHOICES : SAY_ERRORS, "stepping aside: %s", btl_last_error());
        snprintf(module_refusal, sizeof module_refusal, "%s", btl_last_error());
        hooks_remove();
        return false;
    }
    struct btl_attributes attributes = {.size = sizeof attributes};
    btl_get_attributes(plugin.module, &attributes);
    SAY(SAY_CHOICES, "using provider %s%s%s", attributes.provider, *attributes.domain ? " on " : "", attributes.domain);
    btl_context *first = btl_tag_context(plugin.module);
    plugin.only_context = threads ? NULL : first;
    btl_set_error_handler(plugin.module, on_error, NULL);
    devices_open();
    reductions_mend();
    if (peers_publish_address())
        return true;
    snprintf(module_refusal, sizeof module_refusal, "Open MPI's modex refused our address");
    module_close();
    return false;
}

bool module_acquire(bool threads)
{
    if (!plugin.module && (*module_refusal || !open_module(threads || opal_using_threads())))
        return false;
    users++;
    return true;
}
