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
static int take_id(struct btl_job *job, const int *ranks, size_t size, const uint64_t *key, uint64_t *id)
{
    uint64_t hash = hash_bytes(ranks, size * sizeof *ranks, 0);
    if (key)
        hash ^= splitmix64(&(uint64_t){*key});
    guard_take(&job->guard);
    struct team_kind *kind = find_kind(job, hash);
    uint64_t count = kind ? ++kind->count : 0;
    guard_leave(&job->guard);
    if (key && count > 1)
        return fail(-EEXIST, "a team of these ranks has the key %#" PRIx64 " already", *key);
    *id = key ? hash : hash_bytes(&hash, sizeof hash, count);
    return count ? 0 : fail_memory();
}

/* Only a keyed team has its id as the hash of a kind. */
static void forget_key(struct btl_team *team)
{
    struct btl_job *job = team->home->job;
    struct team_kind *kind;
    guard_take(&job->guard);
    HASH_FIND(hh, job->team_kinds, &team->id, sizeof team->id, kind);
    if (kind)
        HASH_DEL(job->team_kinds, kind);
    guard_leave(&job->guard);
    free(kind);
}

struct job_team *job_team_allocate(size_t most)
{
    return malloc(sizeof(struct job_team) + most * sizeof(int));
}

void job_enter_team(struct btl_team *team)
{
    enum hold hold = lock_take(&team->home->context->lock);
    const struct failure *failure = failure_of_team(team);
    team_take_failure(team, failure ? &failure->cause : NULL);
    team_enter(team);
    lock_leave(&team->home->context->lock, hold);
}

struct btl_team *job_team_finish(struct btl_job *job, struct job_team *made, int count, uint64_t id)
{
    int self = 0;
    while (self + 1 < count && made->ranks[self] != job->everyone.rank)
        self++;
    made->team = (struct btl_team){&job->home, self, count, made->ranks, .id = id};
    job_enter_team(&made->team);
    return &made->team;
}

static int reach(const struct btl_team *team, int rank, struct btl_endpoint **endpoint)
{
    return job_endpoint(team->home->job, rank, endpoint);
}

static int derive(const struct btl_team *team, const int *members, int count, uint64_t id, struct btl_team **derived)
{
    struct job_team *made = job_team_allocate((size_t)count);
    if (!made)
        return fail_memory();
    for (int i = 0; i < count; i++)
        made->ranks[i] = team_home_rank(team, members[i]);
    *derived = job_team_finish(team->home->job, made, count, hash_bytes(members, (size_t)count * sizeof *members, id));
    return 0;
}

const struct home_ops job_home_ops = {reach, team_revoke, derive, forget_key};

struct btl_job *team_need_job(const struct btl_team *team)
{
    if (!team->home->job)
        error_state("this call needs a team of a job's, and not one from btl_team_of_endpoints");
    return team->home->job;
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
    uint64_t id = 0;
    int status = find_self(job, ranks, count);
    if (status < 0)
        return status;
    struct job_team *made = job_team_allocate(count);
    if (!made || (status = take_id(job, ranks, count, key, &id)) < 0) {
        free(made);
        return status < 0 ? status : fail_memory();
    }
    memcpy(made->ranks, ranks, count * sizeof *ranks);
    *created = job_team_finish(job, made, (int)count, id);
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

void teams_close(struct btl_job *job)
{
    struct team_kind *kind = job->team_kinds;
    team_drop_cache(&job->everyone);
    HASH_CLEAR(hh, job->team_kinds);
    for (struct team_kind *following; kind; kind = following) {
        following = kind->hh.next;
        free(kind);
    }
}
