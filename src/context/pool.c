/* A module's contexts. They last until close; one that is given back waits as a spare. */
#include "base/host.h"
#include "context/context.h"

static void free_context(struct btl_context *context)
{
    hub_close(&context->hub);
    sleeper_close(&context->sleeper);
    lock_destroy(&context->lock);
    pages_free(context, sizeof *context);
}

int pool_grow(struct pool *pool, enum context_use use, struct btl_context **grown)
{
    unsigned index = load_relaxed(&pool->count);
    if (index == LINK_MAX_PORTS)
        return fail(-EMFILE, "a module has at most %d contexts; destroy one, or share them", LINK_MAX_PORTS);
    struct btl_context *context = pages_allocate(sizeof *context);
    if (!context)
        return fail_memory();
    lock_init(&context->lock, pool->node->threads);
    context->pool = pool;
    context->use = use;
    context->fabric_is_live = !pool->node->links[LINK_LOCAL];
    context->watched_at = clock_coarse();
    int status = sleeper_open(&context->sleeper);
    if (status == 0)
        status = hub_open(&context->hub, pool->node, index);
    if (status < 0) {
        hub_close_ports(&context->hub);
        free_context(context);
        return status;
    }
    *grown = pool->contexts[index] = context;
    store_release(&pool->count, index + 1);
    return 0;
}

int pool_open(struct pool *pool, struct node *node, bool one_thread)
{
    struct btl_context *context;
    int status = 0;
    pool->node = node;
    pool->one_thread = one_thread;
    guard_init(&pool->guard, node->threads);
    for (size_t i = 0; i < node->params.receivers && status == 0; i++)
        status = pool_grow(pool, CONTEXT_POOLED, &context);
    return status;
}

int pool_close(struct pool *pool)
{
    unsigned count = load_relaxed(&pool->count);
    struct setback first = {0};
    for (unsigned i = count; i-- > 0;) {
        pool->contexts[i]->hub.closing = true;
        pool->contexts[i]->hub.depth = 1; /* the callbacks below may make progress, but not handle */
        hub_close_ports(&pool->contexts[i]->hub);
    }
    for (unsigned i = 0; i < count; i++)
        hub_abandon(&pool->contexts[i]->hub);
    for (unsigned i = 0; i < count; i++) {
        struct btl_context *context = pool->contexts[i];
        struct hub *hub = &context->hub;
        int status = hub_take_error(hub, NULL);
        if (status < 0 && !first.status)
            setback_keep(&first, status, 0);
        while (hub->finished_inner.first || hub->finished.first)
            context_finish(context, hub->finished_inner.first ? &hub->finished_inner : &hub->finished);
    }
    for (unsigned i = 0; i < count; i++)
        free_context(pool->contexts[i]);
    return first.status ? setback_take(&first) : 0;
}

enum hold context_visit(struct btl_context *context)
{
    if (load_relaxed(&context->use) == CONTEXT_PRIVATE)
        return HOLD_NONE;
    enum hold hold = context->hub.node->threads ? lock_try(&context->lock) : HOLD_FREE;
    if (hold != HOLD_NONE && load_relaxed(&context->use) == CONTEXT_PRIVATE) {
        lock_leave(&context->lock, hold);
        return HOLD_NONE;
    }
    return hold;
}

/* The caller holds the pool's guard. The lock is tried, not taken: a visitor's handler may be waiting for that guard.
 */
static bool claim_spare(struct btl_context *context, enum context_use use)
{
    if (load_relaxed(&context->use) != CONTEXT_SPARE || (use == CONTEXT_PRIVATE && context->flushers))
        return false;
    enum hold hold = context_visit(context);
    if (hold == HOLD_NONE)
        return false;
    bool idle = context->hub.depth == 0;
    if (idle)
        store_relaxed(&context->use, use);
    lock_leave(&context->lock, hold);
    return idle;
}

int pool_create_context(struct pool *pool, enum btl_context_kind kind, struct btl_context **created)
{
    enum context_use use = kind == BTL_CONTEXT_PRIVATE ? CONTEXT_PRIVATE : CONTEXT_SHARED;
    struct btl_context *context = NULL;
    guard_take(&pool->guard);
    for (unsigned i = 0; i < load_relaxed(&pool->count) && !context; i++)
        if (claim_spare(pool->contexts[i], use))
            context = pool->contexts[i];
    int status = context ? 0 : pool_grow(pool, use, &context);
    guard_leave(&pool->guard);
    if (status < 0)
        return status;
    if (use == CONTEXT_PRIVATE)
        context->lock.needed = false;
    *created = context;
    return 0;
}

int btl_context_destroy(btl_context *context)
{
    REQUIRE_GIVEN(context);
    enum context_use use = load_relaxed(&context->use);
    REQUIRE(use == CONTEXT_SHARED || use == CONTEXT_PRIVATE, "the context did not come from btl_context_create");
    enum hold hold = lock_take(&context->lock);
    bool nested = context->hub.depth;
    lock_leave(&context->lock, hold);
    if (nested)
        return blame(fail(-EDEADLK, "a context cannot be destroyed inside its own handler or callback"));
    int status = context_flush(context, NULL, NEVER);
    if (status == -EDEADLK)
        return blame(status);
    if (use == CONTEXT_PRIVATE)
        context->lock.needed = context->hub.node->threads;
    hold = lock_take(&context->lock);
    store_release(&context->use, CONTEXT_SPARE);
    lock_leave(&context->lock, hold);
    return blame(status);
}
