/* Each case here ends the job, by the hand of PE 1, and needs at least two PEs. */
#include "cases.h"
#include <signal.h>
#include <unistd.h>

static long word;
static const long constant = 5;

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
BY_PE_1(put_to_a_constant, shmem_long_p((long *)&constant, 1, 0))
BY_PE_1(put_to_no_pe, shmem_long_p(&word, 1, pes))
BY_PE_1(free_of_static_data, shmem_free(&word))

CASE(fatal, exit_without_finalize)
{
    if (me == 1)
        exit(3);
}

/* The first barrier makes sure that no PE is still in another call. */
CASE(fatal, death_during_a_barrier)
{
    shmem_barrier_all();
    if (me == 1)
        raise(SIGKILL);
    shmem_barrier_all();
}

/* PE 1 dies once each of the others has left this function, and so is in its last call. */
static void kill_pe_1(void)
{
    static volatile long has_left;
    shmem_barrier_all();
    has_left = 1;
    if (me != 1)
        return;
    for (int pe = 0; pe < pes; pe++)
        while (!shmem_long_g((const long *)&has_left, pe))
            continue;
    usleep(20000);
    raise(SIGKILL);
}

CASE(fatal, death_during_a_wait)
{
    kill_pe_1();
    shmem_long_wait_until(&word, SHMEM_CMP_NE, 0);
}

CASE(fatal, death_with_a_lock)
{
    if (me == 1)
        shmem_set_lock(&word);
    kill_pe_1();
    shmem_set_lock(&word);
}

CASE(fatal, death_while_the_others_compute)
{
    kill_pe_1();
    spin_until(&word, 1);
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
