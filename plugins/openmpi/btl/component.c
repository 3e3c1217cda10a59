/* The BTL's component and its one module: starting, peers, and ending. */
#include "../module.h"
#include "../params.h"
#include "../peers.h"
#include "parts.h"

static mca_btl_base_module_t module;
static mca_btl_base_module_error_cb_fn_t error_callback;

/* osc/rdma gives the BTL a float complex as if it were a double, and garbles derived types on the same path. Without
 * that path it accumulates under a lock. It is not loaded yet when the BTL starts. */
static void keep_osc_from_atomics(void)
{
    bool is_default;
    unsigned long *most = params_foreign("osc", "rdma", "network_max_amo", &is_default);
    if (most && is_default)
        *most = 0;
}

static int add_procs(mca_btl_base_module_t *btl, size_t count, opal_proc_t **procs, peer_t **peers,
                     opal_bitmap_t *reachable)
{
    (void)btl;
    keep_osc_from_atomics();
    for (size_t i = 0; i < count; i++)
        peer_meet(procs[i]->proc_name);
    for (size_t i = 0; i < count; i++) {
        btl_endpoint *endpoint = peer_reach(procs[i]->proc_name, SAY_CHOICES);
        if (!(peers[i] = endpoint ? malloc(sizeof **peers) : NULL))
            continue;
        /* An earlier round, so that the first send to this peer may go inline. */
        *peers[i] = (peer_t){endpoint, .sent_in = LOAD(plugin.round) - 1};
        *btl_endpoint_data(endpoint) = peers[i];
        if (reachable)
            opal_bitmap_set_bit(reachable, (int)i);
    }
    return OPAL_SUCCESS;
}

static int del_procs(mca_btl_base_module_t *btl, size_t count, opal_proc_t **procs, peer_t **peers)
{
    (void)btl, (void)procs;
    for (size_t i = 0; i < count; i++) {
        if (!peers[i])
            continue;
        if (plugin.module)
            *btl_endpoint_data(peers[i]->endpoint) = NULL;
        free(peers[i]->query);
        free(peers[i]);
    }
    return OPAL_SUCCESS;
}

static void raise_error(const char *text)
{
    error_callback(&module, MCA_BTL_ERROR_FLAGS_FATAL, NULL, (char *)text);
}

static int register_error(mca_btl_base_module_t *btl, mca_btl_base_module_error_cb_fn_t callback)
{
    (void)btl;
    error_callback = callback;
    plugin.abort = callback ? raise_error : NULL;
    return OPAL_SUCCESS;
}

static int finalize(mca_btl_base_module_t *btl)
{
    register_error(btl, NULL);
    module_release();
    one_sided_close();
    return OPAL_SUCCESS;
}

static void dump(mca_btl_base_module_t *btl, peer_t *peer, int verbose)
{
    (void)btl, (void)peer, (void)verbose;
    btl_dump(plugin.module, stderr);
}

static void fill_module(void)
{
    struct btl_attributes attributes = {.size = sizeof attributes};
    btl_get_attributes(plugin.module, &attributes);
    module.btl_flags = MCA_BTL_FLAGS_SEND | MCA_BTL_FLAGS_RDMA | MCA_BTL_FLAGS_ATOMIC_OPS | MCA_BTL_FLAGS_ATOMIC_FOPS;
#if OMPI_MAJOR_VERSION >= 5
    module.btl_flags |= MCA_BTL_FLAGS_RDMA_REMOTE_COMPLETION;
#endif
    module.btl_eager_limit = module.btl_rndv_eager_limit = module.btl_max_send_size = attributes.max_eager;
    module.btl_rdma_pipeline_send_length = attributes.max_eager;
    module.btl_rdma_pipeline_frag_size = INT_MAX;
    module.btl_min_rdma_pipeline_size = 2 * attributes.max_eager;
    module.btl_registration_handle_size = attributes.key_size;
    /* Open MPI uses the latency and bandwidth only to weigh this BTL against others of equal exclusivity. */
    module.btl_latency = 2;
    module.btl_bandwidth = 100000;

    module.btl_add_procs = add_procs;
    module.btl_del_procs = del_procs;
    module.btl_finalize = finalize;
    module.btl_register_error = register_error;
    module.btl_dump = dump;
    send_fill(&module);
    keys_fill(&module);
    one_sided_fill(&module);
}

static int component_register(void)
{
    const mca_base_component_t *component = &module.btl_component->btl_version;
    module.btl_exclusivity = MCA_BTL_EXCLUSIVITY_HIGH - 40;
    int index = params_declare(component, "exclusivity",
                               "Priority: for each peer only the BTLs with the highest carry messages. The default "
                               "is above ofi and tcp, and below self and vader.",
                               MCA_BASE_VAR_TYPE_UNSIGNED_INT, NULL, &module.btl_exclusivity);
    mca_base_var_register_synonym(index, "opal", "btl", "btlofi", "priority", 0);
    params_register(component);
    return OPAL_SUCCESS;
}

static int component_close(void)
{
    params_release(&module.btl_component->btl_version);
    return OPAL_SUCCESS;
}

static mca_btl_base_module_t **component_init(int *count, bool progress_threads, bool mpi_threads)
{
    /* Open MPI 4 sets progress_threads in every job, though it starts no thread that would call the BTL. */
    (void)progress_threads;
    mca_btl_base_module_t **modules = malloc(sizeof(mca_btl_base_module_t *));
    *count = modules && module_acquire(mpi_threads);
    if (*count == 0) {
        free(modules);
        return NULL;
    }
    fill_module();
    modules[0] = &module;
    return modules;
}

void btl_component_fill(mca_btl_base_component_t *component)
{
    module.btl_component = component;
    *component = (mca_btl_base_component_t){
        .btl_version = {MCA_BTL_DEFAULT_VERSION("btlofi"), .mca_close_component = component_close,
                        .mca_register_component_params = component_register},
        .btl_init = component_init,
        .btl_progress = progress_with_parked,
    };
}
