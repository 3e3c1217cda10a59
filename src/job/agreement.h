/* The agreement of a team's members on who is gone. It runs under the lock of the job's context. */
#pragma once
#include "job/job.h"

/* A team's members, as one rank sees them. */
struct census {
    int32_t present, silent, dead;
    int32_t tie_breaker; /* the job's rank of the lowest member that is not known to be dead */
};

/* The body of an agreement's notice, which a bitmap of the members that are gone follows. In the head, `id` is the
 * agreement's, `number` is the team's size, and `rank` is the sender's in the team. */
struct ballot {
    uint32_t round;
    uint32_t needs_majority; /* the sender has not set shrink_minority */
    struct census census;    /* in a refusal, the coordinator's */
};

enum outcome {
    OUTCOME_OPEN,
    OUTCOME_DECIDED,
    OUTCOME_REFUSED, /* this part of the team has no majority */
};

/* An agreement lasts as long as the job, since others may ask for its outcome. The bitmaps are by rank in the team. */
struct agreement {
    struct agreement *next;
    uint64_t id;
    int size, own_rank;
    const struct btl_team *team; /* set while this rank is in btl_team_shrink */
    enum outcome outcome;
    struct saved_error *error; /* set with `team`: why this rank alone cannot take part */

    int coordinator;     /* the one that `asked`, `answered` and `round` belong to, or -1 */
    bool has_proposal;   /* `gone` holds the latest that we have made or had */
    uint32_t round;      /* 0 while reports are gathered, and then one more than the losses that the proposal knew of */
    bool needs_majority; /* we do, or some member that has reported to us */
    uint64_t refuse_at;  /* when a coordinator with no majority stops waiting for news of deaths, or NEVER */
    uint64_t outcast_until; /* when an outcast that still has a majority takes part again, or NEVER */

    struct census census; /* the one that led to a refusal */
    uint8_t *gone;
    uint8_t *asked;    /* who has had our notice for this round */
    uint8_t *answered; /* who has reported to us or, in a later round, accepted */
    char *body;        /* a ballot, and `gone` behind it */
    uint64_t storage[];
};

static inline size_t bitmap_size(int members)
{
    return ((size_t)members + 7) / 8;
}

static inline bool bitmap_has(const uint8_t *bitmap, int member)
{
    return bitmap[member / 8] >> member % 8 & 1;
}

static inline size_t agreement_body_size(int members)
{
    return sizeof(struct ballot) + bitmap_size(members);
}

/* Enters the team's next agreement. Returns NULL if there is no memory. */
struct agreement *agreement_enter(struct btl_team *team, struct saved_error *error);
void agreement_leave(struct agreement *agreement);

bool agreement_take(struct btl_job *job, int sender, enum notice_kind kind, const struct notice_head *head,
                    const void *body, size_t size);
void agreements_tick(struct btl_job *job);
void agreements_free(struct btl_job *job);
