/* A rank is killed at a random moment in a stream of collectives. */
#include "trial.h"
#include <signal.h>
#include <time.h>

enum { RANKS = 5, ROUNDS = 8 };

static void die_after(long microseconds)
{
    timer_t timer;
    MUST(timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL},
                      &timer));
    MUST(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1000 * microseconds}, NULL));
}

/* Runs collectives until one fails. The survivors fail in different runs, so all go on to the same run; otherwise one
 * could wait for another that has stopped. */
static void run_until_the_death(void)
{
    static const enum kind kinds[] = {ALLREDUCE, ALLTOALL, ALLGATHER, ALLREDUCE};
    uint64_t round = *(const uint64_t *)me.plan->data, seed = round;
    atomic_int *failed_run = me.scratch;
    struct trial trial = {us.team, kinds[round / 2], round % 2 ? 20000 : 3, BTL_INT64, BTL_ADD, .in_place = round > 5};
    greet_everyone();
    barrier();
    if (me.plan->victims >> me.rank & 1)
        die_after(1 + (long)(splitmix64(&seed) % 20000));
    int status = 0;
    for (int run = 1; !*failed_run || run <= *failed_run + 3; run++) {
        load_trial(&trial, run);
        if ((status = call_trial(&trial, NULL)) == 0) {
            check_trial(&trial);
        } else {
            CHECK_EQ(status, -ECONNRESET);
            atomic_compare_exchange_strong(failed_run, &(int){0}, run);
        }
    }
    CHECK_EQ(status, -ECONNRESET);
    barrier();
    leave_our_job();
    free_trial(&trial);
}

static void join_and_run(void)
{
    run_in_job(run_until_the_death);
}

Test(slow_collectives, end_with_an_error_whenever_a_rank_dies)
{
    for (uint64_t round = 0; round < ROUNDS; round++)
        RUN_RANKS(join_and_run, .ranks = RANKS, .start = START_BARE, .victims = 1 << round % RANKS, .data = &round);
}
