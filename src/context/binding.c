/* Binding each thread to a context of the pool, and unbinding it when the thread exits. A thread may outlive the
 * module. */
#include "context/context.h"
#include <stdlib.h>

struct binding {
    uint64_t pool_serial;
    struct btl_context *context;
    struct binding *next;
};

static _Thread_local struct binding *bindings;
static pthread_key_t exit_hook;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t exit_done = PTHREAD_COND_INITIALIZER;
static struct pool *pools;
static uint64_t last_serial;

static struct pool *living_pool(uint64_t serial)
{
    struct pool *pool;
    DL_SEARCH_SCALAR(pools, pool, serial, serial);
    return pool;
}

void forget_closed_pools(void)
{
    pthread_mutex_lock(&mutex);
    for (struct binding **place = &bindings; *place;) {
        struct binding *binding = *place;
        if (living_pool(binding->pool_serial)) {
            place = &binding->next;
        } else {
            *place = binding->next;
            free(binding);
        }
    }
    pthread_mutex_unlock(&mutex);
}

static int check_drained(struct btl_context *context, struct wait *wait)
{
    (void)wait;
    return worker_is_drained(&context->worker) || load_relaxed(&context->pool->closing);
}

/* Sends what the exiting thread has posted. No handler runs, because the thread's own storage may be gone. Other
 * threads send whatever is left after the timeout. */
static void unbind_thread(struct pool *pool, struct btl_context *context)
{
    uint64_t patience = load_relaxed(&context->users) == 1 ? pool->shared->params.close_timeout : 0;
    context_wait(context, &(struct wait){.check = check_drained,
                                         .deadline = clock_now() + patience,
                                         .longest_sleep = MILLISECOND,
                                         .turn = TURN_OWN});
    lock_abandon(&context->lock);
    guard_take(&pool->guard);
    unsigned users = atomic_fetch_sub(&context->users, 1) - 1;
    lock_set_contended(&context->lock, users > 1);
    if (users == 0)
        store_relaxed(&context->attended_at, 0);
    guard_leave(&pool->guard);
}

static void on_thread_exit(void *unused)
{
    (void)unused;
    while (bindings) {
        struct binding binding = *bindings;
        free(bindings);
        bindings = binding.next;
        pthread_mutex_lock(&mutex);
        struct pool *pool = living_pool(binding.pool_serial);
        if (pool)
            pool->exiting++;
        pthread_mutex_unlock(&mutex);
        if (!pool)
            continue;
        unbind_thread(pool, binding.context);
        pthread_mutex_lock(&mutex);
        pool->exiting--;
        pthread_cond_broadcast(&exit_done);
        pthread_mutex_unlock(&mutex);
    }
}

/* A forked child has none of its parent's modules. */
static void start_afresh(void)
{
    mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    exit_done = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    pools = NULL;
}

static void install_hooks(void)
{
    pthread_key_create(&exit_hook, on_thread_exit);
    pthread_atfork(NULL, NULL, start_afresh);
}

void pool_start_binding(struct pool *pool)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_hooks);
    pthread_mutex_lock(&mutex);
    pool->serial = ++last_serial;
    DL_APPEND(pools, pool);
    pthread_mutex_unlock(&mutex);
}

void pool_stop_binding(struct pool *pool)
{
    store_relaxed(&pool->closing, true);
    pthread_mutex_lock(&mutex);
    if (living_pool(pool->serial))
        DL_DELETE(pools, pool);
    while (pool->exiting)
        pthread_cond_wait(&exit_done, &mutex);
    pthread_mutex_unlock(&mutex);
}

/* Takes an unused context, receivers first; or a new one; or else the least crowded. */
static struct btl_context *choose(struct pool *pool)
{
    struct btl_context *best = pool->contexts[0];
    size_t pooled = 0;
    for (unsigned i = 0; i < load_relaxed(&pool->count) && !pool->one_thread; i++) {
        struct btl_context *context = pool->contexts[i];
        if (load_relaxed(&context->use) != CONTEXT_POOLED)
            continue;
        pooled++;
        if (load_relaxed(&context->users) < load_relaxed(&best->users))
            best = context;
    }
    if (load_relaxed(&best->users) && !pool->one_thread && pooled < pool->shared->params.contexts &&
        !load_relaxed(&pool->closing))
        pool_grow(pool, CONTEXT_POOLED, &best);
    return best;
}

static COLD struct btl_context *bind_thread(struct pool *pool, struct btl_context *wanted)
{
    forget_closed_pools();
    struct binding *binding = malloc(sizeof *binding);
    if (!binding || pthread_setspecific(exit_hook, binding) != 0) {
        free(binding);
        error_state("memory has run out");
        return NULL;
    }
    guard_take(&pool->guard);
    struct btl_context *context = wanted && !pool->one_thread ? wanted : choose(pool);
    unsigned others = atomic_fetch_add(&context->users, 1);
    lock_set_contended(&context->lock, others > 0);
    if (others == 0)
        lock_adopt(&context->lock);
    store_relaxed(&context->attended_at, clock_now());
    guard_leave(&pool->guard);
    *binding = (struct binding){pool->serial, context, bindings};
    bindings = binding;
    return context;
}

bool pool_has_one_user(const struct pool *pool)
{
    unsigned others = 0;
    for (unsigned i = 0; i < load_acquire(&pool->count); i++) {
        enum context_use use = load_relaxed(&pool->contexts[i]->use);
        others += use == CONTEXT_SHARED || use == CONTEXT_PRIVATE ? 1 : load_relaxed(&pool->contexts[i]->users);
    }
    for (const struct binding *binding = bindings; binding; binding = binding->next)
        others -= binding->pool_serial == pool->serial;
    return pool->one_thread || others == 0;
}

struct btl_context *pool_bind(struct pool *pool, struct btl_context *wanted)
{
    if (!pool->shared->threads)
        return pool->contexts[0];
    for (const struct binding *binding = bindings; binding; binding = binding->next)
        if (likely(binding->pool_serial == pool->serial))
            return binding->context;
    return bind_thread(pool, wanted);
}
