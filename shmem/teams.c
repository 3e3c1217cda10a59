/* Teams and active sets. Making one sends nothing. */
#include "teams.h"
#include "contexts.h"
#include "memory.h"

#include <pthread.h>
#include <uthash.h>
#include <utlist.h>

/* Some PEs of a parent team. */
struct range {
    int start, stride, size;
};

struct btlshmem_team {
    btl_team *team;
    int size;
    int *members; /* by their numbers in the world; they ascend or descend */
    shmem_team_config_t config;
    struct btlshmem_team *prev, *next;
    uint64_t key;    /* tells it from other teams of the same PEs, and is the same on all of them */
    uint64_t splits; /* how many keys it has given to teams split from it */
    UT_hash_handle hh;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct btlshmem_team *teams, *active_sets, *world, *shared;
static bool sets_may_overlap; /* some PE may run two collectives on one active set at once */

/* Gives the key of the `number`th offspring of `parent`, by SplitMix64. */
static uint64_t derive_key(uint64_t parent, uint64_t number)
{
    uint64_t key = parent + number * 0x9e3779b97f4a7c15;
    key = (key ^ key >> 30) * 0xbf58476d1ce4e5b9;
    key = (key ^ key >> 27) * 0x94d049bb133111eb;
    return key ^ key >> 31;
}

static struct btlshmem_team *resolve(shmem_team_t team)
{
    return team == SHMEM_TEAM_WORLD ? world : team == SHMEM_TEAM_SHARED ? shared : team;
}

/* `parent` lists the PEs in which `range` counts, or is NULL for the world. The mutex is held. */
static struct btlshmem_team *create(const int *parent, struct range range, uint64_t key)
{
    struct btlshmem_team *team = must_allocate(1, sizeof *team);
    team->size = range.size;
    team->key = key;
    team->members = must_allocate((size_t)range.size, sizeof *team->members);
    for (int i = 0; i < range.size; i++)
        team->members[i] = parent ? parent[range.start + i * range.stride] : range.start + i * range.stride;
    must(btl_team_create_keyed(runtime.job, team->members, (size_t)range.size, key, &team->team));
    DL_APPEND(teams, team);
    return team;
}

static void destroy(struct btlshmem_team *team)
{
    DL_DELETE(teams, team);
    must(btl_team_destroy(team->team));
    free(team->members);
    free(team);
}

/* The PEs of a host share memory only if every one of them maps all the others. */
void teams_open(void)
{
    const struct btl_job_info *info = &runtime.info;
    uint8_t all_are_mapped = true;
    sets_may_overlap = !all_agree(runtime.thread_level != SHMEM_THREAD_MULTIPLE);
    world = create(NULL, (struct range){0, 1, info->ranks}, KEY_OF_WORLD);
    shared = create(info->local_ranks, (struct range){0, 1, (int)info->local_count}, KEY_OF_SHARED);
    for (size_t i = 0; i < info->local_count; i++)
        all_are_mapped &= runtime.views[info->local_ranks[i]].heap != NULL;
    must(btl_allreduce(shared->team, &all_are_mapped, &all_are_mapped, 1, BTL_UINT8, BTL_MIN, BTL_BLOCKING));
    if (all_are_mapped)
        return;
    destroy(shared);
    shared = create(NULL, (struct range){info->rank, 1, 1}, KEY_OF_SHARED);
}

void teams_close(void)
{
    contexts_destroy(SHMEM_TEAM_INVALID);
    HASH_CLEAR(hh, active_sets);
    while (teams)
        destroy(teams);
    world = shared = NULL;
}

/* The world's collectives run on the job's own team, where a PE that finalises meanwhile is an error and no hang. */
btl_team *team_enter(const char *call, shmem_team_t team)
{
    enter(call);
    return team == SHMEM_TEAM_WORLD ? runtime.info.team : team ? resolve(team)->team : NULL;
}

const char *team_name(const btl_team *team)
{
    if (team == runtime.info.team)
        return "SHMEM_TEAM_WORLD";
    return shared && team == shared->team ? "SHMEM_TEAM_SHARED" : NULL;
}

static bool fits(struct range range, int parent_size)
{
    long last = range.start + (long)range.stride * (range.size - 1L);
    return range.size > 0 && (range.stride || range.size == 1) && range.start >= 0 && range.start < parent_size &&
           last >= 0 && last < parent_size;
}

static bool holds(struct range range, int pe)
{
    int distance = pe - range.start;
    return distance == 0 || (range.stride && distance % range.stride == 0 && distance / range.stride > 0 &&
                             distance / range.stride < range.size);
}

/* Gives a number for a work array that is the same on all PEs, or 0 if the array is not symmetric. */
static uint64_t name_of(const long *sync)
{
    const struct stretch *variables = variables_at(sync, sizeof *sync);
    if (lies_in(&runtime.heap, sync, sizeof *sync))
        return 2 * offset_in(&runtime.heap, sync) + 1;
    return variables ? 2 * (variables->position + offset_in(variables, sync)) + 2 : 0;
}

/* Where threads may use one set at once, only their work arrays tell their collectives apart, so each has a team. */
btl_team *active_set_enter(const char *call, int start, int log_stride, int size, const long *sync)
{
    struct range set = {start, log_stride >= 0 && log_stride < 31 ? 1 << log_stride : 0, size};
    struct btlshmem_team *team;
    enter(call);
    if (!fits(set, world->size) || !holds(set, runtime.info.rank))
        die("the active set of %d PEs from %d, with log stride %d, %s", size, start, log_stride,
            fits(set, world->size) ? "lacks this PE" : "does not fit the job");
    if (size == world->size && !sets_may_overlap)
        return runtime.info.team;
    uint64_t shape = (uint64_t)start << 32 | (uint64_t)size << 5 | (size > 1 ? (uint64_t)log_stride : 0);
    uint64_t key = derive_key(derive_key(KEY_OF_SETS, shape), sets_may_overlap ? name_of(sync) : 0);
    pthread_mutex_lock(&mutex);
    HASH_FIND(hh, active_sets, &key, sizeof key, team);
    if (!team) {
        team = create(NULL, set, key);
        HASH_ADD(hh, active_sets, key, sizeof key, team);
    }
    pthread_mutex_unlock(&mutex);
    return team->team;
}

DEFINE(int, team_my_pe, (shmem_team_t team))
{
    return resolve(team) ? btl_team_rank(resolve(team)->team) : -1;
}

DEFINE(int, team_n_pes, (shmem_team_t team))
{
    return resolve(team) ? resolve(team)->size : -1;
}

static bool is_bad_config(const shmem_team_config_t *config, long mask)
{
    return (mask & ~SHMEM_TEAM_NUM_CONTEXTS) || (mask && !config);
}

DEFINE(int, team_get_config, (shmem_team_t team, long config_mask, shmem_team_config_t *config))
{
    if (!resolve(team) || is_bad_config(config, config_mask))
        return 1;
    if (config_mask)
        *config = resolve(team)->config;
    return 0;
}

DEFINE(int, team_translate_pe, (shmem_team_t src_team, int src_pe, shmem_team_t dest_team))
{
    const struct btlshmem_team *from = resolve(src_team), *to = resolve(dest_team);
    if (!from || !to || src_pe < 0 || src_pe >= from->size)
        return -1;
    int pe = from->members[src_pe], low = 0;
    bool ascends = to->members[0] <= to->members[to->size - 1];
    for (int high = to->size - 1; low < high;) {
        int middle = low + (high - low) / 2;
        if (ascends ? to->members[middle] < pe : to->members[middle] > pe)
            low = middle + 1;
        else
            high = middle;
    }
    return to->members[low] == pe ? low : -1;
}

/* Every PE of a parent makes its splits in the same order, whatever other threads do with other parents. */
static uint64_t next_key(struct btlshmem_team *parent)
{
    return parent ? derive_key(parent->key, ++parent->splits) : 0;
}

static int split(const struct btlshmem_team *parent, struct range range, uint64_t key,
                 const shmem_team_config_t *config, long mask, shmem_team_t *team)
{
    if (!parent || !fits(range, parent->size) || is_bad_config(config, mask))
        return 1;
    if (!holds(range, btl_team_rank(parent->team)))
        return 0;
    pthread_mutex_lock(&mutex);
    *team = create(parent->members, range, key);
    pthread_mutex_unlock(&mutex);
    if (mask)
        (*team)->config = *config;
    return 0;
}

DEFINE(int, team_split_strided,
       (shmem_team_t parent_team, int start, int stride, int size, const shmem_team_config_t *config, long config_mask,
        shmem_team_t *new_team))
{
    enter(CALL);
    *new_team = SHMEM_TEAM_INVALID;
    struct btlshmem_team *parent = resolve(parent_team);
    return split(parent, (struct range){start, stride, size}, next_key(parent), config, config_mask, new_team);
}

DEFINE(int, team_split_2d,
       (shmem_team_t parent_team, int xrange, const shmem_team_config_t *xaxis_config, long xaxis_mask,
        shmem_team_t *xaxis_team, const shmem_team_config_t *yaxis_config, long yaxis_mask, shmem_team_t *yaxis_team))
{
    enter(CALL);
    struct btlshmem_team *parent = resolve(parent_team);
    uint64_t x_key = next_key(parent), y_key = next_key(parent);
    *xaxis_team = *yaxis_team = SHMEM_TEAM_INVALID;
    if (!parent || xrange < 1 || is_bad_config(xaxis_config, xaxis_mask) || is_bad_config(yaxis_config, yaxis_mask))
        return 1;
    int width = xrange < parent->size ? xrange : parent->size, own = btl_team_rank(parent->team);
    int x = own % width, row = own - x;
    split(parent, (struct range){row, 1, width < parent->size - row ? width : parent->size - row}, x_key, xaxis_config,
          xaxis_mask, xaxis_team);
    return split(parent, (struct range){x, width, (parent->size - x + width - 1) / width}, y_key, yaxis_config,
                 yaxis_mask, yaxis_team);
}

DEFINE(void, team_destroy, (shmem_team_t team))
{
    if (!team || is_exiting_thread)
        return;
    enter(CALL);
    if (team == SHMEM_TEAM_WORLD || team == SHMEM_TEAM_SHARED)
        die("a predefined team cannot be destroyed");
    contexts_destroy(team);
    pthread_mutex_lock(&mutex);
    destroy(team);
    pthread_mutex_unlock(&mutex);
}

DEFINE(void *, team_ptr, (shmem_team_t team, const void *dest, int pe))
{
    return pshmem_ptr(dest, pshmem_team_translate_pe(team, pe, SHMEM_TEAM_WORLD));
}

DEFINE(int, team_create_ctx, (shmem_team_t team, long options, shmem_ctx_t *ctx))
{
    enter(CALL);
    *ctx = SHMEM_CTX_INVALID;
    return team ? context_create(team, resolve(team)->members, resolve(team)->size, options, ctx) : 1;
}

DEFINE(int, ctx_create, (long options, shmem_ctx_t *ctx))
{
    enter(CALL);
    return pshmem_team_create_ctx(SHMEM_TEAM_WORLD, options, ctx);
}
