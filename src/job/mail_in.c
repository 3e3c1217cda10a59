/* Receiving mail: matching letters with receipts, and keeping whichever comes first. */
#include "job/mailbox.h"
#include <stdlib.h>

/* Above what an honest sender's budget and operations allow. */
enum { MOST_LETTERS = 1 << 17 };
/* Letters that have been read are kept for reuse, up to this many bytes, so that a restart allocates nothing. */
enum { MOST_SPARE = 2 * MAIL_BUDGET };

struct letter {
    int rank;
    enum mail_form form;
    int status;
    unsigned order; /* one that is kept has 2^order bytes */
    uint64_t key;
    size_t size;
    const void *bytes; /* the payload, or a struct offer */
    struct letter *prev, *next;
    struct letter *earlier, *later; /* in the job's list */
};

static struct letter *new_letter(struct btl_job *job, unsigned order)
{
    struct letter *letter = job->spare_letters[order];
    if (!letter)
        return malloc((size_t)1 << order);
    job->spare_letters[order] = letter->next;
    job->spare_bytes -= (size_t)1 << order;
    return letter;
}

static void recycle(struct btl_job *job, struct letter *letter)
{
    if (job->spare_bytes >= MOST_SPARE) {
        free(letter);
        return;
    }
    job->spare_bytes += (size_t)1 << letter->order;
    LL_PREPEND(job->spare_letters[letter->order], letter);
}

static void finish(struct receipt *receipt, int status)
{
    receipt->state = RECEIPT_IDLE;
    receipt->done(receipt, status);
}

static void fetched(struct btl_completion *fetch)
{
    struct receipt *receipt = CONTAINER_OF(fetch, struct receipt, fetch);
    const struct hub *hub = &receipt->job->context->hub;
    DL_DELETE(receipt->job->mailboxes[receipt->rank]->fetching, receipt);
    receipt->stuck = false;
    finish(receipt, fetch->status ? hub_explain(hub, fetch->status) : 0);
}

static void return_budget(struct mailbox *box, size_t size)
{
    box->unread -= size + MAIL_POSTAGE;
    box->to_return += size + MAIL_POSTAGE;
    if (box->to_return < MAIL_BUDGET / 4 || !box->channel)
        return;
    uint64_t returned = box->to_return;
    struct record record = {.kind = RECORD_MAIL_CREDIT, .head = sizeof returned};
    if (channel_post_for(box->channel, LANE_RESULT, record, &returned, NULL, SEND_FORCED | SEND_LATER, NULL) == 0)
        box->to_return = 0;
}

/* Returns 0 once the receipt is fetching. */
static int begin_fetch(struct mailbox *box, const struct offer *offer, struct receipt *receipt)
{
    receipt->fetch = (struct btl_completion){.callback = fetched, .private_flags = COMPLETION_INNER};
    int status = offer_take(box->channel, offer, receipt->buffer, receipt->size, &receipt->fetch);
    if (status == 0) {
        receipt->state = RECEIPT_FETCHING;
        DL_APPEND(box->fetching, receipt);
    }
    return status;
}

static void skipped(struct receipt *receipt, int status)
{
    (void)status;
    free(receipt);
}

static int check_fit(const struct letter *letter, struct receipt *receipt)
{
    size_t room = receipt->size;
    receipt->rank = letter->rank;
    receipt->size = letter->size;
    if (receipt->done == skipped)
        return receipt->fetch.status;
    if (letter->form == MAIL_FAILURE)
        return fail(letter->status, "rank %d has passed on a failure: %s", letter->rank, strerror(-letter->status));
    return letter->size <= room
               ? 0
               : fail(-EMSGSIZE, "rank %d sent %zu bytes, and there is room for %zu", letter->rank, letter->size, room);
}

/* The receipt is on no list. */
static void hand_over(struct mailbox *box, const struct letter *letter, struct receipt *receipt)
{
    int status = check_fit(letter, receipt);
    if (letter->form == MAIL_WHOLE) {
        if (status == 0)
            copy_bytes(receipt->buffer, letter->bytes, letter->size);
        return_budget(box, letter->size);
    } else if (letter->form == MAIL_OFFER) {
        const struct offer *offer = letter->bytes;
        if (status == 0 && (status = begin_fetch(box, offer, receipt)) == 0)
            return;
        struct setback cause;
        setback_keep(&cause, status, 0);
        channel_decline(box->channel, offer->operation, status == -EMSGSIZE ? -ECANCELED : status);
        setback_take(&cause);
    }
    finish(receipt, status);
}

