/* Between a communicator's ranks and the library's endpoints. */
#include "../peers.h"
#include "parts.h"

struct member {
    uint64_t proc;
    int rank;
};

int comm_add(ompi_communicator_t *comm)
{
#if OMPI_MAJOR_VERSION >= 5
    uint32_t id = ompi_comm_get_local_cid(comm);
#else
    uint32_t id = ompi_comm_get_cid(comm);
#endif
    size_t ranks = (size_t)ompi_group_size(comm->c_remote_group);
    struct mca_pml_comm_t *ours = calloc(1, sizeof *ours + ranks * sizeof(btl_endpoint *));
    if (!ours || (!OMPI_COMM_IS_INTRINSIC(comm) && !(ours->retirement = retire_prepare(comm, id)))) {
        free(ours);
        return OMPI_ERR_OUT_OF_RESOURCE;
    }
    ours->tag_base = (uint64_t)id << 32;
    comm->c_pml_comm = ours;
    return OMPI_SUCCESS;
}

int comm_delete(ompi_communicator_t *comm)
{
    if (!comm->c_pml_comm)
        return OMPI_SUCCESS;
    if (comm->c_pml_comm->retirement)
        retire_begin(comm, comm->c_pml_comm->retirement, comm->c_pml_comm->unreceived);
    free(comm->c_pml_comm->by_proc);
    free(comm->c_pml_comm);
    comm->c_pml_comm = NULL;
    return OMPI_SUCCESS;
}

static opal_process_name_t name_of(ompi_communicator_t *comm, int rank)
{
    return ompi_comm_peer_lookup(comm, rank)->super.proc_name;
}

btl_endpoint *comm_reach(ompi_communicator_t *comm, int rank)
{
    btl_endpoint *endpoint = peer_reach(name_of(comm, rank), SAY_ERRORS);
    comm->c_pml_comm->endpoints[rank] = endpoint;
    return endpoint;
}

static int compare_members(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    return (a->proc > b->proc) - (a->proc < b->proc);
}

static const struct member *members_by_proc(ompi_communicator_t *comm, int ranks)
{
    struct member *members = comm->c_pml_comm->by_proc, *earlier = NULL;
    if (members || !(members = calloc((size_t)ranks, sizeof *members)))
        return members;
    for (int rank = 0; rank < ranks; rank++)
        members[rank] = (struct member){proc_of(name_of(comm, rank)), rank};
    qsort(members, (size_t)ranks, sizeof *members, compare_members);
    if (atomic_compare_exchange_strong(&comm->c_pml_comm->by_proc, &earlier, members))
        return members;
    free(members);
    return earlier;
}

static ALWAYS_INLINE int find_rank(ompi_communicator_t *comm, uint64_t proc)
{
    struct member wanted = {.proc = proc};
    int ranks = ompi_group_size(comm->c_remote_group);
    /* In MPI_COMM_WORLD and its duplicates, a rank is the low half of its proc. */
    uint32_t guess = (uint32_t)wanted.proc;
    if (guess < (uint32_t)ranks && proc_of(name_of(comm, (int)guess)) == wanted.proc)
        return (int)guess;
    const struct member *members = members_by_proc(comm, ranks);
    const struct member *found =
        members ? bsearch(&wanted, members, (size_t)ranks, sizeof wanted, compare_members) : NULL;
    if (!members)
        plugin_abort("there is no memory to look up a rank");
    return found ? found->rank : MPI_UNDEFINED;
}

int comm_find_rank(ompi_communicator_t *comm, opal_process_name_t name)
{
    return find_rank(comm, proc_of(name));
}

int comm_rank_of(ompi_communicator_t *comm, const btl_endpoint *endpoint)
{
    int rank = find_rank(comm, btl_endpoint_proc(endpoint));
    if (rank == MPI_UNDEFINED)
        plugin_abort("a message has come from a process that is not in its communicator");
    return rank;
}
