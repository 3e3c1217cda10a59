/* Waits and tests on one word and on many. */
#include "cases.h"
#include "types.h"
#include <unistd.h>

/* (T)-1 is the least of three values if T is signed, and otherwise the greatest. */
#define ONE_WORD(CALL, name, T)                                                                  \
    CASE(waits, one_##name##_##CALL)                                                             \
    {                                                                                            \
        static T words[3] = {9, 0, 9};                                                           \
        const T values[] = {4, 5, 6, (T)-1}, five = 5;                                           \
        shmem_##name##_p(&words[1], 5, next);                                                    \
        CALL(name, wait_until, &words[1], SHMEM_CMP_GT, 4);                                      \
        for (size_t i = 0; i < COUNT_OF(values); i++) {                                          \
            EXPECT(CALL(name, test, &words[1], SHMEM_CMP_EQ, values[i]) == (five == values[i])); \
            EXPECT(CALL(name, test, &words[1], SHMEM_CMP_NE, values[i]) == (five != values[i])); \
            EXPECT(CALL(name, test, &words[1], SHMEM_CMP_GT, values[i]) == (five > values[i]));  \
            EXPECT(CALL(name, test, &words[1], SHMEM_CMP_GE, values[i]) == (five >= values[i])); \
            EXPECT(CALL(name, test, &words[1], SHMEM_CMP_LT, values[i]) == (five < values[i]));  \
            EXPECT(CALL(name, test, &words[1], SHMEM_CMP_LE, values[i]) == (five <= values[i])); \
        }                                                                                        \
    }
STANDARD_ATOMIC_TYPES(TWO_SPELLINGS, ONE_WORD)
TWO_SPELLINGS(ONE_WORD, short, short)
TWO_SPELLINGS(ONE_WORD, ushort, unsigned short)

enum { N = 4 };

static const int only_odd[N] = {1, 0, 1, 0}, only_even[N] = {0, 1, 0, 1}, none[N] = {1, 1, 1, 1};

static bool are_the_odd(size_t count, const size_t *indices)
{
    return count == 2 && indices[0] + indices[1] == 4 && indices[0] * indices[1] == 3;
}

/* The words become 0, 7, 0, 7. `seven` is that number, or for the vector forms an array whose odd places hold it. */
#define MANY_WORDS_AGAINST(CALL, name, T, form, seven)                                                             \
    CASE(waits, many_##name##form##_##CALL)                                                                        \
    {                                                                                                              \
        static T words[N];                                                                                         \
        size_t found[N];                                                                                           \
        shmem_##name##_atomic_set(&words[3], 7, next);                                                             \
        EXPECT(CALL(name, wait_until_any##form, words, N, NULL, SHMEM_CMP_EQ, seven) == 3);                        \
        EXPECT(CALL(name, test_any##form, words, N, only_odd, SHMEM_CMP_EQ, seven) == 3);                          \
        EXPECT(!CALL(name, test_all##form, words, N, only_odd, SHMEM_CMP_EQ, seven));                              \
        shmem_sync_all();                                                                                          \
        shmem_##name##_atomic_set(&words[1], 7, next);                                                             \
        CALL(name, wait_until_all##form, words, N, only_odd, SHMEM_CMP_EQ, seven);                                 \
        EXPECT(CALL(name, test_all##form, words, N, only_odd, SHMEM_CMP_EQ, seven) == 1);                          \
        EXPECT(!CALL(name, test_all##form, words, N, NULL, SHMEM_CMP_EQ, seven));                                  \
        EXPECT(are_the_odd(CALL(name, wait_until_some##form, words, N, found, NULL, SHMEM_CMP_GE, seven), found)); \
        EXPECT(are_the_odd(CALL(name, test_some##form, words, N, found, NULL, SHMEM_CMP_EQ, seven), found));       \
        EXPECT(CALL(name, test_any##form, words, N, only_even, SHMEM_CMP_EQ, seven) == SIZE_MAX);                  \
        EXPECT(CALL(name, test_some##form, words, N, found, only_even, SHMEM_CMP_EQ, seven) == 0);                 \
    }
#define SEVENS(T) ((T[N]){1, 7, 2, 7})
#define MANY_WORDS(CALL, name, T) \
    MANY_WORDS_AGAINST(CALL, name, T, , 7) MANY_WORDS_AGAINST(CALL, name, T, _vector, SEVENS(T))
STANDARD_ATOMIC_TYPES(TWO_SPELLINGS, MANY_WORDS)

CASE(waits, on_an_empty_set_return_at_once)
{
    static int words[N];
    size_t found[N];
    for (size_t count = 0; count <= N; count += N) {
        const int *status = count ? none : NULL;
        shmem_int_wait_until_all(words, count, status, SHMEM_CMP_EQ, 1);
        EXPECT(shmem_int_wait_until_any(words, count, status, SHMEM_CMP_EQ, 1) == SIZE_MAX);
        EXPECT(shmem_int_wait_until_some(words, count, found, status, SHMEM_CMP_EQ, 1) == 0);
        EXPECT(shmem_int_test_all(words, count, status, SHMEM_CMP_EQ, 1) == 1);
        EXPECT(shmem_int_test_any(words, count, status, SHMEM_CMP_EQ, 0) == SIZE_MAX);
        EXPECT(shmem_int_test_some(words, count, found, status, SHMEM_CMP_EQ, 0) == 0);
    }
}

/* The specification asks that a series of calls return every word that satisfies the condition, in the end. */
CASE(waits, for_any_word_are_fair)
{
    static int words[N];
    unsigned waited = 0, tested = 0;
    for (int i = 0; i < 1000; i++)
        waited |= 1U << shmem_int_wait_until_any(words, N, NULL, SHMEM_CMP_EQ, 0);
    for (int i = 0; i < 1000; i++)
        tested |= 1U << shmem_int_test_any(words, N, NULL, SHMEM_CMP_EQ, 0);
    EXPECT(waited == (1U << N) - 1 && tested == waited);
}

CASE(waits, a_loop_of_tests_makes_progress)
{
    static long flags[MOST_PES];
    for (int pe = 0; pe < pes; pe++)
        shmem_long_atomic_set(&flags[me], 1, pe);
    while (!shmem_long_test_all(flags, (size_t)pes, NULL, SHMEM_CMP_EQ, 1))
        continue;
    EXPECT(flags[previous] == 1);
}

/* The pause lets the waiter fall asleep. A store through shmem_ptr is the one way that tells the library nothing. */
CASE(waits, that_sleep_are_woken_by_each_kind_of_write)
{
    long *word = shmem_calloc(1, sizeof *word), *mapped = shmem_ptr(word, next);
    for (long way = 1; way <= 4; way++) {
        if (me == 0) {
            usleep(20000);
            if (way == 1)
                shmem_long_p(word, way, next);
            else if (way == 2)
                shmem_putmem(word, &way, sizeof way, next);
            else if (way == 3 || !mapped)
                shmem_long_atomic_inc(word, next);
            else
                __atomic_store_n(mapped, way, __ATOMIC_RELEASE);
        }
        if (previous == 0) {
            shmem_long_wait_until(word, SHMEM_CMP_GE, way);
            EXPECT(*word == way);
        }
        shmem_barrier_all();
    }
    shmem_free(word);
}
