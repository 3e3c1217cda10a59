/* The non-blocking and persistent collectives. Each is a chain, which the library's background thread moves on. */
#include "parts.h"

#include <ompi/mca/coll/base/coll_base_util.h>
#include <pthread.h>
#include <utlist.h>

typedef struct coll_request {
    union {
        ompi_request_t base;
        ompi_coll_base_nbc_request_t whole; /* MPI's calls keep their datatypes in it, once ours have returned */
    };
    btl_chain *chain;
    struct btl_completion completion;
    struct sides sides;
    struct coll_request *prev, *next; /* among those that run */
} btlofi_coll_request_t;

static OBJ_CLASS_INSTANCE(btlofi_coll_request_t, ompi_coll_base_nbc_request_t, NULL, NULL);

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct coll_request *running;
static atomic_uint finished; /* how many of those have a completion that is done */
static atomic_bool is_registered;

static void note_end(struct btl_completion *completion)
{
    (void)completion;
    finished++;
}

static struct coll_request *take_finished(void)
{
    pthread_mutex_lock(&mutex);
    struct coll_request *request = running;
    while (request && !btl_done(&request->completion))
        request = request->next;
    if (request) {
        DL_DELETE(running, request);
        finished--;
    }
    pthread_mutex_unlock(&mutex);
    return request;
}

/* Requests end here, and not in the library's callback, since Open MPI may then run code that calls the library. */
static int end_finished(void)
{
    int count = 0;
    for (struct coll_request *request; LOAD(finished) && (request = take_finished()); count++) {
        int status = request->completion.status;
        if (status == 0)
            sides_unpack(&request->sides);
        request->base.req_status.MPI_ERROR = status ? error_class(status) : MPI_SUCCESS;
        ompi_request_complete(&request->base, true);
    }
    return count;
}

static int start_one(struct coll_request *request)
{
    sides_pack(&request->sides);
    request->completion = (struct btl_completion){.callback = note_end};
    request->base.req_complete = REQUEST_PENDING;
    request->base.req_state = OMPI_REQUEST_ACTIVE;
    int status = btl_chain_start(request->chain, &request->completion);
    if (status < 0)
        return opal_code(status);
    pthread_mutex_lock(&mutex);
    DL_APPEND(running, request);
    pthread_mutex_unlock(&mutex);
    if (!LOAD(is_registered) && !atomic_exchange(&is_registered, true))
        opal_progress_register(end_finished);
    return OMPI_SUCCESS;
}

static int start(size_t count, ompi_request_t **list)
{
    int code = OMPI_SUCCESS;
    for (size_t i = 0; i < count && code == OMPI_SUCCESS; i++)
        code = start_one((struct coll_request *)list[i]);
    return code;
}

static void destroy(struct coll_request *request)
{
    struct staged *sides[] = {&request->sides.source, &request->sides.result};
    if (request->chain)
        btl_chain_destroy(request->chain);
    sides_close(&request->sides);
    for (size_t i = 0; i < COUNT_OF(sides); i++)
        if (sides[i]->is_copy)
            OMPI_DATATYPE_RELEASE(sides[i]->type);
    OBJ_RELEASE(request->base.req_mpi_object.comm);
    OMPI_REQUEST_FINI(&request->base);
    OBJ_RELEASE(request);
}

static int free_request(ompi_request_t **request)
{
    if (!REQUEST_COMPLETE(*request))
        return MPI_ERR_REQUEST;
    destroy((struct coll_request *)*request);
    *request = MPI_REQUEST_NULL;
    return OMPI_SUCCESS;
}

static int refuse_cancel(ompi_request_t *request, int flag)
{
    (void)request, (void)flag;
    return MPI_ERR_REQUEST;
}

/* What one call asks for, in any of its two forms. */
struct call {
    enum { BARRIER, BCAST, ALLREDUCE, ALLGATHER, ALLTOALL } kind;
    struct sides sides;
    int root;
    struct built_in reduction;
};

static int build(btl_team *team, const struct call *call, struct coll_request *request)
{
    const struct staged *source = &request->sides.source, *result = &request->sides.result;
    const struct staged *own = call->root == btl_team_rank(team) ? source : result;
    size_t block = result->size / (size_t)btl_team_size(team);
    switch (call->kind) {
    case BCAST:
        return btl_broadcast_chain(team, own->bytes, own->size, call->root, &request->chain);
    case ALLREDUCE:
        return btl_allreduce_chain(team, source->bytes, result->bytes, result->count * call->reduction.parts,
                                   call->reduction.type, call->reduction.op, &request->chain);
    case ALLGATHER:
        return btl_allgather_chain(team, source->bytes, result->bytes, block, &request->chain);
    case ALLTOALL:
        return btl_alltoall_chain(team, source->bytes, result->bytes, block, &request->chain);
    default:
        return btl_barrier_chain(team, &request->chain);
    }
}

