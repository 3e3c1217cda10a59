/* Errors. OpenSHMEM gives most calls no way to return one, so they end the job. */
#include "runtime.h"
#include "output.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

struct runtime runtime;
_Thread_local bool is_exiting_thread;

static _Thread_local const char *current_call;
/* The background thread makes no call, so its messages name the latest call of the initialising thread. */
static _Thread_local bool is_first_thread;
static _Atomic(const char *) first_threads_call;
static atomic_bool has_begun_to_die;
static void (*_Atomic diversion)(void);

void divert_errors(void (*give_up)(void))
{
    atomic_store(&diversion, give_up);
}

static void take_diversion(void)
{
    void (*give_up)(void) = atomic_load(&diversion);
    if (give_up)
        give_up();
}

static void note_call(const char *call)
{
    current_call = call;
    if (is_first_thread)
        atomic_store_explicit(&first_threads_call, call, memory_order_relaxed);
}

void enter_init(const char *call)
{
    is_first_thread = true;
    note_call(call);
}

void enter(const char *call)
{
    note_call(call);
    if (unlikely(is_exiting_thread))
        take_diversion();
    if (unlikely(!runtime.pes))
        die("the library is not initialised: call shmem_init first");
}

const char *entered_call(void)
{
    return current_call ? current_call : "a call";
}

bool is_dying(void)
{
    return atomic_load(&has_begun_to_die) || atomic_load(&diversion);
}

/* Only the first thread to come aborts. A launcher may kill us during that, so the output is flushed before. */
void abort_job(int status, const char *reason)
{
    flush_output();
    if (!atomic_exchange(&has_begun_to_die, true) && runtime.job)
        btl_job_abort(runtime.job, status, reason);
    _exit(status);
}

void die(const char *format, ...)
{
    char cause[768], text[896];
    va_list arguments;
    take_diversion();
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    const char *call = current_call ? current_call : atomic_load(&first_threads_call);
    if (runtime.job)
        snprintf(text, sizeof text, "PE %d: %s%s: %s", runtime.info.rank, current_call ? "" : "in or after ", call,
                 cause);
    else
        snprintf(text, sizeof text, "%s: %s", call, cause);
    if (!is_dying())
        fprintf(stderr, "libbtlshmem: %s\n", text);
    abort_job(EXIT_FAILURE, text);
}

void die_of(int status, const char *text)
{
    static const char before_code[] = "has aborted the job with code ";
    take_diversion();
    const char *code = status == -ECANCELED ? strstr(text, before_code) : NULL;
    if (code) {
        flush_output();
        _exit((int)strtol(code + strlen(before_code), NULL, 10));
    }
    int lost;
    if (runtime.job && btl_job_lost(runtime.job, &lost, 1) > 0)
        die("PE %d is lost: %s", lost, text);
    die("%s", text);
}

void *must_allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size ? size : 1);
    if (!memory)
        die("there is no memory for %zu times %zu bytes", count, size);
    return memory;
}
