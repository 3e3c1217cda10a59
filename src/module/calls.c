/* The public calls that name a module and are carried out by one of its parts. */
#include "module/module.h"

/* A batch goes on after an error, and reports its first. */
static void note_result(struct saved_error *first, int *results, size_t index, int status)
{
    if (results)
        results[index] = status;
    if (status < 0)
        error_save_first(first, fail(status, "entry %zu: %s", index, error_cause()));
}

static int add_proc(btl_module *module, struct btl_address address, btl_endpoint **endpoint)
{
    struct peers *peers = &module->shared.peers;
    struct address head;
    bool is_far = peers->address->is_confined && address_read(address.bytes, address.size, &head) == 0 &&
                  address_is_too_narrow(peers->address, address.bytes);
    int status = is_far ? module_open_fabric(module) : 0;
    *endpoint = NULL;
    if (status == 0)
        status = background_start(&module->pool);
    return status < 0 ? status : peers_add(peers, address.bytes, address.size, endpoint);
}

int btl_add_procs(btl_module *module, size_t count, const struct btl_address *addresses, btl_endpoint **endpoints,
                  int *results)
{
    REQUIRE_GIVEN(module);
    REQUIRE(addresses || !count, "addresses is NULL");
    REQUIRE(endpoints || !count, "endpoints is NULL");
    struct saved_error first = {0};
    for (size_t i = 0; i < count; i++)
        note_result(&first, results, i, add_proc(module, addresses[i], &endpoints[i]));
    return set_error(error_take(&first));
}

static int delete_proc(struct peers *peers, btl_endpoint *endpoint)
{
    if (!endpoint || endpoint->peers != peers)
        return fail(-EINVAL, "the endpoint is %s", endpoint ? "another module's" : "NULL");
    if (endpoint == peers->self)
        return fail(-EINVAL, "a module cannot delete itself");
    /* The endpoint is held until the batch is over, since the batch may name it twice. */
    endpoint_hold(endpoint);
    peers_delete(endpoint);
    return 0;
}

int btl_delete_procs(btl_module *module, size_t count, btl_endpoint *const *endpoints, int *results)
{
    REQUIRE_GIVEN(module);
    REQUIRE(endpoints || !count, "endpoints is NULL");
    struct peers *peers = &module->shared.peers;
    struct saved_error first = {0};
    for (size_t i = 0; i < count; i++)
        note_result(&first, results, i, delete_proc(peers, endpoints[i]));
    for (size_t i = 0; i < count; i++)
        if (endpoints[i] && endpoints[i]->peers == peers && endpoints[i] != peers->self)
            endpoint_release(endpoints[i]);
    return set_error(error_take(&first));
}

btl_endpoint *btl_self(btl_module *module)
{
    if (module)
        return module->shared.peers.self;
    set_error(fail(-EINVAL, "module is NULL"));
    return NULL;
}

static int set_handler(btl_module *module, unsigned tag, btl_handler handler, void *data, bool announces)
{
    if (!module)
        return fail(-EINVAL, "module is NULL");
    if (tag >= BTL_TAGS)
        return fail(-EINVAL, "the tag is %u, but must be below %d", tag, BTL_TAGS);
    shared_set_handler(&module->shared, tag, (struct handler){handler, data}, announces);
    return 0;
}

int btl_set_handler(btl_module *module, unsigned tag, btl_handler handler, void *data)
{
    return set_error(set_handler(module, tag, handler, data, false));
}

int btl_set_announce_handler(btl_module *module, unsigned tag, btl_handler handler, void *data)
{
    return set_error(set_handler(module, tag, handler, data, true));
}

int btl_set_error_handler(btl_module *module, btl_error_handler handler, void *data)
{
    REQUIRE_GIVEN(module);
    peers_set_error_handler(&module->shared.peers, (struct error_handler){handler, data});
    return 0;
}

