/* A team: an ordered set of processes that run chains and collectives together, and fail together.
 *
 * Teams have one of two homes. A job's teams are subsets of its ranks, and hear of failures from the job. A module's
 * own are lists of endpoints; see listed.c. All their traffic runs on the module's first context, under its lock. */
#pragma once
#include "module/module.h"
#include <btl/job.h>

enum { ANY_RANK = -1, FAILURE_TEXT_SIZE = 200 };

/* Why nothing more can be done on a team. It never changes and outlasts the team, so any thread may read it. */
struct team_failure {
    int status;
    char text[FAILURE_TEXT_SIZE];
};

/* A wait for other ranks, which ends with an error when they will not come. */
struct rank_wait {
    struct btl_team *team; /* the wait fails with the team; may be NULL */
    bool is_ordered;       /* all members make this call in the same order as their window calls */
    bool is_interrupted;
    /* Ends the wait, for the stated cause. It may call home_end_wait. */
    void (*interrupt)(struct rank_wait *wait, int status);
    /* Returns a rank that the wait needs, or ANY_RANK. `*blocks` says whether a thread is blocked on the wait with no
     * time limit. May be NULL. */
    int (*awaited)(const struct rank_wait *wait, bool *blocks);
    const char *name; /* for btl_list_pending */
    struct rank_wait *prev, *next;
};

/* In these a `rank` is one of the home's, as team_home_rank gives it. */
struct home_ops {
    int (*reach)(const struct btl_team *team, int rank, struct btl_endpoint **endpoint);
    /* Fails the team on all of its members, for the stated cause. */
    void (*revoke)(struct btl_team *team, int rank, int status);
    /* Makes a team of some of a team's members, the caller among them. */
    int (*derive)(const struct btl_team *team, const int *members, int count, uint64_t id, struct btl_team **derived);
    /* Gives up what the home keeps for a team that is about to be freed. */
    void (*forget)(struct btl_team *team);
};

struct team_home {
    const struct home_ops *ops;
    struct btl_context *context;
    struct btl_job *job; /* or NULL */
    struct btl_team *teams;
    struct rank_wait *waits;
    struct pending_source pending;
};

/* What a higher floor keeps with a team between calls. Its own struct begins with this. */
struct team_cache {
    void (*trim)(struct team_cache *cache); /* gives up whatever holds the team */
    void (*drop)(struct team_cache *cache);
};

/* How many of each kind this member has begun. All count alike, so a count makes a tag. */
enum team_count { TEAM_COLLECTIVES, TEAM_EXCHANGES, TEAM_SHRINKS, TEAM_SPLITS, TEAM_COUNTS };

struct btl_team {
    struct team_home *home;
    int rank, size;
    const int *ranks;                      /* in the home; NULL where they are the same */
    struct btl_endpoint *const *endpoints; /* by those ranks, unless the home is a job */
    uint64_t id;                           /* equal on all members, and different for each team */
    uint64_t counts[TEAM_COUNTS];
    const struct team_failure *_Atomic failure; /* or NULL */
    bool is_permanent;                          /* it goes with its job */
    void (*progress)(void *data);               /* see btl_team_set_progress */
    void *progress_data;
    const char *blocking_call; /* the name of the latest blocking collective, whose parts all go by it */
    struct btl_team *prev, *next;
    atomic_uint users; /* windows and chains */
    struct team_cache *cache;
};

/* What a tagged message is for. With the team and a number it makes the tag, which is odd. */
enum purpose {
    FOR_EXCHANGE = 1,
    FOR_LEAVING,
    FOR_SHRINK,
    FOR_CHAIN,
    FOR_COLLECTIVE,
    FOR_BLOCKING_COLLECTIVE,
    FOR_SPLIT,
};

static inline uint64_t team_tag(const struct btl_team *team, enum purpose purpose, uint64_t number)
{
    uint64_t state = team->id ^ (uint64_t)purpose << 56 ^ number;
    return splitmix64(&state) | 1;
}

