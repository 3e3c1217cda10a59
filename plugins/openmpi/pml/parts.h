/* The parts of the PML, which carries each MPI message as one tagged message. A file uses only the rows below its own:
 *     component.c
 *     send.c  receive.c
 *     wait.c  explain.c
 *     request.c  comm.c
 *     retire.c  threads.c */
#pragma once
#include "../buffers.h"
#include "../stalls.h"

#include <btl/job.h>
#include <ompi/communicator/communicator.h>
#include <ompi/datatype/ompi_datatype.h>
#include <ompi/mca/pml/pml.h>
#include <ompi/request/request.h>

#if OMPI_MAJOR_VERSION < 5
typedef volatile int32_t opal_atomic_int32_t;
typedef volatile size_t opal_atomic_size_t;
#endif

/* What the program gave to a send or a receive. */
struct transfer {
    void *buffer;
    size_t count;
    ompi_datatype_t *type;
    int rank, tag;
    ompi_communicator_t *comm;
};

/* A transfer's bytes as they travel. `data` is the program's buffer unless there is a `copy`; with COPY_GAPS it
 * is a struct gaps, and the library copies a piece at a time. */
struct bytes {
    void *data;
    size_t size;
    enum { COPY_NONE, COPY_GAPS, COPY_MALLOC, COPY_BSEND } copy;
};

struct request {
    ompi_request_t base;
    struct btl_completion completion;
    opal_atomic_int32_t holders; /* the program until it frees the request, and the library while it is posted */
    struct transfer transfer;    /* it holds the communicator, and the type if that may be needed later */
    bool holds_type;
    struct bytes bytes;
    mca_pml_base_send_mode_t mode;
    struct btl_tag_info info;
    btl_tag_message *claimed;
    struct request *next; /* among those that end after this progress call */
    struct gaps gaps;
};

/* Open MPI leaves this struct for each PML to define. Ranks are those of the remote group. */
struct mca_pml_comm_t {
    uint64_t tag_base;
    opal_atomic_size_t unreceived;     /* messages that this rank has sent less those it has taken, modulo the range */
    struct retirement *retirement;     /* NULL for a predefined communicator */
    const btl_team *team;              /* of its collectives, once they have one */
    struct member *_Atomic by_proc;    /* sorted; NULL until a wildcard needs it */
    btl_endpoint *_Atomic endpoints[]; /* by rank; NULL until first use */
};

/* The high half of our tag is the communicator's id, and the low half MPI's tag. Collectives take negative ones, which
 * MPI_ANY_TAG must not match. */
#define ANY_TAG_MASK (~(uint64_t)INT32_MAX)

static inline uint64_t tag_of(const ompi_communicator_t *comm, int tag)
{
    return comm->c_pml_comm->tag_base | (uint32_t)tag;
}

static ALWAYS_INLINE void count_sent(const ompi_communicator_t *comm)
{
    OPAL_THREAD_ADD_FETCH_SIZE_T(&comm->c_pml_comm->unreceived, 1);
}

static ALWAYS_INLINE void count_taken(const ompi_communicator_t *comm)
{
    OPAL_THREAD_SUB_FETCH_SIZE_T(&comm->c_pml_comm->unreceived, 1);
}

/* threads.c. One thread's wait, which starts as zeros. Without threads it stays new. */
struct waiter {
    enum { WAITER_NEW, WAITER_POLLING, WAITER_RESTING, WAITER_ASLEEP } state;
    unsigned round, requests_begun; /* as they were when the thread last looked whether others are busy */
    int64_t began_at;
    struct waiter *outer; /* the thread's wait inside which this one began, or NULL */
    struct waiter *prev, *next;
};

/* Counted only with threads, and loosely. */
extern HIDDEN atomic_uint requests_begun;

/* Moves a wait on, and returns whether the thread should still poll for itself. Once it should not, it is resting. */
bool waiter_advance(struct waiter *waiter);
/* Says that a resting thread enters one of Open MPI's own waits, and that it has come back. */
void waiter_sleep(struct waiter *waiter);
void waiter_wake(struct waiter *waiter);
/* For a resting thread that has no request to sleep on: pauses it, if other threads are busy. */
void waiter_nap(struct waiter *waiter);
/* Pauses a caller that polls for Open MPI's sleepers, if other threads are busy. */
void sleepers_give_way(void);
/* Call it on ending a request that a thread sleeps on. */
void sleepers_wake(void);

/* retire.c */
void retirements_open(void);
void retirements_close(void);
/* Makes the record by which a new communicator's id will be released. Returns NULL if there is no memory. */
struct retirement *retire_prepare(ompi_communicator_t *comm, uint32_t id);
/* Takes over the id of a communicator that is being destroyed. */
void retire_begin(ompi_communicator_t *comm, struct retirement *record, size_t unreceived);

/* component.c */
void pml_component_fill(mca_pml_base_component_t *component);

/* send.c and receive.c each enter their functions into the PML's module. */
void sends_fill(mca_pml_base_module_t *module);
void receives_fill(mca_pml_base_module_t *module);
/* Lets a send return while its message is still packed. The library's background thread must then send it. */
void sends_allow_packing(bool is_allowed);

