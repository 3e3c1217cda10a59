#include "base/log.h"
#include "base/host.h"
#include <btl/module.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

const char *const log_level_names[] = {"off", "error", "warn", "info", "debug", NULL};

static _Atomic enum log_level threshold;

/* The lock is held while the handler runs, so that none is running once another has been set. */
static struct {
    pthread_rwlock_t lock;
    btl_log_handler function;
    void *data;
} handler = {.lock = PTHREAD_RWLOCK_INITIALIZER};

void btl_set_log_handler(btl_log_handler function, void *data)
{
    pthread_rwlock_wrlock(&handler.lock);
    handler.function = function;
    handler.data = data;
    pthread_rwlock_unlock(&handler.lock);
}

void log_set_level(enum log_level level)
{
    store_relaxed(&threshold, level);
}

void log_print(enum log_level level, const char *format, ...)
{
    if (level > load_relaxed(&threshold))
        return;
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    int state = cancellation_hold();
    pthread_rwlock_rdlock(&handler.lock);
    if (handler.function)
        handler.function((enum btl_log_level)level, text, handler.data);
    else
        fprintf(stderr, "btlofi[%d] %s: %s\n", getpid(), log_level_names[level], text);
    pthread_rwlock_unlock(&handler.lock);
    cancellation_resume(state);
}