/* The rank that stands `steps` ahead of `rank` in a circle. `steps` is at least minus the team's size. */
static inline int rank_after(const struct btl_team *team, int rank, int steps)
{
    return (rank + steps + team->size) % team->size;
}

/* A window or chain holds its team, which cannot be destroyed meanwhile. */
static inline void team_hold(struct btl_team *team)
{
    atomic_fetch_add(&team->users, 1);
}

static inline void team_release(struct btl_team *team)
{
    atomic_fetch_sub(&team->users, 1);
}

static inline void team_count(struct btl_team *team, enum team_count kind)
{
    team->counts[kind]++;
}

static inline void team_begin_blocking(struct btl_team *team, const char *name)
{
    team->blocking_call = name;
}

static inline void team_set_cache(struct btl_team *team, struct team_cache *cache)
{
    team->cache = cache;
}

static inline int team_home_rank(const struct btl_team *team, int member)
{
    return team->ranks ? team->ranks[member] : member;
}

static inline int team_reach(const struct btl_team *team, int member, struct btl_endpoint **endpoint)
{
    return team->home->ops->reach(team, team_home_rank(team, member), endpoint);
}

static inline int team_check_rank(const struct btl_team *team, int rank)
{
    return likely((unsigned)rank < (unsigned)team->size)
               ? 0
               : fail(-EINVAL, "there is no rank %d among these %d", rank, team->size);
}

/* Takes the stated cause as its text. */
static inline void team_failure_set(struct team_failure *failure, int status)
{
    failure->status = status;
    snprintf(failure->text, sizeof failure->text, "%s", error_cause());
}

/* States a failure's text, and returns its status. */
static inline int team_failure_explain(const struct team_failure *failure)
{
    return fail(failure->status, "%s", failure->text);
}

static inline int team_check_failure(const struct btl_team *team)
{
    const struct team_failure *failure = load_acquire(&team->failure);
    return unlikely(failure) ? team_failure_explain(failure) : 0;
}

static inline int home_may_block(const struct team_home *home)
{
    return pool_is_calling_back(home->context->pool)
               ? fail(-EDEADLK, "this call blocks, so a handler or callback cannot make it")
               : 0;
}

/* team.c. Unless a comment says otherwise, the context is locked. */
void team_enter(struct btl_team *team);
/* Fails the team here alone, unless it has failed already. `failure` may be NULL. */
void team_take_failure(struct btl_team *team, const struct team_failure *failure);
/* Call it when a wait on a team has failed for one of the home's ranks, with the cause stated. If that rank has closed,
 * the other members must hear, since this one may now stop taking part. */
void team_note_failure(struct btl_team *team, int rank, int status);
/* Fails the team for the stated cause, after an error that has left its members out of step. It takes the lock. */
void team_give_up(struct btl_team *team, int status);
void team_drop_cache(struct btl_team *team);
/* The wait is interrupted during this call if its team has failed already. */
void home_begin_wait(struct team_home *home, struct rank_wait *wait, struct rank_wait terms);
void home_end_wait(struct team_home *home, struct rank_wait *wait);
void rank_wait_interrupt(struct rank_wait *wait, int status);
/* Interrupts the waits whose teams have failed, and with `otherwise` those that have no team. */
void home_interrupt_waits(struct team_home *home, const struct team_failure *otherwise);

/* plan.c */
struct allgather_step {
    bool sends;
    int peer;            /* in the team */
    size_t offset, size; /* in the result */
};

typedef void (*allgather_visitor)(void *data, const struct allgather_step *step);

/* Visits this rank's sends and receives in an allgather of `size` bytes from each rank. With 0 it is a barrier. */
void team_plan_allgather(const struct btl_team *team, size_t size, allgather_visitor visit, void *data);
/* A member's neighbours are those that it passes failures on to. Returns how many steps ahead neighbour `index` stands,
 * or 0 past the last. Two may be the same. */
int team_neighbour_steps(const struct btl_team *team, unsigned index);
