/* Noticing that a rank has stalled. Whichever thread makes progress looks now and then at the waits of all. A loop of
 * tests is no wait that we know of, so it shows only by a long time in which nothing happens. */
#include "stalls.h"
#include "params.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <time.h>
#include <utlist.h>

static double limit; /* in seconds, as are all times here */
static stall_explainer *explainer;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* it guards the rest, where there are threads */
static struct stall *stalls;
static uint64_t stalls_begun;
static _Thread_local struct stall *own_stall;

static struct {
    struct stall stall;
    uint64_t activity;
    double seen_at;
} polling;

static void lock(void)
{
    if (!plugin.only_context)
        pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    if (!plugin.only_context)
        pthread_mutex_unlock(&mutex);
}

bool stall_enlist(struct stall *stall, struct wait_words words)
{
    if (own_stall)
        return false;
    *stall = (struct stall){.words = words};
    own_stall = stall;
    lock();
    DL_APPEND(stalls, stall);
    stalls_begun++;
    unlock();
    return true;
}

void stall_delist(struct stall *stall)
{
    own_stall = NULL;
    lock();
    DL_DELETE(stalls, stall);
    unlock();
}

/* Open MPI builds many calls out of others, so only the stack tells which one the program has made. */
static const char *call_on_stack(const char *otherwise)
{
    void *frames[64];
    Dl_info symbol;
    for (int i = backtrace(frames, COUNT_OF(frames)); i-- > 0;) {
        const char *name = dladdr(frames[i], &symbol) && symbol.dli_sname ? symbol.dli_sname : "";
        name += *name == 'P';
        if (strncmp(name, "MPI_", strlen("MPI_")) == 0)
            return name;
    }
    return otherwise;
}

/* The text goes out in one write, so that the ranks do not mix their lines. */
static void report(struct stall *stall, double seconds, bool is_own)
{
    char *text = NULL;
    size_t size;
    FILE *gathered = open_memstream(&text, &size), *stream = gathered ? gathered : stderr;
    stall->was_reported = true;
    fprintf(stream, "btlofi: rank %u has %s for %.1f s in %s", (unsigned)OPAL_PROC_MY_NAME.vpid,
            stall == &polling.stall ? "polled in vain" : "waited", seconds,
            is_own ? call_on_stack(stall->words.call) : stall->words.call);
    explainer(stream, &stall->words);
    if (gathered && fclose(gathered) == 0)
        fputs(text, stderr);
    free(text);
}

static void check(struct stall *stall, double now, bool is_own)
{
    if (stall->began_at == 0)
        stall->began_at = now;
    if (!stall->was_reported && now - stall->began_at >= limit)
        report(stall, now - stall->began_at, is_own);
}

static void check_polling(double now)
{
    struct btl_counters counters = {.size = sizeof counters};
    btl_get_counters(plugin.module, &counters);
    uint64_t activity = stalls_begun + counters.messages_sent + counters.messages_received + counters.puts +
                        counters.gets + counters.atomics;
    if (activity != polling.activity || now - polling.seen_at >= limit)
        polling.stall = (struct stall){.words.call = "MPI"};
    polling.activity = activity;
    polling.seen_at = now;
    check(&polling.stall, now, true);
}

/* Rounds that yield a crowded core are so slow that many of them would look like a pause in the polling. So a tick of
 * the cheap clock brings a look too. */
static void watch(bool is_due)
{
    static _Thread_local long tick;
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    if (!is_due && time.tv_nsec == tick)
        return;
    tick = time.tv_nsec;
    clock_gettime(CLOCK_MONOTONIC, &time);
    double now = (double)time.tv_sec + (double)time.tv_nsec / 1e9;
    lock();
    for (struct stall *stall = stalls; stall; stall = stall->next)
        check(stall, now, stall == own_stall);
    if (!own_stall)
        check_polling(now);
    unlock();
}

/* A wait inside the library makes no progress call of ours, so the library tells us of it. */
static void on_stall(btl_module *module, double seconds, void *data)
{
    struct stall unnamed = {.words.call = "MPI"}, *stall = own_stall ? own_stall : &unnamed;
    (void)module, (void)data;
    lock();
    if (!stall->was_reported)
        report(stall, seconds, true);
    unlock();
}

/* The library prints a time as a whole number and one of these units. */
static double seconds_in(const char *text)
{
    char *unit;
    double number = (double)strtoull(text, &unit, 10);
    return number / (*unit == 'm' ? 1e3 : *unit == 'u' ? 1e6 : *unit == 'n' ? 1e9 : 1);
}

void stalls_open(stall_explainer *explain)
{
    if ((limit = seconds_in(params_in_effect("stall_report").value)) == 0)
        return;
    explainer = explain;
    plugin.watch_stalls = watch;
    btl_set_stall_handler(plugin.module, on_stall, NULL);
}

void stalls_close(void)
{
    plugin.watch_stalls = NULL;
    if (plugin.module)
        btl_set_stall_handler(plugin.module, NULL, NULL);
}
