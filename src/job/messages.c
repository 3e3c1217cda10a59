/* Blocking sends and receives between ranks. */
#include "job/job.h"

struct blocking_receive {
    struct tag_receive receive;
    struct btl_job *job;
    bool over, delivered;
    struct saved_error outcome;
};

static void received(struct tag_receive *receive, int status)
{
    struct blocking_receive *blocking = (struct blocking_receive *)receive;
    blocking->over = true;
    blocking->delivered = status == 0;
    if (status < 0)
        error_save(&blocking->outcome, status);
    context_rouse(blocking->job->context, true);
}

static int check_received(struct btl_context *context, struct wait *wait)
{
    struct blocking_receive *blocking = wait->data;
    if (blocking->over)
        return blocking->outcome.status ? error_take(&blocking->outcome) : 1;
    return blocking->receive.wish.rank == ANY_RANK
               ? job_take_failure(blocking->job, context, &blocking->job->told_failure)
               : 0;
}

/* Once the bytes have begun to move, the deadline no longer counts. */
int job_receive(struct btl_job *job, struct tag_wish *wish, uint64_t deadline, bool *stuck)
{
    struct btl_context *context = job->context;
    struct blocking_receive blocking = {.job = job};
    struct tag_receive *receive = &blocking.receive;
    struct wait wait = {.check = check_received, .deadline = deadline, .data = &blocking};
    enum hold hold = lock_take(&context->lock);
    tag_receive(&job->matcher, receive,
                &(struct tag_wish){wish->rank, wish->tag, wish->buffer, wish->size, wish->leaves_oversized, received});
    int status;
    do {
        lock_leave(&context->lock, hold);
        status = context_wait(context, &wait);
        wait.deadline = NEVER;
        hold = lock_take(&context->lock);
    } while (receive->state != RECEIVE_POSTED && (!blocking.over || blocking.outcome.status || status == -ETIME));
    /* A message may have come just after some rank's failure ended the wait. The next call then reports that failure.
     */
    if (status < 0 && blocking.delivered) {
        job->told_failure = NULL;
        status = 0;
    }
    if (receive->state == RECEIVE_POSTED)
        tag_withdraw(receive, 0);
    else if (receive->state == RECEIVE_GETTING)
        tag_abandon(receive);
    lock_leave(&context->lock, hold);
    if (blocking.over)
        *wish = receive->wish;
    *stuck |= receive->stuck;
    return status;
}

int job_begin_send(struct btl_job *job, int rank, uint64_t tag, const void *data, size_t size,
                   struct btl_completion *completion)
{
    struct iovec piece = {(void *)data, size};
    enum hold hold = lock_take(&job->context->lock);
    int result = tag_send(&job->matcher, &(struct tag_send){rank, tag, &piece, 1, size, NULL}, completion, NULL);
    lock_leave(&job->context->lock, hold);
    return result < 0 ? result : 0;
}

int btl_job_send(btl_job *job, int rank, const void *data, size_t size)
{
    REQUIRE_GIVEN(job);
    REQUIRE(data || !size, "data is NULL");
    struct btl_completion sent = {0};
    int status = team_check_rank(&job->everyone, rank);
    if (status == 0 && (status = job_may_block(job)) == 0)
        status =
            context_finish_blocking(job->context, &sent, job_begin_send(job, rank, PROGRAM_TAG, data, size, &sent));
    return set_error(status);
}

int btl_job_receive(btl_job *job, int *rank, void *buffer, size_t *size, int timeout_ms)
{
    _Static_assert(BTL_ANY_RANK == ANY_RANK, "the rank is passed on as it is");
    REQUIRE_GIVEN(job);
    REQUIRE_GIVEN(rank);
    REQUIRE_GIVEN(size);
    REQUIRE(buffer || !*size, "buffer is NULL");
    struct tag_wish wish = {
        .rank = *rank, .tag = PROGRAM_TAG, .buffer = buffer, .size = *size, .leaves_oversized = true};
    int status = *rank == BTL_ANY_RANK ? 0 : team_check_rank(&job->everyone, *rank);
    if (status == 0 && (status = job_may_block(job)) == 0)
        status = job_receive(job, &wish, deadline_after_ms(timeout_ms), &(bool){false});
    *rank = wish.rank;
    *size = wish.size;
    return set_error(status);
}
