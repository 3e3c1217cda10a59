/* The life of the one BTL module: opening it, reporting its errors, and closing it. */
#include "module.h"
#include "hooks.h"
#include "one_sided.h"
#include "params.h"
#include "peers.h"
#include "send.h"

#include <inttypes.h>
#include <opal/util/proc.h>

static mca_btl_base_module_error_cb_fn_t error_callback;

static void on_error(const struct btl_error *error, void *data)
{
    (void)data;
    if (error->status == -ESHUTDOWN)
        return;
    opal_output_verbose(error_callback ? SAY_ERRORS : SAY_CHOICES, plugin.output, "btlofi: %s", error->text);
    if (error_callback)
        error_callback(&plugin.btl, MCA_BTL_ERROR_FLAGS_FATAL, *btl_endpoint_data(error->endpoint),
                       (char *)error->text);
}

static int register_error(mca_btl_base_module_t *btl, mca_btl_base_module_error_cb_fn_t callback)
{
    (void)btl;
    error_callback = callback;
    return OPAL_SUCCESS;
}

static void print_counters(void)
{
    struct btl_counters counters = {.size = sizeof counters};
    btl_get_counters(plugin.module, &counters);
    fprintf(stderr,
            "btlofi counters: messages_sent=%" PRIu64 " messages_received=%" PRIu64 " packets_sent=%" PRIu64
            " puts=%" PRIu64 " gets=%" PRIu64 " atomics=%" PRIu64 " cache_hits=%" PRIu64 " cache_invalidations=%" PRIu64
            "\n",
            counters.messages_sent, counters.messages_received, counters.packets_sent, counters.puts, counters.gets,
            counters.atomics, counters.cache_hits, counters.cache_invalidations);
}

/* ob1 and osc have closed by now, so none of their callbacks may run while btl_close makes progress. We remove the
 * handlers, and clear plugin.module, which the completion callbacks test. */
static int finalize(mca_btl_base_module_t *btl)
{
    (void)btl;
    if (!plugin.module)
        return OPAL_SUCCESS;
    if (plugin_params.prints_counters)
        print_counters();
    btl_module *module = plugin.module;
    plugin.module = NULL;
    error_callback = NULL;
    for (unsigned tag = 0; tag < MCA_BTL_TAG_MAX; tag++)
        btl_set_handler(module, tag, NULL, NULL);
    if (btl_close(module) < 0)
        opal_output_verbose(SAY_CHOICES, plugin.output, "btlofi: %s", btl_last_error());
    one_sided_close();
    hooks_remove();
    return OPAL_SUCCESS;
}

static void dump(mca_btl_base_module_t *btl, struct mca_btl_base_endpoint_t *peer, int verbose)
{
    (void)btl;
    (void)peer;
    (void)verbose;
    btl_dump(plugin.module, stderr);
}

static void fill(mca_btl_base_module_t *btl)
{
    struct btl_attributes attributes = {.size = sizeof attributes};
    btl_get_attributes(plugin.module, &attributes);
    opal_output_verbose(SAY_CHOICES, plugin.output, "btlofi: using provider %s on %s", attributes.provider,
                        attributes.domain);

    btl->btl_flags = MCA_BTL_FLAGS_SEND | MCA_BTL_FLAGS_RDMA | MCA_BTL_FLAGS_ATOMIC_OPS | MCA_BTL_FLAGS_ATOMIC_FOPS |
                     MCA_BTL_FLAGS_RDMA_FLUSH;
    btl->btl_eager_limit = btl->btl_rndv_eager_limit = btl->btl_max_send_size = attributes.max_eager;
    btl->btl_rdma_pipeline_send_length = attributes.max_eager;
    btl->btl_rdma_pipeline_frag_size = INT_MAX;
    btl->btl_min_rdma_pipeline_size = 2 * attributes.max_eager;
    btl->btl_registration_handle_size = attributes.key_size;
    /* Open MPI uses the latency and bandwidth only to weigh this BTL against others of equal exclusivity. */
    btl->btl_latency = 2;
    btl->btl_bandwidth = 100000;

    btl->btl_finalize = finalize;
    btl->btl_register_error = register_error;
    btl->btl_dump = dump;
    peers_fill(btl);
    send_fill(btl);
    one_sided_fill(btl);

    btl_set_error_handler(plugin.module, on_error, NULL);
    for (unsigned tag = 0; tag < MCA_BTL_TAG_MAX; tag++)
        btl_set_handler(plugin.module, tag, send_deliver, &mca_btl_base_active_message_trigger[tag]);
}

bool module_open(bool threads)
{
    bool uses_hooks = plugin_params.memory_watch == WATCH_HOOKS && hooks_install();
    struct btl_options options = {.size = sizeof options,
                                  .flags = threads ? BTL_OPEN_PROC : BTL_OPEN_PROC | BTL_OPEN_ONE_THREAD,
                                  .proc = (uint64_t)OPAL_PROC_MY_NAME.jobid << 32 | OPAL_PROC_MY_NAME.vpid,
                                  .params = params_settings(uses_hooks)};
    int status = btl_open(&options, &plugin.module);
    if (status < 0) {
        /* It is normal that no provider fits, and other BTLs then take over. Any other failure is always printed. */
        opal_output_verbose(status == -ENODEV ? SAY_CHOICES : SAY_ERRORS, plugin.output, "btlofi: stepping aside: %s",
                            btl_last_error());
        hooks_remove();
        return false;
    }
    plugin.only_context = threads ? NULL : btl_context_current(plugin.module);
    fill(&plugin.btl);
    return true;
}
