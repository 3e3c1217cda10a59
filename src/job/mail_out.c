/* Sending mail. */
#include "job/mailbox.h"
#include <stdlib.h>

static struct mailbox *mailbox_of(struct btl_job *job, int rank)
{
    if (unlikely(!job->mailboxes[rank]))
        job->mailboxes[rank] = calloc(1, sizeof(struct mailbox));
    return job->mailboxes[rank];
}

struct mailbox *mailbox_on(struct channel *channel)
{
    struct btl_job *job = channel->hub->node->job;
    uint64_t proc = channel->endpoint->address.proc;
    bool ours = channel->hub->index == 0 && channel->far_context == 0 && proc < (uint64_t)job->everyone.size;
    return ours ? mailbox_of(job, (int)proc) : NULL;
}

int mailbox_reach(struct btl_job *job, int rank, struct mailbox **box, struct channel **channel)
{
    struct btl_endpoint *endpoint;
    if (unlikely(!(*box = mailbox_of(job, rank))))
        return fail_memory();
    int status = job_endpoint(job, rank, &endpoint);
    return status < 0 ? status : channel_home(&job->context->hub, endpoint, channel);
}

static struct record mail_record(enum mail_form form, size_t size)
{
    return (struct record){.kind = RECORD_MAIL, .tag = form, .head = sizeof(uint64_t), .body = (uint16_t)size};
}

static int watch_leaving(struct channel *channel, struct btl_completion *completion, struct operation **operation)
{
    int status = operation_create(channel, &record_operation, completion, NULL, operation);
    return status == -EAGAIN ? fail(-ENOMEM, "the context has no operation left") : status;
}

/* The sender may go on to compute, so the packet is not left open. One that can be injected needs no watching. */
static int send_whole(struct channel *channel, const struct mail *mail, struct btl_completion *completion)
{
    struct record record = mail_record(MAIL_WHOLE, mail->size);
    struct operation *operation = NULL;
    const unsigned flags = SEND_FORCED | BTL_LOCAL;
    bool injects = !channel->outlets[LANE_OPERATION].first &&
                   sizeof(struct packet_header) + record_span(record.head, record.body) <= channel->max_inject;
    int status = injects || !completion ? 0 : watch_leaving(channel, completion, &operation);
    if (status < 0)
        return status;
    if ((status = post_gathered(channel, LANE_OPERATION, record, &mail->key, mail->pieces, mail->count, flags,
                                operation)) < 0)
        return operation ? operation_cancel(operation, status) : status;
    channel_pump(channel, LANE_OPERATION);
    if (!operation && completion && channel->outlets[LANE_OPERATION].first && !channel->status &&
        watch_leaving(channel, completion, &operation) == 0)
        channel_watch_leaving(channel, channel->outlets[LANE_OPERATION].last, operation);
    return operation ? MAIL_COPIED : MAIL_GONE;
}

static int send_offer(struct channel *channel, const struct mail *mail, struct btl_completion *completion,
                      uint16_t *offer)
{
    struct operation *operation;
    const struct key *key;
    const void *data = mail->count == 1 ? mail->pieces[0].iov_base : mail->staging;
    if (mail->count > 1 && mail->size)
        gather(mail->staging, mail->pieces, mail->count);
    int status = offer_make(channel, data, mail->size, completion, false, &operation, &key);
    if (status < 0)
        return status == -EAGAIN ? fail(-ENOMEM, "the context has no operation left") : status;
    *offer = operation->id;
    status = channel_post_for(channel, LANE_OPERATION, mail_record(MAIL_OFFER, sizeof *key), &mail->key, key,
                              SEND_FORCED, operation);
    if (status < 0)
        return operation_cancel(operation, status);
    channel_pump(channel, LANE_OPERATION);
    return MAIL_LENT;
}

int mail_send(struct btl_job *job, const struct mail *mail, struct btl_completion *completion, uint16_t *offer)
{
    struct mailbox *box;
    struct channel *channel;
    int status = mailbox_reach(job, mail->rank, &box, &channel);
    if (unlikely(status < 0))
        return status;
    if (mail->size > channel->hub->node->max_eager || box->spent + mail->size + MAIL_POSTAGE > MAIL_BUDGET)
        return send_offer(channel, mail, completion, offer);
    if ((status = send_whole(channel, mail, completion)) >= 0)
        box->spent += mail->size + MAIL_POSTAGE;
    return status;
}

/* If this cannot be said, the two ranks no longer agree on what is to come, and the channel cannot go on. */
static void send_word(struct btl_job *job, int rank, enum mail_form form, uint64_t key, int64_t word)
{
    struct mailbox *box;
    struct channel *channel;
    if (mailbox_reach(job, rank, &box, &channel) < 0)
        return;
    int status =
        channel_post_for(channel, LANE_OPERATION, mail_record(form, sizeof word), &key, &word, SEND_FORCED, NULL);
    if (status < 0)
        channel_fail(channel, status);
    channel_pump(channel, LANE_OPERATION);
}

void mail_send_failure(struct btl_job *job, int rank, uint64_t key, int status)
{
    send_word(job, rank, MAIL_FAILURE, key, status);
}

void mail_retract(struct btl_job *job, int rank, uint16_t offer, const struct btl_completion *completion, int status)
{
    struct mailbox *box;
    struct channel *channel;
    /* If it has just finished, its id may be another's by now. */
    const struct operation *operation =
        mailbox_reach(job, rank, &box, &channel) == 0 ? operation_by_id(channel, offer) : NULL;
    if (operation && operation->completion == completion)
        send_word(job, rank, MAIL_RETRACTION, offer, status);
}

const char *read_mail_credit(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    struct record record;
    struct mailbox *box = mailbox_on(channel);
    const char *next = record_take(at, end, &record);
    uint64_t returned;
    (void)lane;
    if (!next || !box || record.head != sizeof returned)
        return NULL;
    memcpy(&returned, record_head(at), sizeof returned);
    if (returned > box->spent)
        return NULL;
    box->spent -= returned;
    return next;
}
