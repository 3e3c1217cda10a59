/* Blocking transfers on mail: the job's own messages, and the exchange that windows and leaving need. */
#include "job/mail.h"
#include <stdlib.h>

struct reception {
    struct receipt receipt;
    bool over, delivered;
    struct setback outcome;
};

static void received(struct receipt *receipt, int status)
{
    struct reception *reception = (struct reception *)receipt;
    reception->over = true;
    reception->delivered = status == 0;
    if (status < 0)
        setback_keep(&reception->outcome, status, 0);
    context_rouse(receipt->job->context, true);
}

static int check_received(struct btl_context *context, struct wait *wait)
{
    struct reception *reception = wait->data;
    struct receipt *receipt = &reception->receipt;
    if (reception->over)
        return reception->outcome.status ? setback_take(&reception->outcome) : 1;
    return receipt->rank == BTL_ANY_RANK ? job_take_failure(receipt->job, context, &receipt->job->told_failure) : 0;
}

/* Once the bytes have begun to move, the deadline no longer counts. */
static int receive(struct btl_job *job, struct reception *reception, uint64_t deadline)
{
    struct btl_context *context = job->context;
    struct receipt *receipt = &reception->receipt;
    struct wait wait = {.check = check_received, .deadline = deadline, .data = reception};
    receipt->done = received;
    enum hold hold = lock_take(&context->lock);
    mail_receive(job, receipt);
    int status;
    do {
        lock_leave(&context->lock, hold);
        status = context_wait(context, &wait);
        wait.deadline = NEVER;
        hold = lock_take(&context->lock);
    } while (receipt->state != RECEIPT_POSTED && (!reception->over || reception->outcome.status || status == -ETIME));
    /* A message may have come just after a failure ended the wait. The next call tells of that instead. */
    if (status < 0 && reception->delivered) {
        job->told_failure = NULL;
        status = 0;
    }
    if (receipt->state == RECEIPT_POSTED)
        mail_withdraw(receipt, 0);
    else if (receipt->state == RECEIPT_FETCHING)
        mail_abandon(receipt);
    lock_leave(&context->lock, hold);
    return status;
}

static int begin_send(struct btl_job *job, int rank, uint64_t key, const void *data, size_t size,
                      struct btl_completion *completion)
{
    struct iovec piece = {(void *)data, size};
    enum hold hold = lock_take(&job->context->lock);
    int result = mail_send(job, &(struct mail){rank, key, &piece, 1, size, NULL}, completion, &(uint16_t){0});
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
        status = context_finish_blocking(job->context, &sent, begin_send(job, rank, 0, data, size, &sent));
    return blame(status);
}

int btl_job_receive(btl_job *job, int *rank, void *buffer, size_t *size, int timeout_ms)
{
    REQUIRE_GIVEN(job);
    REQUIRE_GIVEN(rank);
    REQUIRE_GIVEN(size);
    REQUIRE(buffer || !*size, "buffer is NULL");
    struct reception reception = {.receipt = {.rank = *rank, .buffer = buffer, .size = *size, .leaves_large = true}};
    int status = *rank == BTL_ANY_RANK ? 0 : team_check_rank(&job->everyone, *rank);
    if (status == 0 && (status = job_may_block(job)) == 0)
        status = receive(job, &reception, deadline_after_ms(timeout_ms));
    if (reception.over) {
        *rank = reception.receipt.rank;
        *size = reception.receipt.size;
    }
    return blame(status);
}

struct exchange {
    struct btl_team *team;
    uint64_t key, deadline;
    struct setback failure;
    bool stuck;
};

static void note(struct exchange *exchange, int status)
{
    if (status < 0 && !exchange->failure.status)
        setback_keep(&exchange->failure, status, 0);
}

/* After a failure the steps go on, so that it is passed on and no mail is left to meet a later exchange. */
static void step(struct exchange *exchange, int distance, const char *from, char *to, size_t size)
{
    struct btl_team *team = exchange->team;
    struct btl_job *job = team->job;
    int behind = team_job_rank(team, (team->rank + team->size - distance) % team->size);
    int ahead = team_job_rank(team, (team->rank + distance) % team->size);
    if (exchange->failure.status) {
        enum hold hold = lock_take(&job->context->lock);
        mail_send_failure(job, behind, exchange->key, exchange->failure.status);
        mail_skip(job, ahead, exchange->key, exchange->failure.status);
        lock_leave(&job->context->lock, hold);
        return;
    }
    struct btl_completion sent = {0};
    struct reception reception = {.receipt = {.rank = ahead, .key = exchange->key, .buffer = to, .size = size}};
    int status = begin_send(job, behind, exchange->key, from, size, exchange->deadline == NEVER ? &sent : NULL);
    note(exchange, status);
    note(exchange, receive(job, &reception, exchange->deadline));
    note(exchange, context_finish_blocking(job->context, &sent, status));
    exchange->stuck |= reception.receipt.stuck;
}

void team_fail_exchange(struct btl_team *team, int status)
{
    struct exchange exchange = {.team = team, .key = team_key(team, FOR_EXCHANGE, 0)};
    note(&exchange, status);
    for (int have = 1; have < team->size; have *= 2)
        step(&exchange, have, NULL, NULL, 0);
    setback_take(&exchange.failure);
}

/* Block i holds the bytes of the member i places ahead, and each step doubles how many there are. */
int team_exchange(struct btl_team *team, const void *mine, void *all, size_t size, uint64_t deadline)
{
    struct exchange exchange = {.team = team, .key = team_key(team, FOR_EXCHANGE, 0), .deadline = deadline};
    size_t members = (size_t)team->size, own = (size_t)team->rank;
    struct keepsake *memory = all || !size ? malloc(sizeof *memory + members * size) : NULL;
    char *blocks = memory ? (char *)(memory + 1) : NULL;
    if (blocks)
        copy_bytes(blocks, mine, size);
    else
        note(&exchange, fail_memory());
    for (size_t have = 1; have < members; have *= 2)
        step(&exchange, (int)have, blocks, blocks ? blocks + have * size : NULL, min_u64(have, members - have) * size);
    for (size_t i = 0; i < members && size && blocks && !exchange.failure.status; i++)
        memcpy((char *)all + (own + i) % members * size, blocks + i * size, size);

    enum hold hold = lock_take(&team->job->context->lock);
    if (exchange.stuck)
        job_keep(team->job, memory);
    else
        free(memory);
    lock_leave(&team->job->context->lock, hold);
    return exchange.failure.status ? setback_take(&exchange.failure) : 0;
}
