/* The osc component. It serves every window while the PML is ours. */
#include "../params.h"
#include "parts.h"

/* Above osc/rdma's 101 and osc/sm's 100. */
enum { DEFAULT_PRIORITY = 110 };

static const mca_base_component_t *self;
static int priority;

static void open_once(void)
{
    struct btl_attributes attributes = {.size = sizeof attributes};
    btl_get_attributes(plugin.module, &attributes);
    osc_limits =
        (struct osc_limits){(attributes.key_size + 7) / 8 * 8,
                            attributes.max_eager < LONGEST_SCRIPT ? attributes.max_eager / 8 * 8 : LONGEST_SCRIPT};
    actions_open();
    steps_open();
}

static int query_window(ompi_win_t *win, void **base, size_t size, int unit, ompi_communicator_t *comm,
                        opal_info_t *info, int flavor)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)win, (void)base, (void)size, (void)unit, (void)info;
    if (!plugin.module || !plugin.tagged || priority <= 0)
        return -1;
    if (flavor == MPI_WIN_FLAVOR_SHARED && ompi_group_have_remote_peers(comm->c_local_group))
        return OMPI_ERR_RMA_SHARED;
    pthread_once(&once, open_once);
    return priority;
}

static int query_process(bool progress_threads, bool mpi_threads)
{
    (void)progress_threads, (void)mpi_threads;
    return OMPI_SUCCESS;
}

static int finalize(void)
{
    return OMPI_SUCCESS;
}

static int component_register(void)
{
    priority = DEFAULT_PRIORITY;
    params_declare(self, "priority", "With 0, windows are left to the other components.", MCA_BASE_VAR_TYPE_INT, NULL,
                   &priority);
    return OMPI_SUCCESS;
}

void osc_component_fill(ompi_osc_base_component_t *component)
{
    self = &component->osc_version;
    *component = (ompi_osc_base_component_t){.osc_version = {OMPI_OSC_BASE_VERSION_3_0_0},
                                             .osc_version.mca_component_name = "btlofi",
                                             .osc_version.mca_component_major_version = BTL_VERSION_MAJOR,
                                             .osc_version.mca_component_minor_version = BTL_VERSION_MINOR,
                                             .osc_version.mca_register_component_params = component_register,
                                             .osc_init = query_process,
                                             .osc_query = query_window,
                                             .osc_select = window_create,
                                             .osc_finalize = finalize};
}