/* explain.c */
stall_explainer explain_stall;

/* comm.c */
int comm_add(ompi_communicator_t *comm);
int comm_delete(ompi_communicator_t *comm);
btl_endpoint *comm_reach(ompi_communicator_t *comm, int rank);
/* Returns MPI_UNDEFINED for a process that is not in the communicator. */
int comm_find_rank(ompi_communicator_t *comm, opal_process_name_t name);
int comm_rank_of(ompi_communicator_t *comm, const btl_endpoint *endpoint);

/* Returns NULL, having said why, if the rank cannot be reached. */
static ALWAYS_INLINE btl_endpoint *comm_endpoint(ompi_communicator_t *comm, int rank)
{
    btl_endpoint *endpoint = atomic_load_explicit(&comm->c_pml_comm->endpoints[rank], memory_order_acquire);
    return OPAL_LIKELY(endpoint) ? endpoint : comm_reach(comm, rank);
}

/* request.c */
extern HIDDEN opal_free_list_t requests;
/* The flags that a type needs for its bytes to be sent where they lie. No type has them where a buffer may be
 * a GPU's, and bytes_suit_library then decides. */
extern HIDDEN unsigned in_place_flags;
int requests_open(void);
void requests_close(void);
void request_end_later(struct request *request);
int request_free(ompi_request_t **request);
bool bytes_suit_library(const opal_datatype_t *type, size_t count, const void *start);
/* Has the library pack or unpack a request's bytes, and returns whether it can. */
bool bytes_open_gaps(struct request *request, bool is_source);
void bytes_free(struct bytes *bytes);
/* Returns MPI's error class for a status of the library's. */
int error_class(int status);

/* Gives a transfer's size, and says whether its bytes lie in one piece of the host's memory. */
static ALWAYS_INLINE bool bytes_find(const struct transfer *transfer, struct bytes *bytes)
{
    const opal_datatype_t *type = &transfer->type->super;
    *bytes = (struct bytes){(char *)transfer->buffer + type->true_lb, transfer->count * type->size, COPY_NONE};
    return OPAL_LIKELY(!(in_place_flags & ~(unsigned)type->flags)) ||
           bytes_suit_library(type, transfer->count, bytes->data);
}

/* Makes a request from the free list an inactive one that the program holds. */
static ALWAYS_INLINE void request_prepare(struct request *request, const struct transfer *transfer, bool is_persistent)
{
    OMPI_REQUEST_INIT(&request->base, is_persistent);
    request->base.req_mpi_object.comm = transfer->comm;
    request->base.req_status.MPI_ERROR = MPI_SUCCESS;
    request->holders = 1;
    request->transfer = *transfer;
    request->holds_type = false;
    OBJ_RETAIN(transfer->comm);
}

static ALWAYS_INLINE struct request *request_make(const struct transfer *transfer, bool is_persistent)
{
    struct request *request = (struct request *)opal_free_list_get(&requests);
    if (OPAL_LIKELY(request))
        request_prepare(request, transfer, is_persistent);
    return request;
}

static inline void request_hold_type(struct request *request)
{
    if (!request->holds_type)
        OBJ_RETAIN(request->transfer.type);
    request->holds_type = true;
}

static ALWAYS_INLINE void request_release(struct request *request)
{
    if (OPAL_THREAD_ADD_FETCH32(&request->holders, -1))
        return;
    OMPI_REQUEST_FINI(&request->base);
    OBJ_RELEASE(request->transfer.comm);
    if (OPAL_UNLIKELY(request->holds_type))
        OBJ_RELEASE(request->transfer.type);
    opal_free_list_return(&requests, &request->base.super);
}

/* Each request_begin is followed by one request_end, once the request's status has been filled in. */
static ALWAYS_INLINE void request_begin(struct request *request, void (*callback)(struct btl_completion *))
{
    request->base.req_complete = REQUEST_PENDING;
    request->base.req_state = OMPI_REQUEST_ACTIVE;
    request->base.req_status._cancelled = 0;
    request->completion.callback = callback;
    request->completion.status = 0;
    if (opal_using_threads())
        STORE(requests_begun, LOAD(requests_begun) + 1);
    OPAL_THREAD_ADD_FETCH32(&request->holders, 1);
}

static ALWAYS_INLINE void request_end(struct request *request)
{
    ompi_request_complete(&request->base, true);
    request_release(request);
}

/* As request_end, from a callback of the library's. */
static ALWAYS_INLINE void request_end_in_progress(struct request *request)
{
    if (OPAL_LIKELY(plugin.only_context))
        request_end(request);
    else
        request_end_later(request);
}

/* wait.c. Puts our waits before Open MPI's own, or takes them away. */
void waits_install(void);
void waits_remove(void);
/* Makes progress for a caller that waits, and has pushed. */
void wait_poll(void);
/* Waits for one of our own requests, frees it, and returns its error class. `status` may be NULL. */
int wait_and_free(ompi_request_t *request, ompi_status_public_t *status);
