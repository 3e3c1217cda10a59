/* A blocking allgather on a team, for the making of windows and for leaving. Unlike a collective it needs no chain,
 * so a rank that has run out of memory still takes part, by passing on its failure. */
#include "job/job.h"
#include <stdlib.h>

/* Sends or awaits `count` blocks from `first` on. Where they pass the end, they go as two messages. */
static void pass_blocks(const struct btl_team *team, size_t size, const struct allgather_step *step, int count,
                        allgather_visitor visit, void *data)
{
    int first = step->sends ? team->rank : step->peer;
    int run = size == 0 || count < team->size - first ? count : team->size - first;
    visit(data, &(struct allgather_step){step->sends, step->peer, (size_t)first * size, (size_t)run * size});
    if (run < count)
        visit(data, &(struct allgather_step){step->sends, step->peer, 0, (size_t)(count - run) * size});
}

/* A rank has its own block and those just after it, and doubles their number in each round. */
void team_plan_allgather(const struct btl_team *team, size_t size, allgather_visitor visit, void *data)
{
    for (int have = 1; have < team->size; have *= 2) {
        int count = have < team->size - have ? have : team->size - have;
        pass_blocks(team, size, &(struct allgather_step){.sends = true, .peer = rank_after(team, team->rank, -have)},
                    count, visit, data);
        pass_blocks(team, size, &(struct allgather_step){.peer = rank_after(team, team->rank, have)}, count, visit,
                    data);
    }
}

struct exchange {
    struct btl_team *team;
    uint64_t deadline;
    char *blocks;
    struct btl_completion sent;
    struct saved_error failure;
    bool stuck; /* the provider may still write to `blocks` */
};

/* After a failure the steps go on, so that it is passed on and no message is left to meet a later exchange. */
static void take_step(void *data, const struct allgather_step *step)
{
    struct exchange *exchange = data;
    struct btl_job *job = exchange->team->job;
    int rank = team_job_rank(exchange->team, step->peer), failure = exchange->failure.status;
    uint64_t tag = team_tag(exchange->team, FOR_EXCHANGE, 0);
    if (failure) {
        enum hold hold = lock_take(&job->context->lock);
        (step->sends ? tag_send_failure : tag_skip)(&job->matcher, rank, tag, failure);
        lock_leave(&job->context->lock, hold);
    } else if (step->sends) {
        struct btl_completion *sent = exchange->deadline == NEVER ? &exchange->sent : NULL;
        error_save_first(&exchange->failure,
                         job_begin_send(job, rank, tag, exchange->blocks + step->offset, step->size, sent));
    } else {
        struct tag_wish wish = {
            .rank = rank, .tag = tag, .buffer = exchange->blocks + step->offset, .size = step->size};
        error_save_first(&exchange->failure, job_receive(job, &wish, exchange->deadline, &exchange->stuck));
    }
}

void team_fail_exchange(struct btl_team *team, size_t size, int status)
{
    struct exchange exchange = {.team = team};
    error_save(&exchange.failure, status);
    team_plan_allgather(team, size, take_step, &exchange);
    error_restate(&exchange.failure);
}

int team_exchange(struct btl_team *team, const void *mine, void *all, size_t size, uint64_t deadline)
{
    struct btl_job *job = team->job;
    struct deferred_free *memory = all || !size ? malloc(sizeof *memory + (size_t)team->size * size) : NULL;
    if (!memory) {
        team_fail_exchange(team, size, fail_memory());
        return -ENOMEM;
    }
    struct exchange exchange = {.team = team, .deadline = deadline, .blocks = (char *)(memory + 1)};
    copy_bytes(exchange.blocks + (size_t)team->rank * size, mine, size);
    team_plan_allgather(team, size, take_step, &exchange);
    error_save_first(&exchange.failure, context_finish_blocking(job->context, &exchange.sent, 0));
    if (!exchange.failure.status)
        copy_bytes(all, exchange.blocks, (size_t)team->size * size);

    enum hold hold = lock_take(&job->context->lock);
    if (exchange.stuck)
        job_defer_free(job, memory);
    else
        free(memory);
    lock_leave(&job->context->lock, hold);
    return error_take(&exchange.failure);
}
