/* The coll component, and a communicator's module. */
#include "../params.h"
#include "parts.h"

#include <sys/sysinfo.h>

/* Above han's 35 and tuned's 30, and below the 78 of the component that stages a GPU's operands. */
enum { DEFAULT_PRIORITY = 70 };

static const mca_base_component_t *self;
static int priority, cores;

static void construct(coll_t *coll)
{
    coll->team = NULL;
    coll->calls_handed_down = 0;
}

static void destruct(coll_t *coll)
{
    if (coll->team && plugin.module)
        btl_team_destroy(coll->team);
}

typedef coll_t btlofi_coll_module_t;
static OBJ_CLASS_INSTANCE(btlofi_coll_module_t, mca_coll_base_module_t, construct, destruct);

/* Open MPI enables modules from the lowest priority up. It always has basic and libnbc, unless the user has taken them
 * away. */
static int enable(mca_coll_base_module_t *module, ompi_communicator_t *comm)
{
    const mca_coll_base_comm_coll_t *below = comm->c_coll;
    ((coll_t *)module)->below = *below;
    bool has_all = below->coll_barrier && below->coll_bcast && below->coll_allgather && below->coll_allgatherv &&
                   below->coll_alltoall && below->coll_gather && below->coll_scatter && below->coll_allreduce &&
                   below->coll_reduce && below->coll_scan && below->coll_exscan && below->coll_reduce_scatter &&
                   below->coll_reduce_scatter_block && below->coll_iallreduce && below->coll_allreduce_init;
    return has_all ? OMPI_SUCCESS : OMPI_ERR_NOT_FOUND;
}

/* In 4.1 han is off unless the user asks for it. It hands a call that it declines to the topmost component, so a call
 * that we handed down would come back for ever. */
static bool is_left_to_han(const ompi_communicator_t *comm)
{
    if (OMPI_MAJOR_VERSION >= 5 || !ompi_group_have_remote_peers(comm->c_local_group))
        return false;
    const int *theirs = params_foreign("coll", "han", "priority", &(bool){false});
    return theirs && *theirs > 0;
}

static mca_coll_base_module_t *query_communicator(ompi_communicator_t *comm, int *offered)
{
    bool is_ours = plugin.module && comm->c_pml_comm && plugin.tagged;
    bool fits = OBJ_CLASS(mca_coll_base_module_t)->cls_sizeof <= offsetof(coll_t, below);
    coll_t *coll = is_ours && fits && priority > 0 && !OMPI_COMM_IS_INTER(comm) && ompi_comm_size(comm) > 1 &&
                           !is_left_to_han(comm)
                       ? OBJ_NEW(btlofi_coll_module_t)
                       : NULL;
    if (!coll)
        return NULL;
    coll->has_one_host = !ompi_group_have_remote_peers(comm->c_local_group);
    coll->has_core_each = ompi_comm_size(comm) <= cores;
    coll->base.coll_module_enable = enable;
    coll_spread_fill(coll);
    coll_reduce_fill(coll);
    coll_requests_fill(coll);
    *offered = priority;
    return &coll->base;
}

static int query_process(bool progress_threads, bool mpi_threads)
{
    (void)progress_threads, (void)mpi_threads;
    cores = get_nprocs();
    return OMPI_SUCCESS;
}

static int component_register(void)
{
    priority = DEFAULT_PRIORITY;
    params_declare(self, "priority", "With 0, all collectives are Open MPI's own.", MCA_BASE_VAR_TYPE_INT, NULL,
                   &priority);
    return OMPI_SUCCESS;
}

static int component_close(void)
{
    coll_requests_close();
    return OMPI_SUCCESS;
}

void coll_component_fill(mca_coll_base_component_t *component)
{
    self = &component->collm_version;
    *component = (mca_coll_base_component_t)
    {
#if OMPI_MAJOR_VERSION >= 5
        .collm_version = {MCA_COLL_BASE_VERSION_2_4_0},
#else
        .collm_version = {MCA_COLL_BASE_VERSION_2_0_0},
#endif
        .collm_version.mca_component_name = "btlofi", .collm_version.mca_component_major_version = BTL_VERSION_MAJOR,
        .collm_version.mca_component_minor_version = BTL_VERSION_MINOR,
        .collm_version.mca_close_component = component_close,
        .collm_version.mca_register_component_params = component_register, .collm_init_query = query_process,
        .collm_comm_query = query_communicator,
    };
}
