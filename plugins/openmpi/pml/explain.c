/* What a stalled rank is waiting for, in MPI's terms. */
#include "../peers.h"
#include "parts.h"

#include <ompi/mca/coll/base/coll_tags.h>

enum { KINDS = BTL_PENDING_COLLECTIVE + 1, MOST_SHOWN = 16 };

struct listing {
    FILE *stream;
    size_t counts[KINDS];
};

/* Returns NULL unless the id is that of a communicator that we serve. */
static ompi_communicator_t *comm_with_id(int id)
{
    ompi_communicator_t *comm = opal_pointer_array_get_item(&ompi_mpi_communicators, id);
    /* Open MPI 5 marks an index that it is still negotiating with a small number. */
    return (uintptr_t)comm > UINT8_MAX && comm->c_pml_comm ? comm : NULL;
}

static ompi_communicator_t *comm_with_team(const btl_team *team)
{
    for (int id = 0; id < opal_pointer_array_get_size(&ompi_mpi_communicators); id++) {
        ompi_communicator_t *comm = comm_with_id(id);
        if (comm && comm->c_pml_comm->team == team)
            return comm;
    }
    return NULL;
}

static void print_comm(FILE *stream, ompi_communicator_t *comm)
{
    const char *name = comm ? comm->c_name : NULL;
    if (!comm)
        fputs(" on a communicator that this rank has freed or not yet made", stream);
    else if (OMPI_COMM_IS_INTRINSIC(comm) && name)
        fprintf(stream, " on %s", name);
    else
        fprintf(stream, " on \"%s\" (where this is rank %d of %d)", name && *name ? name : "unnamed",
                ompi_comm_rank(comm), ompi_comm_size(comm));
}

/* A rank of any other communicator comes with its rank in the world, under which its own report stands. */
static void print_peer(FILE *stream, ompi_communicator_t *comm, const btl_endpoint *peer)
{
    uint64_t proc = btl_endpoint_proc(peer);
    int rank = comm ? ompi_group_size(comm->c_remote_group) - 1 : -1;
    while (rank >= 0 && proc_of(ompi_comm_peer_lookup(comm, rank)->super.proc_name) != proc)
        rank--;
    const char *world = proc >> 32 == OPAL_PROC_MY_NAME.jobid ? "world" : "another job's";
    if (rank < 0)
        fprintf(stream, "%s rank %u", world, (uint32_t)proc);
    else if (comm == MPI_COMM_WORLD)
        fprintf(stream, "rank %d", rank);
    else
        fprintf(stream, "rank %d (%s rank %u)", rank, world, (uint32_t)proc);
}

/* Open MPI's own collectives are messages with negative tags. */
static const char *collective_with_tag(int tag)
{
    static const char *const names[] = {
        [-MCA_COLL_BASE_TAG_ALLGATHER] = "MPI_Allgather",
        [-MCA_COLL_BASE_TAG_ALLGATHERV] = "MPI_Allgatherv",
        [-MCA_COLL_BASE_TAG_ALLREDUCE] = "MPI_Allreduce",
        [-MCA_COLL_BASE_TAG_ALLTOALL] = "MPI_Alltoall",
        [-MCA_COLL_BASE_TAG_ALLTOALLV] = "MPI_Alltoallv",
        [-MCA_COLL_BASE_TAG_ALLTOALLW] = "MPI_Alltoallw",
        [-MCA_COLL_BASE_TAG_BARRIER] = "MPI_Barrier",
        [-MCA_COLL_BASE_TAG_BCAST] = "MPI_Bcast",
        [-MCA_COLL_BASE_TAG_EXSCAN] = "MPI_Exscan",
        [-MCA_COLL_BASE_TAG_GATHER] = "MPI_Gather",
        [-MCA_COLL_BASE_TAG_GATHERV] = "MPI_Gatherv",
        [-MCA_COLL_BASE_TAG_REDUCE] = "MPI_Reduce",
        [-MCA_COLL_BASE_TAG_REDUCE_SCATTER] = "MPI_Reduce_scatter",
        [-MCA_COLL_BASE_TAG_REDUCE_SCATTER_BLOCK] = "MPI_Reduce_scatter_block",
        [-MCA_COLL_BASE_TAG_SCAN] = "MPI_Scan",
        [-MCA_COLL_BASE_TAG_SCATTER] = "MPI_Scatter",
        [-MCA_COLL_BASE_TAG_SCATTERV] = "MPI_Scatterv",
    };
    if (tag > -(int)COUNT_OF(names) && names[-tag])
        return names[-tag];
    return tag <= MCA_COLL_BASE_TAG_NONBLOCKING_BASE ? "a non-blocking collective" : "a collective";
}

