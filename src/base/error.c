#include "base/error.h"
#include "base/host.h"
#include "base/log.h"
#include <btl/types.h>
#include <stdarg.h>
#include <stdio.h>

static _Thread_local struct {
    const char *call, *cause;
    char formatted[ERROR_TEXT_SIZE];
    char sentence[ERROR_TEXT_SIZE + 64];
} latest;

void error_format(const char *format, ...)
{
    char text[ERROR_TEXT_SIZE]; /* an argument may be the cause that this replaces */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    latest.cause = memcpy(latest.formatted, text, strlen(text) + 1);
}

void error_state(const char *constant_cause)
{
    latest.cause = constant_cause;
}

void error_name(const char *call, int status)
{
    latest.call = call;
    /* These are no failures: they mean "try again", "not yet", and the end of a list. */
    if (status != -EAGAIN && status != -ETIME && status != -ENOENT)
        log_print(LOG_ERROR, "%s: %s", call, error_cause());
}

int error_check_descriptors(int status)
{
    if (status == -EAGAIN || (status != -EMFILE && status != -ENFILE && !descriptors_have_run_out()))
        return status;
    if (!strstr(error_cause(), "ulimit -n"))
        error_format("%s; the process has run out of descriptors, so raise ulimit -n", error_cause());
    return -EMFILE;
}

const char *error_cause(void)
{
    return latest.cause ? latest.cause : "the cause is unknown";
}

const char *btl_last_error(void)
{
    if (!latest.call)
        return "no call has failed";
    snprintf(latest.sentence, sizeof latest.sentence, "%s: %s", latest.call, error_cause());
    return latest.sentence;
}

void error_save(struct saved_error *saved, int status)
{
    saved->status = status;
    snprintf(saved->cause, sizeof saved->cause, "%s", error_cause());
}

int error_take(struct saved_error *saved)
{
    int status = error_restate(saved);
    error_forget(saved);
    return status;
}
