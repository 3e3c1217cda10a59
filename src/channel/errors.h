/* Errors that a worker keeps until a wait, a flush or a progress call can return them. */
#pragma once
#include "endpoint/peers.h"

struct channel;
struct worker;

enum { KEPT_LOSSES = 8, KEPT_CAUSES = 256 };

/* What the next flush must say of a channel that has failed. */
struct loss {
    uint64_t owner; /* of the endpoint */
    struct saved_error error;
};

struct worker_errors {
    unsigned failures_seen; /* the peer table's count, when we last looked for failed endpoints */
    unsigned loss_count;
    bool losses_overflowed;              /* more peers were lost than `losses` can name */
    struct saved_error unreported;       /* for progress to return, while there is no error handler */
    struct saved_error port_error;       /* why a port cannot take new peers, until that has been reported */
    uint64_t port_failed_at[LINK_KINDS]; /* by the keepalive's clock, or 0 */
    struct loss losses[KEPT_LOSSES];
    uint32_t cause_count;
    struct saved_error causes[KEPT_CAUSES]; /* a ring of the latest distinct causes of failed operations */
};

/* Keeps the stated cause of a failed operation, and returns the number by which worker_restate finds it. */
COLD uint32_t worker_save_cause(struct worker *worker, int status);
/* States a kept cause, or a general one if that has been pushed out, and returns `status`. */
COLD int worker_restate(const struct worker *worker, uint32_t cause, int status);

/* Tells the error handler of the stated cause, or keeps that for progress to return. */
void worker_report(struct worker *worker, struct btl_endpoint *endpoint, int status, bool peer_lost);
/* Takes the result of a port's housekeeping. A lasting error is reported once, by a turn that may run handlers. */
void worker_note_port_status(struct worker *worker, enum link_kind kind, int status);
/* Reports each endpoint that has failed since the last call. */
COLD void worker_report_lost_peers(struct worker *worker);
/* Keeps the stated cause for progress to return. If one is kept already, the new text is added to it. */
void worker_keep_unreported(struct worker *worker, int status);

/* Keeps the stated cause for the next flush of a channel. */
COLD void channel_keep_error(struct channel *channel, int status);
/* Gives the first error that a flush of `endpoint`, or with NULL of everyone, must report, and forgets the rest. */
int worker_take_flush_error(struct worker *worker, const struct btl_endpoint *endpoint);
/* When a channel has failed: moves what its next flush would have said to the worker, which outlives it. */
void channel_pass_error_to_worker(struct channel *channel);
