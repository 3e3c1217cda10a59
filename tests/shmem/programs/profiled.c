/* Replaces some calls, as a profiler does. It must see the program's own calls, and none from inside the library. */
#include <pshmem.h>
#include <shmem.h>
#include <stdio.h>

static int inits, puts_seen, barriers;

void shmem_init(void)
{
    inits++;
    pshmem_init();
}

void shmem_long_p(long *dest, long value, int pe)
{
    puts_seen++;
    pshmem_long_p(dest, value, pe);
}

void shmem_barrier_all(void)
{
    barriers++;
    pshmem_barrier_all();
}

int main(void)
{
    shmem_init();
    shmem_pcontrol(1);
    long *words = shmem_calloc(2, sizeof *words);
    int me = pshmem_my_pe(), next = (me + 1) % pshmem_n_pes();
    shmem_long_p(&words[0], 20, next);
    shmem_p(&words[1], 22, next);
    shmem_barrier_all();
    long sum = words[0] + words[1];
    shmem_free(words);
    shmem_finalize();
    if (me == 0)
        printf("%d init, %d puts, %d barrier, sum %ld\n", inits, puts_seen, barriers, sum);
    return 0;
}
