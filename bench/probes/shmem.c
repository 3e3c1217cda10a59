/* Times 8-byte operations from PE 0 to PE 1, with any OpenSHMEM from 1.4 on. Prints "figure value unit" lines.
 * With "sweep" it times a put with its quiet, and a get, at each size from 1 byte to 64 MiB. */
#include <shmem.h>
#include <stdio.h>
#include <time.h>

enum { WINDOW = 64, TRIALS = 5, LARGEST = 64 << 20, SWEEP_TRIAL_US = 2000 };
#define TRIAL_SECONDS 0.05

static long static_words[WINDOW];

static void put_window(long *words)
{
    for (int i = 0; i < WINDOW; i++)
        shmem_long_p(&words[i], i, 1);
    shmem_quiet();
}

static void get_each(long *words)
{
    for (int i = 0; i < WINDOW; i++)
        (void)shmem_long_g(words, 1);
}

static void fetch_add_each(long *words)
{
    for (int i = 0; i < WINDOW; i++)
        (void)shmem_long_atomic_fetch_add(words, 1, 1);
}

static double now_us(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

/* Returns the microseconds of one operation in the best trial. The clock is read ever more rarely, since it takes as
 * long as many operations on one host. */
static double time_each(void (*window)(long *), long *words)
{
    double best = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        double start = now_us(), elapsed;
        long windows = 0;
        do {
            for (long goal = 2 * windows + 1; windows < goal; windows++)
                window(words);
        } while ((elapsed = now_us() - start) < TRIAL_SECONDS * 1e6);
        double each = elapsed / (double)(windows * WINDOW);
        best = trial == 0 || each < best ? each : best;
    }
    return best;
}

static void measure(const char *place, long *words)
{
    printf("%s_put_rate %g M/s\n", place, 1 / time_each(put_window, words));
    printf("%s_get %g us\n", place, time_each(get_each, words));
    printf("%s_fetch_add %g us\n", place, time_each(fetch_add_each, words));
    fflush(stdout);
}

static void time_size(char *near, char *far, size_t size)
{
    for (int gets = 0; gets < 2; gets++) {
        double best = 0;
        for (int trial = 0; trial < TRIALS; trial++) {
            double start = now_us(), elapsed;
            long count = 0;
            do {
                for (long goal = 2 * count + 1; count < goal; count++) {
                    gets ? shmem_getmem(near, far, size, 1) : shmem_putmem(far, near, size, 1);
                    shmem_quiet();
                }
            } while ((elapsed = now_us() - start) < SWEEP_TRIAL_US);
            best = trial == 0 || elapsed / (double)count < best ? elapsed / (double)count : best;
        }
        printf("shmem_%s_%zu %g us\n", gets ? "get" : "put", size, best);
    }
}

static void sweep(void)
{
    char *near = shmem_calloc(LARGEST, 1), *far = shmem_calloc(LARGEST, 1);
    for (size_t size = 1; size <= LARGEST && near && far && shmem_my_pe() == 0; size *= 2) {
        time_size(near, far, size);
        if (size >= 64 && size < LARGEST)
            time_size(near, far, size + size / 8);
    }
}

int main(int argc, char **argv)
{
    (void)argv;
    shmem_init();
    long *heap_words = shmem_calloc(WINDOW, sizeof *heap_words);
    if (argc > 1) {
        sweep();
    } else if (shmem_my_pe() == 0) {
        measure("heap", heap_words);
        measure("static", static_words);
    }
    shmem_barrier_all();
    shmem_finalize();
    return 0;
}
