/* Registration, put, get, atomics and flush. */
#include "one_sided.h"

#include <opal/runtime/opal_progress.h>
#include <sched.h>

typedef struct mca_btl_base_endpoint_t peer_t;
typedef mca_btl_base_registration_handle_t handle_t;

/* Open MPI's completion function for an operation, and the arguments to call it with. */
struct callback {
    mca_btl_base_rdma_completion_fn_t function;
    peer_t *peer;
    void *local;
    handle_t *local_handle;
    void *context, *data;
};

struct request {
    struct btl_completion completion;
    struct callback callback;
    const handle_t *remote;
    handle_t *own_handle; /* registered by us, when osc targets its own rank's memory and gives no handle */
    struct request *next;
};

/* A free list of requests, used only without threads. With threads it would need a lock, and malloc's per-thread caches
 * do as well. */
static struct request *spare_requests;

/* The number of requests that have begun and not ended. A flush waits until it is 0. */
static atomic_long in_flight;

static handle_t *register_memory(mca_btl_base_module_t *btl, peer_t *peer, void *base, size_t size, uint32_t flags)
{
    unsigned access = (flags & MCA_BTL_REG_FLAG_REMOTE_READ ? BTL_READ : 0U) |
                      (flags & MCA_BTL_REG_FLAG_REMOTE_WRITE ? BTL_WRITE : 0U) |
                      (flags & MCA_BTL_REG_FLAG_REMOTE_ATOMIC ? BTL_ATOMIC : 0U);
    handle_t *handle = malloc(sizeof *handle);
    (void)btl;
    (void)peer;
    if (handle && btl_register(plugin.module, base, size, access, &handle->region) == 0) {
        btl_region_key(handle->region, handle->key);
        return handle;
    }
    opal_output_verbose(SAY_CHOICES, plugin.output, "btlofi: %s", btl_last_error());
    free(handle);
    return NULL;
}

static int deregister_memory(mca_btl_base_module_t *btl, handle_t *handle)
{
    (void)btl;
    if (plugin.module)
        btl_deregister(handle->region);
    free(handle);
    return OPAL_SUCCESS;
}

/* Without threads a plain store updates the count, which spares a locked instruction. */
static void count_in_flight(long change)
{
    if (plugin.only_context)
        atomic_store_explicit(&in_flight, atomic_load_explicit(&in_flight, memory_order_relaxed) + change,
                              memory_order_relaxed);
    else
        atomic_fetch_add(&in_flight, change);
}

static void end_request(struct request *request)
{
    if (request->own_handle)
        deregister_memory(&plugin.btl, request->own_handle);
    count_in_flight(-1);
    if (plugin.only_context) {
        request->next = spare_requests;
        spare_requests = request;
    } else {
        free(request);
    }
}

static void completed(struct btl_completion *completion)
{
    struct request *request = (struct request *)completion;
    const struct callback *callback = &request->callback;
    if (completion->status && plugin.module)
        opal_output_verbose(SAY_ERRORS, plugin.output, "btlofi: a one-sided operation failed: %s",
                            strerror(-completion->status));
    if (callback->function && plugin.module)
        callback->function(&plugin.btl, callback->peer, callback->local, callback->local_handle, callback->context,
                           callback->data, completion->status ? OPAL_ERR_UNREACH : OPAL_SUCCESS);
    end_request(request);
}

static struct request *begin_request(struct callback callback, const handle_t *remote, uint64_t address, size_t size)
{
    struct request *request = spare_requests;
    if (request)
        spare_requests = request->next;
    else if (!(request = malloc(sizeof *request)))
        return NULL;
    *request = (struct request){.completion.callback = completed, .callback = callback, .remote = remote};
    count_in_flight(1);
    if (!remote && callback.peer->endpoint == btl_self(plugin.module))
        request->remote = request->own_handle =
            register_memory(&plugin.btl, NULL, (void *)(uintptr_t)address, size, MCA_BTL_REG_FLAG_ACCESS_ANY);
    return request;
}

