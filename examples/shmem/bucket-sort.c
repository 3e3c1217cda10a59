/* A bucket sort. Each PE owns a range of keys. The others reserve room in its bucket with an atomic, and put their keys
 * there with a signal that counts them, so no barrier stands between the exchange and the sorting.
 *     btl_oshcc -O2 bucket-sort.c -o bucket-sort
 *     btl_run -n 4 ./bucket-sort */
#include <shmem.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { KEYS = 100000, BUCKET_ROOM = 2 * KEYS };

/* Static data is symmetric, so other PEs can reach all of these. */
static uint32_t keys[KEYS], bucket[BUCKET_ROOM];
static size_t filled;
static uint64_t senders_done;

/* Summed over the PEs, each is 0 if the sort is right. */
enum { KEYS_LOST, SUM_LOST, OUT_OF_ORDER, CHECKS };
static int64_t checks[CHECKS];

static int owner_of(uint32_t key)
{
    return (int)((uint64_t)key * (uint64_t)shmem_n_pes() >> 32);
}

static int compare(const void *one, const void *other)
{
    uint32_t a = *(const uint32_t *)one, b = *(const uint32_t *)other;
    return (a > b) - (a < b);
}

static void make_keys(void)
{
    uint64_t state = (uint64_t)shmem_my_pe();
    for (size_t i = 0; i < KEYS; i++) {
        state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
        keys[i] = (uint32_t)(state >> 32);
    }
}

/* Sorted keys lie in one run for each owner. */
static void send_keys(void)
{
    qsort(keys, KEYS, sizeof *keys, compare);
    size_t end = 0;
    for (int pe = 0; pe < shmem_n_pes(); pe++) {
        size_t start = end;
        while (end < KEYS && owner_of(keys[end]) == pe)
            end++;
        size_t count = end - start, place = shmem_atomic_fetch_add(&filled, count, pe);
        if (place + count > BUCKET_ROOM) {
            fprintf(stderr, "The bucket of PE %d is full.\n", pe);
            shmem_global_exit(1);
        }
        shmem_put_signal_nbi(&bucket[place], &keys[start], count, &senders_done, 1, SHMEM_SIGNAL_ADD, pe);
    }
}

static int count_wrong(void)
{
    checks[KEYS_LOST] = KEYS - (int64_t)filled;
    for (size_t i = 0; i < KEYS; i++)
        checks[SUM_LOST] += keys[i];
    for (size_t i = 0; i < filled; i++) {
        checks[SUM_LOST] -= bucket[i];
        checks[OUT_OF_ORDER] += owner_of(bucket[i]) != shmem_my_pe() || (i > 0 && bucket[i - 1] > bucket[i]);
    }
    shmem_sum_reduce(SHMEM_TEAM_WORLD, checks, checks, CHECKS);
    return (checks[KEYS_LOST] != 0) + (checks[SUM_LOST] != 0) + (checks[OUT_OF_ORDER] != 0);
}

int main(void)
{
    shmem_init();
    make_keys();
    send_keys();
    shmem_signal_wait_until(&senders_done, SHMEM_CMP_EQ, (uint64_t)shmem_n_pes());
    qsort(bucket, filled, sizeof *bucket, compare);

    int wrong = count_wrong();
    if (shmem_my_pe() == 0)
        printf("%d PEs, %d keys each, %d wrong checks\n", shmem_n_pes(), KEYS, wrong);
    shmem_finalize();
    return wrong != 0;
}
