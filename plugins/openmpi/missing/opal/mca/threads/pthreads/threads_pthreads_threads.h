/* See threads_pthreads_mutex.h. */
#pragma once
#include <sched.h>

static inline void opal_thread_yield(void)
{
    sched_yield();
}
