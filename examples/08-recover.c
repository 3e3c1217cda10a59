/* A job that outlives a rank: the survivors learn who is gone, make a team without it, and go on.
 *
 * They may do so only as a majority of the ranks that are not known to be dead, so that no two parts of a split network
 * both go on. With BTL_SHRINK_MINORITY=on every part does.
 *
 * Most launchers end the whole job when a rank dies, so tell yours not to:
 *     btl_run --keep-going -n 4 ./08-recover
 *     mpirun --enable-recovery -n 4 ./08-recover
 *     mpiexec -disable-auto-cleanup -n 4 ./08-recover */
#include <btl/collective.h>
#include <signal.h>
#include <stdlib.h>

enum { STEPS = 100, MOST_NAMED = 8 };

static btl_job *handle;
static struct btl_job_info job = {.size = sizeof job};

static void must(int status)
{
    if (status < 0) {
        fprintf(stderr, "%s\n", btl_last_error());
        if (handle)
            btl_job_abort(handle, 1, "a rank cannot go on");
        exit(1);
    }
}

/* The other ranks may be going on without these, and an abort would have the launcher end them too. */
static void stand_down(void)
{
    fprintf(stderr, "%s\n", btl_last_error());
    btl_job_leave(handle);
    exit(1);
}

/* Every survivor comes here, because a loss fails the team's collectives on all of them. But they may have failed in
 * different steps, so they go back to the earliest. If that fails too, another rank has died meanwhile. */
static btl_team *recover(btl_team *team, int *step)
{
    int earliest, lost[MOST_NAMED];
    do {
        btl_team *survivors;
        if (btl_team_shrink(team, &survivors) < 0)
            stand_down();
        if (team != job.team)
            must(btl_team_destroy(team));
        team = survivors;
    } while (btl_allreduce(team, step, &earliest, 1, BTL_INT32, BTL_MIN, BTL_BLOCKING) < 0);
    *step = earliest;

    int count = btl_job_lost(handle, lost, MOST_NAMED);
    for (int i = 0; btl_team_rank(team) == 0 && i < count && i < MOST_NAMED; i++)
        printf("rank %d is gone; going on from step %d\n", lost[i], *step);
    return team;
}

int main(void)
{
    int wrong = 0;
    signal(SIGUSR1, SIG_IGN); /* MPICH's mpiexec sends it to the survivors */
    must(btl_job_join(NULL, &handle));
    must(btl_job_describe(handle, &job));

    btl_team *team = job.team;
    for (int step = 0, sum; step < STEPS;) {
        /* Halfway through, rank 1 vanishes without a word, as if it had crashed. */
        if (job.rank == 1 && step == STEPS / 2)
            _Exit(0);
        if (btl_allreduce(team, &step, &sum, 1, BTL_INT32, BTL_ADD, BTL_BLOCKING) < 0) {
            team = recover(team, &step);
        } else {
            wrong += sum != step * btl_team_size(team);
            step++;
        }
    }

    must(btl_allreduce(team, &wrong, &wrong, 1, BTL_INT32, BTL_ADD, BTL_BLOCKING));
    if (btl_team_rank(team) == 0)
        printf("%d ranks, %d at the end, %d wrong sums\n", job.ranks, btl_team_size(team), wrong);
    if (team != job.team)
        must(btl_team_destroy(team));
    /* Leaving reports the lost rank once more, and frees the job all the same. */
    btl_job_leave(handle);
    return wrong != 0;
}
