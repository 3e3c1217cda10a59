/* A module's contexts. They last until close; one that is given back waits as a spare. */
#include "base/host.h"
#include "context/context.h"

static void free_context(struct btl_context *context)
{
    connections_close(&context->worker);
    sleeper_close(&context->sleeper);
    close_descriptor(&context->watchdog.timer);
    news_close(&context->news);
    lock_destroy(&context->lock);
    pages_free(context, sizeof *context);
}

int pool_grow(struct pool *pool, enum context_use use, struct btl_context **grown)
{
    unsigned index = load_relaxed(&pool->count);
    if (index && pool->contexts[0]->worker.closing)
        return fail(-ESHUTDOWN, "the module is closing");
    if (index == LINK_MAX_PORTS)
        return fail(-EMFILE, "a module has at most %d contexts; destroy one, or share them", LINK_MAX_PORTS);
    struct btl_context *context = pages_allocate(sizeof *context);
    if (!context)
        return fail_memory();
    lock_init(&context->lock, pool->shared->threads);
    context->pool = pool;
    context->use = use;
    context->watches[false] = context->watches[true] = (struct watches){.epoll = -1, .due = NEVER};
    context->watchdog.timer = -1;
    context->checked_at = clock_now();
    int cancellation = cancellation_hold();
    int status = sleeper_open(&context->sleeper);
    if (status == 0)
        status = watchdog_open(&context->watchdog, &pool->shared->params);
    if (status == 0)
        status = worker_open(&context->worker, pool->shared, index);
    if (status < 0) {
        status = error_check_descriptors(status);
        worker_close_ports(&context->worker);
        free_context(context);
    }
    cancellation_resume(cancellation);
    if (status < 0)
        return status;
    watchdog_feed(context, clock_now(), 0);
    *grown = pool->contexts[index] = context;
    store_release(&pool->count, index + 1);
    background_look_again(pool);
    return 0;
}

int context_open_ports(struct btl_context *context)
{
    struct link_port *const *port = &context->worker.ports.of[LINK_FABRIC];
    enum hold hold = lock_take(&context->lock);
    int before = *port ? (*port)->descriptor : -1, status = worker_open_ports(&context->worker);
    if (status == 0 && *port && (*port)->descriptor >= 0 && (*port)->descriptor != before &&
        context_extend_descriptor(context, (*port)->descriptor) < 0)
        status = fail_errno("epoll_ctl");
    context_rouse(context, false);
    lock_leave(&context->lock, hold);
    return status;
}

static int open_ports_of(struct worker *worker)
{
    return context_open_ports(CONTAINER_OF(worker, struct btl_context, worker));
}

int pool_open(struct pool *pool, struct shared_state *shared, bool one_thread)
{
    struct btl_context *context;
    int status = 0;
    pool->shared = shared;
    pool->one_thread = one_thread;
    pool->core_quota = host_core_quota();
    shared->upcalls.open_ports = open_ports_of;
    guard_init(&pool->guard, shared->threads);
    for (size_t i = 0; i < shared->params.receivers && status == 0; i++)
        status = pool_grow(pool, CONTEXT_POOLED, &context);
    return status;
}

/* Returns whether there were any, since a callback may finish another completion on any context. */
static bool finish_completions(struct pool *pool)
{
    bool any = false;
    for (unsigned i = 0; i < load_relaxed(&pool->count); i++) {
        struct worker *worker = &pool->contexts[i]->worker;
        any |= finished_of(worker)->inner.first || finished_of(worker)->programs.first;
        completions_finish(worker, &finished_of(worker)->inner);
        completions_finish(worker, &finished_of(worker)->programs);
    }
    return any;
}

int pool_close(struct pool *pool)
{
    unsigned count = load_relaxed(&pool->count);
    struct saved_error first = {0};
    for (unsigned i = count; i-- > 0;) {
        worker_close_ports(&pool->contexts[i]->worker);
        store_relaxed(&pool->contexts[i]->turning, this_thread()); /* the callbacks below must not close again */
    }
    for (unsigned i = 0; i < count; i++) {
        context_end_watches(pool->contexts[i]);
        connections_abandon(&pool->contexts[i]->worker);
    }
    for (unsigned i = 0; i < count; i++)
        error_save_first(&first, worker_take_flush_error(&pool->contexts[i]->worker, NULL));
    while (finish_completions(pool))
        continue;
    for (unsigned i = 0; i < count; i++)
        free_context(pool->contexts[i]);
    return error_take(&first);
}

