/* Teams: subsets of a job's ranks. Members work out the same id from the list and any key, so nothing need be sent. */
#include "job/job.h"
#include <inttypes.h>
#include <stdlib.h>

/* How many teams have been made of one list, or of one list and key. */
struct team_kind {
    uint64_t hash, count;
    UT_hash_handle hh;
};

static int find_self(const struct btl_job *job, const int *ranks, size_t count)
{
    bool *seen = calloc((size_t)job->everyone.size, sizeof *seen);
    int status = seen ? 0 : fail_memory(), self = -1;
    for (size_t i = 0; i < count && status == 0; i++) {
        if ((status = team_check_rank(&job->everyone, ranks[i])) < 0)
            break;
        if (seen[ranks[i]])
            status = fail(-EINVAL, "rank %d is listed twice", ranks[i]);
        seen[ranks[i]] = true;
        if (ranks[i] == job->everyone.rank)
            self = (int)i;
    }
    free(seen);
    if (status == 0 && self < 0)
        status = fail(-EINVAL, "the list lacks the caller's own rank, %d", job->everyone.rank);
    return status < 0 ? status : self;
}

/* The job's guard is held. Returns NULL for lack of memory. */
static struct team_kind *find_kind(struct btl_job *job, uint64_t hash)
{
    struct team_kind *kind;
    HASH_FIND(hh, job->team_kinds, &hash, sizeof hash, kind);
    if (!kind && (kind = calloc(1, sizeof *kind))) {
        kind->hash = hash;
        HASH_ADD(hh, job->team_kinds, hash, sizeof hash, kind);
        if (!HASH_TOOK(kind)) {
            free(kind);
            kind = NULL;
        }
    }
    return kind;
}

/* Without a key, a team is told from the others of its list by how many were made before it. */
static int take_id(struct btl_job *job, struct btl_team *team, const uint64_t *key)
{
    uint64_t hash = hash_bytes(team->ranks, (size_t)team->size * sizeof *team->ranks, 0);
    if (key)
        hash ^= next_random(&(uint64_t){*key});
    guard_take(&job->guard);
    struct team_kind *kind = find_kind(job, hash);
    uint64_t count = kind ? ++kind->count : 0;
    guard_leave(&job->guard);
    if (key && count > 1)
        return fail(-EEXIST, "a team of these ranks has the key %#" PRIx64 " already", *key);
    team->id = key ? hash : hash_bytes(&hash, sizeof hash, count);
    return count ? 0 : fail_memory();
}

/* Only a keyed team has its id as the hash of a kind. */
static void forget_key(const struct btl_team *team)
{
    struct btl_job *job = team->job;
    struct team_kind *kind;
    guard_take(&job->guard);
    HASH_FIND(hh, job->team_kinds, &team->id, sizeof team->id, kind);
    if (kind)
        HASH_DEL(job->team_kinds, kind);
    guard_leave(&job->guard);
    free(kind);
}

struct btl_team *team_allocate(struct btl_job *job, size_t most)
{
    struct btl_team *team = malloc(sizeof *team + most * sizeof *team->ranks);
    if (team)
        *team = (struct btl_team){.job = job, .ranks = (int *)(team + 1)};
    return team;
}

void team_enter(struct btl_team *team)
{
    struct btl_job *job = team->job;
    enum hold hold = lock_take(&job->context->lock);
    store_release(&team->failure, failure_of_team(team));
    DL_APPEND(job->teams, team);
    lock_leave(&job->context->lock, hold);
}

int team_find(const struct btl_team *team, int rank)
{
    for (int member = 0; team->ranks && member < team->size; member++)
        if (team->ranks[member] == rank)
            return member;
    return team->ranks ? -1 : rank;
}

static int create(struct btl_job *job, const int *ranks, size_t count, const uint64_t *key, struct btl_team **created)
{
    int self = find_self(job, ranks, count);
    if (self < 0)
        return self;
    struct btl_team *team = team_allocate(job, count);
    if (!team)
        return fail_memory();
    team->rank = self;
    team->size = (int)count;
    memcpy(team->ranks, ranks, count * sizeof *ranks);
    int status = take_id(job, team, key);
    if (status < 0) {
        free(team);
        return status;
    }
    team_enter(team);
    *created = team;
    return 0;
}

int btl_team_create(btl_job *job, const int *ranks, size_t count, btl_team **created)
{
    REQUIRE_GIVEN(job);
    REQUIRE_GIVEN(ranks);
    REQUIRE(created, "team is NULL");
    return set_error(create(job, ranks, count, NULL, created));
}

int btl_team_create_keyed(btl_job *job, const int *ranks, size_t count, uint64_t key, btl_team **created)
{
    REQUIRE_GIVEN(job);
    REQUIRE_GIVEN(ranks);
    REQUIRE(created, "team is NULL");
    return set_error(create(job, ranks, count, &key, created));
}

static void drop_cache(struct btl_team *team)
{
    if (team->cache)
        team->cache->drop(team->cache);
}

int btl_team_destroy(btl_team *team)
{
    REQUIRE_GIVEN(team);
    REQUIRE(team != &team->job->everyone, "the job's own team goes with the job");
    if (team->cache)
        team->cache->trim(team->cache);
    if (atomic_load(&team->users))
        return set_error(fail(-EBUSY, "a window or chain still uses the team"));
    drop_cache(team);
    enum hold hold = lock_take(&team->job->context->lock);
    DL_DELETE(team->job->teams, team);
    lock_leave(&team->job->context->lock, hold);
    forget_key(team);
    free(team);
    return 0;
}

int btl_team_rank(const btl_team *team)
{
    REQUIRE_GIVEN(team);
    return team->rank;
}

int btl_team_size(const btl_team *team)
{
    REQUIRE_GIVEN(team);
    return team->size;
}

int btl_team_member(const btl_team *team, int rank)
{
    REQUIRE_GIVEN(team);
    int status = team_check_rank(team, rank);
    return status < 0 ? set_error(status) : team_job_rank(team, rank);
}

void teams_close(struct btl_job *job)
{
    struct team_kind *kind = job->team_kinds;
    drop_cache(&job->everyone);
    HASH_CLEAR(hh, job->team_kinds);
    for (struct team_kind *following; kind; kind = following) {
        following = kind->hh.next;
        free(kind);
    }
}
