/* The blocking collectives that combine. */
#include "parts.h"

/* One call's reduction: the library's own where it has one, and otherwise Open MPI's function or the program's. */
struct reduction {
    struct built_in built_in;
    struct btl_reduction by;
    ompi_op_t *op;
    ompi_datatype_t *type;
    void *spare; /* as large as the arrays, unless the operation commutes */
};

/* MPI's functions leave their result in the right operand. */
static void combine(void *result, const void *left, const void *right, size_t count, void *data)
{
    const struct reduction *reduction = data;
    size_t size = count * reduction->by.element_size;
    void *sum = result == left && reduction->spare ? reduction->spare : result;
    if (sum == left) {
        left = right;
        right = sum;
    }
    if (sum != right)
        memcpy(sum, right, size);
    ompi_op_reduce(reduction->op, (void *)left, sum, count, reduction->type);
    if (sum != result)
        memcpy(result, sum, size);
}

/* Returns whether the call is ours. MPI has all ranks pass the same datatype to a reduction, so its gaps may decide. */
static bool take(coll_t *coll, struct reduction *reduction, ompi_op_t *op, ompi_datatype_t *type, size_t count)
{
    const opal_datatype_t *layout = &type->super;
    *reduction = (struct reduction){built_in_for(op, type), {layout->size, combine, reduction}, op, type, NULL};
    return count && count <= INT_MAX && layout->size && (layout->flags & OPAL_DATATYPE_FLAG_NO_GAPS) &&
           layout->lb == 0 && layout->true_lb == 0 &&
           !coll_take_early_call(coll, count * layout->size, reduction->built_in.is_exact);
}

static int begin(coll_t *coll, ompi_communicator_t *comm, struct reduction *reduction, size_t count)
{
    int code = coll_need_team(coll, comm);
    if (code != OMPI_SUCCESS || ompi_op_is_commute(reduction->op))
        return code;
    return (reduction->spare = malloc(count * reduction->by.element_size)) ? OMPI_SUCCESS : OMPI_ERR_OUT_OF_RESOURCE;
}

static int end(struct reduction *reduction, int status)
{
    free(reduction->spare);
    return coll_code(status);
}

/* Makes btl_NAME or btl_NAME_by, whichever the reduction needs. What follows the reduction comes last. */
#define REDUCE(name, reduction, source, result, count, ...)                                                     \
    end(&(reduction), (reduction).built_in.parts                                                                \
                          ? btl_##name(coll->team, (source) == MPI_IN_PLACE ? (result) : (source), result,      \
                                       (size_t)(count) * (reduction).built_in.parts, (reduction).built_in.type, \
                                       (reduction).built_in.op, __VA_ARGS__)                                    \
                          : btl_##name##_by(coll->team, (source) == MPI_IN_PLACE ? (result) : (source), result, \
                                            (size_t)(count), &(reduction).by, __VA_ARGS__))

static int allreduce(const void *source, void *result, int count, ompi_datatype_t *type, ompi_op_t *op,
                     ompi_communicator_t *comm, mca_coll_base_module_t *module)
{
    WAITS_IN("MPI_Allreduce", comm);
    coll_t *coll = (coll_t *)module;
    struct reduction reduction;
    if (!take(coll, &reduction, op, type, (size_t)count))
        return BELOW(allreduce, source, result, count, type, op, comm);
    int code = begin(coll, comm, &reduction, (size_t)count);
    return code == OMPI_SUCCESS ? REDUCE(allreduce, reduction, source, result, count, BTL_BLOCKING) : code;
}

static int reduce(const void *source, void *result, int count, ompi_datatype_t *type, ompi_op_t *op, int root,
                  ompi_communicator_t *comm, mca_coll_base_module_t *module)
{
    WAITS_IN("MPI_Reduce", comm);
    coll_t *coll = (coll_t *)module;
    struct reduction reduction;
    if (!take(coll, &reduction, op, type, (size_t)count))
        return BELOW(reduce, source, result, count, type, op, root, comm);
    int code = begin(coll, comm, &reduction, (size_t)count);
    return code == OMPI_SUCCESS ? REDUCE(reduce, reduction, source, result, count, root, BTL_BLOCKING) : code;
}

