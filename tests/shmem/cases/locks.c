#include "cases.h"

/* The count is a get and a put, so it is right only if the lock excludes, and its release completes the put. */
static void count_under(long *lock, bool by_testing)
{
    enum { ROUNDS = 20 };
    long *count = shmem_calloc(1, sizeof *count);
    for (int i = 0; i < ROUNDS; i++) {
        if (!by_testing || shmem_test_lock(lock) != 0)
            shmem_set_lock(lock);
        shmem_long_p(count, shmem_long_g(count, pes - 1) + 1, pes - 1);
        shmem_clear_lock(lock);
    }
    shmem_barrier_all();
    EXPECT(shmem_long_g(count, pes - 1) == ROUNDS * pes);
    shmem_free(count);
}

CASE(locks, exclude)
{
    static long lock;
    long *on_heap = shmem_calloc(1, sizeof *on_heap);
    count_under(&lock, false);
    count_under(on_heap, true);
    shmem_free(on_heap);
}

CASE(locks, that_are_held_fail_a_test_and_leave_others_free)
{
    static long locks[MOST_PES];
    EXPECT(shmem_test_lock(&locks[me]) == 0);
    shmem_barrier_all();
    EXPECT(pes == 1 || shmem_test_lock(&locks[next]) == 1);
    shmem_barrier_all();
    shmem_clear_lock(&locks[me]);
    while (shmem_test_lock(&locks[next]) != 0)
        continue;
    shmem_clear_lock(&locks[next]);
}
