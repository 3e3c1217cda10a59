/* Receives and probes. */
#include "parts.h"

#include <ompi/message/message.h>

/* Which messages a receive or a probe takes. */
struct pattern {
    btl_endpoint *source;
    uint64_t tag, mask;
};

/* Returns false if the source cannot be reached. */
static ALWAYS_INLINE bool find_pattern(const struct transfer *transfer, struct pattern *pattern)
{
    bool takes_any_tag = transfer->tag == MPI_ANY_TAG;
    *pattern = (struct pattern){NULL, tag_of(transfer->comm, takes_any_tag ? 0 : transfer->tag),
                                takes_any_tag ? ANY_TAG_MASK : BTL_TAG_EXACT};
    return transfer->rank == MPI_ANY_SOURCE || (pattern->source = comm_endpoint(transfer->comm, transfer->rank));
}

/* It leaves MPI_ERROR alone, as MPI wants of the calls that return one status. */
static ALWAYS_INLINE void describe(const struct transfer *transfer, const struct btl_tag_info *info, size_t room,
                                   ompi_status_public_t *status)
{
    status->MPI_SOURCE = transfer->rank == MPI_ANY_SOURCE ? comm_rank_of(transfer->comm, info->source) : transfer->rank;
    status->MPI_TAG = (int)(uint32_t)info->tag;
    status->_ucount = info->size < room ? info->size : room;
    status->_cancelled = 0;
}

static ALWAYS_INLINE bool has_taken_message(int result)
{
    return result >= 0 || result == -EMSGSIZE;
}

static NOINLINE void describe_failure(struct request *request, int error)
{
    ompi_status_public_t *status = &request->base.req_status;
    if (error == -EMSGSIZE)
        describe(&request->transfer, &request->info, request->bytes.size, status);
    else
        *status = (ompi_status_public_t){MPI_ANY_SOURCE, MPI_ANY_TAG, ._cancelled = error == -ECANCELED};
    status->MPI_ERROR = error == -ECANCELED ? MPI_SUCCESS : error_class(error);
}

static ALWAYS_INLINE void take_result(struct request *request, int error)
{
    ompi_status_public_t *status = &request->base.req_status;
    status->MPI_ERROR = MPI_SUCCESS;
    if (OPAL_LIKELY(error >= 0))
        describe(&request->transfer, &request->info, SIZE_MAX, status);
    else
        describe_failure(request, error);
    if (OPAL_LIKELY(has_taken_message(error)))
        count_taken(request->transfer.comm);
    if (OPAL_UNLIKELY(request->bytes.copy)) {
        if (status->_ucount && request->bytes.copy != COPY_GAPS)
            buffer_unpack(&request->transfer.type->super, request->transfer.count, request->transfer.buffer,
                          (struct iovec){request->bytes.data, status->_ucount});
        bytes_free(&request->bytes);
    }
}

static void received(struct btl_completion *completion)
{
    if (!plugin.module)
        return;
    take_result(completion->data, completion->status);
    request_end_in_progress(completion->data);
}

static NOINLINE bool make_copy(struct request *request)
{
    if (bytes_open_gaps(request, false))
        return true;
    request_hold_type(request);
    request->bytes.copy = COPY_MALLOC;
    return (request->bytes.data = malloc(request->bytes.size));
}