static int make(mca_coll_base_module_t *module, ompi_communicator_t *comm, struct call call, bool is_persistent,
                ompi_request_t **made)
{
    coll_t *coll = (coll_t *)module;
    int code = coll_need_team(coll, comm);
    if (code != OMPI_SUCCESS || (code = sides_open(&call.sides)) != OMPI_SUCCESS)
        return code;
    struct coll_request *request = OBJ_NEW(btlofi_coll_request_t);
    if (!request) {
        sides_close(&call.sides);
        return OMPI_ERR_OUT_OF_RESOURCE;
    }
    OMPI_REQUEST_INIT(&request->base, is_persistent);
    request->base.req_type = OMPI_REQUEST_COLL;
    request->base.req_status = ompi_status_empty;
    request->base.req_start = start;
    request->base.req_free = free_request;
    request->base.req_cancel = refuse_cancel;
    request->base.req_mpi_object.comm = comm;
    request->chain = NULL;
    request->sides = call.sides;
    OBJ_RETAIN(comm);
    if (call.sides.source.is_copy)
        OMPI_DATATYPE_RETAIN(call.sides.source.type);
    if (call.sides.result.is_copy)
        OMPI_DATATYPE_RETAIN(call.sides.result.type);
    if ((code = coll_code(build(coll->team, &call, request))) == OMPI_SUCCESS && !is_persistent)
        code = start_one(request);
    if (code == OMPI_SUCCESS)
        *made = &request->base;
    else
        destroy(request);
    return code;
}

static struct call bcast_call(void *buffer, int count, ompi_datatype_t *type, int root, ompi_communicator_t *comm)
{
    struct call call = {BCAST, .root = root};
    *(ompi_comm_rank(comm) == root ? &call.sides.source : &call.sides.result) = staged_for(buffer, (size_t)count, type);
    return call;
}

static struct call allreduce_call(const void *source, void *result, int count, ompi_datatype_t *type, ompi_op_t *op)
{
    return (struct call){ALLREDUCE,
                         {staged_for(source, (size_t)count, type), .result = staged_for(result, (size_t)count, type)},
                         .reduction = built_in_for(op, type)};
}

/* Defines the two forms of an allgather or an all-to-all. */
#define EXCHANGE(name, KIND, source_blocks)                                                                         \
    static int name##_init(const void *source, int source_count, ompi_datatype_t *source_type, void *result,        \
                           int count, ompi_datatype_t *type, ompi_communicator_t *comm, ompi_info_t *info,          \
                           ompi_request_t **made, mca_coll_base_module_t *module)                                   \
    {                                                                                                               \
        size_t ranks = (size_t)ompi_comm_size(comm);                                                                \
        struct sides sides = {staged_for(source, (size_t)source_count * (source_blocks), source_type),              \
                              .result = staged_for(result, (size_t)count * ranks, type)};                           \
        return make(module, comm, (struct call){KIND, .sides = sides}, info != &once, made);                        \
    }                                                                                                               \
    static int i##name(const void *source, int source_count, ompi_datatype_t *source_type, void *result, int count, \
                       ompi_datatype_t *type, ompi_communicator_t *comm, ompi_request_t **made,                     \
                       mca_coll_base_module_t *module)                                                              \
    {                                                                                                               \
        return name##_init(source, source_count, source_type, result, count, type, comm, &once, made, module);      \
    }

/* In place of an info, it marks a call that is not persistent. */
static ompi_info_t once;

EXCHANGE(allgather, ALLGATHER, 1)
EXCHANGE(alltoall, ALLTOALL, ranks)

static int ibarrier(ompi_communicator_t *comm, ompi_request_t **made, mca_coll_base_module_t *module)
{
    return make(module, comm, (struct call){.kind = BARRIER}, false, made);
}

static int barrier_init(ompi_communicator_t *comm, ompi_info_t *info, ompi_request_t **made,
                        mca_coll_base_module_t *module)
{
    (void)info;
    return make(module, comm, (struct call){.kind = BARRIER}, true, made);
}

static int ibcast(void *buffer, int count, ompi_datatype_t *type, int root, ompi_communicator_t *comm,
                  ompi_request_t **made, mca_coll_base_module_t *module)
{
    return make(module, comm, bcast_call(buffer, count, type, root, comm), false, made);
}

static int bcast_init(void *buffer, int count, ompi_datatype_t *type, int root, ompi_communicator_t *comm,
                      ompi_info_t *info, ompi_request_t **made, mca_coll_base_module_t *module)
{
    (void)info;
    return make(module, comm, bcast_call(buffer, count, type, root, comm), true, made);
}

static int iallreduce(const void *source, void *result, int count, ompi_datatype_t *type, ompi_op_t *op,
                      ompi_communicator_t *comm, ompi_request_t **made, mca_coll_base_module_t *module)
{
    coll_t *coll = (coll_t *)module;
    struct call call = allreduce_call(source, result, count, type, op);
    return call.reduction.parts ? make(module, comm, call, false, made)
                                : BELOW(iallreduce, source, result, count, type, op, comm, made);
}

static int allreduce_init(const void *source, void *result, int count, ompi_datatype_t *type, ompi_op_t *op,
                          ompi_communicator_t *comm, ompi_info_t *info, ompi_request_t **made,
                          mca_coll_base_module_t *module)
{
    coll_t *coll = (coll_t *)module;
    struct call call = allreduce_call(source, result, count, type, op);
    return call.reduction.parts ? make(module, comm, call, true, made)
                                : BELOW(allreduce_init, source, result, count, type, op, comm, info, made);
}

void coll_requests_fill(coll_t *coll)
{
    mca_coll_base_module_t *module = &coll->base;
    module->coll_ibarrier = ibarrier;
    module->coll_ibcast = ibcast;
    module->coll_iallreduce = iallreduce;
    module->coll_iallgather = iallgather;
    module->coll_ialltoall = ialltoall;
    module->coll_barrier_init = barrier_init;
    module->coll_bcast_init = bcast_init;
    module->coll_allreduce_init = allreduce_init;
    module->coll_allgather_init = allgather_init;
    module->coll_alltoall_init = alltoall_init;
}

void coll_requests_close(void)
{
    if (atomic_exchange(&is_registered, false))
        opal_progress_unregister(end_finished);
}