static const void *key_of(const struct request *request)
{
    return request->remote ? request->remote->key : NULL;
}

static int posted(struct request *request, int status)
{
    if (status == 0)
        return OPAL_SUCCESS;
    int code = opal_code(status);
    end_request(request);
    return code;
}

static int transfer(bool writes, struct callback callback, uint64_t address, const handle_t *remote, size_t size)
{
    struct request *request = begin_request(callback, remote, address, size);
    if (!request)
        return OPAL_ERR_OUT_OF_RESOURCE;
    btl_endpoint *endpoint = callback.peer->endpoint;
    return posted(request, writes ? btl_put(plugin_context(), endpoint, callback.local, size, address, key_of(request),
                                            0, &request->completion)
                                  : btl_get(plugin_context(), endpoint, callback.local, size, address, key_of(request),
                                            0, &request->completion));
}

static int put(mca_btl_base_module_t *btl, peer_t *peer, void *local, uint64_t address, handle_t *local_handle,
               handle_t *remote, size_t size, int flags, int order, mca_btl_base_rdma_completion_fn_t function,
               void *context, void *data)
{
    (void)btl, (void)flags, (void)order;
    return transfer(true, (struct callback){function, peer, local, local_handle, context, data}, address, remote, size);
}

static int get(mca_btl_base_module_t *btl, peer_t *peer, void *local, uint64_t address, handle_t *local_handle,
               handle_t *remote, size_t size, int flags, int order, mca_btl_base_rdma_completion_fn_t function,
               void *context, void *data)
{
    (void)btl, (void)flags, (void)order;
    return transfer(false, (struct callback){function, peer, local, local_handle, context, data}, address, remote,
                    size);
}

static size_t width_of(int flags)
{
    return flags & MCA_BTL_ATOMIC_FLAG_32BIT ? sizeof(uint32_t) : sizeof(uint64_t);
}

static enum btl_type type_of(int flags)
{
    if (flags & MCA_BTL_ATOMIC_FLAG_FLOAT)
        return flags & MCA_BTL_ATOMIC_FLAG_32BIT ? BTL_FLOAT : BTL_DOUBLE;
    return flags & MCA_BTL_ATOMIC_FLAG_32BIT ? BTL_INT32 : BTL_INT64;
}

/* Finds the library's operation for Open MPI's, or returns false. osc asks even for operations that the BTL never
 * advertised, and does a refused one itself, under a lock. The BTL interface does not say whether an integer is signed,
 * so we accept minimum and maximum only for floats. */
static bool translate(mca_btl_base_atomic_op_t theirs, int flags, enum btl_op *ours)
{
    static const struct {
        mca_btl_base_atomic_op_t theirs;
        enum btl_op ours;
    } table[] = {{MCA_BTL_ATOMIC_ADD, BTL_ADD}, {MCA_BTL_ATOMIC_AND, BTL_AND},   {MCA_BTL_ATOMIC_OR, BTL_OR},
                 {MCA_BTL_ATOMIC_XOR, BTL_XOR}, {MCA_BTL_ATOMIC_SWAP, BTL_SWAP}, {MCA_BTL_ATOMIC_MIN, BTL_MIN},
                 {MCA_BTL_ATOMIC_MAX, BTL_MAX}};
    for (size_t i = 0; i < sizeof table / sizeof *table; i++) {
        *ours = table[i].ours;
        if (table[i].theirs == theirs)
            return (*ours != BTL_MIN && *ours != BTL_MAX) || (flags & MCA_BTL_ATOMIC_FLAG_FLOAT);
    }
    return false;
}

