/* Starting and ending, and the SHMEM_* variables. */
#include "collectives.h"
#include "ending.h"
#include "layout.h"
#include "memory.h"
#include "stalls.h"
#include "statics.h"
#include "teams.h"

#include <locale.h>
#include <stdio.h>

#define DEFAULT_HEAP_SIZE ((size_t)512 << 20)
#define LARGEST_HEAP_SIZE ((size_t)1 << 46)

/* shmem_init has been called so many times more than shmem_finalize. */
static unsigned initialisations;
static int exit_status;

/* SMA_ is the deprecated prefix. */
#define VARIABLE(name) (getenv("SHMEM_" name) ? getenv("SHMEM_" name) : getenv("SMA_" name))

static size_t read_heap_size(void)
{
    static const char units[] = "kKmMgGtT";
    const char *text = VARIABLE("SYMMETRIC_SIZE");
    char *rest;
    if (!text)
        return DEFAULT_HEAP_SIZE;
    locale_t plain = newlocale(LC_NUMERIC_MASK, "C", (locale_t)0); /* the program's own may have a decimal comma */
    double size = strtod_l(text, &rest, plain);
    freelocale(plain);
    const char *unit = *rest ? strchr(units, *rest) : NULL;
    size *= unit ? (double)(UINT64_C(1024) << 10 * ((unit - units) / 2)) : 1;
    if (rest == text || (*rest && !unit) || !(size >= 0 && size <= (double)LARGEST_HEAP_SIZE))
        die("SHMEM_SYMMETRIC_SIZE is \"%s\", which is no size such as 512m or 1.5G", text);
    /* A multiple of 64 KiB is a whole number of pages on any machine. */
    return ((size_t)size + 0x10000) & ~(size_t)0xffff;
}

static void describe(size_t heap_size)
{
    unsigned version = btl_version();
    if (VARIABLE("VERSION") || VARIABLE("INFO"))
        printf("%s %u.%u.%u, OpenSHMEM %d.%d\n", SHMEM_VENDOR_STRING, version / 10000, version / 100 % 100,
               version % 100, SHMEM_MAJOR_VERSION, SHMEM_MINOR_VERSION);
    if (VARIABLE("INFO"))
        printf("SHMEM_SYMMETRIC_SIZE  the size of each PE's heap, such as 512m or 1.5G; it is %zu bytes\n"
               "SHMEM_VERSION         if set, print the version at the start\n"
               "SHMEM_INFO            if set, print this text\n"
               "SHMEM_DEBUG           if set, log what the library chooses and what goes wrong\n"
               "btl_info --params lists the BTL_* variables, which hold here too.\n",
               heap_size);
    fflush(stdout);
}

static void on_error(const struct btl_error *error, void *data)
{
    (void)data;
    if (error->status != -ESHUTDOWN && !is_dying())
        die_of(error->status, error->text);
}

static void join(size_t heap_size)
{
    char shared_heap[64];
    snprintf(shared_heap, sizeof shared_heap, "shared_heap=%zu", heap_size + ((size_t)16 << 30));
    /* A setting that names a variable is left out if the user has set that. */
    const char *const settings[][2] = {
        {"atomics=cpu"},          /* a PE's atomics on its own memory are its CPU's, so all must be */
        {"progress_handlers=on"}, /* a PE that computes hears of a lost one */
        {"pack_delay=200us", "BTL_PACK_DELAY"},
        {shared_heap, "BTL_SHARED_HEAP"},
        {VARIABLE("DEBUG") ? "log_level=info" : NULL, "BTL_LOG_LEVEL"},
    };
    const char *params[sizeof settings / sizeof *settings + 1] = {0}, **next = params;
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
        if (settings[i][0] && !(settings[i][1] && getenv(settings[i][1])))
            *next++ = settings[i][0];
    struct btl_options module = {.size = sizeof module, .params = params};
    struct btl_job_options options = {.size = sizeof options, .module = &module};
    must(btl_job_join(&options, &runtime.job));
    runtime.info.size = sizeof runtime.info;
    btl_job_describe(runtime.job, &runtime.info);
    btl_set_error_handler(runtime.info.module, on_error, NULL);
    btl_set_stall_handler(runtime.info.module, explain_stall, NULL);
}

static void finalize(const char *call)
{
    enter(call);
    teams_close();
    memory_close_heap();
    ending_close();
    memory_close_statics();
    btl_job *job = runtime.job;
    btl_set_error_handler(runtime.info.module, NULL, NULL);
    runtime.pes = initialisations = 0;
    runtime.all_are_near = false;
    runtime.job = NULL;
    must(btl_job_leave(job));
}

static void note_exit(int status, void *data)
{
    (void)data;
    exit_status = status;
    if (status != 0 && runtime.pes && !is_dying())
        ending_limit_clean_up(status);
}

/* Programs that call start_pes never finalise, and one that fails must not leave the others waiting. A destructor comes
 * after every exit handler, which may still use the library. In a static link, the priority puts this one after the
 * program's destructors and before libbtlofi's. */
__attribute__((destructor(102))) static void finalize_at_exit(void)
{
    if (!runtime.pes)
        return;
    if (is_dying())
        ending_finish();
    else if (exit_status != 0)
        ending_fail(exit_status);
    else
        finalize("exit");
}

static void initialise(const char *call, int thread_level)
{
    static bool watches_exit;
    if (initialisations++)
        return;
    enter_init(call);
    size_t heap_size = read_heap_size();
    layout_find();
    statics_share(); /* before the join, which starts threads */
    join(heap_size);
    ending_open();
    runtime.thread_level = thread_level;
    memory_open(heap_size);
    runtime.pes = (unsigned)runtime.info.ranks;
    teams_open();
    if (runtime.info.rank == 0)
        describe(heap_size);
    if (!watches_exit)
        watches_exit = on_exit(note_exit, NULL) == 0;
    barrier_all(call);
}

DEFINE(void, init, (void))
{
    initialise(CALL, SHMEM_THREAD_SERIALIZED);
}

DEFINE(int, init_thread, (int requested, int *provided))
{
    if (requested < SHMEM_THREAD_SINGLE || requested > SHMEM_THREAD_MULTIPLE)
        return 1;
    initialise(CALL, requested);
    if (provided)
        *provided = runtime.thread_level;
    return 0;
}

DEFINE(void, finalize, (void))
{
    if (!runtime.pes || is_exiting_thread)
        return;
    if (--initialisations)
        barrier_all(CALL);
    else
        finalize(CALL);
}

DEFINE(int, my_pe, (void))
{
    return runtime.info.ranks ? runtime.info.rank : -1;
}

DEFINE(int, n_pes, (void))
{
    return runtime.info.ranks ? runtime.info.ranks : -1;
}

DEFINE(void, query_thread, (int *provided))
{
    *provided = runtime.thread_level;
}

DEFINE(void, query_initialized, (int *initialized))
{
    *initialized = runtime.pes > 0;
}

DEFINE(void, info_get_version, (int *major, int *minor))
{
    *major = SHMEM_MAJOR_VERSION;
    *minor = SHMEM_MINOR_VERSION;
}

DEFINE(void, info_get_name, (char *name))
{
    memcpy(name, SHMEM_VENDOR_STRING, sizeof SHMEM_VENDOR_STRING);
}

/* It is there for a profiling tool to replace. */
DEFINE(void, pcontrol, (int level, ...))
{
    (void)level;
}
