/* The life of a request, and copies of bytes that the library cannot take where they lie. */
#include "parts.h"

#include <ompi/mca/pml/base/pml_base_bsend.h>
#include <utlist.h>

opal_free_list_t requests;
unsigned in_place_flags;

/* Some of Open MPI's completion callbacks take a mutex under which other threads send, so they must not run under the
 * library's lock. The newest stands first. */
static struct request *_Atomic ended;

void request_end_later(struct request *request)
{
    request->next = LOAD(ended);
    while (!atomic_compare_exchange_weak(&ended, &request->next, request))
        continue;
}

static void end_requests(void)
{
    while (LOAD(ended)) {
        struct request *oldest = NULL, *request, *following;
        LL_FOREACH_SAFE(atomic_exchange(&ended, NULL), request, following)
            LL_PREPEND(oldest, request);
        LL_FOREACH_SAFE(oldest, request, following) {
            bool has_sleeper = request->base.req_complete != REQUEST_PENDING;
            request_end(request);
            if (has_sleeper)
                sleepers_wake();
        }
    }
}

int request_free(ompi_request_t **request)
{
    request_release((struct request *)*request);
    *request = MPI_REQUEST_NULL;
    return OMPI_SUCCESS;
}

static int cancel_request(ompi_request_t *request, int flag)
{
    (void)flag;
    struct btl_completion *completion = &((struct request *)request)->completion;
    if (btl_tag_cancel(plugin.tagged, completion) == 0)
        btl_tag_recall(plugin.tagged, completion);
    return OMPI_SUCCESS;
}

static void construct(struct request *request)
{
    request->base.req_type = OMPI_REQUEST_PML;
    request->base.req_free = request_free;
    request->base.req_cancel = cancel_request;
    request->completion = (struct btl_completion){.data = request};
}

typedef struct request btlofi_request_t;
static OBJ_CLASS_INSTANCE(btlofi_request_t, ompi_request_t, construct, NULL);

int requests_open(void)
{
    in_place_flags = devices_exist ? UINT_MAX : OPAL_DATATYPE_FLAG_CONTIGUOUS | OPAL_DATATYPE_FLAG_NO_GAPS;
    plugin.after_progress = end_requests;
    OBJ_CONSTRUCT(&requests, opal_free_list_t);
    return opal_free_list_init(&requests, sizeof(struct request), 64, OBJ_CLASS(btlofi_request_t), 0, 0, 64, -1, 64,
                               NULL, 0, NULL, NULL, NULL);
}

void requests_close(void)
{
    OBJ_DESTRUCT(&requests);
}

bool bytes_suit_library(const opal_datatype_t *type, size_t count, const void *start)
{
    bool is_one_piece =
        (type->flags & OPAL_DATATYPE_FLAG_CONTIGUOUS) && (count == 1 || (type->flags & OPAL_DATATYPE_FLAG_NO_GAPS));
    return count * type->size == 0 || (is_one_piece && !is_on_device(start));
}

bool bytes_open_gaps(struct request *request, bool is_source)
{
    const struct transfer *transfer = &request->transfer;
    if (!gaps_open(&request->gaps, &transfer->type->super, transfer->count, transfer->buffer, is_source))
        return false;
    request_hold_type(request);
    request->bytes.data = &request->gaps;
    request->bytes.copy = COPY_GAPS;
    return true;
}

void bytes_free(struct bytes *bytes)
{
    if (bytes->copy == COPY_GAPS)
        gaps_close(bytes->data);
    else if (bytes->copy == COPY_BSEND)
        mca_pml_base_bsend_request_free(bytes->data);
    else if (bytes->copy == COPY_MALLOC)
        free(bytes->data);
    bytes->copy = COPY_NONE;
}

int error_class(int status)
{
    if (status == -EMSGSIZE)
        return MPI_ERR_TRUNCATE;
    SAY(SAY_ERRORS, "a message has failed: %s", strerror(-status));
    return status == -ENOMEM || status == -EAGAIN ? MPI_ERR_NO_MEM : MPI_ERR_OTHER;
}