static void print_tag(FILE *stream, int tag, bool is_any)
{
    if (is_any)
        fputs(", MPI_ANY_TAG", stream);
    else if (tag >= 0)
        fprintf(stream, ", tag %d", tag);
    else
        fprintf(stream, ", part of %s", collective_with_tag(tag));
}

static void print_message(FILE *stream, const struct btl_pending *pending)
{
    static const char *const openings[] = {
        [BTL_PENDING_RECEIVE] = "posted receive from",
        [BTL_PENDING_ARRIVAL] = "arriving message from",
        [BTL_PENDING_MESSAGE] = "unmatched message from",
        [BTL_PENDING_SEND] = "waiting send to",
    };
    ompi_communicator_t *comm = comm_with_id((int)(pending->tag >> 32));
    fprintf(stream, "%s ", openings[pending->kind]);
    if (pending->peer)
        print_peer(stream, comm, pending->peer);
    else
        fputs("MPI_ANY_SOURCE", stream);
    print_tag(stream, (int)(uint32_t)pending->tag, pending->mask == ANY_TAG_MASK);
    fprintf(stream, ", %zu bytes,", pending->size);
    print_comm(stream, comm);
}

static void print_collective(FILE *stream, const struct btl_pending *pending)
{
    ompi_communicator_t *comm = comm_with_team(pending->team);
    fputs(pending->name, stream);
    if (comm)
        print_comm(stream, comm);
    fputs(pending->peer ? " waits for " : " is running", stream);
    if (pending->peer)
        print_peer(stream, comm, pending->peer);
}

static void print_pending(const struct btl_pending *pending, void *data)
{
    struct listing *listing = data;
    if (++listing->counts[pending->kind] > MOST_SHOWN)
        return;
    fputs("    ", listing->stream);
    (pending->kind == BTL_PENDING_COLLECTIVE ? print_collective : print_message)(listing->stream, pending);
    fputc('\n', listing->stream);
}

static void print_probe(FILE *stream, const struct wait_words *words)
{
    if (words->source == MPI_ANY_SOURCE)
        fputs(", for MPI_ANY_SOURCE", stream);
    else
        fprintf(stream, ", for rank %d", words->source);
    print_tag(stream, words->tag, words->tag == MPI_ANY_TAG);
}

void explain_stall(FILE *stream, const struct wait_words *words)
{
    static const char *const plurals[KINDS] = {"posted receives", "arriving messages", "unmatched messages",
                                               "waiting sends", "collectives"};
    struct listing listing = {.stream = stream};
    if (words->comm)
        print_comm(stream, words->comm);
    if (words->is_probe)
        print_probe(stream, words);
    fputc('\n', stream);
    if (btl_list_pending(plugin.module, print_pending, &listing) < 0)
        fprintf(stream, "    %s\n", btl_last_error());
    for (size_t kind = 0; kind < KINDS; kind++)
        if (listing.counts[kind] > MOST_SHOWN)
            fprintf(stream, "    and %zu more %s\n", listing.counts[kind] - MOST_SHOWN, plurals[kind]);
}
