#include "base/gate.h"
#include "base/util.h"
#include <pthread.h>

static pthread_rwlock_t gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static _Thread_local unsigned depth;
static _Thread_local unsigned shuts; /* the fork handlers may be registered twice */
static atomic_bool is_ending;

/* A handler that forks or exits on the background thread is inside already, and must not wait for itself. */
static void shut(void)
{
    if (shuts++ == 0 && !depth)
        pthread_rwlock_wrlock(&gate);
}

static void reopen(void)
{
    if (--shuts == 0 && !depth)
        pthread_rwlock_unlock(&gate);
}

static void renew_in_child(void)
{
    gate = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    shuts = 0;
    if (depth)
        pthread_rwlock_rdlock(&gate);
}

__attribute__((constructor)) void gate_mind_forks(void)
{
    pthread_atfork(shut, reopen, renew_in_child);
}

__attribute__((destructor)) static void mind_exit(void)
{
    shut();
    atomic_store(&is_ending, true);
    reopen();
}

void gate_enter(void)
{
    if (depth++ == 0)
        pthread_rwlock_rdlock(&gate);
}

void gate_leave(void)
{
    if (--depth == 0)
        pthread_rwlock_unlock(&gate);
}

bool process_is_ending(void)
{
    return load_relaxed(&is_ending);
}
