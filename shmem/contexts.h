/* Contexts, and the order and completion of their operations. */
#pragma once
#include "runtime.h"

struct btlshmem_context {
    btl_context *context; /* its own, or the job's */
    shmem_team_t team;
    const int *members; /* the team's PEs, by their numbers in the world */
    int size;
    struct btlshmem_context *prev, *next;
};

/* `members` must outlast the context. Returns nonzero for unknown options. */
int context_create(shmem_team_t team, const int *members, int size, long options, shmem_ctx_t *ctx);
/* Destroys the contexts of a team, or with SHMEM_TEAM_INVALID all. */
void contexts_destroy(shmem_team_t team);

COLD _Noreturn void refuse_pe(const char *call, shmem_ctx_t ctx, int pe);

/* Gives the number in the world of a PE of the context's team. */
static ALWAYS_INLINE int world_pe(const char *call, shmem_ctx_t ctx, int pe)
{
    if (ctx == SHMEM_CTX_DEFAULT)
        return pe;
    if (unlikely(!ctx || (unsigned)pe >= (unsigned)ctx->size))
        refuse_pe(call, ctx, pe);
    return ctx->members[pe];
}

static inline btl_context *context_of(shmem_ctx_t ctx)
{
    return ctx == SHMEM_CTX_DEFAULT ? runtime.info.context : ctx->context;
}

void quiet(const char *call, shmem_ctx_t ctx);
