/* Each PE works on a word of the next one, between two words that must stay 0. */
#include "cases.h"
#include "types.h"

#define QUIET() (shmem_quiet(), shmem_ctx_quiet(context))

/* The sums carry out of the lower half of each word. */
#define ARITHMETIC(CALL, name, T)                                                 \
    CASE(atomics, arithmetic_##name##_##CALL)                                     \
    {                                                                             \
        static T words[3];                                                        \
        T *word = &words[1], base = ((T)1 << 4 * sizeof(T)) - 2, old;             \
        CALL(name, atomic_add, word, base, next);                                 \
        CALL(name, atomic_inc, word, next);                                       \
        QUIET();                                                                  \
        EXPECT(CALL(name, atomic_fetch_inc, word, next) == base + 1);             \
        EXPECT(CALL(name, atomic_fetch_add, word, 3, next) == base + 2);          \
        CALL(name, atomic_fetch_inc_nbi, &old, word, next);                       \
        QUIET();                                                                  \
        EXPECT(old == base + 5);                                                  \
        CALL(name, atomic_fetch_add_nbi, &old, word, (T)-6, next);                \
        QUIET();                                                                  \
        EXPECT(old == base + 6);                                                  \
        EXPECT(CALL(name, atomic_compare_swap, word, 1, 2, next) == base);        \
        EXPECT(CALL(name, atomic_compare_swap, word, base, (T)-1, next) == base); \
        CALL(name, atomic_compare_swap_nbi, &old, word, (T)-1, (T)me, next);      \
        settle();                                                                 \
        EXPECT(old == (T)-1 && *word == (T)previous && !words[0] && !words[2]);   \
    }
STANDARD_ATOMIC_TYPES(FOUR_SPELLINGS, ARITHMETIC)

/* The halves are cut off for integers, and show for floating types that no integer is on the way. */
#define EXCHANGES(CALL, name, T)                                                        \
    CASE(atomics, exchanges_##name##_##CALL)                                            \
    {                                                                                   \
        static T words[3];                                                              \
        T *word = &words[1], old;                                                       \
        CALL(name, atomic_set, word, (T)1.5, next);                                     \
        QUIET();                                                                        \
        EXPECT(CALL(name, atomic_fetch, (const T *)word, next) == (T)1.5);              \
        EXPECT(CALL(name, atomic_swap, word, (T)-2, next) == (T)1.5);                   \
        CALL(name, atomic_fetch_nbi, &old, word, next);                                 \
        QUIET();                                                                        \
        EXPECT(old == (T)-2);                                                           \
        old = 0;                                                                        \
        CALL(name, atomic_swap_nbi, &old, word, (T)(me + 0.5), next);                   \
        settle();                                                                       \
        EXPECT(old == (T)-2 && *word == (T)(previous + 0.5) && !words[0] && !words[2]); \
    }
EXTENDED_ATOMIC_TYPES(FOUR_SPELLINGS, EXCHANGES)

/* The bits lie near the top of each word. */
#define BITWISE(CALL, name, T)                                                    \
    CASE(atomics, bitwise_##name##_##CALL)                                        \
    {                                                                             \
        static T words[3];                                                        \
        T *word = &words[1], unit = (T)1 << (8 * sizeof(T) - 5), old[3];          \
        CALL(name, atomic_or, word, 14 * unit, next);                             \
        QUIET();                                                                  \
        CALL(name, atomic_and, word, 7 * unit, next);                             \
        QUIET();                                                                  \
        CALL(name, atomic_xor, word, 3 * unit, next);                             \
        QUIET();                                                                  \
        EXPECT(CALL(name, atomic_fetch_or, word, 9 * unit, next) == 5 * unit);    \
        EXPECT(CALL(name, atomic_fetch_and, word, 14 * unit, next) == 13 * unit); \
        EXPECT(CALL(name, atomic_fetch_xor, word, 6 * unit, next) == 12 * unit);  \
        CALL(name, atomic_fetch_or_nbi, &old[0], word, 3 * unit, next);           \
        QUIET();                                                                  \
        CALL(name, atomic_fetch_and_nbi, &old[1], word, 13 * unit, next);         \
        QUIET();                                                                  \
        CALL(name, atomic_fetch_xor_nbi, &old[2], word, 5 * unit, next);          \
        settle();                                                                 \
        EXPECT(old[0] == 10 * unit && old[1] == 11 * unit && old[2] == 9 * unit); \
        EXPECT(*word == 12 * unit && !words[0] && !words[2]);                     \
    }
BITWISE_ATOMIC_TYPES(FOUR_SPELLINGS, BITWISE)

enum { ROUNDS = 100 };

/* PE 0 joins in, so atomics that come by different ways meet on one word. Each ticket must be drawn once. */
static void contend(long *counter)
{
    int *drawn = shmem_calloc(2 * ROUNDS * (size_t)pes, sizeof *drawn);
    long later[ROUNDS];
    for (int i = 0; i < ROUNDS; i++) {
        shmem_long_atomic_fetch_inc_nbi(&later[i], counter, 0);
        shmem_int_atomic_inc(&drawn[shmem_ctx_long_atomic_fetch_add(context, counter, 1, 0)], 0);
    }
    shmem_quiet();
    for (int i = 0; i < ROUNDS; i++)
        shmem_int_atomic_inc(&drawn[later[i]], 0);
    shmem_barrier_all();
    for (int i = 0; me == 0 && i < 2 * ROUNDS * pes; i++)
        EXPECT(drawn[i] == 1);
    shmem_free(drawn);
}

CASE(atomics, contend_on_the_heap)
{
    long *counter = shmem_calloc(1, sizeof *counter);
    contend(counter);
    shmem_free(counter);
}

CASE(atomics, contend_in_static_data)
{
    static long counter;
    contend(&counter);
}

CASE(atomics, a_fetch_leaves_odd_floats_alone)
{
    static double zero = -0.0;
    double got = shmem_double_atomic_fetch(&zero, next);
    shmem_barrier_all();
    EXPECT(1 / got < 0 && 1 / zero < 0);
}

CASE(atomics, polling_by_fetch_sees_a_set)
{
    static int flag;
    shmem_int_atomic_set(&flag, 1, next);
    while (shmem_int_atomic_fetch(&flag, me) == 0)
        continue;
    EXPECT(flag == 1);
}
