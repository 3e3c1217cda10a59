/* These cases need --threads. */
#include "cases.h"
#include <pthread.h>
#include <unistd.h>

enum { THREADS = 3, ROUNDS = 25 };

static void in_threads(void *(*body)(void *))
{
    pthread_t threads[THREADS];
    int level;
    shmem_query_thread(&level);
    EXPECT(level == SHMEM_THREAD_MULTIPLE);
    for (intptr_t i = 0; i < THREADS; i++)
        EXPECT(pthread_create(&threads[i], NULL, body, (void *)i) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static long counter, slots[THREADS];

/* The threads end with no quiet of their own, which the main thread's must make up for. */
static void *share_contexts(void *index)
{
    for (long i = 1; i <= ROUNDS; i++) {
        shmem_long_atomic_fetch_inc(&counter, next);
        shmem_long_atomic_inc(&counter, next);
        shmem_ctx_long_atomic_inc(context, &counter, next);
    }
    shmem_long_p(&slots[(intptr_t)index], 1, next);
    return NULL;
}

CASE(threads, share_contexts_whose_quiet_covers_them_all)
{
    in_threads(share_contexts);
    settle();
    EXPECT(counter == 3 * ROUNDS * THREADS && slots[0] + slots[1] + slots[2] == THREADS);
}

static void *exchange(void *index)
{
    static long data[THREADS][ROUNDS];
    static uint64_t signals[THREADS];
    intptr_t own = (intptr_t)index;
    shmem_ctx_t private;
    EXPECT(shmem_ctx_create(SHMEM_CTX_PRIVATE, &private) == 0);
    for (long i = 0; i < ROUNDS; i++) {
        shmem_ctx_long_put_signal(private, &data[own][i], &(long){me + i}, 1, &signals[own], 1, SHMEM_SIGNAL_ADD, next);
        shmem_ctx_fence(private);
        shmem_signal_wait_until(&signals[own], SHMEM_CMP_GT, (uint64_t)i);
        EXPECT(data[own][i] == previous + i);
    }
    shmem_ctx_destroy(private);
    return NULL;
}

CASE(threads, wait_side_by_side_with_private_contexts)
{
    in_threads(exchange);
}

static shmem_team_t teams[THREADS];

static void *reduce(void *index)
{
    static long values[THREADS][ROUNDS], sums[THREADS][ROUNDS];
    intptr_t own = (intptr_t)index;
    for (int i = 0; i < ROUNDS / 5; i++) {
        values[own][i] = 100 * own + i;
        EXPECT(shmem_long_sum_reduce(teams[own], &sums[own][i], &values[own][i], 1) == 0);
        EXPECT(sums[own][i] == pes * (100 * own + i));
    }
    return NULL;
}

CASE(threads, run_collectives_on_a_team_each)
{
    for (int i = 0; i < THREADS; i++)
        EXPECT(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, pes, NULL, 0, &teams[i]) == 0);
    in_threads(reduce);
    for (int i = 0; i < THREADS; i++)
        shmem_team_destroy(teams[i]);
}

/* Odd and even PEs let their threads go in opposite orders. */
static void take_turn(intptr_t own)
{
    usleep(30000 * (unsigned)(me % 2 ? own : THREADS - 1 - own));
}

static void *split_and_reduce(void *index)
{
    static long values[THREADS], sums[THREADS][2];
    intptr_t own = (intptr_t)index;
    shmem_team_t made[2], column;
    take_turn(own);
    EXPECT(shmem_team_split_strided(teams[own], 0, 1, pes, NULL, 0, &made[0]) == 0);
    EXPECT(shmem_team_split_2d(teams[own], pes, NULL, 0, &made[1], NULL, 0, &column) == 0);
    values[own] = 1 + 100 * own;
    for (int i = 0; i < 2; i++) {
        EXPECT(shmem_long_sum_reduce(made[i], &sums[own][i], &values[own], 1) == 0);
        EXPECT(sums[own][i] == pes * values[own]);
        shmem_team_destroy(made[i]);
    }
    shmem_team_destroy(column);
    return NULL;
}

CASE(threads, split_a_parent_each)
{
    teams[0] = SHMEM_TEAM_WORLD;
    for (int i = 1; i < THREADS; i++)
        EXPECT(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, pes, NULL, 0, &teams[i]) == 0);
    in_threads(split_and_reduce);
    for (int i = 1; i < THREADS; i++)
        shmem_team_destroy(teams[i]);
}

static long *work_arrays[THREADS];
static int set_size;

static void *reduce_on_the_set(void *index)
{
    static long values[THREADS], sums[THREADS], work[THREADS][SHMEM_REDUCE_MIN_WRKDATA_SIZE];
    intptr_t own = (intptr_t)index;
    take_turn(own);
    values[own] = 1 + 100 * own;
    shmem_long_sum_to_all(&sums[own], &values[own], 1, 0, 0, set_size, work[own], work_arrays[own]);
    EXPECT(sums[own] == set_size * values[own]);
    return NULL;
}

CASE(threads, share_an_active_set_with_a_work_array_each)
{
    static long arrays[THREADS][SHMEM_REDUCE_SYNC_SIZE];
    work_arrays[0] = shmem_calloc(SHMEM_REDUCE_SYNC_SIZE, sizeof(long));
    for (int i = 1; i < THREADS; i++)
        work_arrays[i] = arrays[i];
    for (set_size = pes; set_size > 0 && set_size >= pes - 1; set_size--) {
        if (me < set_size)
            in_threads(reduce_on_the_set);
        shmem_barrier_all();
    }
    shmem_free(work_arrays[0]);
}

/* Thread 0 of PE 0 stays in the barrier until thread 1 has let the other PEs come to it. */
static void *block_or_release(void *index)
{
    static long released;
    if ((intptr_t)index == 0) {
        if (me > 0)
            shmem_long_wait_until(&released, SHMEM_CMP_EQ, 1);
        shmem_barrier_all();
    } else if ((intptr_t)index == 1 && me == 0) {
        usleep(20000);
        for (int pe = 0; pe < pes; pe++)
            EXPECT(shmem_long_atomic_swap(&released, 1, pe) == 0);
    } else {
        shmem_long_wait_until(&released, SHMEM_CMP_EQ, 1);
    }
    return NULL;
}

CASE(threads, that_block_do_not_block_the_others)
{
    in_threads(block_or_release);
}
