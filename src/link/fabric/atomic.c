/* The provider's atomics. */
#include "link/fabric/fabric.h"
#include <btl/region.h>
#include <rdma/fi_atomic.h>

static const enum fi_datatype datatypes[] = {
    [BTL_INT32] = FI_INT32,   [BTL_UINT32] = FI_UINT32, [BTL_INT64] = FI_INT64,
    [BTL_UINT64] = FI_UINT64, [BTL_FLOAT] = FI_FLOAT,   [BTL_DOUBLE] = FI_DOUBLE,
};

static const enum fi_op operations[] = {
    [BTL_ADD] = FI_SUM, [BTL_AND] = FI_BAND,          [BTL_OR] = FI_BOR, [BTL_XOR] = FI_BXOR, [BTL_MIN] = FI_MIN,
    [BTL_MAX] = FI_MAX, [BTL_SWAP] = FI_ATOMIC_WRITE,
};

static bool has(struct fid_domain *domain, enum btl_type type, enum fi_op op, uint64_t form)
{
    struct fi_atomic_attr attr = {0};
    return fi_query_atomic(domain, datatypes[type], op, &attr, form) == 0 && attr.count > 0;
}

static bool has_all(struct fid_domain *domain, enum btl_type type)
{
    bool integer = type < BTL_FLOAT;
    for (enum btl_op op = BTL_ADD; op <= BTL_SWAP; op++)
        if ((integer || op < BTL_AND || op > BTL_XOR) && !has(domain, type, operations[op], FI_FETCH_ATOMIC))
            return false;
    return !integer || has(domain, type, FI_CSWAP, FI_COMPARE_ATOMIC);
}

/* net in 1.17 grants FI_ATOMIC and has none. */
unsigned fabric_true_atomics(struct fid_domain *domain)
{
    return (has_all(domain, BTL_INT32) && has_all(domain, BTL_UINT32) ? BTL_ATOMIC_32 : 0U) |
           (has_all(domain, BTL_INT64) && has_all(domain, BTL_UINT64) ? BTL_ATOMIC_64 : 0U) |
           (has_all(domain, BTL_FLOAT) ? BTL_ATOMIC_FLOAT : 0U) |
           (has_all(domain, BTL_DOUBLE) ? BTL_ATOMIC_DOUBLE : 0U);
}

/* Always the fetching form: where software does it, the result proves delivery. A NIC may answer from a cache of its
 * own, and must be asked to write that back. */
int fabric_atomic(struct link_route *base, const struct link_atomic *atomic, const struct link_transfer *transfer,
                  struct link_request *request)
{
    struct fabric_route *route = fabric_route_of(base);
    struct link_operands *values = transfer->local;
    void *descriptor;
    int status = fabric_prepare(base, transfer->memory, request, &descriptor);
    if (status < 0)
        return status;
    struct fi_ioc operand = {&values->operand, 1}, expected = {&values->expected, 1}, result = {&values->result, 1};
    struct fi_rma_ioc remote = {transfer->address - transfer->grant->fabric_origin, 1,
                                fabric_key_for(route, transfer->grant)};
    struct fi_msg_atomic message = {.msg_iov = &operand,
                                    .desc = &descriptor,
                                    .iov_count = 1,
                                    .addr = route->address,
                                    .rma_iov = &remote,
                                    .rma_iov_count = 1,
                                    .datatype = datatypes[atomic->type],
                                    .op = atomic->compares ? FI_CSWAP : operations[atomic->op],
                                    .context = request};
    uint64_t flags = FI_COMPLETION | (route->fabric->quirks->nic_atomics ? FI_DELIVERY_COMPLETE : 0);
    if (atomic->compares)
        return POST(route, fi_compare_atomicmsg, &message, &expected, &descriptor, 1, &result, &descriptor, 1, flags);
    return POST(route, fi_fetch_atomicmsg, &message, &result, &descriptor, 1, flags);
}
