/* A rank leaves the job or destroys a window before the others. That ends the waits which nothing else could end, and
 * disturbs no other. */
#include "support/crew.h"
#include "support/waits.h"

enum { LEAVER = 2, RANKS = 4, LATE_MS = 300 };

struct parting {
    enum wait wait;
    bool destroys; /* the leaver waits in btl_window_destroy, not in btl_job_leave */
};

/* A rank of a failed team closes without waiting for the others. Over a fabric, one that is slow to run can then miss
 * its goodbye, and takes it for dead. */
static void check_ends(int status)
{
    const atomic_bool *one_has_closed = me.scratch;
    bool may_miss_goodbye = *one_has_closed && (!link_is("local") || host_of(0) != host_of(1));
    CHECK_THAT(status == 0 || status == -ESHUTDOWN || (status == -ECONNRESET && may_miss_goodbye),
               "cleaning up gave %d", status);
}

static void wait_for_the_leaver(void)
{
    const struct parting *parting = me.plan->data;
    btl_window *window = parting->destroys ? new_word_window() : NULL;
    /* Rank 0 begins to wait before the leaver goes, and the others afterwards. */
    if (me.rank != 0)
        step_for(me.context, me.rank == LEAVER ? 50 : 100);
    if (me.rank != LEAVER)
        CHECK_EQ(WAIT_IN(parting->wait, LEAVER, window), -ESHUTDOWN);
    note_place(HERE);
    if (window)
        check_ends(btl_window_destroy(window));
    check_ends(leave_our_job());
    *(atomic_bool *)me.scratch = true;
}

#define PARTINGS(name, wait)                                                                                     \
    HERE_AND_APART(early_leave, ends_##name, wait_for_the_leaver, RANKS, .data = &(struct parting){wait, false}) \
    HERE_AND_APART(early_destroy, ends_##name, wait_for_the_leaver, RANKS, .data = &(struct parting){wait, true})

PARTINGS(a_barrier, IN_BARRIER)
PARTINGS(an_allreduce, IN_ALLREDUCE)
PARTINGS(a_chain, IN_CHAIN)
PARTINGS(a_named_receive, IN_RECEIVE)

static void satisfy_rank_0(enum wait wait, btl_window *window)
{
    uint64_t one = 1;
    btl_context *context = btl_context_current(me.module);
    if (wait == IN_ANY_RECEIVE) {
        MUST(btl_job_send(us.job, 0, &one, sizeof one));
        return;
    }
    MUST(btl_window_atomic(context, window, 0, 0, BTL_SWAP, BTL_UINT64, &one, NULL, NULL));
    MUST(btl_window_quiet(context, window, 0));
}

static void wait_for_anyone(void)
{
    enum wait wait = *(const enum wait *)me.plan->data;
    btl_window *window = wait == IN_WAIT_UNTIL ? new_word_window() : NULL;
    if (me.rank == 1) {
        step_for(me.context, LATE_MS);
        satisfy_rank_0(wait, window);
    }
    if (me.rank == 0) {
        MUST(WAIT_IN(wait, 0, window));
        if (window)
            *(uint64_t *)btl_window_pointer(me.context, window, 0, 0) = 0;
        CHECK_EQ(WAIT_IN(wait, 0, window), -ESHUTDOWN);
        CHECK_EQ(wait_in(wait, 0, window, 50), -ETIME);
    }
    if (window)
        MUST(btl_window_destroy(window));
}

HERE_AND_APART(early_leave, of_all_others_ends_a_receive_from_any_rank, wait_for_anyone, RANKS,
               .data = &(enum wait){IN_ANY_RECEIVE})
HERE_AND_APART(early_destroy, by_all_others_ends_wait_until, wait_for_anyone, RANKS,
               .data = &(enum wait){IN_WAIT_UNTIL})

static btl_window *threads_window;
static atomic_bool thread_is_in;

static void satisfy_later(int index)
{
    (void)index;
    btl_context *context = btl_context_current(me.module);
    step(context);
    thread_is_in = true;
    step_for(NULL, LATE_MS);
    satisfy_rank_0(*(const enum wait *)me.plan->data, threads_window);
}

static void wait_for_own_thread(void)
{
    enum wait wait = *(const enum wait *)me.plan->data;
    struct crew crew;
    threads_window = wait == IN_WAIT_UNTIL ? new_word_window() : NULL;
    if (me.rank == 0) {
        start_crew(&crew, 1, satisfy_later);
        UNTIL(thread_is_in);
        MUST(WAIT_IN(wait, 0, threads_window));
        join_crew(&crew);
    }
    if (threads_window)
        MUST(btl_window_destroy(threads_window));
}

Test(early_leave, lets_a_receive_wait_for_another_thread)
{
    RUN_JOB(THIS_HOST, wait_for_own_thread, .data = &(enum wait){IN_ANY_RECEIVE});
}

Test(early_destroy, lets_wait_until_wait_for_another_thread)
{
    RUN_JOB(THIS_HOST, wait_for_own_thread, .data = &(enum wait){IN_WAIT_UNTIL});
}

/* The leaver has done its part of everything that the others come to later. */
static void leave_in_good_order(void)
{
    static const int others[] = {0, 1, 3};
    int64_t word = me.rank == LEAVER ? 42 : 0, one = 1, sum = 0;
    btl_team *team;
    if (me.rank == LEAVER)
        MUST(btl_job_send(us.job, 0, &word, sizeof word));
    else
        step_for(me.context, LATE_MS);
    MUST(btl_broadcast(us.team, &word, sizeof word, LEAVER, BTL_BLOCKING));
    CHECK_EQ(word, 42);
    /* The leaver is the last rank after this root, so it only sends. */
    MUST(btl_reduce(us.team, &one, &sum, 1, BTL_INT64, BTL_ADD, LEAVER + 1, BTL_BLOCKING));
    CHECK(me.rank != LEAVER + 1 || sum == RANKS);
    if (me.rank == LEAVER)
        return;

    if (me.rank == 0)
        MUST(WAIT_IN(IN_RECEIVE, LEAVER, NULL));
    CHECK_EQ(wait_in(IN_RECEIVE, LEAVER, NULL, 50), -ETIME);
    MUST(btl_team_create(us.job, others, COUNT_OF(others), &team));
    if (me.rank == 1)
        step_for(me.context, LATE_MS);
    MUST(btl_allreduce(team, &one, &sum, 1, BTL_INT64, BTL_ADD, BTL_BLOCKING));
    CHECK_EQ(sum, COUNT_OF(others));
    MUST(btl_team_destroy(team));
    CHECK_EQ(btl_job_lost(us.job, NULL, 0), 0);
}

HERE_AND_APART(early_leave, in_good_order_disturbs_nobody, leave_in_good_order, RANKS, .data = NULL)

static void destroy_in_good_order(void)
{
    uint64_t one = 1, before;
    btl_window *window = new_word_window();
    if (me.rank != LEAVER) {
        step_for(me.context, LATE_MS);
        MUST(btl_window_atomic(me.context, window, LEAVER, 0, BTL_ADD, BTL_UINT64, &one, &before, BTL_BLOCKING));
        CHECK(before < RANKS - 1);
    }
    MUST(btl_window_destroy(window));
    /* Nothing of the destruction lingers, to end the waits that follow. */
    if (me.rank == LEAVER)
        step_for(me.context, LATE_MS);
    MUST(btl_barrier(us.team, BTL_BLOCKING));
    greet_everyone();
}

HERE_AND_APART(early_destroy, in_good_order_disturbs_nobody, destroy_in_good_order, RANKS, .data = NULL)
