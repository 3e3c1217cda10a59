/* Joins twice, and prints why each try has failed. */
#include <btl/job.h>

int main(void)
{
    btl_job *job;
    for (int tries = 0; tries < 2; tries++) {
        if (btl_job_join(NULL, &job) == 0)
            return 0;
        printf("%s\n", btl_last_error());
    }
    return 1;
}
