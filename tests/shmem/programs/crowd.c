/* Passes a token round PEs that share one core, in each way of waiting for it. A way that does not give the core up
 * takes a whole time slice of it for each pass. */
#include <shmem.h>
#include <stdio.h>
#include <time.h>

enum { LAPS = 500, MOST_MICROSECONDS = 500 };

static uint64_t token;

static int by_waiting(uint64_t value)
{
    shmem_uint64_wait_until(&token, SHMEM_CMP_EQ, value);
    return 1;
}

static int by_testing(uint64_t value)
{
    return shmem_uint64_test(&token, SHMEM_CMP_EQ, value);
}

static int by_testing_any(uint64_t value)
{
    return shmem_uint64_test_any(&token, 1, NULL, SHMEM_CMP_EQ, value) == 0;
}

static int by_fetching(uint64_t value)
{
    return shmem_signal_fetch(&token) == value;
}

int main(void)
{
    int (*const ways[])(uint64_t) = {by_waiting, by_testing, by_testing_any, by_fetching};
    uint64_t lap = 0;
    int is_slow = 0;
    shmem_init();
    int me = shmem_my_pe(), pes = shmem_n_pes();
    for (size_t way = 0; way < sizeof ways / sizeof *ways; way++) {
        clock_t began = clock();
        for (int i = 0; i < LAPS; i++, lap++) {
            while (!ways[way](lap + (me != 0)))
                continue;
            shmem_uint64_atomic_set(&token, lap + 1, (me + 1) % pes);
        }
        long used = (clock() - began) / (CLOCKS_PER_SEC / 1000000) / LAPS;
        printf("PE %d, way %zu: %ld us of the core for each lap\n", me, way, used);
        is_slow |= used > MOST_MICROSECONDS;
    }
    shmem_finalize();
    return is_slow;
}
