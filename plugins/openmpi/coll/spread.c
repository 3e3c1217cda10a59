/* The blocking collectives that only move bytes. */
#include "parts.h"

/* From this size an all-to-all is better off with all its receives posted at once, unless every rank can copy through
 * shared memory at the same time. */
enum { LARGE_BLOCK = 64 << 10 };

static size_t bytes_of(int count, const ompi_datatype_t *type)
{
    return count ? (size_t)count * type->super.size : 0;
}

/* A rank whose datatype has gaps packs all its blocks first, and the others cannot know of that. So the largest calls
 * go below, where the PML packs a piece at a time. */
static bool goes_below(coll_t *coll, size_t block, int blocks)
{
    enum { LARGEST_STAGED = 8 << 20 };
    return coll_take_early_call(coll, block, true) || block * (size_t)blocks > LARGEST_STAGED;
}

static int begin(coll_t *coll, ompi_communicator_t *comm, struct sides *sides)
{
    int code = coll_need_team(coll, comm);
    if (code == OMPI_SUCCESS && (code = sides_open(sides)) == OMPI_SUCCESS)
        sides_pack(sides);
    return code;
}

static int end(struct sides *sides, int status)
{
    if (status == 0)
        sides_unpack(sides);
    sides_close(sides);
    return coll_code(status);
}

static int barrier(ompi_communicator_t *comm, mca_coll_base_module_t *module)
{
    WAITS_IN("MPI_Barrier", comm);
    coll_t *coll = (coll_t *)module;
    if (coll_take_early_call(coll, 0, true))
        return BELOW(barrier, comm);
    int code = coll_need_team(coll, comm);
    return code == OMPI_SUCCESS ? coll_code(btl_barrier(coll->team, BTL_BLOCKING)) : code;
}

static int bcast(void *buffer, int count, ompi_datatype_t *type, int root, ompi_communicator_t *comm,
                 mca_coll_base_module_t *module)
{
    WAITS_IN("MPI_Bcast", comm);
    coll_t *coll = (coll_t *)module;
    size_t size = bytes_of(count, type);
    if (size == 0)
        return OMPI_SUCCESS;
    if (goes_below(coll, size, 1))
        return BELOW(bcast, buffer, count, type, root, comm);
    struct sides sides = {0};
    struct staged *own = ompi_comm_rank(comm) == root ? &sides.source : &sides.result;
    *own = staged_for(buffer, (size_t)count, type);
    int code = begin(coll, comm, &sides);
    return code == OMPI_SUCCESS ? end(&sides, btl_broadcast(coll->team, own->bytes, size, root, BTL_BLOCKING)) : code;
}

static int allgather(const void *source, int source_count, ompi_datatype_t *source_type, void *result, int count,
                     ompi_datatype_t *type, ompi_communicator_t *comm, mca_coll_base_module_t *module)
{
    WAITS_IN("MPI_Allgather", comm);
    coll_t *coll = (coll_t *)module;
    size_t size = bytes_of(count, type);
    if (size == 0)
        return OMPI_SUCCESS;
    if (goes_below(coll, size, ompi_comm_size(comm)))
        return BELOW(allgather, source, source_count, source_type, result, count, type, comm);
    struct sides sides = {staged_for(source, (size_t)source_count, source_type),
                          .result = staged_for(result, (size_t)count * (size_t)ompi_comm_size(comm), type)};
    int code = begin(coll, comm, &sides);
    return code == OMPI_SUCCESS
               ? end(&sides, btl_allgather(coll->team, sides.source.bytes, sides.result.bytes, size, BTL_BLOCKING))
               : code;
}

static int alltoall(const void *source, int source_count, ompi_datatype_t *source_type, void *result, int count,
                    ompi_datatype_t *type, ompi_communicator_t *comm, mca_coll_base_module_t *module)
{
    WAITS_IN("MPI_Alltoall", comm);
    coll_t *coll = (coll_t *)module;
    size_t size = bytes_of(count, type), ranks = (size_t)ompi_comm_size(comm);
    if (size == 0)
        return OMPI_SUCCESS;
    if (goes_below(coll, size, ompi_comm_size(comm)) ||
        (size >= LARGE_BLOCK && !(coll->has_one_host && coll->has_core_each)))
        return BELOW(alltoall, source, source_count, source_type, result, count, type, comm);
    struct sides sides = {staged_for(source, (size_t)source_count * ranks, source_type),
                          .result = staged_for(result, (size_t)count * ranks, type)};
    int code = begin(coll, comm, &sides);
    return code == OMPI_SUCCESS
               ? end(&sides, btl_alltoall(coll->team, sides.source.bytes, sides.result.bytes, size, BTL_BLOCKING))
               : code;
}

