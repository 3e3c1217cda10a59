/* The collectives that only move bytes, on teams and on active sets. Each returns nonzero for a NULL team. */
#include "collectives.h"
#include "contexts.h"
#include "teams.h"

static int synchronise(btl_team *team)
{
    if (team)
        must(btl_barrier(team, BTL_BLOCKING));
    return !team;
}

/* The clean-up after shmem_global_exit has nobody left to wait for. */
#define SYNCHRONISE(team) (is_exiting_thread ? 0 : synchronise(team))

void barrier_all(const char *call)
{
    quiet(call, SHMEM_CTX_DEFAULT);
    SYNCHRONISE(team_enter(call, SHMEM_TEAM_WORLD));
}

/* On an active set the root's own `dest` is left alone. */
static int broadcast(btl_team *team, void *dest, const void *source, size_t size, int root, bool fills_root)
{
    if (!team)
        return 1;
    bool is_root = btl_team_rank(team) == root;
    must(btl_broadcast(team, is_root ? (void *)source : dest, size, root, BTL_BLOCKING));
    if (is_root && fills_root && size)
        memmove(dest, source, size);
    return 0;
}

static int collect_equal(btl_team *team, void *dest, const void *source, size_t size)
{
    if (!team)
        return 1;
    /* The library takes a source that equals the result to stand at this PE's block already. */
    char *own = (char *)dest + (size_t)btl_team_rank(team) * size;
    if (size)
        memmove(own, source, size);
    must(btl_allgather(team, dest, dest, size, BTL_BLOCKING));
    return 0;
}

static int collect(btl_team *team, void *dest, const void *source, size_t size)
{
    if (!team)
        return 1;
    size_t *sizes = must_allocate((size_t)btl_team_size(team), sizeof *sizes), offset = 0;
    must(btl_allgather(team, &size, sizes, sizeof size, BTL_BLOCKING));
    for (int pe = 0; pe < btl_team_rank(team); pe++)
        offset += sizes[pe];
    if (size)
        memmove((char *)dest + offset, source, size);
    must(btl_allgatherv(team, dest, dest, sizes, BTL_BLOCKING));
    free(sizes);
    return 0;
}

static int alltoall(btl_team *team, void *dest, const void *source, size_t size)
{
    if (team)
        must(btl_alltoall(team, source, dest, size, BTL_BLOCKING));
    return !team;
}

static int alltoall_strided(btl_team *team, void *dest, const void *source, ptrdiff_t dest_stride,
                            ptrdiff_t source_stride, size_t count, size_t element)
{
    if (!team)
        return 1;
    if (dest_stride < 1 || source_stride < 1)
        die("the strides, %td and %td, must be at least 1", dest_stride, source_stride);
    size_t total = bytes_of(count, (size_t)btl_team_size(team));
    char *packed = must_allocate(total, element);
    for (size_t i = 0; i < total; i++)
        memcpy(packed + i * element, (const char *)source + i * (size_t)source_stride * element, element);
    alltoall(team, packed, packed, count * element);
    for (size_t i = 0; i < total; i++)
        memcpy((char *)dest + i * (size_t)dest_stride * element, packed + i * element, element);
    free(packed);
    return 0;
}

DEFINE(void, barrier_all, (void))
{
    barrier_all(CALL);
}

DEFINE(void, sync_all, (void))
{
    SYNCHRONISE(team_enter(CALL, SHMEM_TEAM_WORLD));
}

DEFINE(int, team_sync, (shmem_team_t team))
{
    return SYNCHRONISE(team_enter(CALL, team));
}

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in parentheses
#define TEAM team_enter(CALL, team)
#define SET active_set_enter(CALL, PE_start, logPE_stride, PE_size, pSync)

DEFINE(void, barrier, (BTLSHMEM_SET))
{
    quiet(CALL, SHMEM_CTX_DEFAULT);
    SYNCHRONISE(SET);
}

DEFINE(void, sync, (BTLSHMEM_SET))
{
    SYNCHRONISE(SET);
}

#define DEFINE_PLAIN_ON_TEAM(name, function, T, size) \
    DEFINE(int, name, (shmem_team_t team, T *dest, const T *source, size_t nelems)) \
    { \
        return function(TEAM, dest, source, bytes_of(nelems, size)); \
    }
#define DEFINE_ON_TEAM(before, after, T, size) \
    DEFINE_PLAIN_ON_TEAM(before##collect##after, collect, T, size) \
    DEFINE_PLAIN_ON_TEAM(before##fcollect##after, collect_equal, T, size) \
    DEFINE_PLAIN_ON_TEAM(before##alltoall##after, alltoall, T, size) \
    DEFINE(int, before##broadcast##after, (shmem_team_t team, T *dest, const T *source, size_t nelems, int PE_root)) \
    { \
        return broadcast(TEAM, dest, source, bytes_of(nelems, size), PE_root, true); \
    } \
    DEFINE(int, before##alltoalls##after, \
           (shmem_team_t team, T *dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems)) \
    { \
        return alltoall_strided(TEAM, dest, source, dst, sst, nelems, size); \
    }
#define DEFINE_TYPED(name, T, a) DEFINE_ON_TEAM(name##_, , T, sizeof(T))

BTLSHMEM_RMA(DEFINE_TYPED, _)
DEFINE_ON_TEAM(, mem, void, 1)

#define DEFINE_PLAIN_ON_SET(name, function, size) \
    DEFINE(void, name, (void *dest, const void *source, size_t nelems, BTLSHMEM_SET)) \
    { \
        function(SET, dest, source, bytes_of(nelems, size)); \
    }
#define DEFINE_ON_SET(bits) \
    DEFINE_PLAIN_ON_SET(collect##bits, collect, (bits) / 8) \
    DEFINE_PLAIN_ON_SET(fcollect##bits, collect_equal, (bits) / 8) \
    DEFINE_PLAIN_ON_SET(alltoall##bits, alltoall, (bits) / 8) \
    DEFINE(void, broadcast##bits, (void *dest, const void *source, size_t nelems, int PE_root, BTLSHMEM_SET)) \
    { \
        broadcast(SET, dest, source, bytes_of(nelems, (bits) / 8), PE_root, false); \
    } \
    DEFINE(void, alltoalls##bits, \
           (void *dest, const void *source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems, BTLSHMEM_SET)) \
    { \
        alltoall_strided(SET, dest, source, dst, sst, nelems, (bits) / 8); \
    }

DEFINE_ON_SET(32)
DEFINE_ON_SET(64)
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on
