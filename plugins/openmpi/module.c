/* The module: its limits, peers, progress and errors. */
#include "btlofi.h"

#include <inttypes.h>
#include <opal/mca/pmix/pmix.h>
#include <opal/util/proc.h>

int opal_code(int status)
{
    if (status == -EAGAIN || status == -ENOMEM)
        return OPAL_ERR_OUT_OF_RESOURCE;
    if (status == -ENOTSUP)
        return OPAL_ERR_NOT_SUPPORTED;
    opal_output_verbose(SAY_ERRORS, plugin.output, "btlofi: %s", btl_last_error());
    return status == -EINVAL || status == -ERANGE ? OPAL_ERR_BAD_PARAM : OPAL_ERR_UNREACH;
}

int module_progress(void)
{
    if (!plugin.module)
        return 0;
    /* Under threads, Open MPI lets one of them make progress for all that wait. */
    int events = plugin.only_context ? btl_progress(plugin.only_context) : btl_module_progress(plugin.module);
    atomic_store_explicit(&plugin.round, atomic_load_explicit(&plugin.round, memory_order_relaxed) + 1,
                          memory_order_relaxed);
    return events < 0 ? 0 : events;
}

void module_on_error(const struct btl_error *error, void *data)
{
    (void)data;
    if (error->status == -ESHUTDOWN)
        return;
    opal_output_verbose(plugin.on_error ? SAY_ERRORS : SAY_CHOICES, plugin.output, "btlofi: %s", error->text);
    if (plugin.on_error)
        plugin.on_error(&plugin.btl, MCA_BTL_ERROR_FLAGS_FATAL, *btl_endpoint_data(error->endpoint),
                        (char *)error->text);
}

static int register_error(mca_btl_base_module_t *btl, mca_btl_base_module_error_cb_fn_t callback)
{
    (void)btl;
    plugin.on_error = callback;
    return OPAL_SUCCESS;
}

/* NULL for a proc that does not run this BTL, or runs it on another provider. */
static struct mca_btl_base_endpoint_t *reach(opal_proc_t *proc)
{
    void *bytes = NULL;
    int32_t size = 0;
    int code;
    OPAL_MODEX_RECV(code, &mca_btl_btlofi_component.btl_version, &proc->proc_name, (uint8_t **)&bytes, &size);
    struct mca_btl_base_endpoint_t *peer = code == OPAL_SUCCESS ? calloc(1, sizeof *peer) : NULL;
    if (peer &&
        btl_add_procs(plugin.module, 1, &(struct btl_address){bytes, (size_t)size}, &peer->endpoint, NULL) == 0) {
        atomic_init(&peer->sent_in, plugin.round - 1);
        *btl_endpoint_data(peer->endpoint) = proc;
    } else if (peer) {
        opal_output_verbose(SAY_CHOICES, plugin.output, "btlofi: %s", btl_last_error());
        free(peer);
        peer = NULL;
    }
    free(bytes);
    return peer;
}

static int add_procs(mca_btl_base_module_t *btl, size_t count, opal_proc_t **procs,
                     struct mca_btl_base_endpoint_t **peers, opal_bitmap_t *reachable)
{
    (void)btl;
    for (size_t i = 0; i < count; i++)
        if ((peers[i] = reach(procs[i])) && reachable)
            opal_bitmap_set_bit(reachable, (int)i);
    return OPAL_SUCCESS;
}

static int del_procs(mca_btl_base_module_t *btl, size_t count, opal_proc_t **procs,
                     struct mca_btl_base_endpoint_t **peers)
{
    (void)btl;
    (void)procs;
    for (size_t i = 0; i < count; i++) {
        if (!peers[i])
            continue;
        *btl_endpoint_data(peers[i]->endpoint) = NULL;
        if (peers[i]->endpoint != btl_self(plugin.module))
            btl_delete_procs(plugin.module, 1, &peers[i]->endpoint, NULL);
        free(peers[i]);
    }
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

/* The layers above have closed by now, so nothing of theirs may be called. */
static int finalize(mca_btl_base_module_t *btl)
{
    (void)btl;
    if (!plugin.module)
        return OPAL_SUCCESS;
    if (plugin.prints_counters)
        print_counters();
    btl_module *module = plugin.module;
    plugin.module = NULL;
    plugin.on_error = NULL;
    for (unsigned tag = 0; tag < MCA_BTL_TAG_MAX; tag++)
        btl_set_handler(module, tag, NULL, NULL);
    if (btl_close(module) < 0)
        opal_output_verbose(SAY_CHOICES, plugin.output, "btlofi: %s", btl_last_error());
    one_sided_close();
    component_drop_hooks();
    return OPAL_SUCCESS;
}

static void dump(mca_btl_base_module_t *btl, struct mca_btl_base_endpoint_t *peer, int verbose)
{
    (void)btl;
    (void)peer;
    (void)verbose;
    btl_dump(plugin.module, stderr);
}

void module_fill(mca_btl_base_module_t *btl)
{
    struct btl_attributes attributes = {.size = sizeof attributes};
    btl_get_attributes(plugin.module, &attributes);
    opal_output_verbose(SAY_CHOICES, plugin.output, "btlofi: using provider %s on %s", attributes.provider,
                        attributes.domain);

    btl->btl_component = &mca_btl_btlofi_component;
    btl->btl_flags = MCA_BTL_FLAGS_SEND | MCA_BTL_FLAGS_RDMA | MCA_BTL_FLAGS_ATOMIC_OPS | MCA_BTL_FLAGS_ATOMIC_FOPS |
                     MCA_BTL_FLAGS_RDMA_FLUSH;
    btl->btl_eager_limit = btl->btl_rndv_eager_limit = btl->btl_max_send_size = attributes.max_eager;
    btl->btl_rdma_pipeline_send_length = attributes.max_eager;
    btl->btl_rdma_pipeline_frag_size = INT_MAX;
    btl->btl_min_rdma_pipeline_size = 2 * attributes.max_eager;
    btl->btl_registration_handle_size = attributes.key_size;
    /* These two only weigh us against other BTLs of equal exclusivity. */
    btl->btl_latency = 2;
    btl->btl_bandwidth = 100000;

    btl->btl_add_procs = add_procs;
    btl->btl_del_procs = del_procs;
    btl->btl_finalize = finalize;
    btl->btl_register_error = register_error;
    btl->btl_dump = dump;
    send_fill(btl);
    one_sided_fill(btl);

    btl_set_error_handler(plugin.module, module_on_error, NULL);
    for (unsigned tag = 0; tag < MCA_BTL_TAG_MAX; tag++)
        btl_set_handler(plugin.module, tag, send_deliver, &mca_btl_base_active_message_trigger[tag]);
}
