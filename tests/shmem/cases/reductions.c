/* Reductions over teams and over the active set of all PEs. Each PE works out for itself what the result must be. */
#include "cases.h"
#include "types.h"
#include <complex.h>

enum { N = 5 };

#define FOLD_and(a, b) ((a) & (b))
#define FOLD_or(a, b) ((a) | (b))
#define FOLD_xor(a, b) ((a) ^ (b))
#define FOLD_max(a, b) ((a) > (b) ? (a) : (b))
#define FOLD_min(a, b) ((a) < (b) ? (a) : (b))
#define FOLD_sum(a, b) ((a) + (b))
#define FOLD_prod(a, b) ((a) * (b))

/* Only the first four PEs stray from 1, so that products stay small and exact. Negative values tell signed from
 * unsigned, and the imaginary part is dropped for real types. */
static const int numbers[N] = {-1, 3, 6, 7, 1};
#define VALUE(T, pe, index) ((T)((T)((pe) < 4 ? numbers[((pe) + (index)) % N] : 1) + (T)((pe) == (index) ? I : 0)))

#define REDUCE(CALL, name, op, result, source) EXPECT(CALL(name, op##_reduce, SHMEM_TEAM_WORLD, result, source, N) == 0)

#define TO_ALL(CALL, name, op, result, source)                                  \
    static long sync[SHMEM_REDUCE_SYNC_SIZE];                                   \
    static __typeof__(*result) work[N / 2 + 1 + SHMEM_REDUCE_MIN_WRKDATA_SIZE]; \
    for (int i = 0; i < SHMEM_REDUCE_SYNC_SIZE; i++)                            \
        sync[i] = SHMEM_SYNC_VALUE;                                             \
    shmem_sync_all();                                                           \
    CALL(name, op##_to_all, result, source, N, 0, 0, pes, work, sync)

#define REDUCTION(HOW, CALL, name, T, op)                           \
    CASE(reductions, name##_##op##_##CALL##_##HOW)                  \
    {                                                               \
        static T source[N], result[N + 1];                          \
        for (int i = 0; i < N; i++)                                 \
            source[i] = VALUE(T, me, i);                            \
        HOW(CALL, name, op, result, source);                        \
        for (int i = 0; i < N; i++) {                               \
            T expected = VALUE(T, 0, i);                            \
            for (int pe = 1; pe < pes; pe++)                        \
                expected = (T)FOLD_##op(expected, VALUE(T, pe, i)); \
            EXPECT(result[i] == expected);                          \
        }                                                           \
        EXPECT(!result[N] && source[1] == VALUE(T, me, 1));         \
    }

// clang-format off
#define BITWISE(HOW, ...) REDUCTION(HOW, __VA_ARGS__, and) REDUCTION(HOW, __VA_ARGS__, or) REDUCTION(HOW, __VA_ARGS__, xor)
#define ORDERED(HOW, ...) REDUCTION(HOW, __VA_ARGS__, max) REDUCTION(HOW, __VA_ARGS__, min)
#define ARITHMETIC(HOW, ...) REDUCTION(HOW, __VA_ARGS__, sum) REDUCTION(HOW, __VA_ARGS__, prod)
#define OVER_A_TEAM(X, name, T) X(REDUCE, TYPED, name, T) X(REDUCE, GENERIC, name, T)
#define OVER_A_SET(X, name, T) X(TO_ALL, TYPED, name, T)

BITWISE_REDUCTION_TYPES(OVER_A_TEAM, BITWISE)
RMA_TYPES(OVER_A_TEAM, ORDERED)
RMA_TYPES(OVER_A_TEAM, ARITHMETIC)
COMPLEX_TYPES(OVER_A_TEAM, ARITHMETIC)

OLD_INTEGER_TYPES(OVER_A_SET, BITWISE)
OLD_REAL_TYPES(OVER_A_SET, ORDERED)
OLD_REAL_TYPES(OVER_A_SET, ARITHMETIC)
COMPLEX_TYPES(OVER_A_SET, ARITHMETIC)
// clang-format on

#define LARGE_IN_PLACE(name, T)                                                 \
    CASE(reductions, large_and_in_place_##name)                                 \
    {                                                                           \
        enum { COUNT = 30011 };                                                 \
        T *values = shmem_malloc(COUNT * sizeof(T));                            \
        for (int i = 0; i < COUNT; i++)                                         \
            values[i] = (T)(i % 100 * (me + 1));                                \
        EXPECT(shmem_sum_reduce(SHMEM_TEAM_WORLD, values, values, COUNT) == 0); \
        for (int i = 0, factor = pes * (pes + 1) / 2; i < COUNT; i++)           \
            EXPECT(values[i] == (T)(i % 100 * factor));                         \
        shmem_free(values);                                                     \
    }
LARGE_IN_PLACE(short, short)
LARGE_IN_PLACE(long, long)
LARGE_IN_PLACE(longdouble, long double)
LARGE_IN_PLACE(complexd, double _Complex)
