/* Blocking sends and receives between ranks. */
#include "job/job.h"

struct blocking_receive {
    struct tag_receive receive;
    struct rank_wait wait;
    struct btl_job *job;
    int rank; /* or ANY_RANK; with `size`, the message's once one has matched */
    size_t size;
    const struct receive_terms *terms;
    struct any_rank_wait any;
    bool over, delivered;
    struct saved_error outcome, interruption;
    uint64_t give_up_at;
};

static void received(struct tag_receive *receive, int status)
{
    struct blocking_receive *blocking = (struct blocking_receive *)receive;
    blocking->over = true;
    if (receive->source) {
        blocking->rank = (int)receive->source->address.proc;
        blocking->size = receive->size;
    }
    blocking->delivered = status == 0;
    if (status < 0)
        error_save(&blocking->outcome, status);
    if (status < 0 && blocking->wait.team)
        team_note_failure(blocking->wait.team, blocking->rank, status);
    context_rouse(blocking->job->context, true);
}

static void interrupt_receive(struct rank_wait *wait, int status)
{
    struct blocking_receive *blocking = CONTAINER_OF(wait, struct blocking_receive, wait);
    error_save(&blocking->interruption, status);
    /* Leaving goes on for a moment after a failure. A rank that seems lost may only have closed, having seen that every
     * rank has come, and then our own wait is about to end too. */
    blocking->give_up_at = blocking->terms->is_leaving && wait->is_interrupted ? clock_coarse() + GREETING_TIME : 0;
    context_rouse(blocking->job->context, true);
}

static int sender_of(const struct rank_wait *wait, bool *blocks)
{
    const struct blocking_receive *blocking = CONTAINER_OF(wait, struct blocking_receive, wait);
    *blocks = blocking->terms->deadline == NEVER;
    return blocking->receive.state == RECEIVE_POSTED && !blocking->terms->is_leaving ? blocking->rank : ANY_RANK;
}

static int check_received(struct btl_context *context, struct wait *wait)
{
    struct blocking_receive *blocking = wait->data;
    if (blocking->over)
        return blocking->outcome.status ? error_take(&blocking->outcome) : 1;
    if (blocking->receive.state != RECEIVE_POSTED)
        return 0;
    if (unlikely(blocking->interruption.status) && clock_coarse() >= blocking->give_up_at)
        return error_restate(&blocking->interruption);
    return blocking->rank == ANY_RANK ? job_check_any_rank(context, wait, &blocking->any) : 0;
}

/* Once the bytes have begun to move, neither the deadline nor an interruption counts. */
int job_receive(struct btl_job *job, struct job_match *match, const struct receive_terms *terms, bool *stuck)
{
    struct btl_context *context = job->context;
    struct blocking_receive blocking; /* not zeroed as a whole, because its texts are long */
    struct tag_receive *receive = &blocking.receive;
    struct wait wait = {.check = check_received, .deadline = terms->deadline, .data = &blocking};
    struct btl_endpoint *source = NULL;
    int status = match->rank == ANY_RANK ? 0 : job_endpoint(job, match->rank, &source);
    if (status < 0)
        return status;
    blocking.job = job;
    blocking.rank = match->rank;
    blocking.size = match->size;
    blocking.terms = terms;
    blocking.any = (struct any_rank_wait){.team = &job->everyone, .told = &job->told_failure};
    blocking.over = blocking.delivered = false;
    error_forget(&blocking.outcome);
    error_forget(&blocking.interruption);

    enum hold hold = lock_take(&context->lock);
    job_begin_wait(job, &blocking.wait,
                   (struct rank_wait){terms->team, .is_ordered = true, .interrupt = interrupt_receive,
                                      .awaited = sender_of,
                                      .name = terms->is_leaving ? "leaving"
                                              : terms->team     ? "exchange"
                                                                : "btl_job_receive"});
    tag_receive(job->matcher, receive,
                &(struct tag_match){job_pattern(source, match->tag),
                                    {match->buffer, .size = match->size},
                                    received,
                                    .oversized = match->leaves_oversized ? OVERSIZED_STAYS : OVERSIZED_IS_DROPPED});
    do {
        lock_leave(&context->lock, hold);
        status = context_wait(context, &wait);
        wait.deadline = NEVER;
        hold = lock_take(&context->lock);
    } while (receive->state != RECEIVE_POSTED && (!blocking.over || blocking.outcome.status || status == -ETIME));
    /* A message may have come just after some rank's failure ended the wait. The next call then reports
     * that failure. */
    if (status < 0 && blocking.delivered) {
        store_relaxed(&job->told_failure, NULL);
        status = 0;
    }
    if (receive->state == RECEIVE_POSTED)
        tag_withdraw(receive, 0);
    else if (receive->state == RECEIVE_GETTING)
        tag_abandon(receive);
    home_end_wait(&job->home, &blocking.wait);
    lock_leave(&context->lock, hold);
    match->rank = blocking.rank;
    match->size = blocking.size;
    *stuck |= receive->stuck;
    return status;
}

