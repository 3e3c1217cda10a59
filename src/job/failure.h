/* How a job deals with ranks that will not come.
 *
 * failures.c  records a failure, and fails the teams that it breaks
 * notices.c   spreads a failure, so that it reaches ranks that never talked to the failed one
 * waits.c     ends the waits that a failure, or a rank that is leaving, would make endless
 * deaths.c    tells the ranks that are known to be dead from those that are only silent
 * ledger.c    leaves word with the ranks of this host of whom this one has given up
 * agreement.c lets a majority agree on who is gone, and shrink.c makes its team
 *
 * All of it runs under the lock of the job's context, unless a comment says otherwise. */
#pragma once
#include "team/team.h"

/* The tag byte of a RECORD_NOTICE. The first four are passed on by every rank that hears them. */
enum notice_kind {
    NOTICE_LOST,    /* `rank` has failed with `status` */
    NOTICE_REVOKED, /* the team `id` cannot go on, because of `rank` */
    NOTICE_ABORTED, /* `rank` has called btl_job_abort */
    NOTICE_DEAD,    /* `rank` is known to be dead, or has said goodbye */
    NOTICE_PARKED,  /* the sender is blocked in exchange `number` of the team `id`; `status` is enum parking */
    NOTICE_REPORT,  /* the rest belong to an agreement; see agreement.c */
    NOTICE_PROPOSAL,
    NOTICE_ACCEPTANCE,
    NOTICE_DECISION,
    NOTICE_REFUSAL,
    NOTICE_KINDS,
};

/* The head of a RECORD_NOTICE. The body is the failure's text, or an agreement's ballot. */
struct notice_head {
    uint64_t id, number;
    int32_t rank, status;
};

/* A failure that the whole job hears of. It never changes, and lasts as long as the job, so any thread may read it. */
struct failure {
    struct failure *next;
    uint64_t place; /* in our list, from 1 */
    enum notice_kind kind;
    struct notice_head head;
    struct team_failure cause;
};

enum parking {
    PARKED_DESTROYING = 1 << 0, /* in btl_window_destroy */
    PARKED_LEAVING = 1 << 1,    /* in btl_job_leave, so it will send no more tagged messages */
    PARKED_ALONE = 1 << 2,      /* and it has no other thread that could */
};

/* A rank is parked while it waits for the others to destroy a window or to leave. */
struct parked {
    unsigned how; /* enum parking, or 0 */
    uint64_t team, exchange;
};

/* What we know of a rank, and what it knows from us. */
struct standing {
    const struct failure *_Atomic lost;
    const struct failure *told; /* the last of our list that we have sent it */
    struct parked parked;
    uint64_t told_parking; /* which of our own parkings it has heard of */
    bool is_dead;          /* our list has a NOTICE_DEAD for it */
    bool has_ended;        /* its endpoint has had a goodbye, or has a successor */
    bool went_without_us;  /* our ledger says that it accepted a team after giving us up */
};

struct failures {
    struct standing *ranks;
    struct failure *first, *last;         /* in the order in which we learnt of them */
    const struct failure *_Atomic latest; /* the latest lost rank, or the abort */
    const struct failure *_Atomic abort;
    uint64_t aborted_at;
    atomic_bool abort_has_spread;  /* until then new endpoints are needed for its notices */
    unsigned endpoints_changed;    /* the peer table's failures and ends, when we last looked */
    const struct failure *vouched; /* the last of our list when we last accepted a team without some silent rank */
    int ledger;                    /* a descriptor, or -1 */

    struct parked parked;
    uint64_t parkings, parked_at; /* how often this rank has been parked, and since when */
    struct agreement *agreements;
    bool is_over; /* this rank is closing, and takes those that vanish to be closing too */
};

/* failures.c */
int failures_open(struct btl_job *job);
void failures_close(struct btl_job *job);
/* States a failure's text, and returns its status. */
int failure_explain(const struct failure *failure);
bool failure_breaks(const struct failure *failure, const struct btl_team *team);
/* Record a failure for the stated cause, unless it is known; failures_act must follow. They return 0 or -ENOMEM. */
int failures_add_loss(struct btl_job *job, int rank, int status);
int failures_add_death(struct btl_job *job, int rank);
/* Spreads the failures, and ends the waits that they break. */
void failures_act(struct btl_job *job);
/* Fails a team on all of its members, for the stated cause. */
void team_revoke(struct btl_team *team, int rank, int status);
/* The failure, if any, that a team with these members and this id has suffered. */
const struct failure *failure_of_team(const struct btl_team *team);

/* notices.c */
/* Sends each neighbour the failures that it has not had from us. */
void notices_spread(struct btl_job *job);
/* Whether a rank has failed or closed. */
bool rank_is_gone(const struct btl_job *job, int rank);
/* The rank is first sent the failures that it has not had from us, so it reads the notice knowing all that we know. */
int notice_send(struct btl_job *job, int rank, enum notice_kind kind, const struct notice_head *head, const void *body,
                size_t size);
/* Before our goodbye, tells the ranks that could hear it whom we have gone on without. */
void notices_take_leave(struct btl_job *job);
/* The job's neighbours are the ranks that we pass failures on to, and watch while any rank could end a wait.
 * Returns neighbour `index`, which may be this rank or repeat another; or -1 past the last. */
int job_neighbour(const struct btl_job *job, unsigned index, bool skips_gone);

/* waits.c */
/* Does home_begin_wait. A wait with no team is interrupted by an abort. */
void job_begin_wait(struct btl_job *job, struct rank_wait *wait, struct rank_wait terms);
/* Takes the context's lock itself. `how` is enum parking, or 0 at the end. */
void job_park(struct btl_job *job, const struct btl_team *team, unsigned how);
void waits_tick(struct btl_job *job);
/* Whether every other member is parked in a way that lets it send nothing more. */
bool team_is_deserted(const struct btl_team *team);

/* deaths.c */
/* Records the death of each lost rank for which we have evidence. */
void deaths_look_at_lost(struct btl_job *job);
/* Records each member that has closed or is leaving as dead or, without evidence, as lost. */
void deaths_look_at_team(const struct btl_team *team);

/* Whether a rank is lost, and may still be alive for all that we know. */
static inline bool standing_is_silent(const struct standing *standing)
{
    return standing->lost && !standing->is_dead;
}

/* ledger.c */
int ledger_open(struct btl_job *job);
/* Call it before accepting a team. It enters our silent ranks in the ledger of each other rank of this host. */
int ledgers_write(struct btl_job *job);
/* Gives up the ranks that `writer` has entered in our ledger, or sets its `went_without_us`. */
int ledger_read(struct btl_job *job, int writer);