int btl_register(btl_module *module, void *address, size_t size, unsigned access, btl_region **region)
{
    REQUIRE_GIVEN(module);
    REQUIRE_GIVEN(region);
    REQUIRE(address || !size, "address is NULL");
    return set_error(region_register(&module->shared.registry, address, size, access, region));
}

int btl_allocate(btl_module *module, size_t size, unsigned access, void **address, btl_region **region)
{
    REQUIRE_GIVEN(module);
    REQUIRE_GIVEN(address);
    REQUIRE_GIVEN(region);
    int status = region_allocate(&module->shared.registry, size, access, region);
    if (status == 0)
        *address = (void *)(uintptr_t)(*region)->key.base;
    return set_error(status);
}

btl_context *btl_context_current(btl_module *module)
{
    btl_context *context = likely(module) ? pool_current(&module->pool) : NULL;
    if (unlikely(!context))
        set_error(module ? -ENOMEM : fail(-EINVAL, "module is NULL"));
    return context;
}

btl_context *btl_tag_context(btl_module *module)
{
    if (module && pool_current(&module->pool))
        return module->matchers->context;
    set_error(module ? -ENOMEM : fail(-EINVAL, "module is NULL"));
    return NULL;
}

btl_context *btl_tag_context_at(btl_module *module, unsigned index)
{
    if (!module || index >= module->shared.params.receivers)
        set_error(fail(-EINVAL, "%s", module ? "index is not below the parameter receivers" : "module is NULL"));
    else if (pool_bind(&module->pool, module->matchers[index].context))
        return module->matchers[index].context;
    else
        set_error(-ENOMEM);
    return NULL;
}

int btl_context_create(btl_module *module, enum btl_context_kind kind, btl_context **context)
{
    REQUIRE_GIVEN(module);
    REQUIRE_GIVEN(context);
    REQUIRE(kind == BTL_CONTEXT_SHARED || kind == BTL_CONTEXT_PRIVATE, "kind is not in enum btl_context_kind");
    return set_error(pool_create_context(&module->pool, kind, context));
}

int btl_set_routine(btl_module *module, unsigned number, btl_routine routine, void *data)
{
    REQUIRE_GIVEN(module);
    REQUIRE_GIVEN(routine);
    REQUIRE(number < BTL_ROUTINES, "number is not below 16");
    bool is_set = shared_set_routine(&module->shared, number, routine, data);
    return set_error(is_set ? 0 : fail(-EEXIST, "routine %u has been set already", number));
}

int btl_module_progress(btl_module *module)
{
    REQUIRE_GIVEN(module);
    /* A handler of one context must not find itself under a handler of another. */
    unsigned turn = pool_is_calling_back(&module->pool) ? 0 : TURN_HANDLERS, moved = 0;
    int events = 0, status = 0;
    for (unsigned i = 0; i < load_acquire(&module->pool.count); i++) {
        struct btl_context *context = module->pool.contexts[i];
        enum hold hold = context_visit(context);
        if (hold == HOLD_NONE)
            continue;
        events += context_turn(context, TURN_POLLS | (context->worker.turn.depth ? TURN_HANDLERS : turn), &moved);
        if (status == 0 && turn && errors_of(&context->worker)->unreported.status)
            status = worker_take_unreported(&context->worker);
        lock_leave(&context->lock, hold);
    }
    return status < 0 ? set_error(status) : events;
}

int btl_module_flush(btl_module *module, btl_endpoint *endpoint)
{
    REQUIRE_GIVEN(module);
    /* Two threads would each hold one context and wait for the other. */
    if (!module->pool.one_thread && load_acquire(&module->pool.count) > 1 && pool_is_calling_back(&module->pool))
        return set_error(fail(-EDEADLK, "a handler or callback cannot flush other contexts than its own"));
    if (endpoint)
        endpoint_hold(endpoint); /* a handler may delete it between two contexts */
    int status = pool_flush(&module->pool, endpoint);
    if (endpoint)
        endpoint_release(endpoint);
    return set_error(status);
}
