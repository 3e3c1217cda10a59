/* A job, and its teams. All of a job's own traffic runs on its module's first context, under that context's lock. */
#pragma once
#include "job/launcher.h"
#include "module/module.h"

struct btl_team {
    struct btl_job *job;
    int rank, size;
    int *ranks;           /* in the job; NULL where they are the same */
    uint64_t id;          /* equal on all members, and different for each team */
    uint64_t collectives; /* that have been given a key of their own */
    atomic_uint users;    /* windows and chains */

    /* What the floors above keep between calls, and how to free it. */
    void *cache;
    void (*drop_cache)(struct btl_team *team);
};

/* Memory that is freed with the job. */
struct keepsake {
    struct keepsake *next;
};

struct btl_job {
    btl_module *module;
    struct btl_context *context;
    struct params params;
    struct launcher launcher;
    struct btl_team everyone;
    int *local_ranks;
    size_t local_count;
    struct guard guard; /* for making endpoints and teams, and these two */
    pid_t *local_pids;  /* 0 until looked up; our own for one that is out of sight */
    size_t next_neighbour;
    _Atomic uint64_t next_look;
    struct btl_endpoint *_Atomic *endpoints;
    struct team_kind *team_kinds;

    struct mailbox **mailboxes;
    struct letter *letters;       /* of btl_job_send, from anyone, in the order that they came */
    struct receipt *any_receipts; /* that wait for one of those */
    const struct btl_endpoint *told_failure;
    struct letter *spare_letters[18]; /* by the logarithm of their size; a record has under 64 KiB */
    size_t spare_bytes;

    struct keepsake *keepsakes;
    void *free_tasks; /* the chains' */
};

/* What a piece of mail is for. With the team and a number it makes the key by which mail is matched. */
enum purpose { FOR_PROGRAM, FOR_EXCHANGE, FOR_CHAIN, FOR_COLLECTIVE, FOR_BLOCKING_COLLECTIVE };

static inline uint64_t team_key(const struct btl_team *team, enum purpose purpose, uint64_t number)
{
    uint64_t state = team->id ^ (uint64_t)purpose << 56 ^ number;
    return purpose == FOR_PROGRAM ? 0 : next_random(&state) | 1;
}

static inline int team_job_rank(const struct btl_team *team, int rank)
{
    return team->ranks ? team->ranks[rank] : rank;
}

static inline int team_check_rank(const struct btl_team *team, int rank)
{
    return likely((unsigned)rank < (unsigned)team->size)
               ? 0
               : fail(-EINVAL, "there is no rank %d among these %d", rank, team->size);
}

/* job.c */
/* With an `endpoint`, it adds the rank too. */
int job_read_address(struct btl_job *job, int rank, struct address *head, struct btl_endpoint **endpoint);
COLD int job_make_endpoint(struct btl_job *job, int rank, struct btl_endpoint **endpoint);
/* -EDEADLK inside a handler or callback. */
int job_may_block(struct btl_job *job);
/* The context is locked. */
void job_keep(struct btl_job *job, struct keepsake *keepsake);

static inline int job_endpoint(struct btl_job *job, int rank, struct btl_endpoint **endpoint)
{
    return likely(*endpoint = load_acquire(&job->endpoints[rank])) ? 0 : job_make_endpoint(job, rank, endpoint);
}

/* neighbours.c */
int job_find_neighbours(struct btl_job *job);
/* For the check of a wait that any rank could end: the status of the latest to fail, unless `*told` has had it. */
int job_take_failure(struct btl_job *job, struct btl_context *context, const struct btl_endpoint **told);

/* team.c */
void teams_close(struct btl_job *job);

/* blocking.c: gathers `size` bytes from each member, in a logarithmic number of steps; with 0 it is a barrier, which
 * alone may have a deadline. A failure reaches every member. */
int team_exchange(struct btl_team *team, const void *mine, void *all, size_t size, uint64_t deadline);
/* Takes a member's part in an exchange by passing on a failure, whose cause stays stated. */
void team_fail_exchange(struct btl_team *team, int status);
