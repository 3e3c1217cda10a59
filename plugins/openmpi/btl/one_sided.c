/* Put, get and atomics. There is no btl_flush: without it osc counts each window's operations by itself. */
#include "../buffers.h"
#include "parts.h"

/* Open MPI's completion function for an operation, and the arguments to call it with. */
struct callback {
    mca_btl_base_rdma_completion_fn_t function;
    peer_t *peer;
    void *local;
    handle_t *local_handle;
    void *context, *data;
};

/* What an operation does at its target. */
struct access {
    enum { PUT, GET, ATOMIC, COMPARE_SWAP } kind;
    uint64_t address;
    size_t size;
    enum btl_op op;
    enum btl_type type;
    uint64_t operand, expected;
};

struct request {
    struct btl_completion completion;
    struct callback callback;
    handle_t *own_handle; /* registered by us, when osc targets its own rank's memory and gives no handle */
    void *staged;         /* host memory that stands in for a local buffer on a GPU, or NULL */
    size_t result_size;   /* the bytes of `staged` that go to that buffer at the end */
    struct request *next;
};

static mca_btl_base_module_t *module;

/* A free list of requests, used only without threads. With threads it would need a lock, and malloc's per-thread caches
 * do as well. */
static struct request *spare_requests;

static void end_request(struct request *request)
{
    if (request->own_handle)
        module->btl_deregister_mem(module, request->own_handle);
    if (OPAL_UNLIKELY(request->staged))
        free(request->staged);
    if (plugin.only_context && plugin.module) {
        request->next = spare_requests;
        spare_requests = request;
    } else {
        free(request);
    }
}

/* osc would ignore the status of a failed access, or try it again for ever. */
static void fail_job(const char *cause)
{
    char text[640];
    snprintf(text, sizeof text, "a one-sided operation failed: %s", cause);
    plugin_abort(text);
}

static void completed(struct btl_completion *completion)
{
    struct request *request = (struct request *)completion;
    const struct callback *callback = &request->callback;
    if (OPAL_UNLIKELY(request->result_size) && completion->status == 0 && plugin.module)
        buffer_unpack(&opal_datatype_uint1, request->result_size, callback->local,
                      (struct iovec){request->staged, request->result_size});
    if (completion->status && plugin.module)
        fail_job(strerror(-completion->status));
    else if (callback->function && plugin.module)
        callback->function(module, callback->peer, callback->local, callback->local_handle, callback->context,
                           callback->data, OPAL_SUCCESS);
    end_request(request);
}

static ALWAYS_INLINE int post(struct request *request, const struct access *access, const struct key *key)
{
    btl_context *context = current_context();
    btl_endpoint *endpoint = request->callback.peer->endpoint;
    void *local = request->staged ? request->staged : request->callback.local;
    struct btl_completion *done = &request->completion;
    switch (access->kind) {
    case PUT:
        return btl_put(context, endpoint, local, access->size, access->address, key, 0, done);
    case GET:
        return btl_get(context, endpoint, local, access->size, access->address, key, 0, done);
    case ATOMIC:
        /* osc releases a lock with an atomic that fetches nothing, and may then return to the program without a
         * progress call. Such an atomic must therefore leave at once. */
        return btl_atomic(context, endpoint, access->op, access->type, &access->operand, local, access->address, key,
                          local ? 0 : BTL_NOW, done);
    default:
        return btl_compare_swap(context, endpoint, access->type, &access->expected, &access->operand, local,
                                access->address, key, 0, done);
    }
}

static bool is_refusal_of_key(int status)
{
    return status == -EINVAL || status == -EPROTO || status == -ERANGE || status == -EACCES;
}

/* osc/rdma hands us the origin's buffer as the program gave it. Returns false if there is no memory. */
static NOINLINE bool stage(struct request *request, const struct access *access)
{
    if (!(request->staged = malloc(access->size)))
        return false;
    if (access->kind == PUT)
        buffer_pack(&opal_datatype_uint1, access->size, request->callback.local,
                    (struct iovec){request->staged, access->size});
    else
        request->result_size = access->size;
    return true;
}

