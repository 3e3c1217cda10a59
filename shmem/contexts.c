/* Contexts, fence and quiet. */
#include "contexts.h"

#include <pthread.h>
#include <utlist.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct btlshmem_context *contexts;

/* A context of the library's has its own connections, which pays only for threads that reach other hosts. Sharing the
 * job's is always correct, so we also do that once the library has no more. None is private, so that other
 * threads' waits can serve it. */
int context_create(shmem_team_t team, const int *members, int size, long options, shmem_ctx_t *ctx)
{
    if (options & ~(SHMEM_CTX_SERIALIZED | SHMEM_CTX_PRIVATE | SHMEM_CTX_NOSTORE) || !(*ctx = malloc(sizeof **ctx)))
        return 1;
    **ctx = (struct btlshmem_context){.team = team, .members = members, .size = size};
    if (runtime.thread_level != SHMEM_THREAD_MULTIPLE || runtime.all_are_near ||
        btl_context_create(runtime.info.module, BTL_CONTEXT_SHARED, &(*ctx)->context) < 0)
        (*ctx)->context = runtime.info.context;
    pthread_mutex_lock(&mutex);
    DL_APPEND(contexts, *ctx);
    pthread_mutex_unlock(&mutex);
    return 0;
}

/* The mutex is held. */
static void destroy(shmem_ctx_t ctx)
{
    DL_DELETE(contexts, ctx);
    must(ctx->context == runtime.info.context ? btl_flush(ctx->context, NULL) : btl_context_destroy(ctx->context));
    free(ctx);
}

void contexts_destroy(shmem_team_t team)
{
    shmem_ctx_t ctx, following;
    pthread_mutex_lock(&mutex);
    DL_FOREACH_SAFE(contexts, ctx, following)
        if (team == SHMEM_TEAM_INVALID || ctx->team == team)
            destroy(ctx);
    pthread_mutex_unlock(&mutex);
}

void refuse_pe(const char *call, shmem_ctx_t ctx, int pe)
{
    enter(call);
    if (!ctx)
        die("the context is SHMEM_CTX_INVALID");
    die("there is no PE %d among the %d of the context's team", pe, ctx->size);
}

DEFINE(void, ctx_destroy, (shmem_ctx_t ctx))
{
    if (!ctx || is_exiting_thread)
        return;
    quiet(CALL, ctx);
    enter(CALL);
    if (ctx == SHMEM_CTX_DEFAULT)
        die("SHMEM_CTX_DEFAULT cannot be destroyed");
    pthread_mutex_lock(&mutex);
    destroy(ctx);
    pthread_mutex_unlock(&mutex);
}

DEFINE(int, ctx_get_team, (shmem_ctx_t ctx, shmem_team_t *team))
{
    *team = !ctx ? SHMEM_TEAM_INVALID : ctx == SHMEM_CTX_DEFAULT ? SHMEM_TEAM_WORLD : ctx->team;
    return !ctx;
}

static NOINLINE void quiet_far(const char *call, shmem_ctx_t ctx, int pe)
{
    if (is_exiting_thread)
        return;
    enter(call);
    must(btl_window_quiet(context_of(ctx), runtime.heap.window, pe));
}

void quiet(const char *call, shmem_ctx_t ctx)
{
    atomic_thread_fence(memory_order_seq_cst);
    if (!runtime.all_are_near && ctx)
        quiet_far(call, ctx, BTL_ANY_RANK);
}

static void fence(const char *call, shmem_ctx_t ctx)
{
    atomic_thread_fence(memory_order_acq_rel);
    if (runtime.all_are_near || !ctx || is_exiting_thread)
        return;
    int status;
    enter(call);
    while ((status = btl_window_fence(context_of(ctx), runtime.heap.window, BTL_ANY_RANK)) == -EAGAIN)
        must(btl_progress(context_of(ctx)));
    must(status);
}

DEFINE(void, quiet, (void))
{
    quiet(CALL, SHMEM_CTX_DEFAULT);
}

DEFINE(void, ctx_quiet, (shmem_ctx_t ctx))
{
    quiet(CALL, ctx);
}

DEFINE(void, fence, (void))
{
    fence(CALL, SHMEM_CTX_DEFAULT);
}

DEFINE(void, ctx_fence, (shmem_ctx_t ctx))
{
    fence(CALL, ctx);
}

static void quiet_some(const char *call, shmem_ctx_t ctx, const int *pes, size_t count)
{
    atomic_thread_fence(memory_order_seq_cst);
    for (size_t i = 0; i < count && ctx && !runtime.all_are_near; i++)
        quiet_far(call, ctx, world_pe(call, ctx, pes[i]));
}

DEFINE_BOTH(void, pe_quiet, (const int *target_pes, size_t npes), quiet_some(CALL, ctx, target_pes, npes))
