/* Collectives that move data, over teams. */
#include "cases.h"
#include "types.h"

enum { N = 3, ROOM = 2 * N * MOST_PES * MOST_PES };

#define VALUE(T, pe, index) ((T)(-1 - 7 * (pe) - (index)))

/* Each call has a destination of its own, since a PE may be a call ahead of the others. */
#define MOVES_OF(CALL, name, T, form)                                                                 \
    CASE(collectives, name##form##_##CALL)                                                            \
    {                                                                                                 \
        static T source[ROOM], broadcast[N + 1], fixed[ROOM], varied[ROOM], all[ROOM], strided[ROOM]; \
        for (int i = 0; i < ROOM; i++)                                                                \
            source[i] = VALUE(T, me, i);                                                              \
        shmem_sync_all();                                                                             \
        EXPECT(CALL(name, broadcast##form, SHMEM_TEAM_WORLD, broadcast, source, N, pes - 1) == 0);    \
        EXPECT(CALL(name, fcollect##form, SHMEM_TEAM_WORLD, fixed, source, N) == 0);                  \
        EXPECT(CALL(name, collect##form, SHMEM_TEAM_WORLD, varied, source, (size_t)me) == 0);         \
        EXPECT(CALL(name, alltoall##form, SHMEM_TEAM_WORLD, all, source, N) == 0);                    \
        EXPECT(CALL(name, alltoalls##form, SHMEM_TEAM_WORLD, strided, source, 2, 3, N) == 0);         \
        for (int pe = 0; pe < pes; pe++) {                                                            \
            for (int i = 0; i < N; i++) {                                                             \
                EXPECT(broadcast[i] == VALUE(T, pes - 1, i) && fixed[pe * N + i] == VALUE(T, pe, i)); \
                EXPECT(all[pe * N + i] == VALUE(T, pe, me * N + i));                                  \
                EXPECT(strided[2 * (pe * N + i)] == VALUE(T, pe, 3 * (me * N + i)));                  \
                EXPECT(!strided[2 * (pe * N + i) + 1]);                                               \
            }                                                                                         \
            for (int i = 0; i < pe; i++)                                                              \
                EXPECT(varied[pe * (pe - 1) / 2 + i] == VALUE(T, pe, i));                             \
        }                                                                                             \
        EXPECT(!broadcast[N] && !fixed[pes * N] && !all[pes * N] && !varied[pes * (pes - 1) / 2]);    \
    }
#define MOVES(CALL, name, T) MOVES_OF(CALL, name, T, )
RMA_TYPES(TWO_SPELLINGS, MOVES)
MOVES_OF(GENERIC, bytes_, unsigned char, mem)

CASE(collectives, of_large_blocks)
{
    enum { COUNT = 40000 };
    size_t total = COUNT * (size_t)pes;
    int *source = shmem_malloc(total * sizeof *source), *result = shmem_malloc(total * sizeof *result);
    for (size_t i = 0; i < total; i++)
        source[i] = VALUE(int, me, (int)i);
    shmem_sync_all();
    EXPECT(shmem_int_alltoall(SHMEM_TEAM_WORLD, result, source, COUNT) == 0);
    for (int i = 0; i < (int)total; i++)
        EXPECT(result[i] == VALUE(int, i / COUNT, me * COUNT + i % COUNT));
    shmem_sync_all();
    EXPECT(shmem_int_collect(SHMEM_TEAM_WORLD, result, source, me % 2 ? 0 : COUNT) == 0);
    for (int i = 0; i < (pes + 1) / 2 * COUNT; i++)
        EXPECT(result[i] == VALUE(int, i / COUNT * 2, i % COUNT));
    shmem_sync_all();
    EXPECT(shmem_int_broadcast(SHMEM_TEAM_WORLD, source, source, total, pes / 2) == 0);
    for (int i = 0; i < (int)total; i++)
        EXPECT(source[i] == VALUE(int, pes / 2, i));
    shmem_free(result);
    shmem_free(source);
}

CASE(collectives, of_nothing)
{
    EXPECT(shmem_broadcastmem(SHMEM_TEAM_WORLD, NULL, NULL, 0, 0) == 0);
    EXPECT(shmem_collectmem(SHMEM_TEAM_WORLD, NULL, NULL, 0) == 0);
    EXPECT(shmem_fcollectmem(SHMEM_TEAM_WORLD, NULL, NULL, 0) == 0);
    EXPECT(shmem_alltoallmem(SHMEM_TEAM_WORLD, NULL, NULL, 0) == 0);
    EXPECT(shmem_alltoallsmem(SHMEM_TEAM_WORLD, NULL, NULL, 1, 1, 0) == 0);
    EXPECT(shmem_int_sum_reduce(SHMEM_TEAM_WORLD, NULL, NULL, 0) == 0);
}

CASE(collectives, back_to_back_with_changing_roots)
{
    enum { ROUNDS = 50 };
    static int source[ROUNDS], result[ROUNDS];
    for (int i = 0; i < ROUNDS; i++)
        source[i] = VALUE(int, me, i);
    shmem_sync_all();
    for (int i = 0; i < ROUNDS; i++) {
        EXPECT(shmem_int_broadcast(SHMEM_TEAM_WORLD, &result[i], &source[i], 1, i % pes) == 0);
        EXPECT(result[i] == VALUE(int, i % pes, i));
    }
}

CASE(collectives, a_barrier_completes_puts_and_a_sync_holds_everyone)
{
    static int puts[MOST_PES], stored;
    for (int round = 1; round <= 20; round++) {
        for (int pe = 0; pe < pes; pe++)
            shmem_int_p(&puts[me], round, pe);
        shmem_barrier_all();
        for (int pe = 0; pe < pes; pe++)
            EXPECT(puts[pe] == round);
        stored = round;
        if (round % 2)
            EXPECT(shmem_sync(SHMEM_TEAM_WORLD) == 0);
        else
            shmem_sync_all();
        EXPECT(shmem_int_g(&stored, next) == round);
    }
}
