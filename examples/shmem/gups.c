/* GUPS: every PE makes updates at random places of one table that is spread over all of them.
 *     btl_oshcc -O2 gups.c -o gups
 *     btl_run -n 4 ./gups [UPDATES_BY_EACH_PE] */
#include <shmem.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { WORDS_PER_PE = 1 << 20 };

struct update {
    int pe;
    size_t word;
    uint64_t bits;
};

/* Any PE can work out any update, which is how the table is checked. */
static struct update update_of(int origin, long number, int pes)
{
    uint64_t bits = (((uint64_t)origin << 40) + (uint64_t)number + 1) * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 31) * UINT64_C(0xbf58476d1ce4e5b9);
    bits ^= bits >> 29;
    return (struct update){(int)((bits >> 32) * (uint64_t)pes >> 32), bits % WORDS_PER_PE, bits};
}

static double now(void)
{
    struct timespec time;
    timespec_get(&time, TIME_UTC);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Undoes, without the library, every update that was meant for this PE. Returns how many words are not as
 * they began. */
static long count_wrong(uint64_t *table, long updates, int me, int pes)
{
    long wrong = 0;
    for (int origin = 0; origin < pes; origin++) {
        for (long number = 0; number < updates; number++) {
            struct update update = update_of(origin, number, pes);
            if (update.pe == me)
                table[update.word] ^= update.bits;
        }
    }
    for (size_t word = 0; word < WORDS_PER_PE; word++)
        wrong += table[word] != word;
    return wrong;
}

int main(int argc, char **argv)
{
    static long wrong; /* static data is symmetric, like the heap */
    long updates = argc > 1 ? strtol(argv[1], NULL, 10) : 1000000;
    shmem_init();
    int me = shmem_my_pe(), pes = shmem_n_pes();
    uint64_t *table = shmem_malloc(WORDS_PER_PE * sizeof *table);
    if (!table) {
        fprintf(stderr, "The table does not fit; raise SHMEM_SYMMETRIC_SIZE.\n");
        shmem_global_exit(1);
        return 1;
    }
    for (size_t word = 0; word < WORDS_PER_PE; word++)
        table[word] = word;
    shmem_barrier_all();

    /* An atomic that fetches nothing does not wait, so many travel in one packet. The barrier completes them. */
    double start = now();
    for (long number = 0; number < updates; number++) {
        struct update update = update_of(me, number, pes);
        shmem_uint64_atomic_xor(&table[update.word], update.bits, update.pe);
    }
    shmem_barrier_all();
    double seconds = now() - start;

    shmem_long_atomic_add(&wrong, count_wrong(table, updates, me, pes), 0);
    shmem_barrier_all();
    if (me == 0)
        printf("%d PEs, %.4g million updates a second, %ld wrong words\n", pes, (double)updates * pes / seconds / 1e6,
               wrong);
    shmem_free(table);
    shmem_finalize();
    return wrong != 0;
}
