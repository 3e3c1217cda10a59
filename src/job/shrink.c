/* btl_team_shrink: waits for the members' agreement, and makes a team of those that it names. */
#include "job/agreement.h"
#include <stdlib.h>

static bool some_member_went_without_us(const struct btl_team *team)
{
    for (int member = 0; member < team->size; member++)
        if (team->home->job->failures.ranks[team_home_rank(team, member)].went_without_us)
            return true;
    return false;
}

static int explain_refusal(const struct agreement *agreement)
{
    const struct census *census = &agreement->census;
    char tie[64] = "";
    if (census->present == census->silent)
        snprintf(tie, sizeof tie, "; a tie goes to the part with rank %d", census->tie_breaker);
    return fail(-ENOLINK,
                "no majority: of %d members, %d are in this part, %d are silent and %d are known to be dead%s. %s, so "
                "stop this part, or set shrink_minority=on if every part may go on",
                agreement->size, census->present, census->silent, census->dead, tie,
                some_member_went_without_us(agreement->team) ? "Others have given this one up"
                                                             : "The silent may be going on");
}

static int check_outcome(struct btl_context *context, struct wait *wait)
{
    const struct agreement *agreement = wait->data;
    int status = job_check_abort(agreement->team->home->job);
    (void)context;
    if (status < 0)
        return status;
    if (agreement->outcome == OUTCOME_OPEN)
        return agreement->error->status ? error_restate(agreement->error) : 0;
    if (agreement->outcome == OUTCOME_REFUSED)
        return explain_refusal(agreement);
    if (bitmap_has(agreement->gone, agreement->own_rank))
        return fail(-ECONNRESET, "the other ranks have given this one up, and go on without it");
    return 1;
}

static int agree(struct btl_team *team, struct agreement **agreed)
{
    struct btl_job *job = team->home->job;
    struct saved_error error = {0};
    enum hold hold = lock_take(&job->context->lock);
    struct agreement *agreement = *agreed = agreement_enter(team, &error);
    lock_leave(&job->context->lock, hold);
    if (!agreement)
        return fail_memory();
    int status =
        context_wait(job->context, &(struct wait){.check = check_outcome, .deadline = NEVER, .data = agreement});
    hold = lock_take(&job->context->lock);
    agreement_leave(agreement);
    lock_leave(&job->context->lock, hold);
    return status;
}

int btl_team_shrink(btl_team *team, btl_team **survivors)
{
    REQUIRE_GIVEN(team);
    REQUIRE_GIVEN(survivors);
    struct agreement *agreement;
    if (!team_need_job(team))
        return set_error(-ENOTSUP);
    if (sizeof(struct notice_head) + agreement_body_size(team->size) > team->home->job->module->shared.max_eager)
        return set_error(fail(-EMSGSIZE, "a bit for each of %d ranks does not fit max_eager; raise that", team->size));
    /* The team is allocated first, so that no rank drops out for lack of memory after the others have counted it in. */
    struct job_team *made = NULL;
    int status = home_may_block(team->home);
    if (status == 0 && !(made = job_team_allocate((size_t)team->size)))
        status = fail_memory();
    if (status != 0 || (status = agree(team, &agreement)) != 0) {
        free(made);
        return set_error(status);
    }
    int count = 0;
    for (int member = 0; member < team->size; member++)
        if (!bitmap_has(agreement->gone, member))
            made->ranks[count++] = team_home_rank(team, member);
    *survivors = job_team_finish(team->home->job, made, count, agreement->id);
    return 0;
}