static bool is_left(const struct letter *letter, const struct receipt *receipt)
{
    return receipt->leaves_large && letter->form != MAIL_FAILURE && letter->size > receipt->size;
}

static void unlist_letter(struct btl_job *job, struct mailbox *box, struct letter *letter)
{
    DL_DELETE(box->letters, letter);
    box->letter_count--;
    if (letter->key == 0)
        DL_DELETE2(job->letters, letter, earlier, later);
}

static void unpost(struct btl_job *job, struct receipt *receipt)
{
    receipt->state = RECEIPT_IDLE;
    if (receipt->rank == BTL_ANY_RANK) {
        DL_DELETE(job->any_receipts, receipt);
        return;
    }
    struct mailbox *box = job->mailboxes[receipt->rank];
    DL_DELETE(box->posted, receipt);
    if (receipt->done != skipped && box->channel && box->channel->expecting)
        box->channel->expecting--;
}

static int post(struct btl_job *job, struct receipt *receipt)
{
    struct mailbox *box;
    struct channel *channel;
    if (receipt->rank == BTL_ANY_RANK) {
        DL_APPEND(job->any_receipts, receipt);
        return 0;
    }
    /* A rank that has said goodbye on another channel may still have mail on its way on this one. */
    int status = mailbox_reach(job, receipt->rank, &box, &channel);
    if (status == -ESHUTDOWN && box->channel)
        channel = box->channel;
    else if (status < 0)
        return status;
    box->channel = channel;
    channel->expecting += receipt->done != skipped;
    DL_APPEND(box->posted, receipt);
    return 0;
}

void mail_receive(struct btl_job *job, struct receipt *receipt)
{
    struct letter *letter = job->letters;
    receipt->job = job;
    receipt->stuck = false;
    if (receipt->rank != BTL_ANY_RANK) {
        const struct mailbox *box = job->mailboxes[receipt->rank];
        DL_SEARCH_SCALAR(box ? box->letters : NULL, letter, key, receipt->key);
    }
    if (!letter) {
        int status = post(job, receipt);
        if (status < 0)
            finish(receipt, status);
        else
            receipt->state = RECEIPT_POSTED;
    } else if (is_left(letter, receipt)) {
        finish(receipt, check_fit(letter, receipt));
    } else {
        struct mailbox *box = job->mailboxes[letter->rank];
        unlist_letter(job, box, letter);
        hand_over(box, letter, receipt);
        recycle(job, letter);
    }
}

/* Without it the ranks would no longer agree on what is to come, so the channel cannot go on. */
static struct receipt *new_skip(struct btl_job *job, int rank, uint64_t key, int status)
{
    struct receipt *skip = malloc(sizeof *skip);
    const struct mailbox *box = job->mailboxes[rank];
    if (skip)
        *skip = (struct receipt){
            .rank = rank, .key = key, .done = skipped, .state = RECEIPT_POSTED, .job = job, .fetch.status = status};
    else if (box && box->channel)
        channel_fail(box->channel, fail_memory());
    return skip;
}

void mail_skip(struct btl_job *job, int rank, uint64_t key, int status)
{
    struct receipt *skip = new_skip(job, rank, key, status);
    if (skip)
        mail_receive(job, skip);
}

void mail_withdraw(struct receipt *receipt, int status)
{
    struct btl_job *job = receipt->job;
    struct receipt *skip = status ? new_skip(job, receipt->rank, receipt->key, status) : NULL;
    if (skip)
        DL_PREPEND_ELEM(job->mailboxes[receipt->rank]->posted, receipt, skip);
    unpost(job, receipt);
}

void mail_abandon(struct receipt *receipt)
{
    completion_disown(&receipt->job->context->hub, &receipt->fetch);
    DL_DELETE(receipt->job->mailboxes[receipt->rank]->fetching, receipt);
}

static bool keep_letter(struct btl_job *job, struct mailbox *box, const struct letter *arrived)
{
    size_t size = arrived->form == MAIL_OFFER ? sizeof(struct offer) : arrived->size;
    unsigned order = 64 - (unsigned)__builtin_clzll(sizeof *arrived + size - 1);
    struct letter *letter = box->letter_count < MOST_LETTERS ? new_letter(job, order) : NULL;
    if (!letter)
        return false;
    *letter = *arrived;
    letter->order = order;
    copy_bytes(letter + 1, arrived->bytes, size);
    letter->bytes = letter + 1;
    DL_APPEND(box->letters, letter);
    box->letter_count++;
    if (letter->key == 0)
        DL_APPEND2(job->letters, letter, earlier, later);
    return true;
}