int job_begin_send(struct btl_job *job, struct blocking_send *send, int rank, uint64_t tag, const void *data,
                   size_t size)
{
    struct iovec piece = {(void *)data, size};
    *send = (struct blocking_send){.job = job, .rank = rank};
    int result = job_endpoint(job, rank, &send->endpoint);
    enum hold hold = lock_take(&job->context->lock);
    if (result == 0)
        result = tag_send(job->matcher,
                          &(struct tag_send){send->endpoint, tag, &piece, 1, .outlives_sender = tag == PROGRAM_TAG},
                          &send->completion, &send->lent);
    lock_leave(&job->context->lock, hold);
    return result < 0 ? result : 0;
}

static void interrupt_send(struct rank_wait *wait, int status)
{
    struct blocking_send *send = CONTAINER_OF(wait, struct blocking_send, wait);
    if (!send->lent || !send->completion.pending)
        return;
    completion_fail(&send->job->context->worker, &send->completion, status);
    tag_retract(send->job->matcher, send->endpoint, send->lent, status);
}

static int receiver_of(const struct rank_wait *wait, bool *blocks)
{
    const struct blocking_send *send = CONTAINER_OF(wait, struct blocking_send, wait);
    *blocks = true;
    return send->lent && send->completion.pending ? send->rank : ANY_RANK;
}

int job_finish_send(struct blocking_send *send, struct btl_team *team)
{
    struct btl_context *context = send->job->context;
    if (btl_done(&send->completion) && !send->completion.status)
        return 0;
    enum hold hold = lock_take(&context->lock);
    job_begin_wait(send->job, &send->wait,
                   (struct rank_wait){team, .is_ordered = true, .interrupt = interrupt_send, .awaited = receiver_of,
                                      .name = team ? "exchange" : "btl_job_send"});
    lock_leave(&context->lock, hold);
    int status = context_finish_blocking(context, &send->completion, 0);
    hold = lock_take(&context->lock);
    home_end_wait(&send->job->home, &send->wait);
    lock_leave(&context->lock, hold);
    return status;
}

int btl_job_send(btl_job *job, int rank, const void *data, size_t size)
{
    REQUIRE_GIVEN(job);
    REQUIRE(data || !size, "data is NULL");
    struct blocking_send send;
    int status = team_check_rank(&job->everyone, rank);
    if (status == 0 && (status = home_may_block(&job->home)) == 0 && (status = job_check_abort(job)) == 0 &&
        (status = job_begin_send(job, &send, rank, PROGRAM_TAG, data, size)) == 0)
        status = job_finish_send(&send, NULL);
    return set_error(status);
}

int btl_job_receive(btl_job *job, int *rank, void *buffer, size_t *size, int timeout_ms)
{
    _Static_assert(BTL_ANY_RANK == ANY_RANK, "the rank is passed on as it is");
    REQUIRE_GIVEN(job);
    REQUIRE_GIVEN(rank);
    REQUIRE_GIVEN(size);
    REQUIRE(buffer || !*size, "buffer is NULL");
    struct job_match match = {
        .rank = *rank, .tag = PROGRAM_TAG, .buffer = buffer, .size = *size, .leaves_oversized = true};
    int status = *rank == BTL_ANY_RANK ? 0 : team_check_rank(&job->everyone, *rank);
    if (status == 0 && (status = home_may_block(&job->home)) == 0)
        status = job_receive(job, &match, &(struct receive_terms){.deadline = deadline_after_ms(timeout_ms)},
                             &(bool){false});
    *rank = match.rank;
    *size = match.size;
    return set_error(status);
}
