/* The deprecated collectives, on which only the members of an active set call. */
#include "cases.h"

enum { N = 2, ROOM = 3 * N * MOST_PES * MOST_PES, CALLS = 7 };

struct set {
    int start, log_stride, size;
};

#define SET(set) (set).start, (set).log_stride, (set).size

static long syncs[CALLS][SHMEM_SYNC_SIZE];

static int member(struct set set, int index)
{
    return set.start + (index << set.log_stride);
}

static int index_in(struct set set)
{
    for (int index = 0; index < set.size; index++)
        if (member(set, index) == me)
            return index;
    return -1;
}

#define MOVES(bits)                                                                                           \
    static void move_##bits(struct set set, int index)                                                        \
    {                                                                                                         \
        static int##bits##_t source[ROOM], broadcast[N], fixed[ROOM], varied[ROOM], all[ROOM], strided[ROOM]; \
        int root = set.size - 1;                                                                              \
        for (int i = 0; i < ROOM; i++)                                                                        \
            source[i] = 1000 * me + i + 1;                                                                    \
        broadcast[0] = broadcast[1] = -1;                                                                     \
        shmem_barrier(SET(set), syncs[0]);                                                                    \
        shmem_broadcast##bits(broadcast, source, N, root, SET(set), syncs[1]);                                \
        shmem_fcollect##bits(fixed, source, N, SET(set), syncs[2]);                                           \
        shmem_collect##bits(varied, source, (size_t)index, SET(set), syncs[3]);                               \
        shmem_alltoall##bits(all, source, N, SET(set), syncs[4]);                                             \
        shmem_alltoalls##bits(strided, source, 2, 3, N, SET(set), syncs[5]);                                  \
        for (int other = 0; other < set.size; other++) {                                                      \
            int base = 1000 * member(set, other) + 1;                                                         \
            for (int i = 0; i < N; i++) {                                                                     \
                EXPECT(broadcast[i] == (index == root ? -1 : 1000 * member(set, root) + i + 1));              \
                EXPECT(fixed[other * N + i] == base + i && all[other * N + i] == base + index * N + i);       \
                EXPECT(strided[2 * (other * N + i)] == base + 3 * (index * N + i));                           \
            }                                                                                                 \
            for (int i = 0; i < other; i++)                                                                   \
                EXPECT(varied[other * (other - 1) / 2 + i] == base + i);                                      \
        }                                                                                                     \
        shmem_sync(SET(set), syncs[0]);                                                                       \
    }
MOVES(32)
MOVES(64)

static void use(struct set set)
{
    static int sum, mine, from_neighbour, work[SHMEM_REDUCE_MIN_WRKDATA_SIZE + 1];
    int index = index_in(set), expected = 0;
    if (index < 0)
        return;
    move_32(set, index);
    move_64(set, index);
    mine = me;
    shmem_int_p(&from_neighbour, me, member(set, (index + 1) % set.size));
    shmem_barrier(SET(set), syncs[0]);
    EXPECT(from_neighbour == member(set, (index + set.size - 1) % set.size));
    shmem_int_sum_to_all(&sum, &mine, 1, SET(set), work, syncs[6]);
    for (int i = 0; i < set.size; i++)
        expected += member(set, i);
    EXPECT(sum == expected);
}

CASE(active_sets, of_every_shape)
{
    for (int call = 0; call < CALLS; call++)
        for (int i = 0; i < SHMEM_SYNC_SIZE; i++)
            syncs[call][i] = SHMEM_SYNC_VALUE;
    shmem_barrier_all();
    use((struct set){0, 0, pes});
    shmem_barrier_all();
    /* The even and the odd PEs work side by side. */
    use((struct set){me % 2, 1, (pes - me % 2 + 1) / 2});
    shmem_barrier_all();
    use((struct set){1, 0, pes - 1});
    shmem_barrier_all();
    use((struct set){me, 3, 1});
    shmem_barrier_all();
    for (int call = 0; call < CALLS; call++)
        for (int i = 0; i < SHMEM_SYNC_SIZE; i++)
            EXPECT(syncs[call][i] == SHMEM_SYNC_VALUE);
}

_Static_assert(SHMEM_SYNC_SIZE >= SHMEM_BARRIER_SYNC_SIZE, "SHMEM_SYNC_SIZE serves every collective");
_Static_assert(SHMEM_SYNC_SIZE >= SHMEM_BCAST_SYNC_SIZE, "SHMEM_SYNC_SIZE serves every collective");
_Static_assert(SHMEM_SYNC_SIZE >= SHMEM_COLLECT_SYNC_SIZE, "SHMEM_SYNC_SIZE serves every collective");
_Static_assert(SHMEM_SYNC_SIZE >= SHMEM_REDUCE_SYNC_SIZE, "SHMEM_SYNC_SIZE serves every collective");
_Static_assert(SHMEM_SYNC_SIZE >= SHMEM_ALLTOALL_SYNC_SIZE, "SHMEM_SYNC_SIZE serves every collective");
_Static_assert(SHMEM_SYNC_SIZE >= SHMEM_ALLTOALLS_SYNC_SIZE, "SHMEM_SYNC_SIZE serves every collective");