/* `claimed` is NULL unless a probe has matched the message. An error ends the request. */
static ALWAYS_INLINE void start(struct request *request, btl_tag_message *claimed)
{
    struct bytes *bytes = &request->bytes;
    struct pattern pattern;
    int result;
    request_begin(request, received);
    if (OPAL_UNLIKELY(!bytes_find(&request->transfer, bytes) && !make_copy(request)))
        result = -ENOMEM;
    else if (claimed && bytes->copy == COPY_GAPS)
        result = btl_tag_receive_claimed_packed(claimed, bytes->data, BTL_TAG_AT_ONCE, &request->completion);
    else if (claimed)
        result = btl_tag_receive_claimed(claimed, &(struct iovec){bytes->data, bytes->size}, 1, BTL_TAG_AT_ONCE,
                                         &request->completion);
    else if (OPAL_UNLIKELY(!find_pattern(&request->transfer, &pattern)))
        result = -EHOSTUNREACH;
    else if (OPAL_UNLIKELY(bytes->copy == COPY_GAPS))
        result = btl_tag_receive_packed(plugin.tagged, pattern.source, pattern.tag, pattern.mask, bytes->data,
                                        &request->info, BTL_TAG_AT_ONCE, &request->completion);
    else
        result = btl_tag_receive(plugin.tagged, pattern.source, pattern.tag, pattern.mask, bytes->data, bytes->size,
                                 &request->info, BTL_TAG_AT_ONCE, &request->completion);
    if (result != 0) {
        take_result(request, result);
        request_end(request);
    }
}

static int receive_nonblocking(void *buffer, size_t count, ompi_datatype_t *type, int rank, int tag,
                               ompi_communicator_t *comm, ompi_request_t **handle)
{
    struct request *request = request_make(&(struct transfer){buffer, count, type, rank, tag, comm}, false);
    if (OPAL_UNLIKELY(!request))
        return MPI_ERR_NO_MEM;
    *handle = &request->base;
    start(request, NULL);
    return MPI_SUCCESS;
}

/* A thread that waits alone needs no request. */
static int receive_blocking(void *buffer, size_t count, ompi_datatype_t *type, int rank, int tag,
                            ompi_communicator_t *comm, ompi_status_public_t *status)
{
    const struct transfer transfer = {buffer, count, type, rank, tag, comm};
    struct bytes bytes;
    struct pattern pattern;
    if (OPAL_UNLIKELY(!plugin.only_context || !bytes_find(&transfer, &bytes) || !find_pattern(&transfer, &pattern))) {
        ompi_request_t *request;
        int code = receive_nonblocking(buffer, count, type, rank, tag, comm, &request);
        return code == MPI_SUCCESS ? wait_and_free(request, status) : code;
    }
    struct btl_completion done = {0};
    struct btl_tag_info info;
    int result = btl_tag_receive(plugin.tagged, pattern.source, pattern.tag, pattern.mask, bytes.data, bytes.size,
                                 &info, BTL_TAG_AT_ONCE, &done);
    btl_push(plugin.tagged);
    if (result == 0) {
        WAITS_IN("MPI_Recv");
        while (!btl_done(&done))
            wait_poll();
        result = done.status;
    }
    if (OPAL_LIKELY(has_taken_message(result)))
        count_taken(comm);
    if (status && has_taken_message(result))
        describe(&transfer, &info, bytes.size, status);
    return OPAL_LIKELY(result >= 0) ? MPI_SUCCESS : error_class(result);
}

static int start_persistent(size_t count, ompi_request_t **list)
{
    for (size_t i = 0; i < count; i++)
        start((struct request *)list[i], NULL);
    return MPI_SUCCESS;
}

static int receive_persistent(void *buffer, size_t count, ompi_datatype_t *type, int rank, int tag,
                              ompi_communicator_t *comm, ompi_request_t **handle)
{
    struct request *request = request_make(&(struct transfer){buffer, count, type, rank, tag, comm}, true);
    if (!request)
        return MPI_ERR_NO_MEM;
    request_hold_type(request);
    request->base.req_start = start_persistent;
    *handle = &request->base;
    return MPI_SUCCESS;
}

/* The handle leads to a request that knows the message. */
static int hand_out(const struct transfer *transfer, const struct btl_tag_info *info, btl_tag_message *claimed,
                    ompi_message_t **handle)
{
    struct request *request = request_make(transfer, false);
    if (!request || !(*handle = ompi_message_alloc()))
        return MPI_ERR_NO_MEM;
    request->info = *info;
    request->claimed = claimed;
    (*handle)->comm = transfer->comm;
    (*handle)->req_ptr = request;
    (*handle)->peer = comm_rank_of(transfer->comm, info->source);
    (*handle)->count = info->size;
    return MPI_SUCCESS;
}

