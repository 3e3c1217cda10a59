/* A job, and its teams. All of a job's own traffic runs on its module's first context, under that context's lock. */
#pragma once
#include "bootstrap/launcher.h"
#include "job/failure.h"

/* Begins a block from malloc that is freed only with the job, because the provider may still hold it. */
struct deferred_free {
    struct deferred_free *next;
};

struct btl_job {
    btl_module *module;
    struct btl_context *context;
    struct params params;
    struct launcher launcher;
    struct team_home home;
    struct btl_team everyone;
    int *local_ranks;
    size_t local_count;
    struct guard guard; /* for making endpoints and teams, and for `local_pids` and `next_local` */
    pid_t *local_pids;  /* 0 until looked up; our own pid for a rank in another pid namespace */
    size_t next_local;
    atomic_uint next_watched;
    _Atomic uint64_t next_look;
    struct btl_endpoint *_Atomic *endpoints;
    struct team_kind *team_kinds;

    struct matcher *matcher; /* the module's */
    struct failures failures;
    const struct failure *_Atomic told_failure; /* the one that btl_job_receive reported last */
    struct deferred_free *deferred_frees;
};

/* The tag of btl_job_send's messages. Those of teams are odd. */
#define PROGRAM_TAG UINT64_C(0)

/* The failure that has broken one of a job's teams, or NULL. */
static inline const struct failure *team_failure_in_job(const struct btl_team *team)
{
    const struct team_failure *cause = load_acquire(&team->failure);
    return cause ? CONTAINER_OF(cause, struct failure, cause) : NULL;
}

/* job.c */
/* Gives the head of a rank's address. With an `endpoint`, it adds the rank too. */
int job_read_address(struct btl_job *job, int rank, struct address *head, struct btl_endpoint **endpoint);
COLD int job_make_endpoint(struct btl_job *job, int rank, struct btl_endpoint **endpoint);
/* The context is locked. */
void job_defer_free(struct btl_job *job, struct deferred_free *deferred);

static inline int job_endpoint(struct btl_job *job, int rank, struct btl_endpoint **endpoint)
{
    return likely(*endpoint = load_acquire(&job->endpoints[rank])) ? 0 : job_make_endpoint(job, rank, endpoint);
}

/* The rank at the far end, or -1 unless the channel joins the first contexts of two ranks. */
static inline int job_rank_on(const struct channel *channel)
{
    uint64_t proc = channel->endpoint->address.proc;
    bool is_first = channel->worker->index == 0 && channel->far_context == 0;
    return is_first && endpoint_is_member(channel->endpoint) ? (int)proc : -1;
}

/* Does tag_send_failure or tag_skip for a rank. */
static inline void job_pass_failure(struct btl_job *job, bool sends, int rank, uint64_t tag, int status)
{
    struct btl_endpoint *endpoint;
    if (job_endpoint(job, rank, &endpoint) == 0)
        (sends ? tag_send_failure : tag_skip)(job->matcher, endpoint, tag, status);
}

/* Whether some rank has given this one up. */
static inline bool job_is_outcast(const struct btl_job *job)
{
    return load_acquire(&job->module->shared.peers.is_outcast);
}

static inline int job_check_abort(const struct btl_job *job)
{
    const struct failure *abort = load_acquire(&job->failures.abort);
    return unlikely(abort) ? failure_explain(abort) : 0;
}

/* watch.c */
int job_find_local_ranks(struct btl_job *job);
/* Whether the process of `local_ranks[index]` is seen to have exited. */
bool job_local_has_exited(struct btl_job *job, size_t index);

/* A wait that any member of a team could end. */
struct any_rank_wait {
    const struct btl_team *team;
    const struct failure *_Atomic *told; /* the failure that such waits reported last; each is reported once */
    bool fails_with_team;                /* any failure of the team ends the wait, and not only a lost rank */
    unsigned looks;
    uint64_t deserted_since;
};

/* For the check of such a wait, on any context. Returns an error if it should end. */
int job_check_any_rank(struct btl_context *context, const struct wait *wait, struct any_rank_wait *any);

/* team.c */
extern const struct home_ops job_home_ops;

/* A team of a job's, other than its first. */
struct job_team {
    struct btl_team team;
    int ranks[];
};

/* Returns room for `most` members, or NULL. */
struct job_team *job_team_allocate(size_t most);
/* Makes a team of the first `count` of its `ranks`, the caller's among them. It takes the context's lock itself. */
struct btl_team *job_team_finish(struct btl_job *job, struct job_team *made, int count, uint64_t id);
void job_enter_team(struct btl_team *team);
/* Returns the team's job, or NULL with the cause stated. */
struct btl_job *team_need_job(const struct btl_team *team);
/* The member that a rank of the job is, or -1. */
int team_find(const struct btl_team *team, int rank);
void teams_close(struct btl_job *job);

/* messages.c */
struct blocking_send {
    struct btl_job *job;
    int rank;
    struct btl_endpoint *endpoint;
    uint64_t lent; /* see tag_send */
    struct btl_completion completion;
    struct rank_wait wait;
};

/* Unless it fails, job_finish_send must follow. `team`, which may be NULL, is the one that the send fails with. */
int job_begin_send(struct btl_job *job, struct blocking_send *send, int rank, uint64_t tag, const void *data,
                   size_t size);
int job_finish_send(struct blocking_send *send, struct btl_team *team);

struct receive_terms {
    struct btl_team *team; /* the receive fails with it; may be NULL */
    uint64_t deadline;
    bool is_leaving;
};

struct job_match {
    int rank; /* or ANY_RANK */
    uint64_t tag;
    void *buffer;
    size_t size;
    bool leaves_oversized; /* a message that does not fit stays for another try; otherwise it is dropped */
};

/* Blocks until a message has come, whose rank and size it puts into `match`. It sets `*stuck` if the provider may still
 * write to the buffer. */
int job_receive(struct btl_job *job, struct job_match *match, const struct receive_terms *terms, bool *stuck);

/* exchange.c */
/* An allgather that blocks. A failure reaches every member. */
int team_exchange(struct btl_team *team, const void *mine, void *all, size_t size);
/* The barriers that end a window and a job. A member that waits for this rank in some other call gets an error. */
int team_meet_to_destroy(struct btl_team *team);
int job_meet_to_leave(struct btl_job *job, uint64_t deadline);
/* Takes a member's part in an exchange by passing on a failure, whose cause stays stated. */
void team_fail_exchange(struct btl_team *team, size_t size, int status);
