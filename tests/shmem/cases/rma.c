/* Puts and gets of every form, with and without signals. */
#include "cases.h"
#include "types.h"

enum { N = 5, STRIDE = 3 };

/* Each PE reads from the next, and writes to it. The last element of each array must stay untouched. */
#define TRANSFERS(CALL, name, T)                                                       \
    CASE(rma, name##_##CALL)                                                           \
    {                                                                                  \
        static T source[STRIDE * N], put[N + 1], later[N + 1], strided[2 * N], one[2]; \
        T got[N + 1] = {0}, got_later[N + 1] = {0}, got_strided[2 * N] = {0};          \
        for (int i = 0; i < STRIDE * N; i++)                                           \
            source[i] = (T)(-1 - me - 4 * i);                                          \
        shmem_sync_all();                                                              \
        CALL(name, put, put, source, N, next);                                         \
        CALL(name, put_nbi, later, source, N, next);                                   \
        CALL(name, iput, strided, source, 2, STRIDE, N, next);                         \
        CALL(name, p, one, source[1], next);                                           \
        CALL(name, get_nbi, got_later, source, N, next);                               \
        CALL(name, get, got, source, N, next);                                         \
        CALL(name, iget, got_strided, source, 2, STRIDE, N, next);                     \
        EXPECT(CALL(name, g, (const T *)&source[2], next) == (T)(-9 - next));          \
        for (int i = 0; i < N; i++) {                                                  \
            EXPECT(got[i] == (T)(-1 - next - 4 * i));                                  \
            EXPECT(got_strided[2 * i] == (T)(-1 - next - 4 * STRIDE * i));             \
        }                                                                              \
        settle();                                                                      \
        for (int i = 0; i < N; i++) {                                                  \
            EXPECT(put[i] == (T)(-1 - previous - 4 * i) && later[i] == put[i]);        \
            EXPECT(strided[2 * i] == (T)(-1 - previous - 4 * STRIDE * i));             \
            EXPECT(got_later[i] == got[i]);                                            \
            EXPECT(!strided[2 * i + 1] && !got_strided[2 * i + 1]);                    \
        }                                                                              \
        EXPECT(one[0] == (T)(-5 - previous));                                          \
        EXPECT(!put[N] && !later[N] && !one[1] && !got[N] && !got_later[N]);           \
    }
RMA_TYPES(FOUR_SPELLINGS, TRANSFERS)

#define SIGNALS(CALL, name, T)                                                              \
    CASE(signals, name##_##CALL)                                                            \
    {                                                                                       \
        static T data[2][3];                                                                \
        static uint64_t signal;                                                             \
        const T source[2] = {(T)(me + 1), (T)-1};                                           \
        CALL(name, put_signal, data[0], source, 2, &signal, 40, SHMEM_SIGNAL_ADD, next);    \
        CALL(name, put_signal_nbi, data[1], source, 2, &signal, 2, SHMEM_SIGNAL_ADD, next); \
        EXPECT(shmem_signal_wait_until(&signal, SHMEM_CMP_GT, 40) == 42);                   \
        for (int i = 0; i < 2; i++)                                                         \
            EXPECT(data[i][0] == (T)(previous + 1) && data[i][1] == (T)-1 && !data[i][2]);  \
        settle();                                                                           \
    }
RMA_TYPES(FOUR_SPELLINGS, SIGNALS)

static unsigned char byte_of(int pe, size_t index)
{
    return (unsigned char)(1 + (pe * 41 + index * 7 + index / 251) % 255);
}

static void fill(unsigned char *bytes, size_t size, int pe)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = byte_of(pe, i);
}

/* Whether `size` bytes are those of a PE, and a zero follows them. */
static bool holds(const unsigned char *bytes, size_t size, int pe)
{
    size_t i = 0;
    while (i < size && bytes[i] == byte_of(pe, i))
        i++;
    return i == size && bytes[size] == 0;
}

#define PLAIN(call, ...) shmem_##call(__VA_ARGS__)
#define IN_CONTEXT(call, ...) shmem_ctx_##call(context, __VA_ARGS__)

#define SIZED(CALL, name, width)                                                                      \
    CASE(rma, sized_##name##_##CALL)                                                                  \
    {                                                                                                 \
        static _Alignas(16) unsigned char source[N * width], put[4][(N + 1) * width];                 \
        static uint64_t signals[2] = {7, 7};                                                          \
        _Alignas(16) unsigned char got[2][(N + 1) * width] = {0};                                     \
        fill(source, sizeof source, me);                                                              \
        shmem_sync_all();                                                                             \
        CALL(put##name, put[0], source, N, next);                                                     \
        CALL(put##name##_nbi, put[1], source, N, next);                                               \
        CALL(put##name##_signal, put[2], source, N, &signals[0], 1, SHMEM_SIGNAL_SET, next);          \
        CALL(put##name##_signal_nbi, put[3], source, N, &signals[1], 2, SHMEM_SIGNAL_SET, next);      \
        CALL(get##name, got[0], source, N, next);                                                     \
        CALL(get##name##_nbi, got[1], source, N, next);                                               \
        settle();                                                                                     \
        for (int i = 0; i < 4; i++)                                                                   \
            EXPECT(holds(put[i], sizeof source, previous) && holds(got[i / 2], sizeof source, next)); \
        EXPECT(shmem_signal_fetch(&signals[0]) == 1 && shmem_signal_fetch(&signals[1]) == 2);         \
    }

#define SIZED_STRIDES(CALL, bits)                                                                               \
    SIZED(CALL, bits, bits / 8)                                                                                 \
    CASE(rma, strided_##bits##_##CALL)                                                                          \
    {                                                                                                           \
        static _Alignas(16) unsigned char source[N][STRIDE][bits / 8], put[N][2][bits / 8];                     \
        _Alignas(16) unsigned char got[N][2][bits / 8] = {0};                                                   \
        for (int i = 0; i < N; i++)                                                                             \
            fill(source[i][0], bits / 8, me + i);                                                               \
        shmem_sync_all();                                                                                       \
        CALL(iput##bits, put, source, 2, STRIDE, N, next);                                                      \
        CALL(iget##bits, got, source, 2, STRIDE, N, next);                                                      \
        settle();                                                                                               \
        for (int i = 0; i < N; i++)                                                                             \
            EXPECT(holds((void *)put[i], bits / 8, previous + i) && holds((void *)got[i], bits / 8, next + i)); \
    }

// clang-format off
#define EVERY_SIZE(CALL) \
    SIZED(CALL, mem, 1) SIZED_STRIDES(CALL, 8) SIZED_STRIDES(CALL, 16) SIZED_STRIDES(CALL, 32) \
    SIZED_STRIDES(CALL, 64) SIZED_STRIDES(CALL, 128)
// clang-format on
EVERY_SIZE(PLAIN)
EVERY_SIZE(IN_CONTEXT)

enum { LARGEST = 600003 };

/* A blocking put's source is overwritten as soon as the call returns. */
static void move_many_sizes(unsigned char *target)
{
    static const size_t sizes[] = {1, 7, 257, 4097, 32769, LARGEST};
    unsigned char *local = malloc(LARGEST + 1);
    EXPECT(local && target);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        fill(local, sizes[i], me + (int)i);
        shmem_putmem(target + 1, local, sizes[i], next);
        memset(local, 0, sizes[i] + 1);
        shmem_barrier_all();
        EXPECT(holds(target + 1, sizes[i], previous + (int)i));
        shmem_getmem(local, target + 1, sizes[i], next);
        EXPECT(holds(local, sizes[i], me + (int)i));
        shmem_barrier_all();
    }
    free(local);
}

CASE(rma, sizes_on_the_heap)
{
    unsigned char *target = shmem_calloc(LARGEST + 2, 1);
    move_many_sizes(target);
    shmem_free(target);
}

CASE(rma, sizes_in_static_data)
{
    static unsigned char target[LARGEST + 2];
    move_many_sizes(target);
}

CASE(rma, many_non_blocking_transfers_end_at_a_quiet)
{
    enum { COUNT = 1200 };
    long *target = shmem_malloc(COUNT * sizeof *target), *local = malloc(2 * COUNT * sizeof *local);
    for (int i = 0; i < COUNT; i++) {
        local[i] = me * COUNT + i;
        shmem_long_put_nbi(&target[i], &local[i], 1, next);
    }
    shmem_quiet();
    for (int i = 0; i < COUNT; i++)
        shmem_long_get_nbi(&local[COUNT + i], &target[i], 1, next);
    shmem_quiet();
    EXPECT(memcmp(local, local + COUNT, COUNT * sizeof *local) == 0);
    free(local);
    shmem_free(target);
}

CASE(rma, long_strides_free_their_source_on_return)
{
    enum { COUNT = 2500 };
    int *target = shmem_calloc(STRIDE * COUNT, sizeof *target), *local = malloc(COUNT * sizeof *local);
    for (int i = 0; i < COUNT; i++)
        local[i] = me + i;
    shmem_int_iput(target, local, STRIDE, 1, COUNT, next);
    memset(local, 0, COUNT * sizeof *local);
    shmem_barrier_all();
    shmem_int_iget(local, target, 1, STRIDE, COUNT, next);
    for (int i = 0; i < COUNT; i++)
        EXPECT(local[i] == me + i && target[STRIDE * i] == previous + i && !target[STRIDE * i + 1]);
    free(local);
    shmem_free(target);
}

CASE(rma, to_oneself)
{
    static long word;
    shmem_long_p(&word, 5, me);
    shmem_quiet();
    EXPECT(word == 5 && shmem_long_g(&word, me) == 5);
}

CASE(signals, transfers_of_nothing_need_no_address)
{
    static uint64_t signal;
    shmem_putmem(NULL, NULL, 0, next);
    shmem_getmem(NULL, NULL, 0, next);
    shmem_long_put_nbi(NULL, NULL, 0, next);
    shmem_long_get_nbi(NULL, NULL, 0, next);
    shmem_long_iput(NULL, NULL, 1, 1, 0, next);
    shmem_long_iget(NULL, NULL, 1, 1, 0, next);
    shmem_putmem_signal(NULL, NULL, 0, &signal, 9, SHMEM_SIGNAL_SET, next);
    EXPECT(shmem_signal_wait_until(&signal, SHMEM_CMP_NE, 0) == 9);
}

/* The data is on the heap and the flag in static data, since they may travel by different ways. */
static void check_order(bool by_signal)
{
    static const size_t sizes[] = {8, 100, 70000, 600000};
    static uint64_t flag;
    unsigned char *target = shmem_calloc(LARGEST, 1), *local = malloc(LARGEST);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        fill(local, sizes[i], me + (int)i);
        if (by_signal) {
            shmem_putmem_signal_nbi(target, local, sizes[i], &flag, sizes[i], SHMEM_SIGNAL_SET, next);
        } else {
            shmem_putmem_nbi(target, local, sizes[i], next);
            shmem_fence();
            shmem_uint64_atomic_set(&flag, sizes[i], next);
        }
        shmem_uint64_wait_until(&flag, SHMEM_CMP_EQ, sizes[i]);
        EXPECT(holds(target, sizes[i], previous + (int)i));
        shmem_barrier_all();
    }
    free(local);
    shmem_free(target);
}

CASE(signals, follow_their_data)
{
    check_order(true);
}

CASE(rma, a_fence_orders)
{
    check_order(false);
}

CASE(signals, from_every_pe_add_up)
{
    static int slots[MOST_PES];
    static uint64_t signal;
    shmem_int_put_signal(&slots[me], &(int){me + 1}, 1, &signal, 1, SHMEM_SIGNAL_ADD, 0);
    if (me != 0)
        return;
    while (shmem_signal_fetch(&signal) < (uint64_t)pes)
        continue;
    for (int pe = 0; pe < pes; pe++)
        EXPECT(slots[pe] == pe + 1);
}

CASE(rma, a_quiet_makes_a_put_visible_to_a_third_pe)
{
    static long data, flag;
    shmem_long_p(&data, me + 1, previous);
    shmem_quiet();
    shmem_long_atomic_set(&flag, 1, next);
    shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 1);
    EXPECT(shmem_long_g(&data, (previous + pes - 1) % pes) == previous + 1);
}