static void arrive(struct btl_job *job, struct mailbox *box, const struct letter *letter)
{
    for (;;) {
        struct receipt *receipt;
        DL_SEARCH_SCALAR(box->posted, receipt, key, letter->key);
        if (!receipt && letter->key == 0)
            receipt = job->any_receipts;
        if (!receipt)
            break;
        unpost(job, receipt);
        if (!is_left(letter, receipt)) {
            hand_over(box, letter, receipt);
            return;
        }
        finish(receipt, check_fit(letter, receipt));
    }
    if (!keep_letter(job, box, letter))
        channel_fail(box->channel, fail(-ENOMEM, "there was no memory to keep its mail"));
}

static void spoil(struct letter *letter, int status)
{
    letter->form = MAIL_FAILURE;
    letter->status = status;
}

static void retract(struct mailbox *box, uint16_t operation, int status)
{
    struct letter *letter;
    DL_FOREACH(box->letters, letter) {
        if (letter->form == MAIL_OFFER && ((const struct offer *)letter->bytes)->operation == operation) {
            spoil(letter, status);
            channel_decline(box->channel, operation, status);
            return;
        }
    }
}

static const char *read_mail(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    struct record record;
    struct offer offer;
    struct mailbox *box = mailbox_on(channel);
    const char *next = record_take(at, end, &record), *body = next ? record_body(at, record) : NULL;
    if (unlikely(!next || !box || record.head != sizeof(uint64_t)))
        return NULL;
    if (channel_is_congested(channel, lane))
        return at;
    struct letter letter = {
        .rank = (int)channel->endpoint->address.proc, .form = record.tag, .size = record.body, .bytes = body};
    int64_t word = 0;
    memcpy(&letter.key, record_head(at), sizeof letter.key);
    box->channel = channel;

    if (letter.form == MAIL_WHOLE && box->unread + letter.size + MAIL_POSTAGE <= MAIL_BUDGET) {
        box->unread += letter.size + MAIL_POSTAGE;
    } else if (letter.form == MAIL_OFFER && record.body == sizeof offer.key &&
               offer_read(channel, record, body, &offer)) {
        letter.size = offer.key.size;
        letter.bytes = &offer;
    } else if ((letter.form == MAIL_FAILURE || letter.form == MAIL_RETRACTION) && record.body == sizeof word) {
        memcpy(&word, body, sizeof word);
        letter.status = status_from_wire((int32_t)word);
        letter.size = 0;
    } else {
        return NULL;
    }
    if (letter.form == MAIL_RETRACTION)
        retract(box, (uint16_t)letter.key, letter.status);
    else
        arrive(channel->hub->node->job, box, &letter);
    return next;
}

/* What came whole can still be read. */
static void lose_channel(struct channel *channel)
{
    struct btl_job *job = channel->hub->node->job;
    struct mailbox *box = mailbox_on(channel);
    struct letter *letter;
    struct receipt *receipt;
    if (!box || box->channel != channel)
        return;
    box->channel = NULL;
    DL_FOREACH(box->letters, letter)
        if (letter->form == MAIL_OFFER)
            spoil(letter, channel->status);
    while ((receipt = box->posted)) {
        unpost(job, receipt);
        finish(receipt, endpoint_explain(channel->endpoint));
    }
    DL_FOREACH(box->fetching, receipt) {
        if (receipt->fetch.private_flags & COMPLETION_STUCK) {
            receipt->stuck = true;
            receipt->done(receipt, endpoint_explain(channel->endpoint));
        }
    }
}

void mail_open(struct btl_job *job)
{
    struct node *node = &job->module->node;
    node->job = job;
    node->channel_lost = lose_channel;
    node->readers[LANE_OPERATION][RECORD_MAIL] = read_mail;
    node->readers[LANE_RESULT][RECORD_MAIL_CREDIT] = read_mail_credit;
}

/* The module has closed, which ended every receipt. */
void mail_close(struct btl_job *job)
{
    for (int rank = 0; job->mailboxes && rank < job->everyone.size; rank++) {
        struct letter *letter, *following;
        DL_FOREACH_SAFE(job->mailboxes[rank] ? job->mailboxes[rank]->letters : NULL, letter, following)
            free(letter);
        free(job->mailboxes[rank]);
    }
    free(job->mailboxes);
    for (size_t order = 0; order < COUNT_OF(job->spare_letters); order++)
        while (job->spare_letters[order])
            free(new_letter(job, (unsigned)order));
}
