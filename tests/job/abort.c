/* Where there is no launcher to end the job, btl_job_abort fails every rank's calls. tests/launchers has the rest. */
#include "support/waits.h"

enum { ABORTER = 1, RANKS = 6 };

#define REASON "the mesh is inside out"

static void abort_while_all_wait(void)
{
    static const enum wait waits[RANKS] = {IN_BARRIER, [2] = IN_CHAIN, IN_RECEIVE, IN_ANY_RECEIVE, IN_WAIT_UNTIL};
    btl_team *team;
    btl_window *window = new_word_window();
    record_errors();
    barrier();
    if (me.rank == ABORTER) {
        step_for(me.context, 50);
        MUST(btl_job_abort(us.job, 3, REASON));
        /* A rank that aborts need make no further call. */
        quiet_barrier();
    } else {
        CHECK_EQ(WAIT_IN(waits[me.rank], 0, window), -ECANCELED);
        barrier();
    }
    REFUSED(WAIT_IN(IN_ALLREDUCE, 0, window), -ECANCELED, REASON);
    REFUSED(WAIT_IN(IN_RECEIVE, rank_ahead(1), window), -ECANCELED, REASON);
    REFUSED(WAIT_IN(IN_ANY_RECEIVE, 0, window), -ECANCELED, REASON);
    REFUSED(WAIT_IN(IN_WAIT_UNTIL, 0, window), -ECANCELED, REASON);
    REFUSED(btl_job_send(us.job, rank_ahead(1), "", 0), -ECANCELED, REASON);
    REFUSED(btl_team_shrink(us.team, &team), -ECANCELED, REASON);
    REFUSED(btl_window_destroy(window), -ECANCELED, REASON);
    REFUSED(leave_our_job(), -ECANCELED, REASON);
}

HERE_AND_APART(abort, fails_the_calls_of_every_rank, abort_while_all_wait, RANKS, .data = NULL)

static void abort_and_leave(void)
{
    if (me.rank == ABORTER)
        MUST(btl_job_abort(us.job, 3, REASON));
    else
        REFUSED(WAIT_IN(IN_ANY_RECEIVE, 0, NULL), -ECANCELED, REASON);
    leave_our_job();
}

HERE_AND_APART(abort, reaches_ranks_that_were_never_talked_to, abort_and_leave, RANKS, .data = NULL)

JOB_TEST(abort, by_every_rank_at_once_ends, .ranks = 4)
{
    MUST(btl_job_abort(us.job, me.rank, REASON));
    REFUSED(WAIT_IN(IN_BARRIER, 0, NULL), -ECANCELED, REASON);
    leave_our_job();
}
