/* Sends, in every mode. */
#include "parts.h"

#include <ompi/mca/pml/base/pml_base_bsend.h>

static unsigned eager_flags;

void sends_allow_packing(bool is_allowed)
{
    eager_flags = BTL_LOCAL | BTL_TAG_UNBOUNDED | (is_allowed ? BTL_TAG_AT_ONCE : 0U);
}

static ALWAYS_INLINE int try_post(const struct transfer *transfer, btl_endpoint *endpoint, const struct bytes *bytes,
                                  unsigned flags, struct btl_completion *completion)
{
    uint64_t tag = tag_of(transfer->comm, transfer->tag);
    int status = bytes->copy == COPY_GAPS
                     ? btl_tag_send_packed(plugin.tagged, endpoint, tag, bytes->data, flags, completion)
                     : btl_tag_send(plugin.tagged, endpoint, tag, bytes->data, bytes->size, flags, completion);
    if (OPAL_LIKELY(status >= 0))
        count_sent(transfer->comm);
    return status;
}

/* Returns as btl_tag_send does. Here and below, `blocking` is BTL_TAG_BLOCKING or 0. */
static ALWAYS_INLINE int post(const struct transfer *transfer, const struct bytes *bytes, mca_pml_base_send_mode_t mode,
                              unsigned blocking, struct btl_completion *completion)
{
    btl_endpoint *endpoint = comm_endpoint(transfer->comm, transfer->rank);
    unsigned flags =
        blocking | (mode == MCA_PML_BASE_SEND_SYNCHRONOUS ? BTL_TAG_SYNC | BTL_TAG_UNBOUNDED : eager_flags);
    if (OPAL_UNLIKELY(!endpoint))
        return -EHOSTUNREACH;
    int status = try_post(transfer, endpoint, bytes, flags, completion);
    if (OPAL_UNLIKELY(status < 0))
        SAY(SAY_ERRORS, "%s", btl_last_error());
    return status;
}

static void fill_status(struct request *request, int code)
{
    bytes_free(&request->bytes);
    request->base.req_status = (ompi_status_public_t){.MPI_SOURCE = ompi_comm_rank(request->transfer.comm),
                                                      .MPI_TAG = request->transfer.tag,
                                                      .MPI_ERROR = code,
                                                      ._ucount = request->bytes.size};
}

static void sent(struct btl_completion *completion)
{
    if (!plugin.module)
        return;
    struct request *request = completion->data;
    bool is_cancelled = completion->status == -ECANCELED;
    fill_status(request, completion->status < 0 && !is_cancelled ? error_class(completion->status) : MPI_SUCCESS);
    if (OPAL_UNLIKELY(request->base.req_status._cancelled = is_cancelled))
        count_taken(request->transfer.comm);
    request_end_in_progress(completion->data);
}

static int find_or_copy(struct request *request)
{
    struct bytes *bytes = &request->bytes;
    bool is_buffered = request->mode == MCA_PML_BASE_SEND_BUFFERED;
    if (bytes_find(&request->transfer, bytes) && (!is_buffered || bytes->size == 0))
        return MPI_SUCCESS;
    if (!is_buffered && bytes_open_gaps(request, true))
        return MPI_SUCCESS;
    bytes->data = is_buffered ? mca_pml_base_bsend_request_alloc_buf(bytes->size) : malloc(bytes->size);
    /* A failure has made progress, in which earlier buffered sends may have ended. */
    if (!bytes->data && (!is_buffered || !(bytes->data = mca_pml_base_bsend_request_alloc_buf(bytes->size))))
        return is_buffered ? MPI_ERR_BUFFER : MPI_ERR_NO_MEM;
    bytes->copy = is_buffered ? COPY_BSEND : COPY_MALLOC;
    buffer_pack(&request->transfer.type->super, request->transfer.count, request->transfer.buffer,
                (struct iovec){bytes->data, bytes->size});
    return MPI_SUCCESS;
}

/* Returns the error of a send that could not begin. The request has then ended with it. */
static int start(struct request *request, unsigned blocking)
{
    request_begin(request, sent);
    int code = find_or_copy(request), status = 1;
    if (code == MPI_SUCCESS &&
        (status = post(&request->transfer, &request->bytes, request->mode, blocking, &request->completion)) < 0)
        code = error_class(status);
    if (status != 0) {
        fill_status(request, code);
        request_end(request);
    }
    return code;
}

