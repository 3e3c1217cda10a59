// The headers in C++, with the standard library's beside them.
#include <complex>
#include <iostream>
#include <pshmem.h>
#include <shmem.h>
#include <shmemx.h>
#include <vector>

static std::complex<double> value, sum;
static shmem_ctx_t context = SHMEM_CTX_DEFAULT;

int main()
{
    shmem_init();
    int me = shmem_my_pe(), pes = shmem_n_pes();
    long *counter = static_cast<long *>(shmem_calloc(1, sizeof *counter));
    std::vector<long> got(1);
    value = {1, 2};
    shmem_ctx_long_atomic_inc(context, counter, 0);
    shmem_barrier_all();
    shmem_long_get(got.data(), counter, got.size(), 0);
    shmem_complexd_sum_reduce(SHMEM_TEAM_WORLD, reinterpret_cast<double _Complex *>(&sum),
                              reinterpret_cast<double _Complex *>(&value), 1);
    if (me == pes - 1)
        std::cout << got[0] << " counted, sum " << sum << std::endl;
    shmem_free(counter);
    shmem_finalize();
}
