/* Joins a job, and lists the host's listening sockets while every rank is in it. */
#include <btl/collective.h>
#include <stdlib.h>

int main(void)
{
    struct btl_job_info info = {.size = sizeof info};
    btl_job *job;
    if (btl_job_join(NULL, &job) < 0 || btl_job_describe(job, &info) < 0 || btl_barrier(info.team, NULL) < 0)
        return 1;
    int failed = info.rank == 0 && system("echo joined && ss -Hltn");
    return btl_job_leave(job) < 0 || failed;
}