static int scan_by(coll_t *coll, ompi_communicator_t *comm, struct reduction *reduction, const void *source,
                   void *result, int count, enum btl_scan_kind kind)
{
    int code = begin(coll, comm, reduction, (size_t)count);
    /* In an exclusive scan rank 0 gets no result, and need not pass a buffer for one. */
    void *own = kind == BTL_EXCLUSIVE && ompi_comm_rank(comm) == 0 && source != MPI_IN_PLACE ? (void *)source : result;
    return code == OMPI_SUCCESS ? REDUCE(scan, *reduction, source, own, count, kind, BTL_BLOCKING) : code;
}

static int scan(const void *source, void *result, int count, ompi_datatype_t *type, ompi_op_t *op,
                ompi_communicator_t *comm, mca_coll_base_module_t *module)
{
    WAITS_IN("MPI_Scan", comm);
    coll_t *coll = (coll_t *)module;
    struct reduction reduction;
    return take(coll, &reduction, op, type, (size_t)count)
               ? scan_by(coll, comm, &reduction, source, result, count, BTL_INCLUSIVE)
               : BELOW(scan, source, result, count, type, op, comm);
}

static int exscan(const void *source, void *result, int count, ompi_datatype_t *type, ompi_op_t *op,
                  ompi_communicator_t *comm, mca_coll_base_module_t *module)
{
    WAITS_IN("MPI_Exscan", comm);
    coll_t *coll = (coll_t *)module;
    struct reduction reduction;
    return take(coll, &reduction, op, type, (size_t)count)
               ? scan_by(coll, comm, &reduction, source, result, count, BTL_EXCLUSIVE)
               : BELOW(exscan, source, result, count, type, op, comm);
}

/* Rank i's share has `counts[i * stride]` elements. */
static int scatter_shares(coll_t *coll, ompi_communicator_t *comm, struct reduction *reduction, const void *source,
                          void *result, const int *counts, size_t stride)
{
    const struct built_in *built_in = &reduction->built_in;
    size_t ranks = (size_t)ompi_comm_size(comm), *shares = malloc(ranks * sizeof *shares);
    size_t own = (size_t)counts[(size_t)ompi_comm_rank(comm) * stride];
    int code = shares ? begin(coll, comm, reduction, own ? own : 1) : OMPI_ERR_OUT_OF_RESOURCE;
    for (size_t rank = 0; rank < ranks && shares; rank++)
        shares[rank] = (size_t)counts[rank * stride] * (built_in->parts ? built_in->parts : 1);
    source = source == MPI_IN_PLACE ? result : source;
    if (code == OMPI_SUCCESS)
        code =
            end(reduction,
                built_in->parts
                    ? btl_reduce_scatter(coll->team, source, result, shares, built_in->type, built_in->op, BTL_BLOCKING)
                    : btl_reduce_scatter_by(coll->team, source, result, shares, &reduction->by, BTL_BLOCKING));
    free(shares);
    return code;
}

static int reduce_scatter(const void *source, void *result, const int *counts, ompi_datatype_t *type, ompi_op_t *op,
                          ompi_communicator_t *comm, mca_coll_base_module_t *module)
{
    WAITS_IN("MPI_Reduce_scatter", comm);
    coll_t *coll = (coll_t *)module;
    struct reduction reduction;
    size_t total = 0;
    for (int rank = 0; rank < ompi_comm_size(comm); rank++)
        total += (size_t)counts[rank];
    return take(coll, &reduction, op, type, total) ? scatter_shares(coll, comm, &reduction, source, result, counts, 1)
                                                   : BELOW(reduce_scatter, source, result, counts, type, op, comm);
}

static int reduce_scatter_block(const void *source, void *result, int count, ompi_datatype_t *type, ompi_op_t *op,
                                ompi_communicator_t *comm, mca_coll_base_module_t *module)
{
    WAITS_IN("MPI_Reduce_scatter_block", comm);
    coll_t *coll = (coll_t *)module;
    struct reduction reduction;
    return take(coll, &reduction, op, type, (size_t)count * (size_t)ompi_comm_size(comm))
               ? scatter_shares(coll, comm, &reduction, source, result, &count, 0)
               : BELOW(reduce_scatter_block, source, result, count, type, op, comm);
}

void coll_reduce_fill(coll_t *coll)
{
    coll->base.coll_allreduce = allreduce;
    coll->base.coll_reduce = reduce;
    if (coll->has_one_host) {
        coll->base.coll_scan = scan;
        coll->base.coll_exscan = exscan;
        coll->base.coll_reduce_scatter = reduce_scatter;
        coll->base.coll_reduce_scatter_block = reduce_scatter_block;
    }
}
