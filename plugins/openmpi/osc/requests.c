/* The requests of MPI_Rput and its kin. They are the PML's, whose waits are quick. An operation's failure goes to the
 * window's next synchronisation, since a request could only reach a communicator's error handler. */
#include "parts.h"

static void on_end(struct btl_completion *completion)
{
    struct request *request = (struct request *)(void *)((char *)completion - offsetof(struct request, completion));
    struct window *window = request->transfer.buffer;
    if (completion->status)
        window->error = completion->status;
    window->requests--;
    request_end_in_progress(request);
}

struct request *request_for(struct window *window)
{
    struct request *request = request_make(&(struct transfer){.buffer = window, .comm = window->comm}, false);
    if (request)
        request->bytes.data = NULL;
    return request;
}

/* `bytes.data` is the outlet, once the request has one. */
struct btl_completion *request_join(struct request *request, struct outlet *outlet)
{
    ((struct window *)request->transfer.buffer)->requests++;
    request->bytes.data = outlet;
    request->base.req_status = ompi_status_empty;
    request_begin(request, on_end);
    btl_hold(outlet->context, &request->completion);
    return &request->completion;
}

int request_hand_over(struct request *request, int code, ompi_request_t **handle)
{
    struct outlet *outlet = request->bytes.data;
    bool is_given = outlet && code == OMPI_SUCCESS;
    if (outlet)
        btl_release(outlet->context, &request->completion);
    *handle = is_given ? &request->base : code == OMPI_SUCCESS ? &ompi_request_empty : MPI_REQUEST_NULL;
    if (!is_given)
        request_release(request);
    return code;
}
