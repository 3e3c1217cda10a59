/* Names that 1.5 deprecates but keeps. programs/old.c has those that start the library. */
#include "cases.h"
#include "types.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#define OLD_ARITHMETIC(CALL, name, T)                            \
    CASE(deprecated, arithmetic_##name##_##CALL)                 \
    {                                                            \
        static T word;                                           \
        CALL(name, add, &word, 10, next);                        \
        CALL(name, inc, &word, next);                            \
        shmem_quiet();                                           \
        EXPECT(CALL(name, fadd, &word, 4, next) == 11);          \
        EXPECT(CALL(name, finc, &word, next) == 15);             \
        EXPECT(CALL(name, cswap, &word, 16, (T)-1, next) == 16); \
        shmem_barrier_all();                                     \
        EXPECT(word == (T)-1);                                   \
    }
OLD_ATOMIC_TYPES(TWO_SPELLINGS, OLD_ARITHMETIC)
OLD_ARITHMETIC(GENERIC, size, size_t)

#define OLD_EXCHANGES(CALL, name, T)                        \
    CASE(deprecated, exchanges_##name##_##CALL)             \
    {                                                       \
        static T word;                                      \
        CALL(name, set, &word, (T)1.5, next);               \
        shmem_quiet();                                      \
        EXPECT(CALL(name, swap, &word, 2, next) == (T)1.5); \
        EXPECT(CALL(name, fetch, &word, next) == 2);        \
    }
OLD_ATOMIC_TYPES(TWO_SPELLINGS, OLD_EXCHANGES)
FLOAT_ATOMIC_TYPES(TWO_SPELLINGS, OLD_EXCHANGES)

#define ONCE(X, name, T) X(name, T)
#define OLD_WAIT(name, T)                 \
    CASE(deprecated, wait_##name)         \
    {                                     \
        static T word = 3;                \
        shmem_##name##_p(&word, 4, next); \
        shmem_##name##_wait(&word, 3);    \
        EXPECT(word == 4);                \
    }
OLD_INTEGER_TYPES(ONCE, OLD_WAIT)

/* The brackets reach the functions for long that stand behind the generic names. */
CASE(deprecated, untyped_waits)
{
    static long words[2];
    shmem_long_put(words, ((long[]){1, 2}), 2, next);
    (shmem_wait)(&words[0], 0);
    (shmem_wait_until)(&words[1], _SHMEM_CMP_EQ, 2);
    EXPECT(words[0] == 1 && words[1] == 2);
}

CASE(deprecated, allocation)
{
    long *block = shmalloc(sizeof *block), *aligned = shmemalign(256, sizeof *aligned);
    *block = me;
    block = shrealloc(block, 1000);
    EXPECT(shmem_long_g(block, next) == next && aligned && (uintptr_t)aligned % 256 == 0);
    shfree(aligned);
    shfree(block);
}

#define SAME(name) EXPECT(_SHMEM_##name == SHMEM_##name)

CASE(deprecated, constants)
{
    SAME(SYNC_VALUE), SAME(BARRIER_SYNC_SIZE), SAME(BCAST_SYNC_SIZE), SAME(COLLECT_SYNC_SIZE), SAME(REDUCE_SYNC_SIZE);
    SAME(REDUCE_MIN_WRKDATA_SIZE), SAME(MAJOR_VERSION), SAME(MINOR_VERSION), SAME(MAX_NAME_LEN);
    SAME(CMP_EQ), SAME(CMP_NE), SAME(CMP_LT), SAME(CMP_LE), SAME(CMP_GT), SAME(CMP_GE);
    EXPECT(strcmp(_SHMEM_VENDOR_STRING, SHMEM_VENDOR_STRING) == 0 && _my_pe() == me && _num_pes() == pes);
}