static int fetch_and_op(mca_btl_base_module_t *btl, peer_t *peer, void *local, uint64_t address, handle_t *local_handle,
                        handle_t *remote, mca_btl_base_atomic_op_t op, uint64_t operand, int flags, int order,
                        mca_btl_base_rdma_completion_fn_t function, void *context, void *data)
{
    enum btl_op ours;
    (void)btl, (void)order;
    if (!translate(op, flags, &ours) || address % width_of(flags))
        return OPAL_ERR_NOT_SUPPORTED;
    struct request *request = begin_request((struct callback){function, peer, local, local_handle, context, data},
                                            remote, address, width_of(flags));
    if (!request)
        return OPAL_ERR_OUT_OF_RESOURCE;
    /* osc releases a lock with an atomic that fetches nothing, and may then return to the program without a progress
     * call. Such an atomic must therefore leave at once. */
    return posted(request, btl_atomic(plugin_context(), peer->endpoint, ours, type_of(flags), &operand, local, address,
                                      key_of(request), local ? 0 : BTL_NOW, &request->completion));
}

static int op_alone(mca_btl_base_module_t *btl, peer_t *peer, uint64_t address, handle_t *remote,
                    mca_btl_base_atomic_op_t op, uint64_t operand, int flags, int order,
                    mca_btl_base_rdma_completion_fn_t function, void *context, void *data)
{
    return fetch_and_op(btl, peer, NULL, address, NULL, remote, op, operand, flags, order, function, context, data);
}

static int compare_swap(mca_btl_base_module_t *btl, peer_t *peer, void *local, uint64_t address, handle_t *local_handle,
                        handle_t *remote, uint64_t expected, uint64_t desired, int flags, int order,
                        mca_btl_base_rdma_completion_fn_t function, void *context, void *data)
{
    (void)btl, (void)order;
    if (address % width_of(flags))
        return OPAL_ERR_NOT_SUPPORTED;
    struct request *request = begin_request((struct callback){function, peer, local, local_handle, context, data},
                                            remote, address, width_of(flags));
    if (!request)
        return OPAL_ERR_OUT_OF_RESOURCE;
    return posted(request,
                  btl_compare_swap(plugin_context(), peer->endpoint, type_of(flags & MCA_BTL_ATOMIC_FLAG_32BIT),
                                   &expected, &desired, local, address, key_of(request), 0, &request->completion));
}

/* Waits for every one-sided operation. osc calls this in a loop without opal_progress, so it must make progress itself.
 * It avoids btl_flush, which would also wait for ranks to which we only sent messages. */
static int flush(mca_btl_base_module_t *btl, peer_t *peer)
{
    (void)btl, (void)peer;
    for (;;) {
        int events = plugin_progress();
        if (atomic_load(&in_flight) == 0)
            return OPAL_SUCCESS;
        if (events == 0 && opal_progress_yield_when_idle)
            sched_yield();
    }
}

void one_sided_fill(mca_btl_base_module_t *btl)
{
    btl->btl_atomic_flags = MCA_BTL_ATOMIC_SUPPORTS_ADD | MCA_BTL_ATOMIC_SUPPORTS_AND | MCA_BTL_ATOMIC_SUPPORTS_OR |
                            MCA_BTL_ATOMIC_SUPPORTS_XOR | MCA_BTL_ATOMIC_SUPPORTS_SWAP | MCA_BTL_ATOMIC_SUPPORTS_CSWAP |
                            MCA_BTL_ATOMIC_SUPPORTS_32BIT | MCA_BTL_ATOMIC_SUPPORTS_FLOAT;
    btl->btl_put_limit = btl->btl_get_limit = SIZE_MAX;
    /* The library registers local buffers when it needs to, so Open MPI never has to. */
    btl->btl_put_local_registration_threshold = btl->btl_get_local_registration_threshold = SIZE_MAX;
    btl->btl_register_mem = register_memory;
    btl->btl_deregister_mem = deregister_memory;
    btl->btl_put = put;
    btl->btl_get = get;
    btl->btl_atomic_op = op_alone;
    btl->btl_atomic_fop = fetch_and_op;
    btl->btl_atomic_cswap = compare_swap;
    btl->btl_flush = flush;
}

void one_sided_close(void)
{
    while (spare_requests) {
        struct request *request = spare_requests;
        spare_requests = request->next;
        free(request);
    }
}
