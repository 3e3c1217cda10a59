/* A blocking allgather on a team, for the making of windows and for leaving. Unlike a collective it needs no chain,
 * so a rank that has run out of memory still takes part, by passing on its failure. */
#include "job/job.h"
#include <stdlib.h>

/* Each round of the largest job sends at most two messages. */
enum { MOST_SENDS = 2 * 24 };

struct exchange {
    struct receive_terms terms;
    uint64_t tag;
    char *blocks;
    struct saved_error failure;
    bool stuck; /* the provider may still write to `blocks` */
    unsigned send_count;
    struct blocking_send sends[MOST_SENDS];
};

/* After a failure the steps go on, so that it is passed on and no message is left to meet a later exchange. A team that
 * has failed has no later exchange, and its members hear by notices. */
static void take_step(void *data, const struct allgather_step *step)
{
    struct exchange *exchange = data;
    struct btl_team *team = exchange->terms.team;
    struct btl_job *job = team->home->job;
    int rank = team_home_rank(team, step->peer), status = exchange->failure.status;
    if (status) {
        enum hold hold = lock_take(&job->context->lock);
        if (!load_relaxed(&team->failure))
            job_pass_failure(job, step->sends, rank, exchange->tag, status);
        lock_leave(&job->context->lock, hold);
    } else if (step->sends) {
        status = job_begin_send(job, &exchange->sends[exchange->send_count], rank, exchange->tag,
                                exchange->blocks + step->offset, step->size);
        exchange->send_count += status == 0;
    } else {
        struct job_match match = {rank, exchange->tag, exchange->blocks + step->offset, .size = step->size};
        status = job_receive(job, &match, &exchange->terms, &exchange->stuck);
    }
    error_save_first(&exchange->failure, status);
}

/* `status`, unless 0, is a failure to pass on in place of our bytes. */
static int run(struct receive_terms terms, char *blocks, size_t size, int status, bool *stuck)
{
    struct btl_team *team = terms.team;
    struct btl_context *context = team->home->job->context;
    struct exchange exchange = {terms, team_tag(team, terms.is_leaving ? FOR_LEAVING : FOR_EXCHANGE, 0),
                                .blocks = blocks};
    error_save_first(&exchange.failure, status);
    enum hold hold = lock_take(&context->lock);
    error_save_first(&exchange.failure, team_check_failure(team));
    if (!terms.is_leaving)
        team_count(team, TEAM_EXCHANGES);
    lock_leave(&context->lock, hold);

    team_plan_allgather(team, size, take_step, &exchange);
    for (struct blocking_send *send = exchange.sends; send < exchange.sends + exchange.send_count; send++) {
        /* Leaving has a deadline, and close sees to its sends. */
        if (terms.is_leaving)
            context_finish_blocking(context, &send->completion, -ETIME);
        else
            error_save_first(&exchange.failure, job_finish_send(send, team));
    }
    *stuck = exchange.stuck;
    return error_take(&exchange.failure);
}

void team_fail_exchange(struct btl_team *team, size_t size, int status)
{
    run((struct receive_terms){team, .deadline = NEVER}, NULL, size, status, &(bool){false});
}

int team_exchange(struct btl_team *team, const void *mine, void *all, size_t size)
{
    struct btl_job *job = team->home->job;
    struct deferred_free *memory = all ? malloc(sizeof *memory + (size_t)team->size * size) : NULL;
    if (!memory) {
        team_fail_exchange(team, size, fail_memory());
        return -ENOMEM;
    }
    char *blocks = (char *)(memory + 1);
    bool stuck;
    memcpy(blocks + (size_t)team->rank * size, mine, size);
    int status = run((struct receive_terms){team, .deadline = NEVER}, blocks, size, 0, &stuck);
    if (status == 0)
        memcpy(all, blocks, (size_t)team->size * size);

    enum hold hold = lock_take(&job->context->lock);
    if (stuck)
        job_defer_free(job, memory);
    else
        free(memory);
    lock_leave(&job->context->lock, hold);
    return status;
}

int team_meet_to_destroy(struct btl_team *team)
{
    job_park(team->home->job, team, PARKED_DESTROYING);
    int status = run((struct receive_terms){team, .deadline = NEVER}, "", 0, 0, &(bool){false});
    job_park(team->home->job, team, 0);
    return status;
}

int job_meet_to_leave(struct btl_job *job, uint64_t deadline)
{
    job_park(job, &job->everyone, PARKED_LEAVING);
    int status = run((struct receive_terms){&job->everyone, deadline, true}, "", 0, 0, &(bool){false});
    job_park(job, &job->everyone, 0);
    enum hold hold = lock_take(&job->context->lock);
    job->failures.is_over = true;
    if (status == 0)
        peers_note_parting(&job->module->shared.peers);
    /* A rank that has heard of a loss closes without waiting for us, so that loss is the cause. */
    const struct failure *latest = load_relaxed(&job->failures.latest);
    if (status == -ESHUTDOWN && latest && latest->kind == NOTICE_LOST)
        status = failure_explain(latest);
    lock_leave(&job->context->lock, hold);
    return status;
}