static int start(struct callback callback, const struct access *access, const handle_t *remote)
{
    struct request *request = spare_requests;
    struct key key;
    if (request)
        spare_requests = request->next;
    else if (!(request = malloc(sizeof *request)))
        return OPAL_ERR_OUT_OF_RESOURCE;
    *request = (struct request){.completion.callback = completed, .callback = callback};
    if (is_on_device(callback.local) && access->size && !stage(request, access)) {
        end_request(request);
        return OPAL_ERR_OUT_OF_RESOURCE;
    }
    if (!remote && callback.peer->endpoint == btl_self(plugin.module))
        remote = request->own_handle = module->btl_register_mem(module, NULL, (void *)(uintptr_t)access->address,
                                                                access->size, MCA_BTL_REG_FLAG_ACCESS_ANY);
    /* The key is copied, so that it cannot change once the library has checked it. See keys.c. */
    int status = post(request, access, remote ? memcpy(&key, remote, module->btl_registration_handle_size) : NULL);
    if (is_refusal_of_key(status) && (status = key_ask(callback.peer, access->address, access->size, &key)) == 0)
        status = post(request, access, &key);
    if (status == 0)
        return OPAL_SUCCESS;
    end_request(request);
    if (status != -EAGAIN && status != -ENOMEM && status != -ENOTSUP)
        fail_job(btl_last_error());
    return opal_code(status);
}

static int put(mca_btl_base_module_t *btl, peer_t *peer, void *local, uint64_t address, handle_t *local_handle,
               handle_t *remote, size_t size, int flags, int order, mca_btl_base_rdma_completion_fn_t function,
               void *context, void *data)
{
    (void)btl, (void)flags, (void)order;
    return start((struct callback){function, peer, local, local_handle, context, data},
                 &(struct access){.kind = PUT, address, size}, remote);
}

static int get(mca_btl_base_module_t *btl, peer_t *peer, void *local, uint64_t address, handle_t *local_handle,
               handle_t *remote, size_t size, int flags, int order, mca_btl_base_rdma_completion_fn_t function,
               void *context, void *data)
{
    (void)btl, (void)flags, (void)order;
    return start((struct callback){function, peer, local, local_handle, context, data},
                 &(struct access){.kind = GET, address, size}, remote);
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
    for (size_t i = 0; i < COUNT_OF(table); i++) {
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
    struct access access = {ATOMIC, address, width_of(flags), .type = type_of(flags), .operand = operand};
    (void)btl, (void)order;
    if (!translate(op, flags, &access.op) || address % access.size)
        return OPAL_ERR_NOT_SUPPORTED;
    return start((struct callback){function, peer, local, local_handle, context, data}, &access, remote);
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
    struct access access = {COMPARE_SWAP,       address,
                            width_of(flags),    .type = type_of(flags & MCA_BTL_ATOMIC_FLAG_32BIT),
                            .operand = desired, .expected = expected};
    (void)btl, (void)order;
    if (address % access.size)
        return OPAL_ERR_NOT_SUPPORTED;
    return start((struct callback){function, peer, local, local_handle, context, data}, &access, remote);
}

void one_sided_fill(mca_btl_base_module_t *btl)
{
    module = btl;
    btl->btl_atomic_flags = MCA_BTL_ATOMIC_SUPPORTS_ADD | MCA_BTL_ATOMIC_SUPPORTS_AND | MCA_BTL_ATOMIC_SUPPORTS_OR |
                            MCA_BTL_ATOMIC_SUPPORTS_XOR | MCA_BTL_ATOMIC_SUPPORTS_SWAP | MCA_BTL_ATOMIC_SUPPORTS_CSWAP |
                            MCA_BTL_ATOMIC_SUPPORTS_32BIT | MCA_BTL_ATOMIC_SUPPORTS_FLOAT;
    btl->btl_put_limit = btl->btl_get_limit = SIZE_MAX;
    /* The library registers local buffers when it needs to, so Open MPI never has to. */
    btl->btl_put_local_registration_threshold = btl->btl_get_local_registration_threshold = SIZE_MAX;
    btl->btl_put = put;
    btl->btl_get = get;
    btl->btl_atomic_op = op_alone;
    btl->btl_atomic_fop = fetch_and_op;
    btl->btl_atomic_cswap = compare_swap;
}

void one_sided_close(void)
{
    while (spare_requests) {
        struct request *request = spare_requests;
        spare_requests = request->next;
        free(request);
    }
}
