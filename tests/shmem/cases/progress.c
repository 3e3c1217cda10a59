/* PEs that make no call. A failure here is a hang. */
#include "cases.h"

/* A token goes round the circle. Each PE sends a burst, so that the last put is packed, and then makes no call until
 * the token is back. */
static void pass_a_token(long *words, void (*send)(long *, long, int))
{
    enum { BURST = 10, LAPS = 5 };
    for (long lap = 1; lap <= LAPS; lap++) {
        spin_until(&words[0], me == 0 ? lap - 1 : lap);
        EXPECT(words[1] == words[0]);
        for (int i = 0; i < BURST; i++)
            shmem_long_p(&words[1], lap, next);
        shmem_fence();
        send(&words[0], lap, next);
    }
    spin_until(&words[0], LAPS);
    EXPECT(words[1] == LAPS);
}

static void put_in_context(long *word, long value, int pe)
{
    shmem_quiet();
    shmem_ctx_long_p(context, word + 2, value, pe);
    shmem_ctx_long_p(context, word, value, pe);
}

CASE(progress, a_put_or_atomic_leaves_with_no_later_call)
{
    static long words[3];
    long *heap = shmem_calloc(6, sizeof *heap);
    pass_a_token(words, shmem_long_p);
    pass_a_token(heap, shmem_long_atomic_set);
    pass_a_token(heap + 3, put_in_context);
    shmem_free(heap);
}

CASE(progress, pes_that_compute_serve_the_one_that_does_not)
{
    enum { SIZE = 1 << 20 };
    static long word, lock, done;
    char *block = shmem_malloc(SIZE), *local = calloc(2, SIZE);
    if (me == 0) {
        memset(local, 7, SIZE);
        for (int pe = 0; pe < pes; pe++) {
            shmem_set_lock(&lock);
            shmem_putmem(block, local, SIZE, pe);
            EXPECT(shmem_long_atomic_fetch_add(&word, 5, pe) == 0 && shmem_long_g(&word, pe) == 5);
            shmem_clear_lock(&lock);
            shmem_getmem(local + SIZE, block, SIZE, pe);
            EXPECT(memcmp(local, local + SIZE, SIZE) == 0);
        }
        for (int pe = 0; pe < pes; pe++)
            shmem_long_p(&done, 1, pe);
    }
    spin_until(&done, 1);
    EXPECT(word == 5 && block[SIZE - 1] == 7);
    free(local);
    shmem_free(block);
}
