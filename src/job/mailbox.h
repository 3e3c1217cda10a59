/* What the two sides of mail share. */
#pragma once
#include "job/mail.h"
#include "message/message.h"

/* A RECORD_MAIL's tag. Its head is the key, or for a retraction the offer. */
enum mail_form { MAIL_WHOLE, MAIL_OFFER, MAIL_FAILURE, MAIL_RETRACTION };

enum { MAIL_BUDGET = 128 << 10, MAIL_POSTAGE = 128 };

struct mailbox {
    size_t spent;             /* of our budget with that rank */
    size_t unread, to_return; /* of its budget with us */
    size_t letter_count;
    struct channel *channel; /* while letters may refer to it */
    struct letter *letters;
    struct receipt *posted, *fetching;
};

/* Gives a rank's mailbox and the channel to it. */
int mailbox_reach(struct btl_job *job, int rank, struct mailbox **box, struct channel **channel);
/* NULL unless the channel joins the job's contexts of two ranks. */
struct mailbox *mailbox_on(struct channel *channel);

const char *read_mail_credit(struct channel *channel, enum lane lane, const char *at, const char *end);
