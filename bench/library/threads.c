/* What threads gain and cost, on the provider that BTL_PROVIDER names:
 *   scaling   two threads, each sending to itself on its own context, against one
 *   locks     one thread in a module opened for many, against a module opened for one
 *   idle      the share of a core that a process uses while it waits for nothing
 * Each rate is the median of several runs that take turns, so that a noisy moment harms all alike. */
#include "must.h"
#include <btl/btl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

enum { TAG = 1, WINDOW = 64, RUNS = 21, MAX_THREADS = 2, IDLE_MS = 2000 };
static const double RUN_SECONDS = 0.1;

struct worker {
    _Alignas(128) atomic_uint_fast64_t received;
    btl_module *module;
    pthread_barrier_t *start;
    uint64_t index;
    double rate;
};

static double seconds_on(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* One context's handlers never overlap, so the count needs no locked instruction. */
static void count(const struct btl_message *message, void *workers)
{
    struct worker *worker = (struct worker *)workers + *(const uint64_t *)message->data;
    atomic_store_explicit(&worker->received, atomic_load_explicit(&worker->received, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

static btl_module *open_module(uint64_t flags, const char *receivers, struct worker *workers)
{
    btl_module *module;
    struct btl_options options = {.size = sizeof options, .flags = flags, .params = (const char *[]){receivers, NULL}};
    must(btl_open(&options, &module));
    must(btl_set_handler(module, TAG, count, workers));
    return module;
}

static void send_window(struct worker *worker, btl_context *context)
{
    btl_endpoint *self = btl_self(worker->module);
    uint64_t goal = worker->received + WINDOW;
    for (int i = 0; i < WINDOW; i++) {
        int status;
        while ((status = btl_send(context, self, TAG, &worker->index, sizeof worker->index, 0)) == -EAGAIN)
            must(btl_progress(context));
        must(status);
    }
    while (worker->received < goal)
        must(btl_progress(context));
}

static void bind_to_nth_cpu(uint64_t n)
{
    cpu_set_t allowed, chosen;
    CPU_ZERO(&chosen);
    if (sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        return;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && n-- == 0)
            CPU_SET(cpu, &chosen);
    sched_setaffinity(0, sizeof chosen, &chosen);
}

static void *work(void *data)
{
    struct worker *worker = data;
    bind_to_nth_cpu(worker->index);
    btl_context *context = btl_context_current(worker->module);
    send_window(worker, context);
    pthread_barrier_wait(worker->start);

    double start = seconds_on(CLOCK_MONOTONIC), elapsed;
    uint64_t before = worker->received;
    do {
        for (int i = 0; i < 16; i++)
            send_window(worker, context);
        elapsed = seconds_on(CLOCK_MONOTONIC) - start;
    } while (elapsed < RUN_SECONDS);
    worker->rate = (double)(worker->received - before) / elapsed / 1e6;
    return NULL;
}

/* Returns the rate of 8-byte messages over all threads, in millions a second. */
static double measure_rate(unsigned threads, uint64_t flags)
{
    struct worker workers[MAX_THREADS];
    pthread_t ids[MAX_THREADS];
    pthread_barrier_t start;
    btl_module *module = open_module(flags, threads == 1 ? "receivers=1" : "receivers=2", workers);
    pthread_barrier_init(&start, NULL, threads);
    for (unsigned i = 0; i < threads; i++) {
        workers[i] = (struct worker){.module = module, .start = &start, .index = i};
        if (pthread_create(&ids[i], NULL, work, &workers[i]) != 0) {
            fputs("No thread could be started.\n", stderr);
            exit(1);
        }
    }
    double rate = 0;
    for (unsigned i = 0; i < threads; i++) {
        pthread_join(ids[i], NULL);
        rate += workers[i].rate;
    }
    pthread_barrier_destroy(&start);
    must(btl_close(module));
    return rate;
}

/* Measures the idle load after some traffic, since a provider's descriptor may stay readable from the first message
 * on. */
static void report_idle(void)
{
    struct worker worker = {0};
    worker.module = open_module(0, "receivers=1", &worker);
    btl_context *context = btl_context_current(worker.module);
    struct btl_attributes attributes = {.size = sizeof attributes};
    must(btl_get_attributes(worker.module, &attributes));
    send_window(&worker, context);
    printf("provider %s, %s link\n", attributes.provider, btl_link_name(context, btl_self(worker.module)));

    struct btl_completion never = {0};
    must(btl_hold(context, &never));
    double start = seconds_on(CLOCK_MONOTONIC), used = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    int status = btl_wait(context, &never, IDLE_MS);
    must(status == -ETIME ? 0 : status);
    used = seconds_on(CLOCK_PROCESS_CPUTIME_ID) - used;
    printf("idle     %.2f%% of a core\n", 100 * used / (seconds_on(CLOCK_MONOTONIC) - start));
    must(btl_release(context, &never));
    must(btl_close(worker.module));
}

static int compare(const void *a, const void *b)
{
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

static double median(double *rates)
{
    qsort(rates, RUNS, sizeof *rates, compare);
    return rates[RUNS / 2];
}

int main(void)
{
    report_idle();
    double unlocked[RUNS], one[RUNS], two[RUNS];
    for (int run = 0; run < RUNS; run++) {
        unlocked[run] = measure_rate(1, BTL_OPEN_ONE_THREAD);
        one[run] = measure_rate(1, 0);
        two[run] = measure_rate(2, 0);
    }
    printf("scaling  %.2f times: %.2f M/s with two threads, %.2f with one\n", median(two) / median(one), median(two),
           median(one));
    printf("locks    %.0f%% of the rate: %.2f M/s opened for many, %.2f for one\n",
           100 * median(one) / median(unlocked), median(one), median(unlocked));
    return 0;
}
