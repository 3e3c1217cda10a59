/* The calls that the library takes from 1.6. */
#include "cases.h"

CASE(newer, signals_with_no_data)
{
    static uint64_t signals[2] = {7, 7};
    shmem_signal_add(&signals[0], 1, next);
    shmem_signal_add(context, &signals[0], 2, next);
    shmem_signal_set(context, &signals[1], 1, next);
    settle();
    EXPECT(signals[0] == 10 && signals[1] == 1);
}

CASE(newer, blocks_with_strides)
{
    static int put[6];
    int source[8] = {1, 2, -1, -1, 3, 4}, got[8] = {0};
    shmem_ibput(put, source, 3, 4, 2, 2, next);
    shmem_pe_quiet(&next, 1);
    shmem_ibget(got, put, 4, 3, 2, 2, next);
    shmem_sync_all();
    EXPECT(memcmp(put, (int[6]){1, 2, 0, 3, 4}, sizeof put) == 0);
    EXPECT(memcmp(got, (int[8]){1, 2, 0, 0, 3, 4}, sizeof got) == 0);
}

CASE(newer, scans)
{
    static long whole, inclusive;
    static long double exclusive;
    int before = me * (me + 1) / 2;
    exclusive = whole = me + 1;
    EXPECT(shmem_sum_inscan(SHMEM_TEAM_WORLD, &inclusive, &whole, 1) == 0 && inclusive == before + me + 1);
    EXPECT(shmem_sum_exscan(SHMEM_TEAM_WORLD, &exclusive, &exclusive, 1) == 0 && exclusive == before);
}
