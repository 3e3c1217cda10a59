/* The public calls that name a module and are carried out by one of its parts. */
#include "module/module.h"

int btl_get_address(btl_module *module, struct btl_address *address)
{
    REQUIRE_GIVEN(module);
    REQUIRE_GIVEN(address);
    const struct address *ours = &module->node.peers.self->address;
    *address = (struct btl_address){ours, ours->size};
    return 0;
}

/* A batch goes on after an error, and reports its first. */
static void note_result(struct setback *first, int *results, size_t index, int status)
{
    if (results)
        results[index] = status;
    if (status < 0 && !first->status)
        setback_keep(first, fail(status, "entry %zu: %s", index, error_cause()), 0);
}

int btl_add_procs(btl_module *module, size_t count, const struct btl_address *addresses, btl_endpoint **endpoints,
                  int *results)
{
    REQUIRE_GIVEN(module);
    REQUIRE(addresses || !count, "addresses is NULL");
    REQUIRE(endpoints || !count, "endpoints is NULL");
    struct setback first = {0};
    for (size_t i = 0; i < count; i++)
        note_result(&first, results, i,
                    peers_add(&module->node.peers, addresses[i].bytes, addresses[i].size, &endpoints[i]));
    return first.status ? blame(setback_take(&first)) : 0;
}

static int delete_proc(struct peers *peers, btl_endpoint *endpoint)
{
    if (!endpoint || endpoint->peers != peers)
        return fail(-EINVAL, "the endpoint is %s", endpoint ? "another module's" : "NULL");
    if (endpoint == peers->self)
        return fail(-EINVAL, "a module cannot delete itself");
    /* Until the batch is over, since it may name an endpoint twice. */
    endpoint_hold(endpoint);
    peers_delete(endpoint);
    return 0;
}

int btl_delete_procs(btl_module *module, size_t count, btl_endpoint *const *endpoints, int *results)
{
    REQUIRE_GIVEN(module);
    REQUIRE(endpoints || !count, "endpoints is NULL");
    struct peers *peers = &module->node.peers;
    struct setback first = {0};
    for (size_t i = 0; i < count; i++)
        note_result(&first, results, i, delete_proc(peers, endpoints[i]));
    for (size_t i = 0; i < count; i++)
        if (endpoints[i] && endpoints[i]->peers == peers && endpoints[i] != peers->self)
            endpoint_release(endpoints[i]);
    return first.status ? blame(setback_take(&first)) : 0;
}

btl_endpoint *btl_self(btl_module *module)
{
    if (module)
        return module->node.peers.self;
    blame(fail(-EINVAL, "module is NULL"));
    return NULL;
}

static int set_handler(btl_module *module, unsigned tag, btl_handler handler, void *data, bool announces)
{
    if (!module)
        return fail(-EINVAL, "module is NULL");
    if (tag >= BTL_TAGS)
        return fail(-EINVAL, "the tag is %u, but must be below %d", tag, BTL_TAGS);
    module->node.handlers[tag] = (struct handler){handler, data};
    module->node.announces[tag] = announces;
    return 0;
}

int btl_set_handler(btl_module *module, unsigned tag, btl_handler handler, void *data)
{
    return blame(set_handler(module, tag, handler, data, false));
}

int btl_set_announce_handler(btl_module *module, unsigned tag, btl_handler handler, void *data)
{
    return blame(set_handler(module, tag, handler, data, true));
}

int btl_set_error_handler(btl_module *module, btl_error_handler handler, void *data)
{
    REQUIRE_GIVEN(module);
    struct node *node = &module->node;
    guard_take(&node->peers.guard);
    node->error_handler.function = handler;
    node->error_handler.data = data;
    guard_leave(&node->peers.guard);
    return 0;
}

int btl_register(btl_module *module, void *address, size_t size, unsigned access, btl_region **region)
{
    REQUIRE_GIVEN(module);
    REQUIRE_GIVEN(region);
    REQUIRE(address || !size, "address is NULL");
    return blame(region_register(&module->node.registry, address, size, access, region));
}

int btl_allocate(btl_module *module, size_t size, unsigned access, void **address, btl_region **region)
{
    REQUIRE_GIVEN(module);
    REQUIRE_GIVEN(address);
    REQUIRE_GIVEN(region);
    int status = region_allocate(&module->node.registry, size, access, region);
    if (status == 0)
        *address = (void *)(uintptr_t)(*region)->key.base;
    return blame(status);
}

btl_context *btl_context_current(btl_module *module)
{
    btl_context *context = likely(module) ? pool_current(&module->pool) : NULL;
    if (unlikely(!context))
        blame(module ? -ENOMEM : fail(-EINVAL, "module is NULL"));
    return context;
}

int btl_context_create(btl_module *module, enum btl_context_kind kind, btl_context **context)
{
    REQUIRE_GIVEN(module);
    REQUIRE_GIVEN(context);
    REQUIRE(kind == BTL_CONTEXT_SHARED || kind == BTL_CONTEXT_PRIVATE, "kind is not in enum btl_context_kind");
    return blame(pool_create_context(&module->pool, kind, context));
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
        events += context_turn(context, context->hub.depth ? TURN_HANDLERS : turn, &moved);
        if (status == 0 && turn && context->hub.unheard.status)
            status = setback_take(&context->hub.unheard);
        lock_leave(&context->lock, hold);
    }
    return status < 0 ? blame(status) : events;
}

int btl_module_flush(btl_module *module, btl_endpoint *endpoint)
{
    REQUIRE_GIVEN(module);
    /* Two threads would each hold one context and wait for the other. */
    if (module->node.threads && load_acquire(&module->pool.count) > 1 && pool_is_calling_back(&module->pool))
        return blame(fail(-EDEADLK, "a handler or callback cannot flush other contexts than its own"));
    struct setback first = {0};
    if (endpoint)
        endpoint_hold(endpoint); /* a handler may delete it between two contexts */
    for (unsigned i = 0; i < load_acquire(&module->pool.count); i++) {
        struct btl_context *context = module->pool.contexts[i];
        /* Counted as a user, so that a spare is not made private meanwhile. */
        guard_take(&module->pool.guard);
        bool open = load_acquire(&context->use) != CONTEXT_PRIVATE;
        context->flushers += open;
        guard_leave(&module->pool.guard);
        if (!open)
            continue;
        int status = context_flush(context, endpoint, NEVER);
        if (status < 0 && !first.status)
            setback_keep(&first, status, 0);
        guard_take(&module->pool.guard);
        context->flushers--;
        guard_leave(&module->pool.guard);
    }
    if (endpoint)
        endpoint_release(endpoint);
    return first.status ? blame(setback_take(&first)) : 0;
}