static int gather(const void *source, int source_count, ompi_datatype_t *source_type, void *result, int count,
                  ompi_datatype_t *type, int root, ompi_communicator_t *comm, mca_coll_base_module_t *module)
{
    WAITS_IN("MPI_Gather", comm);
    coll_t *coll = (coll_t *)module;
    bool is_root = ompi_comm_rank(comm) == root;
    size_t size = is_root ? bytes_of(count, type) : bytes_of(source_count, source_type);
    if (size == 0)
        return OMPI_SUCCESS;
    if (goes_below(coll, size, ompi_comm_size(comm)))
        return BELOW(gather, source, source_count, source_type, result, count, type, root, comm);
    struct sides sides = {staged_for(source, (size_t)source_count, source_type),
                          .result =
                              staged_for(result, is_root ? (size_t)count * (size_t)ompi_comm_size(comm) : 0, type)};
    int code = begin(coll, comm, &sides);
    return code == OMPI_SUCCESS
               ? end(&sides, btl_gather(coll->team, sides.source.bytes, sides.result.bytes, size, root, BTL_BLOCKING))
               : code;
}

static int scatter(const void *source, int source_count, ompi_datatype_t *source_type, void *result, int count,
                   ompi_datatype_t *type, int root, ompi_communicator_t *comm, mca_coll_base_module_t *module)
{
    WAITS_IN("MPI_Scatter", comm);
    coll_t *coll = (coll_t *)module;
    bool is_root = ompi_comm_rank(comm) == root, is_in_place = result == MPI_IN_PLACE;
    size_t size = is_root ? bytes_of(source_count, source_type) : bytes_of(count, type);
    if (size == 0)
        return OMPI_SUCCESS;
    if (goes_below(coll, size, ompi_comm_size(comm)))
        return BELOW(scatter, source, source_count, source_type, result, count, type, root, comm);
    struct sides sides = {
        staged_for(source, is_root ? (size_t)source_count * (size_t)ompi_comm_size(comm) : 0, source_type),
        .result = staged_for(result, is_in_place ? 0 : (size_t)count, type)};
    int code = begin(coll, comm, &sides);
    char *own = is_in_place ? sides.source.bytes : sides.result.bytes;
    return code == OMPI_SUCCESS
               ? end(&sides, btl_scatter(coll->team, sides.source.bytes, own, size, root, BTL_BLOCKING))
               : code;
}

/* Each rank's block of the result is staged on its own, since the places between them are not ours to write. */
static int allgatherv(const void *source, int source_count, ompi_datatype_t *source_type, void *result,
                      const int *counts, const int *places, ompi_datatype_t *type, ompi_communicator_t *comm,
                      mca_coll_base_module_t *module)
{
    WAITS_IN("MPI_Allgatherv", comm);
    coll_t *coll = (coll_t *)module;
    int ranks = ompi_comm_size(comm), own = ompi_comm_rank(comm), opened = 0, code = OMPI_SUCCESS;
    size_t total = 0;
    for (int rank = 0; rank < ranks; rank++)
        total += bytes_of(counts[rank], type);
    if (goes_below(coll, total, 1))
        return BELOW(allgatherv, source, source_count, source_type, result, counts, places, type, comm);
    struct sides *blocks = calloc((unsigned)ranks, sizeof *blocks + sizeof(struct iovec));
    if (!blocks)
        return OMPI_ERR_OUT_OF_RESOURCE;
    struct iovec *list = (struct iovec *)(blocks + ranks);
    for (; opened < ranks; opened++) {
        char *start = (char *)result + places[opened] * (type->super.ub - type->super.lb);
        blocks[opened] = (struct sides){.result = staged_for(start, (size_t)counts[opened], type)};
        if (opened == own)
            blocks[own].source = staged_for(source, (size_t)source_count, source_type);
        if ((code = begin(coll, comm, &blocks[opened])) != OMPI_SUCCESS)
            break;
        list[opened] = (struct iovec){blocks[opened].result.bytes, blocks[opened].result.size};
    }
    if (code == OMPI_SUCCESS)
        code = coll_code(btl_allgather_into(coll->team, blocks[own].source.bytes, list, BTL_BLOCKING));
    while (opened-- > 0) {
        if (code == OMPI_SUCCESS)
            sides_unpack(&blocks[opened]);
        sides_close(&blocks[opened]);
    }
    free(blocks);
    return code;
}

/* Between hosts, and wherever only a root knows the sizes, Open MPI's trees and direct messages are as good as ours. */
void coll_spread_fill(coll_t *coll)
{
    coll->base.coll_barrier = barrier;
    coll->base.coll_bcast = bcast;
    coll->base.coll_allgather = allgather;
    coll->base.coll_alltoall = alltoall;
    if (coll->has_one_host) {
        coll->base.coll_gather = gather;
        coll->base.coll_scatter = scatter;
        coll->base.coll_allgatherv = allgatherv;
    }
}