/* Looks once, with no progress. It claims the message unless `handle` is NULL. */
static int look(const struct transfer *transfer, int *found, ompi_message_t **handle, ompi_status_public_t *status)
{
    struct pattern pattern;
    struct btl_tag_info info;
    btl_tag_message *claimed = NULL;
    int result = find_pattern(transfer, &pattern) ? btl_tag_probe(plugin.tagged, pattern.source, pattern.tag,
                                                                  pattern.mask, &info, handle ? &claimed : NULL)
                                                  : -EHOSTUNREACH;
    if (handle)
        *handle = MPI_MESSAGE_NULL;
    if (!(*found = result > 0))
        return result < 0 ? error_class(result) : MPI_SUCCESS;
    if (status)
        describe(transfer, &info, SIZE_MAX, status);
    return handle ? hand_out(transfer, &info, claimed, handle) : MPI_SUCCESS;
}

static int claim_nonblocking(int rank, int tag, ompi_communicator_t *comm, int *found, ompi_message_t **handle,
                             ompi_status_public_t *status)
{
    const struct transfer transfer = {.rank = rank, .tag = tag, .comm = comm};
    int code = look(&transfer, found, handle, status);
    if (code != MPI_SUCCESS || *found)
        return code;
    opal_progress();
    return look(&transfer, found, handle, status);
}

static int claim_blocking(int rank, int tag, ompi_communicator_t *comm, ompi_message_t **handle,
                          ompi_status_public_t *status)
{
    const struct transfer transfer = {.rank = rank, .tag = tag, .comm = comm};
    int code, found;
    struct waiter waiter = {0};
    WAITS_IN("MPI_Probe", comm, .is_probe = true, .source = rank, .tag = tag);
    btl_push(plugin.tagged);
    while ((code = look(&transfer, &found, handle, status)) == MPI_SUCCESS && !found) {
        if (!plugin.only_context && !waiter_advance(&waiter))
            waiter_nap(&waiter);
        wait_poll();
    }
    return code;
}

static int probe_nonblocking(int rank, int tag, ompi_communicator_t *comm, int *found, ompi_status_public_t *status)
{
    return claim_nonblocking(rank, tag, comm, found, NULL, status);
}

static int probe_blocking(int rank, int tag, ompi_communicator_t *comm, ompi_status_public_t *status)
{
    return claim_blocking(rank, tag, comm, NULL, status);
}

static int take_nonblocking(void *buffer, size_t count, ompi_datatype_t *type, ompi_message_t **message,
                            ompi_request_t **handle)
{
    struct request *request = (*message)->req_ptr;
    request->transfer.buffer = buffer;
    request->transfer.count = count;
    request->transfer.type = type;
    ompi_message_return(*message);
    *message = MPI_MESSAGE_NULL;
    *handle = &request->base;
    start(request, request->claimed);
    return MPI_SUCCESS;
}

static int take_blocking(void *buffer, size_t count, ompi_datatype_t *type, ompi_message_t **message,
                         ompi_status_public_t *status)
{
    ompi_request_t *request;
    take_nonblocking(buffer, count, type, message, &request);
    return wait_and_free(request, status);
}

void receives_fill(mca_pml_base_module_t *module)
{
    module->pml_recv = receive_blocking;
    module->pml_irecv = receive_nonblocking;
    module->pml_irecv_init = receive_persistent;
    module->pml_probe = probe_blocking;
    module->pml_iprobe = probe_nonblocking;
    module->pml_mprobe = claim_blocking;
    module->pml_improbe = claim_nonblocking;
    module->pml_mrecv = take_blocking;
    module->pml_imrecv = take_nonblocking;
}
