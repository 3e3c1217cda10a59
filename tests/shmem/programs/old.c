/* A program in the style before 1.2: C99, the header under mpp/, start_pes, and no shmem_finalize. The last put must
 * still find its target there, and be waited for. */
#include <mpp/shmem.h>
#include <stdio.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static long count;

int main(void)
{
    start_pes(0);
    start_pes(0);
    if (_my_pe() == 0) {
        usleep(50000);
        for (int pe = 0; pe < _num_pes(); pe++)
            shmem_long_add(&count, shmem_long_finc(&count, pe) + 1, 0);
        shmem_wait_until(&count, _SHMEM_CMP_GT, _num_pes());
        printf("%ld counted\n", count - 1);
    }
    return 0;
}
