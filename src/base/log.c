#include "base/log.h"
#include "base/host.h"
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

const char *const log_level_names[] = {"off", "error", "warn", "info", "debug", NULL};

static _Atomic enum log_level threshold;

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
    fprintf(stderr, "btlofi[%d] %s: %s\n", getpid(), log_level_names[level], text);
    cancellation_resume(state);
}
