/* The registration cache: a hit among many entries against a hit among few, and against registering 1 MiB.
 *
 * A hit is one btl_register and btl_deregister of a cached range. BTL_PROVIDER picks the provider. One that pins
 * memory gets the second comparison, any other the first. The exit status is 1 when a target is missed. */
#include "must.h"
#include <btl/btl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { FEW = 100, MANY = 100000, MIB = 1 << 20, BATCH = 100, TRIALS = 7 };
#define TRIAL_SECONDS 0.05
#define MOST_GROWTH 3.0
#define LEAST_GAIN 10.0

/* Returns processor time, because other programs disturb it less than they do the wall clock. */
static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void use(btl_module *module, char *address, size_t size)
{
    btl_region *region;
    must(btl_register(module, address, size, BTL_READ | BTL_WRITE, &region));
    must(btl_deregister(region));
}

static uint64_t misses(btl_module *module)
{
    struct btl_counters counters = {.size = sizeof counters};
    must(btl_get_counters(module, &counters));
    return counters.cache_misses;
}

static btl_module *open_with(const char *cache)
{
    const char *params[] = {cache, "cache_entries=200000", NULL};
    btl_module *module;
    must(btl_open(&(struct btl_options){.size = sizeof(struct btl_options), .params = params}, &module));
    return module;
}

static double best_time(btl_module *module, char *memory, size_t count, size_t size)
{
    double best = 1;
    uint64_t random = 1;
    for (int trial = 0; trial < TRIALS; trial++) {
        double start = now(), elapsed = 0, uses = 0;
        while (elapsed < TRIAL_SECONDS) {
            for (int i = 0; i < BATCH; i++) {
                random = random * 6364136223846793005U + 1442695040888963407U;
                use(module, memory + (random >> 33) % count * size, size);
            }
            uses += BATCH;
            elapsed = now() - start;
        }
        best = elapsed / uses < best ? elapsed / uses : best;
    }
    return best;
}

/* Nanoseconds to use one of `count` ranges, which lie side by side in one mapping, in random order. */
static double measure(bool cached, size_t count, size_t size)
{
    btl_module *module = open_with(cached ? "cache=on" : "cache=off");
    char *memory = mmap(NULL, count * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        perror("mmap");
        exit(2);
    }
    memset(memory, 1, size);
    uint64_t before = misses(module);
    for (size_t i = 0; i < count; i++)
        use(module, memory + i * size, size);
    double seconds = best_time(module, memory, count, size);
    if (cached && misses(module) - before != count) {
        fprintf(stderr, "The cache did not hold %zu separate entries.\n", count);
        exit(2);
    }
    must(btl_close(module));
    munmap(memory, count * size);
    return seconds * 1e9;
}

int main(void)
{
    btl_module *module = open_with("cache=auto");
    struct btl_attributes attributes = {.size = sizeof attributes};
    must(btl_get_attributes(module, &attributes));
    printf("provider %s\n", attributes.provider);
    must(btl_close(module));

    bool pins = attributes.features & BTL_PINS_MEMORY, met;
    if (pins) {
        double hit = measure(true, 1, MIB), fresh = measure(false, 1, MIB);
        printf("1 MiB: %.0f ns for a hit, %.0f ns without the cache: %.1f times (at least %.0f)\n", hit, fresh,
               fresh / hit, LEAST_GAIN);
        met = fresh / hit >= LEAST_GAIN;
    } else {
        size_t page = (size_t)getpagesize();
        double few = measure(true, FEW, page), many = measure(true, MANY, page);
        printf("a hit: %.0f ns among %d entries, %.0f ns among %d: %.2f times (at most %.0f)\n", few, FEW, many, MANY,
               many / few, MOST_GROWTH);
        met = many / few <= MOST_GROWTH;
    }
    return met ? EXIT_SUCCESS : EXIT_FAILURE;
}
