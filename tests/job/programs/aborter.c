/* The last rank aborts the job with code 7. All ranks then sleep outside the library, so only a launcher ends them. */
#include <btl/collective.h>
#include <unistd.h>

int main(void)
{
    btl_job *job;
    struct btl_job_info info = {.size = sizeof info};
    int status = btl_job_join(NULL, &job);
    if (status == 0)
        status = btl_job_describe(job, &info);
    if (status == 0)
        status = btl_barrier(info.team, BTL_BLOCKING);
    if (status == 0 && info.rank == info.ranks - 1) {
        printf("rank %d of %d aborts\n", info.rank, info.ranks);
        fflush(stdout);
        /* A launcher may drop output that it has yet to read when it ends the job. */
        usleep(200000);
        status = btl_job_abort(job, 7, "the mesh is inside out");
    }
    if (status < 0 && status != -ECANCELED) {
        fprintf(stderr, "%s\n", btl_last_error());
        return 1;
    }
    for (;;)
        pause();
}