/* The request of a buffered send goes on alone, and the program gets one that is complete. */
static NOINLINE int send_by_request(const struct transfer *transfer, mca_pml_base_send_mode_t mode, unsigned blocking,
                                    ompi_request_t **handle)
{
    struct request *request = request_make(transfer, false);
    if (!request)
        return MPI_ERR_NO_MEM;
    request->mode = mode;
    int code = start(request, blocking);
    bool is_over = code != MPI_SUCCESS || mode == MCA_PML_BASE_SEND_BUFFERED;
    *handle = is_over ? &ompi_request_empty : &request->base;
    if (is_over)
        request_release(request);
    return code;
}

/* Most sends are over when they return, and need no request. So one request is made ahead, and each send borrows its
 * completion until one needs the request itself. With threads none is made ahead. */
static struct request *next_request;

static NOINLINE int send_slowly(const struct transfer *transfer, mca_pml_base_send_mode_t mode, unsigned blocking,
                                ompi_request_t **handle)
{
    if (!next_request && plugin.only_context)
        next_request = (struct request *)opal_free_list_get(&requests);
    return send_by_request(transfer, mode, blocking, handle);
}

static NOINLINE ompi_request_t *adopt(const struct transfer *transfer, const struct bytes *bytes)
{
    struct request *request = next_request;
    next_request = (struct request *)opal_free_list_get(&requests);
    request_prepare(request, transfer, false);
    request_begin(request, sent);
    request->bytes = *bytes;
    return &request->base;
}

static ALWAYS_INLINE int begin(const struct transfer *transfer, mca_pml_base_send_mode_t mode, unsigned blocking,
                               ompi_request_t **handle)
{
    struct bytes bytes;
    btl_endpoint *endpoint = LOAD(transfer->comm->c_pml_comm->endpoints[transfer->rank]);
    if (OPAL_UNLIKELY(mode != MCA_PML_BASE_SEND_STANDARD || !next_request || !endpoint ||
                      !bytes_find(transfer, &bytes)))
        return send_slowly(transfer, mode, blocking, handle);
    int status = try_post(transfer, endpoint, &bytes, eager_flags | blocking, &next_request->completion);
    if (OPAL_UNLIKELY(status < 0))
        return send_slowly(transfer, mode, blocking, handle);
    *handle = OPAL_LIKELY(status == 1) ? &ompi_request_empty : adopt(transfer, &bytes);
    return MPI_SUCCESS;
}

static int send_nonblocking(const void *buffer, size_t count, ompi_datatype_t *type, int rank, int tag,
                            mca_pml_base_send_mode_t mode, ompi_communicator_t *comm, ompi_request_t **handle)
{
    return begin(&(struct transfer){(void *)buffer, count, type, rank, tag, comm}, mode, 0, handle);
}

static int send_blocking(const void *buffer, size_t count, ompi_datatype_t *type, int rank, int tag,
                         mca_pml_base_send_mode_t mode, ompi_communicator_t *comm)
{
    ompi_request_t *request = &ompi_request_empty;
    int code =
        begin(&(struct transfer){(void *)buffer, count, type, rank, tag, comm}, mode, BTL_TAG_BLOCKING, &request);
    if (OPAL_LIKELY(request == &ompi_request_empty))
        return code;
    if (!REQUEST_COMPLETE(request) || request->req_status.MPI_ERROR != MPI_SUCCESS)
        return wait_and_free(request, NULL);
    /* A wait would push, and so end the run of sends that this one may belong to. */
    return request_free(&request);
}

static int start_persistent(size_t count, ompi_request_t **list)
{
    int code = MPI_SUCCESS;
    for (size_t i = 0; i < count && code == MPI_SUCCESS; i++) {
        struct request *request = (struct request *)list[i];
        if (request->mode != MCA_PML_BASE_SEND_BUFFERED) {
            code = start(request, 0);
            continue;
        }
        request_begin(request, sent);
        bytes_find(&request->transfer, &request->bytes);
        code = send_by_request(&request->transfer, request->mode, 0, &(ompi_request_t *){NULL});
        fill_status(request, code);
        request_end(request);
    }
    return code;
}

static int send_persistent(const void *buffer, size_t count, ompi_datatype_t *type, int rank, int tag,
                           mca_pml_base_send_mode_t mode, ompi_communicator_t *comm, ompi_request_t **handle)
{
    struct request *request = request_make(&(struct transfer){(void *)buffer, count, type, rank, tag, comm}, true);
    if (!request)
        return MPI_ERR_NO_MEM;
    request_hold_type(request);
    request->mode = mode;
    request->base.req_start = start_persistent;
    *handle = &request->base;
    return MPI_SUCCESS;
}

void sends_fill(mca_pml_base_module_t *module)
{
    next_request = NULL;
    module->pml_send = send_blocking;
    module->pml_isend = send_nonblocking;
    module->pml_isend_init = send_persistent;
}
