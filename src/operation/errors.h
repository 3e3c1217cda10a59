/* Errors that a worker keeps until a wait, a flush or a progress call can return them. */
#pragma once
#include "channel/channel.h"

enum { KEPT_LOSSES = 8, KEPT_CAUSES = 256 };

/* What the next flush must say of a channel that has failed. */
struct loss {
    uint64_t owner; /* of the endpoint */
    struct pending_error error;
};

struct worker_errors {
    unsigned loss_count;
    bool losses_overflowed;          /* more peers were lost than `losses` can name */
    struct pending_error unreported; /* for progress to return, while there is no error handler */
    struct loss losses[KEPT_LOSSES];
    /* A program may drop a completion at any time, so that cannot hold a reference. It has a number in this ring of
     * the latest distinct causes. */
    uint32_t cause_count;
    struct cause *causes[KEPT_CAUSES];
};

static ALWAYS_INLINE struct worker_errors *errors_of(const struct worker *worker)
{
    return FLOOR_OF(struct worker_errors, worker->errors);
}

/* Enters the stated cause in the ring, and returns the number by which worker_cause finds it. */
COLD uint32_t worker_save_cause(struct worker *worker);
/* Returns NULL if the cause has been pushed out. */
COLD struct cause *worker_cause(const struct worker *worker, uint32_t number);
void worker_forget_errors(struct worker *worker);

/* Tells the error handler of the stated cause, or keeps that for progress to return. */
void worker_report(struct worker *worker, struct btl_endpoint *endpoint, int status, bool peer_lost);
/* Reports each endpoint that has failed since the last call. */
COLD void worker_report_lost_peers(struct worker *worker);
/* Keeps the stated cause for progress to return. If one is kept already, the new text is added to it. */
void worker_keep_unreported(struct worker *worker, int status);

/* Returns what progress must report, or 0. */
static inline int worker_take_unreported(struct worker *worker)
{
    return unlikely(errors_of(worker)->unreported.status) ? pending_error_take(&errors_of(worker)->unreported) : 0;
}

/* Keeps the stated cause for the next flush of a channel. */
COLD void channel_keep_error(struct channel *channel, int status);
/* Gives the first error that a flush of `endpoint`, or with NULL of everyone, must report, and forgets the rest. */
int worker_take_flush_error(struct worker *worker, const struct btl_endpoint *endpoint);
/* When a channel has failed: moves what its next flush would have said to the worker, which outlives it. */
void channel_pass_error_to_worker(struct channel *channel);
