/* The PML's component and module: being chosen, starting and ending. */
#include "../module.h"
#include "../params.h"
#include "../peers.h"
#include "parts.h"

#include <ompi/mca/bml/base/base.h>
#include <ompi/mca/pml/base/base.h>

enum {
    DEFAULT_PRIORITY = 10, /* ob1 has 20 */
    DEFAULT_PACK_DELAY_NS = 200000,
    MOST_COMMUNICATORS = (1 << 20) - 1,
};

static const mca_base_component_t *self;
static int priority;

static int add_procs(ompi_proc_t **procs, size_t count)
{
    int code = count ? mca_pml_base_pml_check_selected("btlofi", procs, count) : OMPI_SUCCESS;
    for (size_t i = 0; i < count && code == OMPI_SUCCESS; i++)
        peer_meet(procs[i]->super.proc_name);
    return code;
}

/* osc adds a process to the BTLs when it first needs to. */
static int del_procs(ompi_proc_t **procs, size_t count)
{
    return mca_bml.bml_del_procs ? mca_bml.bml_del_procs(count, procs) : OMPI_SUCCESS;
}

static int enable(bool is_enabled)
{
    if (!is_enabled || plugin.tagged)
        return OMPI_SUCCESS;
    plugin.tagged = btl_tag_context(plugin.module);
    if (!params_value("pack_delay"))
        btl_set_pack_delay(plugin.tagged, DEFAULT_PACK_DELAY_NS);
    sends_allow_packing(strcmp(params_in_effect("progress_thread").value, "on") == 0);
    waits_install();
    retirements_open();
    stalls_open(explain_stall);
    SAY(SAY_CHOICES, "the PML carries all messages");
    return requests_open();
}

static int start_mixed(size_t count, ompi_request_t **list)
{
    int code = OMPI_SUCCESS;
    for (size_t i = 0; i < count && code == OMPI_SUCCESS; i++)
        if (list[i] && list[i]->req_type == OMPI_REQUEST_PML)
            code = list[i]->req_start(1, &list[i]);
    return code;
}

static int dump(ompi_communicator_t *comm, int verbose)
{
    (void)comm, (void)verbose;
    return btl_dump(plugin.module, stderr) < 0 ? OMPI_ERROR : OMPI_SUCCESS;
}

static int component_register(void)
{
    priority = DEFAULT_PRIORITY;
    params_declare(self, "priority", "Above ob1's 20, the PML is chosen without being named.", MCA_BASE_VAR_TYPE_INT,
                   NULL, &priority);
    params_register(self);
    return OMPI_SUCCESS;
}

/* Unless the user names a PML, Open MPI tries only those on a list of its own. */
static int component_open(void)
{
    if (priority > DEFAULT_PRIORITY)
        opal_pointer_array_add(&mca_pml_base_pml, strdup("btlofi"));
    return mca_base_framework_open(&ompi_bml_base_framework, 0);
}

static int component_close(void)
{
    params_release(self);
    return mca_base_framework_close(&ompi_bml_base_framework);
}

static mca_pml_base_module_t *component_init(int *offered, bool progress_threads, bool mpi_threads)
{
    static mca_pml_base_module_t module = {
        .pml_add_procs = add_procs,
        .pml_del_procs = del_procs,
        .pml_enable = enable,
        .pml_progress = plugin_progress,
        .pml_add_comm = comm_add,
        .pml_del_comm = comm_delete,
        .pml_start = start_mixed,
        .pml_dump = dump,
        .pml_max_contextid = MOST_COMMUNICATORS,
        .pml_max_tag = INT_MAX,
    };
#if OPAL_ENABLE_FT_MPI
    if (ompi_ftmpi_enabled) {
        opal_output(0, "btlofi: the PML cannot start: it does not serve a fault-tolerant job");
        return NULL;
    }
#endif
    /* osc needs the BTLs, and in Open MPI 5 it is the PML that starts them. */
    mca_bml_base_init(progress_threads, mpi_threads);
    if (!module_acquire(mpi_threads)) {
        opal_output(0, "btlofi: the PML cannot start: %s", module_refusal);
        return NULL;
    }
    sends_fill(&module);
    receives_fill(&module);
    *offered = priority;
    return &module;
}

/* Receives that never matched end as the module closes, so that comes before their requests are freed. */
static int component_finalize(void)
{
    if (!plugin.tagged) {
        module_release();
        return OMPI_SUCCESS;
    }
    waits_remove();
    stalls_close();
    module_close();
    retirements_close();
    requests_close();
    return OMPI_SUCCESS;
}

void pml_component_fill(mca_pml_base_component_t *component)
{
    self = &component->pmlm_version;
    *component = (mca_pml_base_component_t)
    {
#if OMPI_MAJOR_VERSION >= 5
        .pmlm_version = {MCA_PML_BASE_VERSION_2_1_0},
#else
        .pmlm_version = {MCA_PML_BASE_VERSION_2_0_0},
#endif
        .pmlm_version.mca_component_name = "btlofi", .pmlm_version.mca_component_major_version = BTL_VERSION_MAJOR,
        .pmlm_version.mca_component_minor_version = BTL_VERSION_MINOR,
        .pmlm_version.mca_open_component = component_open, .pmlm_version.mca_close_component = component_close,
        .pmlm_version.mca_register_component_params = component_register, .pmlm_init = component_init,
        .pmlm_finalize = component_finalize,
    };
}
