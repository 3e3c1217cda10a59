/* A communicator's team. */
#include "parts.h"

/* Other components may have work that a peer waits for, such as a window's lock or a non-blocking collective. */
static void make_progress(void *unused)
{
    (void)unused;
    opal_progress();
}

/* The PML holds a communicator's id until every member has freed it, so no other team can have this one's. */
int coll_make_team(coll_t *coll, ompi_communicator_t *comm)
{
    int ranks = ompi_comm_size(comm), reached = 0;
    btl_endpoint **members = calloc((size_t)ranks, sizeof(btl_endpoint *));
    if (!members)
        return OMPI_ERR_OUT_OF_RESOURCE;
    while (reached < ranks && (members[reached] = comm_endpoint(comm, reached)))
        reached++;
    int code = reached < ranks ? OMPI_ERR_UNREACH
                               : coll_code(btl_team_of_endpoints(plugin.module, members, (size_t)ranks,
                                                                 comm->c_pml_comm->tag_base, &coll->team));
    free((void *)members);
    comm->c_pml_comm->team = coll->team;
    return code == OMPI_SUCCESS ? coll_code(btl_team_set_progress(coll->team, make_progress, NULL)) : code;
}
