/* Mail: transfers between ranks that are matched by sender and key, in order. The job's messages, the making of windows
 * and chains all use it. It travels on the operation lane, so it needs no handler and the progress thread can serve it.
 *
 * Small mail goes at once, against a budget that the receiver gives back as it reads. Beyond the budget, and for large
 * mail, the bytes stay at the sender until they are wanted: that holds a fast rank back.
 *
 * The job's context is locked for every call here. */
#pragma once
#include "job/job.h"

/* A wish to receive. */
struct receipt {
    int rank; /* or BTL_ANY_RANK, which becomes the sender's */
    uint64_t key;
    void *buffer;
    size_t size;       /* the room, which becomes the mail's size */
    bool leaves_large; /* mail that does not fit stays for another try; otherwise it is dropped */
    /* Called once, perhaps before mail_receive returns, with the cause stated if `status` is not 0. It is called one
     * time more, earlier and with `stuck` set, if the sender fails while the provider holds the buffer. */
    void (*done)(struct receipt *receipt, int status);

    bool stuck;
    enum { RECEIPT_IDLE, RECEIPT_POSTED, RECEIPT_FETCHING } state;
    struct btl_job *job;
    struct btl_completion fetch;
    struct receipt *prev, *next;
};

struct mail {
    int rank;
    uint64_t key;
    const struct iovec *pieces;
    size_t count, size;
    void *staging; /* `size` bytes in which to join several pieces, should they have to wait at the sender */
};

/* What became of the bytes. Unless they are gone, the completion counts one operation more. */
enum mail_state { MAIL_GONE, MAIL_COPIED, MAIL_LENT };

void mail_open(struct btl_job *job);
void mail_close(struct btl_job *job);

/* Returns an enum mail_state or an error. With MAIL_LENT, `*offer` is what mail_retract takes. */
int mail_send(struct btl_job *job, const struct mail *mail, struct btl_completion *completion, uint16_t *offer);
/* Sends a failure in place of mail. */
void mail_send_failure(struct btl_job *job, int rank, uint64_t key, int status);
/* Turns lent mail into a failure, unless the receiver has begun to take it. Its completion tells which. */
void mail_retract(struct btl_job *job, int rank, uint16_t offer, const struct btl_completion *completion, int status);

void mail_receive(struct btl_job *job, struct receipt *receipt);
/* Takes back a posted receipt. With an error, the mail that it would have had is dropped as by mail_skip. */
void mail_withdraw(struct receipt *receipt, int status);
/* Drops the next mail with this key. If that was lent, its sender is given `status`. */
void mail_skip(struct btl_job *job, int rank, uint64_t key, int status);
/* Lets a stuck receipt go, though the provider still holds its buffer. */
void mail_abandon(struct receipt *receipt);
