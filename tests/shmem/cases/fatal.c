/* Each case here ends the job, by the hand of PE 1, and needs at least two PEs. */
#include "cases.h"
#include <signal.h>
#include <unistd.h>

static long word;

#define BY_PE_1(name, action) \
    CASE(fatal, name)         \
    {                         \
        long on_stack = 0;    \
        if (me == 1)          \
            action;           \
        (void)on_stack;       \
    }

BY_PE_1(put_to_the_stack, shmem_long_p(&on_stack, 1, 0))
BY_PE_1(get_from_null, shmem_getmem(&on_stack, NULL, 8, 0))
BY_PE_1(atomic_on_the_stack, shmem_long_atomic_fetch_add(&on_stack, 1, 0))
BY_PE_1(put_past_the_end, shmem_putmem(&word, &on_stack, (size_t)1 << 40, 0))
BY_PE_1(put_to_no_pe, shmem_long_p(&word, 1, pes))
BY_PE_1(free_of_static_data, shmem_free(&word))
BY_PE_1(death_during_a_barrier, raise(SIGKILL))
BY_PE_1(exit_without_finalize, exit(3))

CASE(fatal, death_during_a_wait)
{
    shmem_barrier_all();
    if (me == 1)
        raise(SIGKILL);
    shmem_long_wait_until(&word, SHMEM_CMP_NE, 0);
}

CASE(fatal, death_with_a_lock)
{
    static long lock;
    if (me == 1) {
        shmem_set_lock(&lock);
        for (int pe = 0; pe < pes; pe++)
            shmem_long_atomic_swap(&word, 1, pe);
        raise(SIGKILL);
    }
    spin_until(&word, 1);
    shmem_set_lock(&lock);
}

/* PE 0 is in a barrier, and the PEs from 2 on make no call. PE 1's line is still in its buffer. */
static void exit_globally(int status)
{
    shmem_barrier_all();
    if (me == 1) {
        printf("the last words\n");
        shmem_global_exit(status);
    }
    while (me > 0)
        pause();
    shmem_barrier_all();
    EXPECT(false);
}

CASE(fatal, global_exit_with_0)
{
    exit_globally(0);
}

CASE(fatal, global_exit_with_7)
{
    exit_globally(7);
}