enum hold context_visit(struct btl_context *context)
{
    if (load_relaxed(&context->use) == CONTEXT_PRIVATE)
        return HOLD_NONE;
    enum hold hold = context->worker.shared->threads ? lock_try(&context->lock) : HOLD_FREE;
    if (hold != HOLD_NONE && load_relaxed(&context->use) == CONTEXT_PRIVATE) {
        lock_leave(&context->lock, hold);
        return HOLD_NONE;
    }
    return hold;
}

enum hold context_visit_patiently(struct btl_context *context)
{
    enum { TRIES = 200 };
    struct timespec pause = timespec_of(MILLISECOND);
    enum hold hold = context->worker.shared->threads ? context_visit(context) : HOLD_FREE;
    for (int i = 0; i < TRIES && hold == HOLD_NONE && load_relaxed(&context->use) != CONTEXT_PRIVATE; i++) {
        nanosleep(&pause, NULL);
        hold = context_visit(context);
    }
    return hold;
}

/* The caller holds the pool's guard. So the context's lock is only tried: a handler that runs under it may be waiting
 * for that guard. */
static bool claim_spare(struct btl_context *context, enum context_use use)
{
    if (load_relaxed(&context->use) != CONTEXT_SPARE || (use == CONTEXT_PRIVATE && context->flushers))
        return false;
    enum hold hold = context_visit(context);
    if (hold == HOLD_NONE)
        return false;
    bool idle = context->worker.turn.depth == 0;
    if (idle)
        store_relaxed(&context->use, use);
    lock_leave(&context->lock, hold);
    return idle;
}

/* The background thread serves a private context too, so with one the lock stays, and is biased toward its user. */
static void set_private(struct btl_context *context, bool is_private)
{
    const struct shared_state *shared = context->worker.shared;
    if (shared->params.progress_thread)
        lock_follow_user(&context->lock, is_private);
    else
        lock_set_needed(&context->lock, shared->threads && !is_private);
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
        set_private(context, true);
    *created = context;
    return 0;
}

int pool_flush(struct pool *pool, struct btl_endpoint *endpoint)
{
    struct saved_error first = {0};
    for (unsigned i = 0; i < load_acquire(&pool->count); i++) {
        struct btl_context *context = pool->contexts[i];
        /* While we are counted as a flusher, a spare context is not made private. */
        guard_take(&pool->guard);
        bool open = load_acquire(&context->use) != CONTEXT_PRIVATE;
        context->flushers += open;
        guard_leave(&pool->guard);
        if (!open)
            continue;
        error_save_first(&first, context_flush(context, endpoint, NEVER));
        guard_take(&pool->guard);
        context->flushers--;
        guard_leave(&pool->guard);
    }
    return error_take(&first);
}

int btl_context_destroy(btl_context *context)
{
    REQUIRE_GIVEN(context);
    enum context_use use = load_relaxed(&context->use);
    REQUIRE(use == CONTEXT_SHARED || use == CONTEXT_PRIVATE, "the context did not come from btl_context_create");
    enum hold hold = lock_take(&context->lock);
    bool nested = context->worker.turn.depth;
    lock_leave(&context->lock, hold);
    if (nested)
        return set_error(fail(-EDEADLK, "a context cannot be destroyed inside its own handler or callback"));
    int status = context_flush(context, NULL, NEVER);
    if (status == -EDEADLK)
        return set_error(status);
    if (use == CONTEXT_PRIVATE)
        set_private(context, false);
    hold = lock_take(&context->lock);
    worker_set_delay(&context->worker, context->worker.shared->params.pack_delay);
    store_release(&context->use, CONTEXT_SPARE);
    lock_leave(&context->lock, hold);
    return set_error(status);
}

void context_announce_change(struct btl_context *context)
{
    struct pool *pool = context->pool;
    worker_notice_changes(&context->worker);
    context_rouse(context, false);
    for (unsigned i = 0; i < load_acquire(&pool->count); i++)
        if (pool->contexts[i] != context)
            context_send_for_waiter(pool->contexts[i]);
    background_look_again(pool);
}
